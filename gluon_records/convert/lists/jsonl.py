"""One JSON object to a record: for what a .lst cannot say, such as text keys or a second id."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ...base.messages import Note
from ...errors import InputError
from ...records.fields import size_of_fields
from ...records.header import pack
from ..classes import columns_of_list
from .entries import Entry, Listing, ReadOptions, check_keys
from .json_fields import fields_as_json, fields_from_json
from .outlines import Malformed
from .text import read_text

_STORED = "stored_fields"


def line_of(entry: Entry) -> str:
    """Beside stored fields `id2` is written as 0, since it only says where they lie."""
    first_id, second_id = entry.ids or (entry.key, 0)
    line: dict[str, Any] = {"key": entry.key, "id": first_id, "id2": second_id}
    line.update(label=entry.label, file=entry.name)
    if entry.fields is not None:
        line["id2"] = 0
        line[_STORED] = fields_as_json(entry.fields)
    return json.dumps(line) + "\n"


def _whole(value: Any) -> Any:
    """Tables write the id 7 as 7.0. A float that large could have been rounded is left alone."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def _entry(line: str, number: int) -> Entry:
    fields = json.loads(line)
    key, label, name = _whole(fields["key"]), fields["label"], fields["file"]
    if not isinstance(key, (int, str)) or not isinstance(name, (str, type(None))):
        raise TypeError("key must be an integer or text, and file text or null")
    ids = _whole(fields.get("id", key)), _whole(fields.get("id2", 0))
    pack((0, label, *ids), b"")
    stored = fields_from_json(fields[_STORED]) if _STORED in fields else None
    if stored is not None and ids[1]:
        raise Malformed("both an id2 and stored fields, whose place that number has to hold")
    if size_of_fields(ids[1]):
        raise Malformed("an id2 that marks stored fields, but not the fields")
    return Entry(
        key,
        tuple(map(float, label)) if isinstance(label, list) else float(label),
        name,
        number,
        ids,
        fields=stored,
    )


def read_jsonl(source: Path, reading: ReadOptions, note: Note) -> Listing:
    text, entries = read_text(source, reading.text_encoding, note), []
    for number, line in enumerate(text.content.split("\n"), 1):
        try:
            entries += [_entry(line, number)] if line.strip() else []
        except Malformed as error:
            raise InputError(
                f"{source} line {number:,} has {error}. Correct it, or extract the file again."
            ) from None
        except Exception:
            raise InputError(
                f"{source} line {number:,} is not a record, but {line[:80]!r}. Write it as "
                '{"key": 7, "id": 7, "id2": 0, "label": 1.0, "file": "cat.jpg"}: the ids are whole '
                "numbers from 0, and the label is a float32 or a list of them."
            ) from None
    check_keys(source, entries)
    return Listing(source, entries, reading.finder(source, text), columns_of_list(source))
