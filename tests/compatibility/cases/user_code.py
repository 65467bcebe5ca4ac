"""The user's own code, which draws from the global generators: in the caller and in processes."""

import random

import numpy as np

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from ..case import Case, images, loaded, pairs
from .steps import CROP, FLIP, JITTER, NORMALIZE


def noisy(image):
    return image ^ np.random.randint(0, 16, image.shape, np.uint8) ^ random.getrandbits(3)


def invert(image):
    return 255 - image


def shift(tensor):
    return tensor + np.float32(np.random.rand() + random.random())


def both(image, label):
    return noisy(CROP(image)), label + np.float32(random.random())


def stack(samples):
    data, labels = map(np.stack, zip(*samples))
    return [noisy(data), labels]


class Subclass(ImageRecordDataset):
    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return noisy(image), label


class Table:
    def __len__(self):
        return 10

    def __getitem__(self, index):
        return np.random.rand(3), index + random.random()


def _collated(folder, workers):
    dataset = ImageRecordDataset(folder / "mixed.rec").transform_first(CROP)
    with DataLoader(dataset, 4, True, batchify_fn=stack, num_workers=workers, seed=7) as loader:
        for data, label in [*loader, *loader]:
            yield from {"data": data, "label": label}.items()


CASES = {
    "first": loaded([noisy, CROP, FLIP]),
    "between": loaded([CROP, noisy, FLIP, JITTER, T.ToTensor()]),
    "after ToTensor": loaded([CROP, T.ToTensor(), shift, FLIP, NORMALIZE]),
    "in RandomApply": loaded([CROP, T.RandomApply([noisy, FLIP]), JITTER]),
    "on threads": loaded([CROP, invert, FLIP], thread_pool=True),
    "a shard": loaded([CROP, noisy], shard=(1, 2)),
    "a sampler": loaded([CROP, noisy], shuffle=False, sampler=[5, 1, 1, 9, 4]),
    "with masks": loaded([CROP, T.Pixelwise(noisy), FLIP], pairs("mixed", "masks")),
    "with boxes": loaded([CROP, T.Pixelwise(noisy), FLIP], images("boxes", label="boxes")),
    "with replacements": loaded([CROP, noisy], images("damaged"), on_error="skip"),
    "calling a built-in step": loaded(lambda dataset: dataset.transform(both)),
    "batchify_fn": Case(_collated),
    "a subclass": loaded([CROP], lambda module, folder: Subclass(folder / "mixed.rec")),
    "another dataset": loaded(lambda dataset: dataset, lambda module, folder: Table()),
}
