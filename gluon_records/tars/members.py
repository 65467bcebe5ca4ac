"""What a member of a sample is: its image, or a field with a value.

A member's *field* is its name after the first dot, in lower case: a/b.seg.png has "seg.png".
"""

from __future__ import annotations

import json
from typing import Any, Callable

from ..base.image_folders import IMAGE_EXTS

LARGEST_DECODED = 1 << 26
_LONGEST_INTEGER = 64  # in bytes, with any white space
_IMAGE_EXTENSIONS = [extension[1:] for extension in IMAGE_EXTS]
_ARRAY = "npy"  # beside an image, it is more likely an embedding
_IMAGE_WORDS = ("image", "img", "rgb")


class MemberError(ValueError):
    """The message completes a sentence that starts with the sample."""


def _integer(data: bytes) -> int:
    try:
        value = int(data if len(data) <= _LONGEST_INTEGER else b"")
    except ValueError:
        raise ValueError(f"is no whole number: {data[:20]!r}") from None
    if not -(2**63) <= value < 2**63:
        raise ValueError("does not fit in 64 bits")
    return value


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise ValueError(f"is not UTF-8 at its byte {error.start:,}") from None


def _json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"is not valid JSON: {error}") from None


# WebDataset's table, without the formats that can run code or need another library.
_DECODERS: dict[str, Callable[[bytes], Any]] = {
    **dict.fromkeys(("cls", "cls2", "index", "inx", "id"), _integer),
    **dict.fromkeys(("txt", "text", "transcript"), _text),
    **dict.fromkeys(("json", "jsn"), _json),
}


def _extension(field: str) -> str:
    return field.rpartition(".")[2]


def is_decoded(field: str) -> bool:
    """Whether its value is what JSON holds. Any other field's value is the member's bytes."""
    return _extension(field) in _DECODERS


def is_integer(field: str) -> bool:
    return _DECODERS.get(_extension(field)) is _integer


def is_text(field: str) -> bool:
    return _DECODERS.get(_extension(field)) is _text


def check_size(field: str, size: int) -> None:
    """Raise `MemberError` for a member that is too large to decode, before it is read."""
    if size > LARGEST_DECODED and is_decoded(field):
        raise MemberError(f"has a .{field} of more than {LARGEST_DECODED >> 20} MiB")


def decode_member(field: str, data: bytes) -> Any:
    """Return a member's value: an int, a str, what JSON holds, or else the bytes as they are.

    Raises `MemberError`. A pickle stays bytes.
    """
    check_size(field, len(data))
    try:
        return _DECODERS.get(_extension(field), bytes)(data)
    except ValueError as error:
        raise MemberError(f"has a .{field} that {error}") from None


def image_rank(field: str) -> int | None:
    """Return None unless the field may be an image. A sample's image has the lowest rank.

    "jpg" comes before "png", then "image.png", and then "seg.png" and "left.jpg", which are level.
    """
    word, _, extension = field.rpartition(".")
    if extension not in _IMAGE_EXTENSIONS:
        return None
    formats = len(_IMAGE_EXTENSIONS)
    if not word:
        rank = _IMAGE_EXTENSIONS.index(extension)
    elif word in _IMAGE_WORDS:
        rank = formats + _IMAGE_EXTENSIONS.index(extension)
    else:
        rank = 2 * formats
    return rank + 3 * formats * (extension == _ARRAY)
