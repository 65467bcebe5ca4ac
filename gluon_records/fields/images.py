"""The fields that have pixels: the image, a second image, and a mask."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.frameworks import Framework
from ..base.types import Allocator, Array, Views
from ..images.encoded import Decoding
from ..images.fills import fills_of
from ..images.plan import RenderPlan
from ..transforms.arrays import ImageInProgress, run_builtins
from ..transforms.foreign.forms import Form, is_pillow
from ..transforms.foreign.handover import as_tv_tensor
from ..transforms.program import step_name
from ..transforms.targets import check_declared, for_coverage, lacking_fill, mask_twins
from .field import Field, Movement, Steps

_TENSOR_FORMS = (Form.DECODED, Form.LEVELS, Form.FLOATS, Form.TYPED)


class ImageField(Field):
    """A field whose column is an `ImageColumn`, which the engine renders by a plan.

    The first field of a sample is the image that the steps are for.
    """

    name = "image"
    plural = "images"
    holds_levels = True

    def __init__(self, decoding: Decoding = Decoding()) -> None:  # noqa: B008  (it is immutable)
        self.decoding = decoding

    def decoded_form(self, framework: Framework) -> Form:
        """What a torchvision dataset would have made of it."""
        is_tensor = self.decoding.flag < 0 and framework.follows_torchvision
        return Form.DECODED if is_tensor else Form.PILLOW

    def check_movement(self, movement: Movement) -> None:
        """Raise if one sample cannot follow these steps."""

    def may_refuse(self, steps: Sequence[Any], plan: RenderPlan) -> bool:
        """Whether `check_movement` has to see each sample, if `plan` has all its own `steps`."""
        return False

    def after_decoding(self, pixels: Array) -> Array:
        """Return what becomes of the HWC or NHWC array that decoding and the first steps made."""
        return pixels

    def padding(self, *, is_needed: bool) -> float:
        """Return the delivered value that pads it in a batch. Raises if one is needed, and none."""
        return 0

    def handed_over(self, own: ImageInProgress, image: ImageInProgress) -> Any:
        """Return it as the user's code gets it, beside the sample's first `image`."""
        return own.given()

    def image_beside(self, own: ImageInProgress, image: Any) -> Any:
        """Return the sample's first `image` as the user's code gets it beside this field."""
        return image

    def value_at(self, column: Any, slot: int) -> Any:
        """Return one sample's image, or its views, from a column that has been rendered."""
        return Views(view[slot] for view in column) if isinstance(column, Views) else column[slot]

    def collates_like(self, other: Field) -> bool:
        is_of_its_kind = type(other) is type(self)
        return is_of_its_kind and isinstance(other, ImageField) and other._is_grey == self._is_grey

    @property
    def _is_grey(self) -> bool:
        return self.decoding.flag == 0

    def stacked(self, column: Any, empty: Allocator) -> Any:
        return list(column) if isinstance(column, Views) else column

    def ready_to_stack(self, arrays: list[Array], values: Sequence[Any]) -> list[Array]:
        if not self._is_grey:
            return arrays
        # A grey Pillow image has no axis for its one channel, where our arrays have.
        return [np.atleast_3d(a) if is_pillow(value) else a for a, value in zip(arrays, values)]


class SecondImageField(ImageField):
    """It is decoded and transformed exactly as the first image is."""

    name = "second image"
    plural = "pairs of images"
    follows_image = shares_custom_steps = True
    fits_any_scale = True  # which is how super-resolution is trained

    def steps_beside(self, steps: Steps) -> Steps:
        return steps

    def handed_over(self, own: ImageInProgress, image: ImageInProgress) -> Any:
        return self.image_beside(own, own.given())

    def image_beside(self, own: ImageInProgress, image: Any) -> Any:
        """Of two bare tensors, v2's steps would move only the first."""
        return as_tv_tensor("Image", image) if own.handover in _TENSOR_FORMS else image


class MaskField(ImageField):
    """Numbers for each pixel, which only geometric steps change.

    `fill` is the value of the pixels that a step brings in from outside, if the user has said.
    """

    name = "mask"
    plural = "masks"
    follows_image = True
    holds_levels = False

    def __init__(self, decoding: Decoding, fill: int | None) -> None:
        super().__init__(decoding._replace(flag=-1, mask=True, flag_is_default=False))
        self.fill = fill

    def steps_beside(self, steps: Steps) -> Steps:
        check_declared(steps, self.name)
        return mask_twins(steps, self.fill)

    def check_movement(self, movement: Movement) -> None:
        """Raise if the steps leave a pixel in the mask for which nobody has chosen a value."""
        program, sizes, start, stop = movement
        lacking = lacking_fill(program.steps[start:stop])
        if not lacking:
            return
        width, height = sizes[0].tolist()
        ones = np.broadcast_to(np.uint8(1), (height, width, 1))
        program = program._replace(steps=for_coverage(program.steps))
        covered, _ = run_builtins(program, start, stop, ones, planar=False, certain=True)
        if not covered.all():
            names = " or ".join(dict.fromkeys(map(step_name, lacking)))
            raise ValueError(
                f"{names} has brought in pixels from outside the image, and the mask has no value "
                "for them. Open the dataset with mask_fill=, such as the ignore_index of your "
                "loss, which is often 255."
            )

    def may_refuse(self, steps: Sequence[Any], plan: RenderPlan) -> bool:
        """A step that lacks a fill has 0 in its place."""
        return bool(lacking_fill(steps)) and 0 in fills_of(plan)

    def padding(self, *, is_needed: bool) -> float:
        if is_needed and self.fill is None:
            raise ValueError(
                "ragged='pad' adds pixels to a mask, and has no value for them. Open the dataset "
                "with mask_fill=, such as the ignore_index of your loss, which is often 255."
            )
        return self.fill if self.fill and is_needed else 0

    def after_decoding(self, pixels: Array) -> Array:
        return pixels[..., 0] if pixels.shape[-1] == 1 else pixels

    def handed_over(self, own: ImageInProgress, image: ImageInProgress) -> Any:
        """Beside an image in torchvision's form, any channels come first."""
        is_hwc = own.value.ndim == 3 and not (own.layout and own.layout.planar)
        stays_hwc = is_hwc and image.is_ours and not image.handover
        own.handover = Form.DECODED if is_hwc and not stays_hwc else None
        return own.given() if stays_hwc else as_tv_tensor("Mask", own.given())
