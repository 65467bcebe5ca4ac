"""Image transforms, with Gluon's names and (width, height) order, or else torchvision's.

Each can be called on one image, a NumPy array, NDArray or tensor, and returns a new one alike.
Given to a dataset, neighbouring steps are fused into the decoding.
"""

from .affine import RandomAffine
from .augment import RandAugment, TrivialAugmentWide
from .blur import GaussianBlur
from .box_steps import FilterBoxes
from .buckets import ResizeToBucket
from .canvas import Letterbox, RandomZoomOut
from .colour import (
    RandomBrightness,
    RandomColorJitter,
    RandomContrast,
    RandomGrayscale,
    RandomHue,
    RandomLighting,
    RandomSaturation,
    RandomSolarize,
)
from .containers import MultiView, RandomApply, RandomChoice
from .erasing import RandomErasing
from .geometry import (
    CenterCrop,
    CropResize,
    RandomCrop,
    RandomFlipLeftRight,
    RandomFlipTopBottom,
    RandomResizedCrop,
    Resize,
)
from .iou_crop import RandomIoUCrop
from .mixup import Mixup
from .mosaic import Mosaic
from .photometric import RandomHSV, RandomPhotometricDistort
from .pixelwise import Pixelwise
from .points import CropAround
from .rescaling import RandomResize, RandomShortestSize, ScaleJitter
from .rotation import RandomRotation, Rotate
from .steps import Compose
from .tensor import Cast, Normalize, ToTensor

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropAround",
    "CropResize",
    "FilterBoxes",
    "GaussianBlur",
    "Letterbox",
    "Mixup",
    "Mosaic",
    "MultiView",
    "Normalize",
    "Pixelwise",
    "RandAugment",
    "RandomAffine",
    "RandomApply",
    "RandomBrightness",
    "RandomChoice",
    "RandomColorJitter",
    "RandomContrast",
    "RandomCrop",
    "RandomErasing",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomGrayscale",
    "RandomHSV",
    "RandomHue",
    "RandomIoUCrop",
    "RandomLighting",
    "RandomPhotometricDistort",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSaturation",
    "RandomShortestSize",
    "RandomSolarize",
    "RandomZoomOut",
    "Resize",
    "ResizeToBucket",
    "Rotate",
    "ScaleJitter",
    "ToTensor",
    "TrivialAugmentWide",
]
