"""No test can fall between the environments of `make test`."""

import json
import os
import subprocess
import sys

import pytest

from .support import ROOT

SUITE = {
    "test_some.py": """
import pytest

@pytest.mark.parametrize("packages", ["", "left", "right", "left right"])
def test_with(packages):
    for name in packages.split():
        pytest.importorskip(name)

def test_gpu():
    pytest.importorskip("left")
    pytest.skip("needs a GPU")
""",
    "test_right.py": "import pytest\npytest.importorskip('right')\ndef test_it(): pass",
    "test_far.py": "import pytest\npytest.importorskip('far')\ndef test_it(): pass",
}


@pytest.fixture
def python(tmp_path):
    """Runs a module beside the suite, where one more package can be imported."""
    for name, source in SUITE.items():
        (tmp_path / name).write_text(source)

    def run(package, arguments):
        (folder := tmp_path / f"with_{package}").mkdir(exist_ok=True)
        (folder / f"{package}.py").touch()
        paths = os.pathsep.join([str(folder), str(ROOT), os.environ.get("PYTHONPATH", "")])
        settings = {**os.environ, "PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", *arguments.split()]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=settings)

    return run


PYTEST = "pytest -p tests.ledger --ledger=ledger"


def test_what_one_environment_skips_the_next_runs_or_the_check_names(python):
    assert "2 passed, 5 skipped" in python("left", f"{PYTEST} -p xdist.plugin -n 1").stdout
    second = python("right", f"{PYTEST} --not-passed=anywhere")
    assert "2 passed, 3 skipped, 2 deselected" in second.stdout

    check = python("left", "tests.ledger ledger")
    lost = [line.split(": could not import")[0].strip() for line in check.stderr.splitlines()[1:]]
    assert check.returncode == 1 and lost == ["test_far.py", "test_some.py::test_with[left right]"]
    check = python("left", "tests.ledger ledger --later far right")
    assert check.returncode == 0 and "1 not run: needs a GPU" in check.stdout
    assert "4 different tests" in check.stdout


def test_what_passed_only_elsewhere_can_be_run_here(python, tmp_path):
    assert "holds no test" in python("left", "tests.ledger ledger").stderr
    elsewhere = {"environment": "", "passed": ["test_some.py::test_with[left]"]}
    (tmp_path / "ledger").mkdir()
    (tmp_path / "ledger" / "elsewhere.json").write_text(json.dumps(elsewhere))
    assert "2 passed, 5 skipped" in python("left", f"{PYTEST} --not-passed=here").stdout
    assert " 5 skipped, 2 deselected" in python("left", f"{PYTEST} --not-passed=here").stdout
