"""Samples whose mosaics can be taken apart again."""

import numpy as np

from gluon_records import ImageRecordDataset

from ..support import encode, picture, write_images

SIZES = [(40, 30), (21, 50), (32, 32), (64, 20), (9, 12)]


def image_of(number, channels=3):
    return picture(*SIZES[number % len(SIZES)], number)[..., :channels]


def write_samples(path, count, first=0, extension=".png", images=None):
    """Each has one box, of the whole image, whose class is the sample's number."""
    numbers = range(first, first + count)
    images = images or [encode(image_of(number), extension) for number in numbers]
    return write_images(path, images, [[2, 5, number, 0, 0, 1, 1] for number in numbers])


def with_boxes(path, steps, kind=ImageRecordDataset, **options):
    return kind(path, label="boxes", **options).transform(steps)


def members(loader):
    """The numbers of the samples in each mosaic of an epoch, if no step drops a box."""
    rows = [np.asarray(boxes)[:, 4] for _, batch in loader for boxes in batch]
    return [row[row >= 0].astype(int).tolist() for row in rows]
