"""The files that ImageRecordIter's paths name, their records, and the labels of a list."""

from __future__ import annotations

import array
import os
import re
from functools import partial
from typing import Any

import numpy as np

from ...base.text import decode, read_bytes
from ...base.types import Array, ragged
from ...datasets.dataset import Dataset
from ...engine.pipeline import Pipeline
from ...errors import InputError
from ...fields.images import ImageField
from ...images.encoded import Decoding
from ...images.orientation import Turning
from ...records.catalog import Catalog
from ...records.file_order import AllRecords, ListedRecords
from ...records.framing import MAGIC_BYTES
from ...records.header import HEADER
from ...sources.rec.layouts import select_images
from ...sources.rec.source import RecordSource
from ...storage import open_file
from ...storage.logins import safe_to_pickle
from ...storage.urls import Url, checked_access, is_url
from .options import Options

_FLAGS = {1: 0, 3: 1, 4: -1}  # by the number of channels
_ID = re.compile(r'\s*"?([0-9]+)(?:\.0+)?"?( *[\t;,]| )')


def split_paths(given: Any) -> list[Any]:
    """A ";" separates paths, unless it is part of a file's name or of a URL."""
    if not isinstance(given, (str, bytes, os.PathLike)):
        return list(given)
    text = os.fsdecode(given)
    if "://" in text:  # not `is_url`, since a URL may follow a local path
        return re.split(r";(?=[\w:+]+://)", text)
    return [text] if os.path.exists(text) else [one for one in text.split(";") if one] or [text]


def _holds_records(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith("."):
        return False
    if entry.name.lower().endswith(".rec"):  # even if it is damaged, which must be reported
        return not entry.is_dir()
    if not entry.is_file():
        return False
    with open(entry, "rb") as file:
        return file.read(len(MAGIC_BYTES)) == MAGIC_BYTES


def record_files(given: Any) -> list[Any]:
    """A folder stands for the RecordIO files in it, in the order of their names."""
    files = []
    for path in split_paths(given):
        if is_url(path) or not os.path.isdir(path):
            files.append(path)
            continue
        with os.scandir(os.fsdecode(path)) as entries:
            found = sorted(entry.path for entry in entries if _holds_records(entry))
        if not found:
            raise FileNotFoundError(f"The folder {path} holds no .rec file. Check path_imgrec.")
        files += found
    return files


class Records(Dataset):
    """The images and stored labels of the iterator's files, as MXNet finds and decodes them."""

    def __init__(self, options: Options) -> None:
        self.paths = safe_to_pickle(record_files(options.path_imgrec))
        access = checked_access(**options.access)
        images, checksums = partial(select_images, "auto"), bool(options.checksums)
        if options.path_imgidx:
            indexes = split_paths(options.path_imgidx)
            self.catalog: Catalog = ListedRecords(
                self.paths, indexes, images, access, checksums=checksums
            )
        else:
            self.catalog = AllRecords(self.paths, images, access, checksums=checksums)
        flag = _FLAGS[options.data_shape[0]]
        decoding = Decoding(flag, Turning.NONE if flag < 0 else Turning.AS_RECORD_ITER)
        source = RecordSource(self.catalog, ImageField(decoding), "stored")
        self._pipeline = Pipeline.of(source, self._framework)

    def header_ids(self, rows: Array) -> Array:
        """Return the ids in those records' headers, which need not be their keys."""
        heads = self.catalog.read(rows, HEADER.size)
        if heads.errors:
            raise heads.errors[min(heads.errors)]
        starts = heads.starts.tolist()
        return np.array([HEADER.unpack_from(heads.block.data, at)[2] for at in starts], np.uint64)


def whole_file(located: str) -> bytes:
    if not isinstance(located, Url):
        return read_bytes(located)
    file = open_file(located)
    return file.read(0, file.size)


def _id_and_labels(line: str, width: int) -> tuple[int, list[float]]:
    """What follows the id separates the cells, so that an empty one does not shift the rest."""
    if not (start := _ID.match(line)):
        raise ValueError
    separator = start[2][-1].strip(" ") or None
    cells = line[start.end() :].rstrip().split(separator, width)[:width]
    if len(cells) < max(width, 1):
        raise ValueError
    return int(start[1]), [float(cell.strip(' "')) for cell in cells]


class ListedLabels:
    """The first `width` labels on each line of a .lst file, by the id that begins the line.

    With a width of -1 they are all but the last cell, which is the image's path.
    """

    def __init__(self, path: str, width: int) -> None:
        self._path, ids, labels = path, array.array("Q"), array.array("f")
        ends, wanted = [], f"label_width={width} labels" if width > 0 else "labels before its path"
        for number, line in enumerate(re.split(r"\r\n|\r|\n", decode(whole_file(path))[0]), 1):
            if not line.strip(" \t;,"):
                continue
            try:
                record_id, values = _id_and_labels(line, width)
                ids.append(record_id)
                labels.extend(values)
                ends.append(len(labels))
            except (ValueError, OverflowError):
                raise InputError(
                    f"{path}, line {number}: {line[:80]!r} does not begin with an id and "
                    f"{wanted}, written like 0 and 1.5. Mend or remove the line, or change "
                    "label_width."
                ) from None
        self._ids, firsts, counts = np.unique(
            np.array(ids, np.uint64), return_index=True, return_counts=True
        )
        if (counts > 1).any():
            raise InputError(
                f"{path} has the id {self._ids[counts.argmax()]} on several lines, so its label is "
                "ambiguous. Give each record an id of its own."
            )
        flat = np.array(labels, np.float32)
        by_line = flat.reshape(-1, width) if width > 0 else ragged(np.split(flat, ends)[:-1])
        self._labels = by_line[firsts]

    def of(self, ids: Array) -> Array:
        rows = self._ids.searchsorted(ids)
        known = rows < len(self._ids)
        known[known] = self._ids[rows[known]] == ids[known]
        if not known.all():
            raise InputError(
                f"{self._path} has no line for the record with the id {ids[known.argmin()]}. Give "
                "path_imglist the list that the records were packed from."
            )
        return self._labels[rows]
