"""Dicts with captions on two ranks, with the real Lightning, Accelerate and Trainer."""

import pytest

from ..datasets.captioned import captioned_rec
from .test_trainers import CONFIGURATIONS, on_two_ranks

dict_runs = pytest.importorskip("tests.torch.dict_runs")
pytestmark = pytest.mark.parametrize("kind", ["text", "tokens"])
ALL = list(range(dict_runs.SAMPLES))


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    return on_two_ranks("dict_runs.py", captioned_rec(folder / "a.rec"), folder)


@pytest.mark.parametrize("dealing", ["dealt", "shard"])
def test_lightning(ranks, kind, dealing):
    first, second = (rank[f"Lightning, {kind}, {dealing}"] for rank in ranks)
    repeats = 1 if dealing == "dealt" else 0  # Lightning's own sampler does not mark its filler
    for stage in ("trained", "validated"):
        numbers = first[stage] + second[stage]
        assert sorted(set(numbers)) == ALL and len(numbers) == len(ALL) + repeats


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_accelerate(ranks, kind, name):
    first, second = (rank[f"Accelerate, {kind}, {name}"] for rank in ranks)
    assert sorted(first["own"] + second["own"]) == ALL
    assert name == "uneven" or sorted(first["gathered"]) == sorted(second["gathered"]) == ALL


@pytest.mark.parametrize("dealing", ["dealt", "shard"])
def test_hugging_faces_trainer(ranks, kind, dealing):
    first, second = (rank[f"Trainer, {kind}, {dealing}"] for rank in ranks)
    first_epoch = first["whole"][:3] + second["whole"][:3]
    assert sorted({number for batch in first_epoch for number in batch}) == ALL
    for run in (first, second):
        assert len(run["whole"]) == 6 and run["rest"] == run["whole"][2:]
        assert sorted(run["evaluated"]) == ALL
