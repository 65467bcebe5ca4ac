"""A warp that is followed by a crop makes only the cropped pixels, and they are the same."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import transforms as T
from gluon_records.images.backends.native import render_jpeg, rendered
from gluon_records.images.output import OutputLUT
from gluon_records.images.packed_plan import PackedPlan

from ..support import decode, encode, noise
from ..transforms.planning import planned

SIZES = st.tuples(st.integers(1, 90), st.integers(1, 60))
FLIPS = st.lists(st.sampled_from([T.RandomFlipLeftRight(), T.RandomFlipTopBottom()]), max_size=2)
RESIZES = st.lists(st.builds(T.Resize, SIZES, antialias=st.booleans()), max_size=1)
ROTATIONS = st.builds(
    lambda angle, zoom: T.Rotate(angle, zoom == "in", zoom == "out"),
    st.floats(-180, 180) | st.sampled_from([45, 90]),
    st.sampled_from(["in", "out", None]),
)
AFFINE = st.builds(
    T.RandomAffine,
    st.just(180),
    st.sampled_from([None, (0.7, 0.7)]),
    st.sampled_from([None, (0.1, 0.1), (6, 6)]),
    interpolation=st.sampled_from([0, 2, 3]),
    fill=st.just(99),
)
CROPS = st.builds(T.RandomResizedCrop, SIZES, antialias=st.booleans()) | st.builds(
    T.RandomCrop, SIZES, st.sampled_from([0, 50])
)


@settings(max_examples=200)
@given(RESIZES, FLIPS, ROTATIONS | AFFINE, CROPS, st.integers(0, 1))
def test_the_pixels_are_those_of_the_whole_warp(resizes, flips, warp, crop, flag):
    data = encode(noise(120, 70))
    plan = planned([*resizes, *flips, warp, crop], [[120, 70]])[1]
    expected = decode(data, flag)
    for one in plan.passes:
        expected = rendered(expected, plan._replace(passes=(one,)))
    found = np.empty_like(expected)
    packed = PackedPlan.of(plan, OutputLUT(expected.shape[2]))
    render_jpeg(data, (120, 70), [(packed, 0, found)])
    assert np.array_equal(found, expected)
