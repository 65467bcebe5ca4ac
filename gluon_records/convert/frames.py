"""Whether boxes and masks were drawn on a photograph as it is stored, or as EXIF turns it.

Tools differ, and files do not say. Sizes and boxes often show it for a photograph that is turned
by a quarter, and the others of a source follow those.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ..images.formats import ImageError
from .encoding import orientation_in, size_of
from .lists.entries import Entry, Listing
from .lists.finder import NotFound, read_file
from .work import ordered_map

UPRIGHT, STORED = "upright", "stored"
_SLACK = 0.02  # of an edge; by this and a pixel, a box may pass it and still fit

_Size = tuple[float, float]


class Clues(NamedTuple):
    """The only frame that fits, or None where both do or neither does."""

    stated: str | None = None  # by the size in the annotations
    drawn: str | None = None  # by the boxes themselves, or by the size of the mask


def _only(*, upright: bool, stored: bool) -> str | None:
    return None if upright == stored else UPRIGHT if upright else STORED


def _sizes(image: bytes, max_pixels: int) -> tuple[_Size, _Size]:
    """The size of the upright image, and that of the stored one."""
    stored = size_of(image, False, max_pixels)
    return stored[::-1] if orientation_in(image) > 4 else stored, stored


def box_clues(entry: Entry, image: bytes, max_pixels: int) -> Clues:
    assert entry.boxes
    upright, stored = _sizes(image, max_pixels)
    stated = _only(upright=entry.boxes.size == upright, stored=entry.boxes.size == stored)
    label = np.array(entry.label, float)
    far_corners = label[2:].reshape(-1, int(label[1]))[:, 3:5]

    def fits(size: _Size) -> bool:
        return bool((far_corners <= np.multiply(size, 1 + _SLACK) + 1).all())

    return Clues(stated, _only(upright=fits(upright), stored=fits(stored)))


def target_clues(target: bytes, image: bytes, max_pixels: int) -> Clues:
    upright, stored = _sizes(image, max_pixels)
    size = size_of(target, False, max_pixels)
    return Clues(drawn=_only(upright=size == upright, stored=size == stored))


class Frames:
    """Judges the turned images of one listing, for its boxes or for its targets.

    `chosen` is the user's answer. Threads may share one of these.
    """

    def __init__(
        self,
        listing: Listing,
        chosen: str | None,
        max_pixels: int,
        workers: int | None,
        *,
        of_boxes: bool,
    ) -> None:
        self._listing, self._chosen, self._of_boxes = listing, chosen, of_boxes
        self._max_pixels, self._workers = max_pixels, workers
        self._lock = threading.Lock()
        self._shown: dict[str | None, set[str]] | None = None

    def _clues_of(self, entry: Entry) -> Clues:
        if entry.problem or entry.name is None:
            return Clues()
        if self._of_boxes and entry.boxes and entry.boxes.fractions and not entry.boxes.size:
            return Clues()  # fractions fit either frame
        finder = self._listing.finder
        try:
            image = finder.read(finder.find(entry.name))
            if orientation_in(image) <= 4:
                return Clues()
            if self._of_boxes:
                return box_clues(entry, image, self._max_pixels)
            if entry.target and orientation_in(target := read_file(entry.target)) == 1:
                return target_clues(target, image, self._max_pixels)
        except (NotFound, ImageError, OSError):
            pass  # it is reported when it is packed
        return Clues()

    def _survey(self) -> dict[str | None, set[str]]:
        """For each kind of stated size, the frames that the images of that kind were drawn on.

        This reads every image, so it waits for the first one that is in doubt.
        """
        with self._lock:
            if self._shown is None:
                shown: dict[str | None, set[str]] = defaultdict(set)
                for clues in ordered_map(self._clues_of, self._listing.entries, self._workers):
                    shown[clues.stated].update(filter(None, [clues.drawn]))
                self._shown = {
                    stated: drawn or {stated} for stated, drawn in shown.items() if stated
                }
                self._shown[None] = shown[None].union(*self._shown.values())
            return self._shown

    def judge(self, clues: Clues) -> str:
        """The frame of one turned image. Raises `ImageError` if the source contradicts itself."""
        if clues.drawn and clues.stated in (None, clues.drawn):
            return clues.drawn
        if self._chosen:
            return self._chosen
        frames = self._survey().get(clues.stated) or {UPRIGHT}
        if len(frames) > 1:
            drawings = "boxes" if self._of_boxes else "targets"
            raise ImageError(
                f"has an EXIF rotation, and the source's {drawings} fit some such images only "
                "upright and others only as stored: say which holds for this one, with "
                "--drawn-on upright or --drawn-on stored"
            )
        return next(iter(frames))
