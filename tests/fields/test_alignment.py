"""Random pipelines on painted objects: every box, mask and keypoint stays on its object."""

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from .painted import HEIGHT, KEYPOINTS, OBJECTS, PAIRS, WIDTH, level_of

KEYS = ("iscrowd", "area", "masks", "keypoints")
SIZES = st.tuples(st.integers(40, 90), st.integers(40, 90))
# Every resize is to the nearest pixel, so that none is a blend of two objects.
NEAREST = {"interpolation": "nearest"}
SHEARS = (-9, 9, -9, 9)
MOVES = st.one_of(
    st.builds(lambda size: T.Resize(size, **NEAREST), SIZES),
    st.builds(lambda size: T.CenterCrop(size, **NEAREST), SIZES),
    st.builds(lambda size: T.RandomResizedCrop(size, (0.4, 1), **NEAREST), SIZES),
    st.builds(T.RandomCrop, SIZES, st.integers(0, 6)),
    st.builds(lambda: T.RandomFlipLeftRight(PAIRS)),
    st.builds(lambda: T.RandomFlipTopBottom(PAIRS)),
    st.builds(lambda: T.RandomAffine(180, (0.2, 0.2), (0.8, 1.3), SHEARS)),
    st.builds(lambda: T.RandomZoomOut((1, 2, 3), (1, 1.3))),
    st.builds(lambda: T.RandomIoUCrop(0.6)),
    st.builds(lambda: T.ScaleJitter((70, 70), (0.8, 1.3), **NEAREST)),
    st.builds(lambda: T.RandomShortestSize([40, 60], 120, **NEAREST)),
    st.builds(lambda: T.RandomResize(40, 70, **NEAREST)),
    st.builds(T.FilterBoxes, st.integers(1, 12), st.sampled_from([0, 0.5])),
    st.builds(lambda: T.Pixelwise(np.copy)),
)
SOME = st.lists(MOVES, min_size=1, max_size=2)
BUILT_IN = SOME.filter(lambda steps: not any(isinstance(one, T.Pixelwise) for one in steps))
STEPS = MOVES | st.builds(T.RandomApply, BUILT_IN) | st.builds(T.RandomChoice, BUILT_IN)
CHAINS = st.lists(STEPS, min_size=1, max_size=4)


def eroded(mask, rim):
    kernel = np.ones((2 * rim + 1,) * 2, np.uint8)
    return cv2.erode(mask.astype(np.uint8), kernel, borderValue=0) > 0


def check_mask_and_box(image, label, mask, box, rim):
    painted = image[..., 2] == level_of(label)
    assert painted[eroded(mask, rim)].all()
    assert mask[eroded(painted, rim)].all()
    rows, columns = np.nonzero(mask)
    centres = np.stack([columns, rows], axis=1) + 0.5
    assert ((centres >= box[:2] - 0.01) & (centres <= box[2:] + 0.01)).all()


def check_keypoints(image, label, keypoints, is_mirrored):
    """The pixel under a keypoint says where that was."""
    stored = np.array([*KEYPOINTS, np.zeros((3, 3))][(label - 1) % OBJECTS])
    for (x, y, visibility), before in zip(keypoints, stored[[1, 0, 2]] if is_mirrored else stored):
        if not visibility:
            assert x == y == 0
            continue
        assert visibility == before[2]
        assert -0.01 <= x <= image.shape[1] + 0.01 and -0.01 <= y <= image.shape[0] + 0.01
        around = image[max(int(y) - 2, 0) : int(y) + 3, max(int(x) - 2, 0) : int(x) + 3]
        origins = around.reshape(-1, 3)[:, :2] / 4 + 0.5
        assert np.abs(origins - before[:2]).max(axis=1).min() <= 2


def check_objects(image, target):
    assert len({len(target[key]) for key in ("boxes", "labels", *KEYS)}) == 1
    assert target["masks"].shape[1:] == image.shape[:2]
    linear = target["matrix"][:, :2]
    rim = 2 + int(2 * np.linalg.norm(linear, 2))  # a stored pixel is this large now
    for number, label in enumerate(target["labels"].tolist()):
        check_mask_and_box(image, label, target["masks"][number], target["boxes"][number], rim)
        check_keypoints(image, label, target["keypoints"][number], np.linalg.det(linear) < 0)
        assert target["iscrowd"][number] == (label % OBJECTS == 0)


def check_matrix(image, matrix):
    rows, columns = np.nonzero(image[..., 2] > 3)  # the fills are lower
    back = cv2.invertAffineTransform(matrix.astype(float))
    origins = np.stack([columns + 0.5, rows + 0.5, np.ones(len(rows))], axis=1) @ back.T
    errors = np.abs(image[rows, columns, :2] / 4 + 0.5 - origins)
    assert errors.max(initial=0) <= 2.5 + 2 * np.linalg.norm(back[:, :2], 2)


def samples_of(dataset, seed):
    loader = DataLoader(dataset, batch_size=8, seed=seed, num_workers=0, ragged="list")
    return [sample for batch in loader for sample in zip(*batch)]


@settings(max_examples=120)
@given(CHAINS, st.integers(0, 99))
def test_all_that_belongs_to_an_object_stays_on_it(painted, steps, seed):
    dataset = ImageRecordDataset(painted, label="objects", target_keys=KEYS)
    for image, target in samples_of(dataset.transform(T.Compose(steps)), seed):
        check_objects(image, target)
        check_matrix(image, target["matrix"])


@settings(max_examples=40)
@given(CHAINS, st.integers(0, 99))
def test_no_object_or_keypoint_in_view_is_lost(painted, steps, seed):
    dropping = "FilterBoxes", "RandomIoUCrop", "RandomApply", "RandomChoice"
    steps = [step for step in steps if type(step).__name__ not in dropping]
    dataset = ImageRecordDataset(painted, label="objects", target_keys=KEYS)
    for image, target in samples_of(dataset.transform(T.Compose(steps)), seed):
        labels = target["labels"].tolist()
        for label in range(1, 7 * OBJECTS + 1):
            assert label in labels or not eroded(image[..., 2] == level_of(label), 3).any()
        origins = {*map(tuple, image[eroded(image[..., 2] > 3, 4)][:, :2] // 4)}
        for label, keypoints in zip(labels, target["keypoints"]):
            stored = [*KEYPOINTS, []][(label - 1) % OBJECTS]
            in_view = sum(bool(v) and (int(x), int(y)) in origins for x, y, v in stored)
            assert np.count_nonzero(keypoints[:, 2]) >= in_view


@settings(max_examples=30)
@given(CHAINS, st.integers(0, 99))
def test_a_function_between_steps_changes_nothing(painted, steps, seed):
    """After it, masks are pixels, and keypoints have been split and joined."""
    dataset = ImageRecordDataset(painted, label="objects", target_keys=KEYS)
    detour = dataset.transform(lambda image, target: (image, target))
    direct = dataset.transform(T.Pixelwise(np.copy))  # so that the steps have the same numbers
    steps = T.Compose(steps)
    pairs = zip(
        samples_of(detour.transform(steps), seed), samples_of(direct.transform(steps), seed)
    )
    for (image, target), (expected_image, expected) in pairs:
        assert (image == expected_image).all()
        assert set(target) == set(expected) - {"matrix"}
        for key in ("boxes", "labels", "iscrowd", "area", "keypoints"):
            np.testing.assert_allclose(target[key], expected[key], atol=0.01)
        assert (target["masks"] != expected["masks"]).sum() <= 0.2 * expected["masks"].sum() + 40


@settings(max_examples=30)
@given(st.lists(MOVES, max_size=3), st.integers(0, 99), st.sampled_from([1, 0.5]))
def test_a_mosaics_objects_stay_on_them(painted, steps, seed, p):
    """At this size no tile is resized. Tiles may repeat, and then share their levels."""
    dataset = ImageRecordDataset(painted, label="objects", target_keys=KEYS)
    steps = T.Compose([T.Mosaic(max(WIDTH, HEIGHT), p, fill=0), *steps])
    for image, target in samples_of(dataset.transform(steps), seed):
        assert "matrix" not in target
        for label, mask, box in zip(target["labels"].tolist(), target["masks"], target["boxes"]):
            assert (image[eroded(mask, 5)][:, 2] == level_of(label)).all()
            rows, columns = np.nonzero(mask)
            assert (box[0] - 1 <= columns).all() and (columns <= box[2]).all()
            assert (box[1] - 1 <= rows).all() and (rows <= box[3]).all()
        for label, keypoints in zip(target["labels"].tolist(), target["keypoints"]):
            for x, y in keypoints[keypoints[:, 2] > 0, :2].astype(int):
                around = image[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3, 2]
                assert level_of(label) in around
