"""What is left of file names when all that differs between an image and its target is cut off."""

from __future__ import annotations

import unicodedata
import zlib
from collections.abc import Iterable


def stems(paths: Iterable[str | None]) -> list[str]:
    """Without folder, extension and case. A path that is not known gives ""."""
    text = "\0".join(path or "" for path in paths).replace("\\", "/")
    folded = unicodedata.normalize("NFC", text).casefold()
    names = (path.rpartition("/")[2] for path in folded.split("\0"))
    return [name.rpartition(".")[0] or name for name in names]


def _common_length(names: list[str]) -> int:
    """Of the start that all names but the unknown ones have."""
    known = list(filter(None, names))
    first, last = min(known, default=""), max(known, default="")
    return next((at for at, pair in enumerate(zip(first, last)) if pair[0] != pair[1]), len(first))


def without_prefix(names: list[str]) -> list[str]:
    length = _common_length(names)
    return [name[length:] for name in names] if length else names


def without_suffix(names: list[str]) -> list[str]:
    length = _common_length([name[::-1] for name in names])
    return [name[:-length] for name in names] if length else names


def stripped(names: list[str]) -> list[str]:
    """Without the prefix and the suffix that all have."""
    return without_prefix(without_suffix(names))


def digest(paths: Iterable[str | None]) -> int:
    """Equal for the paths of some images and for those of their targets, in the same order."""
    return zlib.crc32("\n".join(stripped(stems(paths))).encode(errors="backslashreplace"))
