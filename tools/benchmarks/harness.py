"""Running contenders in fresh processes. A peer's Python may lack our library.

The release runs the same functions as the checkout, so their modules import only the public API.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .recipes import OURS, RELEASE

Figures = dict[str, float]
Runs = dict[str, list[Figures]]  # by contender
_RESULT = "\nresult: "
TOOLS = Path(__file__).parent.parent
# A peer's environment is named after its module, and so is its folder in .venvs, but for these.
_MODULES = {"dali": "nvidia.dali"}
_FOLDERS = {"timm": "torchvision"}  # timm shares torchvision's


class BenchmarkError(Exception):
    pass


def _importable(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def _release_folder() -> Path:
    return (TOOLS.parent / ".venvs" / RELEASE).resolve()


class Contender(NamedTuple):
    name: str
    environment: str | None = None
    release_of: str | None = None  # the contender whose work this does, on the release

    @property
    def library(self) -> str:
        """Several contenders can be one library at different settings: "name, setting"."""
        return self.name.partition(", ")[0]

    def python(self) -> str | None:
        """None if the contender is not installed."""
        if self.release_of:
            return sys.executable if (_release_folder() / "ready").exists() else None
        name = self.environment
        if name is None or _importable(_MODULES.get(name, name)):
            return sys.executable
        folder = TOOLS.parent / ".venvs" / _FOLDERS.get(name, name)
        return str(folder / "bin" / "python") if (folder / "ready").exists() else None

    def call(self, function: Callable[..., Any], **settings: Any) -> Any:
        """`function(name, **settings)` in a fresh process. Both ways go through JSON."""
        name, home = self.release_of or self.name, self.release_of and str(_release_folder())
        call = json.dumps([function.__module__, function.__name__, name, settings, home])
        paths = filter(None, [home, str(TOOLS), os.environ.get("PYTHONPATH")])
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
        if home:  # a release without its decoder would flatter us
            variables["PYTHONWARNINGS"] = "error:gluon_records is running on OpenCV alone"
        done = subprocess.run(
            [str(self.python()), "-m", __name__, call],
            capture_output=True,
            text=True,
            env=variables,
            cwd=home,  # `python -m` looks here first, and the checkout must not be found
        )
        _, found, result = done.stdout.rpartition(_RESULT)
        if not found:  # the exit status says less: FFCV can abort as Python exits
            raise BenchmarkError(f"{self.name} failed:\n{done.stderr[-2000:]}")
        return json.loads(result.splitlines()[0])


def release_name(name: str) -> str:
    return RELEASE if name == OURS else f"{name}, {RELEASE}"


def with_release(names: Iterable[str]) -> list[Contender]:
    """Each of our contenders, followed by the release on the same work."""
    pairs = ((Contender(name), Contender(release_name(name), release_of=name)) for name in names)
    return [contender for pair in pairs for contender in pair]


class Report(NamedTuple):
    """A contender without runs is missing. The first figure is the headline: more is better."""

    work: str
    runs: Runs
    remarks: tuple[str, ...] = ()
    ranked: bool = True  # whether all do the same work
    blocks: tuple[
        tuple[str, str], ...
    ] = ()  # named Markdown for the docs, shown in place of `runs`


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
) -> Runs:
    """Call `measure(name, **settings)` for each contender in turn, `options.runs` times over."""
    from tqdm import tqdm

    contenders = chosen(contenders, options)
    runs: Runs = {contender.name: [] for contender in contenders}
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


def _check_imported_from(folder: str) -> None:
    found = Path(str(importlib.import_module("gluon_records").__file__))
    if found.parent.parent != Path(folder):
        raise BenchmarkError(f"{found} was imported, and not the release in {folder}")


if __name__ == "__main__":
    module, function, name, keywords, release = json.loads(sys.argv[1])
    if release:
        _check_imported_from(release)
    outcome = getattr(importlib.import_module(module), function)(name, **keywords)
    print(_RESULT + json.dumps(outcome), flush=True)
