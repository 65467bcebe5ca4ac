"""Declaring that the user's step moves no pixel."""

from __future__ import annotations

from typing import Any, Callable

from .assignable import Assignable
from .program import step_name


class Pixelwise(Assignable):
    """Declare that your own step moves no pixel, so that it may stand beside masks and boxes.

    A change of colours, a blur or noise is such a step. A flip, a crop or a warp is not.

    Args:
        fn: A function of one image. It gets what it would get without `Pixelwise`.
    """

    _is_pixelwise = True

    def __init__(self, fn: Callable[[Any], Any]) -> None:
        if not callable(fn):
            raise TypeError(f"Pixelwise takes a function of one image, not {fn!r}")
        self._fn = fn
        self.__name__ = step_name(fn)

    def __call__(self, image: Any, *labels: Any) -> Any:
        """Return what `fn` makes of `image`, and after it any `labels`, unchanged."""
        result = self._fn(image)
        return (result, *labels) if labels else result

    def __repr__(self) -> str:
        return f"Pixelwise({self._fn!r})"


def is_declared_pixelwise(step: Any) -> bool:
    return bool(getattr(type(step), "_is_pixelwise", False))
