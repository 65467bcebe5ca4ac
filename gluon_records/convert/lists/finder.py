"""Finding the file that a list means."""

from __future__ import annotations

import contextlib
import os
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...base.image_folders import IMAGE_EXTS
from ...base.text import read_bytes
from ...images.formats import ImageError
from ...records.framing import LENGTH_MASK
from .text import Text

LARGEST_FILE = LENGTH_MASK - (1 << 20)
_IGNORES_CASE = sys.platform in ("win32", "darwin")


def check_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise ImageError("is too large for a record, which holds 512 MiB")


def read_file(path: Path) -> bytes:
    check_size(path.stat().st_size)
    return read_bytes(path)


def relative(path: str | Path, root: Path) -> str:
    """As it is kept with the record. A path outside `root` stays whole."""
    path = Path(path)
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


class NotFound(Exception):
    """The message completes a sentence that starts with the name."""


class SeveralFound(NotFound):
    pass


def suffixes(exts: Sequence[str]) -> tuple[str, ...]:
    return tuple("." + ext.lower().lstrip(".") if ext else "" for ext in exts)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Finder:
    """A name that exists is taken as it is. Others may have backslashes, lack their extension,
    or differ in case and in the spelling of accents, or be on the disk in the list's own encoding.
    Threads may share a finder."""

    def __init__(
        self, root: Path, exts: Sequence[str] | None = None, text: Text | None = None
    ) -> None:
        self.root = root
        self.inside = ""  # where `root` is an archive: the folder in it, with a slash at its end
        self.exts = suffixes(exts or IMAGE_EXTS)
        self.encoding = text.encoding if text else "utf-8"
        # For errors about files that are missing, which a wrong guess would explain.
        self.hint = f"\n{text.remark}" if text and text.remark else ""
        # For names from another machine: the path below `root`, or why there is none.
        self.moved: dict[str, str | NotFound] = {}
        self._folders: dict[str, dict[str, list[str]]] = {}

    def _contents(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._folders:
            contents = defaultdict(list)
            try:
                names = sorted(os.listdir(folder))
            except (OSError, ValueError):
                names = []
            for name in names:
                contents[folded(name)].append(name)
                stem, suffix = os.path.splitext(name)
                if suffix.lower() in self.exts:
                    contents[folded(stem)].append(name)
            self._folders[folder] = contents
        return self._folders[folder]

    def find(self, name: str) -> str:
        if isinstance(moved := self.moved.get(name), NotFound):
            raise type(moved)(*moved.args)
        if moved:
            return os.path.join(self.root, moved)
        with contextlib.suppress(UnicodeError):
            if not name.isascii() and not self.encoding.startswith("utf"):
                raw = os.path.join(self.root, os.fsdecode(name.encode(self.encoding)))
                if os.path.isfile(raw):
                    return raw
        if sys.getfilesystemencoding() == "ascii":  # the C locale, where names are still UTF-8
            name = os.fsdecode(name.encode(errors="surrogateescape"))
        exact = os.path.join(self.root, name)
        if os.path.isfile(exact):
            return exact
        parts = Path(name.replace("\\", "/")).parts
        path = str(self.root)
        for depth, part in enumerate(parts, 1):
            is_kind = os.path.isfile if depth == len(parts) else os.path.isdir
            if not is_kind(os.path.join(path, part)):
                near = self._contents(path).get(folded(part), [])
                near = [one for one in near if is_kind(os.path.join(path, one))]
                near = [one for one in near if one.startswith(part)] or near
                if len(near) > 1:
                    raise SeveralFound(
                        f"could be {' or '.join(near)}: spell it out, or choose with --exts"
                    )
                if not near:
                    break
                part = near[0]
            path = os.path.join(path, part)
        else:
            if parts:
                return path
        raise NotFound(f"is not in {self.root}")

    def read(self, path: str) -> bytes:
        """Here and in `relative`, `path` comes from `find`."""
        return read_file(Path(path))

    def relative(self, path: str) -> str:
        name = relative(path, self.root)
        return self._as_listed(name) if _IGNORES_CASE else name

    def _as_listed(self, name: str) -> str:
        """As the folders spell it, where any other case opens the same file."""
        path = Path()
        for part in Path(name).parts:
            near = self._contents(str(self.root / path)).get(folded(part), [])
            same = [one for one in near if one.lower() == part.lower()]
            path /= same[0] if len(same) == 1 else part
        return path.as_posix()

    def identity(self, name: str) -> str | None:
        """The same for all spellings of one file's name. None for a file that is not found."""
        try:
            return self.relative(self.find(name))
        except NotFound:
            return None

    def origin(self, name: str) -> str:
        """As `identity`, but also the same for links to one file. `name` if it is not found."""
        try:
            return os.path.normcase(os.path.realpath(self.find(name)))
        except NotFound:
            return name

    def is_wanted(self, name: str) -> bool:
        return os.path.splitext(name)[1].lower() in self.exts

    def exists(self, name: str) -> bool:
        try:
            self.find(name)
        except NotFound as error:
            return isinstance(error, SeveralFound)
        return True

    def looks_like_image(self, name: str) -> bool:
        return name.lower().endswith(IMAGE_EXTS + tuple(filter(None, self.exts)))

    def names_image(self, cell: str) -> bool:
        """Whether a list's cell means an image, which may be missing or lack its extension."""
        return self.looks_like_image(cell) or self.exists(cell)
