"""The several files of one dataset, shards or Parquet, and the split that each belongs to."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...base.image_folders import is_hidden_or_system, walk
from ...base.messages import Note, counted, some
from ...errors import InputError
from .entries import TRAIN
from .finder import Finder

PARQUET = (".parquet", ".parq", ".pq")
TARS = (".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
# As Hugging Face names them.
_NUMBERED = re.compile(r"(?P<split>.+?)-[0-9]{5,}-of-(?P<total>[0-9]{5,})")
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(train(ing|val)?|val(id(ation)?)?|test(ing)?|dev|eval(uation)?|unlabell?ed)"
    r"(set|data|split)?(_(?P<rest>[a-z][a-z_]*)(?![0-9a-z]))?(?![a-z])"
)
_NO_SPLIT = {"shard", "shards", "part", "chunk", "data", "images", "batch"}
_DIGITS = re.compile(r"([0-9]+)")


def has_suffix(path: Path | str, suffixes: tuple[str, ...]) -> bool:
    return str(path).lower().endswith(suffixes)


def _natural(path: Path) -> list[tuple[str, int]]:
    """A key by which 2.tar comes before 10.tar."""
    pieces = [*_DIGITS.split(path.as_posix()), "0"]
    return list(zip(pieces[::2], map(int, pieces[1::2])))


def parts_in(folder: Path, finder: Finder) -> list[Path]:
    """Return the folder's shards or else its Parquet files, unless it holds images itself."""
    found: list[Path] = []
    for place, names in walk(folder, lambda remark: None, is_hidden_or_system):
        if any(map(finder.is_wanted, names)):
            return []
        found += [folder / place / name for name in names if has_suffix(name, TARS + PARQUET)]
    # img2dataset writes a Parquet file without images beside each shard.
    shards = [path for path in found if has_suffix(path, TARS)]
    return sorted(shards or found, key=_natural)


def common_folder(files: Sequence[Path]) -> Path:
    folders = [os.path.dirname(os.path.abspath(file)) for file in files]
    try:
        return Path(os.path.commonpath(folders))
    except ValueError:  # they are on several drives
        return Path(folders[0])


def short_names(files: Sequence[Path]) -> list[str]:
    """Return each file's path from the folder that all of them share."""
    home, paths = common_folder(files), [Path(os.path.abspath(file)) for file in files]
    return [
        (one.relative_to(home) if one.is_relative_to(home) else one).as_posix() for one in paths
    ]


def _word_in(name: str) -> str | None:
    """The split that a file's or a folder's name mentions, such as val or test_hard."""
    if not (found := _SPLIT_WORD.search(name.lower())):
        return None
    word = TRAIN if found[1] == "training" else found[1]
    rest = (found["rest"] or "").strip("_")
    return f"{word}_{rest}" if rest and rest not in _NO_SPLIT else word


def _split_of(short_name: str) -> str | None:
    """The file's own name decides first, and then its folders from the inside out."""
    *folders, name = short_name.split("/")
    numbered = _NUMBERED.match(name)
    if numbered and numbered["split"].lower() not in _NO_SPLIT:
        is_bare = "-" not in numbered["split"]
        return numbered["split"] if is_bare else _word_in(numbered["split"]) or numbered["split"]
    return next(filter(None, map(_word_in, [name, *reversed(folders)])), None)


def _other_split(short_name: str) -> str:
    """A name for the split of a file that mentions none, beside files that do."""
    *folders, name = short_name.split("/")
    word = re.sub(r"[\W\d_]+", "_", name.partition(".")[0]).strip("_")
    return word if word and word not in _NO_SPLIT else folders[-1] if folders else "other"


def _told_apart(names: list[str], splits: list[str]) -> list[str]:
    """The splits, but with the whole names of those that share a word, as id_test and ood_test."""
    starts: dict[str, set[str]] = defaultdict(set)
    for name, split in zip(names, splits):
        starts[split].add(_SPLIT_WORD.split(name.rpartition("/")[2].lower())[0].strip("0123456789"))
    shared = {split for split in starts if split != TRAIN and len(starts[split]) > 1}
    return [
        _other_split(name) if split in shared and _word_in(name.rpartition("/")[2]) else split
        for name, split in zip(names, splits)
    ]


def _check_one_subset(source: Path, files: list[Path]) -> None:
    """The subsets of a dataset on the Hub, such as en/ and fr/, have files of the same names."""
    if len(folders := sorted({str(file.parent) for file in files})) > 1:
        raise InputError(
            f"{source} has several subsets or splits, in {some(folders)}. Give one of those "
            "folders. To put them all in one dataset, name their files."
        )


def _remark_on_missing(folder: Path, files: Sequence[Path], note: Note) -> None:
    """A download that was broken off leaves whole files, so only their names show it."""
    matches = filter(None, (_NUMBERED.match(file.name) for file in files))
    counts = Counter((match["split"], int(match["total"])) for match in matches)
    for (split, total), count in counts.items():
        if count < total:
            note(
                f"{folder} has only {count:,} of the {total:,} files of {split!r}. To get the "
                "whole split, download the others, and pack it again."
            )


def by_split(files: Sequence[Path], note: Note, *, folder: Path | None) -> dict[str, list[Path]]:
    """Return the files of each split. If there is only one, it counts as the training split.

    `folder` is where they were found, unless the user named them.
    """
    counts = Counter(map(os.path.abspath, files))
    if twice := [path for path, count in counts.items() if count > 1]:
        raise InputError(f"{twice[0]} is given more than once. Name each file once.")
    if folder:
        _remark_on_missing(folder, files, note)
    names = short_names(files)
    named = [_split_of(name) for name in names]
    splits: dict[str, list[Path]] = defaultdict(list)
    has_splits = any(named)
    own = [one or (_other_split(name) if has_splits else TRAIN) for name, one in zip(names, named)]
    for file, split in zip(files, _told_apart(names, own)):
        splits[split].append(file)
    for own_files in splits.values():
        has_namesakes = len({file.name for file in own_files}) < len(own_files)
        if folder and (has_namesakes or has_splits):
            _check_one_subset(folder, own_files)
    if len(splits) == 1:
        return {TRAIN: list(files)}
    found = (f"{split!r} ({counted(len(own), 'file')})" for split, own in splits.items())
    note(f"Each of the splits {', '.join(found)} becomes a dataset of its own.")
    return dict(splits)
