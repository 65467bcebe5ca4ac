"""Reading indexed records, one or a batch at a time."""

from __future__ import annotations

import os
from typing import Callable, NamedTuple

import numpy as np

from .. import native
from ..base.resources import out_of_memory
from ..base.shell import quoted
from ..base.types import Array
from ..errors import BadRecordError, Key, Place, file_error
from ..native.structs import RECORD_REF
from ..storage.interface import Storage, StoredFile
from .checks import REMOTE_SAMPLE, check_index, check_kind
from .framing import FRAME_SIZE, LENGTH_MASK, Record, length_is_credible, read_record, wrong_length
from .index import Index, read_index
from .scan import scan


class RecordBatch(NamedTuple):
    """Where some records lie, and as much of their payloads as was asked for.

    Payload i starts at `block[starts[i]]`, a multiple of 4. One in `errors` has the length 0.
    """

    refs: Array  # of structs.RECORD_REF
    block: Array
    starts: Array
    errors: dict[int, BadRecordError]

    @property
    def lengths(self) -> Array:
        return self.refs["length"]

    def payload(self, slot: int) -> Array:
        """Only as much of it means anything as was read."""
        return self.block[self.starts[slot] :][: self.lengths[slot]]

    def updated(self, slots: Array, other: RecordBatch) -> RecordBatch:
        """With `other`, a second reading of the records in `slots`, in their place."""
        refs, starts = self.refs.copy(), self.starts.copy()
        refs[slots], starts[slots] = other.refs, other.starts + len(self.block)
        errors = {int(slots[slot]): error for slot, error in other.errors.items()}
        block = np.concatenate([self.block, other.block])
        return RecordBatch(refs, block, starts, {**self.errors, **errors})


class Probe(NamedTuple):
    """Has the sizes of plain images found out as their records are read."""

    exif: int  # the `Turning` by which a turned one is not plain


def head_sizes(limits: Array | int, count: int) -> Array:
    """What is read of `count` records for the first `limits` bytes of their payloads."""
    return _rooms(np.minimum(np.zeros(count, np.int64) + limits, LENGTH_MASK))


def _rooms(limits: Array) -> Array:
    return limits + (3 + FRAME_SIZE + 4) & ~3  # gr_record_room


def read_records(
    storage: Storage,
    files: Array,
    offsets: Array,
    limits: Array | int,
    read_alone: Callable[[int, int], Record],
    probe: Probe | None = None,
) -> RecordBatch:
    """The first `limits` bytes of each. One that the extension leaves goes to `read_alone`."""
    limits = np.minimum(np.zeros(len(files), np.int64) + limits, LENGTH_MASK)
    rooms = _rooms(limits)
    starts = rooms.cumsum() - rooms + FRAME_SIZE
    block, refs = np.empty(int(rooms.sum()), np.uint8), np.empty(len(files), RECORD_REF)
    left: range | list[int] = range(len(files))
    if lent := storage.lend():
        probing = probe is not None, 0 if probe is None else probe.exif
        left = native.core.read_records(lent, files, offsets, limits, block, refs, *probing)
    errors = {}
    for slot in left:
        try:
            payload, length, _ = read_alone(slot, int(limits[slot]))
        except BadRecordError as error:
            errors[slot], payload, length = error, b"", 0
        block.data[starts[slot] : starts[slot] + len(payload)] = payload
        refs[slot] = files[slot], offsets[slot], length, 0, 0, -1, 0
    return RecordBatch(refs, block, starts, errors)


def read_indexed(
    file: StoredFile, offsets: Array, offset: int, key: Key, limit: int = LENGTH_MASK
) -> Record:
    """As `read_record`, but sure of the length, which nothing in the format itself protects."""
    payload, length, end = record = read_record(file, offset, key, limit)
    confirmed = length > limit or length_is_credible(file, payload, end)
    file.check_unchanged()
    if not confirmed and end not in offsets and offset < offsets.max():
        raise wrong_length(Place(file.path, key, offset), length)
    return record


def read_row(file: StoredFile, index: Index, row: int, limit: int = LENGTH_MASK) -> Record:
    return read_indexed(file, index.offsets, int(index.offsets[row]), index.key(row), limit)


def read_rows(file: StoredFile, index: Index, rows: Array, limits: Array | int) -> RecordBatch:
    files, offsets = np.full(len(rows), file.number, np.int64), index.offsets[rows]
    if len(rows) > REMOTE_SAMPLE and file.storage.is_slow:
        held = file.storage.hold(files, offsets, head_sizes(limits, len(rows)) + FRAME_SIZE)
        file = file._replace(storage=held)
    return read_records(
        file.storage, files, offsets, limits, lambda i, limit: read_row(file, index, rows[i], limit)
    )


def index_beside(path: str) -> str:
    return os.path.splitext(path)[0] + ".idx"


def find_index(file: StoredFile) -> str | None:
    """The path or URL of the .idx beside a file, if there is one."""
    if file.storage.is_remote:
        stored = file.beside(".idx")
        return stored.location if stored else None
    return index_beside(file.path) if os.path.lexists(index_beside(file.path)) else None


def open_index(file: StoredFile, index_path: str | None) -> Index:
    """Without `index_path`, use the .idx beside the file, or else scan the frames."""
    index_path = find_index(file) if index_path is None else index_path
    check_kind(file, indexed=index_path is not None)
    if index_path is None and file.storage.is_remote:
        raise file_error(
            file.path,
            f"has no index: {index_beside(file.path)} is missing, may not be read, or is of a "
            "newer version",
            "Give the URL or path of its .idx (index=). If it has none, make one with "
            f"gluon-records reindex {quoted(file.path)} --index FILE.idx, which reads it "
            "once, and upload that beside it.",
        )
    try:
        if index_path is None:
            index = scan(file)
        else:
            index = read_index(index_path, file.path).without_appended(file)
    except MemoryError as error:
        remedy = "Open a part of it with index=. Integer keys need far less memory than text keys."
        raise out_of_memory(error, f"reading the index of {file.path}", remedy) from error
    if index_path is not None:
        check_index(file, index)
    file.check_unchanged()
    return index
