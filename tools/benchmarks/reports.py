"""The figures of some runs, and their tables in Markdown."""

from __future__ import annotations

import statistics
from collections.abc import Iterable

from .harness import Figures, Report, Runs, on_other_commit


def values(runs: list[Figures], figure: str) -> list[float]:
    return [run[figure] for run in runs if figure in run]


def median(runs: list[Figures], figure: str) -> float:
    return statistics.median(values(runs, figure))


def ratios(runs: Runs, pairs: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    speeds = {name: median(own, "images/s") for name, own in runs.items() if own}
    ran = ((one, other) for one, other in pairs if {one, other} <= speeds.keys())
    return tuple(f"{a} against {b}: {speeds[a] / speeds[b]:.2f} times." for a, b in ran)


def against_other_commit(runs: Runs) -> tuple[str, ...]:
    """By the headline figure and by each later epoch, so that above 1 is better."""
    remarks = []
    for name, ours in runs.items():
        theirs = runs.get(on_other_commit(name))
        if not (ours and theirs):
            continue
        headline, *others = ours[0]
        later_epochs = [figure for figure in others if figure.startswith("images/s, epoch")]
        for figure in (headline, *later_epochs):
            ratio = median(ours, figure) / median(theirs, figure)
            remarks.append(f"{name} against the other commit: {ratio:.3f} times the {figure}.")
    return tuple(remarks)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def with_range(found: list[float]) -> str:
    """The median, and the lowest and the highest if there are several."""
    spread = f" ({number(min(found))} to {number(max(found))})" if len(found) > 1 else ""
    return number(statistics.median(found)) + spread if found else ""


def markdown(rows: list[list[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def all_figures(runs: Runs, ranked: bool = False) -> str:
    """A row for each contender, and a column for each figure."""
    present = {name: own for name, own in runs.items() if own}
    figures = list(dict.fromkeys(figure for own in present.values() for figure in own[0]))
    first, figures = next(iter(present), ""), figures or ["result"]
    rows = [["", *figures, f"{first} is faster by"]]
    for name, own in runs.items():
        if not own:
            rows.append([name, "missing", *[""] * len(figures)])
            continue
        cells = [with_range(values(own, figure)) for figure in figures]
        if ranked and name != first:
            cells.append(f"{median(present[first], figures[0]) / median(own, figures[0]):.2f}")
        rows.append([name, *cells, ""][: len(rows[0])])
    return markdown(rows if ranked and len(present) > 1 else [row[:-1] for row in rows])


def table(report: Report) -> str:
    body = [text for _, text in report.blocks] or [all_figures(report.runs, report.ranked)]
    return "\n\n".join([report.work, *body, "\n".join(report.remarks)]).rstrip()
