"""gluon-records pack."""

from __future__ import annotations

import argparse
import copy
from typing import Any

from ..convert import pack
from ..convert.baseline import require_transcoder
from ..convert.classes import OrderUnclear
from ..convert.encoding import Recipe
from ..convert.frames import STORED, UPRIGHT
from ..convert.lists.entries import ReadOptions
from ..convert.lists.splits import SplitsFound
from ..convert.lists.targets import Pairing
from ..convert.splitting import SplitOptions
from ..errors import InputError
from .pack_splits import how_to_order, how_to_pack
from .packing_options import RATIO, add_packing_options, packing_of, report
from .parsing import add_command, between, chosen, local_path, note


def _reencodes(options: argparse.Namespace) -> bool:
    return bool(chosen(options, Recipe._fields).keys() - {"resize"} or options.resize)


def _check_flags(options: argparse.Namespace) -> None:
    for name in chosen(options, ("targets_are", "image_suffix", "target_suffix")):
        if not options.targets:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} means nothing without --targets. Give that, too.")
    if options.drawn_on and not (options.boxes or options.targets):
        raise InputError("--drawn-on means nothing without --boxes or --targets. Leave it out.")
    if options.boxes_only and not options.boxes:
        raise InputError("--boxes-only means nothing without --boxes. Give that, too.")
    if options.class_order and options.classes:
        raise InputError("--class-order means nothing with --classes. Leave one of them out.")
    if options.boxes and options.center_crop:
        raise InputError("--center-crop would cut boxes off. Leave it out, and crop when loading.")
    if options.baseline and _reencodes(options):
        raise InputError(
            "--baseline means nothing with re-encoding, which makes no progressive JPEG. "
            "Leave it out."
        )
    if options.baseline:
        require_transcoder()


def run(options: argparse.Namespace) -> int:
    paths = [options.out, *options.more]
    options.more, options.out = paths[:-1], paths[-1]  # the output comes last
    _check_flags(options)
    typed = copy.copy(options)
    if options.encoding == ".npy" and options.color is None:
        options.color = -1
    reading = ReadOptions(**chosen(options, ReadOptions._fields))
    packing = packing_of(options, reencode=_reencodes(options))._replace(
        suggests_baseline=True, **chosen(options, ("targets_are", "drawn_on", "baseline"))
    )
    splitting = SplitOptions(**chosen(options, SplitOptions._fields))
    pairing = Pairing(**chosen(options, Pairing._fields)) if options.targets else None
    try:
        counts = pack.pack(
            options.source,
            options.out,
            reading,
            packing,
            splitting,
            options.force,
            note,
            pairing,
            options.more,
        )
    except SplitsFound as found:
        raise InputError(f"{found} {how_to_pack(found, typed)}") from None
    except OrderUnclear as unclear:
        raise InputError(f"{unclear} {how_to_order(typed)}") from None
    return report(counts, "record")


def add_parser(commands: Any) -> None:
    parser = add_command(commands, "pack", run, "make a dataset from class folders or a list")
    parser.set_defaults(default_of=parser.get_default)
    parser.usage = "%(prog)s SOURCE [SOURCE ...] OUT.rec [options]"
    add = parser.add_argument
    add(
        "source",
        type=local_path,
        metavar="SOURCE",
        help="a folder, tar or zip of class folders, a list, or tar shards or Parquet files",
    )
    add("out", type=local_path, metavar="OUT.rec")
    add("more", nargs="*", default=[], type=local_path, help=argparse.SUPPRESS)
    add("--force", action="store_true", help="replace an earlier dataset of this name")
    add(
        "--baseline",
        action="store_true",
        help="transcode progressive JPEGs to baseline ones: the same pixels, decoded faster",
    )
    add(
        "--val-ratio",
        type=RATIO,
        metavar="SHARE",
        help="put this share of each class in OUT_val.rec",
    )
    add(
        "--shards", type=between(int, 1), metavar="N", help="write OUT-00000-of-0000N.rec and so on"
    )
    add("--shuffle", action="store_true", help="store the records in a random order")
    add(
        "--seed", type=between(int, 0), metavar="N", help="for the split and the order (default: 0)"
    )
    add(
        "--exts",
        nargs="+",
        metavar="EXT",
        help="the extensions of images (default: the usual ones)",
    )
    add(
        "--class-order",
        choices=["numeric", "text"],
        help="for class folders that are named by numbers: 1, 2, 10 or 1, 10, 2",
    )
    add(
        "--targets",
        type=local_path,
        metavar="DIR",
        help="pack its files of the same names to OUT_targets.rec",
    )
    add(
        "--targets-are",
        choices=["masks", "images"],
        help="images are re-encoded like the others (default: masks)",
    )
    add("--image-suffix", metavar="END", help="what an image's name has, and its target's lacks")
    add("--target-suffix", metavar="END", help="the same for targets; others are passed over")
    add(
        "--boxes",
        action="store_true",
        help="SOURCE is COCO's JSON, YOLO's data.yaml or folder, VOC's XML or a CSV of boxes",
    )
    add(
        "--boxes-only",
        action="store_true",
        help="with --boxes: store the detection label, but no outlines, keypoints, crowds or ids",
    )
    add(
        "--drawn-on",
        choices=[UPRIGHT, STORED],
        help="what boxes and masks fit, where an image has an EXIF rotation (default: detected)",
    )
    lists, _ = add_packing_options(
        parser,
        "re-encoding (without these, files are stored as they are)",
        "--workers",
        [".jpg", ".png", ".npy"],
    )
    lists(
        "--root",
        type=local_path,
        metavar="DIR",
        help="where its paths start (default: its own folder), or the folder inside an archive",
    )
    lists("--header", type=between(int, 0), metavar="LINE", help="a CSV's header line; 0 for none")
    lists("--file-column", metavar="COLUMN", help="by its title, or its number from 1")
    lists(
        "--label-columns",
        nargs="+",
        metavar="COLUMN",
        help="default: all the others; 0 for none; with --boxes: CLASS XMIN YMIN XMAX YMAX",
    )
    lists(
        "--fields",
        nargs="+",
        metavar="COLUMN",
        help="keep these as stored fields, such as captions, and not as labels; 0 for none",
    )
    lists(
        "--names",
        nargs="+",
        metavar="COLUMN",
        help="columns of class names, or fields of text, whatever they look like",
    )
    lists("--empty-as", metavar="VALUE", help="what an empty label cell means")
