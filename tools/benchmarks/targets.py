"""Each target for speed, with our loader and the first release side by side."""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path

from . import gil, machine, timing
from .harness import BenchmarkError, Contender, Report, Runs, race, release_name
from .images import job_for
from .recipes import OURS, RECIPES, RELEASE
from .reports import markdown, values, with_range

_SECOND, _THIRD = timing.epoch_figure(2), timing.epoch_figure(3)
# Our work, its figure and the words for that; the release's work; and the least ratio of the two.
# The release learns nothing and has no cache, so its first epoch stands for all.
_SPEEDS = [
    ("crop", "images/s", "first epoch", "crop", 1.15),
    ("crop", _SECOND, "second epoch", "crop", 1.15),
    ("faces", "images/s", "first epoch", "faces", 1.1),
    ("large-patch", "images/s", "first epoch", "large-patch", None),
    ("large-patch", _SECOND, "second epoch", "large-patch", 8),
    ("large-patch", _THIRD, "third epoch", "large-patch", 8),
    ("cached-crop", timing.FILLING, "while the cache fills", "crop", None),
    ("cached-crop", "images/s", "from the second epoch", "crop", 4),
    ("cached-png", "images/s", "from the second epoch", "png", 10),
]
# The most CPU time that each may take, as a multiple of that of "crop".
_COSTS = {"antialias": 1.15, "rotate": 1.5, "lambda": 1.4}
_GIL_SHARE = 0.5
# Those whose figures are divided run next to each other, since a machine's speed drifts.
_ORDER = "lambda", "antialias", "crop", "cached-crop", "rotate", "faces", "large-patch", "png"


def _contenders() -> Iterator[Contender]:
    for work in _ORDER:
        yield Contender("cached-png" if work == "png" else work)
        if not RECIPES[work].cached:
            yield Contender(release_name(work), release_of=f"{work}, first epoch")


def _verdict(over: list[float], under: list[float], target: float | None, least: bool) -> list[str]:
    ratio = statistics.median(over) / statistics.median(under)
    if target is None:
        return [f"{ratio:.2f}", "", ""]
    met = ratio >= target if least else ratio <= target
    return [
        f"{ratio:.2f}",
        f"at {'least' if least else 'most'} {target}",
        "yes" if met else "**no**",
    ]


def _rows(runs: Runs) -> Iterator[list[str]]:
    for work, figure, when, their_work, target in _SPEEDS:
        ours, theirs = (
            values(runs[work], figure),
            values(runs[release_name(their_work)], "images/s"),
        )
        cells = with_range(ours), with_range(theirs), *_verdict(ours, theirs, target, least=True)
        yield [f"{RECIPES[work].title}, {when}: images/s", *cells]
    cpu = {name: values(own, "CPU us/image") for name, own in runs.items()}
    for work, limit in _COSTS.items():
        cost, *verdict = _verdict(cpu[work], cpu["crop"], limit, least=False)
        theirs_too = _verdict(cpu[release_name(work)], cpu[release_name("crop")], None, least=False)
        yield [
            f"{RECIPES[work].title}: times the plain CPU time",
            cost,
            theirs_too[0],
            "",
            *verdict,
        ]
    ours, theirs = (values(runs[name], "GIL us/image") for name in (OURS, RELEASE))
    cells = with_range(ours), with_range(theirs), *_verdict(ours, theirs, _GIL_SHARE, least=False)
    yield ["112 x 112, flip: µs of the GIL for an image", *cells]


def table(runs: Runs) -> str:
    return markdown([["Work", "Now", "The release", "Ratio", "Target", "Met"], *_rows(runs)])


def compare(options: argparse.Namespace, folder: Path) -> Report:
    if not Contender(RELEASE, release_of=OURS).python():
        raise BenchmarkError("--work targets needs the first release, which `make bench` builds")
    if options.only:
        raise BenchmarkError("--work targets compares all of its contenders, and takes no --only")
    jobs = {work: job_for(work, options, folder) for work in (*_ORDER, "cached-png")}
    runs = race(timing.measure_work, [*_contenders()], options, jobs=jobs, seconds=options.seconds)
    runs.update(gil.measure(options, folder).runs)
    block = f"{table(runs)}\n\n{machine.conditions(options)}"
    return Report("Against the first release", runs, ranked=False, blocks=(("targets", block),))
