"""Masks, and images with flag=-1, are rendered in place where their headers say what they give."""

import sys
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset, native
from gluon_records import transforms as T
from gluon_records.engine import samples
from gluon_records.errors import BadRecordError
from gluon_records.images.encoded import EncodedImage

from ..images.png_writer import GREY, PALETTE, RGB, RGBA, png, random_samples, transparency
from ..support import by_pillow, encode, picture, write_images

SIZE = 64, 48


def as_png(colours, depth=8, **options):
    def draw(seed):
        numbers = random_samples(colours, depth, *SIZE, seed, patch=5)
        return png(numbers, colours, depth, [0, 4, 2, 1], **options)

    return draw


KINDS = {
    "colour JPEG": lambda seed: encode(picture(*SIZE, seed)),
    "grey JPEG": lambda seed: encode(picture(*SIZE, seed)[..., 0]),
    "CMYK JPEG": lambda seed: by_pillow(Image.new("CMYK", SIZE, (seed, 9, 99, 0)), "JPEG"),
    "colour": as_png(RGB),
    "grey": as_png(GREY),
    "2 bits": as_png(GREY, 2),
    "palette": as_png(PALETTE),
    "interlaced": as_png(PALETTE, 4, interlaced=True),
    "transparent": as_png(PALETTE, before=transparency(PALETTE)),
    "alpha": as_png(RGBA),
    "16 bits": as_png(GREY, 16),
    "BMP": lambda seed: encode(picture(*SIZE, seed), ".bmp"),
}
MASKS = ["grey", "2 bits", "palette", "interlaced", "transparent"]
RECIPES = {
    "none": [],
    "crop": [T.RandomCrop((40, 30)), T.RandomFlipLeftRight(), T.ToTensor()],
    "scale and pad": [T.Resize((90, 31)), T.RandomCrop(50, pad=4), T.RandomFlipTopBottom()],
    "resized crop": [T.RandomResizedCrop(21), T.RandomBrightness(0.5), T.ToTensor()],
    "warp": [T.RandomAffine(30), T.CenterCrop(40)],
}


def rec_of(path, kinds, count=8):
    return write_images(path, [KINDS[kinds[n % len(kinds)]](n) for n in range(count)])


def pairs_of(folder, masks, **options):
    images = rec_of(folder / "x.rec", ["colour"])
    return PairedRecordDataset(images, rec_of(folder / "y.rec", masks), flag=1, **options)


def batches(dataset, steps, workers=2, size=4, **options):
    transformed = dataset.transform(T.Compose(steps)) if steps else dataset
    loader = DataLoader(transformed, size, num_workers=workers, seed=0, **options)
    return [[(one.dtype, one.shape, one.tobytes()) for one in batch] for batch in loader]


def one_by_one(dataset, steps, **options):
    """The batches of images that are decoded whole, and whose type is not known before."""
    with mock.patch("gluon_records.engine.rendering._renderer_for", return_value=None):
        return batches(dataset, steps, workers=0, **options)


def forbid_python(monkeypatch):
    monkeypatch.setattr(samples, "_one_by_one", None)
    monkeypatch.setattr(EncodedImage, "__init__", None)
    monkeypatch.setitem(sys.modules, "PIL.Image", None)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("masks", [MASKS, ["colour"]], ids=["numbers", "colours"])
def test_masks_are_rendered_on_the_native_threads(recipe, masks, tmp_path, monkeypatch):
    pairs = pairs_of(tmp_path, masks, mask_fill=255)
    with mock.patch.object(native, "core", None):
        expected = batches(pairs, RECIPES[recipe], workers=0)
    cached = pairs.cache(1 << 22)
    forbid_python(monkeypatch)
    for dataset in (pairs, cached, cached):
        assert batches(dataset, RECIPES[recipe]) == expected


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(
    "kinds", [["colour JPEG", "CMYK JPEG", "colour", "palette"], ["grey JPEG", "grey", "2 bits"]]
)
@pytest.mark.parametrize("method", ["exact", "scaled"])
def test_images_as_stored_are_rendered_there_too(recipe, kinds, method, tmp_path, monkeypatch):
    dataset = ImageRecordDataset(rec_of(tmp_path / "x.rec", kinds), -1, decode=method)
    expected = one_by_one(dataset, RECIPES[recipe])
    cached = dataset.cache(1 << 22)
    forbid_python(monkeypatch)
    for source in (dataset, cached, cached):
        assert batches(source, RECIPES[recipe]) == expected


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        (["colour JPEG", "grey JPEG"], r"has shape \(48, 64, 1\)"),
        (["colour", "transparent"], r"has shape \(48, 64, 4\)"),
        (["colour", "alpha"], r"has shape \(48, 64, 4\)"),
        (["grey", "16 bits"], "has type uint16"),
    ],
)
def test_images_of_two_kinds_share_no_batch(kinds, message, tmp_path):
    dataset = ImageRecordDataset(rec_of(tmp_path / "x.rec", kinds), -1)
    cached = dataset.cache(1 << 22)
    for source in (dataset, cached, cached):
        assert batches(source, [], size=1) == one_by_one(dataset, [], size=1)
        with pytest.raises(ValueError, match=message):
            batches(source, [])


def test_an_unknown_kind_among_known_ones_changes_no_pixel(tmp_path):
    dataset = ImageRecordDataset(rec_of(tmp_path / "x.rec", ["colour JPEG"] * 5 + ["BMP"]), -1)
    steps, cached = RECIPES["resized crop"], dataset.cache(1 << 22)
    for source in (dataset, cached, cached):
        assert batches(source, steps) == one_by_one(dataset, steps)


def test_a_step_that_does_not_fit_the_channels_names_a_sample(tmp_path):
    dataset = ImageRecordDataset(rec_of(tmp_path / "x.rec", ["grey"]), -1)
    with pytest.raises(ValueError, match="does not fit an image of 1 channels") as caught:
        batches(dataset, [T.ToTensor(), T.Normalize((0.1, 0.2, 0.3))])
    assert "x.rec" in str(caught.value) + str(getattr(caught.value, "__notes__", ""))


@pytest.mark.parametrize("step", [T.RandomCrop(50), T.RandomAffine((20, 30))])
@pytest.mark.parametrize(
    ("fill", "message"), [(None, "mask_fill="), (-1, "does not fit"), (256, "does not fit")]
)
def test_a_mask_is_never_given_a_fill_that_it_lacks(step, fill, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        batches(pairs_of(tmp_path, ["palette"], mask_fill=fill), [step])


@pytest.mark.parametrize("fill", [None, -1])
def test_a_crop_inside_the_mask_needs_no_fill(fill, tmp_path, monkeypatch):
    pairs = pairs_of(tmp_path, ["palette"], mask_fill=fill)
    expected = one_by_one(pairs, RECIPES["crop"])
    forbid_python(monkeypatch)
    assert batches(pairs, RECIPES["crop"]) == expected


def test_a_damaged_mask_is_a_bad_record_without_pillow(tmp_path, monkeypatch):
    masks = [KINDS["palette"](number) for number in range(8)]
    masks[5] = masks[5][:-40] + bytes(28) + masks[5][-12:]
    images = rec_of(tmp_path / "x.rec", ["colour"])
    pairs = PairedRecordDataset(images, write_images(tmp_path / "y.rec", masks))
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(BadRecordError, match=r"y\.rec.*damaged"):
        batches(pairs, RECIPES["crop"])
    skipping = {"steps": RECIPES["crop"], "on_error": "skip"}
    assert batches(pairs, **skipping) == one_by_one(pairs, **skipping)


def test_worker_processes_deliver_masks_without_their_last_axis(tmp_path):
    pairs = pairs_of(tmp_path, ["palette"])
    found = batches(pairs, RECIPES["crop"], thread_pool=False)
    assert found == batches(pairs, RECIPES["crop"])
    assert found[0][1][:2] == (np.uint8, (4, 30, 40))


def test_a_mask_lacks_a_fill_also_after_it_has_become_floats(tmp_path):
    to_floats = T.Cast("float32")._with(_type_for_masks=np.dtype("float32"))  # as v2's ToDtype
    with pytest.raises(ValueError, match="mask_fill="):
        batches(pairs_of(tmp_path, ["palette"]), [to_floats, T.RandomCrop(50)])
