"""Finding images that a source names by a URL, or by a path on another machine."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from ...base.image_folders import is_hidden_or_system, walk
from ...base.messages import Note, counted, some
from .finder import Finder, NotFound, SeveralFound, folded

_URL = re.compile(r"[a-z][a-z0-9+.-]+://[^/]*(?P<path>[^?#]*)", re.IGNORECASE)
_FOREIGN_PATH = re.compile(r"[/\\]|[A-Za-z]:[/\\]|\.\.[/\\]")

_Parts = tuple[str, ...]


def is_foreign(name: str) -> bool:
    """Whether the name is a URL, or a path that starts outside the folder of the images."""
    return bool(_URL.match(name) or _FOREIGN_PATH.match(name))


def parts_of(name: str) -> _Parts:
    """The folders and the file's name. Of a URL, only the path counts."""
    url = _URL.match(name)
    return tuple(re.split(r"[/\\]+", unquote(url["path"]) if url else name))


def _shared_ending(one: _Parts, other: _Parts) -> int:
    """The number of parts at their ends that two paths share."""
    pairs = list(zip(reversed(one), reversed(other)))
    return next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))


class _Files:
    """The files below a folder, by the endings of their paths."""

    def __init__(self, root: Path, note: Note) -> None:
        self._root = root
        self._by_ending: dict[_Parts, list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        for place, names in walk(root, note, is_hidden_or_system):
            folder = Path(place).parts
            self._folders.update(map(folded, folder[-1:]))
            for name in names:
                path = "/".join((*folder, name))
                parts = parts_of(folded(path))
                for length in range(1, min(len(parts), 2) + 1):
                    self._by_ending[parts[-length:]].append(path)

    def closest(self, name: str) -> tuple[int, str]:
        """The length of the longest ending that a file shares with `name`, and that file."""
        parts = parts_of(folded(name))
        # Where the image's own folder is here, a namesake in another folder is another image.
        has_folder = len(parts) > 1 and parts[-2] in self._folders
        paths = self._by_ending.get(parts[-2:] if has_folder else parts[-1:])
        if not paths:
            raise NotFound(f"is not in {self._root}")
        lengths = {path: _shared_ending(parts, parts_of(folded(path))) for path in paths}
        longest = max(lengths.values())
        best = [path for path in paths if lengths[path] == longest]
        if len(best) > 1:
            raise SeveralFound(f"could be any of {some(best, 3)}: give its own folder as --root")
        return longest, best[0]


def find_by_endings(finder: Finder, names: Iterable[str], note: Note) -> None:
    """Teach `finder` the files that the foreign ones among `names` mean. Nothing is fetched."""
    lost = [name for name in dict.fromkeys(names) if is_foreign(name) and not finder.exists(name)]
    if not lost:
        return
    files = _Files(finder.root, note)
    claims: dict[str, dict[str, int]] = defaultdict(dict)
    for name in lost:
        try:
            length, path = files.closest(name)
            claims[path][name] = length
        except NotFound as error:
            finder.moved[name] = error
    found = []
    for path, lengths in claims.items():
        longest = max(lengths.values())
        owners = {parts_of(name) for name, length in lengths.items() if length == longest}
        for name in lengths:
            if owners == {parts_of(name)}:
                finder.moved[name] = path
                found.append(name)
            else:
                rival = next(other for other in lengths if parts_of(other) != parts_of(name))
                finder.moved[name] = SeveralFound(
                    f"ends like {rival!r}, and {path!r} cannot be both: put each image in a "
                    "folder of the name that it had"
                )
    if found:
        images = counted(len(found), "image by the end of its path", "images by their paths' ends")
        note(f"Found {images} in {finder.root}: {found[0]!r} is {finder.moved[found[0]]!r}.")
