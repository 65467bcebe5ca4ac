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

    @classmethod
    def after(cls, taken: Sequence[int]) -> Place:
        place = cls(sum(taken))
        place.taken = tuple(taken)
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
        return [0, *self.remainders(epoch, start)][-1]

    def remainders(self, epoch: int, start: int | None) -> list[int]:
        """For each step, how many of its samples are real, over all ranks; or 0 if all are."""
        steps = self._steps(epoch, start)
        has_filler = steps.lengths < self._batch_sizes(steps) * self.ranks
        return (steps.lengths * (has_filler & (not self.leaves_out_filler))).tolist()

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

    def tasks(self, epoch: int, start: int | None = None) -> Iterator[Task]:
        samples = self._lookup(epoch)(np.arange(self.length))
        replacements, counts = self._replacements(samples), self._counts
        all_steps, taken = self._steps(epoch, start), self._taken(start).tolist()
        has_filler, at_once = any(self.remainders(epoch, start)), max(_PIECE // self.batch_size, 1)
        for first in range(0, len(all_steps.buckets), at_once):
            steps = all_steps.select(slice(first, first + at_once))
            numbers, slots = self._slots(steps)
            buckets, is_filler = steps.buckets[numbers], slots >= steps.lengths[numbers]
            within = (steps.firsts[numbers] + slots) % counts[buckets]
            positions = (counts.cumsum() - counts)[buckets] + within
            indices = samples[positions]
            seeds = sample_seeds(self.seed, epoch, positions + self.length * is_filler)
            ends = np.bincount(numbers, minlength=len(steps.buckets)).cumsum().tolist()
            pads = np.bincount(numbers[is_filler], minlength=len(ends)).tolist()
            each = zip(steps.buckets.tolist(), steps.lengths.tolist(), [0, *ends], ends, pads)
            for bucket, length, begin, end, pad in each:
                taken[bucket] += length
                if begin < end:
                    own = indices[begin:end], seeds[begin:end], pad, replacements[bucket]
                    upcoming = self._upcoming(indices, begin, end)
                    yield Task(*own, upcoming, Place.after(taken), has_filler)

    def _upcoming(self, indices: Array, begin: int, end: int) -> Array:
        """Return the samples to ask the disk for, when the batch between those two is planned."""
        ahead = READ_AHEAD * self.batch_size
        return indices[begin + ahead if begin else 0 : end + ahead]
