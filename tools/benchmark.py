#!/usr/bin/env python3
"""Measure gluon_records beside other loaders. Every run gets a fresh process."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Callable

from benchmarks import (
    camera,
    cliffs,
    costs,
    gil,
    headline,
    index,
    loaders,
    machine,
    many_cores,
    many_shards,
    masks,
    mixing,
    other_commit,
    pack_scale,
    packing,
    patches,
    progressive,
    remote,
    reports,
    restarts,
    results,
    scaling,
    single,
    sources,
    unusual,
)
from benchmarks.captions import table as captions
from benchmarks.detection import table as detection
from benchmarks.harness import TOOLS, BenchmarkError, Report
from benchmarks.recipes import CLASSIC, CONTESTED, PIPELINES

from gluon_records import RecordError
from gluon_records.base.cores import usable_cores

WORKS: dict[str, Callable[[argparse.Namespace, Path], Report]] = {
    **{work: partial(loaders.compare, work) for work in CONTESTED},
    "headline": headline.compare,
    "costs": costs.compare,
    "cliffs": cliffs.compare,
    "detection": detection.compare,
    "captions": captions.compare,
    "shards": many_shards.compare,
    "mix": mixing.compare,
    "sources": sources.compare,
    "remote": remote.compare,
    "workers": scaling.compare_workers,
    "cores": many_cores.compare,
    "restart": restarts.compare,
    "gil": gil.measure,
    "busy": scaling.compare_busy,
    "memory": scaling.compare_memory,
    "cold": loaders.compare_cold,
    "camera": camera.compare,
    "patches": patches.compare,
    "progressive": progressive.compare,
    "masks": masks.compare,
    "single": single.compare,
    "index": index.compare,
    "im2rec": packing.compare,
    "pack": pack_scale.compare,
    "unusual": unusual.compare,
}
_IN_DOCS = "headline", "costs", "cliffs", "remote", "cores", "detection", "captions", "shards"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, in_docs = parser.add_argument, ", ".join(_IN_DOCS)
    add(
        "source",
        nargs="?",
        type=Path,
        help="a .rec or a folder of images, in COCO's layout for detection (default: generated)",
    )
    add(
        "--work",
        nargs="+",
        choices=WORKS,
        default=[*PIPELINES, *CLASSIC],
        help="default: the first nine",
    )
    add("--records", type=int, help="how many to make (default: depends on --work)")
    add("--runs", type=int, default=3, help="of each contender, interleaved (default: 3)")
    add("--seconds", type=float, default=2.5, help="for which a run is timed (default: 2.5)")
    add("--workers", type=int, default=usable_cores(), help="default: all cores")
    add("--batch-size", type=int, default=64, help="default: 64; at most 16 for detection")
    add("--only", nargs="+", metavar="NAME", help="run only the contenders with these names")
    add(
        "--against",
        metavar="COMMIT",
        help="run our loaders on this commit too, in turns; or the folder of a built checkout",
    )
    add("--unchecked", action="store_true", help="do not compare the loaders' outputs first")
    add("--update-docs", action="store_true", help=f"with the figures of {in_docs}")
    add("--out", type=Path, metavar="DIR", help="for tables, JSON and chart (default: in build/)")
    options = parser.parse_args()
    for name in ("records", "runs", "seconds", "workers", "batch_size"):
        if getattr(options, name) is not None and not getattr(options, name) > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    has_figures = {*_IN_DOCS} & {*options.work}
    if options.update_docs and (options.only or options.against or not has_figures):
        parser.error(f"--update-docs needs a --work among {in_docs}, and no --only or --against")
    options.out = options.out or TOOLS.parent / "build" / time.strftime("benchmark-%Y%m%d-%H%M%S")
    if options.out.exists() and (not options.out.is_dir() or any(options.out.iterdir())):
        parser.error(f"{options.out} is not an empty folder; give --out a new one")
    return options


def main() -> None:
    options, done, measured_on = parse(), {}, machine.describe()
    print(measured_on)
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            if options.against:
                options.against = other_commit.checkout(options.against, Path(folder).resolve())
            for work in dict.fromkeys(options.work):
                report = WORKS[work](options, Path(folder).resolve())
                remarks = reports.against_other_commit(report.runs)
                done[work] = report._replace(remarks=(*report.remarks, *remarks))
                print(f"\n{reports.table(done[work])}", flush=True)
                results.write(done, measured_on, options.out)
                if options.update_docs:
                    results.update_docs({work: done[work]}, options.out, TOOLS.parent)
    except (BenchmarkError, RecordError, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"\nThe results are in {options.out}")


if __name__ == "__main__":
    main()
