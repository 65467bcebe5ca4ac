"""The test suite's tests of the device."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib import util
from pathlib import Path

from gluon_records import native

from .part import ROOT, Failed, LeftOut, Settings

_NEEDED = {"pytest": "pytest", "hypothesis": "hypothesis", "PIL": "pillow"}  # module: package


def run(settings: Settings) -> Iterator[str]:
    if missing := [name for module, name in _NEEDED.items() if not util.find_spec(module)]:
        raise LeftOut(f"They need {', '.join(missing)}")
    kind = settings.device.partition(":")[0]  # each test has it in its name
    command = [sys.executable, "-m", "pytest", "tests/torch/test_device.py", "-v", "--tb=short"]
    command += ["-k", kind if native.core else f"{kind} and not native"]
    command += ["-p", "no:cacheprovider", f"--basetemp={Path(settings.folder, 'tests')}"]
    # The machine may have any plugins, and these tests need none.
    variables = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with subprocess.Popen(
        command, cwd=ROOT, env=variables, stdout=subprocess.PIPE, text=True
    ) as tests:
        assert tests.stdout
        last = ""
        for last in tests.stdout:
            print(last, end="")  # into the log, which then shows a test that hangs
            if last.startswith(("FAILED", "ERROR", "SKIPPED", "E  ")):
                yield f"- `{last.strip()[:200]}`"
    yield f"- On {kind!r}: {last.strip().strip('= ')}"
    if tests.returncode:
        raise Failed(f"pytest ended with status {tests.returncode}")
    if not re.search(r"\d+ passed", last):
        raise Failed("Every test was skipped")
