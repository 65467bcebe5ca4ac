"""The one route of a sample: read headers, plan, read, decode, render, and the user's steps.

Any number of samples are planned at once, and then loaded a batch at a time.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from ..base.clock import Clock
from ..base.types import Allocator, Array, Views
from ..base.workers import CALLER, Workers
from ..errors import BadRecordError, annotate
from ..images.mixing import Mix
from ..transforms.alignment import image_size
from ..transforms.foreign.handover import handed_over, handover_after
from ..transforms.program import Program
from .boxes import Boxes
from .pipeline import Pipeline
from .rendering import PlannedImages, Rendering
from .sources import ImageSource
from .stacking import ImageStack, PartlyStacked, RenderedImages
from .stages import SampleRun


class PlannedSamples:
    """Threads may share one of these."""

    def __init__(
        self,
        pipeline: Pipeline,
        indices: Array,
        seeds: Array,
        most_held: float = math.inf,
        prefetch: bool = False,
        clock: Clock | None = None,
    ) -> None:
        self.pipeline, self.indices, self.seeds = pipeline, indices, seeds
        self.clock = clock or Clock()
        self._rows, source = pipeline.source_rows(indices), pipeline.source
        keyed = pipeline.needs_keys and hasattr(source, "keys")
        self._program = Program(pipeline.steps, seeds, source.keys[self._rows] if keyed else None)
        sides = source.image_sides(self._rows) if pipeline.reads_records else []
        planned = [
            self._plan(side, rows, steps, most_held, prefetch)
            for (side, rows), steps in zip(sides, (pipeline.steps, pipeline.target_steps))
        ]
        if pipeline.reads_records and not sides:
            source = self.clock.timed("reading", source.holding, self._rows)
        self._source = source
        self.images, self.targets = [*planned, None, None][:2]
        self.fused: int = self.images.fused if self.images else 0
        self._labels_of_all: Array | Boxes | None = None
        if self.images:
            self._program, batch = self.images.program, self.images.batch
            if pipeline.relabelling and not isinstance(batch.labels, Boxes):
                batch.labels = pipeline.relabelling.applied(batch.labels, indices)
            if not self.targets and self.fused == len(pipeline.steps) and self.images.uniform:
                self._labels_of_all = self.clock.timed("decoding", self._labels, self.images)
        # Whether rendering is all that is left to do, and all shapes agree.
        self.stacks = self._labels_of_all is not None

    def _plan(
        self, source: ImageSource, rows: Array, steps: list[Any], most_held: float, prefetch: bool
    ) -> PlannedImages:
        source.check_depth()
        batch = self.clock.timed("reading", source.open, rows, most_held, prefetch)
        program = self._program._replace(steps=steps, sizes=batch.sizes)
        stop = len(self.pipeline.stages_from_source[0].steps)
        return self.clock.timed("decoding", PlannedImages, batch, program, stop, self.clock)

    def _labels(self, images: PlannedImages) -> Array | Boxes | None:
        labels, steps = images.batch.labels, self.pipeline.target_steps
        if not isinstance(labels, Boxes):
            return None if labels.dtype == object else labels
        if (labels.widths != labels.widths[0]).any():
            return None
        return labels.moved(self._program._replace(steps=steps), images.batch.sizes, 0, len(steps))

    def labels(self, slots: slice) -> Array | Boxes:
        labels = self._labels_of_all
        assert labels is not None
        return labels.select(slots) if isinstance(labels, Boxes) else labels[slots].copy()

    @property
    def suits_a_device(self) -> bool:
        return self.images is not None and self.images.suits_a_device

    def load(self, slot: int, rendered: RenderedImages | None = None) -> Any:
        """Runs no transform of the user's, so a `BadRecordError` from here is about this sample."""
        try:
            if self.images is None:
                item = self.clock.timed("reading", getitem, self._source, self._rows.item(slot))
                return self._relabelled(slot, item) if self.pipeline.relabelling else item
            image = (rendered or self.images).image
            if self.targets is None:
                return image(slot), self.pipeline.label_for_user(self.images.batch.label(slot))
            self.pipeline.source.check_sizes(self.images.batch, self.targets.batch, slot)
            return image(slot), self.targets.image(slot)
        except BadRecordError:
            raise
        except Exception as error:
            annotate(error, f"While loading {self.pipeline.name(self.indices[slot])}")
            raise

    def _relabelled(self, slot: int, item: Any) -> Any:
        """A sample that the user's code has made, with the label that was assigned to it."""
        assert self.pipeline.relabelling
        if not isinstance(item, tuple) or len(item) < 2:
            raise ValueError(
                "dataset.targets was assigned, but this dataset's samples are not (image, label). "
                "Assign to the targets of the dataset that it was made from."
            )
        (label,) = self.pipeline.relabelling.at(self.indices[slot : slot + 1])
        return item[0], self.pipeline.label_for_user(label), *item[2:]

    def transform(self, slot: int, item: Any, for_user: bool) -> Any:
        try:
            program = self._program.select(slice(slot, slot + 1))
            if program.keys is not None and program.sizes is None:
                first = item[0] if isinstance(item, tuple) else item
                program = program._replace(sizes=np.array([image_size(first)]))
            run = SampleRun(self.pipeline, program, self.images, self.targets)
            return self.clock.timed("transforms", run.finish, item, for_user)
        except Exception as error:
            annotate(error, f"While transforming {self.pipeline.name(self.indices[slot])}")
            raise


class Stacked(NamedTuple):
    """Images that were rendered straight into one array, or are left for a device to decode."""

    images: Any
    labels: Array | Boxes
    unmixed: Sequence[int] = ()

    def split(self, images: Any) -> list[Any]:
        labels = self.labels
        if isinstance(images, Views):
            images = list(map(Views, zip(*images)))
        if isinstance(labels, Boxes):
            return [(image, labels.of(slot)) for slot, image in enumerate(images)]
        return list(zip(images, labels))


class PendingSamples:
    """One batch of planned samples. Making it starts all that needs no Python.

    With `one_by_one` they are never stacked, but come as the user's code gets them.
    """

    def __init__(
        self,
        planned: PlannedSamples,
        slots: slice,
        empty: Allocator = np.empty,
        workers: Workers = CALLER,
        one_by_one: bool = False,
        leave_jpegs: bool = False,
        for_user: bool = False,
        mix: Mix | None = None,
    ) -> None:
        self.mix, leave_jpegs = mix, leave_jpegs and planned.suits_a_device
        self.planned, self._slots, self._empty, self._workers = planned, slots, empty, workers
        self._stacked = planned.images if planned.stacks and not one_by_one else None
        self._for_user = for_user or one_by_one
        # What the extension has been given, if anything.
        self.rendering: Rendering | None = None
        if self._stacked and not leave_jpegs:
            self.rendering = Rendering(self._stacked, slots, empty, workers, mix)

    def finish(self) -> tuple[Stacked | list[Any], dict[int, BadRecordError]]:
        """The samples, and by position the errors of those that are missing."""
        if self._stacked is None:
            return self._one_by_one()
        labels = self.planned.labels(self._slots)
        if self.rendering is None and (undecoded := self._stacked.undecoded(self._slots)):
            return Stacked(undecoded, labels), {}
        rendering = self.rendering or Rendering(
            self._stacked, self._slots, self._empty, self._workers, self.mix
        )
        images, errors = rendering.finish()
        return Stacked(images, labels, rendering.unmixed), errors

    def _rendered_together(self) -> RenderedImages | None:
        images, slots = self.planned.images, self._slots
        is_worth_it = slots.stop - slots.start > 1 and not self.planned.pipeline.kept.are_many
        if images and is_worth_it and images.uniform:
            # A fault is met again by the sample that has it, which is then named.
            with contextlib.suppress(MemoryError, ValueError):
                rendering = Rendering(images, slots, self._empty, self._workers)
                return RenderedImages(*rendering.finish(), slots.start)
        return None

    def _one_by_one(self) -> tuple[list[Any], dict[int, BadRecordError]]:
        first, planned, rendered = self._slots.start, self.planned, self._rendered_together()
        samples = PartlyStacked([None] * (self._slots.stop - first))
        errors, timed, stack = {}, planned.clock.timed, None
        if planned.images and not self._for_user:
            rows = rendered.images if rendered and not planned.images.has_views else None
            stack = ImageStack(len(samples), self._empty, rows)

        def make(position: int) -> None:
            try:
                item = planned.load(first + position, rendered)
            except BadRecordError as error:
                errors[position] = error
            else:
                item = planned.transform(first + position, item, self._for_user)
                samples[position] = (
                    timed("collation", stack.take, position, item) if stack else item
                )

        self._workers.for_each(make, range(len(samples)))
        is_kept = False
        if rendered:
            planned.pipeline.framework.reclaim()
            is_kept = planned.pipeline.kept.note(rendered.release())
        if stack and (images := timed("collation", stack.finish, samples, is_kept)) is not None:
            samples.images = images
            return samples, errors
        return list(samples), errors


def whole_samples(made: Stacked | list[Any]) -> list[Any]:
    """Of what `PendingSamples.finish` gives."""
    if isinstance(made, Stacked):
        return made.split(made.images)
    return made.whole() if isinstance(made, PartlyStacked) else made


def load_samples(pipeline: Pipeline, indices: Array) -> list[Any]:
    """For a caller other than our loader. They are as the user's code gets them."""
    planned = PlannedSamples(pipeline, indices, pipeline.unseeded(len(indices)))
    samples, errors = PendingSamples(planned, slice(0, len(indices)), for_user=True).finish()
    if errors:
        raise errors[min(errors)]
    if isinstance(samples, Stacked):
        handover = handover_after(pipeline.steps, pipeline.decoded_form)
        return [
            (handed_over(image, handover, pipeline.framework), pipeline.label_for_user(label))
            for image, label in samples.split(samples.images)
        ]
    return samples
