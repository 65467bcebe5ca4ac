"""What `worker_init_fn` does in a worker, and PyTorch's generators there."""

import random
from functools import partial

import numpy as np
import pytest

from gluon_records import transforms as T

from .test_adapter import ours, stock, torch


def rows(loader, epochs=1):
    return torch.cat([batch for _ in range(epochs) for batch in loader])


class Noise(stock.Dataset):
    def __init__(self):
        self.torchs, self.python = torch.Generator(), random.Random(0)
        self.numpys = np.random.default_rng(0)

    def __len__(self):
        return 12

    def __getitem__(self, index):
        held = self.python.random(), self.numpys.random()
        draw = partial(torch.rand, (), dtype=torch.float64)
        numbers = *held, draw(generator=self.torchs), random.random(), np.random.rand(), draw()
        return torch.tensor(numbers, dtype=torch.float64)


def seed_all(number):
    dataset = stock.get_worker_info().dataset
    dataset.python.seed(number)  # for the first worker, that is the state which it had
    dataset.numpys = np.random.default_rng(number)
    dataset.torchs.manual_seed(number)
    random.seed(10 + number)
    np.random.seed(10 + number)
    torch.manual_seed(10 + number)


def as_pytorch_advises(number):
    seed = torch.initial_seed() % 2**32
    np.random.seed(seed)
    random.seed(seed)


def do_nothing(number):
    pass


@pytest.mark.parametrize("start", [None, do_nothing, as_pytorch_advises])
def test_what_it_does_not_seed_on_purpose_follows_the_loaders_seed(forking, start):
    one, three = (
        rows(ours.DataLoader(Noise(), 2, num_workers=count, worker_init_fn=start, seed=0), 2)
        for count in (1, 3)
    )
    assert torch.equal(one, three) and len(one.unique()) == one.numel()


def test_a_spawned_worker_seeds_pytorchs_generator_too():
    options = {"num_workers": 1, "multiprocessing_context": "spawn"}
    numbers = rows(ours.DataLoader(Noise(), 2, **options), 2)
    assert len(numbers.unique()) == numbers.numel()


def test_what_it_seeds_draws_as_in_the_stock_loader(forking):
    options = {"batch_size": 2, "num_workers": 2, "worker_init_fn": seed_all}
    expected = rows(stock.DataLoader(Noise(), **options), 2)
    assert torch.equal(rows(ours.DataLoader(Noise(), **options), 2), expected)


def filled(value, image):
    return torch.full((2,), value)


def assign_transform(number):
    stock.get_worker_info().dataset.dataset.transform = partial(filled, number)


def assign_indices(number):
    subset = stock.get_worker_info().dataset
    subset.indices = [index + 10 * (number + 1) for index in subset.indices]


def assign_both(number):
    assign_transform(number)
    assign_indices(number)


@pytest.mark.parametrize(
    ("method", "start"),
    [("fork", assign_transform), ("fork", assign_indices), ("spawn", assign_both)],
)
def test_what_it_assigns_takes_effect_in_its_worker(rec, method, start):
    dataset = ours.ImageRecordDataset(rec)
    dataset.transform = partial(filled, -1)
    options = {"batch_size": 2, "num_workers": 2, "worker_init_fn": start}
    subset = stock.Subset(dataset, list(range(8)))
    found = ours.DataLoader(subset, multiprocessing_context=method, **options)
    batches = [[part.tolist() for part in batch] for batch in found]
    assert batches[0] != [[[-1, -1]] * 2, [0, 1]]
    reference = stock.DataLoader(subset, multiprocessing_context=method, **options)
    assert batches == [[part.tolist() for part in batch] for batch in reference]


def test_a_built_in_step_that_it_changes_takes_effect_in_its_worker(rec, forking):
    def resize(number):
        step.size = 8 + number

    step = T.Resize(20)
    dataset = ours.ImageRecordDataset(rec).take(4).transform_first(step)
    loader = ours.DataLoader(dataset, 1, num_workers=2, worker_init_fn=resize)
    assert [images.shape[1] for images, _ in loader] == [8, 9, 8, 9]
