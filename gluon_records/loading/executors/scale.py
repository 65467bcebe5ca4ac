"""How much more a loader has under way on many cores than on two."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...base.cores import usable_cores

_FEW_CORES = 2  # which the default prefetch keeps busy by itself
# Batches are delivered in order, so no new one starts while the oldest waits for a slow image.
# Each further core gets this much work to go on with, whichever is least.
_IMAGES_A_CORE, _BYTES_A_CORE, _BATCHES_A_CORE = 32, 32 << 20, 2
# Reading a photograph's header takes about a fiftieth of its decoding, and pinning it a tenth.
_CORES_A_PLANNER, _MOST_PLANNERS, _CORES_A_PINNER = 16, 4, 8


class Scale(NamedTuple):
    """The cores that a loader's workers can keep busy, and what it takes to feed them."""

    cores: int

    @classmethod
    def of(cls, workers: int) -> Scale:
        return cls(min(workers, usable_cores()))

    def extra_batches(self, images: int, size: int) -> int:
        """How many more to have under way than on two cores, if each has `size` bytes."""
        batches_a_core = min(_IMAGES_A_CORE / images, _BYTES_A_CORE / max(size, 1), _BATCHES_A_CORE)
        return int(max(self.cores - _FEW_CORES, 0) * batches_a_core)

    @property
    def planners(self) -> int:
        """How many groups of batches have their headers read at once, each on its own thread."""
        return min(math.ceil(self.cores / _CORES_A_PLANNER), _MOST_PLANNERS)

    @property
    def pinners(self) -> int:
        """How many batches are copied to pinned memory at once."""
        return math.ceil(self.cores / _CORES_A_PINNER)
