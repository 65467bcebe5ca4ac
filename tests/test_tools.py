import argparse
import ast
import contextlib
import importlib
import importlib.util
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gluon_records
from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from .docs_data import write_data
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


@pytest.fixture
def torch_on_one_thread(monkeypatch):
    """Its threads spin, which on busy cores makes a small net many times slower."""
    pytest.importorskip("torch")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def test_deits_recipe_learns_its_patterns(torch_on_one_thread):
    accuracies = re.findall(r"accuracy ([\d.]+)%, [\d,]+ images/s", tool("train_classifier"))
    assert len(accuracies) == 4 and float(accuracies[-1]) > 85


def test_deits_recipe_on_the_users_files(torch_on_one_thread, rec, tmp_path):
    out = tool("train_classifier", rec, "--size", 32, "--epochs", 1)
    assert "90 training and 10 validation images, 100 classes" in out
    assert tool("train_classifier", tmp_path / "missing.rec", status=1).startswith("error: ")


def test_torchvisions_detector_learns_its_shapes(torch_on_one_thread):
    pytest.importorskip("torchvision")
    pytest.importorskip("pycocotools")
    out = tool("train_detector", "--images", 480, "--epochs", 4)
    first, *_, last = map(float, re.findall(r"AP ([\d.]+)%", out))
    assert last > max(first + 10, 40)


QUICK = "--records", 16, "--runs", 1, "--batch-size", 4, "--seconds", 0.01


def benchmark(folder, *arguments):
    out = tool("benchmark", *arguments, *QUICK, "--out", folder / "out")
    assert (folder / "out" / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert out.partition("\n\nThe results")[0] == (folder / "out" / "tables.md").read_text().strip()
    return json.loads((folder / "out" / "runs.json").read_text())["works"], out


@pytest.mark.parametrize(
    ("work", "count"), [("crop", 4), ("centre", 3), ("index", 2), ("im2rec", 2)]
)
def test_the_benchmark_beside_mxnets_loaders(mx, tmp_path, work, count):
    names = "gluon_records", "gluon.batched", "ImageRecordIter", "stock-gluon", "mxnet-im2rec"
    works, out = benchmark(tmp_path, "--work", work, "--only", *names)
    assert sum(map(len, works[work]["runs"].values())) == count
    if work == "centre":
        assert "a pixel differs from ours: ImageRecordIter 0.00; stock-gluon 0.00." in out


@pytest.mark.heavy
@pytest.mark.parametrize("peer, levels", [("TurboLoader", 3), ("SPDL", 4)])
def test_the_benchmark_beside_a_peer_with_another_decoder(tmp_path, peer, levels):
    """SPDL's luma is within a quarter of a level of ours, but it upsamples chroma otherwise."""
    if not (ROOT / ".venvs" / peer.lower() / "ready").exists():
        pytest.skip(f"`make bench` installs {peer}")
    works, out = benchmark(tmp_path, "--work", "crop", "faces", "--only", "gluon_records", peer)
    assert all(work["runs"][peer][0]["images/s"] > 0 for work in works.values())
    assert float(re.search(rf"differs from ours: {peer} (\d+\.\d+)", out)[1]) < levels


def test_the_benchmark_on_a_rec_file_against_the_floor(rec, tmp_path):
    names = "gluon_records", "floor", "no-read-ahead"
    works, out = benchmark(tmp_path, rec, "--work", "faces", "jitter", "cold", "--only", *names)
    assert all(len(work["runs"]) == 2 for work in works.values())
    assert re.search(r"images/s.*CPU us/image.*peak MiB.*\n.*\n\| gluon_records +\| [\d,.]+ ", out)
    assert out.count("Our CPU time against the floor") == 2
    assert "not an empty folder" in tool("benchmark", "--out", tmp_path / "out", status=2)


def test_the_benchmark_of_restarts(tmp_path):
    (tmp_path / "a.jpg").write_bytes(numbered_image(0))
    options = "--work", "restart", "--workers", 1, "--only", "NumPy, spawn"
    (figures,) = benchmark(tmp_path, tmp_path, *options)[0]["restart"]["runs"]["NumPy, spawn"]
    assert min(figures["images/s, restarted"], figures["images/s, kept"]) > 0
    assert "ms a restart" in figures


def test_the_benchmark_of_masks(tmp_path):
    names = "gluon_records, palette", "Pillow, palette"
    works, out = benchmark(tmp_path, "--work", "masks", "--only", *names)
    assert all(runs[0]["CPU us/image"] > 0 for runs in works["masks"]["runs"].values())
    assert re.search(r"palette: Pillow takes [\d.]+ times", out)


@pytest.mark.parametrize(
    ("library", "rows", "count"),
    [
        ("torchvision", ["ssd", "lsj", "segmentation"], 15),
        ("ultralytics", ["mosaic"], 4),
        ("gluoncv", ["gluon-ssd"], 3),
    ],
    ids=["torchvision", "ultralytics", "gluoncv"],
)
def test_the_benchmark_of_detection(tmp_path, library, rows, count):
    if not importlib.util.find_spec(library):
        pytest.skip(f"could not import {library!r}")
    works, out = benchmark(tmp_path, "--work", "detection", "--only", *rows)
    runs = works["detection"]["runs"]
    cpu = {name: own[0]["CPU us/sample"] for name, own in runs.items() if "DALI" not in name}
    assert len(cpu) == count
    ours, theirs, *_ = cpu.values()
    assert re.search(rf"{ours:,.0f} +\| \w+ +\| {theirs:,.0f} +\| {theirs / ours:.1f} ", out)


def test_the_benchmark_of_detection_reads_cocos_layout(parts, tmp_path):
    from benchmarks import harness
    from benchmarks.detection import data

    write_data(tmp_path)
    scenes, names = data.read_coco(tmp_path / "coco", 3)
    assert names == ["cat", "dog"]
    assert [scene.objects[0]["category_id"] for scene in scenes] == [2, 1, 2]
    assert scenes[0].jpeg == (tmp_path / "coco/train2017/1.jpg").read_bytes()
    with pytest.raises(harness.BenchmarkError, match="needs a folder in COCO's layout"):
        data.read_coco(tmp_path / "photos", 3)


@pytest.mark.parametrize(
    ("kind", "objects", "error"),
    [("uint8", 7.5, None), ("float32", 7, "delivers float32"), ("uint8", 4, "4.0 objects")],
)
def test_a_detection_peer_that_delivers_other_batches_is_noticed(parts, kind, objects, error):
    from benchmarks import harness
    from benchmarks.detection import table, timing

    kinds = {"ssd: ours": "uint8", "lsj: ours": "int64", "ssd: peer": kind}
    runs = {
        name: [{timing.OBJECTS: count, timing.OBJECTS_ERROR: 0.2}]
        for name, count in zip(kinds, [7, 20, objects])
    }
    with pytest.raises(harness.BenchmarkError, match=error) if error else contextlib.nullcontext():
        table.check_agreement(kinds, runs)


def test_the_benchmark_of_captions_beside_torchvision(tmp_path):
    for library in ("torchvision", "webdataset"):
        if not importlib.util.find_spec(library):
            pytest.skip(f"could not import {library!r}")
    works, out = benchmark(tmp_path, "--work", "captions")
    runs = works["captions"]["runs"]
    assert [len(own) for name, own in runs.items() if name != "DALI"] == [2, 2, 2, 1, 1]
    ours = np.median([run["images/s"] for run in runs["gluon_records, tar"]])
    theirs = runs["webdataset, Pillow"][0]["images/s"]
    assert re.search(rf"Pillow's decoder .*\| {ours / theirs:.2f} +\|\n", out)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda images, captions: (images, captions), None),
        (lambda images, captions: (images, captions[::-1]), "delivers the captions"),
        (lambda images, captions: (images, None), "delivers the captions"),
        (lambda images, captions: (images[1:], captions[1:]), "each image once"),
        (lambda images, captions: (images[::-1], captions[::-1]), "does not shuffle"),
        (lambda images, captions: (images[:, ::-1], captions), "does not normalise"),
        (lambda images, captions: (images[..., 1:], captions), "delivers float32 images of"),
    ],
)
def test_a_loader_of_captions_that_delivers_other_batches_is_noticed(parts, fault, error):
    from benchmarks import harness, recipes
    from benchmarks.captions import check, job

    numbers = np.arange(check.RECORDS)[::-1]
    colours = (check.grey_level(numbers)[:, None] / 255 - recipes.MEAN) / recipes.STD
    images = np.broadcast_to(colours.astype("f4")[..., None, None], (len(numbers), 3, 224, 224))
    batch = job.Batch(*fault(images, [check.caption_of(number) for number in numbers]))
    with pytest.raises(harness.BenchmarkError, match=error) if error else contextlib.nullcontext():
        check.check_epoch("peer", [batch])


def test_the_benchmark_of_many_shards(tmp_path):
    works, out = benchmark(tmp_path, "--work", "shards")
    (figures,) = works["shards"]["runs"]["gluon_records"]
    assert figures["samples/s"] * figures["seconds"] == pytest.approx(16_000)
    assert re.search(r"\| 1,000 +\| 16 ", out)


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


def test_the_benchmark_of_many_cores(tmp_path):
    (tmp_path / "a.jpg").write_bytes(numbered_image(0))
    works, out = benchmark(tmp_path, tmp_path, "--work", "cores", "--only", "16 cores")
    (figures,) = works["cores"]["runs"]["16 cores"]
    assert min(figures.values()) > 0 and "Simulated" in out


def test_the_benchmark_of_todays_recipes_and_of_mixing(tmp_path):
    (tmp_path / "a.jpg").write_bytes(numbered_image(0))
    names = "gluon_records", "crop, unmixed", "crop, Mixup"
    kinds = "deit", "dino", "trivial", "timm-val", "mix"
    works, out = benchmark(tmp_path, tmp_path, "--work", *kinds, "--only", *names)
    for work in kinds[:4]:
        ((figures,),) = works[work]["runs"].values()
        assert 0 < figures["growth MiB"] < figures["peak MiB"]
    unmixed, mixed = (runs[0]["CPU us/image"] for runs in works["mix"]["runs"].values())
    assert f"crop, Mixup: {mixed / unmixed:.2f} times the CPU time without mixing" in out


@pytest.fixture
def parts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("benchmarks.loaders")


def test_a_missing_peer_is_shown_as_missing(parts, monkeypatch, tmp_path):
    from benchmarks import harness, reports

    monkeypatch.setattr(harness, "TOOLS", tmp_path / "tools")
    runs = harness.race(print, [parts.DALI], argparse.Namespace(only=None, runs=1))
    assert re.search(r"\| DALI +\| missing", reports.table(harness.Report("work", runs)))


def test_an_image_counts_once_however_many_views_it_has(parts):
    assert parts.timing.arrived([np.zeros((4, 3, 8, 8))] * 10) == 4


def test_the_benchmark_of_unusual_files(tmp_path):
    (tmp_path / "a.jpg").write_bytes(numbered_image(0))
    names = "plain", "one PNG in 64", "EXIF ignored", "exif=True", "many files", "every tenth"
    works, out = benchmark(
        tmp_path, tmp_path, "--work", "unusual", "--only", *names, "own sampler", "boxes"
    )
    runs = works["unusual"]["runs"]
    cpu = {name: own[0]["CPU us/image"] for name, own in runs.items()}
    assert out.count("times the CPU time of") == 6
    assert f"boxes: {cpu['boxes'] / cpu['plain']:.2f} times the CPU time of plain." in out
    assert f"exif=True: {cpu['exif=True'] / cpu['EXIF ignored']:.2f} times the CPU time of" in out
    assert [name for name in runs if "disk bytes/listed" in runs[name][0]] == ["every tenth"]


def test_the_benchmark_against_another_checkout(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "a.jpg").write_bytes(numbered_image(0))
    shutil.copytree(ROOT / "gluon_records", tmp_path / "other" / "gluon_records")
    options = "--work", "unusual", "--only", "boxes", "--against", tmp_path / "other"
    works, out = benchmark(tmp_path, tmp_path / "photos", *options)
    runs = works["unusual"]["runs"]
    ratio = runs["boxes"][0]["images/s"] / runs["boxes, other commit"][0]["images/s"]
    assert f"boxes against the other commit: {ratio:.3f} times the images/s." in out


def test_another_commit_is_run_from_its_own_folder_or_not_at_all(parts, rec, tmp_path, monkeypatch):
    from benchmarks import harness

    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # to tempt it
    monkeypatch.chdir(ROOT)

    def race():
        options = argparse.Namespace(only=None, runs=1, against=str(tmp_path))
        _, other = harness.with_other_commit([harness.Contender("gluon_records")], options)
        job = parts.Job(str(rec), "faces", 4, 1)
        return harness.race(parts.timing.measure, [other], options, job=job, seconds=0.01)

    with pytest.raises(harness.BenchmarkError, match="not the commit"):
        race()
    without_extension = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(ROOT / "gluon_records", tmp_path / "gluon_records", ignore=without_extension)
    with pytest.raises(harness.BenchmarkError, match="OpenCV alone"):
        race()


def test_the_named_commit_is_unpacked_and_built(parts, tmp_path, monkeypatch):
    from benchmarks import harness, other_commit

    def git(*arguments):
        author = "-c", "user.name=a", "-c", "user.email=a@example.com"
        subprocess.run(["git", *author, *arguments], cwd=tmp_path / "clone", check=True)

    if not shutil.which("git"):
        pytest.skip("needs git")
    for name in ("clone", "old", "unknown"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(other_commit, "TOOLS", tmp_path / "clone" / "tools")
    git("init", "--quiet")
    for version in ("old", "new"):
        (tmp_path / "clone" / "setup.py").write_text(f"open('built', 'w').write('{version}')")
        git("add", ".")
        git("commit", "--quiet", "--message", version)
    assert Path(other_commit.checkout("HEAD~", tmp_path / "old"), "built").read_text() == "old"
    with pytest.raises(harness.BenchmarkError, match="nowhere is neither a commit nor"):
        other_commit.checkout("nowhere", tmp_path / "unknown")


def test_what_another_commit_runs_imports_only_the_public_api():
    folder = ROOT / "tools" / "benchmarks"
    public = {f"gluon_records.{name}" for name in [*gluon_records.__all__, "cli.main", "native"]}
    public |= {"gluon_records.torch.DataLoader", "gluon_records.torch.ImageRecordDataset"}
    waiting = ["harness", "timing", "peers/ours", "scaling", "camera", "index", "packing"]
    waiting += ["patches", "unusual", "gil", "restarts", "remote_runs", "peers/ours_on_torch"]
    for module in waiting:
        path = folder / f"{module}.py"
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                assert not any(one.name.startswith("gluon_records.") for one in node.names), module
            elif isinstance(node, ast.ImportFrom) and node.level:
                package = path.parents[node.level - 1].relative_to(folder)
                names = [node.module] if node.module else [one.name for one in node.names]
                found = {str(package / name.replace(".", "/")) for name in names}
                waiting += found.difference(waiting)
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("gluon_records"):
                assert {f"{node.module}.{one.name}" for one in node.names} <= public, module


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


def dropping(place):
    return lambda steps: steps[:place] + steps[place + 1 :]


def first(make):
    return lambda steps: [make(), *steps[1:]]


def noticed_in(rec, chain, changes, count):
    """For each change to the chain of steps, the traits in which its outputs differ."""
    from benchmarks import traits

    dataset, found = ImageRecordDataset(rec).sample([0] * count), []
    for seed, change in enumerate([list, *changes]):
        loader = DataLoader(dataset.transform(T.Compose(change(chain))), 32, seed=seed)
        found.append(traits.summarise([images] for images, _ in loader))
    return [" ".join(traits.differences(found[0], one)) for one in found[1:]]


BICUBIC = {"interpolation": "bicubic", "antialias": True}
CHANGES = {
    ("deit",): {
        "crop area": first(lambda: T.Resize(224, **BICUBIC)),
        "flips": dropping(1),
        "changes of tone": dropping(2),
        "erasing": dropping(5),
        "noise": lambda steps: [*steps[:5], T.RandomErasing(0.25)],
        "aliasing": first(lambda: T.RandomResizedCrop(224, interpolation="bicubic")),
        "fine grain": first(lambda: T.RandomResizedCrop(224, antialias=True)),
    },
    ("trivial",): {"changes of tone": dropping(2), "erasing": dropping(5)},
    ("dino", 0): {"changes of tone": dropping(2), "grey": dropping(3), "blur": dropping(4)},
    ("dino", 1): {"solarizing": dropping(5)},
    ("timm-val",): {
        "crop area": first(lambda: T.Resize(224, True, **BICUBIC)),
        "fine grain": first(lambda: T.Resize(256, True, antialias=True)),
        "aliasing": first(lambda: T.Resize(256, True, interpolation="bicubic")),
    },
}


@pytest.mark.parametrize("case", CHANGES, ids=str)
def test_a_side_that_leaves_out_a_step_of_todays_recipes_would_be_noticed(parts, tmp_path, case):
    from benchmarks import own_steps, recipes, traits

    work, *views = case
    chain = getattr(own_steps, work.replace("-", "_"))(*(recipes.DINO_VIEWS[n] for n in views))
    rec = write_images(tmp_path / "a.rec", [parts.agreement.probe_image(500, 375, traits.BLUE)])
    same, *changed = noticed_in(rec, chain, [list, *CHANGES[case].values()], traits.COUNTS[work])
    assert not same
    assert [trait for trait, found in zip(CHANGES[case], changed) if trait not in found] == []


def test_a_disagreement_stops_the_benchmark(parts, monkeypatch, tmp_path):
    from benchmarks import harness

    def call(self, function, **settings):
        work = "centre" if self.name == "bilinear" else "timm-val"
        return function("gluon_records", **{**settings, "job": settings["job"]._replace(work=work)})

    monkeypatch.setattr(harness.Contender, "call", call)
    job = parts.Job(str(write_images(tmp_path / "a.rec", [numbered_image(0)])), "timm-val", 16, 1)
    contenders = [harness.Contender(name) for name in ("first", "second", "bilinear")]
    assert "second 0.00" in parts.agreement.check_pipeline(contenders[:2], job, tmp_path)[1]
    with pytest.raises(harness.BenchmarkError, match=r"bilinear's output differs .* aliasing"):
        parts.agreement.check_pipeline(contenders, job, tmp_path)


def test_the_benchmark_of_twins(tmp_path):
    (tmp_path / "a.jpg").write_bytes(numbered_image(0))
    works, out = benchmark(tmp_path, tmp_path, "--work", "progressive")
    twins, originals = (runs[0]["CPU us/image"] for runs in works["progressive"]["runs"].values())
    assert f"takes {originals / twins:.1f} times the CPU time of its twin" in out
