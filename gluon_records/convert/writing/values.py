"""The values of stored fields: only what comes back unchanged is taken."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...base.messages import some
from ...errors import InputError
from ..lists.field_names import LONGEST_NAME, MOST_FIELDS, TAKEN_NAMES

_DEEPEST = 100  # far from where a reader's stack would end


def _unfit(value: object, where: str) -> TypeError:
    if isinstance(value, (tuple, set, frozenset, range)):
        remedy = "Give a list."
    elif hasattr(value, "tolist") and not isinstance(value, np.generic):
        remedy = "Give its .tolist()."
    else:
        remedy = "Give text, a number, True, False, None, or a list or dict of those."
    kind = type(value).__name__
    return TypeError(f"{where} is of type {kind}, which would not come back as that. {remedy}")


def _text(text: str, where: str) -> str:
    if not text.isascii() and json.loads(json.dumps(text)) != text:
        raise InputError(f"{where} has two surrogates that would come back as one character.")
    return text


def _plain(value: Any, where: str, depth: int) -> Any:
    """Return the value in Python's own types."""
    if depth > _DEEPEST:
        raise InputError(f"{where[:60]}... is nested more than {_DEEPEST} deep, or holds itself.")
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, str):
        return _text(value, where)
    if isinstance(value, bytes) and depth == 0:  # only a whole field can be bytes
        return bytes(value)
    if value is None or isinstance(value, (int, float)):
        return value
    if isinstance(value, list):
        return [_plain(item, f"{where}[{at}]", depth + 1) for at, item in enumerate(value)]
    if not isinstance(value, Mapping):
        raise _unfit(value, where)
    if odd := [key for key in value if not isinstance(key, str)]:
        raise TypeError(f"{where} has the key {odd[0]!r}, which would come back as text. Give str.")
    return {
        _text(key, where): _plain(item, f"{where}[{key!r}]", depth + 1)
        for key, item in value.items()
    }


def _check_name(name: str) -> None:
    if name in TAKEN_NAMES:
        raise InputError(f"the library has its own use for the field name {name!r}. Use another.")
    encoded = name.encode(errors="replace")
    if not 0 < len(encoded) <= LONGEST_NAME or encoded.decode() != name:
        raise InputError(
            f"no field can be named {name[:60]!r}. Use 1 to {LONGEST_NAME} bytes of UTF-8."
        )


def plain_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields as JSON holds them, or raise an error that names the one at fault."""
    if len(fields) > MOST_FIELDS:
        raise InputError(f"a record has at most {MOST_FIELDS:,} fields. Put some into a dict.")
    for name in fields:
        _check_name(name)
    return {name: _plain(value, f"the field {name}", 0) for name, value in fields.items()}


def in_order(fields: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Return the fields in the order of the `names` that the file's other records have."""
    if missing := [name for name in names if name not in fields]:
        raise InputError(
            f"it lacks {some(missing)}, and all records of a file have the same fields. Give None "
            "for a missing value."
        )
    if len(fields) > len(names):
        new = [name for name in fields if name not in names]
        raise InputError(
            f"the earlier records lack {some(new)}, and all records of a file have the same "
            "fields. Give them from the first record on, with None for a missing value."
        )
    return {name: fields[name] for name in names}
