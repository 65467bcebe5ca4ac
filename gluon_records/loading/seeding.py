"""Making the generators that the user's code draws from depend on the batch alone."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..base.frameworks import loaded_frameworks
from ..base.rng import hashed
from ..engine.task import Task
from .generators import HeldGenerators, bit_generator_of, global_generators, reseed, state_of

_GLOBAL_SEEDS = 3  # for Python, NumPy and the framework


def seed_generators(task: Task, frameworks: bool = True, skipped: Collection[str] = ()) -> None:
    """Seed the global generators for a batch, but for those of the `skipped` libraries."""
    seeds = (hashed(task.seeds[0], np.arange(_GLOBAL_SEEDS)) >> np.uint64(33)).tolist()
    if "random" not in skipped:
        random.seed(seeds[0])
    if "numpy" not in skipped:
        np.random.seed(seeds[1])
    for framework in loaded_frameworks() if frameworks else ():
        if framework.name not in skipped:
            framework.seed(seeds[2])


class WorkerSeeding:
    """Seeds a worker process for each batch: the global generators, and those that code holds.

    Held generators that are in the same state get the same seed, since a program may keep two in
    step on purpose, as for an image and its mask.
    """

    def __init__(self, held: HeldGenerators) -> None:
        numbers: dict[object, int] = {}
        self._held = [
            (numbers.setdefault(state_of(generator), len(numbers)), generator)
            for generator in held.generators
        ]
        self._skipped: set[str] = set()
        self._share_global_generators(held.albumentations)

    def _share_global_generators(self, steps: list[Any]) -> None:
        """Have Albumentations' steps draw from the global generators, unless two are in step."""
        counts = Counter(number for number, _ in self._held)
        in_step = {id(generator) for number, generator in self._held if counts[number] > 1}
        alone = [step for step in steps if id(getattr(step, "py_random", None)) not in in_step]
        shared = np.random.Generator(bit_generator_of(global_generators()["numpy"]))
        for step in alone:
            step.set_random_state(shared, random)

    def seed(self, task: Task) -> None:
        seed_generators(task, skipped=self._skipped)
        self._seed_held(task.seeds[0])

    def _seed_held(self, key: np.uint64) -> None:
        if not self._held:
            return
        numbers = np.array([number for number, _ in self._held]) + _GLOBAL_SEEDS
        for (_, generator), seed in zip(self._held, hashed(key, numbers).tolist()):
            reseed(generator, seed)

    @contextmanager
    def yielding(self, seed: int, *, globals_too: bool) -> Iterator[None]:
        """A generator that the user's code seeds within this context is not seeded again.

        The held ones start from the worker's `seed`, so that any seed of the user's is a change.
        """
        self._seed_held(np.uint64(seed))
        watched = global_generators() if globals_too else {}
        global_states = {name: state_of(generator) for name, generator in watched.items()}
        held_states = [state_of(generator) for _, generator in self._held]
        yield
        self._skipped = {name for name in watched if state_of(watched[name]) != global_states[name]}
        self._held = [
            (number, generator)
            for (number, generator), state in zip(self._held, held_states)
            if state_of(generator) == state
        ]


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
