"""The members of many shards in one table, which is small enough for millions of samples."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from ..base.shared_memory import SharedArray
from ..base.types import Array
from ..errors import file_error
from .headers import BLOCK
from .index import table_crc
from .scan import too_many_fields
from .shard import MOST_FIELDS, Shard

MOST_MEMBERS = 2**32 - 1


class _GrowingColumn:
    """It grows in place, so that joining the shards never takes twice the memory."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._data = dtype, bytearray()

    def add(self, values: Array) -> None:
        self._data += np.ascontiguousarray(values, self._dtype).data

    def finished(self) -> SharedArray:
        return SharedArray(np.frombuffer(self._data, self._dtype))


class MemberTable:
    """Samples are *rows*, and rows and members are numbered through all the shards.

    It takes 5 bytes for a sample and 13 for each member. `image` is as for `Shard.images`.

    Attributes:
        fields: All the fields that occur, in the order of their first members.
        other_fields: For each shard with samples, the fields of its members that are no images.
        has_sums: For each shard, whether `checks` gives the CRC-32 of its members' bytes. If not,
            it gives that of their headers.
        fingerprints: For each shard, its samples, its bytes and its `table_crc`.
        digests: For each shard, a number for its checksums, or None.
    """

    def __init__(self, shards: Iterable[Shard], image: str | None) -> None:
        self.fields: list[str] = []
        self.other_fields: dict[int, tuple[str, ...]] = {}
        self.fingerprints: list[tuple[int, int, int]] = []
        self.digests: list[int | None] = []
        firsts, blocks, sizes, checks = (_GrowingColumn(np.uint32) for _ in range(4))
        image_places, field_numbers = _GrowingColumn(np.uint8), _GrowingColumn(np.uint8)
        members = 0
        for shard in shards:
            if members + len(shard.sizes) > MOST_MEMBERS:
                problem = f"brings the shards' members to more than {MOST_MEMBERS:,}"
                raise file_error(shard.path, problem, "Open fewer shards as one dataset.")
            its_firsts, images = shard.firsts, shard.images(image)
            firsts.add(members + its_firsts)
            image_places.add(images - its_firsts)
            field_numbers.add(self._numbers_for(shard)[shard.field_numbers])
            blocks.add(shard.blocks)
            sizes.add(shard.sizes)
            checks.add(shard.header_sums if shard.sums is None else shard.sums)
            members += len(shard.sizes)
            self._describe(shard, images)
        firsts.add(np.array([members]))
        self._firsts, self._image_places = firsts.finished(), image_places.finished()
        self._field_numbers, self._checks = field_numbers.finished(), checks.finished()
        self._blocks, self._sizes = blocks.finished(), sizes.finished()
        self._first_rows = np.cumsum([0, *(one[0] for one in self.fingerprints)], dtype=np.int64)
        self.has_sums = np.array([digest is not None for digest in self.digests], bool)

    def _numbers_for(self, shard: Shard) -> Array:
        """Return this table's number for each of the shard's fields."""
        self.fields += [field for field in shard.fields if field not in self.fields]
        if len(self.fields) > MOST_FIELDS:
            raise too_many_fields(shard.path, self.fields[-1])
        return np.array(list(map(self.fields.index, shard.fields)), np.uint8)

    def _describe(self, shard: Shard, images: Array) -> None:
        if len(images):
            counts = np.bincount(np.delete(shard.field_numbers, images))
            others = tuple(shard.fields[number] for number in np.flatnonzero(counts).tolist())
            self.other_fields[len(self.fingerprints)] = others
        self.fingerprints.append((len(images), shard.size, table_crc(shard)))
        self.digests.append(None if shard.sums is None else zlib.crc32(shard.sums.data))

    def __len__(self) -> int:
        return int(self._first_rows[-1])

    def files_of(self, rows: Array) -> Array:
        return self._first_rows[1:].searchsorted(rows, "right").astype(np.int64, copy=False)

    def first_row(self, file: int) -> int:
        return int(self._first_rows[file])

    def member_bounds(self, rows: Array) -> tuple[Array, Array]:
        """Return the first member of each row, and the one after its last."""
        firsts = self._firsts.array
        return firsts[rows].astype(np.int64), firsts[rows + 1].astype(np.int64)

    def images(self, rows: Array) -> Array:
        """Return the member that is each row's image."""
        return self._firsts.array[rows].astype(np.int64) + self._image_places.array[rows]

    def members(self, rows: Array, field: str) -> Array:
        """Return each row's member of that field, or -1 if it has none besides its image."""
        found = np.full(len(rows), -1, np.int64)
        if field not in self.fields:
            return found
        number, (firsts, stops) = self.fields.index(field), self.member_bounds(rows)
        for place in range(int((stops - firsts).max(initial=0))):
            members = np.minimum(firsts + place, stops - 1)
            np.copyto(found, members, where=self._field_numbers.array[members] == number)
        found[found == self.images(rows)] = -1
        return found

    def fields_of(self, members: Array) -> list[str]:
        return [self.fields[number] for number in self._field_numbers.array[members].tolist()]

    def offsets(self, members: Array) -> Array:
        return self._blocks.array[members].astype(np.int64) * BLOCK

    def sizes(self, members: Array) -> Array:
        return self._sizes.array[members].astype(np.int64)

    def checks(self, members: Array) -> Array:
        return self._checks.array[members]
