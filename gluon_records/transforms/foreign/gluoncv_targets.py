"""What GluonCV's default transforms give beside the image and its boxes.

Each is a function of the whole sample, which follows the fused steps. Targets for anchors are
made by the transform's own generator, which these call as the transform would.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ...base.frameworks import framework_of
from ...base.types import Array
from ..program import StepContext, Transform


def _ndarray(values: Any, image: Any) -> Any:
    """Return the values as float32, in the kind of array that the image is."""
    return framework_of(image).wrap(np.array(values, np.float32))


def _for_generator(boxes: Array) -> Array:
    """Return the boxes without any filler, or else one outside the image, which matches nothing.

    MXNet has no empty arrays. A filler will not do: it has no size, of which GluonCV's generators
    take the logarithm, and an expansion can move it into the image.
    """
    is_filler = (boxes[:, 4] < 0) & (boxes[:, :2] >= boxes[:, 2:4]).any(axis=1)
    if not is_filler.all():
        return boxes[~is_filler]
    outside = np.full((1, boxes.shape[1]), -1, boxes.dtype)
    outside[:, :2] = -2
    return outside


class Targets:
    """The base of those for anchors. It has a copy of the transform, which makes the generator."""

    def __init__(self, transform: Any) -> None:
        self._transform = copy.copy(transform)
        self.__name__ = f"{type(transform).__name__}'s targets"


class SSDTargets(Targets):
    """Gives the image, and each anchor's class and offsets."""

    def __call__(self, image: Any, boxes: Array) -> tuple[Any, ...]:
        ssd, rows = self._transform, _for_generator(boxes)[None]
        corners, ids = _ndarray(rows[..., :4], image), _ndarray(rows[..., 4:5], image)
        classes, offsets, _ = ssd._target_generator(ssd._anchors, None, corners, ids)
        return image, classes[0], offsets[0]


class YOLOTargets(Targets):
    """Gives the image, five targets for each anchor, and the boxes' corners."""

    def __call__(self, image: Any, boxes: Array) -> tuple[Any, ...]:
        yolo, rows = self._transform, _for_generator(boxes)[None]
        corners, ids = _ndarray(rows[..., :4], image), _ndarray(rows[..., 4:5], image)
        shares = _ndarray(rows[..., -1:], image) if yolo._mixup else None
        network = yolo._fake_x, yolo._feat_maps, yolo._anchors, yolo._offsets
        targets = yolo._target_generator(*network, corners, ids, shares)
        return image, *(target[0] for target in targets), corners[0]


class RPNTargets(Targets):
    """Gives the image, the boxes, and lists of classes, offsets and masks, by feature map."""

    def __call__(self, image: Any, boxes: Array) -> tuple[Any, ...]:
        rows, (_, height, width) = _for_generator(boxes), image.shape
        grids = self._anchor_grids(image.shape)
        anchors = _ndarray(np.vstack([grid.reshape(-1, 4) for grid in grids]), image)
        corners = _ndarray(rows[:, :4], image)
        targets = self._transform._target_generator(corners, anchors, width, height)
        by_grid = (_by_grid(target, grids) for target in targets)
        return image, boxes if len(boxes) else rows, *by_grid

    def _anchor_grids(self, shape: tuple[int, ...]) -> list[Array]:
        """Return each feature map's anchors for an image of that shape, as (rows, columns, -1)."""
        rcnn = self._transform
        both, grids = (rcnn._anchors, rcnn._feat_sym), []
        for anchors, features in zip(*both) if rcnn._multi_stage else [both]:
            _, (map_shape, *_), _ = features.infer_shape(data=(1, *shape))
            grids.append(anchors[0, 0, : map_shape[2], : map_shape[3]].asnumpy())
        return grids


def _by_grid(target: Any, grids: list[Array]) -> list[Any]:
    """Return a target that has a row for each anchor, cut and shaped as the grids are."""
    parts, start = [], 0
    for grid in grids:
        stop = start + grid.size // 4
        parts.append(target[start:stop].reshape(*grid.shape[:2], -1))
        start = stop
    return parts


class WithScale(Transform):
    """Gives the image, the boxes, and the stored height over the image's."""

    _stored_height: int

    def _bind(self, context: StepContext) -> Transform:
        assert context.program.sizes is not None
        return self._with(_stored_height=int(context.program.sizes[0, 1]))

    def __call__(self, image: Any, *labels: Any) -> Any:
        return image, *labels, _ndarray([self._stored_height / image.shape[1]], image)
