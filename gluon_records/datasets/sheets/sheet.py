"""What `dataset.show` returns."""

from __future__ import annotations

import base64
import html
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.messages import counted, printable
from ...base.types import Array, FilePath
from ...images.codecs import imencode
from .lettering import LINE_HEIGHT, PAPER, wrapped, write

GAP = 6
_MOST_LINES = 4  # of one text, in a picture
_QUALITIES = {".png": 3, ".jpg": 92, ".jpeg": 92}
# Control characters but for tabs and line ends, and the surrogates, which UTF-8 cannot hold.
_UNSHOWABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# These classes keep a notebook from taking text between dollar signs for a formula.
_PAGE = '<div class="tex2jax_ignore mathjax_ignore" style="display:flex;flex-wrap:wrap;gap:8px">'
_TEXT = '<div dir="auto" style="white-space:pre-wrap;overflow-wrap:anywhere">'


class Tile(NamedTuple):
    """One sample: an RGB picture, and the texts under it."""

    picture: Array
    texts: list[str]


def grid(cells: Sequence[Array], across: int) -> Array:
    """Return RGB pictures in rows of `across`. All get the room of the widest."""
    width = max(cell.shape[1] for cell in cells)
    rows = [cells[start : start + across] for start in range(0, len(cells), across)]
    heights = [max(cell.shape[0] for cell in row) for row in rows]
    sheet = np.full((GAP + sum(heights), GAP + across * width, 3), PAPER, np.uint8)
    for row, top in zip(rows, np.cumsum([GAP, *heights]).tolist()):
        for number, cell in enumerate(row):
            sheet[top:, GAP + number * width :][: cell.shape[0], : cell.shape[1]] = cell
    return sheet


def encoded(picture: Array, suffix: str) -> bytes:
    return imencode(picture[..., ::-1], suffix, _QUALITIES[suffix.lower()])


def _escaped(text: str) -> str:
    return html.escape(_UNSHOWABLE.sub(lambda found: printable(found[0]), text))


class Sheet:
    """Pictures of some samples, each with its texts. A notebook displays it."""

    def __init__(self, tiles: Sequence[Tile], edge: int) -> None:
        self._tiles, self._edge = tiles, edge

    def save(self, path: FilePath) -> None:
        """Write it to a file.

        Args:
            path: A name that ends in .png or .jpg; or in .html, which keeps the texts as text.
        """
        file = Path(os.fsdecode(path))
        suffix = file.suffix.lower()
        if suffix == ".html":
            page = f'<!DOCTYPE html>\n<meta charset="utf-8">\n{self._repr_html_()}\n'
            file.write_bytes(page.encode())
        elif suffix in _QUALITIES:
            file.write_bytes(encoded(self._picture(), suffix))
        else:
            raise ValueError(
                f"{file} cannot be the sheet. Give a name that ends in .png, .jpg or .html."
            )

    def _cell(self, tile: Tile) -> Array:
        height, width = tile.picture.shape[:2]
        room = max(width, self._edge)
        lines = [line for text in tile.texts for line in wrapped(text, room, _MOST_LINES)]
        shape = height + len(lines) * LINE_HEIGHT + 2 * GAP, room + GAP, 3
        cell = np.full(shape, PAPER, np.uint8)
        cell[:height, :width] = tile.picture
        for number, line in enumerate(lines):
            write(cell, line, 0, height + number * LINE_HEIGHT)
        return cell

    def _picture(self) -> Array:
        cells = list(map(self._cell, self._tiles))
        pictures_wide = cells[0].shape[1] // self._edge
        return grid(cells, math.ceil(math.sqrt(len(cells) / pictures_wide)))

    def _figure(self, tile: Tile) -> str:
        data = base64.b64encode(encoded(tile.picture, ".png")).decode()
        texts = "".join(f"{_TEXT}{_escaped(text)}</div>" for text in tile.texts)
        style = f"width:{max(tile.picture.shape[1], self._edge)}px;font:12px sans-serif"
        return f'<div style="{style}"><img src="data:image/png;base64,{data}">{texts}</div>'

    def _repr_html_(self) -> str:
        return f"{_PAGE}{''.join(map(self._figure, self._tiles))}</div>"

    def __repr__(self) -> str:
        return f"<a sheet of {counted(len(self._tiles), 'sample')}; .save(path) writes it>"
