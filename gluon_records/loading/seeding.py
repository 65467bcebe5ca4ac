"""Making the generators that the user's code draws from depend on the batch alone."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..base.frameworks import loaded_frameworks
from ..base.rng import hashed
from .order import Task


def seed_generators(task: Task, frameworks: bool = True) -> None:
    seeds = (hashed(task.seeds[0], np.arange(3)) >> np.uint64(33)).tolist()
    random.seed(seeds[0])
    np.random.seed(seeds[1])
    for framework in loaded_frameworks() if frameworks else ():
        framework.seed(seeds[2])


@contextmanager
def borrowed_generators(task: Task, frameworks: bool) -> Iterator[None]:
    """For the caller's own process, whose generators go on as if nothing had drawn from them.

    A framework's state cannot be put back, so it goes on from a seed that it gave itself.
    """
    python_state, numpy_state = random.getstate(), np.random.get_state()
    next_seeds = {one: one.draw_seed() for one in (loaded_frameworks() if frameworks else ())}
    seed_generators(task, frameworks)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for framework, seed in next_seeds.items():
            framework.seed(seed)
