"""Noticing that the user has changed a step since a dataset took it in."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

from .foreign.libraries import is_library_object
from .program import inherits_call

_SMALL_ARRAY = 64  # values, such as a mean
# What `torch.nn.Module` keeps for itself, apart from the steps inside it.
_BOOKKEEPING = (
    *("_parameters", "_buffers", "_non_persistent", "_is_full"),
    *("_backward", "_forward", "_state_dict", "_load_state_dict"),
)


class Snapshot:
    """Some objects, and the values of some small arrays. Equal while they are the very same.

    A pickled one equals no other, because unpickling makes new objects.
    """

    def __init__(self, objects: Iterable[Any] = (), values: Iterable[Any] = ()) -> None:
        self._objects, self._values = list(objects), list(values)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Snapshot) or len(self._objects) != len(other._objects):
            return False
        return all(map(operator.is_, self._objects, other._objects)) and (
            self._values == other._values
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, ([object()],)


def snapshot_of(step: Any) -> Snapshot:
    """The settings of a built-in, torchvision or timm step, and of the steps inside it.

    The user's own code is called as it is, so nothing inside it needs to be watched.
    """
    snapshot = Snapshot()
    _note(step, snapshot)
    return snapshot


def _note(value: Any, snapshot: Snapshot) -> None:
    snapshot._objects.append(value)
    inside: Iterable[Any] = ()
    if isinstance(value, (list, tuple)):
        inside = value
    elif isinstance(value, dict):
        inside = value.values()
    elif inherits_call(value):
        snapshot._objects += vars(value).values()
        inside = value._as_given()
    elif is_library_object(value):
        inside = [one for name, one in vars(value).items() if not name.startswith(_BOOKKEEPING)]
    elif _is_small_array(value):
        snapshot._values.append(repr(value.tolist()))  # as text, in which NaN equals itself
    for one in inside:
        if one is None or type(one) in (int, float, bool, str):
            snapshot._objects.append(one)
        else:
            _note(one, snapshot)


def _is_small_array(value: Any) -> bool:
    is_vector = hasattr(value, "tolist") and getattr(value, "ndim", None) == 1
    return is_vector and len(value) <= _SMALL_ARRAY
