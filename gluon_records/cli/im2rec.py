"""gluon-records im2rec."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

from ..convert import im2rec
from ..convert.encoding import Recipe
from ..convert.lists.entries import ReadOptions
from .packing_options import RATIO, add_packing_options, packing_of, report
from .parsing import add_command, between, chosen, local_path, note


def run(options: argparse.Namespace) -> int:
    prefix = Path(os.path.abspath(options.prefix))
    if options.list:
        list_options = im2rec.ListOptions(**chosen(options, im2rec.ListOptions._fields))
        return report(im2rec.make_lists(prefix, options.root, list_options, note), "image")
    if options.pass_through and chosen(options, Recipe._fields):
        note("With --pass-through, the options for re-encoding do nothing.")
    if options.classes:
        note("--classes does nothing without --list: the lists hold numbers already.")
    reading = ReadOptions(**chosen(options, ReadOptions._fields))._replace(classes=None)
    packing = packing_of(options, not options.pass_through)._replace(
        images_only=False, sidecars=False
    )
    return report(im2rec.pack_lists(prefix, reading, packing, options.pack_label, note), "record")


def add_parser(commands: Any) -> None:
    parser = add_command(commands, "im2rec", run, "list or pack images as MXNet's im2rec.py does")
    parser.add_argument(
        "prefix", type=local_path, metavar="PREFIX", help="how the .lst and .rec files' paths start"
    )
    parser.add_argument("root", type=local_path, metavar="ROOT", help="the folder of the images")
    add = parser.add_argument_group("making lists").add_argument
    add("--list", action="store_true", help="write lists; without this, the lists are packed")
    add("--exts", nargs="+", metavar="EXT", help="default: .jpeg .jpg .png")
    add("--chunks", type=between(int, 1), metavar="N", help="make so many lists (default: 1)")
    add("--train-ratio", type=RATIO, metavar="SHARE", help="for PREFIX_train.lst (default: 1)")
    add("--test-ratio", type=RATIO, metavar="SHARE", help="for PREFIX_test.lst (default: 0)")
    add("--recursive", action="store_true", help="make a class of every folder that holds images")
    add("--no-shuffle", dest="shuffle", action="store_false", help="keep the sorted order")
    _, images = add_packing_options(parser, "packing", "--num-thread", [".jpg", ".png"])
    images("--pass-through", action="store_true", help="store the files as they are")
    images("--pack-label", action="store_true", help="accepted: all labels are always kept")
