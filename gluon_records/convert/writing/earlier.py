"""What an append has to know of the dataset that it continues."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...base.shell import quoted
from ...base.text import read_bytes, verbatim_lines
from ...base.types import Array
from ...errors import BadRecordError, InputError, RecordError, file_error
from ...records.checks import spread
from ...records.checksums import open_sums
from ...records.fields import FieldsError, fields_in
from ...records.filenames import FileNames, Names
from ...records.framing import record_end
from ...records.header import unpack
from ...records.index import Index
from ...records.reader import open_index, read_row
from ...records.sum_file import SumTable, UnusableSums
from ...sources.rec.layouts import select_images
from ...storage import open_file
from ...storage.interface import StoredFile

_SAMPLE = 8


@dataclass(frozen=True)
class Earlier:
    """A .rec file without what an unfinished append has added to it, or to the files beside it."""

    file: StoredFile
    index: Index
    sums: SumTable | None

    @classmethod
    def at(cls, path: Path) -> Earlier:
        file = open_file(path)
        index = open_index(file, None)
        try:
            return cls(file, index, open_sums(file, index.offsets, thorough=True))
        except UnusableSums as problem:
            raise RecordError(str(problem), file.path) from None

    def check_can_be_continued(self) -> None:
        file, index = self.file, self.index
        if select_images("auto", file, index).others is not None:
            raise InputError(
                f"{file.path} has InsightFace's layout, whose header and identities would not "
                "cover new images. Write those to another file, and open the two together."
            )
        end = int(index.offsets.max())
        try:
            while end < file.size:
                end = record_end(file, end)
        except BadRecordError:
            pass
        if end != file.size or end % 4:
            raise file_error(
                file.path,
                "does not end with a whole record, so none can be appended",
                f"Copy it again. To see the damage: gluon-records verify {quoted(file.path)}",
            )

    def next_key(self) -> int:
        keys = self.index.keys
        if keys.dtype.kind == "i":
            return max(int(keys.max()) + 1, 0)
        numbers = [int(key) + 1 for key in keys.tolist() if key.isdecimal() and len(key) < 19]
        return max([len(keys), *numbers])

    def field_names(self) -> list[str]:
        """Return the names that all records have, from the first that can be read."""
        for row in spread(len(self.index.offsets), _SAMPLE).tolist():
            try:
                header, data = unpack(read_row(self.file, self.index, row).payload)
                return list(fields_in(data, header.id2))
            except (BadRecordError, FieldsError) as error:
                problem = error
        raise file_error(self.file.path, f"has damaged records: {problem}", "Copy it again.")

    def index_text(self) -> bytes:
        """Return the index's lines. Those of an .idx stay as they were written."""
        index = self.index
        if index.path is None:
            return index_lines(index.keys.tolist(), index.offsets.tolist())
        data = read_bytes(index.path)
        if data.isascii() and data.endswith(b"\n") and data.count(b"\n") == len(index.offsets):
            return data
        lines = [line.rstrip("\n") for line in verbatim_lines(data) if line.strip()]
        return "\n".join([*lines[: len(index.offsets)], ""]).encode(errors="surrogateescape")

    def names(self) -> tuple[Array, Names]:
        """Return the records' offsets in order, and the file that each was packed from."""
        offsets = np.unique(self.index.offsets)
        if self.sums:  # which also has the records that the index leaves out
            offsets = np.union1d(offsets, self.sums.offsets)
        is_whole = len(offsets) == len(self.index.offsets)
        index = self.index if is_whole else Index(offsets, offsets, None)
        rows = np.argsort(index.offsets, kind="stable")
        return offsets, FileNames(self.file, index).of(rows) or [None] * len(offsets)


def index_lines(keys: list[int] | range, offsets: list[int]) -> bytes:
    return "".join(map("{}\t{}\n".format, keys, offsets)).encode()
