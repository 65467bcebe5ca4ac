"""An object's outline, which is polygons or run lengths, and how COCO writes those."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...base.types import Array

_GROUP_BITS = 5
_MOST_GROUPS = 12  # of one number, which then fits 64 bits
_LONGEST_RUN = 2**32 - 1
_LARGEST_COORDINATE = float(np.finfo(np.float32).max)


class Malformed(ValueError):
    """The message names what is wrong, so that it can follow "has"."""


class Polygons(NamedTuple):
    sizes: tuple[int, ...]  # the number of points of each
    points: Array  # (x, y), for one polygon after another


class Runs(NamedTuple):
    """They go down each column in turn, and every second one is the object's."""

    size: tuple[int, int]  # the width and the height of the mask
    lengths: Array


def numbers_in(values: Any, what: str) -> Array:
    """Return a list of numbers, or of lists of them, as one row. `what` names it for an error."""
    try:
        return np.array(values, float).ravel()
    except (TypeError, ValueError, OverflowError):
        raise Malformed(f"{what} with something other than numbers") from None


def coordinates(values: Array, what: str) -> Array:
    """Return `values` as float32, which is how they are stored."""
    if not np.abs(values).max(initial=0) <= _LARGEST_COORDINATE:
        raise Malformed(f"{what} with a number that is not finite")
    return values.astype(np.float32)


def _decompressed(text: str) -> Array:
    """Decode COCO's text: signed numbers in groups of five bits, lowest first.

    From the fourth on, a number is the difference from the length two before it.
    """
    groups = np.frombuffer(text.encode("utf-8", "replace"), np.uint8).astype(np.int64) - ord("0")
    ends = np.flatnonzero(groups & 0b100000 == 0) + 1
    counts = np.diff(ends, prepend=0)
    is_whole = len(ends) and ends[-1] == len(groups) and counts.max() <= _MOST_GROUPS
    if not is_whole or groups.min() < 0 or groups.max() > 0b111111:
        raise Malformed("run lengths whose text is not as COCO compresses them")
    starts = ends - counts
    shifts = _GROUP_BITS * (np.arange(len(groups)) - starts.repeat(counts))
    lengths = np.add.reduceat((groups & 0b11111) << shifts, starts)
    is_negative = groups[ends - 1] & 0b10000 != 0
    lengths -= is_negative.astype(np.int64) << _GROUP_BITS * counts
    lengths[1::2] = lengths[1::2].cumsum()
    lengths[2::2] = lengths[2::2].cumsum()
    return lengths


def run_lengths(counts: Any) -> Array:
    """Return COCO's `counts`, which are a list or compressed text, as int64."""
    lengths = (
        _decompressed(counts) if isinstance(counts, str) else numbers_in(counts, "run lengths")
    )
    if not ((lengths >= 0) & (lengths <= _LONGEST_RUN) & (lengths == np.floor(lengths))).all():
        raise Malformed(f"a run length that is not a whole number from 0 to {_LONGEST_RUN:,}")
    return lengths.astype(np.int64)


def _runs(segmentation: dict[str, Any]) -> Runs | None:
    if not segmentation.get("counts"):
        if segmentation.get("size") and "counts" not in segmentation:
            raise Malformed("run lengths without counts")
        return None
    size = numbers_in(segmentation.get("size"), "a size of run lengths")
    if len(size) != 2 or not all(side >= 1 and side.is_integer() for side in size.tolist()):
        raise Malformed("run lengths without a size of [height, width]")
    height, width = map(int, size)
    lengths = run_lengths(segmentation["counts"])
    if (total := int(lengths.sum())) != width * height:
        raise Malformed(
            f"run lengths that add up to {total:,}, and not to the {width * height:,} pixels of "
            f"their size, {width} x {height}"
        )
    return Runs((width, height), lengths.astype(np.uint32))


def polygons_of(polygons: list[Array]) -> Polygons | None:
    """Each is x, y, x, y and so on. One may have under three points, as some of COCO's own do."""
    if not polygons:
        return None
    if odd := [len(polygon) for polygon in polygons if len(polygon) % 2]:
        raise Malformed(f"a polygon of {odd[0]:,} numbers, which are not pairs of x and y")
    points = coordinates(np.concatenate(polygons).reshape(-1, 2), "a polygon")
    return Polygons(tuple(len(polygon) // 2 for polygon in polygons), points)


def _polygons(segmentation: list[Any]) -> Polygons | None:
    """Some tools write a single polygon by itself, as numbers or as points."""
    is_numbers = not any(isinstance(part, list) for part in segmentation)
    is_points = all(_is_point(part) for part in segmentation)
    parts = [segmentation] if is_numbers or is_points else segmentation
    polygons = (numbers_in(part, "a polygon") for part in parts)
    return polygons_of([polygon for polygon in polygons if len(polygon)])


def _is_point(part: Any) -> bool:
    return isinstance(part, list) and len(part) == 2 and not isinstance(part[0], list)


def outline_of(segmentation: Any) -> Polygons | Runs | None:
    """Return the outline that COCO's `segmentation` means, or raise `Malformed`."""
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        return _runs(segmentation)
    if not isinstance(segmentation, list):
        raise Malformed("a segmentation that is neither polygons nor run lengths")
    if len(segmentation) == 1 and isinstance(segmentation[0], dict):
        return _runs(segmentation[0])
    return _polygons(segmentation)
