import os
import pickle
import random
import threading
import time
from multiprocessing import active_children

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordFileDataset
from gluon_records import transforms as T
from gluon_records.engine.rendering import Rendering
from gluon_records.engine.route import Route
from gluon_records.loading.executors import threads

from ..support import (
    checked_labels,
    encode,
    eventually,
    noise,
    numbers_in,
    pretend_cores,
    same_batches,
    write_images,
)

AUGMENT = T.Compose([T.RandomResizedCrop(64), T.RandomFlipLeftRight(), T.ToTensor()])
POOLS = [
    {"num_workers": 0},
    {"num_workers": 1},
    {"num_workers": 4},
    {"num_workers": 4, "prefetch": 0},
    {"num_workers": 3, "thread_pool": False},
]


@pytest.fixture
def started(monkeypatch):
    """The batches whose decoding has been started."""
    jobs, start = [], Route.submit
    monkeypatch.setattr(Route, "submit", lambda *a: jobs.append(0) or start(*a))
    return jobs


def settles_at(started, count):
    reached = eventually(lambda: len(started) >= count)
    time.sleep(0.05)
    return reached and len(started) == count


def test_one_seed_gives_the_same_batches_in_every_pool_and_new_ones_each_epoch(rec, executor):
    dataset = ImageRecordDataset(rec).transform_first(AUGMENT)
    runs = []
    for pool in POOLS:
        with DataLoader(dataset, 16, shuffle=True, seed=5, **pool) as loader:
            runs.append([list(loader), list(loader)])
    assert all(same_batches(a, b) for run in runs for a, b in zip(run, runs[0]))
    assert not same_batches(*runs[0])
    unshuffled = DataLoader(dataset.sample([0] * 8), 8, seed=5)
    assert (
        len({image.tobytes() for _ in range(2) for data, _ in unshuffled for image in data}) == 16
    )


def test_numpys_seed_controls_a_run_without_one(rec):
    def run(seed):
        np.random.seed(seed)
        return list(DataLoader(ImageRecordDataset(rec).transform_first(AUGMENT), 50, True))

    assert same_batches(run(1), run(1)) and not same_batches(run(1), run(2))


def shaken(image):
    return T.RandomCrop(24)(image) + np.float32(np.random.rand() + random.random())


def test_the_users_random_code_is_repeatable_at_any_worker_count(rec, start_method):
    dataset = ImageRecordDataset(rec).sample([0] * 24).transform_first(shaken)
    np.random.seed(0)
    runs = [list(DataLoader(dataset, 4, seed=0, num_workers=workers)) for workers in (0, 1, 3)]
    assert same_batches(runs[0], runs[1]) and same_batches(runs[0], runs[2])
    assert len({image.tobytes() for data, _ in runs[2] for image in data}) == 24
    assert np.random.rand() == np.random.RandomState(0).rand()


@pytest.mark.parametrize("pool", POOLS, ids=str)
def test_what_is_kept_stays_right_while_memory_is_reused(rec, monkeypatch, pool):
    pretend_cores(monkeypatch, 2)  # more have more batches under way
    dataset = ImageRecordDataset(rec).transform_first(T.Compose([T.Resize(64), T.ToTensor()]))
    with DataLoader(dataset, 4, shuffle=True, **pool) as loader:
        everything = list(loader)
        slices = [(data[1:2, :, :3].T.T, label[1:2]) for data, label in loader]
        addresses = {data.ctypes.data for _ in range(4) for data, _ in loader}
    assert sorted(checked_labels(everything)) == list(range(100))
    assert len(checked_labels(slices)) == 25
    assert len(addresses) < 12
    assert everything[0][0].flags.writeable and everything[0][0].flags.c_contiguous


def test_prefetch_is_bounded_and_runs_on_into_the_next_epoch(rec, started, executor):
    loader = DataLoader(ImageRecordDataset(rec), 10, True, prefetch=2, num_workers=4, seed=0)
    assert started == []
    batches = iter(loader)
    next(batches)
    assert settles_at(started, 3)
    list(batches)
    assert settles_at(started, 12)
    second = list(loader)
    assert settles_at(started, 22)
    loader.epoch = 1
    assert same_batches(loader, second)


@pytest.mark.parametrize(("burst_seconds", "depth"), [(0, 5), (1e9, 8)], ids=["slow", "quick"])
def test_the_default_prefetch_is_deeper_for_quick_batches_and_bounded(
    rec, started, monkeypatch, burst_seconds, depth
):
    """A real clock may give any depth between these, so no test can count on one."""
    monkeypatch.setattr(threads, "_BURST_SECONDS", burst_seconds)
    # The depth adapts only when the consumer has to wait, so every batch looks unfinished at first.
    wait = Rendering.wait
    monkeypatch.setattr(
        Rendering, "wait", lambda self, seconds: seconds > 0 and wait(self, seconds)
    )
    loader = DataLoader(ImageRecordDataset(rec), 10, num_workers=2)
    for _ in range(30):
        list(loader)
    assert settles_at(started, 30 * 10 + depth)


def test_the_users_sampler_and_code_are_not_run_ahead_of_their_epoch(rec):
    order, settings = [0, 1], {"gain": 1}
    sampled = DataLoader(ImageRecordDataset(rec), 2, sampler=order)
    scaled = ImageRecordDataset(rec).take(2).transform(lambda x, y: (x, y * settings["gain"]))
    scaled = DataLoader(scaled, 2, thread_pool=True)
    assert [label.tolist() for loader in (sampled, scaled) for _, label in loader] == [[0, 1]] * 2
    time.sleep(0.05)
    order[1] = settings["gain"] = 7
    assert [label.tolist() for loader in (sampled, scaled) for _, label in loader] == [[0, 7]] * 2


def test_auto_reload_starts_before_the_loop(rec, started):
    loader = DataLoader(
        ImageRecordDataset(rec), 10, sampler=range(100), prefetch=3, auto_reload=True
    )
    assert settles_at(started, 3)
    assert checked_labels(loader) == list(range(100))
    assert settles_at(started, 13)


def where(*sample):
    return os.getpid(), threading.get_ident()


def test_where_the_work_runs(rec):
    def places(dataset, **options):
        return {place for batch in DataLoader(dataset, 5, **options) for place in zip(*batch)}

    ours = ImageRecordDataset(rec).transform(where)
    assert os.getpid() not in {pid for pid, _ in places(ours)}
    assert {pid for pid, _ in places(ours, thread_pool=True)} == {os.getpid()}
    assert where() not in places(ours, thread_pool=True)
    assert places(Delegating(ours)) == {where()}
    before, loader = (
        set(active_children()),
        DataLoader(ImageRecordDataset(rec).transform(AUGMENT), 5),
    )
    assert list(loader) and set(active_children()) <= before


class Delegating:
    def __init__(self, dataset):
        self.dataset = dataset

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        assert type(index) is int
        return self.dataset[index]


@pytest.mark.parametrize("workers", [0, 2])
def test_any_dataset_is_collated(workers):
    samples = [(np.full((200, 200), n), {"n": n, "name": f"#{n}"}, [n, 0.5]) for n in range(3)]
    ((planes, fields, pairs),) = DataLoader(Delegating(samples), 3, num_workers=workers)
    assert (planes.shape, planes[:, 9, 9].tolist()) == ((3, 200, 200), [0, 1, 2])
    assert (fields["n"].tolist(), fields["name"]) == ([0, 1, 2], ["#0", "#1", "#2"])
    assert pairs.tolist() == [[0, 0.5], [1, 0.5], [2, 0.5]]
    ((images, labels),) = DataLoader([[np.eye(2), 7]] * 3, 3, num_workers=workers)
    assert (images.shape, labels.tolist()) == ((3, 2, 2), [7, 7, 7])
    (bare,) = DataLoader(np.eye(3), 3, num_workers=workers)
    assert np.array_equal(bare, np.eye(3))
    with pytest.raises(ValueError, match="cannot mark its filler"):
        list(DataLoader(np.eye(3), 2, last_batch="pad", num_workers=workers))


def test_raw_records_come_as_a_list(rec):
    dataset = RecordFileDataset(rec)
    assert next(iter(DataLoader(dataset, 3))) == [dataset[0], dataset[1], dataset[2]]


def test_batchify_fn_gets_the_samples(rec, forking):
    def batchify(samples):
        return np.stack([np.tile(x, (8, 8, 1)) for x, _ in samples]), [y for _, y in samples]

    batches = list(DataLoader(ImageRecordDataset(rec), 60, last_batch="pad", batchify_fn=batchify))
    assert checked_labels(batches) == [*range(100), *range(20)]
    assert isinstance(batches[1], tuple) and batches[1].pad == 20


@pytest.mark.parametrize("pool", POOLS[::2], ids=str)
def test_samples_of_different_sizes_are_named(tmp_path, pool):
    images = [encode(noise(*size)) for size in [(8, 6), (8, 6), (9, 7)]]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images, keys=[4, 5, 6]))
    message = r"record 4 .* shape \(6, 8, 3\), but .* record 6 .* shape \(7, 9, 3\)\.\n.*Resize"
    with pytest.raises(ValueError, match=message):
        list(DataLoader(dataset, 3, **pool))


@pytest.mark.parametrize("pool", POOLS, ids=str)
def test_two_iterators_do_not_disturb_each_other(rec, pool):
    def loader():
        return DataLoader(ImageRecordDataset(rec).transform(AUGMENT), 16, True, seed=0, **pool)

    shared, reference = loader(), loader()
    first, second = zip(*zip(shared, shared))
    assert same_batches(first, reference) and same_batches(second, reference)
    assert same_batches(shared, reference)


def test_a_loader_can_be_closed_pickled_and_used_again(rec):
    dataset = ImageRecordDataset(rec)
    loader = DataLoader(dataset, 30, shuffle=True)
    assert (loader.dataset, loader.batch_size, len(loader)) == (dataset, 30, 4)
    batches = iter(loader)
    first = next(batches)
    loader.close()
    assert sorted(checked_labels([first, *batches])) == list(range(100))
    assert same_batches(pickle.loads(pickle.dumps(loader)), loader)
    assert numbers_in(first[0]).tolist() == first.indices.tolist()
