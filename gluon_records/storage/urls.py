"""URLs, which never show their secrets, and the options that they are opened with."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..base.caching import cached_property
from ..base.shared_memory import starting_a_process
from ..base.types import FilePath, whole_number
from .local import absolute
from .logins import LOGIN, QUERY, named_servers, public_address, public_options, secrets_in

# One letter would be a drive of Windows. "::" chains fsspec's file systems.
_SCHEME = re.compile(r"(?:\w+::)*[a-z][a-z0-9+.-]+(?=://)", re.IGNORECASE)
_END_OF_NAME = re.compile(r"\?|::\w+://")
_IN_A_LOCAL_ARCHIVE = re.compile(r"((?:zip|tar)://[^:]*::)(?![\w:]+://)(.+)")
# What pathlib makes of a URL.
_ONE_SLASH = re.compile(r"(https?|s3a?|gs|gcs):[/\\](?!/)")
_QUERY_IN_TEXT = re.compile(r"\?[^\s'\"]+")
# The parameters that S3, Google, Azure and their CDNs add to a URL when they sign it.
_SIGNING = re.compile(
    r"(x-amz-[\w-]+|x-goog-[\w-]+|awsaccesskeyid|googleaccessid|signature|expires|policy"
    r"|key-pair-id|(access_)?token|sig|s[eiprtv]|spr|sip|srt|ss|sk[a-z]+"
    r"|pass(word|wd)?|pwd|[\w-]*(secret|api[_-]?key))=",
    re.IGNORECASE,
)
_CLIENT_VARIABLE = re.compile("AWS_|GOOGLE_|AZURE_")
# How the URLs of S3, Azure and Google name one version of an object.
_VERSION = re.compile(r"[?&](?:versionid|generation)=([^&#]*)", re.IGNORECASE)
_GENERATION = re.compile(r"(?:^(?:gs|gcs)://[^?]*)#([0-9]+)$")

# The URLs with a login that this process has opened, by their `ticket`.
_opened: dict[str, Url] = {}


class Access(NamedTuple):
    """The datasets' arguments of these names."""

    storage_options: Mapping[str, Any] | None = None
    cache_dir: str | None = None
    cache_size: int | None = None

    def __repr__(self) -> str:
        return f"Access(cache_dir={self.cache_dir!r}, cache_size={self.cache_size})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Only a worker process is sent the login."""
        options = self.storage_options
        if options and not starting_a_process():
            options = public_options(options)
        return Access, (options, self.cache_dir, self.cache_size)

    def __copy__(self) -> Access:
        return self

    def __deepcopy__(self, memo: Any) -> Access:
        return self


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
    size = None if cache_size is None else whole_number("cache_size", cache_size, 1)
    return Access(dict(storage_options or {}), absolute(os.path.expanduser(cache_dir)), size)


def is_url(path: FilePath) -> bool:
    return _SCHEME.match(os.fsdecode(path)) is not None


class Url(str):
    """As text it has no login and no query string, so it may be shown. `address` has them.

    A copy keeps the login, and so does the pickle for a process that is starting. No other does.
    """

    address: str
    access: Access
    lacks_login = False  # whether a pickle has left it out

    def __new__(cls, address: str, access: Access = DEFAULT_ACCESS) -> Url:
        scheme = _SCHEME.match(address)
        address = scheme[0].lower() + address[scheme.end() :] if scheme else address
        if address.startswith(("http://", "https://")):
            address = address.partition("#")[0]
        if parts := _IN_A_LOCAL_ARCHIVE.fullmatch(address):
            address = f"{parts[1]}file://{absolute(os.path.expanduser(parts[2]))}"
        generation = _GENERATION.match(address)
        name = address[: generation.start(1) - 1] if generation else address
        url = super().__new__(cls, LOGIN.sub("", QUERY.sub("", name)))
        url.address, url.access = address, access
        return url

    def __reduce__(self) -> tuple[Any, ...]:
        url = self.with_known_login() if starting_a_process() else self
        if url.lacks_login or (url._has_login and not starting_a_process()):
            return _without_login, (public_address(url.address), url.access, url.ticket)
        return Url, (url.address, url.access)

    def __copy__(self) -> Url:
        return self

    def __deepcopy__(self, memo: Any) -> Url:
        return self

    @property
    def _has_login(self) -> bool:
        options = self.access.storage_options or {}
        return public_address(self.address) != self.address or public_options(options) != options

    @cached_property
    def ticket(self) -> str:
        """A hash that is equal for the URLs of one object, whatever their logins."""
        servers = sorted(named_servers(public_options(self.access.storage_options or {})))
        return hashlib.sha256(repr((self.unsigned.rstrip("&"), servers)).encode()).hexdigest()[:16]

    def remember_login(self) -> None:
        """Note that it opens its object, for the sake of URLs that are unpickled."""
        if self._has_login and not self.lacks_login:
            _opened[self.ticket] = self

    def with_known_login(self) -> Url:
        """If it lacks its login, a new URL, with the one that this process last used for it."""
        if not self.lacks_login:
            return self
        return _without_login(self.address, self.access, self.ticket)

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
    def pinned_version(self) -> str | None:
        """The version of the object that a bucket's URL asks for, or None for the newest."""
        if self.is_http or self.is_chained:
            return None
        found = _GENERATION.match(self.address) or _VERSION.search(self.address)
        return found[1] if found else None

    @property
    def newest(self) -> Url:
        """For a URL with a `pinned_version`, that of the same object without it."""
        address = self.address.partition("?")[0]
        return Url(
            address.rpartition("#")[0] if _GENERATION.match(address) else address, self.access
        )

    @cached_property
    def client_key(self) -> str:
        """Equal for URLs that one client can read: those of one host, or of one archive."""
        host = self.address.partition("::")[2] if self.is_chained else self.address.split("/")[2]
        # A client reads these settings only when it is made.
        configured = getattr(sys.modules.get("fsspec.config"), "conf", {})
        variables = [one for one in os.environ.items() if _CLIENT_VARIABLE.match(one[0])]
        # A file system that was not made for versions gives the newest, whatever is asked for.
        is_pinned = self.pinned_version is not None
        options = self.access.storage_options or {}
        return repr((self.protocol, host, is_pinned, options, configured, variables))

    @property
    def unsigned(self) -> str:
        """A cache key: the URL with its query parameters, except those that grant access."""
        parameters = self.address.partition("?")[2].split("&")
        if generation := _GENERATION.match(self.address):
            parameters = [f"generation={generation[1]}"]
        return "&".join([self, *(one for one in parameters if not _SIGNING.match(one))])

    def beside(self, suffix: str, cut: int = 0) -> Url:
        """This URL, with `suffix` for the extension and the `cut` characters before it."""
        if self.pinned_version is not None:
            return self.newest.beside(suffix, cut)
        end = _END_OF_NAME.search(self.address, self.address.index("://"))
        at = end.start() if end else len(self.address)
        stem, rest = os.path.splitext(self.address[:at])[0], self.address[at:]
        # An HTTP query may open a whole folder. Any other names a version of this one object.
        rest = rest if self.is_http or self.is_chained else ""
        return Url(stem[: len(stem) - cut] + suffix + rest, self.access)

    def without_secrets(self, text: str) -> str:
        """Another library's message, with logins, queries and keys removed."""
        text = LOGIN.sub("", _QUERY_IN_TEXT.sub("", text.replace(self.address, self)))
        for secret in secrets_in(self.access.storage_options or {}):
            text = text.replace(secret, "...")
        return text


def _without_login(address: str, access: Access, ticket: str) -> Url:
    """What a pickle calls for a URL that had a login. It gets that back, if it is known here."""
    if known := _opened.get(ticket):
        return Url(known.address, access._replace(storage_options=known.access.storage_options))
    url = Url(address, access)
    vars(url).update(lacks_login=True, ticket=ticket)
    return url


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
