"""From a progressive JPEG to a baseline one with the same pixels."""

from __future__ import annotations

import numpy as np

from .. import native
from ..errors import InputError
from ..images.encoded import Decoding, EncodedImage
from ..images.formats import ImageError
from ..images.orientation import Turning, orientation_of
from ..images.progressive import header_segments

_START = b"\xff\xd8"
# The application segments, such as JFIF, EXIF, ICC and Adobe, and comments.
_METADATA = {*range(0xE0, 0xF0), 0xFE}
_OTHER_PICTURES = b"MPF\0"  # an MPO's table of those after the first, which are not kept


class NoTwin(Exception):
    """No baseline JPEG can take this one's place. The message says why."""


def require_transcoder() -> None:
    if not native.core:
        raise InputError(
            "--baseline needs the native extension, which is not in use. Install gluon_records "
            "with it and unset GLUON_RECORDS_NATIVE, or leave --baseline out."
        )


def _metadata(data: bytes) -> bytes:
    """In its own order, since readers take the colour space and the rotation from that."""
    return b"".join(
        segment
        for marker, segment in header_segments(data)
        if marker in _METADATA and not segment.startswith(_OTHER_PICTURES, 4)
    )


def _turns(image: EncodedImage) -> list[int]:
    """The orientation that each kind of reader would apply."""
    assert image.description
    return [orientation_of(image.description, image.data, rule) for rule in Turning]


def baseline_twin(data: bytes, max_pixels: int) -> bytes:
    """Return a progressive JPEG as a baseline one, or raise `NoTwin`.

    A damaged file has none, since its twin would pass for a valid image.
    """
    decoding = Decoding(max_pixels=max_pixels)
    try:
        original = EncodedImage(data, decoding)
        result = native.core.transcode_jpeg(data, *original.size)
        if isinstance(result, str):
            raise NoTwin(result)
        twin = EncodedImage(_START + _metadata(data) + result.removeprefix(_START), decoding)
        has_same_pixels = np.array_equal(twin.decode(), original.decode())
    except ImageError as error:
        raise NoTwin(f"it {error}") from None
    if not has_same_pixels or _turns(twin) != _turns(original):
        raise NoTwin("its pixels would change")
    return twin.data
