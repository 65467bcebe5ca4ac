"""The account of the samples that a loader has replaced."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from ..engine.replacement import damage_advice
from ..errors import BadRecordError, RecordError

_LOG = logging.getLogger("gluon_records")


def default_budget(samples: int) -> int:
    return max(10, samples // 100)


class Skips:
    """Counts each bad record once, however many epochs meet it."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.errors: dict[tuple[str | None, int | None], RecordError] = {}

    def note(self, errors: Sequence[BadRecordError]) -> None:
        for error in errors:
            if (error.path, error.offset) not in self.errors:
                # A fresh one: the traceback would keep a whole batch alive.
                kept = BadRecordError(str(error), error.path, error.key, error.offset)
                self.errors[error.path, error.offset] = kept
                _LOG.warning("Replaced a bad sample: %s", str(error).partition("\n")[0])
        if errors and len(self.errors) > self._budget:
            last = errors[-1]
            raise RecordError(
                f"{len(self.errors):,} records were bad, more than max_skipped={self._budget:,}. "
                f"The latest: {str(last).splitlines()[0]}\nRaise max_skipped to go on. "
                f"{damage_advice(last)}",
                *(last.path, last.key, last.offset),
            )
