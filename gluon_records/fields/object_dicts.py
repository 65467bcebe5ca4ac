"""Objects as the user's code has them: a dict for each image."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..base.frameworks import Framework, Undelivered, framework_of
from ..base.types import Allocator, Array
from ..images.outlines import Outlines, rasterise, rectangles_of_mask
from ..transforms.alignment import image_size
from ..transforms.course import SLACK, identities, limits_of
from .object_column import Objects

# The keys that have a row for each object, but for the masks.
_TYPES = {
    "boxes": np.float32,
    "labels": np.int64,
    "iscrowd": np.int64,
    "area": np.float32,
    "keypoints": np.float32,
}
_PER_OBJECT = (*_TYPES, "masks", "visibility")


class Target(Undelivered):
    """One image's dict. With the image's `size`, its boxes and masks are to get their types."""

    def __init__(
        self, values: Mapping[str, Any], size: Sequence[int] | None = None, box_format: str = "XYXY"
    ) -> None:
        self.values, self.size, self.box_format = values, size, box_format

    def delivered(self, framework: Framework) -> Any:
        return framework.wrap_objects(self.values, self.size, self.box_format)


def _in_format(corners: Array, box_format: str) -> Array:
    if box_format == "XYXY":
        return corners
    starts, sides = corners[:, :2], corners[:, 2:] - corners[:, :2]
    return np.hstack([starts + sides / 2 if box_format == "CXCYWH" else starts, sides])


def targets_of(columns: Sequence[Objects], empty: Allocator = np.empty) -> list[Target]:
    """Return a target for each image of the columns. All their masks lie in one block."""
    needed = sum(int(one.sizes[one.slots].prod(axis=1).sum()) for one in columns if one.outlines)
    # Rounded up, so that the next batch, which has other objects, can use the block again.
    block = empty((1 << needed.bit_length(),), np.dtype(np.uint8))
    targets = []
    for column in columns:
        is_typed, box_format, mask_type = column.style
        values = {**column.values, "boxes": _in_format(column.values["boxes"], box_format)}
        values = {key: array.astype(_TYPES[key]) for key, array in values.items()}
        starts = column.slots.searchsorted(np.arange(len(column.sizes) + 1)).tolist()
        for slot, (width, height) in enumerate(column.sizes.tolist()):
            own = slice(starts[slot], starts[slot + 1])
            target = {key: array[own] for key, array in values.items()}
            if column.outlines:
                shape = own.stop - own.start, height, width
                masks, block = np.split(block, [math.prod(shape)])
                rasterise(column.outlines.select(own), column.limits[slot], masks.reshape(shape))
                target["masks"] = masks.reshape(shape).astype(mask_type, copy=False)
            target.update(column.others[slot])
            if column.matrices is not None:
                target["matrix"] = column.matrices[slot].astype(np.float32)
            targets.append(Target(target, (width, height) if is_typed else None, box_format))
    return targets


def _as_numpy(value: Any) -> Array:
    return np.asarray(framework_of(value).unwrap(value))


def _check_counts(target: Mapping[str, Any]) -> None:
    count = len(target["boxes"])
    for key in _PER_OBJECT:
        if key in target and len(target[key]) != count:
            raise ValueError(
                f"Your code has left a target with {count} boxes and {len(target[key])} rows of "
                f"{key!r}. Drop an object from all its keys. FilterBoxes does that, and so does "
                "SanitizeBoundingBoxes if its labels_getter returns them all."
            )


def without_stale_matrix(target: Mapping[str, Any]) -> Mapping[str, Any]:
    """A geometric step of v2 leaves the matrix empty, since it cannot remove the key."""
    if getattr(target.get("matrix"), "shape", None) != (0, 3):
        return target
    return {key: value for key, value in target.items() if key != "matrix"}


def objects_in(target: Any, size: Array) -> Objects:
    """Return the column of one image, of that `size`, from what the user's code has made."""
    box_format = getattr(target.get("boxes"), "format", None) if isinstance(target, Mapping) else 0
    has_corners = box_format is None or getattr(box_format, "name", None) == "XYXY"
    if not (has_corners and "boxes" in target):
        raise ValueError(
            "Built-in steps move a dict whose 'boxes' are corners (XYXY), which your code has "
            "turned into something else. Put that code after the steps."
        )
    target = without_stale_matrix(target)
    _check_counts(target)
    values = {key: _as_numpy(target[key]) for key in _TYPES if key in target}
    values["boxes"] = values["boxes"].reshape(-1, 4)
    others = {key: target[key] for key in target if key not in (*values, "masks", "matrix")}
    for key, value in others.items():
        if type(value).__module__.startswith("torchvision.tv_tensors"):
            raise ValueError(
                f"Built-in steps would leave the target's key {key!r} behind. Add it after them."
            )
    slots, sizes = np.zeros(len(values["boxes"]), np.int64), size[None]
    outlines = _outlines_of(_as_numpy(target["masks"]), size) if "masks" in target else None
    matrices = _as_numpy(target["matrix"]).astype(float)[None] if "matrix" in target else None
    return Objects(slots, values, outlines, sizes, limits_of(0 * sizes, sizes), matrices, [others])


def _outlines_of(masks: Array, size: Array) -> Outlines:
    are_ones = masks == 1
    if masks.shape[:0:-1] != tuple(size) or not (are_ones | (masks == 0)).all():
        raise ValueError(
            f"Built-in steps move masks of ones and zeros in the size of the image, which is "
            f"{size[0]} x {size[1]}. Your code has made others, of shape {masks.shape}. Put that "
            "code after the steps."
        )
    rectangles = list(map(rectangles_of_mask, are_ones))
    counts = np.array(list(map(len, rectangles)), np.int64)
    points = np.concatenate([np.empty((0, 4, 2)), *rectangles]).reshape(-1, 2)
    return Outlines.of(points, np.full(counts.sum(), 4), counts, identities(len(masks)))


def split_for_function(target: Mapping[str, Any], framework: Framework, image: Any) -> Any:
    """Return it without the matrix, which would go stale, and with keypoints that v2 can move."""
    given = {key: value for key, value in target.items() if key != "matrix"}
    if "keypoints" in given and given["keypoints"].shape[-1] == 3:
        points, visibility = np.split(_as_numpy(given["keypoints"]), [2], axis=2)
        own = {"keypoints": points.copy(), "visibility": visibility[..., 0].copy()}
        given.update(framework.wrap_objects(own, image_size(image)))
    return given


def joined_after_function(result: Mapping[str, Any], image: Any) -> dict[str, Any]:
    """Return the dict that a function has returned beside `image`, with whole keypoints."""
    target = dict(result)
    _check_counts(target)
    if "keypoints" in target and "visibility" in target:
        framework = framework_of(target["keypoints"])
        points, visibility = _as_numpy(target["keypoints"]), _as_numpy(target.pop("visibility"))
        size = np.array(image_size(image))
        is_seen = ((points >= -SLACK) & (points <= size + SLACK)).all(axis=2) & (visibility > 0)
        joined = np.dstack([points, visibility]).astype(np.float32)
        own = {"keypoints": np.where(is_seen[..., None], joined, np.float32(0))}
        is_typed = hasattr(target["keypoints"], "canvas_size")
        target.update(framework.wrap_objects(own, size.tolist() if is_typed else None))
    return target
