"""A column of images for a source with a cache. An image that the cache holds is not read."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import native
from ..base.clock import Clock
from ..base.types import Array
from ..errors import BadRecordError
from ..images.backends.native import NativeImages
from ..images.encoded import DecodedImage, Decoding, EncodedImage
from ..images.formats import ImageError
from ..images.renderer import Renderer
from ..native.structs import IMAGE_RANGE, JPEGS, ImageKind
from ..storage.interface import Storage
from .cache import ENTRY, UNIT, ImageCache, padded, runs
from .damage_log import DamageLog
from .image_files import Heads, ImageFiles
from .stored_images import StoredImages

HITS, LOOKUPS = "cache hits", "cache look-ups"  # a `Clock` adds them up, as it does seconds
_REDUCTIONS = np.array([1, 2, 4, 8])
_LEVELS = np.dtype(np.uint8).str.encode()
_PIXEL = slice(0, 1), slice(0, 1)


def keys_a_row(decoding: Decoding) -> int:
    """A JPEG that is decoded at a size which depends on the plan has one more key for each size."""
    return 1 + len(_REDUCTIONS) * decoding.is_reduced


class Found(NamedTuple):
    """What the cache had of some rows, at one moment."""

    cache: ImageCache
    keys: Array
    numbers: Array
    entries: Array
    hits: Array

    def heads(self, of_misses: Heads | None, storage: Storage, *, with_tails: bool) -> Heads:
        """Return the heads of all the rows: those that were read, and those that were kept."""
        hits, entries = self.hits, self.entries
        if of_misses and not hits.any():
            return of_misses
        _check_unchanged(storage, entries["file"][hits])
        ranges, lengths = np.full(len(hits), -1, IMAGE_RANGE), entries["head_size"] * hits
        ranges["length"] = ranges["image_start"] = lengths  # each ends before its image
        ranges["tail_size"] = 0
        ranges["kind"] = int(ImageKind.UNPROBED)
        for name in ("file", "width", "height"):
            ranges[name] = entries[name]
        words = self.cache.heads(self.numbers[hits], entries[hits])
        block = np.append(words, np.zeros(1, words.dtype)).view(np.uint8)  # a parser may look ahead
        kept = Heads(ranges, hits, block, lengths.cumsum() - lengths, {})
        if with_tails:
            kept = _with_tails_apart(kept, entries["tail_size"] * hits)
        return kept.updated(np.flatnonzero(~hits), of_misses) if of_misses else kept


class CachePart(NamedTuple):
    """One source's keys. The two sides of a pair have one cache."""

    cache: ImageCache
    first_key: int
    keys_a_row: int

    def find(self, rows: Array) -> Found:
        keys = self.first_key + rows * self.keys_a_row
        numbers, entries = self.cache.find(keys)
        return Found(self.cache, keys, numbers, entries, entries["ready"] != 0)


def _with_tails_apart(kept: Heads, sizes: Array) -> Heads:
    """Take tails of those sizes from the ends of a cache's heads."""
    ranges = kept.ranges
    ranges["length"] = ranges["image_start"] = ranges["length"] - padded(sizes)
    places = zip((kept.starts + ranges["length"]).tolist(), sizes.tolist())
    return kept._replace(tails=[kept.block[at : at + size].tobytes() for at, size in places])


def _words_to_keep(heads: Heads, slots: Array) -> tuple[Array, Array]:
    """Return the heads of those slots back to back, each with its tail, and the tails' sizes."""
    starts, sizes = heads.starts[slots], heads.ranges["image_start"][slots]
    if heads.tails is None:
        return heads.block.view(np.uint32)[runs(starts // 4, sizes // 4)], np.zeros_like(sizes)
    tails = [heads.tails[slot] for slot in slots.tolist()]
    parts = []
    for start, size, tail in zip(starts.tolist(), sizes.tolist(), tails):
        parts += [heads.block[start : start + size].tobytes(), tail, bytes(-len(tail) % 4)]
    return np.frombuffer(b"".join(parts), np.uint32), np.array(list(map(len, tails)), np.int64)


def _check_unchanged(storage: Storage, files: Array) -> None:
    """As reading would have. A remote file is asked about at the end of each epoch."""
    files = np.unique(files).astype(np.int64)
    if len(files) > 1 and (lent := storage.lend()):
        nothing = np.zeros_like(files)
        files = files[native.core.read_ranges(lent, files, nothing, nothing, np.empty(0, np.uint8))]
    for file in files.tolist():
        storage.check_unchanged(file)


class CachedImages(StoredImages):
    """Only an image that decodes whole and without a warning is kept. Others go the usual way."""

    def __init__(
        self,
        found: Found,
        files: ImageFiles,
        rows: Array,
        heads: Heads,
        decoding: Decoding,
        damage: DamageLog | None,
    ) -> None:
        super().__init__(files, rows, heads, decoding, damage)
        self._found, self._cache, self._keys, self._heads = found, found.cache, found.keys, heads

    def _channels(self) -> Array:
        entries = self._found.entries
        has_levels = (entries["type"] == _LEVELS) & np.isin(entries["channels"], (1, 3))
        kept = entries["channels"] * (has_levels & ~entries["is_array"])
        return np.where(self._found.hits, kept, super()._channels())

    def _reserve(
        self, slots: Array, keys: Array, shapes: Array, sample: Array, *, is_array: bool
    ) -> None:
        """`shapes` are (width, height), and `sample` has the type and the channels."""
        entries = np.zeros(len(slots), ENTRY)
        entries["key"], entries["file"] = keys, self._ranges["file"][slots]
        entries["is_array"] = is_array
        entries["width"], entries["height"], entries["channels"] = *shapes.T, sample.shape[2]
        entries["size"] = shapes.prod(axis=1) * sample.shape[2] * sample.itemsize
        entries["type"] = sample.dtype.str
        words, entries["tail_size"] = _words_to_keep(self._heads, slots)
        entries["head_size"] = self._ranges["image_start"][slots] + padded(entries["tail_size"])
        self._cache.reserve(entries, words)

    def prepare(self, renderer: Renderer | None, clock: Clock) -> None:
        """Makes room for the images that the extension will decode."""
        self._clock = clock
        self._is_native = renderer.native.copy() if renderer else np.zeros(len(self._rows), bool)
        self._is_native[list(self.errors)] = False
        self._reductions = np.ones(len(self._rows), np.int64)
        self._decodes = self._is_native & self.is_plain & ~self._found.hits
        slots = np.flatnonzero(self._decodes)
        if renderer and len(slots):
            if self.decoding.is_reduced:
                jpegs = slots[JPEGS.holds(self.kinds[slots])]
                self._reductions[jpegs] = renderer.reductions[jpegs]
                self._keys = self._keys.copy()
                self._keys[jpegs] += 1 + _REDUCTIONS.searchsorted(self._reductions[jpegs])
            shapes = -(self.sizes[slots] // -self._reductions[slots, None])
            sample = np.empty((0, 0, renderer.channels), np.uint8)
            self._reserve(slots, self._keys[slots], shapes, sample, is_array=False)

    def for_extension(self, slots: slice) -> NativeImages:
        # Batches are planned far ahead, so much may have been filled since.
        numbers, entries = self._cache.find(self._keys[slots])
        hits = (entries["ready"] != 0) & self._is_native[slots] & ~entries["is_array"]
        taken = hits | self._decodes[slots]
        self._clock.add(HITS, int(hits.sum()))
        self._clock.add(LOOKUPS, int(taken.sum()))
        ranges = self._ranges[slots].copy()
        ranges["width"], ranges["height"] = self.sizes[slots].T
        places = np.stack([numbers * UNIT * taken, self._reductions[slots]], axis=1)
        cache = self._cache.memory, places, self._cache
        return NativeImages(self._lent, ranges, taken, cache, self.seek_index)

    def _kept(self, key: int) -> DecodedImage | None:
        (number,), (entry,) = self._cache.find(np.array([key]))
        if not entry["ready"]:
            return None
        self._clock.add(HITS, 1)
        return DecodedImage(self._cache.pixels(number), bool(entry["is_array"]))

    def decodable(self, slot: int) -> EncodedImage | DecodedImage:
        if slot in self.errors:
            raise self.errors[slot]
        if self._decodes[slot]:  # the extension has failed, perhaps only to read it
            image, (entry,) = self.encoded(slot), self._cache.find(self._keys[slot : slot + 1])[1]
            # The extension gives that mark to every PNG that it declines, such as a rare one.
            is_damaged = entry["damaged"] and image.kind in JPEGS
            if is_damaged or entry["ready"] or self._reductions[slot] > 1:
                return image
            return self._keep(slot, int(self._keys[slot]), image)
        self._clock.add(LOOKUPS, 1)
        if kept := self._kept(key := int(self._found.keys[slot])):
            return kept
        image = self.encoded(slot)
        if self.decoding.is_reduced and image.is_upright_jpeg:
            if self._is_native[slot]:
                return image
            if kept := self._kept(key := key + 1):
                return kept
        return self._keep(slot, key, image)

    def _keep(self, slot: int, key: int, image: EncodedImage) -> EncodedImage | DecodedImage:
        keys, shapes = np.array([key]), self.sizes[slot : slot + 1]
        depth = self.decoding.channels if self.decoding.flag >= 0 else 1
        try:
            least = int(shapes.prod()) * (image.decode(_PIXEL).nbytes if image.is_array else depth)
            if not (self._cache.has_room(key, least) or self._cache.find(keys)[0][0]):
                return image
            pixels = image.decode_strictly()
        except (ImageError, BadRecordError):  # the part that is needed may be intact
            return image
        self._reserve(np.array([slot]), keys, shapes, pixels, is_array=image.is_array)
        if number := int(self._cache.find(keys)[0][0]):
            self._cache.fill(number, pixels)
        return DecodedImage(pixels, image.is_array)
