"""Random chains of every geometric step."""

from hypothesis import strategies as st

from gluon_records import transforms as T

SIZES = st.tuples(st.integers(24, 70), st.integers(24, 70))
CODES = [{"interpolation": code} for code in (0, 2, 3, 9, 10)]
SMOOTH = [{"antialias": True}, {"interpolation": "bicubic", "antialias": True}]
FILTERS = st.sampled_from([{}, {}, *SMOOTH, *CODES])
ZOOMS = st.sampled_from([{}, {"zoom_in": True}, {"zoom_out": True}])
PADS = st.integers(0, 6) | st.tuples(*[st.integers(0, 6)] * 4)
POINTS = {key: [(5, 7), (30 + key, 20), (47, 39)] for key in range(8)}
ANGLES = st.sampled_from([90, 180, -90]) | st.floats(-180, 180)

MOVES = st.one_of(
    st.builds(lambda size, how: T.Resize(size, **how), SIZES, FILTERS),
    st.builds(lambda edge: T.Resize(edge, keep_ratio=True), st.integers(24, 60)),
    st.builds(lambda size, how: T.CenterCrop(size, **how), SIZES, FILTERS),
    st.builds(lambda size: T.CropResize(2, 3, 21, 20, size), SIZES),
    st.builds(lambda size, how: T.RandomResizedCrop(size, (0.4, 1), **how), SIZES, FILTERS),
    st.builds(T.RandomCrop, SIZES, PADS, interpolation=st.sampled_from([None, None, 1])),
    st.builds(lambda size: T.CropAround(size, POINTS), SIZES),
    st.builds(T.RandomFlipLeftRight),
    st.builds(T.RandomFlipTopBottom),
    st.builds(lambda angle, zoom: T.Rotate(angle, **zoom), ANGLES, ZOOMS),
    st.builds(lambda zoom: T.RandomRotation((-60, 60), rotate_with_proba=0.7, **zoom), ZOOMS),
    st.builds(
        lambda how: T.RandomAffine(40, (0.2, 0.2), (0.7, 1.3), (-9, 9, -9, 9), how),
        st.sampled_from([0, 2, 3]),
    ),
)
SOME = st.lists(MOVES, min_size=1, max_size=2)
STEPS = MOVES | st.builds(T.RandomApply, SOME) | st.builds(T.RandomChoice, SOME)
CHAINS = st.lists(STEPS, min_size=1, max_size=3)
