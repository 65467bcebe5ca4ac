"""Wrapping a function of a trainer that gives a loader no other way to take part."""

from __future__ import annotations

import sys
from functools import wraps
from typing import Any, Callable

_MARK = "_gluon_records_hook"


def add_hook(module: str, path: str, hook: Callable[..., Any]) -> None:
    """Make calls of `module.path` go to `hook(original, *arguments)`, from now on.

    Nothing is done if the module is not imported, lacks that name, or has the hook already.
    """
    *owners, name = path.split(".")
    owner: Any = sys.modules.get(module)
    for one in owners:
        owner = getattr(owner, one, None)
    original = None if owner is None else getattr(owner, name, None)
    if original is None or hasattr(original, _MARK):
        return

    @wraps(original, updated=())
    def hooked(*arguments: Any, **options: Any) -> Any:
        return hook(original, *arguments, **options)

    setattr(hooked, _MARK, True)
    setattr(owner, name, hooked)
