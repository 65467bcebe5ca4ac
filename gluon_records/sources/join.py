"""Two sources of images, joined by key."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..base.shared_memory import SharedArray
from ..base.types import Array
from ..errors import RecordError
from ..records.index import repeated_key
from .image_column import ImageColumn
from .pair_names import check_names
from .rec.source import RecordSource
from .source import Reading, Sizes, Source, StoredValues

_CHOOSE = "Pack both sides with the same keys, or say which belong together with pairs=."


def _name(source: RecordSource) -> str:
    files = source.container.files
    return files[0].path + (f" (and {len(files) - 1:,} more files)" if len(files) > 1 else "")


def _rows_of(keys: Array, source: RecordSource, asker: str, remedy: str) -> Array:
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
                source.container.files[0].path,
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


def _rows_by_key(images: RecordSource, targets: RecordSource, chooser: str | None) -> list[Array]:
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


class Join(Source):
    """Samples of (image, target). Its keys, labels, names and stored fields are the images'.

    Without `pairs`, both sides have the same keys, unless the index of one chooses some of them.
    `chooser` is then "images" or "targets".
    """

    def __init__(
        self,
        images: RecordSource,
        targets: RecordSource,
        pairs: Iterable[Any] | None,
        chooser: str | None = None,
    ) -> None:
        self.images, self.targets = images, targets
        self.fields = images.fields[0], targets.fields[0]
        if pairs is None:
            rows = _rows_by_key(images, targets, chooser)
            check_names(images.container, rows[0], targets.container, rows[1])
        else:
            remedy = "Each pair is (image key, target key): see the files' .keys."
            sides = zip(_columns(pairs), (images, targets))
            rows = [_rows_of(keys, source, "pairs", remedy) for keys, source in sides]
        self._image_rows, self._target_rows = map(SharedArray, rows)
        self._keys = SharedArray(images.keys[rows[0]])

    def __len__(self) -> int:
        return len(self.keys)

    def read(self, rows: Array, reading: Reading) -> list[Any]:
        images, _, *values = self.images.read(self._image_rows.array[rows], reading)
        without_values = reading._replace(stored_fields=())
        targets, _ = self.targets.read(self._target_rows.array[rows], without_values)
        _reject_unequal_sizes(images, targets)
        return [images, targets, *values]

    def stored_field_names(self) -> list[str]:
        return self.images.stored_field_names()

    def has_stored_field(self, name: str) -> bool:
        return self.images.has_stored_field(name)

    def stored_values(self, rows: Array, names: Sequence[str]) -> StoredValues:
        return self.images.stored_values(self._image_rows.array[rows], names)

    def image_sizes(self, rows: Array) -> Sizes:
        return self.images.image_sizes(self._image_rows.array[rows])

    def name(self, row: int) -> str:
        return self.images.name(self._image_rows.array[row])

    @property
    def keys(self) -> Array:
        return self._keys.array

    @property
    def labels(self) -> Array:
        return self.images.labels[self._image_rows.array]

    def class_numbers(self) -> Array:
        return self.images.class_numbers()[self._image_rows.array]

    def class_names(self) -> list[str] | None:
        return self.images.class_names()

    def category_ids(self) -> list[Any] | None:
        return self.images.category_ids()

    def paths(self, rows: Array) -> list[str | None] | None:
        return self.images.paths(self._image_rows.array[rows])

    def stored_rows(self, rows: Array) -> list[tuple[Any, Array]]:
        return [
            (self.images, self._image_rows.array[rows]),
            (self.targets, self._target_rows.array[rows]),
        ]

    def stored_sources(self) -> list[Any]:
        return [self.images, self.targets]

    def with_stored_sources(self, sources: list[Any]) -> Join:
        join = copy.copy(self)
        join.images, join.targets = sources
        return join

    @property
    def fingerprints(self) -> list[Any]:
        sides = self._image_rows, self._target_rows
        joining = [zlib.crc32(side.array.view(np.uint8).data) for side in sides]
        return [*self.images.fingerprints, *self.targets.fingerprints, *joining]


def _reject_unequal_sizes(images: ImageColumn, targets: ImageColumn) -> None:
    for slot in np.flatnonzero((images.sizes != targets.sizes).any(axis=1)).tolist():
        if slot not in images.errors and slot not in targets.errors:
            problem = "is {} x {} pixels, but its image, {}, is {} x {}".format(
                *targets.sizes[slot], images.place(slot), *images.sizes[slot]
            )
            remedy = "Pack the two at one size. If the image has an EXIF rotation, try exif=True."
            targets.reject(slot, targets.place(slot).error(problem, remedy))
