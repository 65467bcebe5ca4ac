import json
import math
import pickle
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.engine import samples
from gluon_records.engine.pipeline import Pipeline
from gluon_records.engine.route import Route
from gluon_records.loading.order import Dealing, choose_order
from gluon_records.samplers import AspectBuckets

from ..support import encode, picture, same_batches, write_images

BUCKETS = [(24, 16), (20, 20), (16, 24)]
SIZES = [[(48, 30), (33, 31), (30, 50), (60, 35), (41, 29)][n % 5] for n in range(43)]


def nearest(size, buckets=BUCKETS):
    return min(buckets, key=lambda one: abs(math.log(one[0] / one[1] * size[1] / size[0])))


def images_of(sizes):
    return [encode(picture(*size, seed)) for seed, size in enumerate(sizes)]


def shaped_rec(path, images=None):
    images = images or images_of(SIZES)
    write_images(path, images, range(len(images)))
    return path


def bucketed(path):
    steps = T.Compose([T.ResizeToBucket(BUCKETS), T.RandomBrightness(0.5)])
    return ImageRecordDataset(path, label="class").transform(steps)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return bucketed(shaped_rec(tmp_path_factory.mktemp("buckets") / "shapes.rec"))


def loader_of(dataset, size=4, **options):
    sampler = AspectBuckets(dataset.sizes, BUCKETS)
    return DataLoader(dataset, size, sampler=sampler, **{"seed": 3, "num_workers": 0, **options})


def real(indices, pad):
    return indices[: len(indices) - pad].tolist()


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from(SIZES[:5]), max_size=60),
    st.integers(1, 6),
    st.integers(1, 4),
    st.sampled_from(["keep", "pad", "discard"]),
    st.sampled_from([Dealing.TURNS, Dealing.FILLER_LAST]),
)
@pytest.mark.filterwarnings("ignore:Short batches are dropped")
def test_every_sample_comes_once_and_all_ranks_keep_step(sizes, size, ranks, last_batch, dealing):
    sampler = AspectBuckets(np.reshape(sizes, (-1, 2)), BUCKETS)
    arguments = Pipeline(range(len(sizes))), size, False, sampler, last_batch, None, 0
    orders = [choose_order(*arguments, shard=(rank, ranks)) for rank in range(ranks)]
    shares = [list(order._replace(dealing=dealing).tasks(0)) for order in orders]
    assert {len(share) for share in shares} == {order.steps(0) for order in orders}
    seen = []
    for step in zip(*shares):
        assert len({nearest(sizes[at]) for task in step for at in task.indices}) == 1
        (length,) = {len(task.indices) for task in step}
        assert length == size or last_batch == "keep"
        own = [at for task in step for at in real(task.indices, task.pad)]
        if dealing is Dealing.FILLER_LAST:
            joined = np.concatenate([task.indices for task in step])
            assert joined[: step[0].reached.remainder or None].tolist() == own
        assert last_batch == "pad" or sum(task.pad for task in step) < ranks
        seen += own
    counts = [sum(nearest(one) == bucket for one in sizes) for bucket in BUCKETS]
    dropped = sum(count % (size * ranks) for count in counts) * (last_batch == "discard")
    assert len(set(seen)) == len(seen) == len(sizes) - dropped


def test_buckets_are_interleaved_and_each_epoch_has_its_own_order():
    sampler = AspectBuckets(SIZES * 300, BUCKETS)
    order = choose_order(Pipeline(range(12_900)), 8, False, sampler, None, None, 0)
    first, again, second = (list(order.tasks(epoch)) for epoch in (0, 0, 1))
    indices = [np.concatenate([task.indices for task in one]) for one in (first, again, second)]
    assert sorted(indices[0]) == list(range(12_900))
    assert (indices[0] == indices[1]).all() and (indices[0] == indices[2]).mean() < 0.01
    shapes = [[nearest(SIZES[task.indices[0] % 43]) for task in one] for one in (first, second)]
    assert shapes[0] != shapes[1]
    assert all(len(set(shapes[0][at : at + 20])) == 3 for at in range(0, 1600, 20))


def test_threads_render_groups_of_several_shapes_in_place(dataset, monkeypatch):
    expected, groups, read = list(loader_of(dataset, 2)), [], Route.read

    def noting(route, tasks, *others):
        groups.append({nearest(SIZES[task.indices[0]]) for task in tasks})
        return read(route, tasks, *others)

    monkeypatch.setattr(Route, "read", noting)
    monkeypatch.setattr(samples, "_one_by_one", None)
    monkeypatch.setattr(Route, "load", None)  # which a batch that is planned again would take
    loader = loader_of(dataset, 2, num_workers=2)
    batches = list(loader)
    assert same_batches(batches, expected) and len(batches) == len(loader)
    assert max(map(len, groups)) > 1
    for images, labels in batches:
        assert {nearest(SIZES[label]) for label in labels} == {images.shape[2:0:-1]}


def test_processes_give_the_same_batches_and_so_does_a_pickled_loader(dataset):
    expected = list(loader_of(dataset))
    assert same_batches(list(loader_of(dataset, num_workers=1, thread_pool=False)), expected)
    assert same_batches(list(pickle.loads(pickle.dumps(loader_of(dataset)))), expected)


@pytest.mark.parametrize("last_batch", ["keep", "pad", "discard"])
def test_a_run_resumes_exactly_after_any_batch(dataset, last_batch):
    options = {"last_batch": last_batch, "shard": (1, 2)}
    loader, batches, states = loader_of(dataset, 3, **options), [], []
    for _ in range(2):
        for batch in loader:
            batches.append(batch)
            states.append(json.dumps(loader.state_dict()))
    for done in range(1, len(loader) + 2):
        resumed = loader_of(dataset, 3, **options, seed=9)
        resumed.load_state_dict(json.loads(states[done - 1]))
        rest = [*resumed, *resumed][: len(batches) - done]
        assert same_batches(rest, batches[done:])


def test_no_sample_is_lost_when_the_ranks_and_the_batch_size_change_twice(dataset):
    seen, state = [], None
    for size, ranks, steps in [(3, 2, 2), (2, 3, 3), (5, 1, None)]:
        loaders = [loader_of(dataset, size, shard=(rank, ranks)) for rank in range(ranks)]
        for loader in loaders:
            if state:
                loader.load_state_dict(state)
            seen += [at for one in islice(loader, steps) for at in real(one.indices, one.pad)]
        state = loaders[0].state_dict()
    assert sorted(seen) == list(range(43))


def test_a_state_of_other_buckets_or_with_wrong_counts_is_refused(dataset):
    loader = loader_of(dataset)
    next(iter(loader))
    state = loader.state_dict()
    with pytest.raises(ValueError, match="another loader's"):
        DataLoader(dataset, 4, sampler=AspectBuckets(SIZES, BUCKETS[:2])).load_state_dict(state)
    for counts in ([], [1, 1, 1], [-1, 5, 0]):
        with pytest.raises(ValueError, match="damaged"):
            loader.load_state_dict({**state, "buckets": counts})


@pytest.mark.parametrize("workers", [0, 2])
def test_a_replacement_fits_its_batch(tmp_path, workers):
    images = images_of(SIZES)
    images[2], images[17], images[31] = b"no image", images[17][:-300], b"\xff\xd8\xff"
    options = {"on_error": "skip", "max_skipped": 99, "num_workers": workers}
    loader = loader_of(bucketed(shaped_rec(tmp_path / "bad.rec", images)), **options)
    for _ in range(3):
        batches = list(loader)
        for pixels, labels in batches:
            assert {nearest(SIZES[label]) for label in labels} == {pixels.shape[2:0:-1]}
        seen = np.concatenate([labels for _, labels in batches])
        assert len(seen) == 43 and set(seen) == set(range(43)) - {2, 17, 31}


def test_a_bad_sample_that_is_alone_in_its_bucket_is_replaced(tmp_path):
    images = images_of([(60, 40)] * 5 + [(60, 90)])
    images[5] = images[5][:-300]
    dataset = bucketed(shaped_rec(tmp_path / "bad.rec", images))
    batches = list(loader_of(dataset, on_error="skip", last_batch="pad"))
    assert [images.shape for images, _ in batches] == [(4, 16, 24, 3)] * 3


def test_what_cannot_work_is_explained(dataset):
    with pytest.raises(ValueError, match="several buckets into one batch"):
        loader_of(dataset, last_batch="rollover")
    with pytest.warns(UserWarning, match="no epoch has the 18 samples"):
        loader_of(dataset, 10, last_batch="discard")
    with pytest.raises(ValueError, match="43 sizes for a dataset of 5"):
        DataLoader(dataset.take(5), 2, sampler=AspectBuckets(SIZES, BUCKETS))
    with pytest.raises(ValueError, match=r"a \(width, height\) for each sample"):
        AspectBuckets([1.5, 0.7], BUCKETS)
    with pytest.raises(ValueError, match="size 1 is"):
        AspectBuckets([(3, 4), (0, 4)], BUCKETS)
