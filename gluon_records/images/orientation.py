"""Which images are turned as their EXIF orientation says."""

from __future__ import annotations

from enum import IntEnum

from .formats import Description


class Turning(IntEnum):
    """A rule for it. The extension knows these numbers, and False and True are the first two."""

    NONE = 0
    ALL = 1
    AS_IMDECODE = 2  # of `mx.image`, which Gluon's datasets use
    AS_RECORD_ITER = 3
    AS_PILLOW = 4  # which turns only TIFFs


def orientation_of(description: Description, data_start: bytes, rule: int) -> int:
    """The orientation to apply to an image, from 1 to 8. `data_start` is its first bytes."""
    if rule == Turning.ALL:
        return description.orientation
    if rule == Turning.AS_PILLOW:
        return description.orientation if description.format == "TIFF" else 1
    # MXNet's OpenCV reads the tag of no other format.
    if rule == Turning.NONE or description.format not in ("JPEG", "TIFF"):
        return 1
    is_jfif = data_start.startswith(b"\xff\xd8\xff\xe0") and data_start[6:11] == b"JFIF\0"
    return 1 if rule == Turning.AS_IMDECODE and is_jfif else description.orientation
