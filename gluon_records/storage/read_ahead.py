"""Fetching the ranges that will be wanted, in their order, with neighbours in one request."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Sequence

import numpy as np

from ..base.types import Array
from .cache import PAGE, CachedObject, read_cached
from .demand import Demand
from .network import Range, RemoteObject, network
from .readers import Readers

# How much is fetched before it is wanted: more than the least, if that is used up during a fetch.
LEAST_AHEAD_BYTES, MOST_AHEAD_BYTES = 128 << 20, 512 << 20
MERGING_BYTES = 256 << 20  # how much further on neighbours are looked for
_GAP, _REQUEST_BYTES = 16 << 10, 4 << 20
_FILE_BITS = 44  # a position is a file's number above an offset, so that one sort orders both
_OFFSET_MASK = (1 << _FILE_BITS) - 1


def merged(starts: Array, ends: Array) -> tuple[Array, Array, Array]:
    """The starts and ends of requests for these ranges, and the request that each range is in."""
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], ends[order]
    apart = starts[1:] > np.maximum.accumulate(ends)[:-1] + _GAP
    begins = np.append(True, apart | (np.diff(starts // _REQUEST_BYTES) > 0))
    requests, firsts = np.empty(len(order), np.int64), np.flatnonzero(begins)
    requests[order] = begins.cumsum() - 1
    return starts[firsts], np.maximum.reduceat(ends, firsts), requests


class _Download:
    """Some requests under way. Dropping it cancels them."""

    def __init__(self, starts: Array, ends: Array, ranges: list[Range]) -> None:
        self.starts, self.ends, self.ranges = starts, ends, ranges
        self.future, self._pid = network().fetch(ranges), os.getpid()

    def __del__(self) -> None:
        if getattr(self, "_pid", None) == os.getpid():
            self.future.cancel()


class Ticket:
    """Ranges that will be wanted together. Dropping it drops what was fetched for it."""

    def __init__(self, starts: Array, ends: Array) -> None:
        self.starts, self.ends, self.size = starts, ends, int((ends - starts).sum())
        self.open = ends > starts  # those that have not been asked for
        self.parts: list[Range | memoryview] = [memoryview(b"")] * len(starts)
        self.downloads: list[_Download] = []
        self.taken = False

    def claim(self, download: _Download) -> None:
        """Use it for the open ranges that it covers."""
        requests = download.starts.searchsorted(self.starts, "right") - 1
        slots = np.flatnonzero(self.open & (requests >= 0) & (self.ends <= download.ends[requests]))
        for slot, request in zip(slots.tolist(), requests[slots].tolist()):
            self.parts[slot] = download.ranges[request]
        self.open[slots] = False
        self.downloads += [download] * bool(len(slots))


class Fetcher:
    """Fetches the ranges of one storage, in one process. Threads share it."""

    def __init__(self, objects: list[RemoteObject], cached: list[CachedObject] | None) -> None:
        self._objects, self._cached, self._lock = objects, cached, threading.Lock()
        self._sizes = np.array([one.version.size for one in objects], np.int64)
        self._ranges = self._requests = 0
        self._expected: list[weakref.ref[Ticket]] = []
        self._unstored: weakref.WeakSet[_Download] = weakref.WeakSet()
        self._cache_readers = Readers(least=1)
        self._demand = Demand()

    @property
    def needed_bytes(self) -> int:
        """How far ahead to fetch, by the latest rate and delay alone."""
        return self._demand.wanted(0, MOST_AHEAD_BYTES)

    @property
    def ahead_bytes(self) -> int:
        return max(LEAST_AHEAD_BYTES, self.needed_bytes)

    @property
    def ranges_a_request(self) -> float:
        return self._ranges / max(self._requests, 1)

    def _ticket(self, files: Array, offsets: Array, sizes: Array) -> Ticket:
        ends = self._sizes[files]
        starts, base = offsets.clip(0, ends), files << _FILE_BITS
        return Ticket(base + starts, base + (starts + sizes * (offsets >= 0)).clip(starts, ends))

    def expect(self, files: Array, offsets: Array, sizes: Array) -> Ticket:
        """Announce a later `take` of exactly these ranges. Nothing is fetched until `advance`."""
        ticket = self._ticket(files, offsets, sizes)
        with self._lock:
            self._expected = [*(one for one in self._expected if one()), weakref.ref(ticket)]
        return ticket

    def advance(self, tickets: Sequence[Ticket]) -> None:
        """Start fetching the tickets, which are in the order of their use, up to `ahead_bytes`."""
        with self._lock:
            tickets = [ticket for ticket in tickets if not ticket.taken]
            # Neighbours for later tickets do not count, or nearer ones would wait for their turn.
            room = self.ahead_bytes
            for number, ticket in enumerate(tickets):
                if room <= 0:
                    return
                room -= ticket.size
                if ticket.open.any():
                    self._start(ticket, tickets[number + 1 :])
                if not ticket.downloads:  # the cache had it all, and needs no head start
                    return

    def _start(self, ticket: Ticket, later: list[Ticket]) -> None:
        if self._cached and ticket.open.any():
            self._claim_unstored(ticket)
            self._read_cache(ticket, self._cached)
        if not ticket.open.any():
            return
        distances = np.cumsum([ticket.size, *(one.size for one in later)])
        group = [ticket, *later[: np.count_nonzero(distances[1:] <= MERGING_BYTES)]]
        for one in group[1:] if self._cached else ():
            self._claim_unstored(one)
        starts = np.concatenate([one.starts[one.open] for one in group])
        ends = np.concatenate([one.ends[one.open] for one in group])
        if self._cached:
            starts, ends = starts // PAGE * PAGE, -(-ends // PAGE) * PAGE
        own = int(ticket.open.sum())
        starts, ends = _with_neighbours(starts, ends, own)
        if self._cached:
            keep = np.array(
                [n < own or not self._has(*one) for n, one in enumerate(zip(starts, ends))]
            )
            starts, ends = _with_neighbours(starts[keep], ends[keep], own)
        download = self._download(*merged(starts, ends)[:2])
        self._ranges += len(starts)
        self._requests += len(download.ranges)
        for one in group:
            one.claim(download)
        if self._cached:
            self._unstored.add(download)

    def _download(self, starts: Array, ends: Array) -> _Download:
        files, offsets = starts >> _FILE_BITS, starts & _OFFSET_MASK
        limits = np.minimum(offsets + ends - starts, self._sizes[files])
        spans = zip(files.tolist(), offsets.tolist(), limits.tolist())
        return _Download(starts, ends, [Range(self._objects[n], *span) for n, *span in spans])

    def _claim_unstored(self, ticket: Ticket) -> None:
        """Reuse downloads that are not in the cache yet, such as the last epoch's final ones."""
        for download in list(self._unstored):
            if not download.future.has_failed():
                ticket.claim(download)

    def _has(self, start: int, end: int) -> bool:
        assert self._cached
        offset = int(start) & _OFFSET_MASK
        return bool(
            self._cached[start >> _FILE_BITS].read(offset, offset + int(end - start), False)
        )

    def _read_cache(self, ticket: Ticket, cached: list[CachedObject]) -> None:
        slots = np.flatnonzero(ticket.open)
        starts, ends = ticket.starts[slots], ticket.ends[slots]
        objects = [cached[file] for file in (starts >> _FILE_BITS).tolist()]
        found = read_cached(
            objects, starts & _OFFSET_MASK, ends & _OFFSET_MASK, self._cache_readers
        )
        for slot, data in zip(slots.tolist(), found):
            if data is not None:
                ticket.parts[slot], ticket.open[slot] = data, False

    def take(self, files: Array, offsets: Array, sizes: Array) -> list[memoryview]:
        """The ranges, or as much of each as lies in its file."""
        ticket = self._ticket(files, offsets, sizes)
        with self._lock:
            expected = filter(None, (reference() for reference in self._expected))
            ticket = next((one for one in expected if _can_serve(one, ticket)), ticket)
            ticket.taken = True
            self._start(ticket, [])
            parts, downloads = ticket.parts, ticket.downloads
            ticket.parts, ticket.downloads = [], []
        for download in downloads:
            seconds = download.future.result()
            self._demand.note(seconds * sum(one.end - one.start for one in download.ranges))
            self._store(download)
        spans = zip((ticket.starts & _OFFSET_MASK).tolist(), (ticket.ends & _OFFSET_MASK).tolist())
        return [
            memoryview(part.data)[start - part.start : end - part.start]
            if isinstance(part, Range)
            else part
            for part, (start, end) in zip(parts, spans)
        ]

    def _store(self, download: _Download) -> None:
        """Write a download to the cache, and leave its ranges to the tickets that use them."""
        for file, part in zip((download.starts >> _FILE_BITS).tolist(), download.ranges):
            if self._cached:
                self._cached[file].write(part.start, part.data)
        with self._lock:
            self._unstored.discard(download)
            download.ranges = []


def _with_neighbours(starts: Array, ends: Array, count: int) -> tuple[Array, Array]:
    """The first `count` ranges, and those of the others that come in the same requests."""
    requests = merged(starts, ends)[2]
    keep = np.isin(requests, requests[:count])
    return starts[keep], ends[keep]


def _can_serve(ticket: Ticket, wanted: Ticket) -> bool:
    return (
        not ticket.taken
        and ticket.size == wanted.size
        and np.array_equal(ticket.starts, wanted.starts)
        and np.array_equal(ticket.ends, wanted.ends)
    )
