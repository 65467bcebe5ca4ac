"""Which parts of a URL and of its options may be written down, as in a checkpoint.

Only what is known to be harmless is kept, since a token may go by any name.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..base.shared_memory import starting_a_process

LOGIN = re.compile(r"(?<=://)[^/\s]*@|(?<=://)[^/\s:]*:(?!\d*/)\S*@")
QUERY = re.compile(r"\?(?:(?!::\w+://).)*", re.DOTALL)
_HARMLESS_PARAMETER = re.compile(
    r"(version_?id|version|generation|snapshot|revision|rev|ref|alt|download|dl|raw)(=[^?;]*)?",
    re.IGNORECASE,
)
_SECRET_OPTION = re.compile("key|secret|token|pass|auth|credential|cookie|connection|sas", re.I)
_SENT_WITH_REQUESTS = re.compile("header|cookie|param", re.IGNORECASE)
_NAMES_THE_SERVER = ("endpoint_url", "endpoint", "host", "port", "account_name")
_HARMLESS_OPTIONS = {
    *_NAMES_THE_SERVER,
    *("region_name", "profile", "project", "requester_pays", "access", "verify", "proxy"),
    *("signature_version", "addressing_style", "mode", "compression", "cache_storage"),
    *("http", "https", "max_pool_connections"),  # the first two as the keys of `proxies`
}
# With these as its `token`, gcsfs is told where to look for a login.
_WAYS_TO_LOG_IN = ("anon", "google_default", "cache", "cloud", "browser")


def _harmless_query(query: re.Match[str]) -> str:
    kept = "&".join(filter(_HARMLESS_PARAMETER.fullmatch, query[0][1:].split("&")))
    return f"?{kept}" if kept else ""


def public_address(address: str) -> str:
    """The URL without its user and password, and with only the harmless part of its query."""
    return LOGIN.sub("", QUERY.sub(_harmless_query, address))


def _is_harmless(name: str, value: Any) -> bool:
    if value is None or isinstance(value, bool):
        return True
    if isinstance(value, str) and name == "token":
        return value in _WAYS_TO_LOG_IN
    if isinstance(value, str):
        return name in _HARMLESS_OPTIONS and "@" not in value and "?" not in value
    is_number = isinstance(value, (int, float))
    return is_number and (name in _HARMLESS_OPTIONS or not _SECRET_OPTION.search(name))


def public_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that say where the server is and how to reach it, but not who asks."""
    kept: dict[str, Any] = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            is_secret = _SECRET_OPTION.search(str(name)) or _SENT_WITH_REQUESTS.search(str(name))
            if not is_secret and (inner := public_options(value)):
                kept[name] = inner
        elif _is_harmless(str(name), value):
            kept[name] = value
        elif name in _NAMES_THE_SERVER and isinstance(value, str):
            kept[name] = public_address(value)  # without it, another server would be asked
    return kept


def named_servers(options: Mapping[str, Any]) -> Iterator[str]:
    """The values of the options that choose a server."""
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from named_servers(value)
        elif name in _NAMES_THE_SERVER and value:
            yield str(value)


def secrets_in(options: Mapping[str, Any], all_are: bool = False) -> Iterator[str]:
    """The values that are to be removed from another library's message."""
    for name, value in options.items():
        secret = all_are or name == "headers" or bool(_SECRET_OPTION.search(str(name)))
        if isinstance(value, Mapping):
            yield from secrets_in(value, secret)
        elif secret and isinstance(value, str) and len(value) > 3:
            yield value


class _GivenUrl(str):
    """A URL as the user wrote it. A copy or a worker process has its login, and a pickle not."""

    def __reduce__(self) -> tuple[Any, ...]:
        if starting_a_process():
            return _GivenUrl, (str(self),)
        return str, (public_address(self),)

    def __copy__(self) -> _GivenUrl:
        return self

    def __deepcopy__(self, memo: Any) -> _GivenUrl:
        return self


def _may_hold_a_login(path: Any) -> bool:
    if not isinstance(path, (str, bytes, os.PathLike)):
        return False
    text = os.fsdecode(path)
    return "://" in text and public_address(text) != text


def safe_to_pickle(given: Any) -> Any:
    """An equal path or list of paths, whose pickle has no login. Anything else is left as it is."""
    if _may_hold_a_login(given):
        return _GivenUrl(os.fsdecode(given))
    is_several = isinstance(given, Collection) and not isinstance(given, (str, bytes))
    is_scalar_array = getattr(given, "ndim", None) == 0  # which cannot be iterated
    if is_several and not is_scalar_array and any(map(_may_hold_a_login, given)):
        paths = list(map(safe_to_pickle, given))
        return tuple(paths) if isinstance(given, tuple) else paths
    return given
