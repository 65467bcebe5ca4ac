"""The pool for JPEGs and steps that fuse, which has next to no need of the GIL.

A Python thread reads and plans a group of batches at once, well ahead. Each batch is then one job
for the extension's own threads. A batch with anything unusual, a fault included, is made again in
the general way, which is the only one that reports errors.
"""

from __future__ import annotations

import math
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import accumulate
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from .. import native
from ..base.clock import Clock
from ..base.types import Array
from ..datasets.rows import ImageRows
from ..datasets.sources import ImageSource
from ..images.renderer import Renderer
from .assembly import Assembled, Assembler
from .buffers import BufferPool
from .group_size import MOST_BYTES, GroupSize
from .order import Task
from .threads import Appetite, Crew, Job, ThreadJob, ThreadPool

_MOST_MISSES = 3
# Small batches are made in less time than a busy consumer takes to get the GIL back.
_BYTES_UNDER_WAY, _DEEPEST = 64 << 20, 6


def suits(assembler: Assembler) -> bool:
    pipeline = assembler.pipeline
    if not (native.core and assembler.builtin and isinstance(pipeline.source, ImageSource)):
        return False
    return pipeline.source.decoding.flag >= 0 and not (pipeline.target or assembler.leaves_jpegs)


class _Group(NamedTuple):
    renderer: Renderer
    shape: tuple[int, ...]  # of one image
    dtype: np.dtype[Any]
    labels: Array
    unusual: list[int]  # slots
    seconds: dict[str, float]  # for the first batch that is made to report


class _TooLarge(Exception):
    """These records are much larger than those before them."""


class _Works:
    """What the jobs share. It does not refer to the pool, which can therefore be dropped."""

    def __init__(self, assembler: Assembler, crew: Crew, buffers: BufferPool) -> None:
        self.pipeline, self.crew, self.buffers = assembler.pipeline, crew, buffers
        self.renderers = native.core.start_crew(crew.size)
        crew.on_stop.add(partial(native.core.stop_crew, self.renderers))
        self._blocks = BufferPool(most_idle=2, slack=0.2)
        self.size = GroupSize()
        self.misses = 0  # groups in a row of which no batch was usual
        self.output_bytes = 0  # of the largest batch

    def _read(self, tasks: list[Task], clock: Clock) -> ImageRows:
        pipeline, sizes, start = self.pipeline, [0], time.monotonic()
        # Records from several files are read file by file, and then joined.
        copies = min(len(pipeline.source.catalog.files), 2)

        def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
            sizes.append(shape[0])
            if len(tasks) > 1 and sum(sizes) > 2 * MOST_BYTES * copies:
                raise _TooLarge
            return self._blocks.empty(shape, dtype)

        if upcoming := [task.upcoming for task in tasks if task.upcoming is not None]:
            clock.timed("reading", pipeline.expect, np.concatenate(upcoming))
        rows = pipeline.source_rows(np.concatenate([task.indices for task in tasks]))
        streams = np.concatenate([task.streams for task in tasks])
        try:
            return ImageRows(pipeline.source, rows, pipeline.steps, streams, clock, empty=empty)
        finally:
            lengths = [len(task.indices) for task in tasks]
            self.size.learn(lengths, sum(sizes) // copies, time.monotonic() - start)

    def plan(self, tasks: list[Task], runner: Any) -> _Group | None:
        clock = Clock()
        images = self._read(tasks, clock)
        renderer, labels, batch_size = images.renderer, images.labels, len(tasks[0].indices)
        fused = images.uniform and images.fused == len(self.pipeline.steps)
        if renderer is None or not fused or labels.dtype == object:
            self.misses += 1
            return None
        unusual = [*images.failures, *np.flatnonzero(~renderer.native).tolist()]
        spoilt = {slot // batch_size for slot in unusual}
        self.misses = self.misses + 1 if len(spoilt) >= len(tasks) else 0
        shape, dtype = renderer.shape(0), renderer.dtype
        self.output_bytes = max(self.output_bytes, batch_size * math.prod(shape) * dtype.itemsize)
        return _Group(renderer, shape, dtype, labels, unusual, clock.seconds())


class _Rendering(NamedTuple):
    job: object
    batch: list[Array]
    seconds: dict[str, float]


class _NativeJob:
    """Ctrl-C may come between any two lines, so each method can be called again."""

    def __init__(self, works: _Works, task: Task, group: Future[_Group | None], first: int) -> None:
        self._works, self.task, self._group = works, task, group
        self._slots = slice(first, first + len(task.indices))
        self._launching = Lock()
        self._work: _Rendering | ThreadJob | None = None
        self._decoding_seconds = 0.0

    def start(self) -> None:
        if self._group.done():
            self._launch()
        else:
            self._works.size.late = True
            self._group.add_done_callback(partial(_launch_late, weakref.ref(self)))

    def _launch(self) -> None:
        with self._launching:
            self._work = self._work or self._rendering() or self._general()

    def _rendering(self) -> _Rendering | None:
        # The general way meets the same fault, if it is one, and raises it in the right batch.
        with suppress(Exception):
            group, slots = None if self._group.exception() else self._group.result(), self._slots
            if group and not any(slots.start <= slot < slots.stop for slot in group.unusual):
                out = self._works.buffers.empty((len(self.task.indices), *group.shape), group.dtype)
                job = native.core.submit(self._works.renderers, group.renderer.run(slots, out))
                seconds = group.seconds.copy()
                group.seconds.clear()
                return _Rendering(job, [out, group.labels[slots].copy()], seconds)
        return None

    def _general(self) -> ThreadJob:
        job = ThreadJob(self._works.crew, self.task)
        job.start()
        return job

    def wait(self, seconds: float) -> bool:
        if self._work is None:
            if not wait([self._group], seconds).done:
                return False
            self._launch()
        if not isinstance(self._work, _Rendering):
            return self._work is not None and self._work.wait(seconds)
        ended = native.core.wait(self._work.job, seconds)
        sound, self._decoding_seconds = ended or (False, 0.0)
        if ended and not sound:
            self._work = self._general()
        return sound

    def result(self) -> Assembled:
        if isinstance(self._work, ThreadJob):
            return self._work.result()
        assert self._work
        _, batch, seconds = self._work
        seconds["decoding"] = seconds.get("decoding", 0) + self._decoding_seconds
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
        works = self._works
        if works.misses or not works.output_bytes:
            return Appetite()
        size, fits = works.size.batches, works.size.batch_bytes <= MOST_BYTES
        # More cores need more groups to be read at once.
        ahead = size * (1 + self._crew.size // 16) * fits
        return Appetite(size, ahead, min(_BYTES_UNDER_WAY // works.output_bytes, _DEEPEST))

    def book(self, tasks: list[Task]) -> Sequence[Job]:
        if self._works.misses >= _MOST_MISSES:
            return super().book(tasks)
        group = self._crew.submit(partial(self._works.plan, tasks))
        firsts = accumulate((len(task.indices) for task in tasks), initial=0)
        return [_NativeJob(self._works, task, group, first) for task, first in zip(tasks, firsts)]
