"""Steps after ToTensor: the extension's floats against those of OpenCV and NumPy."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset, native
from gluon_records import transforms as T
from gluon_records.images.backends import native as backend
from gluon_records.images.output import OutputLUT, output_lut
from gluon_records.images.packed_plan import PackedPlan
from gluon_records.native.structs import Filter, Op

from .. import kernels
from ..support import encode, noise, write_images
from ..transforms.planning import planned

SIZES = st.tuples(st.integers(1, 50), st.integers(1, 50))
ANGLES = st.sampled_from([0, 30, 45, 90, 180]) | st.floats(-180, 180)
ZOOMS = st.sampled_from([{}, {"zoom_in": True}, {"zoom_out": True}])
FILTERS = st.fixed_dictionaries(
    {"interpolation": st.sampled_from(["bilinear", "bicubic"]), "antialias": st.booleans()}
)
SCALES = st.sampled_from([(0.5, 2), (1e-6, 1e-6), (1e6, 1e6)])
FLIPS = [T.RandomFlipLeftRight(), T.RandomFlipTopBottom()]
JITTER, TURN = T.RandomColorJitter(0.4, 0.4, 0.4, 0.3), T.RandomRotation((-180, 180))
NORMALIZE = T.Normalize(0.45, 0.225)

# These give NumPy's very bits.
EXACT = st.one_of(
    st.sampled_from([JITTER, T.RandomColorJitter(2, 2, 2), T.RandomGrayscale(0.5), *FLIPS]),
    st.builds(T.GaussianBlur, st.sampled_from([None, 1, (9, 3)]), st.sampled_from([0.1, 2, 30])),
    st.builds(T.RandomCrop, SIZES, st.integers(0, 30), pad_value=st.integers(0, 1)),
    st.builds(T.RandomAffine, st.just(180), scale=SCALES, fill=st.just((0.25, 1, 0.5))),
    st.builds(T.RandomResizedCrop, SIZES, antialias=st.just(True)),
)
CLOSE = st.one_of(
    st.builds(lambda angle, zoom: T.Rotate(angle, **zoom), ANGLES, ZOOMS),
    st.builds(lambda size, how: T.RandomResizedCrop(size, **how), SIZES, FILTERS),
    st.builds(T.RandomAffine, st.just(180), scale=SCALES, interpolation=st.sampled_from([2, 3])),
    st.just(TURN),
)
STARTS = st.sampled_from([[T.ToTensor()], [T.ToTensor("HWC")], [T.ToTensor(), NORMALIZE]])
ENDINGS = [[], [NORMALIZE], [NORMALIZE, FLIPS[0], T.RandomErasing(1, value="random"), NORMALIZE]]
IN_HALVES = [[T.Cast("float16")], [T.Normalize(0.5, 1e4), T.Cast("float16")]]


def chains(steps):
    sometimes = st.builds(T.RandomApply, st.lists(steps, min_size=1, max_size=2))
    return st.lists(steps | sometimes, min_size=1, max_size=3)


@pytest.fixture(scope="module")
def rec(tmp_path_factory):
    images = [encode(noise(*size)) for size in [(61, 40), (9, 33), (1, 1), (24, 24)]]
    return write_images(tmp_path_factory.mktemp("floats") / "a.rec", images)


def images_of(rec, steps, flag=1):
    dataset = ImageRecordDataset(rec, flag).transform_first(T.Compose(steps))
    (images,) = DataLoader(dataset, 4, seed=0, num_workers=0, batchify_fn=lambda batch: [batch])
    return [image for image, _ in images[0]]


def on_each_backend(rec, steps, flag):
    """The extension's images, which are the same with and without vectors, and OpenCV's."""
    count, plan = planned(steps, [[61, 40], [9, 33]])
    assert count == len(steps) and backend.supports(plan).all()
    found = images_of(rec, steps, flag)
    with kernels.using("portable"):
        portable = images_of(rec, steps, flag)
    assert [one.tobytes() for one in found] == [one.tobytes() for one in portable]
    with mock.patch.object(native, "core", None):
        expected = images_of(rec, steps, flag)
    assert [(one.dtype, one.shape) for one in found] == [(one.dtype, one.shape) for one in expected]
    return zip(found, expected)


@settings(max_examples=100)
@given(STARTS, chains(EXACT), st.sampled_from(ENDINGS + IN_HALVES), st.integers(0, 1))
def test_most_steps_give_numpys_values(rec, start, steps, ending, flag):
    for found, expected in on_each_backend(rec, start + steps + ending, flag):
        assert np.array_equal(found, expected)


@settings(max_examples=100)
@given(STARTS, chains(CLOSE | EXACT), st.sampled_from(ENDINGS[:2]), st.integers(0, 1))
def test_warps_and_resizing_keep_their_meaning(rec, start, steps, ending, flag):
    ending = ending if len(start) == 1 else []  # a second Normalize would magnify any rounding
    for found, expected in on_each_backend(rec, start + steps + ending, flag):
        assert np.abs(found - expected).max() <= 1e-4


def test_floats_are_neither_clipped_nor_rounded_to_levels(rec):
    (image, *_) = images_of(rec, [T.ToTensor(), T.RandomColorJitter(0, 1000), TURN])
    assert image.min() < -1 and image.max() > 2
    assert len(np.unique(image)) > 1000


@pytest.mark.parametrize("mix", [T.Mixup(4), T.Mixup(4, 0, 1)], ids=["Mixup", "CutMix"])
def test_such_images_are_mixed(rec, mix):
    steps = T.Compose([T.ToTensor(), T.Resize(20, antialias=True), JITTER, NORMALIZE])

    def batch():
        dataset = ImageRecordDataset(rec).transform_first(steps)
        return next(iter(DataLoader(dataset, 4, seed=0, num_workers=0, mix=mix)))[0]

    found = batch()
    with mock.patch.object(native, "core", None):
        assert np.array_equal(found, batch())


@pytest.mark.parametrize(
    ("steps", "fused"),
    [
        ([T.Cast(), JITTER, T.ToTensor(), NORMALIZE], 4),
        ([T.ToTensor(), JITTER, NORMALIZE, TURN], 3),
        ([T.ToTensor(), TURN, T.Cast("float16"), NORMALIZE], 3),
        ([T.ToTensor(), TURN, T.Cast("uint8")], 2),
        ([T.ToTensor(dtype="float16"), TURN], 1),
        ([T.ToTensor(dtype="uint8"), TURN, T.RandAugment(), T.Cast(), JITTER], 5),
        ([T.Cast("float64"), TURN], 1),
        ([T.Cast(), T.RandomLighting(0.1)], 1),
        ([T.ToTensor(), T.Resize(9, interpolation="area")], 1),
        ([T.ToTensor(), T.Resize(9, interpolation="nearest")], 2),
        ([T.ToTensor(), T.RandomChoice([[TURN, NORMALIZE], [NORMALIZE, TURN]])], 1),
    ],
)
def test_fusing_stops_where_the_extension_would_give_other_values(steps, fused):
    assert planned(steps, [[61, 40]])[0] == fused


def test_the_extension_trusts_no_float_pass():
    plan = planned([T.ToTensor(), TURN], [[8, 8]])[1]
    packed = PackedPlan.of(plan, output_lut(plan.conversions, 3, True))

    def render(plan, dtype=np.float32):
        backend.render_levels(noise(8, 8), [(plan, 0, np.empty((3, 8, 8), dtype))])

    def changed(array, field, value):
        copy = getattr(packed.floats, array).copy()
        copy[field] = value
        return packed._replace(floats=packed.floats._replace(**{array: copy}))

    render(packed)
    for misfit in [
        changed("passes", "source_start", 1),
        changed("passes", "operation_count", 2),
        changed("passes", "filter", int(Filter.PILLOW_NEAREST)),
        changed("operations", "kind", int(Op.EQUALIZE)),
        packed._replace(floats=packed.floats._replace(table=None)),
    ]:
        with pytest.raises(ValueError, match="do not fit"):
            render(misfit)
    with pytest.raises(ValueError, match="do not fit"):
        render(packed._replace(lut=OutputLUT(3)), np.uint8)
