"""Which of a file's records are images."""

from __future__ import annotations

import numpy as np

from ...base.types import Array
from ...errors import file_error
from ...records.checks import sampled
from ...records.header import HEADER, NOT_IMAGES
from ...records.index import Index, rebuild
from ...records.reader import read_rows
from ...storage.interface import StoredFile
from .headers import Headers

LAYOUTS = ("auto", "plain", "insightface")
_CHUNK = 1 << 16


def select_images(layout: str, file: StoredFile, index: Index) -> Index:
    check_headers(file, index)
    bound = None if layout == "plain" else face_bound(file, index)
    if bound is None:
        if layout == "insightface":
            raise file_error(
                file.path,
                "has no InsightFace header record: key 0 with two labels and no image",
                "Face datasets without one open as they are, with layout='auto'.",
            )
        if layout == "plain" or (bound := _bound_without_header(file, index)) is None:
            return index
    images = surely_images(index.keys, bound)
    doubtful = np.flatnonzero(~images)
    for start in range(0, len(doubtful), _CHUNK):
        rows = doubtful[start : start + _CHUNK]
        headers = _headers(file, index, rows)
        # A damaged record may be an image: it stays, so that reading it says so.
        images[rows] = (headers.image_sizes > 0) | (~headers.valid & (index.keys[rows] <= bound))
    others = index.offsets[doubtful[~images[doubtful]]]
    return Index(index.keys[images], index.offsets[images], index.path, others)


def _identity_ends(file: StoredFile, index: Index, rows: Array) -> Array:
    """The second labels of those records that have no image, and a range of keys for a label."""
    headers = _headers(file, index, rows)
    firsts, ends = headers.vectors(2)[(headers.counts == 2) & (headers.image_sizes == 0)].T
    return ends[(firsts >= 1) & (firsts <= ends) & (ends < 2**62) & (ends == np.floor(ends))]


def _bound_without_header(file: StoredFile, index: Index) -> np.float32 | None:
    """As `face_bound`, for a face file whose header record is damaged or is not listed.

    The last identity's range ends where the identities begin. None for a file that has none.
    """
    if not len(_identity_ends(file, index, sampled(file, len(index.offsets), 8))):
        return None
    if index.keys.dtype.kind == "i":
        zero = np.flatnonzero(index.keys == 0)
        has_image_0 = len(zero) and _headers(file, index, zero).image_sizes[0] > 0
        ends = _identity_ends(file, index, np.array([index.keys.argmax()]))
        if len(ends) and not has_image_0:
            first_identity = np.flatnonzero(index.keys == int(ends[0]) + int(np.spacing(ends[0])))
            if len(first_identity) and len(_identity_ends(file, index, first_identity)):
                return ends[0]
    raise file_error(
        file.path,
        "has the imageless records of an InsightFace file, but key 0 is not its header record, so "
        "they would count as samples",
        "If the index numbers records by position, as rec2idx.py does, delete it and "
        f"{rebuild(file.path)}\nTo keep every record, open the dataset with layout='plain'.",
    )


def surely_images(keys: Array, bound: np.float32) -> Array:
    """The bound is rounded above 2^24, so of the keys near it only their records can tell."""
    return (keys > 0) & (keys < int(bound) - int(np.spacing(bound)))


def _headers(file: StoredFile, index: Index, rows: Array) -> Headers:
    return Headers(read_rows(file, index, rows, HEADER.size + 8))


def face_bound(file: StoredFile, index: Index) -> np.float32 | None:
    """The key after the last image's, as an InsightFace header record gives it."""
    rows = np.flatnonzero(index.keys == 0) if index.keys.dtype.kind == "i" else np.empty(0)
    if len(rows) == 0:
        return None
    headers = _headers(file, index, rows)
    if headers.counts[0] != 2 or headers.image_sizes[0] != 0:
        return None
    bound = headers.stored()[0, 0]
    return bound if 1 <= bound < 2**62 else np.float32(1)


def holds_headers(file: StoredFile, index: Index) -> bool:
    """False if a sample of the records is whole, yet none starts with an image header."""
    records = read_rows(file, index, sampled(file, len(index.offsets), 8), HEADER.size)
    return bool(Headers(records).valid.any() or records.errors)


def check_headers(file: StoredFile, index: Index) -> None:
    if not holds_headers(file, index):
        problem, _ = _headers(file, index, np.arange(1)).problems[0]
        raise file_error(
            file.path, f"does not hold image records: record {index.key(0)!r} {problem}", NOT_IMAGES
        )
