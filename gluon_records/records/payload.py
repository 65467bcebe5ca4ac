"""Reading pieces of a payload that is too large to read whole."""

from __future__ import annotations

import warnings
from typing import Callable

import numpy as np

from ..base.crc import crc32_blocks
from ..base.types import Array
from ..errors import Place
from ..storage.interface import StoredFile
from .checksums import changed, renew
from .framing import FRAME_SIZE, parts
from .sum_file import BLOCK_SIZE, crc32

# Where each piece of a payload lies in its file, and its length.
Pieces = list[tuple[int, int]]


def pieces_of(file: StoredFile, place: Place) -> Pieces:
    pieces = []
    for start, length in parts(file, place.offset, place.key):
        # The magic word that was cut out between two parts is the one in the second's frame.
        pieces += [(start - FRAME_SIZE, 4), (start, length)]
    return pieces[1:]


def _runs(firsts: Array, counts: Array) -> Array:
    """`counts[i]` consecutive numbers from each `firsts[i]`, back to back."""
    return np.arange(counts.sum()) + (firsts + counts - counts.cumsum()).repeat(counts)


class LazyPayload:
    """A payload without its first `skip` bytes and its last `tail_size`.

    Nothing is read until it is asked for.
    """

    def __init__(self, file: StoredFile, pieces: Pieces, skip: int, tail_size: int = 0) -> None:
        self._file, self._skip = file, skip
        self._offsets, lengths = np.array(pieces, np.int64).T
        self._bounds = np.concatenate([[0], lengths.cumsum()])
        self.size = int(self._bounds[-1]) - skip - tail_size

    def head(self, size: int) -> bytes:
        # With the labels before it, which are thereby checked where there are checksums.
        start, size = np.array([-self._skip]), self._skip + min(size, self.size)
        return self.gather(start, size)[self._skip :].tobytes()

    def gather(self, starts: Array, size: int) -> Array:
        """`size` bytes from each of `starts`, back to back. All must lie in the payload."""
        return self._read(starts + self._skip, starts + self._skip + size)

    def _read(self, starts: Array, ends: Array) -> Array:
        bounds = self._bounds
        firsts = np.searchsorted(bounds, starts, "right") - 1
        counts = np.maximum(np.searchsorted(bounds, ends, "left") - firsts, 0)
        pieces = _runs(firsts, counts)
        low = np.maximum(starts.repeat(counts), bounds[pieces])
        sizes = np.minimum(ends.repeat(counts), bounds[pieces + 1]) - low
        offsets = self._offsets[pieces] + low - bounds[pieces]
        block = self._file.storage.read_ranges(self._file.number, offsets, sizes)
        self._file.check_unchanged()
        return block


class CheckedPayload(LazyPayload):
    """Reads and checks the blocks that a request touches, or all of a record that has no blocks.

    `block_sums` is the .sum file, and where in it the checksums of this record's blocks start.
    """

    def __init__(
        self,
        file: StoredFile,
        pieces: Pieces,
        skip: int,
        tail_size: int,
        place: Callable[[], Place],
        checksum: int,
        block_sums: tuple[StoredFile, int] | None,
    ) -> None:
        super().__init__(file, pieces, skip, tail_size)
        self._place, self._checksum, self._block_sums = place, checksum, block_sums

    def gather(self, starts: Array, size: int) -> Array:
        starts = starts + self._skip
        data, starts = self._checked_blocks(starts, size) or (self._checked_whole(), starts)
        windows = np.ndarray((len(data) - size + 1, size), np.uint8, data, strides=(1, 1))
        return windows[starts].reshape(-1)

    def _checked_blocks(self, starts: Array, size: int) -> tuple[Array, Array] | None:
        """Some blocks back to back, and where `starts` lie in them. None if they do not match."""
        if not self._block_sums or not size:
            return None
        sum_file, position = self._block_sums
        firsts, lasts = starts // BLOCK_SIZE, (starts + size - 1) // BLOCK_SIZE
        blocks = np.unique(_runs(firsts, lasts - firsts + 1))
        gaps = np.flatnonzero(np.diff(blocks) > 1)
        run_starts, run_ends = blocks[np.append(0, gaps + 1)], blocks[np.append(gaps, -1)] + 1
        ends = np.minimum(run_ends * BLOCK_SIZE, self._bounds[-1])
        data, span = self._read(run_starts * BLOCK_SIZE, ends), int(blocks[-1] - blocks[0]) + 1
        stored = sum_file.read(position + 4 * int(blocks[0]), 4 * span).ljust(4 * span)
        expected = np.frombuffer(stored, "<u4")[blocks - blocks[0]]
        if (crc32_blocks(data, BLOCK_SIZE) != expected).any():
            return None
        return data, blocks.searchsorted(firsts) * BLOCK_SIZE + starts % BLOCK_SIZE

    def _checked_whole(self) -> Array:
        """Where a block has not matched, this tells whether the record or the .sum is at fault."""
        data = self._read(self._bounds[:1], self._bounds[-1:])
        if crc32(data) != self._checksum:
            raise changed(self._place())
        if self._block_sums:
            warnings.warn(
                f"{self._block_sums[0].path} is damaged, so some large records are read whole to "
                f"be checked. Write it again with: {renew(self._file.path)}",
                stacklevel=1,
            )
        return data
