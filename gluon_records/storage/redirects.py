"""Following redirects, so that a signature stays valid and a login stays with its own server."""

from __future__ import annotations

import string
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from .replies import Rejected

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 10
# aiohttp's options that say how to reach a server. Any other may say who asks.
_FOR_ANY_ORIGIN = (
    *("timeout", "proxy", "proxy_auth", "proxy_headers"),
    *("ssl", "ssl_context", "verify_ssl", "read_bufsize"),
)


def origin(address: Any) -> tuple[str, str, int]:
    """The scheme, the host and the port of a yarl URL."""
    return address.scheme, address.raw_host, address.port


def _for_any_origin(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in _FOR_ANY_ORIGIN if name in options}


def _target(address: Any, location: str, home: Any) -> Any:
    """Where a redirect from `address` leads. Only what cannot be sent as it is gets escaped."""
    import yarl

    escaped = quote(location, safe=string.punctuation, errors="surrogateescape")
    target = address.join(yarl.URL(escaped, encoded=True))
    if target.scheme not in ("http", "https") or not target.raw_host:
        raise Rejected("is redirected to something other than a web server.\nCheck the URL.")
    if origin(target) == origin(home) and home.user is not None and target.user is None:
        return target.with_user(home.user).with_password(home.password)
    return target


class Sessions:
    """Makes requests in fsspec's session, or for other origins in one that knows no login."""

    def __init__(self, fs: Any, options: Mapping[str, Any]) -> None:
        self._fs, self._options = fs, dict(options)
        self._headers = self._options.pop("headers", None) or {}
        self._parameters = self._options.pop("params", None)
        self._follows = self._options.pop("allow_redirects", True)
        self._most = self._options.pop("max_redirects", 0) or _MOST_REDIRECTS
        self._anonymous: Any = None

    async def _anonymous_session(self) -> Any:
        import aiohttp

        own = await self._fs.set_session()
        if self._anonymous is None:
            connector = getattr(own, "connector", None)  # which knows the trusted certificates
            self._anonymous = aiohttp.ClientSession(
                connector=connector,
                connector_owner=connector is None,
                trust_env=getattr(own, "trust_env", False),
                **_for_any_origin(self._fs.client_kwargs),
            )
        return self._anonymous

    async def _get_once(self, home: Any, address: Any, headers: Mapping[str, str]) -> Any:
        if address is home or origin(address) == origin(home):
            session, headers = await self._fs.set_session(), {**self._headers, **headers}
            options = {**self._options, "params": self._parameters if address is home else None}
        else:
            session, options = await self._anonymous_session(), _for_any_origin(self._options)
        return await session.get(address, headers=headers, allow_redirects=False, **options)

    async def get(self, home: Any, address: Any, headers: Mapping[str, str]) -> tuple[Any, Any]:
        """The first reply that is no redirect, which the caller releases, and its address.

        `home` is the user's URL, and `address` is that or a place to which it has led before.
        """
        for _ in range(self._most + 1):
            reply = await self._get_once(home, address, headers)
            if not (reply.status in _REDIRECTS and self._follows and "Location" in reply.headers):
                return reply, address
            reply.release()
            address = _target(address, reply.headers["Location"], home)
            if reply.cookies:  # which a server may set for its CDN
                (await self._anonymous_session()).cookie_jar.update_cookies(
                    reply.cookies, reply.url
                )
        raise Rejected(f"is redirected more than {self._most} times.\nCheck the URL and its login.")

    async def close(self) -> None:
        if self._anonymous is not None:
            await self._anonymous.close()
