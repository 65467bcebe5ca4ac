"""The account of the samples that a loader has replaced."""

from __future__ import annotations

import logging

from ..base.shell import quoted
from ..errors import BadRecordError, RecordError, record_name

_LOG = logging.getLogger("gluon_records")


def default_budget(samples: int) -> int:
    return max(10, samples // 100)


def damage_advice(error: RecordError) -> str:
    """`verify` reads record files, and not the image files of a folder."""
    if str(error).startswith(record_name(error)):
        return f"List the damage with: gluon-records verify {quoted(str(error.path))}"
    return (
        "Replace or remove the bad files. The loader's .skipped lists those that it has replaced."
    )


class Skips:
    """Counts each bad record once, however many epochs meet it."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.errors: dict[tuple[str | None, int | None], RecordError] = {}

    def note(self, errors: list[BadRecordError]) -> None:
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
