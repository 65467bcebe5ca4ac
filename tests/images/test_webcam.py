"""Motion-JPEG frames, whose restart intervals are padded."""

import re

import cv2
import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records import transforms as T

from ..support import decode, encode, noise, outside_files, write_images
from .test_damage import without

RESTART = re.compile(rb"\xff[\xd0-\xd7]")


def frame(interval, seed=0):
    return encode(noise(160, 120, seed), ".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, interval)


def padded(data, lengths, seed=0):
    """Before each restart marker, random bytes of one of `lengths`."""
    rng, scan = np.random.RandomState(seed), data.index(b"\xff\xda")

    def pad(marker):
        return rng.randint(0, 255, rng.choice(lengths), np.uint8).tobytes() + marker[0]

    return data[:scan] + RESTART.sub(pad, data[scan:])


FORMS = {
    "whole": lambda data: data,
    "no Huffman tables": lambda data: without(data, b"\xff\xc4"),
    "fill bytes": lambda data: data.replace(b"\xff\xd1", b"\xff\xff\xd1"),
    "no end marker": lambda data: data[:-2],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("lengths", [range(1, 18), range(4), [*[3] * 20, 17]], ids=str)
def test_padded_frames_give_opencvs_pixels_whatever_the_crop(tmp_path, form, lengths):
    frames = [padded(frame(interval), lengths, interval) for interval in (1, 3, 10, 40)]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", list(map(FORMS[form], frames))))
    expected = np.stack(list(map(decode, frames)))
    for x, y, width, height in [
        (0, 0, 160, 120),
        (0, 0, 9, 20),
        (70, 30, 40, 40),
        (150, 110, 9, 9),
    ]:
        ((images, _),) = DataLoader(dataset.transform(T.CropResize(x, y, width, height)), 4)
        assert np.array_equal(images, expected[:, y : y + height, x : x + width])


@pytest.mark.parametrize("crop", [T.CropResize(0, 0, 160, 120), T.CropResize(0, 0, 9, 20)])
@pytest.mark.parametrize(
    "data",
    [frame(10).replace(b"\xff\xd0", bytes(range(20)) + b"\xff\xd0"), padded(frame(10), [90])],
    ids=["one interval ends early", "too long for padding"],
)
def test_other_stray_bytes_before_a_restart_marker_are_damage(tmp_path, data, crop):
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [data]))
    with pytest.raises(RecordError, match=r"record 0 .*data left over"):
        dataset.transform(crop)[0]


def assert_decodes_as_in_opencv(folder, data):
    dataset = ImageRecordDataset(write_images(folder / "a.rec", [data]))
    assert np.array_equal(dataset[0][0], decode(data))
    for x, y in [(0, 0), (40, 70)]:
        ((images, _),) = DataLoader(dataset.transform(T.CropResize(x, y, 20, 20)), 1)
        assert np.array_equal(images[0], decode(data)[y : y + 20, x : x + 20])


def test_a_real_webcams_frame(tmp_path):
    (path,) = outside_files("samples/images/mjpeg.jpg")
    assert_decodes_as_in_opencv(tmp_path, path.read_bytes())


def test_a_whole_byte_of_ones_after_some_intervals(tmp_path):
    """As that webcam writes. A last bit of 0 shows that an interval has filled its last byte."""
    even = re.escape(bytes(range(2, 256, 2)))
    data, count = re.subn(
        rb"(?<=[%b])(?=\xff[\xd0-\xd7])" % even,
        b"\xff\0",
        encode(noise(320, 320), ".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, 1),
    )
    assert 1 < count < 100  # of 399 markers
    assert_decodes_as_in_opencv(tmp_path, data)
