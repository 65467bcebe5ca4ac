"""The v2 steps that are not translated are called with the image and its target."""

import numpy as np
import pytest

from gluon_records import ImageRecordDataset
from gluon_records import transforms as T

from .support import unfused


@pytest.fixture
def turn(v2):
    class Turn(v2.Transform):
        def transform(self, value, params):
            return v2.functional.rotate(value, 90, expand=True)

    return Turn()


def assert_same(ours, theirs):
    assert np.array_equal(ours[0], theirs[0])
    if isinstance(ours[1], np.ndarray):
        np.testing.assert_allclose(ours[1][:, :4], theirs[1]["boxes"], atol=1e-3)
        assert (ours[1][:, 4] + 1).tolist() == theirs[1]["labels"].tolist()
    elif isinstance(ours[1], dict):
        for key in theirs[1]:
            np.testing.assert_allclose(ours[1][key], theirs[1][key], atol=1e-3)
    else:
        assert np.array_equal(ours[1], theirs[1])


@pytest.mark.parametrize("target", ["objects", "boxes", "mask"])
def test_the_result_is_that_of_v2(scenes, v2, turn, target):
    import torch

    flip, warp, pad = v2.RandomHorizontalFlip(1), v2.RandomPerspective(p=1), v2.Pad((1, 2, 3, 4))
    for steps in [
        [turn],
        [flip, turn, pad, v2.ToImage()],
        [v2.ToImage(), pad, v2.RandomApply([turn], 1), flip, v2.ToPureTensor()],
        [v2.PILToTensor(), flip, v2.RGB(), pad, turn],
        [v2.ToImage(), v2.ToDtype(torch.float32), v2.Resize(30), flip],
        [lambda image, target: (image, target), flip],
        [flip, v2.Compose([pad, warp])],
    ]:
        dataset = scenes.dataset(target).transform(v2.Compose(steps))
        # Our seed comes from the same generator, so a random step is made to repeat itself.
        warp.make_params = lambda _: {"coefficients": [1, 0.1, -3, 0, 1, 2, 1e-3, 0]}
        assert_same(dataset[3], v2.Compose(steps)(*scenes.sample(3, target)))


@pytest.mark.parametrize("target", ["objects", "boxes", "mask"])
def test_our_steps_may_stand_among_them(scenes, v2, turn, target):
    flip, crop = v2.RandomVerticalFlip(1), T.CropResize(0, 0, 50, 121)
    steps = [T.CropResize(0, 0, 121, 50), turn, crop, flip, T.Pixelwise(lambda image: image), turn]
    expected = v2.Compose([turn, flip, turn])(*scenes.sample(3, target))
    assert_same(scenes.dataset(target).transform(v2.Compose(steps))[3], expected)


def test_they_move_a_target_that_an_earlier_transform_has_made_plain(scenes, v2, turn):
    plain = v2.Compose([v2.ToImage(), v2.ToPureTensor()])
    dataset = (
        scenes.dataset("objects")
        .transform(plain)
        .transform(v2.Compose([v2.RandomPerspective(0), turn]))
    )
    assert_same(dataset[3], turn(*v2.ToImage()(*scenes.sample(3, "objects"))))


def test_both_images_of_a_pair_are_moved(scenes, v2):
    from gluon_records.torch import PairedRecordDataset

    pairs = PairedRecordDataset(scenes.rec, scenes.rec, target="image")
    for first in (v2.Identity(), v2.PILToTensor()):
        steps = v2.Compose([first, v2.RGB(), v2.RandomPerspective(p=1), v2.ToImage()])
        image, second = pairs.transform(steps)[0]
        assert np.array_equal(image, second) and (image == 0).float().mean() > 0.1


def test_the_start_is_fused_and_workers_run_the_rest(scenes, v2, forking):
    from gluon_records.torch import DataLoader

    steps = v2.Compose([v2.Resize((32, 32)), v2.RandomPerspective(), v2.ToImage()])
    dataset = scenes.dataset("objects").transform(steps)
    assert unfused(dataset) == ("RandomPerspective, ToImage (yours)",)
    ((images, targets),) = DataLoader(dataset, 4, num_workers=1)
    assert images.shape == (4, 3, 32, 32) and "matrix" not in targets[0]
    assert [one["masks"].shape for one in targets] == [(n, 32, 32) for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("labels_getter", ["default", None])
def test_an_object_is_still_dropped_whole(scenes, v2, turn, labels_getter):
    dataset = scenes.dataset("objects", ("area", "iscrowd", "keypoints", "masks"))
    steps = v2.Compose([turn, v2.SanitizeBoundingBoxes(15, labels_getter=labels_getter), turn])
    _, target = dataset.transform(steps)[3]
    assert 0 < len(target["boxes"]) < 4
    assert target["labels"].tolist() == (target["area"] - 99).tolist()
    centres = (target["boxes"][:, :2] + target["boxes"][:, 2:]) / 2
    np.testing.assert_allclose(target["keypoints"][:, 0, :2], centres, atol=1)


def test_code_that_takes_the_sample_apart_gets_what_a_function_gets(scenes, v2):
    class Count(v2.Transform):
        def forward(self, *sample):
            return sample[0], sample[1].shape

    dataset = scenes.dataset("boxes")
    assert dataset.transform(Count())[3][1] == (4, 5)
    steps = v2.Compose([v2.ToImage(), lambda image, rows: {"image": image, "shape": rows.shape}])
    assert dataset.transform(steps)[3]["shape"] == (4, 5)


@pytest.mark.parametrize("target", ["objects", "boxes"])
def test_an_image_may_have_lost_all_its_objects(scenes, v2, references, target):
    rest = references.detection("ssd").transforms
    steps = v2.Compose([v2.SanitizeBoundingBoxes(1000), v2.RandomPerspective(), rest])
    _, left = scenes.dataset(target).transform(steps)[3]
    assert left.shape == (0, 5) if target == "boxes" else len(left["masks"]) == 0


def test_what_would_go_wrong_is_an_error(scenes, v2, turn):
    dataset = scenes.dataset("objects", ("keypoints",))
    with pytest.raises(ValueError, match="keypoint_pairs"):
        dataset.transform(v2.Compose([turn, v2.RandomHorizontalFlip()]))
    with pytest.raises(ValueError, match="Pixelwise"):
        dataset.transform(v2.Compose([v2.ToImage(), lambda image: image]))
    with pytest.raises(TypeError, match="has returned no target"):
        dataset.transform(v2.Compose([v2.ToImage(), lambda image, strength=1: image]))[0]
    with pytest.raises(ValueError, match="without its target"):  # v2 does not move NumPy's arrays
        ImageRecordDataset(scenes.rec, label="objects").transform(v2.RandomPerspective())


def test_areas_follow_the_boxes(scenes, v2, turn):
    dataset = scenes.dataset("objects", ("area",))
    before = dataset[2][1]["area"]
    steps = [turn, v2.Resize((32, 128)), v2.ConvertBoundingBoxFormat("XYWH"), v2.Resize((16, 32))]
    np.testing.assert_allclose(dataset.transform(v2.Compose(steps))[2][1]["area"], before / 8)
    turned = dataset.transform(v2.RandomRotation((30, 30), expand=True))
    np.testing.assert_allclose(turned[2][1]["area"], before)


def test_padding_does_not_bring_back_a_keypoint_that_was_cut_off(scenes, v2, turn):
    dataset = scenes.dataset("objects", ("keypoints",))
    steps = [turn, v2.CenterCrop((24, 40))]
    cropped = dataset.transform(v2.Compose(steps))[3][1]["keypoints"][..., 2]
    padded = dataset.transform(v2.Compose([*steps, v2.Pad(60)]))[3][1]["keypoints"][..., 2]
    assert set(cropped.ravel().tolist()) == {0, 2} and padded.tolist() == cropped.tolist()


def test_v2_code_after_built_in_steps_moves_the_image_with_its_mask(scenes, v2):
    flip = v2.RandomHorizontalFlip(1)
    cropped = scenes.dataset("mask").transform(T.CenterCrop(32))
    expected = [np.asarray(value)[:, ::-1] for value in cropped[0]]
    assert_same(cropped.transform(lambda image, mask: flip(image, mask))[0], expected)
