"""Changes to the user's dataset and steps between epochs, and `persistent_workers`."""

import collections
import functools
import importlib
import multiprocessing
import os
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from ..support import as_numpy, eventually

GAIN = 1


class Square:
    size = 32

    def __call__(self, image):
        return T.Resize(self.size)(image)


class Table:
    """Each sample is what `read` makes of `held`, and the process that made it."""

    def __init__(self, held=None, read=lambda held: 0):
        self.held, self.read, self.length = held, read, 4

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return int(self.read(self.held)), os.getpid()


def epoch(loader):
    """The distinct values, and the distinct processes."""
    return [set(np.concatenate(column).tolist()) for column in zip(*loader)]


def sizes(loader, step):
    found = []
    for step.size in (32, 48, 64):
        found.append({as_numpy(data).shape[1] for data, _ in loader})
    return found


def test_progressive_resizing_with_every_start_method(rec, start_method):
    step = Square()
    dataset = ImageRecordDataset(rec).take(8).transform_first(T.Compose([step]))
    assert sizes(DataLoader(dataset, 2, num_workers=1), step) == [{32}, {48}, {64}]


@pytest.mark.parametrize("name", ["gluon_records", "gluon_records.gluon", "gluon_records.torch"])
@pytest.mark.parametrize(
    ("persistent", "expected"), [(None, [32, 48, 64]), (False, [32, 48, 64]), (True, [32] * 3)]
)
def test_the_three_settings_in_the_three_modules(rec, forking, name, persistent, expected):
    module, step = pytest.importorskip(name, exc_type=ImportError), Square()
    dataset = module.ImageRecordDataset(rec).take(8).transform_first(step)
    loader = module.DataLoader(dataset, 2, num_workers=2, persistent_workers=persistent)
    assert sizes(loader, step) == [{size} for size in expected]


@pytest.mark.parametrize("once", [False, True], ids=["own order", "sampler"])
def test_with_auto_reload_a_change_reaches_all_of_an_epoch_on_threads(rec, once):
    step, draws = Square(), []

    class Sampler:
        def __iter__(self):
            draws.append(1)
            return iter(range(8))

    dataset = ImageRecordDataset(rec).take(8).transform_first(step)
    options = {"sampler": Sampler() if once else None, "thread_pool": True, "auto_reload": True}
    loader = DataLoader(dataset, 2, num_workers=2, **options)
    for step.size in (32, 48, 64):
        batches = iter(loader)
        assert [data.shape[1] for data, _ in batches] == [step.size] * 4
        threading.Event().wait(0.1)  # for the workers to run ahead
    assert len(draws) == 4 * once


def test_persistent_threads_run_custom_code_ahead_with_auto_reload():
    calls = []
    options = {"thread_pool": True, "auto_reload": True, "persistent_workers": True}
    with DataLoader(Table(read=lambda _: calls.append(1) or 0), 2, num_workers=1, **options):
        assert eventually(lambda: len(calls) == 4)


class Slotted:
    __slots__ = ("value",)

    def __init__(self):
        self.value = 1


class Unpicklable:
    def __init__(self):
        self.value, self.lock, self.itself = 1, threading.Lock(), self

    def __getstate__(self):
        raise AssertionError("this might have closed a handle")


def closure():
    value = 1

    def change(_):
        nonlocal value
        value = 2

    return lambda: value, lambda held: held(), change


def class_attribute():
    kind = type("Settings", (), {"value": 1, "__module__": __name__})
    return kind(), lambda held: held.value, lambda held: setattr(kind, "value", 2)


def item(held, key=0):
    return held, lambda held: held[key], lambda held: held.__setitem__(key, 2)


def attribute(held):
    return held, lambda held: held.value, lambda held: setattr(held, "value", 2)


CHANGES = {
    "list": lambda: item([1]),
    "deque": lambda: item(collections.deque([1])),
    "ordered dict": lambda: item(collections.OrderedDict(a=1), "a"),
    "array": lambda: item(np.ones(10**5), 77_777),
    "array of objects": lambda: item(np.ones(3, object), 1),
    "one element of a large array": lambda: item(np.ones(10**7, "u1"), 77_777),
    "environment": lambda: (
        None,
        lambda _: os.environ["GAIN"],
        lambda _: os.environ.update(GAIN="2"),
    ),
    "global by its name": lambda: (
        None,
        lambda _: sys.modules[__name__].__dict__["GAIN"],
        lambda _: globals().update(GAIN=2),
    ),
    "settings module": lambda: (
        sys.modules[__name__],
        lambda held: held.GAIN,
        lambda held: setattr(held, "GAIN", 2),
    ),
    "tensor": lambda: item(pytest.importorskip("torch").ones(9), 5),
    "slots": lambda: attribute(Slotted()),
    "unpicklable": lambda: attribute(Unpicklable()),
    "closure": closure,
    "class attribute": class_attribute,
    "partial": lambda: (
        functools.partial(dict, a=1),
        lambda held: held()["a"],
        lambda held: held.keywords.update(a=2),
    ),
    "global": lambda: (None, lambda _: GAIN, lambda _: globals().update(GAIN=2)),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_any_change_reaches_the_next_epoch(forking, monkeypatch, kind):
    monkeypatch.setitem(globals(), "GAIN", 1)
    monkeypatch.setenv("GAIN", "1")
    held, read, change = CHANGES[kind]()
    loader = DataLoader(Table(held, read), 2, num_workers=1)
    assert epoch(loader)[0] == {1}
    change(held)
    assert epoch(loader)[0] == {2}


def test_a_setting_in_another_module_of_the_users(tmp_path, forking, monkeypatch):
    (tmp_path / "my_config.py").write_text("VALUE = 1")
    (tmp_path / "my_data.py").write_text("import my_config\nread = lambda _: my_config.VALUE")
    monkeypatch.syspath_prepend(tmp_path)
    loader = DataLoader(Table(read=importlib.import_module("my_data").read), 2, num_workers=1)
    for sys.modules["my_config"].VALUE in (1, 2):
        assert epoch(loader)[0] == {sys.modules["my_config"].VALUE}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"auto_reload": True},
        {"persistent_workers": True},
        {"auto_reload": True, "thread_pool": True},
    ],
    ids=str,
)
def test_a_dataset_that_grows(forking, options):
    numbers = [0]
    loader = DataLoader(numbers, 2, num_workers=1, **options)
    for length in (4, 9, 3):
        numbers[:] = range(length)
        assert np.concatenate(list(loader)).tolist() == numbers


@pytest.mark.parametrize("options", [{"persistent_workers": True}, {"auto_reload": True}], ids=str)
def test_workers_that_are_kept(options):
    loader = DataLoader(Table(), 2, num_workers=1, **options)
    assert epoch(loader) == epoch(loader)


@pytest.mark.parametrize(
    "options", [{}, {"persistent_workers": False, "auto_reload": True}], ids=str
)
def test_workers_that_do_not_persist_end_with_their_epoch(forking, options):
    loader = DataLoader(Table(), 2, num_workers=1, **options)
    (first,), (second,) = epoch(loader)[1], epoch(loader)[1]
    assert first != second and not psutil.pid_exists(second)
    previewed = [next(iter(loader)) and batch.indices.tolist() for batch in loader]
    assert previewed == [[0, 1], [2, 3]]
    with pytest.raises(ValueError, match="persistent_workers"):
        DataLoader(Table(), 2, persistent_workers="yes")


def test_workers_end_with_an_iterator_that_is_dropped_and_with_close(forking):
    loader = DataLoader(Table(), 1, num_workers=1)
    assert not psutil.pid_exists(int(next(iter(loader))[1][0]))
    iterators = [iter(loader), iter(loader)]
    pids = [int(next(batches)[1][0]) for batches in iterators]
    assert all(map(psutil.pid_exists, pids))
    loader.close()
    assert not any(map(psutil.pid_exists, pids))
    assert [len(list(batches)) for batches in iterators] == [3, 3]


def test_an_older_iterator_keeps_its_workers_as_in_pytorch(forking):
    table = Table([1], lambda held: held[0])
    loader = DataLoader(table, 1, num_workers=1, prefetch=1)
    older = iter(loader)
    (value,), (pid,) = next(older)
    table.held[0] = 2
    assert epoch(loader)[0] == {2}
    assert epoch(older) == [{value}, {pid}]


def test_an_iterator_that_waits_in_another_thread_outlasts_a_whole_epoch(forking):
    waits, may_go_on = multiprocessing.Event(), multiprocessing.Event()

    def read(is_older):
        if is_older:
            waits.set()
            may_go_on.wait(60)
        return is_older

    table, found = Table(True, read), []
    loader = DataLoader(table, 2, num_workers=1)
    thread = threading.Thread(target=lambda: found.append(epoch(loader)[0]))
    thread.start()
    assert waits.wait(60)
    table.held = False
    assert epoch(loader)[0] == {0}
    may_go_on.set()
    thread.join()
    assert found == [{1}]


def test_a_worker_finishes_its_batch_and_its_messages_before_it_ends(forking):
    lock, messages = multiprocessing.Lock(), multiprocessing.Queue()

    def read(_):
        with lock:
            time.sleep(0.02)
        messages.put(1)
        return 0

    loader = DataLoader(Table(read=read), 1, num_workers=1)
    for _ in range(3):
        list(loader)
    assert [messages.get(timeout=10) for _ in range(12)] == [1] * 12
    batches = iter(loader)
    next(batches)
    time.sleep(0.01)  # for the worker to take the lock again
    del batches
    assert lock.acquire(block=False)
