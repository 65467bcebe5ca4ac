"""What becomes of an image's steps for its mask, its boxes or its partner."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

from .alignment import MOVE_BOTH, KeepsSize, movers, undeclared
from .foreign.by_type import type_for_masks
from .program import STAY, Transform, _Stay, has, is_builtin, leaves, step_name  # noqa: F401
from .tensor import Cast

_InPlace = KeepsSize  # pickles name it and `_Stay` here


def _checked(step: Any, target: str) -> Any:
    if has(step, "_makes_views"):
        raise ValueError(
            "MultiView makes several images, which one mask, set of boxes or partner cannot "
            "follow. Make the views in your own function: "
            "dataset.transform(lambda image, target: ...)."
        )
    if is_builtin(step):
        return step
    for mover in movers([step]):
        raise ValueError(
            f"{type(mover).__name__} would move the image without its target, since it is not "
            "built in or translated, or runs inside a step that is not. torchvision's steps are "
            f"translated only before floats and before custom steps. {MOVE_BOTH}"
        )
    if target == "mask" and type_for_masks(getattr(step, "original", step)):
        raise ValueError(
            "ToDtype cannot give the mask its type here, since it is not translated. Put it before "
            "the steps that are not, or change the mask with dataset.target_transform."
        )
    for custom in undeclared([step]) if target != "image" else ():
        raise ValueError(
            f"{step_name(custom)} sees the image alone, so a flip or a shift in it would leave the "
            f"{target} behind. If it moves no pixel, say so with transforms.Pixelwise(step). If it "
            f"does: {MOVE_BOTH}"
        )
    return KeepsSize(step)


def _each_changed(steps: Sequence[Any], change: Callable[[Any], Transform]) -> tuple[Any, ...]:
    """Built-in steps, with `change` made to each that is not a container."""
    return tuple(
        change(step)
        if step._nested() is None
        else step._with_nested(lambda inside: _each_changed(inside, change))
        for step in steps
    )


def _for_mask(step: Transform, mask_fill: float | None) -> Transform:
    if step._type_for_masks is not None:
        return Cast(step._type_for_masks)
    fills = step._fill_for_masks, mask_fill, step._fill_for_any
    fill = next((one for one in fills if one is not None), None)
    if fill is None and step._invents_pixels:
        return step._for_mask(0)._with(_lacks_fill=True)
    return step._for_mask(fill or 0)


def for_both(
    steps: Sequence[Any], target: str, mask_fill: int | None
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The steps for the image, and those for its target. With the same draws, both move alike."""
    steps = tuple(_checked(step, target) for step in steps)
    if target == "image":
        return steps, steps
    builtin = [step if is_builtin(step) else STAY for step in steps]
    if target == "boxes":
        return steps, _each_changed(builtin, lambda step: step._for_mask(0))
    return steps, _each_changed(builtin, lambda step: _for_mask(step, mask_fill))


def lacking_fill(mask_steps: Sequence[Any]) -> list[Any]:
    """The steps that may invent pixels of a mask, and have no value for them."""
    return [step for step in leaves(mask_steps) if has(step, "_lacks_fill")]


def for_coverage(mask_steps: Sequence[Any]) -> tuple[Any, ...]:
    """Steps that take an array of ones as these take a mask, and put 0 where it has no value."""
    return _each_changed(mask_steps, lambda step: step._for_mask(0 if step._lacks_fill else 1))
