"""Refusing an index that was found beside its file, and that leaves out a good record.

A bad record may be left out, since that is what `reindex` does.
"""

from __future__ import annotations

from itertools import islice
from typing import Callable

import numpy as np

from ..base.types import Array
from ..errors import RecordError
from ..storage.interface import StoredFile
from .checks import REMOTE_SAMPLE, sampled, spread
from .checksums import matches
from .gaps import Coverage, Span
from .index import Index, ascends, rebuild
from .reader import index_beside
from .salvage import records_between
from .sum_file import SumTable

# Whether a whole payload of this file would make a good sample. It has to be picklable.
SampleTest = Callable[[StoredFile, Index, bytes], bool]

_SAMPLE = 16
_ALL_FRAMES = 128  # of a local file with no more records, all frames are read at opening
_SORTED_AT_OPENING = 1 << 12
_TRIED_IN_A_GAP = 32


def remedy(rec_path: str) -> str:
    return (
        "If it is meant to list only some records, name it with index= (--index for a command). "
        f"If it has lost lines, {rebuild(rec_path)}"
    )


def check_gap(
    file: StoredFile, index: Index, gap: Span, sums: SumTable | None, is_sample: SampleTest
) -> None:
    """Raise if one of the first records in the gap is good."""
    for offset, _, payload in islice(records_between(file, *gap), _TRIED_IN_A_GAP):
        if matches(sums, offset, payload) and is_sample(file, index, payload):
            raise RecordError(
                f"{index_beside(file.path)} leaves out the valid record at byte {offset:,} of "
                f"{file.path}, and perhaps others.\n{remedy(file.path)}",
                file.path,
                offset=offset,
            )


def _before_missing_keys(file: StoredFile, keys: Array) -> Array:
    """Some of the rows after which ascending keys skip a number."""
    is_dense = keys.dtype.kind != "i" or int(keys[-1]) - int(keys[0]) < len(keys)
    if is_dense or not ascends(keys):
        return np.empty(0, np.int64)
    rows = np.flatnonzero(np.diff(keys) > 1)
    if file.storage.is_remote and len(rows) > REMOTE_SAMPLE:  # sparse keys are worth no requests
        return rows[:0]
    return rows[spread(len(rows), _SAMPLE)]


def _sampled_gaps(file: StoredFile, index: Index) -> tuple[list[Span], bool]:
    """The gaps that a few frames show, and whether the file can have no others."""
    offsets, count = index.offsets, len(index.offsets)
    reads_all = count <= (REMOTE_SAMPLE if file.storage.is_remote else _ALL_FRAMES)
    if reads_all:
        rows = np.arange(count)
    elif ascends(offsets):
        rows = np.append(sampled(file, count, _SAMPLE), _before_missing_keys(file, index.keys))
    else:
        # Sorting a long index takes time, so only the file's two ends are looked at.
        ends = np.array([offsets.argmin(), offsets.argmax()])
        rows = np.append(ends[1], sampled(file, count, _SAMPLE))
        if count > _SORTED_AT_OPENING or file.storage.is_remote:
            index, rows = Index(index.keys[ends], offsets[ends], index.path), np.array([1])
    gaps = list(Coverage(file, index).gaps_after_rows(rows))
    if offsets[0] != 0 and (first := int(offsets.min())) > 0:
        gaps.insert(0, Span(0, first))
    return gaps, reads_all


def check_whole(
    file: StoredFile, index: Index, sums: SumTable | None, is_sample: SampleTest
) -> bool:
    """Raise at a loss that is quick to find. Returns whether there can be no other."""
    if sums is None:
        gaps, found_all = _sampled_gaps(file, index)
    else:  # which knows every record
        unlisted = sums.without(index.offsets)
        tried = unlisted[sampled(file, len(unlisted), _SAMPLE)].tolist()
        gaps, found_all = [Span(at, at + 1) for at in tried], len(tried) == len(unlisted)
    for gap in gaps:
        check_gap(file, index, gap, sums, is_sample)
    return found_all
