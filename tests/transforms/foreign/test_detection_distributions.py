"""The steps of the detection recipes draw from the distributions of their originals."""

import numpy as np
import pytest

from gluon_records import transforms as T

from ..planning import planned
from ..test_detection_steps import windows
from .support import assert_same_distribution, by_the_library, levels_apart

COUNT, SIZE = 2000, (200, 120)


def their_draws(step, *targets, count=COUNT):
    import torch

    image = torch.zeros(3, *SIZE[::-1])
    return [step.make_params([image, *targets]) for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ScaleJitter", [(300, 100), (0.3, 1.5)]),
        ("RandomShortestSize", [(50, 60, 70, 70, 90), 140]),
        ("RandomResize", [30, 34]),
    ],
)
def test_sizes(v2, name, arguments):
    ours = planned([getattr(T, name)(*arguments)], [SIZE] * COUNT)[1].size[:, ::-1]
    theirs = [one["size"] for one in their_draws(getattr(v2, name)(*arguments))]
    assert_same_distribution(ours[:, : len(theirs[0])], theirs)


def test_zooming_out(v2):
    geometry = planned([T.RandomZoomOut(p=1)], [SIZE] * COUNT)[1].passes[0].geometry
    ours = np.hstack([geometry.margin, geometry.size - geometry.margin - SIZE])
    assert_same_distribution(ours, [one["padding"] for one in their_draws(v2.RandomZoomOut())])
    sizes = planned([T.RandomZoomOut(side_range=(2, 3), p=0.2)], [SIZE] * COUNT)[1].size
    assert 0.17 < (sizes[:, 0] > SIZE[0]).mean() < 0.23


@pytest.mark.parametrize(
    ("boxes", "arguments"),
    [
        ([[10, 20, 110, 100], [150, 5, 160, 30]], {"trials": 8}),
        ([[180, 90, 198, 118]], {"trials": 3}),
        (
            [[60, 30, 120, 80]],
            {"max_scale": 0.7, "min_aspect_ratio": 1.5, "sampler_options": [0.1, 0.4], "trials": 4},
        ),
    ],
)
def test_iou_crops(v2, boxes, arguments):
    from torchvision.tv_tensors import BoundingBoxes

    target = BoundingBoxes(np.float32(boxes), format="XYXY", canvas_size=SIZE[::-1])
    whole = {"left": 0, "top": 0, "width": SIZE[0], "height": SIZE[1]}
    draws = their_draws(v2.RandomIoUCrop(**arguments), target, count=600)
    theirs = [[(one or whole)[key] for key in whole] for one in draws]
    ours = windows(T.RandomIoUCrop(**arguments), [boxes] * COUNT, range(COUNT), SIZE)
    assert_same_distribution(ours, theirs)


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
def test_our_rescaling_has_pillows_pixels(v2, photos, interpolation):
    original = v2.RandomShortestSize(70, interpolation=interpolation)
    ours = T.RandomShortestSize(70, interpolation=interpolation)
    for image, expected in zip(photos[1], by_the_library(original, photos[1])):
        assert levels_apart(ours(np.array(image)), expected).max() <= 2
