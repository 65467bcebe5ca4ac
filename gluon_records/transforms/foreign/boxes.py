"""torchvision's v2 transforms that need boxes, by the name of their class."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..box_steps import BoxStep
from ..course import SLACK
from ..iou_crop import RandomIoUCrop
from ..program import StepContext
from ..steps import Step
from ..tracks import Tracks
from .forms import Form, require
from .torchvision import Translator


def _limits(tracks: Tracks) -> Any:
    """Return the most that each value of each box may be."""
    return np.tile(tracks.sizes[tracks.slots], 2)


class Clamp(BoxStep):
    """Clips the boxes to the image. Only stored ones, which no step has moved, reach beyond it."""

    def _move_boxes(self, tracks: Tracks, context: StepContext) -> Tracks:
        return tracks._replace(boxes=tracks.boxes.clip(0, _limits(tracks)))


class Sanitize(Clamp):
    """Drops the objects whose boxes are too small, or reach beyond the image."""

    def __init__(self, min_size: float, min_area: float) -> None:
        self._min_size, self._min_area = float(min_size), float(min_area)

    def _move_boxes(self, tracks: Tracks, context: StepContext) -> Tracks:
        # Stored fractions are not exact, so a box right at a limit gets the benefit of the doubt.
        clipped = super()._move_boxes(tracks, context)
        strays = (np.abs(clipped.boxes - tracks.boxes) > SLACK).any(axis=1)
        widths, heights = (clipped.boxes[:, 2:] - clipped.boxes[:, :2]).T + SLACK
        is_thin = np.minimum(widths, heights) < self._min_size
        return clipped.without(strays | is_thin | (widths * heights < self._min_area))


def _iou_crop(step: Any, form: Form) -> tuple[Step, Form]:
    scales, ratios = (
        (step.min_scale, step.max_scale),
        (step.min_aspect_ratio, step.max_aspect_ratio),
    )
    return RandomIoUCrop(*scales, *ratios, step.options, step.trials), form


def _sanitize(step: Any, form: Form) -> tuple[Step, Form]:
    """Its `labels_getter` names what is to go with a box. Here, all of the object does."""
    return Sanitize(step.min_size, getattr(step, "min_area", 1)), form


def _clamp(step: Any, form: Form) -> tuple[Step, Form]:
    mode = getattr(step, "clamping_mode", "auto")
    require(mode in ("auto", "soft", "hard", None))
    return Clamp() if mode else Step(), form


def _convert(step: Any, form: Form) -> tuple[Step, Form]:
    box_format = getattr(step.format, "name", step.format).upper()
    require(box_format in ("XYXY", "XYWH", "CXCYWH"))
    return Step()._with(_box_format=box_format), form


TRANSLATORS: dict[str, Translator] = {
    "RandomIoUCrop": _iou_crop,
    "SanitizeBoundingBoxes": _sanitize,
    "ClampBoundingBoxes": _clamp,
    "ConvertBoundingBoxFormat": _convert,
}
