"""Orders other than a plain shuffle, for a DataLoader's `sampler`.

An epoch's order depends only on the loader's seed and the epoch's number, so these work with
`shard` and `state_dict()`.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from .base.frameworks import framework_of
from .base.rng import CounterRNG, hashed
from .base.types import Array, whole_number
from .loading.bucket_order import BucketSampler
from .loading.order import EpochLayout, Lookup, Sampler, Shuffle
from .loading.sampler_order import REPLACEMENTS
from .transforms.arguments import Size
from .transforms.buckets import checked_buckets, nearest_buckets

__all__ = ["AspectBuckets", "BlockShuffle", "ClassBalanced", "Repeated", "Weighted"]

_WINDOW = 2048  # about 225 MB of ImageNet's photographs
_HALF = np.uint64(32)


def _vector(name: str, values: Any) -> Array:
    array = np.asarray(framework_of(values).unwrap(values))
    if array.ndim != 1 or not len(array):
        raise ValueError(f"{name} must have one value for each sample, not the shape {array.shape}")
    return array


def _check_count(name: str, count: int, samples: int) -> None:
    if count != samples:
        raise ValueError(
            f"there are {count:,} {name} for a dataset of {samples:,} samples. Give one for each "
            "sample of the dataset or view that the loader has."
        )


def _shuffled_within(groups: Array, key: np.uint64) -> Array:
    """The positions of `groups`, by rising group, and at random within each."""
    ties = hashed(key, np.arange(len(groups))) >> _HALF
    return np.argsort(groups.astype(np.uint64) << _HALF | ties, kind="stable")


class Weighted(Sampler):
    """Draw samples with replacement, each in proportion to its weight.

    Args:
        weights: One number of at least 0 for each sample. They need not add up to 1.
        num_samples: The number of draws in an epoch, over all ranks. By default it is the
            dataset's length.
    """

    def __init__(self, weights: Any, num_samples: int | None = None) -> None:
        weights = _vector("weights", weights).astype(np.float64)
        for at in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
            raise ValueError(f"weight {at} is {weights[at]}. Each must be finite and at least 0.")
        if not weights.any():
            raise ValueError("all weights are 0, so no sample can be drawn")
        self._bounds = np.cumsum(weights / weights.max())
        self._bounds /= self._bounds[-1]
        self._draws = None if num_samples is None else whole_number("num_samples", num_samples, 1)
        self._identity = f"Weighted({zlib.crc32(self._bounds.data):08x}, {self._draws})"

    def _check(self, samples: int, batch_size: int) -> None:
        _check_count("weights", len(self._bounds), samples)

    def _length(self, samples: int) -> int:
        return self._draws or samples

    def _epoch(self, key: np.uint64, layout: EpochLayout) -> Lookup:
        def drawn(positions: Array) -> Array:
            shares = CounterRNG(hashed(key, positions), 0).uniform(1)[:, 0]
            return np.searchsorted(self._bounds, shares, side="right")

        return drawn

    def _replacements(self, lookup: Lookup) -> Array:
        """A weight of 0 may be keeping a validation set apart."""
        return lookup(np.arange(REPLACEMENTS))


class ClassBalanced(Sampler):
    """Give each rank's batch `batch_size / per_class` classes, as metric learning needs.

    All classes come equally often, and the samples of small ones repeat. An epoch has the
    dataset's length.

    Args:
        labels: Each sample's class, such as the dataset's `.labels`.
        per_class: How many samples of each of its classes a batch has. They lie side by side.
    """

    _fills_batches = True

    def __init__(self, labels: Any, per_class: int) -> None:
        labels = _vector("labels", labels)
        for at in np.flatnonzero(labels % 1 != 0)[:1] if labels.dtype.kind == "f" else ():
            raise ValueError(f"label {at} is {labels[at]}, but a class must be a whole number")
        _, classes, self._sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self._classes = classes.astype(np.uint32)
        self._per_class = whole_number("per_class", per_class, 1)
        self._identity = f"ClassBalanced({zlib.crc32(self._classes.data):08x}, {self._per_class})"

    def _check(self, samples: int, batch_size: int) -> None:
        _check_count("labels", len(self._classes), samples)
        wanted, rest = divmod(batch_size, self._per_class)
        if rest:
            raise ValueError(
                f"batch_size={batch_size} must be a multiple of per_class={self._per_class}"
            )
        if wanted > len(self._sizes):
            raise ValueError(
                f"a batch of {batch_size} with per_class={self._per_class} needs {wanted} classes, "
                f"but the labels have {len(self._sizes)}. Raise per_class, or lower batch_size."
            )

    def _epoch(self, key: np.uint64, layout: EpochLayout) -> Lookup:
        """Each round shuffles the classes, and deals them out to as many batches as they fill."""
        size, ranks, count = layout.batch_size, layout.ranks, len(self._sizes)
        wanted, (class_key, sample_key) = size // self._per_class, hashed(key, np.arange(2))
        batches_a_round = count // wanted
        rounds = math.ceil(math.ceil(layout.samples / (size * ranks)) * ranks / batches_a_round)
        dealt = np.argsort(hashed(class_key, np.arange(rounds * count)).reshape(rounds, count))
        members = _shuffled_within(self._classes, sample_key)
        firsts = np.cumsum(self._sizes) - self._sizes

        def drawn(positions: Array) -> Array:
            step, slot = np.divmod(positions // ranks, size)
            turn, batch = np.divmod(step * ranks + positions % ranks, batches_a_round)
            group, member = np.divmod(slot, self._per_class)
            classes = dealt[turn, batch * wanted + group]
            within = (turn * self._per_class + member) % self._sizes[classes]
            return members[firsts[classes] + within]

        return drawn


class Repeated(Sampler):
    """Shuffle, and take each sample several times, each with its own augmentation.

    The copies lie side by side, so they go to different ranks. An epoch has the dataset's length,
    and so holds only one in `repeats` of its samples.

    Args:
        repeats: The number of copies.
    """

    def __init__(self, repeats: int = 3) -> None:
        self._repeats = whole_number("repeats", repeats, 1)
        self._identity = f"Repeated({self._repeats})"

    def _epoch(self, key: np.uint64, layout: EpochLayout) -> Lookup:
        shuffle = Shuffle(layout.samples, key)
        return lambda positions: shuffle[positions // self._repeats]


class BlockShuffle(Sampler):
    """Shuffle blocks of neighbouring records, and mix them in a window, so that reads are large.

    An epoch has every sample once. Each rank has blocks and windows of its own.

    Args:
        window: How many records are mixed at a time, by default 2,048 in blocks of 16. Four times
            as many make twice as many blocks of twice the size.
    """

    def __init__(self, window: int | None = None) -> None:
        self._window = _WINDOW if window is None else whole_number("window", window, 1)
        self._block = max(1, math.isqrt(self._window // 8))
        self._identity = f"BlockShuffle({self._window})"

    def _epoch(self, key: np.uint64, layout: EpochLayout) -> Lookup:
        samples, ranks = layout.samples, layout.ranks
        block = max(1, min(self._block, samples))
        shift, block_key, window_key = hashed(key, np.arange(3))
        shift = int(shift) % block  # so that the same records do not always go together
        blocks = np.argsort(hashed(block_key, np.arange(math.ceil((samples + shift) / block))))
        records = blocks[:, None] * block + np.arange(block) - shift
        real = (records >= 0) & (records < samples)
        records, turns = records[real], np.nonzero(real)[0]
        order = np.empty(samples, np.int64)
        first = 0
        for rank in range(min(ranks, samples)):
            share = slice(first, first := first + len(order[rank::ranks]))
            windows = (turns[share] - turns[share.start]) // min(self._window // block, samples)
            order[rank::ranks] = records[share][
                _shuffled_within(windows, window_key ^ np.uint64(rank))
            ]
        if layout.rows is not None:  # a view's neighbours are those in the file
            order = np.argsort(layout.rows, kind="stable")[order]
        return order.__getitem__


class AspectBuckets(BucketSampler):
    """Shuffle, and make each batch of images that `transforms.ResizeToBucket` gives one size.

    An epoch has every sample once, and in each step all ranks have the same bucket. The loader's
    `last_batch` applies to the last batch of every bucket.

    Args:
        sizes: Each image's (width, height), such as the dataset's `.sizes`.
        buckets: The (width, height) of each bucket, as `ResizeToBucket` has them.
    """

    def __init__(self, sizes: Any, buckets: Iterable[Size]) -> None:
        sizes, checked = np.asarray(framework_of(sizes).unwrap(sizes)), checked_buckets(buckets)
        if sizes.ndim != 2 or sizes.shape[1] != 2 or sizes.dtype.kind not in "iuf":
            raise ValueError(
                "sizes must have a (width, height) for each sample, as dataset.sizes has, and not "
                f"be {sizes.dtype} of the shape {sizes.shape}"
            )
        sizes = sizes.astype(np.float64)
        for at in np.flatnonzero(~(np.isfinite(sizes) & (sizes > 0)).all(axis=1))[:1]:
            raise ValueError(f"size {at} is {sizes[at].tolist()}. Both edges must be above 0.")
        self._buckets = nearest_buckets(sizes, checked).astype(np.uint32)
        self._counts = np.bincount(self._buckets, minlength=len(checked)).astype(np.int64)
        self._identity = f"AspectBuckets({zlib.crc32(self._buckets.data):08x}, {len(checked)})"

    def _check(self, samples: int, batch_size: int) -> None:
        _check_count("sizes", len(self._buckets), samples)

    def _epoch(self, key: np.uint64, layout: EpochLayout) -> Lookup:
        return _shuffled_within(self._buckets, key).__getitem__
