"""Joining samples into a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from ..base.frameworks import framework_of, rebuilt
from ..base.types import Allocator, Array, Views
from ..fields.field import Field
from ..fields.images import ImageField
from ..transforms.foreign.forms import is_pillow

_IMAGE_REMEDY = (
    "Give the images one size with a transform such as Resize, CenterCrop or RandomResizedCrop, "
    "give ResizeToBucket a sampler=samplers.AspectBuckets with the same buckets, "
    "give the DataLoader ragged='list' or ragged='pad'"
)
_LABEL_REMEDY = "Use label='class' to keep each label's first value, pad them in a transform"
_PLAIN_IMAGE, _PLAIN_LABEL = ImageField(), Field()


@dataclass(frozen=True)
class Collator:
    """Stacks into NumPy arrays: tuples and dicts item by item. Text and bytes stay in a list.

    Attributes:
        empty: Gives the memory.
        name: Says which sample has a place in the batch.
        fields: The dataset's, as far as they are known. Each gives its values one shape.
    """

    empty: Allocator
    name: Callable[[int], str]
    fields: tuple[Field, ...]

    def _field(self, item: int) -> Field:
        if item < len(self.fields):
            return self.fields[item]
        return _PLAIN_LABEL if item else _PLAIN_IMAGE

    def __call__(self, samples: Sequence[Any], item: int = 0) -> Any:
        """Return the batch. `item` is the place that `samples` have in the tuples around them."""
        first = samples[0]
        if listed := self._field(item).listed(samples, self.empty):
            return listed
        if isinstance(first, Views):
            return [self(view, item) for view in zip(*samples)]
        if isinstance(first, list) and len({np.shape(part) for part in _as_numpy(first)}) > 1:
            return self(list(map(tuple, samples)), item)  # [image, label]
        if isinstance(first, (str, bytes)):
            return list(samples)
        if not isinstance(first, (tuple, Mapping)):
            return self._stacked(samples, item)
        self.check_structure(samples)
        if isinstance(first, tuple):
            return [self(column, i) for i, column in enumerate(zip(*samples))]
        return {key: self([sample[key] for sample in samples], item) for key in first}

    def check_structure(self, samples: Sequence[Any]) -> None:
        forms = [_form(sample) for sample in samples]
        check_alike(forms, self.name, "Make the dataset give samples of one structure")

    def _arrays(self, samples: Sequence[Any], item: int) -> list[Array]:
        """Return the samples as arrays of one shape."""
        field = self._field(item)
        arrays = field.ready_to_stack([np.asarray(_as_numpy(one)) for one in samples], samples)
        is_label = item > 0 and arrays[0].ndim < 2
        remedy = field.shape_remedy() or (_LABEL_REMEDY if is_label else _IMAGE_REMEDY)
        check_alike([f"shape {array.shape}" for array in arrays], self.name, remedy)
        return arrays

    def _check_types(self, arrays: list[Array]) -> None:
        """8-bit and 16-bit images have different scales."""
        if arrays[0].ndim > 1:
            types = [f"type {array.dtype}" for array in arrays]
            check_alike(types, self.name, "Give them one with Cast, or with flag=1")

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
        if listed := self._field(item).listed(samples, self.empty):
            return listed
        if isinstance(first, (str, bytes)):
            return samples
        if isinstance(first, Mapping):
            self.check_structure(samples)
            return rebuilt(first, {key: self([one[key] for one in samples], item) for key in first})
        if not isinstance(first, Sequence):
            return self._joined_values(samples, item)
        self.check_structure(samples)
        has_followers = any(field.follows_image for field in self.fields)
        is_sample = isinstance(first, tuple) or (has_followers and not isinstance(first, Views))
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
                check_alike(shapes, self.name, _IMAGE_REMEDY)
                raise
        arrays = self._arrays(samples, item)
        if len({array.dtype for array in arrays}) == 1:
            return np.stack(
                arrays, out=self.empty((len(arrays), *arrays[0].shape), arrays[0].dtype)
            )
        has_levels = any(array.dtype.kind != "f" for array in arrays)
        if has_levels and self._field(item).holds_levels:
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


def check_alike(forms: list[str], name: Callable[[int], str], remedy: str) -> None:
    for position, form in enumerate(forms):
        if form != forms[0]:
            raise ValueError(
                f"Two samples cannot be in one batch: {name(0)} has {forms[0]}, but "
                f"{name(position)} has {form}.\n{remedy}, or pass a batchify_fn."
            )
