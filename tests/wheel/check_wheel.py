"""The wheel in dist/, away from the checkout. `make test-wheel` builds it and names this file."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ..support import ROOT, decode, encode, photographs
from ..test_installation import run

JOB = Path(__file__).with_name("job.py")
# With the folder as its only source, pip takes the wheel that fits its Python.
FROM_DIST = "--no-index", "--no-deps", "--only-binary=:all:", "-f", ROOT / "dist", "gluon_records"


def python_of(environment):
    return ROOT / ".venvs" / environment / "bin/python"


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """Runs a program of a new environment that holds the wheel, with nothing else on the PATH."""
    folder = tmp_path_factory.mktemp("fresh")
    run(sys.executable, "-m", "venv", folder)

    def call(program, *arguments):
        return run(folder / "bin" / program, *arguments, cwd=folder, PATH=str(folder / "bin"))

    call("pip", "install", *FROM_DIST)
    call(
        "pip", "install", "--only-binary=:all:", "gluon_records"
    )  # satisfied, but for what it needs
    call.folder = folder
    return call


@pytest.fixture(scope="module")
def rec(fresh, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for number, image in enumerate(photographs(24)):
        path = folder / "photos" / f"class {number % 3}" / f"{number:02}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(image))
    fresh("gluon-records", "pack", folder / "photos", folder / "a.rec")
    return folder / "a.rec"


@pytest.fixture(scope="module")
def source_digest(rec):
    report = json.loads(run(sys.executable, JOB, rec, PYTHONPATH=str(ROOT)).stdout)
    assert Path(report["extension"]).parent == ROOT / "gluon_records/native"
    return report["digest"]


@pytest.fixture(scope="module")
def installed_for(tmp_path_factory):
    """A folder with the wheel for one of the Makefile's environments, which stay as they are."""
    folder = tmp_path_factory.mktemp("beside")
    for name in ("mxnet", "torchvision"):
        run(python_of(name), "-m", "pip", "install", "--target", folder / name, *FROM_DIST)
    return folder


def test_without_a_compiler_it_packs_and_gives_the_pixels_of_a_source_build(
    fresh, rec, source_digest
):
    assert "all 24" in fresh("gluon-records", "verify", rec).stdout
    done = fresh("python", JOB, rec)
    report = json.loads(done.stdout)
    assert fresh.folder in Path(report["extension"]).parents and done.stderr == ""
    assert (report["digest"], report["own_huffman"]) == (source_digest, True)
    assert re.fullmatch(r"3\.\d+\.\d+ libdeflate", " ".join(report["libraries"]))


def test_it_holds_its_libraries_with_their_vector_code_and_their_notices(fresh):
    (site,) = fresh.folder.glob("lib/*/site-packages")
    (extension,) = site.glob("gluon_records/native/*.so")
    assert (".abi3." in extension.name) == (sys.version_info >= (3, 11))
    dynamic = subprocess.check_output(["readelf", "-d", extension], text=True)
    assert re.findall(r"PATH\).*\[(.*)\]", dynamic) == ["$ORIGIN/../../gluon_records.libs"]
    (jpeg,) = site.glob("gluon_records.libs/libjpeg-*")
    assert b"JSIMD_FORCESSE2" in jpeg.read_bytes()  # only its vector code reads that variable
    wanted = subprocess.check_output(["nm", "-Du", extension], text=True)
    assert set(re.findall(r" (\w*?)(?:jpeg|libdeflate)_", wanted)) == {"gluon_records_"}

    (notices,) = site.glob("gluon_records-*.dist-info/licenses")
    for pattern, phrase in {
        "libjpeg-turbo-*/LICENSE.md": "Modified (3-clause) BSD License",
        "libjpeg-turbo-*/README.ijg": "LEGAL ISSUES",
        "libjpeg-turbo-*/NOTICE": "Independent JPEG Group",
        "libdeflate-*/COPYING": "Permission is hereby granted",
    }.items():
        (notice,) = notices.glob(pattern)
        assert phrase in notice.read_text()


@pytest.mark.parametrize("ours_first", [True, False], ids=["ours first", "ours last"])
@pytest.mark.parametrize(
    ("environment", "others"),
    [
        ("mxnet", "PIL.Image cv2 mxnet"),
        ("mxnet", "global-mxnet"),
        ("torchvision", "PIL.Image cv2 torchvision"),
    ],
)
def test_beside_other_copies_of_libjpeg_each_calls_its_own(
    installed_for, rec, source_digest, tmp_path, environment, others, ours_first
):
    ours = installed_for / environment
    order = ["gluon_records", *others.split()][:: 1 if ours_first else -1]
    tracing = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(tmp_path / "trace")}
    done = run(python_of(environment), JOB, rec, *order, PYTHONPATH=str(ours), **tracing)
    report = json.loads(done.stdout)
    assert ours in Path(report["extension"]).parents
    assert (report["digest"], report["own_huffman"]) == (source_digest, True)

    assert set(others.removeprefix("global-").split()) <= set(report["neighbours"])
    sums = {int(decode(path.read_bytes()).sum()) for path in rec.parent.glob("photos/*/*")}
    assert any(report["neighbours"] == dict.fromkeys(report["neighbours"], one) for one in sums)

    trace = "".join(path.read_text() for path in tmp_path.glob("trace.*"))
    bindings = re.findall(r"binding file (\S+) \[0\] to (\S+) \[0\]: normal symbol `(\w+)'", trace)
    inside = [
        (caller.startswith(str(ours)), callee.startswith(str(ours)))
        for caller, callee, symbol in bindings
        if re.search(r"jpeg_|jinit_|jsimd_|libdeflate_", symbol)
    ]
    assert inside.count((True, True)) > 10
    assert {(True, False), (False, True)}.isdisjoint(inside)


def test_the_decoder_and_the_released_batches_hold_on_its_libjpeg(installed_for, tmp_path):
    shutil.copytree(ROOT / "tests", tmp_path / "tests")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    command = python_of("torchvision"), "-m", "pytest", "-q", "-k", "not opencv"
    files = "native/test_huffman.py", "images/test_decoding.py", "compatibility/test_batches.py"
    settings = {"cwd": tmp_path, "PYTHONPATH": str(installed_for / "torchvision")}
    run(*command, *(f"tests/{name}" for name in files), **settings)
