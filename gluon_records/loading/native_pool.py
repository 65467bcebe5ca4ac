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
from concurrent.futures import Future
from functools import partial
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
from .order import Task
from .threads import Crew, Job, ThreadJob, ThreadPool

# A group grows to the usual size, and to the largest only while batches have to wait for theirs.
_USUAL_BYTES, _MOST_BYTES, _LEAST_RECORD = 12 << 20, 36 << 20, 4096
_LONGEST_PLANNING = 1.0  # seconds; on a slow disk, small groups keep the batches coming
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


class _Works:
    """What the jobs share. It does not refer to the pool, which can therefore be dropped."""

    def __init__(self, assembler: Assembler, crew: Crew, buffers: BufferPool) -> None:
        self.pipeline, self.crew, self.buffers = assembler.pipeline, crew, buffers
        self.renderers = native.core.start_crew(crew.size)
        crew.on_stop.add(partial(native.core.stop_crew, self.renderers))
        self._blocks = BufferPool(most_idle=2, slack=0.2)
        self.misses = 0  # groups in a row of which no batch was usual
        self.late = self.slow = False
        self.output_bytes = _BYTES_UNDER_WAY  # of the latest batch

    def plan(self, tasks: list[Task], runner: Any) -> _Group | None:
        pipeline, clock, start = self.pipeline, Clock(), time.monotonic()
        upcoming = [task.upcoming for task in tasks if task.upcoming is not None]
        if upcoming:
            clock.timed("reading", pipeline.expect, np.concatenate(upcoming))
        rows = pipeline.source_rows(np.concatenate([task.indices for task in tasks]))
        streams = np.concatenate([task.streams for task in tasks])
        images = ImageRows(
            pipeline.source, rows, pipeline.steps, streams, clock, empty=self._blocks.empty
        )
        self.slow = time.monotonic() - start > _LONGEST_PLANNING
        renderer, labels = images.renderer, images.labels
        fused = images.uniform and images.fused == len(pipeline.steps) and labels.dtype != object
        if renderer is None or not fused:
            self.misses += 1
            return None
        unusual = [*images.failures, *np.flatnonzero(~renderer.native).tolist()]
        spoilt = {slot // len(tasks[0].indices) for slot in unusual}
        self.misses = self.misses + 1 if len(spoilt) >= len(tasks) else 0
        shape, dtype = renderer.shape(0), renderer.dtype
        self.output_bytes = len(tasks[0].indices) * math.prod(shape) * dtype.itemsize
        return _Group(renderer, shape, dtype, labels, unusual, clock.seconds())


class _NativeJob:
    def __init__(
        self, works: _Works, task: Task, group: Future[_Group | None], first: int, last: bool
    ) -> None:
        self._works, self.task, self._group, self._last = works, task, group, last
        self._slots = slice(first, first + len(task.indices))
        self._general: ThreadJob | None = None
        self._awaited: Any = None  # a lock that is held until the group is planned
        self._seconds: dict[str, float] = {}

    def start(self) -> None:
        if self._group.done():
            self._launch()
            return
        self._works.late, self._awaited = True, Lock()
        self._awaited.acquire()
        self._group.add_done_callback(partial(_launch_late, weakref.ref(self), self._awaited))

    def _launch(self) -> None:
        try:
            group, slots = self._group.result(), self._slots
            if group and not (
                group.unusual and any(slots.start <= s < slots.stop for s in group.unusual)
            ):
                out = self._works.buffers.empty(
                    (slots.stop - slots.start, *group.shape), group.dtype
                )
                self._job = native.core.submit(
                    self._works.renderers, group.renderer.run(slots, out)
                )
                self._batch = [out, group.labels[slots].copy()]
                self._seconds = group.seconds.copy()
                group.seconds.clear()
                return
        except Exception:
            pass  # the general way meets the same fault, and raises it in the right batch
        self._make_generally()

    def _make_generally(self) -> None:
        general = ThreadJob(self._works.crew, self.task)
        general.start()
        self._general = general

    def wait(self, seconds: float) -> bool:
        if self._awaited:
            if not self._awaited.acquire(timeout=seconds):
                return False
            self._awaited = None
        if self._general:
            return self._general.wait(seconds)
        ended = native.core.wait(self._job, seconds)
        if ended and ended[0]:
            self._seconds["decoding"] = self._seconds.get("decoding", 0) + ended[1]
            return True
        if ended:
            self._make_generally()
        return False

    def result(self) -> Assembled:
        if self._general:
            return self._general.result()
        pipeline, task = self._works.pipeline, self.task
        if self._last:  # the records were read long ago, but no epoch ends with a change unnoticed
            pipeline.source.catalog.check_unchanged(pipeline.source_rows(task.indices))
        return Assembled(self._batch, task.indices, task, [], self._seconds, len(pipeline.steps))


def _launch_late(reference: weakref.ref[_NativeJob], awaited: Any, group: Future[Any]) -> None:
    try:
        if job := reference():
            job._launch()
    finally:
        awaited.release()


class NativePool(ThreadPool):
    def __init__(self, assembler: Assembler, workers: int, buffers: BufferPool) -> None:
        super().__init__(assembler, workers, buffers)
        self._works = _Works(assembler, self._crew, buffers)
        catalog = assembler.pipeline.source.catalog
        total = sum(file.size for file in catalog.files)
        self._record_size = max(total // max(len(catalog), 1), _LEAST_RECORD)

    def book(self, tasks: list[Task]) -> Sequence[Job]:
        works = self._works
        if works.misses >= _MOST_MISSES:
            self.group_size, self.horizon = 1, 0
            return super().book(tasks)
        self._resize_groups(self._record_size * len(tasks[0].indices))
        group, jobs, first = self._crew.submit(partial(works.plan, tasks)), [], 0
        for task in tasks:
            jobs.append(_NativeJob(works, task, group, first, last=task is tasks[-1]))
            first += len(task.indices)
        return jobs

    def _resize_groups(self, batch_bytes: int) -> None:
        works, size = self._works, self.group_size
        usual, most = (max(limit // batch_bytes, 1) for limit in (_USUAL_BYTES, _MOST_BYTES))
        if works.slow or works.misses:
            size = max(size // 2, 1)
        elif size < usual or works.late:
            size = min(2 * size, usual if size < usual else most)
        works.late, self.group_size = False, size
        self.useful_depth = min(_BYTES_UNDER_WAY // works.output_bytes, _DEEPEST)
        # More cores need more groups to be read at once.
        self.horizon = size * (1 + self._crew.size // 16) * (batch_bytes <= _MOST_BYTES)
