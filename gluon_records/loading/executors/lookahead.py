"""Telling a remote storage the order of the samples, long before they are planned."""

from __future__ import annotations

import contextlib
import threading
import weakref
from typing import Any

import numpy as np

from ...engine.partners import with_partners
from ...engine.pipeline import Pipeline
from ...engine.task import Task
from ...records.catalog import TooMuchToHold, check_room
from ...storage.interface import Storage

# The order is known as far as the storage fetches ahead, and through the stretch beyond that in
# which it looks for neighbours.
_BEYOND_BYTES = 320 << 20
# Small records reach these limits first. More than the usual number are known only if need be.
_USUAL_RECORDS, _MOST_RECORDS, _KNOWN_BATCHES = 1 << 13, 1 << 15, 512


class _Place:
    """Some batches' place in the order. What was fetched for them goes when this does."""

    def __init__(self, tasks: list[Task]) -> None:
        self.indices, self.divisible = (
            np.concatenate([with_partners(one.indices, one.partners) for one in tasks]),
            len(tasks) > 1,
        )
        self.tickets: list[tuple[Any, Any]] | None = None  # each with the fetcher that gave it


class Lookahead:
    """`batches` is how far ahead it wants to be told, which follows the storage's demand."""

    def __init__(self, pipeline: Pipeline, storages: list[Storage], record_size: int) -> None:
        self._pipeline, self._places, self.batches = pipeline, list[weakref.ref[_Place]](), 0
        self._expecting = threading.Lock()
        self._storages, self._record_size, self._batch_size = storages, record_size, 0

    @classmethod
    def of(cls, pipeline: Pipeline) -> Lookahead | None:
        """None unless the pipeline reads remote records."""
        remote = [
            stored for stored in pipeline.stored_sources() if stored.container.storage.is_remote
        ]
        sizes = [
            sum(stored.container.storage.sizes) // len(stored) for stored in remote if len(stored)
        ]
        storages = [stored.container.storage for stored in remote]
        return cls(pipeline, storages, max(1, *sizes)) if sizes else None

    def _batches_to_know(self) -> int:
        fetchers = [storage.fetcher for storage in self._storages]
        known_bytes = max(one.ahead_bytes for one in fetchers) + _BEYOND_BYTES
        needed_records = sum(one.needed_bytes for one in fetchers) // self._record_size
        most_records = min(max(_USUAL_RECORDS, 2 * needed_records), _MOST_RECORDS)
        records = min(known_bytes // self._record_size, most_records)
        return min(_KNOWN_BATCHES, records // self._batch_size)

    def add(self, tasks: list[Task]) -> object:
        """For batches that will be planned together, after all those that were added before."""
        place = _Place(tasks)
        self._places = [*(one for one in self._places if one()), weakref.ref(place)]
        self._batch_size = self._batch_size or len(
            with_partners(tasks[0].indices, tasks[0].partners)
        )
        self.batches = self._batches_to_know()
        return place

    def advance(self, current: object) -> None:
        """Those batches are about to be planned. Start on them, and on those that follow."""
        places = [place for reference in self._places if (place := reference())]
        queues: dict[Any, list[Any]] = {}
        for place in places[places.index(current) :]:  # type: ignore[arg-type]
            with self._expecting:
                if place.tickets is None:
                    place.tickets = self._expect(place)
            for fetcher, ticket in place.tickets:
                queues.setdefault(fetcher, []).append(ticket)
        for fetcher, tickets in queues.items():
            fetcher.advance(tickets)

    def _expect(self, place: _Place) -> list[tuple[Any, Any]]:
        tickets = []
        for stored, rows in self._pipeline.stored_rows(place.indices):
            storage = stored.container.storage
            if storage.is_remote and len(rows := stored.rows_to_fetch(rows)):
                fetcher, ranges = storage.fetcher, stored.container.ranges(rows)
                with contextlib.suppress(TooMuchToHold):  # then each batch fetches its own
                    check_room(ranges[2], place.divisible)
                    tickets.append((fetcher, fetcher.expect(*ranges)))
        return tickets
