"""Who shares in the work on one batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable


class Workers:
    """The calling thread alone. An executor that has threads derives from this."""

    native_pool: object | None = None

    def for_each(self, function: Callable[[int], None], slots: Sequence[int]) -> None:
        """Call `function` for each slot. If some fail, stop, and raise the lowest one's error."""
        for slot in slots:
            function(slot)


CALLER = Workers()
