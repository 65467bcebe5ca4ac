"""A delivered batch's marks, such as `.indices`, and keeping them where it is made anew."""

from __future__ import annotations

import copy
from collections import OrderedDict, UserDict
from functools import lru_cache
from typing import Any

from ..base.types import Array


class _Marked:
    indices: Array
    pad: int
    sizes: Array  # only with ragged="pad"


class Batch(_Marked, list[Any]):
    """`[data, label]`. `indices` are the dataset positions; the last `pad` of them are filler."""


class _TupleBatch(_Marked, tuple[Any, ...]):
    pass


class _DictBatch(_Marked, dict[Any, Any]):
    pass


_MARKED: dict[type, Any] = {list: Batch, tuple: _TupleBatch, dict: _DictBatch}
_CONTAINERS = list, tuple, dict, UserDict
_NAMES = {"indices", "pad"}


def _is_named(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_make")


@lru_cache(maxsize=64)
def _markable(kind: Any) -> Any:
    """A named tuple has no room for attributes, but a subclass has."""

    def reduce(batch: Any) -> tuple[Any, ...]:
        return _named, (kind, tuple(batch), vars(batch))

    return type(kind.__name__, (kind,), {"__module__": kind.__module__, "__reduce__": reduce})


def _named(kind: Any, items: tuple[Any, ...], marks: dict[str, Any]) -> Any:
    batch = _markable(kind)._make(items)
    vars(batch).update(marks)
    return batch


def marked(batch: Any, indices: Array, pad: int, *, has_filler: bool, is_ours: bool) -> Any:
    """A bare array, or an object of the user's class, has nowhere to keep the marks.

    Where filler will come, that is an error from the first batch on, and on every rank alike.
    """
    if has_filler and is_ours and _is_named(batch) and "pad" in batch._fields:
        batch = list(batch)  # its own field would hide the mark
    if type(batch) in _MARKED or type(batch) is OrderedDict:
        batch = _MARKED.get(type(batch), OrderedDict)(batch)
        batch.indices, batch.pad = indices, pad
    elif _is_named(batch) and (is_ours or has_filler) and "pad" not in batch._fields:
        batch = _named(type(batch), batch, {"indices": indices, "pad": pad})
    elif has_filler:
        raise ValueError(
            f"A loader with shard or last_batch='pad' cannot mark its filler on a batch of type "
            f"{type(batch).__name__}. Make the samples tuples, have batchify_fn and "
            "batch_transform return a list, a tuple or a dict, or use last_batch='discard'."
        )
    return batch


def unmarked(batch: Any) -> Any:
    """Return one of our own batches as a plain list, tuple or dict, and any other as it is."""
    plain = next((plain for plain, kind in _MARKED.items() if type(batch) is kind), None)
    return plain(batch) if plain else batch


def has_room_for_marks(result: Any) -> bool:
    """Whether an object takes attributes, and has no use of its own for those of the marks."""
    attributes = getattr(result, "__dict__", None)
    if not isinstance(attributes, dict) or any(hasattr(type(result), name) for name in _NAMES):
        return False
    return isinstance(result, _CONTAINERS) or not attributes.keys() & _NAMES


def marked_result(result: Any, indices: Array, pad: int, sizes: Any, *, has_filler: bool) -> Any:
    """Return what a `batch_transform` has made, with the marks if it has room for them."""
    marks = {"indices": indices, "pad": pad, **({} if sizes is None else {"sizes": sizes})}
    if _is_named(result) and "pad" not in result._fields:
        return _named(type(result), result, marks)
    if type(result) in _MARKED:
        result = _MARKED[type(result)](result)
    elif not has_room_for_marks(result):
        return marked(result, indices, pad, has_filler=has_filler, is_ours=False)
    if "sizes" in vars(result) and not isinstance(result, _CONTAINERS):  # which is its own
        marks.pop("sizes", None)
    vars(result).update(marks)
    return result


def can_be_marked(batch: Any) -> bool:
    """Whether a collated batch of this type can be given `.indices` and `.pad`."""
    return _is_named(batch) or type(batch) in (list, tuple, dict, OrderedDict)


def marks_of(batch: Any) -> dict[str, Any]:
    """A batch's `indices`, `pad` and any `sizes` by name, or nothing if it has none."""
    is_marked = isinstance(batch, _CONTAINERS) and hasattr(batch, "__dict__")
    if is_marked and _has(batch, "indices") and _has(batch, "pad"):
        sizes = {"sizes": batch.sizes} if _has_sizes(batch) else {}
        return {"indices": batch.indices, "pad": batch.pad, **sizes}
    return {}


def _has(batch: Any, name: str) -> bool:
    """Unlike `hasattr`, it is not misled by a mapping that shows its keys as attributes."""
    return name in vars(batch) or hasattr(type(batch), name)


def _has_sizes(batch: Any) -> bool:
    """Whether it has that mark, and not a named tuple's own field."""
    return _has(batch, "sizes") and "sizes" not in getattr(batch, "_fields", ())


def marked_like(batch: Any, items: Any, kind: Any = None) -> Any:
    """A batch of `items`, with the marks of `batch`, and with its type or else `kind`."""
    kind = kind or type(batch)
    if isinstance(items, UserDict):  # a copy keeps its attributes, such as a tokenizer's encodings
        made = copy.copy(items)
        made.__class__ = kind
    else:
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
