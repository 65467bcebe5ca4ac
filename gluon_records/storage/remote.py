"""Objects behind URLs."""

from __future__ import annotations

import os
import time
import warnings
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..base.types import Array
from ..native.structs import FILE
from . import marker as markers
from .cache import Cache, CachedObject
from .daemons import several_at_once
from .held import HeldStorage
from .interface import LentFiles, Storage, StoredFile
from .memory import kept_in
from .network import Refused, RemoteObject, network
from .read_ahead import Fetcher
from .urls import Url

# A single read fetches more than it needs: a little, or as much as was read in a row before it.
_LEAST_EXTRA, _MOST_EXTRA = 1 << 12, 4 << 20
# How many of the latest such fetches are kept, by their largest size.
_WINDOWS = {1 << 16: 128, 2 * _MOST_EXTRA: 8}
CONFIRM_SECONDS = 30.0
# A refused file counts as missing, so it is asked for again in case the refusal was temporary.
_PAUSES_BEFORE_ASKING = 0, 0, 0.1
_MARKERS_AT_ONCE = 32


class _Window(NamedTuple):
    file: int
    start: int
    data: memoryview
    in_a_row: int  # the bytes that were fetched up to its end, without a jump


class _Process(NamedTuple):
    pid: int
    fetcher: Fetcher
    windows: dict[int, deque[_Window]]


class RemoteStorage(Storage):
    """No byte is given out unless it is of the version that was opened."""

    is_remote = True
    _markers: Mapping[int, markers.Marker] = MappingProxyType({})  # of unfinished appends

    def __init__(self, urls: Sequence[Url]) -> None:
        urls = [url.with_known_login() for url in urls]
        opened = network().open(urls)
        for url in urls:
            url.remember_login()
        self._objects = [RemoteObject(url, version) for url, (version, _) in zip(urls, opened)]
        self._heads = [head for _, head in opened]
        self.names, self.sizes = list(map(str, urls)), [version.size for version, _ in opened]
        self._confirmed = np.full(len(urls), time.time())
        table = np.array([(-1, 0, size, 0, 0) for size in self.sizes], FILE)
        self._lent, self._cache = LentFiles(table, b"\0", None), self._new_cache()
        self._first_refused: dict[str, int] = {}  # a long list gives one warning of each loss
        self._own: _Process | None = None
        self._process()  # marks its objects as in use
        self._leave_out_unfinished_appends()

    def _unfinished_append(self, file: int) -> markers.Marker | None:
        try:
            stored = RemoteStorage([self._objects[file].url.beside(markers.SUFFIX)])
        except (FileNotFoundError, Refused):
            return None
        if stored.read(0, 0, len(markers.MAGIC)) != markers.MAGIC:
            return None
        marker = markers.parse_marker(stored.read(0, 0, stored.sizes[0]), stored.names[0])
        return marker if marker and marker.counts_for(partial(self.read, file)) else None

    def _leave_out_unfinished_appends(self) -> None:
        files = [file for file, name in enumerate(self.names) if markers.can_be_appended_to(name)]
        looks = (partial(self._unfinished_append, file) for file in files)
        found = zip(files, several_at_once(looks, _MARKERS_AT_ONCE))
        self._markers = {file: marker for file, marker in found if marker}
        for file, marker in self._markers.items():
            self.sizes[file] = self._lent.table["size"][file] = marker.size

    def is_appended(self, file: int) -> bool:
        return file in self._markers

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_own": None}

    def _new_cache(self) -> Cache | None:
        _, folder, limit = self._objects[0].url.access
        if folder is None:
            return None
        for url, version in self._objects:
            if version.size and not version.tag:
                warnings.warn(
                    f"cache_dir is not used, because the server gives {url} no ETag or time by "
                    "which a change would show. Have it send one, or download the file.",
                    stacklevel=1,
                )
                return None
        return Cache(folder, limit)

    def _process(self) -> _Process:
        own = self._own
        if own is None or own.pid != os.getpid():
            # The first bytes tell most versions apart that a coarse time stamp would not.
            cached = self._cache and [
                CachedObject(self._cache, (url.unsigned, *version, head), version.size)
                for (url, version), head in zip(self._objects, self._heads)
            ]
            fetcher = Fetcher(self._objects, cached or None)
            windows = {size: deque[_Window](maxlen=count) for size, count in _WINDOWS.items()}
            own = self._own = _Process(os.getpid(), fetcher, windows)
        return own

    @property
    def fetcher(self) -> Fetcher:
        return self._process().fetcher

    @property
    def has_cache(self) -> bool:
        return self._cache is not None

    @property
    def is_slow(self) -> bool:
        return True

    @property
    def versions(self) -> list[Any] | None:
        versions = [one.version for one in self._objects]
        return list(zip(versions, self._heads)) if all(one.tag for one in versions) else None

    def location(self, file: int) -> str:
        return self._objects[file].url

    def _may_be_superseded(self, file: int) -> bool:
        """Whether its URL names a version that is not known to be the newest."""
        url, version = self._objects[file]
        if url.pinned_version is None:
            return False
        try:
            ((newest, _),) = network().open([url.newest])
        except (FileNotFoundError, Refused):
            return True
        return newest != version

    def beside(self, file: int, suffix: str, cut: int, loss: str) -> StoredFile | None:
        if (marker := self._markers.get(file)) and suffix in marker.beside and not cut:
            return kept_in(marker, suffix, str(self._objects[file].url.beside(suffix)))
        stored = self._newest_beside(file, suffix, cut, loss)
        if not (stored and self._may_be_superseded(file)):
            return stored
        if loss and self._first_refused.setdefault(loss, file) == file:
            warnings.warn(
                f"{stored.path} goes with the newest {self.names[file]}, and the URL names an "
                f"older version, so {loss}. To use them, copy that version's files to a new name.",
                stacklevel=1,
            )
        return None

    def _newest_beside(self, file: int, suffix: str, cut: int, loss: str) -> StoredFile | None:
        url = self._objects[file].url.beside(suffix, cut)
        for pause in _PAUSES_BEFORE_ASKING:
            time.sleep(pause)
            try:
                return StoredFile(RemoteStorage([url]), 0)
            except FileNotFoundError:
                return None
            except Refused:
                continue
        if loss and self._first_refused.setdefault(loss, file) == file:
            warnings.warn(
                f"The server refuses {url}, so {loss}. If that file exists, allow it to be read. "
                "If not, this is harmless: some servers refuse what they do not have.",
                stacklevel=1,
            )
        return None

    def check_unchanged(self, file: int) -> None:
        """There is nothing to do, since each read checks the object's version."""

    def check_all_unchanged(self) -> None:
        network().confirm(self._objects)

    def _take(self, files: Array, offsets: Array, sizes: Array) -> list[memoryview]:
        # No reply shows a change while the cache has all that is read.
        if self._cache:
            due = np.unique(files[abs(time.time() - self._confirmed[files]) > CONFIRM_SECONDS])
            if len(due):
                network().confirm([self._objects[file] for file in due.tolist()])
                self._confirmed[due] = time.time()
        return self.fetcher.take(files, offsets, sizes)

    def hold(self, files: Array, offsets: Array, sizes: Array) -> Storage:
        return HeldStorage(self, self._lent, files, offsets, self._take(files, offsets, sizes))

    def read_ranges(self, file: int, offsets: Array, sizes: Array) -> Array:
        parts = self._take(np.full_like(offsets, file), offsets, sizes)
        return np.frombuffer(bytearray().join(parts), np.uint8)

    def read(self, file: int, offset: int, size: int) -> bytes:
        end, windows, in_a_row = min(offset + size, self.sizes[file]), self._process().windows, 0
        if end <= max(offset, len(self._heads[file])):
            return self._heads[file][offset:end]
        for window in chain(*(list(kept)[::-1] for kept in reversed(windows.values()))):
            skip = offset - window.start
            if window.file == file and 0 <= skip <= len(window.data):
                if end - window.start <= len(window.data):
                    return window.data[skip : end - window.start].tobytes()
                in_a_row = max(in_a_row, window.in_a_row)
        wanted = end - offset + min(max(in_a_row, _LEAST_EXTRA), _MOST_EXTRA)
        (data,) = self._take(*np.array([[file], [offset], [wanted]], np.int64))
        if largest := next((size for size in windows if len(data) <= size), None):
            kept = memoryview(data.tobytes())  # or it might keep a slab of the arena
            windows[largest].append(_Window(file, offset, kept, in_a_row + len(data)))
        return data[: end - offset].tobytes()
