"""A warp without rotation or shear is done axis by axis, and gives the pixels of any other."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records.images.backends.native import rendered
from gluon_records.images.plan import Operation, RenderPlan
from gluon_records.images.warp import warp
from gluon_records.native.structs import Op

from .. import kernels
from ..support import noise

SIZES = st.tuples(st.integers(1, 150), st.integers(1, 30))
# The vector kernels read a second window of levels from a step of 2 on. Above 4 they are not used.
STEPS = st.sampled_from([1, -1, 0, 2, 2.001, 15 / 7, 4, -4, 4.001]) | st.floats(-4, 4)
SHIFTS = st.sampled_from([0, 0.5, 1e12]) | st.floats(-40, 40)
KINDS = st.sampled_from([Op.AFFINE_NEAREST, Op.AFFINE_BILINEAR])


@settings(max_examples=300)
@given(SIZES, st.sampled_from([1, 3]), KINDS, STEPS, STEPS, SHIFTS, SHIFTS, st.data())
def test_any_part_has_numpys_pixels(size, channels, kind, across, down, right, below, data):
    image = np.ascontiguousarray(noise(*size)[..., :channels])
    values = np.array([across, 0, 0, down, right, below / 4, 9, 114, 255])
    x, y = (data.draw(st.integers(0, edge - 1)) for edge in size)
    plan = RenderPlan.of_one(*size).operate(Operation.of(kind, values[None]))
    plan = plan.crop(np.array([[x, y]]), np.array([size]) - [x, y])
    expected = warp(image, kind, values)[y:, x:]
    for found in kernels.on_each_table(lambda: rendered(image, plan)):
        assert np.array_equal(found, expected)
