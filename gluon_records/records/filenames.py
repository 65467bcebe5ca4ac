"""The files that records were packed from. docs/reference/file-formats.md has the format."""

from __future__ import annotations

import contextlib
import json
import warnings
import zlib
from collections.abc import Iterator, Sequence
from typing import BinaryIO, Callable, Optional

import numpy as np

from ..base.types import Array, FilePath
from ..errors import BadRecordError, Place, RecordError
from ..storage.interface import StoredFile
from .checks import spread
from .framing import read_record, record_end
from .index import Index
from .listed_names import ListedNames, UnusableNames
from .sidecars import first_bytes, sidecar_path, sidecar_suffix
from .stems import digest

Names = list[Optional[str]]

_FORMAT, _SUFFIX, _VERSION = "gluon_records files", ".files.jsonl", 1
_MAGIC = json.dumps({"format": _FORMAT})[:-1].encode()
_SAMPLES, _SAMPLE_SIZE = 16, 1 << 12
_WINDOW, _CHUNK = 1 << 16, 1 << 20  # no line is as long as a window
_FIRST_LINE = 1 << 10
_FEW = 16
_LARGEST_LIST_FOR_ERRORS = 1 << 27


def names_path(rec_path: FilePath) -> str:
    return sidecar_path(rec_path, _SUFFIX)


def _was_ours(start: bytes) -> bool:
    """Whether a file that starts so is ours, even if it is cut short or empty."""
    return _MAGIC.startswith(start[: len(_MAGIC)])


def is_ours(path: FilePath) -> bool:
    start = first_bytes(path, len(_MAGIC))
    return start is not None and _was_ours(start)


def kept_names_beside(file: StoredFile) -> StoredFile | None:
    """NAME.files.jsonl, if there is one of ours."""
    stored = file.beside(sidecar_suffix(file.path, _SUFFIX))
    return stored if stored and _was_ours(stored.read(0, len(_MAGIC))) else None


def described_size(stored: StoredFile) -> int | None:
    """The size of the .rec file that a NAME.files.jsonl was written for. None if it is damaged."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return int(json.loads(stored.read(0, _FIRST_LINE).partition(b"\n")[0])["rec_size"])
    return None


def kept_digest(file: StoredFile) -> int | None:
    """The `digest` of all its names, if that was kept and plainly belongs to the file."""
    if not (stored := kept_names_beside(file)):
        return None
    with contextlib.suppress(ValueError, LookupError, TypeError, BadRecordError):
        header = json.loads(stored.read(0, _FIRST_LINE).partition(b"\n")[0])
        kept, samples = header["stems"], header["samples"]
        if file.storage.is_remote:  # opening has fetched the first record's start
            samples = samples[:1]
        fits = all(_sample(file, abs(offset)) == checksum for offset, checksum in samples)
        if fits and header["rec_size"] == file.size:
            return kept
    return None


def _sample(file: StoredFile, offset: int) -> int:
    return zlib.crc32(read_record(file, offset, limit=_SAMPLE_SIZE).payload)


def write_names(
    out: BinaryIO, file: StoredFile, offsets: Sequence[int], names: Sequence[str | None]
) -> None:
    """Write NAME.files.jsonl for the finished `file`. `offsets` are all its records, in order."""
    sampled = [offsets[row] for row in spread(len(offsets), _SAMPLES)]
    header = {"format": _FORMAT, "version": _VERSION, "rec_size": file.size}
    if len(names) > 1:  # nothing is left of a single name
        header["stems"] = digest(names)
    samples = [[offset, _sample(file, offset)] for offset in sampled]
    out.write(json.dumps({**header, "samples": samples}).encode() + b"\n")
    for offset, name in zip(offsets, names):
        line = f"[{offset}, {json.dumps(name, ensure_ascii=False)}]\n"
        out.write(line.encode(errors="backslashreplace"))


def _parsed(lines: bytes) -> tuple[Array, Names]:
    try:
        pairs = json.loads(b"[%s]" % lines.strip().replace(b"\n", b","))
        offsets, names = np.array([at for at, _ in pairs], np.int64), [name for _, name in pairs]
        if (np.diff(offsets) > 0).all() and set(map(type, names)) <= {str, type(None)}:
            return offsets, names
    except (ValueError, TypeError, OverflowError, RecursionError):
        pass
    raise UnusableNames("is damaged")


class _KeptNames:
    """Lines are in the order of their offsets, so one is found without reading the others."""

    def __init__(self, stored: StoredFile, file: StoredFile, index: Index) -> None:
        self.stored, self._offsets = stored, index.offsets
        first = stored.read(0, _WINDOW).partition(b"\n")[0]
        self._start = len(first) + 1
        try:
            header = json.loads(first)
            if header["version"] != _VERSION:
                raise UnusableNames("was written by a newer gluon_records")
            size = int(header["rec_size"])
            samples = [(abs(int(offset)), checksum) for offset, checksum in header["samples"]]
            last = samples[-1][0]
        except (ValueError, LookupError, TypeError):
            raise UnusableNames("is damaged") from None
        if size > file.size and file.is_appended:
            size, samples = file.size, [sample for sample in samples if sample[0] < file.size]
        self._check_samples(file, size, samples)
        tail = stored.read(max(0, stored.size - _WINDOW), _WINDOW).rstrip().rpartition(b"\n")[2]
        if not tail.startswith(b"[%d," % last) or not tail.endswith(b"]"):
            raise UnusableNames("is cut short")

    def _check_samples(self, file: StoredFile, size: int, samples: list[tuple[int, int]]) -> None:
        """Refuse another file's names. Allow for damage, since its messages need the names."""
        same = 0
        self.differing: list[int] = []  # the offsets of the sampled records that do not match
        for offset, checksum in samples:
            with contextlib.suppress(BadRecordError):
                if _sample(file, offset) == checksum:
                    same += 1
                else:
                    self.differing.append(offset)
        if file.size < size and not self.differing and self._is_cut(file):
            if not same:
                raise UnusableNames(f"describes {size:,} bytes, and too few are left to compare")
        elif file.size != size or 2 * same < len(samples):
            raise UnusableNames("describes other records")

    def _is_cut(self, file: StoredFile) -> bool:
        """Tell a cut file from one that was rewritten shorter, which ends where its index does."""
        try:
            return record_end(file, int(self._offsets.max(initial=0))) < file.size
        except BadRecordError:
            return True

    def _near(self, offset: int) -> bytes:
        """Some whole lines, among which is that of `offset` if it has one."""
        low, high = self._start, self.stored.size  # that line starts between these
        while high - low > _WINDOW:
            middle = (low + high) // 2
            skipped, _, rest = self.stored.read(middle, _WINDOW).partition(b"\n")
            found = _parsed(rest.partition(b"\n")[0])[0]
            if len(found) and found[0] <= offset:
                low = middle + len(skipped) + 1
            else:
                high = middle
        lines = self.stored.read(low, 2 * _WINDOW)
        return lines if low + len(lines) == self.stored.size else lines.rpartition(b"\n")[0]

    def _everything(self) -> Iterator[bytes]:
        rest = b""
        for at in range(self._start, self.stored.size, _CHUNK):
            lines, _, rest = (rest + self.stored.read(at, _CHUNK)).rpartition(b"\n")
            yield lines
        yield rest

    def of(self, rows: Array) -> Names:
        if not len(rows):
            return []
        wanted, places = np.unique(self._offsets[rows], return_inverse=True)
        found = np.full(len(wanted), None, object)
        for lines in (
            map(self._near, wanted.tolist()) if len(wanted) <= _FEW else self._everything()
        ):
            offsets, names = _parsed(lines)
            slots = wanted[:-1].searchsorted(offsets)
            for line in np.flatnonzero(wanted[slots] == offsets).tolist():
                found[slots[line]] = names[line]
        return found[places].tolist()


class FileNames:
    """The source files of one .rec's records, read on demand from NAME.files.jsonl or NAME.lst."""

    def __init__(self, file: StoredFile, index: Index) -> None:
        self._file, self._index = file, index
        self._readers: dict[str, _KeptNames | ListedNames | UnusableNames | None] = {}

    def _open(self, suffix: str, stored: StoredFile) -> _KeptNames | ListedNames | None:
        if suffix == ".lst":
            return ListedNames(stored, self._file, self._index)
        ours = _was_ours(stored.read(0, len(_MAGIC)))
        return _KeptNames(stored, self._file, self._index) if ours else None

    def _look_up(
        self, rows: Array, largest_list: float, quickly: bool = False
    ) -> tuple[Names | None, str]:
        """The names, or else why a file that might have given them does not."""
        try:
            return self._read(rows, largest_list, quickly)
        except RecordError:
            if not self._file.is_appended:
                raise
        self._readers.clear()  # the writer has replaced their file
        return self._read(rows, largest_list, quickly)

    def _read(self, rows: Array, largest_list: float, quickly: bool) -> tuple[Names | None, str]:
        problem = ""
        for suffix in (sidecar_suffix(self._file.path, _SUFFIX), ".lst"):
            try:
                if suffix not in self._readers:
                    stored = self._file.beside(suffix)
                    if stored and suffix == ".lst" and stored.size > largest_list:
                        continue
                    self._readers[suffix] = stored and self._open(suffix, stored)
                if isinstance(reader := self._readers[suffix], UnusableNames):
                    raise UnusableNames(*reader.args)
                if reader:
                    if quickly and isinstance(reader, ListedNames):
                        names = reader.as_listed(rows)
                    else:
                        names = reader.of(rows)
                    reader.stored.check_unchanged()
                    self._file.check_unchanged()
                    return names, ""
            except UnusableNames as error:
                self._file.check_unchanged()
                if isinstance(reader := self._readers.get(suffix), _KeptNames):
                    reader.stored.check_unchanged()
                self._readers[suffix] = UnusableNames(*error.args)
                problem = problem or f"the {suffix} beside it {error}"
        return None, problem

    def of(self, rows: Array, quickly: bool = False) -> Names | None:
        """Each row's name. None if none were kept, or, with a warning, if they do not fit.

        `quickly` compares a .lst with only a sample of the records, and never warns.
        """
        names, problem = self._look_up(rows, np.inf, quickly)
        if problem and not quickly:
            warnings.warn(
                f"{self._file.path} has no file names, because {problem}. Put back the one that "
                "belongs to it, or pack the images again.",
                stacklevel=2,
            )
        return names

    def problem_of_kept(self, is_intact: Callable[[int], bool]) -> str | None:
        """Why NAME.files.jsonl cannot be believed. `is_intact` tells if a row is as it was written.

        A few records may differ from those that it describes, but only through damage.
        """
        self._look_up(np.empty(0, np.int64), 0)
        reader = self._readers.get(sidecar_suffix(self._file.path, _SUFFIX))
        if isinstance(reader, _KeptNames):
            rows = np.flatnonzero(np.isin(self._index.offsets, reader.differing))
            return "describes other records" if any(map(is_intact, rows.tolist())) else None
        return str(reader) if isinstance(reader, UnusableNames) else None

    def place(self, row: int) -> Place:
        """A record's place for a message. Its name is left out if that is slow or fails to read."""
        place = Place(self._file.path, self._index.key(row), int(self._index.offsets[row]))
        with contextlib.suppress(RecordError, OSError):
            names = self._look_up(np.array([row]), _LARGEST_LIST_FOR_ERRORS)[0]
            if names and names[0] is not None:
                place = _NamedPlace(*place)
                place.source = names[0]
        return place


def named(error: BadRecordError, place: Place) -> BadRecordError:
    """Add the source file's name to an error that gives only the record's key and offset."""
    error.args = (str(error).replace(str(Place(*place)), str(place), 1),)
    return error


class _NamedPlace(Place):
    source: str

    def __str__(self) -> str:
        return f"{super().__str__()[:-1]}, from {self.source!r})"


def gathered(
    names_of: Callable[[int], FileNames], files: Array, rows: Array, quickly: bool = False
) -> Names | None:
    """The name of row `rows[i]` of file `files[i]`, for each i. None if no file has names."""
    found, known = np.full(len(rows), None, object), False
    order = np.argsort(files, kind="stable")
    numbers, starts = np.unique(files[order], return_index=True)
    for number, slots in zip(numbers.tolist() or [0], np.split(order, starts[1:])):
        if (names := names_of(number).of(rows[slots], quickly)) is not None:
            found[slots], known = names, True
    return found.tolist() if known else None
