"""With the real Lightning and Accelerate, in one process and in two on loopback."""

import json
import os
import pickle
import subprocess
import sys
from collections import OrderedDict, namedtuple
from itertools import chain
from pathlib import Path

import pytest

from gluon_records import transforms as T

from ..support import ROOT, numbered_rec, offsets_of, overwrite, run_script, same_batches
from .test_adapter import LOOPBACK, TORCHRUN, ours, stock, torch

pytest.importorskip("lightning")
pytest.importorskip("accelerate")
from . import lightning_runs as runs
from .accelerate_runs import CONFIGURATIONS, ORDERS

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
BY_STEPS = {"max_steps": 9, "max_epochs": -1}


def on_two_ranks(script, rec, folder):
    command = [sys.executable, *TORCHRUN, Path(__file__).with_name(script), rec, folder]
    settings = {**LOOPBACK, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, capture_output=True, text=True, env=settings, cwd=folder)
    assert done.returncode == 0, done.stderr[-6000:]
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.fixture(scope="module")
def lightning_ranks(rec, tmp_path_factory):
    return on_two_ranks("lightning_runs.py", rec, tmp_path_factory.mktemp("lightning"))


@pytest.fixture(scope="module")
def accelerate_ranks(rec, tmp_path_factory):
    folder = tmp_path_factory.mktemp("accelerate")
    damaged = numbered_rec(folder / "damaged.rec", 16)
    overwrite(damaged, offsets_of(damaged)[3] + 32, bytes(40))
    return on_two_ranks("accelerate_runs.py", rec, folder)


def by_epoch(seen):
    return [[s for at, batch in seen if at == epoch for s in batch] for epoch in range(runs.EPOCHS)]


def labels_of(samples):
    return [label for label, _ in samples]


def check_disjoint_and_fresh(ranks):
    """`ranks` has each rank's samples in each epoch."""
    epochs = [first + second for first, second in zip(*ranks)]
    assert all(sorted(labels_of(epoch)) == list(range(24)) for epoch in epochs)
    assert labels_of(epochs[0]) != labels_of(epochs[1])
    assert sum(sample in epochs[0] for sample in epochs[1]) < 8  # brightness has few outcomes


@pytest.mark.parametrize("name", ["made in the hook", "made before", "shard"])
def test_lightning_gives_each_rank_its_share(lightning_ranks, name):
    check_disjoint_and_fresh([by_epoch(rank[name][0]) for rank in lightning_ranks])
    predicted = [s for rank in lightning_ranks for batch in rank["predicted"][name] for s in batch]
    assert sorted(labels_of(predicted)) == list(range(24))


def test_lightning_resumes_on_two_ranks(lightning_ranks):
    for rank in lightning_ranks:
        for name in ("made in the hook", "made before", "shard", "ClassBalanced", "estimating"):
            whole, resumed = rank[name]
            assert len(whole) == 9 and all(rest == whole[step:] for step, rest in resumed), name


def test_lightning_keeps_our_options_and_samplers(lightning_ranks):
    for rank in lightning_ranks:
        assert rank["mix"] == [24, ["RandomBrightness", "ToTensor"]]
        for _, batch in rank["ClassBalanced"][0]:
            a, b, c, d = (label % 6 for label in labels_of(batch))
            assert a == b != c == d
    assert lightning_ranks[0]["ClassBalanced"][0] != lightning_ranks[1]["ClassBalanced"][0]


def test_a_sharded_loader_keeps_its_batches(lightning_ranks, accelerate_ranks, rec):
    for rank in range(2):
        loader = ours.DataLoader(runs.augmented(rec), 4, True, shard=(rank, 2))
        alone = [[s for batch in loader for s in runs.noted(batch)] for _ in range(3)]
        assert by_epoch(lightning_ranks[rank]["shard"][0]) == alone
        assert list(chain(*lightning_ranks[rank]["predicted"]["shard"])) == alone[0]
        assert accelerate_ranks[rank]["shard"] == alone[:2]


@pytest.mark.parametrize(
    "name", ["shuffle", "BlockShuffle", "RandomSampler", "shard", "DistributedSampler"]
)
def test_accelerate_gives_each_rank_its_share(accelerate_ranks, name):
    check_disjoint_and_fresh([rank[name] for rank in accelerate_ranks])


@pytest.mark.parametrize("name", ["shuffle", "BlockShuffle", "shard"])
def test_accelerates_epoch_number_decides_the_order(accelerate_ranks, name):
    for rank in accelerate_ranks:
        assert labels_of(rank[f"{name}, epoch 1"]) == labels_of(rank[name][1])


def test_prepare_keeps_our_options_and_our_fused_steps(accelerate_ranks, rec):
    first, second = (rank["options"] for rank in accelerate_ranks)
    for found in (first, second):
        assert (found["warnings"], found["mix"], found["device"]) == ([], [4, 24], "meta")
        assert (found["fused"], found["rollover"]) == (["RandomBrightness", "ToTensor"], [4, 8])
    assert max(first["skipped"], second["skipped"]) == 1
    alone = list(map(runs.noted, ours.DataLoader(runs.augmented(rec), 4, True, seed=7)))
    assert [first["seed"], second["seed"]] == [list(chain(*alone[rank::2])) for rank in range(2)]


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
@pytest.mark.parametrize("order", ORDERS)
def test_a_prepared_loader_behaves_as_the_stock_one(accelerate_ranks, configuration, order):
    real = []
    for rank in accelerate_ranks:
        theirs, own = rank["compared"][f"{configuration}, {order}"]
        # Accelerate's dispatcher cuts the last step up in another way.
        names = ["length", "steps", "gathered"] + ["batches"] * (configuration != "dispatched")
        assert {name: own[name] for name in names} == {name: theirs[name] for name in names}
        real += own["real"]
    assert order == "drop_last" or sorted(real) == sorted([*range(21)] * 2)


def test_a_prepared_loader_needs_no_marks_on_its_batches(accelerate_ranks):
    for rank in accelerate_ranks:
        theirs, own = rank["compared"]["bare tensors"]
        assert own == theirs


@pytest.mark.parametrize("last_batch", ["keep", "pad"])
def test_accelerate_knows_where_a_sharded_epoch_ends(accelerate_ranks, last_batch):
    for rank in accelerate_ranks:
        theirs, own = (
            rank["compared"]["default, sequential"][0],
            rank["compared"][f"shard, {last_batch}"],
        )
        assert own["steps"] == theirs["steps"] == [False, True, True] * 2
        assert sorted(own["gathered"]) == sorted(theirs["gathered"]) == sorted([*range(21)] * 2)


@pytest.mark.parametrize("name", ["shuffle", "shard", "sampler"])
def test_accelerate_resumes_as_the_unbroken_run(accelerate_ranks, name):
    for rank in accelerate_ranks:
        whole, loaded, skipped = rank["resumed"][name]
        assert len(whole) == 36 and loaded == skipped == whole[16:]


def test_prepare_leaves_the_given_loader_and_stock_loaders_as_they_are():
    from accelerate import Accelerator, skip_first_batches

    accelerator, loader = Accelerator(cpu=True), ours.DataLoader(range(6), 2)
    prepared, theirs = accelerator.prepare(loader, stock.DataLoader(range(6), 2))
    assert isinstance(prepared, ours.DataLoader) and accelerator.prepare(prepared) is prepared
    assert len(list(prepared)) == 3 and (prepared.epoch, loader.epoch) == (1, 0)
    assert len(list(pickle.loads(pickle.dumps(prepared)))) == 3
    for one in (theirs, stock.DataLoader(range(6), batch_sampler=[[0], [2, 3], [4, 5]])):
        assert not isinstance(one, ours.DataLoader)
        assert torch.cat(list(skip_first_batches(one, 1))).tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("when", "options", "steps"),
    [
        ({"every_n_train_steps": 1}, {}, [2, 3, 4, 6]),
        ({"every_n_train_steps": 1}, BY_STEPS, [3, 4]),
        ({"every_n_train_steps": 1}, {"estimates": True}, [2, 3, 4]),
        ({"every_n_train_steps": 1}, {"estimates": True, "max_steps": 9}, [3, 4]),
        ({"save_on_train_epoch_end": True}, {"estimates": True}, [3]),
        ({"every_n_train_steps": 1}, {"reload_dataloaders_every_n_epochs": 1}, [3, 4]),
        ({"save_on_train_epoch_end": True}, {}, [3, 6]),
        ({"save_on_train_epoch_end": True}, BY_STEPS, [3, 6]),
        ({"save_on_train_epoch_end": True}, {**BY_STEPS, "limit_val_batches": 0}, [3, 6]),
        ({"save_on_train_epoch_end": False}, {}, [3, 6]),
        ({"save_on_train_epoch_end": False}, {"val_check_interval": 1}, [3, 4]),
    ],
    ids=str,
)
def test_lightning_resumes_as_the_unbroken_run(rec, tmp_path, when, options, steps):
    def make():
        return ours.DataLoader(runs.augmented(rec, 14), 4, True, seed=2, drop_last=True)

    whole, resumed = runs.fit_and_resume(make, tmp_path, steps, when, **options)
    loader = make()
    assert whole == [[epoch, runs.noted(batch)] for epoch in range(3) for batch in loader]
    assert resumed == [[step, whole[step:]] for step in steps]


@pytest.mark.parametrize("estimates", [False, True])
def test_lightning_resumes_between_epochs_with_the_seed_that_was_drawn(rec, tmp_path, estimates):
    def make():
        return ours.DataLoader(runs.augmented(rec, 12), 4, True)

    when = {"save_on_train_epoch_end": True}
    whole, resumed = runs.fit_and_resume(make, tmp_path, [3], when, estimates=estimates)
    assert resumed == [[3, whole[3:]]]
    other = runs.fit(lambda: ours.DataLoader(runs.augmented(rec, 8), 4), tmp_path / "step=3.ckpt")
    assert [epoch for epoch, _ in other] == [1, 1, 2, 2]


Pair = namedtuple("Pair", ["image", "label"])


@pytest.mark.parametrize("precision", ["32-true", "64-true"])
@pytest.mark.parametrize(
    "kind", [list, tuple, dict, OrderedDict, Pair], ids=lambda one: one.__name__
)
def test_a_batch_reaches_validation_step_with_its_marks(rec, kind, precision):
    def collate(samples):
        pair = Pair(*stock.default_collate(samples))
        return pair if kind is Pair else kind(pair._asdict() if issubclass(kind, dict) else pair)

    options = {"last_batch": "pad", "collate_fn": collate, "num_workers": 0}
    loader = ours.DataLoader(runs.augmented(rec, 5), 3, **options)
    runs.trainer(precision=precision).validate(model := runs.Validating(lambda: loader))
    assert model.seen == [[[0, 1, 2], 0], [[3, 4, 0], 1]]
    copied = pickle.loads(pickle.dumps(list(loader)[1]))
    assert isinstance(copied, kind) and (len(copied), copied.pad) == (2, 1)


def test_the_marks_pass_through_distributed_data_parallel(lightning_ranks):
    found = [rank["validated"] for rank in lightning_ranks]
    assert found == [[[[0, 2], 0], [[4, 6], 0]], [[[1, 3], 0], [[5, 0], 1]]]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.parametrize("strategy", ["ddp_fork", "ddp"])
def test_a_loader_finds_ranks_that_lightning_starts_later(rec, tmp_path, strategy, monkeypatch):
    source = """
        import json, sys
        from pathlib import Path
        from tests.torch.lightning_runs import DataLoader, Model, augmented, trainer

        class Noting(Model):
            def on_train_end(self):
                Path(f"{self.global_rank}.json").write_text(json.dumps(self.seen))

        loader = DataLoader(augmented(sys.argv[1]), 4, True, shard="auto")
        assert len(loader) == 6
        trainer(devices=2, strategy=sys.argv[2]).fit(Noting(lambda: loader))
    """
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    run_script(tmp_path, source, rec, strategy, cwd=tmp_path)
    check_disjoint_and_fresh(
        [by_epoch(json.loads((tmp_path / f"{rank}.json").read_text())) for rank in range(2)]
    )


def test_lightnings_seeding_of_workers_costs_no_threads(rec, monkeypatch):
    monkeypatch.setenv("PL_SEED_WORKERS", "1")
    loader = ours.DataLoader(runs.augmented(rec), 4, num_workers=1)
    assert len(runs.fit(lambda: loader, max_epochs=1)) == 6
    assert loader.worker_init_fn is not None and loader._threaded


@pytest.mark.parametrize("own_sampler", [False, True])
def test_lightning_goes_on_in_stages_of_max_steps(rec, tmp_path, own_sampler):
    def make():
        dataset = runs.augmented(rec, 12)
        sampler = stock.DistributedSampler(dataset, 1, 0) if own_sampler else None
        return ours.DataLoader(dataset, 4, not own_sampler, sampler, seed=2)

    seen, checkpoint = [], None
    for steps in (3, 4, 6, 9):
        saver = runs.ModelCheckpoint(tmp_path, "{step}", save_on_train_epoch_end=True)
        seen += runs.fit(make, checkpoint, callbacks=[saver], **BY_STEPS | {"max_steps": steps})
        checkpoint = tmp_path / f"step={steps}.ckpt"
    assert seen == runs.fit(make)


def test_a_loader_that_lightning_cycles_never_repeats_a_pass(rec, tmp_path, monkeypatch):
    def short():
        return ours.DataLoader(runs.augmented(rec, 8), 4, True, seed=2)

    def make():
        return [ours.DataLoader(range(6), seed=0), short()]

    noted, loader = runs.noted, short()
    monkeypatch.setattr(runs, "noted", lambda both: noted(both[1]))
    whole, resumed = runs.fit_and_resume(make, tmp_path, [3, 6, 10], {"every_n_train_steps": 1})
    assert [batch for _, batch in whole] == [noted(batch) for _ in range(9) for batch in loader]
    assert all(rest == whole[step:] for step, rest in resumed)


def test_fabric_goes_on_from_a_loaded_state(rec):
    def make():
        loader = ours.DataLoader(runs.augmented(rec, 12), 4, True, seed=2)
        return loader, runs.lightning.Fabric(accelerator="cpu").setup_dataloaders(loader)

    loader, wrapped = make()
    steps = [(runs.noted(batch), loader.state_dict()) for _ in range(3) for batch in wrapped]
    for done in (4, 6):
        loader, wrapped = make()
        loader.load_state_dict(steps[done - 1][1])
        rest = [runs.noted(batch) for _ in range(loader.epoch, 3) for batch in wrapped]
        assert rest == [batch for batch, _ in steps[done:]]


def test_accelerate_skips_batches_of_the_epoch_that_the_loader_is_in(rec):
    from accelerate import skip_first_batches

    def make():
        return ours.DataLoader(runs.augmented(rec), 4, True, shard=(1, 2), mix=T.Mixup(24))

    loader, unbroken = make(), make()
    for choose in (list, lambda one: one.set_epoch(5)):
        choose(loader)
        choose(unbroken)
        rest = skip_first_batches(loader, 1)
        assert len(rest) == 2 and same_batches(list(rest), list(unbroken)[1:])
        assert same_batches(list(loader), list(unbroken))


def test_lightning_takes_checkpoints_with_any_sampler(rec, tmp_path):
    def make():
        return ours.DataLoader(runs.augmented(rec), 4, sampler=stock.RandomSampler(range(12)))

    whole, resumed = runs.fit_and_resume(make, tmp_path, [4], {"every_n_train_steps": 1})
    assert [labels_of(batch) for _, batch in resumed[0][1][:2]] == [
        labels_of(batch) for _, batch in whole[4:6]
    ]
    assert [epoch for epoch, _ in resumed[0][1]] == [1, 1, 2, 2, 2]


def test_lightning_predicts_the_loaders_own_batches_and_knows_their_positions(rec):
    from lightning.pytorch.callbacks import BasePredictionWriter

    class Writer(BasePredictionWriter):
        def write_on_batch_end(self, trainer, module, prediction, indices, *rest):
            written.append((list(indices), labels_of(prediction)))

    def make():
        return ours.DataLoader(runs.augmented(rec, 10), 4, True, seed=3)

    made, written = make(), []
    for maker in (make, lambda: made):
        trainer = runs.trainer(callbacks=[Writer()], enable_checkpointing=False)
        assert trainer.predict(runs.Model(maker)) == list(map(runs.noted, make()))
    assert len(written) == 6 and all(indices == labels for indices, labels in written)


def test_lightning_can_overfit_a_sharded_loader(rec):
    seen = runs.fit(
        lambda: ours.DataLoader(runs.augmented(rec), 4, True, shard=(1, 2)), overfit_batches=1
    )
    assert [labels_of(batch) for _, batch in seen] == [[1, 3, 5, 7]] * 3
