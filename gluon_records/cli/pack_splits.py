"""The commands that pack's errors suggest: one for each split, or for each order of classes."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ..base.messages import printable, some
from ..base.shell import command_line
from ..convert.classes import names_beside
from ..convert.lists.splits import SplitsFound, is_split


def _path(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _words(name: str, value: Any) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is True or isinstance(value, list):
        return [flag] if value is True else [flag, *value]
    return [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]


def _command(options: argparse.Namespace, **changes: Any) -> str:
    """The command line that the user typed, with some options changed."""
    values = {**vars(options), **changes}
    words = ["gluon-records", "pack", _path(values.pop("source")), _path(values.pop("out"))]
    for name, value in values.items():
        if value != options.default_of(name):
            words += _words(name, value)
    return printable(command_line(words))


def how_to_order(options: argparse.Namespace) -> str:
    return (
        "Choose with --class-order, or with --classes.\n"
        "For numeric order, which earlier versions of pack gave:\n"
        f"  {_command(options, class_order='numeric')}\n"
        "For text order, which ImageFolderDataset and torchvision give:\n"
        f"  {_command(options, class_order='text')}"
    )


def how_to_pack(found: SplitsFound, options: argparse.Namespace) -> str:
    """The split with the most classes comes first, and numbers them for the others."""
    folders, out = {name: split.classes for name, split in found.splits.items()}, options.out
    splits = sorted(folders, key=lambda name: (-len(folders[name]), "train" not in name.lower()))
    commands, remarks, classes = [], [], options.classes
    for split in splits:
        name = split if is_split(out.stem) else f"{out.stem}_{split}"
        changes = {"out": out.with_name(f"{name}.rec"), "classes": classes}
        # --force applies only to the output that the user named.
        changes["force"] = options.force and changes["out"] == out
        changes["val_ratio"] = options.val_ratio if "train" in split.lower() else None
        changes["class_order"] = None if classes else options.class_order
        folder = found.splits[split].folder
        if options.source.is_dir():
            changes["source"] = options.source / folder
        else:
            changes["root"] = found.inside + folder
        if options.targets and (options.targets / split).is_dir():
            changes["targets"] = options.targets / split
        commands.append(_command(options, **changes))
        if options.targets:  # with masks, the folders (such as cities) are seldom classes
            continue
        classes = classes or names_beside(changes["out"])
        if not options.classes and (extra := sorted(folders[split] - folders[splits[0]])):
            remarks.append(
                f"{split!r} has the folders {some(extra)}, which {splits[0]!r} lacks. If they are "
                "classes, write all names in a text file, and give each command that as --classes."
            )
    how = "by itself" if options.targets else "with one numbering of the classes"
    remarks.append(
        f"If {some(folders)} really are the classes, write these names in a text file, one to a "
        "line, and give that as --classes."
    )
    return "\n".join([f"Pack each {how}:", *(f"  {command}" for command in commands), *remarks])
