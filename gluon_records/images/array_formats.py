"""The formats that OpenCV does not read, or not as stored: .npy arrays, EXR, and masks."""

from __future__ import annotations

import io
import math
from typing import Any, Protocol

import numpy as np

from ..base.types import Array
from ..errors import import_extra
from . import codecs
from .formats import ArrayLayout, Description, ImageError


class Stored(Protocol):
    """An encoded image, wherever it lies."""

    size: int

    def head(self, size: int) -> bytes: ...

    def gather(self, starts: Array, size: int) -> Array: ...


class InMemory:
    def __init__(self, data: bytes) -> None:
        self._data, self.size = data, len(data)

    def head(self, size: int) -> bytes:
        return self._data[:size]

    def gather(self, starts: Array, size: int) -> Array:
        data = np.frombuffer(self._data, np.uint8)
        return np.concatenate([data[start : start + size] for start in starts.tolist()])


def check_length(layout: ArrayLayout, stored: Stored) -> None:
    needed = layout.start + math.prod(layout.shape) * layout.dtype.itemsize
    if needed != stored.size:
        raise ImageError(f"holds a .npy array of {needed:,} bytes in {stored.size:,}")


def array_window(layout: ArrayLayout, stored: Stored, rows: slice, columns: slice) -> Array:
    """Reads no more than the window, unless the array is in Fortran's order."""
    height, width, channels = layout.shape
    pixel = channels * layout.dtype.itemsize
    if layout.fortran_order:
        data = stored.gather(np.array([layout.start]), height * width * pixel)
        image = data.view(layout.dtype).reshape(layout.shape, order="F")[rows, columns]
    else:
        down, across = range(height)[rows], range(width)[columns]
        starts = layout.start + (np.array(down, np.int64) * width + across.start) * pixel
        if not down or not across:
            data = np.empty(0, np.uint8)
        elif len(across) == width:
            data = stored.gather(starts[:1], len(down) * width * pixel)
        else:
            data = stored.gather(starts, len(across) * pixel)
        image = data.view(layout.dtype).reshape(len(down), len(across), channels)
    return np.ascontiguousarray(image, layout.dtype.newbyteorder("="))


def decode_exr(data: bytes, description: Description) -> Array:
    """The first part's channels: R, G, B and A, and then the others by name."""
    library = import_extra("OpenEXR", "OpenEXR", "exr", "Reading an EXR image")
    try:
        parts = library.File(io.BytesIO(data), separate_channels=True).parts
        # Damaged pixels raise nothing, and leave no parts.
        planes = {name: channel.pixels for name, channel in parts[0].channels.items()}
    except (RuntimeError, ValueError, IndexError):
        raise ImageError(
            "holds an EXR that cannot be decoded: it is damaged or cut short"
        ) from None
    shape = description.height, description.width
    if not planes or any(one.shape != shape or one.dtype.hasobject for one in planes.values()):
        raise ImageError("holds an EXR with deep or subsampled channels, which are not read")
    names = [*(name for name in "RGBA" if name in planes), *sorted(planes.keys() - set("RGBA"))]
    return np.stack([planes[name] for name in names], axis=2)


def decode_mask(data: bytes, description: Description) -> Array:
    """The numbers in the file. OpenCV would give a palette's colours, and stretch 2 bits to 8."""
    if description.kind != "palette":
        levels = codecs.decode(data, description, -1)
        stretched = 0 < description.bits < 8
        return levels // np.uint8(255 // (2**description.bits - 1)) if stretched else levels
    try:
        pillow: Any = import_extra("PIL.Image", "Pillow", "masks", "Reading a mask with a palette")
    except ImportError:
        if description.format == "PNG":  # the extension may have declined it for its damage
            codecs.decode(data, description, 1)
        raise
    try:
        opened = pillow.open(io.BytesIO(codecs.unturned(data, description)))
        has_its_size = opened.size == (description.width, description.height)
        image = np.array(opened, np.uint8) if has_its_size else None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's plugins raise all kinds
        raise ImageError(f"holds a {description.format} that cannot be decoded: {error}") from None
    if image is None or image.ndim != 2:
        raise ImageError(f"holds a {description.format} whose header contradicts its pixels")
    return image[..., None]
