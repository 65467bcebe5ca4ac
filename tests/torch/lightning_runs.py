"""Trains under Lightning, alone or as one of torchrun's ranks, and notes every batch."""

import json
import os
import sys
import zlib
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.strategies import DDPStrategy

from gluon_records import transforms as T
from gluon_records.samplers import ClassBalanced
from gluon_records.torch import DataLoader, ImageRecordDataset

EPOCHS = 3


def augmented(rec, count=24):
    steps = T.Compose([T.RandomBrightness(0.5), T.ToTensor()])
    return ImageRecordDataset(rec, label="class").take(count).transform_first(steps)


def noted(batch):
    """Each sample as its label and a checksum of its pixels."""
    return [[label.tolist(), zlib.crc32(image.numpy().tobytes())] for image, label in zip(*batch)]


class Model(lightning.LightningModule):
    def __init__(self, make, estimates=False):
        super().__init__()
        self.estimates = estimates
        self.weight, self.make, self.seen = torch.nn.Parameter(torch.ones(1)), make, []

    def train_dataloader(self):
        return self.make()

    def predict_dataloader(self):
        return self.make()

    def val_dataloader(self):
        return DataLoader(range(4), 2)

    def training_step(self, batch):
        self.seen.append([self.current_epoch, noted(batch)])
        return self.weight.sum()

    def validation_step(self, batch):
        pass

    def predict_step(self, batch):
        return noted(batch)

    def configure_optimizers(self):
        if self.estimates:
            self.steps = self.trainer.estimated_stepping_batches
        return torch.optim.SGD(self.parameters(), 0.1)


class Validating(Model):
    """Notes the marks of each batch, and validates on the loader that it trains on."""

    def val_dataloader(self):
        return self.make()

    def training_step(self, batch):
        return self.weight.sum()

    def validation_step(self, batch):
        self.seen.append([batch.indices.tolist(), batch.pad])


class CopyingDDP(DDPStrategy):
    """Copies each step's arguments to the device, as DistributedDataParallel does on a GPU."""

    def configure_ddp(self):
        super().configure_ddp()
        self.model.device_ids, self.model.use_side_stream_for_tensor_copies = [0], False


def trainer(**options):
    ranks = int(os.environ.get("WORLD_SIZE", 1))
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    defaults = {"max_epochs": EPOCHS, "enable_checkpointing": "callbacks" in options, **quiet}
    defaults.update(accelerator="cpu", devices=ranks, strategy="ddp" if ranks > 1 else "auto")
    return lightning.Trainer(**defaults | options)


def fit(make, checkpoint=None, estimates=False, **options):
    model = Model(make, estimates)
    trainer(**options).fit(model, ckpt_path=checkpoint)
    return model.seen


def fit_and_resume(make, folder, steps, when, **options):
    """The unbroken run, and the run from the checkpoint after each of `steps`."""
    saver = ModelCheckpoint(folder, "{step}", save_top_k=-1, **when)
    whole = fit(make, callbacks=[saver], **options)
    return whole, [[n, fit(make, Path(folder, f"step={n}.ckpt"), **options)] for n in steps]


def main(rec, folder):
    dataset, runs = augmented(rec), {}
    lightning.seed_everything(0)
    early = DataLoader(dataset, 4, True, seed=1, num_workers=1)
    makers = {
        "made in the hook": lambda: DataLoader(dataset, 4, True, seed=1),
        "made before": lambda: early,
        "shard": lambda: DataLoader(dataset, 4, True, shard="auto"),
        "ClassBalanced": lambda: DataLoader(
            dataset, 4, sampler=ClassBalanced(dataset.targets % 6, 2)
        ),
    }
    for name, make in makers.items():
        runs[name] = fit_and_resume(make, Path(folder, name), [3, 4], {"every_n_train_steps": 1})
    mixed = DataLoader(dataset, 4, mix=T.Mixup(24), last_batch="pad")
    (running := trainer(max_epochs=1)).fit(model := Model(lambda: mixed))
    runs["mix"] = len(model.seen[0][1][0][0]), running.train_dataloader.stats().fused
    runs["estimating"] = fit_and_resume(
        makers["made in the hook"],
        Path(folder, "e"),
        [4],
        {"every_n_train_steps": 1},
        estimates=True,
    )
    model = Validating(lambda: DataLoader(dataset.take(7), 2, shard="auto"))
    trainer(max_epochs=1, num_sanity_val_steps=0, strategy=CopyingDDP()).fit(model)
    runs["validated"] = model.seen
    runs["predicted"] = {name: trainer().predict(Model(make)) for name, make in makers.items()}
    Path(folder, f"{os.environ['RANK']}.json").write_text(json.dumps(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
