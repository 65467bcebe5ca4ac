"""What the engine asks of each part of a sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.frameworks import Framework, framework_of
from ..base.types import Allocator, Array
from ..transforms.alignment import MOVE_BOTH, KeepsSize, is_target_of, left_behind, misaligning
from ..transforms.program import STAY, Program, inherits_call
from ..transforms.targets import check_declared, geometric_twins
from ..transforms.tracks import Tracks

Steps = tuple[Any, ...]


class Movement(NamedTuple):
    """What some of the steps do to the places in some images.

    `program` has a field's own steps, and the images' seeds. `sizes` are those before the steps.
    """

    program: Program
    sizes: Array
    start: int
    stop: int

    def run(self, tracks: Tracks) -> Tracks:
        return self.program.run(tracks, self.start, self.stop)

    def boxes(self, corners: Array, slots: Array) -> Array:
        """Where rows of (xmin, ymin, xmax, ymax) in those images go. One out of view is NaN."""
        return self.run(Tracks.of_boxes(corners, slots, self.sizes)).boxes

    def points(self, points: Array) -> Array:
        """Where an array of (images, points, 2) goes. A point may come to lie outside its image."""
        slots = np.arange(len(points)).repeat(points.shape[1])
        corners = np.tile(points.reshape(-1, 2).astype(float), 2)
        tracks = Tracks(corners, slots, self.sizes, clipped=False)
        return self.run(tracks).boxes[:, :2].reshape(points.shape)


class Tiles(NamedTuple):
    """Where some images lie in mosaics. All but `sizes` have a row for each image.

    Attributes:
        canvases: The number of its canvas. They ascend, and each canvas's own sample comes first.
        scales: Its enlargement, as (x, y).
        corners: Where its top left corner is, which may be outside the canvas.
        ends: Where its bottom right corner is.
        sizes: Each canvas's (width, height).
    """

    canvases: Array
    scales: Array
    corners: Array
    ends: Array
    sizes: Array

    def boxes(self, corners: Array, slots: Array) -> Array:
        """Where rows of (xmin, ymin, xmax, ymax) in those images go, before the canvas cuts them.

        None leaves its own image. So an image that is out of view, and is therefore never read and
        checked, adds nothing to a sample.
        """
        scales, starts, ends = (
            np.tile(one[slots], 2) for one in (self.scales, self.corners, self.ends)
        )
        return (corners * scales + starts).clip(starts, ends)


class Field:
    """One named part of a sample. This base is a label, which no step changes.

    A *column* holds the field's values for some samples, each of which has a *slot* in it. Unless
    a subclass says otherwise, that is an array with a row for each slot. A field that has places
    in the image sets `follows_image`, and overrides `moved`.
    """

    name = "label"
    plural = "labels"
    follows_image = False
    has_boxes = False  # and so has `tracks`
    is_slow_to_stack = False  # whether `stacked` makes pixels, and so is work for a worker
    fits_any_scale = False  # whether it still belongs to an image that was resized without it
    holds_levels = False  # whether the type of its values decides their scale
    shares_custom_steps = False  # whether the user's steps for the image run on it too

    # Following the steps

    def steps_beside(self, steps: Steps) -> Steps:
        """Return its own step for each of the image's. With the same draws, both move alike."""
        if not self.follows_image:
            return (STAY,) * len(steps)
        check_declared(steps, self.name)
        return geometric_twins(steps)

    def guarded(self, steps: Steps, has_detection_labels: Callable[[], bool]) -> Steps:
        """Return steps that it does not follow, after refusing any that would leave it behind."""
        if not self.follows_image:
            return steps
        for step in misaligning(steps, allows_rescaling=self.fits_any_scale):
            raise left_behind(step, self.name)
        return keeping_size(steps, may_rescale=self.fits_any_scale, remedy=MOVE_BOTH)

    def moved(self, column: Any, movement: Movement) -> Any:
        """Return the column after the steps."""
        return column

    def tracks(self, column: Any, sizes: Array) -> Tracks:
        """Return its boxes in images of those sizes, for the steps that look at them."""
        raise NotImplementedError

    def tiled(self, column: Any, tiles: Tiles) -> Any:
        """Return the column of the canvases on which those images lie."""
        raise ValueError(f"Mosaic joins four samples, and cannot join their {self.plural}.")

    # Columns

    def value_at(self, column: Any, slot: int) -> Any:
        """Return one sample's value."""
        return column[slot]

    def column_of(self, value: Any, size: Array) -> Any:
        """Return a column of one value, which the user's code may have made, in an image's size."""
        return np.asarray(framework_of(value).unwrap(value))[None]

    def select(self, column: Any, slots: slice) -> Any:
        """Return a new column of those slots."""
        return column[slots].copy()

    # The user's code

    def for_user(self, value: Any, framework: Framework) -> Any:
        """Return one sample's value as the user gets it."""
        return value

    def for_function(self, value: Any, framework: Framework, image: Any) -> Any:
        """Return such a value for a function of the whole sample, which may move the `image`."""
        return value

    def after_function(self, result: Any, image: Any) -> Any:
        """Return what to keep of that function's result, which it has returned beside `image`."""
        return result

    def has_places(self, result: Any, image: Any) -> bool:
        """Whether that result still has places in the image. The function may have replaced it."""
        return is_target_of(image, result)

    # Collating

    def collates_like(self, other: Field) -> bool:
        """Whether it can collate that field's values too, in a batch from several datasets."""
        return type(other) is type(self)

    def is_stackable(self, column: Any) -> bool:
        """Whether `stacked` can make a batch of any part of the column."""
        return not column.dtype.hasobject

    def padded(self, column: Any, size: tuple[int, int]) -> Any:
        """Return a column, or one sample's value, for images that are padded to (width, height)."""
        return column

    def stacked(self, column: Any, empty: Allocator) -> Any:
        """Return the column as a batch holds it. `empty` gives memory."""
        return column

    def listed(self, values: Sequence[Any], empty: Allocator) -> list[Any] | None:
        """Return some samples' values as a batch holds them, or None if they are to be stacked."""
        return None

    def ready_to_stack(self, arrays: list[Array], values: Sequence[Any]) -> list[Array]:
        """Return the arrays of some samples' `values`, with one shape where that can be done."""
        return arrays

    def shape_remedy(self) -> str | None:
        """What to do about two samples' values that differ in shape, if that is special."""
        return None


def keeping_size(steps: Steps, *, may_rescale: bool, remedy: str) -> Steps:
    """The steps, with each of the user's own made to raise if it changes the image's size."""
    return tuple(
        step if inherits_call(step) else KeepsSize(step, may_rescale=may_rescale, remedy=remedy)
        for step in steps
    )
