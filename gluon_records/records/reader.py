"""Reading indexed records, one or a batch at a time."""

from __future__ import annotations

import os
from typing import NamedTuple

import numpy as np

from ..base.types import Array
from ..errors import BadRecordError, Key, Place
from .checks import check_index, check_kind
from .file import RecordFile
from .framing import (
    FRAME,
    LENGTH_MASK,
    MAGIC,
    length_is_credible,
    read_record,
    wrong_length,
)
from .index import Index, read_index
from .scan import scan


class Payloads(NamedTuple):
    """Payload i, or its first bytes, starts at `block[starts[i]]`. A failed one has length 0."""

    block: Array
    starts: Array
    lengths: Array
    failures: dict[int, BadRecordError]


def gather(block: Array, starts: Array, size: int) -> Array:
    """`size` bytes from each of `starts`. Those that would lie outside the block mean nothing."""
    if len(block) < size or size == 0:
        block = np.concatenate([block, np.zeros(size + 1, np.uint8)])
    if len(starts) and starts.max() + size > len(block):
        return block.take(starts[:, None] + np.arange(size), mode="clip")
    windows = np.ndarray((len(block) - size + 1, size), np.uint8, block, strides=(1, 1))
    return windows[np.maximum(starts, 0)]


def index_beside(path: str) -> str:
    return os.path.splitext(path)[0] + ".idx"


def open_indexed(path: str, index_path: str | None) -> tuple[RecordFile, Index]:
    """Without `index_path`, use the .idx beside the file, or else scan the frames."""
    file = RecordFile(path)
    if index_path is None and os.path.lexists(index_beside(path)):
        index_path = index_beside(path)
    check_kind(file, indexed=index_path is not None)
    if index_path is None:
        index = scan(file)
    else:
        index = read_index(index_path, path)
        check_index(file, index)
    file.check_unchanged()
    return file, index


def read_indexed(
    file: RecordFile, offsets: Array, offset: int, key: Key, limit: int = LENGTH_MASK
) -> tuple[bytes, int, int]:
    """As `read_record`, but sure of the length, which nothing in the format itself protects."""
    payload, length, end = read_record(file, offset, key, limit)
    confirmed = length > limit or length_is_credible(file, payload, end)
    file.check_unchanged()
    if not confirmed and end not in offsets and offset < offsets.max():
        raise wrong_length(Place(file.path, key, offset), length)
    return payload, length, end


def expect_rows(file: RecordFile, index: Index, rows: Array) -> None:
    """A record usually ends where the next line's starts. Elsewhere, guess an average one."""
    offsets, average = index.offsets[rows], min(file.size // len(index.offsets), 1 << 20)
    sizes = index.offsets[np.minimum(rows + 1, len(index.offsets) - 1)] - offsets
    file.expect_spans(offsets, np.where((sizes > 0) & (sizes <= 16 * average), sizes, average) + 4)


def read_rows(file: RecordFile, index: Index, rows: Array, limit: int = LENGTH_MASK) -> Payloads:
    """Two runs of reads, without the GIL. Only odd records go one by one."""
    offsets = index.offsets[rows]
    frames, got = file.read_spans(offsets, np.full(len(rows), FRAME.size, np.int64))
    magic, lengths = frames.view("<u4").reshape(-1, 2).T.astype(np.int64)
    padded = lengths + -lengths % 4
    # A part flag makes the length word too large, which sends such records the slow way.
    usual = (got == FRAME.size) & (magic == MAGIC) & (lengths <= LENGTH_MASK)
    room = file.size - (offsets + FRAME.size + padded)
    usual &= (room >= 4) | ((room == 0) & (offsets == index.offsets[-1:]))

    # With a whole payload comes the next record's magic word, which confirms the length.
    # For the index's last record, the end of the file does.
    sizes = usual * (
        padded + np.minimum(room, 4) if limit == LENGTH_MASK else np.minimum(lengths, limit)
    )
    block, got = file.read_spans(offsets + FRAME.size, sizes)
    file.check_unchanged()
    ends = sizes.cumsum()
    starts = ends - sizes
    usual &= got == sizes
    if limit == LENGTH_MASK and len(block):
        usual &= (gather(block, ends - 4, 4).view("<u4")[:, 0] == MAGIC) | (room == 0)

    pieces, size, failures = [block], len(block), {}
    for slot in np.flatnonzero(~usual).tolist():
        key = index.key(rows[slot])
        try:
            payload, length, _ = read_indexed(file, index.offsets, int(offsets[slot]), key, limit)
        except BadRecordError as error:
            failures[slot], payload, length = error, b"", 0
        starts[slot], lengths[slot] = size, length
        pieces.append(np.frombuffer(payload, np.uint8))
        size += len(payload)
    return Payloads(
        block if size == len(block) else np.concatenate(pieces), starts, lengths, failures
    )
