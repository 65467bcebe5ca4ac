"""Telling an append to a local file, which leaves its old bytes alone, from any other change.

While an append lasts, its marker has the file's history. After that a hidden file has it, so that
a dataset that was open all along can go on.
"""

from __future__ import annotations

import contextlib
import json
import os

from .descriptors import OpenFile
from .marker import COMMITTED, Marker, State, can_be_appended_to, marker_path, parse_marker

_CHUNK = 1 << 16


def _content(path: str) -> bytes | None:
    """Not through `open`, which on Windows would keep a writer from deleting the file."""
    if not os.path.isfile(path):
        return None
    try:
        file = OpenFile(path)
    except FileNotFoundError:
        return None
    data = b""
    while more := file.read(len(data), max(_CHUNK, len(data))):
        data += more
    return data


def _followed(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path


def stored_marker(rec_path: str) -> Marker | None:
    """Return the marker beside a file, whether or not it counts."""
    if not can_be_appended_to(rec_path := _followed(rec_path)):
        return None
    data = _content(path := marker_path(rec_path))
    return parse_marker(data, path) if data else None


def unfinished_append(rec_path: str) -> Marker | None:
    """Return the marker beside a file, if it counts."""
    marker = stored_marker(rec_path)
    return marker if marker and marker.counts_for(OpenFile(rec_path).read) else None


def history_path(rec_path: str) -> str:
    folder, name = os.path.split(rec_path)
    return os.path.join(folder, f".{name}.appends")


def history_until(rec_path: str, now: State) -> list[State]:
    """Return the states from which appends alone have led to `now`, which is the last of them."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        states = json.loads(_content(history_path(_followed(rec_path))) or b"[]")
        if states[-1:] == [list(now)]:
            return [(size, time) for size, time in states]
    return [now]


def _is_in_progress(rec_path: str, marker: Marker) -> bool:
    """Whether the file is as the marker's append has it at any of its steps."""
    read = OpenFile(rec_path).read
    return marker.counts_for(read) or read(marker.size, len(COMMITTED)) in (b"", COMMITTED)


def only_appended(rec_path: str, then: State, now: State) -> bool:
    """Whether a file that was in one state has reached the other by appends alone."""
    if now[0] < then[0]:
        return False
    marker = stored_marker(rec_path)
    if marker and then in marker.history and _is_in_progress(rec_path, marker):
        return True
    return then in history_until(rec_path, now)
