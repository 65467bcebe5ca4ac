"""The splits of a dataset that no data.yaml divides, as its folders or its lists show them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ....base.image_folders import is_hidden_or_system, walk
from ....base.messages import Note, some
from ....errors import InputError
from ..endings import parts_of
from ..entries import TRAIN
from ..finder import Finder
from ..splits import are_splits, is_split
from ..text import read_text
from .layout import Layout, absolute

_Splits = dict[str, list[Path]]


def _subfolders(folder: Path) -> list[Path]:
    inside = (path for path in sorted(folder.iterdir()) if not is_hidden_or_system(path.name))
    return [path for path in inside if path.is_dir()]


def _images_folder(folder: Path) -> Path:
    """Its images/, or else itself."""
    return next((one for one in _subfolders(folder) if one.name.lower() == "images"), folder)


def _images_below(folder: Path, finder: Finder, note: Note) -> Iterator[Path]:
    for below, names in walk(folder, note, is_hidden_or_system):
        yield from (folder / below / name for name in names if finder.is_wanted(name))


def _with_images(folder: Path, finder: Finder, note: Note) -> list[Path]:
    """Return the subfolders that hold any image."""
    return [one for one in _subfolders(folder) if any(_images_below(one, finder, note))]


def nested_folders(folder: Path, finder: Finder, note: Note) -> Iterator[Path]:
    """Yield the folder, and each below it that holds all its images, down to images/ or a split.

    Unpacking an archive often gives one folder more around the dataset's own.
    """
    yield folder
    if _images_folder(folder) != folder or any(map(finder.is_wanted, os.listdir(folder))):
        return
    inside = _with_images(folder, finder, note)
    if len(inside) == 1 and not is_split(inside[0].name):
        yield from nested_folders(inside[0], finder, note)


def _for_training(splits: _Splits) -> list[str]:
    """Return the names of the splits that are to train on. `train` wins over `trainval`."""
    return [TRAIN] if TRAIN in splits else [name for name in splits if "train" in name.lower()]


def _named_train(splits: _Splits) -> _Splits:
    """Return them with the name `train` for the one to train on, if there is just one."""
    training = _for_training(splits)
    return {TRAIN if [name] == training else name: places for name, places in splits.items()}


def _split_folders(source: Path, top: Path, finder: Finder, note: Note) -> _Splits:
    """Return the splits images/train and so on, or train/images, or train/."""
    home = _images_folder(top)
    folders = _with_images(home, finder, note)
    splits = {one.name: [_images_folder(one)] for one in folders if is_split(one.name)}
    others = [one.name for one in folders if one.name not in splits]
    others += filter(finder.is_wanted, sorted(os.listdir(home)))
    if splits and others:
        if home != top or not _for_training(splits):
            raise InputError(
                f"{home} has the splits {some(splits)}, but also {some(others)}. Move those into a "
                "split or out of the dataset, or name the splits in a data.yaml."
            )
        note(f"Left out what is in none of the splits of {source}: {some(others)}.")
    return splits


def _split_lists(
    folders: list[Path], images: list[Path], encoding: str | None, note: Note
) -> _Splits:
    """Return the splits of Darknet's train.txt and valid.txt, which divide one folder of images."""
    label_files = {image.with_suffix(".txt") for image in images}
    texts = (file for folder in folders for file in sorted(folder.glob("*.txt")))
    lists = {file.stem: file for file in texts if is_split(file.stem) and file not in label_files}
    if len(lists) < 2:
        return {}
    note(f"The splits are those of the lists {some(map(str, lists.values()))}.")
    # The lists have the paths of the machine that made them, or only names, so go by the names.
    names = [(name, image) for image in images for name in (image.name, image.stem)]
    counts = Counter(name for name, _ in names)
    by_name = {name: image for name, image in names if counts[name] == 1}
    splits = {}
    for split, file in lists.items():
        lines = read_text(file, encoding, note, only_paths=True).content.split("\n")
        wanted = [parts_of(line.strip())[-1] for line in lines if line.strip()]
        are_known = all(name in by_name for name in wanted)
        splits[split] = [by_name[name] for name in wanted] if are_known else [file]
    return splits


def _refuse_deeper_splits(home: Path, images: list[Path]) -> None:
    """Taking day/train and day/val for one split would train on the validation images."""
    folders = {image.parent for image in images}
    names = {name for one in folders for name in one.relative_to(home).parts if is_split(name)}
    kinds = {"train" in name.lower() for name in names}
    if len(kinds) > 1 and are_splits(names):
        raise InputError(
            f"the folders in {home} hold the splits {some(sorted(names))}, which would be mixed. "
            "List the folders of each split in a data.yaml, as in 'train: [a/train, b/train]'."
        )


def layout_of_folder(source: Path, finder: Finder, encoding: str | None, note: Note) -> Layout:
    """Return the splits that its folders show, or else its lists. Without any, all is `train`."""
    root = absolute(source)
    folders = list(nested_folders(root, finder, note))
    if splits := _split_folders(source, folders[-1], finder, note):
        return Layout(root, _named_train(splits))
    home = _images_folder(folders[-1])
    images = list(_images_below(home, finder, note))
    if splits := _split_lists([*folders, home], images, encoding, note):
        return Layout(root, _named_train(splits))
    _refuse_deeper_splits(home, images)
    return Layout(root, {TRAIN: [home]})
