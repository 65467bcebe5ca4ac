"""Which label file belongs to an image, and which belong to none."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ....base.image_folders import is_hidden_or_system, walk
from ....base.messages import Note
from ..finder import folded

CLASS_FILES = "classes.txt", "classes.names", "obj.names", "_darknet.labels", "labels.txt"
_IMAGE_FOLDERS = "images", "jpegimages"
_LABEL_FOLDERS = "labels", "Labels"
_NO_LABELS = re.compile(r"classes|labels|readme.*|license|train|val|valid|test", re.IGNORECASE)


def _label_trees(folder: Path) -> Iterator[tuple[Path, Path]]:
    """The labels/ beside the last images/ of this path, and the same folder below that."""
    for path in (folder, folder.resolve()):
        above = (one for one in (path, *path.parents) if one.name.lower() in _IMAGE_FOLDERS)
        if images := next(above, None):
            for name in _LABEL_FOLDERS:
                yield images.with_name(name), path.relative_to(images)


def _is_text(name: str) -> bool:
    return name.lower().endswith(".txt") and not is_hidden_or_system(name)


class LabelFiles:
    """images/train/a.jpg has labels/train/a.txt. Without such a folder, a.txt lies beside it."""

    def __init__(self) -> None:
        self._trees: dict[Path, None] = {}  # each labels/, in the order of finding
        self._folders: dict[Path, Path] = {}  # of the labels, by that of the images
        self._names: dict[Path, dict[str, str]] = {}  # in a folder of labels, by their stems
        self._claimed: set[Path] = set()

    def folder_for(self, images: Path) -> Path:
        if images not in self._folders:
            trees = [(tree, below) for tree, below in _label_trees(images) if tree.is_dir()]
            self._trees.update((tree, None) for tree, _ in trees[:1])
            folders = (tree / below for tree, below in trees)
            self._folders[images] = next(filter(Path.is_dir, folders), images)
        return self._folders[images]

    def _names_in(self, folder: Path) -> dict[str, str]:
        if folder not in self._names:
            exact = {Path(name).stem: name for name in sorted(os.listdir(folder)) if _is_text(name)}
            self._names[folder] = {folded(stem): name for stem, name in exact.items()} | exact
        return self._names[folder]

    def claim(self, images: list[Path]) -> list[Path | None]:
        """Return the label file of each image, or None.

        Names may differ in case and in the spelling of accents, unless another image fits exactly.
        """
        exact = {(image.parent, image.stem) for image in images}
        files: list[Path | None] = []
        for image in images:
            folder = self.folder_for(image.parent)
            names = self._names_in(folder)
            name = names.get(image.stem) or names.get(folded(image.stem))
            stem = Path(name or "").stem
            is_anothers = stem != image.stem and (image.parent, stem) in exact
            files.append(folder / name if name and not is_anothers else None)
        self._claimed.update(filter(None, files))
        return files

    def class_file(self, root: Path) -> Path | None:
        """Return the file of class names, which tools put at the top or among the labels."""
        among_labels = [*self._trees, *self._folders.values(), *self._folders]
        between = [one for images in self._folders for one in images.parents if root in one.parents]
        for folder in dict.fromkeys([root, *among_labels, *between]):
            names = {name.lower(): name for name in os.listdir(folder)}
            files = (folder / names[name] for name in CLASS_FILES if name in names)
            if file := next((one for one in files if one not in self._claimed), None):
                return file
        return None

    def unclaimed(self, note: Note) -> list[Path]:
        """Return the label files that no image has asked for."""
        files = {folder / name for folder, names in self._names.items() for name in names.values()}
        for tree in self._trees:
            for folder, names in walk(tree, note, is_hidden_or_system):
                files.update(tree / folder / name for name in names if _is_text(name))
        return [one for one in sorted(files - self._claimed) if not _NO_LABELS.fullmatch(one.stem)]
