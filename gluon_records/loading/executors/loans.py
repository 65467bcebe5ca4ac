"""Handing out a large batch where its worker has put it, since a copy costs a quarter of decoding.

The worker is told with each task which spans of its file are still in use. A lent batch holds that
whole file and a descriptor, so only a few are lent at a time, and any more are copied. The file
outlives its worker, and serves one of the next epoch's.
"""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...base.forking import around_fork, in_forked_child
from ...base.shared_memory import AnonymousFile
from ...base.types import Allocator, Array
from .transport import Arena, SerializedBatch, Span

_WORTH_LENDING = 4 << 20
_MOST_LENT = 5  # batches of one file
_MOST_KEPT = 2  # of those, if the file is to serve another epoch
_MOST_ORPHANS = 4  # files that no loader uses any more, and that lent batches keep open


class Heir:
    """A forked child, which can read the batches that were lent when it started."""

    has_ended = False


_UNKNOWN_HEIR = Heir()  # stands for the program's own children, whose end we never hear of
_next_fork = threading.local()


@contextlib.contextmanager
def forking(heir: Heir) -> Iterator[None]:
    """Within this context, a child that this thread forks is `heir`."""
    _next_fork.heir = heir
    try:
        yield
    finally:
        vars(_next_fork).clear()


class _Loan(NamedTuple):
    batch: int
    span: Span
    array: weakref.ref[Array]
    heirs: set[Heir]

    @property
    def is_held(self) -> bool:
        """Whether this process still has the array."""
        return self.array() is not None

    @property
    def is_in_use(self) -> bool:
        return self.is_held or not all(heir.has_ended for heir in self.heirs.copy())


class Loans:
    """One shared file, and what is lent of it. One thread at a time uses it."""

    def __init__(self) -> None:
        self._arena = Arena(AnonymousFile.create())
        self.file = self._arena.file
        self._pid, self._batches = os.getpid(), 0
        self._lent: list[_Loan] = []
        _orphans()  # which forgets the files that are gone
        _files[id(self._lent)] = weakref.ref(self), self._lent

    @classmethod
    def reused(cls, spares: list[Loans]) -> Loans:
        """Take a file out of `spares`, whose workers have ended, or else make a new one."""
        with contextlib.suppress(IndexError):
            while True:
                if (spare := spares.pop(0))._is_worth_reusing():
                    return spare
        return cls()

    def _is_worth_reusing(self) -> bool:
        if self._pid != os.getpid():  # the parent of this process still writes to it
            return False
        if any(_UNKNOWN_HEIR in loan.heirs for loan in self._lent):  # that room never comes back
            return False
        may_be_orphaned = _orphans() + 1 < _MOST_ORPHANS
        return self._batches_in_use() <= _MOST_KEPT or not may_be_orphaned

    def _in_use(self) -> list[_Loan]:
        self._lent[:] = [loan for loan in self._lent if loan.is_in_use]
        return self._lent

    def _batches_in_use(self) -> int:
        return len({loan.batch for loan in self._in_use()})

    @property
    def spans(self) -> list[Span]:
        """Where the worker must not write."""
        return [loan.span for loan in self._in_use()]

    def take(self, serialized: SerializedBatch, empty: Allocator) -> list[Array]:
        """The buffers that `pickle.loads` needs."""
        if (
            serialized.is_in_use
            or sum(size for _, size in serialized.spans) < _WORTH_LENDING
            or self._batches_in_use() >= _MOST_LENT
            or _orphans() >= _MOST_ORPHANS
        ):
            return self._arena.copy_out(serialized, empty)
        self._batches += 1
        arrays = list(map(self._lend, serialized.spans))
        self._arena.reset()
        return arrays

    def _lend(self, span: Span) -> Array:
        array = np.frombuffer(self._arena.span(*span).data, np.uint8)
        self._lent.append(_Loan(self._batches, span, weakref.ref(array), heirs=set()))
        return array


# The loans of every file, which outlast the `Loans` that made them.
_files: dict[int, tuple[weakref.ref[Loans], list[_Loan]]] = {}


def _orphans() -> int:
    """The number of files that only lent batches keep open."""
    count = 0
    for key, (owner, lent) in _files.copy().items():
        if owner() is not None:
            continue
        if any(loan.is_held for loan in lent):
            count += 1
        else:
            _files.pop(key, None)
    return count


def _note_heir() -> None:
    heir = getattr(_next_fork, "heir", _UNKNOWN_HEIR)
    for _, lent in _files.copy().values():
        for loan in lent.copy():
            if loan.is_held:
                loan.heirs.difference_update([one for one in loan.heirs.copy() if one.has_ended])
                loan.heirs.add(heir)


around_fork(_note_heir)
in_forked_child(lambda: vars(_next_fork).clear())
