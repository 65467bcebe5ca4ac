"""The extension's versions of OpenCV's filters, against OpenCV itself."""

import platform

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.images.backends import native, opencv

from ..support import decode, encode, noise, write_images
from ..transforms.planning import planned

# There OpenCV has other routines, and fuses products with sums.
ON_ARM = int(platform.machine().lower() in ("aarch64", "arm64"))
EDGES = st.integers(1, 90) | st.sampled_from([1, 2, 3, 4, 8, 12, 24, 48, 1500])
SIZES = st.tuples(EDGES, EDGES).filter(lambda size: min(size) < 1500)
FLIPS = [T.RandomFlipLeftRight(), T.RandomFlipTopBottom()]
BEFORE = st.sampled_from([[], FLIPS])
AFTER = st.sampled_from([[], FLIPS, [T.RandomCrop(20, 9)], [T.RandomCrop(5), *FLIPS]])


@pytest.mark.parametrize(
    ("name", "most_levels"), [("bicubic", 1), ("area", ON_ARM), ("lanczos", ON_ARM)]
)
@settings(max_examples=200)
@given(SIZES, SIZES, st.sampled_from([1, 3]), BEFORE, AFTER, st.booleans())
def test_a_filter_gives_opencvs_pixels(
    name, most_levels, source, size, channels, before, after, is_black_and_white
):
    image = noise(*source)[..., :channels].copy()
    if is_black_and_white:
        image = np.where(image < 128, 0, 255).astype(np.uint8)
    plan = planned([*before, T.Resize(size, interpolation=name), *after], [source])[1]
    assert native.supports(plan).all()
    expected = opencv.render(image.__getitem__, plan, 0)
    assert np.abs(native.rendered(image, plan).astype(int) - expected).max() <= most_levels


@pytest.mark.parametrize("code", [cv2.INTER_CUBIC, cv2.INTER_AREA, cv2.INTER_LANCZOS4])
def test_no_scaled_decoding_comes_before_these_filters(tmp_path, code):
    data = encode(noise(200, 160))
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [data]), decode="scaled")
    ((batch, _),) = DataLoader(dataset.transform_first(T.Resize(30, interpolation=code)), 1)
    expected = cv2.resize(decode(data), (30, 30), interpolation=code)
    assert np.abs(batch[0].astype(int) - expected).max() <= 1
