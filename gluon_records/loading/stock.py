"""Whole batches for a loader that can only fetch one item at a time.

Its batch sampler yields a single token for each batch, and the dataset turns that into the batch.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from ..base.caching import cached_property
from ..base.rng import set_salt
from ..engine.route import Route
from .buffers import BufferPool
from .delivery import deliver
from .generators import find_generators
from .order import OwnOrder, SamplerOrder, Task
from .seeding import WorkerSeeding


class Tokens:
    """Counts the epochs. A token carries its seeds, because workers never hear of a new epoch."""

    def __init__(self, order: OwnOrder | SamplerOrder) -> None:
        self._order = order
        self._next_epoch = 0

    def __len__(self) -> int:
        return self._order.steps(self._next_epoch)

    def __iter__(self) -> Iterator[list[Task]]:
        self._next_epoch += 1
        return ([task] for task in self._order.tasks(self._next_epoch - 1))


class Batches:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._buffers = BufferPool(most_idle=4)
        self._home = os.getpid()

    def __len__(self) -> int:
        return len(self._route.pipeline)

    @cached_property
    def _seeding(self) -> WorkerSeeding:
        """Made in each worker process, for its first batch."""
        return WorkerSeeding(find_generators(self._route))

    def __getitem__(self, task: Task) -> Any:
        if os.getpid() != self._home:
            set_salt(0)
            if not self._route.builtin:
                self._seeding.seed(task)
        self._route.framework.reclaim()
        return deliver(self._route, self._route.load(task, self._buffers.empty))


def only_item(items: list[Any]) -> Any:
    return items[0]
