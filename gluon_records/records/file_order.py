"""Records in the order in which they lie in their files, as MXNet's iterators read them."""

from __future__ import annotations

import contextlib

import numpy as np

from ..base.shell import quoted
from ..base.types import Array
from ..errors import BadRecordError, RecordError, file_error
from ..storage.interface import StoredFile
from ..storage.urls import Access
from .catalog import Catalog, Paths, Selector
from .checks import check_fit, check_kind, sampled
from .framing import FRAME_SIZE, record_end
from .index import Index, read_index
from .reader import Probe, RecordBatch, find_index, open_index, read_rows
from .scan import scan

# The frames of this many records are read at once, and of a file with no more, all are read.
_CHUNK = 1 << 14
_SAMPLE = 256


def _by_offset(index: Index) -> Index:
    if (index.offsets[1:] >= index.offsets[:-1]).all():
        return index
    rows = np.argsort(index.offsets, kind="stable")
    return Index(index.keys[rows], index.offsets[rows], index.path)


def _doubtful(records: RecordBatch, distances: Array) -> list[int]:
    """The slots of the records that seem not to end where the next listed one starts."""
    extents = FRAME_SIZE + (records.lengths + 3 & ~3)
    slots = np.flatnonzero(extents != distances).tolist()
    return [slot for slot in slots if slot not in records.errors]


def _adjoin(file: StoredFile, index: Index, rows: Array) -> bool:
    """Whether each of these rows' records is followed by the next row's, or by the file's end."""
    ends = np.append(index.offsets[1:], file.size)
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        records = read_rows(file, index, chunk, 0)
        doubtful = chunk[_doubtful(records, ends[chunk] - index.offsets[chunk])]
        # Unlike a record's length, its end allows for the frames between its parts.
        if any(record_end(file, int(index.offsets[row])) != ends[row] for row in doubtful):
            return False
    return True


def _lists_all(file: StoredFile, index: Index) -> bool:
    """Of a large or remote file, a sample of the frames decides, unless keys are missing."""
    count, keys = len(index.offsets), index.keys
    if index.offsets[0] != 0 or (index.offsets[1:] == index.offsets[:-1]).any():
        return False
    lacks_keys = keys.dtype.kind != "i" or int(keys.max()) - int(keys.min()) >= count
    reads_all = not file.storage.is_remote and (count <= _CHUNK or lacks_keys)
    return _adjoin(file, index, np.arange(count) if reads_all else sampled(file, count, _SAMPLE))


def _whole_index(file: StoredFile, path: str) -> Index | None:
    """The index at `path`, if it fits the file and lists all its records."""
    index = read_index(path, file.path)
    check_fit(file, index)
    index = _by_offset(index)
    return index if _lists_all(file, index) else None


def _incomplete(file: StoredFile) -> RecordError:
    return file_error(
        file.path,
        "has an .idx that does not list all its records",
        "To read only the listed ones, give that file as path_imgidx. To read all, rebuild it "
        f"with: gluon-records reindex {quoted(file.path)}",
    )


def _index_of_all(file: StoredFile) -> Index:
    path = find_index(file)
    if path is None:
        return open_index(file, None)
    check_kind(file, indexed=True)
    if file.storage.is_remote:  # a scan would take a request for each record
        if not (index := _whole_index(file, path)):
            raise _incomplete(file)
        return index
    with contextlib.suppress(RecordError):  # the scan meets any fault of the file itself
        if index := _whole_index(file, path):
            return index
    try:
        return scan(file)
    except BadRecordError as error:
        error.args = (f"{error}\nTo read only what an .idx lists, give it as path_imgidx.",)
        raise


class ListedRecords(Catalog):
    """The records that the given indexes list, in the order of each file."""

    def _open_index(self, file: StoredFile, index_path: str | None) -> Index:
        return _by_offset(open_index(file, index_path))


class AllRecords(Catalog):
    """Every record of each file, in its order. An .idx beside the file only saves scanning it."""

    def __init__(self, paths: Paths, select: Selector, access: Access) -> None:
        self._listed: dict[int, Array] = {}  # each file's offsets, before any selection
        super().__init__(paths, None, select, access)

    def _open_index(self, file: StoredFile, index_path: str | None) -> Index:
        index = _index_of_all(file)
        self._listed[file.number] = index.offsets
        return index

    def read(self, rows: Array, limits: Array | int, probe: Probe | None = None) -> RecordBatch:
        """As for any catalog, but raises at a gap that the sample of frames did not show."""
        records = super().read(rows, limits, probe)
        for slot in _doubtful(records, self._distances(rows)):
            file = self.files[self._files_of(rows[slot])]
            end = record_end(file, int(records.refs["offset"][slot]))
            # The next record may be listed, and yet no sample, as InsightFace's own are.
            listed = self._listed[file.number]
            if end != file.size and listed[listed[:-1].searchsorted(end)] != end:
                raise _incomplete(file)
        return records
