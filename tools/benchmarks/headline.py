"""Every work against every peer that can do it, in one run: the README's figures."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from . import loaders, machine, standings, timing
from .harness import BenchmarkError, Contender, Report, Runs, race, with_other_commit
from .images import job_for
from .recipes import CACHED, CLASSIC, OTHER_FILES, OURS, PIPELINES
from .reports import all_figures

_WORKS = [*CLASSIC, *PIPELINES, *OTHER_FILES, *CACHED]
_IN_DETAIL = "crop", "deit"  # with memory, and with the loaders that are never the fastest
_SLOWEST = "Pillow", "stock-gluon", "FFCV"
_CLOSE = 0.8  # with this share of the fastest peer's speed, the second could be first next time


def _entrants(work: str, options: argparse.Namespace) -> list[Contender]:
    first, *others = (one for one in loaders.contenders_on(work, options) if not one.checkout)
    if work not in _IN_DETAIL:
        others = [one for one in loaders.peers_on(work) if one.name not in _SLOWEST]
    entrants = [*with_other_commit([first], options), *others]
    return [one for one in entrants if not options.only or one.role in options.only]


def _finalists(work: str, runs: Runs) -> set[str]:
    speeds = loaders.peer_speeds(work, runs)
    close = [name for name in [*speeds][:2] if speeds[name] >= _CLOSE * max(speeds.values())]
    rivals = [loaders.DALI.name, loaders.RECORD_ITER.name] if work == "crop" else []
    return {standings.our_name(work), *close, *rivals}


def _contest(
    work: str, entrants: list[Contender], options: argparse.Namespace, folder: Path
) -> Runs:
    """All run once. Only those that decide a ratio run again, in turns."""
    job = job_for(work, options, folder)
    remarks = loaders.check(entrants, job, options, folder)

    def rounds(count: int, contenders: list[Contender], memory: bool) -> Runs:
        some = argparse.Namespace(only=None, runs=count)
        return race(
            timing.measure, contenders, some, job=job, seconds=options.seconds, memory=memory
        )

    runs = rounds(1, entrants, memory=work in _IN_DETAIL)
    if finalists := [one for one in entrants if one.role in _finalists(work, runs)]:
        for name, more in rounds(options.runs - 1, finalists, memory=False).items():
            runs[name] += more
    progress = loaders.title(job, options), all_figures(runs), *remarks
    print("", *progress, sep="\n", file=sys.stderr, flush=True)
    return runs


def compare(options: argparse.Namespace, folder: Path) -> Report:
    entrants = {work: _entrants(work, options) for work in _WORKS}
    works = {work: _contest(work, own, options, folder) for work, own in entrants.items() if own}
    runs = {f"{work}: {name}": own for work in works for name, own in works[work].items()}
    rows = list(standings.standings(works))
    if not rows and options.against and any(runs.values()):
        return Report("Against the other commit", runs, ranked=False)
    if not rows:
        raise BenchmarkError(f"--work headline needs {OURS} and a peer; `make bench` installs them")
    lead, conditions = standings.lead_on_crop(rows), machine.conditions(options)
    blocks = {
        "readme": f"{standings.short_table(rows)}\n\n{lead}\n{conditions}",
        "peers": f"{standings.full_table(rows, works)}\n\n{lead}\n{conditions}",
        "losses": standings.losses(rows, works),
        **{work: all_figures(works[work]) for work in _IN_DETAIL if work in works},
    }
    return Report("Against other loaders", runs, ranked=False, blocks=tuple(blocks.items()))
