"""The C structures and constants that Python fills in, and a check that the two agree."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

import numpy as np

FILE = np.dtype([("fd", "i8"), ("path", "i8"), ("size", "i8"), ("modified", "i8"), ("inode", "u8")])


def _integers(*names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names]


# A record: where its frame lies, and its payload's length and CRC-32, or -1. `is_probed` is 1 if it
# is in one part and holds a plain JPEG, whose width and height were found.
RECORD_REF = np.dtype(
    _integers("file", "offset", "length", "width", "height", "checksum", "is_probed")
)
# Some bytes of a file, whose CRC-32 is `checksum` unless that is -1. An encoded image of `width`
# and `height` begins `image_start` bytes into them, and ends with them.
IMAGE_RANGE = np.dtype(
    _integers("file", "offset", "length", "image_start", "checksum", "width", "height")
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


class Filter(IntEnum):
    """How an image is resampled. Those from 0 on are OpenCV's codes."""

    PILLOW_NEAREST = -5
    PILLOW_BICUBIC = -4
    PILLOW_BILINEAR = -3
    CENTRED_NEAREST = -2  # OpenCV's nearest lies half a pixel off its other filters
    ANTIALIASED = -1  # bilinear, as wide as the reduction
    NEAREST = 0
    BILINEAR = 1
    CUBIC = 2
    AREA = 3
    LANCZOS = 4


class Op(IntEnum):
    """The kinds of operation, and their values. The named modules of images/ define them."""

    KEEP = 0
    # colour.py, as Gluon: a factor, or sixths of a turn, or a level for each channel
    BRIGHTNESS = 1
    CONTRAST = 2
    SATURATION = 3
    HUE = 4
    SHIFT = 5
    # enhance.py, as Pillow
    PILLOW_CONTRAST = 6  # a factor
    PILLOW_SATURATION = 7  # a factor
    PILLOW_HUE = 8  # 256ths of a turn
    AUTOCONTRAST = 9
    EQUALIZE = 10
    POSTERIZE = 11  # a mask of the bits that stay
    SOLARIZE = 12  # the lowest level that is inverted
    SOLARIZE_ADD = 13  # what the levels below 128 gain, up to 128
    SHARPNESS = 14  # a factor
    # hls.py: what the hue, the lightness and the saturation gain
    HLS_SHIFT = 15
    # blur.py: sigma, and the radius across and down
    BLUR = 16
    # warp.py: a 2 x 2 matrix, a shift, and a fill for each channel. The last four are OpenCV's.
    AFFINE_NEAREST = 17
    AFFINE_BILINEAR = 18
    AFFINE_BICUBIC = 19
    WARP = 20  # bilinear, and the last that the extension has
    WARP_NEAREST = 21
    WARP_CUBIC = 22
    WARP_LANCZOS = 23


FIRST_WARP = int(Op.AFFINE_NEAREST)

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


def check_layout(compiled: dict[str, int]) -> None:
    """Raise unless the extension lays the structures out, and numbers its kernels, as we do."""
    constants = {one.name: one.value for enum in (Filter, Op, Placement, Progress) for one in enum}
    ours = {**dict(_layout()), **{name: constants[name] for name in compiled if name in constants}}
    if differing := sorted({name for name, _ in ours.items() ^ compiled.items()}):
        raise ImportError(f"it was built from other sources, and differs in {differing[0]}")
