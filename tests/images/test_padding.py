"""A plan pads with a level or with a colour, on every back end."""

import numpy as np
import pytest

from gluon_records import native
from gluon_records import transforms as T
from gluon_records.images.backends import opencv
from gluon_records.images.backends.native import rendered
from gluon_records.images.fills import fills_of, fills_with_levels
from gluon_records.images.plan import RenderPlan

from ..support import noise

COLOUR = (124, 116, 0)


def _in_python(image, plan):
    return opencv.render(image.__getitem__, plan, 0)


def _natively(image, plan):
    if not native.core:
        pytest.skip("needs the extension")
    return rendered(image, plan)


def _bordered(fill, plan=None):
    """Two pixels at the left and the right of an image of 9 x 5, and one above and below."""
    plan = plan or RenderPlan.of_one(9, 5)
    return plan.crop(np.array([-2, -1]), np.add(plan.size, [4, 2]), fill)


def _expected(image, levels):
    planes = zip(np.moveaxis(image, -1, 0), levels)
    return np.dstack(
        [np.pad(one, [(1, 1), (2, 2)], constant_values=level) for one, level in planes]
    )


@pytest.mark.parametrize("render", [_in_python, _natively])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("floats", [False, True])
def test_padding_has_the_colour_and_grey_takes_its_first_value(render, channels, floats):
    image, plan = noise(9, 5)[..., :channels].copy(), RenderPlan.of_one(9, 5)
    if floats:
        plan = plan.convert(T.Cast()).convert(T.Normalize(0, 2))
    found = render(image, _bordered(COLOUR, plan))
    assert np.array_equal(found, _expected(image / 2 if floats else image, COLOUR))


@pytest.mark.parametrize("render", [_in_python, _natively])
def test_two_borders_keep_their_own_colours(render):
    image = noise(9, 5)
    found = render(image, _bordered((1, 2, 3), _bordered(COLOUR)))
    assert np.array_equal(found, _expected(_expected(image, COLOUR), (1, 2, 3)))


def test_each_image_may_have_its_own_colour():
    image, colours = noise(9, 5), np.array([COLOUR, (7, 7, 7), (1, 2, 3)])
    plan = RenderPlan.identity(np.array([[9, 5]] * 3))
    plan = _bordered(colours, _bordered(colours, plan))
    assert len(plan.passes) == 1
    for slot, colour in enumerate(colours):
        found = opencv.render(image.__getitem__, plan, slot)
        assert np.array_equal(found, _expected(_expected(image, colour), colour))


@pytest.mark.parametrize("fill", [-100, 2**31 - 1, -(2**31)])
def test_a_mask_may_have_any_level(fill):
    mask = noise(9, 5)[..., :1].astype(np.int32)
    assert np.array_equal(_in_python(mask, _bordered(fill)), _expected(mask, [fill]))


def test_a_deep_colour_is_only_for_a_deep_image():
    image, plan = noise(9, 5), _bordered((0, 40000, 7))
    assert fills_of(plan).tolist() == [0, 40000, 7]
    assert fills_with_levels(_bordered(COLOUR)) and not fills_with_levels(plan)
    deep = image.astype(np.uint16)
    assert np.array_equal(_in_python(deep, plan), _expected(deep, (0, 40000, 7)))
    with pytest.raises(ValueError, match="fill 40000 does not fit"):
        _in_python(image, plan)


@pytest.mark.parametrize("fill", [(1, 2), (1, 2, -3), (1, 2, 3.5), ()])
def test_what_is_no_colour_is_refused(fill):
    with pytest.raises(ValueError, match="three whole numbers"):
        _bordered(fill)


def test_a_tensor_is_padded_with_the_colour():
    torch = pytest.importorskip("torch")
    from gluon_records.torch import backend

    image = noise(9, 5)
    found = backend.render(torch.from_numpy(image), False, _bordered(COLOUR))
    assert np.array_equal(found.numpy(), _expected(image, COLOUR))
