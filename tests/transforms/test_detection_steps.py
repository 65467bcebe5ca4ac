"""The steps of the detection recipes. tests/transforms/foreign compares them with torchvision's."""

import cv2
import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset
from gluon_records import transforms as T
from gluon_records.base.rng import CounterRNG
from gluon_records.transforms.tracks import Tracks

from ..support import encode, noise, write_images
from .planning import planned


def letterboxed(image, size, fill, enlarge):
    height, width = image.shape[:2]
    ratio = min(size[0] / width, size[1] / height, np.inf if enlarge else 1)
    inner = max(round(width * ratio), 1), max(round(height * ratio), 1)
    left, top = (size[0] - inner[0]) // 2, (size[1] - inner[1]) // 2
    canvas = np.full((size[1], size[0], 3), fill, np.uint8)
    canvas[top : top + inner[1], left : left + inner[0]] = cv2.resize(image, inner)
    return canvas, [left, top, left + inner[0], top + inner[1]]


@pytest.mark.parametrize("enlarge", [False, True])
@pytest.mark.parametrize("fill", [114, (1, 2, 3)])
def test_a_letterbox_is_yolos(tmp_path, executor, fill, enlarge):
    images = [noise(*size) for size in [(101, 37), (30, 91), (21, 14), (64, 48), (300, 1)]]
    encoded, whole = [encode(one, ".png") for one in images], [2, 5, 0, 0, 0, 1, 1]
    dataset = ImageRecordDataset(
        write_images(tmp_path / "a.rec", encoded, [whole] * 5), label="boxes"
    )
    loader = DataLoader(dataset.transform(T.Letterbox((64, 48), fill, enlarge)), 5)
    ((batch, boxes),) = loader
    assert loader.stats().unfused == ()
    for image, ours, rows in zip(images, batch, boxes):
        expected, box = letterboxed(image, (64, 48), fill, enlarge)
        assert np.abs(ours.astype(int) - expected).max() <= 1  # OpenCV for Arm rounds otherwise
        assert np.allclose(rows[0, :4], box)


@pytest.mark.parametrize("step", [T.Letterbox(50), T.RandomZoomOut(114, (2, 3), 1)], ids=repr)
def test_a_mask_keeps_its_classes_and_gets_its_own_fill(tmp_path, step):
    arrays = np.full((12, 20, 3), 9, np.uint8), noise(20, 12)[..., 0] % 2 * 40
    files = [write_images(tmp_path / f"{n}.rec", [encode(x, ".png")]) for n, x in enumerate(arrays)]
    image, mask = PairedRecordDataset(*files, mask_fill=255).transform(step)[0]
    assert np.unique(mask).tolist() == [0, 40, 255]
    assert np.array_equal(mask == 255, image[..., 0] == 114)
    with pytest.raises(ValueError, match="mask_fill="):
        PairedRecordDataset(*files).transform(step)[0]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (T.ScaleJitter((100, 40), (1, 1)), [[80, 40], [20, 40], [100, 1]]),
        (T.ScaleJitter(100, (0.5, 0.5)), [[50, 25], [25, 50], [50, 1]]),
        (T.RandomShortestSize(30, 50), [[50, 25], [25, 50], [50, 1]]),
        (T.RandomShortestSize([30]), [[60, 30], [30, 60], [6000, 30]]),
        (T.RandomResize(8, 9), [[16, 8], [8, 16], [1600, 8]]),
        (T.RandomResize(8, 8), [[16, 8], [8, 16], [1600, 8]]),
        (T.RandomZoomOut(0, (1.5, 1.5), 1), [[60, 30], [30, 60], [600, 3]]),
    ],
    ids=repr,
)
def test_sizes(step, expected):
    fused, plan = planned([step], [(40, 20), (20, 40), (400, 2)])
    assert fused == 1 and plan.size.tolist() == expected


def windows(step, boxes_of_each, seeds, size=(200, 100)):
    slots = np.arange(len(seeds)).repeat(list(map(len, boxes_of_each)))
    boxes = np.concatenate([np.reshape(one, (-1, 4)) for one in boxes_of_each])
    tracks = Tracks.of_boxes(boxes, slots, np.array([size] * len(seeds)))
    return step._windows(tracks, CounterRNG(np.uint64(seeds), 0)).tolist()


def test_an_iou_crop_leaves_an_image_whole_if_no_window_can_do():
    box, whole = [[90, 40, 95, 45]], [[0, 0, 200, 100]]
    assert windows(T.RandomIoUCrop(sampler_options=[0]), [box], [1]) != whole
    assert windows(T.RandomIoUCrop(sampler_options=[0]), [[]], [1]) == whole
    assert windows(T.RandomIoUCrop(sampler_options=[0]), [[[np.nan] * 4]], [1]) == whole
    assert windows(T.RandomIoUCrop(sampler_options=[0.9]), [box], [1]) == whole
    assert windows(T.RandomIoUCrop(0.9, 1, 0.1, 0.2, [0]), [box], [1]) == whole
    pixel = [[0, 0, 1, 1]]  # all its windows are empty
    assert windows(T.RandomIoUCrop(0, 0.9, 0, 9, [0]), [pixel], [1], (1, 1)) == pixel


def test_an_iou_crop_does_not_depend_on_the_other_images():
    generator, step = np.random.RandomState(0), T.RandomIoUCrop()
    starts = [generator.uniform(0, 50, (count % 5, 2)) for count in range(60)]
    boxes = [np.hstack([one, one + generator.uniform(2, 50, one.shape)]) for one in starts]
    alone = [windows(step, [own], [seed])[0] for seed, own in enumerate(boxes)]
    assert windows(step, boxes, range(60)) == alone and len(np.unique(alone, axis=0)) > 20


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: T.Letterbox(0), "size"),
        (lambda: T.Letterbox(8, (1, 2)), "fill"),
        (lambda: T.RandomZoomOut(256), "fill"),
        (lambda: T.RandomZoomOut(side_range=(0.5, 2)), "side_range"),
        (lambda: T.RandomIoUCrop(0.8, 0.5), "max_scale"),
        (lambda: T.RandomIoUCrop(sampler_options=[]), "sampler_options"),
        (lambda: T.RandomIoUCrop(trials=0), "trials"),
        (lambda: T.RandomShortestSize([]), "min_size"),
        (lambda: T.RandomResize(9, 8), "max_size"),
        (lambda: T.ScaleJitter(8, (2, 1)), "scale_range"),
        (lambda: T.ScaleJitter(8, interpolation="lanczos"), "interpolation"),
    ],
)
def test_a_bad_argument_is_named(make, word):
    with pytest.raises(ValueError, match=word):
        make()
