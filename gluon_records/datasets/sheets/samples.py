"""Making a sheet of a dataset's samples, as its transforms leave them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...base.types import Array, whole_number
from ...engine.partners import has_mosaic
from ...engine.pipeline import Pipeline
from ...records.checks import spread
from ...sources.tar.source import TarSource
from ...transforms.program import leaves, traits
from .lettering import PAPER
from .levels import Conversions, as_array, images_in, restored
from .overlays import fitted
from .sheet import GAP, Sheet, Tile
from .targets import (
    described,
    described_label,
    is_numeric,
    mark_boxes,
    mark_mask,
    mark_objects,
)

_EDGE = 224
_LABEL_KEYS = ("label", "labels", "target")  # in a dict that the user's function has made
_LONGEST_VALUE = 300  # characters of one that is no text


class KeptSamples(list[Any]):
    """The samples of a view with `lazy=False`, and the conversions of each of their views."""

    conversions: list[Conversions]

    @classmethod
    def of(cls, view: Any, pipeline: Pipeline) -> KeptSamples:
        kept = cls(view)
        kept.conversions = _conversions(pipeline)
        return kept


def _conversions(pipeline: Pipeline) -> list[Conversions]:
    """Return those of each view. There is one if the samples have no views."""
    inner: Any = getattr(pipeline.source, "dataset", None)
    if pipeline.reads_images:
        earlier = [Conversions(is_known=pipeline.image_fields[0].decoding.flag >= 0)]
    elif isinstance(inner, KeptSamples):
        earlier = inner.conversions
    elif hasattr(inner, "_current_pipeline"):  # a subclass, which applies its `transform` itself
        own = [vars(inner)["transform"]] if vars(inner).get("transform") else []
        earlier = [
            one.after(own, view)._replace(is_known=False)
            for view, one in enumerate(_conversions(inner._current_pipeline()))
        ]
    else:
        earlier = [Conversions(is_known=False)]
    counts = [len(step._nested()) for step in pipeline.steps if traits(step)._makes_views]
    views = range(max([len(earlier), *counts]))
    return [earlier[view % len(earlier)].after(pipeline.steps, view) for view in views]


class _Parts(NamedTuple):
    """A sample taken apart. `target` is None if it has none."""

    images: list[Array]
    target: Any
    others: dict[str, Any]


def _parts(sample: Any, pipeline: Pipeline) -> _Parts:
    if not isinstance(sample, Mapping):
        image, *rest = sample if isinstance(sample, (tuple, list)) and sample else [sample]
        others = {f"item {number}": value for number, value in enumerate(rest[1:], 2)}
        return _Parts(images_in(image), rest[0] if rest else None, others)
    others, naming = dict(sample), pipeline.naming
    image_keys = [naming.image_key] if naming else []
    image_keys += [key for key, value in others.items() if images_in(value)]
    label_keys = [naming.label_key] if naming else _LABEL_KEYS
    image = next((others.pop(key) for key in image_keys if key in others), None)
    target = next((others.pop(key) for key in label_keys if key in others), None)
    return _Parts(images_in(image), target, others)


def _stored_fields(pipeline: Pipeline, index: int) -> dict[str, Any]:
    """Return those that the sample does not have itself, where it is known whose they are."""
    source = pipeline.source
    if not pipeline.reads_images or has_mosaic(pipeline):
        return {}
    in_sample = {*(pipeline.naming.stored_fields if pipeline.naming else ())}
    if isinstance(source, TarSource) and (not pipeline.naming or pipeline.naming.label_key):
        in_sample.add(str(source._label))
    names = [name for name in source.stored_field_names() if name not in in_sample]
    columns, errors = source.stored_values(pipeline.source_rows(np.array([index])), names)
    if errors:
        raise errors[0]
    return {name: column[0] for name, column in zip(names, columns)}


def _is_unlabelled(label: Any) -> bool:
    """Whether it is None, or the -1 that a sample without a label has."""
    is_number = is_numeric(label) and as_array(label).shape in ((), (1,))
    return label is None or (is_number and as_array(label).item() == -1)


def _texts(name: str, value: Any) -> list[str]:
    """Each of several captions gets a text of its own."""
    values = value if isinstance(value, list) else [value]
    if values and all(isinstance(one, str) for one in values):
        return [f"{name}: {one}" for one in values]
    words = described(value)
    return [f"{name}: {words[:_LONGEST_VALUE]}{'...' * (len(words) > _LONGEST_VALUE)}"]


def _side_by_side(pictures: list[Array]) -> Array:
    height = max(map(len, pictures))
    margins = ([(0, height - len(picture)), (0, GAP), (0, 0)] for picture in pictures)
    padded = [np.pad(*pair, constant_values=PAPER) for pair in zip(pictures, margins)]
    return np.hstack(padded)[:, :-GAP]


class _Painter:
    """Makes the tiles of one dataset."""

    def __init__(self, pipeline: Pipeline, class_names: list[Any]) -> None:
        self._pipeline, self._names = pipeline, class_names
        self._conversions = _conversions(pipeline)
        self._kind = next((field.name for field in pipeline.followers.values()), "label")
        formats = filter(None, (traits(step)._box_format for step in leaves(pipeline.steps)))
        self._box_format = ["XYXY", *formats][-1]

    def _picture(self, image: Array, view: int) -> Array:
        return fitted(restored(image, self._conversions[view % len(self._conversions)]), _EDGE)

    def tile(self, index: int, sample: Any) -> Tile:
        images, target, others = _parts(sample, self._pipeline)
        if not images:
            raise TypeError(
                f"show() finds no image in {self._pipeline.name(index)}. It needs samples such as "
                "(image, label), or dicts with an image. Call it before the transform that makes "
                "something else of them."
            )
        pictures = [self._picture(image, view) for view, image in enumerate(images)]
        texts = [f"sample {index}"]
        if self._kind == "second image" and images_in(target):
            pictures += [self._picture(image, 0) for image in images_in(target)]
        elif not _is_unlabelled(target):
            texts.append(self._mark(pictures[0], target, _EDGE / max(images[0].shape[:2])))
        values = [*others.items(), *_stored_fields(self._pipeline, index).items()]
        texts += [text for pair in values if pair[1] is not None for text in _texts(*pair)]
        return Tile(_side_by_side(pictures), texts)

    def _mark(self, picture: Array, target: Any, scale: float) -> str:
        """Draw the target if it has places in the picture, and return its words."""
        if isinstance(target, Mapping) and hasattr(target.get("boxes"), "shape"):
            return mark_objects(picture, target, scale, self._names, self._box_format)
        if self._kind == "mask" and (masks := images_in(target)):
            return mark_mask(picture, masks[0])
        shape: tuple[int, ...] = getattr(target, "shape", ())
        if self._kind == "boxes" and is_numeric(target) and len(shape) == 2 and shape[1] >= 4:
            rows = as_array(target)
            is_padding = (rows == -1).all(axis=1)
            return mark_boxes(picture, rows[~is_padding], scale, self._names)
        return f"label: {described_label(target, self._names)}"


def sheet_of(dataset: Any, pipeline: Pipeline, count: int) -> Sheet:
    """Return the sheet of `count` samples from all over a dataset, which has that pipeline."""
    indices = spread(len(dataset), whole_number("count", count, 1)).tolist()
    if not indices:
        raise ValueError("This dataset has no sample to show.")
    names = getattr(dataset, "classes", None)
    painter = _Painter(pipeline, [] if names is None else list(names))
    return Sheet([painter.tile(index, dataset[index]) for index in indices], _EDGE)
