"""The two works that give the docs' figures, and what counts as a first epoch."""

import argparse
import importlib
import re
import shutil

import numpy as np
import pytest

from gluon_records import ImageRecordDataset, RecordFileDataset, recordio

from .support import ROOT, numbered_image


@pytest.fixture
def part(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return lambda name: importlib.import_module(f"benchmarks.{name}")


@pytest.fixture
def options(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "a.jpg").write_bytes(numbered_image(0))
    sizes = {"records": 8, "batch_size": 2, "workers": 1, "runs": 3, "seconds": 0.01}
    choices = {"only": None, "against": None, "unchecked": True}
    return argparse.Namespace(source=tmp_path / "photos", **choices, **sizes)


def rows_of(table):
    lines = [line.strip("|").split("|") for line in table.splitlines() if line.startswith("|")]
    return {cells[0].strip(): [cell.strip() for cell in cells[1:]] for cells in lines}


def test_copies_of_a_photograph_differ_in_their_bytes_and_not_in_their_pixels(
    part, options, tmp_path
):
    path = part("images").job_for("crop", options, tmp_path).path
    assert len({recordio.unpack(record)[1] for record in RecordFileDataset(path)}) == 8
    original = part("images").decoded(numbered_image(0))[..., ::-1]
    assert all(np.array_equal(image, original) for image, _ in ImageRecordDataset(path))


@pytest.mark.parametrize("seconds", [0, 1000])
def test_each_epoch_is_timed_by_itself(part, options, tmp_path, monkeypatch, seconds):
    """A batch takes a second in the first epoch, a tenth in the second, and then a hundredth."""
    timing, now = part("timing"), [0.0]
    options.records = 81

    def batches():
        for step in (1, 0.1, 0.01):
            for size in [2] * 40 + [1]:
                now[0] += step * size / 2
                yield np.zeros(size)

    job = part("images").job_for("crop", options, tmp_path)
    monkeypatch.setattr(timing, "time", argparse.Namespace(perf_counter=lambda: now[0]))
    monkeypatch.setattr(timing, "cpu_seconds", lambda: 0)
    figures = timing.by_epoch(batches(), job, seconds, epochs=3)
    assert [figures[timing.epoch_figure(n)] for n in (1, 2, 3)] == pytest.approx([2, 20, 200])


def test_our_loader_runs_on_other_files_with_options_and_with_the_cache(part, options, tmp_path):
    recipes, timing = part("recipes"), part("timing")
    options.records = 4
    for work in recipes.RECIPES.keys() - {*recipes.CLASSIC, *recipes.PIPELINES, "large-crop"}:
        job = part("images").job_for(work, options, tmp_path)
        figures = timing.measure_work(work, {work: job}, 0.01)
        assert figures[timing.epoch_figure(job.recipe.epochs)] > 0, work


SPEEDS = {"gluon_records": 1200, "gluon_records.torch": 1000, "DALI": 200, "ImageRecordIter": 100}
SPEEDS.update({"TurboLoader": 250, "TurboLoader, reused buffer": 300})


@pytest.fixture
def calls(part, monkeypatch):
    """Who ran, with made-up speeds. TurboLoader's cache beats ours, and SPDL is not installed."""
    contender, calls = part("harness").Contender, []

    def call(self, function, job, seconds, memory):
        calls.append((job.work, self.name))
        speed = SPEEDS.get(self.name, 50) * (10 if job.recipe.cached and self.environment else 1)
        figures = {"images/s": speed, "first batch s": 100 / speed}
        if self.role == "gluon_records" and job.recipe.epochs > 1:
            figures["images/s, epoch 2"] = 1500
        return {**figures, "peak MiB": 90 if self.name == "DALI" else 100} if memory else figures

    monkeypatch.setattr(contender, "call", call)
    monkeypatch.setattr(contender, "python", lambda self: self.name != "SPDL")
    monkeypatch.setattr(part("images"), "repeated", lambda *_: [numbered_image(0)] * 8)
    return calls


@pytest.fixture
def headline(part, options, tmp_path, calls):
    return part("headline").compare(options, tmp_path)


def test_the_headline_takes_each_peer_at_its_best_and_shows_the_losses(headline):
    blocks = dict(headline.blocks)
    readme, peers = rows_of(blocks["readme"]), rows_of(blocks["peers"])
    crop, cached = "Photographs, random crop", "Cached photographs, fixed resize"
    assert readme[f"{crop}, first epoch"] == ["1,200", "300 (TurboLoader)", "**4.0**"]
    assert peers[f"{crop}, second epoch"][-1] == "**5.0**"
    assert readme["Patches of 12-megapixel JPEGs, second epoch"][-1] == "**7.5**"  # the best
    assert readme["DINO's ten views"] == ["1,000", "200 (DALI)", "**5.0**"]
    assert readme[cached][-1] == "**0.48**" and "timm's validation pipeline" not in readme
    assert re.search(
        r"\*\*6.0\*\* .* DALI and ImageRecordIter in the first.*\*\*7.5\*\*", blocks["readme"]
    )
    assert peers["PNGs, random crop"][1:5] == ["200 (200 to 200)", "100", "", "missing"]
    assert blocks["losses"].splitlines() == [
        "- Cached photographs, random crop: TurboLoader is 2.1 times as fast.",
        f"- {cached}: TurboLoader is 2.1 times as fast.",
        f"- {crop}: our peak memory is above that of DALI.",
        "- DeiT's recipe, with RandAugment: our peak memory is above that of DALI.",
    ]


@pytest.mark.parametrize(
    "theirs, said", [(90, "No peer was ahead"), (98, "is level"), (102, "is level"), (110, "1.10")]
)
def test_a_lead_within_the_noise_is_neither_won_nor_lost(part, theirs, said):
    standings = part("standings")
    assert said in standings.losses([standings.Standing("png", 1, [100], {"DALI": [theirs]})], {})


def test_only_the_contenders_that_decide_a_ratio_run_again(headline):
    counts = {name: len(runs) for name, runs in headline.runs.items()}
    assert [counts[f"faces: {name}"] for name in SPEEDS if "torch" not in name] == [3, 1, 1, 3, 3]
    assert counts["crop: DALI"] == counts["crop: ImageRecordIter"] == 3


@pytest.mark.parametrize("only", [None, ["gluon_records", "gluon_records.torch"]])
def test_the_headline_takes_turns_with_another_commit(part, options, tmp_path, calls, only):
    options.against, options.only = "a folder", only
    report = part("headline").compare(options, tmp_path)
    ours, theirs = "gluon_records", "gluon_records, other commit"
    turns = [name for work, name in calls if work == "png" and name in (ours, theirs)]
    assert turns == [ours, theirs, ours, theirs, theirs, ours]
    remarks = part("reports").against_other_commit(report.runs)
    assert {remark.partition(":")[0] for remark in remarks} == set(part("recipes").CONTESTED)
    assert {
        "png: gluon_records against the other commit: 24.000 times the images/s.",
        "dino: gluon_records.torch against the other commit: 20.000 times the images/s.",
        "crop: gluon_records against the other commit: 1.000 times the images/s, epoch 2.",
    } <= set(remarks)
    part("results").write({"headline": report}, "a machine", tmp_path)
    assert (tmp_path / "benchmark.png").exists() == (only is None)


def test_the_costs_are_those_of_the_cache_and_the_gil(part):
    runs = {"gluon_records": [{"GIL us/image": 1.5}]}
    runs["cached-crop"] = [{"images/s": 900, part("timing").FILLING: 80}]
    runs["cached-png"] = [{"images/s": 700, part("timing").FILLING: 30}]
    _, _, *rows = rows_of(part("costs").table(runs)).values()
    assert rows == [["80"], ["700"], ["1.5"]]


def test_every_variant_is_a_multiple_of_the_plain_crop(part, monkeypatch, tmp_path):
    cliffs, shapes = part("cliffs"), []

    def epoch_seconds(loader):
        ((images, _),) = loader
        shapes.append(images.shape)
        return images.nbytes

    monkeypatch.setattr(cliffs, "_epoch_seconds", epoch_seconds)
    rec = part("images").write_rec(tmp_path / "a.rec", [numbered_image(0)] * 2)
    figures = cliffs.measure("", [str(rec), "crop", 2, 0], list(cliffs.VARIANTS), seconds=0)
    rows = dict(rows_of(cliffs.table({"gluon_records": [figures]})).values())
    assert [rows[f"`{name}`"] for name in ("area", "float16", "uint8")] == ["1.00", "0.50", "0.25"]
    assert set(shapes) == {(2, 3, 224, 224), (2, 1, 224, 224), (2, 224, 224, 3)}


def test_the_docs_have_a_place_for_each_block_and_nothing_else_changes(part, headline, tmp_path):
    harness, results, pages = part("harness"), part("results"), ["README.md", "docs/performance.md"]
    (tmp_path / "docs").mkdir()
    for page in pages:
        shutil.copyfile(ROOT / page, tmp_path / page)

    def read(root):
        return "".join((root / page).read_text(encoding="utf-8") for page in pages)

    blocks = ["costs", "cliffs", "remote", "cores", "detection", "captions", "shards"]
    others = dict.fromkeys(blocks, r"\1")
    reports = {"headline": headline, "costs": harness.Report("", {}, blocks=[*others.items()])}
    results.write(reports, "a machine", tmp_path)
    with pytest.raises(harness.BenchmarkError, match="benchmark: other"):
        other = harness.Report("", {}, blocks=[("other", "")])
        results.update_docs({**reports, "other": other}, tmp_path, tmp_path)
    assert read(tmp_path) == read(ROOT)
    results.update_docs(reports, tmp_path, tmp_path)
    block = re.compile(r"<!-- benchmark: (\S+) -->\s*(.*?)\s*<!-- end -->", re.DOTALL)
    assert dict(block.findall(read(tmp_path))) == {**dict(headline.blocks), **others}
    assert block.sub("", read(tmp_path)) == block.sub("", read(ROOT))
    assert (tmp_path / "docs" / "benchmark.png").read_bytes().startswith(b"\x89PNG")
