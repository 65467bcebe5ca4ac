"""Our ImageDetRecordIter against MXNet's."""

import pickle

import numpy as np
import pytest

from gluon_records.errors import InputError

from ..support import encode, noise, write_images
from . import iterators
from .detection import (
    assert_one_distribution,
    label_of,
    random_objects,
    varied_labels,
    write_detections,
)
from .iterators import NORMALISE, epoch, gluon, mx

SHAPE = (3, 48, 56)


def ours(path, **options):
    return iterators.ours(path, "ImageDetRecordIter", **{"data_shape": SHAPE, **options})


def theirs(path, **options):
    return iterators.theirs(path, "ImageDetRecordIter", **{"data_shape": SHAPE, **options})


def objects_in(row):
    length, header, width = row[3:6].astype(int)
    return row[4 + header : 4 + length].reshape(-1, width)


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    labels = varied_labels(6, extras=(7, 8))
    labels[2] = label_of(random_objects(2, 0))
    return write_detections(tmp_path_factory.mktemp("varied") / "varied.rec", labels)


@pytest.mark.parametrize(
    "options",
    [
        {},
        NORMALISE,
        {"scale": 0.5, "mean_r": 100, "std_r": 0, "std_g": "2"},
        {"resize": 70},
        {"rand_mirror_prob": 1},
        {"label_pad_width": 40, "label_pad_value": -7},
        {"label_pad_width": -1, "label_width": -1, "rand_crop_prob": 0, "min_crop_scales": [0.3]},
        {"data_shape": (1, 30, 20)},
        *({"inter_method": method} for method in (0, 2, 3, 4, 9)),
        {"resize_mode": "fit"},
        {"resize_mode": "shrink", "rand_mirror_prob": 1},
    ],
    ids=str,
)
def test_without_chance_the_batches_are_mxnets(varied, options, executor):
    mine, stock = ours(varied, **options), theirs(varied, **options)
    assert (mine.provide_data, mine.provide_label) == (stock.provide_data, stock.provide_label)
    (images, rows), (their_images, their_rows) = epoch(mine), epoch(stock)
    assert (images.dtype, rows.dtype) == (their_images.dtype, their_rows.dtype)
    np.testing.assert_allclose(rows, their_rows, atol=1e-6)
    slack = 1.001 if "inter_method" in options else 1e-4
    for image, their_image, row in zip(images, their_images, rows):
        shown = np.s_[:, : int(row[1]), : int(row[2])]
        np.testing.assert_allclose(image[shown], their_image[shown], atol=slack)
        image[shown] = 127
        assert (image == 127).all()  # MXNet leaves old pixels there


def test_the_last_batch_the_parts_and_a_pickle(varied):
    batches = ours(varied, batch_size=5)
    assert [batch.pad for batch in batches] == [one.pad for one in theirs(varied, batch_size=5)]
    parts = [ours(varied, num_parts=2, part_index=n, batch_size=3, shuffle=True) for n in (0, 1)]
    assert sorted(key for part in parts for one in part for key in one.index) == list(range(12))
    fresh = ours(varied, rand_crop_prob=1)
    assert np.array_equal(epoch(pickle.loads(pickle.dumps(fresh)))[1], epoch(fresh)[1])


def test_a_list_replaces_the_labels(tmp_path):
    path = write_detections(tmp_path / "a.rec", [0.0] * 4)
    labels = [label_of(random_objects(1 + n % 2, n)) for n in range(4)]
    lines = ["\t".join(map(str, [n, *labels[n], f"{n}.jpg"])) for n in (2, 0, 3, 1)]
    (tmp_path / "a.lst").write_text("\n".join(lines) + "\n")
    for width in (-1, 7):
        options = {"path_imglist": str(tmp_path / "a.lst"), "label_width": width}
        rows = epoch(ours(path, **options))[1]
        np.testing.assert_allclose(rows, epoch(theirs(path, **options))[1], atol=1e-6)
    with pytest.raises(InputError, match=r"a\.rec.*is a single number"):
        ours(path)


def test_a_mean_image_is_made_and_subtracted(varied, tmp_path):
    options = {"mean_img": str(tmp_path / "mean.bin"), "std_r": 2}
    images = epoch(ours(varied, **options))[0]
    np.testing.assert_allclose(images.mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(images, epoch(theirs(varied, **options))[0], atol=1e-3)


def test_alpha_is_kept_and_padding_is_transparent(tmp_path):
    images = [encode(noise(30, 20, n, 4) | 1, ".png") for n in range(4)]
    path = write_images(tmp_path / "a.rec", images, varied_labels()[:4])
    shape = {"data_shape": (4, 40, 40)}
    assert np.array_equal(epoch(ours(path, **shape))[0], epoch(theirs(path, **shape))[0])
    images, rows = epoch(ours(path, resize_mode="shrink", **shape))
    assert rows[:, :3].tolist() == [[4, 20, 30]] * 4 and images[:, 3, :20, :30].all()
    assert images[:, :, -1, -1].tolist() == [[127, 127, 127, 0]] * 4
    images, _ = epoch(ours(path, rand_pad_prob=1, max_pad_scale=4, **shape))
    assert (images[:, 3] == 0).any()


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    """One image, a thousand times. Its large box is red, and no other pixel is."""
    image = np.full((200, 300, 3), (30, 110, 70), np.uint8)
    image[40:160, 60:210] = 220, 120, 90
    label = label_of([(0, 0.2, 0.2, 0.7, 0.8), (1, 0.75, 0.1, 0.95, 0.4)])
    path = tmp_path_factory.mktemp("repeated") / "repeated.rec"
    return write_images(path, [encode(image, ".png")] * 1000, [label] * 1000)


def features(batches):
    """For each image: its size, how many boxes it has, the first one, and its mean colour."""
    images, rows = epoch(batches)
    colours = [
        image[:, : int(row[1]), : int(row[2])].mean((1, 2)) for image, row in zip(images, rows)
    ]
    return np.hstack([rows[:, 1:4], rows[:, 6:11], colours])


CROP = {"rand_crop_prob": 0.9, "min_crop_scales": [0.3], "resize_mode": "fit"}
RATIOS = {"min_crop_aspect_ratios": [0.5], "max_crop_aspect_ratios": [2.5]}
LIMITS = {
    **{"min_crop_overlaps": [0.3], "max_crop_overlaps": [0.6]},
    **{"min_crop_sample_coverages": [0.4], "max_crop_sample_coverages": [0.95]},
    **{"min_crop_object_coverages": [0.1], "max_crop_object_coverages": [0.9]},
}
PAD = {"rand_pad_prob": 0.6, "max_pad_scale": 3}


@pytest.mark.parametrize(
    "options",
    [
        {**PAD, "rand_mirror_prob": 0.3, "fill_value": 20},
        CROP,
        {**CROP, **RATIOS, "crop_emit_mode": "overlap", "emit_overlap_thresh": 0.6},
        {**CROP, **RATIOS, **LIMITS, "max_crop_trials": [3]},
        {**CROP, **LIMITS, "num_crop_sampler": 2, "max_crop_scales": [0.45, 1]},
        {**CROP, **PAD},
        {**CROP, "min_crop_overlaps": [0.5]},
        {**CROP, "min_crop_sample_coverages": [0.7]},
        {**CROP, "min_crop_object_coverages": [0.9]},
    ],
    ids=str,
)
def test_the_geometry_is_distributed_as_in_mxnet(repeated, options):
    mine, stock = (features(one(repeated, batch_size=100, **options)) for one in (ours, theirs))
    # MXNet's corners ignore that it pads and crops by whole pixels, so ties are broken.
    jitter = np.random.normal(0, 1, mine.shape) * [0, 0, 0, 0, *[0.01] * 4, 1, 1, 1]
    assert_one_distribution(mine + jitter, stock + jitter)


@pytest.mark.parametrize(
    ("name", "most"), [("hue", 18), ("saturation", 120), ("illumination", 32), ("contrast", 0.5)]
)
def test_the_colours_are_distributed_as_in_mxnet(repeated, name, most):
    options = {f"max_random_{name}": most, f"random_{name}_prob": 0.7, "resize": 20}
    mine, stock = (features(one(repeated, batch_size=100, **options)) for one in (ours, theirs))
    jitter = np.random.normal(0, 3, (len(mine), 3))
    assert_one_distribution(mine[:, -3:] + jitter, stock[:, -3:] + jitter)
    assert mine[:, -3:].std(axis=0).max() > 4


def test_a_box_stays_on_its_object(repeated):
    options = {**CROP, **RATIOS, **PAD, "rand_mirror_prob": 0.5, "fill_value": 0}
    images, rows = epoch(ours(repeated, batch_size=100, data_shape=(3, 96, 96), **options))
    shown = [(image, row) for image, row in zip(images, rows) if objects_in(row)[0, 0] == 0]
    assert len(shown) > 500
    for image, row in shown:
        down, across = np.nonzero(image[0] > 125)
        painted = across.min(), down.min(), across.max() + 1, down.max() + 1
        np.testing.assert_allclose(objects_in(row)[0, 1:] * row[[2, 1, 2, 1]], painted, atol=1)


def test_augmenters_can_be_repeated(varied):
    twice = ours(varied, aug_seq="det_aug_default,det_aug_default", rand_mirror_prob=1)
    np.testing.assert_allclose(epoch(twice)[1], epoch(ours(varied))[1], atol=1e-6)


def test_the_seed_decides_and_the_threads_do_not(varied):
    options = {**CROP, **PAD, "inter_method": 10, "max_random_hue": 9, "random_hue_prob": 0.5}
    first = epoch(ours(varied, preprocess_threads=0, **options))
    again = epoch(ours(varied, preprocess_threads=2, batch_size=3, **options))
    assert all(map(np.array_equal, first, again))
    assert not np.array_equal(first[1], epoch(ours(varied, seed=1, **options))[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rand_mirror": True}, "ImageDetRecordIter does not take rand_mirror"),
        ({"rand_pad_prob": "often"}, "ImageDetRecordIter's rand_pad_prob must be a value"),
        ({"min_crop_scales": [0.3]}, "min_crop_scales cannot take effect without rand_crop_prob"),
        ({"max_random_hue": 9}, "without random_hue_prob"),
        ({"rand_pad_prob": 0.5}, "without max_pad_scale"),
        ({**CROP, "emit_overlap_thresh": 0.5}, "without crop_emit_mode"),
        ({**CROP, "max_crop_scales": [0.5, 1]}, "has 2 numbers, but num_crop_sampler is 1"),
        ({**CROP, "max_crop_scales": [0.2]}, "must be a range from 0 to 1, not 0.3 and 0.2"),
        ({"rand_mirror_prob": 50}, "is a probability"),
        ({"resize_mode": "pad"}, "resize_mode must be one of"),
        ({"aug_seq": "aug_default"}, "det_aug_default"),
        ({"mean_img": "mean.bin", "mean_r": 1}, "Only one of mean_img"),
        ({"data_shape": (1, 8, 8), "max_random_hue": 9, "random_hue_prob": 1}, "needs 3 channels"),
        ({"label_pad_width": 10}, r"varied\.rec.* Set it to at least 22"),
        ({"label_width": 10}, r"varied\.rec.* has a label of 16 values"),
    ],
    ids=str,
)
def test_what_cannot_take_effect_is_refused(varied, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ours(varied, **options)


def test_every_option_of_mxnet_is_taken_and_described():
    from gluon_records.gluon.detection_iter.options import NAMES

    lines = mx.io.ImageDetRecordIter.__doc__.splitlines()
    stock = {line.split(" : ")[0] for line in lines if " : " in line and line[0] != " "}
    assert len(stock) > 50 and stock <= set(NAMES)
    assert all(name in gluon.ImageDetRecordIter.__doc__ for name in NAMES)
