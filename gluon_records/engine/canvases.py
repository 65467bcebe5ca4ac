"""A column of mosaics: canvases on which the images of another column lie as tiles."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..base.clock import Clock
from ..base.types import Array
from ..errors import BadRecordError, NotReplaceable
from ..images.backends.native import NativeImages, Tiling
from ..images.backends.opencv import window
from ..images.depth import fill_value
from ..images.encoded import DecodedImage
from ..images.renderer import Renderer
from ..sources.image_column import ImageColumn
from ..transforms.mosaic import Mosaic
from ..transforms.program import Program
from .rendering import PlannedImages


class BadPartner(BadRecordError):
    """A sample may be good, but another one in its mosaic is bad."""


class Layout(NamedTuple):
    """Canvas i has the tiles from `bounds[i]` up to `bounds[i + 1]`, its own sample first."""

    bounds: Array
    corners: Array  # each tile's top left (x, y), which may lie outside the canvas


class Canvases(ImageColumn):
    """The extension makes only the part of a canvas that is needed. `decodable` defines them.

    `mosaic` is the field's own twin of that step, which has its fill and its filter.
    """

    def __init__(self, tiles: ImageColumn, layout: Layout, mosaic: Mosaic) -> None:
        firsts = layout.bounds[:-1]
        decoding = tiles.decoding._replace(method="exact")  # only tiles can be decoded smaller
        super().__init__(len(firsts), decoding, lambda slot: tiles.place(int(firsts[slot])))
        self._tiles, self._layout, self._mosaic = tiles, layout, mosaic
        self.sizes[:] = mosaic._canvas_size
        self.held_bytes, self.stored_bytes = tiles.held_bytes, tiles.stored_bytes
        self.is_fetched = tiles.is_fetched
        for tile, error in sorted(tiles.errors.items()):
            slot = int(firsts.searchsorted(tile, "right")) - 1
            self.reject(slot, self._blamed(slot, tile, error))

    def _blamed(self, slot: int, tile: int, error: BadRecordError) -> BadRecordError:
        """Return a tile's error as that of its canvas."""
        if tile == self._layout.bounds[slot] or isinstance(error, NotReplaceable):
            return error
        message = f"{error}\nIt is a partner in the mosaic of {self.place(slot)}."
        return BadPartner(message, error.path, error.key, error.offset)

    def common_channels(self) -> int:
        has_levels = all(0 <= level <= 255 for level in self._mosaic._fill)
        return self._tiles.common_channels() if has_levels else 0

    def prepare(self, renderer: Renderer | None, clock: Clock) -> None:
        """Plans the tiles."""
        sizes = self._tiles.sizes
        program = Program([self._mosaic._scaling], np.zeros(len(sizes), np.uint64), sizes=sizes)
        self._planned = PlannedImages(self._tiles, program, 1, clock)

    def for_extension(self, slots: slice) -> NativeImages:
        renderer = self._planned.renderer
        assert renderer
        bounds = self._layout.bounds[slots.start : slots.stop + 1]
        tiles = slice(int(bounds[0]), int(bounds[-1]))
        bounds, found = bounds - tiles.start, self._tiles.for_extension(tiles)
        taken = None if found.taken is None else np.logical_and.reduceat(found.taken, bounds[:-1])
        fill = fill_value(self._mosaic._fill, np.dtype(np.uint8)).tolist()
        corners = self._layout.corners[tiles]
        tiling = Tiling(bounds, corners, renderer.packed[0], tiles.start, tuple(fill))
        return found._replace(taken=taken, tiling=tiling)

    def decodable(self, slot: int) -> DecodedImage:
        """Return one whole canvas. Raises if one of its tiles is bad."""
        if slot in self.errors:
            raise self.errors[slot]
        tiles = range(*self._layout.bounds[slot : slot + 2].tolist())
        images = [self._scaled(slot, tile) for tile in tiles]
        canvas = self._blank(images[0])
        for tile, image in zip(tiles, images):
            self._check_alike(slot, canvas, tile, image)
            corner = self._layout.corners[tile]
            start = np.maximum(corner, 0)
            size = np.minimum(corner + image.shape[1::-1], self.sizes[slot]) - start
            canvas[window(start.tolist(), size.tolist())] = image[
                window((start - corner).tolist(), size.tolist())
            ]
        return DecodedImage(canvas, is_array=False)

    def _scaled(self, slot: int, tile: int) -> Array:
        try:
            return self._planned.image(tile)
        except BadRecordError as error:
            raise self._blamed(slot, tile, error) from None

    def _blank(self, like: Array) -> Array:
        """Return an empty canvas with the type and the channels of that image."""
        side, channels = self._mosaic._canvas_size, like.shape[2]
        fill = self._mosaic._fill if channels == 3 else self._mosaic._fill[0]
        canvas = np.empty((side, side, channels), like.dtype)
        canvas[0] = fill_value(fill, like.dtype)
        canvas[1:] = canvas[0]  # row by row, which is far quicker than pixel by pixel
        return canvas

    def _check_alike(self, slot: int, canvas: Array, tile: int, image: Array) -> None:
        if (image.shape[2], image.dtype) != (canvas.shape[2], canvas.dtype):
            raise ValueError(
                f"Mosaic cannot join {self.place(slot)}, which has {canvas.shape[2]} x "
                f"{canvas.dtype} for a pixel, and {self._tiles.place(tile)}, which has "
                f"{image.shape[2]} x {image.dtype}. Open the dataset with flag=1, or pack images "
                "of one kind."
            )
