"""What an encoded image says about itself, read without decoding it."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ..native.structs import ImageKind

NPY_MAGIC, EXR_MAGIC = b"\x93NUMPY", b"v/1\x01"
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xff]")
_JPEG_LS = 0xF7
_JPEG_FRAMES = {*range(0xC0, 0xD0), _JPEG_LS} - {0xC4, 0xC8, 0xCC}
_JPEG_BARE = {0x01, *range(0xD0, 0xDA)}
_PNG_PALETTE = 3  # a colour type, as the next keys are
_OPAQUE_PNGS = {0: ImageKind.GREY_PNG, 2: ImageKind.COLOUR_PNG}
_LONGEST_PNG_EDGE = 1_000_000  # that libpng and the extension decode
_ANIMATION_CHUNKS = {b"acTL", b"fcTL", b"fdAT"}
_EXR_ATTRIBUTE = re.compile(rb"([^\0]{1,255})\0[^\0]{1,255}\0(....)", re.DOTALL)
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TIFF_INTEGERS = {3: "H", 4: "I", 16: "Q"}
_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC = 256, 257, 258, 259, 262
_ORIENTATION, _SAMPLES, _PLANAR, _EXTRA_SAMPLES, _SAMPLE_FORMAT = 274, 277, 284, 338, 339
_PER_SAMPLE = (_BITS, _EXTRA_SAMPLES, _SAMPLE_FORMAT)
_PREMULTIPLIED, _STRAIGHT_ALPHA = 1, 2
# None, the fax codes, LZW, JPEG, Deflate and PackBits: those that every libtiff has.
_USUAL_COMPRESSIONS = {1, 2, 3, 4, 5, 7, 8, 32773, 32946}
# Those that some builds have. Of any other, OpenCV would make a black image.
_OPTIONAL_COMPRESSIONS = {
    **{6: "old-style JPEG", 32766: "NeXT", 32771: "word-aligned fax", 32809: "ThunderScan"},
    **{32909: "PixarLog", 34661: "JBIG", 34676: "SGILog", 34677: "SGILog", 34887: "LERC"},
    **{34925: "LZMA", 50000: "Zstandard", 50001: "WebP"},
}
# Formats whose headers are not read here, with their usual extensions.
_SIGNATURES = {
    rb"....ftypavi[fs]": ("an AVIF", ".avif"),
    rb"....ftyp(he[iv][cxms]|m[is]f1)": ("a HEIF image", ".heic"),
    rb"\xff\x0a|\0\0\0\x0cJXL ": ("a JPEG XL image", ".jxl"),
    rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ": ("a JPEG 2000 image", ".jp2"),
    rb"8BPS": ("a Photoshop image", ".psd"),
    rb"qoif": ("a QOI image", ".qoi"),
    rb".{128}DICM": ("a DICOM image", ".dcm"),
}


class ImageError(Exception):
    """The message completes a sentence that starts with the record's name."""


class NoImage(ImageError):
    """There are no bytes at all, as in the bookkeeping records of a face dataset."""


class UnknownFormat(ImageError):
    """The bytes may be no image at all."""


class JpegWarning(ImageError):
    """Damage that libjpeg only warns about, and goes on past."""


class Unsupported(ImageError):
    """The image may be valid, but is of a kind that no decoder here reads."""


class TooLarge(ImageError):
    """The image may be valid, but is above the pixel limit."""

    @classmethod
    def of(cls, size: tuple[int, int], limit: int) -> TooLarge:
        return cls(
            f"holds an image of {size[0]:,} x {size[1]:,} pixels, above the limit of {limit:,}"
        )


class NeedsDepth(ImageError):
    """The image may be valid, but has no 8-bit form."""


class Description(NamedTuple):
    format: str
    width: int
    height: int
    orientation: int = 1  # EXIF's, from 1 to 8
    complete: bool = True  # False for a JPEG without its end marker
    kind: str = ""  # "palette", or for a JPEG "grey" or "CMYK", where the pixels are stored so
    bits: int = 8  # fewer, if grey levels are stored in fewer
    rarity: str = ""  # what few decoders read, in words that follow the format's name
    deep_planes: bool = False  # a TIFF of over 8 bits that stores its channels one after another
    native_kind: ImageKind = ImageKind.UNPROBED  # as the extension's probes would find it


class ArrayLayout(NamedTuple):
    """Of a .npy file."""

    start: int
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    fortran_order: bool


def describe(data: bytes) -> Description | None:
    """None for a format whose header is not known here."""
    if not data:
        raise NoImage("holds no image")
    try:
        if data.startswith(b"\xff\xd8"):
            return _jpeg(data)
        if data.startswith(b"\x89PNG"):
            return _png(data)
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return _webp(data)
        if data.startswith(b"BM"):
            width, height = struct.unpack_from("<HH" if data[14] == 12 else "<ii", data, 18)
            kind = "palette" if data[24 if data[14] == 12 else 28] <= 8 else ""
            return Description("BMP", width, abs(height), kind=kind)
        if data.startswith(b"GIF8"):
            width, height = struct.unpack_from("<HH", data, 6)
            return Description("GIF", width, height, kind="palette")
        if data.startswith(_TIFF_STARTS):
            return _tiff(data)
        if data.startswith(NPY_MAGIC):
            height, width, _ = array_layout(data).shape
            return Description("NPY", width, height)
        if data.startswith(EXR_MAGIC):
            return _exr(data)
    except (struct.error, LookupError, OverflowError):
        raise ImageError("holds an image that is damaged or cut short") from None
    return None


def recognise(data: bytes) -> tuple[str, str] | None:
    """The name and extension of a format that `describe` does not know."""
    matching = (found for start, found in _SIGNATURES.items() if re.match(start, data, re.DOTALL))
    return next(matching, None)


@lru_cache(maxsize=256)
def _jpeg_rarity(marker: int, frame: bytes) -> str:
    """What is legal in a frame header, and beyond our decoder. All else is left for it to judge."""
    bits, count = frame[0], frame[5]
    if marker == _JPEG_LS:
        return "with JPEG-LS coding"
    if marker & 4:
        return "with hierarchical coding"
    if marker & 3 == 3:
        return f"with lossless coding of {bits} bits"
    if bits == 12 and marker != 0xC0:
        return "of 12 bits"
    factors = [divmod(byte, 16) for byte in frame[7::3]]
    if len(frame) != 6 + 3 * count or not all(0 < n <= 4 for pair in factors for n in pair):
        return ""
    if count == 2 or count > 4:
        return f"of {count} channels"
    if any(max(axis) % n for axis in zip(*factors) for n in axis):
        return "with fractional chroma sampling"
    return ""


def _jpeg(data: bytes) -> Description:
    at, size, orientation, rarity = 2, None, None, ""
    while found := _JPEG_MARKER.search(data, at):
        at, marker = found.end(), data[found.end() - 1]
        if marker in _JPEG_BARE:
            continue
        if marker == 0xDA and size:
            complete = data.rfind(b"\xff\xd9", at) >= 0
            kind = {1: "grey", 4: "CMYK"}.get(size[2], "")
            if not size[0] and b"\xff\xdc\0\4" in data[at:]:
                raise Unsupported("holds a JPEG whose height follows its pixels, in a DNL marker")
            width, height = size[1], size[0]
            usual = ImageKind.GREY_JPEG if kind == "grey" else ImageKind.COLOUR_JPEG
            traits = orientation or 1, complete, kind, 8, rarity
            native_kind = ImageKind.OTHER_JPEG if rarity else usual
            return Description("JPEG", width, height, *traits, native_kind=native_kind)
        (length,) = struct.unpack_from(">H", data, at)
        if marker in _JPEG_FRAMES and not size:
            size = struct.unpack_from(">HHB", data, at + 3)
            rarity = _jpeg_rarity(marker, bytes(data[at + 2 : at + length]))
        elif marker == 0xE1 and data.startswith(b"Exif\0", at + 2):
            orientation = orientation or _orientation(data[at + 2 : at + length])
        at += length
    raise LookupError


def png_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The kind, start and end of each.

    They have to lead to the last one: OpenCV 4.11 allocates whatever a length claims.
    """
    start, kind = 8, b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, start)
        end = start + 12 + length
        if end > len(data):
            raise LookupError
        yield kind, start, end
        start = end


def without_png_text(data: bytes) -> bytes:
    """libpng would inflate each compressed text, of which a small file can hold gigabytes."""
    chunks = list(png_chunks(data))
    kept = [(start, end) for kind, start, end in chunks if kind not in (b"zTXt", b"iTXt")]
    if len(kept) == len(chunks):
        return data
    return b"".join([data[:8], *(data[start:end] for start, end in kept)])


def _png_kind(header: tuple[int, ...], chunks: list[bytes]) -> ImageKind:
    """`chunks` are the names of all its chunks, in their order."""
    width, height, bits, colours = header
    leading = set(takewhile(b"IDAT".__ne__, chunks))
    if leading & _ANIMATION_CHUNKS or max(width, height) > _LONGEST_PNG_EDGE:
        return ImageKind.UNPROBED
    has_transparency = b"tRNS" in leading
    if colours == _PNG_PALETTE:
        return ImageKind.TRANSPARENT_PALETTE_PNG if has_transparency else ImageKind.PALETTE_PNG
    if has_transparency or bits > 8:
        return ImageKind.OTHER_PNG
    return _OPAQUE_PNGS.get(colours, ImageKind.OTHER_PNG)


def _png(data: bytes) -> Description:
    orientation, names = 1, []
    for name, start, end in png_chunks(data):
        names.append(name)
        if name == b"eXIf":
            orientation = _orientation(data[start + 8 : end - 4])
    width, height, bits, colours = header = struct.unpack_from(">IIBB", data, 16)
    kind, native_kind = "palette" * (colours == _PNG_PALETTE), _png_kind(header, names)
    return Description("PNG", width, height, orientation, True, kind, bits, native_kind=native_kind)


def _tiff(data: bytes) -> Description:
    tags = {tag: value for tag, (value, _, _) in tiff_tags(data).items()}
    kind = "palette" if tags.get(_PHOTOMETRIC) == 3 else ""
    size = tags[_WIDTH], tags[_HEIGHT]
    bits, samples = tags.get(_BITS, 1), tags.get(_SAMPLES, 1)
    compression, floats = tags.get(_COMPRESSION, 1), tags.get(_SAMPLE_FORMAT) == 3
    rarity = ""
    if compression in _OPTIONAL_COMPRESSIONS:
        rarity = f"with {_OPTIONAL_COMPRESSIONS[compression]} compression"
    elif compression not in _USUAL_COMPRESSIONS:
        raise Unsupported(f"holds a TIFF with compression {compression}, which libtiff lacks")
    elif samples > 4:
        rarity = f"of {samples} channels"
    elif bits not in ((32, 64) if floats else (1, 8, 16, 32)):
        rarity = f"of {bits}-bit {'floats' if floats else 'integers'}"
    deep_planes = tags.get(_PLANAR) == 2 and samples > 1 and bits > 8
    bits = bits if samples == 1 else 8
    return Description("TIFF", *size, _orientation(data), True, kind, bits, rarity, deep_planes)


def exr_attributes(data: bytes, start: int) -> tuple[dict[bytes, bytes], int]:
    """The values in the header that begins at `start`, by name, and where that header ends."""
    attributes = {}
    while data[start]:
        found = _EXR_ATTRIBUTE.match(data, start)
        if not found:
            raise LookupError
        start = found.end() + int.from_bytes(found[2], "little")
        attributes[found[1]] = data[found.end() : start]
    return attributes, start + 1


def _exr(data: bytes) -> Description:
    left, top, right, bottom = struct.unpack("<4i", exr_attributes(data, 8)[0][b"dataWindow"])
    return Description("EXR", right - left + 1, bottom - top + 1)


def array_layout(data: bytes) -> ArrayLayout:
    """`data` need only reach to the end of the header."""
    if len(data) < 12:
        raise ImageError("holds a .npy array that is cut short")
    field = slice(8, 10 if data[6] == 1 else 12)
    return _array_layout(data[: field.stop + min(int.from_bytes(data[field], "little"), 4096)])


@lru_cache(maxsize=64)
def _array_layout(header: bytes) -> ArrayLayout:
    npy: Any = np.lib.format
    read = npy.read_array_header_1_0 if header[6] == 1 else npy.read_array_header_2_0
    try:
        shape, fortran_order, dtype = read(io.BytesIO(header[8:]))
    except Exception:  # NumPy passes on whatever Python's parser raises
        raise ImageError("holds a .npy array with a damaged header") from None
    if dtype.hasobject:
        raise ImageError("holds a .npy array of pickled objects, which are never loaded")
    if dtype.kind not in "biuf" or dtype.itemsize > 8 or len(shape) not in (2, 3) or min(shape) < 1:
        raise ImageError(f"holds a .npy array of {dtype} and shape {shape}, not an HW or HWC image")
    height, width, channels = map(int, (*shape, 1)[:3])
    return ArrayLayout(len(header), (height, width, channels), dtype, fortran_order)


def _webp(data: bytes) -> Description:
    if data[12:16] == b"VP8 ":
        width, height = struct.unpack_from("<HH", data, 26)
        return Description("WebP", width & 0x3FFF, height & 0x3FFF)
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return Description("WebP", (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1)
    at, orientation = 12, 1
    while at + 8 <= len(data):
        kind, length = struct.unpack_from("<4sI", data, at)
        if kind == b"EXIF":
            orientation = _orientation(data[at + 8 : at + 8 + length])
        at += 8 + length + length % 2
    width, height = (
        int.from_bytes(edge, "little") for edge in struct.unpack_from("3s3s", data, 24)
    )
    return Description("WebP", width + 1, height + 1, orientation)


def tiff_tags(data: bytes) -> dict[int, tuple[int, int, str]]:
    """The first integer of each tag in the first directory: (value, position, struct format)."""
    order, big = "<" if data.startswith(b"II") else ">", b"+" in data[2:4]
    pointer, counter = (order + "Q", order + "Q") if big else (order + "I", order + "H")
    entry = struct.Struct(order + ("HHQ" if big else "HHI"))
    (at,) = struct.unpack_from(pointer, data, 8 if big else 4)
    (count,) = struct.unpack_from(counter, data, at)
    at += struct.calcsize(counter)
    tags: dict[int, tuple[int, int, str]] = {}
    for _ in range(min(count, (len(data) - at) // (entry.size + struct.calcsize(pointer)))):
        tag, kind, values = entry.unpack_from(data, at)
        at += entry.size
        if (values == 1 or (values and tag in _PER_SAMPLE)) and kind in _TIFF_INTEGERS:
            form, first = order + _TIFF_INTEGERS[kind], at
            if values * struct.calcsize(form) > struct.calcsize(pointer):
                (first,) = struct.unpack_from(pointer, data, at)
            if first + struct.calcsize(form) <= len(data):
                tags.setdefault(tag, (struct.unpack_from(form, data, first)[0], first, form))
        at += struct.calcsize(pointer)
    return tags


def _orientation(exif: bytes) -> int:
    """Broken EXIF data is common, and says nothing about the pixels."""
    try:
        value = tiff_tags(exif.removeprefix(b"Exif\0\0"))[_ORIENTATION][0]
    except (struct.error, LookupError, OverflowError):
        return 1
    return value if 1 <= value <= 8 else 1


def _with_tiff_tag(data: bytes, tag: int, value: int) -> bytes:
    _, at, form = tiff_tags(data)[tag]
    return data[:at] + struct.pack(form, value) + data[at + struct.calcsize(form) :]


def without_tiff_orientation(data: bytes) -> bytes:
    return _with_tiff_tag(data, _ORIENTATION, 1)


def without_tiff_premultiplying(data: bytes) -> bytes:
    """libtiff multiplies the colours by alpha, unless it is told that this has been done."""
    straight = tiff_tags(data).get(_EXTRA_SAMPLES, [0])[0] == _STRAIGHT_ALPHA
    return _with_tiff_tag(data, _EXTRA_SAMPLES, _PREMULTIPLIED) if straight else data
