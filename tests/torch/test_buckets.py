"""Aspect buckets with the real Lightning and Accelerate."""

import pytest

from ..loading.test_buckets import SIZES, nearest, shaped_rec
from .test_trainers import CONFIGURATIONS, on_two_ranks

bucket_runs = pytest.importorskip("tests.torch.bucket_runs")
pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
ALL = list(range(len(SIZES)))


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return shaped_rec(tmp_path_factory.mktemp("buckets") / "shapes.rec")


@pytest.fixture(scope="module")
def lightning_ranks(shapes, tmp_path_factory):
    return on_two_ranks("bucket_runs.py", shapes, tmp_path_factory.mktemp("ranks"))


@pytest.fixture(scope="module")
def accelerate_ranks(lightning_ranks):
    return lightning_ranks


def labels_in(batches):
    return [label for batch in batches for label, _ in batch]


@pytest.mark.parametrize("options", [{}, {"drop_last": True}, {"shard": (1, 3)}])
def test_the_batch_sampler_yields_the_loaders_batches(shapes, options):
    loader = bucket_runs.loader_of(shapes, **options)
    shown = list(loader.batch_sampler)
    assert len(loader.batch_sampler) == len(loader) == len(shown)
    assert shown == [batch.indices.tolist() for batch in loader]


def test_lightning_trains_resumes_and_predicts(shapes, tmp_path):
    run = bucket_runs.under_lightning(lambda: bucket_runs.loader_of(shapes), tmp_path)
    assert run["rest"] == run["whole"][3:]
    assert sorted(labels_in(batch for _, batch in run["whole"])) == sorted(ALL * 2)
    assert sorted(labels_in(run["predicted"])) == ALL


@pytest.mark.parametrize("name", ["plain", "shard"])
def test_two_ranks_under_lightning(lightning_ranks, name):
    first, second = (rank[name] for rank in lightning_ranks)
    assert len(first["whole"]) == len(second["whole"]) == 16
    assert [first["rest"], second["rest"]] == [first["whole"][3:], second["whole"][3:]]
    steps = [one + other for (_, one), (_, other) in zip(first["whole"], second["whole"])]
    assert all(len({nearest(SIZES[label]) for label, _ in step}) == 1 for step in steps)
    assert sorted(set(labels_in(steps[:8]))) == ALL and steps[:8] != steps[8:]
    predicted = sorted(labels_in(first["predicted"] + second["predicted"]))
    assert (predicted if name == "plain" else sorted(set(predicted))) == ALL


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_two_ranks_under_accelerate(accelerate_ranks, name):
    first, second = (rank[name] for rank in accelerate_ranks)
    assert sorted(first["real"] + second["real"]) == sorted(ALL * 2)
    for run in (first, second):
        assert len(run["batches"]) == 2 * run["length"]
        assert run["rest"] == run["batches"][3 : run["length"]]
        assert name == "uneven" or sorted(run["gathered"]) == sorted(ALL * 2)
