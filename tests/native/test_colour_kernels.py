"""Each table of kernels changes colours as NumPy does, on images large enough for every path."""

import numpy as np
import pytest

from gluon_records.images.backends.native import rendered
from gluon_records.images.backends.opencv import operated
from gluon_records.images.plan import Operation, RenderPlan
from gluon_records.native.structs import Op

from .. import kernels
from .colours import many_colours

# Floats round some products of the first ones across a whole number, which integers have to follow.
FACTORS = [0, 0.1, 1 / 3, 0.7, 1, 1.1, 1 - 1e-7, 1 + 1e-7, 99.9, 100, 1000]
FACTORS += np.random.RandomState(0).uniform(0, 2, 10).tolist()
VALUES = {
    Op.BRIGHTNESS: FACTORS,
    Op.CONTRAST: [0.3, 1.7],
    Op.PILLOW_CONTRAST: FACTORS,
    Op.PILLOW_SATURATION: FACTORS,
    Op.HUE: [0, 0.29, 1, 3.5, 5.999999999],
    Op.PILLOW_HUE: [0, 1, 85, 128, 255],
    Op.HSV: [(0, 1, 1), (179, 0.3, 1.4), (2, 1.7, 0.6), (90, 0, 101), (31, 101, 0)],
    Op.PERMUTE: [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)],
    Op.COLOUR_MATRIX: [(1.4, -0.3, 0.2, 0.1, 0.6, 0, -0.7, 0.5, 1.1)],
}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", VALUES, ids=lambda kind: kind.name)
def test_the_levels_are_numpys(kind, channels):
    image = np.ascontiguousarray(many_colours()[..., :channels])
    for values in VALUES[kind]:
        operation = Operation.of(kind, np.array([values], float))
        plan = RenderPlan.of_one(*image.shape[1::-1]).operate(operation)
        expected = operated(image, [(kind, operation.values[0])])
        for table in kernels.TABLES:
            with kernels.using(table):
                assert np.array_equal(rendered(image, plan), expected), (values, table)
