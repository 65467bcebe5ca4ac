"""The work that every loader is given."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Callable, NamedTuple

OURS, OURS_ON_TORCH, FLOOR = "gluon_records", "gluon_records.torch", "floor"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
JITTER, LIGHTING, SHORT_EDGE = 0.4, 0.1, 256
# AlexNet's principal components of ImageNet's colours, one to a row, in levels.
COMPONENTS = [[-31.474, -32.211, -32.366], [3.448, -0.022, -3.331], [0.460, -0.934, 0.483]]


class Recipe(NamedTuple):
    title: str
    images: str  # a key of RECORDS
    # "random" (resized) and "patch" (not resized) come with a flip, and None is a flip alone.
    # "centre" follows a resize of the short edge, and "stretch" resizes the whole image.
    crop: str | None
    size: int = 224
    jitter: bool = False
    epochs: int = 1  # how many of our epochs are timed, each by itself
    cached: bool = False  # decoded images are kept, and the timing starts with the second epoch

    @property
    def flips(self) -> bool:
        return self.crop not in ("centre", "stretch")


# For each kind of image, enough records that our first epoch on two cores can be timed.
RECORDS = {"stored": 8000, "short": 16000, "faces": 60000, "png": 2000, "camera": 384}
CACHED_RECORDS, CACHE_BYTES = 2000, 4 << 30
CAMERA_BATCH = 16

CLASSIC = {
    "crop": Recipe("Photographs, random crop", "stored", "random", epochs=2),
    "crop256": Recipe("Photographs stored at 256, random crop", "short", "random"),
    "centre": Recipe("Photographs, resize and centre crop", "stored", "centre"),
    "faces": Recipe("112 x 112, flip", "faces", None, 112),
    "jitter": Recipe("Photographs, random crop and colour jitter", "stored", "random", jitter=True),
}
# Today's recipes, whose meaning is that of timm's and torchvision's pipelines on Pillow images.
PIPELINES = {
    "deit": Recipe("DeiT's recipe, with RandAugment", "stored", "random"),
    "dino": Recipe("DINO's ten views", "stored", "random"),
    "trivial": Recipe("torchvision's recipe, with TrivialAugmentWide", "stored", "random"),
    "timm-val": Recipe("timm's validation pipeline", "stored", "centre"),
}
OTHER_FILES = {
    "png": Recipe("PNGs, random crop", "png", "random"),
    "large-crop": Recipe("12-megapixel JPEGs, random crop", "camera", "random"),
    "large-patch": Recipe("Patches of 12-megapixel JPEGs", "camera", "patch", epochs=3),
}
CACHED = {
    "cached-crop": Recipe("Cached photographs, random crop", "stored", "random", cached=True),
    "cached-resize": Recipe("Cached photographs, fixed resize", "stored", "stretch", cached=True),
}
# The works on which we are compared with peers, and then those of our loader alone.
CONTESTED = {**PIPELINES, **CLASSIC, **OTHER_FILES, **CACHED}
RECIPES = {
    **CONTESTED,
    "cached-png": Recipe("Cached PNGs, random crop", "png", "random", cached=True),
}


class View(NamedTuple):
    size: int
    area: tuple[float, float]
    blur: float  # a probability, as is the next
    solarize: float = 0


DINO_VIEWS = [
    View(224, (0.4, 1), 1),
    View(224, (0.4, 1), 0.1, 0.2),
    *[View(96, (0.05, 0.4), 0.5)] * 8,
]
DINO_JITTER = 0.4, 0.4, 0.2, 0.1  # brightness, contrast, saturation, hue
BLUR_TAPS, BLUR_SIGMA = 9, (0.1, 2.0)
DEIT_FILL = 124, 116, 104  # the mean colour


class Job(NamedTuple):
    path: str
    work: str
    batch_size: int
    workers: int
    shuffle: bool = True

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.work]

    @property
    def view_sizes(self) -> list[int]:
        return [view.size for view in DINO_VIEWS] if self.work == "dino" else [self.recipe.size]

    @property
    def index_path(self) -> str:
        return self.path.removesuffix(".rec") + ".idx"

    @property
    def records(self) -> int:
        return Path(self.index_path).read_bytes().count(b"\n")


# Gives one epoch's batches of images, as normalised float32 NCHW, or as a list of such views.
Epochs = Callable[[], Iterable[Any]]


def images_of(loader: Iterable[Any]) -> Epochs:
    return lambda: (data for data, _ in loader)


def gluon_steps(recipe: Recipe, steps: Any) -> Any:
    """`steps` is Gluon's module of transforms, or ours."""
    chain = [steps.RandomResizedCrop(recipe.size)] if recipe.crop == "random" else []
    if recipe.crop == "centre":
        chain += [steps.Resize(SHORT_EDGE, keep_ratio=True), steps.CenterCrop(recipe.size)]
    elif recipe.crop == "stretch":
        chain.append(steps.Resize(recipe.size))
    elif recipe.crop == "patch":
        chain.append(steps.RandomCrop(recipe.size))
    if recipe.flips:
        chain.append(steps.RandomFlipLeftRight())
    if recipe.jitter:
        chain += [steps.RandomColorJitter(JITTER, JITTER, JITTER), steps.RandomLighting(LIGHTING)]
    return steps.Compose([*chain, steps.ToTensor(), steps.Normalize(MEAN, STD)])
