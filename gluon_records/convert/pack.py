"""From a folder or a list to a dataset, in one step."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.draws import digest, hashed
from ..errors import InputError
from . import classes
from .lists.entries import Entry, Listing, Reading
from .lists.folders import read_folders
from .lists.jsonl import read_jsonl
from .lists.labelled_csv import read_csv
from .lists.lst import read_lst
from .lists.targets import with_targets
from .packer import SKIPPED_SUFFIX, Output, Packing, write_outputs
from .staging import staged
from .work import Note, some

_TARGETS, _LOSSY = "_targets", (".jpg", ".jpeg")
_ANY_LIST = {"root", "exts", "text_encoding"}
# Each kind of source, its reader, and the options that mean something for it.
_READERS = {
    "folder": (read_folders, {"classes", "exts"}),
    ".lst": (read_lst, _ANY_LIST | {"classes", "delimiter", "decimal"}),
    ".jsonl": (read_jsonl, _ANY_LIST),
    "CSV": (read_csv, set(Reading._fields)),
}


class Splitting(NamedTuple):
    val_ratio: float = 0
    shards: int = 1
    shuffle: bool = False
    seed: int = 0


def read_source(source: Path, reading: Reading, note: Note) -> Listing:
    suffix = source.suffix.lower()
    kind = "folder" if source.is_dir() else suffix if suffix in _READERS else "CSV"
    if kind == "CSV" and suffix in (".rec", ".idx", *reading.finder(source).exts):
        raise InputError(f"{source} is no source. Give a folder of class folders, a .lst or a CSV.")
    reader, meaningful = _READERS[kind]
    for option, value in reading._asdict().items():
        if option not in meaningful and value != Reading._field_defaults[option]:
            flag = option.replace("_", "-")
            raise InputError(f"--{flag} means nothing for a {kind} source. Leave it out.")
    listing = reader(source, reading, note)
    if not listing.entries:
        raise InputError(f"{source} lists no images. Check that it is the right file.")
    names = Counter(entry.name for entry in listing.entries if entry.name is not None)
    if repeated := [name for name, count in names.items() if count > 1]:
        note(
            f"{source} lists {some(repeated)} more than once. Each line becomes a record, and a "
            "split may put them on both sides."
        )
    return listing


def _shuffled(entries: list[Entry], seed: int, purpose: str) -> list[Entry]:
    order = np.argsort(hashed(digest(purpose, seed), np.arange(len(entries))))
    return [entries[row] for row in order.tolist()]


def split(listing: Listing, ratio: float, seed: int) -> tuple[list[Entry], list[Entry]]:
    """Every so many of the entries in label order, which keeps each label's share to within one."""

    def values(entry: Entry) -> tuple[float, ...]:
        return entry.label if isinstance(entry.label, tuple) else (entry.label,)

    images = [entry for entry in listing.entries if entry.name is not None and not entry.problem]
    ranked = sorted(_shuffled(images, seed, "split"), key=values)
    left = Counter(values(entry)[:1] for entry in ranked)
    named, held = bool(classes.class_names(listing.columns)), set()
    for rank, entry in enumerate(ranked):
        due = int((rank + 1) * ratio + 0.5) > int(rank * ratio + 0.5)
        if due and not (named and left[values(entry)[:1]] == 1):  # no class is lost to training
            left[values(entry)[:1]] -= 1
            held.add(entry.key)
    if not 0 < len(held) < len(images):
        raise InputError(
            f"--val-ratio {ratio} of {len(images):,} images leaves one side empty. Change it."
        )
    return (
        [entry for entry in listing.entries if entry.key not in held],
        [entry for entry in listing.entries if entry.key in held],
    )


def _sharded(stem: str, listing: Listing, entries: list[Entry], shards: int) -> list[Output]:
    """Dealt out in turn, so that each shard holds every class."""
    if shards == 1:
        return [Output(f"{stem}.rec", listing, entries)]
    if shards > len(entries):
        raise InputError(f"--shards {shards} is more than the {len(entries):,} images. Lower it.")
    return [
        Output(f"{stem}-{shard:05}-of-{shards:05}.rec", listing, entries[shard::shards])
        for shard in range(shards)
    ]


def _targets_name(name: str) -> str:
    stem = classes.SHARD.sub("", name.removesuffix(".rec"))
    return stem + _TARGETS + name[len(stem) :]


def _earlier_files(folder: Path, stems: list[str]) -> list[Path]:
    """What another run wrote under these names, with any number of shards."""
    found = []
    for name in sorted(os.listdir(folder)) if folder.is_dir() else ():
        for suffix in (".rec", ".idx", classes.SUFFIX, SKIPPED_SUFFIX):
            if name.endswith(suffix) and classes.SHARD.sub("", name[: -len(suffix)]) in stems:
                found.append(folder / name)
    return found


def pack(
    source: Path,
    out: Path,
    reading: Reading,
    packing: Packing,
    splitting: Splitting,
    force: bool,
    note: Note,
    targets: Path | None = None,
) -> dict[Path, int]:
    """Returns the number of records in each .rec file that was written."""
    if out.suffix != ".rec" or classes.SHARD.search(out.stem):
        raise InputError(f"{out} cannot be the output. Give a name like train.rec.")
    stems = [out.stem, f"{out.stem}_val"] if splitting.val_ratio else [out.stem]
    earlier = _earlier_files(out.parent, stems + [stem + _TARGETS for stem in stems if targets])
    if earlier and not force:
        raise InputError(
            f"{some(map(str, earlier), 3)} would be replaced. Choose another name, or add --force."
        )
    listing = read_source(source, reading, note)
    if targets:
        listing = with_targets(listing, targets, note)
        lossy = [e for e in listing.entries if e.target and e.target.suffix.lower() in _LOSSY]
        if lossy and packing.targets_are == "masks":
            note(f"{len(lossy):,} of the masks are JPEG files, whose class ids may be inexact.")
    divided = splitting.val_ratio or splitting.shards > 1
    if divided and any(entry.name is None for entry in listing.entries):
        raise InputError(
            f"{source} has a face file's bookkeeping records, which cannot be divided. Remove the "
            'lines with "file": null, or leave out --val-ratio and --shards.'
        )
    if splitting.shuffle:
        listing = listing._replace(entries=_shuffled(listing.entries, splitting.seed, "order"))
    parts = (
        split(listing, splitting.val_ratio, splitting.seed)
        if splitting.val_ratio
        else [listing.entries]
    )
    outputs = _sharded(stems[0], listing, parts[0], splitting.shards)
    outputs += [Output(f"{stem}.rec", listing, part) for stem, part in zip(stems[1:], parts[1:])]
    if targets:
        outputs = [output._replace(target_name=_targets_name(output.name)) for output in outputs]
    names = [out.with_name(stem + classes.SUFFIX) for stem in stems]

    with staged(out, obsolete=earlier) as folder:
        report = out.with_name(out.stem + SKIPPED_SUFFIX)
        counts = write_outputs(outputs, folder, report, packing, note)
        for path in names if listing.columns else ():
            classes.write_columns(folder / path.name, listing.columns)
    if gone := [path.name for path in earlier if not path.exists()]:
        note(f"Deleted what an earlier run left under this name: {some(gone)}.")
    if len(stems) == 1 and out.with_name(f"{out.stem}_val.rec").exists():
        note(f"{out.stem}_val.rec is from another run, and may share images with {out.name}.")
    if not targets and _earlier_files(out.parent, [out.stem + _TARGETS]):
        note(f"{out.stem}{_TARGETS} is from another run, and its keys may mean other images.")
    if known := classes.class_names(listing.columns):
        note(f"The names of the {len(known):,} classes ({some(known)}) are in {names[0]}.")
    classes.compare_with_neighbours(names, listing.columns, note)
    return {out.with_name(name): count for name, count in counts.items()}
