"""The client for s3://."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable
from typing import Any, Callable, TypeVar

from . import clients
from .clients import Client
from .replies import Rejected, Unusable, Version, boto_reply
from .slots import MOST_IN_FLIGHT
from .urls import Url
from .web import HttpClient

_SIGNED_FOR, _SIGNED_AGAIN_AFTER = 900, 60  # seconds
# S3's answers to a request that was signed for another region than the bucket's, or sent to one.
_MISDIRECTED = (301, 400)
_REGION = re.compile("[A-Za-z0-9][A-Za-z0-9-]{0,62}")
_REGION_IN_ERROR = re.compile(r"<Region>([^<]+)</Region>|expecting (?:'|&#39;|&apos;)([\w-]+)")
_Result = TypeVar("_Result")


class _OtherRegion(Rejected):
    """The reply names another region for the bucket than the request did."""

    def __init__(self, region: str) -> None:
        super().__init__(
            f"is in the region {region}, which this endpoint does not serve.\nGive that region's "
            "endpoint_url in storage_options or AWS_ENDPOINT_URL, or for Amazon's S3 give none."
        )
        self.region = region


async def _region_named_by(reply: Any) -> str | None:
    region = reply.headers.get("x-amz-bucket-region")
    if not region:
        text = (await reply.content.read(1 << 16)).decode(errors="replace")
        found = _REGION_IN_ERROR.search(text)
        region = found and (found[1] or found[2])
    return region if region and _REGION.fullmatch(region) else None


class _PresignedClient(HttpClient):
    """Reads from URLs that s3fs has signed."""

    def __init__(self, s3: Any) -> None:
        super().__init__(Url("https://"))
        self._is_direct = True
        self.sign_with(s3)

    def sign_with(self, s3: Any) -> None:
        self._s3, self._signed = s3, dict[str, tuple[float, Any]]()

    async def address(self, url: Url) -> Any:
        import yarl

        signed_at, address = self._signed.get(url.address, (0, None))
        if not 0 <= time.time() - signed_at < _SIGNED_AGAIN_AFTER:
            signed = await self._s3._url(url.address, expires=_SIGNED_FOR, **self._s3.req_kw)
            address = yarl.URL(signed, encoded=True)
            self._signed[url.address] = time.time(), address
        return address

    async def _version_in(self, reply: Any, start: int, end: int) -> Version:
        if reply.status in _MISDIRECTED and (region := await _region_named_by(reply)):
            is_other = region != self._s3._s3.meta.region_name
            if is_other or reply.status == 301:
                raise _OtherRegion(region)
        return await super()._version_in(reply, start, end)


class S3Client(Client):
    """s3fs signs an object's URL once, and the ranges are read from that.

    Signing each request takes more CPU time than decoding a photograph. It is done all the same
    where such a URL does not work, as behind a proxy or under a policy that forbids it.
    """

    def __init__(self, url: Url) -> None:
        self._region: str | None = None  # the bucket's, if a reply has corrected the user's
        super().__init__(url)
        self._presigned = _PresignedClient(self.fs)
        self._decided, self._deciding = False, asyncio.Lock()

    def _connect(self) -> Any:
        fs = super()._connect()
        fs.retries = 1
        return fs

    def _options(self) -> dict[str, Any]:
        import fsspec.config

        options = {**fsspec.config.conf.get("s3", {}), **super()._options()}
        defaults = {
            **dict.fromkeys(["connect_timeout", "read_timeout"], clients.STALL_SECONDS),
            "max_pool_connections": MOST_IN_FLIGHT,
            "retries": {"total_max_attempts": 1},  # network.py retries
            "signature_version": "s3v4",
        }
        if self._region:
            client = options.get("client_kwargs") or {}
            options["client_kwargs"] = {**client, "region_name": self._region}
        return {**options, "config_kwargs": {**defaults, **options.get("config_kwargs", {})}}

    async def _is_behind_proxy(self, url: Url) -> bool:
        from botocore.utils import get_environ_proxies

        address = str(await self._presigned.address(url))
        return bool(self.fs.config_kwargs.get("proxies") or get_environ_proxies(address))

    async def _signed_version(self, url: Url) -> Version | None:
        """The version that a signed URL gives, or None if such a URL does not work."""
        import aiohttp

        if await self._is_behind_proxy(url):
            return None
        try:
            return await self._presigned.version(url)
        except _OtherRegion:
            raise
        except (PermissionError, FileNotFoundError, Unusable, aiohttp.ClientSSLError):
            return None

    async def _try_both_ways(self, url: Url) -> None:
        try:
            version = await super().version(url)
        except OSError as error:
            if boto_reply(error)[0] in _MISDIRECTED:
                await self._signed_version(url)  # a reply to HEAD has no body to name the region
            raise
        try:
            self.checks_each_reply = await self._signed_version(url) == version
        except _OtherRegion:
            if self._region is None:
                raise
        self._decided = version.size > 0

    async def _decide(self, url: Url) -> None:
        """Find the bucket's region, and whether signed URLs work."""
        async with self._deciding:
            if self._decided:
                return
            try:
                return await self._try_both_ways(url)
            except _OtherRegion as other:
                self._region = other.region
            misdirected, self.fs = self.fs, self._connect()
            self._presigned.sign_with(self.fs)
            await misdirected._s3.close()
            await self._try_both_ways(url)

    async def _ask(self, url: Url, request: Callable[[Any], Awaitable[_Result]]) -> _Result:
        if not self._decided:
            await self._decide(url)
        if self.checks_each_reply:
            with contextlib.suppress(PermissionError, Rejected):
                return await request(self._presigned)
            # A policy may be new, or hold for one folder. This raises if the object is refused too.
            await super().version(url)
            self.checks_each_reply = False
        return await request(super())

    async def version(self, url: Url) -> Version:
        return await self._ask(url, lambda reader: reader.version(url))

    async def open(self, url: Url) -> tuple[Version, bytes]:
        return await self._ask(url, lambda reader: reader.open(url))

    async def read(self, url: Url, version: Version, start: int, end: int) -> bytes | memoryview:
        return await self._ask(url, lambda reader: reader.read(url, version, start, end))

    async def close(self) -> None:
        await super().close()
        await self._presigned.close()
