"""What an order asks for: one batch's samples, and their seeds."""

from __future__ import annotations

from typing import NamedTuple

from ..base.rng import digest, hashed
from ..base.types import Array


class Task(NamedTuple):
    """One batch. `replacements` may replace bad samples; None stands for the whole dataset.

    `upcoming` are samples to ask the disk for now. `reached` is the epoch's position after it.
    `partners` has a row for each sample, if there are mosaics, as `Partners.of` gives it.
    """

    indices: Array
    seeds: Array
    pad: int = 0
    replacements: Array | None = None
    upcoming: Array | None = None
    reached: int | None = None
    epoch_has_filler: bool = False
    partners: Array | None = None


def sample_seeds(seed: int, epoch: int, positions: Array) -> Array:
    return hashed(digest("samples", seed, epoch), positions)
