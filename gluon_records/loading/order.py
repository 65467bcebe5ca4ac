"""Which samples each batch of an epoch holds, and their seeds."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from typing import Any, Callable, NamedTuple, Union

import numpy as np

from ..base.cluster import rank_and_size
from ..base.frameworks import NUMPY, Framework
from ..base.rng import digest, hashed
from ..base.types import Array, one_of, whole_number
from ..engine.partners import Partners, has_mosaic, with_partners
from ..engine.pipeline import Pipeline
from ..engine.task import Task as Task
from ..engine.task import sample_seeds as sample_seeds
from .sampler_order import SamplerOrder as SamplerOrder

LAST_BATCH = ("keep", "discard", "rollover", "pad")
_SORTED_UP_TO = 1 << 16
_ROUNDS = 8
_TABLED_BITS = 14  # which serves up to 268 million samples, with 1 MiB
_BLOCK = 1 << 12
READ_AHEAD = 4  # batches

Lookup = Callable[[Array], Array]  # from an epoch's positions to the dataset's


def _round(key: np.uint64, bits_in: int, bits_out: int) -> Lookup:
    """The function of one round of a Feistel network. A table of it is several times as quick."""

    def scrambled(halves: Array) -> Array:
        return (hashed(key, halves) >> np.uint64(64 - bits_out)).astype(np.int64)

    return scrambled(np.arange(1 << bits_in)).take if bits_in <= _TABLED_BITS else scrambled


class Shuffle:
    """A permutation that can be looked into anywhere, and needs little memory if it is long."""

    def __init__(self, length: int, key: np.uint64) -> None:
        self._length = length
        self._table = None
        # A Feistel network on a few bits favours some orders.
        if length <= _SORTED_UP_TO:
            self._table = np.argsort(hashed(key, np.arange(length)))
            return
        bits = (length - 1).bit_length()
        widths = bits - bits // 2, bits // 2  # of the high half, and of the low one
        self._low_bits = widths[1]
        self._rounds = [
            _round(round_key, widths[1 - number % 2], widths[number % 2])
            for number, round_key in enumerate(hashed(key, np.arange(_ROUNDS)))
        ]

    def __getitem__(self, positions: Array) -> Array:
        if self._table is not None:
            return self._table[positions]
        values = self._encipher(positions.astype(np.int64))
        while len(outside := np.flatnonzero(values >= self._length)):
            values[outside] = self._encipher(values[outside])
        return values

    def _encipher(self, values: Array) -> Array:
        low_bits = self._low_bits
        halves = [values >> low_bits, values & (1 << low_bits) - 1]
        for number, scrambled in enumerate(self._rounds):
            side = number % 2
            halves[side] ^= scrambled(halves[1 - side])
        return halves[0] << low_bits | halves[1]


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

    def _ordered(self, order: OwnOrder) -> OwnOrder:
        """Return the order that cuts its epochs into batches, from the usual one."""
        return order

    def _replacements(self, lookup: Lookup) -> Array | None:
        """What may stand in for an epoch's bad samples, if not all samples may."""
        return None

    def __iter__(self) -> Iterator[int]:
        raise TypeError(
            f"{type(self).__name__} has no order without a seed and a dataset. Give it as sampler= "
            "to a DataLoader of gluon_records."
        )


class Dealing(Enum):
    """How the positions of one step go to the ranks."""

    TURNS = "turns"  # one position at a time
    # As that, but Accelerate needs all filler at the end when the ranks' last batches are joined.
    FILLER_LAST = "filler last"
    BLOCKS = "blocks"  # a batch at a time, and the last step is filled up, as Accelerate deals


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
    dealing: Dealing = Dealing.TURNS
    leaves_out_filler: bool = False  # so that the ranks' shares may be unequal

    @property
    def length(self) -> int:
        """Of an epoch, over all ranks."""
        return self.sampler._length(len(self.pipeline)) if self.sampler else len(self.pipeline)

    @property
    def is_known_in_advance(self) -> bool:
        return True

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
            fills_step = self.last_batch == "pad" or self.dealing is Dealing.BLOCKS
            return length + (start - length) % (step if fills_step else self.ranks)
        return length - (length - start) % step

    def over(self, pipeline: Pipeline) -> OwnOrder:
        return self._replace(pipeline=pipeline).check()

    def is_finished(self, position: int) -> bool:
        return position >= min(self._end(position), self.length)

    def with_seed(self, seed: int) -> OwnOrder:
        return self._replace(seed=seed)

    def steps(self, epoch: int) -> int:
        start = self.start(epoch)
        firsts = range(start, self._end(start), self.batch_size * self.ranks)
        if self.leaves_out_filler and firsts:
            is_all_filler = self._positions(firsts[-1], firsts.stop)[0] >= self.length
            return len(firsts) - int(is_all_filler)
        return len(firsts)

    def position_after(self, epoch: int, steps: int) -> int:
        return min(self.start(epoch) + steps * self.batch_size * self.ranks, self.length)

    def remainder(self, epoch: int, start: int | None) -> int:
        """How many samples of the last step are real, over all ranks; or 0 if all are."""
        start = self.start(epoch) if start is None else start
        has_filler = self._end(start) > self.length and not self.leaves_out_filler
        return (self.length - start) % (self.batch_size * self.ranks) if has_filler else 0

    def _positions(self, first: int, stop: int) -> Array:
        """This rank's, in the steps that begin at `first` and end at `stop`."""
        size, rank, ranks = self.batch_size, self.rank, self.ranks
        in_turns = np.arange(first + rank, stop, ranks, dtype=np.int64)
        if self.dealing is Dealing.TURNS:
            return in_turns
        if self.dealing is Dealing.BLOCKS:
            step, slot = np.divmod(np.arange(len(in_turns), dtype=np.int64), size)
            return first + (step * ranks + rank) * size + slot
        # A single filler comes last as it is, and a sampler's whole batches must stay whole.
        if stop - self.length > 1 and not (self.sampler and self.sampler._fills_batches):
            last = len(in_turns) % size or size
            in_turns[-last:] = stop - (ranks - rank) * last + np.arange(last)
        return in_turns

    def _partners(self, lookup: Lookup | None, *, has_split: bool) -> Partners | None:
        """What draws the mosaics' partners. A sampler that keeps some samples apart gives them."""
        if not has_mosaic(self.pipeline):
            return None
        if lookup is None or not has_split:
            return Partners(self.pipeline)
        return Partners(self.pipeline, lookup(np.arange(min(self.length, len(self.pipeline)))))

    def tasks(self, epoch: int, start: int | None = None) -> Iterator[Task]:
        length, size, step = self.length, self.batch_size, self.batch_size * self.ranks
        start = self.start(epoch) if start is None else start
        end, block = self._end(start), step * max(_BLOCK // size, 4 * READ_AHEAD)
        lookups = {0: self._lookup(epoch)} if self.sampler else {}
        replacements = self.sampler._replacements(lookups[0]) if self.sampler else None
        choice = self._partners(lookups.get(0), has_split=replacements is not None)
        for first in range(start, end, block):
            positions = self._positions(first, min(first + block, end))
            if self.leaves_out_filler:
                positions = positions[positions < length]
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
            partners = choice.of(indices, seeds) if choice else None
            count, real, filled = (
                len(positions),
                int(np.searchsorted(positions, length)),
                end > length and not self.leaves_out_filler,
            )
            reached = first
            for at in range(0, count, size):
                stop, ahead = at + size, at + size * READ_AHEAD
                pad = min(stop, count) - max(at, real) if stop > real and count > real else 0
                soon = slice(ahead if at else 0, ahead + size)
                upcoming, its_partners = indices[soon], None
                if partners is not None:
                    upcoming = with_partners(upcoming, partners[soon])
                    its_partners = partners[at:stop]
                reached = reached + step if reached + step < length else length
                samples = indices[at:stop], seeds[at:stop]
                yield Task(*samples, pad, replacements, upcoming, reached, filled, its_partners)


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
        return (sampler._ordered(order._replace(sampler=sampler)) if sampler else order).check()
    return SamplerOrder(pipeline, seed, sampler, batch_size, last_batch, replacements)
