"""Twins: what an image's steps become for a field that follows it, such as a mask or boxes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

from .alignment import MOVE_BOTH, KeepsSize, movers, undeclared
from .foreign.by_type import type_for_masks
from .program import STAY, Transform, is_builtin, leaves, step_name, traits, unwrapped
from .tensor import Cast


def views_cannot_be_followed() -> ValueError:
    return ValueError(
        "MultiView makes several images, which one mask, set of boxes or partner cannot "
        "follow. Make the views in your own function: "
        "dataset.transform(lambda image, target: ...)."
    )


def followable(steps: Sequence[Any]) -> tuple[Any, ...]:
    """Return the image's steps for a sample whose other fields follow them. Some are refused."""
    return tuple(map(_followable, steps))


def _followable(step: Any) -> Any:
    if traits(step)._makes_views:
        raise views_cannot_be_followed()
    if is_builtin(step):
        return step
    for mover in movers([step]):
        raise ValueError(
            f"{type(mover).__name__} would move the image without its target, since it is not "
            "built in or translated, or runs inside a step that is not. torchvision's other v2 "
            f"steps move a target only in gluon_records.torch. {MOVE_BOTH}"
        )
    return KeepsSize(step)


def check_declared(steps: Sequence[Any], field_name: str) -> None:
    """Raise for a step of the user's that might move the image, and does not see the field."""
    for custom in undeclared(steps):
        raise ValueError(
            f"{step_name(custom)} sees the image alone, so a flip or a shift in it would leave the "
            f"{field_name} behind. If it moves no pixel, say so with transforms.Pixelwise(step). "
            f"If it does: {MOVE_BOTH}"
        )


def _twins(steps: Sequence[Any], twin_of: Callable[[Any], Transform]) -> tuple[Any, ...]:
    """Return a twin for each step, also inside containers. The user's own steps get STAY."""
    twins: list[Transform] = []
    for step in steps:
        if not is_builtin(step):
            twins.append(STAY)
        elif step._nested() is None:
            twins.append(twin_of(step))
        else:
            twins.append(step._with_nested(lambda inside: _twins(inside, twin_of)))
    return tuple(twins)


def geometric_twins(steps: Sequence[Any]) -> tuple[Any, ...]:
    """Return steps that move places as these move pixels, and do nothing else."""
    return _twins(steps, _geometric_twin)


def _geometric_twin(step: Transform) -> Transform:
    if step._needs_boxes or step._leaves_plain_targets or step._box_format:
        return step
    if step._type_for_masks is not None:
        return Transform()._with(_type_for_masks=step._type_for_masks)
    return step._for_mask(0)


def mask_twins(steps: Sequence[Any], fill: int | None) -> tuple[Any, ...]:
    """Return the steps for a mask. `fill` is the user's value for the pixels that they invent."""
    for step in steps:
        if not is_builtin(step) and type_for_masks(unwrapped(step)):
            raise ValueError(
                "ToDtype cannot give the mask its type here, since it is not translated. Put it "
                "before the steps that are not, or change the mask with dataset.target_transform."
            )
    return _twins(steps, lambda step: _mask_twin(step, fill))


def _mask_twin(step: Transform, users_fill: float | None) -> Transform:
    if step._type_for_masks is not None:
        return Cast(step._type_for_masks)
    fills = step._fill_for_masks, users_fill, step._fill_for_any
    fill = next((one for one in fills if one is not None), None)
    if fill is None and step._invents_pixels:
        return step._for_mask(0)._with(_lacks_fill=True)
    return step._for_mask(fill or 0)


def lacking_fill(mask_steps: Sequence[Any]) -> list[Any]:
    """Return the steps that may invent pixels of a mask, and have no value for them."""
    return [step for step in leaves(mask_steps) if traits(step)._lacks_fill]


def for_coverage(mask_steps: Sequence[Any]) -> tuple[Any, ...]:
    """Return steps that take ones as these take a mask, and put 0 where it has no value."""
    return _twins(mask_steps, lambda step: step._for_mask(0 if step._lacks_fill else 1))
