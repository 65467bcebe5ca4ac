"""Loads aspect buckets under Lightning and Accelerate, as one of torchrun's two ranks."""

import json
import os
import sys
from functools import partial
from pathlib import Path

from accelerate import Accelerator, DataLoaderConfiguration

from gluon_records import transforms as T
from gluon_records.samplers import AspectBuckets
from gluon_records.torch import DataLoader, ImageRecordDataset
from tests.torch.accelerate_runs import CONFIGURATIONS, trained
from tests.torch.lightning_runs import Model, fit_and_resume, trainer

BUCKETS = [(24, 16), (20, 20), (16, 24)]


def loader_of(rec, **options):
    steps = T.Compose([T.ResizeToBucket(BUCKETS), T.RandomBrightness(0.5), T.ToTensor()])
    dataset = ImageRecordDataset(rec, label="class").transform(steps)
    sampler = AspectBuckets(dataset.sizes, BUCKETS)
    return DataLoader(dataset, 4, sampler=sampler, num_workers=0, **options)


def under_lightning(make, folder):
    when = {"every_n_train_steps": 1}
    whole, ((_, rest),) = fit_and_resume(make, folder, [3], when, max_epochs=2)
    return {"whole": whole, "rest": rest, "predicted": trainer().predict(Model(make))}


def under_accelerate(rec, configuration):
    accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**configuration))
    loader = accelerator.prepare(loader_of(rec))
    seen = trained(accelerator, loader, configuration.get("even_batches", True))
    loader.set_epoch(0)
    seen["rest"] = [labels.tolist() for _, labels in accelerator.skip_first_batches(loader, 3)]
    return seen


def main(rec, folder):
    runs = {
        name: under_lightning(partial(loader_of, rec, **options), Path(folder, name))
        for name, options in {"plain": {}, "shard": {"shard": "auto"}}.items()
    }
    runs.update({name: under_accelerate(rec, one) for name, one in CONFIGURATIONS.items()})
    Path(folder, f"{os.environ['RANK']}.json").write_text(json.dumps(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
