"""Masks, boxes and points stay on their pixels, whatever the steps."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset
from gluon_records import transforms as T

from ..support import by_pillow, encode, noise, write_images
from .strategies import CHAINS, POINTS

FULL_COLOUR = cv2.IMWRITE_JPEG_QUALITY, 100, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111
SEEDS = st.integers(0, 1000)


def samples(dataset, seed):
    loader = DataLoader(dataset, 4, seed=seed, batchify_fn=list, num_workers=0)
    return [sample for batch in loader for sample in batch]


def scene(key):
    """Three rectangles, each in a channel of its own, and their boxes."""
    width, height, rng = 48 + 5 * key, 60 - 4 * key, np.random.RandomState(key)
    image, boxes = np.zeros((height, width, 3), np.uint8), []
    for channel in range(3):
        left, top = rng.randint(width - 20), rng.randint(height - 20)
        right, bottom = min(left + rng.randint(14, 30), width), top + rng.randint(14, 21)
        image[top:bottom, left:right, channel] = 255
        boxes += [channel, left / width, top / height, right / width, bottom / height]
    return image, [2, 5, *boxes]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, (images, labels) = tmp_path_factory.mktemp("scenes"), zip(*map(scene, range(4)))
    masks = [((image > 0) @ [1000, 2000, 4000]).astype(np.uint16) for image in images]
    jpegs = [encode(image, ".jpg", *FULL_COLOUR) for image in images]
    return (
        write_images(folder / "images.rec", jpegs, labels),
        write_images(folder / "masks.rec", [encode(mask, ".png") for mask in masks]),
    )


def near(region, reach):
    return cv2.dilate(region.astype(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)) > 0


@settings(max_examples=120)
@given(CHAINS, SEEDS)
def test_a_mask_stays_on_its_pixels_and_keeps_its_ids(executor, files, steps, seed):
    pairs = PairedRecordDataset(*files, mask_fill=0).transform(T.Compose(steps))
    for image, mask in samples(pairs, seed):
        assert mask.shape == image.shape[:2] and mask.dtype == np.uint16
        assert (mask % 1000 == 0).all()
        for channel in range(3):
            marked, level = mask // 1000 >> channel & 1 == 1, image[..., channel]
            # They may differ only where resampling has blurred an edge.
            edges = near((level > 30) & (level < 225), len(steps))
            assert (marked == (level > 127))[~edges].mean() > 0.97 or edges.all()


@settings(max_examples=120)
@given(CHAINS, SEEDS)
def test_an_image_target_is_treated_exactly_like_the_image(files, steps, seed):
    steps = T.Compose([*steps, T.RandomColorJitter(0.3, 0.3), T.ToTensor(), T.Normalize(0.5, 2)])
    pairs = PairedRecordDataset(files[0], files[0], target="image").transform(steps)
    alone = ImageRecordDataset(files[0], label="stored").transform(steps)
    for (image, target), (expected, _) in zip(samples(pairs, seed), samples(alone, seed)):
        assert np.array_equal(image, expected) and np.array_equal(target, expected)


def extent(region):
    rows, columns = np.nonzero(region)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def turns(steps):
    return "Rotat" in repr(steps) or "Affine" in repr(steps)


@settings(max_examples=200)
@given(CHAINS, SEEDS)
def test_a_box_holds_its_object(executor, files, steps, seed):
    dataset = ImageRecordDataset(files[0], label="boxes").transform(T.Compose(steps))
    for image, boxes in samples(dataset, seed):
        size = np.tile(image.shape[1::-1], 2)
        assert (boxes[:, :4] >= 0).all() and (boxes[:, :4] <= size).all()
        assert (boxes[:, 2:4] > boxes[:, :2]).all()
        found = {int(box[4]): box[:4] for box in boxes}
        for channel in range(3):
            sure = image[..., channel] > 200
            if sure.sum() > 80:
                box, pixels = found[channel], extent(sure)
                assert (box[:2] <= pixels[:2] + 3).all() and (box[2:] >= pixels[2:] - 3).all()
            # After a turn, a box is the upright one around the object, and has empty corners.
            box = found.get(channel)
            if box is not None and not turns(steps) and (box[2:] - box[:2]).min() > 8:
                assert np.abs(extent(image[..., channel] > 127) - box).max() <= 3


@settings(max_examples=100)
@given(st.floats(-180, 180), st.sampled_from([{}, {"zoom_in": True}, {"zoom_out": True}]))
def test_a_turned_box_is_tight_around_what_stays_in_view(files, angle, zoom):
    steps = T.Compose([T.Resize((400, 300), interpolation=0), T.Rotate(angle, **zoom)])
    for image, boxes in ImageRecordDataset(files[0], label="boxes").transform(steps):
        for box in boxes[(boxes[:, 2:4] - boxes[:, :2]).min(axis=1) > 30]:
            seen = extent(image[..., int(box[4])] > 60)
            assert np.abs(seen - box[:4]).max() < 12


@pytest.mark.parametrize("edge", [20, 32, 100, 150])
def test_a_resized_mask_is_not_shifted(tmp_path, edge):
    ramp = np.tile(np.arange(50, dtype=np.uint8) * 5, (50, 1))
    rec = write_images(tmp_path / "ramp.rec", [encode(ramp, ".png")])
    image, mask = PairedRecordDataset(rec, rec, 0).transform(T.Resize(edge))[0]
    assert np.abs(image[..., 0].astype(int) - mask).max() <= 3


@settings(max_examples=60)
@given(SEEDS)
def test_with_nearest_for_both_a_mask_equals_its_image(tmp_path, seed):
    rec = write_images(tmp_path / f"{seed}.rec", [by_pillow(noise(50, 37, seed)[..., 0], "PNG")])
    steps = [T.RandomFlipLeftRight(), T.RandomResizedCrop(30, interpolation=0), T.RandomCrop(34)]
    ((image, mask),) = samples(
        PairedRecordDataset(rec, rec, 0, mask_fill=0).transform(T.Compose(steps)), seed
    )
    assert np.array_equal(image[..., 0], mask)


@settings(max_examples=60)
@given(st.sampled_from([T.RandomFlipLeftRight(), T.Resize((150, 90)), T.Rotate(90)]), SEEDS)
def test_a_point_follows_the_steps_before_its_crop(tmp_path, step, seed):
    image = np.zeros((80, 100, 3), np.uint8)
    image[28:33, 38:43] = 255
    rec = write_images(tmp_path / "dot.rec", [encode(image, ".png")])
    steps = T.Compose([step, T.RandomApply(T.CropAround(21, {0: (40, 30)}), 1)])
    ((patch, _),) = samples(ImageRecordDataset(rec).transform(steps), seed)
    assert np.abs(np.argwhere(patch[..., 0] > 127).mean(axis=0) - 10).max() <= 0.6


@settings(max_examples=40)
@given(CHAINS, SEEDS)
def test_batches_hold_the_very_samples_that_come_one_by_one(files, steps, seed):
    steps = T.Compose([*steps, T.CropAround(30, POINTS), T.ToTensor()])
    dataset = ImageRecordDataset(files[0], label="boxes").transform(steps)
    ((images, padded),) = DataLoader(dataset, 4, seed=seed)
    for image, rows, (expected, boxes) in zip(images, padded, samples(dataset, seed)):
        assert np.array_equal(image, expected) and np.array_equal(rows[: len(boxes)], boxes)
        assert (rows[len(boxes) :] == -1).all()
