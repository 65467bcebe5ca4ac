"""Loads dicts with captions under Lightning, Accelerate and Trainer, as one of two ranks."""

import json
import os
import sys
from functools import partial
from pathlib import Path

import lightning
import torch
import transformers
from accelerate import Accelerator, DataLoaderConfiguration

from gluon_records import transforms as T
from gluon_records.torch import DataLoader, ImageRecordDataset
from tests.datasets.captioned import checked_numbers
from tests.torch.accelerate_runs import CONFIGURATIONS
from tests.torch.lightning_runs import CopyingDDP, trainer

SAMPLES = 21  # which leaves the last step of two ranks short


def tokenize(batch):
    """Return what a tokenizer does, which is no dict. A caption's token is its number."""
    tokens = torch.tensor([int(text[-3:]) for text in batch["text"]])
    return transformers.BatchEncoding(
        {"pixels": batch["pixels"], "labels": batch["labels"], "input_ids": tokens}
    )


def loader_of(rec, **options):
    dataset = ImageRecordDataset(rec, label="class").take(SAMPLES).transform(T.ToTensor())
    named = dataset.as_dict(pixels="image", labels="label", text="caption")
    return DataLoader(named, 4, shuffle=True, num_workers=1, **options)


def numbers_of(batch):
    """Return a batch's numbers, once it is certain that its parts agree on them."""
    if "text" in batch:
        return checked_numbers([batch])
    assert batch["input_ids"].tolist() == batch["labels"].tolist()
    return batch["labels"].tolist()


def without_padding(batch):
    numbers = numbers_of(batch)
    assert batch.indices.tolist() == numbers
    return numbers[: len(numbers) - batch.pad]


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.seen = {"trained": [], "validated": []}

    def training_step(self, batch):
        self.seen["trained"] += without_padding(batch)
        return self.weight.sum()

    def validation_step(self, batch):
        self.seen["validated"] += without_padding(batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def under_lightning(make):
    fitting = trainer(max_epochs=1, num_sanity_val_steps=0, strategy=CopyingDDP())
    fitting.fit(module := Module(), make(), make())
    return module.seen


def under_accelerate(make, configuration):
    accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**configuration))
    seen = {"own": [], "gathered": []}
    for batch in accelerator.prepare(make()):
        seen["own"] += without_padding(batch)
        if not configuration.get("even_batches", True):
            continue
        if "text" in batch:
            seen["gathered"] += [int(t[-3:]) for t in accelerator.gather_for_metrics(batch["text"])]
        else:
            seen["gathered"] += numbers_of(accelerator.gather_for_metrics(batch))
    return seen


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

    def forward(self, labels, **others):
        self.seen.append(numbers_of({"labels": labels, **others}))
        return {"loss": self.weight.sum(), "logits": labels}


def under_trainer(make, folder):
    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            return self.accelerator.prepare(make())

        def get_eval_dataloader(self, dataset=None):
            return self.accelerator.prepare(make())

    quiet = {"report_to": [], "disable_tqdm": True, "use_cpu": True}
    arguments = transformers.TrainingArguments(folder, num_train_epochs=2, save_steps=2, **quiet)
    seen = {}
    for name, checkpoint in {"whole": None, "rest": str(folder / "checkpoint-2")}.items():
        Trainer(model := Model(), arguments).train(checkpoint)
        seen[name] = model.seen

    def compute_metrics(result):
        seen["evaluated"] = result.predictions.tolist()
        return {}

    Trainer(Model(), arguments, compute_metrics=compute_metrics).evaluate(make().dataset)
    return seen


def main(rec, folder):
    runs = {}
    for kind, transform in {"text": None, "tokens": tokenize}.items():
        for dealing, shard in {"dealt": None, "shard": "auto"}.items():
            make = partial(loader_of, rec, batch_transform=transform, shard=shard)
            runs[f"Lightning, {kind}, {dealing}"] = under_lightning(make)
            runs[f"Trainer, {kind}, {dealing}"] = under_trainer(make, Path(folder, kind, dealing))
        make = partial(loader_of, rec, batch_transform=transform)
        for name, configuration in CONFIGURATIONS.items():
            runs[f"Accelerate, {kind}, {name}"] = under_accelerate(make, configuration)
    Path(folder, f"{os.environ['RANK']}.json").write_text(json.dumps(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
