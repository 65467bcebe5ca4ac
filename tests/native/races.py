"""Works the native thread pool hard, for ThreadSanitizer: `make race` runs it.

Loaders of many threads run side by side, and are finished, left or closed at random. Their
threads also fill and read a cache, and learn and use the seek points of the same images at once.
"""

import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from gluon_records import DataLoader, ImageRecordDataset, native
from gluon_records import transforms as T

from ..engine.mosaics import write_samples
from ..support import banded, encode, picture, same_batches, write_images

_STEPS = [T.RandomResizedCrop(40, interpolation=2, antialias=True), T.RandAugment(), T.ToTensor()]


def _one_round(rec, seed):
    rng, views = random.Random(seed), T.MultiView([_STEPS, _STEPS])
    steps, mix = rng.choice([(_STEPS, None), (_STEPS, T.Mixup(60, 1, 1)), ([views], None)])
    dataset = ImageRecordDataset(rec).transform_first(T.Compose(steps))
    size, count = rng.choice([1, 7, 32]), rng.choice([1, 3, None])
    # Two threads that fill one entry write the same bytes, which would be reported. That takes
    # an epoch that is left half done, or batches of two epochs under way at once.
    cached = dataset.cache(1 << 20) if count is None and rng.random() < 0.5 else dataset
    prefetch = None if cached is dataset else 1
    threaded, alone = (
        DataLoader(one, size, True, seed=seed, num_workers=workers, prefetch=prefetch, mix=mix)
        for one, workers in [(cached, 5), (dataset, 0)]
    )
    for _ in range(2):
        assert same_batches(islice(threaded, count), islice(alone, count))
        if rng.random() < 0.5:
            threaded.close()
    return 1


def _patch_round(rec, seed):
    threaded, alone = (
        DataLoader(dataset.transform(T.RandomCrop(32)), 12, True, seed=seed, num_workers=workers)
        for workers in (5, 0)
        for dataset in [ImageRecordDataset(rec).sample([0, 1, 2] * 12)]
    )
    assert same_batches(threaded, alone)
    return 1


def _mosaic_round(rec, seed):
    """Several threads read one tile at once, and pad neighbouring rows."""
    rng, dataset = random.Random(seed), ImageRecordDataset(rec, label="boxes")
    steps = T.Compose([T.Mosaic(48, 0.8), T.RandomChoice([T.RandomCrop(50), T.Resize(30)])])
    cached = dataset.cache(1 << 20)
    list(DataLoader(cached, 60, num_workers=0))  # or two threads would fill one entry
    options = {"seed": seed, "ragged": "pad", "pad_multiple": 8}
    threaded, alone = (
        DataLoader(one.transform(steps), 7, True, num_workers=workers, **options)
        for one, workers in [(rng.choice([cached, dataset]), 5), (dataset, 0)]
    )
    count = rng.choice([1, None])
    assert same_batches(islice(threaded, count), islice(alone, count))
    return 1


if __name__ == "__main__":
    assert native.core, "the C extension was not built"
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(3) as pool:
        images = [encode(picture(90, 70, number)) for number in range(60)]
        rec = write_images(Path(folder, "a.rec"), images)
        large = write_images(Path(folder, "b.rec"), [encode(banded(1024, 1024))] * 3)
        rounds = sum(pool.map(lambda seed: _one_round(rec, seed), range(120)))
        rounds += sum(pool.map(lambda seed: _patch_round(large, seed), range(6)))
        boxes = write_samples(Path(folder, "c.rec"), 60, images=images)
        rounds += sum(pool.map(lambda seed: _mosaic_round(boxes, seed), range(20)))
        print(rounds, "rounds, no race")
