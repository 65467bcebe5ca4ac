"""Several pipelines as one. Each takes its own samples of a batch along the route."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..base.caching import cached_property
from ..base.clock import Clock
from ..base.types import Allocator, Array
from ..base.workers import Workers
from ..errors import BadRecordError
from ..images.mixing import Mix
from .pipeline import Pipeline
from .route import PendingSamples, PlannedSamples, whole_samples
from .stacking import RenderedImages


class _Parts:
    def __init__(self, pipelines: list[Pipeline]) -> None:
        self.pipelines, self._firsts = pipelines, np.cumsum([0, *map(len, pipelines)])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def split(self, rows: Array) -> Iterator[tuple[Pipeline, Array, Array]]:
        """Each pipeline that has some of `rows`, where they are in `rows`, and where in it."""
        numbers = self._firsts[1:].searchsorted(rows, "right")
        for number in np.unique(numbers).tolist():
            slots = np.flatnonzero(numbers == number)
            yield self.pipelines[number], slots, rows[slots] - self._firsts[number]


class _Concatenation(Pipeline):
    """Only a loader has one, so it never gets stages of its own."""

    source: _Parts

    def described(self) -> Pipeline:
        """The first part that has the user's code, or else the first."""
        return min(self.source.pipelines, key=lambda part: part.builtin).described()

    @cached_property
    def builtin(self) -> bool:
        return all(part.builtin for part in self.source.pipelines)

    @property
    def reads_files(self) -> bool:
        return any(part.reads_files for part in self.source.pipelines)

    @property
    def takes_positions(self) -> bool:
        return True

    @property
    def reads_images(self) -> bool:
        return any(part.reads_images for part in self.source.pipelines)

    def record_sides(self, indices: Array) -> list[tuple[Any, Array]]:
        parts = self.source.split(self.source_rows(indices))
        return [side for part, _, its_indices in parts for side in part.record_sides(its_indices)]

    def record_sources(self) -> list[Any]:
        return [source for part in self.source.pipelines for source in part.record_sources()]

    def prefetch(self, indices: Array) -> None:
        for part, _, its_indices in self.source.split(self.source_rows(indices)):
            part.prefetch(its_indices)

    def check_unchanged(self) -> None:
        for part in self.source.pipelines:
            part.check_unchanged()

    def name(self, index: Any) -> str:
        ((part, _, its_indices),) = self.source.split(self.source_rows(np.array([index])))
        return part.name(its_indices[0])


def concatenated(parts: list[Pipeline]) -> Pipeline:
    if len(parts) == 1:
        return parts[0]
    target = "boxes" if all(part.target == "boxes" for part in parts) else None
    is_grey = all(part.is_grey for part in parts)
    return _Concatenation(_Parts(parts), parts[0].framework, target=target, is_grey=is_grey)


class PlannedParts(PlannedSamples):
    def __init__(
        self,
        pipeline: Pipeline,
        indices: Array,
        seeds: Array,
        most_held: float,
        prefetch: bool,
        clock: Clock,
    ) -> None:
        self.pipeline, self.indices, self.seeds, self.clock = pipeline, indices, seeds, clock
        self.images = self.targets = self._labels_of_all = None
        self.parts: list[tuple[Array, PlannedSamples]] = []
        for part, slots, its_indices in pipeline.source.split(pipeline.source_rows(indices)):
            planned = plan_samples(part, its_indices, seeds[slots], most_held, prefetch, clock)
            if isinstance(planned, PlannedParts):
                self.parts += [(slots[inner], one) for inner, one in planned.parts]
            else:
                self.parts.append((slots, planned))
        short = (one.fused for _, one in self.parts if one.fused < len(one.pipeline.steps))
        self.fused, self.stacks = min(short, default=len(pipeline.described().steps)), False

    def _find(self, slot: int) -> tuple[PlannedSamples, int]:
        return next((one, slots.tolist().index(slot)) for slots, one in self.parts if slot in slots)

    def load(self, slot: int, rendered: RenderedImages | None = None) -> Any:
        part, its_slot = self._find(slot)
        return part.load(its_slot)

    def transform(self, slot: int, item: Any, for_user: bool) -> Any:
        part, its_slot = self._find(slot)
        return part.transform(its_slot, item, for_user)


def plan_samples(
    pipeline: Pipeline,
    indices: Array,
    seeds: Array,
    most_held: float = math.inf,
    prefetch: bool = False,
    clock: Clock | None = None,
) -> PlannedSamples:
    kind = PlannedParts if isinstance(pipeline, _Concatenation) else PlannedSamples
    return kind(pipeline, indices, seeds, most_held, prefetch, clock or Clock())


class PendingParts(PendingSamples):
    """Each part renders into an array of its own, from which the batch is collated."""

    def __init__(
        self,
        planned: PlannedParts,
        slots: slice,
        empty: Allocator,
        workers: Workers,
        one_by_one: bool,
        mix: Mix | None,
    ) -> None:
        super().__init__(planned, slots, mix=mix)
        self._parts = []
        for its_slots, part in planned.parts:
            within = slice(*its_slots.searchsorted([slots.start, slots.stop]).tolist())
            if places := (its_slots[within] - slots.start).tolist():
                self._parts.append(
                    (places, PendingSamples(part, within, empty, workers, one_by_one))
                )

    def finish(self) -> tuple[list[Any], dict[int, BadRecordError]]:
        samples: dict[int, Any] = {}
        errors = {}
        for places, pending in self._parts:
            made, its_errors = pending.finish()
            samples.update(zip(places, whole_samples(made)))
            errors.update({places[slot]: error for slot, error in its_errors.items()})
        return [samples[place] for place in range(len(samples))], errors
