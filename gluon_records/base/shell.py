"""Commands that a message tells the user to type."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterable


def quoted(word: str) -> str:
    """As one word of this system's shell. cmd.exe knows only double quotes."""
    if sys.platform != "win32":
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w.:/\\+=-]+", word, re.ASCII) else f'"{word}"'


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(quoted, words))
