"""gluon-records show."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ..base.messages import counted
from ..datasets.sheets.lettering import value_text
from ..errors import InputError
from ..inspect import sheet
from ..inspect.shards import shards_among
from ..inspect.subject import open_subject
from .parsing import add_command, add_file, add_image, add_lenient, between, local_path, note, say


def run(options: argparse.Namespace) -> int:
    indexes = [options.index] if options.index else None
    shards = shards_among([options.file, *options.more], indexes, options.image)
    if options.more and not shards:
        raise InputError("show takes one .rec or .bin file, or any number of .tar shards.")
    images = sheet.show(
        shards or open_subject(options.file, options.index),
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
        elif shown.fields:
            say(f"{shown.title}:")
        for name, value in shown.fields.items():
            say(f"  {name}: {value_text(value)}")
    say(f"{options.output}: {counted(len(images), 'image')}")
    return 0


def add_parser(commands: Any) -> None:
    summary = "draw a contact sheet with keys, labels and files, and print the stored fields"
    parser = add_command(commands, "show", run, summary)
    add_file(parser)
    parser.add_argument("more", nargs="*", default=[], metavar="FILE", help="more .tar shards")
    add_image(parser)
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
