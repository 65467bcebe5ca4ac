"""gluon-records reindex."""

from __future__ import annotations

import argparse
from typing import Any

from ..base.messages import counted
from ..inspect import reindex
from .parsing import add_command, add_file, add_lenient, add_workers, note, say


def run(options: argparse.Namespace) -> int:
    result = reindex.reindex(options.file, options.index, options.workers, note, options.lenient)
    for finding in result.lost:
        say(f"lost: {finding}")
    outcome = f"{result.path}: {counted(result.records, 'record')}, {len(result.lost):,} lost."
    if result.old_copy:
        outcome += f" The old index is kept as {result.old_copy}."
    say(outcome if result.changed else f"{outcome} It was right already.")
    return 0


def add_parser(commands: Any) -> None:
    parser = add_command(commands, "reindex", run, "rebuild the index from the valid records")
    add_file(parser)
    add_workers(parser)
    add_lenient(parser)
