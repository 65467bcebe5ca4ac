"""Reading the stored fields of many records, which lie after their images."""

from __future__ import annotations

import numpy as np

from ... import native
from ...base.types import Array
from ...errors import BadRecordError
from ...records.catalog import Catalog
from ..image_files import Heads


def with_tails(catalog: Catalog, rows: Array, heads: Heads) -> Heads:
    """Return the heads of those rows with their encoded fields, and the errors that reading met.

    The fields of a plain image are checked with all its record, when that is read to be decoded.
    Any other image may be read in pieces, so its fields are checked here.
    """
    is_wanted = heads.ranges["tail_size"] > 0
    is_wanted[list(heads.errors)] = False
    read = _read_together(catalog, heads.ranges, np.flatnonzero(is_wanted & heads.is_plain))
    errors = dict(heads.errors)
    for slot in np.flatnonzero(is_wanted).tolist():
        if slot not in read:
            try:
                read[slot] = _read_alone(catalog, rows[slot], int(heads.ranges["tail_size"][slot]))
            except BadRecordError as error:
                errors[slot] = error
    return heads._replace(errors=errors, tails=[read.get(slot, b"") for slot in range(len(rows))])


def _read_together(catalog: Catalog, ranges: Array, slots: Array) -> dict[int, bytes]:
    """Return, by slot, the tails that the extension can read. Their records are in one part."""
    if not len(slots) or not (lent := catalog.storage.lend()):
        return {}
    ranges = ranges[slots]
    files, sizes = ranges["file"].copy(), ranges["tail_size"].copy()
    offsets, ends = ranges["offset"] + ranges["length"] - sizes, sizes.cumsum()
    block = np.empty(int(ends[-1]), np.uint8)
    unread = native.core.read_ranges(lent, files, offsets, sizes, block)
    places = np.delete(np.stack([slots, ends - sizes, ends], axis=1), unread, axis=0)
    return {slot: block[start:end].tobytes() for slot, start, end in places.tolist()}


def _read_alone(catalog: Catalog, row: int, size: int) -> bytes:
    payload = catalog.lazy_payload(row, 0)
    size = min(size, payload.size)
    return payload.gather(np.array([payload.size - size]), size).tobytes()
