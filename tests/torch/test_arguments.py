"""The arguments and attributes of PyTorch's loader."""

import inspect
import os
import pickle
import time
import weakref
from pathlib import Path

import pytest

from ..support import (
    checked_labels,
)
from .test_adapter import ours, stock, torch


def test_it_has_the_attributes_that_trainers_read(rec):
    dataset = ours.ImageRecordDataset(rec)
    loader = ours.DataLoader(dataset, 8, True, drop_last=True, num_workers=1)
    assert isinstance(loader, stock.DataLoader) and isinstance(loader.sampler, stock.RandomSampler)
    theirs = stock.DataLoader(dataset, 8, True, drop_last=True, num_workers=1)
    assert [name for name in vars(theirs) if name[0] != "_" and not hasattr(loader, name)] == []
    assert (len(loader.sampler), len(loader.batch_sampler), loader.drop_last) == (100, 12, True)
    assert list(loader.batch_sampler) == [batch.indices.tolist() for batch in loader]
    assert len(ours.DataLoader(dataset)) == 100
    alive, loader = weakref.ref(loader), None
    assert alive() is None  # no cycle keeps its workers


def test_positional_arguments_are_in_pytorchs_order():
    def positional(kind):
        parameters = inspect.signature(kind.__init__).parameters.values()
        return [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]

    assert positional(ours.DataLoader) == positional(stock.DataLoader)
    for arguments in [
        (2, False, None, None, 0, sum, False, True),
        (1, False, None, [[4, 1]], 0, sum),
    ]:
        expected = list(stock.DataLoader(range(5), *arguments))
        assert list(ours.DataLoader(range(5), *arguments)) == expected
    with pytest.raises(TypeError, match="Write last_batch='pad'"):
        ours.DataLoader(range(5), 2, False, None, "pad")


def test_a_subclass_keeps_the_names_that_it_uses():
    class Mine(ours.DataLoader):
        def __init__(self):
            self.sampler = self.batch_sampler = self.device = "before"
            super().__init__(range(4), 2)
            self.batch_size, self.note = 2, "after"

        def mix(self):
            return "method"

    mine = Mine()
    assert (mine.sampler, mine.batch_sampler, mine.device) == ("before",) * 3
    assert (mine.note, mine.mix()) == ("after", "method")
    assert [batch.tolist() for batch in mine] == [[0, 1], [2, 3]]


@pytest.mark.parametrize("options", [{"shuffle": True}, {"sampler": [3, 1, 2]}], ids=str)
def test_a_pickled_loader_still_hears_its_sampler(options):
    loader = ours.DataLoader(range(9), 2, **options)
    copied = pickle.loads(pickle.dumps(loader))
    copied.batch_sampler.sampler.set_epoch(4)
    assert (loader.epoch, copied.epoch) == (0, 4) and len(list(copied)) == len(loader)


class Marked(stock.Dataset):
    mark = -1

    def __len__(self):
        return 8

    def __getitem__(self, index):
        info = stock.get_worker_info()
        return info.id, info.num_workers, self.mark, os.getpid(), info.seed


def mark(number):
    info = stock.get_worker_info()
    assert torch.initial_seed() == info.seed
    info.dataset.mark = 10 + number


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_are_started_as_pytorchs_are(context):
    options = {"worker_init_fn": mark, "multiprocessing_context": context, "timeout": 0}
    with ours.DataLoader(Marked(), 1, num_workers=2, **options) as loader:
        rows = {tuple(map(int, batch[:3])) for batch in loader}
        assert rows == {(0, 2, 10), (1, 2, 11)}
        assert loader.multiprocessing_context.get_start_method() == context
        batches = iter(loader)
        next(batches)
        assert {one.method for one in batches._prefetcher.executor._workers} == {context}
    assert stock.get_worker_info() is None


@pytest.mark.parametrize("persistent", [True, False])
def test_persistent_workers(persistent, forking):
    loader = ours.DataLoader(Marked(), 8, num_workers=1, persistent_workers=persistent)
    (first,), (second,) = loader, loader
    assert [torch.equal(first[item], second[item]) for item in (3, 4)] == [persistent] * 2


def test_worker_init_fn_brings_processes_even_for_built_in_steps(rec, tmp_path, forking):
    dataset, note = ours.ImageRecordDataset(rec), lambda number: (tmp_path / str(number)).touch()
    assert (
        len(checked_labels(ours.DataLoader(dataset, 9, num_workers=2, worker_init_fn=note))) == 100
    )
    assert sorted(os.listdir(tmp_path)) == ["0", "1"]
    with pytest.raises(ValueError, match="Leave out thread_pool"):
        ours.DataLoader(dataset, 9, thread_pool=True, worker_init_fn=note)
    with pytest.raises(ZeroDivisionError):
        list(ours.DataLoader(dataset, 9, worker_init_fn=lambda number: 1 / 0))


def test_prefetch_factor_counts_batches_for_each_worker():
    asked = []
    sampler = (asked.append(index) or index for index in range(100))
    options = {"num_workers": 2, "thread_pool": True, "prefetch_factor": 5}
    next(iter(ours.DataLoader(range(100), 1, sampler=sampler, **options)))
    assert len(asked) == 11


@pytest.mark.parametrize(
    "options",
    [
        {"prefetch_factor": 0},
        {"prefetch_factor": 2, "prefetch": 3},
        {"multiprocessing_context": "frok"},
        {"timeout": -1},
    ],
    ids=str,
)
def test_bad_arguments(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ours.DataLoader(range(4), 2, num_workers=1, **options)


class Gated:
    def __init__(self, gate):
        self.gate = Path(gate)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        while index == 1 and not self.gate.exists():
            time.sleep(0.01)
        return index


@pytest.mark.parametrize("threads", [True, False])
def test_batches_may_overtake_a_slow_one_and_the_state_loses_none(tmp_path, threads, forking):
    options = {"num_workers": 2, "thread_pool": threads, "in_order": False, "timeout": 20}
    loader = ours.DataLoader(Gated(tmp_path / "open"), 1, **options)
    batches = iter(loader)
    assert sorted(int(next(batches)) for _ in range(7)) == [0, 2, 3, 4, 5, 6, 7]
    assert loader.state_dict()["position"] == 1
    (tmp_path / "open").touch()
    assert int(next(batches)) == 1 and loader.state_dict()["position"] == 8
