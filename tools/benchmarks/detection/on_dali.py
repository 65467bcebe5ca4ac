"""SSD's recipes and the segmentation preset in NVIDIA DALI on the CPU.

Each draws its window first, and then decodes, resizes and colours only the image's part in it.
Sizes and places are (x, y).
"""

from __future__ import annotations

from typing import Any

from nvidia import dali
from nvidia.dali import fn, types

from ..peers.dali import DECODING
from ..recipes import MEAN, STD
from .rows import FILL, IGNORED, SHORT_SIDES, Batch, Epochs, Job

_NORMALISED = {"mean": [255 * one for one in MEAN], "std": [255 * one for one in STD]}
_THRESHOLDS = [0, 0.1, 0.3, 0.5, 0.7, 0.9]


def _whole(values: Any) -> Any:
    return fn.cast(values, dtype=types.INT32)


def _size_of(encoded: Any) -> Any:
    shape = fn.peek_image_shape(encoded, dtype=types.FLOAT, adjust_orientation=False)
    return fn.stack(shape[1], shape[0])


class _Window:
    """A rectangle in an image's pixels, which may reach beyond it, and becomes `size` square."""

    def __init__(self, image_size: Any, start: Any, sides: Any, size: int) -> None:
        first = dali.math.clamp(dali.math.floor(start), 0.0, image_size - 1)
        last = dali.math.clamp(dali.math.floor(start + sides), first + 1, image_size)
        scale = size / sides
        self._first, self._sides, self._size = _whole(first), _whole(last - first), size
        self._resized = dali.math.clamp((last - first) * scale, 1.0, float(size))
        self._margin = _whole(dali.math.max(first - start, 0.0) * scale)

    def visible_part(self, encoded: Any, output_type: Any = types.RGB, **resizing: Any) -> Any:
        decoding = {**DECODING, "output_type": output_type}
        part = fn.decoders.image_slice(encoded, start=self._first, shape=self._sides, **decoding)
        return fn.resize(part, resize_x=self._resized[0], resize_y=self._resized[1], **resizing)

    def padded(self, part: Any, fill: Any) -> Any:
        shape = [self._size] * 2
        return fn.slice(
            part, start=-self._margin, shape=shape, out_of_bounds_policy="pad", fill_values=fill
        )


def _sometimes(low: float, high: float, otherwise: float) -> Any:
    return otherwise + fn.random.coin_flip() * (fn.random.uniform(range=[low, high]) - otherwise)


def _distorted(image: Any, most_hue: float) -> Any:
    return fn.color_twist(
        image,
        brightness=_sometimes(0.875, 1.125, 1),
        contrast=_sometimes(0.5, 1.5, 1),
        saturation=_sometimes(0.5, 1.5, 1),
        hue=_sometimes(-most_hue, most_hue, 0),
    )


def _ssd(job: Job) -> tuple[Any, ...]:
    for_gluon = job.row == "gluon-ssd"
    encoded, boxes, labels = fn.readers.coco(
        file_root=str(job.files.images),
        annotations_file=str(job.files.coco),
        ratio=True,
        ltrb=True,
        shuffle_after_epoch=True,
        name="reader",
    )
    zoom, place = _sometimes(1, 4, 1), fn.random.uniform(range=[0, 1], shape=[2])
    boxes = fn.bbox_paste(boxes, ratio=zoom, paste_x=place[0], paste_y=place[1], ltrb=True)
    start, sides, boxes, labels = fn.random_bbox_crop(
        boxes,
        labels,
        aspect_ratio=[0.5, 2],
        thresholds=_THRESHOLDS,
        scaling=[0.3, 1],
        bbox_layout="xyXY",
        num_attempts=50 if for_gluon else 40,
        all_boxes_above_threshold=for_gluon,
    )
    size = _size_of(encoded)
    window = _Window(
        size, (start * zoom - place * (zoom - 1)) * size, sides * zoom * size, job.size
    )
    part = _distorted(
        window.visible_part(encoded, antialias=not for_gluon), most_hue=180 if for_gluon else 18
    )
    mirror = fn.random.coin_flip()
    scaling = _NORMALISED if for_gluon else {"std": [255.0]}
    image = fn.crop_mirror_normalize(window.padded(part, FILL), mirror=mirror, **scaling)
    return image, fn.bb_flip(boxes, horizontal=mirror, ltrb=True) * job.size, labels


def _segmentation(job: Job) -> tuple[Any, ...]:
    def read(folder: Any, **name: str) -> Any:
        paths = sorted(map(str, folder.iterdir()))
        return fn.readers.file(files=paths, shuffle_after_epoch=True, **name)[0]  # all in one order

    encoded, encoded_mask = read(job.files.images, name="reader"), read(job.files.masks)
    size = _size_of(encoded)
    side = fn.reductions.min(size) * job.size / fn.random.uniform(range=SHORT_SIDES)
    start = fn.random.uniform(range=[0, 1], shape=[2]) * dali.math.max(size - side, 0.0)
    window = _Window(size, start, side, job.size)
    image = window.padded(window.visible_part(encoded), 0)
    nearest = {"interp_type": types.INTERP_NN, "antialias": False}
    mask = window.padded(window.visible_part(encoded_mask, types.GRAY, **nearest), IGNORED)
    mirror = fn.random.coin_flip()
    mask = fn.cast(fn.flip(mask, horizontal=mirror), dtype=types.INT64)
    return fn.crop_mirror_normalize(image, mirror=mirror, **_NORMALISED), fn.squeeze(mask, axes=2)


def epochs(job: Job) -> Epochs:
    has_masks = job.row == "segmentation"
    pipeline = dali.Pipeline(job.batch_size, job.workers, device_id=None, exec_dynamic=True)
    with pipeline:
        pipeline.set_outputs(*(_segmentation(job) if has_masks else _ssd(job)))
    pipeline.build()
    steps = -(-pipeline.epoch_size("reader") // job.batch_size)

    def batch() -> Batch:
        images, targets, *_ = pipeline.run()
        if has_masks:
            return Batch(images, masks=targets[0])
        return Batch(images, [shape[0] for shape in targets.shape()])

    return lambda: (batch() for _ in range(steps))
