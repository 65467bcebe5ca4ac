"""Mosaics: their pixels and targets, their partners, and what is refused."""

import math
import pickle
from itertools import chain

import cv2
import numpy as np
import pytest

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    PairedRecordDataset,
    native,
    samplers,
)
from gluon_records import transforms as T
from gluon_records.engine.canvases import Canvases
from gluon_records.errors import BadRecordError

from ..records.annotated import annotation, write_annotated
from ..support import decode, encode, npy, picture, same_batches, write_images
from .mosaics import image_of, members, with_boxes, write_samples

SIZE, COUNT = 32, 20
AFFINE = T.RandomAffine(10, (0.1, 0.1), (0.5, 1.5), interpolation="bilinear", fill=114)
RECIPES = {
    "YOLO": [AFFINE, T.CenterCrop(SIZE), T.RandomHSV(0.015, 0.7, 0.4), T.RandomFlipLeftRight()],
    "a crop": [T.RandomCrop(20)],
    "padding": [T.RandomCrop(70), T.ToTensor()],
    "a resize": [T.RandomResizedCrop(24), T.ToTensor(), T.RandomErasing(1)],
    "a strong reduction": [T.Resize(10)],
    "a wide filter": [T.Resize(24, interpolation=2, antialias=True)],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("mosaic") / "a.rec", COUNT)


@pytest.fixture(scope="module")
def jpegs(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("mosaic") / "a.rec", COUNT, extension=".jpg")


def scaled(image):
    size = [math.ceil(edge * SIZE / max(image.shape[:2])) for edge in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def expected_mosaic(numbers, centre, fill):
    """The canvas and its boxes, cut from a canvas that has room for all."""
    canvas, boxes = np.full((4 * SIZE, 4 * SIZE, 3), fill, np.uint8), []
    for place, number in enumerate(numbers):
        tile = scaled(image_of(number))
        height, width = tile.shape[:2]
        x = centre[0] - (width if place in (0, 2) else 0)
        y = centre[1] - (height if place in (0, 1) else 0)
        canvas[SIZE + y : SIZE + y + height, SIZE + x : SIZE + x + width] = tile
        boxes.append([x, y, x + width, y + height])
    return canvas[SIZE : 3 * SIZE, SIZE : 3 * SIZE], np.clip(boxes, 0, 2 * SIZE)


@pytest.mark.parametrize("fill", [114, (1, 2, 250)])
def test_four_scaled_images_meet_at_a_point_in_the_middle_half(path, executor, fill):
    batch = next(iter(DataLoader(with_boxes(path, T.Mosaic(SIZE, fill=fill)), COUNT, seed=0)))
    centres = batch[1][:, 0, 2:4].round().astype(int)
    assert SIZE // 2 <= centres.min() < SIZE - 8 and SIZE + 8 < centres.max() < 3 * SIZE // 2
    assert batch[1][:, 0, 4].tolist() == batch.indices.tolist()
    for image, boxes, centre in zip(*batch, centres):
        canvas, corners = expected_mosaic(boxes[:, 4].astype(int), centre, fill)
        assert np.abs(image.astype(int) - canvas).max() <= 1
        assert np.allclose(boxes[:, :4], corners, atol=1e-3)


def test_an_image_without_a_mosaic_is_centred_and_p_can_be_assigned(path, executor):
    mosaic = T.Mosaic(SIZE)
    loader = DataLoader(with_boxes(path, T.Compose([mosaic])), 5, seed=0, num_workers=2)
    assert {len(numbers) for numbers in members(loader)} == {4}
    mosaic.p = 0.5
    assert {len(numbers) for numbers in members(loader)} == {1, 4}
    mosaic.p = 0
    assert members(loader) == [[number] for number in range(COUNT)]
    images, boxes = next(iter(loader))
    assert boxes[0, 0, :4].tolist() == [16, 20, 48, 44]
    assert np.abs(images[0, 20:44, 16:48].astype(int) - scaled(image_of(0))).max() <= 1
    images[0, 20:44, 16:48] = 114
    assert (images[0] == 114).all()


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_extension_makes_of_a_part_what_python_makes_of_all(jpegs, monkeypatch, recipe, flag):
    steps = [step for step in RECIPES[recipe] if flag or not isinstance(step, T.RandomHSV)]
    dataset = with_boxes(jpegs, T.Compose([T.Mosaic(SIZE, 0.8, (9, 99, 199)), *steps]), flag=flag)
    with monkeypatch.context() as patch:
        patch.setattr(Canvases, "decodable", None)
        found = list(DataLoader(dataset, 7, seed=1, num_workers=2))
    real = Canvases.for_extension
    monkeypatch.setattr(Canvases, "for_extension", lambda *one: real(*one)._replace(lent=None))
    assert same_batches(found, DataLoader(dataset, 7, seed=1))


def test_a_tile_out_of_view_is_not_decoded(tmp_path):
    assert native.core
    images = [encode(picture(32, 32, number)) for number in range(COUNT)]
    images[0] = images[0][:-60]
    path = write_samples(tmp_path / "a.rec", COUNT, images=images)
    intact = with_boxes(write_samples(tmp_path / "b.rec", COUNT), T.Mosaic(SIZE))
    assert any(0 in one[1:] for one in members(DataLoader(intact, 1, seed=0)))
    # Only the sample itself can reach into this corner of the canvas.
    corner = with_boxes(path, T.Compose([T.Mosaic(SIZE), T.CropResize(0, 0, 16, 16)]))
    batches = iter(DataLoader(corner, 1, seed=0))
    with pytest.raises(BadRecordError, match="record 0"):
        next(batches)
    assert len(list(batches)) == COUNT - 1


def keep(image, boxes):
    return image, boxes


def test_a_seed_gives_the_same_mosaics_however_they_are_made(jpegs):
    steps = T.Compose([T.Mosaic(SIZE, 0.8), *RECIPES["YOLO"]])
    dataset = with_boxes(jpegs, steps)
    expected = list(DataLoader(dataset, 6, True, seed=3, num_workers=0))
    cached = ImageRecordDataset(jpegs, label="boxes").cache(1 << 20).transform(steps)
    for one, options in [
        (dataset, {"num_workers": 3}),
        (dataset, {"num_workers": 2, "thread_pool": False}),
        (dataset.transform(keep), {"num_workers": 0}),
        (pickle.loads(pickle.dumps(dataset)), {}),
        (cached, {}),
        (cached, {}),
    ]:
        loader = DataLoader(one, 6, True, seed=3, **options)
        assert same_batches(loader, expected)
    assert loader.stats().cache_hits == 1


def test_mosaics_shard_and_resume_and_change_with_the_epoch(path):
    dataset = with_boxes(path, T.Mosaic(SIZE))
    loader = DataLoader(dataset, 4, True, seed=5)
    first, second = members(loader), members(loader)
    assert sorted(first) != sorted(second)
    for rank in range(2):
        assert members(DataLoader(dataset, 5, True, seed=5, shard=(rank, 2))) == first[rank::2]
    stopped, resumed = DataLoader(dataset, 4, True, seed=5), DataLoader(dataset, 3, True)
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    assert members(resumed) == first[4:]


def test_one_sample_has_a_mosaic_too(path):
    dataset = with_boxes(path, T.Mosaic(SIZE)).sample([3, 4, 5])
    image, boxes = dataset[1]
    numbers = boxes[:, 4].astype(int)
    assert numbers[0] == 4 and set(numbers) <= {3, 4, 5}
    canvas, _ = expected_mosaic(numbers, boxes[0, 2:4].round().astype(int), 114)
    assert np.abs(image.astype(int) - canvas).max() <= 1


def forever(positions):
    while True:
        yield from positions


def test_partners_come_from_all_of_the_split_and_from_nothing_else(path):
    dataset, split = with_boxes(path, T.Mosaic(SIZE)), [2, 3, 7, 11, 19]
    weights = np.isin(range(COUNT), split)
    for loader in [
        DataLoader(dataset.sample(split), 2, seed=0),
        DataLoader(dataset, 2, sampler=split, seed=0),
        DataLoader(dataset, batch_sampler=[split[:2], split[2:]], seed=0),
        DataLoader(dataset, 2, sampler=samplers.Weighted(weights), seed=0),
    ]:
        mosaics = [one for _ in range(5) for one in members(loader)]
        assert {number for one in mosaics for number in one[1:]} == set(split)
    endless = iter(DataLoader(dataset, 5, sampler=forever(split), seed=0))
    assert set(chain(*members(next(endless) for _ in range(9)))) == set(split)


def test_partners_are_asked_of_the_disk_ahead(path, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "gluon_records.sources.stored.StoredSource.prefetch",
        lambda source, rows: asked.extend(rows.tolist()),
    )
    mosaics = members(DataLoader(with_boxes(path, T.Mosaic(SIZE, 0.5)), 2, seed=0, num_workers=0))
    assert asked == list(chain(*mosaics))


@pytest.mark.parametrize("damage", [lambda data: data[:-60], lambda data: b"no image"])
def test_a_bad_partner_is_named_or_replaced(tmp_path, executor, damage):
    images = [encode(picture(32, 32, number)) for number in range(8)]
    images[7] = damage(images[7])
    dataset = with_boxes(write_samples(tmp_path / "a.rec", 8, images=images), T.Mosaic(SIZE))
    with pytest.raises(BadRecordError, match=r"(?s)a.rec: record 7 .*partner in the mosaic of"):
        list(DataLoader(dataset, 4, seed=0))
    loader = DataLoader(dataset, 4, seed=0, on_error="skip")
    mosaics = members(loader)
    assert [one[0] for one in mosaics[:7]] == list(range(7))
    assert {len(one) for one in mosaics} == {4} and 7 not in chain(*mosaics)
    assert [error.key for error in loader.skipped] == [7]


def test_tiles_of_any_format_and_depth(tmp_path):
    images = [encode(image_of(n), (".png", ".bmp")[n % 2]) for n in range(COUNT)]
    mixed = write_samples(tmp_path / "a.rec", COUNT, images=images)
    plain = write_samples(tmp_path / "b.rec", COUNT)
    assert same_batches(
        *(DataLoader(with_boxes(one, T.Mosaic(SIZE)), 5, seed=0) for one in (mixed, plain))
    )
    deep = [npy(np.full((8, 8, 5), 1000 + n, np.uint16)) for n in range(4)]
    path = write_samples(tmp_path / "c.rec", 4, images=deep)
    image, boxes = with_boxes(path, T.Mosaic(8, fill=500), flag=-1)[0]
    assert image.shape == (16, 16, 5) and set(np.unique(image)) == {500, *(1000 + boxes[:, 4])}
    path = write_samples(tmp_path / "d.rec", 4, images=[*deep[:2], *images[:2]])
    with pytest.raises(ValueError, match=r"Mosaic cannot join .* 5 x uint16"):
        list(DataLoader(with_boxes(path, T.Mosaic(8), flag=-1), 1, seed=0))


def test_a_jpeg_tile_may_be_decoded_at_a_smaller_size(tmp_path):
    images = [encode(picture(200, 140, number)) for number in range(6)]
    path = write_samples(tmp_path / "a.rec", 6, images=images)
    steps = T.Compose([T.Mosaic(SIZE), T.Resize(16)])
    (exact, _), (reduced, _) = (
        next(iter(DataLoader(with_boxes(path, steps, decode=method), 6, seed=0)))
        for method in ("exact", "scaled")
    )
    assert 0 < np.abs(exact.astype(int) - reduced).mean() < 2


def paired(folder, **options):
    """A mask has its sample's number on the left, where the image is dark, and 100 more else."""
    masks = [np.full(image_of(n).shape[:2], n, np.uint8) for n in range(COUNT)]
    for mask in masks:
        mask[:, mask.shape[1] // 2 :] += 100
    encoded = [encode(mask, ".png") for mask in masks]
    files = [write_images(folder / name, encoded) for name in ("a.rec", "b.rec")]
    return PairedRecordDataset(*files, **options)


def test_a_mask_and_a_second_image_get_the_same_mosaic(tmp_path, executor):
    steps = T.Compose([T.Mosaic(SIZE, fill=250), T.RandomCrop(50), T.RandomFlipLeftRight()])
    images, masks = next(iter(DataLoader(paired(tmp_path, mask_fill=255).transform(steps), 9)))
    assert set(np.unique(masks)) <= {*range(COUNT), *range(100, 100 + COUNT), 255}
    assert ((images[..., 0] == 250) == (masks == 255)).all()
    assert (images[..., 0] == masks)[masks != 255].mean() > 0.85
    images, seconds = next(iter(DataLoader(paired(tmp_path, target="image").transform(steps), 9)))
    assert np.array_equal(images, seconds)


def test_objects_keep_their_masks_and_keypoints(tmp_path):
    path = write_annotated(tmp_path / "a.rec", [annotation(shift=n) for n in range(4)], ["a", "b"])
    dataset = ImageRecordDataset(path, label="objects", target_keys=["masks", "keypoints"])
    _, targets = next(iter(DataLoader(dataset.transform(T.Mosaic(128)), 4, seed=0)))
    for target in targets:
        assert "matrix" not in target and len(target["boxes"]) > 4
        for box, mask, points in zip(target["boxes"], target["masks"], target["keypoints"]):
            rows, columns = np.nonzero(mask)
            outline = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            assert mask.shape == (256, 256) and np.allclose(box, outline, atol=0.6)
            assert np.allclose(points[:, :2], box.reshape(2, 2) * (points[:, 2:] > 0), atol=0.01)


def test_what_cannot_work_is_refused(path, rec, tmp_path):
    boxes, mosaic = ImageRecordDataset(path, label="boxes"), T.Mosaic(SIZE)
    for message, attempt in [
        ("first step", lambda: boxes.transform(T.Compose([T.Resize(8), mosaic]))),
        ("first step", lambda: boxes.transform(T.Compose([mosaic, mosaic]))),
        ("first step", lambda: boxes.transform(T.RandomApply([mosaic]))),
        ("first step", lambda: boxes.transform(keep).transform(mosaic)),
        ("leave its boxes behind", lambda: boxes.transform_first(mosaic)),
        ("cannot join their labels", lambda: ImageRecordDataset(rec).transform(mosaic)),
        ("mask_fill=", lambda: paired(tmp_path).transform(mosaic)),
        ("single image", lambda: mosaic(decode(encode(image_of(0))))),
        ("single image", lambda: T.Compose([mosaic, T.ToTensor()])(image_of(0))),
        ("size must be", lambda: T.Mosaic((8, 8))),
        ("p must be", lambda: T.Mosaic(8, 2)),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()
    with pytest.raises(ValueError, match="fill 300 does not fit"):
        boxes.transform(T.Mosaic(SIZE, fill=300))[0]


def test_a_box_does_not_reach_into_the_next_tile(tmp_path):
    images = [encode(picture(SIZE, SIZE), ".png")]
    overhanging = write_images(tmp_path / "a.rec", images, [[2, 5, 0, -0.5, -0.5, 1.5, 1.5]])
    _, rows = with_boxes(overhanging, T.Mosaic(SIZE))[0]
    assert len(rows) == 4 and (rows[:, 2:4] - rows[:, :2]).max() == pytest.approx(SIZE)
