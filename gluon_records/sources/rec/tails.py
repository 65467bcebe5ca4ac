"""Reading the stored fields of many records, which lie after their images."""

from __future__ import annotations

import numpy as np

from ... import native
from ...base.types import Array
from ...errors import BadRecordError
from ...records.catalog import Catalog
from ...records.framing import FRAME_SIZE
from ...storage.held import HeldStorage
from ...storage.interface import LentFiles
from ..image_files import Heads


def with_tails(catalog: Catalog, rows: Array, heads: Heads) -> Heads:
    """Return the heads of those rows with their encoded fields, and the errors that reading met.

    The fields of a plain image are checked with all its record, when that is read to be decoded.
    Any other image may be read in pieces, so its fields are checked here.
    """
    sizes = heads.ranges["tail_size"].copy()
    sizes[list(heads.errors)] = 0
    starts = heads.ranges["offset"] + heads.ranges["length"] - sizes
    slots = np.flatnonzero((sizes > 0) & heads.is_plain)
    read = _read_together(catalog.storage.lend(), heads.ranges["file"], starts, sizes, slots)
    tails, errors = _completed(catalog, rows, sizes, read)
    return heads._replace(errors={**errors, **heads.errors}, tails=tails)


def tails_without_images(
    catalog: Catalog, rows: Array, refs: Array, sizes: Array
) -> tuple[list[bytes], dict[int, BadRecordError]]:
    """Return the last `sizes` bytes of some records, and the errors. No checksum need be read."""
    files, storage, slots = refs["file"], catalog.storage, np.flatnonzero(sizes)
    starts = refs["offset"] + FRAME_SIZE + refs["length"] - sizes
    frames = _read_together(storage.lend(), files, refs["offset"], 0 * sizes + FRAME_SIZE, slots)
    # Only the frame of a record in one part has the whole length, and no flag.
    lengths = np.frombuffer(b"".join(frames.values()), "<u4")[1::2]
    slots = np.fromiter(frames, np.int64, len(frames))
    slots = slots[lengths == refs["length"][slots]]
    if len(slots) and (storage.is_slow or isinstance(storage, HeldStorage)):
        storage = storage.hold(files[slots], starts[slots], sizes[slots])
    read = _read_together(storage.lend(), files, starts, sizes, slots)
    return _completed(catalog, rows, sizes, read)


def _read_together(
    lent: LentFiles | None, files: Array, starts: Array, sizes: Array, slots: Array
) -> dict[int, bytes]:
    """Return, by slot, those of the ranges that the extension can read."""
    if not len(slots) or not lent:
        return {}
    sizes = sizes[slots].astype(np.int64)
    ends = sizes.cumsum()
    block = np.empty(int(ends[-1]), np.uint8)
    unread = native.core.read_ranges(lent, files[slots], starts[slots], sizes, block)
    places, data = np.delete(np.stack([slots, ends - sizes, ends]), unread, axis=1), block.tobytes()
    return {slot: data[start:end] for slot, start, end in zip(*places.tolist())}


def _completed(
    catalog: Catalog, rows: Array, sizes: Array, read: dict[int, bytes]
) -> tuple[list[bytes], dict[int, BadRecordError]]:
    """Return all the tails, of which Python reads those that are not yet `read`, and the errors."""
    errors = {}
    for slot in np.flatnonzero(sizes).tolist():
        if slot not in read:
            try:
                read[slot] = _read_alone(catalog, rows[slot], int(sizes[slot]))
            except BadRecordError as error:
                errors[slot] = error
    return [read.get(slot, b"") for slot in range(len(rows))], errors


def _read_alone(catalog: Catalog, row: int, size: int) -> bytes:
    payload = catalog.lazy_payload(row, 0)
    size = min(size, payload.size)
    return payload.gather(np.array([payload.size - size]), size).tobytes()
