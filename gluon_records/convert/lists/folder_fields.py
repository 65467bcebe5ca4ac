"""The stored fields of a folder's images, from the metadata and the captions among them."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...base.messages import Note, counted, some
from ...errors import InputError
from ...images.formats import ImageError
from . import captions
from .entries import Listing, ReadOptions
from .field_names import chosen_columns, stored_names, wants_none
from .finder import Finder, NotFound, folded
from .metadata import Described, is_metadata, metadata_rows

_Rows = dict[str, list[dict[str, Any]]]  # by image


def files_with_fields(images: Sequence[str], paths: Sequence[str]) -> set[str]:
    """Return those of a folder's `paths` that `with_fields` reads, or remarks on."""
    return {*filter(is_metadata, paths), *captions.caption_files(images, paths).values()}


def check_text_options(source: Path, paths: Sequence[str], reading: ReadOptions) -> None:
    """Raises for a flag that is about files which the folder does not have."""
    has_csv = any(is_metadata(path) and path.lower().endswith(".csv") for path in paths)
    has_text = any(is_metadata(path) or path.lower().endswith(captions.SUFFIX) for path in paths)
    # The names in an archive and a file of classes have an encoding too.
    has_text = has_text or source.is_file() or bool(reading.classes)
    needs = {"names": has_csv, "delimiter": has_csv, "decimal": has_csv, "text_encoding": has_text}
    for option, is_there in needs.items():
        if getattr(reading, option) and not is_there:
            kind = "a folder" if source.is_dir() else "an archive"
            flag = option.replace("_", "-")
            raise InputError(f"--{flag} means nothing for {kind} of images alone. Leave it out.")


def _rows_of(
    source: Path, file: str, finder: Finder, reading: ReadOptions, note: Note
) -> list[Described]:
    """A file of this name may be meant for anything, so it stops only a run with --fields."""
    path = source / finder.inside / file
    try:
        return metadata_rows(path, finder.read(finder.find(file)), reading, note)
    except (InputError, OSError, NotFound, ImageError) as error:
        problem = str(error) if isinstance(error, InputError) else f"{path} is unreadable: {error}."
        if reading.fields:
            raise InputError(problem) from None
        note(f"{problem} The values in that file are left out.")
        return []


def _described(
    listing: Listing, images: list[str], files: list[str], reading: ReadOptions, note: Note
) -> _Rows:
    exact, near = set(images), defaultdict(list)
    for image in images if files else ():
        near[folded(image)].append(image)
        near[folded(posixpath.splitext(image)[0])].append(image)
    rows: _Rows = defaultdict(list)
    for file in files:
        strays = []
        for row in _rows_of(listing.source, file, listing.finder, reading, note):
            path = posixpath.join(posixpath.dirname(file), row.name)
            typed = posixpath.join(posixpath.dirname(file), row.name.strip().replace("\\", "/"))
            found = [path] if path in exact else near.get(folded(posixpath.normpath(typed)), [])
            if len(found) != 1:
                strays.append(row)
            elif row.values not in rows[found[0]]:
                rows[found[0]].append(row.values)
        if strays:
            note(
                f"Left out {counted(len(strays), 'row')} of {file} without an image in "
                f"{listing.source}: {some(row.name for row in strays)}, from line "
                f"{strays[0].line:,}."
            )
    return rows


def _metadata_columns(source: Path, rows: _Rows, note: Note) -> dict[str, dict[str, Any]]:
    """Each column's value by image. Where an image has several rows, all values are lists."""
    columns: dict[str, dict[str, Any]] = defaultdict(dict)
    for image, own_rows in rows.items():
        for row in own_rows:
            for title, value in row.items():
                columns[title].setdefault(image, []).append(value)
    listed = [title for title in columns if max(map(len, columns[title].values())) > 1]
    if listed:
        note(f"Images of {source} have several rows, so each gets a list as its {some(listed)}.")
    for title in columns.keys() - set(listed):
        columns[title] = {image: values[0] for image, values in columns[title].items()}
    if "label" in columns:
        note(f"The labels of {source} are its folders. For the column 'label', pack the metadata.")
    return dict(columns)


def _remark_on_gaps(images: list[str], having: dict[str, Any], what: str, note: Note) -> None:
    if having and (bare := [image for image in images if image not in having]):
        note(f"{counted(len(bare), 'image has', 'images have')} no {what}: {some(bare, 3)}.")


def with_fields(
    listing: Listing, paths: Sequence[str], reading: ReadOptions, note: Note
) -> Listing:
    """Return the listing with its images' fields. `paths` are all the files of the folder."""
    if wants_none(reading.fields):
        return listing
    source, images = listing.source, [str(entry.name) for entry in listing.entries]
    rows = _described(listing, images, list(filter(is_metadata, paths)), reading, note)
    _remark_on_gaps(images, rows, "row in the metadata", note)
    columns = _metadata_columns(source, rows, note)
    title = captions.FIELD
    while title in columns:
        title += "_"
    if reading.fields is None or title in reading.fields:
        files = captions.caption_files(images, paths)
        if texts := captions.read_captions(source, files, listing.finder, reading, note):
            _remark_on_gaps(images, texts, f"{title} in a .txt file", note)
            columns[title] = texts
    names = stored_names(source, chosen_columns(source, list(columns), reading.fields), note)
    if not names:
        return listing
    entries = [
        entry._replace(fields={name: columns[title].get(image) for title, name in names.items()})
        for entry, image in zip(listing.entries, images)
    ]
    return listing._replace(entries=entries)
