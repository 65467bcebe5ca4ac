"""Random numbers without state: each is a hash of what it is drawn for.

Each sample has one uint64 as its seed. NumPy's generators play no part, so a
loader's seed means the same under every NumPy version.
"""

from __future__ import annotations

import hashlib
import os
from typing import Callable, NamedTuple

import numpy as np

from .types import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FACTORS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31)
_SPARE_BITS = np.uint64(11)
_GOLDEN_INT, _MASK = int(_GOLDEN), 2**64 - 1
_MIXING = tuple(zip(map(int, _SHIFTS), (*map(int, _FACTORS), 1)))

_salt = 0


def digest(*parts: int | str) -> np.uint64:
    text = " ".join(map(str, parts)).encode()
    return np.uint64(int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little"))


def hashed(key: Array | np.uint64, counters: Array) -> Array:
    """The outputs number `counters` of the SplitMix64 generator that starts at `key`."""
    bits = counters.astype(np.uint64) * _GOLDEN + key
    bits = (bits ^ (bits >> _SHIFTS[0])) * _FACTORS[0]
    bits = (bits ^ (bits >> _SHIFTS[1])) * _FACTORS[1]
    return bits ^ (bits >> _SHIFTS[2])


class CounterRNG:
    """The random numbers of one step, for each of some samples."""

    def __init__(self, seeds: Array, step: int) -> None:
        self._seeds = seeds
        self._next = (step + 1) << 32

    def uniform(self, count: int) -> Array:
        """The next `count` numbers in [0, 1) of every sample, as (samples, count)."""
        return (self.bits(count) >> _SPARE_BITS) * 2.0**-53

    def one_uniform(self) -> float:
        """`uniform(1)` of a single sample. For one number, Python's integers are quicker."""
        bits = (self._next * _GOLDEN_INT + self._seeds.item()) & _MASK
        self._next += 1
        for shift, factor in _MIXING:
            bits = ((bits ^ bits >> shift) * factor) & _MASK
        return (bits >> 11) * 2.0**-53

    def normal(self, count: int) -> Array:
        radius, angle = self.uniform(count), self.uniform(count)
        return np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * angle)

    def bits(self, count: int) -> Array:
        counters = np.arange(self._next, self._next + count, dtype=np.uint64)
        self._next += count
        return hashed(self._seeds[:, None], counters)


class SavedGenerator(NamedTuple):
    """How to read and set the state of another library's generator."""

    get: Callable[[], bytes]
    set: Callable[[bytes], None]
    is_global: bool = True


def global_seeds(count: int) -> Array:
    """For samples that no loader of ours asked for. `numpy.random.seed` controls them."""
    if count == 1:  # the same draw, in a third of the time
        return np.array([int(np.random.randint(2**64, dtype=np.uint64)) ^ _salt], np.uint64)
    return np.random.randint(2**64, size=count, dtype=np.uint64) ^ np.uint64(_salt)


def set_salt(salt: int) -> None:
    global _salt
    _salt = salt


if hasattr(os, "register_at_fork"):
    # Other loaders' forked workers all inherit one `numpy.random` state.
    os.register_at_fork(after_in_child=lambda: set_salt(int.from_bytes(os.urandom(8), "little")))
