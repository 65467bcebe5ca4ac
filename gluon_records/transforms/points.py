"""Patches around the user's points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..base.draws import Draws
from ..base.types import Array
from ..images.plan import CannotPlan, Plan
from .boxes import Tracks
from .geometry import Size, size_pair
from .steps import Planned, RandomApply, leaves
from .targets import movers

# Runs of steps that came before: each with its first number, and its streams.
_Trail = tuple[tuple[Sequence[Any], int, Array], ...]


def _checked(key: Any, points: Any) -> Array:
    try:
        array = np.array(points, float, ndmin=2) if len(points) else np.empty((0, 2))
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.shape[1:] != (2,) or not (np.abs(array) < 2**31).all():
        raise ValueError(f"the points of key {key!r} must be (x, y) pairs, not {points!r:.80}")
    return array


class CropAround(Planned):
    """Cut out `size` around one of the record's points, drawn at random.

    `points` maps each key to its (x, y) points, in pixels of the stored image. Near an edge the
    patch is moved inside the image, and a smaller image is padded with zeros.
    """

    _is_random = True
    _aim: Tracks | None = None

    def __init__(self, size: Size, points: Mapping[Any, Any]) -> None:
        self._size = size_pair(size)
        if not isinstance(points, Mapping):
            raise TypeError(f"points must be a dict from keys to points, not {points!r:.80}")
        # As text, since the keys of a JSON file, or of an index with one word in it, are.
        self._points = {str(key): _checked(key, found) for key, found in points.items()}

    def __repr__(self) -> str:
        return f"CropAround(size={self._size}, points for {len(self._points):,} keys)"

    def _pick(self, keys: Array, sizes: Array, draws: Draws) -> Array:
        picked = []
        for key, luck in zip(keys.tolist(), draws.uniform(1)[:, 0].tolist()):
            points = self._points.get(str(key), ())
            if not len(points):
                raise CannotPlan(
                    f"CropAround has no points for the key {key!r}. Give it some, or leave the "
                    "record out with dataset.sample(...)."
                )
            picked.append(points[int(luck * len(points))])
        beyond = np.abs(np.array(picked) - sizes / 2) > sizes / 2 + np.maximum(self._size, 16)
        for slot in np.flatnonzero(beyond.any(axis=1)).tolist():
            raise CannotPlan(
                "CropAround's point ({:g}, {:g}) lies far outside the image of key {!r}, which is "
                "{} x {}. Points are (x, y), in pixels of the stored image.".format(
                    *picked[slot], keys[slot].item(), *sizes[slot]
                )
            )
        return np.floor(picked) + 0.5

    def _edit(self, plan: Plan, draws: Draws) -> Plan:
        if self._aim is None:
            raise CannotPlan(
                "CropAround needs the record's key. Give it to transform or transform_first of a "
                "dataset that has .keys, and not from inside your own code."
            )
        if (plan.size != self._aim.sizes).any():
            raise CannotPlan(
                "CropAround's points are pixels of the stored image, whose size your own code has "
                "changed. Put CropAround before that code."
            )
        size, centres = np.array(self._size), self._aim.boxes[:, :2]
        corner, slack = np.floor(centres).astype(np.int64) - size // 2, plan.size - size
        return plan.crop(corner.clip(np.minimum(slack, 0), np.maximum(slack, 0)), size)


def needs_keys(steps: Sequence[Any]) -> bool:
    return any(isinstance(step, CropAround) for step in leaves(steps))


def aimed(
    steps: Sequence[Any], keys: Array, sizes: Array, streams: Array, trail: _Trail = ()
) -> tuple[Any, ...]:
    """The steps for these very records: each `CropAround` knows where its points have come to."""
    done: list[Any] = []
    for number, step in enumerate(steps):
        before = (*trail, (tuple(done), 0, streams))
        if isinstance(step, RandomApply) and needs_keys(step._steps):
            own_streams = step._choose(streams, number)[1]
            step = step._with(_steps=aimed(step._steps, keys, sizes, own_streams, before))
        elif isinstance(step, CropAround):
            points = np.tile(step._pick(keys, sizes, Draws(streams, number)), 2)
            tracks = Tracks(points, np.arange(len(keys)), sizes, clipped=False)
            for run in before:
                tracks = tracks.through(*run) if movers(run[0]) else tracks
            step = step._with(_aim=tracks)
        done.append(step)
    return tuple(done)
