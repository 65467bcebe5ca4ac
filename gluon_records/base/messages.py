"""The wording of messages: counts, short lists of names, and text that is safe to print."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Callable

# Takes a remark for the user: something that was decided or left out for them.
Note = Callable[[str], None]


def counted(count: int, one: str, several: str = "") -> str:
    """Such as "1 box" or "1,200 boxes". By default the plural is `one` with an s."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def some(names: Iterable[Any], most: int = 5) -> str:
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(repr, listed[:most])) + more


def printable(text: str) -> str:
    """A user's text cannot break a line or steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
