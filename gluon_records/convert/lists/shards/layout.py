"""Telling WebDataset's layout, whose labels are files beside the images, from class folders."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from ....errors import InputError
from ..finder import Finder
from ..metadata import is_metadata

_CLASS_FILES = {".cls", ".cls2"}


def _sample(path: str) -> str:
    """What the files of one sample share: the path up to the first dot of the file's name."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def _most_have(images: Sequence[str], beside: Sequence[str]) -> bool:
    samples = set(map(_sample, beside))
    return bool(samples) and 2 * sum(_sample(image) in samples for image in images) > len(images)


def _class_files(paths: Sequence[str]) -> list[str]:
    return [path for path in paths if _suffix(path) in _CLASS_FILES]


def is_shard(paths: Sequence[str], finder: Finder, *, needs_labels: bool) -> bool:
    """Whether a tar with these members, in their order, is a shard and not a folder of images.

    Class folders may hold captions or notes, so those count only in a tar that has no classes.
    """
    paths = [path for path in paths if _suffix(path)]
    samples = [sample for sample, _ in groupby(paths, _sample)]
    if len(set(samples)) < len(samples):  # a sample's members are not neighbours
        return False
    images = list(filter(finder.is_wanted, paths))
    if _most_have(images, _class_files(paths)):
        return True
    others = [path for path in paths if not finder.is_wanted(path)]
    is_flat = len(set(map(posixpath.dirname, images))) == 1
    if (
        needs_labels
        or not is_flat
        or any(map(is_metadata, others))
        or not _most_have(images, others)
    ):
        return False
    # A shard would lose images that are named like my.cat.1.jpg, or like 1.jpg and 1.png.
    image_counts = Counter(map(_sample, images))
    endings = Counter(image[len(_sample(image)) :].lower() for image in images)
    has_own_endings = any(count == 1 and ending.count(".") > 1 for ending, count in endings.items())
    has_few_pairs = 0 < 2 * sum(count > 1 for count in image_counts.values()) <= len(samples)
    has_strays = len(image_counts) < len(samples)  # such as a README.txt
    return not (has_own_endings or has_few_pairs or has_strays)


def refuse_class_files(source: Path, paths: Sequence[str], finder: Finder) -> None:
    """Raises if most images have a label in a file of their name, which would be lost."""
    class_files = _class_files(paths)
    if class_files and _most_have(list(filter(finder.is_wanted, paths)), class_files):
        raise InputError(
            f"{source} has WebDataset's labels, such as {class_files[0]!r}, but these are read "
            "only from a tar in which each sample's files are neighbours. Make one with "
            "tar --sort=name, and pack that."
        )
