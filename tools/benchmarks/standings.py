"""How we stand against the peers on each work, and the tables and sentences that say so."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from .harness import Contender, Report, Runs
from .loaders import DALI, RECORD_ITER, peer_speeds
from .recipes import OURS, OURS_ON_TORCH, PIPELINES, RECIPES
from .reports import markdown, median, number, values, with_range
from .timing import epoch_figure

_COLUMNS = "DALI", "ImageRecordIter", "TurboLoader", "SPDL", "torchvision"
_LEVEL = 0.05  # runs of one loader differ by more than this
# The README also gets our best and our worst row, and every row that we do not win.
_IN_README = {"crop", "faces", "png", "large-crop", "deit", "dino"}  # in their first epochs


class Standing(NamedTuple):
    work: str
    epoch: int
    ours: list[float]  # images a second, in each run
    peers: dict[str, list[float]]  # the same for each library at its best, with the fastest first

    @property
    def when(self) -> str:
        return "first epoch" if self.epoch == 1 else "second epoch"

    @property
    def title(self) -> str:
        recipe = RECIPES[self.work]
        return f"{recipe.title}, {self.when}" if recipe.epochs > 1 else recipe.title

    @property
    def fastest(self) -> str:
        return next(iter(self.peers))

    def ratio(self, *peers: str) -> float:
        """Against the fastest of `peers`, or of all."""
        best = max(statistics.median(self.peers[name]) for name in peers or self.peers)
        return statistics.median(self.ours) / best


def our_name(work: str) -> str:
    """Today's recipes are given to our PyTorch loader as they are."""
    return OURS_ON_TORCH if work in PIPELINES else OURS


def by_work(report: Report) -> dict[str, Runs]:
    """The headline's runs are named "work: contender"."""
    works: dict[str, Runs] = {}
    for name, runs in report.runs.items():
        work, contender = name.split(": ")
        works.setdefault(work, {})[contender] = runs
    return works


def standings(works: dict[str, Runs]) -> Iterator[Standing]:
    """Of the works on which both we and a peer ran. A peer has one speed for all epochs."""
    for work, runs in works.items():
        peers: dict[str, list[float]] = {}
        for name in peer_speeds(work, runs):
            peers.setdefault(Contender(name).library, values(runs[name], "images/s"))
        for epoch in (1, 2) if peers else ():
            if ours := values(runs.get(our_name(work), []), epoch_figure(epoch)):
                yield Standing(work, epoch, ours, peers)


def times(ratio: float) -> str:
    """A close result gets another digit."""
    return f"{ratio:.1f}" if ratio >= 2 else f"{ratio:.2f}"


def lead_on_crop(rows: list[Standing]) -> str:
    """A sentence that compares us with the two other loaders of .rec files."""
    crops = [row for row in rows if row.work == "crop"]
    rivals = [one.name for one in (DALI, RECORD_ITER) if crops and one.name in crops[0].peers]
    if not rivals:
        return "Neither DALI nor ImageRecordIter ran on the random crop."
    first, second = (times(row.ratio(*rivals)) for row in crops)
    return (
        f"On the random crop, {OURS} is **{first}** times as fast as "
        f"{'the faster of ' * (len(rivals) > 1)}{' and '.join(rivals)} in the first epoch, and "
        f"**{second}** times in the second."
    )


def short_table(rows: list[Standing]) -> str:
    cells = [["Images a second", OURS, "The fastest other loader", "Times"]]
    extremes = min(rows, key=Standing.ratio), max(rows, key=Standing.ratio)
    for row in rows:
        is_chosen = row.work in _IN_README and row.epoch == 1
        if is_chosen or row in extremes or row.ratio() < 1 + _LEVEL:
            ours, theirs = (
                number(statistics.median(one)) for one in (row.ours, row.peers[row.fastest])
            )
            ratio = f"**{times(row.ratio())}**"
            cells.append([row.title, ours, f"{theirs} ({row.fastest})", ratio])
    return markdown(cells)


def full_table(rows: list[Standing], works: dict[str, Runs]) -> str:
    cells = [["Images a second", OURS, *_COLUMNS, "Times the fastest"]]
    for row in rows:
        entered = {Contender(name).library: "missing" for name in works[row.work]}
        shown = {**entered, **{name: with_range(own) for name, own in row.peers.items()}}
        peers = (shown.get(name, "") for name in _COLUMNS)
        cells.append([row.title, with_range(row.ours), *peers, f"**{times(row.ratio())}**"])
    return markdown(cells)


def _lead_of_peer(row: Standing) -> str:
    if abs(row.ratio() - 1) < _LEVEL:
        return f"- {row.title}: {row.fastest} is level with us."
    return f"- {row.title}: {row.fastest} is {times(1 / row.ratio())} times as fast."


def losses(rows: list[Standing], works: dict[str, Runs]) -> str:
    lines = [_lead_of_peer(row) for row in rows if row.ratio() < 1 + _LEVEL]
    costs = {"peak MiB": "our peak memory is above", "first batch s": "our first batch is after"}
    for work, runs in works.items():
        if not values(runs.get(OURS, []), "peak MiB"):
            continue
        for figure, words in costs.items():
            ours = median(runs[OURS], figure)
            better = (name for name in peer_speeds(work, runs) if median(runs[name], figure) < ours)
            if names := ", ".join(dict.fromkeys(Contender(name).library for name in better)):
                lines.append(f"- {RECIPES[work].title}: {words} that of {names}.")
    return "\n".join(lines) or "No peer was ahead in these runs."
