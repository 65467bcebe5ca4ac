"""Image files, each with its class."""

from __future__ import annotations

import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.caching import cached_property
from ..base.shared_memory import SharedArray, starting_a_process
from ..base.types import Array
from ..errors import LEAVE_OUT, BadRecordError, Place, RecordError, file_error
from ..fields.field import Field
from ..fields.images import ImageField
from ..images.encoded import Decoding
from ..storage.local import LocalStorage
from .image_files import Heads
from .image_table import ImageTable
from .images import ImageSource
from .stored_images import StoredImages

_REPLACE = "Replace or remove the file, or let the DataLoader replace it with on_error='skip'."


class _FilePlace(Place):
    def __str__(self) -> str:
        return self.path

    def error(self, problem: str, remedy: str = LEAVE_OUT) -> BadRecordError:
        return super().error(problem, remedy.replace(LEAVE_OUT, _REPLACE))


class FolderFiles(ImageTable):
    """Row i is the whole of file i, and has the class `classes[i]`."""

    def __init__(self, paths: Sequence[str], classes: Array) -> None:
        try:
            storage = LocalStorage(paths)
        except RecordError as error:
            problem = "is named like an image, but is not a regular file"
            raise file_error(str(error.path), problem, "Rename or remove it.") from None
        numbers = np.arange(len(paths), dtype=np.int64)
        super().__init__(storage, numbers, 0 * numbers, np.array(storage.sizes, np.int64))
        self.classes = SharedArray(classes)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Any pickle but that for a spawned process looks at the files again."""
        if starting_a_process():
            return object.__reduce_ex__(self, protocol)
        return FolderFiles, (self.storage.names, self.classes.array)

    @cached_property
    def fingerprints(self) -> list[tuple[int, int, int]]:
        names = "/".join(map(os.path.basename, self.storage.names))
        checksum = zlib.crc32(self.classes.array.data, zlib.crc32(os.fsencode(names)))
        return [(len(self), sum(self.storage.sizes), checksum)]

    def place(self, row: int) -> Place:
        return _FilePlace(self.storage.names[row], int(row), 0)

    def source_paths(self, rows: Array) -> list[str | None] | None:
        return [self.storage.names[row] for row in rows.tolist()]


class FolderSource(ImageSource):
    """Samples of (image, class)."""

    kind = "an ImageFolderDataset"

    def __init__(
        self, files: FolderFiles, decoding: Decoding, class_names: list[str] | None = None
    ) -> None:
        super().__init__(files, ImageField(decoding), Field())
        self._classes, self._class_names = files.classes, class_names

    def _labels_of(self, rows: Array, heads: Heads, images: StoredImages) -> Array:
        return self.labels[rows]

    @property
    def labels(self) -> Array:
        return self._classes.array

    def class_numbers(self) -> Array:
        return self.labels

    def class_names(self) -> list[str] | None:
        return self._class_names
