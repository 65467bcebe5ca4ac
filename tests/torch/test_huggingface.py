"""With Hugging Face's real Trainer, and a model that is made here."""

import random

import pytest

from gluon_records import transforms as T

from .test_adapter import ours, stock, torch

transformers = pytest.importorskip("transformers")
STEPS = T.Compose([T.RandomResizedCrop(8), T.ToTensor()])


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

    def forward(self, pixel_values, labels):
        self.seen.append((labels.tolist(), pixel_values.sum((1, 2, 3)).tolist()))
        return {"loss": self.weight.sum()}


def as_dict(image, label):
    return {"pixel_values": image + random.random(), "labels": label}


def train(make, folder, checkpoint=None, **options):
    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            return make(self.accelerator)

    quiet = {"report_to": [], "disable_tqdm": True, "use_cpu": True}
    arguments = transformers.TrainingArguments(
        folder, num_train_epochs=3, save_steps=1, **quiet, **options
    )
    Trainer(model := Model(), arguments).train(checkpoint and str(folder / checkpoint))
    return model.seen


@pytest.mark.parametrize("accumulated", [1, 2])
@pytest.mark.parametrize("kind", ["plain", "shard", "prepared", "a Subset", "DistributedSampler"])
def test_a_resumed_run_has_the_batches_of_the_unbroken_one(rec, tmp_path, kind, accumulated):
    def make(accelerator):
        dataset = ours.ImageRecordDataset(rec).take(18).transform_first(STEPS).transform(as_dict)
        options = {"shuffle": True, "num_workers": 0, "shard": "auto" if kind == "shard" else None}
        if kind == "a Subset":
            dataset = stock.Subset(dataset, range(17))
        elif kind == "DistributedSampler":
            options.update(shuffle=False, sampler=stock.DistributedSampler(dataset, 1, 0))
        loader = ours.DataLoader(dataset, 4, **options)
        return accelerator.prepare(loader) if kind == "prepared" else loader

    options = {"gradient_accumulation_steps": accumulated}
    whole = train(make, tmp_path, **options)
    assert len(whole) == 15 and whole[:5] != whole[5:10]
    for step, done in {1: [(2, 2), (5, 5), (7, 7)], 2: [(4, 7)]}[accumulated]:
        assert train(make, tmp_path, f"checkpoint-{step}", **options) == whole[done:]
