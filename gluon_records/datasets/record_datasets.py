"""The datasets that users open."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from ..base.types import Array, one_of, whole_number
from ..images.encoded import MAX_PIXELS, Decoding
from ..records.catalog import Catalog, Paths
from .dataset import Dataset
from .layouts import LAYOUTS, select_images
from .pipeline import Pipeline
from .sources import ImageSource, RecordSource


class RecordFileDataset(Dataset):
    """Item i is the bytes of the record on line i of the index.

    `filename` is a path, or a list of paths that are read as one dataset. `index` names the .idx
    files where they do not lie beside them; a file without any is scanned. Every process opens
    its own handles, and no position is shared between threads.
    """

    def __init__(self, filename: Paths, *, index: Paths | None = None) -> None:
        self.filename = filename
        self._pipeline = Pipeline(RecordSource(Catalog(filename, index)), self._framework)


class ImageRecordDataset(RecordFileDataset):
    """Item i is (image, label): HWC RGB uint8, and a float32 or a vector of them.

    flag: 1 for RGB, 0 for grey, -1 for the stored depth and channels.
    transform: called as `transform(image, label)`.
    label: "stored", or "class" for the first value as int64.
    layout: "auto" leaves out the bookkeeping records of an InsightFace file, "plain" keeps them,
        and "insightface" insists on them.
    exif: whether to turn images as their EXIF orientation says.
    max_pixels: a larger image is refused before any memory is taken for it.
    """

    def __init__(
        self,
        filename: Paths,
        flag: int = 1,
        transform: Callable[..., Any] | None = None,
        *,
        index: Paths | None = None,
        label: str = "stored",
        layout: str = "auto",
        exif: bool = False,
        max_pixels: int = MAX_PIXELS,
    ) -> None:
        self.filename = filename
        limit = whole_number("max_pixels", max_pixels, 1)
        decoding = Decoding(int(one_of("flag", flag, (1, 0, -1))), bool(exif), limit)
        one_of("label", label, ("stored", "class"))
        catalog = Catalog(
            filename, index, partial(select_images, one_of("layout", layout, LAYOUTS))
        )
        self._pipeline = Pipeline(ImageSource(catalog, decoding, label), self._framework)
        if transform is not None:
            self._pipeline = self._pipeline.then(transform, whole=True)

    @property
    def labels(self) -> Array:
        """Every label, read once and without decoding. Vectors of unequal length are objects."""
        return self._column("labels")
