"""The process's own connections to web servers, which all its clients share."""

from __future__ import annotations

import asyncio
import ssl
from collections import defaultdict

from ..base.forking import in_forked_child
from . import clients
from .connections import Connection, Head
from .slots import MOST_IN_FLIGHT

Origin = tuple[str, str, int]  # the scheme, the host and the port

_NEXT_ADDRESS_SECONDS = 0.25  # before a host's next address is tried too, as aiohttp does


class ConnectionPool:
    """Only the network's thread uses it."""

    def __init__(self) -> None:
        self._open: dict[Connection, Origin] = {}
        self._idle = defaultdict[Origin, dict[Connection, None]](dict)  # the latest comes last
        self._tls: ssl.SSLContext | None = None

    async def request(self, server: Origin, message: bytes, body: memoryview) -> Head | None:
        """As `Connection.request`. None if no connection can be made."""
        idle = self._idle[server]
        try:
            connection = idle.popitem()[0] if idle else await self._connect(server)
        except (OSError, asyncio.TimeoutError):
            return None
        head = await connection.request(message, body)
        if connection.is_open:
            idle[connection] = None
        return head

    async def _connect(self, server: Origin) -> Connection:
        scheme, host, port = server
        if scheme == "https" and self._tls is None:
            self._tls = ssl.create_default_context()
        connecting = asyncio.get_running_loop().create_connection(
            lambda: Connection(on_closed=self._forget),
            host,
            port,
            ssl=self._tls if scheme == "https" else None,
            happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS,
        )
        _, connection = await asyncio.wait_for(connecting, clients.STALL_SECONDS)
        if connection.is_open:
            self._open[connection] = server
        if len(self._open) > MOST_IN_FLIGHT:
            self._close_an_idle_one()
        return connection

    def _close_an_idle_one(self) -> None:
        if most_idle := max(self._idle.values(), key=len):
            next(iter(most_idle)).close()

    def _forget(self, connection: Connection) -> None:
        if server := self._open.pop(connection, None):
            self._idle[server].pop(connection, None)

    def close(self) -> None:
        for connection in list(self._open):
            connection.close()


_pool = ConnectionPool()


def pool() -> ConnectionPool:
    return _pool


def _start_afresh() -> None:
    """The parent's stays untouched, and alive in the loop that network.py keeps."""
    global _pool
    _pool = ConnectionPool()


in_forked_child(_start_afresh)
