"""The one route of every batch: read, plan, submit and finish."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.frameworks import Framework
from ..base.types import Allocator, Array
from ..base.workers import CALLER, Workers
from ..errors import BadRecordError, NotReplaceable
from ..sources.source import Reading
from ..transforms.mixup import Mixup
from . import planning
from .batch import Batch
from .collate import Collator, TorchCollator
from .dict_collation import SetAside, of_stored, taken_apart
from .dicts import is_dict_sample
from .mixing import mixed_batch
from .partners import has_mosaic
from .pipeline import Pipeline
from .ragged import Ragged
from .ragged_collation import RaggedCollator
from .replacement import replacement
from .samples import Samples, make_samples, start_rendering
from .task import Task

_BEYOND_THE_LABEL = 2  # the place of an item that no field stands for


class Route(NamedTuple):
    """A pipeline, with what a loader adds to it. Executors decide only where each step runs.

    Attributes:
        batchify: The user's function that collates, if any.
        skip: Whether a bad sample is replaced with another.
        leaves_jpegs: Whether a device is to decode them.
        ragged: What becomes of images of several sizes, which are otherwise an error.
        collation: Built-in code that collates as the user's function would have, into NumPy arrays.
    """

    pipeline: Pipeline
    framework: Framework
    batchify: Callable[[list[Any]], Any] | None = None
    skip: bool = False
    leaves_jpegs: bool = False
    mixup: Mixup | None = None
    ragged: Ragged | None = None
    collation: Callable[[Samples, Collator], Any] | None = None

    def load(self, task: Task, empty: Allocator, workers: Workers = CALLER) -> Batch:
        """Return a task's finished batch. `empty` gives its memory."""
        batch = self.read([task])
        self.plan(batch)
        self.submit(batch, empty, workers)
        return self.finish(batch, task, empty, workers)

    def read(self, tasks: Sequence[Task], most_held: float = math.inf) -> Batch:
        """Return all the tasks' samples as one batch, with their labels and their images' sizes."""
        upcoming = [task.upcoming for task in tasks if task.upcoming is not None]
        if upcoming:
            self.pipeline.prefetch(np.concatenate(upcoming))
        indices = np.concatenate([task.indices for task in tasks])
        seeds = np.concatenate([task.seeds for task in tasks])
        drawn = [task.partners for task in tasks if task.partners is not None]
        partners = np.concatenate(drawn) if drawn else None
        reading = Reading(most_held, is_ahead=True)
        batch = planning.read(self.pipeline, indices, seeds, reading, partners=partners)
        batch.is_group = len(tasks) > 1
        return batch

    def plan(self, batch: Batch) -> None:
        """Draw each step's random numbers, and fuse the steps into a plan for each image."""
        planning.plan(batch, self.ragged)

    def submit(self, batch: Batch, empty: Allocator, workers: Workers) -> None:
        """Start all the work that needs no Python, on the extension's threads. Returns at once."""
        if self.mixup:
            batch.mix = self.mixup._draw(batch.seeds[batch.slots])
        if self.leaves_jpegs and len(batch.images) == 1:
            is_plain = not (self.mixup or self.ragged or has_mosaic(self.pipeline))
            batch.is_for_device = is_plain and batch.images[0].suits_a_device
        if self.batchify is None and not batch.is_for_device:
            start_rendering(batch, empty, workers)

    def finish(self, batch: Batch, task: Task, empty: Allocator, workers: Workers) -> Batch:
        """Do the rest: other decoders, the user's steps, replacing bad samples, and collating."""
        samples = make_samples(batch, empty, workers, for_user=self.batchify is not None)
        indices = task.indices.copy()
        skipped = self._replace_bad(samples, task, indices) if samples.errors else ()
        aside = None
        if samples.are_dicts and self.batchify is None:
            aside = batch.clock.timed("collation", self._set_aside, samples, indices, empty)
        lacks_padding = self.ragged and self.ragged.pads and samples.sizes is None
        value = None if self.collation or lacks_padding else samples.stacked(empty)
        if value is None:
            value = batch.clock.timed("collation", self._collate, samples, indices, empty)
        if self.mixup:
            value = batch.clock.timed("collation", self._mixed, batch, samples, value, indices)
        made = batch.finished(task, indices, aside.joined(value) if aside else value, skipped)
        made.sizes = samples.sizes
        return made

    def _replace_bad(self, samples: Samples, task: Task, indices: Array) -> list[BadRecordError]:
        """Put others into `samples` and `indices`, and return all the errors that were met."""
        skipped: list[BadRecordError] = []
        listed, for_user = samples.whole(), self.batchify is not None
        for position, error in sorted(samples.errors.items()):
            if not self.skip or isinstance(error, NotReplaceable):
                raise error
            other = replacement(self.pipeline, task, position, error, for_user=for_user)
            indices[position], listed[position] = other.dataset_index, other.sample
            skipped += other.errors
        return skipped

    def _set_aside(self, samples: Samples, indices: Array, empty: Allocator) -> SetAside:
        """Leave only images and labels in `samples`, and return the rest of their dicts."""
        naming, stored = self.pipeline.naming, samples.stored
        if naming and stored is not None:
            samples.listed, samples.stored = list(map(naming.items_of, samples.listed)), None
            return of_stored(naming, stored)
        plain = self._plain_collator(empty, self._namer(indices))
        samples.listed, aside = _taken_apart(samples.listed, plain)
        return aside

    def _collate(self, samples: Samples, indices: Array, empty: Allocator) -> Any:
        if self.batchify:
            return self.batchify(samples.whole())
        collator = self._plain_collator(empty, self._namer(indices))
        if self.collation:
            return self.collation(samples, collator)
        if self.ragged:
            value, sizes = RaggedCollator(collator, self.ragged).with_sizes(samples.unstack())
            samples.sizes = sizes if self.ragged.pads else None
            return value
        value = collator(samples.listed)
        if samples.images is not None:
            value[0] = samples.images
        return value

    def _mixed(self, batch: Batch, samples: Samples, value: Any, indices: Array) -> list[Any]:
        assert self.mixup
        return mixed_batch(
            self.mixup,
            batch.mix,
            value,
            are_images_mixed=samples.are_mixed,
            planar=batch.images[0].plan.planar if batch.is_stackable else None,
            name=self._namer(indices),
        )

    def _namer(self, indices: Array) -> Callable[[int], str]:
        return lambda position: self.pipeline.name(indices[position])

    def collator(self, empty: Allocator, name: Callable[[int], str]) -> Callable[..., Any]:
        """Return what collates samples. `name` gives the words for the one at a position."""
        plain = self._plain_collator(empty, name)
        collate = RaggedCollator(plain, self.ragged) if self.ragged else plain

        def collate_any(samples: list[Any]) -> Any:
            if not is_dict_sample(samples[0]):
                return collate(samples)
            items, aside = _taken_apart(samples, plain)
            return aside.joined(collate(items))

        return collate_any

    def _plain_collator(self, empty: Allocator, name: Callable[[int], str]) -> Collator:
        stock = None if self.mixup else self.framework.stock_collate()
        if stock:
            return TorchCollator(empty, name, self.pipeline.fields, stock)
        return Collator(empty, name, self.pipeline.fields)

    @property
    def builtin(self) -> bool:
        """Whether none of the user's code takes part."""
        return self.pipeline.builtin and self.batchify is None

    def worker_setup(self) -> Callable[[], Any] | None:
        """Return what gives a worker the settings that the user's code has in this thread."""
        if self.builtin:
            return None
        return self.pipeline.framework.worker_setup() or self.framework.worker_setup()


def _taken_apart(dicts: list[Any], plain: Collator) -> tuple[list[Any], SetAside]:
    plain.check_structure(dicts)
    return taken_apart(dicts, partial(plain, item=_BEYOND_THE_LABEL))
