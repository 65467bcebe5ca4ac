"""The client for http:// and https://."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from typing import Any

from . import arena, clients
from .clients import HEAD_SIZE, Client
from .redirects import Sessions, origin
from .replies import Busy, Changed, Unusable, Version, ignores_ranges, version_of
from .slots import MOST_IN_FLIGHT
from .urls import Url

# Servers differ in how they answer a signature that has expired.
_EXPIRED = PermissionError, FileNotFoundError, Unusable, Changed
_READ_BUFFER = 1 << 20


async def _new_session(**options: Any) -> Any:
    """As fsspec's own, but aiohttp would keep to 100 connections, and pause after each 128 KiB."""
    import aiohttp

    if "connector" not in options:
        options["connector"] = aiohttp.TCPConnector(limit=MOST_IN_FLIGHT)
    return aiohttp.ClientSession(**{"read_bufsize": _READ_BUFFER, **options})


async def _body_of(reply: Any, size: int) -> memoryview:
    """In reused memory, since fresh pages would cost more than the copy."""
    body, received = arena.empty(size), 0
    async for piece, _ in reply.content.iter_chunks():
        if received + len(piece) > size:
            raise ConnectionError(f"more than the {size:,} bytes came that were asked for")
        body[received : received + len(piece)] = piece
        received += len(piece)
    if received != size:
        raise ConnectionError(f"{received:,} bytes came, of {size:,}")
    return body


class HttpClient(Client):
    """fsspec's session, but not its `cat_file`, which takes any reply for the range asked for.

    Ranges are read from where a URL last redirected to, for as long as that place gives them.
    """

    checks_each_reply = True

    def __init__(self, url: Url) -> None:
        super().__init__(url)
        import aiohttp

        options, seconds = {**self.fs.kwargs}, clients.STALL_SECONDS
        if "timeout" not in self.fs.client_kwargs:
            stall = aiohttp.ClientTimeout(sock_connect=seconds, sock_read=seconds)
            options.setdefault("timeout", stall)
        self._sessions = Sessions(self.fs, options)
        self._targets: dict[str, Any] = {}
        self._finding = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._is_direct = False  # whether the server has sent data, and never a redirect

    def _options(self) -> dict[str, Any]:
        given = super()._options() if self._url.is_http else {}
        return {"get_client": _new_session, **given}

    async def address(self, url: Url) -> Any:
        import yarl

        # A signature holds only for the query as it was written.
        as_given = "?" in url.address and url.address.isascii() and " " not in url.address
        return yarl.URL(url.address, encoded=True) if as_given else self.fs.encode_url(url.address)

    async def _version_in(self, reply: Any, start: int, end: int) -> Version:
        return version_of(reply, start, end)

    async def _get(
        self, url: Url, start: int, end: int, known: Version | None, target: Any = None
    ) -> tuple[Version, memoryview]:
        """Asks `target`, or without one the URL itself."""
        headers = {"Accept-Encoding": "identity", "Range": f"bytes={start}-{end - 1}"}
        home = await self.address(url)
        reply, address = await self._sessions.get(home, target or home, headers)
        async with reply:
            if reply.status in (401, 403) and origin(address) != origin(home):
                raise PermissionError(
                    f"it redirects to {address.origin()}, which answered {reply.status}. Your "
                    "headers and login are not sent there; if it needs them, give its own URL"
                )
            version = await self._version_in(reply, start, end)
            if known and version != known:
                same_tag = version.tag == known.tag and reply.status == 200
                raise ignores_ranges() if same_tag else Changed
            # After the checks, since a server that ignores the range sends the whole object.
            size = min(end, version.size) - start
            data = await _body_of(reply, size) if version.size else memoryview(b"")
        if address is home:
            self._targets.pop(url.address, None)
        else:
            self._targets[url.address] = address
        self._is_direct = not self._targets
        return version, data

    async def version(self, url: Url) -> Version:
        """By GET, which is the only method that a signed URL allows."""
        return (await self._get(url, 0, 1, None))[0]

    async def open(self, url: Url) -> tuple[Version, bytes]:
        version, head = await self._get(url, 0, HEAD_SIZE, None)
        return version, bytes(head)

    async def _from_target(
        self, url: Url, version: Version, start: int, end: int
    ) -> memoryview | None:
        """The range, from where the URL last redirected to. None if that is unknown or expired."""
        if (target := self._targets.get(url.address)) is None:
            return None
        try:
            return (await self._get(url, start, end, version, target))[1]
        except Busy:
            raise
        except Exception as error:
            if self._targets.get(url.address) is target:
                del self._targets[url.address]
            if isinstance(error, _EXPIRED):
                return None
            raise

    async def read(self, url: Url, version: Version, start: int, end: int) -> memoryview:
        if (data := await self._from_target(url, version, start, end)) is not None:
            return data
        if not self._is_direct:
            # One request finds the target for all, since hubs limit how often they are asked.
            async with self._finding[url.address]:
                if not self._is_direct and url.address not in self._targets:
                    return (await self._get(url, start, end, version))[1]
            if (data := await self._from_target(url, version, start, end)) is not None:
                return data
        return (await self._get(url, start, end, version))[1]

    async def close(self) -> None:
        await self._sessions.close()
        await super().close()
