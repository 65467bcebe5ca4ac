"""What can be told of the user's callables without calling them."""

from __future__ import annotations

import inspect
from typing import Any, Callable

from .libraries import is_v2_compose


def accepts(function: Callable[..., Any], count: int) -> bool | None:
    """Whether it can be called with that many arguments, or None if that cannot be told."""
    is_module = hasattr(function, "forward") and hasattr(function, "register_forward_hook")
    try:
        signature = inspect.signature(function.forward if is_module else function)  # type: ignore[attr-defined]
    except (TypeError, ValueError):
        return None
    try:
        signature.bind(*[None] * count)
    except TypeError:
        return False
    return True


def _returns_its_call(self: Any, image: Any, target: Any) -> Any:
    return self.transforms(image, target)


def _unpacks_its_call(self: Any, image: Any, target: Any) -> Any:
    image, target = self.transforms(image, target)
    return image, target


def _instructions(code: Any) -> tuple[Any, ...]:
    """What a function does, whatever its arguments and attributes are called."""
    return code.co_code, code.co_argcount, code.co_nlocals, len(code.co_names)


_HANDING_ON = [_instructions(one.__code__) for one in (_returns_its_call, _unpacks_its_call)]


def without_preset(function: Any) -> Any:
    """Return the v2 `Compose` of a preset, or else the function itself.

    A preset is an object whose call does nothing but hand (image, target) to that `Compose`. Its
    bytecode proves this, where no probe could.
    """
    call = inspect.getattr_static(type(function), "__call__", None)
    if not inspect.isfunction(call) or _instructions(call.__code__) not in _HANDING_ON:
        return function
    inside = inspect.getattr_static(function, call.__code__.co_names[0], None)
    return inside if is_v2_compose(inside) else function
