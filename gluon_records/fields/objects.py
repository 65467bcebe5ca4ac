"""The field of objects: their boxes, with their classes, masks and keypoints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.frameworks import Framework, framework_of
from ..base.types import Allocator, Array, one_of
from ..transforms.program import leaves, step_name, traits
from ..transforms.tracks import Tracks
from .field import Field, Movement, Steps, Tiles
from .object_column import Objects
from .object_dicts import (
    Target,
    joined_after_function,
    objects_in,
    split_for_function,
    targets_of,
    without_stale_matrix,
)

OPTIONAL_KEYS = "iscrowd", "area", "masks", "keypoints"


class ObjectsField(Field):
    """Its column is `Objects`, and so is one sample's value, until the user's code gets a dict.

    `keys` are those of `OPTIONAL_KEYS` that the dicts are to have.
    """

    name = plural = "objects"
    follows_image = has_boxes = True

    def __init__(self, keys: Sequence[str] = ()) -> None:
        listed = [keys] if isinstance(keys, str) else keys
        self.keys = frozenset(one_of("target_keys", key, OPTIONAL_KEYS) for key in listed)
        self.is_slow_to_stack = "masks" in self.keys

    def steps_beside(self, steps: Steps) -> Steps:
        for step in leaves(steps) if "keypoints" in self.keys else ():
            if traits(step)._lacks_keypoint_pairs:
                raise ValueError(
                    f"{step_name(step)} would leave a left hand's keypoint on what is now a right "
                    "hand. Use gluon_records' RandomFlipLeftRight or RandomFlipTopBottom with "
                    "keypoint_pairs=, such as [(1, 2), (3, 4)], or with () if none are to swap."
                )
        return super().steps_beside(steps)

    def tracks(self, column: Objects, sizes: Array) -> Tracks:
        return Tracks.of_boxes(column.values["boxes"], column.slots, sizes)

    def moved(self, column: Objects, movement: Movement) -> Objects:
        steps = movement.program.steps[movement.start : movement.stop]
        moved = column.after(movement.run(self.tracks(column, movement.sizes)))
        return moved.styled_by(steps)

    def tiled(self, column: Objects, tiles: Tiles) -> Objects:
        return column.tiled(tiles)

    def value_at(self, column: Objects, slot: int) -> Objects:
        return column.select(slice(slot, slot + 1))

    def column_of(self, value: Any, size: Array) -> Objects:
        return value if isinstance(value, Objects) else objects_in(value, size)

    def select(self, column: Objects, slots: slice) -> Objects:
        return column.select(slots)

    def for_user(self, value: Any, framework: Framework) -> Any:
        if not isinstance(value, Objects):
            return value
        (target,) = targets_of([value])
        return target.delivered(framework)

    def for_function(self, value: Any, framework: Framework, image: Any) -> Any:
        return split_for_function(value, framework, image) if _is_target(value) else value

    def after_function(self, result: Any, image: Any) -> Any:
        return joined_after_function(result, image) if _is_target(result) else result

    def has_places(self, result: Any, image: Any) -> bool:
        return isinstance(result, (Objects, Mapping)) or super().has_places(result, image)

    def collates_like(self, other: Field) -> bool:
        return isinstance(other, ObjectsField)

    def is_stackable(self, column: Objects) -> bool:
        return True

    def padded(self, column: Any, size: tuple[int, int]) -> Any:
        if isinstance(column, Objects):
            return replace(column, sizes=np.tile(size, (len(column.sizes), 1)))
        if not isinstance(column, Mapping):
            return column
        return {key: _padded(key, value, size) for key, value in column.items()}

    def stacked(self, column: Objects, empty: Allocator) -> list[Target]:
        return targets_of([column], empty)

    def listed(self, values: Sequence[Any], empty: Allocator) -> list[Target] | None:
        if not all(isinstance(value, (Objects, Mapping)) for value in values):
            return None
        ours = iter(targets_of([one for one in values if isinstance(one, Objects)], empty))
        return [
            next(ours) if isinstance(one, Objects) else Target(without_stale_matrix(one))
            for one in values
        ]

    def shape_remedy(self) -> str:
        """Only dicts are listed, so this is for a function that has made an array of one."""
        return "Have your function return each image's objects in a dict, and not as an array"


def _padded(key: str, value: Any, size: tuple[int, int]) -> Any:
    """Return a value of the user's dict of objects, with its type, for an image of that size."""
    if hasattr(value, "canvas_size"):  # one of torchvision's
        value = value.clone()
        value.canvas_size = size[::-1]
    if key != "masks" or getattr(value, "ndim", 0) != 3:
        return value
    framework = framework_of(value)
    masks = framework.unwrap(value)
    if masks.shape[1] > size[1] or masks.shape[2] > size[0]:
        raise ValueError(
            f"ragged='pad' pads a target's masks with its image, to {size[0]} x {size[1]}, but "
            f"your code has made masks of shape {masks.shape}. Keep them in the image's size."
        )
    padded = np.zeros((len(masks), size[1], size[0]), masks.dtype)
    padded[:, : masks.shape[1], : masks.shape[2]] = masks
    wrapped = framework.wrap(padded)
    return wrapped.as_subclass(type(value)) if framework.follows_torchvision else wrapped


def _is_target(value: Any) -> bool:
    """Whether the user's code has left it a dict of objects."""
    return isinstance(value, Mapping) and "boxes" in value
