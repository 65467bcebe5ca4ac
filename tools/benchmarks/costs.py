"""What the cache gains our loader, and how long it holds the GIL."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from . import gil, machine, timing
from .harness import BenchmarkError, Contender, Report, Runs, race, with_other_commit
from .images import job_for
from .recipes import OURS, RECIPES
from .reports import markdown, values, with_range

# The work, its figure, and the words for that figure.
_SPEEDS = [
    ("cached-crop", timing.FILLING, "while the cache fills"),
    ("cached-png", "images/s", "from the second epoch"),
]
_WORKS = [work for work, _, _ in _SPEEDS]


def _rows(runs: Runs) -> Iterator[list[str]]:
    for work, figure, when in _SPEEDS:
        yield [f"{RECIPES[work].title}, {when}: images/s", with_range(values(runs[work], figure))]
    held = values(runs[OURS], "GIL us/image")
    yield ["112 x 112, flip: µs of the GIL for an image", with_range(held)]


def table(runs: Runs) -> str:
    return markdown([["Work", "Figure"], *_rows(runs)])


def compare(options: argparse.Namespace, folder: Path) -> Report:
    if options.only:
        raise BenchmarkError("--work costs compares all of its contenders, and takes no --only")
    jobs = {work: job_for(work, options, folder) for work in _WORKS}
    contenders = with_other_commit(map(Contender, _WORKS), options)
    runs = race(timing.measure_work, contenders, options, jobs=jobs, seconds=options.seconds)
    runs.update(gil.measure(options, folder).runs)
    block = f"{table(runs)}\n\n{machine.conditions(options)}"
    return Report("The cache and the GIL", runs, ranked=False, blocks=(("costs", block),))
