"""The records that one writer adds to a .rec file, and the files that describe them."""

from __future__ import annotations

import io
import os
import warnings
from array import array
from contextlib import ExitStack
from pathlib import Path

from ...records import filenames, sum_file
from ...records.framing import frame
from ...records.writer import write_all
from ...storage.interface import StoredFile
from .earlier import Earlier, index_lines


def _is_free(path: Path, is_ours: bool, contents: str) -> bool:
    if is_ours or not os.path.lexists(path):
        return True
    warnings.warn(
        f"{path} is not ours and is left alone, so the records get no {contents}. To get them, "
        "rename that file first.",
        stacklevel=2,
    )
    return False


class NewRecords:
    """Writes the index, the checksums and the file names of `rec` into the workspace `folder`.

    They cover the `earlier` records, if there are any, and then those that are added. Nothing waits
    in a buffer between calls, which a forked child would write a second time.
    """

    def __init__(self, stack: ExitStack, rec: Path, folder: Path, earlier: Earlier | None) -> None:
        self._rec, self._folder = rec, folder
        self.end = earlier.file.size if earlier else 0
        self._first_key = earlier.next_key() if earlier else 0
        self._offsets = array("q")
        self._names: list[str | None] = []
        self._earlier_index = earlier.index_text() if earlier else b""
        self._earlier_names = earlier.names() if earlier else None
        sums, names = Path(sum_file.sum_path(rec)), Path(filenames.names_path(rec))
        has_names = _is_free(names, filenames.is_ours(names), "file names")
        self._names_path = folder / names.name if has_names else None
        self._sums: sum_file.SumWriter | None = None
        # Checksums for only the new records of a file would make the others count as changed.
        has_sums = earlier.sums if earlier else _is_free(sums, sum_file.is_ours(sums), "checksums")
        if has_sums:
            self._sum_stream = stack.enter_context(open(folder / sums.name, "wb"))  # noqa: SIM115
            self._sums = sum_file.SumWriter(self._sum_stream)
            if earlier and earlier.sums:
                self._sums.begin_with(earlier.sums)
            self._sum_stream.flush()

    def __len__(self) -> int:
        return len(self._offsets)

    @property
    def next_key(self) -> int:
        return self._first_key + len(self)

    def write(self, out: io.FileIO, payload: bytes, source: str | None, skip: int = 0) -> None:
        """Write a record, without its first `skip` bytes, at the position of `out`."""
        record = frame(payload)
        write_all(out, record[skip:])
        if self._sums:
            self._sums.add(self.end, payload)
            self._sum_stream.flush()
        self._offsets.append(self.end)
        self._names.append(source)
        self.end += len(record)

    def finish(self, whole: StoredFile) -> list[Path]:
        """Complete the files, and return them with the index last. `whole` has all the records."""
        made = []
        if self._sums:
            self._sums.finish(self.end)
            self._sum_stream.close()
            made.append(Path(self._sum_stream.name))
        offsets, names = self._offsets.tolist(), self._names
        index = self._folder / self._rec.with_suffix(".idx").name
        keys = range(self._first_key, self.next_key)
        index.write_bytes(self._earlier_index + index_lines(keys, offsets))
        if self._earlier_names:
            offsets = self._earlier_names[0].tolist() + offsets
            names = self._earlier_names[1] + names
        if self._names_path:
            with open(self._names_path, "wb") as out:
                filenames.write_names(out, whole, offsets, names)
            made.append(self._names_path)
        return [*made, index]
