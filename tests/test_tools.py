import argparse
import importlib
import json
import re
import subprocess
import sys

import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from .support import ROOT, numbered_image, write_images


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


QUICK = "--records", 16, "--runs", 1, "--batch-size", 4, "--seconds", 0.01


def benchmark(folder, *arguments):
    out = tool("benchmark", *arguments, *QUICK, "--out", folder / "out")
    assert (folder / "out" / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert out.partition("\n\nThe results")[0] == (folder / "out" / "tables.md").read_text().strip()
    return json.loads((folder / "out" / "runs.json").read_text())["works"], out


def test_the_benchmark_beside_mxnets_loaders(mx, tmp_path):
    names = "gluon_records", "gluon.batched", "ImageRecordIter", "stock-gluon", "mxnet-im2rec"
    works, out = benchmark(
        tmp_path, "--work", "crop", "centre", "index", "im2rec", "--only", *names
    )
    assert [sum(map(len, work["runs"].values())) for work in works.values()] == [4, 3, 2, 2]
    assert "a pixel differs from ours: ImageRecordIter 0.00, stock-gluon 0.00." in out


def test_the_benchmark_on_a_rec_file_against_the_floor(rec, tmp_path):
    names = "gluon_records", "floor", "no-read-ahead"
    works, out = benchmark(tmp_path, rec, "--work", "faces", "jitter", "cold", "--only", *names)
    assert all(len(work["runs"]) == 2 for work in works.values())
    assert re.search(
        r"images/s.*CPU us/image.*peak MiB.*\n.*\n\| gluon_records +\| [\d,.]+ \(", out
    )
    assert out.count("Our CPU time against the floor") == 2
    assert "not an empty folder" in tool("benchmark", "--out", tmp_path / "out", status=2)


def test_the_benchmarks_of_our_loader_alone(tmp_path):
    (tmp_path / "a.jpg").write_bytes(numbered_image(0))
    names = "faces, workers=1", "gluon_records", "faces, busy thread", "2 epochs", "scaled, crop"
    kinds = "workers", "gil", "busy", "memory", "camera", "patches"
    works, _ = benchmark(
        tmp_path, tmp_path, "--work", *kinds, "--only", *names, ".npy, 1/16 the area"
    )
    for work in works.values():
        ((figures,),) = work["runs"].values()
        assert min(figures.values()) > 0


@pytest.fixture
def parts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("benchmarks.loaders")


def test_a_missing_peer_is_shown_as_missing(parts, monkeypatch, tmp_path):
    from benchmarks import harness, reports

    monkeypatch.setattr(harness, "TOOLS", tmp_path / "tools")
    runs = harness.race(print, parts.PEERS[:1], argparse.Namespace(only=None, runs=1))
    assert re.search(r"\| DALI +\| missing", reports.table(harness.Report("work", runs)))


CROP, FLIP = T.RandomResizedCrop(112), T.RandomFlipLeftRight()


@pytest.mark.parametrize(
    ("steps", "noticed"),
    [
        ([CROP, FLIP], None),
        ([CROP], "flips"),
        ([T.Resize(112), FLIP], "area"),
        ([T.RandomResizedCrop(112, interpolation=0), FLIP], "grain"),
        ([T.RandomResizedCrop(112, antialias=True), FLIP], "grain"),
        ([CROP, FLIP, T.RandomColorJitter(0.4, 0.4, 0.4)], "brightness"),
    ],
)
def test_a_peer_that_does_other_work_would_be_noticed(parts, tmp_path, steps, noticed):
    agreement = parts.agreement
    rec = write_images(tmp_path / "a.rec", [agreement.probe_image(250, 190)])
    dataset, found = ImageRecordDataset(rec).sample([0] * 384), []
    for seed, chain in enumerate([[CROP, FLIP], steps]):
        chain = T.Compose([*chain, T.ToTensor(dtype="uint8")])
        ((images, _),) = DataLoader(dataset.transform(chain), 384, seed=seed)
        found.append(agreement.traits(images))
    beyond = agreement.beyond_tolerance({t: abs(found[0][t] - found[1][t]) for t in found[0]})
    assert noticed in beyond if noticed else not beyond
