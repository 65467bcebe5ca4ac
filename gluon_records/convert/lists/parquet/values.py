"""Arrow's values as stored fields hold them."""

from __future__ import annotations

import base64
import json
import uuid
from collections.abc import Iterator
from typing import Any

from .files import arrow

_BYTES, _TEXT = "bytes as Base64 text", "dates, times and decimals as text"
_DURATION = "durations as numbers of {}"
_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


def is_binary(kind: Any) -> bool:
    return "binary" in str(kind).partition("<")[0]


def _is_json(kind: Any) -> bool:
    """Whether it is Arrow's type for JSON, which `datasets` gives decoded."""
    return getattr(kind, "extension_name", None) == "arrow.json"


def _children(kind: Any) -> list[Any]:
    if hasattr(kind, "storage_type"):
        return [kind.storage_type]
    if arrow().types.is_dictionary(kind):
        return [kind.value_type]
    return [kind.field(number).type for number in range(kind.num_fields)]


def conversions(kind: Any) -> Iterator[str]:
    """Say what becomes of those values in a column of this type that JSON cannot hold."""
    types = arrow().types
    if getattr(kind, "extension_name", None) == "arrow.uuid":
        yield "UUIDs as text"
        return
    if is_binary(kind):
        yield _BYTES
    elif types.is_duration(kind):
        yield _DURATION.format(_UNITS[kind.unit])
    elif types.is_temporal(kind) or types.is_decimal(kind):
        yield _TEXT
    elif types.is_map(kind):
        yield "maps as lists of pairs"
    for child in _children(kind):
        yield from conversions(child)


def _converted(scalar: Any) -> Any:
    """Times go by Arrow's own text, since Python's types would drop their nanoseconds."""
    types, kind = arrow().types, scalar.type
    if not scalar.is_valid:
        return None
    if _is_json(kind):
        return json.loads(scalar.value.as_py())
    if hasattr(kind, "storage_type") and isinstance(value := scalar.as_py(), uuid.UUID):
        return str(value)
    if hasattr(kind, "storage_type") or types.is_dictionary(kind):
        return _converted(scalar.value)
    if types.is_struct(kind):
        return {name: _converted(child) for name, child in scalar.items()}
    if types.is_map(kind):
        return [[_converted(pair[0]), _converted(pair[1])] for pair in scalar.values]
    if kind.num_fields:
        return list(map(_converted, scalar.values))
    if is_binary(kind):
        return base64.b64encode(scalar.as_py()).decode()
    if types.is_duration(kind):
        return scalar.value
    if types.is_temporal(kind) or types.is_decimal(kind):
        return scalar.cast("string").as_py()
    return _plain(scalar.as_py())


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value  # older pyarrow's float16


def changes(kind: Any) -> list[str]:
    """Return the `conversions` of a whole column. One of plain bytes needs none."""
    return [] if is_binary(kind) else list(dict.fromkeys(conversions(kind)))


def _has_encoded_values(kind: Any) -> bool:
    """Whether it holds, at any depth, what fits a field once it is decoded."""
    is_encoded = _is_json(kind) or arrow().types.is_float16(kind)
    return is_encoded or any(map(_has_encoded_values, _children(kind)))


def field_values(column: Any) -> list[Any]:
    """Return the values of one of Arrow's arrays."""
    if _has_encoded_values(column.type) or changes(column.type):
        return list(map(_converted, column))
    values: list[Any] = column.to_pylist()
    return values
