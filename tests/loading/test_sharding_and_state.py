import json
import os
import shutil
from itertools import chain

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.base import cores
from gluon_records.loading.order import Dealing

from ..support import numbered_rec, same_batches
from .test_loader import AUGMENT, POOLS
from .test_order import numbers

lengths, sizes, worlds = st.integers(1, 40), st.integers(1, 6), st.integers(1, 4)
endings = st.sampled_from(["keep", "discard", "rollover", "pad"])


def job(length, size, world, last_batch, state=None):
    loaders = [
        DataLoader(numbers(length), size, True, last_batch=last_batch, shard=(rank, world))
        for rank in range(world)
    ]
    for loader in loaders if state else ():
        loader.load_state_dict(state)
    return loaders


def real(steps):
    """The samples of some steps in the global order, without the filler."""
    return [
        int(batch.indices[slot])
        for step in steps
        for slot in range(len(step[0].indices))
        for batch in step
        if slot < len(batch.indices) - batch.pad
    ]


def epoch_of(loaders):
    runs = [list(loader) for loader in loaders]
    assert len({tuple(len(batch.indices) for batch in run) for run in runs}) == 1
    return list(zip(*runs))


def stream(length, epochs):
    (loader,) = job(length, 5, 1, "keep")
    return [real(epoch_of([loader])) for _ in range(epochs)]


@given(lengths, sizes, worlds, endings)
def test_ranks_share_one_shuffle_in_equal_steps(length, size, world, last_batch):
    loaders, orders, delivered = job(length, size, world, last_batch), stream(length, 3), []
    for order in orders:
        promised, steps = len(loaders[-1]), epoch_of(loaders)
        assert len(steps) == promised
        filler, delivered = sum(b.pad for step in steps for b in step), delivered + real(steps)
        assert filler == {"keep": -length % world, "pad": -length % (size * world)}.get(
            last_batch, 0
        )
        if last_batch != "rollover":
            kept = length - length % (size * world) * (last_batch == "discard")
            assert real(steps) == order[:kept]
    if last_batch == "rollover":
        assert (
            delivered == np.concatenate(orders)[: 3 * length - 3 * length % (size * world)].tolist()
        )


@given(
    lengths,
    sizes,
    worlds,
    endings,
    st.sampled_from([Dealing.FILLER_LAST, Dealing.BLOCKS]),
    st.booleans(),
)
def test_the_dealings_for_accelerate_put_all_filler_last(
    length, size, world, last_batch, dealing, uneven
):
    plain = [loader._order for loader in job(length, size, world, last_batch)]
    orders = [one._replace(dealing=dealing, leaves_out_filler=uneven) for one in plain]
    shares = [list(order.tasks(1)) for order in orders]
    assert list(map(len, shares)) == [order.steps(1) for order in orders]

    def samples(tasks):
        pairs = (zip(one.seeds[: len(one.seeds) - one.pad], one.indices) for one in tasks)
        return sorted(chain(*pairs))

    assert samples(chain(*shares)) == samples(chain(*(order.tasks(1) for order in plain)))
    if shares[0] and not uneven:
        last = [share[-1] for share in shares]
        is_real = [
            slot < len(one.seeds) - one.pad for one in last for slot in range(len(one.seeds))
        ]
        kept = orders[0].remainder(1, None) or len(is_real)
        assert is_real == [True] * kept + [False] * (len(is_real) - kept)


@settings(max_examples=200)
@given(
    lengths,
    st.lists(st.tuples(sizes, worlds, st.integers(0, 12)), min_size=2, max_size=4),
    st.sampled_from(["keep", "rollover", "pad"]),
)
def test_nothing_is_lost_or_repeated_when_the_job_changes_size(length, lives, last_batch):
    state, delivered = None, []
    for size, world, count in lives:
        loaders, steps = job(length, size, world, last_batch, state), []
        while len(steps) < count:
            iterators = list(map(iter, loaders))
            while len(steps) < count and None not in (step := [next(i, None) for i in iterators]):
                steps.append(step)
        delivered += real(steps)
        (state,) = map(json.loads, {json.dumps(loader.state_dict()) for loader in loaders})
    expected = np.concatenate(stream(length, len(delivered) // length + 1))
    assert delivered == expected[: len(delivered)].tolist()


@pytest.mark.parametrize("last_batch", ["keep", "discard", "rollover"])
@pytest.mark.parametrize("stop", [0, 2, "last batch", "after the loop"])
@pytest.mark.parametrize("pool", POOLS[::2], ids=str)
def test_a_resumed_run_has_the_very_same_batches(rec, last_batch, stop, pool):
    def loader(**options):
        dataset = ImageRecordDataset(rec).transform(AUGMENT)
        return DataLoader(dataset, 30, True, last_batch=last_batch, **options)

    first = loader()
    list(first)
    batches = iter(first)
    for _ in range(stop if isinstance(stop, int) else len(first) + (stop == "after the loop")):
        next(batches, None)
    state = json.dumps(first.state_dict())
    expected = [*batches, *first, *first]
    second = loader(auto_reload=True, **pool)
    second.load_state_dict(json.loads(state))
    assert len(state) < 250 and second.state_dict() == json.loads(state)
    resumed = []
    for epoch in range(second.epoch, 4):
        second.epoch = epoch
        resumed += second
    assert same_batches(resumed, expected)


def test_what_is_skipped_is_not_decoded(rec):
    seen = []
    dataset = ImageRecordDataset(rec).transform(lambda x, y: seen.append(y) or (x, y))
    loader = DataLoader(dataset, 10, num_workers=0)
    loader.load_state_dict({**loader.state_dict(), "position": 90})
    assert len(list(loader)) == 1 and seen == list(range(90, 100))


def test_a_state_fits_a_copy_of_its_dataset_and_no_other(rec, tmp_path):
    state = DataLoader(ImageRecordDataset(rec), 8).state_dict()
    shutil.copy(rec, tmp_path / "copy.rec")
    dataset = ImageRecordDataset(tmp_path / "copy.rec")
    DataLoader(dataset, 8).load_state_dict(state)
    other = ImageRecordDataset(numbered_rec(tmp_path / "b.rec", 100, first=1))
    with pytest.raises(ValueError, match=r"state has .*numbered\.rec.*\n.*loader has .*b\.rec"):
        DataLoader(other, 8).load_state_dict(state)
    for loader in (DataLoader(dataset.sample(range(99, -1, -1)), 8), DataLoader(dataset, 8, True)):
        with pytest.raises(ValueError, match="another loader's"):
            loader.load_state_dict(state)
    for broken, message in [
        ({"version": 3}, "upgrade"),
        ({"seed": None}, "damaged"),
        ({"position": 101}, "damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            DataLoader(dataset, 8).load_state_dict({**state, **broken})


def test_a_stored_state_of_version_1_keeps_its_meaning():
    dataset = {"name": "list", "samples": 8, "checksum": 0}
    loader = DataLoader(numbers(8), 8, True)
    loader.load_state_dict(
        {"version": 1, "dataset": dataset, "shuffle": True, "seed": 0, "epoch": 0, "position": 3}
    )
    assert real(epoch_of([loader])) == stream(8, 1)[0][3:]


def test_a_sampler_is_refused_where_it_cannot_be_right():
    with pytest.raises(ValueError, match="shard needs one order"):
        DataLoader(numbers(4), 2, sampler=range(4), shard=(0, 2))
    with pytest.raises(ValueError, match="has no state"):
        DataLoader(numbers(4), 2, sampler=range(4)).state_dict()
    for shard in [(2, 2), 1, "yes"]:
        with pytest.raises(ValueError, match="shard"):
            DataLoader(numbers(4), 2, shard=shard)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("", [0, 1, 2, 3, 4, 5]),
        ("RANK=1 WORLD_SIZE=3 SLURM_PROCID=0 SLURM_NTASKS=2", [1, 4]),
        ("HOROVOD_RANK=1 HOROVOD_SIZE=3", [1, 4]),
        ("OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=3", [1, 4]),
        ("PMI_RANK=1 PMI_SIZE=3", [1, 4]),
        (
            "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=3 SLURM_NTASKS=6",
            [1, 4],
        ),
        ("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=3", [0, 1, 2, 3, 4, 5]),
        ("SLURM_JOB_ID=7 SLURM_STEP_ID=4294967290 SLURM_PROCID=0 SLURM_NTASKS=3", [*range(6)]),
        ("DMLC_NUM_WORKER=2", None),
        ("DMLC_NUM_WORKER=2 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", None),
    ],
)
def test_the_launchers_settings(monkeypatch, variables, expected):
    monkeypatch.setattr(os, "environ", dict(pair.split("=") for pair in variables.split()))
    if expected is None:
        with pytest.raises(ValueError, match=r"kv\.rank"):
            DataLoader(numbers(6), 6, shard="auto")
    else:
        assert next(iter(DataLoader(numbers(6), 6, shard="auto"))).indices.tolist() == expected


def test_shard_auto_finds_a_rank_that_comes_later_and_never_guesses(monkeypatch):
    monkeypatch.setattr(os, "environ", {"LOCAL_RANK": "1", "WORLD_SIZE": "3"})
    loader = DataLoader(numbers(6), 1, shard="auto")
    with pytest.raises(ValueError, match="no rank"):
        iter(loader)
    os.environ["RANK"] = "1"
    assert len(loader) == 2 and [batch.indices[0] for batch in loader] == [1, 4]


@pytest.mark.parametrize(
    ("own", "launcher", "quota", "workers"),
    [(64, 64, np.inf, 16), (16, 64, np.inf, 16), (64, 64, 8, 2), (2, 2, np.inf, 1)],
)
def test_local_ranks_divide_the_cores(monkeypatch, rec, own, launcher, quota, workers):
    monkeypatch.setenv("SLURM_STEP_TASKS_PER_NODE", "4(x2),3")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(launcher if pid else own))
    monkeypatch.setattr(cores, "container_quota", lambda root: quota)
    assert DataLoader(ImageRecordDataset(rec).transform(T.ToTensor()), 8).stats().workers == workers


@pytest.mark.parametrize("workers", [0, 1])
def test_a_batch_that_failed_does_not_count_as_delivered(workers):
    loader = DataLoader([*numbers(5), (np.zeros(2),)], 2, num_workers=workers)
    with pytest.raises(ValueError, match="cannot be in one batch"):
        list(loader)
    assert loader.state_dict()["position"] == 4


@pytest.mark.parametrize("rank", [0, 1])
def test_filler_that_cannot_be_marked_fails_at_once_on_every_rank(rank):
    with pytest.raises(ValueError, match="with shard"):
        next(iter(DataLoader(np.eye(9), 2, shard=(rank, 2))))


def test_ranks_with_a_sampler_each_draw_differently(rec):
    dataset = ImageRecordDataset(rec).sample([0] * 8).transform(AUGMENT)
    runs = [
        [(data,) for data, _ in DataLoader(dataset, 4, sampler=range(r, 8, 2), seed=0)]
        for r in (0, 1)
    ]
    assert not same_batches(*runs)
