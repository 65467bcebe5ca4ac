"""What Gluon's `Compose` has, and the arguments of GluonCV's and MXNet 2's `RandomCrop`."""

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from ..support import noise


@pytest.mark.parametrize(
    ("pad", "widths"),
    [
        (None, [(0, 0), (0, 0)]),
        (2, [(2, 2), (2, 2)]),
        ((2,), [(2, 2), (2, 2)]),
        (((1, 3),), [(1, 3), (1, 3)]),
        ((1, 2, 3, 0), [(1, 2), (3, 0)]),
        ((1, 2, 3, 0, 0, 0), [(1, 2), (3, 0)]),
        (((0, 1), (4, 2), (0, 0)), [(0, 1), (4, 2)]),
    ],
)
def test_a_crop_is_any_window_of_the_padded_image(pad, widths):
    image = noise(6, 5)
    padded = np.pad(image, [*widths, (0, 0)], constant_values=77)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 5, 3)).reshape(-1, 5, 5, 3)
    step = T.RandomCrop(5, pad, pad_value=77)
    assert {step(image).tobytes() for _ in range(300)} == {one.tobytes() for one in windows}


@pytest.mark.parametrize("interpolation", [0, 1, 2])
def test_with_a_filter_a_smaller_image_is_enlarged_as_mxnet_does(mx, interpolation):
    image = mx.nd.array(noise(12, 10), dtype="uint8")
    step = T.RandomCrop(20, interpolation=interpolation)
    mine = np.unique([step(image).asnumpy() for _ in range(40)], axis=0).astype(int)
    crops = [mx.image.random_crop(image, (20, 20), interpolation)[0] for _ in range(80)]
    reference = np.unique([crop.asnumpy() for crop in crops], axis=0)
    assert len(mine) == len(reference) == 3
    assert all(min(np.abs(one - other).max() for other in reference) <= 1 for one in mine)


@pytest.mark.parametrize(
    "arguments",
    [{"pad": (1, 2, 3)}, {"pad": ((1, 1),) * 3}, {"pad": -1}, {"pad_value": 256}],
    ids=str,
)
def test_bad_padding_is_refused_by_name(arguments):
    with pytest.raises(ValueError, match=f"{next(iter(arguments))} must"):
        T.RandomCrop(8, **arguments)


def test_added_steps_follow_and_are_fused(rec):
    listed = [T.RandomCrop(20), T.RandomFlipLeftRight(), T.ToTensor()]
    grown = T.Compose([])
    grown.add(listed[0])
    grown.add(*listed[1:])
    assert list(grown) == listed
    datasets = (ImageRecordDataset(rec).transform_first(one) for one in (grown, T.Compose(listed)))
    assert np.array_equal(*(next(iter(DataLoader(one, 9, seed=1)))[0] for one in datasets))
    with pytest.raises(TypeError, match="is not a transform"):
        grown.add(T.ToTensor)
