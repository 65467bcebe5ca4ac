"""SSD's and YOLO's colour changes, against Pillow and OpenCV."""

import cv2
import numpy as np
import pytest

from gluon_records import transforms as T
from gluon_records.images.backends.opencv import operated
from gluon_records.native.structs import Op

from ..native.colours import many_colours
from .planning import planned

# OpenCV rounds otherwise at the end of a row that does not fill its vectors.
IMAGE = many_colours(width=256)


def drawn(step, count):
    """For each of `count` images, its operations as (kind, values)."""
    (only,) = planned([step], [[8, 8]] * count)[1].passes
    return [only.operations_of(slot) for slot in range(count)]


def through_opencvs_hsv(image, hue_steps, saturation, value):
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV) * [1, saturation, value]
    hsv[..., 0] = (hsv[..., 0] + hue_steps) % 180
    return cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2RGB)


def test_hsv_is_within_a_level_of_opencv():
    for operations in drawn(T.RandomHSV(0.5), 12):
        ((_, values),) = operations
        in_our_precision = np.floor(values * 65536) / 65536
        expected = through_opencvs_hsv(IMAGE, *in_our_precision)
        assert np.abs(operated(IMAGE, operations).astype(int) - expected).max() <= 1


def test_hsv_draws_as_yolo():
    hues, saturations, values = np.array([one[0][1] for one in drawn(T.RandomHSV(), 4000)]).T
    steps, counts = np.unique((hues + 90) % 180 - 90, return_counts=True)
    assert steps.tolist() == [-3, -2, -1, 0, 1, 2]  # 2.7 steps either way, rounded down
    assert counts / 4000 == pytest.approx(np.array([0.7, 1, 1, 1, 1, 0.7]) / 5.4, abs=0.025)
    assert np.quantile(saturations, [0, 0.25, 1]) == pytest.approx([0.3, 0.65, 1.7], abs=0.03)
    assert np.quantile(values, [0, 0.25, 1]) == pytest.approx([0.6, 0.8, 1.4], abs=0.03)
    assert abs(np.corrcoef(saturations, values)[0, 1]) < 0.06


def test_hsv_without_amounts_changes_nothing():
    assert np.array_equal(T.RandomHSV(0, 0, 0)(IMAGE), IMAGE)


def test_hsv_changes_a_grey_image_as_it_does_the_same_in_colour():
    (operations,) = drawn(T.RandomHSV(), 1)
    grey = IMAGE[..., :1]
    changed = operated(grey, operations)
    assert not np.array_equal(changed, grey)
    assert np.array_equal(changed.repeat(3, axis=2), operated(grey.repeat(3, axis=2), operations))


def as_pillow(image, kind, values):
    Image, enhancers = pytest.importorskip("PIL.Image"), pytest.importorskip("PIL.ImageEnhance")
    if kind == Op.PERMUTE:
        return Image.merge("RGB", [image.getchannel(int(source)) for source in values])
    if kind == Op.PILLOW_HUE:
        hue, *others = image.convert("HSV").split()
        turned = hue.point(lambda level: (level + int(values[0])) % 256)
        return Image.merge("HSV", [turned, *others]).convert("RGB")
    enhancer = {
        Op.BRIGHTNESS: enhancers.Brightness,
        Op.PILLOW_CONTRAST: enhancers.Contrast,
        Op.PILLOW_SATURATION: enhancers.Color,
    }[kind]
    return enhancer(image).enhance(values[0])


def test_the_distortion_gives_pillows_levels():
    for operations in drawn(T.RandomPhotometricDistort(p=0.8), 8):
        expected = pytest.importorskip("PIL.Image").fromarray(IMAGE)
        for kind, values in operations:
            expected = as_pillow(expected, kind, values)
        assert np.array_equal(operated(IMAGE, operations), expected)


def test_the_distortion_has_torchvisions_order_and_chances():
    draws = drawn(T.RandomPhotometricDistort(p=1), 600)
    orders = [tuple(kind for kind, _ in operations) for operations in draws]
    colours = Op.PILLOW_SATURATION, Op.PILLOW_HUE
    early = Op.BRIGHTNESS, Op.PILLOW_CONTRAST, *colours, Op.PERMUTE
    assert set(orders) == {early, (Op.BRIGHTNESS, *colours, Op.PILLOW_CONTRAST, Op.PERMUTE)}
    assert orders.count(early) == pytest.approx(300, abs=40)
    assert len({tuple(operations[-1][1]) for operations in draws}) == 6
    draws = drawn(T.RandomPhotometricDistort(p=0.3), 2000)
    kinds = [kind for operations in draws for kind, _ in operations]
    assert [kinds.count(kind) for kind in early] == pytest.approx([600] * 5, abs=70)


@pytest.mark.parametrize("step", [T.RandomHSV(), T.RandomPhotometricDistort(p=1)], ids=repr)
def test_they_say_that_they_need_8_bits(step):
    with pytest.raises(ValueError, match="before ToTensor"):
        T.Compose([T.ToTensor(), step])(IMAGE)
    with pytest.raises(ValueError, match="uint16"):
        step(IMAGE.astype(np.uint16))


@pytest.mark.parametrize(
    ("step", "name", "value"),
    [
        (T.RandomHSV, "hue", 2),
        (T.RandomHSV, "value", -0.1),
        (T.RandomPhotometricDistort, "contrast", 0.5),
        (T.RandomPhotometricDistort, "hue", (-0.6, 0)),
        (T.RandomPhotometricDistort, "p", 2),
    ],
)
def test_a_bad_argument_is_named(step, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        step(**{name: value})
