"""Files of images with boxes, for the tests against GluonCV and MXNet."""

import numpy as np

from ..support import encode, picture, write_images

SIZES = [(96, 64), (48, 80), (120, 90), (40, 30)]


def random_objects(count, seed, width=5):
    """Rows of (class, corners in fractions, extras)."""
    rng = np.random.RandomState(seed)
    corners = np.hstack([rng.uniform(0, 0.45, (count, 2)), rng.uniform(0.5, 1, (count, 2))])
    return np.hstack([rng.randint(0, 3, (count, 1)), corners, rng.rand(count, width - 5)])


def label_of(objects, extras=()):
    objects = np.array(objects, float)
    return np.array([2 + len(extras), objects.shape[1], *extras, *objects.ravel()], np.float32)


def write_detections(path, labels, sizes=SIZES):
    images = [encode(picture(*sizes[n % len(sizes)], n)) for n in range(len(labels))]
    return str(write_images(path, images, labels))


def varied_labels(width=5, extras=()):
    """Among them are an image with only a filler, and a box that strays outside its image."""
    objects = [random_objects(1 + n % 3, n, width) for n in range(12)]
    objects[5] = np.full((1, width), -1)
    objects[6][0, 1:5] = -0.1, 0.2, 0.7, 1.05
    return [label_of(one, extras) for one in objects]


def assert_one_distribution(ours, theirs):
    """Kolmogorov and Smirnov's test on each column, at a level of about 1 in 100,000."""
    ours, theirs = (np.asarray(one, float).reshape(len(one), -1).round(4) for one in (ours, theirs))
    limit = 2.5 * np.sqrt(1 / len(ours) + 1 / len(theirs))
    for number, columns in enumerate(zip(ours.T, theirs.T)):
        values = np.concatenate(columns)
        shares = [np.sort(one).searchsorted(values, "right") / len(one) for one in columns]
        assert np.abs(shares[0] - shares[1]).max() < limit, f"column {number}"
