"""The client for a file in an archive, and the choice among all clients."""

from __future__ import annotations

import asyncio
import io
from typing import Any, Callable

from .clients import Client
from .replies import Version
from .s3 import S3Client
from .urls import Url
from .web import HttpClient

_BUFFER_SIZE = 1 << 20


class _RangeFile(io.RawIOBase):
    """A file of `size` bytes, whose ranges come from `fetch(start, end)`."""

    def __init__(self, name: str, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self.name, self._size, self._fetch, self._position = name, size, fetch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a position before the start of the archive")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._size)
        if end <= start:
            return 0
        buffer[: end - start] = self._fetch(start, end)
        self._position = end
        return end - start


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


class WebArchiveClient(ArchiveClient):
    """A zip or a tar on a web server, which our client reads: fsspec's mishandles redirects."""

    def __init__(self, url: Url, archive: Url) -> None:
        super().__init__(url, archive)
        self._loop = asyncio.get_running_loop()

    def _connect(self) -> Any:
        import fsspec

        version, failures = self._latest, list[Exception]()
        assert version is not None

        def fetch(start: int, end: int) -> bytes:
            request = self._its_client.read(self._archive, version, start, end)
            try:
                return bytes(asyncio.run_coroutine_threadsafe(request, self._loop).result())
            except Exception as error:
                failures.append(error)
                raise

        file = io.BufferedReader(_RangeFile(str(self._archive), version.size, fetch), _BUFFER_SIZE)
        options = self._options()
        options.pop(self._archive.protocol, None)
        options.update(options.pop(self._url.protocol, {}), fo=file, skip_instance_cache=True)
        try:
            return fsspec.filesystem(self._url.protocol, **options)
        except Exception as error:
            # zipfile calls an archive damaged if it cannot be fetched.
            raise (failures[-1] if failures else error) from None

    def _path(self, fs: Any, url: Url) -> str:
        return fs._strip_protocol(url.address.partition("::")[0])

    async def read(self, url: Url, version: Version, start: int, end: int) -> bytes | memoryview:
        if self._latest is None:  # as in a worker process
            await self.version(url)
        return await super().read(url, version, start, end)


def new_client(url: Url) -> Client:
    if url.is_http:
        return HttpClient(url)
    if archive := url.archive:
        is_on_the_web = archive.is_http and url.protocol in ("zip", "tar")
        return (WebArchiveClient if is_on_the_web else ArchiveClient)(url, archive)
    return S3Client(url) if url.protocol in ("s3", "s3a") and not url.is_chained else Client(url)
