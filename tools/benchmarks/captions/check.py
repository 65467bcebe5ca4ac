"""Whether a loader delivers the right batches, on grey images that tell their own number."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..harness import BenchmarkError
from ..recipes import MEAN, STD
from ..timing import array_of
from .job import PLAIN, RECIPE, Batch

RECORDS = 32
_LEVELS_APART = 8
_TOLERANCE = 1.5  # levels, for the rounding in a JPEG


def grey_level(number: int) -> int:
    return number * _LEVELS_APART


def caption_of(number: int) -> str:
    """About as long as one of LAION's, and not all ASCII."""
    return f"Photograph {number}: two people and a dog outside a café, on a rainy day"


def _number_of(name: str, image: np.ndarray) -> int:
    if image.dtype != np.float32 or image.shape != (3, RECIPE.size, RECIPE.size):
        raise BenchmarkError(f"{name} delivers {image.dtype} images of {image.shape}")
    levels = 255 * (image.transpose(1, 2, 0) * STD + MEAN)
    number = round(levels.mean() / _LEVELS_APART)
    if np.abs(levels - grey_level(number)).max() > _TOLERANCE:
        raise BenchmarkError(f"{name} does not normalise its images as the recipe says")
    return number


def check_epoch(name: str, batches: Iterable[Batch]) -> None:
    """Stops unless each image comes once, shuffled, normalised, and with its own caption."""
    seen: list[int] = []
    for batch in batches:
        numbers = [_number_of(name, image) for image in array_of(batch.images)]
        wanted = None if name == PLAIN else [caption_of(number) for number in numbers]
        if batch.captions != wanted:
            raise BenchmarkError(f"{name} delivers the captions {batch.captions}, not {wanted}")
        seen += numbers
    if sorted(seen) != list(range(RECORDS)):
        raise BenchmarkError(f"{name} does not deliver each image once, but {sorted(seen)}")
    if seen == sorted(seen):
        raise BenchmarkError(f"{name} does not shuffle")
