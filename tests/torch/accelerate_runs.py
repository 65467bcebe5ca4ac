"""Loads under Accelerate and with a DistributedSampler, as one of torchrun's ranks."""

import json
import sys
import warnings
import zlib
from pathlib import Path

import torch
from accelerate import Accelerator, DataLoaderConfiguration
from torch.utils import data

from gluon_records import transforms as T
from gluon_records.samplers import BlockShuffle
from gluon_records.torch import DataLoader, ImageRecordDataset

CONFIGURATIONS = {
    "default": {},
    "split": {"split_batches": True},
    "uneven": {"even_batches": False},
    "dispatched": {"dispatch_batches": True},
}
BACKWARDS = list(range(20, -1, -1))
ORDERS = {
    "sequential": {"batch_size": 4},
    "drop_last": {"batch_size": 4, "drop_last": True},
    "sampler": {"batch_size": 4, "sampler": BACKWARDS},
    "batch_sampler": {"batch_sampler": data.BatchSampler(BACKWARDS, 6, False)},
}


def epoch_of(loader):
    return [[int(y), zlib.crc32(x.numpy().tobytes())] for batch in loader for x, y in zip(*batch)]


def trained(accelerator, loader, gathers=True):
    """What a script sees of two epochs, in which gradients are accumulated."""
    seen = {"length": len(loader), "batches": [], "steps": [], "gathered": [], "real": []}
    for _ in range(2):
        for batch in loader:
            labels = batch if torch.is_tensor(batch) else batch[1]
            with accelerator.accumulate():
                seen["steps"].append(accelerator.sync_gradients)
            seen["batches"].append(labels.tolist())
            seen["real"] += labels[: len(labels) - getattr(batch, "pad", 0)].tolist()
            if gathers:
                seen["gathered"] += accelerator.gather_for_metrics(labels).tolist()
    return seen


def beside_the_stock_loader(dataset):
    runs = {}
    for name, configuration in CONFIGURATIONS.items():
        settings = DataLoaderConfiguration(**configuration)
        accelerator = Accelerator(
            cpu=True, gradient_accumulation_steps=2, dataloader_config=settings
        )
        for order, options in ORDERS.items():
            runs[f"{name}, {order}"] = [
                trained(
                    accelerator, accelerator.prepare(kind(dataset, **options)), name != "uneven"
                )
                for kind in (data.DataLoader, DataLoader)
            ]
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    runs["bare tensors"] = [
        trained(accelerator, accelerator.prepare(kind(range(21), 4)))
        for kind in (data.DataLoader, DataLoader)
    ]
    for last_batch in ("keep", "pad"):
        loader = DataLoader(dataset, 4, True, shard="auto", last_batch=last_batch)
        runs[f"shard, {last_batch}"] = trained(accelerator, accelerator.prepare(loader))
    return runs


def with_our_options(accelerator, dataset, damaged):
    def make(data=dataset, **options):
        return accelerator.prepare(DataLoader(data, 4, True, **options))

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mixed, skipping = make(mix=T.Mixup(24)), make(damaged, on_error="skip")
        labels = next(iter(mixed))[1]
        list(skipping)
    return {
        "warnings": [str(one.message) for one in caught],
        "mix": list(labels.shape),
        "fused": mixed.stats().fused,
        "skipped": len(skipping.skipped),
        "device": next(iter(make(device="meta")))[0].device.type,
        "seed": epoch_of(make(seed=7)),
        "rollover": [
            len(epoch_of(one)) for one in [make(dataset.take(12), last_batch="rollover")] * 2
        ],
    }


def resumed(dataset, folder, **options):
    """An unbroken run, and its rest after `load_state` and after `skip_first_batches`."""
    settings = DataLoaderConfiguration(use_stateful_dataloader=True)

    def make():
        accelerator = Accelerator(cpu=True, dataloader_config=settings)
        return accelerator, accelerator.prepare(DataLoader(dataset, 4, seed=3, **options))

    (accelerator, loader), whole = make(), []
    for step, batch in enumerate(batch for _ in range(3) for batch in loader):
        whole += epoch_of([batch])
        if step == 3:
            accelerator.save_state(folder)
            accelerator.wait_for_everyone()
    accelerator, loader = make()
    accelerator.load_state(folder)
    loaded = epoch_of(loader) + epoch_of(loader)
    accelerator, loader = make()
    loader.set_epoch(1)
    return whole, loaded, epoch_of(accelerator.skip_first_batches(loader, 1)) + epoch_of(loader)


def main(rec, folder):
    accelerator, runs = Accelerator(cpu=True), {}
    torch.manual_seed(accelerator.process_index)  # so each rank's loader has a seed of its own
    steps = T.Compose([T.RandomBrightness(0.5), T.ToTensor()])
    dataset = ImageRecordDataset(rec).take(24).transform_first(steps)
    for name, options in {
        "shuffle": {"shuffle": True},
        "BlockShuffle": {"sampler": BlockShuffle(8), "num_workers": 0},
        "RandomSampler": {"sampler": data.RandomSampler(dataset), "num_workers": 0},
        "shard": {"shuffle": True, "shard": "auto"},
    }.items():
        loader = accelerator.prepare(DataLoader(dataset, 4, **options))
        runs[name] = [epoch_of(loader), epoch_of(loader)]
        if name != "RandomSampler":
            loader.set_epoch(1)
            runs[f"{name}, epoch 1"] = epoch_of(loader)

    sampler = data.DistributedSampler(dataset)
    loader, runs["DistributedSampler"] = DataLoader(dataset, 4, sampler=sampler), []
    for epoch in range(2):
        sampler.set_epoch(epoch)
        runs["DistributedSampler"].append(epoch_of(loader))

    damaged = ImageRecordDataset(Path(folder, "damaged.rec"))
    runs["options"] = with_our_options(accelerator, dataset, damaged)
    runs["resumed"] = {
        "shuffle": resumed(dataset, Path(folder, "a"), shuffle=True),
        "shard": resumed(dataset, Path(folder, "b"), shuffle=True, shard="auto"),
        "sampler": resumed(
            dataset, Path(folder, "c"), sampler=data.DistributedSampler(dataset, 1, 0)
        ),
    }
    runs["compared"] = beside_the_stock_loader(dataset.take(21))
    Path(folder, f"{accelerator.process_index}.json").write_text(json.dumps(runs))
    accelerator.end_training()


if __name__ == "__main__":
    main(*sys.argv[1:])
