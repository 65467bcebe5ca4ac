"""Assigning to a loader's attribute takes effect by the next epoch, or is an error."""

from __future__ import annotations

import importlib
import inspect
import multiprocessing
import os
import threading
from contextlib import nullcontext
from typing import Any, Callable, NamedTuple

import pytest

from gluon_records import RecordError
from gluon_records import transforms as T

from ..support import as_numpy, numbered_rec, offsets_of, overwrite

MODULES = ["gluon_records", "gluon_records.gluon", "gluon_records.torch"]
TORCH = MODULES[2:]
THREADS = {"num_workers": 1, "thread_pool": True}
PROCESSES = {"num_workers": 1, "thread_pool": False}
prepared = []  # what `prepare` has noted in this process


def prepare(number):
    prepared.append(number)


def place(samples):
    """As a `batchify_fn`, it says where a batch was made."""
    process = multiprocessing.current_process()
    is_callers = threading.current_thread() is threading.main_thread()
    kind = "process" if multiprocessing.parent_process() else "caller" if is_callers else "thread"
    return {"kind": kind, "pid": process.pid, "class": type(process).__name__, "notes": prepared}


def batches(loader):
    return [[as_numpy(part).tolist() for part in batch] for batch in loader]


def made_in(key):
    return lambda loader: next(iter(loader))[key]


def keeps_workers(loader):
    return len({batch["pid"] for _ in range(2) for batch in loader}) == 1


def outcome(loader):
    try:
        return len(list(loader))
    except (RecordError, TimeoutError, ValueError, RuntimeError) as error:
        return type(error), str(error).partition("\n")[0]


class Counted:
    """A sampler that counts what it has been asked for."""

    asked = 0

    def __iter__(self):
        for self.asked in range(1, 13):
            yield self.asked - 1


def asked_ahead(loader):
    next(iter(loader))
    return loader.sampler.asked


def asked_after_the_epoch(loader):
    list(loader)
    return loader.sampler.asked


def waits(loader):
    """What comes of a batch that takes longer than a short timeout."""
    gate, seconds = threading.Event(), 60 if loader.timeout < 1 else 0.1
    loader.batchify_fn = lambda samples: gate.wait(seconds)
    try:
        return outcome(loader)
    finally:
        gate.set()


def overtakes(loader):
    """Whether a later batch comes while the first is stuck."""
    gate, seconds = threading.Event(), 0.1 if loader.in_order else 60
    loader.batchify_fn = lambda samples: bool(samples[0][1]) or (gate.wait(seconds) and False)
    try:
        return next(iter(loader))
    finally:
        gate.set()


def pinning(loader):
    """Without a GPU, the request can be seen only where it is made."""
    list(loader)
    return pins[-1], getattr(loader._destination, "pin_for", None)


pins = []


@pytest.fixture
def noting_pins(module, monkeypatch):
    kind = type(module.DataLoader._framework)
    real = kind.destination

    def destination(self, device, pin_device, decodes):
        pins.append(pin_device)
        return real(self, "cpu" if pin_device is not None else device, None, decodes)

    monkeypatch.setattr(kind, "destination", destination)


def generator():
    import torch

    return torch.Generator().manual_seed(4)


class Row(NamedTuple):
    """`observe` gives the same after the assignment as on a loader that was made with `value`."""

    value: Any
    observe: Callable[[Any], Any] | None = None  # None: the assignment is an error
    options: Any = ()  # the loader's other arguments
    modules: Any = MODULES
    damaged: bool = False


def fresh(value):
    return value() if value in (Counted, generator) else value


LOCATED = {"batchify_fn": place}
SAMPLED = {"sampler": Counted, **THREADS}
TABLE = {
    "dataset": Row(range(3)),
    "batch_size": Row(3),
    "shuffle": Row(True),
    "sampler": Row([1, 0]),
    "batch_sampler": Row([[1, 0]]),
    "last_batch": Row("pad"),
    "drop_last": Row(True, modules=TORCH),
    "shard": Row((0, 2)),
    "skipped": Row([]),
    "epoch": Row(3, batches, {"shuffle": True, "seed": 0}),
    "seed": Row(5, batches, {"shuffle": True, "seed": 0}),
    "generator": Row(generator, batches, {"shuffle": True}, TORCH),
    "batchify_fn": Row(len, list, THREADS),
    "collate_fn": Row(len, list, {**PROCESSES, "persistent_workers": True}, TORCH),
    "batch_transform": Row(len, list, THREADS),
    "mix": Row(T.Mixup(12), batches, {"seed": 0}),
    "ragged": Row("list", lambda loader: type(next(iter(loader))[0]), THREADS),
    "pad_multiple": Row(20, lambda loader: next(iter(loader))[0].shape, {"ragged": "pad"}),
    "on_error": Row("skip", outcome, damaged=True),
    "max_skipped": Row(0, outcome, {"on_error": "skip"}, damaged=True),
    "num_workers": Row(1, made_in("kind"), {"num_workers": 0, **LOCATED}),
    "thread_pool": Row(True, made_in("kind"), {**PROCESSES, **LOCATED}),
    "persistent_workers": Row(
        True, keeps_workers, {"persistent_workers": False, **PROCESSES, **LOCATED}
    ),
    "worker_init_fn": Row(prepare, made_in("notes"), {**PROCESSES, **LOCATED}, TORCH),
    "multiprocessing_context": Row("spawn", made_in("class"), {**PROCESSES, **LOCATED}, TORCH),
    "prefetch": Row(1, asked_ahead, SAMPLED),
    "prefetch_factor": Row(1, asked_ahead, SAMPLED, TORCH),
    "auto_reload": Row(True, asked_after_the_epoch, SAMPLED),
    "timeout": Row(0.01, waits, {"batch_size": 12, **THREADS}),
    "in_order": Row(False, overtakes, {**THREADS, "num_workers": 2}, TORCH),
    "device": Row("meta", lambda loader: next(iter(loader))[0].device.type, modules=TORCH),
    "pin_memory": Row(True, pinning),
    "pin_device_id": Row(1, pinning, {"pin_memory": True}),
    "pin_memory_device": Row("cuda:1", pinning, {"pin_memory": True}, TORCH),
}


@pytest.fixture(params=MODULES)
def module(request):
    if request.param.endswith("gluon"):
        request.getfixturevalue("mx")
    elif request.param.endswith("torch"):
        pytest.importorskip("torch")
    return importlib.import_module(request.param)


def loader_of(module, path, **options):
    dataset = module.ImageRecordDataset(path).take(12).transform_first(T.ToTensor())
    arguments = {"batch_size": 2, "num_workers": 0, **options}
    return module.DataLoader(dataset, **{name: fresh(one) for name, one in arguments.items()})


def test_the_table_has_every_public_attribute_and_argument(module, rec):
    loader = loader_of(module, rec)
    names = {name for name in dir(loader) if not inspect.ismethod(getattr(loader, name))}
    names.update(inspect.signature(module.DataLoader).parameters)
    assert {name for name in names if not name.startswith("_")} - TABLE.keys() == set()


@pytest.mark.parametrize(
    ("module", "name"),
    [(module, name) for name, row in TABLE.items() for module in row.modules],
    indirect=["module"],
)
def test_an_assignment_takes_effect_or_is_an_error(module, name, rec, tmp_path, request):
    row, options = TABLE[name], dict(TABLE[name].options)
    if row.observe is pinning:
        request.getfixturevalue("noting_pins")
    if hasattr(os, "fork"):
        request.getfixturevalue("forking")
    elif name == "multiprocessing_context":
        row = row._replace(value=None)
        options[name] = "spawn"
    if row.damaged:
        rec = numbered_rec(tmp_path / "damaged.rec", 12)
        overwrite(rec, offsets_of(rec)[3] + 32, bytes(40))

    with loader_of(module, rec, **options) as loader:
        if row.observe is None:
            with pytest.raises((AttributeError, ValueError), match=f"{name}|can't set"):
                setattr(loader, name, row.value)
            assert len(batches(loader)) == 6
            return
        before = row.observe(loader)
        loader.epoch = 0
        setattr(loader, name, fresh(row.value))
        after = row.observe(loader)

    given = {} if name == "epoch" else {name: row.value}
    with loader_of(module, rec, **options | given) as reference:
        for _ in range(row.value if name == "epoch" else 0):
            list(reference)
        assert after == row.observe(reference)
    assert after != before or row.value is None


def test_a_device_that_the_framework_lacks_is_an_error_when_it_is_assigned_too(module, rec):
    loader = loader_of(module, rec)
    loader.device = "nowhere"
    for _ in range(2):
        with pytest.raises(ValueError, match="device"):
            iter(loader)
    loader.device = None
    assert len(list(loader)) == 6


@pytest.mark.parametrize("pool", [{}, THREADS, {**THREADS, "auto_reload": True}], ids=str)
@pytest.mark.parametrize("order", [{}, {"sampler": range(12)}], ids=["ours", "a sampler"])
def test_an_open_loop_ends_as_it_began(module, rec, pool, order):
    loader = loader_of(module, rec, batchify_fn=len, **pool, **order)
    rest = iter(loader)
    next(rest)
    loader.collate_fn = lambda samples: -len(samples)
    assert [list(rest), list(loader)] == [[2] * 5, [-2] * 6]


def test_a_new_seed_waits_for_the_end_of_a_resumed_epoch(module, rec):
    def make(seed):
        return loader_of(module, rec, shuffle=True, seed=seed)

    first, resumed, other = make(0), make(0), make(5)
    rest = iter(first)
    next(rest)
    resumed.load_state_dict(first.state_dict())
    resumed.seed, other.epoch = 5, 1
    assert batches(resumed) == batches(rest)
    assert resumed.state_dict() == other.state_dict() and batches(resumed) == batches(other)


@pytest.mark.parametrize("module", TORCH, indirect=True)
def test_we_refuse_only_what_pytorchs_loader_refuses(module):
    import torch

    stock = torch.utils.data.DataLoader(range(4), 2)
    for name in (name for name in vars(stock) if name in TABLE and name != "persistent_workers"):
        with pytest.raises(ValueError, match=name) if not TABLE[name].observe else nullcontext():
            setattr(stock, name, getattr(stock, name))


@pytest.mark.parametrize("module", TORCH, indirect=True)
@pytest.mark.parametrize("options", [{}, {"sampler": [6, 5, 4, 3, 2]}], ids=str)
@pytest.mark.parametrize("edit", [{"batch_size": 3}, {"drop_last": True}, {"sampler": [4, 0, 1]}])
def test_edits_to_the_batch_sampler_count_as_in_pytorch(module, options, edit):
    import torch

    results = []
    for kind in (torch.utils.data.DataLoader, module.DataLoader):
        loader = kind(range(7), 2, **options)
        list(loader)
        vars(loader.batch_sampler).update(edit)
        results.append((len(loader), [batch.tolist() for batch in loader]))
    assert results[0] == results[1]
