"""Collating as GluonCV's `batchify` objects do, without calling them.

They are then no code of the user's: the workers stay threads, and a batch is rendered in place.
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.types import Allocator, Array
from ..engine.collate import Collator
from ..engine.pipeline import Pipeline
from ..engine.ragged import LISTED
from ..engine.route import Route
from ..engine.samples import Samples
from ..fields.boxes import BoxesField
from ..fields.field import Field
from ..fields.images import ImageField
from ..fields.labels import UndeclaredLabel
from ..transforms.foreign.gluoncv_targets import SSDTargets, WithScale, YOLOTargets
from ..transforms.program import traits
from .framework import _FRAMEWORK
from .importing import mx

_MODULE = "gluoncv.data.batchify"


class Values(NamedTuple):
    """One item of each of a batch's samples.

    Attributes:
        arrays: A list, or one array if they have been stacked already.
        are_ndarrays: Whether the samples would have NDArrays. `Stack` and `Append` keep the type of
            those, and make float32 of all else.
        name: Gives the words for the sample at a position.
    """

    arrays: Array | Sequence[Array]
    are_ndarrays: bool
    name: Callable[[int], str]

    def converted(self, array: Array) -> Array:
        return array if self.are_ndarrays else array.astype(np.float32, copy=False)


class Stack:
    """Gives one array."""

    def __call__(self, values: Values, empty: Allocator) -> Array:
        arrays = values.arrays
        if isinstance(arrays, np.ndarray):
            return values.converted(arrays)
        for position, array in enumerate(arrays):
            if (array.shape, array.dtype) != (arrays[0].shape, arrays[0].dtype):
                raise ValueError(
                    f"Stack() cannot join {arrays[0].dtype} {arrays[0].shape} of {values.name(0)} "
                    f"and {array.dtype} {array.shape} of {values.name(position)}. Give images one "
                    "size and type with a transform, and boxes to Pad(pad_val=-1)."
                )
        batch = empty((len(arrays), *arrays[0].shape), arrays[0].dtype)
        return values.converted(np.stack(arrays, out=batch))


class Pad(NamedTuple):
    """Gives one padded array, or a list with one for each shard; and the lengths, if asked."""

    axis: int | tuple[int, ...]
    pad_val: float
    num_shards: int
    ret_length: bool

    def __call__(self, values: Values, empty: Allocator) -> Any:
        self._check(values)
        count = len(values.arrays)
        ends = np.cumsum([len(one) for one in np.array_split(range(count), self.num_shards)])
        shards = [values.arrays[start:end] for start, end in zip([0, *ends], ends) if end > start]
        padded: Any = [self._padded(shard, empty) for shard in shards]
        lengths: Any = [self._lengths(shard) for shard in shards]
        if self.num_shards == 1:
            padded, lengths = padded[0], lengths[0]
        return (padded, lengths) if self.ret_length else padded

    def _lengths(self, arrays: Sequence[Array] | Array) -> Array:
        return np.array([array.shape for array in arrays], np.int32).take(self.axis, axis=1)

    def _check(self, values: Values) -> None:
        first = values.arrays[0]
        if np.max(self.axis) >= first.ndim:
            raise ValueError(
                f"Pad(axis={self.axis}) does not fit {values.name(0)}, which has the shape "
                f"{first.shape} there. Choose another axis, or Stack()."
            )
        padded = np.ravel(self.axis).tolist()
        fixed = [axis for axis in range(first.ndim) if axis not in padded]
        for position, array in enumerate(values.arrays):
            if array.ndim != first.ndim or any(array.shape[n] != first.shape[n] for n in fixed):
                raise ValueError(
                    f"Pad(axis={self.axis}) cannot join {first.shape} of {values.name(0)} and "
                    f"{array.shape} of {values.name(position)}. Name every axis that varies."
                )

    def _padded(self, arrays: Sequence[Array] | Array, empty: Allocator) -> Array:
        if isinstance(arrays, np.ndarray):
            return arrays
        # MXNet has no empty arrays, so a batch without any boxes gets one row of padding.
        shape = np.max([array.shape for array in arrays], axis=0, initial=1).tolist()
        batch = empty((len(arrays), *shape), arrays[0].dtype)
        batch[...] = np.array(self.pad_val).astype(batch.dtype)
        for row, array in zip(batch, arrays):
            row[tuple(map(slice, array.shape))] = array
        return batch


class Append(NamedTuple):
    """Gives a list with an array for each sample."""

    expand: bool
    batch_axis: int

    def __call__(self, values: Values, empty: Allocator) -> list[Array]:
        arrays = [values.converted(array) for array in map(_not_empty, values.arrays)]
        return [np.expand_dims(one, self.batch_axis) for one in arrays] if self.expand else arrays


def _not_empty(array: Array) -> Array:
    """MXNet has no empty arrays, so an image without boxes gets a row of -1."""
    return array if array.size else np.full((1, *array.shape[1:]), -1, array.dtype)


@dataclass(frozen=True)
class Collation:
    """Stands for a `Tuple`. It has one of the three above for each item of a sample."""

    parts: tuple[Any, ...]

    def __call__(self, samples: Samples, collator: Collator) -> tuple[Any, ...]:
        items = _items(samples, collator.name)
        if len(items) != len(self.parts):
            raise ValueError(
                f"batchify_fn is a Tuple of {len(self.parts)} functions, but a sample has "
                f"{len(items)} items. Give it one function for each."
            )
        return tuple(part(values, collator.empty) for part, values in zip(self.parts, items))


def _items(samples: Samples, name: Callable[[int], str]) -> list[Values]:
    pipeline = samples.pipeline
    images = samples.images if samples.columns is None else samples.columns[0]
    items = []
    for number, column in enumerate(zip(*samples.unstack())):
        are_ndarrays = number in pipeline.image_fields or isinstance(column[0], mx.nd.NDArray)
        if number == 0 and isinstance(images, np.ndarray):
            items.append(Values(images, True, name))
        else:
            items.append(Values(list(map(_as_numpy, column)), are_ndarrays, name))
    return items


def _as_numpy(value: Any) -> Array:
    return _FRAMEWORK.unwrap(value) if isinstance(value, mx.nd.NDArray) else np.asarray(value)


def _stock_name(function: Any) -> str | None:
    """Return the name of its class, if that is GluonCV's, and the user has not patched it."""
    kind = type(function)
    is_stock = kind.__module__ == _MODULE and kind.__call__.__module__ == _MODULE
    return kind.__name__ if is_stock else None


def _is_count(value: Any, least: int) -> bool:
    return isinstance(value, numbers.Integral) and int(value) >= least


def _own_part(function: Any) -> Any:
    """Return what stands for one of a `Tuple`'s functions, or None."""
    name = _stock_name(function)
    if name == "Append":
        return Append(function._expand, function._batch_axis)
    if name == "Pad":
        pad = Pad(function._axis, function._pad_val, function._num_shards, function._ret_length)
        axes = pad.axis if isinstance(pad.axis, tuple) else (pad.axis,)
        has_counts = all(_is_count(axis, 0) for axis in axes) and _is_count(pad.num_shards, 1)
        return pad if has_counts and isinstance(pad.pad_val, numbers.Real) else None
    return Stack() if name == "Stack" else None


def _has_arrays(field: Field) -> bool:
    return isinstance(field, ImageField) or type(field) in (BoxesField, Field, UndeclaredLabel)


def _gives_known_arrays(pipeline: Pipeline) -> bool:
    """Whether each item of a sample is one array, and we know if the user would get an NDArray."""
    if not pipeline.reads_images or any(traits(step)._makes_views for step in pipeline.steps):
        return False
    if not all(map(_has_arrays, pipeline.fields)):
        return False
    ends_in_targets = bool(pipeline.steps) and isinstance(
        pipeline.steps[-1], (SSDTargets, YOLOTargets, WithScale)
    )
    return ends_in_targets or (pipeline.builtin and pipeline.has_stored_samples)


def with_own_collation(route: Route) -> Route:
    """Return the route with our code for its `batchify`, if that is one that we can match."""
    stock: Any = route.batchify
    if _stock_name(stock) == "Tuple" and route.pipeline.names_last:
        raise ValueError(
            "batchify_fn is a Tuple, and the samples of as_dict are dicts. Leave out one of them."
        )
    if _stock_name(stock) != "Tuple" or not _gives_known_arrays(route.pipeline):
        return route
    parts = tuple(map(_own_part, stock._fn))
    if not parts or any(part is None for part in parts):
        return route
    ragged = None if isinstance(parts[0], Stack) else LISTED
    return route._replace(batchify=None, ragged=ragged, collation=Collation(parts))
