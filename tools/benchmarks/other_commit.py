"""Building the commit that `--against` names."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from .harness import TOOLS, BenchmarkError, Contender

_ENVIRONMENTS = "mxnet", "timm", "torch"  # in which one of our loaders may run


def _run(command: list[str], folder: Path, failure: str) -> None:
    variables = {**os.environ, "GLUON_RECORDS_NATIVE": "1"}  # a failed build is an error
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"{failure}:\n{done.stderr[-2000:]}")


def checkout(against: str, scratch: Path) -> str:
    """The folder of a built checkout: `against` if it is one, or that commit built in `scratch`."""
    if Path(against, "gluon_records", "__init__.py").exists():
        return str(Path(against).resolve())
    folder, archive = scratch / "other commit", str(scratch / "other commit.tar")
    folder.mkdir()
    unknown = f"--against {against} is neither a commit nor the folder of a checkout"
    _run(["git", "archive", "--output", archive, against], TOOLS.parent, unknown)
    _run(["tar", "-xf", archive], folder, f"{against} could not be unpacked")
    pythons = {sys.executable, *(Contender("", name).python() for name in _ENVIRONMENTS)}
    for python in filter(None, pythons):
        build = [python, "setup.py", "--quiet", "build_ext", "--inplace"]
        _run(build, folder, f"the extension of {against} could not be built")
    return str(folder)
