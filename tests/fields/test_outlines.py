"""Masks from polygons and run lengths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import native
from gluon_records.images.outlines import (
    Outlines,
    rasterise,
    rasterise_in_numpy,
    rectangles_of_mask,
    rectangles_of_runs,
)
from gluon_records.transforms.course import identities, limits_of

NO_LIMITS = np.empty((0, 3))


def drawn(polygons, width, height, limits=NO_LIMITS, matrix=None, draw=rasterise):
    """The mask of one object."""
    points = np.concatenate([np.empty((0, 2)), *polygons])
    sizes, counts = np.array(list(map(len, polygons)), np.int64), np.array([len(polygons)])
    matrices = identities(1) if matrix is None else np.array([matrix], float)
    masks = np.full((1, height, width), 7, np.uint8)
    draw(Outlines.of(points, sizes, counts, matrices), limits, masks)
    return masks[0]


def runs_of(mask):
    changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
    return np.diff([0, *changes, mask.size]).astype(np.uint32)


def test_a_pixel_belongs_to_a_polygon_if_its_centre_does(executor):
    expected = np.zeros((6, 8), np.uint8)
    expected[1:4, 2:5] = 1
    assert (drawn([[(1.6, 1.4), (5.4, 1.4), (5.4, 3.6), (1.6, 3.6)]], 8, 6) == expected).all()


def test_an_objects_polygons_are_joined_where_they_overlap(executor):
    square = np.array([(0, 0), (4, 0), (4, 4), (0, 4)])
    assert drawn([square, square + 2], 8, 8).sum() == 28


def test_limits_cut_a_mask(executor):
    limits = limits_of(np.array([[2, 1]]), np.array([[5, 3]]))[0]
    mask = drawn([[(-9, -9), (99, -9), (99, 99), (-9, 99)]], 8, 6, limits)
    assert mask.sum() == mask[1:3, 2:5].sum() == 6


@pytest.mark.parametrize("share", [0, 0.03, 0.5, 0.97, 1])
def test_runs_and_masks_come_back_exactly(executor, share):
    mask = np.random.default_rng(1).random((13, 40)) < share
    assert (drawn(list(rectangles_of_runs(runs_of(mask), 13)), 40, 13) == mask).all()
    assert (drawn(list(rectangles_of_mask(mask)), 40, 13) == mask).all()


PLACES = st.floats(-20, 60, width=32) | st.integers(-2, 80).map(lambda half: half / 2)
POLYGONS = st.lists(st.lists(st.tuples(PLACES, PLACES), min_size=1, max_size=40), max_size=3)
FACTORS = st.sampled_from([0, 1, -1, 0.5]) | st.floats(-2, 2).map(lambda value: round(value, 9))
ROWS = st.tuples(FACTORS, FACTORS, PLACES)


@settings(max_examples=150)
@given(POLYGONS, st.tuples(ROWS, ROWS), st.lists(ROWS, max_size=3))
def test_the_extension_draws_as_numpy_does(polygons, matrix, limits):
    assert native.core
    arguments = polygons, 37, 29, np.array(limits, float).reshape(-1, 3), matrix
    assert (drawn(*arguments) == drawn(*arguments, draw=rasterise_in_numpy)).all()


def test_points_that_overflow_stay_inside_the_mask():
    polygon = [(3e38, -3e38), (-3e38, 3e38), (np.nan, 4), (np.inf, np.inf), (2, 2)]
    assert set(np.unique(drawn([polygon], 9, 9, matrix=[[1e300, 0, 0], [0, 1, 0]]))) <= {0, 1}


@pytest.mark.parametrize(
    ("starts", "span"), [([0, 4], [0, 1]), ([0, 3], [0, 2]), ([-1, 3], [0, 1]), ([0, 3], [1, 0])]
)
def test_the_extension_refuses_polygons_that_are_not_there(starts, span):
    points, spans = np.zeros((3, 2), np.float32), np.array([span], np.int64)
    outlines = Outlines(points, np.array(starts, np.int64), spans, identities(1))
    with pytest.raises(ValueError, match="do not fit"):
        rasterise(outlines, NO_LIMITS, np.empty((1, 4, 4), np.uint8))
