"""gluon-records checksum."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ..base.messages import counted
from ..convert.checksum import write_checksums
from ..errors import InputError
from ..inspect.subject import open_subject
from ..storage.urls import is_url
from .parsing import add_command, note, say


def run(options: argparse.Namespace) -> int:
    for name in options.files:
        if is_url(name):
            raise InputError(
                "checksum writes beside a local file, and was given a URL. Run it on a local copy, "
                "and upload the .sum beside the .rec."
            )
        open_subject(name).require_records("checksum")
        path, records = write_checksums(Path(name), options.force, note)
        say(f"{path}: checksums of {counted(records, 'record')}.")
    return 0


def add_parser(commands: Any) -> None:
    summary = "Write NAME.sum beside NAME.rec, so that any changed byte is noticed from now on."
    parser = add_command(commands, "checksum", run, summary)
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument(
        "--force", action="store_true", help="accept the file as it is, though it seems damaged"
    )
