"""The presets of torchvision's references are fused whole, and give what torchvision gives."""

import pickle
import random

import numpy as np
import pytest

from .scenes import SIZES
from .support import levels_apart, unfused

PRESETS = ["hflip", "ssdlite", "ssd", "lsj", "multiscale"]
FIRST_OR_LAST = pytest.mark.parametrize("to_image_first", [False, True], ids=["last", "first"])


def both_samples(scenes, target, preset, count=24):
    from .same_draws import our_sample, their_sample

    dataset = scenes.dataset(target).transform(preset)
    assert unfused(dataset) == ()
    for seed in range(count):
        index = seed % len(SIZES)
        theirs = their_sample(preset.transforms.transforms, scenes.sample(index, target), seed)
        yield our_sample(dataset, index, seed), theirs


def differ_only_at_edges(ours, theirs, reach):
    """torchvision resamples a mask up to a stored pixel away from its image and its boxes."""
    import torch

    def widened(masks):
        return torch.max_pool2d(masks.float(), 2 * reach + 1, 1, reach) > 0

    return not len(ours) or ((ours <= widened(theirs)) & (theirs <= widened(ours))).all()


@FIRST_OR_LAST
@pytest.mark.parametrize("name", PRESETS)
def test_objects_under_the_same_draws(scenes, references, name, to_image_first):
    import torch

    preset = references.detection(name, to_image_first)
    for (image, target), (their_image, theirs) in both_samples(scenes, "objects", preset):
        apart = levels_apart(image.numpy(), their_image.numpy())
        # The colour changes of a tensor round otherwise than Pillow's.
        assert apart.max() < (6 if name == "ssd" and to_image_first else 1.01)
        assert {type(one) for one in (image, target["boxes"], target["masks"])} == {torch.Tensor}
        for key in ("boxes", "labels"):
            torch.testing.assert_close(target[key], theirs[key], atol=1e-3, rtol=0)
        assert target["masks"].shape == theirs["masks"].shape
        reach = 3 if name in ("lsj", "multiscale") else 0
        assert differ_only_at_edges(target["masks"], theirs["masks"], reach)


@pytest.mark.parametrize("name", PRESETS)
def test_rows_of_boxes_under_the_same_draws(scenes, references, name):
    for (_, rows), (_, theirs) in both_samples(scenes, "boxes", references.detection(name), 8):
        np.testing.assert_allclose(rows[:, :4], theirs["boxes"], atol=1e-3)
        assert (rows[:, 4] + 1).tolist() == theirs["labels"].tolist()


@FIRST_OR_LAST
@pytest.mark.parametrize("interpolation", ["bilinear", "nearest-exact"])
def test_segmentation_under_the_same_draws(scenes, references, to_image_first, interpolation):
    preset, padded = references.segmentation(to_image_first, interpolation=interpolation), 0
    for (image, mask), (their_image, theirs) in both_samples(scenes, "mask", preset):
        assert mask.dtype == theirs.dtype and ((mask == 255) == (theirs == 255)).all()
        apart = levels_apart(image.numpy(), their_image.numpy(), 0.224)
        # A pixel's centre may lie just between two stored ones.
        assert apart.max() < 1.01 if interpolation == "bilinear" else (apart > 0.01).mean() < 0.04
        assert (mask != theirs).float().mean() < (0.12 if interpolation == "bilinear" else 0.02)
        padded += 255 in mask
    assert padded


def test_a_batch_has_what_its_samples_have(scenes, references, v2):
    from gluon_records.torch import DataLoader

    steps = v2.Compose(
        [*references.detection("ssd").transforms.transforms[:4], v2.Resize((30, 40))]
    )
    dataset = scenes.dataset("objects").transform(v2.Compose([steps, v2.ToImage()]))
    results = []
    for batch_size in (1, 4):
        batches = list(DataLoader(dataset, batch_size, seed=3, num_workers=0))
        results.append([one.tolist() for images, _ in batches for one in images])
        results[-1] += [one["boxes"].tolist() for _, targets in batches for one in targets]
    assert results[0] == results[1]


def test_a_change_inside_a_preset_is_noticed(scenes, references):
    preset = references.detection("lsj")
    dataset = scenes.dataset("objects").transform(preset)
    preset.transforms.transforms[1].crop_width = 50
    assert dataset[0][0].shape == pickle.loads(pickle.dumps(dataset))[0][0].shape == (3, 96, 50)


def test_a_preset_that_does_more_is_called(scenes, references, v2):
    class Counting(references.Preset):
        def __call__(self, img, target):
            return self.transforms(img, {**target, "count": len(target["boxes"])})

    class Unpacking(references.Preset):
        def __call__(self, picture, objects):
            picture, objects = self.transforms(picture, objects)
            return picture, objects

    dataset, steps = scenes.dataset("objects"), [v2.RandomHorizontalFlip()]
    assert dataset.transform(Counting(steps))[1][1]["count"] == 2
    assert unfused(dataset.transform(Unpacking(steps))) == ()


def test_a_class_that_only_has_a_references_name_is_called(scenes, references, v2):
    import torch

    def edited(original, **methods):
        return type(original.__name__, (original,), methods)

    crop, pad = references.FixedSizeCrop, references.PadIfSmaller
    crops = [
        lambda self, slack: [edge // 2 for edge in slack],
        lambda self, slack: [int(edge * torch.rand(1)) for edge in slack],
        lambda self, slack: crop.corner(self, slack) if random.random() < 0.999 else [0, 0],
    ]
    steps = [edited(crop, corner=one)((40, 40)) for one in crops]
    steps.append(edited(pad, make_params=lambda self, sample: {"lacking": [1, 1]})(40))
    dataset = scenes.dataset("objects")
    for step in steps:
        before = torch.get_rng_state(), random.getstate()
        transformed = dataset.transform(v2.Compose([step, v2.ToImage()]))
        assert torch.equal(torch.get_rng_state(), before[0]) and random.getstate() == before[1]
        assert type(step).__name__ in unfused(transformed)[0]
    assert unfused(dataset.transform(v2.Compose([edited(crop)((40, 40))]))) == ()


@pytest.mark.parametrize("target", ["objects", "boxes"])
@pytest.mark.parametrize("box_format", ["XYXY", "xywh", "CXCYWH"])
def test_formats_of_boxes(scenes, v2, target, box_format):
    convert = v2.ConvertBoundingBoxFormat(box_format)
    steps = v2.Compose(
        [v2.CenterCrop(44), convert, v2.RandomVerticalFlip(1), v2.ClampBoundingBoxes()]
    )
    steps.transforms.append(v2.SanitizeBoundingBoxes())
    dataset = scenes.dataset(target).transform(steps)
    ours, theirs = dataset[3][1], steps(*scenes.sample(3, target))[1]["boxes"]
    np.testing.assert_allclose(
        ours[:, :4] if target == "boxes" else ours["boxes"], theirs, atol=1e-3
    )
    if target == "objects":
        assert ours["boxes"].format == theirs.format and unfused(dataset) == ()


@pytest.mark.parametrize("limits", [(10, 1), (1, 500), (20, 900)])
def test_sanitising_drops_whole_objects(scenes, v2, limits):
    dataset, kept = scenes.dataset("objects", ("masks", "area")), 0
    steps = v2.Compose([v2.SanitizeBoundingBoxes(*limits, lambda sample: sample[1]["labels"])])
    assert unfused(dataset.transform(steps)) == ()
    for index, (_, ours) in enumerate(dataset.transform(steps)):
        theirs = steps(*scenes.sample(index, "objects"))[1]
        assert ours["labels"].tolist() == theirs["labels"].tolist() == (ours["area"] - 99).tolist()
        assert np.array_equal(ours["masks"], theirs["masks"])
        kept += len(ours["labels"])
    assert 0 < kept < sum(map(len, scenes.boxes))


def test_stored_boxes_beyond_the_image_are_clamped_or_dropped(tmp_path, v2):
    from gluon_records.torch import ImageRecordDataset

    from ...support import encode, noise, write_images

    label = [2, 5, 0, 0.5, 0.5, 1.1, 1, 1, 0, 0, 1, 1]
    rec = write_images(tmp_path / "a.rec", [encode(noise(30, 20))], [label])
    dataset, sanitise = ImageRecordDataset(rec, label="boxes"), v2.SanitizeBoundingBoxes()
    assert dataset.transform(sanitise)[0][1].tolist() == [[0, 0, 30, 20, 1]]
    clamped = dataset.transform(v2.Compose([v2.ClampBoundingBoxes(), sanitise]))
    assert clamped[0][1].tolist() == [[15, 10, 30, 20, 0], [0, 0, 30, 20, 1]]


def test_a_fill_for_no_type_leaves_instance_masks_at_zero(scenes, v2):
    image, target = scenes.dataset("objects").transform(v2.Pad(3, 114))[1]
    assert image.getpixel((0, 0)) == (114,) * 3 and target["masks"].unique().tolist() == [0, 1]


def test_types_and_fills_for_instance_masks_take_effect(scenes, v2):
    import torch
    from torchvision.tv_tensors import BoundingBoxes, Image, Mask

    for step, is_fused in [
        (v2.ToDtype({Image: torch.float32, Mask: torch.int64, "others": None}), True),
        (v2.ToDtype({BoundingBoxes: torch.float64, "others": None}), False),
        (v2.Pad(3, {Mask: 255, "others": 7}), False),
        (v2.Pad(3, {Image: 7, "others": 255}), False),
        (v2.Pad(3, {Mask: 0, "others": (7, 8, 9)}), True),
    ]:
        steps = v2.Compose([v2.ToImage(), step])
        dataset = scenes.dataset("objects").transform(steps)
        (image, ours), (their_image, theirs) = dataset[1], steps(*scenes.sample(1, "objects"))
        torch.testing.assert_close(
            (image, {key: ours[key] for key in theirs}), (their_image, theirs)
        )
        assert (unfused(dataset) == ()) == is_fused
