"""From a .bin to its images and booleans, or to an error that says what it is instead."""

from __future__ import annotations

import math
import re
import warnings
import zlib
from array import array
from typing import Any, NamedTuple

import numpy as np

from ...base.messages import counted
from ...base.types import Array
from ...errors import file_error
from ...storage.interface import StoredFile
from ..checks import refuse_impostor
from ..framing import MAGIC_BYTES, frame
from ..header import HEADER
from .unpickler import Bytes, NumPyArray, Refused, as_bytes, unpickle

# Protocols 2 to 5 name themselves. Those before start with a mark, a list or a dict, or a name.
_PICKLE = re.compile(rb"\x80[\x02-\x05]|\(+[]ld]|\(\(|[]}]q|c[\w.]+\n[\w.]+\n")
REMEDY = (
    "Download it again. To make one, pickle (images, same): a list of 2N JPEGs or PNGs as bytes, "
    "and a list of N booleans."
)


def is_pickle(file: StoredFile) -> bool:
    return _PICKLE.match(file.read(0, 512)) is not None


def _check_kind(file: StoredFile) -> None:
    start = file.read(0, 512)
    if not start:
        raise file_error(file.path, "is empty", "Download or copy it again.")
    if start.startswith(MAGIC_BYTES):
        problem = "is a RecordIO file, not a verification set"
        raise file_error(file.path, problem, "Open it with ImageRecordDataset, or give a .bin.")
    refuse_impostor(file, start, "a verification set", ".bin")
    if not is_pickle(file):
        raise Refused(f"is no verification set: it starts with {start[:16]!r}, as no pickle does")


def _described(value: Any) -> str:
    if isinstance(value, str):
        return f"the text {value[:60]!r}"
    if as_bytes(value):
        return "a string of bytes"
    if isinstance(value, NumPyArray) and value.content:
        return f"a {'bool' if value.is_bool else 'uint8'} array of shape {value.shape}"
    if type(value) in (list, tuple):
        return f"a {type(value).__name__} of {counted(len(value), 'item')}"
    if isinstance(value, int) and value.bit_length() > 64:
        return "a large number"
    return repr(value) if value is None or isinstance(value, int) else "a part of a NumPy array"


def _flat_content(value: Any) -> Bytes | None:
    """OpenCV's encoder gives (n,) or (n, 1)."""
    if not (isinstance(value, NumPyArray) and value.content):
        return None
    if math.prod(value.shape) != (length := len(value.content.stored)):
        raise Refused(f"is damaged: an array of shape {value.shape} has {length:,} bytes")
    return value.content if length == max(value.shape, default=1) else None


def _image(image: Any, number: int) -> Bytes:
    content = as_bytes(image) or _flat_content(image)
    if content is None or getattr(image, "is_bool", False):
        raise Refused(f"has {_described(image)} as image {number}, not the bytes of a JPEG or PNG")
    return content


def _booleans(same: Any) -> Array:
    if content := _flat_content(same):
        same = bytes(content)
    elif type(same) not in (list, tuple):
        raise Refused(f"has {_described(same)} in the place of its list of booleans")
    for pair, value in enumerate(same):
        if not isinstance(value, int) or value not in (0, 1):
            raise Refused(f"has {_described(value)} for pair {pair}, not True or False")
    return np.fromiter(same, bool, len(same))


class Pairs(NamedTuple):
    """Images 2i and 2i + 1 are pair i."""

    images: list[Bytes]
    same: Array


def read_pairs(file: StoredFile) -> Pairs:
    _check_kind(file)
    content, end = unpickle(file)
    if type(content) not in (list, tuple) or len(content) != 2:
        raise Refused(f"is a pickle of {_described(content)}, not of (images, same)")
    images, same = content
    if type(images) not in (list, tuple):
        raise Refused(f"has {_described(images)} in the place of its list of images")
    same = _booleans(same)
    if len(images) != 2 * len(same) or not images:
        raise Refused(
            f"has {counted(len(images), 'image')} and {counted(len(same), 'boolean')}, "
            + ("where each boolean needs two images" if images or len(same) else "so no pairs")
        )
    if end < file.size:
        warnings.warn(
            f"{file.path} has {file.size - end:,} bytes after its pickle, which are not "
            "read. If they are another verification set, give that a file of its own.",
            stacklevel=2,
        )
    return Pairs([_image(image, number) for number, image in enumerate(images)], same)


def checksum_of(pairs: Pairs) -> int:
    """The number by which stored loader states and pickles know a set, so it may never change.

    It is a CRC-32 of the payloads and the offsets that a .rec file of its images would have.
    """
    offsets: dict[tuple[int, bool], int] = {}
    in_order, size, checksum = array("q"), 0, 0
    for image, same in zip(pairs.images, pairs.same.repeat(2).tolist()):
        in_order.append(offsets.setdefault((id(image.stored), same), size))
        if in_order[-1] == size:
            payload = HEADER.pack(0, same, 0, 0) + bytes(image)
            size += len(frame(payload))
            checksum = zlib.crc32(payload, checksum)
    return zlib.crc32(in_order, checksum)
