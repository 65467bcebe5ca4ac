"""Types for the two keys of a finished target that v2's steps cannot move. It needs torchvision.

v2 would pass plain tensors through, and so leave them wrong beside the boxes that it has moved.
"""

from __future__ import annotations

from typing import Any, NoReturn

from torchvision.transforms.v2.functional import register_kernel
from torchvision.tv_tensors import TVTensor

_GEOMETRIC_FUNCTIONS = (
    *("horizontal_flip", "vertical_flip", "resize", "pad", "crop", "center_crop", "resized_crop"),
    *("affine", "rotate", "perspective", "elastic"),
)


class JoinedKeypoints(TVTensor):  # type: ignore[misc, unused-ignore]
    """A tensor of x, y and visibility, which a geometric step of v2 refuses."""


class Matrix(TVTensor):  # type: ignore[misc, unused-ignore]
    """A target's `matrix`, which a geometric step of v2 leaves without rows."""


def _refuse(keypoints: JoinedKeypoints, *args: Any, **kwargs: Any) -> NoReturn:
    raise ValueError(
        "torchvision's steps cannot move the keypoints of a target that dataset[i] or the loader "
        "has finished. Give the steps, or your function of (image, target), to "
        "dataset.transform(...). To split a dataset first, use dataset.sample(indices)."
    )


def _emptied(matrix: Matrix, *args: Any, **kwargs: Any) -> Any:
    """A step cannot remove a key, and training does not need this one, so it is no error."""
    return matrix[:0].as_subclass(Matrix)


for _name in _GEOMETRIC_FUNCTIONS:
    register_kernel(_name, JoinedKeypoints)(_refuse)
    register_kernel(_name, Matrix)(_emptied)
