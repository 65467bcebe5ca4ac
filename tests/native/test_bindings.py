"""The extension, through its own interface and that of its backend."""

import weakref

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gluon_records import native
from gluon_records import transforms as T
from gluon_records.images.backends import native as backend
from gluon_records.images.backends import opencv
from gluon_records.images.backends.native import NativeImages, render_jpeg, render_levels
from gluon_records.images.encoded import Decoding
from gluon_records.images.formats import ImageError, describe
from gluon_records.images.output import OutputLUT, output_lut
from gluon_records.images.packed_plan import PackedPlan
from gluon_records.images.plan import RenderPlan
from gluon_records.images.renderer import Renderer
from gluon_records.native.structs import (
    IMAGE_RANGE,
    NATIVE_OPERATIONS,
    Filter,
    Op,
    check_layout,
)
from gluon_records.records.catalog import Catalog
from gluon_records.records.reader import Probe

from ..fuzz import fuzz, mutated
from ..support import by_pillow, decode, encode, eventually, noise, write_images
from ..transforms.planning import planned


def test_mutated_records_give_an_error_or_their_own_pixels(executor):
    tally = fuzz(1000)
    assert min(tally["refused"], tally["decoded"]) > 100


@pytest.mark.parametrize(
    "name", ["gr_plan", "gr_plan.margin", "gr_operation.values.size", "HUE", "HUE.kind"]
)
def test_an_extension_with_another_layout_is_refused(name):
    check_layout(native.core.LAYOUT)
    with pytest.raises(ImportError, match=f"differs in {name}"):
        check_layout({**native.core.LAYOUT, name: native.core.LAYOUT[name] + 8})


def test_the_extension_has_just_the_kernels_that_python_counts_on():
    expected = [one.name for one in Filter]
    expected += [op.name for op in Op if op in NATIVE_OPERATIONS]
    compiled = [one.name for one in (*Filter, *Op) if f"{one.name}.kind" in native.core.LAYOUT]
    assert compiled == expected


def test_the_extension_trusts_no_argument():
    data, plan = encode(noise(8, 8)), RenderPlan.identity(np.array([[8, 8]]))

    def views(rows=8, **changes):
        (own,) = plan.passes
        changed = own._replace(geometry=own.geometry._replace(**changes))
        packed = PackedPlan.of(RenderPlan((changed,)), OutputLUT(3))
        return [(packed, 0, np.empty((rows, 8, 3), np.uint8))]

    render_jpeg(data, (8, 8), views())
    with pytest.raises(ImageError, match="the crop lies outside"):
        render_jpeg(data, (8, 8), views(source_start=np.array([[1, 0]])))
    with pytest.raises(ValueError, match="the crop lies outside"):
        render_levels(noise(7, 8), views())
    with pytest.raises(ImageError, match="two sizes"):
        render_jpeg(data, (8, 9), views())
    for misfit in (views(7), views(margin=plan.size), []):
        with pytest.raises(ValueError, match="do not fit"):
            render_jpeg(data, (8, 8), misfit)


SIZES = st.tuples(st.integers(1, 60), st.integers(1, 60))
CROPS = st.builds(T.RandomResizedCrop, SIZES, antialias=st.booleans()) | st.builds(
    T.RandomCrop, SIZES, st.integers(0, 70)
)
ENDINGS = st.sampled_from([[], [T.RandomFlipLeftRight()], [T.RandomHue(0.2), T.ToTensor()]])


@given(st.lists(st.tuples(CROPS, ENDINGS), min_size=1, max_size=4), st.booleans())
def test_one_decode_feeds_several_plans(recipes, from_pixels):
    data, views, expected = encode(noise(70, 50)), [], []
    for crop, ending in recipes:
        plan = planned([crop, *ending], [[70, 50]])[1]
        expected.append(opencv.render(decode(data).__getitem__, plan, 0))
        packed = PackedPlan.of(plan, output_lut(plan.conversions, 3, plan.planar))
        views.append((packed, 0, np.empty_like(expected[-1])))
    render_levels(decode(data), views) if from_pixels else render_jpeg(data, (70, 50), views)
    assert all(np.array_equal(view[-1], image) for view, image in zip(views, expected))


@settings(max_examples=20)
@given(st.randoms(use_true_random=True), st.integers(1, 8))
def test_the_native_probe_agrees_with_pythons_wherever_it_answers(tmp_path, rng, orientation):
    exif = Image.Exif()
    exif[274], exif[305] = orientation, "a camera"
    valid = by_pillow(noise(17, 9), "JPEG", exif=exif)
    images = [valid] + [mutated(valid, rng) for _ in range(99)]
    catalog = Catalog(write_images(tmp_path / "a.rec", images))
    for turns in (False, True):
        refs = catalog.read(np.arange(100), 32, Probe(turns)).refs
        assert bool(refs["kind"][0]) == (orientation == 1 or not turns)
        for image, width, height in zip(images, refs["width"], refs["height"]):
            try:
                found = describe(image)
            except ImageError:
                continue  # damage after the frame header, which decoding reports
            assert not width or (found.width, found.height) == (width, height)
            assert not (width and turns) or found.orientation == 1


def submit(pool, rec, steps, out):
    catalog = Catalog(rec)
    refs = catalog.read(np.arange(len(out)), 32, Probe(False)).refs
    ranges = np.zeros(len(out), IMAGE_RANGE)
    for name in ("file", "length", "checksum", "width", "height"):
        ranges[name] = refs[name]
    ranges["offset"], ranges["image_start"] = refs["offset"] + 8, 24
    renderer = Renderer([planned(steps, [[32, 32]] * len(out))[1]], Decoding())
    job = renderer.job(slice(0, len(out)), [out])
    return backend.submit(job, NativeImages(catalog.storage.lend(), ranges), pool)


def test_a_dropped_job_is_cancelled_and_its_memory_let_go(rec):
    pool, out = native.core.start_pool(2), np.zeros((100, 900, 900, 3), np.uint8)
    submit(pool, rec, [T.Resize(900, antialias=True), *[T.RandomHue(0.1)] * 4], out)
    other = np.zeros((1, 8, 8, 3), np.uint8)
    running = submit(pool, rec, [T.Resize(8)], other)
    assert running.wait(30) and running.left == [] and other.any()
    assert not out[-1].any()
    kept = weakref.ref(out)
    del out
    native.core.stop_pool(pool, 30)
    assert kept() is None


def test_a_thread_that_takes_too_long_is_left_behind_with_its_memory(rec):
    pool, out = native.core.start_pool(1), np.zeros((1, 6000, 6000, 3), np.uint8)
    job = submit(pool, rec, [T.Resize(6000, antialias=True), *[T.RandomHue(0.1)] * 4], out)
    kept, process = weakref.ref(out), psutil.Process()
    busy = process.cpu_times().user
    assert eventually(lambda: process.cpu_times().user > busy + 0.02)
    native.core.stop_pool(pool, 0)
    with pytest.raises(RuntimeError, match="was closed"):
        job.wait(30)
    del job, pool, out
    assert eventually(lambda: kept()[0, -1, -1].any(), 60)
