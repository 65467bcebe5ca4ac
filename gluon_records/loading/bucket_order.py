"""The order in which every step takes its samples from one bucket.

Each bucket is shuffled and cut into steps as a small dataset of its own would be, so it may end in
a short or a filled one. The steps of all buckets are then interleaved.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..base.messages import counted
from ..base.rng import CounterRNG, digest, hashed
from ..base.types import Array
from ..engine.task import Task, sample_seeds
from .order import READ_AHEAD, Dealing, OwnOrder, Sampler
from .sampler_order import REPLACEMENTS

_PIECE = 1 << 12  # samples whose indices and seeds are made at once


class Place(int):
    """An epoch's position that also knows how many samples of each bucket lie before it.

    Those settle the rest of the epoch, for any batch size and any number of ranks.
    """

    taken: tuple[int, ...]
    remainder: int  # the real samples of the step before it, over all ranks; or 0 if all are

    @classmethod
    def after(cls, taken: Sequence[int], remainder: int = 0) -> Place:
        place = cls(sum(taken))
        place.taken, place.remainder = tuple(taken), remainder
        return place


class BucketSampler(Sampler):
    """Its `_epoch` gives all the samples of bucket 0, then those of bucket 1, and so on."""

    _counts: Array  # of the samples in each bucket

    def _ordered(self, order: OwnOrder) -> OwnOrder:
        return BucketOrder(*order)


class _Steps(NamedTuple):
    """Some steps of an epoch. Each array has a number for each."""

    buckets: Array
    firsts: Array  # within the bucket
    lengths: Array  # over all ranks, without filler

    def select(self, chosen: Array | slice) -> _Steps:
        return _Steps._make(column[chosen] for column in self)


class _Batch(NamedTuple):
    indices: Array
    seeds: Array
    pad: int
    upcoming: Array  # samples to ask the disk for


class BucketOrder(OwnOrder):
    """A position counts samples without filler. Inside an epoch it is a `Place`."""

    __slots__ = ()

    @property
    def _counts(self) -> Array:
        assert isinstance(self.sampler, BucketSampler)
        return self.sampler._counts

    @property
    def _step(self) -> int:
        return self.batch_size * self.ranks

    def check(self) -> OwnOrder:
        super().check()
        if self.last_batch == "rollover":
            raise ValueError(
                "last_batch='rollover' would put the samples of several buckets into one batch. "
                "Use 'keep', 'pad' or 'discard'."
            )
        never_seen = int(self._counts[self._counts < self._step].sum())
        if never_seen and self.last_batch == "discard":
            warnings.warn(
                f"Short batches are dropped, so no epoch has the {counted(never_seen, 'sample')} "
                f"in buckets of fewer than {self._step:,}. Leave out those buckets, or keep short "
                "batches.",
                stacklevel=2,
            )
        return self

    # The steps, over all ranks

    def _taken(self, position: int | None) -> Array:
        """Return how many samples of each bucket lie before it. A bare number is an epoch's end."""
        if isinstance(position, Place):
            return np.array(position.taken, np.int64)
        return self._counts * bool(position)

    def _steps_by_bucket(self, position: int | None) -> _Steps:
        taken = self._taken(position)
        whole, rest = np.divmod(self._counts - taken, self._step)
        counts = whole if self.last_batch == "discard" else whole + (rest > 0)
        buckets = np.arange(len(counts)).repeat(counts)
        numbers = np.arange(len(buckets)) - (counts.cumsum() - counts)[buckets]
        firsts = taken[buckets] + numbers * self._step
        return _Steps(buckets, firsts, np.minimum(self._counts[buckets] - firsts, self._step))

    def _steps(self, epoch: int, position: int | None) -> _Steps:
        """Return those after the position. Each has a random time within its share of the epoch."""
        steps = self._steps_by_bucket(position)
        names = steps.firsts * len(self._counts) + steps.buckets
        shares = CounterRNG(hashed(digest("buckets", self.seed, epoch), names), 0).uniform(1)[:, 0]
        times = (steps.firsts + shares * steps.lengths) / self._counts[steps.buckets]
        return steps.select(np.argsort(times, kind="stable"))

    def _batch_sizes(self, steps: _Steps) -> Array:
        """Return each step's on every rank, with filler."""
        if self.last_batch == "pad":
            return np.full_like(steps.lengths, self.batch_size)
        return -(-steps.lengths // self.ranks)

    def _has_batch(self, steps: _Steps) -> Array:
        """Return whether this rank has one in each step."""
        return (steps.lengths > self.rank) | (not self.leaves_out_filler)

    def _remainders(self, steps: _Steps) -> Array:
        """Return how many samples of each are real, over all ranks; or 0 if all are."""
        has_filler = steps.lengths < self._batch_sizes(steps) * self.ranks
        return steps.lengths * (has_filler & (not self.leaves_out_filler))

    # What the loader and the trainers ask

    def steps(self, epoch: int) -> int:
        return int(self._has_batch(self._steps_by_bucket(None)).sum())

    def _end(self, start: int) -> int:
        steps = self._steps_by_bucket(start)
        if self.leaves_out_filler:
            return int(steps.lengths.sum())
        return int(self._batch_sizes(steps).sum()) * self.ranks

    def is_finished(self, position: int) -> bool:
        least = self._step if self.last_batch == "discard" else 1
        return bool((self._counts - self._taken(position) < least).all())

    def position_after(self, epoch: int, steps: int) -> int:
        all_steps, taken = self._steps(epoch, None), self._taken(None)
        own = np.flatnonzero(self._has_batch(all_steps))
        done = all_steps.select(slice(own[steps] if steps < len(own) else None))
        np.add.at(taken, done.buckets, done.lengths)
        return Place.after(taken.tolist())

    def remainder(self, epoch: int, start: int | None) -> int:
        return int(self._remainders(self._steps(epoch, start))[-1:].sum())

    def place_of(self, taken: Sequence[int]) -> Place | None:
        """Return the place that a state has saved, or None if there can be no such one."""
        fits = len(taken) == len(self._counts) and all(
            0 <= one <= count for one, count in zip(taken, self._counts.tolist())
        )
        return Place.after(taken) if fits else None

    # This rank's batches

    def _slots(self, steps: _Steps) -> tuple[Array, Array]:
        """Return the step of each of this rank's samples, and its place among all ranks' there."""
        sizes = self._batch_sizes(steps)
        numbers = np.arange(len(sizes)).repeat(sizes)
        within = np.arange(len(numbers)) - (sizes.cumsum() - sizes)[numbers]
        slots = within * self.ranks + self.rank
        lengths, sizes = steps.lengths[numbers], sizes[numbers]
        if self.leaves_out_filler:
            return numbers[slots < lengths], slots[slots < lengths]
        if self.dealing is not Dealing.TURNS:  # the filler comes last when the batches are joined
            slots = np.where(lengths < sizes * self.ranks, self.rank * sizes + within, slots)
        return numbers, slots

    def _replacements(self, samples: Array) -> list[Array]:
        """Return some of each bucket's, since no other fits its batch.

        A sample that is alone in its bucket has its batch to itself, so any one bucket will do.
        """
        own = [part[:REPLACEMENTS] for part in np.split(samples, self._counts.cumsum()[:-1])]
        return [part if len(part) > 1 else own[self._counts.argmax()] for part in own]

    def _batches(self, epoch: int, samples: Array, steps: _Steps) -> Iterator[_Batch]:
        """Yield this rank's batch in each step. `samples` are the epoch's, bucket by bucket."""
        counts, (numbers, slots) = self._counts, self._slots(steps)
        buckets, is_filler = steps.buckets[numbers], slots >= steps.lengths[numbers]
        within = (steps.firsts[numbers] + slots) % counts[buckets]
        positions = (counts.cumsum() - counts)[buckets] + within
        indices = samples[positions]
        seeds = sample_seeds(self.seed, epoch, positions + self.length * is_filler)
        ends = np.bincount(numbers, minlength=len(steps.buckets)).cumsum().tolist()
        pads = np.bincount(numbers[is_filler], minlength=len(ends)).tolist()
        ahead = READ_AHEAD * self.batch_size
        for begin, end, pad in zip([0, *ends], ends, pads):
            upcoming = indices[begin + ahead if begin else 0 : end + ahead]
            yield _Batch(indices[begin:end], seeds[begin:end], pad, upcoming)

    def tasks(self, epoch: int, start: int | None = None) -> Iterator[Task]:
        samples = self._lookup(epoch)(np.arange(self.length))
        replacements, taken = self._replacements(samples), self._taken(start).tolist()
        steps, at_once = self._steps(epoch, start), max(_PIECE // self.batch_size, 1)
        remainders = self._remainders(steps)
        has_filler = bool(remainders.any())
        firsts = range(0, len(remainders), at_once)
        pieces = (steps.select(slice(first, first + at_once)) for first in firsts)
        batches = (batch for piece in pieces for batch in self._batches(epoch, samples, piece))
        columns = (column.tolist() for column in (steps.buckets, steps.lengths, remainders))
        for (indices, seeds, pad, upcoming), bucket, length, remainder in zip(batches, *columns):
            taken[bucket] += length
            if len(indices):
                reached = Place.after(taken, remainder)
                yield Task(indices, seeds, pad, replacements[bucket], upcoming, reached, has_filler)
