"""One attempt at one request, through fsspec. All of this runs on the thread of network.py."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable
from typing import Any, Callable, NamedTuple, TypeVar

from ..errors import MissingExtra, import_extra
from .daemons import on_a_thread
from .urls import Url

IN_FLIGHT = 96  # aiohttp keeps up to 100 connections
STALL_SECONDS = 10.0
HEAD_SIZE = 1 << 12

_PACKAGES = {
    **dict.fromkeys(["http", "https"], ("aiohttp", "http")),
    **dict.fromkeys(["s3", "s3a"], ("s3fs", "s3")),
    **dict.fromkeys(["gs", "gcs"], ("gcsfs", "gcs")),
}
# What the file systems call the fields that change with an object, the surest first.
_VERSION_FIELDS = (
    *("generation", "ETag", "etag", "md5Hash", "CRC", "blob_id"),
    *("LastModified", "last_modified", "mtime", "updated", "modify", "created"),
)
_CONTENT_RANGE = re.compile(r"bytes[ =](?:(\d+)-(\d+)|\*)/(\d+)", re.IGNORECASE)
_SIGNED_FOR, _SIGNED_AGAIN_AFTER = 900, 60  # seconds
_Result = TypeVar("_Result")


class Version(NamedTuple):
    size: int
    tag: str  # changes with the contents; empty if the server gives no such thing


class Unusable(Exception):
    """Trying again would not help. The message completes a sentence that starts with the URL."""


class Rejected(Unusable):
    """The server does not take the request."""


class Changed(Exception):
    """The object is no longer the version that was opened."""


class Client:
    """Any file system of fsspec's. Its replies name no version, so that is asked for afterwards."""

    checks_each_reply = False

    def __init__(self, url: Url) -> None:
        self._url, self._idle = url, list[Any]()
        self._asynchronous = file_system_class(url).async_impl and not url.is_chained
        self._threads = asyncio.Semaphore(8)
        self.fs: Any = self._connect() if self._asynchronous else None

    def _options(self) -> dict[str, Any]:
        return dict(self._url.access.storage_options or {})

    def _connect(self) -> Any:
        from fsspec.core import url_to_fs

        # A cached instance may be another process's, or tied to another loop.
        options = {**self._options(), "skip_instance_cache": True}
        if self._asynchronous:
            options["asynchronous"] = True
        return url_to_fs(self._url.address, **options)[0]

    def _path(self, fs: Any, url: Url) -> str:
        if url.is_chained:  # its last parts are the file system's own
            from fsspec.core import url_to_fs

            return url_to_fs(url.address, **self._options())[1]
        return fs._strip_protocol(url.address)

    async def _call(self, method: str, url: Url, **options: Any) -> Any:
        if self._asynchronous:
            path = self._path(self.fs, url)
            self.fs.invalidate_cache(path)
            return await getattr(self.fs, f"_{method}")(path, **options)

        def call() -> Any:
            """Few of these file systems can be shared by threads."""
            idle = self._idle  # which may be replaced meanwhile
            try:
                fs = idle.pop()
            except IndexError:
                fs = self._connect()
            fs.invalidate_cache()
            result = getattr(fs, method)(self._path(fs, url), **options)
            idle.append(fs)
            return result

        async with self._threads:
            return await asyncio.wrap_future(on_a_thread(call))

    async def version(self, url: Url) -> Version:
        info = await self._call("info", url)
        if info.get("type") == "directory" or info.get("size") is None:
            raise Unusable("is not a file of a known size.\nGive the URL of a .rec file.")
        tag = next(filter(None, map(info.get, _VERSION_FIELDS)), "")
        return Version(int(info["size"]), str(tag))

    async def open(self, url: Url) -> tuple[Version, bytes]:
        """The object's version and its first bytes."""
        version = await self.version(url)
        end = min(HEAD_SIZE, version.size)
        return version, await Client.read(self, url, version, 0, end) if end else b""

    async def read(self, url: Url, version: Version, start: int, end: int) -> bytes:
        try:
            data = await self._call("cat_file", url, start=start, end=end)
            if len(data) == end - start:
                return bytes(data)
            if len(data) == version.size:
                raise _ignores_ranges()
            raise ConnectionError(f"{len(data):,} bytes came, of {end - start:,}")
        except Exception:
            if await self.version(url) != version:
                raise Changed from None
            raise

    async def close(self) -> None:
        for name in ("_s3", "_session"):  # s3fs's, and that of the others
            if session := getattr(self.fs, name, None):
                await session.close()


class HttpClient(Client):
    """fsspec's session, but not its `cat_file`, which takes any reply for the range asked for."""

    checks_each_reply = True

    def __init__(self, url: Url) -> None:
        super().__init__(url)
        import aiohttp

        self._request = {**self.fs.kwargs}
        if "timeout" not in self.fs.client_kwargs:
            stall = aiohttp.ClientTimeout(sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS)
            self._request.setdefault("timeout", stall)
        self._headers = {**self._request.pop("headers", {}), "Accept-Encoding": "identity"}

    def _options(self) -> dict[str, Any]:
        return super()._options() if self._url.is_http else {}

    async def address(self, url: Url) -> Any:
        import yarl

        # A signature holds only for the query as it was written.
        as_given = "?" in url.address and url.address.isascii() and " " not in url.address
        return yarl.URL(url.address, encoded=True) if as_given else self.fs.encode_url(url.address)

    async def _get(
        self, url: Url, start: int, end: int, known: Version | None
    ) -> tuple[Version, bytes]:
        headers = {**self._headers, "Range": f"bytes={start}-{end - 1}"}
        session, address = await self.fs.set_session(), await self.address(url)
        async with session.get(address, headers=headers, **self._request) as reply:
            version = _version_of(reply, start, end)
            if known and version != known:
                same_tag = version.tag == known.tag and reply.status == 200
                raise _ignores_ranges() if same_tag else Changed
            # After the checks, since a server that ignores the range sends the whole object.
            data = await reply.read() if version.size else b""
        if len(data) != (size := min(end, version.size) - start):
            raise ConnectionError(f"{len(data):,} bytes came, of {size:,}")
        return version, data

    async def version(self, url: Url) -> Version:
        """By GET, which is the only method that a signed URL allows."""
        return (await self._get(url, 0, 1, None))[0]

    async def open(self, url: Url) -> tuple[Version, bytes]:
        return await self._get(url, 0, HEAD_SIZE, None)

    async def read(self, url: Url, version: Version, start: int, end: int) -> bytes:
        return (await self._get(url, start, end, version))[1]


def _version_of(reply: Any, start: int, end: int) -> Version:
    """Raises unless the reply holds just that range, or all that the object has of it."""
    status, headers = reply.status, reply.headers
    answer = f"the server answered {status} {reply.reason or ''}".strip()
    if status in (404, 410):
        raise FileNotFoundError(answer)
    if status in (401, 403):
        raise PermissionError(answer)
    if status >= 500 or status in (408, 429):
        raise ConnectionError(answer)
    if status == 416:
        if start:
            raise Changed
        return Version(0, "")
    if status not in (200, 206):
        raise Rejected(f"cannot be read: {answer}.\nCheck the URL and storage_options.")
    if headers.get("Content-Encoding", "identity").lower() not in ("identity", ""):
        raise Unusable("is sent compressed.\nServe it as it is, with no Content-Encoding.")
    tag = headers.get("ETag") or headers.get("Last-Modified", "")
    if status == 200:
        if start or reply.content_length is None or reply.content_length > end:
            raise _ignores_ranges()
        return Version(reply.content_length, tag if reply.content_length else "")
    sent = _CONTENT_RANGE.fullmatch(headers.get("Content-Range", ""))
    if not sent or sent.group(1, 2) != (str(start), str(min(end, int(sent[3])) - 1)):
        raise _ignores_ranges()
    return Version(int(sent[3]), tag)


def _ignores_ranges() -> Unusable:
    return Unusable(
        "cannot be read in pieces: its server does not send the Range that is asked for.\n"
        "Serve it from one that does, such as nginx or a bucket, or download it."
    )


class _PresignedClient(HttpClient):
    def __init__(self, s3: Any) -> None:
        super().__init__(Url("https://"))
        self._s3, self._signed = s3, dict[str, tuple[float, Any]]()

    async def address(self, url: Url) -> Any:
        import yarl

        signed_at, address = self._signed.get(url.address, (0, None))
        if not 0 <= time.time() - signed_at < _SIGNED_AGAIN_AFTER:
            signed = await self._s3._url(url.address, expires=_SIGNED_FOR, **self._s3.req_kw)
            address = yarl.URL(signed, encoded=True)
            self._signed[url.address] = time.time(), address
        return address


class S3Client(Client):
    """s3fs signs an object's URL once, and the ranges are read from that.

    Signing each request takes more CPU time than decoding a photograph. It is done all the same
    where such a URL does not work, as behind a proxy or under a policy that forbids it.
    """

    def __init__(self, url: Url) -> None:
        super().__init__(url)
        self.fs.retries = 1
        self._presigned = _PresignedClient(self.fs)
        self._decided, self._deciding = False, asyncio.Lock()

    def _options(self) -> dict[str, Any]:
        import fsspec.config

        options = {**fsspec.config.conf.get("s3", {}), **super()._options()}
        defaults = {
            **dict.fromkeys(["connect_timeout", "read_timeout"], STALL_SECONDS),
            "max_pool_connections": IN_FLIGHT,
            "retries": {"total_max_attempts": 1},  # network.py retries
            "signature_version": "s3v4",
        }
        return {**options, "config_kwargs": {**defaults, **options.get("config_kwargs", {})}}

    async def _decide(self, url: Url) -> None:
        import aiohttp
        from botocore.utils import get_environ_proxies

        async with self._deciding:
            if self._decided:
                return
            # This also tells s3fs the bucket's region, for which it then signs.
            version = await super().version(url)
            address = str(await self._presigned.address(url))
            if not (self.fs.config_kwargs.get("proxies") or get_environ_proxies(address)):
                unsuitable = PermissionError, FileNotFoundError, aiohttp.ClientSSLError
                with contextlib.suppress(*unsuitable):
                    self.checks_each_reply = await self._presigned.version(url) == version
            self._decided = version.size > 0

    async def _ask(self, url: Url, request: Callable[[Any], Awaitable[_Result]]) -> _Result:
        if not self._decided:
            await self._decide(url)
        if self.checks_each_reply:
            with contextlib.suppress(PermissionError):
                return await request(self._presigned)
            # A policy may be new, or hold for one folder. This raises if the object is refused too.
            await super().version(url)
            self.checks_each_reply = False
        return await request(super())

    async def version(self, url: Url) -> Version:
        return await self._ask(url, lambda reader: reader.version(url))

    async def open(self, url: Url) -> tuple[Version, bytes]:
        return await self._ask(url, lambda reader: reader.open(url))

    async def read(self, url: Url, version: Version, start: int, end: int) -> bytes:
        return await self._ask(url, lambda reader: reader.read(url, version, start, end))

    async def close(self) -> None:
        await super().close()
        await self._presigned.close()


class ArchiveClient(Client):
    """A file in an archive. Its directory is read once, so the archive's own version counts too."""

    def __init__(self, url: Url, archive: Url) -> None:
        super().__init__(url)
        self._archive, self._its_client = archive, new_client(archive)
        self._latest: Version | None = None

    async def version(self, url: Url) -> Version:
        whole = await self._its_client.version(self._archive)
        if whole != self._latest:
            self._latest, self._idle = whole, []
        size, tag = await super().version(url)
        return Version(size, whole.tag and f"{tag} {whole.size} {whole.tag}")

    async def close(self) -> None:
        await self._its_client.close()


def file_system_class(url: Url) -> Any:
    """Raises, with the name of the package, if that is missing."""
    package, extra = _PACKAGES.get(url.protocol, ("fsspec", "http"))
    import_extra(package, package, extra, f"Reading {url}")
    fsspec = import_extra("fsspec", "fsspec", extra, f"Reading {url}")
    try:
        return fsspec.get_filesystem_class(url.protocol)
    except ImportError as error:  # which names the package
        raise MissingExtra(f"Reading {url} needs another package. {error}") from None
    except ValueError:
        raise ValueError(
            f"{url} has a protocol that fsspec does not know. Check the URL."
        ) from None


def new_client(url: Url) -> Client:
    if url.is_http:
        return HttpClient(url)
    if archive := url.archive:
        return ArchiveClient(url, archive)
    return S3Client(url) if url.protocol in ("s3", "s3a") and not url.is_chained else Client(url)
