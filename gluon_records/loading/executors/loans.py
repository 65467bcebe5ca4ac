"""Handing out a large batch where its worker has put it, since a copy costs a quarter of decoding.

The worker is told with each task which spans of its file are still in use. A lent batch holds that
whole file and a descriptor, so only a few are lent at a time, and any more are copied.
"""

from __future__ import annotations

import os
import weakref
from functools import partial

import numpy as np

from ...base.types import Allocator, Array
from .transport import Arena, SerializedBatch, Span

_WORTH_LENDING = 4 << 20
_MOST_LENT = 5  # batches of one worker
_MOST_ORPHANS = 4  # arrays that have outlived their workers
_orphans: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_count_fork, after_in_parent=_count_fork)

# By the id of the reference to the array: the number of its batch, its span, and that reference.
_Lent = dict[int, tuple[int, Span, "weakref.ref[Array]"]]


def _give_back(lent: _Lent, forks: int, reference: weakref.ref[Array]) -> None:
    if forks == _forks:  # or else a child may be using it for good
        del lent[id(reference)]


class Loans:
    """Of one worker's file. It takes no lock, since an array may come back in any thread."""

    def __init__(self, arena: Arena) -> None:
        self._arena, self._batches = arena, 0
        self._lent: _Lent = {}

    @property
    def spans(self) -> list[Span]:
        return [span for _, span, _ in self._lent.copy().values()]

    def take(self, serialized: SerializedBatch, empty: Allocator) -> list[Array]:
        """The buffers that `pickle.loads` needs."""
        if (
            serialized.is_in_use
            or sum(size for _, size in serialized.spans) < _WORTH_LENDING
            or len({number for number, _, _ in self._lent.copy().values()}) >= _MOST_LENT
            or len(_orphans) >= _MOST_ORPHANS
        ):
            return self._arena.copy_out(serialized, empty)
        self._batches += 1
        arrays = list(map(self._lend, serialized.spans))
        self._arena.reset()
        return arrays

    def _lend(self, span: Span) -> Array:
        give_back = partial(_give_back, self._lent, _forks)
        array = np.frombuffer(self._arena.span(*span).data, np.uint8)
        reference = weakref.ref(array, give_back)
        self._lent[id(reference)] = self._batches, span, reference
        return array

    def close(self) -> None:
        """Its worker is gone."""
        for _, _, reference in self._lent.copy().values():
            if (array := reference()) is not None:
                _orphans[id(array)] = array
