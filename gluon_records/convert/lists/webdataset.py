"""WebDataset's layout, whose labels are files beside the images and not folders."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from .finder import Finder

_CLASS_FILES = {".cls", ".cls2"}
_OTHER_FIELDS = {".json", ".txt", ".text", ".pth", ".pyd", ".pickle", ".msgpack", ".npz"}


def _sample(path: str) -> str:
    """What the files of one sample share: the path up to the first dot of the file's name."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])


def refuse_webdataset(source: Path, paths: Sequence[str], finder: Finder) -> None:
    """Raises if most images have a label in a file of their name, which would be lost.

    Class folders may hold captions or notes, so those count only in a tar that has no classes.
    """
    images = list(filter(finder.is_wanted, paths))
    folders = {image.partition("/")[0] if "/" in image else "" for image in images}
    is_tar = source.is_file() and source.suffix.lower() != ".zip"
    suffixes = _CLASS_FILES | _OTHER_FIELDS if is_tar and len(folders) == 1 else _CLASS_FILES
    labels = {_sample(path): path for path in paths if posixpath.splitext(path)[1] in suffixes}
    if not labels:
        return
    labelled = [image for image in images if _sample(image) in labels]
    if 2 * len(labelled) > len(images):
        raise InputError(
            f"{source} has WebDataset's layout, with {labels[_sample(labelled[0])]!r} beside "
            f"{labelled[0]!r}. Such labels are not read, and would be lost. Write a CSV with the "
            "path and the label of each unpacked image, and pack that."
        )
