"""What was fetched, on a local disk that any number of processes share.

Each version of an object has a folder, with a file for each segment. That holds a checksum for each
page, and then the pages. A page counts only if it matches its checksum, so writers need no lock,
and nothing that happens to a file can give wrong bytes. A lock guards only the sum of the sizes.
The extension reads the same files, in native/src/io/pages.c.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
import re
import shutil
import time
import warnings
import weakref
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import native
from ..base.crc import crc32_blocks
from ..base.file_lock import locked_file
from ..base.interrupts import HeldInterrupts
from ..base.types import Array
from . import arena
from .descriptors import OpenFile
from .readers import Readers

PAGE = 1 << 12
_SEGMENT = 512 * PAGE
_TABLE = PAGE  # the checksums, which leave the pages aligned
_FOLDER = "gluon_records-v1"
_OBJECT = re.compile("[0-9a-f]{32}")
_LOCK_SECONDS, _RECOUNT_SECONDS = 5, 600

_open_objects: weakref.WeakSet[CachedObject] = weakref.WeakSet()


def _pieces(start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """A range's part in each segment: its number, the place in it, and the size."""
    while start < end:
        segment, within = divmod(start, _SEGMENT)
        size = min(end - start, _SEGMENT - within)
        yield segment, within, size
        start += size


class Cache:
    """When it is full, it evicts the objects that nobody has opened since this `Cache` was made.

    Nothing else is evicted: under a shuffle, that would save no request.
    """

    def __init__(self, folder: str, limit: int | None) -> None:
        self.folder, self._limit = os.path.join(folder, _FOLDER), limit
        self._made, self._counted, self._warned = time.time(), 0.0, False
        self._refused = float("inf")  # the smallest segment for which there was no room

    def note_failure(self, error: OSError) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"{self.folder} cannot be written ({error.strerror or error}), so some data will "
                "be fetched again. Make room, set a cache_size, or choose another cache_dir.",
                stacklevel=1,
            )

    @contextlib.contextmanager
    def _ledger(self) -> Iterator[io.FileIO]:
        """Yields the file that holds the sum of the sizes, locked."""
        os.makedirs(self.folder, 0o700, exist_ok=True)
        # A process that was stopped with the lock must not stop the others.
        patience = 0 if self._warned else _LOCK_SECONDS
        path = os.path.join(self.folder, "usage")
        with HeldInterrupts(), locked_file(path, patience=patience) as ledger:
            yield ledger

    def _recount(self, wanted: int) -> int:
        """Returns what is used, after evicting until `wanted` more bytes fit, if they can."""
        objects = []
        for entry in os.scandir(self.folder):
            if _OBJECT.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False):
                size = sum(map(os.path.getsize, os.scandir(entry.path)))
                objects.append((os.path.getmtime(entry), entry.path, size))
        used = sum(size for *_, size in objects)
        in_use = {one.folder for one in list(_open_objects)}
        self._counted = time.time()
        for opened, path, size in sorted(objects):
            if self._fits(used + wanted):
                self._counted = 0  # there may be more to evict
                break
            if opened < self._made and path not in in_use:
                shutil.rmtree(path)
                used -= size
        return used

    def _fits(self, size: int) -> bool:
        return self._limit is None or size + PAGE <= self._limit  # the ledger takes a page

    def admit(self, path: str, size: int) -> bool:
        """Make a segment's file, if there is room for all of it."""
        counted_lately = time.time() - self._counted < _RECOUNT_SECONDS
        if not self._fits(size) or (size >= self._refused and counted_lately):
            return False
        with self._ledger() as ledger:
            if os.path.exists(path):
                return True
            entry = ledger.read(64)
            used = int.from_bytes(entry[:8], "little")
            if entry != _entry(used) or not (self._fits(used + size) or counted_lately):
                used = self._recount(size)
            fits = self._fits(used + size)
            # Before making the file: a kill then leaves the sum too large, which a recount mends.
            ledger.seek(0)
            ledger.write(_entry(used + size if fits else used))
            ledger.truncate()
            self._refused = float("inf") if fits else size
            if fits:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(path, "ab") as file:
                    file.truncate(size)
        return fits


def _entry(used: int) -> bytes:
    number = used.to_bytes(8, "little")
    return number + zlib.crc32(number).to_bytes(4, "little")


class CachedObject:
    """`identity` is whatever tells this version of this object from any other."""

    def __init__(self, cache: Cache, identity: tuple[Any, ...], size: int) -> None:
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()
        self.folder, self.salt = os.path.join(cache.folder, digest[:32]), int(digest[32:40], 16)
        self._cache, self._size = cache, size + -size % PAGE
        self.lent_folder = os.fsencode(self.folder + os.sep) + b"\0"
        _open_objects.add(self)
        with contextlib.suppress(OSError):
            os.utime(self.folder)

    def read(self, start: int, end: int, with_pages: bool = True) -> tuple[bytes, bytes] | None:
        """The stored checksums of some whole pages, and the pages. None if any was not written."""
        sums, pages = b"", b""
        try:
            for segment, within, size in _pieces(start, end):
                file = OpenFile(os.path.join(self.folder, str(segment)))
                sums_size = size // PAGE * 4
                more = file.read(within // PAGE * 4, sums_size)
                if len(more) < sums_size or 0 in memoryview(more).cast("I"):
                    return None
                sums += more
                if with_pages:
                    pages += file.read(_TABLE + within, size)
        except OSError:
            return None
        return (sums, pages) if len(pages) == (end - start) * with_pages else None

    def write(self, start: int, data: bytes | memoryview) -> None:
        """`data` is whole pages, or reaches the object's end."""
        if missing := -len(data) % PAGE:
            data = bytes(data) + bytes(missing)
        numbers = start // PAGE + np.arange(len(data) // PAGE)
        sums, done = _sealed(crc32_blocks(data, PAGE), self.salt, numbers), 0
        try:
            for segment, within, size in _pieces(start, start + len(data)):
                path = os.path.join(self.folder, str(segment))
                whole = _TABLE + min(_SEGMENT, self._size - segment * _SEGMENT)
                if os.path.exists(path) or self._cache.admit(path, whole):
                    with open(path, "r+b") as file:
                        file.seek(_TABLE + within)
                        file.write(memoryview(data)[done : done + size])
                        file.seek(within // PAGE * 4)
                        file.write(sums[done // PAGE : (done + size) // PAGE].data)
                done += size
        except OSError as error:
            self._cache.note_failure(error)


def _sealed(sums: Array, salts: Array | int, numbers: Array) -> Array:
    """Tie each checksum to its object and page number. Never 0, which means "not written"."""
    return np.maximum(sums ^ (salts + numbers * 0x9E3779B1).astype(np.uint32), 1, dtype=np.uint32)


def read_cached(
    objects: list[CachedObject], starts: Array, ends: Array, readers: Readers
) -> list[memoryview | None]:
    """Range i, of `objects[i]`, if all of it is there and undamaged. No range is empty."""
    if not native.core:
        return _read_in_python(objects, starts, ends)
    first_pages = starts // PAGE
    page_counts = -(-ends // PAGE) - first_pages
    places = (page_counts.cumsum() - page_counts) * PAGE
    folders = [one.lent_folder for one in objects]
    folder_starts = np.cumsum([0, *map(len, folders)], dtype=np.int64)[:-1]
    salts = np.array([one.salt for one in objects], np.int64)
    ranges = np.column_stack([folder_starts, salts, first_pages, page_counts, places])
    block = arena.empty(int(page_counts.sum()) * PAGE)
    failed = readers.run(native.core.hold_pages, b"".join(folders), ranges, block)
    firsts = places + starts % PAGE
    spans = zip(firsts.tolist(), (firsts + ends - starts).tolist())
    found: list[memoryview | None] = [block[first:last] for first, last in spans]
    for slot in failed:
        found[slot] = None
    return found


def _read_in_python(
    objects: list[CachedObject], starts: Array, ends: Array
) -> list[memoryview | None]:
    found: list[memoryview | None] = [None] * len(objects)
    slots, stored, computed = [], [], []
    for slot, (one, start, end) in enumerate(zip(objects, starts.tolist(), ends.tolist())):
        skip = start % PAGE
        if read := one.read(start - skip, end + -end % PAGE):
            found[slot] = memoryview(read[1])[skip : skip + end - start]
            slots.append(slot)
            stored.append(read[0])
            computed.append(crc32_blocks(read[1], PAGE))  # while they are in the CPU's cache
    if slots:
        counts = np.array(list(map(len, computed)))
        firsts = counts.cumsum() - counts
        salts = np.array([objects[slot].salt for slot in slots]).repeat(counts)
        numbers = np.arange(counts.sum()) + (starts[slots] // PAGE - firsts).repeat(counts)
        sums = _sealed(np.concatenate(computed), salts, numbers)
        wrong = sums != np.frombuffer(b"".join(stored), np.uint32)
        for at in np.flatnonzero(np.logical_or.reduceat(wrong, firsts)).tolist():
            found[slots[at]] = None
    return found
