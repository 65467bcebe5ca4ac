"""Resuming inside an epoch of the user's sampler gives the rest of that epoch, or an error."""

import json
import random
from itertools import islice

import numpy as np
import pytest

from gluon_records import DataLoader


class Shuffling:
    def __init__(self, shuffle):
        self.shuffle = shuffle

    def __len__(self):
        return 22

    def __iter__(self):
        self.shuffle(order := list(range(22)))
        return iter(order)


def listed(batches):
    return [batch.tolist() for batch in batches]


def interrupted(make, steps):
    """A loader that has loaded the state after that many steps, and the loader that saved it."""
    loader, resumed = make(), make()
    loader.set_epoch(0)
    list(loader)
    rest = iter(loader)
    list(islice(rest, steps))
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    return resumed, rest, loader


def torch_sampler(kind):
    torch = pytest.importorskip("torch")
    data = torch.utils.data
    return {
        "RandomSampler": data.RandomSampler(range(22)),
        "its own generator": data.RandomSampler(range(22), generator=torch.Generator()),
        "WeightedRandomSampler": data.WeightedRandomSampler([1] * 22, 22),
        "SequentialSampler": data.SequentialSampler(range(22)),
    }[kind]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pool", [{}, {"num_workers": 1, "thread_pool": True}], ids=str)
@pytest.mark.parametrize(
    "kind",
    [
        *("random", "numpy", "RandomSampler", "its own generator"),
        *("WeightedRandomSampler", "SequentialSampler"),
    ],
)
def test_a_random_sampler_repeats_its_epoch(kind, pool):
    def make():
        shuffle = {"random": random.shuffle, "numpy": np.random.shuffle}.get(kind)
        sampler = Shuffling(shuffle) if shuffle else torch_sampler(kind)
        return DataLoader(range(22), 4, sampler=sampler, **pool)

    resumed, rest, _ = interrupted(make, 2)
    expected, again = listed(rest), make()
    random.seed(1)
    np.random.seed(1)
    assert next(iter(resumed)).tolist() == expected[0]
    assert random.random() == random.Random(1).random()
    assert np.random.rand() == np.random.RandomState(1).rand()

    resumed.set_epoch(1)
    batches = iter(resumed)
    first = next(batches).tolist()
    again.load_state_dict(resumed.state_dict())
    assert [first, *listed(batches)] == expected and listed(again) == expected[1:]


def test_a_sampler_that_cannot_be_repeated_is_an_error_with_a_remedy():
    generator = random.Random(0)
    resumed, _, loader = interrupted(
        lambda: DataLoader(range(22), 4, sampler=Shuffling(generator.shuffle)), 2
    )
    with pytest.raises(ValueError, match="does not repeat the order"):
        list(resumed)
    resumed.load_state_dict({**loader.state_dict(), "position": 0})
    assert sorted(np.concatenate(list(resumed))) == list(range(22)) and resumed.epoch == 2


def test_another_ranks_draws_are_refused():
    resumed, _, loader = interrupted(
        lambda: DataLoader(range(22), 4, sampler=Shuffling(random.shuffle)), 2
    )
    state = loader.state_dict()
    state["draws"]["rank"] = 1
    with pytest.raises(ValueError, match="sampler of rank 1"):
        resumed.load_state_dict(state)


def test_a_stored_state_without_the_draws_still_loads():
    resumed, rest, loader = interrupted(lambda: DataLoader(range(22), 4, sampler=Shuffling(len)), 2)
    state = loader.state_dict()
    del state["draws"]
    with pytest.warns(UserWarning, match="does not record how the sampler began"):
        resumed.load_state_dict(state)
    assert listed(resumed) == listed(rest)


@pytest.mark.parametrize("steps", [0, 2, 6])
def test_samples_that_roll_over_are_not_lost(steps):
    def make():
        return DataLoader(range(23), 4, sampler=range(23), last_batch="rollover")

    resumed, rest, loader = interrupted(make, steps)
    expected = listed(rest) + listed(loader)
    assert [batch for _ in range(resumed.epoch, 3) for batch in listed(resumed)] == expected
