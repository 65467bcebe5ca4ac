"""Running contenders in fresh processes. A peer's Python may lack our library."""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable, NamedTuple

Figures = dict[str, float]
_RESULT = "\nresult: "
TOOLS = Path(__file__).parent.parent
# Each environment that the Makefile makes for a peer, and the module that it is made for.
_MODULES = {"mxnet": "mxnet", "dali": "nvidia.dali", "torchvision": "torchvision", "ffcv": "ffcv"}


class BenchmarkError(Exception):
    pass


def _importable(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


class Contender(NamedTuple):
    name: str
    environment: str | None = None

    def python(self) -> str | None:
        """None if the contender is not installed."""
        if self.environment is None or _importable(_MODULES[self.environment]):
            return sys.executable
        folder = TOOLS.parent / ".venvs" / self.environment
        return str(folder / "bin" / "python") if (folder / "ready").exists() else None

    def call(self, function: Callable[..., Any], **settings: Any) -> Any:
        """`function(name, **settings)` in a fresh process. Both ways go through JSON."""
        call = json.dumps([function.__module__, function.__name__, self.name, settings])
        paths = [str(TOOLS), *filter(None, [os.environ.get("PYTHONPATH")])]
        done = subprocess.run(
            [str(self.python()), "-m", __name__, call],
            capture_output=True,
            text=True,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        )
        _, found, result = done.stdout.rpartition(_RESULT)
        if not found:  # the exit status says less: FFCV can abort as Python exits
            raise BenchmarkError(f"{self.name} failed:\n{done.stderr[-2000:]}")
        return json.loads(result.splitlines()[0])


class Report(NamedTuple):
    """A contender without runs is missing. The first figure is the headline: more is better."""

    work: str
    runs: dict[str, list[Figures]]
    remarks: tuple[str, ...] = ()
    ranked: bool = True  # whether all do the same work


def chosen(contenders: list[Contender], options: argparse.Namespace) -> list[Contender]:
    names = [contender.name for contender in contenders]
    found = [one for one in contenders if one.name in (options.only or names)]
    if not found:
        raise BenchmarkError(f"--only names none of this work's contenders: {', '.join(names)}")
    return found


def race(
    measure: Callable[..., Figures],
    contenders: list[Contender],
    options: argparse.Namespace,
    **settings: Any,
) -> dict[str, list[Figures]]:
    """Call `measure(name, **settings)` for each contender in turn, `options.runs` times over."""
    from tqdm import tqdm

    contenders = chosen(contenders, options)
    runs: dict[str, list[Figures]] = {contender.name: [] for contender in contenders}
    present = [one for one in contenders if one.python()]
    # Each round starts with another, so that none always follows the same.
    turns = [
        present[(n + run) % len(present)]
        for run in range(options.runs)
        for n in range(len(present))
    ]
    for contender in tqdm(turns, "runs", leave=False, disable=None):
        runs[contender.name].append(contender.call(measure, **settings))
    return runs


def import_mxnet() -> Any:
    importlib.import_module("gluon_records.gluon")  # makes MXNet importable on Python 3.12
    return importlib.import_module("mxnet")


if __name__ == "__main__":
    module, function, name, keywords = json.loads(sys.argv[1])
    outcome = getattr(importlib.import_module(module), function)(name, **keywords)
    print(_RESULT + json.dumps(outcome), flush=True)
