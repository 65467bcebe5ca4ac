"""Bar charts: one of any reports, and the wide one for the README."""

from __future__ import annotations

import statistics
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .harness import Report
from .recipes import FLOOR, OURS, RECIPES
from .reports import median, number, values
from .standings import Standing, times

_BLUE, _PALE, _GREY, _RED = "#1f6fb5", "#7fb2de", "#a9a9a9", "#c8452f"


def _bars(axes: Any, title: str, bars: list[tuple[str, float, str, str]], size: float) -> None:
    """Each bar has a name, a length, a label and a colour."""
    names, lengths, labels, colours = zip(*bars)
    drawn = axes.barh(range(len(bars)), lengths, color=colours, tick_label=names)
    axes.bar_label(drawn, labels, padding=3, fontsize=size)
    axes.set_title(title, loc="left", fontsize=size + 1)
    axes.invert_yaxis()
    axes.margins(x=0.2, y=0.01)
    axes.set_xticks([])
    axes.tick_params(labelsize=size, length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw_all(reports: dict[str, Report], machine: str, path: Path) -> None:
    panels = []
    for work, report in reports.items():
        ran = {name: runs for name, runs in report.runs.items() if runs and name != FLOOR}
        if ran:
            panels.append((RECIPES[work].title if work in RECIPES else work, ran))
    heights = [len(ran) + 1 for _, ran in panels] or [1]
    figure = Figure((8, 0.8 + 0.27 * sum(heights)), layout="constrained")
    figure.supxlabel(f"Medians. {machine}", fontsize=8)
    grid = figure.add_gridspec(len(heights), height_ratios=heights)
    for row, (title, ran) in enumerate(panels):
        headline = next(iter(next(iter(ran.values()))[0]))
        speeds = {name: median(own, headline) for name, own in ran.items() if values(own, headline)}
        bars = [
            (name, speed, number(speed), _BLUE if name.startswith("gluon") else _GREY)
            for name, speed in speeds.items()
        ]
        _bars(figure.add_subplot(grid[row]), f"{title}: {headline}", bars, 8)
    figure.savefig(path, dpi=100)


def draw_headline(rows: list[Standing], machine: str, path: Path) -> None:
    """One work for every loader, beside every work against its fastest peer."""
    figure = Figure((10, 4.5), layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.06))
    grid = figure.add_gridspec(1, 2, width_ratios=(4, 6))
    left, right = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    epochs = [row for row in rows if row.work == rows[0].work]
    speeds = {f"{OURS}\n{row.when}": row.ours for row in epochs}
    bars = [
        (name, middle := statistics.median(own), number(middle), colour)
        for (name, own), colour in zip(
            {**speeds, **rows[0].peers}.items(),
            [_BLUE, _PALE][: len(epochs)] + [_GREY] * len(rows[0].peers),
        )
    ]
    _bars(left.subplots(), "", bars, 10)
    left.suptitle(f"{RECIPES[rows[0].work].title}: images/s", weight="bold", fontsize=11)
    bars = [
        (row.title, row.ratio(), f"{times(row.ratio())}x {row.fastest}", _colour(row))
        for row in sorted(rows, key=lambda row: -row.ratio())
    ]
    _bars(axes := right.subplots(), "", bars, 9)
    axes.margins(x=0.55)
    right.suptitle("Our speed against the fastest other loader", weight="bold", fontsize=11)
    figure.supxlabel(f"First epochs, unless said otherwise or cached. {machine}", fontsize=8)
    figure.savefig(path, dpi=200)


def _colour(row: Standing) -> str:
    later = row.epoch > 1 or RECIPES[row.work].cached
    return _RED if row.ratio() < 1 else _PALE if later else _BLUE
