"""The first half of the route, which looks at no pixel: reading, and planning."""

from __future__ import annotations

from ..base.clock import Clock
from ..base.types import Array
from ..fields.field import Movement
from ..sources.concatenation import Concatenation
from ..sources.source import Reading
from ..transforms.program import KnownBoxes, Program
from .batch import Batch, Part
from .pipeline import Pipeline
from .rendering import PlannedImages

LABEL = 1  # the number of the field that `dataset.targets` stands for


def read(
    pipeline: Pipeline, indices: Array, seeds: Array, reading: Reading, clock: Clock | None = None
) -> Batch:
    """Return the batch of those samples, with the source's columns."""
    batch = Batch(pipeline, indices, seeds, clock or Clock())
    source, rows = pipeline.source, pipeline.source_rows(indices)
    if isinstance(source, Concatenation):
        batch.parts = [
            Part(slots, read(part, its_indices, seeds[slots], reading, batch.clock))
            for part, slots, its_indices in source.split(rows)
        ]
        return batch
    batch.columns = columns = batch.clock.timed("reading", source.read, rows, reading)
    if pipeline.relabelling and pipeline.reads_images:
        columns[LABEL] = pipeline.relabelling.applied(columns[LABEL], indices)
    return batch


def plan(batch: Batch) -> None:
    """Give a batch that has been read its plans."""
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
    images_stack = all(one.is_fully_fused and one.uniform for one in images.values())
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
        plan(part)
        if part.fused < len(part.pipeline.described().steps):
            partly_fused.append(part.fused)
    batch.fused = min(partly_fused, default=len(batch.pipeline.described().steps))
