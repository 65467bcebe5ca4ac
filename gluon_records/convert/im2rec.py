"""The two jobs of MXNet's im2rec.py, with its output and without its faults."""

from __future__ import annotations

import filecmp
import os
import posixpath
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..base.image_folders import is_hidden_or_system, walk
from ..base.messages import Note, some
from ..errors import InputError
from . import classes
from .lists.entries import Entry, ReadOptions
from .lists.finder import suffixes
from .lists.lst import read_lst, survives_in_a_line
from .packer import SKIPPED_SUFFIX, Output, PackOptions, write_outputs
from .staging import staged

_MXNET_SEED = 100


class ListOptions(NamedTuple):
    exts: Sequence[str] = (".jpeg", ".jpg", ".png")
    chunks: int = 1
    train_ratio: float = 1.0
    test_ratio: float = 0.0
    recursive: bool = False
    shuffle: bool = True
    classes: Path | None = None
    text_encoding: str | None = None


def _images(root: Path, options: ListOptions, note: Note) -> tuple[list[Entry], list[str]]:
    """Every folder that holds an image is a class of its own."""
    exts, folders = suffixes(options.exts), {}
    for folder, files in walk(root, note):
        if names := [name for name in files if os.path.splitext(name)[1].lower() in exts]:
            folders[folder or "."] = [posixpath.join(folder, name) for name in names]
        if not options.recursive:
            break
    if not folders:
        remedy = "" if options.recursive else " To look in its folders, add --recursive."
        raise InputError(f"{root} holds no images that end in {some(exts)}; see --exts.{remedy}")
    known = list(folders)
    if options.classes:
        known = classes.class_names(
            classes.read_columns(options.classes, note, options.text_encoding)
        )
    numbers = classes.numbered(folders, known, root)
    labelled = [(numbers[folder], name) for folder, names in folders.items() for name in names]
    if odd := [name for _, name in labelled if not survives_in_a_line(name)]:
        raise InputError(f"a .lst cannot hold the names {some(odd)}. Rename them, or use pack.")
    if hidden := [name for _, name in labelled if any(map(is_hidden_or_system, Path(name).parts))]:
        note(f"Listed hidden or system files, as MXNet does and pack does not: {some(hidden)}.")
    return [Entry(key, label, name) for key, (label, name) in enumerate(labelled)], known


def _parts(entries: list[Entry], options: ListOptions) -> Iterator[tuple[str, list[Entry]]]:
    train, test = options.train_ratio, options.test_ratio
    size = -(-len(entries) // options.chunks)
    for number in range(options.chunks):
        chunk = entries[number * size : (number + 1) * size]
        name = f"_{number}" if options.chunks > 1 else ""
        if train == 1 and not test:
            yield name, chunk
            continue
        start = int(size * test)
        # Without a validation list, training gets what rounding leaves over.
        end = start + int(size * train) if train + test < 1 else size
        if test:
            yield f"{name}_test", chunk[:start]
        yield f"{name}_train", chunk[start:end]
        if train + test < 1:
            yield f"{name}_val", chunk[end:]


def _same(new: Path, old: Path) -> bool:
    return old.is_file() and filecmp.cmp(new, old, shallow=False)


def _note_replaced(folder: Path, home: Path, note: Note) -> None:
    if old := sorted(path.name for path in folder.iterdir() if (home / path.name).exists()):
        note(f"Replacing {some(old)}.")


def make_lists(prefix: Path, root: Path, options: ListOptions, note: Note) -> dict[Path, int]:
    """Returns the number of lines in each list that was written."""
    if options.train_ratio < 1 and options.train_ratio + options.test_ratio > 1 + 1e-9:
        raise InputError("--train-ratio and --test-ratio add up to more than 1. Lower one of them.")
    entries, known = _images(root, options, note)
    if options.shuffle:
        random.Random(_MXNET_SEED).shuffle(entries)
    columns, counts = [classes.Column("class", known)], {}
    parts = {f"{prefix.name}{ending}.lst": part for ending, part in _parts(entries, options)}
    names = [classes.names_beside(prefix.with_name(name)) for name in parts]
    with staged(prefix, obsolete=names) as folder:
        for name, part in parts.items():
            path = folder / name
            lines = (f"{entry.key}\t{entry.label:f}\t{entry.name}\n" for entry in part)
            with open(path, "w", encoding="utf-8", errors="surrogateescape", newline="\n") as file:
                file.writelines(lines)
            if options.recursive:
                classes.write_columns(classes.names_beside(path), columns)
            listed = prefix.with_name(name)
            counts[listed] = len(part)
            if (rec := listed.with_suffix(".rec")).exists() and not _same(path, listed):
                note(f"{rec} was packed from another list than the new {name}. Pack it again.")
        _note_replaced(folder, prefix.parent, note)
    if options.recursive:
        classes.remark_on_names(names, columns, note)
    return counts


def pack_lists(
    prefix: Path, reading: ReadOptions, packing: PackOptions, pack_label: bool, note: Note
) -> dict[Path, int]:
    """Pack every .lst whose path starts with `prefix`. Returns the records in each .rec file."""
    home = prefix if any(prefix.glob("*.lst")) else prefix.parent
    paths = sorted(path for path in home.glob("*.lst") if str(path).startswith(str(prefix)))
    if not paths:
        raise InputError(f"no .lst file starts with {prefix}. Make the lists first, with --list.")
    outputs = []
    for path in paths:
        listing = read_lst(path, reading, note, any_layout=False)
        if not listing.entries:
            note(f"{path} lists no images, so it gets no .rec file.")
            continue
        if not pack_label and any(isinstance(entry.label, tuple) for entry in listing.entries):
            note(f"{path} has several labels to a line. All are kept, as with --pack-label.")
        outputs.append(Output(f"{path.stem}.rec", listing, listing.entries))
    if not outputs:
        raise InputError(f"the lists that start with {prefix} name no images. Make them again.")
    report = home / (prefix.name + SKIPPED_SUFFIX)
    names = [classes.names_beside(home / output.name) for output in outputs]
    with staged(home / prefix.name, obsolete=[report, *names]) as folder:
        counts = write_outputs(outputs, folder, report, packing, note)
        for path, output in zip(names, outputs):
            if output.listing.columns:
                classes.write_columns(folder / path.name, output.listing.columns)
        _note_replaced(folder, home, note)
    return {home / name: count for name, count in counts.items()}
