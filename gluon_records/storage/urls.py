"""URLs, which never show their secrets, and the options that they are opened with."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..base.caching import cached_property
from ..base.types import FilePath, whole_number
from .local import absolute

# One letter would be a drive of Windows. "::" chains fsspec's file systems.
_SCHEME = re.compile(r"(?:\w+::)*[a-z][a-z0-9+.-]+(?=://)", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@|(?<=://)[^/\s:]*:(?!\d*/)\S*@")
_QUERY = re.compile(r"\?(?:(?!::\w+://).)*", re.DOTALL)
_END_OF_NAME = re.compile(r"\?|::\w+://")
_IN_A_LOCAL_ARCHIVE = re.compile(r"((?:zip|tar)://[^:]*::)(?![\w:]+://)(.+)")
# What pathlib makes of a URL.
_ONE_SLASH = re.compile(r"(https?|s3a?|gs|gcs):[/\\](?!/)")
_QUERY_IN_TEXT = re.compile(r"\?[^\s'\"]+")
# The parameters that S3, Google, Azure and their CDNs add to a URL when they sign it.
_SIGNING = re.compile(
    r"(x-amz-[\w-]+|x-goog-[\w-]+|awsaccesskeyid|googleaccessid|signature|expires|policy"
    r"|key-pair-id|(access_)?token|sig|s[eiprtv]|spr|sip|srt|ss|sk[a-z]+)=",
    re.IGNORECASE,
)
_CLIENT_VARIABLE = re.compile("AWS_|GOOGLE_|AZURE_")
_SECRET_OPTION = re.compile("key|secret|token|pass|auth|credential|cookie|connection|sas", re.I)


class Access(NamedTuple):
    """The datasets' arguments of these names."""

    storage_options: Mapping[str, Any] | None = None
    cache_dir: str | None = None
    cache_size: int | None = None

    def __repr__(self) -> str:
        return f"Access(cache_dir={self.cache_dir!r}, cache_size={self.cache_size})"


DEFAULT_ACCESS = Access()


def checked_access(
    storage_options: Mapping[str, Any] | None, cache_dir: FilePath | None, cache_size: int | None
) -> Access:
    if not isinstance(storage_options, (Mapping, type(None))):
        raise TypeError(f"storage_options must be a dict, not a {type(storage_options).__name__}")
    if cache_dir is None:
        if cache_size is not None:
            raise ValueError("cache_size limits cache_dir: give that folder too")
        return Access(dict(storage_options or {}))
    if is_url(cache_dir):
        raise ValueError("cache_dir must be a local folder, not a URL")
    if os.name != "posix":
        raise ValueError("cache_dir needs the file locks of Linux or macOS: leave it out")
    size = None if cache_size is None else whole_number("cache_size", cache_size, 1)
    return Access(dict(storage_options or {}), absolute(os.path.expanduser(cache_dir)), size)


def is_url(path: FilePath) -> bool:
    return _SCHEME.match(os.fsdecode(path)) is not None


def _secrets(options: Mapping[str, Any], all_are: bool = False) -> Iterator[str]:
    for name, value in options.items():
        secret = all_are or name == "headers" or bool(_SECRET_OPTION.search(str(name)))
        if isinstance(value, Mapping):
            yield from _secrets(value, secret)
        elif secret and isinstance(value, str) and len(value) > 3:
            yield value


class Url(str):
    """As text it has no login and no query string, so it may be shown. `address` has them."""

    address: str
    access: Access

    def __new__(cls, address: str, access: Access = DEFAULT_ACCESS) -> Url:
        scheme = _SCHEME.match(address)
        address = scheme[0].lower() + address[scheme.end() :] if scheme else address
        if address.startswith(("http://", "https://")):
            address = address.partition("#")[0]
        if parts := _IN_A_LOCAL_ARCHIVE.fullmatch(address):
            address = f"{parts[1]}file://{absolute(os.path.expanduser(parts[2]))}"
        url = super().__new__(cls, _LOGIN.sub("", _QUERY.sub("", address)))
        url.address, url.access = address, access
        return url

    def __reduce__(self) -> tuple[Any, ...]:
        return Url, (self.address, self.access)

    @property
    def protocol(self) -> str:
        """Such as "s3". For a chain like zip://a.rec::s3://b.zip, it is the first."""
        return re.split("::|://", self)[0]

    @property
    def is_chained(self) -> bool:
        return re.search(r"::\w+://", self) is not None

    @property
    def archive(self) -> Url | None:
        """The URL of the archive that holds it, as in zip://a.rec::https://host/all.zip."""
        member, _, address = self.address.partition("::")
        if not (self.is_chained and "://" in member):
            return None
        archive, options = Url(address), self.access.storage_options or {}
        # A chain has its options under the names of its protocols.
        return Url(
            address, Access(options if archive.is_chained else options.get(archive.protocol))
        )

    @property
    def is_http(self) -> bool:
        return self.protocol in ("http", "https") and not self.is_chained

    @cached_property
    def client_key(self) -> str:
        """Equal for URLs that one client can read: those of one host, or of one archive."""
        host = self.address.partition("::")[2] if self.is_chained else self.address.split("/")[2]
        # A client reads these variables only when it is made.
        variables = [one for one in os.environ.items() if _CLIENT_VARIABLE.match(one[0])]
        return repr((self.protocol, host, self.access.storage_options or {}, variables))

    @property
    def unsigned(self) -> str:
        """A cache key: the URL with its query parameters, except those that grant access."""
        parameters = self.address.partition("?")[2].split("&")
        return "&".join([self, *(one for one in parameters if not _SIGNING.match(one))])

    def beside(self, suffix: str, cut: int = 0) -> Url:
        """This URL, with `suffix` for the extension and the `cut` characters before it."""
        end = _END_OF_NAME.search(self.address, self.address.index("://"))
        at = end.start() if end else len(self.address)
        stem, rest = os.path.splitext(self.address[:at])[0], self.address[at:]
        # An HTTP query may open a whole folder. Any other names a version of this one object.
        rest = rest if self.is_http or self.is_chained else ""
        return Url(stem[: len(stem) - cut] + suffix + rest, self.access)

    def without_secrets(self, text: str) -> str:
        """Another library's message, with logins, queries and keys removed."""
        text = _LOGIN.sub("", _QUERY_IN_TEXT.sub("", text.replace(self.address, self)))
        for secret in _secrets(self.access.storage_options or {}):
            text = text.replace(secret, "...")
        return text


def locate(path: FilePath, access: Access = DEFAULT_ACCESS) -> str:
    """A `Url`, or else an absolute path."""
    if isinstance(path, Url):
        return path if access is DEFAULT_ACCESS else Url(path.address, access)
    text = os.fsdecode(path)
    if (start := _ONE_SLASH.match(text)) and not os.path.isdir(start[0]):
        raise ValueError(
            f"{Url(f'{start[1]}://{text[start.end() :]}')} was given with one slash after "
            f"'{start[1]}:', as pathlib writes it. Give a URL as a str."
        )
    if text.startswith("file:///") or not is_url(text):
        return absolute(text.removeprefix("file://"))
    return Url(text, access)
