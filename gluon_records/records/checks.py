"""The cheap checks that are made when a file is opened as a dataset.

Damage to one record is left for the read that meets it, so that a loader can skip it.
"""

from __future__ import annotations

import warnings

import numpy as np

from ..base.types import Array
from ..errors import BadRecordError, RecordError, file_error
from ..storage.interface import StoredFile
from .framing import FRAME_SIZE, MAGIC_BYTES, CutShortError, Frame, copy_again, record_end
from .index import Index, line_number, rebuild

REMOTE_SAMPLE = 4
_UNPACK = "Unpack it, and open the {} file that is inside."
_SHARDS = "If it is a shard of WebDataset, open it with ImageTarDataset."
_CONVERT = "Make a .rec file of it with: gluon-records pack NAME.parquet OUT.rec"
_DOWNLOAD = "The download failed or needs a login. Download the file again."
_IMPOSTORS = [
    (0, b"version https://git-lfs", "a Git LFS pointer", "Fetch the data with: git lfs pull"),
    (0, b"PK\x03\x04", "a zip archive", _UNPACK),
    (0, b"\x1f\x8b", "a gzip archive", _UNPACK),
    (0, b"BZh", "a bzip2 archive", _UNPACK),
    (0, b"\xfd7zXZ", "an xz archive", _UNPACK),
    (0, b"\x28\xb5\x2f\xfd", "a zstd archive", _UNPACK),
    (0, b"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (0, b"Rar!", "a RAR archive", _UNPACK),
    (257, b"ustar", "a tar archive", f"{_UNPACK} {_SHARDS}"),
    (0, b"PAR1", "a Parquet file", _CONVERT),
    (0, b"<!DOCTYPE", "a web page", _DOWNLOAD),
    (0, b"<!doctype", "a web page", _DOWNLOAD),
    (0, b"<html", "a web page", _DOWNLOAD),
]


def spread(count: int, most: int) -> Array:
    """At most `most` rows, from the first to the last."""
    if count <= most:
        return np.arange(count, dtype=np.int64)
    return np.linspace(0, count - 1, most).round().astype(np.int64)


def sampled(file: StoredFile, count: int, most: int) -> Array:
    """The rows to check at opening. A remote file's checks share a few rows, to save requests."""
    return spread(count, REMOTE_SAMPLE if file.storage.is_remote else most)


def refuse_impostor(file: StoredFile, start: bytes, wanted: str, extension: str) -> None:
    for offset, signature, kind, remedy in _IMPOSTORS:
        if start.startswith(signature, offset):
            raise file_error(file.path, f"is {kind}, not {wanted}", remedy.format(extension))


def check_kind(file: StoredFile, indexed: bool) -> None:
    """Refuse what is no .rec file. With an index, a strange start may be one damaged record."""
    start = file.read(0, 512)
    if start.startswith(MAGIC_BYTES):
        return
    if not start:
        raise file_error(file.path, "is empty", "Copy or pack it again.")
    refuse_impostor(file, start, "a RecordIO file", ".rec")
    if not indexed and file.path.lower().endswith(".bin"):
        remedy = "If it is a face verification set, open it with VerificationDataset."
        raise file_error(file.path, "is not a RecordIO file", remedy)
    if not indexed or file.path.endswith((".idx", ".lst")):
        raise file_error(
            file.path,
            f"is not a RecordIO file: it starts with {start[:16]!r}",
            copy_again(file.path, "Give the path of a .rec file; if this is one, it is damaged"),
        )


def check_index(file: StoredFile, index: Index) -> None:
    """Refuse an index that does not fit the file, and warn of damage after its last record."""
    check_fit(file, index)
    _check_end(file, index, int(index.offsets.argmax()))


def check_fit(file: StoredFile, index: Index) -> None:
    if len(index.offsets) == 0:
        raise file_error(str(index.path), "is empty", f"Delete it, or {rebuild(file.path)}")
    _check_possible(file, index)
    _check_belonging(file, index)
    if index.offsets.max() >= file.size:
        raise _line_error(
            file,
            index,
            int((index.offsets >= file.size).argmax()),
            f"but {file.path} ends at byte {file.size:,}",
            copy_again(file.path, "The file is cut short, or that offset is wrong"),
        )


def _line_error(file: StoredFile, index: Index, row: int, problem: str, remedy: str) -> RecordError:
    key, offset = index.key(row), int(index.offsets[row])
    return RecordError(
        f"{index.path} line {line_number(index.path or '', row):,} puts record {key!r} at byte "
        f"{offset:,}, {problem}.\n{remedy}",
        file.path,
        key,
        offset,
    )


def _check_possible(file: StoredFile, index: Index) -> None:
    offsets = index.offsets
    if offsets.min() >= 0 and np.bitwise_or.reduce(offsets) % 4 == 0:
        return
    # Records lie on multiples of 4, unless bytes were lost or gained before them.
    odd = np.flatnonzero(offsets % 4)
    for row in [*np.flatnonzero(offsets < 0)[:1], *odd[sampled(file, len(odd), 48)]]:
        if not 0 <= offsets[row] < file.size or not starts_record(file, int(offsets[row])):
            raise _line_error(
                file,
                index,
                row,
                "which is impossible: no record starts there",
                f"Correct or remove the line, or {rebuild(file.path)}",
            )


def starts_record(file: StoredFile, offset: int) -> bool:
    return Frame.parse(file.read(offset, FRAME_SIZE)).starts_record


def _check_belonging(file: StoredFile, index: Index) -> None:
    # Every index fits every file at byte 0.
    rows = sampled(file, len(index.offsets), 48)
    offsets = index.offsets[rows]
    rows = rows[(offsets > 0) & (offsets < file.size)]
    rows = rows[np.argsort(index.offsets[rows], kind="stable")]
    valid = [starts_record(file, offset) for offset in index.offsets[rows].tolist()]
    if valid and (2 * sum(valid) < len(valid) or not any(valid[-3:])):
        raise _line_error(
            file,
            index,
            rows[valid.index(False)],
            f"but no record of {file.path} starts there, nor at {valid.count(False) - 1} more of "
            f"the {len(valid)} offsets tried",
            "The index belongs to another file, or much of this one is damaged. "
            f"Name the right one (index=), copy the file again, or {rebuild(file.path)}",
        )


def _check_end(file: StoredFile, index: Index, last: int) -> None:
    try:
        end = record_end(file, int(index.offsets[last]), index.key(last))
    except CutShortError:
        raise
    except BadRecordError:
        return
    if end == file.size:
        return
    try:
        record_end(file, end)
    except BadRecordError:
        warnings.warn(
            f"{index.path} stops before the end of {file.path}: {file.size - end:,} bytes that "
            "are no whole record follow its last one. The file may be cut short or damaged.",
            stacklevel=2,
        )
