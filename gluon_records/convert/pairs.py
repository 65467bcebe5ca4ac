"""Turning a mask, or another target, so that it lies on its image as that is stored."""

from __future__ import annotations

from ..images.formats import ImageError
from .encoding import orientation_in, size_of
from .frames import STORED, Frames, target_clues

_UNDOING = {6: 8, 8: 6}  # every other orientation undoes itself


def target_turns(
    target: bytes, image: bytes, frames: Frames, max_pixels: int, *, image_is_turned: bool
) -> list[int]:
    """The EXIF orientations to apply to the target's stored pixels, one after the other.

    `image_is_turned` says whether the image's own orientation will be applied.
    """
    orientation, own = orientation_in(image), orientation_in(target)
    shown, stored = size_of(image, True, max_pixels), size_of(image, False, max_pixels)
    size = size_of(target, False, max_pixels)
    if own != 1 and size_of(target, True, max_pixels) == shown:
        turns = [own]
    elif size not in (shown, stored):
        raise ImageError("is {} x {} pixels, not {} x {}".format(*size, *stored))
    elif orientation != 1 and frames.judge(target_clues(target, image, max_pixels)) == STORED:
        turns = [orientation]
    else:
        turns = []
    # Those make it upright.
    if image_is_turned or orientation == 1:
        return turns
    return [] if turns == [orientation] else [*turns, _UNDOING.get(orientation, orientation)]
