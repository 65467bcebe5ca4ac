"""Running one stage's steps on a sample's image and on its target."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..base.frameworks import framework_of
from ..base.types import Array
from ..transforms.boxes import moved_boxes
from ..transforms.chain import ImageInProgress
from ..transforms.targets import STAY, image_size, movers
from .pipeline import Pipeline
from .rows import ImageRows


class StageRun:
    def __init__(self, pipeline: Pipeline, number: int, stream: Array) -> None:
        self._pipeline, self._number, self._stream = pipeline, number, stream

    def image(self, value: Any, steps: tuple[Any, ...], rows: ImageRows | None) -> ImageInProgress:
        """`rows` is where `value` has just come from, with some of the steps done."""
        done, planar = (rows.fused, rows.planar) if rows else (0, None)
        image = ImageInProgress(value, self._pipeline.framework, planar)
        return image.run(steps[done:], self._number + done, self._stream)

    def target(
        self,
        items: list[Any],
        steps: tuple[Any, ...],
        size: Array | None,
        rows: ImageRows | None,
        for_user: bool,
    ) -> Any:
        kind, value = self._pipeline.target, items[1]
        if rows is None and all(step is STAY for step in steps):
            return value
        if size is None:
            size = np.array(image_size(items[0]))
            if kind != "boxes" and movers(steps) and image_size(value) != tuple(size):
                raise ValueError(
                    f"the image has the size {tuple(size.tolist())} and its target "
                    f"{image_size(value)}, so they cannot be moved together. Keep them at one size."
                )
        if kind == "boxes":
            boxes = np.asarray(framework_of(value).unwrap(value))
            if boxes.ndim != 2 or boxes.shape[1] < 4:
                raise ValueError(f"boxes must have the shape (n, 4 or more), not {boxes.shape}")
            return moved_boxes([boxes], size[None], steps, self._number, self._stream)[0]
        target = self.image(value, steps, rows)
        if kind == "mask" and rows and target.value.shape[2] == 1:
            target.value = target.value[..., 0]
        return target.given() if for_user else target.value
