"""Joining samples into a batch."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Callable

import numpy as np

from ..base.frameworks import framework_of, rebuilt
from ..base.types import Allocator, Array, Views
from ..transforms.foreign.forms import is_pillow

_IMAGE_REMEDY = (
    "Give the images one size with a transform such as Resize, CenterCrop or RandomResizedCrop"
)
_LABEL_REMEDY = "Use label='class' to keep each label's first value, pad them in a transform"


class _Marked:
    indices: Array
    pad: int


class Batch(_Marked, list[Any]):
    """`[data, label]`. `indices` are the dataset positions; the last `pad` of them are filler."""


class _TupleBatch(_Marked, tuple[Any, ...]):
    pass


class _DictBatch(_Marked, dict[Any, Any]):
    pass


_MARKED: dict[type, Any] = {list: Batch, tuple: _TupleBatch, dict: _DictBatch}


def _is_named(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_make")


@lru_cache(maxsize=64)
def _markable(kind: Any) -> Any:
    """A named tuple has no room for attributes, but a subclass has."""

    def reduce(batch: Any) -> tuple[Any, ...]:
        return _named, (kind, tuple(batch), vars(batch))

    return type(kind.__name__, (kind,), {"__module__": kind.__module__, "__reduce__": reduce})


def _named(kind: Any, items: tuple[Any, ...], marks: dict[str, Any]) -> Any:
    batch = _markable(kind)._make(items)
    vars(batch).update(marks)
    return batch


def marked(batch: Any, indices: Array, pad: int, has_filler: bool, is_ours: bool) -> Any:
    """A bare array, or an object of the user's class, has nowhere to keep the marks.

    Where filler will come, that is an error from the first batch on, and on every rank alike.
    """
    if has_filler and is_ours and _is_named(batch) and "pad" in batch._fields:
        batch = list(batch)  # its own field would hide the mark
    if type(batch) in _MARKED or type(batch) is OrderedDict:
        batch = _MARKED.get(type(batch), OrderedDict)(batch)
        batch.indices, batch.pad = indices, pad
    elif _is_named(batch) and (is_ours or has_filler) and "pad" not in batch._fields:
        batch = _named(type(batch), batch, {"indices": indices, "pad": pad})
    elif has_filler:
        raise ValueError(
            f"A loader with shard or last_batch='pad' cannot mark its filler on a batch of type "
            f"{type(batch).__name__}. Make the samples tuples, have batchify_fn return a list, a "
            "tuple or a dict, or use last_batch='discard'."
        )
    return batch


def _padded(boxes: list[Array]) -> list[Array]:
    """With rows of -1, as GluonCV pads. There is at least one, since MXNet has no empty arrays."""
    rows = max(1, *map(len, boxes))
    widths = [one.shape[1] for one in boxes if len(one)] or [boxes[0].shape[1]]
    padded = []
    for one in boxes:
        width = one.shape[1] if len(one) else widths[0]
        padded.append(np.full((rows, width), -1, np.result_type(one, np.int8)))
        padded[-1][: len(one), : one.shape[1]] = one[:, :width]
    return padded


@dataclass(frozen=True)
class Collator:
    """Stacks into NumPy arrays: tuples and dicts item by item. Text and bytes stay in a list.

    Attributes:
        empty: Gives the memory.
        name: Says which sample has a place in the batch.
        target: What the second item of a sample is. Boxes may differ in their number of rows.
        is_grey: Whether the dataset's images have one channel.
    """

    empty: Allocator
    name: Callable[[int], str]
    target: str | None
    is_grey: bool

    def __call__(self, samples: Sequence[Any], item: int = 0) -> Any:
        """Return the batch. `item` is the place that `samples` have in the tuples around them."""
        first = samples[0]
        if isinstance(first, Views):
            return [self(view, item) for view in zip(*samples)]
        if isinstance(first, list) and len({np.shape(part) for part in _as_numpy(first)}) > 1:
            return self(list(map(tuple, samples)), item)  # [image, label]
        if isinstance(first, (str, bytes)):
            return list(samples)
        if not isinstance(first, (tuple, Mapping)):
            return self._stacked(samples, item)
        self._check_structure(samples)
        if isinstance(first, tuple):
            return [self(column, i) for i, column in enumerate(zip(*samples))]
        return {key: self([sample[key] for sample in samples], item) for key in first}

    def _check_structure(self, samples: Sequence[Any]) -> None:
        forms = [_form(sample) for sample in samples]
        _check_alike(forms, self.name, "Make the dataset give samples of one structure")

    def _arrays(self, samples: Sequence[Any], item: int) -> list[Array]:
        """The samples as arrays of one shape."""
        arrays = [np.asarray(_as_numpy(sample)) for sample in samples]
        if self.is_grey and (item == 0 or self.target == "image"):  # Pillow drops the last axis
            arrays = [np.atleast_3d(a) if is_pillow(s) else a for a, s in zip(arrays, samples)]
        remedy = _LABEL_REMEDY if item and arrays[0].ndim < 2 else _IMAGE_REMEDY
        if self.target == "boxes" and item == 1 and all(array.ndim == 2 for array in arrays):
            arrays, remedy = _padded(arrays), "Give every object the same number of values"
        _check_alike([f"shape {array.shape}" for array in arrays], self.name, remedy)
        return arrays

    def _check_types(self, arrays: list[Array]) -> None:
        """8-bit and 16-bit images have different scales."""
        if arrays[0].ndim > 1:
            types = [f"type {array.dtype}" for array in arrays]
            _check_alike(types, self.name, "Give them one with Cast, or with flag=1")

    def _stacked(self, samples: Sequence[Any], item: int) -> Array:
        arrays = self._arrays(samples, item)
        self._check_types(arrays)
        dtype = np.result_type(*{array.dtype for array in arrays})
        return np.stack(arrays, out=self.empty((len(arrays), *arrays[0].shape), dtype))


@dataclass(frozen=True)
class TorchCollator(Collator):
    """Gives what `default_collate` does, but stacks plain arrays and tensors in our own memory.

    It also takes what that refuses: boxes, Pillow images and other objects.
    """

    default_collate: Callable[[Sequence[Any]], Any]

    def __call__(self, samples: Sequence[Any], item: int = 0) -> Any:
        first = samples[0]
        if isinstance(first, (str, bytes)):
            return samples
        if isinstance(first, Mapping):
            self._check_structure(samples)
            return rebuilt(first, {key: self([one[key] for one in samples], item) for key in first})
        if not isinstance(first, Sequence):
            return self._joined_values(samples, item)
        self._check_structure(samples)
        is_sample = isinstance(first, tuple) or (self.target and not isinstance(first, Views))
        columns = [self(one, i if is_sample else item) for i, one in enumerate(zip(*samples))]
        if isinstance(first, tuple):
            return type(first)(*columns) if hasattr(first, "_fields") else columns
        return columns if isinstance(first, Views) else rebuilt(first, columns)

    def _joined_values(self, samples: Sequence[Any], item: int) -> Any:
        if not all(map(_is_plain_array, samples)):
            try:
                return self.default_collate(samples)
            except TypeError:  # such as None or a path
                return self._stacked(samples, item)
            except RuntimeError:
                shapes = [f"shape {tuple(getattr(one, 'shape', ()))}" for one in samples]
                _check_alike(shapes, self.name, _IMAGE_REMEDY)
                raise
        arrays = self._arrays(samples, item)
        if len({array.dtype for array in arrays}) == 1:
            return np.stack(
                arrays, out=self.empty((len(arrays), *arrays[0].shape), arrays[0].dtype)
            )
        has_levels = any(array.dtype.kind != "f" for array in arrays)
        if has_levels and (item == 0 or self.target == "image"):
            self._check_types(arrays)
        return self.default_collate(arrays)  # which widens the type in its own way


def _is_plain_array(value: Any) -> bool:
    """Whether it loses nothing as a NumPy array of real numbers."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind in "biuf"
    return is_pillow(value) or framework_of(value).is_plain(value)


def _as_numpy(value: Any) -> Any:
    if type(value) is int and -(2**63) <= value < 2**63:
        return np.int64(value)  # NumPy 1 would take 32 bits on Windows
    if isinstance(value, list):
        return [_as_numpy(part) for part in value]
    return framework_of(value).unwrap(value)


def _form(sample: Any) -> str:
    if isinstance(sample, Mapping):
        return f"the keys {sorted(map(repr, sample))}"
    is_sequence = isinstance(sample, Sequence) and not isinstance(sample, (str, bytes))
    return f"{len(sample)} items" if is_sequence else f"a {type(sample).__name__}"


def _check_alike(forms: list[str], name: Callable[[int], str], remedy: str) -> None:
    for slot, form in enumerate(forms):
        if form != forms[0]:
            raise ValueError(
                f"Two samples cannot be in one batch: {name(0)} has {forms[0]}, but {name(slot)} "
                f"has {form}.\n{remedy}, or pass a batchify_fn."
            )
