"""Large batches stay in their workers' files, and are the consumer's own all the same."""

import mmap
import multiprocessing
import os
import sys

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from ...support import checked_labels, in_fork, numbers_in

KEPT = []


def same(image):
    return image


def loader_of(rec, count, step=same, module=None, **options):
    """Its batches have 4.3 MB."""
    steps = T.Compose([T.Resize(300), T.ToTensor(), step])
    dataset = (module.ImageRecordDataset if module else ImageRecordDataset)(rec)
    kind = module.DataLoader if module else DataLoader
    return kind(dataset.take(count).transform_first(steps), 4, num_workers=1, **options)


def is_lent(array):
    while isinstance(array, (np.ndarray, memoryview)):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return isinstance(array, mmap.mmap)


def test_batches_are_lent_while_they_come_back_and_copied_once_many_are_kept(rec):
    with loader_of(rec, 48) as loader:
        assert all(is_lent(data) and data.flags.writeable for data, _ in loader)
        kept = list(loader)
        assert checked_labels(loader) == list(range(48))
    assert [is_lent(data) for data, _ in kept] == [True] * 5 + [False] * 7
    assert checked_labels(kept) == list(range(48))


def file_of(array):
    """The inode of the shared file that it lies in."""
    with open("/proc/self/maps") as maps:
        for line in maps:
            start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
            if start <= array.ctypes.data < end:
                return int(line.split()[4])


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
@pytest.mark.parametrize("start_method", ["fork", "spawn"], indirect=True)
def test_new_workers_use_the_same_memory_around_a_batch_that_is_kept(rec, start_method):
    files, workers = set(), set()
    with loader_of(rec, 12, shuffle=True) as loader:
        kept = next(iter(loader))
        for _ in range(8 if start_method == "fork" else 2):
            for number, (data, labels) in enumerate(loader):  # the last one is held at each start
                assert is_lent(data) and checked_labels([(data, labels), kept])
                files.add(file_of(data))
                if number == 0:
                    workers.add(frozenset(one.pid for one in multiprocessing.active_children()))
    assert files == {file_of(kept[0])} and len(workers) > 1


@pytest.mark.parametrize("program_forks", [False, True])
def test_what_earlier_epochs_have_left_makes_no_later_one_copy(rec, forking, program_forks):
    with loader_of(rec, 24) as loader:
        kept = list(loader)
        for _ in range(7):
            for data, labels in loader:
                assert is_lent(data) and checked_labels([(data, labels)])
            assert not program_forks or in_fork(lambda: True)
    assert checked_labels(kept) == list(range(24))


def test_a_worker_keeps_a_batch_that_it_inherits_and_its_parent_drops(rec, forking):
    held = []

    def check(image):
        assert not held or numbers_in(held[0]).tolist() == [0, 1, 2, 3]
        return image

    with loader_of(rec, 24, check) as loader:
        held.append(next(iter(loader))[0])
        batches = iter(loader)
        next(batches)
        assert is_lent(held.pop())
        assert checked_labels(batches) == list(range(4, 24))


def test_a_forked_child_does_not_write_to_its_parents_memory(rec, forking):
    with loader_of(rec, 8) as loader:
        assert checked_labels(loader) == list(range(8))
        go = multiprocessing.Event()
        child = multiprocessing.Process(
            target=lambda: go.wait(60) and [data.fill(0) for data, _ in loader]
        )
        child.start()
        kept = list(loader)
        go.set()
        child.join()
    assert child.exitcode == 0 and checked_labels(kept) == list(range(8))


@pytest.mark.parametrize("module", ["", ".torch", ".gluon"])
def test_a_view_keeps_its_batch_from_being_overwritten(rec, module):
    module = pytest.importorskip(f"gluon_records{module}", exc_type=ImportError)
    with loader_of(rec, 48, module=module) as loader:
        kept = [(x[1:2], y[1:2]) for number, (x, y) in enumerate(loader) if number % 4 == 0]
    assert checked_labels(kept) == [1, 17, 33]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_keeps_a_batch_that_its_parent_drops(rec):
    with loader_of(rec, 48) as loader:
        batches, (reader, writer) = iter(loader), os.pipe()
        data, _ = next(batches)
        if not (pid := os.fork()):
            os.read(reader, 1)
            os._exit(numbers_in(data).tolist() != [0, 1, 2, 3])
        try:
            assert is_lent(data)
            del data
            assert checked_labels(batches) == list(range(4, 48))
        finally:
            os.write(writer, b"1")
            os.close(writer), os.close(reader)
        assert os.waitpid(pid, 0)[1] == 0


def spoiling_earlier_inputs(image):
    for earlier in KEPT[: len(KEPT) // 4 * 4]:
        earlier[:] = 0
    KEPT.append(image)
    return image


@pytest.mark.parametrize("batchify_fn", [None, list])
def test_a_step_cannot_reach_a_delivered_batch_through_what_it_has_kept(rec, batchify_fn):
    with loader_of(rec, 16, spoiling_earlier_inputs, batchify_fn=batchify_fn) as loader:
        batches = [list(zip(*batch)) if batchify_fn else batch for batch in loader]
    assert checked_labels((np.stack(x), np.stack(y)) for x, y in batches) == list(range(16))


@pytest.mark.skipif(sys.platform != "linux", reason="counts in /proc")
def test_batches_of_closed_loaders_hold_few_descriptors(rec):
    kept, counts = [], []
    for _ in range(8):
        with loader_of(rec, 4) as loader:
            kept += loader
        counts.append(len(os.listdir("/proc/self/fd")))
    assert counts[-1] <= counts[4] and checked_labels(kept) == [0, 1, 2, 3] * 8
