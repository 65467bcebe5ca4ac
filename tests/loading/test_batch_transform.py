"""The user's function of each finished batch."""

import threading
from collections import UserDict, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.loading import batch_transform

from ..support import checked_labels, eventually, same_batches

Pair = namedtuple("Pair", "images labels")
POOLS = {
    "inline": {"num_workers": 0},
    "threads": {"num_workers": 2},
    "processes": {"num_workers": 2, "thread_pool": False},
}


@dataclass
class Holder:
    images: object
    labels: object


@pytest.fixture
def dataset(rec):
    return ImageRecordDataset(rec).take(22).transform(T.RandomFlipLeftRight())


@pytest.mark.parametrize("pool", POOLS)
def test_it_gets_the_loops_batches_in_their_order_on_one_other_thread(dataset, pool):
    seen = []

    def note(batch):
        seen.append((batch.indices.tolist(), batch.pad, threading.current_thread()))
        return [batch[0], batch[1] + 1]

    options = {"shuffle": True, "last_batch": "pad", "seed": 3, **POOLS[pool]}
    expected = list(DataLoader(dataset, 4, **options))
    loader = DataLoader(dataset, 4, batch_transform=note, **options)
    batches = list(loader)
    assert same_batches(batches, [[images, labels + 1] for images, labels in expected])
    marks = [(batch.indices.tolist(), batch.pad) for batch in expected]
    assert [one[:2] for one in seen] == marks == [(b.indices.tolist(), b.pad) for b in batches]
    (thread,) = {one[2] for one in seen}
    assert (thread is threading.current_thread()) == (pool == "inline")
    assert loader._threaded == (pool != "processes")
    assert loader.stats().seconds["batch_transform"] > 0
    loader.close()
    assert pool == "inline" or eventually(lambda: not thread.is_alive())


def test_a_state_counts_the_delivered_batches_alone(dataset):
    loader = DataLoader(dataset, 4, True, num_workers=2, batch_transform=tuple)
    epoch = iter(loader)
    next(epoch), next(epoch)
    resumed = DataLoader(dataset, 4, True, num_workers=2, batch_transform=tuple)
    resumed.load_state_dict(loader.state_dict())
    assert same_batches(resumed, epoch)


@pytest.mark.parametrize(
    "make",
    [Pair, Holder, lambda x, y: {"x": x}, lambda x, y: UserDict(x=x), lambda x, y: (x, y)],
)
def test_what_it_returns_has_the_marks(dataset, make):
    options = {"last_batch": "pad", "ragged": "pad", "num_workers": 1}
    *_, last = DataLoader(dataset, 4, batch_transform=lambda batch: make(*batch), **options)
    assert isinstance(last, type(make(0, 0)))
    assert (last.indices.tolist(), last.pad) == ([20, 21, 0, 1], 2)
    assert last.sizes.tolist() == [[32, 32]] * 4


def test_a_result_without_room_for_marks(dataset):
    assert list(DataLoader(dataset, 11, batch_transform=len)) == [2, 2]
    assert list(DataLoader(dataset, 11, batch_transform=lambda batch: None)) == [None, None]
    with pytest.raises(ValueError, match="cannot mark its filler on a batch of type int"):
        list(DataLoader(dataset, 4, last_batch="pad", batch_transform=len))
    with pytest.raises(TypeError, match="batch_transform must be a function"):
        DataLoader(dataset, 4, batch_transform="bert")


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("kind", [KeyError, StopIteration, SystemExit])
def test_an_error_reaches_the_loop_in_its_batch(dataset, pool, kind):
    def fail(batch):
        if batch.indices[0] == 4:
            raise kind("mine")
        return batch

    with DataLoader(dataset, 4, batch_transform=fail, **POOLS[pool]) as loader:
        epoch = iter(loader)
        next(epoch)
        with pytest.raises(RuntimeError if kind is StopIteration else kind):
            next(epoch)
        assert checked_labels(epoch) == list(range(8, 22))


def test_a_stuck_function_is_a_timeout_and_holds_up_no_other_loader(dataset, monkeypatch):
    monkeypatch.setattr(batch_transform, "_LONGEST_WAIT", 0.05)
    gate = threading.Event()
    try:
        stuck = DataLoader(
            dataset, 4, num_workers=1, timeout=0.3, batch_transform=lambda _: gate.wait()
        )
        with pytest.raises(TimeoutError):
            next(iter(stuck))
        assert list(DataLoader(dataset, 11, num_workers=1, batch_transform=len)) == [2, 2]
    finally:
        gate.set()


def test_two_loaders_never_call_at_once(dataset):
    busy, overlap = threading.Lock(), threading.Event()

    def tokenize(batch):
        if not busy.acquire(blocking=False):
            overlap.set()
            return batch
        overlap.wait(0.005)
        busy.release()
        return batch

    loaders = [DataLoader(dataset, 2, num_workers=n, batch_transform=tokenize) for n in (2, 2, 0)]
    assert len(list(zip(*loaders))) == 11 and not overlap.is_set()


@pytest.mark.parametrize("auto_reload", [False, True])
def test_a_change_between_epochs_reaches_all_of_the_next(dataset, auto_reload):
    state = {"epoch": 0}
    options = {"num_workers": 2, "auto_reload": auto_reload}
    loader = DataLoader(dataset, 4, batch_transform=lambda _: np.array(state["epoch"]), **options)
    for state["epoch"] in range(3):
        assert list(loader) == [state["epoch"]] * 6
        threading.Event().wait(0.02)  # for any work that would run ahead


def test_a_subclass_that_applies_a_function_of_that_name_itself(dataset):
    class Own(DataLoader):
        def __iter__(self):
            return map(self.batch_transform, super().__iter__())

    loader = Own(dataset, 11)
    loader.batch_transform = len
    assert list(loader) == [2, 2]
    assert list(Own(dataset, 11, batch_transform=type)) == [type, type]
