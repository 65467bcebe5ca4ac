"""Counting the progressive JPEGs in a sample of a dataset, for the advice of `stats()`."""

from __future__ import annotations

import contextlib

from ..base.types import Array
from ..engine.pipeline import Pipeline
from ..errors import RecordError
from ..images.progressive import Census, is_progressive
from ..records.checks import spread
from ..sources.images import ImageSource

_SAMPLE = 100
_HEAD_SIZE = 1 << 17  # past a thumbnail and a colour profile


def _count(source: ImageSource, rows: Array, census: Census) -> None:
    files = source.files.holding(rows, _HEAD_SIZE, divisible=False)
    heads = files.heads(rows, turning=None)
    for slot, image_start in enumerate(heads.ranges["image_start"].tolist()):
        if slot not in heads.errors:
            image = files.lazy_image(rows[slot], image_start, int(heads.ranges["tail_size"][slot]))
            census.add(image.size, progressive=is_progressive(image.head(_HEAD_SIZE)))


def census_of(pipeline: Pipeline) -> Census:
    """Read the first bytes of some images from all over it, and count them."""
    census = Census()
    # It is for the loop to report a file that cannot be read, and not for a piece of advice.
    with contextlib.suppress(RecordError, OSError):
        for source, rows in pipeline.stored_rows(spread(len(pipeline), _SAMPLE)):
            if isinstance(source, ImageSource) and len(rows):
                _count(source, rows, census)
    return census
