"""Refusing a dataset's steps if they have a Mosaic that cannot work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..fields.field import Field
from ..transforms.mosaic import NEEDS_A_DATASET, Mosaic
from ..transforms.program import is_builtin, leaves, step_name, traits, unwrapped


def _joins_samples(step: Any) -> bool:
    return traits(step)._joins_samples


def leading_mosaic(steps: Sequence[Any]) -> Mosaic | None:
    """Return the first step if it is a Mosaic."""
    is_mosaic = bool(steps) and _joins_samples(steps[0]) and is_builtin(steps[0])
    return steps[0] if is_mosaic else None


def check_mosaic(pipeline: Any) -> None:
    """Raise if a `Pipeline` has a Mosaic in a wrong place, or a field that cannot follow it."""
    steps = pipeline.steps
    mosaic = leading_mosaic(steps)
    others = list(leaves(map(unwrapped, steps[1:] if mosaic else steps)))
    is_misplaced = any(map(_joins_samples, others))
    if not (mosaic or is_misplaced):
        return
    if not pipeline.reads_images:
        raise ValueError(NEEDS_A_DATASET)
    if is_misplaced:
        raise ValueError(
            "Mosaic joins four samples as they are read, so it must be the first step, and outside "
            "any random container: its own p says how often it is used."
        )
    for step in others:
        if traits(step)._needs_keys:
            raise ValueError(
                f"{step_name(step)} goes by an image's key, and Mosaic joins four images. Leave "
                "one of them out."
            )
    for field, own_steps in zip(pipeline.fields[1:], pipeline.steps_by_field[1:]):
        _check_follower(field, own_steps[0])
    for name in pipeline.naming.stored_fields if pipeline.naming else ():
        raise ValueError(
            f"Mosaic joins four samples, and cannot join their values of {name!r}. Leave that "
            "field out of as_dict."
        )


def _check_follower(field: Field, twin: Any) -> None:
    if not field.follows_image:
        raise ValueError(
            f"Mosaic joins four samples, and cannot join their {field.plural}. Open the dataset "
            "with label='objects' or label='boxes', or pair its images with masks. To mix the "
            "images of several classes, give the DataLoader mix=."
        )
    if traits(twin)._lacks_fill:
        raise ValueError(
            "Mosaic leaves parts of its canvas empty, and the mask has no value for them. Open "
            "the dataset with mask_fill=, such as the ignore_index of your loss, which is often "
            "255."
        )
