"""The one type that goes along the route."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..base.clock import Clock
from ..base.types import Array
from ..errors import BadRecordError
from ..images.mixing import Mix
from ..transforms.program import Program
from .dicts import Stored
from .pipeline import Pipeline
from .ragged import Ragged
from .rendering import PlannedImages, Rendering
from .task import Task


class Part(NamedTuple):
    """The samples that come from one dataset of a concatenation, and their slots in the whole."""

    slots: Array
    batch: Batch


class Footprint(NamedTuple):
    """What a planned batch takes, from which an executor chooses how far to work ahead."""

    stored_bytes: int  # of all its images, in their files
    held_bytes: int  # of those that are in memory until they are rendered
    is_fetched: bool  # whether all are, since their storage is slow
    plans_a_sample: int
    bytes_a_sample: int  # once rendered
    has_views: bool


class Batch:
    """Some samples on their way. Each of the route's four steps fills in its own attributes.

    A sample's *slot* is its place in the arrays here. Several of a loader's batches may be read
    and planned as one, which threads may then share. `cut` gives each its own `slots` of that.
    """

    # After `read`
    is_group = False  # whether it has several of a loader's batches
    columns: Sequence[Any] = ()  # one for each field, or one of whole samples
    parts: Sequence[Part] = ()  # of a concatenation, in the place of columns
    stored: Stored | None = None  # the fields that `as_dict` has named, if the samples become dicts

    # After `plan`
    program: Program  # the image's steps, with the samples' seeds, keys and sizes
    images: Mapping[int, PlannedImages] = {}  # for each field with pixels, by its number
    ragged: Ragged | None = None  # if the images may differ in size
    fused = 0  # the number of steps that rendering does
    is_stackable = False  # whether rendering is all that is left to do, and the shapes suit a batch
    moved: Mapping[int, Any] = {}  # if so, the other fields' columns after the steps
    has_several_shapes = False  # in a group, each of whose batches may yet have one

    # After `submit`
    renderings: Mapping[int, Rendering] = {}  # for each field whose images are being stacked
    mix: Mix | None = None
    is_for_device = False  # whether its JPEGs are left for a GPU to decode

    # After `finish`. It then has only these, `indices`, `fused` and `is_for_device`
    task: Task
    value: Any  # the collated samples
    is_transformed = False  # whether `value` is what the loader's `batch_transform` has returned
    sizes: Any = None  # each image's (width, height), if they were padded
    skipped: Sequence[BadRecordError] = ()
    seconds: Mapping[str, float] = {}

    def __init__(self, pipeline: Pipeline, indices: Array, seeds: Array, clock: Clock) -> None:
        self.pipeline, self.indices, self.seeds, self.clock = pipeline, indices, seeds, clock
        self.slots = slice(0, len(indices))

    @property
    def size(self) -> int:
        return self.slots.stop - self.slots.start

    def cut(self, slots: slice) -> Batch:
        """Return the batch of some slots of a planned one. The two share all that is planned."""
        batch = object.__new__(Batch)
        vars(batch).update(vars(self), slots=slots)
        if self.has_several_shapes and self.is_stackable:
            batch.is_stackable = all(one.has_one_size(slots) for one in self.images.values())
        if self.parts:
            cut_parts = (_cut_part(part, slots) for part in self.parts)
            batch.parts = [part for part in cut_parts if len(part.slots)]
        return batch

    def finished(
        self, task: Task, indices: Array, value: Any, skipped: Sequence[BadRecordError]
    ) -> Batch:
        """Return a batch with just the result, so that the rest is freed, and is never pickled."""
        batch = object.__new__(Batch)
        batch.task, batch.indices, batch.value = task, indices, value
        batch.skipped, batch.seconds = skipped, self.clock.drain()
        batch.fused, batch.is_for_device = self.fused, self.is_for_device
        return batch

    # All that an executor asks of it

    @property
    def footprint(self) -> Footprint:
        """The memory and the reading that it takes. Ask only one that `is_stackable`."""
        planned = self.images.values()
        return Footprint(
            stored_bytes=sum(one.column.stored_bytes for one in planned),
            held_bytes=sum(one.column.held_bytes for one in planned),
            is_fetched=any(one.column.is_fetched for one in planned),
            plans_a_sample=sum(len(one.plans) for one in planned),
            bytes_a_sample=sum(one.image_bytes for one in planned),
            has_views=any(one.has_views for one in planned),
        )

    @property
    def needs_python(self) -> bool:
        """Whether `finish` has pixels to make, as far as is known yet. If not, it is quick."""
        for rendering in self.renderings.values():
            if rendering.needs_python:
                return True
        return not self.renderings or self.pipeline.is_slow_to_stack

    def wait(self, seconds: float) -> bool:
        """Whether the extension's threads end their part, within that time for each field."""
        for rendering in self.renderings.values():  # noqa: SIM110 (a generator costs more)
            if not rendering.wait(seconds):
                return False
        return True

    @property
    def native_seconds(self) -> float:
        """What those threads have spent on it, once they have ended."""
        return sum(rendering.seconds for rendering in self.renderings.values())


def _cut_part(part: Part, slots: slice) -> Part:
    within = slice(*part.slots.searchsorted([slots.start, slots.stop]).tolist())
    return Part(part.slots[within], part.batch.cut(within))
