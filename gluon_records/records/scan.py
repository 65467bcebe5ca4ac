"""Making an index from the frames themselves."""

from __future__ import annotations

import os
import struct
from array import array

import numpy as np
from tqdm import tqdm

from ..base.types import Array
from .file import RecordFile
from .framing import FRAME, LENGTH_MASK, MAGIC, read_record
from .header import HEADER, header_problem
from .index import Index, repeated_key

# The frame, then the image header's flag and id.
_START = struct.Struct("<III4xq")
_QUIET_SECONDS = 2.0


def header_id(file: RecordFile, offset: int) -> tuple[int, int]:
    """A record's header id, negative where it has none, and where the next record would start."""
    start = file.read(offset, _START.size)
    magic, length, flag, number = _START.unpack(start.ljust(_START.size, b"\0"))
    end = offset + FRAME.size + length + -length % 4
    if magic != MAGIC or length > LENGTH_MASK or end > file.size:
        head, length, end = read_record(file, offset, limit=HEADER.size)
        _, _, flag, number = _START.unpack_from(bytes(FRAME.size) + head + bytes(HEADER.size))
    return -1 if header_problem(flag, length) else number, end


def keys_from(ids: Array) -> Array:
    """The header ids where they can serve as keys, and positions otherwise."""
    if (ids < 0).any() or repeated_key(ids) is not None:
        return np.arange(len(ids), dtype=np.int64)
    return ids


def scan(file: RecordFile) -> Index:
    """Writes nothing, so it works in a read-only folder and in many processes at once."""
    ids, offsets, offset = array("q"), array("q"), 0
    with tqdm(
        desc=f"{os.path.basename(file.path)} has no .idx; scanning it",
        total=file.size,
        unit="B",
        unit_scale=True,
        delay=_QUIET_SECONDS,
    ) as progress:
        while offset < file.size:
            number, end = header_id(file, offset)
            ids.append(number)
            offsets.append(offset)
            progress.update(end - offset)
            offset = end
    return Index(keys_from(np.frombuffer(ids, np.int64)), np.frombuffer(offsets, np.int64), None)
