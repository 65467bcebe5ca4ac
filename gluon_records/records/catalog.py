"""The records of one or more files, numbered from 0."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Callable, Optional, Union

import numpy as np

from ..base.caching import UnpickledCache, cached_property
from ..base.messages import counted
from ..base.shared_memory import SharedArray, starting_a_process
from ..base.types import Array, FilePath
from ..errors import BadRecordError, Place, file_error
from ..storage import open_storage
from ..storage.daemons import several_at_once
from ..storage.deferred import waits_for_a_login
from ..storage.interface import Storage, StoredFile, StoredFiles
from ..storage.urls import DEFAULT_ACCESS, Access, locate
from .checks import spread
from .checksums import RowChecksums, changed, contradict, required_sums
from .filenames import FileNames, gathered, kept_digest, named, names_path
from .framing import FRAME_SIZE, LENGTH_MASK, Frame, Record
from .header import HEADER
from .index import Index, ascends
from .index_watch import IndexWatch
from .left_out import SampleTest
from .payload import CheckedPayload, LazyPayload, pieces_of
from .reader import Probe, RecordBatch, head_sizes, open_index, read_records, read_row
from .sum_file import SumTable, crc32

Paths = Union[FilePath, Sequence[FilePath]]

# Gives the rows of a file's index that are samples. It has to be picklable.
Selector = Optional[Callable[[StoredFile, Index], Index]]

_OPENED_AT_ONCE = 16
_UNKNOWN_EXTENT = 1 << 12  # what is held at first of a record whose length the index does not tell
_LEAST_HELD = 256  # as much as the reading of a head takes, even of a smaller record
# The most bytes for a group of batches, which was sized from earlier and perhaps smaller records.
MOST_FETCHED = 96 << 20


class TooMuchToHold(Exception):
    """Fewer records have to be read at a time."""


def check_room(sizes: Array, divisible: bool) -> None:
    if divisible and sizes.sum() > MOST_FETCHED:
        raise TooMuchToHold


def _listed(paths: Paths, access: Access) -> list[str]:
    if isinstance(paths, (str, bytes, os.PathLike)):
        return [locate(paths, access)]
    if hasattr(paths, "transform"):
        raise TypeError("give the path of a .rec file, or a list of them, not a dataset")
    return [locate(path, access) for path in paths]


def _joined(columns: list[Array]) -> SharedArray:
    if len({column.dtype.kind for column in columns}) > 1:
        columns[:] = [column.astype(str) for column in columns]
    joined = columns[0] if len(columns) == 1 else np.concatenate(columns)
    columns.clear()  # keeps the peak of memory down
    return SharedArray(joined)


class Catalog:
    """The records of some .rec files. It never changes, so threads and forks share it as it is.

    A spawned process maps the index. Any other pickle holds absolute paths, and reads it again.

    With `is_sample`, an index that is found beside its file must list every record that passes
    that test. With `checksums=False`, no .sum is looked for.
    """

    _checksums: RowChecksums | None = None
    _watch = IndexWatch()  # of no file
    _unheld: Catalog | None = None  # the one that `holding` made this from

    def __init__(
        self,
        paths: Paths,
        indexes: Paths | None = None,
        select: Selector = None,
        access: Access = DEFAULT_ACCESS,
        *,
        checksums: bool = True,
        is_sample: SampleTest | None = None,
    ) -> None:
        rec_paths = _listed(paths, access)
        index_paths = None if indexes is None else _listed(indexes, access)
        if not rec_paths:
            raise ValueError("the list of .rec files is empty; check the pattern that made it")
        if index_paths is not None and len(index_paths) != len(rec_paths):
            raise ValueError(
                f"index= names {counted(len(index_paths), 'file')} for "
                f"{counted(len(rec_paths), '.rec file')}; give one for each, in the same order"
            )
        self._recipe = rec_paths, index_paths, select
        self.storage = open_storage(rec_paths)
        self._uses_sums, self._is_sample = checksums, is_sample
        self._watch = self._new_watch()
        keys, offsets, row_sums = [], [], RowChecksums()
        for index, sums in self._open_all(index_paths or [None] * len(rec_paths), select):
            row_sums.add(sums, index.offsets)
            keys.append(index.keys)
            offsets.append(index.offsets)
        del index, sums
        self._firsts = np.cumsum([0, *map(len, offsets)], dtype=np.int64)
        self._keys, self._offsets = _joined(keys), _joined(offsets)
        self._checksums = row_sums.joined()
        if self.keys.dtype.kind != "i":
            self._watch.swaps.clear()
        self._names = UnpickledCache()  # the `FileNames` of each file that has needed them
        if not self.storage.is_remote:
            # Read now, so that a fingerprint, and so a checkpoint, never needs the data.
            vars(self)["_samples"] = self._samples
            self.check_unchanged()

    def _new_watch(self) -> IndexWatch:
        return IndexWatch(self._is_sample)

    def _open_index(self, file: StoredFile, index_path: str | None) -> Index:
        return open_index(file, index_path)

    def _open_one(
        self, select: Selector, file: StoredFile, index_path: str | None
    ) -> tuple[Index, SumTable | None]:
        index = self._open_index(file, index_path)
        sums = required_sums(file, index.offsets) if self._uses_sums else None
        self._watch.open(file, index, sums, named=index_path is not None)
        index = select(file, index) if select else index
        self._watch.note_selection(file.number, index)
        return index, sums

    def _open_all(
        self, index_paths: Sequence[str | None], select: Selector
    ) -> Iterator[tuple[Index, SumTable | None]]:
        openers = (partial(self._open_one, select, *one) for one in zip(self.files, index_paths))
        if len(self.files) > 1 and self.storage.is_remote:
            return several_at_once(openers, _OPENED_AT_ONCE)
        return (opener() for opener in openers)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if starting_a_process():
            return super().__reduce_ex__(protocol)
        options = {"checksums": self._uses_sums, "is_sample": self._is_sample}
        return reopen, (self._recipe, self.fingerprints, options, self.digests)

    @cached_property
    def files(self) -> Sequence[StoredFile]:
        return StoredFiles(self.storage)

    @cached_property
    def _samples(self) -> list[bytes]:
        """The first bytes of some records of each file."""
        parts = [self._index(n).offsets for n in range(len(self.files))]
        parts = [offsets[spread(len(offsets), 32)] for offsets in parts]
        storage = self.storage
        if storage.is_remote:
            files = np.arange(len(parts), dtype=np.int64).repeat(list(map(len, parts)))
            storage = storage.hold(files, np.concatenate(parts), np.full_like(files, 32))
        return [
            b"".join(storage.read(file, offset, 32) for offset in offsets.tolist())
            for file, offsets in enumerate(parts)
        ]

    @cached_property
    def fingerprints(self) -> list[tuple[int, int, int]]:
        """For each file: its records, its bytes, and a checksum of its index and some headers."""
        prints = []
        for number, file in enumerate(self.files):
            index = self._index(number)
            checksum = zlib.crc32(index.keys.view(np.uint8).data, zlib.crc32(index.offsets.data))
            checksum = zlib.crc32(self._samples[number], checksum)
            prints.append((len(index.offsets), file.size, checksum))
        return prints

    @cached_property
    def digests(self) -> list[int | None]:
        """For each file, a number for its records' checksums, or None. Empty if none has any."""
        if not self._checksums:
            return []
        bounds = map(slice, self._firsts[:-1], self._firsts[1:])
        return [self._checksums.digest(number, rows) for number, rows in enumerate(bounds)]

    @property
    def identity(self) -> object:
        """Equal only for the same records of the same files, or None if that cannot be told."""
        versions, offsets = self.storage.versions, zlib.crc32(self._offsets.array.data)
        is_checked = self._checksums is not None
        return (self.storage.names, versions, offsets, is_checked) if versions else None

    def __len__(self) -> int:
        return int(self._firsts[-1])

    @property
    def keys(self) -> Array:
        return self._keys.array

    def _index(self, number: int) -> Index:
        rows = slice(self._firsts[number], self._firsts[number + 1])
        return Index(self._keys.array[rows], self._offsets.array[rows], None)

    def rows_of(self, file: int) -> Array:
        return np.arange(self._firsts[file], self._firsts[file + 1])

    def _files_of(self, rows: Any) -> Any:
        return self._firsts[1:].searchsorted(rows, "right").astype(np.int64, copy=False)

    def place(self, row: int) -> Place:
        number = int(self._files_of(row))
        return self._names_of(number).place(row - self._firsts[number])

    def _file_and_index(self, number: int) -> tuple[StoredFile, Index]:
        """They may be kept, since the file holds no records in memory."""
        return (self if self._unheld is None else self._unheld).files[number], self._index(number)

    def _names_of(self, number: int) -> FileNames:
        if number not in self._names:
            self._names[number] = FileNames(*self._file_and_index(number))
        return self._names[number]

    def name_digests(self) -> list[int] | None:
        """For each file, a number for its names in the order of its rows, if all have one."""
        digests = []
        for number, file in enumerate(self.files):
            if (digest := kept_digest(file)) is None or not ascends(self._index(number).offsets):
                return None
            digests.append(digest)
        return digests

    def names_problem(self) -> str | None:
        """What is wrong with the first .files.jsonl that is damaged or is another file's."""
        for number, file in enumerate(self.files):
            is_intact = partial(self._matches_checksum, int(self._firsts[number]))
            if problem := self._names_of(number).problem_of_kept(is_intact):
                return f"{names_path(file.path)} {problem}"
        return None

    def _matches_checksum(self, first_row: int, row: int) -> bool:
        try:
            self.read_one(first_row + row)
        except BadRecordError:
            return False
        return self._checksum(first_row + row) >= 0

    def source_paths(self, rows: Array) -> list[str | None] | None:
        """The file that each row was packed from, or None if none of their files kept that."""
        files = self._files_of(rows)
        return gathered(self._names_of, files, rows - self._firsts[files])

    def claimed_paths(self, rows: Array) -> list[str | None] | None:
        """As `source_paths`, but a .lst is believed after a look at only a few records."""
        files = self._files_of(rows)
        return gathered(self._names_of, files, rows - self._firsts[files], quickly=True)

    def check_unchanged(self) -> None:
        self.storage.check_all_unchanged()

    def _checksum(self, row: int) -> int:
        return int(self._checksums.of([row], [self._files_of(row)])[0]) if self._checksums else -1

    def lazy_payload(self, row: int, skip: int, tail_size: int = 0) -> LazyPayload:
        file, offset = self.files[self._files_of(row)], int(self._offsets.array[row])
        pieces = pieces_of(file, Place(file.path, self.keys[row].item(), offset))
        if not self._checksums or (checksum := self._checksum(row)) < 0:
            return LazyPayload(file, pieces, skip, tail_size)
        block_sums = self._checksums.block_sums(file, offset)
        place = partial(self.place, row)
        return CheckedPayload(file, pieces, skip, tail_size, place, checksum, block_sums)

    def read_one(self, row: int, limit: int = LENGTH_MASK) -> Record:
        """Here and in `read`, a payload that is read whole is verified against its checksum."""
        number = self._files_of(row)
        try:
            record = read_row(
                self.files[number], self._index(number), row - self._firsts[number], limit
            )
        except BadRecordError as error:
            raise named(error, self.place(row)) from None
        if record.length <= limit and 0 <= self._checksum(row) != crc32(record.payload):
            raise changed(self.place(row))
        if self._watch.gaps or self._watch.swaps:
            self._check_line(int(number), row, record.end, record.payload)
        return record

    def _check_line(self, number: int, row: int, end: int, head: bytes) -> None:
        """What `_check_lines` does, at less cost for one record."""
        watch, offsets = self._watch, self._offsets.array
        if watch.gaps and (row + 1 == len(offsets) or offsets.item(row + 1) != end):
            watch.check_end(number, offsets.item(row), end, self._file_and_index)
        if watch.swaps and len(head) >= HEADER.size:
            key = self._keys.array.item(row)
            if HEADER.unpack_from(head)[2] != key:
                watch.check_key(number, key, self._file_and_index)

    def _check_lines(self, rows: Array, records: RecordBatch, limits: Array | int) -> None:
        """Raise if these records show that an index has lost lines, or has swapped some."""
        watch = self._watch
        if watch.gaps:
            following = self._offsets.array.take(rows + 1, mode="clip")
            watch.check_ends(records, following, self._file_and_index)
        # Limits for single records come only in a second reading.
        if watch.swaps and len(rows) and isinstance(limits, int) and limits >= HEADER.size:
            watch.check_keys(records, self.keys[rows], self._file_and_index)

    def read(self, rows: Array, limits: Array | int, probe: Probe | None = None) -> RecordBatch:
        """The first `limits` bytes of each payload."""
        if len(rows) > 1 and (held := self.holding(rows, limits)) is not self:
            return Catalog.read(held, rows, limits, probe)
        files = self._files_of(rows)
        where = self.storage, files, self._offsets.array[rows]
        records = read_records(*where, limits, lambda i, size: self.read_one(rows[i], size), probe)
        if self._checksums:
            sums = records.refs["checksum"] = self._checksums.of(rows, files)
            for slot in np.flatnonzero((records.lengths <= limits) & (sums >= 0)).tolist():
                if slot not in records.errors and crc32(records.payload(slot)) != sums[slot]:
                    records.errors[slot], records.lengths[slot] = changed(self.place(rows[slot])), 0
        self._check_lines(rows, records, limits)
        if probe is not None:
            self._doubt_overlaps(rows, records.refs)
        return records

    def _doubt_overlaps(self, rows: Array, refs: Array) -> None:
        """Leave to Python a record whose length runs into the next: the extension believes it."""
        following = self._offsets.array.take(rows + 1, mode="clip")
        room = following - refs["offset"]
        overlaps = (room > 0) & (room < FRAME_SIZE + refs["length"])
        if overlaps.any():
            for name in ("kind", "width", "height"):
                refs[name][overlaps] = 0

    def _distances(self, rows: Array) -> Array:
        """From each record to that of the next line, or to the end of its file."""
        offsets, files = self._offsets.array, self._files_of(rows)
        following = offsets[np.minimum(rows + 1, len(offsets) - 1)]
        if (is_last := rows + 1 == self._firsts[files + 1]).any():
            following[is_last] = [self.storage.sizes[file] for file in files[is_last].tolist()]
        return following - offsets[rows]

    @cached_property
    def _longest_guess(self) -> int:
        """The longest distance to the next line's record that is taken for a length."""
        # An index that lists only some records gives 0, since its distances say nothing of lengths.
        rows = spread(len(self), 16)
        extents = self.read(rows, 0).lengths + FRAME_SIZE
        adjoining = np.abs(self._distances(rows) - extents) < 64
        return 16 * int(extents.mean()) if adjoining.mean() > 0.8 else 0

    def _guessed_extents(self, rows: Array) -> Array:
        distances = self._distances(rows)
        return distances * ((distances > 0) & (distances <= self._longest_guess))

    def ranges(self, rows: Array) -> tuple[Array, Array, Array]:
        """The files, offsets and sizes that `holding` asks its storage for at first."""
        extents = self._guessed_extents(rows)
        sizes = np.where(
            extents > 0, np.maximum(extents + FRAME_SIZE, _LEAST_HELD), _UNKNOWN_EXTENT
        )
        return self._files_of(rows), self._offsets.array[rows], sizes

    def holding(
        self, rows: Array, limits: Array | int | None = None, divisible: bool = False
    ) -> Catalog:
        """If reads are slow, a view that has read these records, or their first bytes, all at once.

        The view can still read any other record. If the caller can split the rows (`divisible`),
        too many bytes raise `TooMuchToHold`.
        """
        if self._unheld is not None or not self.storage.is_slow:
            return self
        view, storage = object.__new__(type(self)), self._hold(rows, limits, divisible)
        vars(view).update(vars(self), storage=storage, files=StoredFiles(storage), _unheld=self)
        return view

    def _hold(self, rows: Array, limits: Array | int | None, divisible: bool) -> Storage:
        if limits is not None:
            sizes = head_sizes(limits, len(rows)) + FRAME_SIZE
            return self.storage.hold(self._files_of(rows), self._offsets.array[rows], sizes)
        files, offsets, sizes = self.ranges(rows)
        check_room(sizes, divisible)
        held = self.storage.hold(files, offsets, sizes)
        if len(unknown := np.flatnonzero(self._guessed_extents(rows) == 0)):
            files, offsets = files[unknown], offsets[unknown]
            frames = (
                Frame.parse(held.read(*one, FRAME_SIZE))
                for one in zip(files.tolist(), offsets.tolist())
            )
            sizes = np.array([one.has_magic * one.extent + FRAME_SIZE for one in frames], np.int64)
            check_room(sizes, divisible)
            longer = sizes > _UNKNOWN_EXTENT
            held = held.hold(files[longer], offsets[longer], sizes[longer])
        return held

    def prefetch(self, rows: Array) -> None:
        """Ask for the records where the index tells their lengths, and else for their frames."""
        sizes = np.maximum(self._guessed_extents(rows), FRAME_SIZE) + 4
        self.storage.prefetch(self._files_of(rows), self._offsets.array[rows], sizes)

    def prefetch_rest(self, rows: Array, refs: Array) -> None:
        """Once the frames are read, ask for what `prefetch` could not."""
        if len(refs := refs[self._guessed_extents(rows) == 0]):
            sizes = refs["length"] + FRAME_SIZE + 8
            self.storage.prefetch(refs["file"].copy(), refs["offset"].copy(), sizes)


@waits_for_a_login
def reopen(
    recipe: tuple[Any, ...],
    fingerprints: list[tuple[int, int, int]],
    options: dict[str, Any],
    digests: Sequence[int | None],
) -> Catalog:
    """What a pickle calls for a catalog. It raises if the files hold other records now."""
    catalog = Catalog(*recipe, **options)
    for file, then, now in zip(catalog.files, fingerprints, catalog.fingerprints):
        if then != now:
            raise file_error(
                file.path,
                f"holds other records than when the dataset was pickled: it had "
                f"{counted(then[0], 'record')} in {then[1]:,} bytes, and has {now[0]:,} in "
                f"{now[1]:,} now",
                "Restore the file and its index, or open the dataset afresh.",
            )
    for file, kept, found in zip(catalog.files, digests, catalog.digests):
        if contradict([kept], [found]):
            raise file_error(
                file.path,
                "holds other records than when the dataset was pickled: their checksums differ",
                "Restore the file and its .sum, or open the dataset afresh.",
            )
    return catalog
