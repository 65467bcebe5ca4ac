"""pack and im2rec."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

from ..convert import im2rec, pack
from ..convert.encoding import Recipe
from ..convert.lists.entries import Reading
from ..convert.packer import Packing
from ..convert.splitting import Splitting
from ..errors import InputError
from .parsing import add_command, add_max_pixels, add_workers, between, chosen, note, say

_RATIO = between(float, 0, 1)


def _delimiter(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(mark) != 1 or mark.isalnum() or mark in '"\r\n\\^]':
        raise argparse.ArgumentTypeError(f"{text!r} is not one separating character, tab or space")
    return mark


def _add_shared(
    parser: argparse.ArgumentParser, title: str, workers_flag: str, encodings: list[str]
) -> tuple[Any, Any]:
    """Returns the `add_argument` of the groups for lists and for images."""
    add = parser.add_argument
    add(
        "--classes",
        type=Path,
        metavar="FILE",
        help="number the classes as in this .classes.json, or text file with one name to a line",
    )
    add(
        "--skip-bad",
        action="store_true",
        help="leave out unreadable images, and list them in a file",
    )
    add_workers(parser, workers_flag)
    add_max_pixels(parser)
    lists = parser.add_argument_group("reading lists").add_argument
    lists("--text-encoding", metavar="NAME", help="such as cp1251 (default: found out)")
    lists(
        "--delimiter",
        type=_delimiter,
        metavar="CHAR",
        help="a character, tab or space (default: found out)",
    )
    lists("--decimal", choices=[".", ","], metavar="MARK", help=". or , (default: found out)")
    images = parser.add_argument_group(title).add_argument
    images(
        "--resize", type=between(int, 0, 65500), metavar="N", help="make the short edge this long"
    )
    images(
        "--center-crop", action="store_true", default=None, help="cut out the central square first"
    )
    images(
        "--color",
        type=int,
        choices=[-1, 0, 1],
        help="as stored (default for .npy), grey, or colour (default)",
    )
    images("--encoding", choices=encodings, help="default: .jpg")
    images(
        "--quality",
        type=between(int, 0, 100),
        metavar="N",
        help="JPEG quality (default: 95), or PNG compression up to 9",
    )
    return lists, images


def _packing(options: argparse.Namespace, reencode: bool) -> Packing:
    recipe = Recipe(**chosen(options, Recipe._fields)) if reencode else None
    return Packing(recipe, options.skip_bad, options.workers, options.max_pixels)


def _report(counts: dict[Path, int], unit: str) -> int:
    for path, count in counts.items():
        say(f"{path}: {count:,} {unit}")
    return 0


def _pack(options: argparse.Namespace) -> int:
    if options.targets_are and not options.targets:
        raise InputError("--targets-are means nothing without --targets. Give that, too.")
    if options.encoding == ".npy" and options.color is None:
        options.color = -1
    reading = Reading(**chosen(options, Reading._fields))
    packing = _packing(
        options,
        reencode=bool(chosen(options, Recipe._fields).keys() - {"resize"} or options.resize),
    )._replace(**chosen(options, ("targets_are",)))
    splitting = Splitting(**chosen(options, Splitting._fields))
    counts = pack.pack(
        options.source,
        options.out,
        reading,
        packing,
        splitting,
        options.force,
        note,
        options.targets,
    )
    return _report(counts, "records")


def _im2rec(options: argparse.Namespace) -> int:
    prefix = Path(os.path.abspath(options.prefix))
    if options.list:
        listmaking = im2rec.Listmaking(**chosen(options, im2rec.Listmaking._fields))
        return _report(im2rec.make_lists(prefix, options.root, listmaking, note), "images")
    if options.pass_through and chosen(options, Recipe._fields):
        note("With --pass-through, the options for re-encoding do nothing.")
    if options.classes:
        note("--classes does nothing without --list: the lists hold numbers already.")
    reading = Reading(**chosen(options, Reading._fields))._replace(classes=None)
    packing = _packing(options, not options.pass_through)._replace(images_only=False)
    return _report(im2rec.pack_lists(prefix, reading, packing, options.pack_label, note), "records")


def _add_pack(commands: Any) -> None:
    parser = add_command(commands, "pack", _pack, "make a dataset from class folders or a list")
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="a folder of class folders, a .lst or a CSV")
    add("out", type=Path, metavar="OUT.rec")
    add("--force", action="store_true", help="replace an earlier dataset of this name")
    add(
        "--val-ratio",
        type=_RATIO,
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
        "--targets",
        type=Path,
        metavar="DIR",
        help="pack its files of the same names to OUT_targets.rec",
    )
    add(
        "--targets-are",
        choices=["masks", "images"],
        help="images are re-encoded like the others (default: masks)",
    )
    lists, _ = _add_shared(
        parser,
        "re-encoding (without these, files are stored as they are)",
        "--workers",
        [".jpg", ".png", ".npy"],
    )
    lists(
        "--root", type=Path, metavar="DIR", help="where its paths start (default: its own folder)"
    )
    lists("--header", type=between(int, 0), metavar="LINE", help="a CSV's header line; 0 for none")
    lists("--file-column", metavar="COLUMN", help="by its title, or its number from 1")
    lists("--label-columns", nargs="+", metavar="COLUMN", help="default: all the others")
    lists(
        "--names",
        nargs="+",
        metavar="COLUMN",
        help="columns of class names, whatever they look like",
    )
    lists("--empty-as", metavar="VALUE", help="what an empty label cell means")


def _add_im2rec(commands: Any) -> None:
    parser = add_command(
        commands, "im2rec", _im2rec, "list or pack images as MXNet's im2rec.py does"
    )
    parser.add_argument("prefix", metavar="PREFIX", help="how the .lst and .rec files' paths start")
    parser.add_argument("root", type=Path, metavar="ROOT", help="the folder of the images")
    add = parser.add_argument_group("making lists").add_argument
    add("--list", action="store_true", help="write lists; without this, the lists are packed")
    add("--exts", nargs="+", metavar="EXT", help="default: .jpeg .jpg .png")
    add("--chunks", type=between(int, 1), metavar="N", help="make so many lists (default: 1)")
    add("--train-ratio", type=_RATIO, metavar="SHARE", help="for PREFIX_train.lst (default: 1)")
    add("--test-ratio", type=_RATIO, metavar="SHARE", help="for PREFIX_test.lst (default: 0)")
    add("--recursive", action="store_true", help="make a class of every folder that holds images")
    add("--no-shuffle", dest="shuffle", action="store_false", help="keep the sorted order")
    _, images = _add_shared(parser, "packing", "--num-thread", [".jpg", ".png"])
    images("--pass-through", action="store_true", help="store the files as they are")
    images("--pack-label", action="store_true", help="accepted: all labels are always kept")


def add_commands(commands: Any) -> None:
    _add_pack(commands)
    _add_im2rec(commands)
