"""The log of the damaged JPEGs that a dataset with strict=False has delivered."""

from __future__ import annotations

import logging
from typing import Any

from ..base.shared_memory import AnonymousFile, starting_a_process
from ..images.formats import JpegWarning
from .stored import Container

_LOG = logging.getLogger("gluon_records")


class DamageLog:
    """Logs each record once. Worker processes share its flags; any other copy starts afresh."""

    def __init__(self, records: int, file: AnonymousFile | None = None) -> None:
        self._file = file or AnonymousFile.create()
        self._logged = self._file.map(max(records, 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return DamageLog, (len(self._logged), self._file if starting_a_process() else None)

    def note(self, container: Container, row: int, warning: JpegWarning) -> None:
        if not self._logged[row]:
            self._logged[row] = True
            _LOG.warning("Delivered a damaged sample: %s %s.", container.place(row), str(warning))
