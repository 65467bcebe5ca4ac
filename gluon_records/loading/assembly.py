"""Making one batch. The same code runs in the caller, in a thread and in a worker process."""

from __future__ import annotations

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.clock import Clock
from ..base.draws import Draws, hashed
from ..base.frameworks import NUMPY, Destination, Framework, loaded_frameworks, map_leaves
from ..base.types import Allocator, Array, Together, alone
from ..datasets.fetch import Fetch
from ..datasets.pipeline import Pipeline
from ..errors import BadRecordError, RecordError
from ..images.renderer import Undecoded
from .collate import collate, marked
from .order import Task

_TRIES = 100
_REPLACEMENT_STEP = 1 << 30  # draws that no transform makes


class Assembled(NamedTuple):
    batch: Any
    indices: Array
    task: Task
    skipped: list[BadRecordError]
    seconds: dict[str, float]
    fused: int


class Assembler(NamedTuple):
    pipeline: Pipeline
    framework: Framework
    batchify: Callable[[list[Any]], Any] | None = None
    skip: bool = False
    leaves_jpegs: bool = False  # for a device to decode

    @property
    def builtin(self) -> bool:
        return self.pipeline.builtin and self.batchify is None

    def assemble(self, task: Task, empty: Allocator, together: Together = alone) -> Assembled:
        clock = Clock()
        if task.upcoming is not None:
            clock.timed("reading", self.pipeline.expect, task.upcoming)
        fetch = Fetch(self.pipeline, task.indices, task.streams, clock)
        indices, boxes = task.indices.copy(), self.pipeline.target == "boxes"

        def name(slot: int) -> str:
            return self.pipeline.name(indices[slot])

        stacked = fetch.undecoded() if self.leaves_jpegs and not self.batchify else None
        if not stacked and not self.batchify:
            stacked = fetch.stack(empty, together)
        if stacked and not stacked[1]:
            images, labels = stacked[0]
            batch = [images, collate(labels, empty, name, boxes, 1) if boxes else labels]
            return Assembled(batch, indices, task, [], clock.seconds(), fetch.fused)
        if stacked:
            samples, failures = list(zip(*stacked[0])), stacked[1]
        else:
            samples, failures = self._one_by_one(fetch, len(task.indices), together)

        skipped: list[BadRecordError] = []
        for slot, error in sorted(failures.items()):
            if not self.skip:
                raise error
            skipped.append(error)
            indices[slot], samples[slot] = self._replacement(task, slot, skipped)
        if self.batchify:
            batch = clock.timed("collation", self.batchify, samples)
        else:
            batch = clock.timed("collation", collate, samples, empty, name, boxes)
        return Assembled(batch, indices, task, skipped, clock.seconds(), fetch.fused)

    def _one_by_one(
        self, fetch: Fetch, count: int, together: Together
    ) -> tuple[list[Any], dict[int, BadRecordError]]:
        samples: list[Any] = [None] * count
        failures: dict[int, BadRecordError] = {}
        crashes: dict[int, Exception] = {}
        slots = iter(range(count))

        def work() -> None:
            while not crashes and (slot := next(slots, None)) is not None:
                try:
                    try:
                        item = fetch.load(slot)
                    except BadRecordError as error:
                        failures[slot] = error
                    else:
                        samples[slot] = fetch.finish(slot, item, self.batchify is not None)
                except Exception as error:
                    crashes[slot] = error

        def cancel() -> None:
            list(slots)

        together(work, count, cancel)
        if crashes:
            raise crashes.pop(min(crashes))
        return samples, failures

    def _replacement(self, task: Task, slot: int, skipped: list[BadRecordError]) -> tuple[Any, Any]:
        """Drawn with the bad sample's own luck, so that a run can be repeated."""
        stream, first_error = task.streams[slot : slot + 1], skipped[-1]
        count = len(self.pipeline if task.spares is None else task.spares)
        picks = (Draws(stream, _REPLACEMENT_STEP).uniform(_TRIES)[0] * count).astype(np.int64)
        candidates = picks if task.spares is None else task.spares[picks]
        for attempt in range(_TRIES):
            fetch = Fetch(self.pipeline, candidates[attempt : attempt + 1], stream)
            try:
                item = fetch.load(0)
            except BadRecordError as error:
                skipped.append(error)
            else:
                return candidates[attempt], fetch.finish(0, item, self.batchify is not None)
        raise RecordError(
            f"{first_error}\nNone of {_TRIES} other samples could be read in its place, so there "
            f"is too much damage to skip. See how much with: gluon-records verify",
            *(first_error.path, first_error.key, first_error.offset),
        )

    def decode_at(self, destination: Destination, made: Assembled, empty: Allocator) -> Assembled:
        """Where the device fails, our own decoder names the record, or skips it."""
        if self.batchify or made.fused < len(self.pipeline.steps):
            warnings.warn(
                "decode='device' needs built-in steps that fuse into one pass, and no collate_fn. "
                "This loader decodes on the CPU, and copies its batches to the device.",
                stacklevel=4,
            )
            return made
        if not isinstance(made.batch[0], Undecoded):
            return made
        images = destination.decode(made.batch[0])
        if images is None:
            return self._replace(leaves_jpegs=False).assemble(made.task, empty)
        return made._replace(batch=[images, made.batch[1]])

    def deliver(self, made: Assembled, destination: Destination | None = None) -> Any:
        """The batch as the user gets it. Call this in the consuming thread."""
        as_made = self.batchify or self.framework is NUMPY
        batch = made.batch if as_made else map_leaves(self._wrap, made.batch)
        if destination:
            batch = map_leaves(destination.move, batch)
        return marked(batch, made.indices, made.task.pad, made.task.epoch_has_filler)

    def _wrap(self, leaf: Any) -> Any:
        numeric = isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biuf"
        return self.framework.wrap(leaf) if numeric else leaf

    def worker_setup(self) -> Callable[[], Any] | None:
        """Gives a worker the settings that the user's code would have in this thread."""
        if self.builtin:
            return None
        return self.pipeline.framework.worker_setup() or self.framework.worker_setup()

    def seed_globals(self, task: Task, frameworks: bool = True) -> None:
        """Make the generators that the user's code draws from depend on the batch alone."""
        if self.builtin:
            return
        seeds = (hashed(task.streams[0], np.arange(3)) >> np.uint64(33)).tolist()
        random.seed(seeds[0])
        np.random.seed(seeds[1])
        for framework in loaded_frameworks() if frameworks else ():
            framework.seed(seeds[2])

    @contextmanager
    def borrowed_globals(self, task: Task, frameworks: bool) -> Iterator[None]:
        """For the caller's own process, whose generators go on as if nothing had drawn from them.

        A framework's state cannot be put back, so it goes on from a seed that it gave itself.
        """
        if self.builtin:
            yield
            return
        python_state, numpy_state = random.getstate(), np.random.get_state()
        sequels = {one: one.draw_seed() for one in loaded_frameworks() if frameworks}
        self.seed_globals(task, frameworks)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
            for framework, seed in sequels.items():
                framework.seed(seed)
