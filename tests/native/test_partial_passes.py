"""The extension makes only what a result depends on, and that has the bits of the whole."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import transforms as T
from gluon_records.images.backends import opencv
from gluon_records.images.backends.native import render_jpeg, rendered
from gluon_records.images.output import output_lut
from gluon_records.images.packed_plan import PackedPlan
from gluon_records.images.plan import Operation, RenderPlan
from gluon_records.images.resampling import resized
from gluon_records.native.structs import WARPS, Filter, Op

from .. import kernels
from ..support import decode, encode, noise

SIZES = st.tuples(st.integers(1, 80), st.integers(1, 50)).map(np.array)
SHARES = st.tuples(*[st.integers(0, 16)] * 2).map(lambda pair: np.array(pair) / 16)
FILLS = st.sampled_from([0, 114, 255, (124, 116, 104), (3, 250, 128)])
TURN = (0.8, -0.5, 0.5, 0.8, 2.25, -3, 9, 99, 199)
OPERATIONS = {
    Op.KEEP: [0],
    Op.BRIGHTNESS: [1.1],
    Op.CONTRAST: [0.6],
    Op.SATURATION: [1.4],
    Op.HUE: [0.3],
    Op.SHIFT: [9, -20, 4],
    Op.PERMUTE: [2, 0, 1],
    Op.HSV: [7, 1.3, 0.8],
    Op.PILLOW_CONTRAST: [1.3],
    Op.PILLOW_SATURATION: [0.6],
    Op.PILLOW_HUE: [11],
    Op.AUTOCONTRAST: [0],
    Op.EQUALIZE: [0],
    Op.SOLARIZE: [100],
    Op.SHARPNESS: [1.8],
    Op.BLUR: [1.2, 2, 2],
    Op.AFFINE_NEAREST: TURN,
    Op.AFFINE_BICUBIC: TURN,
    Op.AFFINE_BILINEAR: (0.4, 0, 0, 0.4, 5, 0, 1, 2, 3),
    Op.WARP: (1.3, 0, 0, 1.3, -4.5, 3, 114, 114, 114),
}


def zoom_out(growth, place, fill):
    def edit(plan):
        added = (plan.size * 2 * growth).astype(int).clip(0, 100)
        return plan.crop(-(added * place).astype(int), plan.size + added, fill)

    return edit


def crop(share, place):
    def edit(plan):
        size = (plan.size * share).astype(int).clip(1)
        return plan.crop(((plan.size - size) * place).astype(int), size)

    return edit


def window(size, place, fill):
    return lambda plan: plan.crop(((plan.size - size) * place).astype(int), size, fill)


def resize(size, number):
    return lambda plan: plan.resize(size, int(number))


def mirror(across, down):
    return lambda plan: plan.mirror(np.array([[across, down]]))


def operate(kind):
    return lambda plan: plan.operate(Operation.of(kind, np.array([OPERATIONS[kind]], float)))


def for_other_images(edit):
    return lambda plan: edit(plan).where(np.array([False]), plan)


ZOOM_OUTS = st.builds(zoom_out, SHARES, SHARES, FILLS)
CROPS = st.builds(crop, SHARES, SHARES) | st.builds(window, SIZES, SHARES, FILLS)
RESIZES = st.builds(resize, SIZES, st.sampled_from(Filter))
FLIPS = st.builds(mirror, st.booleans(), st.booleans())
CHANGES = st.builds(operate, st.sampled_from(list(OPERATIONS)))
EDITS = st.one_of(ZOOM_OUTS, CROPS, RESIZES, FLIPS, CHANGES)
ANY_RECIPE = st.lists(EDITS | EDITS.map(for_other_images), min_size=2, max_size=7)
DETECTION = st.builds(
    lambda before, middle, after: [*before, *middle, *after],
    st.lists(CHANGES, max_size=3),
    st.tuples(ZOOM_OUTS, CROPS, FLIPS, RESIZES),
    st.lists(EDITS, max_size=2),
)

YOLO = st.builds(
    lambda before, middle, after: [*before, *middle, *after],
    st.lists(EDITS, max_size=2),
    st.tuples(st.just(operate(Op.AFFINE_BILINEAR)), CROPS, CHANGES, FLIPS),
    st.lists(CHANGES, max_size=1),
)


def resized_whole(image, width, height, number):
    """The extension's bicubic filter is within a level of OpenCV's, and so is its own reference."""
    if number != Filter.CUBIC:
        return resized(image, width, height, number)
    return rendered(image, resize(np.array([width, height]), number)(identity_of(image)))


def operated_whole(image, operations):
    """So is its version of OpenCV's warp."""
    for kind, values in operations:
        if kind in WARPS:
            image = rendered(image, identity_of(image).operate(Operation.of(kind, values[None])))
        else:
            image = opencv.operated(image, [(kind, values)])
    return image


def identity_of(image):
    return RenderPlan.of_one(*image.shape[1::-1])


def step_by_step(image, edits):
    """Each edit in a plan of its own, on the whole image."""
    whole = opencv.Kernels(resized_whole, operated_whole)
    for edit in edits:
        image = opencv.render(image.__getitem__, edit(identity_of(image)), 0, whole)
    return image


def plan_of(image, edits):
    plan = identity_of(image)
    for edit in edits:
        plan = edit(plan)
    return plan


@settings(max_examples=400)
@given(DETECTION | YOLO | ANY_RECIPE, SIZES, st.integers(0, 1), st.booleans())
def test_the_pixels_are_those_of_one_whole_step_after_another(edits, size, flag, to_floats):
    data = encode(noise(*size))
    image = decode(data, flag)
    plan, expected = plan_of(image, edits), step_by_step(image, edits)
    if to_floats:
        plan, expected = plan.convert(T.ToTensor())._replace(planar=True), T.ToTensor()(expected)
    packed = PackedPlan.of(plan, output_lut(plan.conversions, image.shape[2], plan.planar))
    for table in kernels.TABLES:
        with kernels.using(table):
            from_jpeg = np.zeros_like(expected, order="C")
            render_jpeg(data, tuple(size), [(packed, 0, from_jpeg)])
            assert np.array_equal(from_jpeg, expected)
            assert np.array_equal(rendered(image, plan), expected)


@pytest.mark.parametrize("number", [Filter.NEAREST, Filter.BILINEAR, Filter.CUBIC, Filter.LANCZOS])
def test_a_canvas_that_no_memory_could_hold_is_never_built(number):
    edge, step, fill = 1 << 23, 1 << 20, (124, 116, 104)
    # The fourth result of each axis is taken from here.
    sampled = 3 * step if number == Filter.NEAREST else 3 * step + step // 2
    image = np.full((20, 20, 3), 50, np.uint8)
    plan = operate(Op.SHIFT)(identity_of(image))
    plan = plan.crop(np.full(2, 10 - sampled), np.full(2, edge), fill).resize(np.full(2, 8), number)
    expected = np.full((8, 8, 3), fill, np.uint8)
    expected[3, 3] = np.add(50, OPERATIONS[Op.SHIFT])
    assert np.array_equal(rendered(image, plan), expected)


@pytest.mark.parametrize("number", [Filter.AREA, Filter.LANCZOS, Filter.BILINEAR])
@pytest.mark.parametrize("level", [124, 125, 255])
@pytest.mark.parametrize("size", [(1001, 1001), (501, 333), (67, 1400)])
def test_padding_is_resampled_where_that_changes_its_level(number, level, size):
    """The weights of the area filter and of Lanczos do not quite add up to one."""
    edits = [window(np.array([1002, 1002]), 0.3, level), resize(np.array(size), number)]
    image = noise(30, 20)[..., :1].copy()
    assert np.array_equal(rendered(image, plan_of(image, edits)), step_by_step(image, edits))
