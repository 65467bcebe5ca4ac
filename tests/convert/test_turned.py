"""Photographs with an EXIF rotation, and the boxes and masks that were drawn on them."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from gluon_records import ImageRecordDataset, PairedRecordDataset

from ..support import by_pillow, encode
from .conftest import put
from .test_exporters import coco_file, corners

ONLY_UPRIGHT, ONLY_STORED, EITHER = [10, 70, 20, 25], [70, 10, 25, 20], [10, 20, 20, 10]


def tagged(pixels, orientation, kind="JPEG"):
    exif = Image.Exif()
    exif[274] = orientation
    return by_pillow(pixels, kind, exif=exif)


def photograph(path, orientation, width=48):
    """Writes one with a bright corner, and returns its stored and its upright pixels."""
    stored = np.zeros((32, width), np.uint8)
    stored[:8, :16] = 255
    with Image.open(put(path, tagged(stored, orientation))) as image:
        return stored, np.where(np.asarray(ImageOps.exif_transpose(image)) > 127, 255, 0).astype(
            "u1"
        )


def assert_in_line(count=1):
    for exif in (False, True):
        pairs = PairedRecordDataset("a.rec", "a_targets.rec", exif=exif)
        assert len(pairs) == count
        for image, mask in pairs:
            assert np.array_equal(image[..., 0] > 127, np.atleast_3d(mask)[..., 0] > 127)


@pytest.mark.parametrize("flags", ["", "--color -1", "--targets-are images", "--quality 99"])
@pytest.mark.parametrize("width", [32, 48])
def test_an_upright_or_tagged_mask_lies_on_its_photograph(cli, tmp_path, width, flags):
    for n in range(1, 9):
        _, upright = photograph(tmp_path / f"images/{n}.jpg", n, width)
        put(tmp_path / f"masks/{n}.png", encode(upright, ".png"))
        stored, _ = photograph(tmp_path / f"images/tagged{n}.jpg", n, width)
        put(tmp_path / f"masks/tagged{n}.png", tagged(stored, n, "PNG"))
    cli("pack", "images", "a.rec", "--targets", "masks", *flags.split())
    assert_in_line(16)


@pytest.mark.parametrize("flags", ["", "--color -1", "--quality 99"])
def test_masks_that_fit_only_as_stored_decide_for_the_others(cli, tmp_path, flags):
    for name, (orientation, width) in {"a": (3, 48), "b": (6, 32), "c": (8, 48)}.items():
        stored, _ = photograph(tmp_path / f"images/{name}.jpg", orientation, width)
        put(tmp_path / f"masks/{name}.png", encode(stored, ".png"))
    cli("pack", "images", "a.rec", "--targets", "masks", *flags.split())
    assert_in_line(3)


def test_masks_of_both_kinds_leave_a_square_one_to_the_user(cli, tmp_path):
    for name, (width, frame) in {"a": (48, 0), "b": (48, 1), "c": (32, 0)}.items():
        mask = photograph(tmp_path / f"images/{name}.jpg", 6, width)[frame]
        put(tmp_path / f"masks/{name}.png", encode(mask, ".png"))
    errors = cli("pack", "images", "a.rec", "--targets", "masks", status=1).err
    assert "1 of the images" in errors and "'c.jpg' has a target" in errors
    cli("pack", "images", "a.rec", "--targets", "masks", "--drawn-on", "stored")
    assert_in_line(3)


def test_photographs_that_are_turned_alike_keep_their_bytes(cli, tmp_path):
    for folder in ("images", "sharp"):
        photograph(tmp_path / folder / "a.jpg", 6)
    cli("pack", "images", "a.rec", "--targets", "sharp", "--targets-are", "images")
    for name in ("a.rec", "a_targets.rec"):
        assert (tmp_path / "images/a.jpg").read_bytes() in (tmp_path / name).read_bytes()


def test_a_turned_16_bit_image_keeps_its_values(cli, tmp_path):
    stored = np.arange(12, dtype=np.uint16).reshape(3, 4) * 300
    put(tmp_path / "images/a.png", tagged(stored, 3, "PNG"))
    put(tmp_path / "masks/a.png", encode(np.zeros((3, 4), np.uint8), ".png"))
    cli("pack", "images", "a.rec", "--targets", "masks")
    assert np.array_equal(ImageRecordDataset("a.rec", flag=-1)[0][0][..., 0], stored[::-1, ::-1])


@pytest.fixture
def pack_boxes(cli, tmp_path):
    """Each box gets a JPEG that is stored as 100 x 80, with that size stated and orientation 6."""

    def run(boxes, *flags, status=0):
        for n in range(len(boxes)):
            put(tmp_path / f"{n}.jpg", tagged(np.zeros((80, 100), np.uint8), 6))
        images = [{"file_name": f"{n}.jpg", "width": 100, "height": 80} for n in range(len(boxes))]
        annotations = [{"image_id": n, "bbox": box} for n, box in enumerate(boxes)]
        source = coco_file(tmp_path / "a.json", images, annotations)
        return cli("pack", source, "a.rec", "--boxes", *flags, status=status).err

    return run


def test_boxes_that_fit_only_upright_outweigh_the_stated_sizes(pack_boxes):
    pack_boxes([EITHER, ONLY_UPRIGHT])
    assert [corners(0), corners(1)] == [[[10, 20, 30, 30]], [[10, 70, 30, 95]]]


@pytest.mark.parametrize("other", [EITHER, ONLY_STORED, [10, 70, 20, 11.5]])
def test_otherwise_the_stated_size_decides(pack_boxes, other):
    pack_boxes([EITHER, other])
    assert corners() == [[50, 10, 60, 30]]


def test_boxes_that_contradict_each_other_are_left_to_the_user(pack_boxes):
    boxes = [EITHER, ONLY_UPRIGHT, ONLY_STORED]
    assert "--drawn-on upright" in pack_boxes(boxes, status=1)
    pack_boxes(boxes, "--drawn-on", "upright")
    expected = [[[10, 20, 30, 30]], [[10, 70, 30, 95]], [[50, 70, 70, 95]]]
    assert [corners(row) for row in range(3)] == expected
