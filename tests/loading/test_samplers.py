import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.engine.pipeline import Pipeline
from gluon_records.loading.order import choose_order
from gluon_records.samplers import BlockShuffle, ClassBalanced, Repeated, Weighted

from ..support import ROOT, checked_labels, numbered_image, same_batches, write_images

CLASSES = np.repeat(np.arange(8), [40, 25, 15, 10, 5, 3, 1, 1])
SAMPLERS = {
    "Weighted": Weighted(np.arange(100), 70),
    "ClassBalanced": ClassBalanced(CLASSES, 2),
    "Repeated": Repeated(),
    "BlockShuffle": BlockShuffle(32),
}
each_sampler = pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)


def batches_of(sampler, samples, size, shard=None, epoch=0, last_batch=None):
    shuffle, pipeline = sampler is None, Pipeline(range(samples))
    order = choose_order(pipeline, size, shuffle, sampler, last_batch, None, 0, shard=shard)
    return [task.indices for task in order.tasks(epoch)]


def order_of(*arguments, **options):
    return np.concatenate(batches_of(*arguments, **options))


def test_weighted_draws_in_proportion():
    weights = np.array([0, 1, 3, 0, 6, 0]) * 1e307
    counts = np.bincount(order_of(Weighted(weights, 50_000), 6, 1000), minlength=6)
    assert counts.sum() == 50_000 and not counts[[0, 3, 5]].any()
    assert np.allclose(counts[[1, 2, 4]] / 50_000, [0.1, 0.3, 0.6], atol=0.01)
    assert len(order_of(Weighted(weights), 6, 4)) == 6


@pytest.mark.parametrize("ranks", [1, 3])
def test_class_balanced_fills_each_ranks_batches(ranks):
    seen = []
    for rank, epoch in np.ndindex(ranks, 30):
        batches = batches_of(ClassBalanced(CLASSES, 4), 100, 12, (rank, ranks), epoch, "pad")
        assert len(batches) == -(-100 // (12 * ranks))
        for group in np.reshape(batches, (-1, 3, 4)):
            assert (CLASSES[group] == CLASSES[group[:, :1]]).all()
            assert len(set(CLASSES[group[:, 0]])) == 3
            for members in group:
                assert len(set(members)) == min(4, np.sum(CLASSES[members[0]] == CLASSES))
        seen.extend(np.concatenate(batches))
    assert len(set(seen)) == 100
    assert np.allclose(np.bincount(CLASSES[seen]) / len(seen), 1 / 8, atol=0.02)


def test_repeated_gives_each_rank_a_copy_with_its_own_draws(rec):
    dataset = ImageRecordDataset(rec).take(99).transform_first(T.RandomBrightness(0.5))
    ranks = [
        next(iter(DataLoader(dataset, 33, sampler=Repeated(), shard=(r, 3)))) for r in range(3)
    ]
    assert all((batch.indices == ranks[0].indices).all() for batch in ranks)
    assert len(set(ranks[0].indices)) == 33
    assert len({image.tobytes() for data, _ in ranks for image in data}) > 90


@settings(max_examples=60)
@given(st.integers(1, 700), st.integers(1, 5), st.sampled_from([1, 7, 72, 300, None, 10**12]))
def test_block_shuffle_gives_every_sample_once(samples, ranks, window):
    shares = [order_of(BlockShuffle(window), samples, 8, (r, ranks)) for r in range(ranks)]
    assert sorted(np.stack(shares, 1).ravel()[:samples]) == list(range(samples))


@pytest.mark.parametrize("ranks", [1, 3])
def test_block_shuffle_gives_each_rank_whole_blocks_within_a_window(ranks):
    for rank in range(ranks):
        order = order_of(BlockShuffle(), 30_000, 256, (rank, ranks))
        by_record = np.argsort(order)
        together = (np.diff(order[by_record]) == 1) & (abs(np.diff(by_record)) < 2048)
        assert np.sum(~together) <= len(order) / 16 + 3
        assert np.mean(abs(np.diff(order)) < 16) < 0.03


def test_a_views_blocks_are_neighbours_in_the_file(rec):
    view = ImageRecordDataset(rec).sample(np.random.RandomState(0).permutation(100))
    first = checked_labels(DataLoader(view, 10, sampler=BlockShuffle(32), seed=0))[:32]
    assert np.sum(np.diff(sorted(first)) == 1) >= 15


def classes_a_batch(sampler, classes, each, size=256):
    batches = batches_of(sampler, classes * each, size, last_batch="discard")
    return np.mean([len(np.unique(batch // each)) for batch in batches])


@pytest.mark.parametrize(
    ("column", "classes", "each"), [(3, 1000, 1281), (4, 100, 130), (5, 10_000, 50)]
)
def test_the_manuals_classes_in_a_batch(column, classes, each):
    manual = (ROOT / "docs/reference/samplers.md").read_text("utf-8")
    rows = re.findall(r"^\| `(?:shuffle=True|window=(\d+))`(.*)", manual, re.MULTILINE)
    assert len(rows) == 5
    for window, rest in rows:
        found = classes_a_batch(BlockShuffle(int(window)) if window else None, classes, each)
        assert round(found) == int(rest.split("|")[column - 1])


@each_sampler
@pytest.mark.parametrize("shard", [None, (1, 2)])
def test_they_stay_fused_follow_the_seed_and_resume(rec, sampler, shard):
    steps = T.Compose([T.RandomResizedCrop(16), T.ToTensor()])
    dataset = ImageRecordDataset(rec).transform_first(steps)
    loader, run, states = DataLoader(dataset, 6, sampler=sampler, seed=3, shard=shard), [], []
    for _ in range(2):
        for batch in loader:
            run.append(batch)
            states.append(json.dumps(loader.state_dict()))
    assert len(run) == 2 * len(loader) and not loader.stats().unfused
    assert not np.array_equal(run[0].indices, run[len(loader)].indices)
    assert all((batch[1] == batch.indices).all() for batch in run)
    resumed = DataLoader(dataset, 6, sampler=sampler, shard=shard, num_workers=0)
    resumed.load_state_dict(json.loads(states[2]))
    assert same_batches([*resumed, *resumed], run[3:])


@pytest.mark.parametrize("name", ["Weighted", "Repeated", "BlockShuffle"])
def test_resuming_on_more_ranks_loses_and_repeats_nothing(name):
    def loader(rank, ranks):
        return DataLoader(range(100), 4, sampler=SAMPLERS[name], shard=(rank, ranks))

    def rest(rank, ranks):
        resumed = loader(rank, ranks)
        resumed.load_state_dict(state)
        return [i for batch in resumed for i in batch.tolist()]

    first = loader(0, 2)
    next(batches := iter(first)), next(batches), next(batches), next(batches), next(batches)
    state = first.state_dict()
    assert sorted(rest(0, 3) + rest(1, 3) + rest(2, 3)) == sorted(rest(0, 2) + rest(1, 2))


def test_class_balanced_resumes_with_whole_batches_of_another_size():
    loader = DataLoader(CLASSES, 6, sampler=ClassBalanced(CLASSES, 2))
    next(iter(loader))
    resumed = DataLoader(CLASSES, 10, sampler=ClassBalanced(CLASSES, 2))
    resumed.load_state_dict(loader.state_dict())
    assert {tuple(np.unique(batch, return_counts=True)[1]) for batch in resumed} == {(2,) * 5}


@each_sampler
def test_another_samplers_state_is_refused(sampler):
    state = DataLoader(range(100), 4, sampler=sampler).state_dict()
    for other in (None, Weighted(np.ones(100), 70), Repeated(2), BlockShuffle()):
        with pytest.raises(ValueError, match="another loader's"):
            DataLoader(range(100), 4, sampler=other).load_state_dict(state)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: Weighted([1, -1]), {}, "weight 1 is -1"),
        (lambda: Weighted([1, np.nan]), {}, "weight 1 is nan"),
        (lambda: Weighted([0, 0]), {}, "all weights are 0"),
        (lambda: Weighted([1, 2]), {}, "2 weights for a dataset of 100"),
        (lambda: Weighted([1] * 100, 0), {}, "num_samples"),
        (lambda: ClassBalanced(np.ones((100, 2)), 2), {}, r"shape \(100, 2\)"),
        (lambda: ClassBalanced([0, 0.5], 2), {}, "label 1 is 0.5"),
        (lambda: ClassBalanced(CLASSES[1:], 2), {}, "99 labels"),
        (lambda: ClassBalanced(CLASSES, 5), {}, "multiple of per_class"),
        (lambda: ClassBalanced(CLASSES, 1), {}, "needs 12 classes"),
        (lambda: ClassBalanced(CLASSES, 4), {"last_batch": "rollover"}, "whole batches"),
        (lambda: Repeated(0), {}, "repeats"),
        (lambda: BlockShuffle(0), {}, "window"),
        (lambda: BlockShuffle(), {"shuffle": True}, "leave out shuffle"),
    ],
)
def test_bad_arguments(make, options, message):
    with pytest.raises(ValueError, match=message):
        DataLoader(range(100), 12, sampler=make(), **options)


def test_another_loader_is_told_where_they_work():
    with pytest.raises(TypeError, match="DataLoader of gluon_records"):
        list(Repeated())


def test_a_sample_of_weight_0_never_replaces_a_bad_one(tmp_path):
    images = [numbered_image(number) for number in range(20)]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [b"bad", *images[1:]]))
    sampler = Weighted([1] * 3 + [0] * 17, 100)
    loader = DataLoader(dataset, 10, sampler=sampler, on_error="skip", seed=0)
    assert set(checked_labels(loader)) == {1, 2}


@pytest.mark.parametrize("sampler", [Repeated(), BlockShuffle()])
def test_an_empty_dataset_has_no_batches(sampler):
    assert list(DataLoader([], 4, sampler=sampler)) == []
