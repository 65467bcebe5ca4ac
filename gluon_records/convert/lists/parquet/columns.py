"""Which column of some Parquet files is the image, which are labels, and which are fields."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ....base.image_folders import IMAGE_EXTS
from ....base.messages import Note, some
from ....errors import InputError
from ...classes import Column
from ..entries import NO_LABEL, ReadOptions
from ..field_names import chosen_columns, stored_names
from ..value_labels import holds_labels, label_titles
from .files import ParquetFile, arrow
from .values import changes, conversions, is_binary

_IMAGE_TITLES = {"image", "img", *(ext.lstrip(".") for ext in IMAGE_EXTS)}


def _kind(feature: Any) -> Any:
    return feature.get("_type") if isinstance(feature, dict) else None


def _may_hold_images(kind: Any) -> bool:
    """Whether it is bytes, or Hugging Face's struct of `bytes` and `path`, or of `bytes` alone."""
    if not arrow().types.is_struct(kind):
        return is_binary(kind)
    return {one.name for one in kind} in ({"bytes", "path"}, {"bytes"})


def image_title(file: ParquetFile, wanted: str | None) -> str:
    """Return the title of the images' column. `wanted` is --file-column."""
    possible = [title for title, kind in file.types.items() if _may_hold_images(kind)]
    if wanted is None:
        possible = [
            title
            for title in possible
            if _kind(file.features.get(title)) in (None, "Value", "Image")
        ]
    declared = [title for title in possible if _kind(file.features.get(title)) == "Image"]
    titled = [title for title in declared or possible if title.lower() in _IMAGE_TITLES]
    likely = [wanted] if wanted in possible else titled or declared or possible
    if len(likely) == 1 and wanted in (None, *possible):
        return str(likely[0])
    if not possible:
        raise InputError(
            f"{file.path} has no column with one image in each row, but {some(file.types, 20)}. "
            "If it lies beside a shard of img2dataset, pack that. If it lists URLs or paths, "
            "fetch the images, and save the list as a CSV."
        )
    problem = f"has no images in {wanted!r}" if wanted else "has several columns of images"
    raise InputError(f"{file.path} {problem}. Choose among {some(possible)} with --file-column.")


def _class_names(file: ParquetFile, title: str) -> list[str] | None:
    feature: Any = file.features.get(title)
    names = feature.get("names") if _kind(feature) == "ClassLabel" else None
    return list(map(str, names)) if isinstance(names, list) and names else None


def _titles(files: Sequence[ParquetFile]) -> list[str]:
    return list(dict.fromkeys(title for file in files for title in file.types))


def _is_small(files: Sequence[ParquetFile], title: str) -> bool:
    """Whether it has one number or word in each row, and so can be read whole."""
    kinds = (file.types[title] for file in files if title in file.types)
    return not any(kind.num_fields or any(conversions(kind)) for kind in kinds)


def _chosen_labels(source: Path, files: Sequence[ParquetFile], reading: ReadOptions) -> list[str]:
    titles = _titles(files)
    if reading.label_columns:
        chosen = chosen_columns(source, titles, reading.label_columns, "--label-columns")
        if unfit := [title for title in chosen if not _is_small(files, title)]:
            raise InputError(
                f"--label-columns {unfit[0]}: {source} has neither one number nor one name in "
                "each row of that column. Leave it out, and it becomes a stored field."
            )
        return chosen
    free = [one for one in titles if one not in (reading.fields or ()) and _is_small(files, one)]
    for title in label_titles(free):
        if holds_labels([one for file in files for one in file.values(title)]):
            free = [title, *(other for other in free if other != title)]
            return [one for one in free if one == title or _has_classes(files, one)]
    return [title for title in free if _has_classes(files, title)]


def _has_classes(files: Sequence[ParquetFile], title: str) -> bool:
    return any(_class_names(file, title) for file in files)


def _check_numbers(file: ParquetFile, title: str, values: list[Any], count: int) -> None:
    valid = {None, NO_LABEL, *range(count)}
    for row, value in enumerate(values):
        if value not in valid:
            raise InputError(
                f"{file.path} row {row:,} has {value!r} as its {title!r}, which has {count:,} "
                f"classes. Correct it, or keep the column as a field with --fields {title}."
            )


def _label_column(files: Sequence[ParquetFile], title: str) -> tuple[Column, list[Any]]:
    first = next((file for file in files if _class_names(file, title)), None)
    classes = _class_names(first, title) if first else None
    values: list[Any] = []
    for file in files:
        own = file.values(title)
        if first and _class_names(file, title) not in (None, classes):
            raise InputError(
                f"{first.path} and {file.path} have different class names in {title!r}. Pack each "
                "by itself, and give the second the classes of the first with --classes."
            )
        if classes:
            _check_numbers(file, title, own, len(classes))
        values += own
    return Column(title, classes), values


def label_columns(
    source: Path, files: Sequence[ParquetFile], reading: ReadOptions
) -> tuple[list[Column], list[list[Any]]]:
    """Return the labels' titles with any class names, and their values in all the files."""
    pairs = [_label_column(files, title) for title in _chosen_labels(source, files, reading)]
    return [column for column, _ in pairs], [values for _, values in pairs]


def _inner_classes(feature: Any) -> Iterator[list[Any]]:
    """The names of each ClassLabel, at any depth."""
    if _kind(feature) == "ClassLabel":
        yield feature.get("names") or []
    elif isinstance(feature, (dict, list)):
        for child in feature.values() if isinstance(feature, dict) else feature:
            yield from _inner_classes(child)


def field_names(
    source: Path, files: Sequence[ParquetFile], used: set[str], reading: ReadOptions, note: Note
) -> dict[str, str]:
    """Return the stored field's name for each title. `used` are the image's and the labels'."""
    titles = chosen_columns(source, _titles(files), reading.fields)
    titles = titles if reading.fields else [title for title in titles if title not in used]
    for title in titles:
        file = next(file for file in files if title in file.types)
        if changed := changes(file.types[title]):
            note(f"Column {title!r} is stored with its {' and '.join(changed)}; see --fields.")
        for names in _inner_classes(file.features.get(title)):
            note(
                f"Column {title!r} is stored with its class numbers. Their names, {some(names)}, "
                f"are only in {file.path}."
            )
    return stored_names(source, titles, note)
