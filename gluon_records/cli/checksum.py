"""gluon-records checksum."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ..base.messages import counted
from ..convert import tar_index
from ..convert.checksum import write_checksums
from ..errors import InputError
from ..inspect.subject import open_subject
from ..storage.urls import is_url
from ..tars.patterns import names_shards
from .parsing import add_command, note, say


def run(options: argparse.Namespace) -> int:
    shards = list(filter(names_shards, options.files))
    rec_files = [name for name in options.files if not names_shards(name)]
    if rec_files and options.index is not None:
        raise InputError("--index is for .tar shards, whose index holds their checksums.")
    for written in tar_index.write_checksums(shards, options.index, None, options.force, note):
        say(f"{written.path}: checksums of {counted(written.samples, 'sample')}.")
    for name in rec_files:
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
    summary = (
        "Write NAME.sum beside NAME.rec, or checksums into a tar shard's index, so that any "
        "changed byte is noticed from now on."
    )
    parser = add_command(commands, "checksum", run, summary)
    parser.add_argument("files", nargs="+", metavar="FILE")
    where = "for shards: their index or its folder, if not beside them"
    parser.add_argument("--index", metavar="IDX", help=where)
    parser.add_argument(
        "--force", action="store_true", help="accept the file as it is, though it seems damaged"
    )
