"""The step that joins four samples. It says where they lie, and the engine lays them there."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array, whole_number
from ..images.plan import RenderPlan
from ..native.structs import Filter
from .arguments import Fill, fill_levels, probability
from .program import StepContext, Transform
from .steps import Step

TILES = 4  # of a mosaic: the sample itself, and its partners
# For each tile, whether it ends at the centre across and down. If not, it starts there.
_ENDS_AT_CENTRE = np.array([[1, 1], [0, 1], [1, 0], [0, 0]])

NEEDS_A_DATASET = (
    "Mosaic reads other samples of its dataset, so it cannot work on a single image, nor on what "
    "your own code gives. Put it first in the steps for dataset.transform(...), on a dataset of "
    "gluon_records."
)


class Mosaic(Step):
    """Lay four samples around a random point of a square canvas, as YOLO does. It must come first.

    The sample lies at the top left, and three others of the dataset fill the other corners. The
    point is in the middle half of the canvas, and what reaches over an edge is cut off.

    Args:
        size: Each image is scaled so that its long side has this size. The canvas has twice that.
        p: The probability of a mosaic. Without one, the sample is alone in the canvas's middle.
        fill: The level of what no image covers, or (red, green, blue).
    """

    _is_random = _moves_pixels = _invents_pixels = _joins_samples = True

    def __init__(self, size: int, p: float = 1, fill: Fill = 114) -> None:
        self._size, self._p = whole_number("size", size, 1), probability("p", p)
        self._fill, self._filter = fill_levels(fill), Filter.BILINEAR

    def _for_mask(self, fill: float) -> Mosaic:
        return self._with(_fill=fill_levels(fill), _filter=Filter.CENTRED_NEAREST)

    def _interpret(self, state: Any, context: StepContext) -> Any:
        """The images are canvases by now, so its plan only has boxes clipped to them."""
        if context.program.sizes is None:
            raise ValueError(NEEDS_A_DATASET)
        return super()._interpret(state, context)

    @property
    def _canvas_size(self) -> int:
        return 2 * self._size

    @property
    def _scaling(self) -> _ScaleLongSide:
        """The step for each tile."""
        return _ScaleLongSide(self._size, self._filter)

    def _draws(self, seeds: Array) -> tuple[Array, Array]:
        """For each sample: whether it gets a mosaic, and the (x, y) at which the tiles meet."""
        drawn = CounterRNG(seeds, 0).uniform(3)
        return drawn[:, 0] < self._p, (self._size * (drawn[:, 1:] + 0.5)).astype(np.int64)

    def _corners(self, seeds: Array, has_tile: Array, sizes: Array) -> Array:
        """The top left (x, y) of tiles of `sizes`. `has_tile` is a boolean of (samples, TILES)."""
        samples, places = np.nonzero(has_tile)
        around_centre = self._draws(seeds)[1][samples] - sizes * _ENDS_AT_CENTRE[places]
        in_middle = (self._canvas_size - sizes) // 2
        has_partners = has_tile[samples, 1:2]
        return np.where(has_partners, around_centre, in_middle)


class _ScaleLongSide(Transform):
    """Gives the long side a size. The other is rounded up."""

    def __init__(self, size: int, resampling: Filter) -> None:
        self._size, self._filter = size, resampling

    def scaled(self, sizes: Array) -> Array:
        """What becomes of each (width, height)."""
        return -(sizes * self._size // -sizes.max(axis=1, keepdims=True))

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.resize(self.scaled(plan.size), int(self._filter))
