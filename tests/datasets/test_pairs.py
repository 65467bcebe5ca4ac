import pickle
import sys

import numpy as np
import pytest
from PIL import Image

from gluon_records import DataLoader, PairedRecordDataset, RecordError
from gluon_records import transforms as T

from ..support import (
    by_pillow,
    encode,
    noise,
    numbered_image,
    numbers_in,
    same_batches,
    write_images,
)

AUGMENT = T.Compose([T.RandomResizedCrop(16), T.RandomFlipLeftRight(), T.ToTensor()])


def flat_mask(number, size=32):
    return encode(np.full((size, size), number, np.uint8), ".png")


def pair_files(folder, image_keys, mask_keys):
    return [
        write_images(folder / f"{name}.rec", list(map(draw, keys)), keys, list(keys))
        for name, draw, keys in [("x", numbered_image, image_keys), ("y", flat_mask, mask_keys)]
    ]


@pytest.fixture
def files(tmp_path):
    return pair_files(tmp_path, range(3, 23), range(22, 2, -1))


def unchanged(*items):
    return items if len(items) > 1 else items[0]


def test_files_are_joined_by_key_not_by_position(files):
    pairs = PairedRecordDataset(*files)
    assert pairs.keys.tolist() == pairs.labels.tolist() == [*range(3, 23)]
    for images, masks in DataLoader(pickle.loads(pickle.dumps(pairs)), 8, shuffle=True):
        assert masks.shape[1:] == (32, 32) and masks.dtype == np.uint8
        assert numbers_in(images).tolist() == masks[:, 0, 0].tolist()


def test_many_targets_may_share_an_image(files):
    pairs = PairedRecordDataset(*files, pairs=[(3, 9), (3, 10), (5, 9)])
    assert [(numbers_in(x), y[0, 0]) for x, y in pairs] == [(3, 9), (3, 10), (5, 9)]
    assert pairs.sample([2]).keys.tolist() == [5]


@pytest.mark.parametrize(
    ("mask_keys", "pairs", "message"),
    [
        ([1, 3], None, r"y\.rec has no record with the key 2, which .*x\.rec has"),
        ([1, 2, 3, 4], None, r"x\.rec has no record with the key 4, which .*y\.rec has"),
        ([1, 2], [(1, 1), (2, 7)], r"y\.rec has no record with the key 7, which pairs has"),
    ],
)
def test_a_missing_key_is_named(tmp_path, mask_keys, pairs, message):
    with pytest.raises(RecordError, match=message):
        PairedRecordDataset(*pair_files(tmp_path, [1, 2, 3], mask_keys), pairs=pairs)


def test_keys_that_repeat_between_files_are_refused(files):
    with pytest.raises(RecordError, match="several records with the key 3"):
        PairedRecordDataset(files[0], [files[1], files[1]])
    with pytest.raises(ValueError, match=r"must be \(image key, target key\), not 3"):
        PairedRecordDataset(*files, pairs=[3, 4])


@pytest.mark.parametrize("bad", [flat_mask(2, 30), flat_mask(2)[:50]], ids=["size", "damage"])
def test_a_bad_pair_is_named_or_replaced_whole(tmp_path, bad):
    images, masks = pair_files(tmp_path, range(6), range(6))
    write_images(masks, [bad if key == 2 else flat_mask(key) for key in range(6)])
    pairs = PairedRecordDataset(images, masks).transform(AUGMENT)
    with pytest.raises(RecordError, match=r"y\.rec: record 2 .*(30 x 30.*x\.rec.*32 x 32|damaged)"):
        list(DataLoader(pairs, 6))
    loader = DataLoader(PairedRecordDataset(images, masks), 6, on_error="skip")
    ((x, y),) = loader
    assert numbers_in(x).tolist() == y[:, 0, 0].tolist() and 2 not in y
    assert [error.key for error in loader.skipped] == [2]


def palette_image(ids):
    image = Image.fromarray(ids).convert("P")
    image.putpalette(noise(256, 1).tobytes())
    return image


IDS = noise(32, 32)[..., 0] % 4
MASKS = {
    "16 bits": (encode(IDS * np.uint16(20000), ".png"), IDS * np.uint16(20000)),
    "1 bit": (by_pillow(IDS > 1, "PNG"), IDS // 2),
    "2-bit palette": (by_pillow(palette_image(IDS), "PNG", bits=2), IDS),
    "clear palette": (by_pillow(palette_image(IDS), "PNG", transparency=0), IDS),
    **{kind: (by_pillow(palette_image(IDS), kind), IDS) for kind in ("PNG", "TIFF", "BMP", "GIF")},
    "1-bit TIFF": (by_pillow(IDS > 1, "TIFF"), IDS // 2),
    "int32": (by_pillow(IDS * np.int32(-70000), "TIFF"), IDS * np.int32(-70000)),
    "colours": (encode(noise(32, 32), ".png"), noise(32, 32)),
}


@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_keeps_its_numbers_through_colour_steps(tmp_path, kind):
    data, ids = MASKS[kind]
    images = write_images(tmp_path / "x.rec", [numbered_image(1)])
    pairs = PairedRecordDataset(images, write_images(tmp_path / "y.rec", [data]))
    steps = [
        T.RandomColorJitter(0.5, 0.5, 0.5),
        T.Pixelwise(unchanged),
        T.ToTensor(),
        T.Normalize(0.5, 0.1),
    ]
    image, mask = pairs.transform(T.Compose(steps))[0]
    assert image.shape == (3, 32, 32) and image.min() < 0
    assert mask.dtype == ids.dtype and np.array_equal(mask, ids)


def test_a_palette_without_pillow_is_no_bad_record(tmp_path, monkeypatch):
    rec = write_images(tmp_path / "y.rec", [MASKS["TIFF"][0]])
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ModuleNotFoundError, match="pip install Pillow"):
        list(DataLoader(PairedRecordDataset(rec, rec), 1, on_error="skip"))


class Subclass(PairedRecordDataset):
    def __getitem__(self, index):
        return super().__getitem__(index)


def test_every_route_moves_the_mask_alike(tmp_path, start_method):
    rec = write_images(tmp_path / "x.rec", [encode(noise(40, 30, n), ".png") for n in range(9)])
    pairs, crop = PairedRecordDataset(rec, rec), T.Compose([T.RandomCrop(20), T.ToTensor()])
    expected = list(DataLoader(pairs.transform(crop), 4, seed=1, num_workers=0))
    assert np.array_equal((expected[0][0] * 255).round().transpose(0, 2, 3, 1), expected[0][1])
    for dataset in [
        pairs.transform(crop[0]).transform_first(crop[1]),
        pairs.transform(crop).transform(unchanged),
        pairs.transform(T.Compose([]), lazy=False).transform(crop),
        Subclass(rec, rec).transform(crop),
    ]:
        assert same_batches(DataLoader(dataset, 4, seed=1, num_workers=2), expected)


def test_steps_that_would_leave_the_target_behind_are_refused(files):
    class OwnFlip(T.RandomFlipLeftRight):
        def __call__(self, image):
            return super().__call__(image)

    pairs = PairedRecordDataset(*files)
    for step in (OwnFlip(), T.RandomApply([unchanged, T.RandomFlipTopBottom()])):
        with pytest.raises(ValueError, match="would move the image without its target"):
            pairs.transform(T.Compose([step]))
    with pytest.raises(ValueError, match=r"changed the image's size from \(32, 32\) to \(32, 9\)"):
        pairs.transform(T.Compose([T.Pixelwise(lambda image: image[:9])]))[0]
    with pytest.raises(ValueError, match="cannot be moved together"):
        pairs.transform(lambda x, y: (x[:9], y)).transform(T.RandomCrop(8))[0]
    shrunk = PairedRecordDataset(*files, target="image").transform_first(T.Resize(8))
    for dataset in (shrunk, pickle.loads(pickle.dumps(shrunk))):
        with pytest.raises(ValueError, match="Give all geometric steps to transform"):
            dataset.transform(T.RandomCrop(8))


def test_with_gluon(mx, files):
    from gluon_records import gluon

    stock, pairs = mx.gluon.data.vision.transforms, gluon.PairedRecordDataset(*files)
    flip = stock.Compose([stock.RandomFlipLeftRight(), stock.ToTensor()])
    with pytest.raises(ValueError, match="RandomFlipLeftRight would move the image without"):
        pairs.transform(T.Compose([flip]))
    with pytest.raises(ValueError, match="leave its mask behind"):
        pairs.transform_first(flip)
    pairs = pairs.transform(T.Compose([T.RandomFlipLeftRight(), stock.ToTensor()]))
    for kind in (gluon.DataLoader, mx.gluon.data.DataLoader):
        images, masks = next(iter(kind(pairs, 8, True)))
        assert numbers_in(images).tolist() == masks.asnumpy()[:, 0, 0].tolist()


def test_state_belongs_to_one_pairing(files):
    loader = DataLoader(PairedRecordDataset(*files, pairs=[(3, 4), (4, 3)]), 1)
    other = DataLoader(PairedRecordDataset(*files, pairs=[(3, 3), (4, 4)]), 1)
    loader.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="another loader's"):
        other.load_state_dict(loader.state_dict())
