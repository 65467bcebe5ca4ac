"""A contact sheet of a file's images, with their keys, labels and source files."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.messages import Note, some
from ..base.types import Array
from ..convert.classes import class_names
from ..convert.staging import staged
from ..datasets.record_datasets import ImageRecordDataset, PairedRecordDataset
from ..datasets.sheets.lettering import (
    INK,
    LINE_HEIGHT,
    PAPER,
    drawable,
    label_text,
    shortened,
    wrapped,
    write,
)
from ..datasets.sheets.overlays import draw_annotation, draw_boxes, fitted, visible
from ..datasets.sheets.sheet import GAP, encoded, grid
from ..datasets.sheets.targets import mark_mask
from ..datasets.verification import VerificationDataset
from ..errors import BadRecordError, InputError
from ..records.annotation import Annotation, annotation_in
from ..records.catalog import Catalog
from ..records.checks import spread
from ..records.class_names import columns_beside
from ..records.fields import FieldsError, fields_in
from ..records.header import unpack
from .shard_info import CLASS_FIELD
from .shards import ShardSet
from .subject import Subject

MOST_IMAGES = 2000
_EDGE, _ALARM = 160, (200, 0, 0)
_TEXT_LINES = 3


class Overlay(NamedTuple):
    masks: str | None = None
    boxes: bool = False
    exif: bool = False


def _write(
    tile: Array, line: int, text: str, colour: tuple[int, int, int] = INK, keep_end: bool = False
) -> None:
    write(tile, shortened(text, _EDGE, keep_end=keep_end), 0, _EDGE + LINE_HEIGHT * line, colour)


class Shown(NamedTuple):
    row: int
    title: str
    source: str | None = None
    fields: Mapping[str, Any] = {}

    @property
    def text(self) -> str | None:
        """The first text among its fields, such as its caption."""
        values = (one[0] if isinstance(one, list) and one else one for one in self.fields.values())
        return next((value for value in values if isinstance(value, str)), None)


class _Selection(NamedTuple):
    dataset: Any
    images: list[Shown]
    # Draws a label on its picture, which has that scale, and gives its caption.
    annotate: Callable[[Array, Any, float], str]
    # Gives the stored annotation of a row, if one is to be drawn. It may raise `BadRecordError`.
    annotation_of: Callable[[int], Annotation | None] = lambda row: None
    # Gives the words for a label that is among the fields.
    label_of: Callable[[Shown], str] = lambda shown: ""


def _with_fields(images: list[Shown], dataset: Any, note: Note) -> list[Shown]:
    """Return them with the stored fields of the dataset's samples, which are those images."""
    pipeline = dataset._pipeline
    try:
        names = dataset.fields
    except BadRecordError as error:
        note(str(error).partition("\n")[0])
        return images
    rows = pipeline.source_rows(np.arange(len(images)))
    columns, errors = pipeline.source.stored_values(rows, names) if names else ([], {})
    for bad in errors.values():
        note(str(bad).partition("\n")[0])
    values = ([column[shown.row] for column in columns] for shown in images)
    return [
        shown._replace(fields={name: one for name, one in zip(names, own) if one is not None})
        for shown, own in zip(images, values)
    ]


def _tile(selection: _Selection, shown: Shown, lines: int, note: Note) -> Array:
    """`lines` is the number of those before any text."""
    texts = wrapped(shown.text, _EDGE, _TEXT_LINES) if shown.text else []
    height = _EDGE + (lines + len(texts)) * LINE_HEIGHT + GAP
    tile = np.full((height, _EDGE + GAP, 3), PAPER, np.uint8)
    for number, line in enumerate(texts, lines):
        _write(tile, number, line)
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
    picture = fitted(visible(image), _EDGE)
    text = selection.annotate(picture, label, _EDGE / max(image.shape[:2]))
    if annotation:
        draw_annotation(picture, annotation)
        crowds = np.count_nonzero(annotation.objects["is_crowd"])
        text += f", crowds: {crowds}" if crowds else ""
    _write(tile, 1, selection.label_of(shown) or text)
    tile[_EDGE - len(picture) : _EDGE, : picture.shape[1]] = picture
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
    subject: Subject, count: int, keys: Sequence[str], overlay: Overlay, strict: bool, note: Note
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
    images = _with_fields(images, dataset, note)
    if overlay.masks:
        pairs = zip(chosen, chosen)
        dataset = PairedRecordDataset(subject.file.location, overlay.masks, pairs=pairs, **options)
    names = class_names(columns_beside(subject.file))

    def annotate(picture: Array, label: Array, scale: float) -> str:
        if overlay.masks:
            return mark_mask(picture, np.atleast_3d(label))
        if overlay.boxes:
            draw_boxes(picture, label, scale, [drawable(label_text(c, names)) for c in label[:, 4]])
            return f"boxes: {len(label)}"
        return f"label {label_text(label, names)}"

    if overlay.boxes:
        return _Selection(dataset, images, annotate, annotation_of)
    return _Selection(dataset, images, annotate)


def _select_samples(
    shards: ShardSet, count: int, keys: Sequence[str], overlay: Overlay, strict: bool, note: Note
) -> _Selection:
    if overlay.masks or overlay.boxes:
        raise InputError(
            f"{'--masks' if overlay.masks else '--boxes'} is for .rec files, and {shards.name} is "
            "a tar. Leave it out."
        )
    dataset: Any = shards.dataset(flag=-1, exif=overlay.exif, strict=strict)
    rows = [_row_of(dataset, key, shards.name) for key in keys]
    rows = rows or spread(len(dataset), count).tolist()
    if not rows:
        raise InputError(f"{shards.name} holds no samples. See its files with: tar -tf")
    places = map(dataset._pipeline.source.files.place, rows)
    images = [Shown(row, f"key {place.key}") for row, place in enumerate(places)]
    dataset = dataset.sample(rows)

    def label_of(shown: Shown) -> str:
        return f"label {shown.fields[CLASS_FIELD]}" if CLASS_FIELD in shown.fields else ""

    images = _with_fields(images, dataset, note)
    return _Selection(dataset, images, lambda picture, label, scale: "", label_of=label_of)


def show(
    subject: Subject | ShardSet,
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
    has_pairs = isinstance(subject, Subject) and subject.is_verification_set
    if isinstance(subject, ShardSet):
        selection = _select_samples(subject, count, keys, overlay, not lenient, note)
    elif has_pairs:
        selection = _select_pairs(subject, count, keys, overlay, not lenient)
    else:
        selection = _select_records(subject, count, keys, overlay, not lenient, note)
    lines = 2 + any(shown.source for shown in selection.images)
    tiles = [_tile(selection, shown, lines, note) for shown in selection.images]
    across = min(len(tiles), math.ceil(math.sqrt(2 * len(tiles))))
    if has_pairs:
        across += across % 2  # a pair stays on one line
    with staged(out) as folder:
        (folder / out.name).write_bytes(encoded(grid(tiles, across), out.suffix))
    return selection.images
