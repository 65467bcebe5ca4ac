"""The header that stands before the encoded image in an image record."""

from __future__ import annotations

import numbers
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.messages import counted
from ..errors import RecordError
from .fields import split_fields

HEADER = struct.Struct("<IfQQ")
EXACT_INTEGERS = 1 << 24

NOT_IMAGES = (
    "If the file holds protobuf or other records that are not images, read their bytes with "
    "RecordFileDataset."
)


class IRHeader(NamedTuple):
    """The header that stands before the image in an image record.

    Args:
        flag: The number of values in a vector label, or 0 for a scalar one. `pack` sets it.
        label: A number or a sequence of numbers, which is stored as float32.
        id: An unsigned 64-bit number for the record, usually its key.
        id2: A second such number, usually 0. It says where any stored fields are.
    """

    flag: int
    label: Any
    id: int
    id2: int


def header_problem(flag: int, length: int) -> str | None:
    """Why a payload of `length` bytes cannot be an image record, if it cannot."""
    if length < HEADER.size:
        return f"has {counted(length, 'byte')}, too few for the {HEADER.size} of an image header"
    if HEADER.size + 4 * flag > length:
        return (
            f"has an image header that promises {counted(flag, 'label')} in only {length:,} bytes"
        )
    return None


def header_id(head: bytes, length: int) -> int:
    """The id in `head`, the start of a payload of `length`. Negative if it has no image header."""
    if header_problem(int.from_bytes(head[:4], "little"), length):
        return -1
    return int.from_bytes(head[8:16], "little", signed=True)


def image_in(payload: bytes | memoryview) -> bytes:
    """Return the encoded image of a record whose header has no problem."""
    flag, _, _, id2 = HEADER.unpack_from(payload)
    image, _ = split_fields(memoryview(payload)[HEADER.size + 4 * flag :], id2)
    return bytes(image)


def _check_exact(label: Any) -> None:
    if isinstance(label, (list, tuple)):
        for value in label:
            _check_exact(value)
    elif isinstance(label, np.ndarray) and label.dtype.kind in "iu":
        _check_exact(label.tolist())
    elif isinstance(label, numbers.Integral):
        value = int(label)
        if abs(value) > EXACT_INTEGERS and int(np.float32(value)) != value:
            raise ValueError(
                f"the label {value:,} would be stored as {int(np.float32(value)):,}: labels are "
                f"float32, which holds every integer only up to {EXACT_INTEGERS:,}. Keep it in "
                "the header's id2 or split it into two labels, or pass a float to accept rounding."
            )


def pack(header: Sequence[Any], s: bytes) -> bytes:
    """Return a record made of a header and some bytes.

    Args:
        header: An `IRHeader`, or (flag, label, id, id2). The flag is set from the label. An integer
            label that float32 would round is refused.
        s: The bytes to follow the header, usually an encoded image.
    """
    _, label, first_id, second_id = header
    _check_exact(label)
    if isinstance(label, numbers.Number):
        return HEADER.pack(0, label, first_id, second_id) + s
    labels = np.asarray(label, "<f4")
    return HEADER.pack(labels.size, 0, first_id, second_id) + labels.tobytes() + s


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """Split a record into its `IRHeader` and the bytes after that.

    Args:
        s: A record that `pack` made. A vector label comes as a float32 array that views it.
            Any stored fields stay at the end of the bytes, where image decoders ignore them.
    """
    problem = header_problem(int.from_bytes(s[:4], "little"), len(s))
    if problem:
        raise RecordError(f"The record {problem}.\n{NOT_IMAGES}")
    header = IRHeader(*HEADER.unpack_from(s))
    if header.flag:
        header = header._replace(label=np.frombuffer(s, "<f4", header.flag, HEADER.size))
    return header, s[HEADER.size + 4 * header.flag :]
