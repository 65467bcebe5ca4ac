"""Files on a disk or a network share."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from .. import native
from ..base.types import Array, FilePath
from ..errors import ReadError, file_error
from ..native.structs import FILE
from . import arena
from .appends import only_appended, unfinished_append
from .descriptors import OpenFile, keep_open
from .held import HeldStorage
from .interface import LentFiles, Storage, StoredFile
from .marker import Marker, State, can_be_appended_to
from .memory import kept_in
from .readers import Readers

_REOPEN = "Leave the file alone while it is being read, and open it again to get the new contents."
# A network file system may answer a read with nothing, long before the file's end.
_PAUSES_AFTER_EMPTY_READS = (0,) * 8 + tuple(0.001 * 2**n for n in range(10))
_LEAST_READERS = 64
_LOOKS = 5  # at a file that changes meanwhile
# The shares of slow reads that start and end the holding, and how many reads decide.
_SLOW_FROM, _SLOW_UNTIL, _READS_JUDGED = 1 / 8, 1 / 16, 64


def absolute(path: FilePath) -> str:
    # Not os.path.abspath, which resolves ".." wrongly after a symbolic link.
    return str(Path(os.fsdecode(path)).absolute())


class _Identity(NamedTuple):
    size: int
    modified: int
    inode: int

    @property
    def state(self) -> State:
        return self.size, self.modified


def _identity(path: str) -> _Identity:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        remedy = "Give the path of a .rec file, or those of shards, as in FOLDER/*.tar."
        raise file_error(path, "is not a regular file", remedy)
    # An inode is unsigned, and on Windows has up to 128 bits. The extension compares an int64.
    inode = (status.st_ino + 2**63) % 2**64 - 2**63
    return _Identity(status.st_size, status.st_mtime_ns, inode)


def _identity_and_marker(path: str) -> tuple[_Identity, Marker | None]:
    identity = _identity(path)
    if not can_be_appended_to(path):
        return identity, None
    # An append may end between the look at the size and that for the marker.
    for _ in range(_LOOKS):
        marker = unfinished_append(path)
        before, identity = identity, _identity(path)
        if marker or identity == before:
            break
    return identity, marker


class _Opened(NamedTuple):
    pid: int
    files: list[OpenFile]
    lent: LentFiles
    readers: Readers


class LocalStorage(Storage):
    """Each process opens its own descriptors. Files beyond those that it keeps are opened anew.

    Not a memory map: a file cut short under a map kills the process, where a read gives an error.
    An append is no change: the file goes on being what it was when it was opened.
    """

    _markers: Mapping[int, Marker] = MappingProxyType({})  # of appends unfinished at opening
    _appended: Mapping[int, _Identity] = MappingProxyType({})  # as last seen, if appended to since

    def __init__(self, paths: Sequence[FilePath]) -> None:
        self.names = list(map(absolute, paths))
        found = list(map(_identity_and_marker, self.names))
        self._identities = [identity for identity, _ in found]
        self._markers = {file: marker for file, (_, marker) in enumerate(found) if marker}
        self.sizes = [(marker or identity).size for identity, marker in found]
        self._opened: _Opened | None = None
        self._tally, self._judged, self._slow = np.zeros(2, np.int64), (0, 0), False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_opened": None}

    @contextlib.contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            self.check_unchanged(self.names.index(error.filename))
            raise

    def _open(self) -> _Opened:
        opened = self._opened
        if opened is None or opened.pid != os.getpid():
            opened = self._opened = None  # a parent's descriptors go back to the pool first
            with self._opening():
                files = keep_open(self.names)
            paths = [os.fsencode(name) + b"\0" for name in self.names]
            descriptors = [file.handle for file in files] + [-1] * (len(paths) - len(files))
            identities = map(self._last_seen, range(len(paths)))
            rows = zip(descriptors, accumulate(map(len, paths), initial=0), identities)
            table = np.array([(fd, at, *identity) for fd, at, identity in rows], FILE)
            lent = LentFiles(table, b"".join(paths), files, tally=self._tally)
            opened = self._opened = _Opened(os.getpid(), files, lent, Readers(_LEAST_READERS))
        return opened

    def _descriptor(self, file: int) -> OpenFile:
        if file < len(kept := self._open().files):
            return kept[file]
        with self._opening():
            return OpenFile(self.names[file])

    @property
    def versions(self) -> list[Any]:
        return self._identities

    def lend(self) -> LentFiles | None:
        return self._open().lent if native.core else None

    def beside(self, file: int, suffix: str, cut: int, loss: str) -> StoredFile | None:
        stem = os.path.splitext(self.names[file])[0]
        path = stem[: len(stem) - cut] + suffix
        if (marker := self._markers.get(file)) and suffix in marker.beside and not cut:
            return kept_in(marker, suffix, path)
        return StoredFile(LocalStorage([path]), 0) if os.path.isfile(path) else None

    @property
    def is_slow(self) -> bool:
        """Judged by the latest reads, so a file that enters the page cache is fast again."""
        (reads, slow), (earlier_reads, earlier_slow) = self._tally.tolist(), self._judged
        if reads - earlier_reads >= _READS_JUDGED:
            share = (slow - earlier_slow) / (reads - earlier_reads)
            self._slow = share > (_SLOW_UNTIL if self._slow else _SLOW_FROM)
            self._judged = reads, slow
        return self._slow

    def hold(self, files: Array, offsets: Array, sizes: Array) -> Storage:
        """A range that fails is left out, for the read that needs it to retry and explain."""
        if not (lent := self.lend()):
            return self
        in_disk_order = np.lexsort((offsets, files))
        files, offsets, sizes = files[in_disk_order], offsets[in_disk_order], sizes[in_disk_order]
        sizes = np.minimum(sizes, lent.table["size"][files] - offsets).clip(0)
        block, ends = arena.empty(int(sizes.sum())), sizes.cumsum()
        ranges = np.column_stack([files, offsets, sizes, ends - sizes]).astype(np.int64)
        failed = self._open().readers.run(native.core.hold_ranges, lent, ranges, block)
        read = np.delete(np.arange(len(files)), failed)
        spans = zip((ends - sizes)[read].tolist(), ends[read].tolist())
        return HeldStorage(self, lent, files[read], offsets[read], [block[a:b] for a, b in spans])

    def _last_seen(self, file: int) -> _Identity:
        return self._appended.get(file, self._identities[file])

    def _identity_now(self, file: int) -> _Identity:
        try:
            return _identity(self.names[file])
        except FileNotFoundError:
            raise file_error(self.names[file], "was moved or deleted while open", _REOPEN) from None

    def _follows_append(self, file: int, now: _Identity) -> bool:
        """Whether the change is an append. If it is, the file's new identity is accepted."""
        marker, opened = self._markers.get(file), self._identities[file]
        then = marker.history[-1] if marker else opened.state
        for _ in range(_LOOKS):
            if now.inode != opened.inode:
                return False
            if only_appended(self.names[file], then, now.state):
                self._appended = {**self._appended, file: now}
                table = self._open().lent.table  # by which the extension tells a change
                table["size"][file], table["modified"][file] = now.state
                return True
            before, now = now, self._identity_now(file)
            if now == before:
                break
        return False

    def is_appended(self, file: int) -> bool:
        if file in self._markers or file in self._appended:
            return True
        now = self._identity_now(file)
        return now != self._identities[file] and self._follows_append(file, now)

    def check_unchanged(self, file: int) -> None:
        path, then, now = self.names[file], self._last_seen(file), self._identity_now(file)
        if now == then or self._follows_append(file, now):
            return
        if now.inode != then.inode:
            change = "replaced"
        elif now.size < then.size:
            change = f"shortened from {then.size:,} to {now.size:,} bytes"
        else:
            change = "modified"
        raise file_error(path, f"was {change} while open", _REOPEN)

    def read(self, file: int, offset: int, size: int) -> bytes:
        descriptor, size = self._descriptor(file), min(size, self.sizes[file] - offset)
        data, empty_reads = b"", 0
        while len(data) < size:
            at = offset + len(data)
            try:
                more = descriptor.read(at, size - len(data))
            except OSError as error:
                raise self._unreadable(file, at, str(error.strerror)) from error
            if more:
                data, empty_reads = data + more, 0
                continue
            self.check_unchanged(file)
            if empty_reads == len(_PAUSES_AFTER_EMPTY_READS):
                raise self._unreadable(file, at, "reads come back empty before its end")
            time.sleep(_PAUSES_AFTER_EMPTY_READS[empty_reads])
            empty_reads += 1
        return data

    def _unreadable(self, file: int, offset: int, reason: str) -> ReadError:
        return ReadError(
            f"{self.names[file]} cannot be read at byte {offset:,}: {reason}.\n"
            "Check the disk or network share that holds it.",
            self.names[file],
            offset=offset,
        )

    def read_ranges(self, file: int, offsets: Array, sizes: Array) -> Array:
        if not (lent := self.lend()):
            return super().read_ranges(file, offsets, sizes)
        block, ends = np.empty(int(sizes.sum()), np.uint8), sizes.cumsum()
        for slot in native.core.read_ranges(lent, np.full_like(sizes, file), offsets, sizes, block):
            data = self.read(file, int(offsets[slot]), int(sizes[slot]))
            block[ends[slot] - sizes[slot] : ends[slot]] = np.frombuffer(data, np.uint8)
        return block

    def prefetch(self, files: Array, offsets: Array, sizes: Array) -> None:
        if lent := self.lend():
            native.core.prefetch(lent, files, offsets, sizes)
        elif hasattr(os, "posix_fadvise"):
            for file, offset, size in zip(files.tolist(), offsets.tolist(), sizes.tolist()):
                with contextlib.suppress(OSError):
                    descriptor = self._descriptor(file)
                    os.posix_fadvise(descriptor.handle, offset, size, os.POSIX_FADV_WILLNEED)
