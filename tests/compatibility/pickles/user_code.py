"""A user's functions and classes. The pickles hold these names, so they cannot be renamed."""

from collections import namedtuple

import numpy as np

import gluon_records
from gluon_records import transforms as T

Labelled = namedtuple("Labelled", "labels")


def invert(image):
    """Takes an array, a tensor, an NDArray or a Pillow image."""
    return 255 - (image if hasattr(image, "shape") else np.asarray(image))


def noisy(image):
    return image ^ np.random.randint(0, 16, image.shape, np.uint8)


def unchanged(image):
    return image


def double_label(image, label):
    return image, label + label


def has_label(sample):
    return sample[1] > 0


def labels_alone(samples):
    return np.array([label for _, label in samples])


def as_tuple(samples):
    return (labels_alone(samples),)


def as_dict(samples):
    return {"labels": labels_alone(samples)}


def as_named_tuple(samples):
    return Labelled(labels_alone(samples))


class HoldsItself(gluon_records.ImageRecordDataset):
    """Its pickle has a cycle."""

    def __init__(self, filename):
        super().__init__(filename, transform=self.doubled)

    def doubled(self, image, label):
        return double_label(image, label)


class DoubleLabel(gluon_records.ImageRecordDataset):
    def __getitem__(self, index):
        return double_label(*super().__getitem__(index))


class Named(gluon_records.ImageRecordDataset):
    """A subclass that only adds an attribute."""

    def __init__(self, filename):
        super().__init__(filename)
        self.nickname = "pets"


class Thumbnail(T.Resize):
    def __init__(self):
        super().__init__((10, 8))


class NamedLoader(gluon_records.DataLoader):
    pass
