"""The kinds of source that pack takes: telling them apart, and calling the reader of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Callable

from ...base.messages import Note, some
from ...errors import InputError
from ...tars.patterns import expand_shards
from . import archives
from .box_csv import read_box_csv
from .coco import read_coco, read_coco_captions
from .entries import TRAIN, Listing, ReadOptions
from .finder import Finder
from .folders import read_folders
from .jsonl import read_jsonl
from .labelled_csv import read_csv
from .lst import read_lst
from .metadata_list import is_metadata_list, read_metadata_list
from .parquet.reader import read_parquet
from .parts import PARQUET, TARS, by_split, common_folder, has_suffix, parts_in
from .shards.reader import read_shards
from .voc import has_xml, is_image_set, read_voc
from .yolo.config import SUFFIXES as YAML_SUFFIXES
from .yolo.reader import read_yolo

_ANY_LIST = {"root", "exts", "text_encoding"}
_ANY_BOXES = _ANY_LIST | {"boxes", "boxes_only", "classes"}
_ANY_CSV = set(ReadOptions._fields) - {"class_order"}
_ANY_FOLDER = {"classes", "class_order", "exts", "fields", "text_encoding", "names"}
_ANY_FOLDER |= {"delimiter", "decimal"}  # for a metadata.csv
_ANY_COLUMNS = {"classes", "label_columns", "fields"}
# Each kind of source, its reader, and the options that mean something for it.
# A reader returns a listing or, if its source has splits, one for each by its name.
_READERS: dict[str, tuple[Callable[..., Listing | dict[str, Listing]], set[str]]] = {
    "a folder": (read_folders, _ANY_FOLDER),
    "an archive": (archives.read_archive, _ANY_FOLDER | {"root"}),
    "a .lst": (read_lst, _ANY_LIST | {"classes", "delimiter", "decimal"}),
    "a .jsonl": (read_jsonl, _ANY_LIST),
    "a metadata.jsonl": (read_metadata_list, _ANY_LIST | _ANY_COLUMNS),
    "Parquet": (read_parquet, _ANY_COLUMNS | {"root", "file_column"}),
    "tar shards": (read_shards, _ANY_COLUMNS | {"file_column"}),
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
    if suffix == ".jsonl" and is_metadata_list(source, reading):
        return "a metadata.jsonl"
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


def _parts(sources: Sequence[Path], reading: ReadOptions) -> list[Path]:
    """The shards or the Parquet files that `sources` mean. There are none for any other kind."""
    is_pattern = not sources[0].exists()
    sources = list(map(Path, expand_shards(sources)))
    # One tar alone may hold class folders, which its members will show.
    are_shards = is_pattern or len(sources) > 1 or reading.label_columns or reading.file_column
    parts: list[Path] = []
    for source in sources:
        source.stat()
        if source.is_dir():
            own = [] if reading.boxes else parts_in(source, Finder(source, reading.exts))
        else:
            own = [source] if has_suffix(source, PARQUET + TARS if are_shards else PARQUET) else []
        if not own and len(sources) > 1:
            raise InputError(
                f"{source} is neither a tar shard nor a Parquet file, and only those can be packed "
                "together. Pack each source by itself, and open the .rec files as a list."
            )
        parts += own
    if len({has_suffix(part, PARQUET) for part in parts}) > 1:
        raise InputError("the sources are both tar shards and Parquet files. Give only one kind.")
    return parts


def _check_options(kind: str, reading: ReadOptions) -> None:
    meaningful = _READERS[kind][1]
    meaningful = meaningful | {"text_encoding"} if reading.classes else meaningful
    for option, value in reading._asdict().items():
        if option not in meaningful and value != ReadOptions._field_defaults[option]:
            flag = option.replace("_", "-")
            unpack = ", or unpack it" if option == "boxes" and kind == "an archive" else ""
            raise InputError(f"--{flag} means nothing for {kind}. Leave it out{unpack}.")


def _read(
    sources: Sequence[Path], reading: ReadOptions, note: Note, stack: ExitStack, scratch: Path
) -> Listing | dict[str, Listing]:
    source = sources[0]
    if parts := _parts(sources, reading):
        kind = "Parquet" if has_suffix(parts[0], PARQUET) else "tar shards"
        _check_options(kind, reading)
        is_folder = len(sources) == 1 and source.is_dir()
        splits = by_split(parts, note, folder=source if is_folder else None)
        source = source if len(sources) == 1 else common_folder(parts)
        return _READERS[kind][0](source, splits, reading, note, scratch)
    kind = _kind(source, reading)
    _check_options(kind, reading)
    if kind != "an archive":
        return _READERS[kind][0](source, reading, note)
    try:
        with ExitStack() as files:  # which a shard has no use for
            listing = archives.read_archive(source, reading, note, files, scratch)
            stack.enter_context(files.pop_all())
            return listing
    except archives.IsShard as shard:
        _check_options("tar shards", reading)
        return read_shards(source, {TRAIN: [source]}, reading, note, scratch, shard.own_name)


def read_source(
    sources: Sequence[Path], reading: ReadOptions, note: Note, stack: ExitStack, scratch: Path
) -> dict[str, Listing]:
    """Return the listing of each split. Temporary files go in `scratch`, and `stack` ends them."""
    read = _read(sources, reading, note, stack, scratch)
    listings = {TRAIN: read} if isinstance(read, Listing) else read
    for listing in listings.values():
        source = listing.source
        if not listing.entries:
            raise InputError(f"{source} lists no images. Check that it is the right file.")
        names = Counter(entry.name for entry in listing.entries if entry.name is not None)
        if repeated := [name for name, count in names.items() if count > 1]:
            note(
                f"{source} lists {some(repeated)} more than once. Each line becomes a record, and "
                "a split keeps them on one side."
            )
    return listings
