"""A job: the list of items that makes one batch's images, whichever back end works on it.

An item says that an `image`, rendered by a `plan`, goes to a `row` of an `output`. Its `placement`
says how: it fills that row, or a part of it is laid over a rectangle of the row. All fills come
first, and then the overlays in their order. A pixel that no item covers is left as it was.

    a plain batch   each image fills a row of one output
    views           each image fills a row of each output, each by another plan
    ragged images   each image fills an output of one row; or the top left of a row, and the
                    job's `padding` the rest of it
    Mixup, CutMix   each image fills its row, and is also laid over its partner's
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..base.types import Array
from ..native.structs import ITEM, Placement, Progress
from .mixing import Mix, blended
from .packed_plan import PackedPlan


class Item(NamedTuple):
    """One element of `Job.items`, with the fields of `ITEM`. A fill needs only the first four."""

    image: int
    plan: int
    output: int
    row: int
    placement: int = Placement.FILL
    x: int = 0  # the rectangle, in the output
    y: int = 0
    width: int = 0
    height: int = 0
    left: int = 0  # where it starts in the rendered image
    top: int = 0
    kept: float = 0  # in a blend: the share of what was there


class Job(NamedTuple):
    """What is to be rendered, where it goes, and how far that has come. It is done only once."""

    items: Array  # of ITEM
    plans: tuple[PackedPlan, ...]
    first_slot: int  # image i has the plans' slot `first_slot + i`
    outputs: tuple[Array, ...]  # each is NHWC or NCHW
    progress: Array  # a `Progress` for each image, as uint8
    supported: Array | None  # for each image, whether the extension has its plans. None for all
    padding: Array | None = None  # one value of the outputs' type. Such a job has only fills

    @property
    def image_count(self) -> int:
        return len(self.progress)

    @property
    def unfinished(self) -> list[int]:
        """The images whose items are not all in place. Ask only when no back end is at work."""
        return np.flatnonzero(self.progress != int(Progress.DONE)).tolist()

    def items_of(self, images: Iterable[int]) -> list[Item]:
        """The items of those images, in their order."""
        chosen = np.zeros(self.image_count, bool)
        chosen[list(images)] = True
        return list(map(Item._make, self.items[chosen[self.items["image"]]].tolist()))


@lru_cache(maxsize=64)
def filling_items(image_count: int, plan_count: int) -> Array:
    """Items by which plan p of image i fills row i of output p. The array is shared."""
    items = np.zeros((image_count, plan_count), ITEM)
    items["image"] = items["row"] = np.arange(image_count)[:, None]
    items["plan"] = items["output"] = np.arange(plan_count)
    items.flags.writeable = False
    return items.reshape(-1)


@lru_cache(maxsize=64)
def separate_items(image_count: int, plan_count: int) -> Array:
    """Items that each fill an output of one row, plan by plan. The array is shared."""
    items = filling_items(image_count, plan_count).copy()
    items["output"], items["row"] = items["plan"] * image_count + items["image"], 0
    items.flags.writeable = False
    return items


@lru_cache(maxsize=64)
def _mirrored_items(image_count: int) -> Array:
    fills = filling_items(image_count, 1)
    overlays = fills.copy()
    overlays["row"] = image_count - 1 - overlays["image"]
    return np.concatenate([fills, overlays[overlays["row"] != overlays["image"]]])


def mixing_items(image_count: int, mix: Mix, width: int, height: int) -> Array:
    """Items by which each image fills its row, and is mixed into its mirror's in the batch."""
    items = _mirrored_items(image_count).copy()
    overlays = items[image_count:]
    if mix.centre is None:
        overlays["placement"], overlays["kept"] = int(Placement.BLEND), mix.share
        overlays["width"], overlays["height"] = width, height
    else:
        overlays["placement"] = int(Placement.PASTE)
        x, y, overlays["width"], overlays["height"] = mix.box(width, height)
        overlays["x"] = overlays["left"] = x
        overlays["y"] = overlays["top"] = y
    return items


def groups_of(items: Sequence[Item]) -> list[list[Item]]:
    """The items, split so that no two groups share an image or a row of an output."""
    leaders = {item.image: item.image for item in items}

    def leader_of(image: int) -> int:
        while leaders[image] != image:
            image = leaders[image]
        return image

    first_writers: dict[tuple[int, int], int] = {}
    for item in items:
        first_writer = first_writers.setdefault((item.output, item.row), item.image)
        leaders[leader_of(item.image)] = leader_of(first_writer)
    groups: dict[int, list[Item]] = {}
    for item in items:
        groups.setdefault(leader_of(item.image), []).append(item)
    return list(groups.values())


def _rectangle(image: Array, item: Item, x: int, y: int, *, planar: bool) -> Array:
    window = slice(y, y + item.height), slice(x, x + item.width)
    return image[(..., *window)] if planar else image[window]


def pad_into_row(job: Job, item: Item, image: Array) -> None:
    """Put a rendered image at the top left of the item's row, and the job's padding around it."""
    row = job.outputs[item.output][item.row]
    row[...] = job.padding
    row[tuple(map(slice, image.shape))] = image


def lay_over(job: Job, group: Sequence[Item], rendered: dict[int, dict[int, Array]]) -> None:
    """Put one group's overlays in place, from what has been `rendered`, by image and plan."""
    overlays = [item for item in group if item.placement != Placement.FILL]
    # An image may lie in the output that it fills, where an earlier overlay would change it.
    patches = []
    for item in overlays:
        planar = job.plans[item.plan].lut.planar
        image = rendered[item.image][item.plan]
        patches.append(_rectangle(image, item, item.left, item.top, planar=planar).copy())
    for item, patch in zip(overlays, patches):
        planar = job.plans[item.plan].lut.planar
        target = _rectangle(job.outputs[item.output][item.row], item, item.x, item.y, planar=planar)
        is_blend = item.placement == Placement.BLEND
        target[...] = blended(target, patch, item.kept) if is_blend else patch
