"""Finding a data.yaml, and the images of each split that it names."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ....base.image_folders import is_hidden_or_system, walk
from ....base.messages import Note, some
from ....errors import InputError
from ..endings import parts_of
from ..entries import TRAIN
from ..finder import Finder
from ..splits import is_split
from ..text import read_text
from .config import SUFFIXES, Config, read_config

_USUAL_NAMES = "data.yaml", "dataset.yaml", "data.yml"


class Layout(NamedTuple):
    root: Path
    splits: dict[str, list[Path]]  # the folders and the lists of images of each


class Listed(NamedTuple):
    path: Path
    problem: str | None = None


def absolute(path: Path) -> Path:
    """Links stay as they are, since the labels lie beside a link rather than beside its target."""
    return Path(os.path.abspath(path))


def config_in(folder: Path, encoding: str | None, note: Note) -> Config | None:
    """Return the folder's data.yaml, whatever its name."""
    names = [name for name in sorted(os.listdir(folder)) if name.lower().endswith(SUFFIXES)]
    names = [name for name in names if name.lower() in _USUAL_NAMES] or names
    files = (folder / name for name in names if not is_hidden_or_system(name))
    configs = [config for file in files if (config := read_config(file, encoding, note))]
    if len(configs) > 1:
        found = some(config.source.name for config in configs)
        raise InputError(
            f"{folder} has several datasets: {found}. Give one of those as the source."
        )
    return configs[0] if configs else None


def config_above(folder: Path, encoding: str | None, note: Note) -> Config | None:
    """Return the data.yaml of the dataset that `folder` is a split of, as train/ may be."""
    folder = absolute(folder)
    while is_split(folder.name) or folder.name.lower() == "images":
        folder = folder.parent
        if (folder / "data.yaml").is_file():
            return read_config(folder / "data.yaml", encoding, note)
    return None


def _names_in(path: str) -> list[str]:
    """The names of its folders and of its file."""
    return [part for part in parts_of(path) if part not in ("", ".", "..", "~")]


def _places(written: str, starts: list[Path]) -> Iterator[Path]:
    """Where a path may lead, the likeliest first.

    It may be another machine's, or start too high, as Roboflow's ../train/images does. So its
    endings are tried too, if they are long enough to tell one split from another.
    """
    yield from (start / os.path.expanduser(written) for start in starts)
    parts = _names_in(written)
    for cut in range(len(parts)):
        ending = parts[cut:]
        if cut == 0 or len(ending) > 1 or is_split(Path(ending[0]).stem):
            yield from (start.joinpath(*ending) for start in starts)


def _find(written: str, starts: list[Path]) -> Path | None:
    return next((absolute(path) for path in _places(written, starts) if os.path.exists(path)), None)


def _find_split(written: str, root: Path, config: Config) -> Path | None:
    # Roboflow means the folder beside its data.yaml, even if there is another export above that.
    inside = root / written.removeprefix("../")
    if config.is_roboflows and os.path.exists(inside):
        return absolute(inside)
    return _find(written, [root])


def _remark_on_moved(source: Path, found: dict[str, Path], note: Note) -> None:
    """Name the first of the paths that were found only by an ending."""
    for written, path in found.items():
        parts = _names_in(written)
        if parts and list(parts_of(str(path))[-len(parts) :]) != parts:
            note(f"{source} has paths that are found by their ends: {written!r} is {path}.")
            return


def _root(config: Config, note: Note) -> Path:
    """The folder that `path` means. Ultralytics also tries it in a folder named datasets."""
    home = config.source.parent
    if config.path is None:
        return home
    path = os.path.expanduser(config.path)
    starts = home, Path(), home / "datasets", home / os.pardir / "datasets", Path("datasets")
    roots = [start / path for start in starts] + [home / parts_of(path.rstrip("/\\"))[-1], home]
    first = (config.splits.get(TRAIN) or next(iter(config.splits.values())))[0]
    found = (root for root in roots if os.path.isdir(root) and _find_split(first, root, config))
    root = next(found, roots[0])
    if absolute(root) != absolute(roots[0]):
        note(f"The dataset of {config.source} is taken from {root}; --root names another folder.")
    return root


def layout_of_config(config: Config, given_root: Path | None, note: Note) -> Layout:
    """Exports often name a split that they lack, so only `train` has to be there."""
    root = absolute(given_root or _root(config, note))
    splits, found = {}, {}
    for split, written in config.splits.items():
        found.update({one: path for one in written if (path := _find_split(one, root, config))})
        missing = [one for one in written if one not in found]
        if not missing:
            splits[split] = [found[one] for one in written]
        elif split != TRAIN and missing == written:
            note(f"Left out the split {split!r}, since {some(missing)} is not in {root}.")
        else:
            raise InputError(
                f"{config.source} has {missing[0]!r} in {split!r}, which is not in {root}. Nothing "
                "is downloaded: correct the path, or name the dataset's folder with --root."
            )
    _remark_on_moved(config.source, found, note)
    return Layout(root, splits)


def _images_of_list(file: Path, root: Path, encoding: str | None, note: Note) -> Iterator[Listed]:
    lines = read_text(file, encoding, note, only_paths=True).content.split("\n")
    found = {}
    for number, line in enumerate(lines, 1):
        if not (written := line.strip().strip('"')):
            continue
        starts = [file.parent, root] if written.startswith("./") else [root, file.parent, Path()]
        if path := _find(written, starts):
            found[written] = path
            yield Listed(path)
        else:
            yield Listed(Path(written), f"is on line {number:,} of {file}, but is not in {root}")
    _remark_on_moved(file, found, note)


def images_of(place: Path, finder: Finder, encoding: str | None, note: Note) -> list[Listed]:
    """Return the images in a folder and below it, or those that a text file lists."""
    if place.is_dir():
        tree = walk(place, note, is_hidden_or_system)
        paths = (place / folder / name for folder, names in tree for name in names)
        return [Listed(path) for path in paths if finder.is_wanted(path.name)]
    if finder.is_wanted(place.name):
        return [Listed(place)]
    return list(_images_of_list(place, finder.root, encoding, note))
