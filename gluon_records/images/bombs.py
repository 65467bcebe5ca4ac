"""Refusing from its header an image whose decoding would take far more than its size says."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

from .formats import Description, ImageError, TooLarge, exr_attributes, png_chunks, tiff_tags

_USUAL_CHANNELS = 4  # that `max_pixels` allows for
_TILE_WIDTH, _TILE_HEIGHT = 322, 323
_ANY_TILE = 1 << 24  # pixels that a tile may have, however small its image
_HEAD_SIZE = 1 << 16
_PNG_SLACK = 1 << 16
_DEEP_EXR, _SEVERAL_EXR_PARTS = 0x08, 0x10  # in the second byte of the version
_EXR_CHANNEL = re.compile(rb"[^\0]+\0.{16}", re.DOTALL)
_COMMENTS = rb"(?:\s|#[^\n\r]*[\n\r])+"
# For formats with a header of text: the pattern of the size, which gives `width` and `height`.
_SIZES_IN_TEXT = [
    rb"P[1-6Ff]" + _COMMENTS + rb"(?P<width>\d{1,10})" + _COMMENTS + rb"(?P<height>\d{1,10})",
    rb"P7(?=.*?\sWIDTH\s+(?P<width>\d{1,10}))(?=.*?\sHEIGHT\s+(?P<height>\d{1,10}))",
    rb"#\?(?:RADIANCE|RGBE).*?\n-Y\s*(?P<height>\d{1,10})\s*\+X\s*(?P<width>\d{1,10})",
]


def _stated_sizes(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each (width, height, channels) in the header of a format that has no `Description`."""
    head = data[:_HEAD_SIZE]
    for pattern in _SIZES_IN_TEXT:
        if found := re.match(pattern, head, re.DOTALL):
            yield int(found["width"]), int(found["height"]), 1
    if head.startswith(b"\x59\xa6\x6a\x95"):  # Sun's raster
        width, height = struct.unpack_from(">II", head, 4)
        yield width, height, 1
    elif head[4:8] == b"ftyp":  # AVIF
        for found in re.finditer(rb"\0\0\0\x14ispe\0\0\0\0(.{8})", head, re.DOTALL):
            width, height = struct.unpack(">II", found[1])
            yield width, height, 1
    elif head.startswith((b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")):  # JPEG 2000
        size = data.find(b"\xff\x4f\xff\x51")
        if size >= 0:
            right, bottom, left, top, channels = struct.unpack_from(">4I16xH", data, size + 8)
            yield right - left, bottom - top, channels


def _exr_parts(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The (width, height, channels) of each part. The library decodes them all."""
    if data[5] & _DEEP_EXR:
        raise ImageError("holds an EXR with deep channels, which are not read")
    start = 8
    while data[start]:
        attributes, start = exr_attributes(data, start)
        left, top, right, bottom = struct.unpack("<4i", attributes[b"dataWindow"])
        yield right - left + 1, bottom - top + 1, len(_EXR_CHANNEL.findall(attributes[b"channels"]))
        if not data[5] & _SEVERAL_EXR_PARTS:
            return


def _check_total(parts: list[tuple[int, int, int]], max_pixels: int) -> None:
    for width, height, _ in parts:
        if width * height > max_pixels:
            raise TooLarge.of((width, height), max_pixels)
    values = sum(abs(width * height) * channels for width, height, channels in parts)
    if values > _USUAL_CHANNELS * max_pixels:
        raise TooLarge(
            f"holds an image of {values:,} values in all its channels and parts, above the limit "
            f"of {_USUAL_CHANNELS} for each of {max_pixels:,} pixels"
        )


def _check_tiles(data: bytes, description: Description) -> None:
    tags = tiff_tags(data)
    width, height = (tags.get(tag, [1])[0] for tag in (_TILE_WIDTH, _TILE_HEIGHT))
    if width * height > max(_ANY_TILE, 4 * max(description.width, description.height) ** 2):
        raise ImageError(
            f"holds a TIFF of {description.width:,} x {description.height:,} pixels that claims "
            f"tiles of {width:,} x {height:,}"
        )


def _check_png_data(data: bytes, description: Description) -> None:
    """libpng inflates all of it, also what lies past the last row."""
    length = sum(end - start - 12 for kind, start, end in png_chunks(data) if kind == b"IDAT")
    row = description.width * _USUAL_CHANNELS * max(description.bits, 8) // 8
    if length > 2 * (row + 16) * description.height + _PNG_SLACK:
        raise ImageError(
            f"holds a PNG of {description.width:,} x {description.height:,} pixels with "
            f"{length:,} bytes of compressed data, which is more than those can take"
        )


def check_before_decoding(data: bytes, description: Description | None, max_pixels: int) -> None:
    """Raise `ImageError` if a decoder would take more than the size and `max_pixels` allow."""
    try:
        if description is None:
            for size in _stated_sizes(data):  # each tile of an AVIF, and their whole
                _check_total([size], max_pixels)
        elif description.format == "EXR":
            _check_total(list(_exr_parts(data)), max_pixels)
        elif description.format == "TIFF":
            _check_tiles(data, description)
        elif description.format == "PNG":
            _check_png_data(data, description)
    except (struct.error, LookupError):
        raise ImageError("holds an image that is damaged or cut short") from None
