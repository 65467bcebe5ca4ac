"""Making each batch in the thread that asks for it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable

from ...engine.batch import Batch
from ...engine.route import Route
from ...engine.task import Task
from ..buffers import BufferPool
from ..seeding import borrowed_generators
from .interface import Executor, Job


class _InlineJob:
    def __init__(self, build: Callable[[Task], Batch], task: Task) -> None:
        self._build, self.task = build, task

    def start(self) -> None:
        pass

    def wait(self, seconds: float) -> bool:
        return True

    def result(self) -> Batch:
        return self._build(self.task)


class InlineExecutor(Executor):
    def __init__(self, route: Route, buffers: BufferPool, seeds_frameworks: bool) -> None:
        self._route, self._buffers, self._seeds_frameworks = route, buffers, seeds_frameworks

    def _build(self, task: Task) -> Batch:
        if self._route.builtin:
            return self._route.load(task, self._buffers.empty)
        with borrowed_generators(task, self._seeds_frameworks):
            return self._route.load(task, self._buffers.empty)

    def schedule(self, tasks: list[Task]) -> Sequence[Job]:
        return [_InlineJob(self._build, task) for task in tasks]
