"""Writing a new dataset. It lies in a hidden folder until it is whole."""

from __future__ import annotations

import contextlib
import io
import os
from contextlib import ExitStack
from pathlib import Path

from ...base.messages import some
from ...errors import InputError
from ...records.class_names import SHARD, Column
from ...records.writer import own_sidecars
from ...storage import open_file
from ..classes import names_beside, write_columns
from ..staging import empty, publish
from .class_file import is_shard, share
from .records import NewRecords


def _index_and_classes(rec: Path) -> list[Path]:
    return [rec.with_suffix(".idx"), *([] if is_shard(rec) else [names_beside(rec)])]


def _in_the_way(rec: Path) -> list[Path]:
    """The files that a new dataset would replace, and another dataset that has its class file."""
    paths = [rec, *_index_and_classes(rec)]
    if is_shard(rec):
        paths.append(rec.with_name(SHARD.sub("", rec.stem) + ".rec"))
    else:
        recs = (path for path in rec.parent.iterdir() if path.suffix == ".rec")
        paths += sorted(p for p in recs if is_shard(p) and SHARD.sub("", p.stem) == rec.stem)
    return list(filter(os.path.lexists, paths))


class Creation:
    """A new dataset at `rec`, which is written in the workspace `folder`."""

    field_names: list[str] | None = None  # the first record decides

    def __init__(self, stack: ExitStack, rec: Path, folder: Path) -> None:
        self._rec, self._folder = rec, folder
        self._is_publishing = False
        if (folder / rec.name).exists():  # a writer was killed, perhaps between two renames
            self._remove_forerunners()
        empty(folder)
        self._refuse_to_replace()
        self._out = stack.enter_context(io.FileIO(folder / rec.name, "w"))
        self.records = NewRecords(stack, rec, folder, None)

    def _refuse_to_replace(self) -> None:
        if found := _in_the_way(self._rec):
            adding = "Pass append=True to add to it, choose" if self._rec in found else "Choose"
            raise InputError(
                f"{self._rec} is not written, because a dataset of that name exists: "
                f"{some([path.name for path in found], 3)}. {adding} another name, or delete "
                "those files."
            )

    def _remove_forerunners(self) -> None:
        """Delete the files that were moved into place ahead of a .rec that never followed."""
        has_dataset = any(path.suffix == ".rec" for path in _in_the_way(self._rec))
        if not has_dataset:
            for path in [*_index_and_classes(self._rec), *map(Path, own_sidecars(self._rec))]:
                path.unlink(missing_ok=True)

    def write(self, payload: bytes, source: str | None) -> None:
        self.records.write(self._out, payload, source)

    def commit(self, columns: list[Column]) -> None:
        rec, folder = self._rec, self._folder
        if not len(self.records):
            raise InputError(f"{rec} was not written, because no record was added to it.")
        self._out.close()
        self.records.finish(open_file(folder / rec.name))
        self._refuse_to_replace()
        if columns and is_shard(rec):
            share(rec, columns)
        elif columns:
            write_columns(folder / names_beside(rec).name, columns)
        self._is_publishing = True
        publish(folder)

    def undo(self) -> None:
        if self._is_publishing:
            with contextlib.suppress(OSError):
                self._remove_forerunners()
