"""From a folder or a list to a dataset, in one step."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Callable

from ..base.messages import Note, counted, some
from ..errors import InputError
from ..records.class_names import SHARD, SUFFIX
from ..records.writer import own_sidecars
from . import classes
from .lists import archives
from .lists.box_csv import read_box_csv
from .lists.coco import read_coco, read_coco_captions
from .lists.entries import TRAIN, Listing, ReadOptions
from .lists.folders import read_folders
from .lists.jsonl import read_jsonl
from .lists.labelled_csv import read_csv
from .lists.lst import read_lst
from .lists.targets import Pairing, with_targets
from .lists.voc import has_xml, is_image_set, read_voc
from .lists.yolo.config import SUFFIXES as YAML_SUFFIXES
from .lists.yolo.reader import read_yolo
from .packer import SKIPPED_SUFFIX, Output, PackOptions, write_outputs
from .splitting import TARGETS, SplitOptions, divide
from .staging import staged

_LOSSY = (".jpg", ".jpeg")
_ANY_LIST = {"root", "exts", "text_encoding"}
_ANY_BOXES = _ANY_LIST | {"boxes", "boxes_only", "classes"}
_ANY_CSV = set(ReadOptions._fields) - {"class_order"}
_ANY_FOLDER = {"classes", "class_order", "exts", "fields", "text_encoding", "names"}
_ANY_FOLDER |= {"delimiter", "decimal"}  # for a metadata.csv
# Each kind of source, its reader, and the options that mean something for it.
# A reader returns a listing or, if its source has splits, one for each by its name.
_READERS: dict[str, tuple[Callable[..., Listing | dict[str, Listing]], set[str]]] = {
    "a folder": (read_folders, _ANY_FOLDER),
    "an archive": (archives.read_archive, _ANY_FOLDER | {"root"}),
    "a .lst": (read_lst, _ANY_LIST | {"classes", "delimiter", "decimal"}),
    "a .jsonl": (read_jsonl, _ANY_LIST),
    "a CSV": (read_csv, _ANY_CSV),
    "a CSV of boxes": (read_box_csv, _ANY_CSV - {"fields"}),
    "COCO's captions": (read_coco_captions, _ANY_LIST),
    "COCO's JSON": (read_coco, _ANY_BOXES),
    "Pascal VOC's XML": (read_voc, _ANY_BOXES | {"decimal"}),
    "YOLO's labels": (read_yolo, _ANY_BOXES),
}
_OTHER_ARCHIVES = (".7z", ".rar", ".zst", ".gz", ".bz2", ".xz")


def _kind(source: Path, reading: ReadOptions) -> str:
    suffix = source.suffix.lower()
    source.stat()  # a missing source is reported as that, whatever its name
    if reading.boxes and (has_xml(source) if source.is_dir() else is_image_set(source)):
        return "Pascal VOC's XML"
    if reading.boxes and (source.is_dir() or suffix in YAML_SUFFIXES):
        return "YOLO's labels"
    if source.is_dir():
        return "a folder"
    if source.name.lower().endswith(archives.SUFFIXES):
        return "an archive"
    if suffix in (".lst", ".jsonl"):
        return f"a {suffix}"
    if suffix == ".json":
        return "COCO's JSON" if reading.boxes else "COCO's captions"
    remedy = None
    if suffix in YAML_SUFFIXES:
        remedy = "If it describes a dataset of YOLO, add --boxes"
    elif suffix == ".xml":
        remedy = "For Pascal VOC's boxes, give the folder of the XML files, and --boxes"
    elif (
        is_image_set(source) and not reading.root and (source.parent / "../../Annotations").is_dir()
    ):
        remedy = "For Pascal VOC's boxes, add --boxes; otherwise give its images' folder as --root"
    elif suffix in _OTHER_ARCHIVES:
        remedy = "Only tar (with gzip, bzip2 or xz) and zip are read: unpack this one first"
    elif suffix in (".rec", ".idx", *reading.finder(source).exts):
        remedy = "Give a folder or an archive of class folders, a .lst or a CSV"
        if suffix == ".rec":
            remedy += ". gluon-records extract makes such a list of a .rec file"
    if remedy:
        raise InputError(f"{source} is no source as it is. {remedy}.")
    return "a CSV of boxes" if reading.boxes else "a CSV"


def _read_source(
    source: Path, reading: ReadOptions, note: Note, stack: ExitStack, scratch: Path
) -> dict[str, Listing]:
    """Return the listing of each split."""
    kind = _kind(source, reading)
    reader, meaningful = _READERS[kind]
    meaningful = meaningful | {"text_encoding"} if reading.classes else meaningful
    for option, value in reading._asdict().items():
        if option not in meaningful and value != ReadOptions._field_defaults[option]:
            flag = option.replace("_", "-")
            unpack = ", or unpack it" if option == "boxes" and kind == "an archive" else ""
            raise InputError(f"--{flag} means nothing for {kind}. Leave it out{unpack}.")
    read = reader(source, reading, note, *([stack, scratch] if kind == "an archive" else []))
    listings = {TRAIN: read} if isinstance(read, Listing) else read
    for listing in listings.values():
        if not listing.entries:
            raise InputError(f"{source} lists no images. Check that it is the right file.")
        names = Counter(entry.name for entry in listing.entries if entry.name is not None)
        if repeated := [name for name, count in names.items() if count > 1]:
            note(
                f"{source} lists {some(repeated)} more than once. Each line becomes a record, and "
                "a split keeps them on one side."
            )
    return listings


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
) -> dict[Path, int]:
    """Returns the number of records in each .rec file that was written."""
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
        listings = _read_source(source, reading, note, stack, scratch)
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
