"""Our upsampling and colour conversion against libjpeg-turbo's, as OpenCV runs them."""

import itertools

import cv2
import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records import transforms as T

from ..images.test_decoding import SAMPLINGS
from ..support import decode, encode, noise, write_images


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


def test_a_bad_huffman_table_is_refused_after_a_good_one(tmp_path):
    """libjpeg is spared the check of a table that it has passed before."""
    good = encode(noise(32, 32))
    counts = good.index(b"\xff\xc4") + 5
    bad = good[:counts] + b"\3\1\2" + good[counts + 3 :]  # three codes of one bit
    assert sum(good[counts : counts + 3]) == 6
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [good, good, bad]))
    with pytest.raises(RecordError, match="Huffman table"):
        list(DataLoader(dataset, 3, num_workers=1))
