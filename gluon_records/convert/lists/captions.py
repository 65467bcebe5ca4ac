"""Captions in a text file beside each image: 1.txt for 1.jpg."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from ...base.messages import Note, counted, some
from ...errors import InputError
from ...images.formats import ImageError
from .entries import ReadOptions
from .finder import Finder, NotFound, folded
from .text import exact_text

FIELD = "caption"
SUFFIX = ".txt"
_YOLO_LINE = re.compile(r"\s*[0-9]+(\s+-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?){4,}\s*")


def caption_files(images: Sequence[str], paths: Sequence[str]) -> dict[str, str]:
    """Return the text file of each image that has one, which is 1.txt or else 1.jpg.txt."""
    texts = [path for path in paths if path.lower().endswith(SUFFIX)]
    exact = {path[: -len(SUFFIX)]: path for path in texts}
    near = {folded(stem): path for stem, path in exact.items()}
    stems = {posixpath.splitext(image)[0] for image in images} if texts else set()
    near = {stem: path for stem, path in near.items() if path[: -len(SUFFIX)] not in stems}
    files = {}
    for image in images if texts else ():
        stem = posixpath.splitext(image)[0]
        if file := exact.get(stem) or exact.get(image) or near.get(folded(stem)):
            files[image] = file
    return files


def _are_yolo_labels(texts: Sequence[str]) -> bool:
    filled = [text for text in texts if text.strip()]
    lines = (line for text in filled for line in text.splitlines() if line.strip())
    return any("." in text for text in filled) and all(map(_YOLO_LINE.fullmatch, lines))


def read_captions(
    source: Path, files: dict[str, str], finder: Finder, reading: ReadOptions, note: Note
) -> dict[str, str]:
    """Return the caption of each image. An unreadable one is an error only with --fields."""
    captions, unreadable = {}, []
    for image, file in files.items():
        try:
            captions[image] = exact_text(finder.read(finder.find(file)), reading.text_encoding)
        except (UnicodeError, OSError, NotFound, ImageError):
            unreadable.append(file)
    if unreadable:
        problem = (
            f"{counted(len(unreadable), 'caption')} of {source} cannot be read as "
            f"{reading.text_encoding or 'UTF-8'}: {some(unreadable)}. Save such files as UTF-8, or "
            "name their encoding with --text-encoding."
        )
        if reading.fields:
            raise InputError(problem)
        note(f"{problem} They are left out.")
    if not reading.fields and _are_yolo_labels(list(captions.values())):
        note(
            f"The .txt files of {source} look like YOLO's labels, and are left out. Pack them by "
            f"adding --boxes or, if they are captions, --fields {FIELD}."
        )
        return {}
    return captions
