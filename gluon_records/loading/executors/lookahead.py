"""Telling a remote storage the order of the samples, long before they are planned."""

from __future__ import annotations

import contextlib
import threading
import weakref
from typing import Any

import numpy as np

from ...engine.pipeline import Pipeline
from ...engine.task import Task
from ...records.catalog import TooMuchToHold, check_room

# It covers what the storage fetches ahead, and the stretch in which that looks for neighbours.
_KNOWN_BYTES, _KNOWN_RECORDS, _KNOWN_BATCHES = 448 << 20, 1 << 13, 512


class _Place:
    """Some batches' place in the order. What was fetched for them goes when this does."""

    def __init__(self, tasks: list[Task]) -> None:
        self.indices, self.divisible = (
            np.concatenate([one.indices for one in tasks]),
            len(tasks) > 1,
        )
        self.tickets: list[tuple[Any, Any]] | None = None  # each with the fetcher that gave it


class Lookahead:
    """`batches` is how far ahead it wants to be told."""

    def __init__(self, pipeline: Pipeline, record_size: int) -> None:
        self._pipeline, self._places, self.batches = pipeline, list[weakref.ref[_Place]](), 0
        self._expecting = threading.Lock()
        self._records = min(_KNOWN_RECORDS, _KNOWN_BYTES // record_size)

    @classmethod
    def of(cls, pipeline: Pipeline) -> Lookahead | None:
        """None unless the pipeline reads remote records."""
        remote = [
            stored for stored in pipeline.stored_sources() if stored.container.storage.is_remote
        ]
        sizes = [
            sum(stored.container.storage.sizes) // len(stored) for stored in remote if len(stored)
        ]
        return cls(pipeline, max(1, *sizes)) if sizes else None

    def add(self, tasks: list[Task]) -> object:
        """For batches that will be planned together, after all those that were added before."""
        place = _Place(tasks)
        self._places = [*(one for one in self._places if one()), weakref.ref(place)]
        self.batches = self.batches or min(_KNOWN_BATCHES, self._records // len(tasks[0].indices))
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
