"""ImageRecordIter's batches, as NumPy arrays."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any, Callable, NamedTuple

import numpy as np

from ... import transforms as T
from ...base.rng import CounterRNG, digest, hashed
from ...base.types import Array, whole_number
from ...datasets.dataset import Dataset, pipeline_of
from ...errors import BadRecordError
from ...loading.loader import DataLoader
from ...loading.order import OwnOrder
from .augmentations import signed_levels
from .files import ListedLabels, Records
from .options import Options
from .steps import level_steps, value_steps

_OTHERS_OPTIONS = re.compile("on_error|strict=|max_pixels|flag=")
_NO_OPTION = (
    "Copy the file again, or pack it anew. ImageRecordIter cannot pass over a record; a DataLoader "
    "of an ImageRecordDataset can."
)


class Batch(NamedTuple):
    data: Any
    label: Any
    pad: int
    keys: Array


def _seed(name: str, given: int) -> int:
    """MXNet's may be negative."""
    return whole_number(name, given + 2**32 * (given < 0), 0)


def _next_batch(epoch: Iterator[Any]) -> Any:
    try:
        return next(epoch)
    except BadRecordError as error:
        problem, _, remedy = str(error).partition("\n")
        if _OTHERS_OPTIONS.search(remedy):
            error.args = (f"{problem}\n{_NO_OPTION}",)
        raise


class _PartSampler:
    """Batches of one part. Seed 0 decides which records it has, and `seed` only their order."""

    def __init__(self, split: OwnOrder, seed: int) -> None:
        self._split, self._seed, self.epoch = split, seed, 0
        self.real = len(range(split.rank, len(split.pipeline), split.ranks))

    def __len__(self) -> int:
        return self._split.steps(self.epoch)

    def __iter__(self) -> Iterator[list[int]]:
        rows = np.array([task.indices for task in self._split.tasks(self.epoch)], np.int64)
        if self._split.shuffle and self._seed != self._split.seed:
            keys = hashed(digest("part", self._seed, self.epoch), np.arange(self.real))
            real = rows.reshape(-1)[: self.real]
            real[:] = real[np.argsort(keys)]
        return (row.tolist() for row in rows)


class Batches:
    """Each `iter()` starts the next epoch."""

    def __init__(self, options: Options, mean: Array | None) -> None:
        self._options, self._mean, self._epoch = options, mean, -1
        self._dataset = self._records()
        files = self._dataset.paths
        self.name = ";".join(map(options.locate, files[:3])) + ";..." * (len(files) > 3)
        varies = options.max_random_contrast or options.max_random_illumination
        self._has_table = mean is None and not varies
        steps = self._level_steps()
        self.steps = [*steps, *value_steps(options)] if self._has_table else steps
        seed = _seed("seed", options.seed)
        self._seed = seed if options.seed_aug is None else _seed("seed_aug", options.seed_aug)
        self._sampler: _PartSampler | None = None
        self._loader = self._new_loader(seed)

    @property
    def label_shape(self) -> tuple[int, ...]:
        return self._options.label_shape

    def _records(self) -> Records:
        options = self._options
        records = Records(options)
        listed, width = options.path_imglist, whole_number("label_width", options.label_width, 1)
        self._listed = ListedLabels(options.locate(listed), width) if listed else None
        return records

    def _level_steps(self) -> list[Any]:
        return level_steps(self._options, flips=self._mean is None)

    def _transformed(self) -> Dataset:
        return self._dataset.transform_first(T.Compose(self.steps))

    def _new_loader(self, seed: int) -> DataLoader:
        options, view = self._options, self._transformed()
        size = whole_number("batch_size", options.batch_size, 1)
        shard = options.part_index, whole_number("num_parts", options.num_parts, 1)
        split_seed = 0 if options.num_parts > 1 else seed
        common: dict[str, Any] = {"num_workers": options.preprocess_threads, "seed": self._seed}
        if options.prefetch_buffer is not None and options.preprocess_threads != 0:
            common["prefetch"] = whole_number("prefetch_buffer", options.prefetch_buffer, 1)
        if not options.shuffle or seed == split_seed == self._seed:
            return DataLoader(view, size, options.shuffle, last_batch="pad", shard=shard, **common)
        split = OwnOrder(pipeline_of(view), split_seed, size, "pad", True, *shard)
        self._sampler = _PartSampler(split, seed)
        return DataLoader(view, batch_sampler=self._sampler, **common)

    def __iter__(self) -> Iterator[Batch]:
        self._epoch += 1
        if self._sampler is not None:
            self._sampler.epoch = self._epoch
        # Not a generator, which an error would end as if the epoch were over.
        return map(self._finished, map(_next_batch, repeat(iter(self._loader))), range(2**62))

    def _finished(self, batch: Any, number: int) -> Batch:
        (data, label), pad = batch, batch.pad
        if self._sampler is not None:
            # Unlike `number`, the loader's position counts the batches that ended in an error.
            samples = (self._loader._progress.position or 0) * len(data)
            pad = min(max(samples - self._sampler.real, 0), len(data))
        label = self._labels(label, batch.indices)
        data = data if self._has_table else self._values(data, number)
        return Batch(data, label, pad, self._dataset.keys[batch.indices])

    def _labels(self, label: Array, rows: Array) -> Array:
        """Return a batch's labels, given those that the loader has made for its records."""
        options = self._options
        if self._listed:
            label = self._listed.of(self._dataset.header_ids(rows))
        if label.size != len(rows) * options.label_width:
            raise ValueError(
                f"{self.name} has {label.size // len(rows)} labels to a record, but "
                f"label_width is {options.label_width}. Set it to that number."
            )
        return label.reshape(options.label_shape)

    def _values(self, levels: Array, number: int) -> Array:
        """What no table can give: a mean for each pixel, or a gain for each image."""
        options, count = self._options, len(levels)
        key = digest("values", self._seed, self._epoch, options.part_index, number)
        draws = 2 * CounterRNG(hashed(key, np.arange(count)), 0).uniform(3).T - 1
        gain, light = draws[:2, :, None, None, None]
        mean = np.array(options.means, np.float32)[:, None, None]
        if self._mean is not None:
            # The mean is mirrored with the image, so the steps have left that to us.
            flips = np.logical_or(options.mirror, options.rand_mirror and draws[2] < 0)
            flips = np.broadcast_to(flips, count)
            levels[flips] = levels[flips, ..., ::-1]
            means = self._mean, np.ascontiguousarray(self._mean[..., ::-1])
        else:
            flips, means = np.zeros(count, bool), (mean, mean)
        deviations = np.array(options.deviations)[:, None, None]
        gains = ((1 + gain * options.max_random_contrast) / deviations).astype(np.float32)
        lights = (light * options.max_random_illumination / deviations).astype(np.float32)
        values = np.empty(levels.shape, options.dtype)
        for slot, flipped in enumerate(flips.tolist()):  # an image at a time stays in the cache
            if options.dtype == "int8":
                values[slot] = signed_levels(levels[slot], means[flipped])
            else:
                image = levels[slot] - means[flipped]
                image *= gains[slot]
                np.add(image, lights[slot], out=values[slot], casting="unsafe")
        return values


BatchMaker = Callable[[Options, Any], Batches]  # takes the options and the mean image, or None


def mean_image(options: Options, batches_of: BatchMaker) -> Array:
    """The mean levels of one epoch over all parts, so that every rank finds the same."""
    levels = options._replace(dtype="uint8", max_random_contrast=0, max_random_illumination=0)
    levels = levels._replace(mirror=False, rand_mirror=False)  # which follow the subtraction
    whole = levels._replace(num_parts=1, part_index=0, shuffle=False, seed=0, seed_aug=None)
    batches = batches_of(whole, None)
    total, count = np.zeros(options.data_shape), 0
    for data, _, pad, _ in batches:
        total += data[: len(data) - pad].sum(axis=0, dtype=np.uint32)
        count += len(data) - pad
    if not count:
        raise ValueError(f"{batches.name} holds no images to compute mean_img from")
    return (total / count).astype(np.float32)
