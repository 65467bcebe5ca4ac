"""Jobs of any items, done by the extension, by Python, or by both, against plain NumPy."""

import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import transforms as T
from gluon_records.base.workers import CALLER
from gluon_records.images.backends import opencv
from gluon_records.images.backends.native import NativeImages, probe, submit
from gluon_records.images.encoded import Decoding, EncodedImage
from gluon_records.images.formats import ImageError
from gluon_records.images.job import Item
from gluon_records.images.mixing import Mix
from gluon_records.images.renderer import Renderer
from gluon_records.native.structs import IMAGE_RANGE, ITEM, ImageKind, Placement
from gluon_records.storage.local import LocalStorage

from ..support import decode, encode, picture
from ..transforms.planning import planned

SIZES = [[40, 30], [25, 33], [40, 30], [18, 50], [31, 31]]
COUNT, ALL, LEAD = len(SIZES), slice(0, len(SIZES)), b"not an image"
ENDINGS = {
    "uint8": [],
    "float32": [T.ToTensor()],
    "float32, HWC": [T.Cast("float32")],
    "float16": [T.ToTensor(), T.Cast("float16")],
    "float64": [T.ToTensor(), T.Cast("float64")],
}


class Images:
    """One file of JPEGs, each behind some bytes of no format."""

    def __init__(self, path, encoded):
        self.encoded, self.fetched = encoded, []
        parts = [LEAD + data for data in encoded]
        path.write_bytes(b"".join(parts))
        self.storage, self.ranges = LocalStorage([str(path)]), np.zeros(len(parts), IMAGE_RANGE)
        self.ranges["length"], self.ranges["image_start"] = list(map(len, parts)), len(LEAD)
        self.ranges["offset"] = self.ranges["length"].cumsum() - self.ranges["length"]
        self.ranges["checksum"] = list(map(zlib.crc32, parts))
        self.plain = probe(self.storage.lend(), self.ranges, 0)

    def fetch(self, image):
        self.fetched.append(image)
        return EncodedImage(self.encoded[image], Decoding())

    def complete(self, renderer, job, taken=None):
        """The images that the extension has left, and the errors."""
        running = submit(job, NativeImages(self.storage.lend(), self.ranges, taken), None)
        renderer.render_left(job, running.left, self.fetch, CALLER.for_each)
        assert running.wait(60)
        return running.left, renderer.render_left(job, running.left, self.fetch, CALLER.for_each)

    def rendered(self, plan, image):
        return opencv.render(decode(self.encoded[image]).__getitem__, plan, image)


def jpegs():
    return [encode(np.roll(picture(*size), 5 * n, axis=0)) for n, size in enumerate(SIZES)]


@pytest.fixture
def images(tmp_path):
    return Images(tmp_path / "images", jpegs())


def renderer_of(*recipes):
    return Renderer([planned(steps, SIZES)[1] for steps in recipes], Decoding())


def test_probing_finds_the_sizes_of_the_jpegs_and_pngs_alone(tmp_path):
    whole = jpegs()[0]
    png, bmp = (encode(picture(9, 8), extension) for extension in (".png", ".bmp"))
    images = Images(tmp_path / "images", [whole, png, bmp, b"", whole[:30], png[:35]])
    assert images.plain.tolist() == [True, True, False, False, False, False]
    found = images.ranges[["width", "height", "kind"]].tolist()
    assert found[:2] == [(40, 30, ImageKind.COLOUR_JPEG), (9, 8, ImageKind.COLOUR_PNG)]
    assert found[2:] == [(0, 0, ImageKind.UNPROBED)] * 4
    assert not probe(None, images.ranges, 0).any()


def test_a_range_with_another_checksum_is_left_to_python(images):
    renderer = renderer_of([T.Resize((8, 8))])
    images.ranges["checksum"][[1, 3]] = [images.ranges["checksum"][1] ^ 1, -1]
    job = renderer.job(ALL, renderer.allocate(ALL, np.empty))
    assert images.complete(renderer, job) == ([1], {})


def test_ragged_images_each_fill_an_output(images):
    renderer = renderer_of([T.RandomFlipLeftRight()])
    outputs = [renderer.allocate(slice(n, n + 1), np.empty)[0] for n in range(COUNT)]
    items = np.array([Item(image=n, plan=0, output=n, row=0) for n in range(COUNT)], ITEM)
    assert images.complete(renderer, renderer.job_of(items, ALL, outputs)) == ([], {})
    for image, (found,) in enumerate(outputs):
        assert np.array_equal(found, images.rendered(renderer.plans[0], image))


@st.composite
def overlays(draw, placements):
    width, height = draw(st.integers(0, 12)), draw(st.integers(0, 10))
    return Item(
        image=draw(st.integers(0, COUNT - 1)),
        plan=draw(st.integers(0, 1)),
        output=0,
        row=draw(st.integers(0, 3)),
        placement=draw(st.sampled_from(placements)),
        x=draw(st.integers(0, 16 - width)),
        y=draw(st.integers(0, 14 - height)),
        width=width,
        height=height,
        left=draw(st.integers(0, 12 - width)),
        top=draw(st.integers(0, 10 - height)),
        kept=draw(st.floats(0, 1)),
    )


@settings(max_examples=60)
@given(st.data(), st.sampled_from(list(ENDINGS)))
def test_any_items_give_what_numpy_does_whoever_does_them(images, data, ending):
    renderer = renderer_of(*([T.Resize(size), *ENDINGS[ending]] for size in [(16, 14), (12, 10)]))
    placements = [Placement.PASTE] + [Placement.BLEND] * (ending != "uint8")
    fills = [Item(row + 1, 0, 0, row) for row in data.draw(st.sets(st.integers(0, 3)))]
    laid = data.draw(st.lists(overlays(placements), max_size=6))
    taken = data.draw(st.none() | st.lists(st.booleans(), min_size=COUNT, max_size=COUNT))

    def hwc(array):
        return np.moveaxis(array, -3, -1) if renderer.luts[0].planar else array

    found = np.ones((4, *renderer.luts[0].shape(16, 14)), renderer.luts[0].dtype)
    expected = hwc(found).copy()
    for item in fills:
        expected[item.row] = hwc(images.rendered(renderer.plans[0], item.image))
    for item in laid:
        source = hwc(images.rendered(renderer.plans[item.plan], item.image))
        source = source[item.top :, item.left :][: item.height, : item.width]
        target = expected[item.row, item.y :, item.x :][: item.height, : item.width]
        if item.placement == Placement.BLEND:
            source = target * np.float32(item.kept) + source * np.float32(1 - item.kept)
        target[...] = source

    job = renderer.job_of(np.array(laid + fills, ITEM), ALL, [found])
    images.fetched.clear()
    left, errors = images.complete(renderer, job, None if taken is None else np.array(taken))
    assert np.array_equal(hwc(found), expected) and not errors and not job.unfinished
    assert len(images.fetched) == len(set(images.fetched))
    assert not left or taken is not None or ending == "float64"


@pytest.mark.parametrize("mix", [Mix(0.3, None), Mix(0.6, (0.4, 0.7))], ids=["Mixup", "CutMix"])
@pytest.mark.parametrize("ending", ["float32", "float16", "float64"])
def test_the_extension_decodes_all_of_a_mixed_batch(images, mix, ending):
    renderer = renderer_of([T.Resize((16, 14)), *ENDINGS[ending]])
    expected = np.stack([images.rendered(renderer.plans[0], image) for image in range(COUNT)])
    mix.apply(expected.transpose(0, 2, 3, 1))
    outputs = renderer.allocate(ALL, np.empty)
    images.complete(renderer, renderer.job(ALL, outputs, mix))
    assert np.array_equal(outputs[0], expected) and not images.fetched


def test_a_damaged_image_holds_back_only_its_partner(tmp_path):
    encoded = jpegs()
    encoded[1] = encoded[1][:-60]
    images, renderer = (
        Images(tmp_path / "a", encoded),
        renderer_of([T.Resize((8, 8)), T.ToTensor()]),
    )
    outputs = renderer.allocate(ALL, np.empty)
    job = renderer.job(ALL, outputs, Mix(0.5, None))
    left, errors = images.complete(renderer, job)
    assert left == job.unfinished == [1, 3]
    assert list(errors) == [1] and isinstance(errors[1], ImageError)
    assert np.array_equal(outputs[0][3], images.rendered(renderer.plans[0], 3))


PASTE = Item(0, 0, 0, 0, Placement.PASTE, width=8, height=8)
MISFITS = [
    [Item(COUNT, 0, 0, 0)],
    [Item(0, 1, 0, 0)],
    [Item(0, 0, 2, 0)],
    [Item(0, 0, 0, -1)],
    [Item(0, 0, 1, 0)],
    [Item(0, 0, 0, 0), Item(1, 0, 0, 0)],
    [Item(0, 0, 0, 0), Item(0, 0, 0, 1)],
    *([PASTE._replace(**{name: 1})] for name in ("x", "y", "left", "top")),
    [PASTE._replace(width=-1)],
    [PASTE._replace(placement=3)],
]


@pytest.mark.parametrize("items", MISFITS)
def test_the_extension_trusts_no_item(images, items):
    renderer = renderer_of([T.Resize((8, 8))])
    outputs = [np.empty((2, 8, 8, 3), np.uint8), np.empty((1, 4, 16, 3), np.uint8)]
    images.complete(renderer, renderer.job_of(np.array([PASTE], ITEM), ALL, outputs))
    with pytest.raises(ValueError, match="do not fit"):
        images.complete(renderer, renderer.job_of(np.array(items, ITEM), ALL, outputs))
