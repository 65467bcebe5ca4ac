"""Which samples each batch of an epoch holds, and their seeds."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sized
from itertools import chain, islice
from typing import Any, Callable, NamedTuple, Union

import numpy as np

from ..base.cluster import rank_and_size
from ..base.frameworks import NUMPY, Framework
from ..base.rng import digest, hashed
from ..base.types import Array, one_of, whole_number
from ..datasets.pipeline import Pipeline

LAST_BATCH = ("keep", "discard", "rollover", "pad")
_SORTED_UP_TO = 1 << 16
_ROUNDS = 8
_BLOCK = 1 << 12
REPLACEMENTS = 256
_READ_AHEAD = 4  # batches

Lookup = Callable[[Array], Array]  # from an epoch's positions to the dataset's


class Task(NamedTuple):
    """One batch. `replacements` may replace bad samples; None stands for the whole dataset.

    `upcoming` are samples to ask the disk for now. `reached` is the epoch's position after it.
    """

    indices: Array
    seeds: Array
    pad: int = 0
    replacements: Array | None = None
    upcoming: Array | None = None
    reached: int | None = None
    epoch_has_filler: bool = False


class Shuffle:
    """A permutation that can be looked into anywhere, and needs no memory if it is long."""

    def __init__(self, length: int, key: np.uint64) -> None:
        self._length = length
        self._keys = hashed(key, np.arange(_ROUNDS))
        self._table = None
        # A Feistel network on a few bits favours some orders.
        if length <= _SORTED_UP_TO:
            self._table = np.argsort(hashed(key, np.arange(length)))

    def __getitem__(self, positions: Array) -> Array:
        if self._table is not None:
            return self._table[positions]
        values = self._encipher(positions.astype(np.uint64))
        while len(outside := np.flatnonzero(values >= self._length)):
            values[outside] = self._encipher(values[outside])
        return values.astype(np.int64)

    def _encipher(self, values: Array) -> Array:
        bits = (self._length - 1).bit_length()
        low_bits, high_bits = np.uint64(bits // 2), np.uint64(bits - bits // 2)
        halves = [values >> low_bits, values & np.uint64((1 << bits // 2) - 1)]
        for number, key in enumerate(self._keys):
            side = number % 2
            spare_bits = np.uint64(64) - (low_bits if side else high_bits)
            halves[side] ^= hashed(key, halves[1 - side]) >> spare_bits
        return halves[0] << low_bits | halves[1]


def sample_seeds(seed: int, epoch: int, positions: Array) -> Array:
    return hashed(digest("samples", seed, epoch), positions)


class EpochLayout(NamedTuple):
    samples: int
    rows: Array | None  # in the files, if the dataset is a view
    batch_size: int
    ranks: int


class Sampler:
    """The base of `gluon_records.samplers`."""

    _identity: str  # equal for samplers that give the same orders
    _fills_batches = False  # whether it decides each batch as a whole, with its filler

    def _check(self, samples: int, batch_size: int) -> None:
        """Raises if it does not suit such a loader."""

    def _length(self, samples: int) -> int:
        return samples

    def _epoch(self, key: np.uint64, layout: EpochLayout) -> Lookup:
        raise NotImplementedError

    def _replacements(self, lookup: Lookup) -> Array | None:
        """What may stand in for an epoch's bad samples, if not all samples may."""
        return None

    def __iter__(self) -> Iterator[int]:
        raise TypeError(
            f"{type(self).__name__} has no order without a seed and a dataset. Give it as sampler= "
            "to a DataLoader of gluon_records."
        )


class OwnOrder(NamedTuple):
    """Sequential, shuffled or by a sampler of ours. An epoch depends on nothing that came before.

    The ranks take an epoch's positions in turn. So whatever their number, after each step they
    have had all positions up to some point. Negative ones roll over from the epoch before, and
    those past its end are filler.
    """

    pipeline: Pipeline
    seed: int
    batch_size: int
    last_batch: str
    shuffle: bool
    rank: int = 0
    ranks: int = 1
    anchor: tuple[int, int] = (0, 0)  # an epoch, and a position in it at which a step began
    sampler: Sampler | None = None
    resumed_ranks: tuple[int, int] = (-1, 1)  # an epoch that was begun by that many ranks

    @property
    def length(self) -> int:
        """Of an epoch, over all ranks."""
        return self.sampler._length(len(self.pipeline)) if self.sampler else len(self.pipeline)

    def layout_ranks(self, epoch: int) -> int:
        """An epoch keeps its order when the number of ranks changes, so that no sample is lost."""
        return self.resumed_ranks[1] if epoch == self.resumed_ranks[0] else self.ranks

    def check(self) -> OwnOrder:
        if self.sampler:
            self.sampler._check(len(self.pipeline), self.batch_size)
            if self.sampler._fills_batches and self.last_batch == "rollover":
                raise ValueError(
                    f"{type(self.sampler).__name__} makes whole batches, which "
                    "last_batch='rollover' would cut up. Use 'discard' or 'pad'."
                )
        return self

    def _lookup(self, epoch: int) -> Lookup:
        key, samples = digest("order", self.seed, epoch), len(self.pipeline)
        if self.sampler is None:
            return Shuffle(samples, key).__getitem__
        rows = None if self.pipeline.rows is None else self.pipeline.rows.array
        layout = EpochLayout(samples, rows, self.batch_size, self.layout_ranks(epoch))
        return self.sampler._epoch(key, layout)

    def start(self, epoch: int) -> int:
        if self.last_batch != "rollover":
            return 0
        since, position = self.anchor if epoch > self.anchor[0] else (0, 0)
        return -(((epoch - since) * self.length - position) % (self.batch_size * self.ranks))

    def _end(self, start: int) -> int:
        length, step = self.length, self.batch_size * self.ranks
        if self.last_batch in ("keep", "pad"):
            return length + (start - length) % (step if self.last_batch == "pad" else self.ranks)
        return length - (length - start) % step

    def over(self, pipeline: Pipeline) -> OwnOrder:
        return self._replace(pipeline=pipeline).check()

    def is_finished(self, position: int) -> bool:
        return position >= min(self._end(position), self.length)

    def steps(self, epoch: int) -> int:
        start = self.start(epoch)
        return len(range(start, self._end(start), self.batch_size * self.ranks))

    def tasks(self, epoch: int, start: int | None = None) -> Iterator[Task]:
        length, size, step = self.length, self.batch_size, self.batch_size * self.ranks
        start = self.start(epoch) if start is None else start
        end, block = self._end(start), step * max(_BLOCK // size, 4 * _READ_AHEAD)
        lookups = {0: self._lookup(epoch)} if self.sampler else {}
        replacements = self.sampler._replacements(lookups[0]) if self.sampler else None
        for first in range(start, end, block):
            positions = np.arange(
                first + self.rank, min(first + block, end), self.ranks, dtype=np.int64
            )
            is_inside = first >= 0 and min(first + block, end) <= length
            indices = positions.copy() if is_inside else positions % length
            earlier = np.minimum(positions // length, 0) if first < 0 else 0
            if self.sampler and self.sampler._fills_batches:
                indices = positions.copy()
            shifts = np.unique(earlier).tolist() if first < 0 else [0]
            for shift in shifts if self.shuffle or self.sampler else ():
                if shift not in lookups:
                    lookups[shift] = self._lookup(epoch + shift)
                own = earlier == shift if first < 0 else slice(None)
                indices[own] = lookups[shift](indices[own])
            seeds = sample_seeds(self.seed, epoch, positions)
            count, real, filled = (
                len(positions),
                int(np.searchsorted(positions, length)),
                end > length,
            )
            reached = first
            for at in range(0, count, size):
                stop, ahead = at + size, at + size * _READ_AHEAD
                pad = min(stop, count) - max(at, real) if stop > real and count > real else 0
                upcoming = indices[ahead if at else 0 : ahead + size]
                reached = reached + step if reached + step < length else length
                yield Task(
                    indices[at:stop], seeds[at:stop], pad, replacements, upcoming, reached, filled
                )


class SamplerOrder:
    """The order of the user's sampler or batch sampler, as it comes.

    A position counts what it has yielded, times the ranks among which it divides the work.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        seed: int,
        sampler: Any,
        batch_size: int | None,
        last_batch: str,
        replacements: bool,
    ) -> None:
        """Without `batch_size`, the sampler yields whole batches."""
        self.pipeline, self.seed, self.source, self.last_batch = pipeline, seed, sampler, last_batch
        self._batch_size, self._replacements = batch_size, replacements
        self._carried: dict[int, list[Any]] = {}
        self.sampler_epochs: dict[int, int | None] = {}  # its own number for each of ours

    @property
    def with_epochs(self) -> Any:
        """The sampler, or the one in a batch sampler, that has `set_epoch`; or None."""
        samplers = self.source, getattr(self.source, "sampler", None)
        return next((one for one in samplers if hasattr(one, "set_epoch")), None)

    @property
    def sampler_epoch(self) -> int | None:
        epoch = getattr(self.with_epochs, "epoch", None)
        return epoch if isinstance(epoch, int) else None

    @property
    def ranks(self) -> int:
        return int(getattr(self.source, "num_replicas", 1)) if self._batch_size else 1

    def set_epoch(self, epoch: int) -> None:
        if self.with_epochs is not None:
            self.with_epochs.set_epoch(epoch)

    def over(self, pipeline: Pipeline) -> SamplerOrder:
        order = copy.copy(self)
        order.pipeline = pipeline
        return order

    def is_finished(self, position: int) -> bool:
        if not isinstance(self.source, Sized):
            return False
        drops = self.last_batch in ("discard", "rollover")
        return len(self.source) - position // self.ranks < ((drops and self._batch_size) or 1)

    def steps(self, epoch: int) -> int:
        if self._batch_size is None:
            return len(self.source)
        whole, rest = divmod(len(self.source) + len(self._carried.get(epoch, ())), self._batch_size)
        return whole + (rest > 0 and self.last_batch in ("keep", "pad"))

    def _batches(self, epoch: int) -> Iterator[tuple[list[Any], int]]:
        size = self._batch_size
        if size is None:
            yield from ((list(batch), 0) for batch in self.source)
            return
        indices, first = chain(self._carried.get(epoch, ()), self.source), None
        while batch := list(islice(indices, size)):
            first, missing = first or batch, size - len(batch)
            if not missing or self.last_batch == "keep":
                yield batch, 0
            elif self.last_batch == "pad":
                yield batch + [first[i % len(first)] for i in range(missing)], missing
            elif self.last_batch == "rollover":
                self._carried = {epoch: self._carried.get(epoch, []), epoch + 1: batch}

    def _checked(self, batch: list[Any]) -> Array:
        if not batch:
            raise ValueError("batch_sampler gave an empty batch")
        if self.pipeline.takes_positions:
            return self.pipeline.checked(batch)
        integers = all(isinstance(index, (int, np.integer)) for index in batch)
        return np.fromiter(batch, np.int64 if integers else object, len(batch))

    def tasks(self, epoch: int, start: int | None = None) -> Iterator[Task]:
        self.sampler_epochs[epoch] = self.sampler_epoch
        batches: Iterable[tuple[Array, int]]
        batches = ((self._checked(batch), pad) for batch, pad in self._batches(epoch))
        replacements = None
        if self._replacements:
            # Only what the sampler itself gives: it may be keeping a validation set apart.
            early: list[tuple[Array, int]] = []
            for batch in batches:
                early.append(batch)
                if sum(len(indices) for indices, _ in early) >= REPLACEMENTS:
                    break
            replacements = np.concatenate([indices for indices, _ in early]) if early else None
            batches = chain(early, batches)
        position, reached, ranks = 0, 0, self.ranks
        for indices, pad in batches:
            reached += (len(indices) - pad) * ranks if self._batch_size else 1
            if reached > (start or 0):
                seeds = sample_seeds(self.seed, epoch, position + np.arange(len(indices)))
                if indices.dtype != object:
                    seeds = hashed(seeds, indices)  # or ranks with a sampler each would draw alike
                yield Task(indices, seeds, pad, replacements, indices, reached)
            position += len(indices)


Order = Union[OwnOrder, SamplerOrder]


def choose_order(
    pipeline: Pipeline,
    batch_size: int | None,
    shuffle: bool,
    sampler: Any,
    last_batch: str | None,
    batch_sampler: Any,
    seed: int | None,
    replacements: bool = False,
    shard: Any = None,
    framework: Framework = NUMPY,
) -> Order:
    """Checks the arguments by Gluon's rules."""
    ours = sampler is None or isinstance(sampler, Sampler)
    if shard is not None:
        if not ours or batch_sampler is not None:
            raise ValueError(
                "shard needs one order on all ranks, which a sampler does not promise. Leave out "
                "shard if the sampler divides the work; or use gluon_records.samplers, or "
                "shuffle=True on dataset.sample(...)."
            )
        seed = 0 if seed is None else seed
    seed = framework.loader_seed() if seed is None else whole_number("seed", seed, 0)
    if batch_sampler is not None:
        if batch_size is not None or shuffle or sampler is not None or last_batch is not None:
            raise ValueError(
                "batch_sampler decides the batches: leave out batch_size, shuffle, sampler and "
                "last_batch"
            )
        return SamplerOrder(pipeline, seed, batch_sampler, None, "keep", replacements)
    if batch_size is None:
        raise ValueError("give batch_size, or else batch_sampler")
    batch_size = whole_number("batch_size", batch_size, 1)
    last_batch = one_of("last_batch", last_batch or "keep", LAST_BATCH)
    if shuffle and sampler is not None:
        raise ValueError("sampler decides the order: leave out shuffle")
    if ours:
        order = OwnOrder(
            pipeline, seed, batch_size, last_batch, bool(shuffle), *rank_and_size(shard)
        )
        return order._replace(sampler=sampler).check()
    return SamplerOrder(pipeline, seed, sampler, batch_size, last_batch, replacements)
