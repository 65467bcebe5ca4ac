"""A metadata.jsonl that is itself the source, so that one of its columns can be the label."""

from __future__ import annotations

import json
from pathlib import Path

from ...base.messages import Note
from ..classes import Column
from .entries import Entry, Listing, ReadOptions
from .field_names import chosen_columns, stored_names
from .metadata import file_title, jsonl_rows
from .text import read_text
from .value_labels import holds_labels, label_titles, labels_of


def is_metadata_list(source: Path, reading: ReadOptions) -> bool:
    """Whether its first line names a file as Hugging Face does, and not as extract does."""
    text = read_text(source, reading.text_encoding, lambda remark: None).content.lstrip()
    try:
        first = json.loads(text.partition("\n")[0])
    except (ValueError, RecursionError):
        return source.name.lower() == "metadata.jsonl"
    return isinstance(first, dict) and "file" not in first and bool(file_title(list(first)))


def read_metadata_list(source: Path, reading: ReadOptions, note: Note) -> Listing:
    text = read_text(source, reading.text_encoding, note, exact=True)
    rows = jsonl_rows(source, text.content)
    titles = list(dict.fromkeys(title for row in rows for title in row.values))
    values = {title: [row.values.get(title) for row in rows] for title in titles}
    if reading.label_columns:
        chosen = chosen_columns(source, titles, reading.label_columns, "--label-columns")
    else:
        free = [one for one in label_titles(titles) if one not in (reading.fields or ())]
        chosen = [title for title in free if holds_labels(values[title])][:1]
    columns, labels = labels_of(
        source, list(map(Column, chosen)), [values[one] for one in chosen], len(rows), reading, note
    )
    kept = chosen_columns(source, titles, reading.fields)
    kept = kept if reading.fields else [title for title in kept if title not in chosen]
    names = stored_names(source, kept, note)
    entries = []
    for key, (row, label) in enumerate(zip(rows, labels)):
        fields = {name: row.values.get(title) for title, name in names.items()}
        entries.append(Entry(key, label, row.name, row.line, fields=fields or None))
    return Listing(source, entries, reading.finder(source, text), columns)
