"""With the draws fixed, a translated step gives what its original gives on Pillow images."""

import numpy as np
import pytest

from gluon_records import transforms as T

from ...support import by_pillow, outside_files, write_images
from .support import by_the_library, levels_apart, loaded

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
STEPS = {
    "Resize": lambda tv: tv.Resize(201),
    "Resize, bicubic": lambda tv: tv.Resize((90, 620), tv.InterpolationMode.BICUBIC),
    "Resize, Pillow's code": lambda tv: tv.Resize([150], 3, max_size=170),
    "Resize, nearest": lambda tv: tv.Resize((224, 140), tv.InterpolationMode.NEAREST),
    "CenterCrop": lambda tv: tv.CenterCrop((100, 97)),
    "CenterCrop, larger": lambda tv: tv.CenterCrop((601, 352)),
    "Pad": lambda tv: tv.Pad((1, 2, 3, 4), 77),
    "Pad, two sides": lambda tv: tv.Pad((5, 2)),
    "RandomCrop": lambda tv: tv.Compose(
        [tv.Resize((9, 20)), tv.RandomCrop((15, 24), (1, 2, 3, 4))]
    ),
    "the fallback crop": lambda tv: tv.RandomResizedCrop((50, 70), (3, 3), (0.9, 1.1)),
    "flips": lambda tv: tv.Compose([tv.RandomHorizontalFlip(1), tv.RandomVerticalFlip(0)]),
    "brightness": lambda tv: tv.ColorJitter(brightness=(1.3, 1.3)),
    "contrast": lambda tv: tv.ColorJitter(contrast=(0.6, 0.6)),
    "saturation": lambda tv: tv.ColorJitter(saturation=(1.4, 1.4)),
    "hue": lambda tv: tv.ColorJitter(hue=(-0.07, -0.07)),
    "no jitter": lambda tv: tv.ColorJitter(),
    "grey": lambda tv: tv.RandomGrayscale(1),
    "Grayscale": lambda tv: tv.Grayscale(3),
    "solarize": lambda tv: tv.RandomSolarize(127.5, 1),
    "invert": lambda tv: tv.RandomInvert(1),
    "posterize": lambda tv: tv.RandomPosterize(3, 1),
    "equalize": lambda tv: tv.RandomEqualize(1),
    "autocontrast": lambda tv: tv.RandomAutocontrast(1),
    "sharpness": lambda tv: tv.RandomAdjustSharpness(2, 1),
    "blur": lambda tv: tv.GaussianBlur((23, 3), 1.9),
    "rotation": lambda tv: tv.RandomRotation((33, 33), fill=(9, 8, 7)),
    "rotation off centre": lambda tv: tv.RandomRotation((-9, -9), 2, center=(30, 50)),
    "affine": lambda tv: tv.RandomAffine((20, 20), None, (0.8, 0.8), (9, 9, -25, -25), 3, 128),
    "affine off centre": lambda tv: tv.RandomAffine((5, 5), scale=(2, 2), center=(9, 200)),
    "RandomApply": lambda tv: tv.RandomApply([tv.Resize(50), tv.RandomInvert(1)], 1),
    "RandomChoice": lambda tv: tv.RandomChoice([tv.Resize(50), tv.CenterCrop(9)], [0, 1]),
    "ToPILImage": lambda tv: tv.Compose([tv.PILToTensor(), tv.ToPILImage(), tv.Resize(40)]),
    "to floats": lambda tv: tv.Compose([tv.ToTensor(), tv.CenterCrop(51), tv.Normalize(MEAN, STD)]),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step(tv, photos, name):
    steps = tv.Compose([STEPS[name](tv), tv.RandomVerticalFlip(0)])
    for ours, theirs in zip(loaded(photos[0], steps), by_the_library(steps, photos[1])):
        assert (levels_apart(ours, theirs) <= 1).mean() >= 0.999


def test_on_grey_images(tv, photos):
    steps = tv.Compose(
        [tv.Resize(80), STEPS["contrast"](tv), tv.RandomRotation((9, 9)), tv.ToTensor()]
    )
    greys = [image.convert("L") for image in photos[1]]
    for ours, theirs in zip(loaded(photos[0], steps, flag=0), by_the_library(steps, greys)):
        assert levels_apart(ours, theirs).mean() < 0.5


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("name", ["nearest", "nearest-exact", "bilinear", "bicubic"])
def test_steps_on_a_tensor_of_levels_have_a_tensors_meaning(v2, photos, name, antialias):
    import torch

    resize = v2.Resize((128, 256), v2.InterpolationMode(name), antialias=antialias)
    floats = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD), v2.ToPureTensor()]
    steps = v2.Compose(
        [v2.ToImage(), resize, STEPS["hue"](v2), v2.RandomHorizontalFlip(1), *floats]
    )
    for ours, theirs in zip(loaded(photos[0], steps), by_the_library(steps, photos[1])):
        assert levels_apart(ours, theirs, 0.229).mean() < 0.6


@pytest.mark.parametrize("crop_mode", ["center", "squash"])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_timms_validation_pipeline(timm, photos, executor, interpolation, crop_mode):
    steps = timm.data.create_transform(224, interpolation=interpolation, crop_mode=crop_mode)
    for ours, theirs in zip(loaded(photos[0], steps), by_the_library(steps, photos[1])):
        gaps = levels_apart(ours, theirs, 0.229)
        assert gaps.mean() < 0.05 and gaps.max() < 2.1


def test_a_pretrained_model_makes_the_same_predictions(timm, tmp_path, monkeypatch):
    import torch
    from PIL import Image

    paths = outside_files("photos/*")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)  # for this test alone
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    steps = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    ours = loaded(write_images(tmp_path / "a.rec", [path.read_bytes() for path in paths]), steps)
    theirs = by_the_library(steps, (Image.open(path).convert("RGB") for path in paths))
    with torch.no_grad():
        top = [
            torch.cat([model(part).argmax(1) for part in torch.tensor(np.array(one)).split(25)])
            for one in (ours, theirs)
        ]
    assert len(top[0].unique()) > len(paths) / 2 and (top[0] == top[1]).float().mean() >= 0.99


def _outcomes(step, image, count):
    return list({one.tobytes(): one for one in by_the_library(step, [image] * count)}.values())


def _policies(tv, timm):
    augment = timm.data.rand_augment_transform
    options = {"img_mean": (124, 116, 104), "interpolation": 3}
    return {
        "torchvision": (tv.RandAugment(1, 13), None),
        "bilinear": (tv.RandAugment(1, 3, 8, tv.InterpolationMode.BILINEAR, [9, 8, 7]), None),
        "wide": (tv.TrivialAugmentWide(4), None),
        "timm": (augment("rand-m9-n1-inc1", dict(options)), None),
        "timm, not increasing": (augment("rand-m4-n1-p0.9", dict(options)), None),
        "ours": (tv.RandAugment(1), T.RandAugment(1)),
        "ours, wide": (tv.TrivialAugmentWide(3), T.TrivialAugmentWide(3)),
        "ours, timm": (augment("rand-m7-n1-inc1", {}), T.RandAugment(1, 7, style="timm")),
    }


@pytest.mark.parametrize(
    "name",
    [
        "torchvision",
        "bilinear",
        "wide",
        "timm",
        "timm, not increasing",
        "ours",
        "ours, wide",
        "ours, timm",
    ],
)
def test_a_policy_has_just_the_outcomes_of_its_original(tv, timm, photos, tmp_path, name):
    original, ours = _policies(tv, timm)[name]
    image = photos[1][1].resize((70, 53)).point(lambda level: 20 + level * 0.8)
    rec = write_images(tmp_path / "a.rec", [by_pillow(image, "PNG")] * 1500)
    found = {one.tobytes(): one for one in loaded(rec, ours or original)}.values()
    expected = _outcomes(original, image, 1500)
    matches = np.array([[(levels_apart(a, b) <= 1).mean() > 0.98 for a in found] for b in expected])
    assert len(expected) > 18 and matches.any(axis=0).all() and matches.any(axis=1).all()
