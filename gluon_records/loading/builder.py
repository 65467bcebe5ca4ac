"""The batch driver: plan, start, finish and deliver. Every executor calls these, and no other."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.frameworks import NUMPY, Destination, Framework, map_leaves
from ..base.rng import CounterRNG
from ..base.types import Allocator, Array, Views
from ..base.workers import CALLER, Workers
from ..datasets.boxes import Boxes
from ..datasets.concatenation import PendingParts, PlannedParts, plan_samples
from ..datasets.pipeline import Pipeline
from ..datasets.route import PendingSamples, PlannedSamples, Stacked, whole_samples
from ..datasets.stacking import PartlyStacked
from ..errors import BadRecordError, NotReplaceable, RecordError
from ..images.renderer import Undecoded
from ..transforms.mixup import Mixup
from .collate import Collator, TorchCollator, marked
from .mixing import mixed_batch
from .order import Task
from .skips import damage_advice

_TRIES = 100
_REPLACEMENT_STEP = 1 << 30  # draws that no transform makes


class BuiltBatch(NamedTuple):
    batch: Any
    indices: Array
    task: Task
    skipped: list[BadRecordError]
    seconds: dict[str, float]
    fused: int
    suits_a_device: bool


class BatchBuilder(NamedTuple):
    pipeline: Pipeline
    framework: Framework
    batchify: Callable[[list[Any]], Any] | None = None
    skip: bool = False
    leaves_jpegs: bool = False  # for a device to decode
    mixup: Mixup | None = None

    @property
    def builtin(self) -> bool:
        return self.pipeline.builtin and self.batchify is None

    def plan(self, tasks: Sequence[Task], most_held: float = math.inf) -> PlannedSamples:
        """Read the headers of all the tasks' samples, and plan them together."""
        if upcoming := [task.upcoming for task in tasks if task.upcoming is not None]:
            self.pipeline.prefetch(np.concatenate(upcoming))
        indices = np.concatenate([task.indices for task in tasks])
        seeds = np.concatenate([task.seeds for task in tasks])
        return plan_samples(self.pipeline, indices, seeds, most_held, prefetch=True)

    def start(
        self, planned: PlannedSamples, slots: slice, empty: Allocator, workers: Workers
    ) -> PendingSamples:
        """Returns at once."""
        as_given, leave_jpegs = self.batchify is not None, self.leaves_jpegs and not self.mixup
        mix = self.mixup._draw(planned.seeds[slots]) if self.mixup else None
        if isinstance(planned, PlannedParts):
            return PendingParts(planned, slots, empty, workers, as_given, mix)
        return PendingSamples(planned, slots, empty, workers, as_given, leave_jpegs, mix=mix)

    def finish(self, task: Task, pending: PendingSamples, empty: Allocator) -> BuiltBatch:
        samples, errors = pending.finish()
        indices, clock = task.indices.copy(), pending.planned.clock
        skipped: list[BadRecordError] = []
        unmixed = samples.unmixed if isinstance(samples, Stacked) else range(len(indices))
        if isinstance(samples, Stacked) and not errors:
            images, labels, _ = samples
            images = list(images) if isinstance(images, Views) else images
            batch = [images, labels.padded() if isinstance(labels, Boxes) else labels]
        elif isinstance(samples, PartlyStacked):
            batch = clock.timed("collation", self._collate, samples, indices, empty)
            batch[0] = samples.images
        else:
            samples = whole_samples(samples)
            for slot, error in sorted(errors.items()):
                if not self.skip or isinstance(error, NotReplaceable):
                    raise error
                skipped.append(error)
                indices[slot], samples[slot] = self._replacement(task, slot, skipped)
            batch = clock.timed("collation", self._collate, samples, indices, empty)
        if self.mixup:
            planned, name = pending.planned, lambda slot: self.pipeline.name(indices[slot])
            planar = planned.images.plan.planar if planned.images and planned.stacks else None
            mixing = self.mixup, pending.mix, batch, unmixed, planar, name
            batch = clock.timed("collation", mixed_batch, *mixing)
        on_device = self.leaves_jpegs and not self.mixup and pending.planned.suits_a_device
        fused = pending.planned.fused
        return BuiltBatch(batch, indices, task, skipped, clock.drain(), fused, on_device)

    def build(self, task: Task, empty: Allocator, workers: Workers = CALLER) -> BuiltBatch:
        pending = self.start(self.plan([task]), slice(0, len(task.indices)), empty, workers)
        return self.finish(task, pending, empty)

    def _collate(self, samples: list[Any], indices: Array, empty: Allocator) -> Any:
        if self.batchify:
            return self.batchify(samples)
        return self.collator(empty, lambda slot: self.pipeline.name(indices[slot]))(samples)

    def collator(self, empty: Allocator, name: Callable[[int], str]) -> Collator:
        parts = empty, name, self.pipeline.target, self.pipeline.is_grey
        stock = None if self.mixup else self.framework.stock_collate()
        return TorchCollator(*parts, stock) if stock else Collator(*parts)

    def _replacement(self, task: Task, slot: int, skipped: list[BadRecordError]) -> tuple[Any, Any]:
        """Drawn with the bad sample's own seed, so that a run can be repeated."""
        seed, first_error, allowed = task.seeds[slot : slot + 1], skipped[-1], task.replacements
        count = len(self.pipeline if allowed is None else allowed)
        picks = (CounterRNG(seed, _REPLACEMENT_STEP).uniform(_TRIES)[0] * count).astype(np.int64)
        candidates = picks if allowed is None else allowed[picks]
        for attempt in range(_TRIES):
            planned = plan_samples(self.pipeline, candidates[attempt : attempt + 1], seed)
            try:
                item = planned.load(0)
            except BadRecordError as error:
                skipped.append(error)
            else:
                return candidates[attempt], planned.transform(0, item, self.batchify is not None)
        raise RecordError(
            f"{first_error}\nNone of {_TRIES} other samples could be read in its place, so there "
            f"is too much damage to skip. {damage_advice(first_error)}",
            *(first_error.path, first_error.key, first_error.offset),
        )

    def decode_at(self, destination: Destination, made: BuiltBatch, empty: Allocator) -> BuiltBatch:
        """Where the device fails, our own decoder names the record, or skips it."""
        if self.batchify or not made.suits_a_device:
            warnings.warn(
                "decode='device' needs built-in steps that fuse into one pass of a crop, Gluon's "
                "colour changes and ToTensor, and no collate_fn or mix. This loader decodes on "
                "the CPU, and copies its batches to the device.",
                stacklevel=4,
            )
            return made
        if not isinstance(made.batch[0], Undecoded):
            return made
        images = destination.decode(made.batch[0])
        if images is None:
            return self._replace(leaves_jpegs=False).build(made.task, empty)
        return made._replace(batch=[images, made.batch[1]])

    def deliver(self, made: BuiltBatch, destination: Destination | None = None) -> Any:
        """The batch as the user gets it. Call this in the consuming thread."""
        batch = made.batch
        if destination or self.framework is not NUMPY:
            batch = self.converted(destination.move if destination else None, batch)
        has_filler = made.task.epoch_has_filler or made.task.pad > 0
        return marked(batch, made.indices, made.task.pad, has_filler, self.batchify is None)

    def converted(self, move: Callable[[Any], Any] | None, batch: Any) -> Any:
        """With the framework's arrays, each passed through `move`."""
        if not (self.batchify or self.framework is NUMPY):
            batch = map_leaves(self._wrap, batch)
        return map_leaves(move, batch) if move else batch

    def _wrap(self, leaf: Any) -> Any:
        numeric = isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biuf"
        return self.framework.wrap(leaf) if numeric else leaf

    def worker_setup(self) -> Callable[[], Any] | None:
        """Gives a worker the settings that the user's code would have in this thread."""
        if self.builtin:
            return None
        return self.pipeline.framework.worker_setup() or self.framework.worker_setup()
