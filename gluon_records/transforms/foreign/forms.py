"""What an image would be at some point of a pipeline that was written for Pillow images."""

from __future__ import annotations

import importlib
import sys
from enum import Enum
from typing import Any

import numpy as np

from ...base.frameworks import framework_of
from ..program import Wrapper, step_name


class Form(Enum):
    PILLOW = "a Pillow image, which here is HWC uint8"
    DECODED = "a CHW tensor of any type, as from decode_image, which here is HWC"
    LEVELS = "a CHW tensor of uint8"
    FLOATS = "a CHW tensor of floats"
    TYPED = "either of those two, as a tv_tensors.Image"
    UNKNOWN = "a Pillow image if it is HWC uint8, and else a tensor"


class Unmatched(ValueError):
    """No step of ours has the meaning of this one, with these arguments, on this form."""


def require(condition: Any) -> None:
    if not condition:
        raise Unmatched


def is_pillow(image: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(image, pillow.Image)


def _kind_of(image: Any) -> str:
    if is_pillow(image):
        return "a Pillow image"
    return f"an array of {getattr(image, 'dtype', type(image).__name__)}"


def _looks_decoded(image: Any) -> bool:
    shape = tuple(image.shape)
    return "uint8" in str(image.dtype) and len(shape) == 3 and shape[2] <= 4 < shape[0]


class Untranslated(Wrapper):
    """Calls a step with a Pillow image or a tensor, as its pipeline would.

    Args:
        original: The step.
        form: None where the step before it is untranslated too.
        typed: Whether a tensor would be a `tv_tensors.Image`, which v2's steps tell apart.
        for_each_view: Whether it is a step of one image, even after `MultiView`.
        takes_numpy: Whether it converts an HWC array itself.
    """

    is_untranslated = True
    must_keep_form = False  # since the steps after it have been translated

    def __init__(
        self, original: Any, form: Form | None, typed: bool, for_each_view: bool, takes_numpy: bool
    ) -> None:
        self.original, self.for_each_view = original, for_each_view
        self.__name__ = step_name(original)
        self._form, self._typed, self._takes_numpy = form, typed, takes_numpy

    @property
    def takes_arrays(self) -> bool:
        """Whether it makes the Pillow image itself, from an HWC array."""
        return self._form in (Form.PILLOW, Form.UNKNOWN)

    def __call__(self, image: Any, *labels: Any) -> Any:
        image = self._converted(image)
        result = self.original(image, *labels)
        if self.must_keep_form and _kind_of(result) != _kind_of(image):
            raise ValueError(
                f"{self.__name__} has turned {_kind_of(image)} into {_kind_of(result)}, which the "
                "geometric steps after it cannot follow. Put those before it."
            )
        return result

    def _converted(self, image: Any) -> Any:
        if self._form and self._takes_numpy and is_pillow(image) and image.mode in ("RGB", "L"):
            return np.array(image)  # ToPILImage refuses what it is meant to make
        if self._form is None or not hasattr(image, "shape"):
            return image
        framework, torch = framework_of(image), sys.modules["torch"]
        if self._takes_numpy and self._form is Form.UNKNOWN and isinstance(image, np.ndarray):
            return image
        if self._form is Form.PILLOW or (self._form is Form.UNKNOWN and _looks_decoded(image)):
            array = np.ascontiguousarray(framework.unwrap(image))
            if self._takes_numpy:
                return array
            pixels = array[..., 0] if array.shape[2:] == (1,) else array
            return importlib.import_module("PIL.Image").fromarray(pixels)
        if not isinstance(image, torch.Tensor):
            image = torch.from_numpy(np.ascontiguousarray(framework.unwrap(image)))
        return sys.modules["torchvision.tv_tensors"].Image(image) if self._typed else image
