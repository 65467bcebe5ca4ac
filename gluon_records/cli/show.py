"""gluon-records show."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ..base.messages import counted
from ..inspect import sheet
from ..inspect.subject import open_subject
from .parsing import add_command, add_file, add_lenient, between, local_path, note, say


def run(options: argparse.Namespace) -> int:
    images = sheet.show(
        open_subject(options.file, options.index),
        options.output,
        options.count,
        options.keys or (),
        sheet.Overlay(options.masks, options.boxes, options.exif),
        options.force,
        note,
        options.lenient,
    )
    for shown in images:
        if shown.source is not None:
            say(f"{shown.title}: {shown.source}")
    say(f"{options.output}: {counted(len(images), 'image')}")
    return 0


def add_parser(commands: Any) -> None:
    parser = add_command(commands, "show", run, "draw a contact sheet with keys, labels and files")
    add_file(parser)
    add_lenient(parser)
    add = parser.add_argument
    add("-o", "--output", type=local_path, default=Path("sheet.png"), help="default: sheet.png")
    add(
        "--count",
        type=between(int, 1, sheet.MOST_IMAGES),
        default=32,
        metavar="N",
        help="default: 32",
    )
    add("--keys", nargs="+", metavar="KEY", help="show these records")
    add("--force", action="store_true", help="replace the output")
    add("--exif", action="store_true", help="turn the images as their EXIF orientation says")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--masks", metavar="REC", help="overlay this file's masks of the same keys")
    add(
        "--boxes",
        action="store_true",
        help="draw the boxes, and any outlines, keypoints and crowds",
    )
