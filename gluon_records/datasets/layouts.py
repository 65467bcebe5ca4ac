"""Which of a file's records are images."""

from __future__ import annotations

import numpy as np

from ..base.types import Array
from ..errors import file_error
from ..records.checks import spread
from ..records.file import RecordFile
from ..records.header import HEADER, NOT_IMAGES
from ..records.index import Index
from ..records.reader import read_rows
from .labels import Headers

LAYOUTS = ("auto", "plain", "insightface")
_CHUNK = 1 << 16


def select_images(layout: str, file: RecordFile, index: Index) -> Index:
    _check_images(file, index)
    bound = None if layout == "plain" else _face_bound(file, index)
    if bound is None:
        if layout == "insightface":
            raise file_error(
                file.path,
                "has no InsightFace header record: key 0 with two labels and no image",
                "Face datasets without one open as they are, with layout='auto'.",
            )
        return index
    # The bound is a float32, and so is rounded above 2^24. The records near and after it decide.
    images = (index.keys > 0) & (index.keys < int(bound) - int(np.spacing(bound)))
    doubtful = np.flatnonzero(~images)
    for start in range(0, len(doubtful), _CHUNK):
        rows = doubtful[start : start + _CHUNK]
        headers = _headers(file, index, rows)
        # A damaged record may be an image: it stays, so that reading it says so.
        images[rows] = (headers.image_sizes > 0) | (~headers.sound & (index.keys[rows] <= bound))
    return Index(index.keys[images], index.offsets[images], index.path)


def _headers(file: RecordFile, index: Index, rows: Array) -> Headers:
    return Headers(read_rows(file, index, rows, HEADER.size + 8))


def _face_bound(file: RecordFile, index: Index) -> np.float32 | None:
    """The key after the last image's, as an InsightFace header record gives it."""
    rows = np.flatnonzero(index.keys == 0) if index.keys.dtype.kind == "i" else np.empty(0)
    if len(rows) == 0:
        return None
    headers = _headers(file, index, rows)
    if headers.counts[0] != 2 or headers.image_sizes[0] != 0:
        return None
    bound = headers.labels("stored")[0, 0]
    return bound if 1 <= bound < 2**62 else np.float32(1)


def _check_images(file: RecordFile, index: Index) -> None:
    rows = spread(len(index.offsets), 8)
    payloads = read_rows(file, index, rows, HEADER.size)
    problems = Headers(payloads).problems
    if len(problems) == len(rows) and 0 not in payloads.failures:
        raise file_error(
            file.path,
            f"does not hold image records: record {index.key(0)!r} {problems[0][0]}",
            NOT_IMAGES,
        )
