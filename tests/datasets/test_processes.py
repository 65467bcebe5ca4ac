"""A dataset is right in every process and thread that it can get into."""

import multiprocessing
import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordFileDataset
from gluon_records import transforms as T

from ..support import checked_labels, in_fork, numbered_rec, numbers_in, write_payloads


def all_right(dataset):
    order = np.random.RandomState(os.getpid()).permutation(len(dataset))
    samples = [(index, *dataset[index]) for index in order]
    return bool(samples) and all(numbers_in(x) == y == index for index, x, y in samples)


def exit_with_verdict(dataset):
    sys.exit(0 if all(all_right(dataset) for _ in range(3)) else 1)


def test_processes_read_at_once_and_never_parse_the_index(tmp_path, start_method):
    path = numbered_rec(tmp_path / "a.rec", 100)
    dataset = ImageRecordDataset(path).transform_first(T.RandomFlipLeftRight())
    assert all_right(dataset)
    path.with_suffix(".idx").write_text("not an index any more")
    workers = [multiprocessing.Process(target=exit_with_verdict, args=(dataset,)) for _ in range(3)]
    for worker in workers:
        worker.start()
    assert all_right(dataset)
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]


def report_mapping(dataset, connection):
    address = dataset.keys.ctypes.data
    with open("/proc/self/maps") as maps:
        for line in maps:
            start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
            if start <= address < end:
                connection.send((line.split()[4], dataset[19_999], int(dataset.keys[-1])))


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_spawned_processes_map_the_very_same_index(tmp_path, method):
    dataset = RecordFileDataset(write_payloads(tmp_path / "a.rec", [b"x"] * 19_999 + [b"last"]))
    context = multiprocessing.get_context(method)
    ours, theirs = context.Pipe()
    worker = context.Process(target=report_mapping, args=(dataset, theirs))
    worker.start()
    worker.join()
    report_mapping(dataset, theirs)
    child, parent = ours.recv(), ours.recv()
    assert child == parent == (parent[0], b"last", 19_999)
    assert parent[0] != "0"  # the inode of what is mapped


def test_nested_forks(rec):
    dataset = ImageRecordDataset(rec)

    def generation(left):
        return all_right(dataset) and (not left or in_fork(lambda: generation(left - 1)))

    assert generation(3) and all_right(dataset)


def test_forks_while_other_threads_read(rec, executor):
    dataset, done = ImageRecordDataset(rec), threading.Event()

    def keep_reading():
        verdicts = [all_right(dataset)]
        while not done.is_set():
            verdicts.append(all_right(dataset))
        return all(verdicts)

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(keep_reading) for _ in range(3)]
        children = [in_fork(lambda: all_right(dataset)) for _ in range(8)]
        done.set()
    assert all(children) and all(reader.result() for reader in readers)


def test_a_pickle_is_small_and_outlives_a_chdir(tmp_path, monkeypatch, forking):
    numbered_rec(tmp_path / "a.rec", 1000)
    monkeypatch.chdir(tmp_path)
    dataset = ImageRecordDataset("a.rec")
    assert len(dataset.labels) == 1000
    monkeypatch.chdir("/")
    pickled = pickle.dumps(dataset)
    assert len(pickled) < 1500
    assert all_right(pickle.loads(pickled))
    assert checked_labels(DataLoader(dataset, 100, thread_pool=False)) == list(range(1000))
