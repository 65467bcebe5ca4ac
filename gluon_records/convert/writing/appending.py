"""Adding records to a dataset, in such a way that it is either as it was, or has them all.

Each step is on the disk before the next begins:

1. The marker saves the old length of the .rec file.
2. `UNFINISHED` is written there, in place of the first new record's magic word. From now on,
   readers ignore all that follows it, and the entries for that in the files beside the .rec.
3. The records are written.
4. The files beside the .rec are replaced, each by one rename.
5. The magic word is written. This is the commit: the marker no longer counts.
6. The marker is deleted.

`undo_append` takes back steps 4 to 1, in that order, and can be repeated if it is itself killed.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from ...base.text import read_bytes
from ...errors import InputError, file_error
from ...records import class_names
from ...records.class_names import Column
from ...records.filenames import described_size, names_path
from ...records.framing import MAGIC_BYTES
from ...records.index import read_index
from ...records.sum_file import read_table, sum_path
from ...records.writer import own_sidecars, write_all
from ...storage import open_file
from ...storage.appends import history_path, history_until, stored_marker, unfinished_append
from ...storage.interface import Storage, StoredFile
from ...storage.marker import UNFINISHED, Marker, State, marker_path
from ..classes import names_beside, write_columns
from ..staging import bring_back, empty, replace, sync_folder
from .class_file import is_shard, stored_columns
from .earlier import Earlier
from .records import NewRecords

_LONGEST_HISTORY = 1000  # the appends that an open dataset can outlast
_NAMES_SUFFIX = ".files.jsonl"


class _AsCommitted(Storage):
    """The .rec file that is being appended to, as it will be read after the commit."""

    def __init__(self, out: io.FileIO, old_size: int, size: int) -> None:
        self.names, self.sizes = [str(out.name)], [size]
        self._out, self._old_size = out, old_size

    def read(self, file: int, offset: int, size: int) -> bytes:
        self._out.seek(offset)
        data = b""
        while len(data) < size and (more := self._out.read(size - len(data))):
            data += more
        if offset == self._old_size:
            return (MAGIC_BYTES + data[len(MAGIC_BYTES) :])[: len(data)]
        return data

    def check_unchanged(self, file: int) -> None:
        """Its writer holds the lock."""


def _state(rec: Path) -> State:
    status = rec.stat()
    return status.st_size, status.st_mtime_ns


def _beside(rec: Path, suffix: str) -> Path:
    return rec.with_name(rec.stem + suffix)


def _kept_beside(rec: Path) -> dict[str, str | None]:
    """Return `Marker.beside`: what could not be told later from the records' offsets."""
    suffixes = (".idx", _NAMES_SUFFIX)
    kept: dict[str, str | None] = {s: None for s in suffixes if not _beside(rec, s).exists()}
    if not is_shard(rec):
        path = names_beside(rec)
        kept[class_names.SUFFIX] = read_bytes(path).decode("latin-1") if path.exists() else None
    return kept


def _describe_more(rec: Path, size: int) -> bool:
    """Whether any file beside the .rec has entries for records from that byte on."""
    sums, names, index = sum_path(rec), names_path(rec), rec.with_suffix(".idx")
    own = own_sidecars(rec)
    if sums in own and (table := read_table(open_file(sums))) and table.rec_size > size:
        return True
    if names in own and (described_size(open_file(names)) or 0) > size:
        return True
    return index.exists() and bool((read_index(str(index), str(rec)).offsets >= size).any())


def _described_anew(rec: Path, folder: Path) -> list[Path]:
    """Write the files that go beside the .rec for its old records alone, and return them."""
    with ExitStack() as stack:
        earlier = Earlier.at(rec)
        return NewRecords(stack, rec, folder, earlier).finish(earlier.file)


def _restore_beside(rec: Path, folder: Path, marker: Marker) -> None:
    """Files that are as they were are not written, so that a full disk is no hindrance."""
    for path in (sum_path(rec), names_path(rec), rec.with_suffix(".idx"), names_beside(rec)):
        bring_back(Path(path))
    if _describe_more(rec, marker.size):
        for path in _described_anew(rec, folder):
            if path.name[len(rec.stem) :] not in marker.beside:
                replace(path, rec.with_name(path.name))
    for suffix in (".idx", _NAMES_SUFFIX, class_names.SUFFIX):
        if suffix not in marker.beside:
            continue
        path, text = _beside(rec, suffix), marker.beside[suffix]
        if text is None:
            path.unlink(missing_ok=True)
        elif not path.exists() or read_bytes(path) != text.encode("latin-1"):
            (folder / path.name).write_bytes(text.encode("latin-1"))
            replace(folder / path.name, path)
    sync_folder(rec.parent)


def undo_append(rec: Path, folder: Path) -> None:
    """Remove all traces of an append that has not been committed. `folder` is the workspace."""
    empty(folder)
    if marker := unfinished_append(str(rec)):
        _restore_beside(rec, folder, marker)
        with io.FileIO(rec, "r+") as out:
            out.truncate(marker.size)
            os.fsync(out.fileno())
        with contextlib.suppress(OSError):  # only its owner may. Open datasets compare the time
            os.utime(rec, ns=(rec.stat().st_atime_ns, marker.history[-1][1]))
        empty(folder)
    if stored_marker(str(rec)):
        os.unlink(marker_path(str(rec)))


def _refuse_links(rec: Path) -> None:
    """The file would grow under its other name too, where the index and checksums would not."""
    if rec.is_symlink():
        raise InputError(f"{rec} is a link. Append to {rec.resolve()}, or to a copy.")
    if rec.stat().st_nlink > 1:
        raise InputError(
            f"{rec} has other hard links, which an append would change too. Append to a copy, or "
            "write the new records to another file."
        )


class Append:
    """An append to the dataset at `rec`, whose workspace is `folder`."""

    def __init__(self, stack: ExitStack, rec: Path, folder: Path) -> None:
        self._rec, self._folder = rec, folder
        _refuse_links(rec)
        undo_append(rec, folder)
        self._marker_path = Path(marker_path(str(rec)))
        if os.path.lexists(self._marker_path):
            raise InputError(f"{self._marker_path} is not ours, and is in the way. Rename it.")
        earlier = Earlier.at(rec)
        earlier.check_can_be_continued()
        self.field_names: list[str] | None = earlier.field_names()
        self._columns = stored_columns(rec)
        self._out = stack.enter_context(io.FileIO(rec, "r+"))
        self.records = NewRecords(stack, rec, folder, earlier)
        history = history_until(str(rec), _state(rec))[-_LONGEST_HISTORY:]
        self._marker = Marker(earlier.file.size, _kept_beside(rec), history)
        self._is_marked = False

    def _put(self, data: bytes, path: Path) -> None:
        """Write a file that whoever may read the .rec may read too."""
        staged = self._folder / path.name
        staged.write_bytes(data)
        with contextlib.suppress(OSError):  # not every file system keeps modes
            shutil.copymode(self._rec, staged)
        replace(staged, path)

    def _write_at_old_end(self, word: bytes) -> None:
        self._out.seek(self._marker.size)
        write_all(self._out, word)
        os.fsync(self._out.fileno())

    def _mark(self) -> None:
        self._put(self._marker.encoded(), self._marker_path)
        sync_folder(self._rec.parent)
        self._write_at_old_end(UNFINISHED)
        self._is_marked = True

    def write(self, payload: bytes, source: str | None) -> None:
        if not self._is_marked:
            self._mark()
        skip = 0 if len(self.records) else len(UNFINISHED)
        self.records.write(self._out, payload, source, skip)

    def _check_alone(self) -> None:
        """A program that knows nothing of the lock may have written the file meanwhile."""
        ours, named = os.fstat(self._out.fileno()), self._rec.stat()
        is_same = os.path.samestat(ours, named) and ours.st_size == self.records.end
        if not is_same or not unfinished_append(str(self._rec)):
            problem = "was changed by another program during the append, which is given up"
            raise file_error(str(self._rec), problem, "Check it with gluon-records verify.")

    def commit(self, columns: list[Column]) -> None:
        rec, folder = self._rec, self._folder
        has_new_classes = columns != self._columns
        if not len(self.records):
            if has_new_classes:
                write_columns(folder / names_beside(rec).name, columns)
                replace(folder / names_beside(rec).name, names_beside(rec))
            return
        os.fsync(self._out.fileno())
        self._check_alone()
        whole = _AsCommitted(self._out, self._marker.size, self.records.end)
        made = self.records.finish(StoredFile(whole, 0))
        if has_new_classes:
            made.insert(0, folder / names_beside(rec).name)
            write_columns(made[0], columns)
        for path in made:
            replace(path, rec.with_name(path.name))
        sync_folder(rec.parent)
        self._write_magic_word()
        self._tidy_up()

    def _write_magic_word(self) -> None:
        try:
            self._write_at_old_end(MAGIC_BYTES)
        except OSError:  # the user is told that nothing was added, so that must be true
            self._write_at_old_end(UNFINISHED)
            raise

    def _tidy_up(self) -> None:
        """The records are in. What fails here costs no more than reopening an open dataset."""
        with contextlib.suppress(OSError):
            self._out.close()  # Windows may set the time of change only now
            history = [*self._marker.history, _state(self._rec)]
            self._put(json.dumps(history).encode(), Path(history_path(str(self._rec))))
        with contextlib.suppress(OSError):
            self._marker_path.unlink()

    def undo(self) -> None:
        undo_append(self._rec, self._folder)
