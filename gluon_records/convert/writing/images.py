"""From an image in any of Python's forms to the bytes that are stored."""

from __future__ import annotations

import io
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...base.types import Array
from ...images.encoded import MAX_PIXELS
from ...images.formats import ImageError, describe
from ..encoding import check, without_loss
from ..lists.finder import check_size, read_file

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_ARRAY_MODES = ("I", "F", "I;16B", "I;16L")
_MOST_CHANNELS = 4  # of an image whose layout can be told from its shape


class StoredImage(NamedTuple):
    data: bytes
    source: str | None = None  # the file that it was read from


def _holds_a_file(array: Array) -> bool:
    """Whether it is encoded bytes. Older versions of `cv2.imencode` return those as a column."""
    if array.dtype != np.uint8 or array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        return False
    if array.ndim == 1:
        return True
    try:
        return describe(array.tobytes()) is not None
    except ImageError:  # a column of pixels that merely starts like a file
        return False


def _from_array(pixels: Array) -> bytes:
    if _holds_a_file(pixels):
        return pixels.tobytes()
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise ImageError(f"has the shape {pixels.shape}: give (height, width, channels)")
    if pixels.dtype.kind not in "uif":
        raise ImageError(f"has the type {pixels.dtype}: give numbers, usually as uint8")
    pixels = np.atleast_3d(pixels)
    if pixels.shape[0] <= _MOST_CHANNELS < pixels.shape[2]:
        raise ImageError(f"has the shape {pixels.shape}: give an array with its channels last")
    return without_loss(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")))


def _from_torch(tensor: Any) -> bytes:
    """PyTorch has the channels first, unless the shape shows otherwise."""
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    pixels = tensor.detach().cpu().numpy()
    has_channels_last = pixels.ndim != 3 or pixels.shape[2] <= _MOST_CHANNELS < pixels.shape[0]
    return _from_array(pixels if has_channels_last else pixels.transpose(1, 2, 0))


def _from_pillow(image: Any) -> bytes:
    if image.mode in _ARRAY_MODES:
        return _from_array(np.asarray(image))
    if image.mode not in (*_PNG_MODES, "CMYK"):
        raise ImageError(f"has Pillow's mode {image.mode}: give image.convert('RGB')")
    buffer = io.BytesIO()
    if image.mode == "CMYK":
        image.save(buffer, "TIFF", compression="tiff_adobe_deflate")
    else:  # the EXIF data says which way is up
        image.save(buffer, "PNG", compress_level=3, exif=image.info.get("exif"))
    return buffer.getvalue()


def _is_a(value: object, module: str, name: str) -> bool:
    """A library that was never imported has made no objects."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _encoded(image: Any) -> StoredImage:
    if isinstance(image, (bytes, bytearray, memoryview)):
        return StoredImage(bytes(image))
    if isinstance(image, io.BytesIO):
        return StoredImage(image.getvalue())
    if isinstance(image, (str, os.PathLike)):
        path = Path(os.fsdecode(image))
        return StoredImage(read_file(path), path.as_posix())
    if _is_a(image, "PIL.Image", "Image"):
        return StoredImage(_from_pillow(image))
    if _is_a(image, "torch", "Tensor"):
        return StoredImage(_from_torch(image))
    if hasattr(image, "asnumpy"):
        return StoredImage(_from_array(image.asnumpy()))
    if hasattr(image, "__array__"):
        return StoredImage(_from_array(np.asarray(image)))
    raise TypeError(
        f"the image is of type {type(image).__name__}. Give encoded bytes, a path, a Pillow image, "
        "an array or a tensor."
    )


def stored_image(image: Any) -> StoredImage:
    """Return the bytes to store, which passed the checks of `pack`, or raise `ImageError`."""
    stored = _encoded(image)
    check_size(len(stored.data))
    check(stored.data, MAX_PIXELS, None)
    return stored
