"""The first half of the route, which looks at no pixel: reading, and planning."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..base.clock import Clock
from ..base.types import Array
from ..fields.field import Movement
from ..sources.concatenation import Concatenation
from ..sources.source import Reading
from ..transforms.program import KnownBoxes, Program
from .batch import Batch, Part
from .mosaic_rules import leading_mosaic
from .mosaics import joined_columns
from .partners import Partners, has_mosaic, with_partners, within_parts
from .pipeline import Pipeline
from .ragged import LISTED, Ragged
from .rendering import PlannedImages

LABEL = 1  # the number of the field that `dataset.targets` stands for


def read(
    pipeline: Pipeline,
    indices: Array,
    seeds: Array,
    reading: Reading,
    clock: Clock | None = None,
    partners: Array | None = None,
) -> Batch:
    """Return the batch of those samples, with the source's columns.

    `partners` are those of their mosaics. By default they are drawn from all of the pipeline.
    """
    batch = Batch(pipeline, indices, seeds, clock or Clock())
    if partners is None and has_mosaic(pipeline):
        partners = Partners(pipeline).of(indices, seeds)
    if isinstance(pipeline.source, Concatenation):
        batch.parts = _read_parts(batch, reading, partners)
    elif leading_mosaic(pipeline.steps):
        assert partners is not None
        tiles = _read_columns(batch, with_partners(indices, partners), reading)
        batch.columns = joined_columns(pipeline, tiles, seeds, partners)
    else:
        batch.columns = _read_columns(batch, indices, reading)
    return batch


def _read_columns(batch: Batch, indices: Array, reading: Reading) -> list[Any]:
    pipeline = batch.pipeline
    rows = pipeline.source_rows(indices)
    if pipeline.naming and not pipeline.naming.is_applied:
        columns = batch.clock.timed("reading", _read_for_dicts, batch, rows, reading)
    else:
        columns = batch.clock.timed("reading", pipeline.source.read, rows, reading)
    if pipeline.relabelling and pipeline.reads_images:
        columns[LABEL] = pipeline.relabelling.applied(columns[LABEL], indices)
    return columns


def _read_for_dicts(batch: Batch, rows: Array, reading: Reading) -> list[Any]:
    """Return the fields' columns, and give the batch those of the stored fields."""
    pipeline, naming = batch.pipeline, batch.pipeline.naming
    assert naming
    columns = pipeline.source.read(rows, reading._replace(stored_fields=naming.stored_fields))
    if not pipeline.reads_images:
        batch.stored = {}
        return columns
    count = len(pipeline.fields)
    batch.stored = naming.by_key(columns[count:], bad_slots=columns[0].errors)
    if pipeline.drops_label:  # which need not be of a kind that can be stacked
        columns[LABEL] = np.zeros(len(rows), np.float32)
    return columns[:count]


def _read_parts(batch: Batch, reading: Reading, partners: Array | None) -> list[Part]:
    pipeline, parts = batch.pipeline, []
    assert isinstance(pipeline.source, Concatenation)
    partners = None if partners is None else within_parts(pipeline, partners)
    for part, slots, indices in pipeline.source.split(pipeline.source_rows(batch.indices)):
        its_partners = None if partners is None else partners[slots]
        own = read(part, indices, batch.seeds[slots], reading, batch.clock, its_partners)
        parts.append(Part(slots, own))
    return parts


def plan(batch: Batch, ragged: Ragged | None = None) -> None:
    """Give a batch that has been read its plans."""
    batch.ragged = ragged
    if batch.parts:
        _plan_parts(batch)
        return
    pipeline, keys = batch.pipeline, None
    if pipeline.needs_keys and hasattr(pipeline.source, "keys"):
        keys = pipeline.source.keys[pipeline.source_rows(batch.indices)]
    batch.program = Program(pipeline.steps, batch.seeds, keys)
    if pipeline.reads_images:
        batch.clock.timed("decoding", _plan_fields, batch)  # `stats()` has no stage for planning


def _plan_fields(batch: Batch) -> None:
    pipeline, columns = batch.pipeline, batch.columns
    program = batch.program._replace(sizes=columns[0].sizes)
    if (number := pipeline.boxes_field) is not None:
        tracks = pipeline.fields[number].tracks(columns[number], columns[0].sizes)
        program = program._replace(boxes=KnownBoxes(tracks, 0, {}))
    batch.program = program
    stop = len(pipeline.stages_from_source[0].steps)  # the user's code may come after that stage
    images = {}
    for number in pipeline.image_fields:
        own = program._replace(steps=pipeline.steps_by_field[number], sizes=columns[number].sizes)
        images[number] = PlannedImages(columns[number], own, stop, batch.clock)
    batch.images, batch.fused = images, images[0].fused

    others = {number: one for number, one in enumerate(pipeline.fields) if number not in images}
    shapes_agree = batch.ragged is not None or all(one.uniform for one in images.values())
    batch.has_several_shapes = batch.is_group and not shapes_agree
    are_all_fused = all(one.is_fully_fused and one.has_one_type for one in images.values())
    images_stack = are_all_fused and (shapes_agree or batch.is_group)
    others_stack = all(field.is_stackable(columns[number]) for number, field in others.items())
    may_be_refused = any(
        field.may_refuse(pipeline.steps_by_field[number], images[number].plan)
        for number, field in pipeline.image_fields.items()
    )
    batch.is_stackable = images_stack and others_stack and not may_be_refused
    if batch.is_stackable:
        batch.moved = {
            number: field.moved(columns[number], _movement(batch, number))
            for number, field in others.items()
        }


def _movement(batch: Batch, number: int) -> Movement:
    """Return what all the steps do to the field with that number."""
    steps = batch.pipeline.steps_by_field[number]
    return Movement(batch.program._replace(steps=steps), batch.columns[0].sizes, 0, len(steps))


def _plan_parts(batch: Batch) -> None:
    partly_fused = []
    for _, part in batch.parts:
        plan(part, batch.ragged and LISTED)  # only the whole batch shows how far to pad
        if part.fused < len(part.pipeline.described().steps):
            partly_fused.append(part.fused)
    batch.fused = min(partly_fused, default=len(batch.pipeline.described().steps))
