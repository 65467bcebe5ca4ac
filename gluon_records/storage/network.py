"""Many requests at once, with retries and time limits, on one thread for each process."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import errno
import logging
import math
import random
import selectors
import sys
import threading
import time
from collections.abc import Awaitable, Coroutine, Sequence
from typing import Any, Callable, NamedTuple, TypeVar

from ..base.caching import cached_property
from ..base.forking import in_forked_child
from ..base.interrupts import HeldInterrupts
from ..errors import MissingExtra, MissingLogin, ReadError, file_error
from . import clients
from .archives import new_client
from .clients import Client
from .pending import Pending
from .replies import Busy, Changed, Rejected, Unusable, Version
from .slots import Slots
from .urls import Url

_Result = TypeVar("_Result")
_Item = TypeVar("_Item")

# Between attempts. Fewer are made at opening, where a failure is more often a wrong address.
PAUSES, _PAUSES_AT_OPENING = (0, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8), 5
# No attempt starts later than this, so that the error comes before a DataLoader's time-out.
_GIVE_UP_SECONDS = 30
# The longest that Retry-After may hold up one request. With the above, a DataLoader's time-out.
_LONGEST_WAIT = 90
_WAIT_WORTH_LOGGING = 5
_SLOWEST_BYTES_A_SECOND = 8 << 10
_jitter = random.SystemRandom()  # which leaves the program's own generator alone
_LOG = logging.getLogger("gluon_records")
_REOPEN = "Leave the object alone while it is being read, and open it again for the new contents."
_LOGIN_REMEDY = (
    "Check the keys in storage_options or the environment, and that they or the URL's signature "
    "have not expired. A public bucket needs storage_options={'anon': True}."
)


class Refused(ReadError):
    """Access was refused. Buckets and signed URLs also answer so for a missing object."""


class RemoteObject(NamedTuple):
    url: Url
    version: Version


class Range:
    """A byte range of an object. `data` is set when it has arrived."""

    __slots__ = ("data", "end", "source", "start")
    data: bytes | memoryview

    def __init__(self, source: RemoteObject, start: int, end: int) -> None:
        self.source, self.start, self.end = source, start, end


def _is_refusal(error: Exception) -> bool:
    """Each library has its own errors for a login that is missing or wrong."""
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    return (
        any(word in names for word in ("Permission", "Credential", "Authentication", "TokenRetr"))
        or vars(error).get("code") in (401, 403)
        or str(error).startswith("Forbidden")
    )


def _final_error(error: Exception, url: Url, opening: bool) -> Exception | None:
    """The error to raise for the user, or None if another attempt may succeed."""
    name = str(url)
    if isinstance(error, Changed):
        return file_error(name, "was replaced while open", _REOPEN)
    if isinstance(error, Unusable):
        return (Refused if isinstance(error, Rejected) else ReadError)(f"{name} {error}", name)
    if isinstance(error, FileNotFoundError):
        if opening:
            return FileNotFoundError(errno.ENOENT, "No such object", name)
        return file_error(name, "was moved or deleted while open", _REOPEN)
    if isinstance(error, ImportError):
        return MissingExtra(f"Reading {name} needs another package. {_reason(error, url)}")
    if _is_refusal(error):
        return Refused(
            f"Access to {name} was refused: {_reason(error, url)}.\n{_LOGIN_REMEDY}", name
        )
    if opening and isinstance(error, (TypeError, ValueError)):
        problem = f"{name} cannot be opened: {_reason(error, url)}"
        return ReadError(f"{problem}.\nCheck the URL and storage_options.", name)
    return None


def _missing_login(url: Url, error: Exception) -> MissingLogin:
    problem = str(error).partition("\n")[0].rstrip(".")
    return MissingLogin(
        f"{url} came from a pickle, which holds no login, and cannot be opened: {problem}.\n"
        "First open it in this process with its storage_options or its whole URL; what was "
        "unpickled then uses that login. Or put the login in a usual place, such as "
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or fsspec's configuration.",
        str(url),
    )


def _waited_enough(url: Url, busy: Busy, waited: float) -> ReadError:
    return ReadError(
        f"{url} cannot be read: {busy} and asks for a wait of {busy.seconds:,.0f} seconds "
        f"(Retry-After), after {waited:.0f} so far. The limit is {_LONGEST_WAIT} in all.\n"
        "Try again later, or make fewer requests: use cache_dir or BlockShuffle, or download it.",
        str(url),
    )


def _reason(error: Exception, url: Url) -> str:
    if isinstance(error, (asyncio.TimeoutError, TimeoutError)):
        return "the server took too long"
    return (
        " ".join(url.without_secrets(str(error)).split())[:300].rstrip(".") or type(error).__name__
    )


async def _within(seconds: float, work: Awaitable[_Result]) -> _Result:
    if sys.version_info >= (3, 11):  # `wait_for` makes a task for each request
        async with asyncio.timeout(seconds):
            return await work
    return await asyncio.wait_for(work, seconds)


class Network:
    """Its public methods may be called from any thread but its own."""

    def __init__(self) -> None:
        # Not epoll: a forked child shares that, and would change it when it frees what it inherits.
        selector = getattr(selectors, "PollSelector", selectors.SelectSelector)()
        self._loop = asyncio.SelectorEventLoop(selector)
        self._clients: dict[str, Client] = {}
        self._failed_at: dict[str, float] = {}
        self._busy_until: dict[str, float] = {}
        threading.Thread(None, self._loop.run_forever, "gluon_records storage", daemon=True).start()

    def _start(self, work: Coroutine[Any, Any, _Result]) -> Pending[_Result]:
        with HeldInterrupts():
            return Pending(asyncio.run_coroutine_threadsafe(work, self._loop))

    def _run(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        future = self._start(work)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def _client(self, url: Url) -> Client:
        if url.client_key not in self._clients:
            self._clients[url.client_key] = new_client(url)
        return self._clients[url.client_key]

    @cached_property
    def _slots(self) -> Slots:
        """Made on the loop's thread, as Python 3.9 requires."""
        return Slots()

    async def _each(self, work: Callable[[_Item], Awaitable[None]], items: Sequence[_Item]) -> None:
        """Do `work` for many items at once, starting them in order. An error cancels the rest."""
        waiting = iter(items)

        async def serve() -> None:
            for item in waiting:
                await work(item)

        tasks = [asyncio.ensure_future(serve()) for _ in range(min(len(items), self._slots.size))]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def _retried(
        self,
        url: Url,
        request: Callable[[Client], Awaitable[_Result]],
        size: int = 0,
        opening: bool = False,
    ) -> _Result:
        limit = 3 * clients.STALL_SECONDS + size / _SLOWEST_BYTES_A_SECOND
        async with self._slots:
            start, attempts = time.monotonic(), 0
            waited = asked = 0.0  # seconds: for any request's Retry-After, and in this one's
            while True:
                if self._busy_until:
                    waited += await self._wait_while_busy(url)
                sent = time.monotonic()
                try:
                    result = await _within(limit, request(self._client(url)))
                except Busy as busy:
                    # At least a second is counted, which bounds the attempts.
                    if max(waited, asked) + busy.seconds <= _LONGEST_WAIT:
                        asked += max(busy.seconds, 1)
                        self._note_busy(url, busy)
                        continue
                    failure: Exception | None = _waited_enough(url, busy, max(waited, asked))
                except Exception as error:
                    failure, reason = _final_error(error, url, opening), _reason(error, url)
                else:
                    self._failed_at.pop(url.client_key, None)
                    self._slots.note(url.client_key, time.monotonic() - sent)
                    return result
                # Outside the handler, so that no traceback has the original and its secrets.
                if failure:
                    raise failure
                attempts += 1
                if self._gives_up(url, attempts, start + waited, opening):
                    raise ReadError(
                        f"{url} cannot be read: {reason}. That was attempt {attempts}.\n"
                        "Check the address, the network and the server.",
                        str(url),
                    )
                await asyncio.sleep(PAUSES[attempts - 1] * _jitter.uniform(0.5, 1))

    def _note_busy(self, url: Url, busy: Busy) -> None:
        """Hold back all of this process's requests to the server."""
        now, until = time.monotonic(), self._busy_until.get(url.client_key, -math.inf)
        if until <= now and busy.seconds >= _WAIT_WORTH_LOGGING:
            _LOG.warning("%s: %s, and asks for a wait of %.0f seconds", url, busy, busy.seconds)
        self._busy_until[url.client_key] = max(until, now + busy.seconds)

    async def _wait_while_busy(self, url: Url) -> float:
        """Returns the seconds that it has waited."""
        start = time.monotonic()
        while (left := self._busy_until.get(url.client_key, -math.inf) - time.monotonic()) > 0:
            await asyncio.sleep(left)
        self._busy_until.pop(url.client_key, None)
        return time.monotonic() - start

    def _gives_up(self, url: Url, attempts: int, start: float, opening: bool) -> bool:
        """Whether to stop retrying. After one request has, others to its server stop at once."""
        now, server = time.monotonic(), url.client_key
        late = attempts > 1 and now - start > _GIVE_UP_SECONDS  # the process may have been paused
        if opening:
            return late or attempts > _PAUSES_AT_OPENING
        if late or attempts > len(PAUSES):
            self._failed_at[server] = now
        return now - self._failed_at.get(server, -math.inf) < _GIVE_UP_SECONDS

    def open(self, urls: Sequence[Url]) -> list[tuple[Version, bytes]]:
        """Each object's version and first bytes."""
        for url in urls:
            clients.file_system_class(url)
        found: dict[int, tuple[Version, bytes]] = {}

        async def open_one(number: int) -> None:
            url = urls[number]
            try:
                found[number] = await self._retried(url, lambda one: one.open(url), opening=True)
            except (ReadError, FileNotFoundError) as error:
                # Servers also call private files missing, or send a page to log in on.
                if url.lacks_login:
                    raise _missing_login(url, error) from None
                raise

        self._run(self._each(open_one, range(len(urls))))
        return [found[number] for number in range(len(urls))]

    async def _confirm(self, source: RemoteObject) -> None:
        async def compare(client: Client) -> None:
            if await client.version(source.url) != source.version:
                raise Changed

        await self._retried(source.url, compare)

    def confirm(self, sources: Sequence[RemoteObject]) -> None:
        """Raises if one of them has changed."""
        self._run(self._each(self._confirm, sources))

    def fetch(self, ranges: Sequence[Range]) -> Pending[float]:
        """Start fetching. The ranges' data may be used only once the future has succeeded.

        Its result is their delay in seconds. There is at least one range.
        """
        began = time.monotonic()
        unconfirmed: dict[int, RemoteObject] = {}

        async def fetch_one(part: Range) -> None:
            async def read(client: Client) -> None:
                part.data = await client.read(*part.source, part.start, part.end)
                if not client.checks_each_reply:
                    unconfirmed[id(part.source)] = part.source

            await self._retried(part.source.url, read, part.end - part.start)

        async def fetch_all() -> float:
            await self._each(fetch_one, ranges)
            await self._each(self._confirm, list(unconfirmed.values()))
            server = ranges[0].source.url.client_key
            return self._slots.without_queueing(server, time.monotonic() - began)

        return self._start(fetch_all())

    def close(self) -> None:
        """Close the sessions, or aiohttp complains about them as the program ends."""

        async def close_all() -> None:
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()
            for client in list(self._clients.values()):
                await client.close()

        with contextlib.suppress(Exception):
            asyncio.run_coroutine_threadsafe(close_all(), self._loop).result(timeout=2)


_network: Network | None = None
_starting = threading.Lock()
_inherited: list[Network | None] = []  # freeing one would close connections that the parent uses


def network() -> Network:
    global _network
    with HeldInterrupts(), _starting:
        _network = _network or Network()
        return _network


def _start_afresh() -> None:
    global _network, _starting
    _inherited.append(_network)
    _network, _starting = None, threading.Lock()


@atexit.register
def _close() -> None:
    if _network:
        _network.close()


in_forked_child(_start_afresh)
