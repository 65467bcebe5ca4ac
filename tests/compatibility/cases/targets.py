"""Masks, second images and boxes, which move with the image."""

from gluon_records import transforms as T

from ..case import images, loaded, pairs
from ..inputs import KEYS, POINTS
from .steps import CENTRE, CROP, FLIP, JITTER, RECIPE, SIZE

MASKS, BOXES = pairs("mixed", "masks", mask_fill=0), images("boxes", label="boxes")
IMAGES = pairs("mixed", "targets", target="image")
MOVES = {
    "the ImageNet recipe": RECIPE,
    "resize and centre": [T.Resize(21, keep_ratio=True), CENTRE, T.RandomFlipTopBottom()],
    "antialias": [T.RandomResizedCrop(SIZE, antialias=True)],
    "padding": [T.RandomCrop(44, pad=5), FLIP],
    "CropResize": [T.CropResize(3, 5, 25, 20, SIZE)],
    "CropAround": [FLIP, T.CropAround(24, POINTS)],
    "RandomApply": [T.RandomApply([T.RandomCrop(28), T.RandomApply(FLIP)]), JITTER, CROP],
}
TURN = [T.RandomRotation((-50, 50)), CROP, FLIP]
ZOOM = [T.Resize(SIZE), T.Rotate(30, zoom_out=True), T.RandomRotation((0, 90), zoom_in=True)]
CHOSEN = [(key, key) for key in (KEYS[5], KEYS[0], KEYS[5], KEYS[4], KEYS[9])]

CASES = {
    **{
        f"{kind}, {name}": loaded(steps, source)
        for kind, source in {"masks": MASKS, "images": IMAGES, "boxes": BOXES}.items()
        for name, steps in MOVES.items()
    },
    "masks, cubic": loaded([T.RandomResizedCrop(SIZE, interpolation=2)], MASKS, inexact=("data",)),
    "masks, nearest": loaded([T.Resize(SIZE, interpolation=0)], MASKS, inexact=("data", "label")),
    "masks, rotation": loaded(TURN, MASKS, inexact=("data", "label")),
    "masks, pairs=": loaded([CROP], pairs("mixed", "masks", pairs=CHOSEN)),
    "images, rotation": loaded(TURN, IMAGES, inexact=("data", "label")),
    "images, float patches": loaded(
        [T.CropAround(SIZE, POINTS), T.ToTensor()],
        pairs("floats", "uint16", flag=-1, target="image"),
    ),
    "boxes, rotation": loaded(TURN, BOXES, inexact=("data",)),
    "boxes, zooming rotations": loaded(ZOOM, BOXES, inexact=("data",)),
}
