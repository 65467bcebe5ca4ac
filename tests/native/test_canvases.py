"""What the extension refuses of a job's tiles, and of its padding."""

import numpy as np
import pytest

from gluon_records import transforms as T
from gluon_records.images.backends.native import NativeImages, Tiling, submit
from gluon_records.images.encoded import Decoding
from gluon_records.images.renderer import Renderer
from gluon_records.native.structs import ITEM

from ..transforms.planning import planned
from .test_jobs import ALL, COUNT, PASTE, SIZES, images, renderer_of  # noqa: F401

TILING = Tiling(
    bounds=np.array([0, 3, COUNT], np.int64),
    corners=np.array([[-4, -4], [6, 0], [500, 2], [0, 0], [12, 12]], np.int64),
    plan=renderer_of([T.Resize((8, 8))]).packed[0],
    first_slot=0,
    fill=(1, 2, 3),
)


def canvases(files, tiling, ranges=None):
    """The two canvases of 16 x 16, and those that the extension has left."""
    renderer = Renderer([planned([], [[16, 16]] * 2)[1]], Decoding())
    outputs = renderer.allocate(slice(0, 2), np.empty)
    ranges = files.ranges if ranges is None else ranges
    found = NativeImages(files.storage.lend(), ranges, tiling=tiling)
    running = submit(renderer.job(slice(0, 2), outputs), found, None)
    assert running.wait(60)
    return outputs[0], running.left


def test_tiles_may_lie_anywhere(images):  # noqa: F811
    plan = renderer_of([T.Resize((8, 8))]).plans[0]
    expected = np.full((2, 24, 600, 3), (1, 2, 3), np.uint8)
    for tile, (x, y) in enumerate(TILING.corners + 4):
        expected[tile // 3, y : y + 8, x : x + 8] = images.rendered(plan, tile)
    found, left = canvases(images, TILING)
    assert np.array_equal(found, expected[:, 4:20, 4:20]) and not left


def test_a_tile_that_is_smaller_than_its_plan_leaves_its_canvas_undone(images):  # noqa: F811
    larger = Renderer([planned([T.Resize((8, 8))], [[99, 99]] * COUNT)[1]], Decoding())
    assert canvases(images, TILING._replace(plan=larger.packed[0]))[1] == [0, 1]


MISFITS = [
    *(
        {"bounds": np.array(one, np.int64)}
        for one in [[0, 3], [-1, 3, 5], [0, 3, 6], [3, 2, 5], [9, 9, 9]]
    ),
    {"corners": TILING.corners[:4]},
    {"corners": TILING.corners + 2**62},
    {"corners": TILING.corners - 2**62},
    *({"first_slot": slot} for slot in (-1, 1, 2**62)),
    *(
        {"plan": renderer_of(steps).packed[0]}
        for steps in [
            [T.ToTensor()],
            [T.RandomFlipLeftRight(), T.RandomFlipTopBottom()],
            [T.RandomCrop(99)],
            [T.RandomBrightness(0.5)],
            [T.RandomErasing(1)],
        ]
    ),
    {"plan": Renderer([planned([], SIZES)[1]], Decoding(flag=0)).packed[0]},
]


@pytest.mark.parametrize("changes", MISFITS)
def test_the_extension_trusts_no_tiling(images, changes):  # noqa: F811
    with pytest.raises(ValueError, match="do not fit"):
        canvases(images, TILING._replace(**changes))


def test_the_extension_trusts_no_tiles_range(images):  # noqa: F811
    empty = images.ranges.copy()
    empty["width"][4] = 0
    for ranges in (empty, images.ranges[:2]):
        with pytest.raises(ValueError, match="do not fit"):
            canvases(images, TILING, ranges)


def test_the_extension_trusts_no_padding(images):  # noqa: F811
    renderer = renderer_of([T.Resize((8, 8))])
    job = renderer.padded_job(ALL, np.empty, 10, 7)
    assert images.complete(renderer, job) == ([], {}) and (job.outputs[0][:, 8:] == 7).all()
    for changes in [
        {"padding": None},
        {"padding": np.zeros(0, np.uint8)},
        {"padding": np.zeros(1, np.float32)},
        {"outputs": (np.empty((COUNT, 7, 10, 3), np.uint8),)},
        {"outputs": (np.empty((COUNT, 10, 7, 3), np.uint8),)},
        {"items": np.array([PASTE], ITEM)},
    ]:
        with pytest.raises(ValueError, match="do not fit"):
            images.complete(renderer, job._replace(**changes))
