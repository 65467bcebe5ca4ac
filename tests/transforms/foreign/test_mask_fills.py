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
