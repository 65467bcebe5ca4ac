"""Image transforms with Gluon's names, arguments and (width, height) order.

Each can be called on one image, a NumPy array or an NDArray, and returns a new one of that type.
Given to a dataset, neighbouring steps are fused into the decoding.
"""

from .geometry import (
    CenterCrop,
    CropResize,
    RandomCrop,
    RandomFlipLeftRight,
    RandomFlipTopBottom,
    RandomResizedCrop,
    Resize,
)
from .steps import Compose
from .tensor import Cast, Normalize, ToTensor

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropResize",
    "Normalize",
    "RandomCrop",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomResizedCrop",
    "Resize",
    "ToTensor",
]
