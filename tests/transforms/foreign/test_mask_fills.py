"""What a translated step fills a mask with, beside torchvision's own result."""

import numpy as np
import pytest
from PIL import Image

from gluon_records import PairedRecordDataset

from ...support import encode, noise, write_images

IMAGE, MASK = noise(50, 40), np.full((40, 50), 3, np.uint8)


@pytest.fixture
def files(tmp_path):
    return [
        write_images(tmp_path / f"{n}.rec", [encode(x, ".png")])
        for n, x in enumerate([IMAGE, MASK])
    ]


@pytest.fixture(params=["Pad", "RandomCrop", "RandomRotation", "RandomAffine"])
def make(request, v2):
    arguments = {"Pad": [4], "RandomCrop": [(48, 58), 4]}.get(request.param, [(30, 30)])
    return lambda fill: getattr(v2, request.param)(*arguments, fill=fill)


def test_without_mask_fill_the_result_is_torchvisions(v2, files, make):
    from torchvision import tv_tensors

    from gluon_records.torch import PairedRecordDataset

    for fill in [
        0,
        255,
        {"others": 9},
        {tv_tensors.Mask: 255, "others": 0},
        {tv_tensors.Mask: 255, Image.Image: 9},
        {tv_tensors.Mask: 255, tv_tensors.Image: 9},
    ]:
        for first in (v2.Identity(), v2.ToImage()):
            steps = v2.Compose([first, v2.RandomApply([make(fill)], 1), v2.ToImage()])
            image, mask = PairedRecordDataset(*files).transform(steps)[0]
            expected = steps(Image.fromarray(IMAGE), tv_tensors.Mask(MASK))
            assert (mask != expected[1]).float().mean() < 0.01 and mask[0, 0] == expected[1][0, 0]
            assert image[:, 0, 0].tolist() == expected[0][:, 0, 0].tolist()


def test_a_dict_that_names_masks_wins_and_then_mask_fill(files, make):
    from torchvision import tv_tensors

    pairs = PairedRecordDataset(*files, mask_fill=200)
    fills = [{tv_tensors.Mask: 100, "others": 7}, {"others": 7}, 7, {Image.Image: 7}]
    assert [pairs.transform(make(fill))[0][1][0, 0] for fill in fills] == [100, 200, 200, 200]


def test_a_colour_gives_a_mask_no_value(files, make):
    for fill in [(7, 7, 7), {Image.Image: 7}]:
        with pytest.raises(
            ValueError, match=f"{type(make(0)).__name__} has brought in.*mask_fill="
        ):
            PairedRecordDataset(*files).transform(make(fill))[0]


@pytest.mark.parametrize("flipped", [0, 1])
def test_a_colour_pads_the_image_and_mask_fill_the_mask(v2, files, executor, flipped):
    colour, before = (124, 116, 104), v2.RandomHorizontalFlip(flipped)
    pairs = PairedRecordDataset(*files, mask_fill=255)
    steps = v2.Compose([before, v2.Pad((1, 2, 3, 4), colour), before])
    assert np.array_equal(pairs.transform(steps)[0][0], steps(Image.fromarray(IMAGE)))
    crops = pairs.transform(v2.RandomCrop(30, 40, fill=colour))
    for image, mask in (crops[0] for _ in range(30)):
        assert np.array_equal((image == colour).all(axis=2), mask == 255)


def test_a_segmentation_pipeline_gives_torchvisions_result(v2, files):
    import torch
    from torchvision import tv_tensors

    from gluon_records import transforms as T
    from gluon_records.torch import PairedRecordDataset

    types = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}
    rest = [v2.Pad(2, 9), v2.RandomHorizontalFlip(1), v2.ToImage(), v2.ToDtype(types, scale=True)]
    grey = v2.Grayscale()
    for own, theirs in [
        ([], []),
        ([v2.RGB()], [v2.RGB()]),
        ([grey], [grey]),
        ([T.Pixelwise(lambda image: grey(image))], [grey]),
    ]:
        sample = PairedRecordDataset(*files).transform(v2.Compose(own + rest))[0]
        expected = v2.Compose(theirs + rest)(Image.fromarray(IMAGE), tv_tensors.Mask(MASK))
        torch.testing.assert_close(sample, expected)
    with pytest.raises(ValueError, match="Put those before it"):
        PairedRecordDataset(*files).transform(v2.Compose([T.Pixelwise(np.array), *rest]))[0]
    untranslated = v2.Compose([v2.JPEG(50), *rest[2:]])
    assert PairedRecordDataset(*files).transform(untranslated)[0][1].dtype == torch.int64
