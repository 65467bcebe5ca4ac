"""Objects in PyTorch, under torchvision's own code, and in Gluon."""

import numpy as np
import pytest

from gluon_records import transforms as T

from .painted import KEYPOINTS

KEYS = ("iscrowd", "area", "masks", "keypoints")


@pytest.fixture
def ours():
    pytest.importorskip("torch")
    return pytest.importorskip("gluon_records.torch")


@pytest.fixture
def v2():
    return pytest.importorskip("torchvision.transforms.v2")


def test_pytorch_gets_tensors(painted, ours):
    import torch

    dataset = ours.ImageRecordDataset(painted, label="objects", target_keys=KEYS)
    dataset = dataset.transform(T.Compose([T.Resize(32), T.ToTensor()]))
    images, targets = next(iter(ours.DataLoader(dataset, 8)))
    assert images.shape == (8, 3, 32, 32) and len(targets) == 8
    for target in (targets[0], dataset[0][1]):
        assert target.pop("image_id") == 100
        assert {key: value.dtype for key, value in target.items()} == {
            **dict.fromkeys(["boxes", "area", "keypoints", "matrix"], torch.float32),
            **dict.fromkeys(["labels", "iscrowd"], torch.int64),
            "masks": torch.uint8,
        }


def test_gluon_gets_numpy_targets_since_one_may_be_empty(painted):
    mx = pytest.importorskip("mxnet")
    from gluon_records import gluon

    dataset = gluon.ImageRecordDataset(painted, label="objects", target_keys=KEYS)
    for view in (dataset, dataset.transform(lambda image, target: (image, target))):
        ((images, targets),) = gluon.DataLoader(view, 8)
        assert isinstance(images, mx.nd.NDArray)
        assert [len(target["boxes"]) for target in targets] == [4] * 7 + [0]
        assert isinstance(targets[0]["masks"], np.ndarray)


@pytest.mark.parametrize("first", [T.Compose([]), T.ToTensor()])
@pytest.mark.parametrize("workers", [0, 1])
def test_the_users_v2_code_moves_the_targets(painted, ours, v2, first, workers):
    from torchvision import tv_tensors

    pad = v2.Pad([5, 7, 0, 0])
    dataset = ours.ImageRecordDataset(painted, label="objects", target_keys=KEYS)
    before = dataset[0][1]
    moved = dataset.transform(first).transform(lambda image, target: pad(image, target))
    images, (target, *_) = next(iter(ours.DataLoader(moved, 2, num_workers=workers)))
    assert sorted(images.shape) == [2, 3, 55, 65]
    assert isinstance(target["boxes"], tv_tensors.BoundingBoxes)
    assert isinstance(target["masks"], tv_tensors.Mask)
    assert target["boxes"].canvas_size == (55, 65)
    np.testing.assert_allclose(target["boxes"], np.add(before["boxes"].numpy(), [5, 7, 5, 7]))
    assert (target["masks"][:, 7:, 5:] == before["masks"]).all()
    np.testing.assert_allclose(target["keypoints"][0], np.add(KEYPOINTS[0], [5, 7, 0]), atol=1e-4)
    assert target["keypoints"][1, 2].tolist() == [0, 0, 0]


@pytest.mark.parametrize("flag", [1, -1])
def test_v2_code_after_built_in_steps_moves_the_image_too(painted, ours, v2, flag):
    flip = v2.RandomHorizontalFlip(1)
    dataset = ours.ImageRecordDataset(painted, label="objects", flag=flag)
    boxed = dataset.transform(T.Letterbox(64))
    expected = boxed[0][0].flip(1).permute(2, 0, 1)
    image, _ = boxed.transform(lambda image, target: flip(image, target))[0]
    assert (v2.functional.to_image(image) == expected).all()


class Wrapper:
    """Applies steps to the samples of another dataset, as people do after `random_split`."""

    def __init__(self, dataset, steps):
        self.dataset, self.steps = dataset, steps

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        return self.steps(*self.dataset[index])


@pytest.mark.parametrize("first", [T.Compose([]), lambda image, target: (image, target)])
def test_v2_in_a_wrapper_cannot_leave_keypoints_behind(painted, ours, v2, first):
    dataset = ours.ImageRecordDataset(painted, label="objects", target_keys=KEYS).transform(first)
    for step in (v2.RandomHorizontalFlip(1), v2.Resize(32), v2.Pad(2), v2.RandomRotation(9)):
        with pytest.raises(ValueError, match=r"cannot move the keypoints.*dataset.transform"):
            Wrapper(dataset, step)[0]
    _, target = Wrapper(dataset, v2.Compose([v2.ColorJitter(0.5), v2.ToImage()]))[0]
    assert (target["keypoints"] == dataset[0][1]["keypoints"]).all()


@pytest.mark.parametrize("workers", [0, 1])
def test_v2_in_a_wrapper_leaves_no_stale_matrix(painted, ours, v2, workers):
    dataset = ours.ImageRecordDataset(painted, label="objects")
    moved, kept = (Wrapper(dataset, step) for step in (v2.Resize(32), v2.ToImage()))
    assert len(moved[0][1]["matrix"]) == 0
    ((_, targets),) = ours.DataLoader(moved, 8, ragged="list", num_workers=workers)
    assert "matrix" not in targets[0]
    ((_, targets),) = ours.DataLoader(kept, 8, ragged="list", num_workers=workers)
    assert targets[0]["matrix"].tolist() == [[1, 0, 0], [0, 1, 0]]


def test_built_in_steps_do_not_revive_a_matrix_that_a_subclass_made_stale(painted, ours, v2):
    class Padded(ours.ImageRecordDataset):
        def __getitem__(self, index):
            return v2.Pad(2)(*super().__getitem__(index))

    assert "matrix" not in Padded(painted, label="objects").transform(T.Letterbox(32))[0][1]


def test_objects_as_one_array_are_refused_with_a_remedy_that_works(painted, ours):
    dataset = ours.ImageRecordDataset(painted, label="objects")
    with pytest.raises(ValueError, match="objects in a dict"):
        list(ours.DataLoader(dataset.transform(lambda image, one: (image, one["boxes"])), 8))


def test_a_layout_that_was_asked_for_is_kept_for_a_function(painted, ours):
    dataset = ours.ImageRecordDataset(painted, label="objects")
    asked = dataset.transform(T.Compose([T.Letterbox(64), T.ToTensor("HWC", "uint8")]))
    assert asked.transform(lambda image, target: image.shape)[0] == (64, 64, 3)
    planar = dataset.transform(lambda image, target: (T.ToTensor()(image), target))
    boxed = planar.transform(T.Letterbox(64, fill=0))
    assert boxed.transform(lambda image, target: image.shape)[0] == (3, 64, 64)


def test_a_function_that_changes_nothing_leaves_the_batch_as_it_is(painted, ours):
    boxed = ours.ImageRecordDataset(painted, label="objects").transform(T.Letterbox(64))
    ((expected, _),) = ours.DataLoader(boxed, 8)
    ((images, _),) = ours.DataLoader(boxed.transform(lambda image, target: (image, target)), 8)
    assert images.shape == expected.shape and (images == expected).all()


def test_v2_code_that_drops_only_some_of_an_objects_keys_is_refused(painted, ours, v2):
    steps = v2.Compose([v2.CenterCrop((48, 4)), v2.SanitizeBoundingBoxes()])
    dataset = ours.ImageRecordDataset(painted, label="objects", target_keys=["area"])
    with pytest.raises(ValueError, match="rows of 'area'"):
        dataset.transform(lambda image, target: steps(image, target))[0]


@pytest.mark.parametrize(("model", "key"), [("maskrcnn", "masks"), ("keypointrcnn", "keypoints")])
def test_torchvisions_detectors_take_a_batch(painted, ours, v2, model, key):
    import torch
    from torchvision.models import detection

    backbone = torch.nn.Conv2d(3, 8, 8, 8)
    backbone.out_channels = 8
    anchors = detection.anchor_utils.AnchorGenerator(((16, 32),), ((1,),))
    options = {"rpn_anchor_generator": anchors, "min_size": 48, "box_batch_size_per_image": 4}
    if model == "maskrcnn":
        detector = detection.MaskRCNN(backbone, 29, **options)
    else:
        detector = detection.KeypointRCNN(backbone, 29, num_keypoints=3, **options)
    dataset = ours.ImageRecordDataset(painted, label="objects", target_keys=[key])
    steps = T.Compose([T.RandomShortestSize([40, 56]), T.ToTensor()])
    loader = ours.DataLoader(dataset.sample([0, 7]).transform(steps), 2, ragged="list")
    losses = detector(*next(iter(loader)))
    assert losses[f"loss_{key[:-1]}"] > 0 and all(map(torch.isfinite, losses.values()))
