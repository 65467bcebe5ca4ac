"""A record's stored fields: named values that follow its image.

They lie inside the record, so its checksum covers them. The header's `id2` says how many bytes they
take. MXNet ignores both that number and the bytes after an image.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Container, Mapping
from typing import Any, TypeVar

import numpy as np

from ..base.types import Array
from .annotation import Annotation

VERSION = 1
MOST_BYTES = 2**29 - 1  # a record can be no longer

_MAGIC = b"GRFD"
_MARK = int.from_bytes(_MAGIC, "little")  # the upper half of `id2`; the lower is the size
_HEAD = struct.Struct("<4sHH")  # the magic word, the version and the number of fields
_ENTRY = struct.Struct("<BBI")  # a field's kind, and the sizes of its name and of its value
_JSON, _ANNOTATION, _BYTES = 0, 1, 2
_Bytes = TypeVar("_Bytes", bytes, memoryview)


class FieldsError(ValueError):
    """The message completes a sentence that starts with the record."""


def id2_for(encoded: bytes) -> int:
    """Return the `id2` of a record that ends with these encoded fields."""
    return _MARK << 32 | len(encoded)


def size_of_fields(id2: int) -> int:
    """Return how many of a record's last bytes are fields. That is 0 if it has none."""
    return id2 & 0xFFFFFFFF if id2 >> 32 == _MARK else 0


def sizes_of_fields(words: Array, places: Array) -> Array:
    """Return `size_of_fields` for the `id2` at each of some `places` among 32-bit `words`."""
    return words[places] * (words[places + 1] == _MARK)


def any_has_fields(words: Array, places: Array) -> bool:
    """Whether any of those `id2`s marks fields. It is quicker than `sizes_of_fields`."""
    return bool(np.count_nonzero(words[1:][places] == _MARK))


def split_fields(data: _Bytes, id2: int) -> tuple[_Bytes, _Bytes]:
    """Split what follows a record's labels into its image and its encoded fields.

    A script that encodes the images again and keeps their headers leaves an `id2` that promises
    fields which are gone. Then all of `data` is the image.
    """
    size = size_of_fields(id2)
    if not 0 < size <= len(data) or data[-size:][: len(_MAGIC)] != _MAGIC:
        return data, data[:0]
    return data[:-size], data[-size:]


def fields_in(data: bytes, id2: int) -> dict[str, Any]:
    """Return the fields in what follows a record's labels, or raise `FieldsError`."""
    return decode_fields(split_fields(data, id2)[1]) if size_of_fields(id2) else {}


def encode_fields(fields: Mapping[str, Any]) -> bytes:
    """Return what to put after the image. A value is an `Annotation`, bytes, or as JSON holds."""
    parts = [_HEAD.pack(_MAGIC, VERSION, len(fields))]
    for name, value in fields.items():
        if isinstance(value, Annotation):
            kind, data = _ANNOTATION, value.encoded()
        elif isinstance(value, bytes):
            kind, data = _BYTES, value
        else:
            kind, data = _JSON, json.dumps(value, separators=(",", ":")).encode()
        encoded_name = name.encode()
        parts += [_ENTRY.pack(kind, len(encoded_name), len(data)), encoded_name, data]
    return b"".join(parts)


def decode_fields(encoded: bytes, only: Container[str] | None = None) -> dict[str, Any]:
    """Return the fields by name, or raise `FieldsError`. With `only`, no others are parsed."""
    if len(encoded) < _HEAD.size or not encoded.startswith(_MAGIC):
        raise FieldsError("has no stored fields where its header says that they are")
    _, version, count = _HEAD.unpack_from(encoded)
    if version != VERSION:
        raise FieldsError(f"has stored fields of version {version}, which need a newer release")
    try:
        return _entries(encoded, count, only)
    except (ValueError, struct.error, RecursionError) as error:
        raise FieldsError(f"has damaged stored fields: {error}") from None


def _value(kind: int, data: bytes) -> Any:
    if kind == _JSON:
        return json.loads(data.decode())
    return Annotation.decoded(data) if kind == _ANNOTATION else data


def _entries(encoded: bytes, count: int, only: Container[str] | None) -> dict[str, Any]:
    fields, names, position = {}, set(), _HEAD.size
    for _ in range(count):
        kind, name_size, value_size = _ENTRY.unpack_from(encoded, position)
        name_start = position + _ENTRY.size
        value_start = name_start + name_size
        position = value_start + value_size
        name = encoded[name_start:value_start].decode()
        names.add(name)
        if kind not in (_JSON, _ANNOTATION, _BYTES):
            raise ValueError(f"{name!r} is of an unknown kind")
        if only is None or name in only:
            fields[name] = _value(kind, encoded[value_start:position])
    if position != len(encoded) or len(names) != count:
        raise ValueError("they do not fill their place")
    return fields
