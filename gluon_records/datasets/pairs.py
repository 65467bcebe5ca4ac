"""Two files joined by key."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..base.shared_memory import SharedArray
from ..base.types import Array
from ..errors import Place, RecordError
from ..records.index import repeated_key
from .cached_batch import CachePart
from .image_batch import ImageBatch
from .pair_names import check_names
from .sources import ImageSource, RecordSource

_CHOOSE = "Pack both sides with the same keys, or say which belong together with pairs=."


def _name(source: ImageSource) -> str:
    files = source.catalog.files
    return files[0].path + (f" (and {len(files) - 1:,} more files)" if len(files) > 1 else "")


def _rows_of(keys: Array, source: ImageSource, asker: str, remedy: str) -> Array:
    """The row of each of `keys`."""
    own = source.keys
    if own.dtype.kind != keys.dtype.kind:
        own, keys = own.astype(str), keys.astype(str)
    order = np.argsort(own, kind="stable")
    first, end = (np.searchsorted(own, keys, side, order) for side in ("left", "right"))
    for faulty, problem, advice in [
        (end == first, "no record", remedy),
        (end > first + 1, "several records", "Pair the files one by one, or pack them as one."),
    ]:
        if faulty.any():
            key, others = keys[faulty.argmax()].item(), int(faulty.sum()) - 1
            more = f" The same goes for {others:,} more." if others else ""
            raise RecordError(
                f"{_name(source)} has {problem} with the key {key!r}, which {asker} has.{more}\n"
                + advice,
                source.catalog.files[0].path,
                key,
            )
    return order[first]


def _columns(pairs: Iterable[Any]) -> list[Array]:
    listed = pairs.tolist() if isinstance(pairs, np.ndarray) else list(pairs)
    for pair in listed:
        keys = pair if isinstance(pair, (tuple, list)) else ()
        if len(keys) != 2 or not all(isinstance(key, (int, np.integer, str)) for key in keys):
            raise ValueError(f"each of pairs must be (image key, target key), not {pair!r:.80}")
    return [np.array([pair[side] for pair in listed]) for side in (0, 1)]


def _rows_by_key(images: ImageSource, targets: ImageSource, chooser: str | None) -> list[Array]:
    """The rows of the two sides, in the images' order."""
    if np.array_equal(images.keys, targets.keys) and repeated_key(images.keys) is None:
        return [np.arange(len(images))] * 2
    if chooser == "targets":
        image_rows = _rows_of(targets.keys, images, _name(targets), _CHOOSE)
        target_rows = np.argsort(image_rows)
        _rows_of(targets.keys, targets, _name(images), _CHOOSE)  # no key may repeat
        return [image_rows[target_rows], target_rows]
    target_rows = _rows_of(images.keys, targets, _name(images), _CHOOSE)
    _rows_of(images.keys if chooser == "images" else targets.keys, images, _name(targets), _CHOOSE)
    return [np.arange(len(images)), target_rows]


class PairSource(RecordSource):
    """Its keys, labels and places are those of the images.

    Without `pairs`, both sides have the same keys, unless the index of one chooses some of them.
    `chooser` is then "images" or "targets".
    """

    def __init__(
        self,
        images: ImageSource,
        targets: ImageSource,
        pairs: Iterable[Any] | None,
        chooser: str | None = None,
    ) -> None:
        super().__init__(images.catalog)
        self.images, self.targets, self.decoding = images, targets, images.decoding
        if pairs is None:
            rows = _rows_by_key(images, targets, chooser)
            check_names(images.catalog, rows[0], targets.catalog, rows[1])
        else:
            remedy = "Each pair is (image key, target key): see the files' .keys."
            sides = zip(_columns(pairs), (images, targets))
            rows = [_rows_of(keys, source, "pairs", remedy) for keys, source in sides]
        self._rows, self._keys = list(map(SharedArray, rows)), SharedArray(images.keys[rows[0]])

    def __len__(self) -> int:
        return len(self.keys)

    def image_sides(self, rows: Array) -> list[tuple[ImageSource, Array]]:
        return [(self.images, self._rows[0].array[rows]), (self.targets, self._rows[1].array[rows])]

    def with_caches(self, parts: list[CachePart]) -> PairSource:
        source = copy.copy(self)
        source.images = self.images.with_caches(parts[:1])
        source.targets = self.targets.with_caches(parts[1:])
        return source

    @property
    def keys(self) -> Array:
        return self._keys.array

    @property
    def labels(self) -> Array:
        return self.images.labels[self._rows[0].array]

    def class_names(self) -> list[str] | None:
        return self.images.class_names()

    def class_numbers(self) -> Array:
        return self.images.class_numbers()[self._rows[0].array]

    def source_paths(self, rows: Array) -> list[str | None] | None:
        return self.images.source_paths(self._rows[0].array[rows])

    @property
    def fingerprints(self) -> list[Any]:
        joining = [zlib.crc32(side.array.view(np.uint8).data) for side in self._rows]
        return [*self.images.fingerprints, *self.targets.fingerprints, *joining]

    def place(self, row: int) -> Place:
        return self.images.place(self._rows[0].array[row])

    def prefetch(self, rows: Array) -> None:
        for source, own_rows in self.image_sides(rows):
            source.prefetch(own_rows)

    def check_unchanged(self) -> None:
        self.images.check_unchanged()
        self.targets.check_unchanged()

    def check_sizes(self, images: ImageBatch, targets: ImageBatch, slot: int) -> None:
        size, target_size = images.sizes[slot].tolist(), targets.sizes[slot].tolist()
        if size != target_size and slot not in images.errors and slot not in targets.errors:
            raise self.targets.place(targets.rows[slot]).error(
                "is {} x {} pixels, but its image, {}, is {} x {}".format(
                    *target_size, self.images.place(images.rows[slot]), *size
                ),
                "Pack the two at one size. If the image has an EXIF rotation, try exif=True.",
            )
