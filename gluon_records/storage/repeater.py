"""Repeating a request that aiohttp has made, for other ranges, at a fraction of its CPU time.

aiohttp finds out what to send and where: it applies the user's options, and meets the redirects.
Once it has got a plain range, the same headers go out on our own connections. Whatever is unusual
there goes back to aiohttp.
"""

from __future__ import annotations

import math
from time import monotonic
from typing import Any, NamedTuple

from . import arena
from .connection_pool import Origin, pool
from .connections import plain_length
from .redirects import origin
from .replies import Changed, Version, is_temporary, version_of

# The options that show in a request's text. Any other may change how the server is reached.
_VISIBLE_OPTIONS = {"headers", "cookies", "auth", "params", "allow_redirects", "max_redirects"}
# For how long aiohttp takes over after a surprise, so that few requests are made twice.
_PAUSE_SECONDS = 10.0


class _Model(NamedTuple):
    """A request that has worked."""

    address: Any
    server: Origin
    text: bytes  # all but its Range and the empty line


def _is_reached_plainly(fs: Any) -> bool:
    from fsspec.implementations.http import get_client

    return fs.get_client is get_client and {*fs.kwargs, *fs.client_kwargs} <= _VISIBLE_OPTIONS


def _can_be_repeated(reply: Any) -> bool:
    headers = reply.headers
    stays_open = reply.version == (1, 1) and "close" not in headers.get("Connection", "").lower()
    is_plain_range = reply.status == 206 and plain_length(headers) is not None
    return stays_open and is_plain_range and "Set-Cookie" not in headers


class Repeater:
    """It serves one client, whose file system of fsspec's is `fs`."""

    def __init__(self, fs: Any) -> None:
        self._is_allowed, self._paused_until = _is_reached_plainly(fs), -math.inf
        self._models: dict[str, _Model] = {}

    def learn(self, name: str, address: Any, reply: Any) -> None:
        """aiohttp has got a right `reply` from `address`, for the object of that name."""
        if not (self._is_allowed and _can_be_repeated(reply)):
            self._models.pop(name, None)
            return
        sent = reply.request_info
        lines = [f"GET {sent.url.raw_path_qs} HTTP/1.1"]
        lines += [
            f"{key}: {value}" for key, value in sent.headers.items() if key.lower() != "range"
        ]
        text = "".join(f"{line}\r\n" for line in lines).encode("utf-8", "surrogateescape")
        self._models[name] = _Model(address, origin(sent.url), text)

    async def read(
        self, name: str, address: Any, known: Version, start: int, end: int
    ) -> memoryview | None:
        """The range, checked as each reply is. None if aiohttp has to ask for it."""
        model = self._models.get(name)
        if model is None or model.address != address or monotonic() < self._paused_until:
            return None
        body = arena.empty(end - start)
        message = model.text + b"Range: bytes=%d-%d\r\n\r\n" % (start, end - 1)
        head = await pool().request(model.server, message, body)
        is_range = head is not None and head.status == 206 and head.content_length is not None
        if head is None or not (is_range or is_temporary(head.status)):
            self._paused_until = monotonic() + _PAUSE_SECONDS
            return None
        if version_of(head, start, end) != known:
            raise Changed
        if head.content_length != len(body):
            raise ConnectionError(f"{head.content_length:,} bytes came, of {len(body):,}")
        if "Set-Cookie" in head.headers:  # aiohttp's next request gets it too, and keeps it
            self._models.pop(name, None)
        return body
