"""The stand-in for `gluoncv.data.RecordFileDetection`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..base.types import Array, FilePath
from ..datasets.record_datasets import image_catalog, image_decoding
from ..engine.pipeline import Pipeline
from ..fields.boxes import Boxes
from ..fields.images import ImageField
from ..images.encoded import MAX_PIXELS
from ..records.catalog import Paths
from ..sources.rec.headers import Headers
from ..sources.rec.label_kinds import BoxesKind
from ..sources.rec.source import RecordSource
from ..storage.urls import checked_access
from .datasets import ImageRecordDataset

_LAYOUT = (
    "RecordFileDetection reads [A, B, A - 2 extras, then B values for each object: class, xmin, "
    "ymin, xmax, ymax, extras]. Corners are fractions of the image, or pixels with "
    "coord_normalized=False. Mend the label, or pack the file with --boxes."
)


class GluonCVBoxes(BoxesKind):
    """Keeps the rows of a negative class, since GluonCV's code needs a row for every image."""

    def __init__(self, are_fractions: bool) -> None:
        self._are_fractions = are_fractions

    def parse(self, headers: Headers, tails: list[bytes] | None) -> Boxes:
        return headers.boxes(_LAYOUT, keeps_filler=True, are_fractions=self._are_fractions)

    def completed(self, labels: Boxes, sizes: Array, keys: Array) -> Boxes:
        return super().completed(labels, sizes, keys) if self._are_fractions else labels


class RecordFileDetection(ImageRecordDataset):
    """Item i is an NDArray image and rows of (xmin, ymin, xmax, ymax, class, extras), in pixels.

    GluonCV's default transforms for SSD, YOLO3 and Faster R-CNN are fused into decoding, if they
    are given to `transform`.

    Args:
        filename: The path or URL of a .rec file, or a list of them that are read as one dataset.
        coord_normalized: Whether the stored corners are fractions of the image, and not pixels.
        index, exif, decode, max_pixels, strict, checksums: As for `ImageRecordDataset`.
        storage_options, cache_dir, cache_size: Likewise.
    """

    def __init__(
        self,
        filename: Paths,
        coord_normalized: bool = True,
        *,
        index: Paths | None = None,
        exif: bool | None = None,
        decode: str = "exact",
        max_pixels: int = MAX_PIXELS,
        strict: bool = True,
        checksums: bool = True,
        storage_options: Mapping[str, Any] | None = None,
        cache_dir: FilePath | None = None,
        cache_size: int | None = None,
    ) -> None:
        self.filename = filename
        decoding = image_decoding(self._framework, None, exif, max_pixels, strict, decode)
        access = checked_access(storage_options, cache_dir, cache_size)
        catalog = image_catalog(filename, access, index, checksums=checksums)
        boxes = GluonCVBoxes(bool(coord_normalized))
        source = RecordSource(catalog, ImageField(decoding), boxes, classes=None)
        self._pipeline = Pipeline.of(source, self._framework)
