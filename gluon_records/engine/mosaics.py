"""Turning the columns of a mosaic's tiles into columns of canvases, right after reading."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.types import Array
from ..fields.field import Tiles
from ..transforms.mosaic import Mosaic
from .canvases import Canvases, Layout
from .partners import NO_PARTNER
from .pipeline import Pipeline


def joined_columns(
    pipeline: Pipeline, columns: Sequence[Any], seeds: Array, partners: Array
) -> list[Any]:
    """Return columns with a slot for each sample, from those that were read `with_partners`."""
    mosaic: Mosaic = pipeline.steps[0]
    has_tile = np.column_stack([np.ones(len(seeds), bool), partners != NO_PARTNER])
    counts, stored_sizes = has_tile.sum(axis=1), columns[0].sizes
    sizes = mosaic._scaling.scaled(stored_sizes)
    bounds = np.append(0, counts.cumsum(dtype=np.int64))
    layout = Layout(bounds, mosaic._corners(seeds, has_tile, sizes))
    tiles = Tiles(
        canvases=np.arange(len(seeds)).repeat(counts),
        scales=sizes / stored_sizes,
        corners=layout.corners,
        ends=layout.corners + sizes,
        sizes=np.full((len(seeds), 2), mosaic._canvas_size, np.int64),
    )
    return [
        Canvases(column, layout, pipeline.steps_by_field[number][0])
        if number in pipeline.image_fields
        else field.tiled(column, tiles)
        for number, (field, column) in enumerate(zip(pipeline.fields, columns))
    ]
