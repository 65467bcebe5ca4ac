"""Finishing a batch that is mixed: the images that rendering has left, and the labels."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..base.types import Array
from ..images.mixing import Mix
from ..transforms.mixup import Mixup
from ..transforms.program import traits
from .pipeline import Pipeline

_NEEDS = "mix= needs one image and one class number in each sample"


def check_mixable(mixup: Any, pipeline: Pipeline, batchify: Any) -> None:
    if not isinstance(mixup, Mixup):
        raise TypeError(f"mix must be a gluon_records.transforms.Mixup, not {mixup!r}")
    if batchify is not None:
        raise ValueError("mix= stacks the samples itself. Leave out batchify_fn or collate_fn.")
    for part in pipeline.parts or [pipeline]:
        if any(traits(step)._makes_views for step in part.steps):
            raise ValueError(
                f"{_NEEDS}, and MultiView makes several images. Leave one of them out."
            )
        if part.names_last and part.naming and part.naming.label_key is None:
            raise ValueError(f'{_NEEDS}. Give as_dict a key for it, such as labels="label".')
        may_drop_fields = any(stage.whole for stage in part.stages)
        for field in () if may_drop_fields else part.followers.values():
            raise ValueError(f"{_NEEDS}, and cannot mix {field.plural}. Leave it out.")


def _classes(labels: Array, count: int, name: Callable[[int], str]) -> Array:
    if labels.size != len(labels) or labels.dtype.kind not in "biuf":
        raise ValueError(
            f"{_NEEDS}, but the label of {name(0)} is a vector, a mask or text, of shape "
            f"{labels.shape[1:]}. If its first value is the class, use label='class'."
        )
    labels = labels.ravel()
    for position in np.flatnonzero(
        ~((labels >= 0) & (labels < count) & (labels % 1 == 0))
    ).tolist():
        raise ValueError(
            f"{name(position)} has the label {labels[position]:g}, but Mixup needs whole numbers "
            f"from 0 to {count - 1}. Correct the label, or num_classes."
        )
    return labels.astype(np.int64)


def mixed_batch(
    mixup: Mixup,
    mix: Mix | None,
    batch: Any,
    *,
    are_images_mixed: bool,
    planar: bool | None,
    name: Callable[[int], str],
) -> list[Any]:
    """Return [images, targets]. `planar` is None where the user's code has made the images."""
    pair = isinstance(batch, list) and len(batch) == 2
    if not (pair and isinstance(batch[0], np.ndarray) and batch[0].ndim in (3, 4)):
        raise ValueError(f"{_NEEDS}. Make the dataset give (image, label), as {name(0)} is not.")
    images, classes = batch[0], _classes(np.asarray(batch[1]), mixup._num_classes, name)
    if mixup._blends and images.dtype.kind != "f":
        raise ValueError(f"Mixup blends floats, not {images.dtype}. End the steps with ToTensor().")
    share = 1.0
    if mix:
        pixels = images if images.ndim == 4 else images[..., None]
        planar = pixels.shape[1] < pixels.shape[3] if planar is None else planar
        pixels = pixels.transpose(0, 2, 3, 1) if planar else pixels
        if not are_images_mixed:
            mix.apply(pixels)
        share = mix.real_share(*pixels.shape[2:0:-1])
    return [images, mixup._targets(classes, share)]
