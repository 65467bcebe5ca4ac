"""How many requests a process has in flight, which follows their rate and the servers' delay."""

from __future__ import annotations

import asyncio
import math
import sys

from .demand import Demand
from .descriptors import capacity

LEAST_IN_FLIGHT = 96
# Windows can wait for only 512 sockets, and each server may keep as many as are in flight.
MOST_IN_FLIGHT = LEAST_IN_FLIGHT if sys.platform == "win32" else 256
# A request that takes longer than this many of the server's quickest has stood in a queue, as on a
# link that is full. More requests would only lengthen that.
_MOST_DELAYS = 4


class Slots:
    """A semaphore whose size changes. Only the network's thread uses it."""

    def __init__(self) -> None:
        self.size, self._semaphore = LEAST_IN_FLIGHT, asyncio.Semaphore(LEAST_IN_FLIGHT)
        self._most = min(MOST_IN_FLIGHT, capacity())
        self._demand = Demand()
        self._quickest: dict[str, float] = {}

    def note(self, server: str, seconds: float) -> None:
        """A request has succeeded in that time."""
        self._quickest[server] = min(seconds, self._quickest.get(server, math.inf))
        self._demand.note(self.without_queueing(server, seconds))

    def without_queueing(self, server: str, seconds: float) -> float:
        """As much of that time as the server's delay can explain."""
        return min(seconds, _MOST_DELAYS * self._quickest.get(server, math.inf))

    async def __aenter__(self) -> None:
        await self._semaphore.acquire()

    async def __aexit__(self, *_: object) -> None:
        """The size moves by one towards the demand, as the slot is dropped or given back twice."""
        wanted = self._demand.wanted(LEAST_IN_FLIGHT, self._most)
        change = (wanted > self.size) - (wanted < self.size)
        self.size += change
        for _turn in range(1 + change):
            self._semaphore.release()
