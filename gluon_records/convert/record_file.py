"""One .rec file that is being packed, with the files that go beside it."""

from __future__ import annotations

import os
from array import array
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO

from ..base.messages import Note
from ..errors import Key
from ..records.filenames import names_path, write_names
from ..records.sum_file import SumWriter, sum_path
from ..records.writer import Writer, own_sidecars
from ..storage import open_file


class RecordFile:
    """Written at `path`, to be moved to `home`. `stack` closes its files."""

    def __init__(
        self, stack: ExitStack, path: Path, home: Path, sidecars: bool, note: Note
    ) -> None:
        def sidecar(name: str, contents: str) -> BinaryIO | None:
            final = home / Path(name).name
            if os.path.lexists(final) and final not in map(Path, own_sidecars(home / path.name)):
                note(
                    f"{final} is not ours and was left alone, so {path.name} gets no {contents}. "
                    "To get them, rename that file and pack again."
                )
                return None
            return stack.enter_context(open(name, "wb"))

        self._path = path
        self._writer = stack.enter_context(
            closing(Writer(str(path), str(path.with_suffix(".idx"))))
        )
        sums = sidecar(sum_path(path), "checksums") if sidecars else None
        self._sums = SumWriter(sums) if sums else None
        self._names_file = sidecar(names_path(path), "file names") if sidecars else None
        self._offsets = array("q")
        self._names: list[str | None] = []

    def write(self, payload: bytes, key: Key, source: str | None) -> None:
        self._offsets.append(self._writer.write(payload, key))
        self._names.append(source)
        if self._sums:
            self._sums.add(self._offsets[-1], payload)

    def finish(self) -> int:
        """Returns the number of records."""
        if self._sums:
            self._sums.finish(self._writer.position)
        if self._names_file:
            write_names(self._names_file, open_file(self._path), self._offsets, self._names)
        return len(self._offsets)
