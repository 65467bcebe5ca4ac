"""gluon-records reindex."""

from __future__ import annotations

import argparse
from typing import Any

from ..base.messages import counted
from ..convert.tar_index import write_indexes
from ..errors import InputError
from ..inspect import reindex
from ..tars.patterns import names_shards
from .parsing import add_command, add_lenient, add_workers, note, say

_WAS_RIGHT = " It was right already."


def run(options: argparse.Namespace) -> int:
    if all(map(names_shards, [options.file, *options.more])):
        return _run_on_shards(options)
    if options.more:
        raise InputError("reindex takes one .rec file, or any number of .tar shards.")
    result = reindex.reindex(options.file, options.index, options.workers, note, options.lenient)
    for finding in result.lost:
        say(f"lost: {finding}")
    outcome = f"{result.path}: {counted(result.records, 'record')}, {len(result.lost):,} lost."
    if result.old_copy:
        outcome += f" The old index is kept as {result.old_copy}."
    say(outcome if result.changed else outcome + _WAS_RIGHT)
    return 0


def _run_on_shards(options: argparse.Namespace) -> int:
    if options.lenient:
        raise InputError("--lenient is for .rec files. A shard's images are not decoded here.")
    shards = [options.file, *options.more]
    for written in write_indexes(shards, options.index, options.workers, note):
        outcome = f"{written.path}: {counted(written.samples, 'sample')}."
        say(outcome if written.is_new else outcome + _WAS_RIGHT)
    return 0


def add_parser(commands: Any) -> None:
    summary = "rebuild the index from the valid records, or index tar shards"
    parser = add_command(commands, "reindex", run, summary)
    parser.add_argument("file", metavar="FILE", help="a .rec file, a .tar or a pattern of them")
    parser.add_argument("more", nargs="*", default=[], metavar="FILE", help="more .tar shards")
    where = "if not beside FILE. For shards it may be a folder, with a / at its end"
    parser.add_argument("--index", metavar="IDX", help=where)
    add_workers(parser)
    add_lenient(parser)
