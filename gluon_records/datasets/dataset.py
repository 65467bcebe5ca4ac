"""Gluon's dataset methods, on top of a pipeline that a loader can look into."""

from __future__ import annotations

import gc
import operator
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Callable, ClassVar

import numpy as np

from ..base.caching import UnpickledCache
from ..base.frameworks import NUMPY, Framework
from ..base.resources import out_of_memory
from ..base.types import Array, whole_number
from .columns import Columns
from .pipeline import Pipeline
from .route import load_samples


class Dataset(Columns):
    """A sequence of samples, which any number of threads and processes may read at once.

    Its methods return views: new datasets that share its files and leave it unchanged.

    As in torchvision, `dataset.transform = steps` applies them to each image, in the place of the
    constructor's `transform`. A subclass with its own `__getitem__` has to apply them itself.
    """

    _framework: ClassVar[Framework] = NUMPY
    _view_type: ClassVar[type[View]]

    def __len__(self) -> int:
        """The number of samples."""
        return len(self._pipeline)

    def __getitem__(self, idx: int) -> Any:
        """Load and transform the sample at position `idx`, which is not its key."""
        pipeline, index = _with_assigned(self), operator.index(idx)
        if not -len(pipeline) <= index < len(pipeline):
            raise IndexError(f"index {index} is outside a dataset of {len(pipeline):,} samples")
        index %= len(pipeline)
        try:
            return load_samples(pipeline, np.array([index]))[0]
        except MemoryError as error:
            remedy = "Keep fewer samples (lazy=True keeps none), or make the images smaller."
            raise out_of_memory(error, f"loading {pipeline.name(index)}", remedy) from error

    def __iter__(self) -> Iterator[Any]:
        # Python's own fallback would take an IndexError in a transform for the end.
        for index in range(len(self)):
            yield self[index]

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> View:
        """Return a view in which each whole sample is transformed.

        Args:
            fn: Your function, which is called as `fn(image, label)` and returns the new sample. Or
                built-in steps, which change the image and move its mask or boxes with it.
            lazy: Transform a sample each time it is read. If false, all are transformed now, once,
                and kept in memory.
        """
        return self._view(pipeline_of(self).then(fn, whole=True), lazy)

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> View:
        """Return a view in which each sample's first item is transformed, and its label is not.

        Args:
            fn: A built-in step, or any function of one image.
            lazy: Transform a sample each time it is read. If false, all are transformed now, once,
                and kept in memory.
        """
        return self._view(pipeline_of(self).then(fn, whole=False), lazy)

    def filter(self, fn: Callable[[Any], bool]) -> View:
        """Return a view of the samples that pass a test. This decodes all of them, now.

        To choose by label alone, `sample(np.flatnonzero(dataset.labels == 3))` is far quicker.

        Args:
            fn: Called as `fn(sample)`. The sample is kept if the result is true.
        """
        return self.sample(index for index, sample in enumerate(self) if fn(sample))

    def shard(self, num_shards: int, index: int) -> View:
        """Return a view of one of several consecutive parts, whose lengths differ by at most 1.

        For distributed training, the DataLoader's `shard=` also shuffles between the ranks.

        Args:
            num_shards: The number of parts.
            index: The part to return, from 0.
        """
        size, extra = divmod(len(self), whole_number("num_shards", num_shards, 1))
        if whole_number("index", index, 0) >= num_shards:
            raise ValueError(f"index must be below num_shards ({num_shards}), not {index}")
        start = size * index + min(index, extra)
        return self.sample(np.arange(start, start + size + (index < extra)))

    def take(self, count: int | None) -> View:
        """Return a view of the first samples.

        Args:
            count: How many. None, or more than there are, takes all.
        """
        count = len(self) if count is None else min(whole_number("count", count, 0), len(self))
        return self.sample(np.arange(count))

    def sample(self, sampler: Iterable[int]) -> View:
        """Return a view of the samples at some positions, in that order. Nothing is decoded.

        Args:
            sampler: The positions, which may repeat. It is iterated over once, now.
        """
        pipeline = pipeline_of(self)
        indices = sampler if isinstance(sampler, np.ndarray) else list(sampler)
        chosen = pipeline.checked(indices)
        return self._view(pipeline.choose(chosen), indices=chosen)

    def cache(self, max_bytes: int) -> View:
        """Return a view that keeps decoded images in memory, and gives just the same samples.

        Images are kept as they are before any transform, so random steps still draw anew. Threads
        and worker processes share one copy, and on Linux so do the ranks on a machine. If not all
        images fit, those that came first stay, and the others are decoded each time.

        Args:
            max_bytes: The most memory that it may take, such as `8 * 2**30`. An RGB image needs 3
                bytes for each pixel. Memory is taken as images are added.
        """
        if isinstance(max_bytes, bool):
            raise TypeError(f"max_bytes must be a number of bytes, not {max_bytes}")
        return self._view(pipeline_of(self).cached(whole_number("max_bytes", max_bytes, 0)))

    def _view(self, pipeline: Pipeline, lazy: bool = True, indices: Array | None = None) -> View:
        view = self._view_type(pipeline)
        view = view if lazy else self._view_type(pipeline.over(list(view)))
        view._inherit(self, indices, everything=not lazy)
        return view


class View(Dataset):
    """A dataset that one of another's methods returned, such as `transform` or `sample`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    @property
    def labels(self) -> Array:
        """Each sample's label in its file, whatever the transforms make of it."""
        return self._column("labels")


Dataset._view_type = View


def assigned_transform(dataset: Any) -> Any:
    """What `dataset.transform = ...` has given one of ours to apply, or None."""
    if not isinstance(dataset, Dataset) or type(dataset).__getitem__ is not Dataset.__getitem__:
        return None
    assigned = vars(dataset).get("transform")
    if not callable(assigned):
        return None
    # A subclass may keep its transform under this name, and pass it on inside one of its own.
    within = _with_parts(dataset._pipeline.last_given)
    return None if any(part is assigned or part is dataset for part in within) else assigned


def _with_parts(function: Any) -> list[Any]:
    """It, and what it holds as a method, a closure, a partial or an object."""
    if isinstance(function, partial):
        return [*_with_parts(function.func), function, *function.args, *function.keywords.values()]
    enclosed = gc.get_referents(*getattr(function, "__closure__", None) or ())
    attributes = getattr(function, "__dict__", {}).values()
    return [function, getattr(function, "__self__", None), *enclosed, *attributes]


def _with_assigned(dataset: Dataset) -> Pipeline:
    pipeline, assigned = dataset._pipeline, assigned_transform(dataset)
    if assigned is None:
        return pipeline
    known = vars(dataset).get("_assigned")
    if not known or known["from"] is not pipeline or known["made"].last_given is not assigned:
        before = pipeline if isinstance(dataset, View) else pipeline.untransformed()
        known = UnpickledCache({"from": pipeline, "made": before.then(assigned, whole=False)})
        vars(dataset)["_assigned"] = known
    return known["made"]


def pipeline_of(dataset: Any) -> Pipeline:
    """A subclass with its own `__getitem__` or `__len__` is never bypassed."""
    kind = type(dataset)
    if not isinstance(dataset, Dataset):
        if not hasattr(kind, "__len__") or not hasattr(kind, "__getitem__"):
            raise TypeError(f"a dataset needs __len__ and __getitem__, which {kind.__name__} lacks")
        return Pipeline(dataset)
    if kind.__getitem__ is Dataset.__getitem__ and kind.__len__ is Dataset.__len__:
        return _with_assigned(dataset)
    return dataset._pipeline.over(dataset)
