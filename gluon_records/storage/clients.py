"""One attempt at one request, through fsspec. All of this runs on the thread of network.py."""

from __future__ import annotations

import asyncio
from typing import Any

from ..errors import MissingExtra, import_extra
from .daemons import on_a_thread
from .replies import (
    Busy,
    Changed,
    Unusable,
    Version,
    boto_reply,
    ignores_ranges,
    is_temporary,
    request_to_wait,
)
from .urls import Url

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
# And the field that holds the id by which a URL asks for that version.
_VERSION_IDS = ("VersionId", "generation", "version_id")


def _check_pinned(url: Url, info: dict[str, Any]) -> None:
    """Raises unless `info` is of the version that the URL names. Some servers ignore that."""
    # S3 calls a version "null" that was stored while the bucket kept none.
    sent = str(next(filter(None, map(info.get, _VERSION_IDS)), "null"))
    if url.pinned_version not in (None, sent):
        raise Unusable(
            f"was asked for in the version {url.pinned_version!r}, and the server sends another.\n"
            "Check the version's id, and that the bucket keeps versions."
        )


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
        try:
            return await self._call_file_system(method, url, **options)
        except OSError as error:
            status, headers = boto_reply(error)
            if is_temporary(status) and (busy := request_to_wait(status, headers)):
                raise busy from None
            raise

    async def _call_file_system(self, method: str, url: Url, **options: Any) -> Any:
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
        _check_pinned(url, info)
        tag = next(filter(None, map(info.get, _VERSION_FIELDS)), "")
        return Version(int(info["size"]), str(tag))

    async def open(self, url: Url) -> tuple[Version, bytes]:
        """The object's version and its first bytes."""
        version = await self.version(url)
        end = min(HEAD_SIZE, version.size)
        return version, bytes(await Client.read(self, url, version, 0, end)) if end else b""

    async def read(self, url: Url, version: Version, start: int, end: int) -> bytes | memoryview:
        try:
            data = await self._call("cat_file", url, start=start, end=end)
            if len(data) == end - start:
                return bytes(data)
            if len(data) == version.size:
                raise ignores_ranges()
            raise ConnectionError(f"{len(data):,} bytes came, of {end - start:,}")
        except Busy:
            raise
        except Exception:
            if await self.version(url) != version:
                raise Changed from None
            raise

    async def close(self) -> None:
        for name in ("_s3", "_session"):  # s3fs's, and that of the others
            if session := getattr(self.fs, name, None):
                await session.close()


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
