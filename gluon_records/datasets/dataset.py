"""Gluon's dataset methods, on top of a pipeline that a loader can look into."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Callable, ClassVar, NamedTuple

import numpy as np

from ..base.frameworks import NUMPY, Framework
from ..base.resources import out_of_memory
from ..base.types import Array, whole_number
from ..engine.pipeline import Pipeline
from ..engine.relabelling import Relabelling
from ..engine.samples import load_samples
from ..fields.value_kinds import ValueKind
from ..sources.user_dataset import UserDataset
from ..transforms.snapshots import Snapshot
from .assignments import Assignments
from .naming import naming_for
from .sheets.samples import KeptSamples, sheet_of
from .sheets.sheet import Sheet


class Dataset(Assignments):
    """A sequence of samples, which any number of threads and processes may read at once.

    Its methods return views: new datasets that share its files and leave it unchanged.

    As in torchvision, `dataset.transform = steps` applies them to each image, in the place of the
    constructor's `transform`, and `dataset.target_transform = function` applies that to each
    label. A subclass with its own `__getitem__` has to apply these two itself.
    """

    _framework: ClassVar[Framework] = NUMPY
    _view_type: ClassVar[type[View]]

    def __len__(self) -> int:
        """The number of samples."""
        return len(self._pipeline)

    def __getitem__(self, idx: int) -> Any:
        """Load and transform the sample at position `idx`, which is not its key."""
        index = operator.index(idx)
        self._look_for_edits([index])
        pipeline = self._current_pipeline()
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

    def as_dict(self, /, **names: str) -> View:
        """Return a view whose samples and batches are dicts.

        In a batch, a field of numbers is an array, and any other is a list with one entry for each
        sample. A function that is given to `transform` after this gets the dict.

        Args:
            names: For each key, "image", "label" or one of `fields`, as in
                `as_dict(pixel_values="image", labels="label", text="caption")`.
        """
        pipeline = pipeline_of(self)
        return self._view(pipeline.named(naming_for(pipeline, names, self._seen_kinds())))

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
        limit = whole_number("max_bytes", max_bytes, 0)
        return self._view(pipeline_of(self).cached(limit), cache_bytes=limit)

    def show(self, count: int = 16) -> Sheet:
        """Return a sheet of transformed samples, with their targets and fields.

        A notebook displays it, and its `.save(path)` writes it. `Normalize` is undone.

        Args:
            count: How many samples to take, from all over the dataset.
        """
        return sheet_of(self, pipeline_of(self), count)

    def _view(
        self,
        pipeline: Pipeline,
        lazy: bool = True,
        indices: Array | None = None,
        cache_bytes: int | None = None,
    ) -> View:
        view = self._view_type(pipeline)
        if lazy:
            view._origin = _Origin(self, pipeline_of(self), indices, cache_bytes)
        else:
            view = self._view_type(pipeline.over(KeptSamples.of(view, pipeline)))
        view._inherit(self, indices, everything=not lazy)
        return view

    def _look_for_edits(self, positions: Iterable[int] | None) -> None:
        """Compare those samples, or all for None, with a list that the user may have edited."""

    def _has_own(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Dataset, method)

    def _applies_transforms(self) -> bool:
        return not self._has_own("__getitem__")

    @property
    def _is_opaque(self) -> bool:
        """A subclass with its own `__getitem__` or `__len__` is never bypassed."""
        return self._has_own("__getitem__") or self._has_own("__len__")


class _Origin(NamedTuple):
    """How a view has its samples from the dataset that it was made of."""

    parent: Dataset
    samples: Pipeline  # the parent's, when the view last looked
    indices: Array | None
    cache_bytes: int | None


class View(Dataset):
    """A dataset that one of another's methods returned, such as `transform` or `sample`.

    It follows changes to that dataset's files and labels, and to the steps that it was made with.
    """

    _transform_replaces = False
    _origin: _Origin | None = None

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def __getstate__(self) -> dict[str, Any]:
        """Without the parent, which may hold what cannot be pickled."""
        pipeline = self._pipeline
        return {**vars(self), "_pipeline": pipeline, "_origin": None}

    @property
    def _pipeline(self) -> Pipeline:
        if self._origin and not self._origin.parent._is_opaque:
            self._follow(self._origin)
        return vars(self)["_pipeline"]

    @_pipeline.setter
    def _pipeline(self, pipeline: Pipeline) -> None:
        vars(self)["_pipeline"] = pipeline

    def _follow(self, origin: _Origin) -> None:
        """Take the parent's samples as they are now. The view's own steps stay."""
        old, new = origin.samples, origin.parent._pipeline
        targets = origin.parent._checked_targets(new)
        relabelling = new.relabelling if targets is None else Relabelling(targets)
        has_same_files = new.source is old.source and new.rows is old.rows
        if has_same_files and _are_same(relabelling, old.relabelling):
            return
        samples = chosen = replace(new, relabelling=relabelling)
        if origin.indices is not None:
            chosen = samples.choose(samples.checked(origin.indices))
        pipeline = replace(vars(self)["_pipeline"], relabelling=chosen.relabelling)
        if not has_same_files:
            pipeline = replace(pipeline, source=chosen.source, rows=chosen.rows)
            if origin.cache_bytes is not None:
                pipeline = pipeline.cached(origin.cache_bytes)
        self._pipeline, self._origin = pipeline, origin._replace(samples=samples)

    def _look_for_edits(self, positions: Iterable[int] | None) -> None:
        if self._origin and not self._origin.parent._is_opaque:
            chosen = self._origin.indices
            if positions is not None and chosen is not None:
                positions = (chosen.item(at) for at in positions if abs(at) < len(chosen))
            self._origin.parent._look_for_edits(positions)

    def _owns_labels(self) -> bool:
        return False

    def _derived_targets(self) -> Any:
        """A view of all the samples shares its parent's, so that they can be edited in place."""
        if self._origin and self._origin.indices is None:
            return self._origin.parent.targets
        return super()._derived_targets()

    def _seen_kinds(self) -> dict[str, ValueKind]:
        """A view of all the samples shares its parent's."""
        if self._origin and self._origin.indices is None:
            return self._origin.parent._seen_kinds()
        return super()._seen_kinds()

    def _class_names(self) -> list[str] | None:
        return self._origin.parent.classes if self._origin else super()._class_names()

    def _category_ids(self) -> list[Any] | None:
        return self._origin.parent.category_ids if self._origin else super()._category_ids()

    @property
    def labels(self) -> Array:
        """Each sample's label, whatever the transforms make of it."""
        return self._labels()


Dataset._view_type = View


def _are_same(this: Relabelling | None, that: Relabelling | None) -> bool:
    if this is None or that is None:
        return this is that
    return all(map(operator.is_, this, that))


def pipeline_of(dataset: Any) -> Pipeline:
    """Any dataset, taken apart as far as it can be, with its steps as they are now."""
    kind = type(dataset)
    if not isinstance(dataset, Dataset):
        if not hasattr(kind, "__len__") or not hasattr(kind, "__getitem__"):
            raise TypeError(f"a dataset needs __len__ and __getitem__, which {kind.__name__} lacks")
        return Pipeline(UserDataset(dataset))
    return dataset._pipeline.over(dataset) if dataset._is_opaque else dataset._current_pipeline()


def revision_of(dataset: Any) -> object:
    """A value that stays equal for as long as `pipeline_of` gives the same samples."""
    if not isinstance(dataset, Dataset) or dataset._is_opaque:
        return None
    dataset._look_for_edits(None)
    pipeline = dataset._current_pipeline()
    transforms = [(given.snapshot, given.whole) for given in pipeline.given]
    targets = pipeline.relabelling and pipeline.relabelling.targets
    labels = targets.snapshot() if targets and not targets.is_as_stored else None
    return Snapshot([pipeline.source, pipeline.rows]), transforms, labels
