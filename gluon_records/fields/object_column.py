"""The objects of some images, as arrays with a row for each, and how they follow the steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..base.types import Array
from ..images.outlines import Outlines
from ..transforms.course import Course, chained, inverses, limits_of, mapped, scalings
from ..transforms.tracks import Tracks
from .field import Tiles


class Style(NamedTuple):
    """The form of a target's boxes and masks."""

    is_typed: bool = True  # whether PyTorch gets them as `tv_tensors`
    box_format: str = "XYXY"  # or torchvision's "XYWH" or "CXCYWH"
    mask_type: Any = np.uint8


@dataclass(frozen=True)
class Objects:
    """The column of an `ObjectsField`. The objects are in the order of their images' `slots`.

    Attributes:
        values: By the target's key, an array with a row for each object.
        outlines: Theirs, if the targets are to have masks.
        sizes: Each image's (width, height).
        limits: For each image, those of the part in which masks are drawn, as in a `Course`.
        matrices: For each image, the 2 x 3 matrix from its annotation's pixels, if there is one.
        others: For each image, the keys that no step changes, such as `image_id`.
        style: How the user gets them.
    """

    slots: Array
    values: dict[str, Array]
    outlines: Outlines | None
    sizes: Array
    limits: Array
    matrices: Array | None
    others: Sequence[dict[str, Any]]
    style: Style = Style()  # noqa: RUF009  (it is immutable)

    def styled_by(self, steps: Sequence[Any]) -> Objects:
        """Return it in the style that torchvision's steps, among these, ask for."""
        style = self.style
        for step in steps:
            style = Style(
                style.is_typed and not step._leaves_plain_targets,
                step._box_format or style.box_format,
                step._type_for_masks or style.mask_type,
            )
        return replace(self, style=style)

    def _keeping(self, objects: Array | slice) -> Objects:
        values = {key: array[objects] for key, array in self.values.items()}
        outlines = self.outlines and self.outlines.select(objects)
        return replace(self, slots=self.slots[objects], values=values, outlines=outlines)

    def select(self, slots: slice) -> Objects:
        """Return those of some of the images. It shares its arrays."""
        own = self._keeping(slice(*self.slots.searchsorted([slots.start, slots.stop])))
        return replace(
            own,
            slots=own.slots - slots.start,
            sizes=self.sizes[slots],
            limits=self.limits[slots],
            matrices=None if self.matrices is None else self.matrices[slots],
            others=self.others[slots],
        )

    def _mapped(self, matrices: Array) -> Objects:
        """Return it with all but the boxes and the limits moved, by a matrix for each image."""
        own, values, outlines = matrices[self.slots], dict(self.values), self.outlines
        if "area" in values:
            values["area"] = values["area"] * np.abs(np.linalg.det(own[:, :, :2]))
        if "keypoints" in values:
            points, visibility = np.split(values["keypoints"], [2], axis=2)
            moved = np.where(visibility > 0, mapped(points, own), 0)
            values["keypoints"] = np.concatenate([moved, visibility], axis=2)
        if outlines:
            outlines = outlines._replace(matrices=chained(outlines.matrices, own))
        matrices_after = None if self.matrices is None else chained(self.matrices, matrices)
        return replace(self, values=values, outlines=outlines, matrices=matrices_after)

    def after(self, tracks: Tracks) -> Objects:
        """Return it after the steps that its boxes' `tracks` have gone through."""
        course = tracks.course
        assert course
        values = {**self.values, "boxes": tracks.boxes}
        if "area" in values:
            values["area"] = values["area"] * tracks.visibilities()
        if "keypoints" in values:
            values["keypoints"] = _swapped_and_cut(values["keypoints"], self.slots, course)
        limits = self.limits
        if self.outlines:
            limits = np.concatenate([limits, course.limits], axis=1)
            limits = chained(inverses(course.matrices), limits)
        moved = replace(self, values=values, sizes=tracks.sizes, limits=limits)
        # torchvision's detectors refuse a box without a width, and it shows nothing.
        corners = tracks.boxes.astype(np.float32)
        is_left = (corners[:, 2:] - corners[:, :2]).min(axis=1) > 0
        if not is_left.all():
            self._check_others_can_stay()
        return moved._mapped(course.matrices)._keeping(is_left)

    def _check_others_can_stay(self) -> None:
        """A key that the user's code has added may or may not have a value for each object."""
        for key, value in self.others[0].items() if len(self.others) == 1 else ():
            is_sequence = isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0
            if is_sequence and len(value) == len(self.slots):
                raise ValueError(
                    f"A step has dropped an object, and the target's key {key!r} may have a value "
                    "for each. Add that key after the built-in steps, and not before them."
                )

    def tiled(self, tiles: Tiles) -> Objects:
        """Return the objects of each canvas. Those of its first image give it its `image_id`."""
        moved = self._mapped(scalings(tiles.scales, tiles.corners))
        boxes = tiles.boxes(self.values["boxes"], self.slots)
        firsts = tiles.canvases.searchsorted(np.arange(len(tiles.sizes)))
        return replace(
            moved,
            slots=tiles.canvases[self.slots],
            values={**moved.values, "boxes": boxes},
            sizes=tiles.sizes,
            limits=limits_of(0 * tiles.sizes, tiles.sizes),
            matrices=None,
            others=[self.others[first] for first in firsts.tolist()],
        )


def _swapped_and_cut(keypoints: Array, slots: Array, course: Course) -> Array:
    """Return the keypoints in their new order, but not yet moved. One out of view is zeros."""
    keypoints = keypoints * course.sees(keypoints[..., :2], slots)[..., None]
    count = keypoints.shape[1]
    for mirrored, pairs in course.swaps if len(keypoints) else ():
        order = np.arange(count)
        for pair in pairs:
            if max(pair) >= count:
                raise ValueError(
                    f"keypoint_pairs has the pair {pair}, but an object has only {count} "
                    "keypoints. They are numbered from 0."
                )
            order[list(pair)] = pair[::-1]
        keypoints = np.where(mirrored[slots, None, None], keypoints[:, order], keypoints)
    return keypoints
