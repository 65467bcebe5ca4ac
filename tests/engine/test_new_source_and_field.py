"""A source and a field are each one small class, and need no change to the package."""

import numpy as np
import pytest

from gluon_records import DataLoader, RecordError
from gluon_records import transforms as T
from gluon_records.datasets.dataset import View
from gluon_records.engine.pipeline import Pipeline
from gluon_records.fields.field import Field
from gluon_records.fields.images import ImageField
from gluon_records.sources.image_column import ImageColumn
from gluon_records.sources.source import Source

from ..support import encode, same_batches


class Points(Field):
    """A sample's value is an array of (points, 2)."""

    name = plural = "points"
    follows_image = True

    def moved(self, column, movement):
        return movement.points(column)


class ImagesInADict(Source):
    """From each key to (encoded image, label, points)."""

    fields = ImageField(), Field(), Points()

    def __init__(self, samples):
        self._keys, self._samples = np.array(list(samples)), list(samples.values())

    def __len__(self):
        return len(self._samples)

    def read(self, rows, reading):
        images, labels, points = zip(*(self._samples[row] for row in rows))
        column = ImageColumn.of(images, self.fields[0].decoding, self._keys[rows])
        return [column, np.array(labels), np.array(points)]


COUNT = 24
STEPS = [
    T.RandomResizedCrop(48, scale=(0.9, 1)),
    T.RandomFlipLeftRight(),
    T.RandomRotation((-25, 25)),
]


def sample(number, extension=".png"):
    """A black image with a red and a green spot, and their centres."""
    rng = np.random.default_rng(number)
    width, height = rng.integers(60, 70, 2)
    image = np.zeros((height, width, 3), np.uint8)
    points = np.array([rng.integers(22, 28, 2), rng.integers(34, 40, 2)])
    for channel, (x, y) in enumerate(points):
        image[y - 3 : y + 3, x - 3 : x + 3, channel] = 255
    return encode(image, extension), number, points


def dataset_of(samples):
    return View(Pipeline.of(ImagesInADict(samples)))


@pytest.fixture(scope="module")
def dataset():
    extensions = ".png", ".jpg"
    return dataset_of({f"key {n}": sample(n, extensions[n % 2]) for n in range(COUNT)})


def spots_in(image):
    """The centre of each spot's brightness, as (x, y)."""
    ys, xs = np.indices(image.shape[:2]) + 0.5
    weights = [image[..., channel] * (image[..., channel] > 127) for channel in (0, 1)]
    return [(np.average(xs, weights=one), np.average(ys, weights=one)) for one in weights]


def check_points(loader):
    """Return the labels, after finding each point on its spot."""
    labels = []
    for images, numbers, points in loader:
        assert points.shape == (len(images), 2, 2)
        assert np.abs(points - list(map(spots_in, images))).max() < 0.75
        labels += numbers.tolist()
    return labels


def brighter(image):
    return image | 1


@pytest.mark.parametrize("workers", [0, 2])
def test_the_points_follow_fused_steps(dataset, executor, workers):
    moved = dataset.transform(T.Compose(STEPS))
    with DataLoader(moved, 8, shuffle=True, seed=0, num_workers=workers) as loader:
        assert sorted(check_points(loader)) == list(range(COUNT))
        stats = loader.stats()
    assert len(stats.fused) == len(STEPS) and not stats.unfused


def test_they_follow_steps_after_the_users_own_in_worker_processes(dataset, start_method):
    moved = dataset.transform(T.Compose([STEPS[0], T.Pixelwise(brighter), *STEPS[1:]]))
    with DataLoader(moved, 8, shuffle=True, seed=0, num_workers=2) as loader:
        batches = list(loader)
        assert len(loader.stats().fused) == 1
    assert sorted(check_points(batches)) == list(range(COUNT))
    assert same_batches(batches, DataLoader(moved, 8, shuffle=True, seed=0))


def test_one_sample_has_all_three_fields(dataset):
    image, label, points = dataset.transform(T.Compose(STEPS))[5]
    assert label == 5 and np.abs(points - spots_in(image)).max() < 0.75


def test_the_ranks_share_the_samples(dataset):
    moved = dataset.transform(T.Compose(STEPS))
    ranks = [DataLoader(moved, 4, shuffle=True, seed=0, shard=(rank, 2)) for rank in (0, 1)]
    first, second = map(check_points, ranks)
    assert len(first) == len(second) and sorted(first + second) == list(range(COUNT))


def test_an_epoch_resumes(dataset):
    moved = dataset.transform(T.Compose(STEPS))
    with DataLoader(moved, 4, shuffle=True, seed=1, num_workers=2) as loader:
        epoch = iter(loader)
        next(epoch), next(epoch)
        state, rest = loader.state_dict(), list(epoch)
    resumed = DataLoader(moved, 4, shuffle=True)
    resumed.load_state_dict(state)
    assert len(rest) == 4 and same_batches(resumed, rest)


def test_steps_that_would_leave_the_points_behind_are_refused(dataset):
    with pytest.raises(ValueError, match="would move the image and leave its points behind"):
        dataset.transform_first(T.RandomFlipLeftRight())
    with pytest.raises(ValueError, match="would leave the points behind"):
        dataset.transform(T.Compose([T.Resize(32), brighter]))


def test_a_bad_image_is_named_or_replaced():
    samples = {f"key {n}": sample(n) for n in range(8)}
    samples["key 3"] = b"no image", *samples["key 3"][1:]
    moved = dataset_of(samples).transform(T.Compose(STEPS))
    with pytest.raises(RecordError, match="key 3"):
        list(DataLoader(moved, 4))
    labels = check_points(DataLoader(moved, 4, seed=0, on_error="skip"))
    assert len(labels) == 8 and 3 not in labels
