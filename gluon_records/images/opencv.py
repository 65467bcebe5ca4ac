"""The executor for all that the extension does not do: other formats, and arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Callable

import cv2
import numpy as np

from ..base.types import Array
from .formats import Description, ImageError, NeedsDepth, without_tiff_orientation
from .plan import ANTIALIASED, CENTRED_NEAREST, Plan, Values
from .tones import apply_tones

Window = tuple[slice, slice]  # rows and columns

_RESIZABLE = tuple(map(np.dtype, (np.uint8, np.uint16, np.int16, np.float32, np.float64)))
_SAME_SIZE = {1: np.uint8, 2: np.int16, 4: np.int32, 8: np.float64}


def imdecode(data: Array, flags: int, kind: str = "an image") -> Array:
    try:
        image = cv2.imdecode(data, flags)
    except cv2.error:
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
    done, encoded = cv2.imencode(extension, bgr, options)
    if not done:
        raise ValueError(
            f"a {bgr.dtype} image of shape {bgr.shape} cannot be stored as {extension}"
        )
    return encoded.tobytes()


def unturned(data: bytes, description: Description) -> bytes:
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
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None] if image.size else image[..., :1]


def decode(data: bytes, description: Description | None, flag: int) -> Array:
    """HWC and RGB, as stored: no EXIF rotation."""
    flags = flag if flag < 0 else flag | cv2.IMREAD_IGNORE_ORIENTATION
    if description is None:
        try:
            image = imdecode(np.frombuffer(data, np.uint8), flags)
        except ImageError:
            raise ImageError(f"holds no known kind of image: it starts {data[:12]!r}") from None
    else:
        if not description.complete:
            raise ImageError("holds a JPEG that is cut short: its end marker is missing")
        data = unturned(data, description)
        try:
            image = imdecode(np.frombuffer(data, np.uint8), flags, f"a {description.format}")
        except ImageError:
            if flag < 0 or description.format != "TIFF":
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
            return cv2.cvtColor(image, code, dst=image)
        return np.ascontiguousarray(image[..., [2, 1, 0, 3][: image.shape[2]]])
    return image


def upright(image: Array, orientation: int) -> Array:
    """Turn stored pixels as EXIF says."""
    if orientation > 4:
        image = image.transpose(1, 0, 2)
    across, down = orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
    return np.ascontiguousarray(_flipped(image, across, down))


def _flipped(image: Array, across: int, down: int) -> Array:
    if across and image.dtype in _RESIZABLE and image.shape[2] <= 4 and image.size:
        # NumPy copies a reversed axis of pixels value by value.
        image, across = cv2.flip(image, 1).reshape(image.shape), False
    return image[:: -1 if down else 1, :: -1 if across else 1]


def _by_opencv(change: Callable[[Array], Array], image: Array) -> Array:
    """For any type and number of channels: some of OpenCV's filters stop at four."""
    if image.dtype not in _RESIZABLE:
        result = _by_opencv(change, image.astype(np.float32 if image.itemsize < 4 else np.float64))
        return (result if image.dtype.kind == "f" else result.round()).astype(image.dtype)
    groups = [np.atleast_3d(change(image[..., c : c + 4])) for c in range(0, image.shape[2], 4)]
    return np.dstack(groups) if len(groups) > 1 else groups[0]


def warped(image: Array, to_source: Array, nearest: bool) -> Array:
    """`to_source` is the affine map from each pixel of the result to its place in `image`."""
    size = image.shape[1], image.shape[0]
    flags = (cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
    return _by_opencv(lambda part: cv2.warpAffine(part, to_source, size, flags=flags), image)


def _antialiased_rows(image: Array, count: int) -> Array:
    """As native/src/antialias.c, along the first axis."""
    scale = len(image) / count
    radius, centres = max(scale, 1), (np.arange(count) + 0.5) * scale - 0.5
    reach = min(math.ceil(2 * radius), len(image))
    firsts = np.clip(np.floor(centres - radius).astype(int) + 1, 0, len(image) - reach)
    rows = firsts + np.arange(reach)[:, None]
    weights = np.maximum(0, 1 - np.abs(rows - centres) / radius).astype(np.float32)
    weights /= reduce(np.add, weights)
    return reduce(np.add, (image[at] * weight[:, None, None] for at, weight in zip(rows, weights)))


def resized(image: Array, width: int, height: int, interpolation: int) -> Array:
    if interpolation == CENTRED_NEAREST:
        for axis, count in enumerate((height, width)):
            image = image.take((2 * np.arange(count) + 1) * image.shape[axis] // (2 * count), axis)
        return image
    if interpolation != ANTIALIASED:
        return _by_opencv(
            lambda part: cv2.resize(part, (width, height), interpolation=interpolation), image
        )
    result = _antialiased_rows(_antialiased_rows(image, height).swapaxes(0, 1), width).swapaxes(
        0, 1
    )
    return np.array(result if image.dtype.kind == "f" else result + 0.5, image.dtype, order="C")


def window(start: Sequence[int], size: Sequence[int]) -> Window:
    return slice(start[1], start[1] + size[1]), slice(start[0], start[0] + size[0])


def carry_out(cut: Callable[[Window], Array], plan: Plan, slot: int) -> Array:
    """One image's part of the plan, on the HWC pixels that `cut` gives, or a view of them."""
    start, size, source_flip, scaled, keep_start, keep, flip, margin, full = plan.axes(slot)
    if scaled == size and not any(source_flip):
        image = cut(window([start[0] + keep_start[0], start[1] + keep_start[1]], keep))
    else:
        image = _flipped(cut(window(start, size)), *source_flip)
        if scaled != size:
            image = resized(image, scaled[0], scaled[1], int(plan.interpolation[slot]))
        image = image[window(keep_start, keep)]
    image = _flipped(image, *flip)
    if keep != full:
        padded = np.full((full[1], full[0], image.shape[2]), plan.fill, image.dtype)
        padded[window(margin, keep)] = image
        image = padded
    return apply_tones(image, plan.tones[slot])


def store(levels: Array, values: Values, out: Array) -> None:
    """Write an HWC uint8 image to `out`, through the table and in the layout of `values`."""
    target = out.transpose(1, 2, 0) if values.planar else out
    if values.table is None:
        target[...] = levels
        return
    # A look-up only copies bits, so a type that OpenCV knows can stand in for any of its size.
    bits = _SAME_SIZE[out.itemsize]
    for channel, table in enumerate(values.table.view(bits)):
        plane = cv2.extractChannel(levels, channel)
        target.view(bits)[..., channel] = cv2.LUT(plane, table)
