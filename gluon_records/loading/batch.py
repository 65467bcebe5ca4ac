"""Keeping a batch's `.indices` and `.pad` where another library makes the batch anew."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any


def can_be_marked(batch: Any) -> bool:
    """Whether a collated batch of this type can be given `.indices` and `.pad`."""
    is_named = isinstance(batch, tuple) and hasattr(batch, "_make")
    return is_named or type(batch) in (list, tuple, dict, OrderedDict)


def marks_of(batch: Any) -> dict[str, Any]:
    """A batch's `indices` and `pad` by name, or nothing if it has none."""
    is_marked = isinstance(batch, (list, tuple, dict)) and hasattr(batch, "__dict__")
    if is_marked and hasattr(batch, "indices") and hasattr(batch, "pad"):
        return {"indices": batch.indices, "pad": batch.pad}
    return {}


def marked_like(batch: Any, items: Any, kind: Any = None) -> Any:
    """A batch of `items`, with the marks of `batch`, and with its type or else `kind`."""
    kind = kind or type(batch)
    made = kind._make(items) if hasattr(kind, "_make") else kind(items)
    vars(made).update(marks_of(batch))
    return made


def with_lasting_marks(batch: Any) -> Any:
    """The batch in a class of its own that holds the marks, so `type(batch)(items)` has them too.

    That is how trainers move a batch to a device, and change its precision.
    """
    marks, kind = marks_of(batch), type(batch)
    if not marks:
        return batch

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        return _itself, (marked_like(self, self, kind),)

    members = {**marks, "__module__": kind.__module__, "__reduce_ex__": reduce}
    return marked_like(batch, batch, type(kind.__name__, (kind,), members))


def _itself(batch: Any) -> Any:
    return batch
