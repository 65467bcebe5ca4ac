"""Making any image visible, and drawing its mask, its boxes or its annotation on it."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from ...base.types import Array
from ...images.outlines import Outlines, rasterise, rectangles_of_runs
from ...images.resampling import resized
from ...native.structs import Filter
from ...records.annotation import Annotation
from .lettering import FONT

CROWD_COLOUR, KEYPOINT_COLOUR = (160, 160, 160), (255, 255, 255)
_FRACTION_BITS = 4  # OpenCV draws at fixed-point positions
_FARTHEST = 1 << 14  # pixels; it takes those as int32


def visible(image: Array) -> Array:
    """As 8-bit RGB. A deeper image is stretched from its 1st percentile to its 99th."""
    image = image[..., :3] if image.shape[2] >= 3 else image[..., :1].repeat(3, axis=2)
    if image.dtype == np.uint8:
        return image
    values = image.astype(np.float64)
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [1, 99]) if finite.size else (0, 1)
    with np.errstate(all="ignore"):
        return np.nan_to_num((values - low) / (high - low or 1) * 255).clip(0, 255).astype(np.uint8)


def fitted(image: Array, edge: int) -> Array:
    """Return a new picture of an 8-bit image, whose longer side has `edge` pixels."""
    scale = edge / max(image.shape[:2])
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_NEAREST
    return cv2.resize(image, (width, height), interpolation=method)


def _colours(classes: Array) -> Array:
    """Neighbouring numbers get hues far apart."""
    hues = (np.nan_to_num(np.atleast_2d(classes).astype(float)) % 1e6 * 0.618034 % 1 * 180).astype(
        np.uint8
    )
    full = np.full_like(hues, 255)
    return cv2.cvtColor(np.dstack([hues, full, full]), cv2.COLOR_HSV2RGB)


def draw_mask(picture: Array, mask: Array) -> None:
    """Class 0 is left clear. A mask of colours keeps its own."""
    mask = resized(np.atleast_3d(mask), picture.shape[1], picture.shape[0], Filter.CENTRED_NEAREST)
    colours = visible(mask) if mask.shape[2] >= 3 else _colours(mask[..., 0])
    marked = mask[..., :3].any(axis=2)
    picture[marked] = picture[marked] // 2 + colours[marked] // 2


def draw_object_masks(picture: Array, masks: Array, classes: Array) -> None:
    """Each object's mask gets the colour of its class."""
    for mask, number in zip(masks, classes):
        ones = (mask > 0.5).astype(np.uint8)[..., None]
        marked = resized(ones, picture.shape[1], picture.shape[0], Filter.CENTRED_NEAREST)
        marked = marked[..., 0] > 0
        picture[marked] = picture[marked] // 2 + _colours(number)[0, 0] // 2


def draw_boxes(picture: Array, boxes: Array, scale: float, captions: list[str]) -> None:
    last = np.tile(picture.shape[1::-1], 2) - 1
    for box, text in zip(boxes, captions):
        left, top, right, bottom = (box[:4] * scale).astype(int).clip(0, last).tolist()
        colour = _colours(box[4])[0, 0].tolist()
        cv2.rectangle(picture, (left, top), (right, bottom), colour)
        cv2.putText(picture, text, (left + 2, top + 11), *FONT, colour, 1, cv2.LINE_AA)


def draw_annotation(picture: Array, annotation: Annotation) -> None:
    """Draw what the label's boxes leave out: outlines, crowds and keypoints."""
    size, objects = np.array(picture.shape[1::-1]), annotation.objects
    matrix = annotation.to_image * size[:, None]
    points = _fixed_point(annotation.in_image(annotation.points) * size)
    polygons = iter(np.split(points, annotation.polygon_sizes.cumsum(dtype=np.int64)))
    runs = np.split(annotation.runs, objects["run_count"].cumsum(dtype=np.int64))
    boxes = annotation.boxes_in_image() * np.tile(size - 1, 2)
    for one, own_runs, box in zip(objects, runs, boxes.round().astype(int).tolist()):
        colour = CROWD_COLOUR if one["is_crowd"] else _colours(one["class"])[0, 0].tolist()
        own_polygons = [next(polygons) for _ in range(one["polygon_count"])]
        if own_polygons := [polygon for polygon in own_polygons if len(polygon)]:
            cv2.polylines(picture, own_polygons, True, colour, 1, cv2.LINE_AA, _FRACTION_BITS)
        if len(own_runs):
            _tint(picture, rectangles_of_runs(own_runs, annotation.size[1]), matrix, colour)
        if one["is_crowd"]:
            cv2.rectangle(picture, box[:2], box[2:], colour)
    keypoints = annotation.keypoints.reshape(-1, 3)
    draw_keypoints(picture, annotation.in_image(keypoints[:, :2]) * size, keypoints[:, 2])


def draw_keypoints(picture: Array, points: Array, visibilities: Array) -> None:
    """Draw those that COCO's visibility says are labelled."""
    is_labelled = visibilities > 0
    places = _fixed_point(points[is_labelled])
    for place, visibility in zip(places.tolist(), visibilities[is_labelled].tolist()):
        thickness = cv2.FILLED if visibility > 1 else 1  # a hidden one is hollow
        radius = 2 << _FRACTION_BITS
        cv2.circle(picture, place, radius, KEYPOINT_COLOUR, thickness, cv2.LINE_8, _FRACTION_BITS)


def _fixed_point(points: Array) -> Array:
    """OpenCV counts from the centre of the first pixel, and annotations from its corner."""
    return ((points - 0.5).clip(-_FARTHEST, _FARTHEST) * (1 << _FRACTION_BITS)).astype(np.int32)


def _tint(picture: Array, rectangles: Array, matrix: Array, colour: Sequence[int]) -> None:
    sizes, counts = np.full(len(rectangles), 4), np.array([len(rectangles)])
    outlines = Outlines.of(rectangles.reshape(-1, 2), sizes, counts, matrix[None])
    masks = np.empty((1, *picture.shape[:2]), np.uint8)
    rasterise(outlines, np.empty((0, 3)), masks)
    marked = masks[0] > 0
    picture[marked] = picture[marked] // 2 + np.array(colour, np.uint8) // 2
