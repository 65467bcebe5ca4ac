"""The stored label of a record, where nobody has said how to read it."""

from __future__ import annotations

from typing import Callable

from ..transforms.alignment import misaligning, undeclared
from ..transforms.program import step_name
from .field import Field, Steps, keeping_size

_SAY_WHICH_LABELS = (
    "The file holds detection labels. Open it with label='boxes' or label='objects', and give the "
    "steps to dataset.transform(...), which moves both. If the labels are not boxes, or are to "
    "stay as they are, open it with label='stored'."
)


class UndeclaredLabel(Field):
    """It may turn out to hold boxes. Their corners are fractions, so a resize leaves them right."""

    def __init__(self, path: str) -> None:
        self._path = path

    def guarded(self, steps: Steps, has_detection_labels: Callable[[], bool]) -> Steps:
        moving = misaligning(steps, allows_rescaling=True)
        may_move = bool(moving or undeclared(steps))
        if not (may_move and has_detection_labels()):
            return steps
        if moving:
            raise ValueError(
                f"{step_name(moving[0])} would leave the boxes of {self._path} behind. "
                + _SAY_WHICH_LABELS
            )
        return keeping_size(steps, may_rescale=True, remedy=_SAY_WHICH_LABELS)
