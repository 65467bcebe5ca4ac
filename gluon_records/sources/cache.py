"""Decoded images in shared memory.

The block holds the count of its used bytes, an index, and entries that never move or go. An entry
is reserved under a lock, filled without one, and then marked ready. Whoever finds it not ready
fills it. All who do so write the same bytes, so nobody waits for a worker that may have died.
"""

from __future__ import annotations

import hashlib
import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import native
from ..base.cluster import local_share, rank_and_size
from ..base.resources import out_of_memory
from ..base.shared_block import SharedBlock, memory_barrier, named_block
from ..base.shared_memory import starting_a_process
from ..base.types import Array

# Then come the pixels, and the head: the record's header and labels, and then, padded to whole
# words, any `tail_size` bytes that follow its image. The C has the first two in jobs/cache.h.
ENTRY = np.dtype(
    [("ready", "i8"), ("damaged", "i8"), ("key", "i8"), ("size", "i8"), ("type", "S7")]
    + [("is_array", "?")]
    + [(name, "i4") for name in ("width", "height", "channels", "head_size")]
    + [("file", "i4"), ("tail_size", "i4")]
)
UNIT = ENTRY.itemsize  # entries are numbered by their places, in these; 0 stands for none
_LAYOUT_VERSION = 2
_BYTES_A_SLOT = 128  # so the index takes a sixteenth at most


class ImageCache:
    """Maps keys from 1 to `key_count` to entries. Any copy but a worker process's starts empty.

    Processes that give the same `identity` share one, if they are ranks of a distributed job.
    """

    def __init__(
        self, max_bytes: int, key_count: int, identity: object, block: SharedBlock | None = None
    ) -> None:
        self.max_bytes, self._key_count, self._identity = max_bytes, key_count, identity
        slots = max(1, min(key_count, max_bytes // _BYTES_A_SLOT))
        self._first = 1 - 8 * slots // -UNIT
        # The last unit stays empty, since the extension reads a little past an image.
        self._end = max(max_bytes // UNIT - 1, self._first)
        self._block = block or self._new_block((self._end + 1) * UNIT)
        self.memory = memory = self._block.memory
        self._used, self._refused = memory[16:24].view(np.int64), memory[24:32].view(np.int64)
        self._index, self._entries = memory[UNIT:][: 8 * slots].view(np.int64), memory.view(ENTRY)

    def __reduce__(self) -> tuple[Any, ...]:
        if starting_a_process():
            return ImageCache, (self.max_bytes, self._key_count, None, self._block)
        return ImageCache, (self.max_bytes, self._key_count, None)

    def _new_block(self, size: int) -> SharedBlock:
        try:
            block = _for_all_ranks(self._identity, size) or SharedBlock(size)
            block.commit(0, self._first * UNIT)
        except (MemoryError, OSError, OverflowError) as error:
            doing, remedy = f"making a cache of {self.max_bytes:,} bytes", "Lower max_bytes."
            raise out_of_memory(MemoryError(error), doing, remedy) from error
        return block

    @property
    def used_bytes(self) -> int:
        return min((self._first + int(self._used[0])) * UNIT, self.max_bytes)

    def find(self, keys: Array) -> tuple[Array, Array]:
        """Each key's entry number, or 0, and a copy of its entry, or zeros."""
        numbers = self._index[keys % len(self._index)]
        entries = self._entries[numbers]
        memory_barrier()  # the pixels and the labels are read after the marks
        if (others := (entries["key"] != keys) | (numbers == 0)).any():
            numbers[others], entries[others] = 0, np.zeros((), ENTRY)
        return numbers, entries

    def _room(self) -> int:
        return 0 if self._refused[0] else self._end - self._first - int(self._used[0])

    def has_room(self, key: int, size: int) -> bool:
        return not self._index[key % len(self._index)] and size < self._room() * UNIT

    def reserve(self, entries: Array, heads: Array) -> None:
        """Add those of `entries` that are new and fit. `heads` has their words back to back."""
        units = 1 - (padded(entries["size"]) + entries["head_size"]) // -UNIT
        slots = entries["key"] % len(self._index)
        if not ((self._index[slots] == 0) & (units <= self._room())).any():
            return
        with self._block.locked() as held:
            chosen = np.sort(np.unique(slots, return_index=True)[1])
            chosen = _fitting(chosen[self._index[slots[chosen]] == 0], units, self._room())
            if not (held and len(chosen)):
                return
            first, total = self._first + int(self._used[0]), int(units[chosen].sum())
            try:
                self._block.commit(first * UNIT, (total + 1) * UNIT)
            except OSError as error:
                self._refused[0] = True
                warnings.warn(
                    f"The cache stops growing at {self.used_bytes:,} bytes: {error.strerror}. "
                    "The other images are decoded each time. Free some memory, or lower max_bytes.",
                    stacklevel=1,
                )
                return
            # In this order, a process that dies here only wastes the room.
            self._used[0] += total
            numbers = first + units[chosen].cumsum() - units[chosen]
            self._entries[numbers] = kept = entries[chosen]
            counts = entries["head_size"] // 4
            self.memory.view(np.uint32)[_head_words(numbers, kept)] = heads[
                runs((counts.cumsum() - counts)[chosen], counts[chosen])
            ]
            memory_barrier()
            self._index[slots[chosen]] = numbers

    def heads(self, numbers: Array, entries: Array) -> Array:
        """Their words, back to back."""
        return self.memory.view(np.uint32)[_head_words(numbers, entries)]

    def pixels(self, number: int) -> Array:
        """HWC and read-only."""
        pixels = self._pixels(number)
        pixels.flags.writeable = False
        return pixels

    def _pixels(self, number: int) -> Array:
        entry = self._entries[number]
        shape = entry["height"], entry["width"], entry["channels"]
        return np.ndarray(shape, entry["type"].decode(), self.memory, (number + 1) * UNIT)

    def fill(self, number: int, pixels: Array) -> None:
        self._pixels(number)[...] = pixels
        memory_barrier()  # no processor may see the mark before the pixels
        self._entries["ready"][number] = True


def runs(starts: Array, counts: Array) -> Array:
    """`counts[i]` consecutive numbers from each `starts[i]`, back to back."""
    return (starts - (counts.cumsum() - counts)).repeat(counts) + np.arange(counts.sum())


def padded(sizes: Array) -> Array:
    """Return sizes in bytes, rounded up to whole words."""
    return sizes + 3 & ~3


def _head_words(numbers: Array, entries: Array) -> Array:
    return runs(((numbers + 1) * UNIT + padded(entries["size"])) // 4, entries["head_size"] // 4)


def _fitting(candidates: Array, units: Array, room: int) -> Array:
    """In their order, each that still fits."""
    if units[candidates].sum() <= room:
        return candidates
    chosen = []
    for candidate, needed in zip(candidates.tolist(), units[candidates].tolist()):
        if needed <= room:
            chosen.append(candidate)
            room -= needed
    return np.array(chosen, np.int64)


def identity_of(parts: Sequence[object]) -> str | None:
    """A digest of all that decides what a key stands for, or None if a part of that is unknown."""
    if any(part is None for part in parts):
        return None
    return hashlib.sha256(ascii([_LAYOUT_VERSION, bool(native.core), *parts]).encode()).hexdigest()


def _is_one_of_several_ranks() -> bool:
    try:
        return local_share()[0] > 1 or rank_and_size("auto")[1] > 1
    except ValueError:  # a launcher has told the number of ranks, but not yet which this is
        return True


def _for_all_ranks(identity: object, size: int) -> SharedBlock | None:
    """Any process offers its block, since Lightning's first does not know yet that it is a rank."""
    if identity is None:
        return None
    try:
        return named_block(f"{identity!s:.40}-{size}", size, _is_one_of_several_ranks())
    except OSError as error:
        if local_share()[0] > 1 or os.environ.get("LOCAL_RANK", "0") != "0":
            warnings.warn(
                f"This rank has a cache of its own, since it cannot share the others' ({error}). "
                "Divide max_bytes by the number of ranks on a machine.",
                stacklevel=1,
            )
        return None
