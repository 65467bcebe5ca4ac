"""Choosing the samples that join each sample in its mosaic."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..base.caching import cached_property
from ..base.rng import CounterRNG
from ..base.types import Array
from ..sources.concatenation import Concatenation
from ..transforms.mosaic import TILES
from .mosaic_rules import leading_mosaic
from .pipeline import Pipeline

NO_PARTNER = -1
_PARTNER_STEP = 1 << 31  # draws that no transform makes; each attempt has the next number

_Path = tuple[int, ...]  # a part's first row in each concatenation around it


def has_mosaic(pipeline: Pipeline) -> bool:
    """Whether it begins with a Mosaic, or one of the datasets that it concatenates does."""
    return any(leading_mosaic(part.steps) for part in pipeline.parts or [pipeline])


def with_partners(indices: Array, partners: Array | None) -> Array:
    """Return all the samples that have to be read for these: each, and then its partners."""
    if partners is None:
        return indices
    tiles = np.column_stack([indices, partners])
    return tiles[tiles != NO_PARTNER]


def within_parts(pipeline: Pipeline, partners: Array) -> Array:
    """Return the partners of a concatenation's samples, each as an index of its own part."""
    assert isinstance(pipeline.source, Concatenation)
    inner = partners.flatten()
    used = np.flatnonzero(inner != NO_PARTNER)
    for _, slots, its_indices in pipeline.source.split(pipeline.source_rows(inner[used])):
        inner[used[slots]] = its_indices
    return inner.reshape(partners.shape)


def _by_part(pipeline: Pipeline, indices: Array) -> Iterator[tuple[_Path, Pipeline, Array]]:
    """Yield each innermost dataset that has some of those samples, and their slots in `indices`."""
    if not isinstance(pipeline.source, Concatenation):
        yield (), pipeline, np.arange(len(indices))
        return
    rows = pipeline.source_rows(indices)
    for part, slots, its_indices in pipeline.source.split(rows):
        first_row = int(rows[slots[0]] - its_indices[0])
        for path, inner, its_slots in _by_part(part, its_indices):
            yield (first_row, *path), inner, slots[its_slots]


class Partners:
    """Draws partners from the samples that are `allowed`, or else from all of the pipeline's.

    In a concatenation they come from the sample's own dataset, whose steps are for its images.
    """

    def __init__(self, pipeline: Pipeline, allowed: Array | None = None) -> None:
        self._pipeline = pipeline
        self._allowed = None if allowed is None else np.sort(allowed)

    @cached_property
    def _pools(self) -> dict[_Path, Array]:
        allowed = np.arange(len(self._pipeline)) if self._allowed is None else self._allowed
        return {path: allowed[slots] for path, _, slots in _by_part(self._pipeline, allowed)}

    def of(self, indices: Array, seeds: Array, attempt: int = 0) -> Array:
        """Return three indices for each sample, or NO_PARTNER for one that gets no mosaic."""
        partners = np.full((len(indices), TILES - 1), NO_PARTNER, np.int64)
        shares = CounterRNG(seeds, _PARTNER_STEP + attempt).uniform(TILES - 1)
        for path, part, slots in _by_part(self._pipeline, indices):
            if mosaic := leading_mosaic(part.steps):
                slots = slots[mosaic._draws(seeds[slots])[0]]
                partners[slots] = self._picked(path, shares[slots], indices[slots])
        return partners

    def _picked(self, path: _Path, shares: Array, indices: Array) -> Array:
        if self._allowed is None and not path:  # which needs no list of all the samples
            return (shares * len(self._pipeline)).astype(np.int64)
        pool = self._pools.get(path)
        if pool is None:  # no other sample of its dataset is known to be allowed
            return indices[:, None]
        return pool[(shares * len(pool)).astype(np.int64)]
