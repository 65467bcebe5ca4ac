"""The C structures and constants that Python fills in, and a check that the two agree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

FILE = np.dtype([("fd", "i8"), ("path", "i8"), ("size", "i8"), ("modified", "i8"), ("inode", "u8")])


def _integers(*names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names]


# A record: where its frame lies, and its payload's length and CRC-32, or -1. If it is in one part
# and holds a plain image, it has that image's `ImageKind`, width and height.
RECORD_REF = np.dtype(_integers("file", "offset", "length", "width", "height", "checksum", "kind"))
# Some bytes of a file, whose CRC-32 is `checksum` unless that is -1. An encoded image of `width`
# and `height` begins `image_start` bytes into them, and ends `tail_size` bytes before they do.
# `kind` is its `ImageKind`. If it `is_mask`, it is decoded to its stored numbers, not to colours.
IMAGE_RANGE = np.dtype(
    _integers("file", "offset", "length", "image_start", "checksum", "width", "height")
    + _integers("kind", "is_mask", "tail_size")
)
# `Item` in images/job.py says what these mean.
ITEM = np.dtype(
    _integers("image", "plan", "output", "row", "placement")
    + _integers("x", "y", "width", "height", "left", "top")
    + [("kept", "f8")]
)
GEOMETRY = (
    *("source_start", "source_size", "source_flip", "scaled_size"),
    *("keep_start", "keep_size", "flip", "margin", "size"),
)
PLAN = np.dtype(
    [(name, "i8", 2) for name in GEOMETRY]
    + [(name, "i8") for name in ("filter", "fill", "operation_count", "reduction")]
)
OPERATION = np.dtype([("kind", "i8"), ("values", "f8", 9)])
ERASED_BOX = np.dtype([(name, "i8") for name in ("x", "y", "width", "height", "seed")])


class ImageKind(IntEnum):
    """The format of an image that the extension may decode, and how its pixels are stored."""

    UNPROBED = 0  # or of no such format
    GREY_JPEG = 1
    COLOUR_JPEG = 2
    OTHER_JPEG = 3  # of another depth, or an unusual number of channels
    # These three have at most 8 bits, and no transparency.
    GREY_PNG = 4
    COLOUR_PNG = 5
    PALETTE_PNG = 6
    TRANSPARENT_PALETTE_PNG = 7
    OTHER_PNG = 8


class Placement(IntEnum):
    """How a job's item gets into its output."""

    FILL = 0  # the rendered image is the whole row. Only one item may fill it, and only that row
    PASTE = 1  # a part of the image replaces a rectangle
    BLEND = 2  # a part of the image is blended with a rectangle


class Progress(IntEnum):
    """How far one of a job's images has come."""

    WAITING = 0
    FILLED = 1  # it is rendered into the rows that it fills, but its group's overlays are missing
    DONE = 2


class FilterKind(IntEnum):
    """Which of the extension's resamplers does a filter."""

    NEAREST = 0
    BILINEAR = 1
    WEIGHTED = 2
    CONVOLUTION = 3
    AREA_OR_LANCZOS = 4


class Filter(IntEnum):
    """How an image is resampled: a number, a kind, and the library whose pixels it gives."""

    kind: FilterKind
    library: str

    def __new__(cls, number: int, *traits: Any) -> Filter:
        member = int.__new__(cls, number)
        member._value_ = number
        member.kind, member.library = traits
        return member

    PILLOW_NEAREST = -5, FilterKind.NEAREST, "Pillow"
    PILLOW_BICUBIC = -4, FilterKind.CONVOLUTION, "Pillow"
    PILLOW_BILINEAR = -3, FilterKind.CONVOLUTION, "Pillow"
    # OpenCV's nearest lies half a pixel off its other filters. This one does not.
    CENTRED_NEAREST = -2, FilterKind.NEAREST, "ours"
    ANTIALIASED = -1, FilterKind.WEIGHTED, "ours"  # bilinear, as wide as the reduction
    # The numbers of these are OpenCV's codes.
    NEAREST = 0, FilterKind.NEAREST, "OpenCV"
    BILINEAR = 1, FilterKind.BILINEAR, "OpenCV"
    CUBIC = 2, FilterKind.WEIGHTED, "OpenCV"  # the extension is within one level of it
    AREA = 3, FilterKind.AREA_OR_LANCZOS, "OpenCV"
    LANCZOS = 4, FilterKind.AREA_OR_LANCZOS, "OpenCV"


class OpKind(IntEnum):
    """Which module of images/ defines an operation, and which kernel does it."""

    NONE = 0
    GLUON_COLOUR = 1  # colour.py
    PILLOW_COLOUR = 2  # enhance.py
    HLS = 3  # hls.py
    BLUR = 4  # blur.py
    # warp.py. The values are a 2 x 2 matrix, a shift, and a fill for each channel.
    WARP = 5
    OPENCV_ONLY_WARP = 6


class Op(IntEnum):
    """An operation: a number and a kind. The comments say what its values are."""

    kind: OpKind

    def __new__(cls, number: int, *traits: Any) -> Op:
        member = int.__new__(cls, number)
        member._value_ = number
        (member.kind,) = traits
        return member

    KEEP = 0, OpKind.NONE
    BRIGHTNESS = 1, OpKind.GLUON_COLOUR  # a factor
    CONTRAST = 2, OpKind.GLUON_COLOUR  # a factor
    SATURATION = 3, OpKind.GLUON_COLOUR  # a factor
    HUE = 4, OpKind.GLUON_COLOUR  # sixths of a turn
    SHIFT = 5, OpKind.GLUON_COLOUR  # a level for each channel
    PERMUTE = 24, OpKind.GLUON_COLOUR  # for each channel, the one that it is taken from
    # What the hue gains, from 0 to 179, and the factors of the saturation and the value.
    HSV = 25, OpKind.GLUON_COLOUR
    COLOUR_MATRIX = 26, OpKind.GLUON_COLOUR  # for each channel, its shares of red, green and blue
    PILLOW_CONTRAST = 6, OpKind.PILLOW_COLOUR  # a factor
    PILLOW_SATURATION = 7, OpKind.PILLOW_COLOUR  # a factor
    PILLOW_HUE = 8, OpKind.PILLOW_COLOUR  # 256ths of a turn
    AUTOCONTRAST = 9, OpKind.PILLOW_COLOUR
    EQUALIZE = 10, OpKind.PILLOW_COLOUR
    POSTERIZE = 11, OpKind.PILLOW_COLOUR  # a mask of the bits that stay
    SOLARIZE = 12, OpKind.PILLOW_COLOUR  # the lowest level that is inverted
    SOLARIZE_ADD = 13, OpKind.PILLOW_COLOUR  # what the levels below 128 gain, up to 128
    SHARPNESS = 14, OpKind.PILLOW_COLOUR  # a factor
    HLS_SHIFT = 15, OpKind.HLS  # what the hue, the lightness and the saturation gain
    BLUR = 16, OpKind.BLUR  # sigma, and the radius across and down
    # As Pillow:
    AFFINE_NEAREST = 17, OpKind.WARP
    AFFINE_BILINEAR = 18, OpKind.WARP
    AFFINE_BICUBIC = 19, OpKind.WARP
    # As OpenCV:
    WARP = 20, OpKind.WARP  # bilinear
    WARP_NEAREST = 21, OpKind.OPENCV_ONLY_WARP
    WARP_CUBIC = 22, OpKind.OPENCV_ONLY_WARP
    WARP_LANCZOS = 23, OpKind.OPENCV_ONLY_WARP


class Subset:
    """Some of the filters, operations or kinds of image. `in` asks about one number."""

    def __init__(self, members: Iterable[int]) -> None:
        self._numbers = frozenset(map(int, members))
        self._table = np.zeros(256, bool)  # negative numbers count from its end
        self._table[list(self._numbers)] = True

    def __contains__(self, number: int) -> bool:
        return number in self._numbers

    def holds(self, numbers: NDArray[Any]) -> NDArray[np.bool_]:
        """A boolean for each of an array's numbers."""
        return self._table.take(numbers)


def operations_of_kind(*kinds: OpKind) -> Subset:
    return Subset(op for op in Op if op.kind in kinds)


JPEGS = Subset(kind for kind in ImageKind if kind.name.endswith("JPEG"))
PNGS = Subset(kind for kind in ImageKind if kind.name.endswith("PNG"))
WARPS = operations_of_kind(OpKind.WARP, OpKind.OPENCV_ONLY_WARP)
NATIVE_OPERATIONS = Subset(op for op in Op if op.kind != OpKind.OPENCV_ONLY_WARP)
# Those that the extension has for floats too. It has PILLOW_SATURATION only with a factor of 0.
FLOAT_OPERATIONS = Subset(
    [
        *(Op.KEEP, Op.BRIGHTNESS, Op.CONTRAST, Op.SATURATION, Op.HUE, Op.PILLOW_SATURATION),
        *(Op.SHIFT, Op.PERMUTE, Op.COLOUR_MATRIX),
        *(Op.BLUR, Op.AFFINE_NEAREST, Op.AFFINE_BILINEAR, Op.AFFINE_BICUBIC, Op.WARP),
    ]
)
_FLOAT_FILTER_KINDS = FilterKind.BILINEAR, FilterKind.WEIGHTED, FilterKind.CONVOLUTION
FLOAT_FILTERS = Subset(one for one in Filter if one.kind in _FLOAT_FILTER_KINDS)
NEAREST_FILTERS = Subset(one for one in Filter if one.kind == FilterKind.NEAREST)
OPENCV_FILTERS = Subset(one for one in Filter if one.library == "OpenCV")
PILLOW_FILTERS = Subset(one for one in Filter if one.library == "Pillow")

_STRUCTS = {
    "gr_file": FILE,
    "gr_record_ref": RECORD_REF,
    "gr_image_range": IMAGE_RANGE,
    "gr_item": ITEM,
    "gr_plan": PLAN,
    "gr_operation": OPERATION,
    "gr_erased_box": ERASED_BOX,
}


def _layout() -> Iterator[tuple[str, int]]:
    for struct, dtype in _STRUCTS.items():
        yield struct, dtype.itemsize
        for name, (kind, offset, *_) in (dtype.fields or {}).items():
            yield f"{struct}.{name}", offset
            yield f"{struct}.{name}.size", kind.itemsize


def _constants() -> Iterator[tuple[str, int]]:
    for constant in (*ImageKind, *Placement, *Progress):
        yield constant.name, int(constant)
    members: list[Filter | Op] = [*Filter, *Op]
    for member in members:
        yield member.name, int(member)
        yield f"{member.name}.kind", int(member.kind)


def check_layout(compiled: dict[str, int]) -> None:
    """Raise unless the extension has our structures, and our numbers and kinds of its kernels."""
    ours = {*_layout(), *((name, value) for name, value in _constants() if name in compiled)}
    if differing := sorted({name for name, _ in ours ^ compiled.items()}):
        raise ImportError(f"it was built from other sources, and differs in {differing[0]}")
