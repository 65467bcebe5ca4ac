"""Our Huffman decoder against libjpeg-turbo's own, as OpenCV runs it."""

import platform
import random

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records import transforms as T

from .. import kernels
from ..images.test_decoding import SAMPLINGS
from ..images.writers import sampled_jpeg
from ..support import by_pillow, decode, encode, noise, picture, write_images


@pytest.fixture(params=kernels.TABLES, autouse=True)
def instructions(request):
    with kernels.using(request.param):
        yield


@st.composite
def jpegs(draw):
    """From nearly empty blocks to full ones, with the standard codes or the image's own."""
    size, seed = (draw(st.integers(24, 120)), draw(st.integers(24, 60))), draw(st.integers(0, 99))
    grain = draw(st.sampled_from([0, 0.02, 0.1, 1]))
    image = cv2.addWeighted(picture(*size, seed), 1 - grain, noise(*size, seed), grain, 0)
    image[::8, ::8] ^= draw(st.sampled_from([0, 255]))
    return encode(
        *(image, ".jpg", cv2.IMWRITE_JPEG_QUALITY, draw(st.sampled_from([1, 30, 75, 95, 100]))),
        *(cv2.IMWRITE_JPEG_OPTIMIZE, draw(st.integers(0, 1))),
        *(cv2.IMWRITE_JPEG_RST_INTERVAL, draw(st.sampled_from([0, 0, 1, 5]))),
        *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, draw(st.sampled_from(list(SAMPLINGS.values())))),
    )


@settings(max_examples=150)
@given(st.lists(jpegs(), min_size=1, max_size=4))
def test_valid_scans_give_the_same_pixels_whatever_was_decoded_before(tmp_path, images):
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    ((corners, _),) = DataLoader(dataset.transform(T.CropResize(17, 19, 7, 5)), 4, num_workers=0)
    for data, (whole, _), corner in zip(images, dataset, corners):
        assert np.array_equal(whole, decode(data))
        assert np.array_equal(corner, whole[19:24, 17:24])


def test_a_mutated_scan_is_refused_or_gives_the_same_pixels(tmp_path):
    rng, images = random.Random(0), []
    for number in range(1500):
        options = cv2.IMWRITE_JPEG_RST_INTERVAL, number % 3, cv2.IMWRITE_JPEG_QUALITY, 98
        data = bytearray(encode(noise(40, 24, number) >> number % 7, ".jpg", *options))
        data[rng.randrange(data.index(b"\xff\xda") + 14, len(data) - 2)] ^= 1 << rng.randrange(8)
        images.append(bytes(data))
    dataset, compared = ImageRecordDataset(write_images(tmp_path / "a.rec", images)), 0
    for number, data in enumerate(images):
        try:
            ours = dataset[number][0]
        except RecordError:
            continue
        assert np.array_equal(ours, decode(data)), number
        compared += 1
    assert 400 < compared < 1400


def test_fill_bytes_before_a_marker_are_passed_over(tmp_path):
    data = encode(noise(64, 64), ".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, 2)
    filled = data.replace(b"\xff\xd1", b"\xff\xff\xff\xd1")
    assert filled != data
    image, _ = ImageRecordDataset(write_images(tmp_path / "a.rec", [filled]))[0]
    assert np.array_equal(image, decode(data))


def test_a_code_that_is_in_no_table_is_damage(tmp_path):
    data = encode(noise(64, 64))
    at = data.index(b"\xff\xda") + 40
    path = write_images(tmp_path / "a.rec", [data[:at] + b"\1" + b"\xff\0" * 6 + data[at:]])
    with pytest.raises(RecordError, match="unknown Huffman code"):
        ImageRecordDataset(path)[0]


def bands(grains, width=640, seed=0):
    """Bands of 48 rows, whose blocks take from a few bits to hundreds."""
    rng = np.random.RandomState(seed)
    return np.vstack([rng.randint(0, 2, (48, width, 3), np.uint8) * grain for grain in grains])


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([0, 3, 40, 255]), min_size=2, max_size=5),
    st.sampled_from([30, 90, 100]),
    st.sampled_from([0, 0, 40, 333]),
    st.sampled_from(list(SAMPLINGS.values())),
    st.booleans(),
    st.randoms(use_true_random=False),
)
def test_scans_long_enough_for_lanes(tmp_path, grains, quality, interval, sampling, optimise, rng):
    data = encode(
        *(bands(grains), ".jpg", cv2.IMWRITE_JPEG_QUALITY, quality),
        *(cv2.IMWRITE_JPEG_OPTIMIZE, int(optimise), cv2.IMWRITE_JPEG_RST_INTERVAL, interval),
        *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling),
    )
    dataset, whole = ImageRecordDataset(write_images(tmp_path / "a.rec", [data])), decode(data)
    assert np.array_equal(dataset[0][0], whole)
    x, y = rng.randrange(600), rng.randrange(len(whole) - 30)
    crop, _ = dataset.transform(T.CropResize(x, y, 40, 30))[0]
    assert np.array_equal(crop, whole[y : y + 30, x : x + 40])


def test_channels_that_share_their_codes_are_not_mixed_up(tmp_path):
    """A lane can then be in step with the blocks, and yet take one channel's for another's."""
    data = by_pillow(noise(320, 200) >> 3, "JPEG", quality=95, keep_rgb=True, subsampling=0)
    image, _ = ImageRecordDataset(write_images(tmp_path / "a.rec", [data]))[0]
    assert np.array_equal(image, decode(data))


def outcome(dataset, number):
    try:
        return dataset[number][0].tobytes()
    except RecordError as error:
        return str(error)


def test_lanes_meet_the_same_damage_as_one_stream(tmp_path):
    rng, images = random.Random(1), []
    for number in range(150):
        options = cv2.IMWRITE_JPEG_OPTIMIZE, number % 2
        data = bytearray(encode(bands([9, 60], 256, number), ".jpg", *options))
        at = rng.randrange(data.index(b"\xff\xda") + 14, len(data) - 30)
        data[at : at + 6] = rng.choice([b"\0" * 6, b"\xff\0" * 3, bytes([rng.randrange(255)] * 6)])
        images.append(bytes(data))
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    outcomes = kernels.on_each_table(lambda: [outcome(dataset, n) for n in range(len(images))])
    assert all(one == outcomes[0] for one in outcomes)
    assert 20 < sum(isinstance(one, str) for one in outcomes[0]) < 130


@pytest.mark.parametrize("step", [40, 255])
def test_coefficients_that_overflow_do_so_as_in_libjpeg(tmp_path, step):
    """The progressive copy has the same coefficients, and is left to the libjpeg that we link."""
    images = []
    for progressive in (0, 1):
        options = cv2.IMWRITE_JPEG_QUALITY, 100, cv2.IMWRITE_JPEG_PROGRESSIVE, progressive
        data = encode(bands([255], 64)[..., 0], ".jpg", *options)
        table = data.index(b"\xff\xdb") + 5
        images.append(data[:table] + bytes([step] * 64) + data[table + 64 :])
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images), flag=0)
    assert np.array_equal(dataset[0][0], dataset[1][0])
    if platform.machine() in ("x86_64", "AMD64"):  # on Arm, builds of libjpeg-turbo disagree
        assert np.array_equal(dataset[0][0], decode(images[0], 0))


@pytest.mark.parametrize("width", [50, 57, 246])
def test_an_mcu_three_blocks_wide_that_juts_out_of_the_image(tmp_path, width):
    data = sampled_jpeg(noise(width, 20), ((3, 1), (1, 1), (1, 1)), True)
    image, _ = ImageRecordDataset(write_images(tmp_path / "a.rec", [data]))[0]
    assert np.array_equal(image, decode(data))
