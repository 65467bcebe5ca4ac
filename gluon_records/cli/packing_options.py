"""The options that pack and im2rec share."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ..base.messages import counted
from ..convert.encoding import Recipe
from ..convert.packer import PackOptions
from .parsing import add_lenient, add_max_pixels, add_workers, between, chosen, local_path, say

RATIO = between(float, 0, 1)


def _delimiter(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(mark) != 1 or mark.isalnum() or mark in '"\r\n\\^]':
        raise argparse.ArgumentTypeError(f"{text!r} is not one separating character, tab or space")
    return mark


def add_packing_options(
    parser: argparse.ArgumentParser, title: str, workers_flag: str, encodings: list[str]
) -> tuple[Any, Any]:
    """Returns the `add_argument` of the groups for lists and for images."""
    add = parser.add_argument
    add(
        "--classes",
        type=local_path,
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
    add_lenient(parser)
    lists = parser.add_argument_group("reading lists").add_argument
    lists("--text-encoding", metavar="NAME", help="such as cp1251 (default: detected)")
    lists(
        "--delimiter",
        type=_delimiter,
        metavar="CHAR",
        help="a character, tab or space (default: detected)",
    )
    lists("--decimal", choices=[".", ","], metavar="MARK", help=". or , (default: detected)")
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


def packing_of(options: argparse.Namespace, reencode: bool) -> PackOptions:
    recipe = Recipe(**chosen(options, Recipe._fields)) if reencode else None
    return PackOptions(
        recipe,
        options.skip_bad,
        options.workers,
        options.max_pixels,
        lenient=options.lenient,
        color_is_chosen=options.color is not None,
    )


def report(counts: dict[Path, int], unit: str) -> int:
    for path, count in counts.items():
        say(f"{path}: {counted(count, unit)}")
    return 0
