"""PyTorch's generators, and resuming with its DistributedSampler."""

import json

import numpy as np
import pytest

from gluon_records import transforms as T

from ..support import same_batches
from .test_adapter import ours, stock, torch

STEPS = T.Compose([T.RandomResizedCrop(16), T.ToTensor()])


@pytest.mark.parametrize("kind", [stock.DataLoader, ours.DataLoader], ids=["stock", "ours"])
def test_pytorchs_generator_alone_decides_the_order(kind):
    def orders(numpy_seed, torch_seed):
        np.random.seed(numpy_seed)
        torch.manual_seed(torch_seed)
        return [next(iter(kind(range(50), 50, True))).tolist() for _ in range(2)]

    first, second = orders(0, 1)
    assert first != second
    assert orders(5, 1) == [first, second] != orders(0, 2)
    assert np.random.randint(2**31) == np.random.RandomState(0).randint(2**31)


def test_the_arguments_come_before_pytorchs_generator():
    def seed(**options):
        return ours.DataLoader(range(9), 3, True, **options).state_dict()["seed"]

    def generator():
        return torch.Generator().manual_seed(1)

    state = torch.get_rng_state()
    assert seed(shard=(0, 2)) == 0
    assert seed(generator=generator(), shard=(0, 2)) == seed(generator=generator()) != 0
    assert seed(generator=generator(), seed=7) == 7
    assert torch.equal(state, torch.get_rng_state())


def sharded(dataset, rank=1, ranks=2, size=4):
    sampler = stock.DistributedSampler(dataset, ranks, rank)
    return ours.DataLoader(dataset, size, sampler=sampler, seed=rank)


@pytest.mark.parametrize("step", [14, 25])
@pytest.mark.parametrize("told", ["loader", "sampler"])
def test_resuming_with_a_distributed_sampler(rec, told, step):
    def run(loader, first):
        for epoch in range(first, 3):
            (loader if told == "loader" else loader.sampler).set_epoch(epoch)
            yield from ((batch, json.dumps(loader.state_dict())) for batch in loader)

    dataset = ours.ImageRecordDataset(rec).transform_first(STEPS)
    batches, states = zip(*run(sharded(dataset), 0))
    # After an epoch's last batch, a script may restore either epoch number.
    for first in (1, 2) if step == 25 else (1,):
        resumed = sharded(dataset)
        resumed.load_state_dict(json.loads(states[step]))
        assert same_batches([batch for batch, _ in run(resumed, first)], batches[step + 1 :])


def test_a_distributed_samplers_state_suits_another_number_of_ranks():
    seen = []
    for rank in range(2):
        loader = sharded(range(24), rank, 2, 3)
        loader.sampler.set_epoch(5)
        seen += next(batches := iter(loader)).tolist() + next(batches).tolist()
    for rank in range(3):
        resumed = sharded(range(24), rank, 3, 2)
        resumed.load_state_dict(loader.state_dict())
        seen += torch.cat(list(resumed)).tolist()
    assert sorted(seen) == list(range(24))


def test_a_state_of_one_process_loads_under_a_trainers_sampler_only_between_epochs():
    alone = ours.DataLoader(range(24), 4, True)
    next(iter(alone))
    resumed = sharded(range(24), size=2)
    with pytest.raises(ValueError, match=r"(?s)would miss some samples.*shard='auto'"):
        resumed.load_state_dict(alone.state_dict())
    resumed.load_state_dict({**alone.state_dict(), "position": 0})
    assert len(list(resumed)) == 6
    with pytest.raises(ValueError, match="another loader's"):
        sharded(range(25)).load_state_dict(alone.state_dict())
