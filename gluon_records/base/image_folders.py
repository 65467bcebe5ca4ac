"""Which files in a folder are images: the rules that `pack` and `ImageFolderDataset` share."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Callable

from .messages import Note

IMAGE_EXTS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".gif", ".avif", ".heic", ".exr", ".npy"),
)
_SYSTEM = {
    *("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "$recycle.bin"),
    *("system volume information", "lost+found", "icon\r"),
}


def is_hidden_or_system(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM


def walk(
    root: Path, note: Note, ignored: Callable[[str], bool] = lambda name: False, inside: str = ""
) -> Iterator[tuple[str, list[str]]]:
    """Each folder, relative to `root`, and its files: sorted, parents first, following links.

    With `inside`, only that subfolder of `root` is walked.
    """

    def visit(folder: str, above: frozenset[str]) -> Iterator[tuple[str, list[str]]]:
        real = os.path.realpath(root / folder)
        if real in above:
            note(f"{root / folder} links to a folder above it, and was not followed.")
            return
        with os.scandir(root / folder) as found:
            items = sorted((item.name, item.is_dir()) for item in found if not ignored(item.name))
        yield folder, [name for name, is_folder in items if not is_folder]
        for name, is_folder in items:
            if is_folder:
                yield from visit(os.path.join(folder, name), above | {real})

    return visit(inside, frozenset([os.path.realpath(root)] if inside else []))
