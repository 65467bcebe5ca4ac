"""The order of a sampler or a batch sampler that is not ours."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import accumulate, chain, islice
from typing import Any

import numpy as np

from ..base.frameworks import loaded_frameworks
from ..base.rng import hashed
from ..base.types import Array
from ..engine.partners import Partners, has_mosaic, with_partners
from ..engine.pipeline import Pipeline
from ..engine.task import Task, sample_seeds
from .replay import Draws, recorded, replayed

REPLACEMENTS = 256
_PIECE = 1 << 12  # samples whose seeds are made at once, if their order is known

_Checked = tuple[Array, int]  # a batch's indices, and how many of them are filler


class Filled(list[Any]):
    """What a batch sampler of ours yields: positions, of which the last `pad` are filler."""

    def __init__(self, positions: Iterable[Any], pad: int) -> None:
        super().__init__(positions)
        self.pad = pad


def _in_pieces(batches: Iterable[_Checked], size: int) -> Iterator[list[_Checked]]:
    """Lists of `size` batches. An error comes only after the batches before it."""
    piece: list[_Checked] = []
    try:
        for batch in batches:
            piece.append(batch)
            if len(piece) == size:
                yield piece
                piece = []
    except Exception:
        if piece:
            yield piece
        raise
    if piece:
        yield piece


def _looked_into(
    batches: Iterable[_Checked], count: int
) -> tuple[Array | None, Iterator[_Checked]]:
    """The indices of the first batches that hold `count`, or of all; and all the batches again."""
    batches, early, found = iter(batches), [], 0
    for batch in batches:
        early.append(batch)
        found += len(batch[0])
        if found >= count:
            break
    indices = np.concatenate([indices for indices, _ in early]) if early else None
    return indices, chain(early, batches)


class SamplerOrder:
    """The order of the user's sampler or batch sampler, as it comes.

    A position counts what it has yielded, times the ranks among which it divides the work.
    """

    _draws: tuple[tuple[int, Draws], ...] = ()  # how epochs began, until their loops take that
    replay: tuple[int, Draws] | None = None  # the same from a loaded state, for that epoch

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
    def batch_size(self) -> int | None:
        return self._batch_size

    @property
    def replaces(self) -> bool:
        """Whether it gives its tasks the samples that may replace bad ones."""
        return self._replacements

    @replaces.setter
    def replaces(self, value: bool) -> None:
        self._replacements = value

    @property
    def is_listed(self) -> bool:
        """Whether the order is a plain list, which every epoch repeats."""
        return isinstance(self.source, (Sequence, np.ndarray))

    @property
    def is_known_in_advance(self) -> bool:
        """Whether nothing can change an epoch that has begun, or tell how far it has been drawn."""
        if self._batch_size is None or self.last_batch == "rollover":  # which the end leaves behind
            return False
        if type(self.source) in (range, tuple):
            return True
        return any(framework.draws_at_once(self.source) for framework in loaded_frameworks())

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

    def with_seed(self, seed: int) -> SamplerOrder:
        order = copy.copy(self)
        order.seed = seed
        return order

    def by_batches(self, batch_sampler: Any) -> SamplerOrder:
        """The order of that batch sampler, with this one's dataset and seed."""
        replacements = self._replacements
        return SamplerOrder(self.pipeline, self.seed, batch_sampler, None, "keep", replacements)

    def position_after(self, epoch: int, steps: int) -> int:
        return steps * (self._batch_size or 1) * self.ranks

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
            for batch in self.source:
                yield list(batch), batch.pad if isinstance(batch, Filled) else 0
            return
        indices, first = chain(self._carried.get(epoch, ()), self.source), None
        if self.last_batch == "rollover":
            yield from self._whole_batches(epoch, indices, size)
            return
        while batch := list(islice(indices, size)):
            first, missing = first or batch, size - len(batch)
            if not missing or self.last_batch == "keep":
                yield batch, 0
            elif self.last_batch == "pad":
                yield batch + [first[i % len(first)] for i in range(missing)], missing

    def _whole_batches(
        self, epoch: int, indices: Iterator[Any], size: int
    ) -> Iterator[tuple[list[Any], int]]:
        """It looks a batch ahead, so that a state at the last one has what rolls over."""
        batch: list[Any] = []
        while len(following := list(islice(indices, size))) == size:
            if batch:
                yield batch, 0
            batch = following
        self._carried = {epoch: self._carried.get(epoch, []), epoch + 1: following}
        if batch:
            yield batch, 0

    def _repeatable_batches(self, epoch: int, start: int | None) -> Iterator[tuple[list[Any], int]]:
        batches = self._batches(epoch)
        if self.is_listed:
            return batches
        if start and self.replay and self.replay[0] == epoch:
            draws = self.replay[1]
            batches = replayed(batches, self.source, draws)
        else:
            batches, draws = recorded(batches, self.source)
        self.take_draws(epoch)
        self._draws += ((epoch, draws),)
        return batches

    def take_draws(self, epoch: int) -> Draws | None:
        """How that epoch began, which the caller keeps from now on."""
        waiting = dict(self._draws)
        draws = waiting.pop(epoch, None)
        self._draws = tuple(waiting.items())
        return draws

    def _checked(self, batch: list[Any]) -> Array:
        if not batch:
            raise ValueError("batch_sampler gave an empty batch")
        if self.pipeline.takes_positions:
            return self.pipeline.checked(batch)
        integers = all(isinstance(index, (int, np.integer)) for index in batch)
        return np.fromiter(batch, np.int64 if integers else object, len(batch))

    def tasks(self, epoch: int, start: int | None = None) -> Iterator[Task]:
        self.sampler_epochs[epoch] = self.sampler_epoch
        batches: Iterable[_Checked]
        batches = (
            (self._checked(batch), pad) for batch, pad in self._repeatable_batches(epoch, start)
        )
        # Both come only from what the sampler itself gives: it may keep a validation set apart.
        replacements = choice = None
        if self._replacements:
            replacements, batches = _looked_into(batches, REPLACEMENTS)
        if has_mosaic(self.pipeline):
            allowed, batches = _looked_into(batches, len(self.pipeline))
            choice = Partners(self.pipeline, allowed)
        position, reached, ranks = 0, 0, self.ranks
        for piece in _in_pieces(batches, self._piece_size()):
            seeds = None  # a resumed epoch needs none for the pieces that it skips
            bounds = list(accumulate((len(indices) for indices, _ in piece), initial=0))
            for (indices, pad), first, stop in zip(piece, bounds, bounds[1:]):
                reached += (len(indices) - pad) * ranks if self._batch_size else 1
                if reached > (start or 0):
                    seeds = self._seeds(epoch, position, piece) if seeds is None else seeds
                    own_seeds = seeds[first:stop]
                    partners = choice.of(indices, own_seeds) if choice else None
                    upcoming = with_partners(indices, partners)
                    yield Task(
                        indices, own_seeds, pad, replacements, upcoming, reached, partners=partners
                    )
            position += bounds[-1]

    def _piece_size(self) -> int:
        """In batches. Keys other than positions are of no one type, and stay apart."""
        if self._batch_size and self.pipeline.takes_positions and self.is_known_in_advance:
            return max(1, _PIECE // self._batch_size)
        return 1

    def _seeds(self, epoch: int, position: int, piece: list[_Checked]) -> Array:
        """One for each sample of a piece that begins at that position."""
        indices = np.concatenate([indices for indices, _ in piece])
        seeds = sample_seeds(self.seed, epoch, position + np.arange(len(indices)))
        if indices.dtype == object:
            return seeds
        return hashed(seeds, indices)  # or ranks with a sampler each would draw alike
