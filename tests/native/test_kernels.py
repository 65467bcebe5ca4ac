"""The vector kernels give the very bits of the portable ones, and of NumPy's arithmetic."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset, native
from gluon_records import transforms as T

from .. import kernels
from ..support import encode, noise, write_images
from .parity import compare

SIZES = st.tuples(st.integers(1, 70), st.integers(1, 20))
NUMBERS = st.tuples(*[st.floats(1e-3, 300) | st.sampled_from([0.229, 1e-40, 1e38])] * 3)
GEOMETRY = st.builds(T.RandomCrop, SIZES) | st.builds(T.RandomResizedCrop, SIZES)
COLOURS = st.sampled_from([[], [T.RandomColorJitter(2, 2, 2, 0.3), T.RandomLighting(2)]])
SCALES = st.sampled_from(
    [[T.ToTensor()], [T.ToTensor(dtype="uint8"), T.Cast()], [T.ToTensor("HWC")]]
)
ENDINGS = st.sampled_from([[], [T.Cast("float16")]])


@settings(max_examples=150)
@given(GEOMETRY, COLOURS, SCALES, NUMBERS, NUMBERS, st.integers(0, 2), ENDINGS)
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_every_instruction_set_gives_the_same(
    tmp_path, geometry, colours, scale, mean, std, times, ending
):
    rec = write_images(tmp_path / "a.rec", [encode(noise(80, 30, n)) for n in range(4)])
    levels = [geometry, T.RandomFlipLeftRight(), T.RandomFlipTopBottom(), *colours]
    values = T.Compose(scale + [T.Normalize(mean, std)] * times + ending)

    def batch(*steps):
        loader = DataLoader(
            ImageRecordDataset(rec).transform(T.Compose(steps)), 4, seed=0, num_workers=0
        )
        return next(iter(loader))[0]

    with kernels.using("portable"):
        portable, expected = batch(*levels, values), batch(*levels)
    assert batch(*levels, values).tobytes() == portable.tobytes() == values(expected).tobytes()


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_batch_that_is_stored_past_the_cache(tmp_path, layout, dtype):
    rec = write_images(tmp_path / "a.rec", [encode(noise(300, 224, n)) for n in range(14)])
    normalize = T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    values = T.Compose([T.ToTensor(layout), normalize, T.Cast(dtype)])
    for width in (224, 232, 233, 288):
        dataset = ImageRecordDataset(rec).transform(T.CenterCrop((width, 224)))
        ((batch, _),) = DataLoader(dataset.transform(values), 14)
        assert batch.nbytes > 4 << 20
        assert np.array_equal(batch, [values(image) for image, _ in dataset])


@pytest.mark.parametrize("std", [0.2, 3e3, 1e7, 5e-6])  # down to zeros, and up to infinities
@pytest.mark.filterwarnings("ignore:.* encountered in")
def test_float16_is_made_and_blended_as_numpy_does(tmp_path, std):
    rec = write_images(tmp_path / "a.rec", [encode(noise(37, 21, n)) for n in range(4)])
    steps = T.Compose([T.ToTensor(), T.RandomHue(0.2), T.Normalize(0.5, std), T.Cast("float16")])

    def batch():
        dataset = ImageRecordDataset(rec).transform(steps)
        return next(iter(DataLoader(dataset, 4, seed=0, num_workers=0, mix=T.Mixup(4))))[0]

    with mock.patch.object(native, "core", None):
        expected = batch()
    assert np.array_equal(batch(), expected, equal_nan=True)
    with kernels.using("portable"):
        assert np.array_equal(batch(), expected, equal_nan=True)


def test_random_recipes_give_the_same_on_each_backend():
    assert compare(150) == 150
