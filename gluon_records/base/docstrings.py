"""Giving a framework's class the whole docstring of the class that it adapts."""

from __future__ import annotations

import inspect


def adapted(base: type, remark: str, **arguments: str) -> str:
    """`base`'s docstring, with `remark` after its summary and `arguments` added to its `Args:`."""
    summary, _, rest = inspect.cleandoc(base.__doc__ or "").partition("\n\n")
    added = "".join(f"\n    {name}: {meaning}" for name, meaning in arguments.items())
    return f"{summary}\n\n{remark}\n\n{rest}{added}"
