"""Taking a file apart into images and a list that packs back to the same records."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..convert import classes
from ..convert.lists import jsonl
from ..convert.lists.entries import Entry, Label
from ..convert.staging import staged, staging_folder
from ..convert.work import ordered_map, progress
from ..errors import BadRecordError, InputError, RecordError
from ..images.formats import ImageError, describe
from ..records.annotation import Annotation
from ..records.checksums import CHANGED, matches, required_sums
from ..records.class_names import columns_beside
from ..records.fields import FieldsError, fields_in, size_of_fields, split_fields
from ..records.header import unpack
from ..records.index import Index
from ..records.index_watch import check_everywhere
from ..records.reader import open_index, read_row
from ..records.salvage import problem_of
from ..records.sum_file import SumTable
from ..sources.rec.layouts import check_headers
from ..sources.rec.sample_tests import is_good_record
from ..storage.interface import StoredFile
from .subject import Subject
from .survey import Finding, with_sources

_EXTENSIONS = {
    "JPEG": ".jpg",
    "PNG": ".png",
    "WebP": ".webp",
    "BMP": ".bmp",
    "TIFF": ".tif",
    "GIF": ".gif",
    "EXR": ".exr",
    "NPY": ".npy",
}
_RESERVED = re.compile(r"(con|prn|aux|nul|(com|lpt)[\d¹²³]|list) *(\..*)?", re.IGNORECASE)
_RUN = 64


class ExtractResult(NamedTuple):
    list_path: Path
    images: int
    bad: list[Finding]
    without_fields: list[Finding]  # those that were extracted, but whose fields are unusable


class _LostFields(Finding):
    """Of a record whose image and label are extracted all the same."""


def _safe(text: str) -> str:
    """One harmless path component, which no shell or spreadsheet takes for more than a name."""
    short = text.encode(errors="replace")[:120].decode(errors="ignore")
    name = re.sub(r"[^\w .-]|^[ .-]|[ .]$", "_", short)
    return f"_{name}" if not name or _RESERVED.fullmatch(name) else name


def _class_folders(names: list[str]) -> list[str]:
    folders = list(map(_safe, names))
    if len({folder.casefold() for folder in folders}) < len(folders):
        return [f"{number}_{folder}" for number, folder in enumerate(folders)]
    return folders


def _file_name(row: int, entry: Entry, image: bytes, folders: list[str]) -> str:
    folder, label = "images", entry.label
    if isinstance(label, float) and label.is_integer() and 0 <= label < 2**31:
        folder = folders[int(label)] if label < len(folders) else str(int(label))
    try:
        description = describe(image)
    except ImageError:
        description = None
    # The row keeps apart the keys that become one name.
    stem = str(entry.key) if isinstance(entry.key, int) else f"{row}_{_safe(entry.key)}"
    return f"{folder}/{stem}{_EXTENSIONS[description.format] if description else '.bin'}"


def _usable_fields(data: bytes, id2: int) -> dict[str, Any]:
    fields = fields_in(data, id2)
    for value in fields.values():
        if isinstance(value, Annotation) and (problem := value.problem()):
            raise FieldsError(problem)
    return fields


def _extract_run(
    file: StoredFile,
    index: Index,
    sums: SumTable | None,
    out: Path,
    folders: list[str],
    rows: range,
) -> list[Entry | Finding]:
    results: list[Entry | Finding] = []
    for row in rows:
        key, offset = index.key(row), int(index.offsets[row])
        try:
            payload = read_row(file, index, row).payload
            if not matches(sums, offset, payload):
                results.append(Finding(key, offset, CHANGED))
                continue
            header, data = unpack(payload)
        except RecordError as error:
            if error.path and not isinstance(error, BadRecordError):
                raise
            problem = (
                problem_of(error) if isinstance(error, BadRecordError) else "has a damaged header"
            )
            results.append(Finding(key, offset, problem))
            continue
        label: Label = tuple(header.label.tolist()) if header.flag else header.label
        entry = Entry(key, label, None, ids=(header.id, header.id2))
        image, _ = split_fields(data, header.id2)
        if size_of_fields(header.id2):
            entry = entry._replace(ids=(header.id, 0))
            try:
                entry = entry._replace(fields=_usable_fields(data, header.id2))
            except FieldsError as error:
                results.append(_LostFields(key, offset, str(error)))
        if image:
            entry = entry._replace(name=_file_name(row, entry, image, folders))
            path = out / str(entry.name)
            path.parent.mkdir(exist_ok=True)
            with open(path, "xb") as target:
                target.write(image)
        results.append(entry)
    return results


def _fits_lst(entry: Entry) -> bool:
    single = isinstance(entry.label, tuple) and len(entry.label) == 1
    is_bare = entry.ids == (entry.key, 0) and entry.fields is None
    return entry.name is not None and is_bare and not single


def _lst_line(entry: Entry) -> str:
    # Large values in full, or they would read as integers that float32 cannot hold.
    labels = (
        f"{value:.1f}" if abs(value) >= 2**24 else np.format_float_positional(value, min_digits=6)
        for value in np.ravel(np.array(entry.label, np.float32))
    )
    return "\t".join([str(entry.key), *labels, str(entry.name)]) + "\n"


def extract(subject: Subject, out: Path, workers: int | None) -> ExtractResult:
    """The list appears last, so a folder that has one is complete."""
    staging = staging_folder(out / "list")  # which a killed run may have left
    if out.exists() and (not out.is_dir() or any(one != staging for one in out.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder. Choose a new one.")
    subject.require_records("extract")
    file = subject.file
    index = open_index(file, subject.index_name)
    check_headers(file, index)
    sums = required_sums(file, index.offsets)
    check_everywhere(file, index, sums, is_good_record, named=bool(subject.index_name))
    columns, total = columns_beside(file), len(index.offsets)
    folders = _class_folders(classes.class_names(columns))
    work = partial(_extract_run, file, index, sums, staging, folders)

    def results() -> Iterator[Entry | Finding]:
        runs = (range(start, min(start + _RUN, total)) for start in range(0, total, _RUN))
        with progress("extracting", total) as bar:
            for run in ordered_map(work, runs, workers):
                bar.update(len(run))
                yield from run

    images, plain = 0, True
    bad: list[Finding] = []
    lost: list[Finding] = []
    with staged(out / "list") as folder:
        lists = folder / "list.jsonl", folder / "list.lst"
        with open(lists[0], "wb") as full, open(lists[1], "wb") as lst:
            for result in results():
                if isinstance(result, Finding):
                    (lost if isinstance(result, _LostFields) else bad).append(result)
                    continue
                images += result.name is not None
                plain = plain and _fits_lst(result)
                full.write(jsonl.line_of(result).encode())
                lst.write(_lst_line(result).encode() if plain else b"")
        lists[not plain].unlink()
        if columns:
            classes.write_columns(classes.names_beside(lists[plain]), columns)
    bad, lost = with_sources(bad, file, index), with_sources(lost, file, index)
    return ExtractResult(out / lists[plain].name, images, bad, lost)
