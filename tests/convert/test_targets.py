"""pack --targets and --encoding .npy, and what show draws."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

from gluon_records import ImageRecordDataset, PairedRecordDataset, RecordFileDataset, recordio

from ..datasets.test_pairs import palette_image
from ..support import by_pillow, encode, exr, floats, npy, numbered_image, numbers_in, write_images
from .conftest import put
from .test_archives import suggested


def ids(number, size=32):
    mask = np.full((size, size), number, np.uint8)
    mask[size // 3 :, size // 2 :] = 255
    return mask


@pytest.fixture
def folders(tmp_path):
    for n in range(10):
        put(tmp_path / "images" / f"Scene {n}.jpg", numbered_image(n))
        put(tmp_path / "masks" / f"scene {n}.png", by_pillow(palette_image(ids(n)), "PNG"))
    return tmp_path


@pytest.mark.parametrize(
    "flags", [[], ["--quality", 90], ["--resize", 21], ["--encoding", ".npy"], ["--shuffle"]]
)
def test_masks_are_matched_by_name_and_never_lossy(cli, folders, flags):
    cli("pack", "images", "set.rec", "--targets", "masks", *flags)
    pairs = PairedRecordDataset("set.rec", "set_targets.rec")
    assert len(pairs) == 10
    for image, mask in pairs:
        assert np.unique(mask).tolist() == [numbers_in(image) % 16, 255]


def test_a_split_and_shards_keep_pairs_together(cli, folders):
    cli("pack", "images", "set.rec", "--targets", "masks", "--val-ratio", 0.2, "--shards", 2)
    shards = [sorted(folders.glob(f"{stem}-*.rec")) for stem in ("set", "set_targets")]
    train, val = (
        PairedRecordDataset(*shards),
        PairedRecordDataset("set_val.rec", "set_val_targets.rec"),
    )
    assert (len(train), len(val)) == (8, 2)
    assert all(numbers_in(image) == mask[0, 0] for image, mask in [*train, *val])
    assert "is from another run" in cli("pack", "images", "set.rec", "--force").err


def test_unmatched_files_and_other_sizes_are_listed(cli, folders):
    (folders / "masks/scene 1.png").rename(folders / "masks/stray.png")
    put(folders / "masks/scene 2.png", encode(ids(2, 30), ".png"))
    put(folders / "masks/scene 3.tif", encode(ids(3), ".tif"))
    err = cli("pack", "images", "set.rec", "--targets", "masks", status=1).err
    assert not list(folders.glob("*.rec"))
    cli("pack", "images", "set.rec", "--targets", "masks", "--skip-bad")
    for text in (err, (folders / "set.skipped.txt").read_text()):
        assert "'Scene 1.jpg' has no target" in text and "stray.png' is a target without" in text
        assert "is 30 x 30 pixels, not 32 x 32" in text and "has several targets" in text
    assert len(PairedRecordDataset("set.rec", "set_targets.rec")) == 7


def test_namesakes_in_class_folders_go_by_their_path(cli, tmp_path):
    for n, name in enumerate(["a/1", "b/1", "b/2"]):
        put(tmp_path / f"images/{name}.jpg", numbered_image(n))
        put(tmp_path / f"masks/{name if n < 2 else 2}.png", encode(ids(n), ".png"))
    cli("pack", "images", "set.rec", "--targets", "masks")
    assert [mask[0, 0] for _, mask in PairedRecordDataset("set.rec", "set_targets.rec")] == [
        0,
        1,
        2,
    ]


def test_exr_pairs_become_arrays_with_their_values(cli, tmp_path):
    for seed, folder in enumerate(["noisy", "clean"]):
        planes = floats(30, 20, seed).transpose(2, 0, 1)
        put(tmp_path / folder / "a.exr", exr(dict(zip("RGB", planes))))
    flags = "--targets", "clean", "--targets-are", "images"
    cli("pack", "noisy", "arrays.rec", *flags, "--encoding", ".npy")
    cli("pack", "noisy", "files.rec", *flags)
    assert recordio.unpack(RecordFileDataset("arrays.rec")[0])[1] == npy(floats(30, 20))
    for name, kind in [("arrays", "NPY"), ("files", "EXR")]:
        pair = PairedRecordDataset(f"{name}.rec", f"{name}_targets.rec", -1, target="image")[0]
        assert np.array_equal(pair, [floats(30, 20, 0), floats(30, 20, 1)])
        cli("verify", f"{name}.rec")
        cli("show", f"{name}.rec", "--force")
        cli("extract", f"{name}.rec", name)
        assert len(list((tmp_path / name).rglob(f"*.{kind.lower()}"))) == 1
        assert json.loads(cli("info", f"{name}.rec", "--json").out)["sample"]["formats"] == {
            kind: 1
        }
    assert "--encoding .npy" in cli("pack", "noisy", "lossy.rec", "--resize", 8, status=1).err


@pytest.mark.parametrize("flags", [["--quality", 99], ["--encoding", ".npy"]])
@pytest.mark.parametrize("tagged", [False, True])
def test_a_mask_stays_on_an_image_that_is_turned_upright(cli, tmp_path, flags, tagged):
    upright, exif = ids(0), Image.Exif()
    exif[274] = 3
    put(tmp_path / "images/a.jpg", by_pillow(upright[::-1, ::-1], "JPEG", exif=exif))
    mask = by_pillow(upright[::-1, ::-1], "PNG", exif=exif) if tagged else encode(upright, ".png")
    put(tmp_path / "masks/a.png", mask)
    assert "it was applied" in cli("pack", "images", "set.rec", "--targets", "masks", *flags).err
    image, mask = PairedRecordDataset("set.rec", "set_targets.rec")[0]
    assert np.array_equal(mask, upright) and np.array_equal(image[..., 0] > 127, mask > 0)


def test_an_array_with_its_channels_first_is_refused(cli, tmp_path):
    put(tmp_path / "arrays/a.npy", npy(floats(80, 60).transpose(2, 0, 1)))
    assert "with its channels last" in cli("pack", "arrays", "set.rec", status=1).err


def test_arrays_from_photographs_are_rgb(cli, folders):
    cli("pack", "images", "arrays.rec", "--encoding", ".npy")
    cli("pack", "images", "files.rec")
    assert np.array_equal(*(ImageRecordDataset(f"{n}.rec")[3][0] for n in ("arrays", "files")))


def test_show_draws_masks_and_boxes_where_they_are(cli, tmp_path):
    mask = np.zeros((160, 160), np.uint8)
    mask[40:120, 16:80] = 3
    label = [2, 5, 3, 0.1, 0.25, 0.5, 0.75]
    write_images(tmp_path / "x.rec", [encode(np.zeros_like(mask), ".png")], [label])
    write_images(tmp_path / "y.rec", [encode(mask, ".png")])
    for flags in (["--masks", "y.rec"], ["--boxes"]):
        cli("show", "x.rec", "--force", *flags)
        rows, columns = np.nonzero(cv2.imread("sheet.png")[6:166, 6:166].any(axis=2))
        drawn = columns.min(), rows.min(), columns.max(), rows.max()
        assert np.abs(np.subtract(drawn, [16, 40, 80, 120])).max() <= 1


@pytest.mark.parametrize(("mode", "channels"), [("LA", 4), ("RGB", 3)])
@pytest.mark.parametrize("flags", [[], ["--resize", 16]])
def test_a_mask_with_other_channels_is_named(cli, folders, mode, channels, flags):
    assert "channels," not in cli("pack", "images", "a.rec", "--targets", "masks", *flags).err
    put(folders / "masks" / "scene 0.png", by_pillow(Image.fromarray(ids(0)).convert(mode), "PNG"))
    remarks = cli("pack", "images", "b.rec", "--targets", "masks", *flags).err
    assert f"'masks/scene 0.png' load with {channels} channels, and most others with 1" in remarks


def test_cityscapes_is_packed_by_following_the_messages(cli, tmp_path):
    for n, place in enumerate(["train/aachen", "train/bonn", "val/ulm"]):
        name = f"{place}/{place.partition('/')[2]}_000000_000019"
        put(tmp_path / f"leftImg8bit/{name}_leftImg8bit.png", numbered_image(n))
        for kind, value in {"color": 99, "instanceIds": 98, "labelIds": n}.items():
            put(tmp_path / f"gtFine/{name}_gtFine_{kind}.png", encode(ids(value), ".png"))
    errors = cli("pack", "leftImg8bit", "city.rec", "--targets", "gtFine", status=1).err
    for command in suggested(errors):
        flags = cli(*command, status=1).err.splitlines()[-1].split()
        assert flags == ["--image-suffix=_leftImg8bit", "--target-suffix=_gtFine_labelIds"]
        cli(*command, *flags)
    for split, numbers in {"train": [0, 1], "val": [2]}.items():
        pairs = PairedRecordDataset(f"city_{split}.rec", f"city_{split}_targets.rec")
        assert [(numbers_in(x), mask[0, 0]) for x, mask in pairs] == [(n, n) for n in numbers]


@pytest.mark.parametrize(
    ("image", "mask", "flags"),
    [
        (".png", "_mask.png", "--target-suffix _MASK"),
        (".png", "_mask.png", "--image-suffix .png --target-suffix _mask.png"),
        ("_sat.jpg", "-mask.png", "--image-suffix _sat --target-suffix=-mask"),
        ("_sat.jpg", ".png", "--image-suffix _sat"),
        (".jpg", ".png", "--target-suffix .png"),
    ],
)
def test_images_and_masks_can_share_a_folder(cli, tmp_path, image, mask, flags):
    for n in (1, 2, 11):
        put(tmp_path / f"all/{n}{image}", numbered_image(n))
        put(tmp_path / f"all/{n}{mask}", encode(ids(n), ".png"))
    assert "--target-suffix" in cli("pack", "all", "a.rec", "--targets", "all", status=1).err
    cli("pack", "all", "a.rec", "--targets", "all", *flags.split())
    pairs = PairedRecordDataset("a.rec", "a_targets.rec")
    assert sorted((numbers_in(x), y[0, 0]) for x, y in pairs) == [(1, 1), (2, 2), (11, 11)]
    assert pairs.keys.tolist() == [0, 1, 2]


def test_a_list_may_name_some_of_the_pairs(cli, tmp_path):
    for n in range(3):
        put(tmp_path / f"images/{n}.jpg", numbered_image(n))
        put(tmp_path / f"masks/{n}.png", encode(ids(n), ".png"))
    put(tmp_path / "val.txt", b"2\n0\n")
    command = "pack", "val.txt", "a.rec", "--root", "images", "--targets", "masks", "--force"
    assert "Left out 1 target of" in cli(*command).err
    pairs = PairedRecordDataset("a.rec", "a_targets.rec")
    assert [(numbers_in(x), y[0, 0]) for x, y in pairs] == [(2, 2), (0, 0)]
    (tmp_path / "images/1.jpg").unlink()
    assert "without an image" in cli(*command, status=1).err
