"""torchvision pipelines that worked in the release. They keep PyTorch's draws.

Their steps only move or scale values, so that the pixels depend on no library's filters.
"""

import importlib

from gluon_records import transforms as T

from ..case import loaded
from .frameworks import TORCH
from .steps import CROP, FLIP


def _to_chw(image):
    return image.permute(2, 0, 1)


def _to_pillow(image):
    from PIL import Image

    return Image.fromarray(image.numpy())


def _moves(tv):
    return [tv.RandomCrop((10, 12), padding=2), tv.RandomHorizontalFlip(), tv.RandomVerticalFlip()]


def _on_floats(tv):
    return [tv.Normalize([0.5] * 3, [0.25] * 3), tv.RandomErasing(0.7)]


# The changelog's step for a pipeline that begins with a function of a tensor.
_UPGRADE = T.ToTensor("HWC", "uint8")
# Each takes torchvision's module of transforms.
ON_TENSORS = {
    "a function first": lambda tv: tv.Compose([_UPGRADE, _to_chw, *_moves(tv)]),
    "a function to Pillow first": lambda tv: tv.Compose(
        [_UPGRADE, _to_pillow, *_moves(tv), tv.ToTensor()]
    ),
    "a Lambda first": lambda tv: tv.Compose([_UPGRADE, tv.Lambda(_to_chw), *_moves(tv)]),
    "a function first, in our Compose": lambda tv: T.Compose([CROP, _to_chw, *_moves(tv)]),
    "after our ToTensor": lambda tv: T.Compose(
        [CROP, T.ToTensor(), *_moves(tv), *_on_floats(tv), FLIP]
    ),
    "a Compose after our ToTensor": lambda tv: T.Compose(
        [CROP, T.ToTensor(), tv.Compose(_moves(tv))]
    ),
    "our ToTensor in their Compose": lambda tv: tv.Compose([CROP, T.ToTensor(), *_moves(tv)]),
}
ON_ARRAYS = {
    "NumPy, ToPILImage first": lambda tv: tv.Compose(
        [tv.ToPILImage(), *_moves(tv), tv.ToTensor(), *_on_floats(tv)]
    ),
    "NumPy, ToTensor first": lambda tv: tv.Compose([tv.ToTensor(), *_moves(tv), *_on_floats(tv)]),
}
_VERSIONS = {"v1": "torchvision.transforms", "v2": "torchvision.transforms.v2"}


def _case(pipeline, library, module):
    def with_steps(dataset):
        return dataset.transform_first(pipeline(importlib.import_module(library)))

    return loaded(with_steps, module=module, needs=(library,))


CASES = {
    f"{version}, {name}": _case(pipeline, library, module)
    for version, library in _VERSIONS.items()
    for module, pipelines in [(TORCH, ON_TENSORS), (None, ON_ARRAYS)]
    for name, pipeline in pipelines.items()
}
