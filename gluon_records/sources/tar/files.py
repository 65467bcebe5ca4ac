"""The images and the other members in some tar shards."""

from __future__ import annotations

import marshal
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...base.caching import UnpickledCache
from ...base.crc import crc32_blocks
from ...base.messages import counted
from ...base.shared_memory import starting_a_process
from ...base.types import Array
from ...errors import BadRecordError, Place, file_error
from ...records.checksums import changed, contradict
from ...records.payload import CheckedPayload, LazyPayload
from ...storage import open_storage
from ...storage.deferred import waits_for_a_login
from ...storage.interface import StoredFile
from ...tars.headers import BLOCK, with_other_sizes
from ...tars.members import LARGEST_DECODED, MemberError, check_size, is_decoded
from ...tars.opening import open_shards, stale_header
from ...tars.table import MemberTable
from ..image_files import Heads
from ..image_table import ImageTable
from ..stored import Ranges
from .names import all_keys, place_of
from .reading import read_together

Errors = dict[int, BadRecordError]


class Recipe(NamedTuple):
    """All that opens the shards. `indexes` has None for each whose index may lie beside it."""

    paths: Sequence[str]
    indexes: Sequence[str | None]
    image: str | None
    checksums: bool


class TarFiles(ImageTable):
    """Row i is sample i of the shards.

    An index may be stale, so whatever is read is compared with it: a member's header, which has
    its name and its size, or its size and its bytes if the shard has checksums.

    With `reads_tails`, a sample's tail holds its decodable members, for a cache to keep.
    A spawned process maps the table. Any other pickle holds the paths, and opens them again.
    """

    _holds_members = False  # whether it is a view that has read its samples whole

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.storage = self._unheld = open_storage(recipe.paths)
        shards = open_shards(self.storage, recipe.indexes, with_sums=recipe.checksums)
        self.table = MemberTable(shards, recipe.image)
        names = set().union(*self.table.other_fields.values())
        self.field_names = [field for field in self.table.fields if field in names]
        self._known = UnpickledCache()

    def __reduce_ex__(self, protocol: Any) -> Any:
        if starting_a_process():
            return super().__reduce_ex__(protocol)
        return reopen, (self._recipe, self.fingerprints, self.digests, self.reads_tails)

    def with_tails(self) -> TarFiles:
        return self._view(reads_tails=True)

    # What the rows are

    def __len__(self) -> int:
        return len(self.table)

    def place(self, row: int) -> Place:
        return place_of(self.storage, self.table, row)

    @property
    def keys(self) -> Array:
        if "keys" not in self._known:
            self._known["keys"] = all_keys(self._unheld, self._recipe.indexes, self.table)
        return self._known["keys"]

    def source_paths(self, rows: Array) -> list[str | None]:
        fields = self.table.fields_of(self.table.images(rows))
        return [f"{key}.{field}" for key, field in zip(self.keys[rows].tolist(), fields)]

    @property
    def fingerprints(self) -> list[tuple[int, int, int]]:
        return self.table.fingerprints

    @property
    def digests(self) -> list[int | None]:
        return self.table.digests if self.table.has_sums.any() else []

    @property
    def identity(self) -> object:
        files = super().identity
        return files and (files, self._recipe.image, self.digests)

    def check_unchanged(self) -> None:
        self.storage.check_all_unchanged()

    # Where they lie

    def _images_at(self, rows: Array) -> Ranges:
        images = self.table.images(rows)
        return self.table.files_of(rows), self.table.offsets(images), self.table.sizes(images)

    def ranges(self, rows: Array) -> Ranges:
        """Each is a whole sample, from its first member's header on, and so is one request."""
        table, (firsts, stops) = self.table, self.table.member_bounds(rows)
        starts = table.offsets(firsts) - BLOCK
        ends = table.offsets(stops - 1) + table.sizes(stops - 1)
        return table.files_of(rows), starts, ends - starts

    def _starts_of_images(self, rows: Array, limit: int) -> Ranges:
        files, offsets, sizes = self._images_at(rows)
        return files, offsets - BLOCK, sizes.clip(0, limit) + BLOCK

    def holding(self, rows: Array, limit: int | None, divisible: bool) -> TarFiles:
        view = super().holding(rows, limit, divisible)
        if view is not self:
            view._holds_members = limit is None
        return view

    # Reading the images

    def heads(self, rows: Array, turning: int | None, is_ahead: bool = False) -> Heads:
        files, images = self.table.files_of(rows), self.table.images(rows)
        has_sum = self.table.has_sums[files]
        self._compare_headers(files[~has_sum], images[~has_sum])
        heads = super().heads(rows, turning)
        heads.ranges["checksum"][has_sum] = self.table.checks(images[has_sum])
        if is_ahead:
            self.storage.prefetch(*self._images_at(rows))
        return heads._replace(tails=self._tails(rows)) if self.reads_tails else heads

    def images(self, rows: Array, ranges: Array) -> Iterator[bytes | BadRecordError]:
        files, images = self.table.files_of(rows), self.table.images(rows)
        for slot, checksum in enumerate(self.table.checks(images).tolist()):
            data = self.image(rows[slot])
            if self.table.has_sums[files[slot]] and zlib.crc32(data) != checksum:
                self._compare_headers(files[[slot]], images[[slot]])  # it may have moved
                yield changed(self.place(rows[slot]))
            else:
                yield data

    def lazy_image(self, row: int, image_start: int, tail_size: int = 0) -> LazyPayload:
        file, offset, size = self._image_at(row)
        if not self.table.has_sums[file]:
            return super().lazy_image(row, image_start, tail_size)
        checksum = self.table.checks(self.table.images(np.array([row]))).item()
        stored, place = StoredFile(self.storage, file), partial(self.place, row)
        return CheckedPayload(stored, [(offset, size)], 0, 0, place, checksum, None)

    # Reading the other members

    def member_bytes(
        self, rows: Array, field: str, tails: list[bytes] | None = None
    ) -> tuple[list[bytes | None], Errors]:
        """Return each row's member of that field, or None if it has none or is bad.

        `tails` are those that `heads` gave for the rows. What they hold is not read again.
        """
        members = self.table.members(rows, field)
        found: list[bytes | None] = [None] * len(rows)
        if tails is not None:
            found = [marshal.loads(tail).get(field) for tail in tails]
            members[[data is not None for data in found]] = -1
        errors = self._too_large(rows, field, members)
        members[list(errors)] = -1
        slots = np.flatnonzero(members >= 0)
        read, bad = self._checked_bytes(rows[slots], members[slots])
        if len(slots) == len(rows):
            return read, bad
        for slot, data in zip(slots.tolist(), read):
            found[slot] = data
        return found, {**errors, **{int(slots[at]): error for at, error in bad.items()}}

    def _too_large(self, rows: Array, field: str, members: Array) -> Errors:
        errors, sizes = {}, self.table.sizes(members) * (members >= 0)
        for slot in np.flatnonzero(sizes > LARGEST_DECODED).tolist():
            try:
                check_size(field, int(sizes[slot]))
            except MemberError as error:
                errors[slot] = self.place(rows[slot]).error(str(error))
        return errors

    def _checked_bytes(self, rows: Array, members: Array) -> tuple[list[bytes | None], Errors]:
        if not len(rows):
            return [], {}
        table, storage = self.table, self.storage
        files, offsets, sizes = table.files_of(rows), table.offsets(members), table.sizes(members)
        if storage.is_slow or (storage.is_remote and not self._holds_members):
            storage = self._unheld.hold(files, offsets - BLOCK, sizes + BLOCK)
        # All the headers, and then all the members. A small one takes no read of its own.
        headers = files, offsets - BLOCK, np.full_like(sizes, BLOCK)
        block = read_together(storage, *np.concatenate([headers, (files, offsets, sizes)], axis=1))
        self._check_headers(files, members, block[: len(rows) * BLOCK])
        data = block[len(rows) * BLOCK :].tobytes()
        ends = sizes.cumsum().tolist()
        read = [data[start:end] for start, end in zip([0, *ends], ends)]
        errors, has_sum = {}, table.has_sums[files]
        if has_sum.any():
            sums = np.fromiter(map(zlib.crc32, read), np.uint32, len(read))
            for slot in np.flatnonzero(has_sum & (sums != table.checks(members))).tolist():
                errors[slot] = changed(self.place(rows[slot]))
        if errors:
            return [None if slot in errors else one for slot, one in enumerate(read)], errors
        return list(read), errors

    def _tails(self, rows: Array) -> list[bytes]:
        """A bad member is left out, for the read that wants it to explain."""
        fields = list(filter(is_decoded, self.field_names))
        columns = [self.member_bytes(rows, field)[0] for field in fields]
        samples = zip(*columns) if fields else [()] * len(rows)
        return [marshal.dumps(dict(zip(fields, sample))) for sample in samples]

    # Comparing with the index

    def _check_headers(self, files: Array, members: Array, block: Array) -> None:
        """Raise unless the members' headers, which `block` has back to back, fit the index."""
        has_sum = self.table.has_sums[files]
        is_stale = (crc32_blocks(block, BLOCK) != self.table.checks(members)) & ~has_sum
        if has_sum.any():
            resized = with_other_sizes(block.reshape(-1, BLOCK), self.table.sizes(members))
            is_stale[resized] |= has_sum[resized]
        if is_stale.any():
            at = is_stale.argmax()
            raise stale_header(self.storage.names[files[at]], int(self.table.offsets(members)[at]))

    def _compare_headers(self, files: Array, members: Array) -> None:
        offsets, sizes = self.table.offsets(members) - BLOCK, np.full_like(members, BLOCK)
        self._check_headers(files, members, read_together(self.storage, files, offsets, sizes))


@waits_for_a_login
def reopen(
    recipe: Recipe,
    fingerprints: list[tuple[int, int, int]],
    digests: Sequence[int | None],
    reads_tails: bool,
) -> TarFiles:
    """What a pickle calls. It raises if the shards hold other samples now."""
    files = TarFiles(recipe)
    for number, (then, now) in enumerate(zip(fingerprints, files.fingerprints)):
        if then != now or contradict(digests[number:][:1], files.digests[number:][:1]):
            raise file_error(
                files.storage.names[number],
                "holds other samples than when the dataset was pickled, when it had "
                f"{counted(then[0], 'sample')} in {then[1]:,} bytes",
                "Restore the shard, or open the dataset afresh.",
            )
    return files.with_tails() if reads_tails else files
