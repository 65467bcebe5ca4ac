"""A column of images that lie in files, as byte ranges."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..base.caching import cached_property
from ..base.types import Array
from ..errors import BadRecordError, Place
from ..images.array_formats import Stored
from ..images.backends.native import NativeImages
from ..images.encoded import Decoding, EncodedImage
from ..images.formats import ImageError
from ..native.structs import PNGS
from ..records.catalog import TooMuchToHold
from ..storage.held import HeldStorage
from ..storage.interface import LentFiles
from .damage_log import DamageLog
from .image_column import ImageColumn
from .image_files import Heads, ImageFiles
from .stored import Container


def _place_of(files: ImageFiles, rows: Array, slot: int) -> Place:
    return files.container.place(rows[slot])


class StoredImages(ImageColumn):
    """A plain JPEG or PNG stays in its file, for the extension to read when it renders it.

    Any other image is read and probed by `open_others`, and then kept.

    Attributes:
        is_plain: For each slot, whether it has a plain image, in a sample that is not bad.
        seek_index: The block of the source's `SeekIndex`, if it has one.
    """

    seek_index: object = None

    def __init__(
        self,
        files: ImageFiles,
        rows: Array,
        heads: Heads,
        decoding: Decoding,
        damage: DamageLog | None = None,
    ) -> None:
        super().__init__(len(rows), decoding, partial(_place_of, files, rows))
        self._files, self._rows, self._ranges, self._damage = files, rows, heads.ranges, damage
        self.errors.update(heads.errors)
        self.sizes[:, 0], self.sizes[:, 1] = heads.ranges["width"], heads.ranges["height"]
        self.kinds[:] = heads.ranges["kind"]
        self._ranges["is_mask"] = decoding.mask
        is_allowed = self.sizes[:, 0] * self.sizes[:, 1] <= decoding.max_pixels
        self.is_plain = heads.is_plain & is_allowed
        self.is_plain[list(self.errors)] = False
        self.stored_bytes = int(heads.lengths.sum())
        self.is_fetched = isinstance(files.container.storage, HeldStorage)

    @property
    def container(self) -> Container:
        """The one that they are read from, which has their bytes if the storage is slow."""
        return self._files.container

    def reject(self, slot: int, error: BadRecordError) -> None:
        super().reject(slot, error)
        self.is_plain[slot] = False

    def open_others(self, heads: Heads, most_held: float) -> None:
        """Find the sizes of the images that are not plain, and keep what that has read."""
        if self.is_plain.all():
            return
        others = [s for s in np.flatnonzero(~self.is_plain).tolist() if s not in self.errors]
        large = set(filter(heads.is_read_in_pieces, others))
        small = np.array([slot for slot in others if slot not in large], np.int64)
        self.held_bytes = int(heads.lengths[small].sum())
        if self.held_bytes > most_held:
            raise TooMuchToHold
        read = dict(zip(small.tolist(), self._files.images(self._rows[small], self._ranges[small])))
        for slot in others:
            self._open(slot, None if slot in large else read.pop(slot))
            if self.held_bytes > most_held:
                raise TooMuchToHold
        self._give_bad_ones_a_size()

    def _open(self, slot: int, read: bytes | BadRecordError | None) -> None:
        """`read` is None for an image that is to be read in pieces."""
        try:
            if isinstance(read, BadRecordError):
                raise read
            stored = self._lazy_image(slot) if read is None else read
            self._keep_open(slot, self._as_image(slot, stored))
        except BadRecordError as error:
            self.errors[slot] = error
        except ImageError as error:
            self.errors[slot] = self.named(slot, error)

    def _lazy_image(self, slot: int) -> Stored:
        its = self._ranges[slot]
        image_start, tail_size = int(its["image_start"]), int(its["tail_size"])
        return self._files.lazy_image(self._rows[slot], image_start, tail_size)

    def _as_image(self, slot: int, stored: bytes | Stored) -> EncodedImage:
        log, container = self._damage, self._files.container
        on_warning = partial(log.note, container, self._rows[slot]) if log else None
        return EncodedImage(stored, self.decoding, on_warning)

    @cached_property
    def _lent(self) -> LentFiles | None:
        return self._files.container.storage.lend()

    @cached_property
    def _all_are_plain(self) -> bool:
        return bool(self.is_plain.all())

    def for_extension(self, slots: slice) -> NativeImages:
        taken = None if self._all_are_plain else self.is_plain[slots]
        return NativeImages(self._lent, self._ranges[slots], taken, None, self.seek_index)

    def encoded(self, slot: int) -> EncodedImage:
        if slot in self.errors or slot in self._opened:
            return super().encoded(slot)
        (data,) = self._files.images(self._rows[slot : slot + 1], self._ranges[slot : slot + 1])
        return self._plain_image(slot, data)

    def all_encoded(self, slots: slice) -> list[EncodedImage]:
        plain = slots.start + np.flatnonzero(self.is_plain[slots])
        read = dict(zip(plain.tolist(), self._files.images(self._rows[plain], self._ranges[plain])))
        return [
            self._plain_image(slot, read[slot]) if slot in read else self.encoded(slot)
            for slot in range(slots.start, slots.stop)
        ]

    def _plain_image(self, slot: int, data: bytes | BadRecordError) -> EncodedImage:
        if isinstance(data, BadRecordError):
            raise data
        image = self._as_image(slot, data)
        if list(image.size) != self.sizes[slot].tolist():
            name = "PNG" if image.kind in PNGS else "JPEG"
            raise ImageError(f"holds a damaged {name}: its header gives two sizes")
        return image
