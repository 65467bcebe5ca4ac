"""The values that records keep after their images, such as captions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base.types import Array
from ...errors import BadRecordError
from ...records.annotation import FIELD_NAME, IMAGE_ID
from ...records.catalog import Catalog
from ...records.checks import spread
from ...records.fields import FieldsError, decode_fields
from ..source import StoredValues
from .headers import HEAD_SIZE, Headers
from .tails import tails_without_images

_SAMPLE = 4  # records of each file. They all have the same fields, but some may be damaged

Errors = dict[int, BadRecordError]
Fields = dict[int, dict[str, Any]]  # by slot, for the records that have any


def field_names(catalog: Catalog) -> list[str]:
    """Return the names that any of the files has, in the order in which they first appear."""
    files = map(catalog.rows_of, range(len(catalog.files)))
    samples = [rows[spread(len(rows), _SAMPLE)] for rows in files]
    rows = np.concatenate(samples)
    if not len(rows):
        return []
    headers, tails, errors = _read(catalog, rows)
    fields, bad_fields = _decoded(catalog, rows, headers, tails, errors, None)
    if bad_fields and not fields:
        raise bad_fields[min(bad_fields)]
    names: list[str] = []
    ends = np.cumsum(list(map(len, samples))).tolist()
    for start, end in zip([0, *ends], ends):
        names += _most_common_names([fields[slot] for slot in range(start, end) if slot in fields])
    if any(IMAGE_ID in own for own in fields.values()):
        names.append(IMAGE_ID)
    return list(dict.fromkeys(names))


def _most_common_names(records: list[dict[str, Any]]) -> tuple[str, ...]:
    """No checksum has been compared, so one record's names may be damaged."""
    counts = Counter(
        tuple(name for name in fields if name not in (FIELD_NAME, IMAGE_ID)) for fields in records
    )
    return counts.most_common(1)[0][0] if counts else ()


def read_values(catalog: Catalog, rows: Array, names: Sequence[str]) -> StoredValues:
    """Return those fields of those rows, of which only the headers and the fields are read."""
    return values_in(catalog, rows, *_read(catalog, rows), names)


def values_in(
    catalog: Catalog,
    rows: Array,
    headers: Headers,
    tails: list[bytes],
    errors: Errors,
    names: Sequence[str],
) -> StoredValues:
    """Return those fields from the records' `tails`. `errors` are what reading them has met."""
    fields, bad_fields = _decoded(catalog, rows, headers, tails, errors, names)
    columns = []
    for name in names:
        column = catalog.keys[rows].tolist() if name == IMAGE_ID else [None] * len(rows)
        for slot, own in fields.items():
            column[slot] = own.get(name, column[slot])
        columns.append(column)
    return StoredValues(columns, {**bad_fields, **errors})


def _read(catalog: Catalog, rows: Array) -> tuple[Headers, list[bytes], Errors]:
    catalog = catalog.holding(rows, HEAD_SIZE)
    records = catalog.read(rows, HEAD_SIZE)
    headers = Headers(records)
    errors = {slot: catalog.place(rows[slot]).error(*why) for slot, why in headers.problems.items()}
    errors.update(records.errors)
    sizes = headers.tail_sizes()
    sizes[list(errors)] = 0
    tails, unread = tails_without_images(catalog, rows, records.refs, sizes)
    return headers, tails, {**errors, **unread}


def _decoded(
    catalog: Catalog,
    rows: Array,
    headers: Headers,
    tails: list[bytes],
    errors: Errors,
    only: Sequence[str] | None,
) -> tuple[Fields, Errors]:
    """Return the fields of the records that are not in `errors`, and the errors of that."""
    has_fields = (headers.promised_field_sizes() > 0) & headers.valid
    has_fields[list(errors)] = False
    fields, bad_fields = {}, {}
    for slot in np.flatnonzero(has_fields).tolist():
        try:
            fields[slot] = decode_fields(tails[slot], only)
        except FieldsError as error:
            bad_fields[slot] = catalog.place(rows[slot]).error(str(error))
    return fields, bad_fields
