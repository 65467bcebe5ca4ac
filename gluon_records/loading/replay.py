"""Making the user's sampler repeat the order of an epoch, so that a run can resume inside it."""

from __future__ import annotations

import base64
import random
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..base.cluster import process_rank
from ..base.frameworks import loaded_frameworks
from ..base.rng import SavedGenerator

_Batch = TypeVar("_Batch", bound=tuple[list[Any], int])
_COMPARED = 16  # positions
START_AGAIN = "or load {**state, 'position': 0} to start that epoch again"


class Draws(NamedTuple):
    """How an epoch of a sampler began, in the process of that rank."""

    generators: dict[str, str]  # the earlier states of those that it drew from, in Base64
    first: list[str]  # the positions that it gave first
    rank: int

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> Draws:
        return cls(dict(saved["generators"]), list(saved["first"]), int(saved["rank"]))


def _python_state() -> bytes:
    return np.array(random.getstate()[1], "<u4").tobytes()


def _set_python_state(state: bytes) -> None:
    random.setstate((3, tuple(np.frombuffer(state, "<u4").tolist()), None))


def _numpy_state() -> bytes:
    state: Any = np.random.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        return b""  # it is not followed, and so the first positions will tell
    return np.append(state["state"]["key"], state["state"]["pos"]).astype("<u4").tobytes()


def _set_numpy_state(state: bytes) -> None:
    numbers = np.frombuffer(state, "<u4")
    np.random.set_state(("MT19937", numbers[:-1], int(numbers[-1]), 0, 0.0))


def _generators(sampler: Any) -> dict[str, SavedGenerator]:
    """Those that a sampler usually draws from, by name."""
    found = {
        "random": SavedGenerator(_python_state, _set_python_state),
        "numpy": SavedGenerator(_numpy_state, _set_numpy_state),
    }
    for framework in loaded_frameworks():
        found.update(framework.sampler_generators(sampler))
    return found


def _first_positions(head: list[_Batch]) -> list[str]:
    return [str(index) for batch, _ in head for index in batch[:_COMPARED]]


def recorded(batches: Iterator[_Batch], sampler: Any) -> tuple[Iterator[_Batch], Draws]:
    """A sampler's batches, of which the first is drawn now, and what it takes to repeat them."""
    generators = _generators(sampler)
    before = {name: generator.get() for name, generator in generators.items()}
    head = list(islice(batches, 1))
    used = {
        name: base64.b64encode(state).decode()
        for name, state in before.items()
        if generators[name].get() != state
    }
    return chain(head, batches), Draws(used, _first_positions(head), process_rank())


def replayed(batches: Iterator[_Batch], sampler: Any, draws: Draws) -> Iterator[_Batch]:
    """A sampler's batches as they were `recorded`. Global generators are left as they are."""
    with ExitStack() as restoring:
        for name, generator in _generators(sampler).items():
            if name in draws.generators:
                if generator.is_global:
                    restoring.callback(generator.set, generator.get())
                generator.set(base64.b64decode(draws.generators[name]))
        head = list(islice(batches, 1))
    if any(now != then for now, then in zip(_first_positions(head), draws.first)):
        raise ValueError(
            "The sampler does not repeat the order of the epoch that the loaded state is in, so "
            "the rest of it would miss some samples and repeat others. Give the sampler a "
            f"set_epoch that decides its order, {START_AGAIN}."
        )
    return chain(head, batches)
