"""What a benchmark leaves behind: tables, JSON and charts, and on request the docs' figures."""

from __future__ import annotations

import json
import re
import shutil
import sys
from pathlib import Path

from .harness import BenchmarkError, Report
from .reports import table
from .standings import by_work, standings

_PAGES, _CHART = ("README.md", "docs/performance.md"), "benchmark.png"


def write(reports: dict[str, Report], machine: str, folder: Path) -> None:
    tables = "\n\n".join([machine, *map(table, reports.values())])
    (folder / "tables.md").write_text(tables + "\n", encoding="utf-8")
    works = {work: report._asdict() for work, report in reports.items()}
    (folder / "runs.json").write_text(json.dumps({"machine": machine, "works": works}, indent=1))
    try:
        from . import charts
    except ModuleNotFoundError:
        print("There is no chart: it needs Matplotlib, of the benchmark extra.", file=sys.stderr)
        return
    charts.draw_all(reports, machine, folder / "chart.png")
    rows = [*standings(by_work(reports["headline"]))] if "headline" in reports else []
    if rows:
        charts.draw_headline(rows, machine, folder / _CHART)


def update_docs(reports: dict[str, Report], folder: Path, root: Path) -> None:
    """Each block replaces what stands between `<!-- benchmark: NAME -->` and `<!-- end -->`."""
    pages = {root / name: (root / name).read_text(encoding="utf-8") for name in _PAGES}
    for name, block in (one for report in reports.values() for one in report.blocks):
        start = f"<!-- benchmark: {name} -->"
        place = re.compile(f"{start}(?:(?!<!--).)*<!-- end -->", re.DOTALL)
        found = {page: match for page, text in pages.items() if (match := place.search(text))}
        if not found:
            raise BenchmarkError(
                f"neither {' nor '.join(_PAGES)} has the lines {start} and <!-- end -->, so this "
                f"work changed no page. Its tables are in {folder}."
            )
        for page, match in found.items():
            pages[page] = pages[page].replace(match[0], f"{start}\n\n{block}\n\n<!-- end -->")
    for page, text in pages.items():
        page.write_text(text, encoding="utf-8")
    if "headline" in reports:
        shutil.copyfile(folder / _CHART, root / "docs" / _CHART)
