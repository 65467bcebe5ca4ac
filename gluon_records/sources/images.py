"""The base of the sources of an image and its label."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.caching import cached_property
from ..base.types import Array
from ..fields.field import Field
from ..fields.images import ImageField
from .cached_images import CachedImages, CachePart
from .damage_log import DamageLog
from .dark_images import check_not_all_dark
from .image_files import Heads, ImageFiles
from .seek_index import SeekIndex
from .sizes import sizes_of
from .source import Reading, Sizes, StoredValues
from .stored import StoredSource
from .stored_images import StoredImages

_ARRAY_HEAD = 1 << 13  # what is fetched at first of an image that is read in pieces


class _Typical(NamedTuple):
    """What a sample of the images is like."""

    is_read_whole: bool
    has_jpegs: bool


class ImageSource(StoredSource):
    """A subclass says where the images lie, with `files`, and defines `_labels_of`.

    One with stored fields also defines `stored_field_names` and `stored_values`.
    """

    kind = "the dataset"  # for messages
    cached: CachePart | None = None
    _is_depth_checked = False

    def __init__(self, files: ImageFiles, image: ImageField, label: Field) -> None:
        self.files, self.container = files, files.container
        self.fields = image, label
        self.decoding = image.decoding
        self._damage = None if self.decoding.strict else DamageLog(len(self))
        self._seek_index = SeekIndex(sum(self.container.storage.sizes), len(self))

    def _labels_of(self, rows: Array, heads: Heads, images: StoredImages) -> Any:
        """Return the column of the labels. A bad one makes `images` reject its slot."""
        raise NotImplementedError

    def _values_of(
        self, rows: Array, heads: Heads, images: StoredImages, names: Sequence[str]
    ) -> StoredValues:
        """Return the stored fields for a batch. A subclass may have a quicker way, from `heads`."""
        return self.stored_values(rows, names)

    def read(self, rows: Array, reading: Reading) -> list[Any]:
        self._check_depth()
        images, heads = self._find(rows, reading)
        columns = [images, self._labels_of(rows, heads, images)]
        if reading.stored_fields:
            values = self._values_of(rows, heads, images, reading.stored_fields)
            for slot, error in values.errors.items():
                images.reject(slot, error)
            columns += values.columns
        images.open_others(heads, reading.most_held)
        return columns

    def image_sizes(self, rows: Array) -> Sizes:
        return sizes_of(self.files, rows, self.decoding)

    def _find(self, rows: Array, reading: Reading) -> tuple[StoredImages, Heads]:
        """Read the heads of those rows, unless the cache has them."""
        found = self.cached.find(rows) if self.cached else None
        missing = rows[~found.hits] if found else rows
        files, heads = self.files, None
        if len(missing):
            is_read_whole = self._typical.is_read_whole
            limit = None if is_read_whole else _ARRAY_HEAD
            files = files.holding(missing, limit, divisible=reading.most_held < math.inf)
            is_ahead = reading.is_ahead and is_read_whole and files is self.files
            heads = files.heads(missing, self.decoding.native_turning, is_ahead=is_ahead)
        images: StoredImages
        if found:
            heads = found.heads(heads, self.container.storage, with_tails=files.reads_tails)
            images = CachedImages(found, files, rows, heads, self.decoding, self._damage)
        else:
            assert heads
            images = StoredImages(files, rows, heads, self.decoding, self._damage)
        images.seek_index = self._seek_index.block
        return images, heads

    @cached_property
    def _typical(self) -> _Typical:
        heads = self.files.sampled_heads()
        slots = range(len(heads.ranges))
        return _Typical(
            is_read_whole=not any(map(heads.is_read_in_pieces, slots)),
            has_jpegs=any(heads.signature(slot).startswith(b"\xff\xd8") for slot in slots),
        )

    def _check_depth(self) -> None:
        """Once, before the first image is decoded."""
        if self.decoding.flag_is_default and not self._is_depth_checked:
            if not self._typical.has_jpegs:
                check_not_all_dark(self.files, self.decoding, self.kind)
            self._is_depth_checked = True

    def rows_to_fetch(self, rows: Array) -> Array:
        if not self._typical.is_read_whole:
            return np.empty(0, np.int64)
        return rows[~self.cached.find(rows).hits] if self.cached else rows

    @property
    def cache_identity(self) -> object:
        """What decides the content of a cache's entries, besides the files."""
        return self.decoding._replace(flag_is_default=False)

    def with_cache(self, part: CachePart) -> ImageSource:
        """Return a copy that keeps its decoded images there."""
        if len(self):  # now, or each new worker would read for it
            vars(self)["_typical"] = self._typical
        source = copy.copy(self)
        source.cached = part
        return source
