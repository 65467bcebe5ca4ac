"""The client for http:// and https://."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from typing import Any

from . import clients
from .clients import HEAD_SIZE, Client
from .redirects import Sessions, origin
from .repeater import Repeater
from .replies import Busy, Changed, Unusable, Version, ignores_ranges, version_of
from .urls import Url

# Servers differ in how they answer a signature that has expired.
_EXPIRED = PermissionError, FileNotFoundError, Unusable, Changed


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
        self._sessions, self._repeater = Sessions(self.fs, options), Repeater(self.fs)
        self._targets: dict[str, Any] = {}
        self._finding = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._is_direct = False  # whether the server has sent data, and never a redirect

    def _options(self) -> dict[str, Any]:
        return super()._options() if self._url.is_http else {}

    async def address(self, url: Url) -> Any:
        import yarl

        # A signature holds only for the query as it was written.
        as_given = "?" in url.address and url.address.isascii() and " " not in url.address
        return yarl.URL(url.address, encoded=True) if as_given else self.fs.encode_url(url.address)

    async def _version_in(self, reply: Any, start: int, end: int) -> Version:
        return version_of(reply, start, end)

    async def _get(
        self, url: Url, start: int, end: int, known: Version | None, target: Any = None
    ) -> tuple[Version, bytes]:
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
            data = await reply.read() if version.size else b""
        if len(data) != (size := min(end, version.size) - start):
            raise ConnectionError(f"{len(data):,} bytes came, of {size:,}")
        self._repeater.learn(url.address, address, reply)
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
        return await self._get(url, 0, HEAD_SIZE, None)

    async def _from_target(self, url: Url, version: Version, start: int, end: int) -> bytes | None:
        """The range, from where the URL last redirected to. None if that is unknown or expired."""
        if (target := self._targets.get(url.address)) is None:
            return None
        try:
            return (await self._get(url, start, end, version, target))[1]
        except Busy:
            raise
        except Exception as error:
            if self._drop_target(url, target, error):
                return None
            raise

    def _drop_target(self, url: Url, target: Any, error: Exception) -> bool:
        """Forget a target that has failed. Returns whether it may only have expired."""
        if self._targets.get(url.address) is target:
            del self._targets[url.address]
        return isinstance(error, _EXPIRED)

    async def read(self, url: Url, version: Version, start: int, end: int) -> bytes:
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

    async def fetch(self, url: Url, version: Version, start: int, end: int) -> bytes | memoryview:
        target = self._targets.get(url.address)
        address = target or await self.address(url)
        try:
            data = await self._repeater.read(url.address, address, version, start, end)
        except Busy:
            raise
        except Exception as error:
            if target is None or not self._drop_target(url, target, error):
                raise
            data = None
        return await self.read(url, version, start, end) if data is None else data

    async def close(self) -> None:
        await self._sessions.close()
        await super().close()
