"""Running the route on threads, with next to no need of the GIL.

A Python thread plans a group of batches at once, well ahead. Each batch is then one job for the
extension's own threads. Only what those leave over, if anything, goes back to a Python thread.
"""

from __future__ import annotations

import math
import time
import weakref
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from threading import Lock
from typing import Any, Callable

from ...engine.batch import Batch, Footprint
from ...engine.route import Route
from ...engine.task import Task
from ..buffers import BufferPool
from .interface import Job, PrefetchPolicy
from .lookahead import Lookahead
from .scale import Scale
from .work import Work
from .worker_threads import ExecutorWithThreads, WorkerThreads, has_ended

# The limits of a group of batches that are planned together. The kernel is asked to read its bytes
# ahead, and a slow disk makes its planning take long.
_RECORDS, _BYTES, _HELD_BYTES, _SECONDS, _GROWTH = 4096, 256 << 20, 8 << 20, 0.5, 4
# From slow storage a group is in memory until its last batch is made.
_FETCHED_RECORDS, _FETCHED_BYTES = 1024, 24 << 20
# Small batches are made in less time than a busy consumer takes to get the GIL back.
_SMALL_BATCH, _DEPTH_FOR_SMALL = 16 << 20, 5
# Waking costs several times the Python of a batch, as decoding has emptied the processor's caches.
# So a consumer that has to wait for quick batches is woken for several, within this time.
_LONGEST_BURST, _BURST_SECONDS, _LEFT_AFTER_BURST = 6, 0.02, 2
_MOST_ON_TWO_CORES = _LONGEST_BURST + _LEFT_AFTER_BURST + 2  # batches, with the consumer's
# Views make batches very large, and each takes so long that the gap between two does not count.
_LARGE_BATCH, _DEPTH_FOR_LARGE_VIEWS = 96 << 20, 1
# How long to wait for threads to end. The user's code may be stuck, and is left behind. Ours needs
# only to finish an image, unless the disk hangs.
_PATIENCE_WITH_USERS, _PATIENCE_WITH_OURS = 0.5, 1.0


def next_group_size(
    current: int, lengths: list[int], size: int, held: int, seconds: float, fetched: bool = False
) -> int:
    """In batches, from a finished group: its batches' numbers of plans, its bytes and its time."""
    used = sum(lengths) / _RECORDS, size / _BYTES, held / _HELD_BYTES, seconds / _SECONDS
    if fetched:  # slow reads are a reason for more at once, not for fewer
        used = sum(lengths) / _FETCHED_RECORDS, size / _FETCHED_BYTES, held / _HELD_BYTES, 0
    growth = 1 / max(used)
    if len(lengths) < current and growth >= 1:  # an epoch's tail, or from before the last growth
        return current
    return max(1, int(len(lengths) * min(growth, _GROWTH)))


class _Planner:
    """What the jobs share. It does not refer to the executor, which can therefore be dropped."""

    def __init__(self, route: Route, threads: WorkerThreads, buffers: BufferPool) -> None:
        self.route, self.threads, self.empty = route, threads, buffers.empty
        self._buffers, self._scale = buffers, Scale.of(threads.size)
        self.policy, self.lookahead = PrefetchPolicy(), Lookahead.of(route.pipeline)
        self.burst = 1

    def plan(self, tasks: list[Task], place: object = None) -> Batch | None:
        """Return the tasks as one planned batch, or None if each has to be planned by itself."""
        start, is_alone = time.monotonic(), len(tasks) == 1
        try:
            if self.lookahead:
                self.lookahead.advance(place)
            planned = self.route.read(tasks, math.inf if is_alone else 2 * _HELD_BYTES)
            self.route.plan(planned)
        except Exception:  # the batch that has the fault meets it again
            self.policy = PrefetchPolicy()
            return None
        if not (planned.is_stackable and self.route.builtin):
            self.policy = PrefetchPolicy()
            return planned if is_alone else None
        self._adapt([len(task.indices) for task in tasks], planned.footprint, start)
        return planned

    def _adapt(self, lengths: list[int], footprint: Footprint, start: float) -> None:
        """Choose the next group's size and the depth, from a group with batches of `lengths`."""
        group = next_group_size(
            self.policy.group,
            [length * footprint.plans_a_sample for length in lengths],
            footprint.stored_bytes,
            footprint.held_bytes,
            time.monotonic() - start,
            fetched=footprint.is_fetched,
        )
        size, depth = lengths[0] * footprint.bytes_a_sample, 0
        if size < _SMALL_BATCH:
            depth = max(_DEPTH_FOR_SMALL, self.burst + _LEFT_AFTER_BURST)
        elif size > _LARGE_BATCH and footprint.has_views:
            depth = _DEPTH_FOR_LARGE_VIEWS
        held = footprint.stored_bytes if footprint.is_fetched else footprint.held_bytes
        longest = max(lengths)
        memory = longest * (footprint.bytes_a_sample + held // sum(lengths))
        extra = self._scale.extra_batches(longest, memory)
        # All come back at the end of an epoch, unless the next one is begun early.
        self._buffers.keep_up_to(_MOST_ON_TWO_CORES + extra)
        # Slow storage has many reads in flight for one group.
        planners = 1 if footprint.is_fetched else self._scale.planners
        self.policy = PrefetchPolicy(group, group * planners, depth, extra)


class _Group:
    """Batches that are planned together, when `plan` is first called."""

    def __init__(self, planner: _Planner, tasks: list[Task]) -> None:
        self.planner, self._planning = planner, list[Work[Any]]()
        place = planner.lookahead.add(tasks) if planner.lookahead else None
        self._work = partial(planner.plan, tasks, place)
        self.following: weakref.ref[_Group] | None = None
        self.planned: Batch | None = None  # once a job has seen it

    def plan(self) -> Work[Any]:
        if not self._planning:
            self._planning.append(self.planner.threads.submit(self._work))
        return self._planning[0]


class _ThreadJob:
    """Ctrl-C may come between any two lines, so each method can be called again."""

    _work: Batch | Work[Batch] | None = None  # with the extension, or with a Python thread
    _launched = False
    next: _ThreadJob | None = None  # in its group

    def __init__(self, group: _Group, task: Task, slots: slice) -> None:
        self._group, self._planner, self.task, self._slots = group, group.planner, task, slots
        self._launching = Lock()

    def start(self) -> None:
        group = self._group
        planning = None if group.planned else group.plan()
        if group.following and (following := group.following()):
            following.plan()
        if planning is None or planning.is_done:
            self._launch()
        else:
            planning.when_done(partial(_launch_late, weakref.ref(self)))

    def _launch(self) -> None:
        with self._launching:
            if not self._launched:
                self._work, self._launched = self._begin(), True

    def _begin(self) -> Batch | Work[Batch]:
        group, planner = self._group, self._planner
        route, threads, empty = planner.route, planner.threads, planner.empty
        try:
            if planned := group.planned or group.plan().result():
                group.planned = planned
                batch = planned.cut(self._slots)
                route.submit(batch, empty, threads)
                return self._on_a_thread(batch) if batch.needs_python else batch
        except (MemoryError, ValueError):
            pass  # it is met again by the batch that is loaded by itself, which then raises it
        return threads.submit(partial(route.load, self.task, empty, threads))

    def _on_a_thread(self, batch: Batch) -> Work[Batch]:
        route, threads, empty = self._planner.route, self._planner.threads, self._planner.empty
        return threads.submit(partial(route.finish, batch, self.task, empty, threads))

    def _sleep_for(self, batch: Batch, seconds: float) -> bool:
        """Whether the extension has ended its part within that time."""
        planner, job, later = self._planner, self.next, list[Batch]()
        most = planner.burst - 1 + _LEFT_AFTER_BURST
        while job and len(later) < most and isinstance(work := job._work, Batch):
            later.append(work)
            job = job.next
        # The threads must have work left while the consumer wakes.
        count = len(later) - _LEFT_AFTER_BURST
        if count > 0:
            later[count - 1].wait(min(seconds, 2 * _BURST_SECONDS))
        if not batch.wait(seconds):
            return False
        batches = _BURST_SECONDS * planner.threads.size / max(batch.native_seconds, 1e-9)
        wanted = max(1, int(min(batches, _LONGEST_BURST)))
        planner.burst = max(wanted, planner.burst - 1)  # one batch that was held up says little
        return True

    def wait(self, seconds: float) -> bool:
        if self._work is None:
            if not has_ended(self._group.plan(), seconds):
                return False
            self._launch()
        if isinstance(batch := self._work, Batch):
            if not (batch.wait(0) or (seconds and self._sleep_for(batch, seconds))):
                return False
            if not batch.needs_python:
                return True
            self._work, seconds = self._on_a_thread(batch), 0
        return not isinstance(self._work, Work) or has_ended(self._work, seconds)

    def result(self) -> Batch:
        planner = self._planner
        try:
            if isinstance(self._work, Batch):
                return planner.route.finish(self._work, self.task, planner.empty, planner.threads)
            assert self._work
            return self._work.result()
        finally:
            self._work = None  # or an error's traceback would hold the error


def _launch_late(reference: weakref.ref[_ThreadJob]) -> None:
    if job := reference():
        job._launch()


class ThreadExecutor(ExecutorWithThreads):
    def __init__(self, route: Route, workers: int, buffers: BufferPool) -> None:
        super().__init__(workers, _PATIENCE_WITH_OURS if route.builtin else _PATIENCE_WITH_USERS)
        self._planner = _Planner(route, self._threads, buffers)
        self._latest: Callable[[], _Group | None] = lambda: None

    def start(self) -> None:
        route = self._planner.route
        self._threads.start(route.worker_setup(), route.pipeline.reads_images)

    @property
    def policy(self) -> PrefetchPolicy:
        policy, lookahead = self._planner.policy, self._planner.lookahead
        return policy._replace(ahead=max(policy.ahead, lookahead.batches)) if lookahead else policy

    def schedule(self, tasks: list[Task]) -> Sequence[Job]:
        group = _Group(self._planner, tasks)
        if not self._planner.lookahead:
            group.plan()
        elif latest := self._latest():  # far ahead, so it waits for the group before it to start
            latest.following = weakref.ref(group)
        self._latest = weakref.ref(group)
        ends = list(accumulate([len(task.indices) for task in tasks]))
        jobs = list(map(partial(_ThreadJob, group), tasks, map(slice, [0, *ends], ends)))
        for job, later in zip(jobs, jobs[1:]):
            job.next = later
        return jobs
