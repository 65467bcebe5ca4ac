import zlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records import DataLoader
from gluon_records.base.rng import digest
from gluon_records.loading.order import Shuffle

lengths, batch_sizes = st.integers(0, 40), st.integers(1, 12)


def numbers(length):
    return [(number,) for number in range(length)]


def epoch_of(loader):
    promised = len(loader)
    batches = list(loader)
    assert len(batches) == promised
    assert all(batch[0].tolist() == batch.indices.tolist() for batch in batches)
    return batches


@given(lengths, batch_sizes, st.sampled_from(["keep", "discard", "rollover"]), st.booleans())
def test_last_batch_means_what_it_does_in_gluon(mx, length, size, last_batch, own_sampler):
    theirs = mx.gluon.data.BatchSampler(range(length), size, last_batch)
    sampler = range(length) if own_sampler else None
    ours = DataLoader(numbers(length), size, sampler=sampler, last_batch=last_batch)
    for _ in range(5):
        assert [batch.indices.tolist() for batch in epoch_of(ours)] == list(theirs)


@given(lengths, batch_sizes, st.sampled_from([{}, {"shuffle": True}, {"sampler": None}]))
def test_padding_fills_the_last_batch_and_is_counted(length, size, options):
    options = {"sampler": range(length)} if "sampler" in options else options
    batches = epoch_of(DataLoader(numbers(length), size, last_batch="pad", seed=0, **options))
    assert all(len(batch.indices) == size > batch.pad for batch in batches)
    real = [index for batch in batches for index in batch.indices[: size - batch.pad]]
    assert sorted(real) == list(range(length))


@given(st.integers(1, 40), batch_sizes, st.integers(0, 2**70))
def test_rollover_loses_nothing_and_any_epoch_can_be_jumped_to(length, size, seed):
    def loader(last_batch):
        return DataLoader(numbers(length), size, True, last_batch=last_batch, seed=seed)

    def run(loader, epochs):
        return [[i for batch in epoch_of(loader) for i in batch.indices] for _ in range(epochs)]

    rolled = run(loader("rollover"), size)
    assert np.concatenate(rolled).tolist() == np.concatenate(run(loader("keep"), size)).tolist()
    jumper = loader("rollover")
    jumper.epoch = size - 1
    assert run(jumper, 1) == rolled[-1:]


def test_batches_are_right_across_the_blocks_of_a_long_epoch():
    batches = epoch_of(DataLoader(numbers(10_001), 700, True, last_batch="pad", seed=0))
    assert [batch.pad for batch in batches] == [0] * 14 + [499]
    assert sorted(np.concatenate([b.indices for b in batches])[:10_001]) == list(range(10_001))


@pytest.mark.parametrize("length", [65_536, 65_537, 131_072, 300_007])
def test_a_long_shuffle_is_a_well_mixed_permutation(length):
    positions = np.arange(length)
    order, other = (Shuffle(length, digest(seed))[positions] for seed in (0, 1))
    assert np.array_equal(np.sort(order), positions)
    correlations = np.corrcoef([positions, order, np.roll(order, 1), other]) - np.eye(4)
    assert np.abs(correlations).max() < 0.02


@pytest.mark.parametrize(
    ("length", "checksum"),
    [(65_537, 1678440067), (1_280_000, 1814298187), (2**28, 332713532), (2**28 + 1, 3172062269)],
)
def test_a_long_shuffle_keeps_its_order_with_tables_and_without(length, checksum):
    last = Shuffle(length, digest(length))[np.arange(length - 4096, length)]
    assert zlib.crc32(last.astype("<i8").data) == checksum


def test_a_short_shuffle_favours_no_order():
    counts = Counter(tuple(Shuffle(4, digest(seed))[np.arange(4)]) for seed in range(4800))
    assert len(counts) == 24 and 150 < min(counts.values()) <= max(counts.values()) < 250


def test_no_seed_replays_anothers_epoch():
    loaders = [DataLoader(numbers(30), 30, True, seed=seed) for seed in range(4)]
    assert len({next(iter(one)).indices.tobytes() for one in loaders for _ in range(4)}) == 16


def test_a_seed_keeps_its_meaning():
    assert next(iter(DataLoader(numbers(8), 8, True, seed=0))).indices.tolist() == [
        2,
        4,
        5,
        0,
        6,
        3,
        1,
        7,
    ]


def test_the_epoch_counter():
    loader = DataLoader(numbers(4), 2)
    assert [loader.epoch for _ in range(2) for _ in loader] == [0, 0, 1, 1]
    assert loader.epoch == 2
    next(iter(loader))
    assert [loader.epoch for _ in loader] == [3, 3]
    loader.epoch = 9
    assert [loader.epoch for _ in loader] == [9, 9]


def test_the_users_samplers_are_followed_as_they_come():
    batches = DataLoader(numbers(9), batch_sampler=[[8, 8, 1], np.array([0])])
    assert [batch.indices.tolist() for batch in epoch_of(batches)] == [[8, 8, 1], [0]]
    (batch,) = DataLoader({"a": (1,), "b": (2,)}, 2, sampler="ba")
    assert batch[0].tolist() == [2, 1]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_samplers_error_comes_after_the_batches_before_it(workers):
    def sampler():
        yield from range(4)
        raise KeyError("from the sampler")

    batches = iter(DataLoader(numbers(9), 2, sampler=sampler(), num_workers=workers))
    assert [next(batches)[0].tolist() for _ in range(2)] == [[0, 1], [2, 3]]
    with pytest.raises(KeyError, match="from the sampler"):
        next(batches)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give batch_size"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"batch_size": 2, "last_batch": "drop"}, "last_batch must be"),
        ({"batch_size": 2, "shuffle": True, "sampler": [0]}, "leave out shuffle"),
        ({"batch_size": 2, "batch_sampler": [[0]]}, "leave out batch_size"),
        ({"batch_size": 2, "timeout": 0}, "timeout must be"),
        ({"batch_size": 2, "on_error": "ignore"}, "on_error must be"),
    ],
)
def test_bad_arguments_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        DataLoader(numbers(4), **options)
