"""Patches of large JPEGs, which are decoded from seek points after the first."""

import os
import pickle

import cv2
import numpy as np
import pytest
from PIL import Image

from gluon_records import DataLoader, ImageFolderDataset, ImageRecordDataset, RecordError, native
from gluon_records import transforms as T
from gluon_records.cli import main
from gluon_records.sources import seek_index

from .. import kernels
from ..images.test_decoding import SAMPLINGS
from ..support import by_pillow, decode, encode, noise, picture, write_images

pytestmark = pytest.mark.skipif(not native.core, reason="seek points are the extension's")

WIDTH, HEIGHT = 1301, 907
TOP, BOTTOM = (600, 20, 90, 70), (600, 800, 90, 70)


def large(seed=0):
    return picture(WIDTH, HEIGHT, seed) // 2 + noise(WIDTH, HEIGHT, seed) // 8


@pytest.fixture(scope="module")
def jpeg():
    return encode(large())


def patch(dataset, box, number=0):
    return dataset.transform(T.CropResize(*box))[number][0]


def cut(image, box):
    x, y, width, height = box
    return image[y : y + height, x : x + width]


def overwrite(path, at, data):
    """As a failing disk would, with the file's time unchanged."""
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def spoil_the_upper_rows(path, start=0, size=None):
    """Only a decoder that seeks can get past this marker."""
    overwrite(path, start + (size or os.path.getsize(path)) // 20, b"\xff\xd9" * 50)


ENCODERS = {
    **{
        name: lambda image, factor=factor: encode(
            image, ".jpg", cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor
        )
        for name, factor in SAMPLINGS.items()
    },
    **{
        f"restart every {mcus}": lambda image, mcus=mcus: encode(
            image, ".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, mcus
        )
        for mcus in (1, 32, 82, 500)
    },
    "grey": lambda image: encode(image[..., 0]),
    "cmyk": lambda image: by_pillow(Image.fromarray(image).convert("CMYK"), "JPEG", quality=95),
}


@pytest.mark.parametrize("table", kernels.TABLES)
@pytest.mark.parametrize("kind", ENCODERS)
def test_each_patch_is_that_of_the_whole_image(tmp_path, kind, table):
    data = ENCODERS[kind](large())
    path, rng = write_images(tmp_path / "a.rec", [data]), np.random.RandomState(0)
    dataset, whole = ImageRecordDataset(path), decode(data)
    edges = [(0, 0, 9, 9), (WIDTH - 9, HEIGHT - 9, 9, 9), (512, 16, 512, 16), (0, 99, WIDTH, 3)]
    drawn = rng.randint((0, 0, 1, 1), (WIDTH - 300, HEIGHT - 300, 300, 300), (25, 4)).tolist()
    with kernels.using(table):
        for box in edges + drawn:
            assert np.array_equal(patch(dataset, box), cut(whole, box)), box
        spoil_the_upper_rows(path)
        assert np.array_equal(patch(dataset, BOTTOM), cut(whole, BOTTOM))


@pytest.mark.parametrize("by", [2, 4, 8])
def test_a_scaled_patch(tmp_path, jpeg, by):
    path = write_images(tmp_path / "a.rec", [jpeg])
    crop = T.CropResize(640, 560, 160, 240, (160 // by, 240 // by))
    patches = ImageRecordDataset(path, decode="scaled").transform(crop)
    expected = cut(
        decode(jpeg, getattr(cv2, f"IMREAD_REDUCED_COLOR_{by}")),
        (640 // by, 560 // by, 160 // by, 240 // by),
    )
    assert np.array_equal(patches[0][0], expected)
    spoil_the_upper_rows(path)
    assert np.array_equal(patches[0][0], expected)


def test_a_file_in_a_folder(tmp_path, jpeg):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "0.jpg").write_bytes(jpeg)
    dataset = ImageFolderDataset(tmp_path)
    patch(dataset, TOP)
    spoil_the_upper_rows(tmp_path / "a" / "0.jpg")
    assert np.array_equal(patch(dataset, BOTTOM), cut(decode(jpeg), BOTTOM))


def test_another_dataset_or_a_copy_knows_no_points(tmp_path, jpeg):
    path = write_images(tmp_path / "a.rec", [jpeg])
    dataset = ImageRecordDataset(path)
    patch(dataset, TOP)
    spoil_the_upper_rows(path)
    for other in (ImageRecordDataset(path), pickle.loads(pickle.dumps(dataset))):
        with pytest.raises(RecordError, match="damaged JPEG"):
            patch(other, BOTTOM)


@pytest.mark.parametrize("place", ["label", "tables", "the patch's rows"])
def test_a_checksum_still_guards_every_byte_of_the_sample(tmp_path, jpeg, place):
    path = write_images(tmp_path / "a.rec", [jpeg])
    assert not main(["checksum", str(path)])
    dataset = ImageRecordDataset(path)
    patch(dataset, BOTTOM)
    at = {"label": 14, "tables": 32 + jpeg.index(b"\xff\xdb") + 9}.get(place, len(jpeg) * 83 // 90)
    with open(path, "rb") as file:
        overwrite(path, at, bytes([file.read()[at] ^ 1]))
    with pytest.raises(RecordError, match="checksum"):
        patch(dataset, BOTTOM)


def test_damage_below_a_patch_is_not_its_concern(tmp_path, jpeg):
    half = len(jpeg) // 2
    damaged = jpeg[:half] + b"\1" + b"\xff\0" * 6 + jpeg[half:]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [damaged]))
    for _ in range(2):
        assert np.array_equal(patch(dataset, TOP), cut(decode(jpeg), TOP))
        with pytest.raises(RecordError, match="unknown Huffman code"):
            patch(dataset, BOTTOM)


def test_a_progressive_jpeg_has_no_points(tmp_path):
    data = encode(large(), ".jpg", cv2.IMWRITE_JPEG_PROGRESSIVE, 1)
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [data]))
    for box in (TOP, BOTTOM):
        assert np.array_equal(patch(dataset, box), cut(decode(data), box))


def test_a_full_index_keeps_the_first_images(tmp_path, jpeg, monkeypatch):
    monkeypatch.setattr(seek_index, "MOST_BYTES", 6000)  # an image takes about 2,400
    path = write_images(tmp_path / "a.rec", [jpeg] * 3)
    dataset, expected = ImageRecordDataset(path), cut(decode(jpeg), BOTTOM)
    for number in (0, 1, 2, 2):
        assert np.array_equal(patch(dataset, BOTTOM, number), expected)
    size = os.path.getsize(path) // 3
    for number in range(3):
        spoil_the_upper_rows(path, number * size, size)
    assert all(np.array_equal(patch(dataset, BOTTOM, number), expected) for number in (0, 1))
    with pytest.raises(RecordError):
        patch(dataset, BOTTOM, 2)


def test_threads_that_meet_the_same_images_at_once(tmp_path):
    images = [encode(large(seed)) for seed in range(3)]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    patches = dataset.sample([0, 0, 1, 1, 2, 2] * 4).transform(T.CropResize(*BOTTOM))
    ((batch, labels),) = DataLoader(patches, 24, num_workers=4)
    expected = np.stack([cut(decode(data), BOTTOM) for data in images])
    assert np.array_equal(batch, expected[labels.astype(int)])


def unchanged(image):
    return image


def test_what_one_worker_process_learns_serves_the_others(tmp_path, jpeg, start_method):
    path = write_images(tmp_path / "a.rec", [jpeg])
    dataset = ImageRecordDataset(path)
    patches = dataset.transform(T.CropResize(*TOP)).transform_first(unchanged)
    with DataLoader(patches, 1, num_workers=1) as loader:
        list(loader)
    spoil_the_upper_rows(path)
    assert np.array_equal(patch(dataset, BOTTOM), cut(decode(jpeg), BOTTOM))
