"""The second half of the route: making a planned batch's samples, together or one by one."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from ..base.types import Allocator, Array, Views
from ..base.workers import CALLER, Workers
from ..errors import BadRecordError, annotate
from ..images.mixing import Mix
from ..sources.source import Reading
from ..transforms.alignment import image_size
from ..transforms.foreign.handover import handed_over, handover_after
from . import planning
from .batch import Batch
from .dicts import Stored, is_dict_sample
from .partners import Partners, has_mosaic
from .pipeline import Pipeline
from .planning import LABEL
from .ragged import LISTED, Ragged
from .rendering import Errors, Rendering
from .sample_run import SampleRun
from .stacking import ImageStack, RenderedImages


@dataclass
class Samples:
    """A batch's samples before they are collated. A *position* is a place in the batch.

    Attributes:
        columns: For each field, all the samples' values, if they were made together.
        listed: Or else each sample by itself.
        images: The images of those that are listed, if they have been stacked on the way. Each
            sample then has 0 in the place of its own.
        errors: The bad samples, by position.
        are_mixed: Whether rendering has mixed the images.
        sizes: Each image's (width, height), if rendering has padded them.
        stored: If they have yet to become dicts, the values of their stored fields.
    """

    pipeline: Pipeline
    columns: list[Any] | None = None
    listed: list[Any] = field(default_factory=list)
    images: Array | None = None
    errors: Errors = field(default_factory=dict)
    are_mixed: bool = False
    sizes: Array | None = None
    stored: Stored | None = None

    def stacked(self, empty: Allocator) -> list[Any] | None:
        """Return the collated batch, if they were made together."""
        if self.columns is None:
            return None
        pairs = zip(self.pipeline.fields, self.columns)
        return [one.stacked(column, empty) for one, column in pairs]

    def unstack(self) -> list[Any]:
        """Make `listed` hold each sample whole, and return it."""
        if self.columns is not None:
            first = self.columns[0]
            count = len(first[0] if isinstance(first, Views) else first)
            pairs = list(zip(self.pipeline.fields, self.columns))
            self.listed = [
                tuple(one.value_at(column, position) for one, column in pairs)
                for position in range(count)
            ]
        elif self.images is not None:
            self.listed = [(image, *rest[1:]) for image, rest in zip(self.images, self.listed)]
        self.columns = self.images = None
        return self.listed

    def whole(self) -> list[Any]:
        """As `unstack`, and with each good sample as a dict, if it is to become one."""
        listed, naming, stored = self.unstack(), self.pipeline.naming, self.stored
        if naming and stored is not None:
            for position in set(range(len(listed))) - self.errors.keys():
                own = {key: values[position] for key, values in stored.items()}
                listed[position] = naming.named(listed[position], own, self.pipeline.framework)
            self.stored = None
        return listed

    @property
    def are_dicts(self) -> bool:
        """Whether they are those of `as_dict`, or are to become them."""
        return self.stored is not None or (bool(self.listed) and is_dict_sample(self.listed[0]))


def start_rendering(batch: Batch, empty: Allocator, workers: Workers) -> None:
    """Hand the extension the images that can be rendered straight into the batch's arrays."""
    for part in batch.parts:
        start_rendering(part.batch, empty, workers)
    if batch.is_stackable:
        batch.renderings = _renderings(batch, empty, workers, batch.mix, _in_place(batch))


def _in_place(batch: Batch) -> Ragged | None:
    """Return what rendering does about several sizes. Views may differ in type, and are listed."""
    return LISTED if batch.ragged and batch.images[0].has_views else batch.ragged


def _renderings(
    batch: Batch, empty: Allocator, workers: Workers, mix: Mix | None, ragged: Ragged | None
) -> dict[int, Rendering]:
    renderings = {}
    for number, images in batch.images.items():
        padding = 0.0
        if ragged and ragged.pads:
            sizes = images.plan.size[batch.slots]
            is_needed = bool((sizes != ragged.size_for(sizes)).any())
            padding = batch.pipeline.image_fields[number].padding(is_needed=is_needed)
        renderings[number] = Rendering(
            images, batch.slots, empty, workers, mix, ragged=ragged, padding=padding
        )
    return renderings


def make_samples(batch: Batch, empty: Allocator, workers: Workers, *, for_user: bool) -> Samples:
    """Return a planned batch's samples. With `for_user`, they are as the user's code gets them."""
    samples = _made(batch, empty, workers, for_user=for_user)
    if batch.stored is not None and batch.pipeline.names_last:
        samples.stored = {key: values[batch.slots] for key, values in batch.stored.items()}
    return samples


def _made(batch: Batch, empty: Allocator, workers: Workers, *, for_user: bool) -> Samples:
    if batch.parts:
        return _from_parts(batch, empty, workers, for_user=for_user)
    if for_user or not batch.is_stackable:
        return _one_by_one(batch, empty, workers, for_user=for_user)
    if batch.is_for_device and (undecoded := batch.images[0].undecoded(batch.slots)):
        return Samples(batch.pipeline, _columns(batch, {0: undecoded}))
    return _together(batch, empty, workers)


def load_samples(
    pipeline: Pipeline, indices: Array, *, partners_from: Array | None = None
) -> list[Any]:
    """Return samples as the user's code gets them, for a caller other than our loader.

    Mosaics take their partners from the samples `partners_from`, or else from all.
    """
    seeds = pipeline.unseeded(len(indices))
    partners = (
        Partners(pipeline, partners_from).of(indices, seeds) if has_mosaic(pipeline) else None
    )
    batch = planning.read(pipeline, indices, seeds, Reading(), partners=partners)
    planning.plan(batch)
    is_quicker_together = batch.is_stackable and len(batch.images) == 1
    samples = make_samples(batch, np.empty, CALLER, for_user=not is_quicker_together)
    if samples.errors:
        raise samples.errors[min(samples.errors)]
    if is_quicker_together:
        samples.listed = [_for_user(pipeline, sample) for sample in samples.unstack()]
    return samples.whole()


def _for_user(pipeline: Pipeline, sample: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return a sample with one image, whose steps were all fused, as the user's code gets it."""
    handover, framework = handover_after(pipeline.steps, pipeline.decoded_form), pipeline.framework
    others = (
        one.for_user(pipeline.label_for_user(value), framework)
        for one, value in zip(pipeline.fields[1:], sample[1:])
    )
    return handed_over(sample[0], handover, framework), *others


def _together(batch: Batch, empty: Allocator, workers: Workers) -> Samples:
    if not batch.renderings:
        start_rendering(batch, empty, workers)
    images, errors = _finished(batch, batch.renderings)
    ragged, are_mixed = _in_place(batch), batch.renderings[0].is_mixed
    are_padded = ragged is not None and ragged.pads
    if errors and (are_mixed or are_padded):  # which has to wait until the bad ones are replaced
        images, errors = _finished(
            batch, _renderings(batch, empty, workers, None, ragged and LISTED)
        )
        are_mixed = are_padded = False
    columns, sizes = _columns(batch, images), None
    if ragged and are_padded:
        sizes = batch.images[0].plan.size[batch.slots].copy()
        size = ragged.size_for(sizes)
        columns = [one.padded(column, size) for one, column in zip(batch.pipeline.fields, columns)]
    return Samples(batch.pipeline, columns, errors=errors, are_mixed=are_mixed, sizes=sizes)


def _finished(batch: Batch, renderings: Mapping[int, Rendering]) -> tuple[dict[int, Any], Errors]:
    """Return the column of each field that has pixels, and the errors."""
    images: dict[int, Any] = {}
    errors: Errors = {}
    for number, rendering in renderings.items():
        pixels, its_errors = rendering.finish()
        change = batch.pipeline.image_fields[number].after_decoding
        images[number] = list(map(change, pixels)) if type(pixels) is list else change(pixels)
        errors = {**its_errors, **errors}
    return images, errors


def _columns(batch: Batch, images: dict[int, Any]) -> list[Any]:
    """Return a column for each field, given those of the images."""
    return [
        images[number] if number in images else one.select(batch.moved[number], batch.slots)
        for number, one in enumerate(batch.pipeline.fields)
    ]


def _from_parts(batch: Batch, empty: Allocator, workers: Workers, *, for_user: bool) -> Samples:
    """Each part renders into an array of its own, from which the batch is then collated."""
    samples = Samples(batch.pipeline, listed=[None] * batch.size)
    for slots, part in batch.parts:
        positions = (slots - batch.slots.start).tolist()
        own = make_samples(part, empty, workers, for_user=for_user)
        for position, sample in zip(positions, own.whole()):
            if batch.pipeline.naming and is_dict_sample(sample):
                sample = sample.holding(sample)
                sample.naming = batch.pipeline.naming  # whose types suit all the parts
            samples.listed[position] = sample
        samples.errors.update(
            {positions[its_position]: error for its_position, error in own.errors.items()}
        )
    return samples


def _one_by_one(batch: Batch, empty: Allocator, workers: Workers, *, for_user: bool) -> Samples:
    samples = Samples(batch.pipeline, listed=[None] * batch.size)
    rendered = _render_ahead(batch, empty, workers, for_user=for_user)
    stack = None
    if batch.images and not (for_user or batch.ragged):
        is_one_array = rendered is not None and not batch.images[0].has_views
        rendered_array = rendered.images if rendered and is_one_array else None
        stack = ImageStack(batch.size, empty, rendered_array)

    def make(position: int) -> None:
        slot = batch.slots.start + position
        try:
            sample = _stored_sample(batch, slot, rendered)
        except BadRecordError as error:
            samples.errors[position] = error
            return
        sample = _transformed(batch, slot, sample, for_user=for_user)
        if stack:
            sample = batch.clock.timed("collation", stack.take, position, sample)
        samples.listed[position] = sample

    workers.for_each(make, range(batch.size))
    is_kept = False  # whether the user's code holds on to a row of `rendered`
    if rendered:
        batch.pipeline.framework.reclaim()
        is_kept = batch.pipeline.kept.note(rendered.release())
    if stack:
        finish = partial(stack.finish, rendered_is_kept=is_kept)
        samples.images = batch.clock.timed("collation", finish, samples.listed)
    return samples


def _render_ahead(
    batch: Batch, empty: Allocator, workers: Workers, *, for_user: bool
) -> RenderedImages | None:
    """Return the first field's images after their fused steps, if one job can make them all."""
    images = batch.images.get(0)
    is_worth_it = batch.size > 1 and not batch.pipeline.kept.are_many
    if not (images and is_worth_it and images.has_one_type):
        return None
    # Images of several sizes may be whole photographs, which a later step would shrink one by one.
    are_all_kept = images.is_fully_fused and (for_user or batch.ragged is not None)
    if images.uniform or are_all_kept:
        ragged = None if images.uniform else LISTED
        # A fault is met again by the sample that has it, which is then named.
        with contextlib.suppress(MemoryError, ValueError):
            pixels, errors = Rendering(images, batch.slots, empty, workers, ragged=ragged).finish()
            return RenderedImages(pixels, errors, batch.slots.start)
    return None


def _stored_sample(batch: Batch, slot: int, rendered: RenderedImages | None) -> Any:
    """Return a sample after its fused steps. A `BadRecordError` from here is about that one."""
    pipeline = batch.pipeline
    try:
        if not pipeline.reads_images:
            item = batch.clock.timed("reading", getitem, batch.columns[0], slot)
            return _relabelled(batch, slot, item) if pipeline.relabelling else item
        image = rendered.image(slot) if rendered else batch.images[0].image(slot)
        values = [image]
        for number in range(1, len(batch.columns)):
            if number in batch.images:
                values.append(batch.images[number].image(slot))
            else:
                value = pipeline.fields[number].value_at(batch.columns[number], slot)
                values.append(pipeline.label_for_user(value))
        return tuple(values)
    except BadRecordError:
        raise
    except Exception as error:
        annotate(error, f"While loading {pipeline.name(batch.indices[slot])}")
        raise


def _relabelled(batch: Batch, slot: int, item: Any) -> Any:
    """Return a sample that the user's code has made, with the label that was assigned to it."""
    pipeline = batch.pipeline
    assert pipeline.relabelling
    if not isinstance(item, tuple) or len(item) <= LABEL:
        raise ValueError(
            "dataset.targets was assigned, but this dataset's samples are not (image, label). "
            "Assign to the targets of the dataset that it was made from."
        )
    (label,) = pipeline.relabelling.at(batch.indices[slot : slot + 1])
    return *item[:LABEL], pipeline.label_for_user(label), *item[LABEL + 1 :]


def _transformed(batch: Batch, slot: int, sample: Any, *, for_user: bool) -> Any:
    """Return a sample after all the steps that were not fused."""
    try:
        program = batch.program.select(slice(slot, slot + 1))
        if program.keys is not None and program.sizes is None:
            items = sample.image_and_label() if is_dict_sample(sample) else sample
            image = items[0] if isinstance(items, tuple) else items
            program = program._replace(sizes=np.array([image_size(image)]))
        stored = batch.stored and {key: values[slot] for key, values in batch.stored.items()}
        run = SampleRun(batch.pipeline, program, batch.images, stored)
        return batch.clock.timed("transforms", partial(run.finish, for_user=for_user), sample)
    except Exception as error:
        annotate(error, f"While transforming {batch.pipeline.name(batch.indices[slot])}")
        raise
