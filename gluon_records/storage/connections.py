"""A connection to a web server that receives a range straight into its place in memory.

It understands only a 206 of the length that was asked for. Of any other reply it gives the head.
"""

from __future__ import annotations

import asyncio
import re
from typing import Any, Callable, NamedTuple, cast

from . import clients

_LONGEST_HEAD = 1 << 14
_END_OF_HEAD = b"\r\n\r\n"
_STATUS_LINE = re.compile(r"HTTP/1\.1 ([0-9]{3})(?: (.*))?")


class Head(NamedTuple):
    """The start of a reply. The names are aiohttp's, so that one function judges both."""

    status: int  # 0 if the reply is not understood
    reason: str
    headers: Any
    content_length: int | None  # None unless that alone says where the body ends

    @property
    def ends_connection(self) -> bool:
        return "close" in self.headers.get("Connection", "").lower()


def parse_head(data: bytes | bytearray) -> Head:
    """`data` is without the empty line."""
    from multidict import CIMultiDict  # which comes with aiohttp

    first, *lines = data.decode("utf-8", "surrogateescape").split("\r\n")
    status_line, headers = _STATUS_LINE.fullmatch(first), CIMultiDict[str]()
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon or name != name.strip():
            return Head(0, "", headers, None)
        headers.add(name, value.strip(" \t"))
    if not status_line:
        return Head(0, "", headers, None)
    return Head(int(status_line[1]), status_line[2] or "", headers, plain_length(headers))


def plain_length(headers: Any) -> int | None:
    """The Content-Length, if nothing else has a say in where the body ends."""
    length = ",".join(headers.getall("Content-Length", ()))
    is_number = length.isascii() and length.isdigit() and len(length) < 20
    return int(length) if is_number and "Transfer-Encoding" not in headers else None


class Connection(asyncio.BufferedProtocol):
    """One request at a time. It closes itself after `STALL_SECONDS` of silence, busy or idle."""

    def __init__(self, on_closed: Callable[[Connection], None]) -> None:
        self.is_open, self._on_closed = True, on_closed
        self._loop = asyncio.get_running_loop()
        self._head_room = bytearray(_LONGEST_HEAD)
        self._reply: asyncio.Future[Head] | None = None
        self._head: Head | None = None
        self._body = memoryview(b"")
        self._received = 0  # of the head, and once that is known, of the body

    async def request(self, message: bytes, body: memoryview) -> Head:
        """Send `message`. `body` is filled if the reply is a 206 of its length."""
        if not self.is_open:
            raise ConnectionError("the server closed the connection")
        self._reply, self._body = self._loop.create_future(), body
        self._active_at = self._loop.time()
        try:
            self._transport.write(message)
            return await self._reply
        except BaseException:  # also if it is cancelled, after which nothing may write to `body`
            self.close()
            raise
        finally:
            self._reply, self._head, self._body, self._received = None, None, memoryview(b""), 0

    @property
    def _is_awaited(self) -> bool:
        return self._reply is not None and not self._reply.done()

    def close(self, error: Exception | None = None) -> None:
        """A request that is under way raises `error`."""
        if self._reply and self._is_awaited:
            self._reply.set_exception(error or ConnectionError("the server closed the connection"))
        if self.is_open:
            self.is_open = False
            self._timer.cancel()
            self._transport.abort()
            self._on_closed(self)

    def _watch(self) -> None:
        deadline = self._active_at + clients.STALL_SECONDS
        if self._loop.time() < deadline:
            self._timer = self._loop.call_at(deadline, self._watch)
        else:
            self.close(asyncio.TimeoutError())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._active_at = self._loop.time()
        self._timer = self._loop.call_later(clients.STALL_SECONDS, self._watch)

    def eof_received(self) -> None:
        self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self.close(exc)

    def get_buffer(self, sizehint: int) -> memoryview:
        if not self._is_awaited:
            return memoryview(self._head_room)
        room = memoryview(self._head_room) if self._head is None else self._body
        return room[self._received :]

    def buffer_updated(self, nbytes: int) -> None:
        if not self._is_awaited:  # these bytes would be taken for the next reply
            self.close()
            return
        self._active_at = self._loop.time()
        self._received += nbytes
        if self._head is None:
            self._look_for_the_head()
        elif self._received == len(self._body):
            self._finish(self._head, keep_open=not self._head.ends_connection)

    def _look_for_the_head(self) -> None:
        end = self._head_room.find(_END_OF_HEAD, 0, self._received)
        if end < 0:
            if self._received == _LONGEST_HEAD:
                self._finish(parse_head(b""), keep_open=False)
            return
        head = parse_head(self._head_room[:end])
        early = memoryview(self._head_room)[end + len(_END_OF_HEAD) : self._received]
        if head.status != 206 or head.content_length != len(self._body):
            self._finish(head, keep_open=False)
        elif len(early) > len(self._body):
            self.close(ConnectionError("the reply is longer than its Content-Length"))
        else:
            self._body[: len(early)] = early
            self._head, self._received = head, 0
            self.buffer_updated(len(early))

    def _finish(self, head: Head, *, keep_open: bool) -> None:
        assert self._reply
        self._reply.set_result(head)
        if not keep_open:
            self.close()
