#!/usr/bin/env python3
"""Measure gluon_records beside MXNet. Every run gets a fresh process."""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import index, loaders, packing
from benchmarks.harness import BenchmarkError, machine

from gluon_records import RecordError
from gluon_records.base.cores import usable_cores

WORKS = {"loaders": loaders.compare, "index": index.compare, "im2rec": packing.compare}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "source",
        nargs="?",
        type=Path,
        help="a .rec file or a folder of images (default: generated)",
    )
    add("--work", choices=WORKS, default="loaders", help="what to measure (default: loaders)")
    add("--records", type=int, help="how many to make (default: depends on --work)")
    add("--runs", type=int, default=3, help="of each contender, interleaved (default: 3)")
    add("--workers", type=int, default=usable_cores(), help="default: all cores")
    add("--batch-size", type=int, default=64, help="default: 64")
    add("--cold", action="store_true", help="read from the disk: the one that TMPDIR is on")
    add("--only", nargs="+", metavar="NAME", help="run only the contenders with these names")
    add("--json", action="store_true", help="print every run's figures, instead of a table")
    options = parser.parse_args()
    for name in ("records", "runs", "workers", "batch_size"):
        if getattr(options, name) is not None and getattr(options, name) < 1:
            parser.error(f"--{name.replace('_', '-')} must be at least 1")
    if options.cold and (options.work != "loaders" or not hasattr(os, "posix_fadvise")):
        parser.error("--cold is for --work loaders, on Linux")
    try:
        with tempfile.TemporaryDirectory() as folder:
            report = WORKS[options.work](options, Path(folder))
    except (BenchmarkError, RecordError, OSError) as error:
        sys.exit(f"error: {error}")
    if options.json:
        print(
            json.dumps({"machine": machine(), "work": report.work, "runs": report.runs}, indent=1)
        )
    else:
        print(f"{machine()}\n{report.work}\n\n{report.table()}")


if __name__ == "__main__":
    main()
