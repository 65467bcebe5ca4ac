"""From a folder or a list to a dataset, in one step."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ..base.messages import Note, counted, some
from ..errors import InputError
from ..records.class_names import SHARD, SUFFIX
from ..records.writer import own_sidecars
from . import classes
from .lists.containers import Container
from .lists.entries import TRAIN, Listing, ReadOptions
from .lists.kinds import read_source
from .lists.targets import Pairing, with_targets
from .packer import SKIPPED_SUFFIX, Output, PackOptions, write_outputs
from .splitting import TARGETS, SplitOptions, divide
from .staging import staged

_LOSSY = (".jpg", ".jpeg")


def _earlier_files(folder: Path, stems: list[str], suffixes: Sequence[str]) -> list[Path]:
    """What another run wrote under these names, with any number of shards."""
    found = []
    for name in sorted(os.listdir(folder)) if folder.is_dir() else ():
        for suffix in suffixes:
            if name.endswith(suffix) and SHARD.sub("", name[: -len(suffix)]) in stems:
                found.append(folder / name)
    return found


def _replaced_files(
    folder: Path, stems: list[str], *, paired: bool, force: bool
) -> tuple[list[Path], list[Path]]:
    """The files of an earlier run under these names, and sidecars that outlasted theirs."""
    stems = stems + [stem + TARGETS for stem in stems if paired]
    earlier = _earlier_files(folder, stems, (".rec", ".idx", SUFFIX, SKIPPED_SUFFIX))
    if earlier and not force:
        raise InputError(
            f"{some(map(str, earlier), 3)} would be replaced. Choose another name, or add --force."
        )
    sums = _earlier_files(folder, stems, [".sum"])
    return earlier, [Path(name) for path in sums for name in own_sidecars(path.with_suffix(".rec"))]


def _paired(listing: Listing, pairing: Pairing, packing: PackOptions, note: Note) -> Listing:
    if isinstance(listing.finder, Container):
        raise InputError(
            f"--targets means nothing for {listing.source}, which holds its images. Leave it out."
        )
    listing = with_targets(listing, pairing, note)
    lossy = [e for e in listing.entries if e.target and e.target.suffix.lower() in _LOSSY]
    if lossy and packing.targets_are == "masks":
        masks = counted(len(lossy), "mask is a JPEG file", "of the masks are JPEG files")
        note(f"{masks}, whose class ids may be inexact.")
    return listing


def _check_splits(
    source: Path, splits: list[str], splitting: SplitOptions, *, paired: bool
) -> None:
    if splits == [TRAIN]:
        return
    has_splits = f"{source} has the splits {some(splits)}"
    if paired:
        raise InputError(f"{has_splits}. With --targets, give the folder of one as the source.")
    if splitting.val_ratio and any(split.lower().startswith("val") for split in splits):
        raise InputError(f"{has_splits}, so --val-ratio is not needed. Leave it out.")
    if TRAIN not in splits and (splitting.val_ratio or splitting.shards > 1):
        raise InputError(f"{has_splits}, and none for --val-ratio or --shards to divide.")


def pack(
    source: Path,
    out: Path,
    reading: ReadOptions,
    packing: PackOptions,
    splitting: SplitOptions,
    force: bool,
    note: Note,
    pairing: Pairing | None = None,
    more: Sequence[Path] = (),
) -> dict[Path, int]:
    """Returns the number of records in each .rec file that was written.

    `more` are further shards or Parquet files.
    """
    if out.suffix != ".rec" or SHARD.search(out.stem):
        raise InputError(
            f"{out} cannot be the output. Give a name like train.rec, which ends in .rec and has "
            "no shard number."
        )
    stems = [out.stem, f"{out.stem}_val"] if splitting.val_ratio else [out.stem]
    paired = pairing is not None
    _replaced_files(out.parent, stems, paired=paired, force=force)  # before the long reading

    with ExitStack() as stack:
        scratch = next(folder for folder in out.absolute().parents if folder.is_dir())
        listings = read_source([source, *more], reading, note, stack, scratch)
        _check_splits(source, list(listings), splitting, paired=paired)
        columns = next(iter(listings.values())).columns
        outputs: list[Output] = []
        if training := listings.pop(TRAIN, None):
            training = _paired(training, pairing, packing, note) if pairing else training
            outputs += divide(training, stems, splitting, paired)
        else:
            stems = []
        for split, listing in listings.items():
            stems.append(f"{out.stem}_{split}")
            outputs += divide(
                listing, stems[-1:], splitting._replace(val_ratio=0, shards=1), paired
            )
        earlier, stale = _replaced_files(out.parent, stems, paired=paired, force=force)
        names = [out.with_name(stem + SUFFIX) for stem in stems]
        with staged(out, obsolete=earlier + stale) as folder:
            report = out.with_name(out.stem + SKIPPED_SUFFIX)
            counts = write_outputs(outputs, folder, report, packing, note)
            for path in names if columns else ():
                classes.write_columns(folder / path.name, columns)
    if gone := [path.name for path in earlier if not path.exists()]:
        note(f"Deleted what an earlier run left under this name: {some(gone)}.")
    if f"{out.stem}_val" not in stems and out.with_name(f"{out.stem}_val.rec").exists():
        note(f"{out.stem}_val.rec is from another run, and may share images with {out.name}.")
    if not pairing and _earlier_files(out.parent, [out.stem + TARGETS], [".rec"]):
        note(f"{out.stem}{TARGETS} is from another run, and its keys may mean other images.")
    classes.remark_on_names(names, columns, note)
    return {out.with_name(name): count for name, count in counts.items()}
