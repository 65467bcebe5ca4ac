"""A sampler whose order is settled when its epoch begins is planned in large pieces."""

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.engine.route import Route

from ..support import checked_labels, pretend_cores, same_batches

COUNT = 5000  # more than one piece


@pytest.fixture
def data():
    return pytest.importorskip("torch.utils.data")


@pytest.fixture
def dataset(rec):
    return ImageRecordDataset(rec).sample(np.arange(COUNT) % 100).transform_first(T.RandomCrop(4))


@pytest.fixture
def groups(monkeypatch):
    """The number of batches in each group that is read, on two cores."""
    pretend_cores(monkeypatch, 2)
    sizes, read = [], Route.read

    def reading(route, tasks, *arguments):
        sizes.append(len(tasks))
        return read(route, tasks, *arguments)

    monkeypatch.setattr(Route, "read", reading)
    return sizes


def check_planned_in_pieces(dataset, sampler, seed_it, groups):
    seed_it()
    batches = list(DataLoader(dataset, 48, sampler=sampler, seed=0))
    assert max(groups) > 1
    seed_it()
    groups.clear()
    assert same_batches(batches, DataLoader(dataset, 48, sampler=list(sampler), seed=0))
    assert max(groups) == 1


@pytest.mark.parametrize("kind", ["distributed", "sequential", "random", "weighted"])
def test_pytorchs_samplers_give_the_batches_of_their_lists(data, dataset, groups, kind):
    sampler = {
        "distributed": data.DistributedSampler(dataset, 1, 0),
        "sequential": data.SequentialSampler(dataset),
        "random": data.RandomSampler(dataset),
        "weighted": data.WeightedRandomSampler(np.ones(COUNT), COUNT),
    }[kind]
    torch = pytest.importorskip("torch")
    check_planned_in_pieces(dataset, sampler, lambda: torch.manual_seed(0), groups)


@pytest.mark.parametrize("kind", ["RandomSampler", "SequentialSampler"])
def test_gluons_samplers_give_the_batches_of_their_lists(mx, dataset, groups, kind):
    sampler = getattr(mx.gluon.data, kind)(COUNT)
    check_planned_in_pieces(dataset, sampler, lambda: np.random.seed(0), groups)


@pytest.mark.parametrize("taken", [3, 90])
def test_a_distributed_sampler_resumes_inside_a_piece(data, dataset, taken):
    def make():
        return DataLoader(dataset, 48, sampler=data.DistributedSampler(dataset, 1, 0), seed=0)

    loader, resumed = make(), make()
    loader.set_epoch(2)
    batches = iter(loader)
    for _ in range(taken):
        next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert same_batches(resumed, batches)


def test_a_subclass_with_its_own_iteration_is_asked_only_for_the_batches_under_way(data, dataset):
    class Counting(data.DistributedSampler):
        def __iter__(self):
            for count, index in enumerate(super().__iter__(), 1):
                self.given = count
                yield index

    sampler = Counting(dataset, 1, 0)
    batches = iter(DataLoader(dataset, 10, sampler=sampler, num_workers=2))
    for _ in range(20):
        next(batches)
    assert sampler.given == (20 + 3) * 10


def test_a_samplers_own_generator_is_not_drawn_from_early(data, dataset):
    generator = pytest.importorskip("torch").Generator()
    sampler = data.RandomSampler(dataset, generator=generator)
    batches = iter(DataLoader(dataset, 50, sampler=sampler, num_workers=2))
    next(batches)
    state = generator.get_state()
    for _ in range(80):
        next(batches)
    assert generator.get_state().equal(state)


def test_an_epoch_that_is_left_rolls_nothing_over(rec):
    dataset = ImageRecordDataset(rec)
    loader = DataLoader(dataset, 3, sampler=range(100), last_batch="rollover", num_workers=2)
    for _ in zip(range(20), loader):
        pass
    assert checked_labels(loader) == [*range(99)]


def test_a_bad_position_in_a_piece_is_raised_after_the_batches_before_it(rec):
    batches = iter(DataLoader(ImageRecordDataset(rec), 10, sampler=range(105)))
    assert checked_labels(next(batches) for _ in range(10)) == [*range(100)]
    with pytest.raises(IndexError, match="index 100 is outside"):
        next(batches)
