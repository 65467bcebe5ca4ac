"""Our upsampling and colour conversion against libjpeg-turbo's, as OpenCV runs them."""

import itertools

import cv2
import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records import transforms as T

from .. import kernels
from ..images.test_decoding import SAMPLINGS
from ..support import decode, encode, noise, write_images


@pytest.fixture(params=kernels.TABLES[1:] or kernels.TABLES, autouse=True)
def instructions(request):
    with kernels.using(request.param):
        yield


def jpeg(image, sampling):
    options = cv2.IMWRITE_JPEG_QUALITY, 100, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling
    return encode(image, ".jpg", *options)


@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
def test_every_small_size(tmp_path, sampling):
    sizes = itertools.product([*range(1, 20), 31, 32, 33], [1, 2, 3, 8, 15, 16, 17, 18, 32, 33])
    images = [jpeg(noise(*size), sampling) for size in sizes]
    for data, (image, _) in zip(
        images, ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    ):
        assert np.array_equal(image, decode(data)), image.shape


@pytest.mark.parametrize("sampling", [*SAMPLINGS.values(), None], ids=[*SAMPLINGS, "grey"])
@pytest.mark.parametrize("zoom", [1, 2], ids=["copied as RGB", "resized as RGBX"])
def test_a_crop_may_start_and_end_anywhere_in_an_mcu(tmp_path, sampling, zoom):
    data = jpeg(noise(67, 67), sampling) if sampling else encode(noise(67, 67)[..., 0])
    dataset, whole = ImageRecordDataset(write_images(tmp_path / "a.rec", [data])), decode(data)
    for start, size in itertools.product(range(34), [1, 2, 17, 34]):
        step = T.CropResize(start, 33 - start, size, size, size * zoom, cv2.INTER_NEAREST)
        expected = whole[33 - start :, start:][:size, :size].repeat(zoom, 0).repeat(zoom, 1)
        crop, _ = dataset.transform_first(step)[0]
        assert np.array_equal(crop, expected), (start, size)


def test_colours_from_all_over_the_cube(tmp_path):
    levels = np.linspace(0, 255, 100).astype(np.uint8)
    cube = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1000, 1000, 3)
    data = jpeg(cube, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
    image, _ = ImageRecordDataset(write_images(tmp_path / "a.rec", [data]))[0]
    assert np.array_equal(image, decode(data))


def loaded(path, *steps):
    dataset = ImageRecordDataset(path).transform_first(T.Compose(steps))
    return np.concatenate([images for images, _ in DataLoader(dataset, 4, seed=0, num_workers=1)])


@pytest.mark.parametrize("sampling", [*SAMPLINGS.values(), None], ids=[*SAMPLINGS, "grey"])
@pytest.mark.parametrize("height", [1, 3, 8, 21, 47, 100, 130])
def test_rows_that_a_resize_passes_over_are_not_missed(tmp_path, sampling, height):
    """The same pixels as a BMP are the reference, since that is decoded whole."""
    data = jpeg(noise(275, 410), sampling) if sampling else encode(noise(275, 410)[..., 0])
    ours = write_images(tmp_path / "a.rec", [data] * 12)
    whole = write_images(tmp_path / "b.rec", [encode(decode(data), ".bmp")] * 12)
    steps = T.RandomResizedCrop((45, height), ratio=(0.3, 1)), T.RandomFlipTopBottom()
    assert np.array_equal(loaded(ours, *steps), loaded(whole, *steps))


@pytest.mark.parametrize("step", [9, 40, 255])
def test_coefficients_that_overflow_in_the_rows_of_a_resize(tmp_path, step):
    """The progressive copy has the same coefficients, and is left to libjpeg."""
    images = []
    for progressive in (0, 1):
        options = cv2.IMWRITE_JPEG_QUALITY, 100, cv2.IMWRITE_JPEG_PROGRESSIVE, progressive
        data = encode(noise(150, 200) // 128 * 255, ".jpg", *options)
        table = data.index(b"\xff\xdb") + 5
        images.append(data[:table] + bytes([step] * 64) + data[table + 64 :])
    baseline, progressive = loaded(write_images(tmp_path / "a.rec", images), T.Resize((150, 19)))
    assert np.array_equal(baseline, progressive)


def with_bytes(data, marker, offset, new):
    at = data.index(marker) + offset
    return data[:at] + new + data[at + len(new) :]


@pytest.mark.parametrize(
    "marker, offset, new, message",
    [
        (b"\xff\xc4", 5, b"\3\1\2", "Bogus Huffman table"),  # three codes of one bit
        (b"\xff\xc4", 5, b"\0\1\5\1\1\1\1\2\0", "Bogus Huffman table"),  # one of all ones
        (b"\xff\xc4", 21, b"\x10", "Bogus Huffman table"),  # a DC value of 16 bits
        (b"\xff\xda", 6, b"\x03", "Huffman table 0x03 was not defined"),
        (b"\xff\xda", 6, b"\x90", "Huffman table 0x09 was not defined"),
        (b"\xff\xc0", 12, b"\x03", "Quantization table 0x03 was not defined"),
        (b"\xff\xc0", 12, b"\x09", "Quantization table 0x09 was not defined"),
    ],
)
def test_a_bad_table_is_refused_after_a_good_one(tmp_path, marker, offset, new, message):
    """libjpeg, which would check the tables, is not even started if we find them valid."""
    good = encode(noise(32, 32))
    images = [good, good, with_bytes(good, marker, offset, new)]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    with pytest.raises(RecordError, match=message):
        list(DataLoader(dataset, 3, num_workers=1))
