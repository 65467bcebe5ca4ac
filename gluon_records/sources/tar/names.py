"""The keys of samples in shards. They would take much memory, so they are read when asked for."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from ...base.types import Array
from ...errors import Place, RecordError, file_error
from ...storage.interface import Storage, StoredFile
from ...tars.headers import decoded_name, padded, read_entry
from ...tars.index import table_crc
from ...tars.opening import open_shards
from ...tars.table import MemberTable

_MOST_ENTRIES_PASSED = 16


class SamplePlace(Place):
    """Its key is the sample's, or None if the header cannot be read. Its offset is the image's."""

    def __str__(self) -> str:
        return (
            super().__str__().replace(": record ", ": sample ").replace("the record", "the sample")
        )


def place_of(storage: Storage, table: MemberTable, row: int) -> Place:
    """Return a sample's place, for a message."""
    rows = np.array([row])
    file, image = StoredFile(storage, int(table.files_of(rows)[0])), table.images(rows)
    offset, start = int(table.offsets(image)[0]), 0
    if image[0] > table.member_bounds(np.array([table.first_row(file.number)]))[0][0]:
        start = int(table.offsets(image - 1)[0]) + padded(int(table.sizes(image - 1)[0]))
    return SamplePlace(file.path, _key_at(file, start, offset), offset)


def _key_at(file: StoredFile, start: int, offset: int) -> str | None:
    """Return the key of the member at `offset`. An earlier entry begins at `start`."""
    with contextlib.suppress(RecordError, OSError):
        for _ in range(_MOST_ENTRIES_PASSED):
            entry = read_entry(file, start)
            if entry is None or entry.offset > offset:
                break
            if entry.offset == offset:
                folder, slash, name = decoded_name(entry.name).rpartition("/")
                return folder + slash + name.partition(".")[0]
            start = entry.end
    return None


def all_keys(storage: Storage, indexes: Sequence[str | None], table: MemberTable) -> Array:
    """Return every sample's key as a str, from the indexes or by scanning the shards again."""
    keys = np.empty(len(table), object)
    for number, shard in enumerate(open_shards(storage, indexes, with_sums=False, with_keys=True)):
        count, _, crc = table.fingerprints[number]
        if table_crc(shard) != crc:
            raise file_error(shard.path, "has got another index", "Open the dataset again.")
        keys[table.first_row(number) :][:count] = shard.key_list()
    keys.flags.writeable = False
    return keys
