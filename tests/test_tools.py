import importlib.util
import json
import re
import subprocess
import sys

import pytest

from .support import ROOT, numbered_image


def tool(name, *arguments, status=0):
    command = [sys.executable, ROOT / "tools" / f"{name}.py", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_the_demo_learns_its_shapes(mx):
    accuracies = re.findall(
        r"accuracy ([\d.]+)%, [\d,]+ images/s", tool("train_gluon", "--epochs", 4)
    )
    assert len(accuracies) == 4 and float(accuracies[-1]) > 85


def test_training_on_the_users_files(mx, rec, tmp_path):
    out = tool("train_gluon", rec, "--size", 32, "--epochs", 1, "--save", tmp_path / "net.params")
    assert "90 training and 10 validation images, 100 classes" in out
    assert mx.nd.load(str(tmp_path / "net.params"))["output.bias"].shape == (100,)
    assert "name a new file" in tool(
        "train_gluon", rec, "--save", tmp_path / "net.params", status=2
    )
    assert tool("train_gluon", tmp_path / "missing.rec", status=1).startswith("error: ")


@pytest.mark.parametrize(
    ("work", "source", "peers"),
    [("loaders", "rec", 3), ("index", None, 1), ("im2rec", "folder", 1)],
)
def test_every_contender_of_the_benchmark_runs(rec, tmp_path, work, source, peers):
    (tmp_path / "a.jpg").write_bytes(numbered_image(0))
    paths = {"rec": [rec], "folder": [tmp_path], None: []}[source]
    flags = "--work", work, "--records", 16, "--runs", 1, "--batch-size", 8, "--json"
    ours, *others = json.loads(tool("benchmark", *paths, *flags))["runs"].values()
    assert next(iter(ours[0].values())) > 0
    assert list(map(len, others)) == [int(bool(importlib.util.find_spec("mxnet")))] * peers


def test_the_benchmarks_table_on_generated_images():
    out = tool(
        "benchmark",
        "--records",
        8,
        "--runs",
        1,
        "--cold",
        "--only",
        "gluon_records",
        "no-read-ahead",
    )
    assert re.search(r"\nno-read-ahead .* x", out)
    assert re.search(r"images/s.*CPU us/image.*peak MiB.*\ngluon_records +[\d,.]+ \(", out)
