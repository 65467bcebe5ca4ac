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
from .gaps import Coverage, Span
from .index import Index, read_index
from .index_watch import IndexWatch
from .reader import find_index, open_index
from .scan import scan
from .sum_file import SumTable

# The frames of this many records are read at once, and of a file with no more, all are read.
_CHUNK = 1 << 14
_SAMPLE = 256


def _by_offset(index: Index) -> Index:
    if (index.offsets[1:] >= index.offsets[:-1]).all():
        return index
    rows = np.argsort(index.offsets, kind="stable")
    return Index(index.keys[rows], index.offsets[rows], index.path)


def _adjoin(file: StoredFile, index: Index, rows: Array) -> bool:
    """Whether each of these rows' records is followed by the next row's, or by the file's end."""
    coverage = Coverage(file, index)
    chunks = (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
    return not any(any(coverage.gaps_after_rows(chunk)) for chunk in chunks)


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
    index = read_index(path, file.path).without_appended(file)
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


class _KeylessWatch(IndexWatch):
    """The iterators take no key from an index, so swapped offsets do them no harm."""

    def open(self, file: StoredFile, index: Index, sums: SumTable | None, *, named: bool) -> None:
        if index.path is not None and not named:
            self.gaps.add(file.number)

    def _meet_gap(self, file: StoredFile, index: Index, gap: Span) -> None:
        raise _incomplete(file)


class ListedRecords(Catalog):
    """The records that the given indexes list, in the order of each file."""

    def _new_watch(self) -> IndexWatch:
        return _KeylessWatch()

    def _open_index(self, file: StoredFile, index_path: str | None) -> Index:
        return _by_offset(open_index(file, index_path))


class AllRecords(Catalog):
    """Every record of each file, in its order. An .idx beside the file only saves scanning it.

    Reading raises at a gap that the sample of frames did not show.
    """

    def __init__(
        self, paths: Paths, select: Selector, access: Access, *, checksums: bool = True
    ) -> None:
        super().__init__(paths, None, select, access, checksums=checksums)

    def _new_watch(self) -> IndexWatch:
        return _KeylessWatch()

    def _open_index(self, file: StoredFile, index_path: str | None) -> Index:
        return _index_of_all(file)
