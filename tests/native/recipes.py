"""Random recipes for every kernel, with extreme sizes and parameters."""

import numpy as np

from gluon_records import transforms as T
from gluon_records.images.plan import Operation
from gluon_records.native.structs import Filter, Op
from gluon_records.transforms.foreign import steps as foreign
from gluon_records.transforms.foreign.hls import RandomHLS
from gluon_records.transforms.photometric import RandomChannelPermutation
from gluon_records.transforms.steps import Step

# The extension's bicubic filter may be a level off OpenCV's, and on Arm so may the other two.
INEXACT_FILTERS = [Filter.CUBIC, Filter.AREA, Filter.LANCZOS]
FILTERS = [int(one) for one in Filter if one not in INEXACT_FILTERS]


class RandomColourMap(Step):
    """Adds up to `most_shift` to each channel, and then mixes the channels."""

    _is_random = True

    def __init__(self, most_shift=32):
        self.most_shift = most_shift

    def _edit_plan(self, plan, rng):
        shifts = (2 * rng.uniform(3) - 1) * self.most_shift
        matrices = np.eye(3).ravel() + rng.uniform(9) - 0.5
        return plan.operate(
            Operation.of(Op.SHIFT, shifts), Operation.of(Op.COLOUR_MATRIX, matrices)
        )


def _size(rng):
    return tuple(rng.choice([1, 2, 3, 7, 8, 31, 32, 33, rng.randint(1, 140)]) for _ in "xy")


def _affine(rng):
    scale = rng.choice([1, 1, 1e-6, 0.01, 0.5, 3, 1e6])
    return T.RandomAffine(
        rng.choice([0, (90, 90), 180]),
        rng.choice([None, (1, 1), (0.1, 0)]),
        (scale, scale),
        rng.choice([None, 89.999, (90, 90), (-20, 20, -60, 60)]),
        rng.choice([0, 2, 3]),
        (9, 99, 255),
        rng.choice([None, (0, 0), (1e12, -3.5)]),
    )


def _jitter(rng):
    factors = (0, rng.choice([0, 2, 1000]))
    kinds = Op.BRIGHTNESS, Op.PILLOW_CONTRAST, Op.PILLOW_SATURATION
    return foreign.ColorJitter({**dict.fromkeys(kinds, factors), Op.PILLOW_HUE: (-0.5, 0.5)})


_STEPS = [
    lambda rng: foreign.Resize(_size(rng), None, None, rng.choice(FILTERS)),
    lambda rng: T.RandomResizedCrop(_size(rng), interpolation="bicubic", antialias=True),
    lambda rng: foreign.PadAndCrop([rng.randrange(40)] * 4, rng.randrange(256), _size(rng), True),
    lambda rng: rng.choice([T.RandomFlipLeftRight(), T.RandomFlipTopBottom()]),
    lambda rng: T.RandAugment(3, rng.choice([0, 9, 30]), interpolation=rng.choice([0, 2, 3])),
    lambda rng: T.RandAugment(4, 9, style="timm", magnitude_std=3),
    lambda rng: T.TrivialAugmentWide(fill=77),
    lambda rng: T.GaussianBlur(rng.choice([None, 1, 3, (23, 1)]), rng.choice([1e-6, 0.4, 2, 200])),
    lambda rng: rng.choice([T.RandomGrayscale(0.7), T.RandomSolarize(rng.choice([0, 99, 256]))]),
    lambda rng: RandomHLS(tuple(rng.choice([0, 36, 50, 1000]) for _ in "hls")),
    lambda rng: T.RandomHSV(*rng.choice([(), (1, 1, 1), (0, 100, 100), (0.5, 0, 0)])),
    lambda rng: T.RandomPhotometricDistort(hue=(-0.5, 0.5), p=rng.choice([0.5, 1])),
    lambda rng: rng.choice([RandomChannelPermutation(), RandomColourMap()]),
    _affine,
    _jitter,
]


# After ToTensor. Those that resize or warp with OpenCV's rounding are in test_float_passes.py.
_ON_FLOATS = [
    lambda rng: T.RandomColorJitter(0.4, 2, 2, rng.choice([0, 0.5])),
    lambda rng: T.RandomResizedCrop(_size(rng), antialias=True),
    lambda rng: T.RandomCrop(_size(rng), rng.randrange(40)),
    lambda rng: T.RandomAffine(180, scale=(rng.choice([1e-6, 0.5]), rng.choice([2, 1e6]))),
    lambda rng: T.GaussianBlur(rng.choice([1, 3, (23, 1)])),
    lambda rng: rng.choice([T.RandomFlipLeftRight(), T.RandomGrayscale(0.7)]),
    lambda rng: RandomChannelPermutation(),
]


def recipe(rng, inexact=False):
    """Steps whose images have one size. Only `inexact` ones differ between the backends."""
    steps = [rng.choice(_STEPS)(rng) for _ in range(rng.randint(1, 4))]
    steps.insert(rng.randrange(5), rng.choice(_STEPS[:3])(rng))
    if inexact:
        crop = T.RandomResizedCrop(_size(rng), interpolation=int(rng.choice(INEXACT_FILTERS)))
        steps.insert(rng.randrange(5), crop)
        steps.insert(rng.randrange(5), T.RandomRotation((-180, 180), zoom_out=rng.random() < 0.5))
    value, dtype = rng.choice(["random", 0.5]), rng.choice(["float32", "float32", "float16"])
    erasing = T.RandomErasing(0.9, (0, 1), (0.01, 100), value)
    on_floats = [rng.choice(_ON_FLOATS)(rng) for _ in range(rng.randint(1, 3))]
    return steps + rng.choice(
        [
            [],
            [T.RandomErasing(value=200)],
            [T.ToTensor(rng.choice(["CHW", "HWC"]), dtype), erasing, T.Normalize(0.4, 0.3)],
            [T.ToTensor(rng.choice(["CHW", "HWC"])), *on_floats, erasing, T.Cast(dtype)],
        ]
    )
