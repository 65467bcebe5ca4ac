"""The samples of one tar, and which member of each is its image."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..base.types import Array
from ..errors import RecordError
from .headers import BLOCK, decoded_name
from .members import image_rank, is_decoded

MOST_FIELDS = 255
_NO_IMAGE = 1 << 14  # above every rank


class Member(NamedTuple):
    """`size` bytes at `offset` of the tar."""

    field: str
    offset: int
    size: int


class Sample(NamedTuple):
    """`others` are its members besides the image, in the tar's order."""

    key: str
    image: Member
    others: list[Member]


class Shard(NamedTuple):
    """A table of a tar's members. Those of one sample are neighbours.

    Attributes:
        path: The tar's name, for messages.
        size: The tar's bytes.
        fields: The fields that occur in it.
        counts: For each sample, how many members it has.
        field_numbers: For each member, its place in `fields`.
        blocks: For each member, the block of the tar at which its bytes begin.
        sizes: For each member, its bytes.
        header_sums: For each member, the CRC-32 of the block before it.
        sums: For each member, the CRC-32 of its bytes; or None if they were not taken.
        keys: The samples' keys, each with a NUL after it; or None if they were not read.
    """

    path: str
    size: int
    fields: list[str]
    counts: Array
    field_numbers: Array
    blocks: Array
    sizes: Array
    header_sums: Array
    sums: Array | None
    keys: bytes | None

    @property
    def offsets(self) -> Array:
        return self.blocks.astype(np.int64) * BLOCK

    @property
    def firsts(self) -> Array:
        """For each sample, the number of its first member."""
        return self.counts.cumsum(dtype=np.int64) - self.counts

    def key_list(self) -> list[str]:
        assert self.keys is not None
        return decoded_name(self.keys).split("\0")[:-1]

    def samples(self, image: str | None = None) -> Iterator[Sample]:
        """Yield each sample. Raises as `images` does."""
        fields = (self.fields[number] for number in self.field_numbers.tolist())
        members = list(map(Member, fields, self.offsets.tolist(), self.sizes.tolist()))
        columns = self.firsts.tolist(), self.counts.tolist(), self.images(image).tolist()
        for key, first, count, its_image in zip(self.key_list(), *columns):
            others = members[first:its_image] + members[its_image + 1 : first + count]
            yield Sample(key, members[its_image], others)

    def images(self, image: str | None = None) -> Array:
        """Return the number of each sample's image, or raise `RecordError` if one has none.

        `image` names its field. By default it is the member with the lowest `image_rank`.
        """
        if not len(self.counts):
            return np.empty(0, np.int64)
        ranks = self._field_ranks(image)[self.field_numbers]
        firsts = self.firsts
        lowest = np.minimum.reduceat(ranks, firsts)
        if lowest.max() == _NO_IMAGE:
            raise self._without_image(int(lowest.argmax()), image)
        is_image = ranks == lowest.repeat(self.counts)
        images = np.flatnonzero(is_image)
        if len(images) > len(firsts):
            raise self._ambiguous(int(np.add.reduceat(is_image.astype(int), firsts).argmax()))
        if lowest.min() < lowest.max():
            # What other samples have beside their images, such as a mask, stands in for none.
            is_stand_in = np.isin(self.field_numbers[images], self.field_numbers[~is_image])
            if is_stand_in.any():
                raise self._without_image(int(is_stand_in.argmax()), image)
        return images

    def check_has_images(self) -> None:
        """Raise `RecordError` for a sample that has no image, whatever field is named for it."""
        in_all_samples = np.bincount(self.field_numbers) == len(self.counts)
        shared = [self.fields[number] for number in np.flatnonzero(in_all_samples).tolist()]
        if all(map(is_decoded, shared)):
            self.images()

    def _field_ranks(self, image: str | None) -> Array:
        if image is not None:
            return np.array([0 if one == image else _NO_IMAGE for one in self.fields], np.int16)
        ranks = map(image_rank, self.fields)
        return np.array([_NO_IMAGE if rank is None else rank for rank in ranks], np.int16)

    def _sample_error(self, sample: int, problem: str, remedy: str) -> RecordError:
        first = int(self.firsts[sample])
        numbers = self.field_numbers[first : first + int(self.counts[sample])]
        members = ", ".join(f".{self.fields[number]}" for number in numbers.tolist())
        key = sample if self.keys is None else self.key_list()[sample]
        offset = int(self.blocks[first]) * BLOCK
        where = f"{self.path}: sample {key!r} (byte {offset:,})"
        return RecordError(f"{where} {problem} {members}.\n{remedy}", self.path, key, offset)

    def _without_image(self, sample: int, image: str | None) -> RecordError:
        return self._sample_error(
            sample,
            "has no image, only" if image is None else f"has no .{image}, only",
            "Write the shard again, with an image in each sample, and each sample's members next "
            "to each other, as tar --sort=name puts them. If the images have an unusual ending, "
            "name it with image=.",
        )

    def _ambiguous(self, sample: int) -> RecordError:
        return self._sample_error(
            sample,
            "has several images among",
            "Name the one to decode with ImageTarDataset's image=, such as image='left.jpg'.",
        )
