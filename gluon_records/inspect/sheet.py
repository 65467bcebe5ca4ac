"""A contact sheet of a file's images, with their keys, labels and source files."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Callable, NamedTuple

import cv2
import numpy as np

from ..base.messages import Note, some
from ..base.types import Array
from ..convert.classes import class_names
from ..convert.staging import staged
from ..datasets.record_datasets import ImageRecordDataset, PairedRecordDataset
from ..datasets.verification import VerificationDataset
from ..errors import BadRecordError, InputError
from ..images.codecs import imencode
from ..records.annotation import Annotation, annotation_in
from ..records.catalog import Catalog
from ..records.checks import spread
from ..records.class_names import columns_beside
from ..records.fields import FieldsError, fields_in
from ..records.header import unpack
from .overlays import FONT, draw_annotation, draw_boxes, draw_mask, visible
from .subject import Subject

MOST_IMAGES = 2000
_EDGE, _LINE, _GAP = 160, 15, 6
_PAPER, _INK, _ALARM = 255, (0, 0, 0), (200, 0, 0)


class Overlay(NamedTuple):
    masks: str | None = None
    boxes: bool = False
    exif: bool = False


def caption(label: Array, names: list[str]) -> str:
    values = np.ravel(label).tolist()
    words = [f"{value:.0f}" if value % 1 == 0 else f"{value:.4g}" for value in values]
    if values[0] % 1 == 0 and 0 <= values[0] < len(names):
        words.insert(1, names[int(values[0])])
    return " ".join(words)


def _ascii(text: str) -> str:
    """OpenCV 4 draws nothing else."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "".join(c if " " <= c <= "~" else "?" for c in letters)


def _write(
    tile: Array, line: int, text: str, colour: tuple[int, int, int] = _INK, keep_end: bool = False
) -> None:
    text = _ascii(text[-80:] if keep_end else text[:80])
    while cv2.getTextSize(text, *FONT, 1)[0][0] > _EDGE:
        if keep_end:
            text = "..." + text.removeprefix("...")[1:]
        else:
            text = text.removesuffix("...")[:-1] + "..."
    cv2.putText(tile, text, (0, _EDGE + _LINE * (line + 1) - 3), *FONT, colour, 1, cv2.LINE_AA)


class Shown(NamedTuple):
    row: int
    title: str
    source: str | None = None


class _Selection(NamedTuple):
    dataset: Any
    images: list[Shown]
    # Draws a label on its picture, which has that scale, and gives its caption.
    annotate: Callable[[Array, Any, float], str]
    # Gives the stored annotation of a row, if one is to be drawn. It may raise `BadRecordError`.
    annotation_of: Callable[[int], Annotation | None] = lambda row: None


def _tile(selection: _Selection, shown: Shown, lines: int, note: Note) -> Array:
    tile = np.full((_EDGE + lines * _LINE + _GAP, _EDGE + _GAP, 3), _PAPER, np.uint8)
    _write(tile, 0, shown.title)
    if shown.source:
        _write(tile, 2, shown.source, keep_end=True)
    try:
        image, label = selection.dataset[shown.row]
        annotation = selection.annotation_of(shown.row)
    except BadRecordError as error:
        problem, _, remedy = str(error).partition("\n")
        note(problem + " --lenient draws what libjpeg makes of it." * ("strict=False" in remedy))
        tile[:_EDGE, :_EDGE] = _ALARM
        _write(tile, 1, "unreadable", _ALARM)
        return tile
    scale = _EDGE / max(image.shape[:2])
    height, width = (max(1, round(edge * scale)) for edge in image.shape[:2])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_NEAREST
    picture = cv2.resize(visible(image), (width, height), interpolation=method)
    text = selection.annotate(picture, label, scale)
    if annotation:
        draw_annotation(picture, annotation)
        crowds = np.count_nonzero(annotation.objects["is_crowd"])
        text += f", crowds: {crowds}" if crowds else ""
    _write(tile, 1, text)
    tile[_EDGE - height : _EDGE, :width] = picture
    return tile


def _row_of(dataset: Any, key: str, name: str) -> int:
    keys = dataset.keys
    numeric = keys.dtype.kind == "i"
    if not numeric or key.removeprefix("-").isdecimal():
        for row in np.flatnonzero(keys == (int(key) if numeric else key)).tolist():
            return row
    raise InputError(
        f"{name} has no image with the key {key!r}. Its first keys are {some(keys[:5].tolist())}."
    )


def _select_pairs(
    subject: Subject, count: int, keys: Sequence[str], overlay: Overlay, strict: bool
) -> _Selection:
    """A key is an image's number, and brings the other image of its pair along."""
    if overlay.masks or overlay.boxes:
        raise InputError(
            f"{subject.name} is a face verification set, which has no masks or boxes. Leave out "
            f"{'--masks' if overlay.masks else '--boxes'}."
        )
    dataset = VerificationDataset(subject.file.location, flag=-1, exif=overlay.exif, strict=strict)
    pairs = [_row_of(dataset, key, subject.name) // 2 for key in keys]
    pairs = list(dict.fromkeys(pairs)) or spread(len(dataset.same), -(-count // 2)).tolist()
    rows = [row for pair in pairs for row in (2 * pair, 2 * pair + 1)]
    images = [Shown(row, f"image {row}, pair {row // 2}") for row in rows]
    return _Selection(dataset, images, lambda _, same, scale: "same" if same else "different")


def _annotation_of(catalog: Catalog, rows: Sequence[int], position: int) -> Annotation | None:
    header, data = unpack(catalog.read_one(rows[position]).payload)
    try:
        annotation = annotation_in(fields_in(data, header.id2))
        problem = annotation.problem() if annotation else None
    except FieldsError as error:
        problem = str(error)
    if problem:
        raise catalog.place(rows[position]).error(problem)
    return annotation


def _select_records(
    subject: Subject, count: int, keys: Sequence[str], overlay: Overlay, strict: bool
) -> _Selection:
    options: dict[str, Any] = {"flag": -1, "exif": overlay.exif, "strict": strict}
    options["index"] = subject.index_name
    kind = "boxes" if overlay.boxes else "stored"
    dataset: Any = ImageRecordDataset(subject.file.location, label=kind, **options)
    rows = [_row_of(dataset, key, subject.name) for key in keys]
    rows = rows or spread(len(dataset), count).tolist()
    annotation_of = partial(_annotation_of, dataset._pipeline.source.container, rows)
    dataset = dataset.sample(rows)
    if not len(dataset):
        raise InputError(
            f"{subject.name} holds no images. See what it does hold with: {subject.command('info')}"
        )
    chosen, sources = dataset.keys.tolist(), dataset.files or [None] * len(dataset)
    images = [Shown(row, f"key {key}", sources[row]) for row, key in enumerate(chosen)]
    if overlay.masks:
        pairs = zip(chosen, chosen)
        dataset = PairedRecordDataset(subject.file.location, overlay.masks, pairs=pairs, **options)
    names = class_names(columns_beside(subject.file))

    def annotate(picture: Array, label: Array, scale: float) -> str:
        if overlay.masks:
            draw_mask(picture, label)
            ids = np.unique(label)[:40]
            return "mask of colours" if label.ndim == 3 else f"mask {caption(ids, [])}"
        if overlay.boxes:
            draw_boxes(picture, label, scale, [_ascii(caption(c, names)) for c in label[:, 4]])
            return f"boxes: {len(label)}"
        return f"label {caption(label, names)}"

    if overlay.boxes:
        return _Selection(dataset, images, annotate, annotation_of)
    return _Selection(dataset, images, annotate)


def show(
    subject: Subject,
    out: Path,
    count: int,
    keys: Sequence[str],
    overlay: Overlay,
    force: bool,
    note: Note,
    lenient: bool = False,
) -> list[Shown]:
    """Draw the records with `keys`, or else `count` from all over the file."""
    if out.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{out} cannot be the sheet. Give a name that ends in .png or .jpg.")
    if out.exists() and not force:
        raise InputError(f"{out} would be replaced. Choose another name, or add --force.")
    if len(keys) > MOST_IMAGES:
        raise InputError(
            f"--keys has {len(keys):,} keys, and a sheet takes {MOST_IMAGES:,}. Draw several."
        )
    select = _select_pairs if subject.is_verification_set else _select_records
    selection = select(subject, count, keys, overlay, not lenient)
    lines = 2 + any(shown.source for shown in selection.images)
    tiles = [_tile(selection, shown, lines, note) for shown in selection.images]
    across = min(len(tiles), math.ceil(math.sqrt(2 * len(tiles))))
    if subject.is_verification_set:
        across += across % 2  # a pair stays on one line
    tiles += [np.full_like(tiles[0], _PAPER)] * (-len(tiles) % across)
    sheet = np.vstack([np.hstack(tiles[at : at + across]) for at in range(0, len(tiles), across)])
    sheet = np.pad(sheet, [(_GAP, 0), (_GAP, 0), (0, 0)], constant_values=_PAPER)
    with staged(out) as folder:
        quality = 3 if out.suffix.lower() == ".png" else 92
        (folder / out.name).write_bytes(imencode(sheet[..., ::-1], out.suffix, quality))
    return selection.images
