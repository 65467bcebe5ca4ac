"""What a server's reply means: a version of the object, or a kind of failure."""

from __future__ import annotations

import email.utils
import re
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

_CONTENT_RANGE = re.compile(r"bytes[ =](?:(\d+)-(\d+)|\*)/(\d+)", re.IGNORECASE)
# Hugging Face's hub gives the wait in another header: RateLimit: "resolvers";r=0;t=45
_RESET = re.compile(r";\s*t=([0-9]+)")
_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")


class Version(NamedTuple):
    size: int
    tag: str  # changes with the contents; empty if the server gives no such thing


class Unusable(Exception):
    """Trying again would not help. The message completes a sentence that starts with the URL."""


class Rejected(Unusable):
    """The server does not take the request."""


class Changed(Exception):
    """The object is no longer the version that was opened."""


class Busy(ConnectionError):
    """The server asks, with Retry-After, to be left alone for some `seconds`."""

    def __init__(self, status: int, seconds: float) -> None:
        super().__init__(f"the server answered {status}")
        self.seconds = seconds


def _time_of(date: str) -> float | None:
    """An HTTP date as seconds since 1970, or None if it is none."""
    try:
        parts = email.utils.parsedate_tz(date)
        return None if parts is None else email.utils.mktime_tz(parts)
    except (ValueError, OverflowError):
        return None


def request_to_wait(status: int, headers: Mapping[str, str]) -> Busy | None:
    """The reply's Retry-After, if it has one that lies ahead. Headers are found in lower case."""
    asked = headers.get("retry-after", "").strip()
    if not asked and status == 429 and (reset := _RESET.search(headers.get("ratelimit", ""))):
        asked = reset[1]
    if _SECONDS.fullmatch(asked):
        seconds = float(asked)
    elif (until := _time_of(asked)) is not None:
        # By the server's own clock, since ours may differ.
        seconds = until - (_time_of(headers.get("date", "")) or time.time())
    else:
        return None
    return Busy(status, seconds) if seconds > 0 else None


def boto_reply(error: Exception) -> tuple[int, Mapping[str, str]]:
    """The status and the headers behind an error of s3fs's. For any other, 0 and none."""
    response = getattr(error.__cause__, "response", None)
    about = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
    return about.get("HTTPStatusCode", 0), about.get("HTTPHeaders", {})


def is_temporary(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def version_of(reply: Any, start: int, end: int) -> Version:
    """Raises unless the reply holds just that range, or all that the object has of it."""
    status, headers = reply.status, reply.headers
    answer = f"the server answered {status} {reply.reason or ''}".strip()
    if status in (404, 410):
        raise FileNotFoundError(answer)
    if status in (401, 403):
        raise PermissionError(answer)
    if is_temporary(status):
        raise request_to_wait(status, headers) or ConnectionError(answer)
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
            raise ignores_ranges()
        return Version(reply.content_length, tag if reply.content_length else "")
    sent = _CONTENT_RANGE.fullmatch(headers.get("Content-Range", ""))
    if not sent or sent.group(1, 2) != (str(start), str(min(end, int(sent[3])) - 1)):
        raise ignores_ranges()
    return Version(int(sent[3]), tag)


def ignores_ranges() -> Unusable:
    return Unusable(
        "cannot be read in pieces: its server does not send the Range that is asked for.\n"
        "Serve it from one that does, such as nginx or a bucket, or download it."
    )
