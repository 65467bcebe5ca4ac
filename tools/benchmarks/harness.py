"""Running contenders in fresh processes. A peer's Python may lack our library.

Another commit runs the checkout's functions, so their modules import only the public API.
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

Figures = dict[str, float]
Runs = dict[str, list[Figures]]  # by contender
_RESULT = "\nresult: "
_OTHER_COMMIT = ", other commit"
TOOLS = Path(__file__).parent.parent
# A peer's environment is named after its module, and so is its folder in .venvs, but for these.
_MODULES = {"dali": "nvidia.dali"}
_FOLDERS = {
    "timm": "torchvision",
    "ultralytics": "torchvision",
    "webdataset": "torchvision",
    "gluoncv": "mxnet",
}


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
    checkout: str | None = None  # the folder of another commit, on which this one runs

    @property
    def role(self) -> str:
        """The name of the contender whose work this does, on whichever commit."""
        return self.name.removesuffix(_OTHER_COMMIT)

    @property
    def library(self) -> str:
        """Several contenders can be one library at different settings: "name, setting"."""
        return self.name.partition(", ")[0]

    def python(self) -> str | None:
        """None if the contender is not installed."""
        name = self.environment
        if name is None or _importable(_MODULES.get(name, name)):
            return sys.executable
        folder = TOOLS.parent / ".venvs" / _FOLDERS.get(name, name)
        return str(folder / "bin" / "python") if (folder / "ready").exists() else None

    def call(self, function: Callable[..., Any], **settings: Any) -> Any:
        """`function(name, **settings)` in a fresh process. Both ways go through JSON."""
        home = self.checkout
        call = json.dumps([function.__module__, function.__name__, self.role, settings, home])
        paths = filter(None, [home, str(TOOLS), os.environ.get("PYTHONPATH")])
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
        if home:  # a commit without its decoder would flatter us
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


def on_other_commit(name: str) -> str:
    """The name that a contender has when it runs on the commit of `--against`."""
    return name + _OTHER_COMMIT


def with_other_commit(ours: Iterable[Contender], options: argparse.Namespace) -> list[Contender]:
    """Each of our contenders, followed by itself on the commit of `--against`, if there is one."""
    contenders = []
    for one in ours:
        contenders.append(one)
        if options.against:
            name = on_other_commit(one.name)
            contenders.append(one._replace(name=name, checkout=options.against))
    return contenders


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
    names = list(dict.fromkeys(contender.role for contender in contenders))
    found = [one for one in contenders if one.role in (options.only or names)]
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
        raise BenchmarkError(f"{found} was imported, and not the commit in {folder}")


if __name__ == "__main__":
    module, function, name, keywords, checkout = json.loads(sys.argv[1])
    if checkout:
        _check_imported_from(checkout)
    outcome = getattr(importlib.import_module(module), function)(name, **keywords)
    print(_RESULT + json.dumps(outcome), flush=True)
