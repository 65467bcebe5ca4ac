"""What the loader asks of an executor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ...engine.batch import Batch
from ...engine.pipeline import Pipeline
from ...engine.task import Task
from ..seeding import WorkerSeeding

FEWER_WORKERS = "Lower num_workers (0 loads in the calling thread)"


class WorkerError(RuntimeError):
    """A worker is gone. The executor that it belonged to is of no more use."""


class Job(Protocol):
    """One batch. Dropping its job drops it. Only the consuming thread calls these."""

    task: Task

    def start(self) -> None: ...

    def wait(self, seconds: float) -> bool:
        """Whether it has ended. Raises `WorkerError` if its worker is gone."""

    def result(self) -> Batch: ...


class PrefetchPolicy(NamedTuple):
    """In batches."""

    group: int = 1  # to be scheduled at a time
    ahead: int = 0  # to be scheduled before they start
    depth: int = 0  # to have under way in the place of the default, unless it is 0
    extra: int = 0  # to have under way on top of the default, for the cores beyond two

    def for_unknown_order(self) -> PrefetchPolicy:
        """The user's sampler may follow the training, so it is asked as late as the cores allow."""
        return PrefetchPolicy(group=min(self.group, 1 + self.extra // 4), extra=self.extra)


class Preparation(Protocol):
    """What an adapter does in each worker process as that starts. It is pickled for it."""

    @property
    def runs_users_code(self) -> bool:
        """If so, the workers may differ, and are therefore given batches in turn."""

    def __call__(self, number: int, seeding: WorkerSeeding) -> Pipeline | None:
        """Prepare that worker. Return the pipeline that it is to load, if that is another now."""


class WorkerOptions(NamedTuple):
    """For processes."""

    start_method: str | None = None
    prepare: Preparation | None = None


class Executor:
    """Runs from `start` until it is closed or dropped."""

    def start(self) -> None:
        """Apart from making it, so that it has an owner to close it if Ctrl-C comes meanwhile."""

    def schedule(self, tasks: list[Task]) -> Sequence[Job]:
        raise NotImplementedError

    @property
    def usable(self) -> bool:
        return True

    @property
    def policy(self) -> PrefetchPolicy:
        return PrefetchPolicy()

    def check(self, patience: float = 0) -> None:
        """Raise `WorkerError` if a worker has died, or does so within `patience` seconds."""

    def close(self, *, gently: bool = False) -> None:
        """End the workers. `gently` lets processes finish their batches, and exit by themselves."""
