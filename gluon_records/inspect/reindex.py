"""Rebuilding an index from the records that are valid."""

from __future__ import annotations

import contextlib
import os
import shutil
from itertools import count, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.messages import Note, counted
from ..base.text import read_bytes
from ..base.types import Array
from ..convert.checksum import refitted_checksums
from ..convert.staging import staged
from ..errors import InputError, RecordError
from ..images.encoded import Decoding
from ..records.checksums import NO_OFFSETS, open_sums
from ..records.index import Index, repeated_key, salvage_index
from ..records.reader import index_beside
from ..records.scan import keys_from
from ..records.sum_file import SumTable, UnusableSums, sum_path
from ..storage.interface import StoredFile
from ..storage.urls import is_url
from .subject import open_subject
from .survey import Finding, Survey, among, survey, with_sources

_LINES_AT_ONCE = 1 << 16
_PATTERN = 32


class ReindexResult(NamedTuple):
    path: Path
    records: int
    lost: list[Finding]
    changed: bool
    old_copy: Path | None


def _old_index(path: Path, file: StoredFile, found: Survey, note: Note) -> Index | None:
    """What can be read of the existing index. None if there is none, or it is another file's."""
    if not path.exists():
        return None
    try:
        old = salvage_index(str(path)).without_appended(file)
    except RecordError:
        old = Index(np.empty(0, np.int64), np.empty(0, np.int64), None)
    old = _realigned(old, found)
    fitting = found.starts_record(old.offsets) | np.isin(
        old.offsets, [g.offset for g in found.gaps]
    )
    # Before the first damage, nearly every line of the file's own index points at a record.
    # Two lines have to fit, since any index fits at byte 0.
    misses = ~fitting & (old.offsets < (found.gaps[0].offset if found.gaps else found.size))
    if fitting.sum() >= min(2, len(fitting) or 1) and misses.sum() <= max(1, len(misses) // 10):
        return _unswapped(old, found, note)
    note(f"{path} does not fit the file, so its keys were not used.")
    return None


def _realigned(old: Index, found: Survey) -> Index:
    """Where damage added or removed bytes, the records after it have moved.

    Their lines are moved too, if only one place in the old index has their pattern of lengths.
    """
    offsets, ordered = old.offsets.copy(), np.unique(old.offsets)
    ends = [gap.offset for gap in found.gaps[1:]]
    for gap, end in zip_longest(found.gaps, ends):
        first = np.searchsorted(found.offsets, gap.end)
        run = found.offsets[first : first + _PATTERN]
        run = run if end is None else run[run < end]
        later = starts = ordered[np.searchsorted(ordered, gap.offset) :]
        next_line = later[np.searchsorted(later, gap.end) :][:1]
        if not len(run) or (len(next_line) and found.starts_record(next_line)[0]):
            continue
        for step in (run[1:] - run[0]).tolist():
            starts = starts[among(starts + step, later)]
        if end is None and run[-1] == found.offsets[-1]:
            starts = starts[starts + (run[-1] - run[0]) == later[-1:].sum()]
        if len(starts) == 1:
            moved = offsets >= starts[0]
            offsets[~moved & (offsets >= gap.end)] = gap.offset
            offsets[moved] += run[0] - starts[0]
            ordered = np.unique(offsets)
    return old._replace(offsets=offsets)


def _unswapped(old: Index, found: Survey, note: Note) -> Index:
    """Lines that have exchanged their offsets get their own back."""
    if not (swapped := found.swapped(old)):
        return old
    own_offsets = {header_id: old.offsets[row] for row, header_id in swapped.items()}
    offsets = old.offsets.copy()
    offsets[list(swapped)] = [own_offsets[int(old.keys[row])] for row in swapped]
    note(f"{len(swapped):,} lines had swapped their offsets, and were corrected.")
    return old._replace(offsets=offsets)


def _merged(old: Index, offsets: Array, ids: Array, note: Note) -> Index:
    """The old lines that still hold, and new ones for the other records."""
    rows = np.flatnonzero(np.isin(old.offsets, offsets))
    rows = rows[np.sort(np.unique(old.keys[rows], return_index=True)[1])]
    keys, places = old.keys[rows], old.offsets[rows]
    extra = ~np.isin(offsets, places)
    new = ids[extra]
    if len(new):
        spelled = new.astype(str) if keys.dtype.kind == "U" else new
        if (new < 0).any() or repeated_key(new) is not None or np.isin(spelled, keys).any():
            numbers = [int(key) for key in old.keys.tolist() if str(key).isdecimal()]
            new = max(numbers, default=-1) + 1 + np.arange(len(new))
            one = "record had no key of its own, and got the key"
            several = "records had no key of their own, and got new ones from"
            note(f"{counted(len(new), one, several)} {new[0]}.")
        keys = np.concatenate([keys, new.astype(str) if keys.dtype.kind == "U" else new])
    in_file_order = (np.diff(places) > 0).all()
    places = np.concatenate([places, offsets[extra]])
    order = np.argsort(places) if in_file_order else slice(None)
    return Index(keys[order], places[order], None)


def _losses(found: Survey, old: Index | None, new: Index) -> list[Finding]:
    problems = {
        gap.offset: f"{gap.problem} ({counted(gap.end - gap.offset, 'byte')} passed over)"
        for gap in found.gaps
    }
    problems.update(found.damaged)
    named = new if old is None else old
    return found.findings(named, np.flatnonzero(~np.isin(named.keys, new.keys)), problems)


def _write(path: Path, index: Index) -> None:
    with open(path, "w", encoding="utf-8", errors="surrogateescape", newline="\n") as file:
        for start in range(0, len(index.keys), _LINES_AT_ONCE):
            rows = slice(start, start + _LINES_AT_ONCE)
            lines = map("{}\t{}\n".format, index.keys[rows].tolist(), index.offsets[rows].tolist())
            file.writelines(lines)


def _keep_old(path: Path, content: bytes) -> Path:
    """Staged by itself, so that it is in place before the index is replaced."""
    names = (path.with_name(f"{path.name}.old{n or ''}") for n in count())
    copy = next(name for name in names if not os.path.lexists(name))
    with staged(copy) as folder:
        (folder / copy.name).write_bytes(content)
    with contextlib.suppress(OSError):  # not every file system keeps times and modes
        shutil.copystat(path, copy)
    return copy


def _sums(file: StoredFile, note: Note, *, may_write: bool) -> SumTable | None:
    """If damage has changed the file's size, its .sum is fitted to the records that are left."""
    try:
        return open_sums(file, NO_OFFSETS)
    except UnusableSums as error:
        problem = str(error)
    path = Path(sum_path(file.path))
    if may_write and (content := refitted_checksums(file)):
        copy = _keep_old(path, read_bytes(path))
        with staged(path) as folder:
            (folder / path.name).write_bytes(content)
        note(f"{path} now describes the records that are left. The old one is kept as {copy}.")
        return open_sums(file, NO_OFFSETS)
    note(f"No checksums were compared, and datasets will refuse the file: {problem}")
    return None


def reindex(
    name: str, index_name: str | None, workers: int | None, note: Note, lenient: bool = False
) -> ReindexResult:
    if is_url(index_name or name):
        raise InputError(
            "reindex cannot write to a URL. Name a local file with --index, and upload that "
            "beside the .rec."
        )
    subject = open_subject(name)
    subject.require_records("reindex")
    file, path, target = subject.file, subject.name, Path(index_name or index_beside(name))
    is_itself = target.exists() and os.path.exists(name) and target.samefile(name)
    if target.suffix == ".rec" or is_itself:
        raise InputError(
            f"{target} cannot be the index of {path}. Give the .rec file, and an .idx."
        )
    is_beside = not is_url(name) and target.absolute() == Path(index_beside(name)).absolute()
    sums = _sums(file, note, may_write=is_beside)
    found = survey(file, workers, Decoding(strict=not lenient), sums)
    valid = ~np.isin(found.offsets, list(found.damaged))
    if not valid.any():
        raise InputError(f"{path} holds no valid record, so no index was written. Copy it again.")
    old = _old_index(target, file, found, note)
    if old is None:
        index = Index(keys_from(found.ids[valid]), found.offsets[valid], None)
        if not np.array_equal(index.keys, found.ids[valid]):
            note(f"The records of {path} have no unique header ids, so they were numbered from 0.")
    else:
        index = _merged(old, found.offsets[valid], found.ids[valid], note)

    found.remark_on_tolerated(index, note)
    lost = with_sources(_losses(found, old, index), file, old or index)
    previous, copy = read_bytes(target) if target.exists() else None, None
    with staged(target) as folder:
        _write(folder / target.name, index)
        changed = previous != read_bytes(folder / target.name)
        if not changed:
            (folder / target.name).unlink()
        elif previous is not None:
            copy = _keep_old(target, previous)
    return ReindexResult(target, len(index.keys), lost, changed, copy)
