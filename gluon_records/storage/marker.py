"""NAME.append.json, which says where NAME.rec ended before an append that has not finished.

A writer saves the marker, and then puts `UNFINISHED` where the first new record's magic word
belongs. Writing that word in its place is what commits the append. A marker counts only while
`UNFINISHED` stands there, so one that outlasts its append or its file hides nothing.
docs/reference/file-formats.md has the format.
"""

from __future__ import annotations

import json
from typing import Callable, NamedTuple

from ..errors import file_error

SUFFIX = ".append.json"
UNFINISHED = b"\x89APP"
COMMITTED = b"\x0a\x23\xd7\xce"  # the magic word

_FORMAT, _VERSION = "gluon_records append", 1
MAGIC = json.dumps({"format": _FORMAT})[:-1].encode()

State = tuple[int, int]  # a file's size, and its time of change in nanoseconds


class Marker(NamedTuple):
    """What a dataset was before an append.

    Attributes:
        size: The length of the .rec file.
        beside: By suffix, the old text of a file beside it, or None if there was no such file.
            Those that are not named have only gained entries for the new records.
        history: The states that appends have led the .rec file through, ending with that one.
    """

    size: int
    beside: dict[str, str | None]
    history: list[State]

    def encoded(self) -> bytes:
        content = {"format": _FORMAT, "version": _VERSION, "rec_size": self.size}
        content |= {"beside": self.beside, "history": self.history}
        return json.dumps(content).encode() + b"\n"

    def counts_for(self, read: Callable[[int, int], bytes]) -> bool:
        """Whether the file that `read` reads, by offset and size, ends in an unfinished append."""
        tail = read(self.size, len(UNFINISHED) + 1)
        if len(tail) > len(UNFINISHED):
            return tail.startswith(UNFINISHED)
        # The word itself was being written. After a power cut, zeros may stand for it.
        return bool(tail) and (UNFINISHED.startswith(tail) or not any(tail))


def can_be_appended_to(name: str) -> bool:
    return name.endswith(".rec")


def marker_path(rec_path: str) -> str:
    return rec_path.removesuffix(".rec") + SUFFIX


def parse_marker(data: bytes, name: str) -> Marker | None:
    """Return the marker, or None if the file is somebody else's."""
    if not data.startswith(MAGIC):
        return None
    try:
        content = json.loads(data)
        if content["version"] != _VERSION:
            problem = f"has version {content['version']}, which this release cannot read"
            raise file_error(name, problem, "Upgrade gluon_records.")
        history = [(int(size), int(time)) for size, time in content["history"]]
        marker = Marker(content["rec_size"], dict(content["beside"]), history)
        has_texts = all(text is None or isinstance(text, str) for text in marker.beside.values())
        if has_texts and type(marker.size) is int and marker.size == history[-1][0] > 0:
            return marker
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        pass
    remedy = "Copy it again, or delete it and check the .rec file with: gluon-records verify"
    raise file_error(name, "marks an unfinished append, but is damaged", remedy)
