import os
import pickle
from pathlib import Path

import pytest

import gluon_records
from gluon_records import transforms as T

from . import flags, signatures
from .case import missing
from .outputs import read_json

TOOLS = Path(__file__).parents[2] / "tools"


def need(*modules):
    if module := missing(modules):
        pytest.skip(f"could not import {module}")


@pytest.mark.parametrize("module", signatures.MODULES)
def test_every_name_and_argument_stays(module):
    need(module)
    entries, prefix = read_json(signatures.RECORDED).items(), f"{module}:"
    recorded = {name.removeprefix(prefix): one for name, one in entries if name.startswith(prefix)}
    assert recorded
    assert list(signatures.breaks(recorded, signatures.describe(module, inherited=True))) == []


@pytest.mark.parametrize("program", flags.PROGRAMS)
def test_every_flag_stays(program):
    need(*flags.PROGRAMS[program])
    entries = read_json(flags.RECORDED).items()
    recorded = {name: one for name, one in entries if name.startswith(f"{program} ")}
    assert recorded
    assert list(flags.breaks(recorded, flags.describe(program, TOOLS))) == []


@pytest.mark.parametrize(
    ("function", "allowed"),
    [
        (lambda a, b=1, c=2, *, d=3, e=4: 0, True),
        (lambda a, c=2, b=1, *, d=3: 0, False),
        (lambda a, b=2, *, d=3: 0, False),
        (lambda a, *, b=1, d=3: 0, False),
        (lambda a, b=1: 0, False),
        (lambda x, b=1, *, d=3: 0, False),
        (lambda a, b=1, *, d=3, e: 0, False),
    ],
)
def test_only_additions_to_a_signature_pass(function, allowed):
    old, new = (
        {"f": {"arguments": signatures.arguments(one)}}
        for one in (lambda a, b=1, *, d=3: 0, function)
    )
    assert any(signatures.breaks(old, new)) != allowed


def test_a_listed_default_passes():
    old, new = (
        {"f": {"arguments": signatures.arguments(one)}} for one in (lambda b=1: 0, lambda b=None: 0)
    )
    assert list(signatures.breaks(old, new, {"f(b)": "None"})) == []


def test_the_attributes_of_instances(folder):
    path, index = folder / "mixed.rec", folder / "mixed.idx"
    dataset = gluon_records.ImageRecordDataset(path)
    assert dataset.filename == path and gluon_records.RecordFileDataset(path).filename == path

    view = dataset.transform_first(T.Resize(8))
    for name in ("transform", "transform_first", "filter", "shard", "take", "sample"):
        own, expected = (signatures.arguments(getattr(one, name)) for one in (view, dataset))
        assert own == expected
    with gluon_records.DataLoader(view, 4, num_workers=1) as loader:
        assert all(isinstance(batch, list) for batch in loader)
        stats = loader.stats()
    assert (loader.dataset, loader.batch_size, loader.epoch, loader.skipped) == (view, 4, 1, [])
    assert (stats.images, stats.workers, stats.fused, stats.unfused) == (11, 1, ("Resize",), ())
    assert stats.seconds.keys() >= {"reading", "decoding", "transforms", "collation", "sampler"}
    assert stats.images_per_second > 0 and 0 <= stats.waiting <= 1
    assert stats.limit in [*stats.seconds, "training loop"]

    with gluon_records.recordio.MXIndexedRecordIO(index, path, "r") as reader:
        assert (reader.uri, reader.idx_path, reader.flag) == (str(path), str(index), "r")
        assert (reader.key_type, reader.writable, reader.is_open) == (int, False, True)
        assert reader.keys[:2] == [2, 5] and reader.idx[2] == 0

    with pytest.raises(gluon_records.RecordError) as raised:
        gluon_records.ImageRecordDataset(folder / "damaged.rec")[1]
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.path, error.key) == (str(folder / "damaged.rec"), 5) and error.offset > 0


def _process_id(samples):
    return os.getpid()


class _Sampler(list):
    started = False

    def __iter__(self):
        self.started = True
        return super().__iter__()


def test_the_torch_loaders_arguments():
    """The first release's signature did not show them. They stay, by name."""
    need("gluon_records.torch")
    from gluon_records.torch import DataLoader

    def loader(**changes):
        values = {
            **{"dataset": range(6), "batch_size": 2, "shuffle": False, "sampler": None},
            **{"last_batch": None, "batch_sampler": None, "batchify_fn": _process_id},
            **{"num_workers": 1, "pin_memory": False, "pin_device_id": 0, "prefetch": None},
            **{"thread_pool": None, "timeout": 120, "auto_reload": False, **changes},
        }
        return DataLoader(**values)

    for changes, here in [({}, False), ({"num_workers": 0}, True), ({"thread_pool": True}, True)]:
        with loader(**changes) as made:
            assert [pid == os.getpid() for pid in made] == [here] * 3
    for name, value in {"prefetch": 1.5, "timeout": -1}.items():
        with pytest.raises((TypeError, ValueError), match=name):
            loader(**{name: value})
    for early in (False, True):
        with loader(sampler=(sampler := _Sampler(range(6))), auto_reload=early):
            assert sampler.started == early
    assert list(DataLoader(range(5), 2, drop_last=True, collate_fn=sum)) == [1, 5]
