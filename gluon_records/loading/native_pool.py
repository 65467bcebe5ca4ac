"""The pool for JPEGs and steps that fuse, which has next to no need of the GIL.

A Python thread plans a group of batches at once, well ahead. Each batch is then one job for the
extension's own threads. A batch with anything unusual, a fault included, is made again in the
general way, which is the only one that reports errors.
"""

from __future__ import annotations

import math
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial
from itertools import accumulate
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from .. import native
from ..base.clock import Clock
from ..base.types import Array
from ..datasets.located import Located, can_locate, locate
from .assembly import Assembled, Assembler
from .buffers import BufferPool
from .order import Task
from .threads import Appetite, Crew, Job, ThreadJob, ThreadPool

# The limits of a group. Its bytes are asked of the kernel, and a slow disk shows in its time.
_RECORDS, _BYTES, _SECONDS, _GROWTH = 4096, 256 << 20, 0.5, 4
_MOST_MISSES = 3
# Small batches are made in less time than a busy consumer takes to get the GIL back.
_SMALL_BATCH, _DEPTH_FOR_SMALL = 16 << 20, 5


def suits(assembler: Assembler) -> bool:
    return assembler.builtin and not assembler.leaves_jpegs and can_locate(assembler.pipeline)


def next_group_size(current: int, lengths: list[int], size: int, seconds: float) -> int:
    """In batches, from a finished group: its batches' lengths, its bytes and its time."""
    growth = min(_RECORDS / sum(lengths), _BYTES / max(size, 1), _SECONDS / max(seconds, 1e-6))
    if len(lengths) < current and growth >= 1:  # an epoch's tail, or booked before the last growth
        return current
    return max(1, int(len(lengths) * min(growth, _GROWTH)))


class _Group(NamedTuple):
    records: Located
    seconds: dict[str, float]  # for the first batch that is made to report


class _Works:
    """What the jobs share. It does not refer to the pool, which can therefore be dropped."""

    def __init__(self, assembler: Assembler, crew: Crew, buffers: BufferPool) -> None:
        self.pipeline, self.crew, self.buffers = assembler.pipeline, crew, buffers
        self.renderers = native.core.start_crew(crew.size)
        crew.on_stop.add(partial(native.core.stop_crew, self.renderers))
        self.misses = 0  # groups in a row of which no batch was usual
        self.appetite = Appetite()

    def plan(self, tasks: list[Task], runner: Any) -> _Group | None:
        clock, start, lengths = Clock(), time.monotonic(), [len(task.indices) for task in tasks]
        if upcoming := [task.upcoming for task in tasks if task.upcoming is not None]:
            clock.timed("reading", self.pipeline.expect, np.concatenate(upcoming))
        indices = np.concatenate([task.indices for task in tasks])
        streams = np.concatenate([task.streams for task in tasks])
        records = locate(self.pipeline, indices, streams, clock)
        if not records or len({slot // lengths[0] for slot in records.unusual}) >= len(tasks):
            self.misses, self.appetite = self.misses + 1, Appetite()
            return None
        size = next_group_size(self.appetite.group, lengths, records.size, time.monotonic() - start)
        small = lengths[0] * math.prod(records.shape) * records.values.dtype.itemsize < _SMALL_BATCH
        depth = self.appetite.depth if self.appetite.ahead else _DEPTH_FOR_SMALL * small
        self.misses, self.appetite = 0, Appetite(size, size, depth)
        return _Group(records, clock.seconds())


class _Planning:
    """One group's planning. `group` stays None if that fails, or if no batch of it is usual."""

    def __init__(self, works: _Works, tasks: list[Task]) -> None:
        self.future = works.crew.submit(partial(works.plan, tasks))
        self.group: _Group | None = None
        self._ended = False

    def ended(self) -> bool:
        # The general way meets the same fault, if it is one, and raises it in the right batch.
        if not self._ended and self.future.done():
            self.group = None if self.future.exception() else self.future.result()
            self._ended = True
        return self._ended


class _Rendering(NamedTuple):
    job: object
    batch: list[Array]
    seconds: dict[str, float]


class _NativeJob:
    """Ctrl-C may come between any two lines, so each method can be called again."""

    def __init__(self, works: _Works, task: Task, planning: _Planning, first: int) -> None:
        self._works, self.task, self._planning = works, task, planning
        self._slots = slice(first, first + len(task.indices))
        self._launching = Lock()
        self._work: _Rendering | ThreadJob | None = None
        self._seconds: Sequence[float] = ()

    def start(self) -> None:
        if self._planning.ended():
            self._launch()
        else:
            self._planning.future.add_done_callback(partial(_launch_late, weakref.ref(self)))

    def _launch(self) -> None:
        with self._launching:
            self._work = self._work or self._rendering() or self._general()

    def _rendering(self) -> _Rendering | None:
        group, slots = self._planning.ended() and self._planning.group, self._slots
        if not group:
            return None
        records = group.records
        if records.unusual and any(slots.start <= slot < slots.stop for slot in records.unusual):
            return None
        try:
            shape = slots.stop - slots.start, *records.shape
            out = self._works.buffers.empty(shape, records.values.dtype)
            job = records.submit(self._works.renderers, slots, out)
        except (MemoryError, ValueError):  # an impossible size, for the general way to raise
            return None
        seconds = group.seconds.copy()
        group.seconds.clear()
        return _Rendering(job, [out, records.labels[slots].copy()], seconds)

    def _general(self) -> ThreadJob:
        job = ThreadJob(self._works.crew, self.task)
        job.start()
        return job

    def wait(self, seconds: float) -> bool:
        if self._work is None:
            if not wait([self._planning.future], seconds).done:
                return False
            self._launch()
        if not isinstance(self._work, _Rendering):
            return self._work is not None and self._work.wait(seconds)
        ended = native.core.wait(self._work.job, seconds)
        sound, *self._seconds = ended or (False, 0.0, 0.0)
        if ended and not sound:
            self._work = self._general()
        return sound

    def result(self) -> Assembled:
        if isinstance(self._work, ThreadJob):
            return self._work.result()
        assert self._work
        _, batch, seconds = self._work
        for kind, spent in zip(("reading", "decoding"), self._seconds):
            seconds[kind] = seconds.get(kind, 0) + spent
        fused = len(self._works.pipeline.steps)
        return Assembled(batch, self.task.indices, self.task, [], seconds, fused)


def _launch_late(reference: weakref.ref[_NativeJob], group: Future[Any]) -> None:
    if job := reference():
        job._launch()


class NativePool(ThreadPool):
    def __init__(self, assembler: Assembler, workers: int, buffers: BufferPool) -> None:
        super().__init__(assembler, workers, buffers)
        self._works = _Works(assembler, self._crew, buffers)

    def appetite(self) -> Appetite:
        return self._works.appetite

    def book(self, tasks: list[Task]) -> Sequence[Job]:
        if self._works.misses >= _MOST_MISSES:
            return super().book(tasks)
        planning = _Planning(self._works, tasks)
        firsts = accumulate((len(task.indices) for task in tasks), initial=0)
        return [
            _NativeJob(self._works, task, planning, first) for task, first in zip(tasks, firsts)
        ]
