"""Labels and other values as text, and text in a picture."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ...base.messages import counted, printable
from ...base.types import Array

FONT = cv2.FONT_HERSHEY_SIMPLEX, 0.4
LINE_HEIGHT = 15
PAPER, INK = 255, (0, 0, 0)


def label_text(label: Any, names: Sequence[Any]) -> str:
    """Return its numbers, with the class name of the first."""
    values = np.ravel(label).tolist()
    words = [f"{value:.0f}" if value % 1 == 0 else f"{value:.4g}" for value in values]
    if values and values[0] % 1 == 0 and 0 <= values[0] < len(names):
        words.insert(1, str(names[int(values[0])]))
    return " ".join(words)


def value_text(value: Any) -> str:
    """Return a stored field's value. Text stays as it is."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return counted(len(value), "byte")
    return json.dumps(value, ensure_ascii=False, default=str)


def drawable(text: str) -> str:
    """Return what OpenCV can draw of it on one line. Before version 5, that is ASCII alone."""
    if hasattr(cv2, "FontFace"):
        return printable(text)
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "".join(c if " " <= c <= "~" else "?" for c in letters)


def width_of(text: str) -> int:
    return int(cv2.getTextSize(text, *FONT, 1)[0][0])


def shortened(text: str, width: int, *, keep_end: bool = False) -> str:
    """Return as much of it as can be drawn within `width` pixels."""
    text = drawable(text[-width:] if keep_end else text[:width])
    while width_of(text) > width:
        if keep_end:
            text = "..." + text.removeprefix("...")[1:]
        else:
            text = text.removesuffix("...")[:-1] + "..."
    return text


def wrapped(text: str, width: int, most_lines: int) -> list[str]:
    """Return it as lines that can be drawn within `width` pixels."""
    rest, lines = drawable(" ".join(text[: width * most_lines].split())), list[str]()
    while len(lines) < most_lines - 1 and width_of(rest[:width]) > width:
        fitting = 1
        while width_of(rest[: fitting + 1]) <= width and fitting < width:
            fitting += 1
        space = rest.rfind(" ", 0, fitting + 1)
        end = space if space > 0 else fitting
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return [*lines, shortened(rest, width)]


def write(picture: Array, text: str, left: int, top: int, colour: Sequence[int] = INK) -> None:
    """Draw one line of `drawable` text."""
    cv2.putText(picture, text, (left, top + LINE_HEIGHT - 3), *FONT, colour, 1, cv2.LINE_AA)
