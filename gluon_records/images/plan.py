"""What is to be done to the geometry of a run of images, worked out from their sizes alone."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..base.types import Array
from .tones import KEEP

BILINEAR = 1
ANTIALIASED = -1  # bilinear, as Pillow does it
CENTRED_NEAREST = -2  # OpenCV's nearest lies half a pixel off its other filters
_REDUCTIONS = np.array([1, 1, 2, 2, 4, 4, 4, 4, 8])


class CannotPlan(ValueError):
    """The edit does not fit this plan. It may fit a fresh one, once this one is carried out."""


class Plan(NamedTuple):
    """For each image: cut the source window, flip it, resample it, cut again, flip, pad, colour.

    The first nine fields are int64 arrays of (images, 2), x before y. An edit returns a new plan
    that gives the very pixels of the old one followed by that edit.
    """

    source_start: Array
    source_size: Array
    source_flip: Array
    scaled_size: Array
    keep_start: Array
    keep_size: Array
    flip: Array
    margin: Array  # padding before the kept window
    size: Array
    interpolation: Array  # OpenCV's code, for each image
    tones: Array  # float32 (images, count, 4): see tones.py
    fill: int = 0  # the level of the padding
    # Once values have been changed, pixels may be moved but no new ones made.
    move_only: bool = False

    @classmethod
    def identity(cls, sizes: Array) -> Plan:
        zero = np.zeros_like(sizes)
        axes = zero, sizes, zero, sizes, zero, sizes, zero, zero, sizes
        return cls(*axes, zero[:, 0] + BILINEAR, np.zeros((len(sizes), 0, 4), np.float32))

    def packed(self, reduced: bool = False) -> Array:
        """As (images, 2, 12), which is the C code's gr_plan.

        If `reduced`, each image is to be decoded as small as it can be without being enlarged.
        """
        packed = np.empty((len(self.size), 2, 12), np.int64)
        fields: list[Any] = [*(field.ravel() for field in self[:9]), 0, self.fill, 1]
        for column, values in zip(packed.reshape(-1, 12).T, fields):
            column[:] = values
        packed[self.interpolation == ANTIALIASED, :, 9] = 1
        if reduced:
            shrinking = (self.source_size // self.scaled_size).min(axis=1, keepdims=True)
            packed[..., 11] = _REDUCTIONS[np.minimum(shrinking, 8)]
        return packed

    @property
    def bilinear(self) -> Array:
        """Which images have a filter that every executor knows."""
        return (self.interpolation == BILINEAR) | (self.interpolation == ANTIALIASED)

    def axes(self, slot: int) -> list[list[int]]:
        """One image's part of the first nine fields."""
        return [field[slot].tolist() for field in self[:9]]

    def moved(self, points: Array, slots: Array) -> Array:
        """Where (x, y) `points` in the images `slots` come to lie. Pixel i spans i to i + 1."""
        start, size, source_flip, scaled, keep_start, keep, flip, margin = (
            field[slots] for field in self[:8]
        )
        points = np.where(source_flip, size - (points - start), points - start)
        points = points * scaled / size - keep_start
        return np.where(flip, keep - points, points) + margin

    def tone(self, tones: Array) -> Plan:
        return self._replace(tones=np.concatenate([self.tones, tones], axis=1), move_only=True)

    def where(self, chosen: Array, earlier: Plan) -> Plan:
        """This plan for the `chosen` images, and for the others the one that it was edited from."""
        tones = self.tones.copy()
        tones[~chosen, earlier.tones.shape[1] :] = KEEP
        axes = (np.where(chosen[:, None], new, old) for new, old in zip(self[:9], earlier[:9]))
        interpolation = np.where(chosen, self.interpolation, earlier.interpolation)
        return Plan._make([*axes, interpolation, tones, self.fill, self.move_only])

    def crop(self, start: Array, size: Array) -> Plan:
        """What lies outside the image becomes padding."""
        end = start + size
        if self.move_only and ((start < 0) | (end > self.size)).any():
            raise CannotPlan("padding after a change of values")
        if self.tones.size and (size != self.size).any():
            raise CannotPlan("cropping after a change of contrast, which depends on all pixels")
        kept_end = self.margin + self.keep_size
        low = np.minimum(np.maximum(start, self.margin), kept_end)
        high = np.maximum(np.minimum(end, kept_end), low)
        return self._replace(
            keep_start=self.keep_start + np.where(self.flip, kept_end - high, low - self.margin),
            keep_size=high - low,
            margin=(low - start) * (high > low),
            size=end - start + np.zeros_like(low),
        )

    def mirror(self, chosen: Array) -> Plan:
        """`chosen` is a boolean for each image and axis."""
        after = self.size - self.margin - self.keep_size
        return self._replace(flip=self.flip ^ chosen, margin=np.where(chosen, after, self.margin))

    def resize(self, size: Array, interpolation: Array | int) -> Plan:
        changed = (size != self.size).any(axis=1)
        if not changed.any():
            return self
        busy = (self.scaled_size != self.source_size) | (self.keep_size != self.size)
        if self.move_only or busy[changed].any():
            raise CannotPlan("resampling after resampling, padding or a change of values")
        size, zero = size + np.zeros_like(self.size), np.zeros_like(self.size)
        resized = Plan(
            *(self.source_start + self.keep_start, self.keep_size, self.flip, size),
            *(zero, size, zero, zero, size),
            interpolation + zero[:, 0],
            self.tones,
            self.fill,
        )
        return resized if changed.all() else resized.where(changed, self)


class Values(NamedTuple):
    """What becomes of 8-bit levels. `table` is (channels, 256), or None to keep them."""

    table: Array | None = None
    planar: bool = False
    formulas: Array | None = None  # float32 (channels, 3): gr_formula in native/src/store.h

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return np.dtype(np.uint8) if self.table is None else self.table.dtype

    def run(self, packed: Array, tones: Array, out: Array) -> tuple[Any, ...]:
        """What the extension needs to render these plans into `out`, which has a row for each."""
        channels = out.shape[1 if self.planar else 3]
        return packed, tones, channels, self.planar, self.table, self.formulas, out

    def shape(self, size: Array, channels: int) -> tuple[int, ...]:
        width, height = size.tolist()
        return (channels, height, width) if self.planar else (height, width, channels)
