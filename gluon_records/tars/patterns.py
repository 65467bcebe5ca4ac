"""Lists of shards, as WebDataset writes them: train-{0000..1023}.tar::extra.tar."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Union

from ..base.types import FilePath
from ..errors import InputError
from ..storage.urls import Url, is_url

Shards = Union[FilePath, Iterable[FilePath]]

MOST_SHARDS = 1 << 20
_RANGE = re.compile(r"(\d{1,18})\.\.(\d{1,18})(?:\.\.(\d{1,18}))?")
_SEPARATOR = re.compile(r"::(?![^\[\]/]*\])")  # not in an IPv6 address
# In a chain of fsspec's, "::" is part of one URL.
_CHAIN = re.compile(r"(\w*cache::|(zip|tar)://)", re.IGNORECASE)
_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")


def expand_shards(shards: Shards) -> list[str]:
    """Return the paths or URLs that a path, a URL, a pattern or a list of those stands for."""
    if hasattr(shards, "transform"):
        raise TypeError("give the path of a .tar file, a pattern or a list, not a dataset")
    listed = [shards] if isinstance(shards, (str, bytes, os.PathLike)) else shards
    paths = (path for one in listed for path in _paths(one))
    found = list(islice(paths, MOST_SHARDS + 1))
    if len(found) > MOST_SHARDS:
        raise InputError(f"that is more than {MOST_SHARDS:,} shards. Check the pattern.")
    return found


def names_shards(path: FilePath) -> bool:
    """Whether a path, a URL or a pattern is named as tars are."""
    text = os.fsdecode(path)
    return (str(Url(text)) if is_url(text) else text).lower().endswith(_ENDINGS)


def _paths(given: FilePath) -> Iterator[str]:
    text = given if isinstance(given, str) else os.fsdecode(given)
    if isinstance(text, Url) or (not is_url(text) and os.path.exists(text)):
        yield text
    elif text.startswith("pipe:"):
        raise InputError(
            "a pipe: is read from its start, and shards are read in place. Give the URL itself, "
            "such as https://host/train-{000..099}.tar, with any login in storage_options."
        )
    else:
        for part in [text] if _CHAIN.match(text) else _SEPARATOR.split(text):
            yield from _expanded(part if is_url(part) else os.path.expanduser(part))


def _expanded(pattern: str) -> Iterator[str]:
    for start, stop, parts in _groups(pattern):
        numbers = _RANGE.fullmatch(pattern, start + 1, stop - 1)
        if numbers or len(parts) > 1:
            for choice in _numbers(*numbers.groups()) if numbers else parts:
                yield from _expanded(pattern[:start] + choice + pattern[stop:])
            return
    yield pattern


def _groups(pattern: str) -> list[tuple[int, int, list[str]]]:
    """Return the span of each pair of braces, from the left, and its text between its commas."""
    groups = []
    open_groups: list[list[int]] = []  # for each, the places of its brace and its commas
    for mark in re.finditer("[{},]", pattern):
        if mark[0] == "{":
            open_groups.append([])
        if open_groups:
            open_groups[-1].append(mark.start())
            if mark[0] == "}":
                places = open_groups.pop()
                parts = [pattern[left + 1 : right] for left, right in zip(places, places[1:])]
                groups.append((places[0], mark.end(), parts))
    return sorted(groups)


def _numbers(first: str, last: str, step: str | None) -> Iterator[str]:
    is_padded = any(len(end) > 1 and end.startswith("0") for end in (first, last))
    width = max(len(first), len(last)) if is_padded else 0
    direction = 1 if int(first) <= int(last) else -1
    numbers = range(int(first), int(last) + direction, direction * max(int(step or 1), 1))
    return (str(number).zfill(width) for number in numbers)
