"""A map of colours, padding and a resize on floats: one sweep, against the steps in OpenCV."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import transforms as T
from gluon_records.images.backends import native as backend
from gluon_records.images.backends import opencv
from gluon_records.images.output import output_lut
from gluon_records.images.packed_plan import PackedPlan
from gluon_records.images.plan import Operation, RenderPlan
from gluon_records.native.structs import OPENCV_FILTERS, Filter, Op

from .. import kernels
from ..support import noise

PAIRS = st.tuples(st.integers(1, 90), st.integers(1, 40))
CORNERS = st.tuples(st.integers(-50, 30), st.integers(-30, 20))
FILTERS = st.sampled_from([one for one in Filter if one in OPENCV_FILTERS] + [Filter.ANTIALIASED])
FLIPS = st.tuples(st.booleans(), st.booleans())
SHIFT = Operation.of(Op.SHIFT, np.array([[31.5, -20, 7]]))
MATRIX = Operation.of(Op.COLOUR_MATRIX, np.array([[1.4, -0.3, 0.2, 0.1, 0.6, 0, -0.7, 0.5, 1.1]]))
NORMALIZE = T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
# With any of these the passes are done one by one.
OTHER_EDITS = [
    lambda plan: plan.crop(np.array([[-2, 0]]), plan.size, 5),
    lambda plan: plan.operate(SHIFT),
    lambda plan: plan.resize(plan.size + 1, Filter.AREA),
]
EDITS = st.just(lambda plan: plan) | st.sampled_from([lambda plan: plan, *OTHER_EDITS])


def rendered(image, plan):
    lut = output_lut(plan.conversions, 3, plan.planar)
    out = np.empty(lut.shape(*plan.size[0]), lut.dtype)
    backend.render_levels(image, [(PackedPlan.of(plan, lut), 0, out)])
    return out


@settings(max_examples=400)
@given(PAIRS, CORNERS, PAIRS, PAIRS, FILTERS, FLIPS, FLIPS, EDITS, st.booleans())
def test_the_values_are_opencvs(size, corner, window, result, how, early, late, edit, planar):
    image = noise(*size)
    plan = RenderPlan.of_one(*size).convert(T.Cast()).operate(SHIFT, MATRIX)
    plan = plan.crop(np.array([corner]), np.array([window]), (124, 116, 104))
    plan = plan.mirror(np.array([early])).resize(np.array([result]), how).mirror(np.array([late]))
    plan = edit(plan).convert(T.ToTensor()).convert(NORMALIZE)._replace(planar=planar)
    assert backend.supports(plan).all()
    portable, *others = kernels.on_each_table(lambda: rendered(image, plan))
    assert all(found.tobytes() == portable.tobytes() for found in others)
    expected = opencv.render(image.__getitem__, plan, 0)
    assert np.abs(portable - expected).max() < 2e-4  # a hundredth of a level
