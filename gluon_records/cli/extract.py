"""gluon-records extract."""

from __future__ import annotations

import argparse
from typing import Any

from ..base.messages import counted
from ..base.shell import quoted
from ..errors import InputError
from ..inspect import extract
from ..inspect.subject import open_subject
from ..tars.patterns import names_shards
from .parsing import add_command, add_file, add_workers, local_path, say


def run(options: argparse.Namespace) -> int:
    if names_shards(options.file):
        raise InputError(
            "extract needs a .rec file, and tar -xf unpacks a shard. The commands pack, info, "
            "verify, show, reindex and checksum take shards."
        )
    subject = open_subject(options.file, options.index)
    result = extract.extract(subject, options.folder, options.workers)
    for finding in result.bad:
        say(f"not extracted: {finding}")
    for finding in result.without_fields:
        say(f"extracted without its stored fields: {finding}")
    command = f"gluon-records pack {quoted(str(result.list_path))} OUT.rec"
    say(f"{options.folder}: {counted(result.images, 'image')}. To pack them again: {command}")
    return bool(result.bad or result.without_fields)


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands, "extract", run, "write out the images, with a list that pack reads"
    )
    add_file(parser)
    add_workers(parser)
    parser.add_argument("folder", type=local_path, metavar="DIR", help="a new or empty folder")
