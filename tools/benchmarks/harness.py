"""Running contenders in fresh processes, and reporting the medians."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import importlib.util
import json
import os
import platform
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable, NamedTuple

from tqdm import tqdm

Figures = dict[str, float]


class BenchmarkError(Exception):
    pass


class Contender(NamedTuple):
    name: str
    needs_mxnet: bool = True


class Report(NamedTuple):
    """A contender without runs is missing. The first figure is the headline: more is better."""

    work: str
    runs: dict[str, list[Figures]]

    def table(self) -> str:
        present = {name: runs for name, runs in self.runs.items() if runs}
        if not present:
            return "Nothing could be run: MXNet is not installed."
        first = next(iter(present))
        headline, *others = present[first][0]

        def median(name: str, figure: str) -> float:
            return statistics.median(run[figure] for run in present[name])

        rows = [["", f"{headline} (range)", *others, f"{first} is faster by"]]
        for name, runs in present.items():
            values = [run[headline] for run in runs]
            spread = f"({_number(min(values))} to {_number(max(values))})"
            ratio = median(first, headline) / median(name, headline)
            rows.append(
                [
                    name,
                    f"{_number(median(name, headline))} {spread}",
                    *(_number(median(name, figure)) for figure in others),
                    "" if name == first else f"{ratio:.2f} x",
                ]
            )
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in rows
        ]
        missing = [f"{n:{widths[0]}}  missing: needs MXNet" for n in self.runs if n not in present]
        return "\n".join(lines + missing)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def has_mxnet() -> bool:
    return importlib.util.find_spec("mxnet") is not None


def import_mxnet() -> Any:
    importlib.import_module("gluon_records.gluon")  # makes MXNet importable on Python 3.12
    return importlib.import_module("mxnet")


def machine() -> str:
    from gluon_records import native
    from gluon_records.base.cores import usable_cores

    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name\t: ")[1].splitlines()[0]
    decoder = f"libjpeg-turbo {native.core.LIBJPEG_TURBO}" if native.core else "no native decoder"
    return f"{processor}, {usable_cores()} cores, Python {platform.python_version()}, {decoder}"


def race(
    measure: Callable[..., Figures],
    contenders: list[Contender],
    options: argparse.Namespace,
    **settings: Any,
) -> dict[str, list[Figures]]:
    """Call `measure(name, **settings)` for each contender in turn, `options.runs` times over."""
    names = [contender.name for contender in contenders]
    if unknown := set(options.only or ()) - set(names):
        raise BenchmarkError(f"--only takes {', '.join(names)}; not {', '.join(unknown)}")
    chosen = [one for one in contenders if one.name in (options.only or names)]
    runs: dict[str, list[Figures]] = {contender.name: [] for contender in chosen}
    turns = [one.name for one in chosen if has_mxnet() or not one.needs_mxnet] * options.runs
    paths = [str(Path(__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    for name in tqdm(turns, "runs", leave=False, disable=None):
        call = json.dumps([measure.__module__, measure.__name__, name, settings])
        done = subprocess.run(
            [sys.executable, "-m", __name__, call],
            capture_output=True,
            text=True,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        )
        if done.returncode:
            raise BenchmarkError(f"{name} failed:\n{done.stderr[-2000:]}")
        runs[name].append(json.loads(done.stdout.splitlines()[-1]))
    return runs


if __name__ == "__main__":
    module, function, contender, keywords = json.loads(sys.argv[1])
    print(json.dumps(getattr(importlib.import_module(module), function)(contender, **keywords)))
