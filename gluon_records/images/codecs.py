"""Decoding and encoding by OpenCV."""

from __future__ import annotations

import cv2
import numpy as np

from ..base.forking import between_forks
from ..base.types import Array
from .formats import (
    Description,
    ImageError,
    JpegWarning,
    NeedsDepth,
    Unsupported,
    recognise,
    without_png_text,
    without_tiff_orientation,
    without_tiff_premultiplying,
)
from .raw_pixels import unknown_format


def imdecode(data: Array, flags: int, kind: str = "an image") -> Array:
    try:
        image = between_forks(cv2.imdecode, data, flags)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError(f"there is not enough memory to decode {kind}") from None
        image = None
    if image is None:
        raise ImageError(f"holds {kind} that cannot be decoded: it is damaged or cut short")
    return image


def imencode(bgr: Array, extension: str, quality: int) -> bytes:
    options = {
        ".jpg": [cv2.IMWRITE_JPEG_QUALITY, quality],
        ".jpeg": [cv2.IMWRITE_JPEG_QUALITY, quality],
        ".png": [cv2.IMWRITE_PNG_COMPRESSION, min(quality, 9)],
    }.get(extension.lower(), [])
    done, encoded = between_forks(cv2.imencode, extension, bgr, options)
    if not done:
        raise ValueError(
            f"a {bgr.dtype} image of shape {bgr.shape} cannot be stored as {extension}"
        )
    return encoded.tobytes()


def _unsupported(kind: str) -> Unsupported:
    return Unsupported(f"holds {kind}, which OpenCV {cv2.__version__} cannot decode")


def _is_built_in(extension: str) -> bool:
    """OpenCV can be asked about a decoder only with a file, but each comes with its encoder."""
    return bool(between_forks(cv2.haveImageWriter, f"image{extension}"))


def decode_bgr(data: bytes, description: Description | None, flags: int) -> Array:
    """As `cv2.imdecode`, but with a TIFF's stored colours, and an error that says what is wrong."""
    if description is None:
        kind, extension = recognise(data) or ("", "")
    else:
        kind = f"a {description.format} {description.rarity}".rstrip()
        extension = f".{description.format.lower()}"
        if description.deep_planes and flags < 0:  # OpenCV would give uninitialised memory
            raise _unsupported("a TIFF of over 8 bits with a separate plane for each channel")
        if description.format == "TIFF":
            data = without_tiff_premultiplying(data)
        elif description.format == "PNG":
            data = without_png_text(data)
    try:
        return imdecode(np.frombuffer(data, np.uint8), flags, kind or "an image")
    except ImageError:
        if not kind:
            raise unknown_format(data) from None
        if (description and description.rarity) or not _is_built_in(extension):
            raise _unsupported(kind) from None
        raise


def unturned(data: bytes, description: Description) -> bytes:
    """OpenCV turns a TIFF as its tag says, whatever flags it is given."""
    turned = description.format == "TIFF" and description.orientation != 1
    return without_tiff_orientation(data) if turned else data


def with_flag(image: Array, flag: int) -> Array:
    """An array as OpenCV would decode it from a file."""
    if flag < 0:
        return image
    if image.dtype not in (np.uint8, np.uint16) or image.shape[2] not in (1, 3, 4):
        raise NeedsDepth(f"holds {image.shape[2]} channels of {image.dtype}")
    image = image[..., :3] if image.dtype == np.uint8 else (image[..., :3] >> 8).astype(np.uint8)
    if flag or image.shape[2] == 1:
        return image.repeat((1 + 2 * flag) // image.shape[2], axis=2)
    return (
        between_forks(cv2.cvtColor, image, cv2.COLOR_RGB2GRAY)[..., None]
        if image.size
        else image[..., :1]
    )


def decode(data: bytes, description: Description | None, flag: int, lenient: bool = False) -> Array:
    """HWC and RGB, as stored: no EXIF rotation."""
    flags = flag if flag < 0 else flag | cv2.IMREAD_IGNORE_ORIENTATION
    if description is None:
        image = decode_bgr(data, None, flags)
    else:
        if not description.complete:
            if not lenient:
                error = ImageError if description.rarity else JpegWarning
                raise error("holds a JPEG that is cut short: its end marker is missing")
            data += b"\xff\xd9"  # as libjpeg's own sources do; OpenCV's would give up
        data = unturned(data, description)
        try:
            image = decode_bgr(data, description, flags)
        except ImageError:
            # OpenCV reads some images only in their stored depth and channels.
            if flag < 0 or not (description.format == "TIFF" or description.rarity):
                raise
            return with_flag(decode(data, description._replace(orientation=1), -1), flag)
        if image.shape[:2] != (description.height, description.width):
            raise ImageError(f"holds a {description.format} whose header contradicts its pixels")
    image = image.reshape(*image.shape[:2], -1)
    if flag >= 0 and (image.dtype != np.uint8 or image.shape[2] != 1 + 2 * flag):
        raise NeedsDepth("holds an image that OpenCV can decode only with flag=-1")
    if image.shape[2] in (3, 4):
        code = cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
        if image.dtype in (np.uint8, np.uint16, np.float32):
            return between_forks(cv2.cvtColor, image, code, dst=image)
        return np.ascontiguousarray(image[..., [2, 1, 0, 3][: image.shape[2]]])
    return image
