"""The targets of label="objects": their values, and what steps and the user's code do to them."""

import json
import pickle

import cv2
import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.cli import main

from ..support import outside_files
from .painted import KEYPOINTS, PAIRS, pack_painted

KEYS = ("iscrowd", "area", "masks", "keypoints")


def objects(path, *keys):
    return ImageRecordDataset(path, label="objects", target_keys=keys)


def target_after(path, steps, *keys):
    return objects(path, *keys).transform(T.Compose(steps))[0][1]


def test_a_target_has_what_torchvisions_detectors_take(painted):
    target = objects(painted)[0][1]
    assert set(target) == {"boxes", "labels", "image_id", "matrix"}
    assert (target["boxes"].dtype, target["labels"].dtype) == (np.float32, np.int64)
    np.testing.assert_allclose(
        target["boxes"], [[3, 2, 27, 21], [33, 3, 57, 27], [4, 25, 30, 45]], atol=1e-4
    )
    assert (target["labels"].tolist(), target["image_id"]) == ([1, 2, 3], 100)
    np.testing.assert_allclose(target["matrix"], np.eye(2, 3), atol=1e-6)


def test_crowds_come_only_with_iscrowd(painted):
    assert objects(painted, "masks")[0][1]["masks"].shape == (3, 48, 60)
    target = objects(painted, "masks", "iscrowd")[0][1]
    assert target["iscrowd"].tolist() == [0, 0, 0, 1]
    assert target["boxes"][3].tolist() == [36, 32, 57, 46]
    assert target["masks"][3].sum() == target["masks"][3, 32:46, 36:57].sum() == 14 * 21


def test_an_image_without_objects_has_empty_arrays(painted):
    target = objects(painted, *KEYS).transform(T.Resize((30, 20)))[7][1]
    shapes = [target[key].shape for key in ("boxes", "labels", *KEYS)]
    assert shapes == [(0, 4), (0,), (0,), (0,), (0, 20, 30), (0, 3, 3)]


@pytest.mark.parametrize("options", [{"num_workers": 2}, {"num_workers": 2, "thread_pool": False}])
def test_workers_give_the_same_targets(painted, executor, options):
    steps = T.Compose([T.RandomIoUCrop(), T.RandomFlipLeftRight(PAIRS), T.Resize(64)])
    dataset = pickle.loads(pickle.dumps(objects(painted, *KEYS).transform(steps)))
    loaders = (DataLoader(dataset, 3, seed=1, **one) for one in ({"num_workers": 0}, options))
    for (_, expected), (_, targets) in zip(*loaders):
        assert type(targets) is list
        np.testing.assert_equal(targets, expected)


def test_a_crop_cuts_masks_and_areas_and_unlabels_keypoints(painted):
    target = target_after(painted, [T.CropResize(0, 0, 15, 24, (30, 48))], *KEYS)
    whole = objects(painted, *KEYS)[0][1]
    assert target["labels"].tolist() == [1]
    assert target["keypoints"].tolist() == [[[19, 17, 2], [0, 0, 0], [29, 31, 2]]]
    assert target["area"][0] == pytest.approx(whole["area"][0] * 4 / 2)
    assert target["masks"].sum() == pytest.approx(4 * whole["masks"][0, :24, :15].sum(), rel=0.03)


def test_what_was_cut_off_does_not_come_back_with_padding(painted):
    target = target_after(painted, [T.CropResize(0, 0, 15, 24), T.RandomCrop((55, 64), 20)], *KEYS)
    assert not target["masks"][0, :, 35:].any() and target["masks"][0, :, 34].any()
    assert target["keypoints"][0, :, 2].tolist() == [2, 0, 2]


def test_a_flip_needs_to_know_which_keypoints_swap(painted):
    for flip in (T.RandomFlipLeftRight(), T.RandomApply(T.RandomFlipTopBottom())):
        with pytest.raises(ValueError, match="keypoint_pairs="):
            objects(painted, "keypoints").transform(flip)
    for pairs, order in [((), [0, 1, 2]), (PAIRS, [1, 0, 2])]:
        flipped = target_after(painted, [T.RandomFlipLeftRight(pairs)._with(_p=1)], "keypoints")
        expected = np.array(KEYPOINTS[0])[order] * [-1, 1, 1] + [60, 0, 0]
        np.testing.assert_allclose(flipped["keypoints"][0], expected, atol=1e-4)
    with pytest.raises(ValueError, match="only 3 keypoints"):
        target_after(painted, [T.RandomFlipLeftRight([(1, 3)])], "keypoints")


@pytest.mark.parametrize("pairs", [[1, 2], [(1, 2), (2, 3)], [(1, 2, 3)], [(-1, 2)]])
def test_keypoint_pairs_are_checked(pairs):
    with pytest.raises(ValueError, match="keypoint"):
        T.RandomFlipLeftRight(pairs)


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({}, [1, 2, 3]),
        ({"min_size": 5}, [1, 2, 3]),
        ({"min_size": 5.1}, [1, 2]),
        ({"min_visibility": 0.25}, [1, 2, 3]),
        ({"min_visibility": 0.26}, [1, 2]),
        ({"min_visibility": 0.3}, [1]),
        ({"max_aspect": 4}, [1, 2]),
        ({"max_aspect": 3}, [1]),
    ],
)
def test_filtering_drops_an_object_with_all_that_belongs_to_it(painted, options, labels):
    """The crop leaves all of the first box, 7 x 24 of the second, and 26 x 5 of the third."""
    steps = [T.CropResize(0, 0, 40, 30), T.FilterBoxes(**options)]
    target = target_after(painted, steps, "masks", "keypoints", "area")
    assert target["labels"].tolist() == labels
    assert {len(target[key]) for key in ("boxes", "masks", "keypoints", "area")} == {len(labels)}
    rows = ImageRecordDataset(painted, label="boxes").transform(T.Compose(steps))[0][1]
    assert (rows[:, 4] + 1).tolist() == labels


def test_a_step_that_needs_boxes_is_refused_without_them(painted):
    step = T.FilterBoxes()
    for attempt in (
        lambda: objects(painted).transform_first(step),
        lambda: ImageRecordDataset(painted, label="stored").transform(step),
        lambda: step(np.zeros((4, 4, 3), np.uint8)),
        lambda: objects(painted).transform(lambda image, target: (step(image), target))[0],
    ):
        with pytest.raises(ValueError, match="FilterBoxes needs the image's boxes"):
            attempt()


def test_steps_cannot_leave_objects_behind(painted):
    passed_on = objects(painted).transform(lambda image, target: (image, target))
    for dataset in (objects(painted), passed_on):
        with pytest.raises(ValueError, match="leave its objects behind"):
            dataset.transform_first(T.RandomFlipLeftRight())[0]
    with pytest.raises(ValueError, match="leave behind"):
        T.RandomFlipLeftRight()(*objects(painted)[0])


def test_the_matrix_is_absent_after_code_that_may_have_moved_pixels(painted):
    dataset = objects(painted)
    assert "matrix" not in dataset.transform(lambda image, target: (image, target))[0][1]
    assert "matrix" in dataset.transform(T.Pixelwise(np.copy))[0][1]
    dataset.target_transform = lambda target: {**target, "labels": target["labels"] - 1}
    ((_, targets),) = DataLoader(dataset, 8, num_workers=0)
    assert "matrix" in targets[0] and targets[0]["labels"].tolist() == [0, 1, 2]


def test_a_function_gets_keypoints_and_their_visibility_apart(painted):
    def shifted(image, target):
        assert (target["keypoints"].shape, target["visibility"].shape) == ((3, 3, 2), (3, 3))
        return image[:, 10:], {**target, "keypoints": target["keypoints"] - [10, 0]}

    target = objects(painted, "keypoints").transform(shifted)[0][1]
    assert "visibility" not in target
    assert target["keypoints"][0].tolist() == [[0, 0, 0], [10.5, 9.5, 1], [4.5, 15.5, 2]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda target: {**target, "labels": target["labels"][1:]}, "3 boxes and 2 rows of 'lab"),
        (lambda target: {**target, "weights": np.ones(3)}, "key 'weights' may have a value"),
        (lambda target: {**target, "masks": target["masks"] * 2}, "masks of ones and zeros"),
        (lambda target: target["boxes"], "dict whose 'boxes' are corners"),
    ],
)
def test_a_target_that_steps_would_get_wrong_is_refused(painted, change, message):
    changed = objects(painted, "masks").transform(lambda image, target: (image, change(target)))
    with pytest.raises(ValueError, match=message):
        changed.transform(T.CropResize(0, 0, 30, 24))[0]


def test_the_matrix_starts_from_the_annotation_where_pack_has_resized(painted, tmp_path):
    target = objects(pack_painted(tmp_path, "--resize", "24"), *KEYS)[0][1]
    expected = target_after(painted, [T.Resize((30, 24))], *KEYS)
    for key, value in expected.items():
        np.testing.assert_allclose(target[key], value, atol=1e-3)


# Against pycocotools


@pytest.fixture(scope="module", params=["painted", "coco"])
def annotated(request, painted, tmp_path_factory):
    """A .rec file, and pycocotools' reading of its annotations."""
    coco = pytest.importorskip("pycocotools.coco")
    if request.param == "painted":
        return painted, coco.COCO(painted.with_suffix(".json"))
    found = outside_files("coco/annotations/instances_train2017.json")
    path = tmp_path_factory.mktemp("coco") / "coco.rec"
    assert main(["pack", str(found[0]), str(path), "--boxes"]) == 0
    return path, coco.COCO(found[0])


def test_masks_agree_with_pycocotools(annotated):
    path, coco = annotated
    overlaps = []
    for _, target in objects(path, "masks", "iscrowd"):
        listed = sorted(coco.imgToAnns[target["image_id"]], key=lambda one: one["iscrowd"])
        assert len(listed) == len(target["masks"])
        for mask, annotation in zip(target["masks"], listed):
            expected = coco.annToMask(annotation)
            assert not annotation["iscrowd"] or (mask == expected).all()
            if expected.sum() > 400:
                overlaps.append((mask & expected).sum() / (mask | expected).sum())
    assert np.mean(overlaps) >= 0.97


def test_the_true_boxes_taken_back_through_a_letterbox_score_an_ap_of_1(annotated):
    path, coco = annotated
    dataset = objects(path).transform(T.Compose([T.Letterbox(416), T.RandomFlipLeftRight()]))
    results = []
    for _, targets in DataLoader(dataset, 16, seed=0):
        for target in targets:
            back = cv2.invertAffineTransform(target["matrix"].astype(float))
            ends = np.sort(target["boxes"].reshape(-1, 2, 2) @ back[:, :2].T + back[:, 2], axis=1)
            for (low, high), label in zip(ends, target["labels"]):
                ids = {"image_id": target["image_id"], "category_id": dataset.category_ids[label]}
                results.append({**ids, "bbox": [*low, *(high - low)], "score": 1})
    coco.dataset.setdefault("info", {})
    detections = coco.loadRes(json.loads(json.dumps(results)))
    evaluation = pytest.importorskip("pycocotools.cocoeval").COCOeval(coco, detections, "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
