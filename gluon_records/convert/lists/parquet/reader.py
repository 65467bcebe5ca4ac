"""Listing Parquet files by their labels, and reading their rows when those are packed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ....base.messages import Note
from ....errors import InputError
from ....images.formats import ImageError
from ...remedies import with_remedy
from ..containers import Container
from ..entries import Content, Entry, Listing, ReadOptions
from ..finder import NotFound
from ..parts import short_names
from ..value_labels import labels_of
from .columns import field_names, image_title, label_columns
from .files import ParquetFile
from .outside import read_inside
from .values import field_values

# Where img2dataset says why a row has no image.
_REASON = "error_message"


class _RowGroups(Container):
    def __init__(
        self,
        files: Sequence[ParquetFile],
        image: str,
        names: dict[str, str],
        root: Path | None,
        scratch: Path,
    ) -> None:
        sizes = [size for file in files for size in file.group_sizes]
        super().__init__(files[0].path.parent, sizes, scratch)
        self._groups = [(file, group) for file in files for group in range(len(file.group_sizes))]
        self._image, self._names, self._images_root = image, names, root

    def _load_part(self, part: int, entries: dict[int, Entry]) -> Iterator[Entry]:
        file, group = self._groups[part]
        start = 0
        for batch in file.batches(group, list(dict.fromkeys([self._image, *self._names]))):
            rows = [row for row in range(batch.num_rows) if start + row in entries]
            columns = self._columns(file, batch) if rows else {}
            for row in rows:
                fields = {name: values[row] for name, values in columns.items()}
                entry = entries[start + row]._replace(fields=fields or None)
                yield self._with_image(entry, batch.column(self._image)[row], file)
            start += batch.num_rows

    def _columns(self, file: ParquetFile, batch: Any) -> dict[str, list[Any]]:
        """Each field's values. Those of a column that this file lacks are None."""
        columns: dict[str, list[Any]] = {}
        for title, name in self._names.items():
            try:
                is_there = title in file.types
                columns[name] = (
                    field_values(batch.column(title)) if is_there else [None] * len(batch)
                )
            except (ValueError, OverflowError, NotImplementedError, RecursionError) as error:
                raise InputError(
                    f"{file.path} has a value in column {title!r} that cannot be read ({error}). "
                    "Correct it, or name the other columns with --fields."
                ) from None
        return columns

    def _with_image(self, entry: Entry, cell: Any, file: ParquetFile) -> Entry:
        try:
            value = cell.as_py()
            image, path = (
                (value["bytes"], value.get("path")) if isinstance(value, dict) else (value, None)
            )
            if image is None and path and isinstance(path, str):
                image = read_inside(path, self._images_root or file.path.parent)
        except (NotFound, ImageError) as error:
            return entry._replace(problem=with_remedy(error))
        except (OSError, UnicodeError) as error:
            return entry._replace(problem=f"has a path that cannot be read: {error}")
        if not image or not isinstance(image, bytes):
            reason = (entry.fields or {}).get(_REASON)
            return entry._replace(problem="has no image" + (f" ({reason})" if reason else ""))
        return entry._replace(content=Content(image, path if isinstance(path, str) else None))


def read_parquet(
    source: Path, paths: dict[str, list[Path]], reading: ReadOptions, note: Note, scratch: Path
) -> dict[str, Listing]:
    """Return the listing of each split. They share their classes and their fields."""
    if reading.root and not reading.root.is_dir():
        raise InputError(f"{reading.root} is not a folder. Name the one that holds the images.")
    splits = {split: list(map(ParquetFile, own)) for split, own in paths.items()}
    files = [file for own in splits.values() for file in own]
    image = image_title(files[0], reading.file_column)
    for file in files[1:]:
        image_title(file, image)
    own_columns, values = label_columns(source, files, reading)
    count = sum(sum(file.group_sizes) for file in files)
    columns, all_labels = labels_of(source, own_columns, values, count, reading, note)
    used = {image, *(column.name for column in own_columns)}
    names = field_names(source, files, used, reading, note)
    labels = iter(all_labels)
    short_name = dict(zip(files, short_names([file.path for file in files])))
    listings = {}
    for split, own in splits.items():
        places = (
            f"{short_name[file]} row {row}" for file in own for row in range(sum(file.group_sizes))
        )
        entries = [Entry(key, next(labels), place) for key, place in enumerate(places)]
        rows = _RowGroups(own, image, names, reading.root, scratch)
        listings[split] = Listing(source, entries, rows, columns, is_shown_upright=True)
    return listings
