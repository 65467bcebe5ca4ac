"""Each random step draws from the distribution of its original."""

import numpy as np
import pytest
from PIL import Image

from gluon_records import DataLoader
from gluon_records import transforms as T

from ...support import by_pillow, write_images
from .support import assert_same_distribution, by_the_library, loaded

COUNT = 2500


@pytest.fixture(scope="module")
def ramps(tmp_path_factory):
    """Red tells a pixel's column and green its row. Blue has fine stripes, which show a blur."""
    y, x = np.mgrid[:30, :48]
    image = Image.fromarray(np.dstack([20 + 4 * x, 30 + 6 * y, 60 + x % 3 * 50]).astype(np.uint8))
    rec = tmp_path_factory.mktemp("ramps") / "a.rec"
    return write_images(rec, [by_pillow(image, "PNG")] * COUNT), [image] * COUNT


def features(images):
    """Coarse, since one level may differ, which would set equal outcomes apart."""
    rows = []
    for image in images:
        image = np.moveaxis(image, 0, 2) * 50 if image.dtype.kind == "f" else image.astype(float)
        halves = image[: len(image) // 2], image[:, : image.shape[1] // 2]
        parts = [part.mean(axis=(0, 1)) for part in (image, *halves)]
        rows.append([*np.ravel(parts), *image.std(axis=(0, 1)), (image == 0).mean() * 100])
    return np.array(rows) + np.random.RandomState(len(rows)).normal(0, 0.4, np.shape(rows))


def check(ramps, original, ours=None):
    found, expected = loaded(ramps[0], ours or original), by_the_library(original, ramps[1])
    assert_same_distribution(features(found), features(expected))


STEPS = {
    "crop": lambda tv: tv.RandomResizedCrop(16),
    "crop, often the fallback": lambda tv: tv.RandomResizedCrop(16, (0.8, 1)),
    "padded crop": lambda tv: tv.RandomCrop((40, 20), (1, 2, 7, 4), pad_if_needed=True),
    "flip": lambda tv: tv.RandomHorizontalFlip(0.3),
    "jitter": lambda tv: tv.ColorJitter(0.8, (0.2, 1.5), 0.6, 0.2),
    "rotation": lambda tv: tv.RandomRotation((-10, 80)),
    "affine": lambda tv: tv.RandomAffine((0, 40), (0.3, 0.1), (0.6, 1.2), (-5, 30, -20, 9)),
    "blur": lambda tv: tv.GaussianBlur(5, (0.1, 1)),
    "grey": lambda tv: tv.RandomGrayscale(0.2),
    "solarize": lambda tv: tv.RandomSolarize(100, 0.7),
    "apply": lambda tv: tv.RandomApply([tv.RandomInvert(0.5)], 0.8),
    "choice": lambda tv: tv.RandomChoice([tv.RandomInvert(1), tv.Grayscale(3)], [1, 3]),
    "RandAugment": lambda tv: tv.RandAugment(3, 15),
    "TrivialAugmentWide": lambda tv: tv.TrivialAugmentWide(),
    "erasing": lambda tv: tv.Compose([tv.ToTensor(), tv.RandomErasing(0.8, ratio=(0.1, 2))]),
    "noise": lambda tv: tv.Compose([tv.ToTensor(), tv.RandomErasing(value="random")]),
}


@pytest.mark.parametrize("name", STEPS)
def test_torchvision(tv, ramps, name):
    check(ramps, tv.Compose([tv.RandomVerticalFlip(0), STEPS[name](tv)]))


@pytest.mark.parametrize(
    "options",
    [
        {"auto_augment": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic", "re_prob": 0.25},
        {"auto_augment": "rand-m12-n3-mmax15-mstd101-p0.8", "scale": (1, 1), "hflip": 0},
        {"color_jitter_prob": 0.8, "grayscale_prob": 0.2, "gaussian_blur_prob": 0.1},
        {"color_jitter": None, "re_prob": 0.9, "re_mode": "pixel", "re_count": 3},
        {"color_jitter": None, "re_prob": 0.9, "re_mode": "rand"},
    ],
)
def test_timm(timm, ramps, options):
    check(ramps, timm.data.create_transform(24, is_training=True, **options))


def test_our_steps_with_the_names_of_theirs(v2, timm, ramps):
    ours = T.RandAugment(style="timm", magnitude_std=2)
    check(ramps, timm.data.rand_augment_transform("rand-m9-mstd2-inc1", {}), ours)
    check(ramps, v2.RandomAffine(30, shear=20), T.RandomAffine(30, shear=20))
    check(ramps, v2.GaussianBlur(21), T.GaussianBlur())


@pytest.mark.parametrize("name", ["RandomPhotometricDistort", "RandomChannelPermutation"])
def test_the_colour_steps_that_only_v2_has(v2, ramps, name):
    check(ramps, getattr(v2, name)())


def test_the_comparison_notices_a_small_change(v2, ramps):
    with pytest.raises(AssertionError, match="column"):
        check(ramps, v2.RandAugment(2, 9), T.RandAugment(2, 12))


def test_mixup(timm):
    import torch

    images, labels = np.zeros((2, 1, 14, 21), np.float32), np.arange(2)
    images[0] = 1
    loader = DataLoader(
        list(zip(images, labels)) * COUNT, 2, seed=0, mix=T.Mixup(5, 0.8, 1, 0.9, 0.4, 0.1)
    )
    mixup = timm.data.Mixup(0.8, 1, prob=0.9, switch_prob=0.4, num_classes=5)
    theirs = [mixup(torch.tensor(images), torch.tensor(labels)) for _ in range(COUNT)]
    rows = [
        [[*y[0], x[0].std(), x[0, 0, :7].mean(), x[0, 0, :, :9].mean()] for x, y in batches]
        for batches in (loader, [(x.numpy(), y.numpy()) for x, y in theirs])
    ]
    assert_same_distribution(*rows)
