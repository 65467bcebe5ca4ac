"""What is to be done to each of some images, worked out from their sizes alone."""

from __future__ import annotations

from functools import lru_cache
from itertools import zip_longest
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.types import Array
from ..native.structs import NEAREST_FILTERS, WARPS, Filter, Op
from .erasure import Erasure
from .output import Conversion
from .padding import Fill, packed_fill


class CannotPlan(ValueError):
    """The edit does not fit this plan. It may fit a fresh one, once this one is executed."""


class Geometry(NamedTuple):
    """Cut the source window, flip it, resample it, cut again, flip, and pad.

    Each field is x and y: an int64 array of (images, 2), or for one image a list.
    """

    source_start: Any
    source_size: Any
    source_flip: Any
    scaled_size: Any
    keep_start: Any
    keep_size: Any
    flip: Any
    margin: Any  # padding before the kept window
    size: Any

    @classmethod
    def identity(cls, sizes: Array) -> Geometry:
        zero = np.zeros(sizes.shape, sizes.dtype)
        return cls(zero, sizes, zero, sizes, zero, sizes, zero, zero, sizes)

    def of(self, slot: int) -> Geometry:
        return Geometry._make([field[slot].tolist() for field in self])

    def select(self, slots: Array | slice) -> Geometry:
        return Geometry._make(field[slots] for field in self)

    def moved(self, points: Array) -> Array:
        """Where one (x, y) point in each image comes to lie. Pixel i spans i to i + 1."""
        points = points - self.source_start
        points = np.where(self.source_flip, self.source_size - points, points)
        points = points * self.scaled_size / self.source_size - self.keep_start
        return np.where(self.flip, self.keep_size - points, points) + self.margin


class Operation(NamedTuple):
    """A change that keeps the size: for each image, an `Op` and up to nine values."""

    kinds: Array
    values: Array

    @classmethod
    def of(cls, kind: int, values: Array, chosen: Array | bool = True) -> Operation:
        """`values` has a number or a row for each image. Those not `chosen` stay as they are."""
        return cls(np.full(len(values), int(kind)) * chosen, values.reshape(len(values), -1))

    def where(self, chosen: Array, other: Operation | None) -> Operation:
        if other is None or other is self:
            return self if other else self._replace(kinds=self.kinds * chosen)
        values = np.zeros((len(chosen), max(self.values.shape[1], other.values.shape[1])))
        values[:, : other.values.shape[1]] = other.values
        values[chosen, : self.values.shape[1]] = self.values[chosen]
        return Operation(np.where(chosen, self.kinds, other.kinds), values)


class Pass(NamedTuple):
    """The geometry and then the operations. An edit that does not fit in it gives None."""

    geometry: Geometry
    filters: Array  # a `Filter` for each image
    fills: Array  # each image's padding, as `packed_fill` gives it
    operations: tuple[Operation, ...] = ()

    @classmethod
    def identity(cls, sizes: Array) -> Pass:
        fills = np.zeros(len(sizes), np.int64)
        return cls(Geometry.identity(sizes), fills + int(Filter.BILINEAR), fills)

    def select(self, slots: slice) -> Pass:
        operations = tuple(Operation(one[0][slots], one[1][slots]) for one in self.operations)
        return Pass(self.geometry.select(slots), self.filters[slots], self.fills[slots], operations)

    def operations_of(self, slot: int) -> list[tuple[int, Array]]:
        own = ((int(kinds[slot]), values[slot]) for kinds, values in self.operations)
        return [(kind, values) for kind, values in own if kind != Op.KEEP]

    def where(self, chosen: Array, other: Pass) -> Pass:
        def pick(own: Array, others: Array) -> Array:
            return own if own is others else np.where(chosen, own.T, others.T).T

        operations = tuple(
            own.where(chosen, others) if own else others.where(~chosen, None)
            for own, others in zip_longest(self.operations, other.operations)
        )
        geometry = Geometry._make(map(pick, self.geometry, other.geometry))
        filters, fills = pick(self.filters, other.filters), pick(self.fills, other.fills)
        return Pass(geometry, filters, fills, operations)

    def crop(self, start: Array, size: Array, fill: Array | None) -> Pass | None:
        """`fill` is packed, or None if the box lies inside every image."""
        old, end, fills = self.geometry, start + size, self.fills
        if self.operations:  # which may depend on all pixels
            return self if fill is None and (size == old.size).all() else None
        if fill is not None:
            if (fills != fill)[(old.keep_size != old.size).any(axis=1)].any():
                return None
            fills = np.full_like(fills, fill)
        kept_end = old.margin + old.keep_size
        low = np.minimum(np.maximum(start, old.margin), kept_end)
        high = np.maximum(np.minimum(end, kept_end), low)
        geometry = old._replace(
            keep_start=old.keep_start + np.where(old.flip, kept_end - high, low - old.margin),
            keep_size=high - low,
            margin=(low - start) * (high > low),
            size=end - start + 0 * low,
        )
        return Pass(geometry, self.filters, fills)

    def mirror(self, chosen: Array) -> Pass | None:
        if any(WARPS.holds(kinds).any() for kinds, _ in self.operations):
            return None
        old, margin = self.geometry, self.geometry.margin
        if old.keep_size is not old.size:
            margin = np.where(chosen, old.size - margin - old.keep_size, margin)
        return Pass(Geometry(*old[:6], old.flip ^ chosen, margin, old.size), *self[1:])

    def resize(self, size: Array, filters: Array | int, changed: Array) -> Pass | None:
        old = self.geometry
        busy = (old.scaled_size != old.source_size) | (old.keep_size != old.size)
        if self.operations or busy[changed].any():
            return None
        source = old.source_start + old.keep_start, old.keep_size, old.flip
        geometry = Geometry(*source, *Geometry.identity(size + 0 * old.size)[3:])
        resized = Pass(geometry, 0 * self.filters + filters, self.fills)
        return resized if changed.all() else resized.where(changed, self)

    def split(self) -> tuple[Pass, Pass]:
        """This as two passes, of which the second takes any edit.

        That one does the flips if it can, so that a first which only crops and pads copies nothing.
        """
        following, flips = Pass.identity(self.geometry.size), self.geometry.flip
        if self.operations or not flips.any():
            return self, following
        unflipped, flipping = self.mirror(flips), following.mirror(flips)
        assert unflipped and flipping
        return unflipped, flipping


def _edited(passes: tuple[Pass, ...], edit: Callable[[Pass], Pass | None]) -> tuple[Pass, ...]:
    """With the edit in the last pass, or else in a new one."""
    if edited := edit(passes[-1]):
        return (*passes[:-1], edited)
    last, following = passes[-1].split()
    edited = edit(following)
    assert edited
    return (*passes[:-1], last, edited)


def _chosen_passes(
    chosen: Array, own: tuple[Pass, ...], other: tuple[Pass, ...]
) -> tuple[Pass, ...]:
    """The `own` passes for the `chosen` images. The shorter run is filled up with identities."""
    own_size, other_size = own[-1].geometry.size, other[-1].geometry.size
    return tuple(
        (one or Pass.identity(own_size)).where(chosen, another or Pass.identity(other_size))
        for one, another in zip_longest(own, other)
    )


class RenderPlan(NamedTuple):
    """Passes over the pixels, then the conversions of values and any erasing, then the layout.

    Work that makes new values after a conversion, as a rotation after ToTensor does, goes into the
    `float_passes`. They stand among the conversions, after the first `early_count`.

    An edit returns a new plan that gives the very pixels of the old one followed by that edit.
    """

    passes: tuple[Pass, ...]
    conversions: tuple[Conversion, ...] = ()
    erasure: Erasure | None = None
    planar: bool = False  # CHW, not HWC
    float_passes: tuple[Pass, ...] = ()
    early_count: int = 0

    @classmethod
    def identity(cls, sizes: Array, planar: bool = False) -> RenderPlan:
        return cls((Pass.identity(sizes),), planar=planar)

    @staticmethod
    @lru_cache(maxsize=256)
    def of_one(width: int, height: int, planar: bool = False) -> RenderPlan:
        """The identity for one image. Plans never change, so it is shared."""
        plan = RenderPlan.identity(np.array([[width, height]], np.int64), planar)
        for array in (*plan.passes[0].geometry, *plan.passes[0][1:3]):
            array.flags.writeable = False
        return plan

    @property
    def size(self) -> Array:
        """Each result's (width, height)."""
        return (self.float_passes or self.passes)[-1].geometry.size

    @property
    def keeps_levels(self) -> bool:
        """Whether its conversions, if it has any, leave the values as they are."""
        return all(one._keeps_levels for one in self.conversions)

    @property
    def early_conversions(self) -> tuple[Conversion, ...]:
        """Those before the float passes, if there are any."""
        return self.conversions[: self.early_count]

    @property
    def late_conversions(self) -> tuple[Conversion, ...]:
        """Those after the last pass."""
        return self.conversions[self.early_count :]

    def _float_passes_or_identity(self) -> tuple[Pass, ...]:
        return self.float_passes or (Pass.identity(self.size),)

    def select(self, slots: slice) -> RenderPlan:
        erasure = self.erasure and self.erasure._replace(boxes=self.erasure.boxes[slots])
        passes = tuple(one.select(slots) for one in self.passes)
        float_passes = tuple(one.select(slots) for one in self.float_passes)
        return self._replace(passes=passes, erasure=erasure, float_passes=float_passes)

    def where(self, chosen: Array, other: RenderPlan) -> RenderPlan:
        """This plan for the `chosen` images, and `other` for the rest."""
        if (self.conversions, self.planar) != (other.conversions, other.planar):
            raise CannotPlan("converting the values of only some images")
        erasure = self.erasure
        if erasure is not other.erasure:
            if erasure and other.erasure:
                raise CannotPlan("two kinds of erasing")
            erasure, kept = erasure or other.erasure, chosen if erasure else ~chosen
            erasure = erasure and erasure._replace(boxes=erasure.boxes * kept[:, None, None])
        passes = _chosen_passes(chosen, self.passes, other.passes)
        both = self._replace(passes=passes, erasure=erasure)
        early_counts = {plan.early_count for plan in (self, other) if plan.float_passes}
        if not early_counts:
            return both
        if len(early_counts) > 1:
            raise CannotPlan("work on floats at two places among the conversions")
        runs = self._float_passes_or_identity(), other._float_passes_or_identity()
        float_passes = _chosen_passes(chosen, *runs)
        return both._replace(float_passes=float_passes, early_count=early_counts.pop())

    def _edited(self, edit: Callable[[Pass], Pass | None], makes_pixels: bool) -> RenderPlan:
        """An edit that only moves pixels may pass conversions, which map each value by itself."""
        if self.erasure:
            raise CannotPlan("work on pixels, after they were erased")
        if self.float_passes:
            if makes_pixels and self.late_conversions:
                raise CannotPlan("work on floats, after they were converted again")
            return self._replace(float_passes=_edited(self.float_passes, edit))
        if makes_pixels and not self.keeps_levels:
            float_passes = _edited((Pass.identity(self.size),), edit)
            return self._replace(float_passes=float_passes, early_count=len(self.conversions))
        return RenderPlan(_edited(self.passes, edit), *self[1:])

    def crop(self, start: Array, size: Array, fill: Fill = 0) -> RenderPlan:
        """What lies outside the image becomes padding, of one level or of a colour.

        An image that has not three channels takes a colour's first value.
        """
        pads = bool(((start < 0) | (start + size > self.size)).any())
        packed = packed_fill(fill) if pads else None
        return self._edited(lambda last: last.crop(start, size, packed), pads)

    def mirror(self, chosen: Array) -> RenderPlan:
        """`chosen` is a boolean for each image and axis."""
        return self._edited(lambda last: last.mirror(chosen), False)

    def resize(self, size: Array, filters: Array | int) -> RenderPlan:
        changed = (size != self.size).any(axis=1)
        if not changed.any():
            return self
        blends = not NEAREST_FILTERS.holds(np.asarray(filters)).all()
        return self._edited(lambda last: last.resize(size, filters, changed), blends)

    def operate(self, *added: Operation) -> RenderPlan:
        return self._edited(lambda last: last._replace(operations=last.operations + added), True)

    def convert(self, conversion: Conversion) -> RenderPlan:
        return self._replace(conversions=(*self.conversions, conversion))

    def erase(self, erasure: Erasure) -> RenderPlan:
        if self.erasure:
            raise CannotPlan("erasing twice")
        return self._replace(erasure=erasure._replace(after=len(self.conversions)))
