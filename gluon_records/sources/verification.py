"""The images of a face verification set, which are held in shared memory."""

from __future__ import annotations

from typing import Any, BinaryIO

import numpy as np

from ..base.resources import out_of_memory
from ..base.shared_memory import AnonymousFile, SharedArray, starting_a_process
from ..base.types import Array, FilePath
from ..errors import LEAVE_OUT, BadRecordError, NotReplaceable, Place, file_error
from ..fields.field import Field
from ..fields.images import ImageField
from ..images.encoded import Decoding
from ..records.verification.pairs import REMEDY, Pairs, checksum_of, read_pairs
from ..records.verification.unpickler import Refused
from ..storage import open_file
from ..storage.anonymous import AnonymousStorage
from ..storage.deferred import waits_for_a_login
from .image_files import Heads
from .image_table import LARGEST_IMAGE, ImageTable
from .images import ImageSource
from .stored_images import StoredImages

REPLACE_FILE = (
    "Download the file again, or make it anew. gluon-records verify lists its bad images."
)


class ImagePlace(Place):
    """`key` is the image's number."""

    def __str__(self) -> str:
        return f"{self.path}: image {self.key} (pair {int(self.key or 0) // 2})"

    def error(self, problem: str, remedy: str = LEAVE_OUT) -> BadRecordError:
        remedy = remedy.replace(LEAVE_OUT, REPLACE_FILE)
        message = f"{self} {problem}.\n{REPLACE_FILE if 'on_error' in remedy else remedy}"
        return NotReplaceable(message, self.path, self.key)


def _write_images(pairs: Pairs, out: BinaryIO) -> tuple[Array, Array]:
    """Return each image's offset in `out`, and its size. One that is used often is written once."""
    written: dict[int, tuple[int, int]] = {}
    end = 0
    for number, image in enumerate(pairs.images):
        if id(image.stored) not in written:
            data = bytes(image)
            if len(data) >= LARGEST_IMAGE:
                raise Refused(f"has {len(data):,} bytes as image {number}; the limit is 512 MiB")
            written[id(image.stored)] = end, len(data)
            end += out.write(data)
    out.write(b"\0")  # an empty file could not be mapped
    offsets, sizes = np.array([written[id(one.stored)] for one in pairs.images], np.int64).T
    return offsets.copy(), sizes.copy()


class FaceImages(ImageTable):
    """Rows 2i and 2i + 1 are the images of pair i, and `same[i]` is whether it shows one person.

    The .bin is read once. Any pickle but that for a spawned process reads it again.
    """

    def __init__(self, path: FilePath) -> None:
        file, memory = open_file(path), AnonymousFile.create()
        try:
            pairs = read_pairs(file)
            with open(memory.fd, "wb", 1 << 20, closefd=False) as out:
                offsets, sizes = _write_images(pairs, out)
            self._fingerprint = len(offsets), file.size, checksum_of(pairs)
        except Refused as refusal:
            raise file_error(file.path, str(refusal), REMEDY) from None
        except MemoryError as error:
            remedy = f"Opening it takes twice its {file.size:,} bytes. Free some, or split it."
            raise out_of_memory(error, f"reading {file.path}", remedy) from error
        super().__init__(AnonymousStorage(file.path, memory), 0 * offsets, offsets, sizes)
        self._path, self._same = file.location, SharedArray(pairs.same)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if starting_a_process():
            return object.__reduce_ex__(self, protocol)
        return reopen, (self._path, self.fingerprints)

    @property
    def same(self) -> Array:
        return self._same.array

    @property
    def fingerprints(self) -> list[tuple[int, int, int]]:
        return [self._fingerprint]

    def place(self, row: int) -> Place:
        return ImagePlace(self.storage.names[0], int(row), 0)


@waits_for_a_login
def reopen(path: str, fingerprints: list[tuple[int, int, int]]) -> FaceImages:
    images = FaceImages(path)
    if images.fingerprints != fingerprints:
        raise file_error(
            images.storage.names[0],
            "holds other images or booleans than when the dataset was pickled",
            "Restore the file, or open the dataset afresh.",
        )
    return images


class VerificationSource(ImageSource):
    """Samples of (image, same). `same` is a boolean, so that `distances[same]` selects."""

    container: FaceImages

    def __init__(self, images: FaceImages, decoding: Decoding) -> None:
        super().__init__(images, ImageField(decoding), Field())

    def _labels_of(self, rows: Array, heads: Heads, images: StoredImages) -> Array:
        return self.container.same[rows // 2]

    @property
    def labels(self) -> Array:
        labels = self.container.same.repeat(2)
        labels.flags.writeable = False
        return labels

    def class_numbers(self) -> Array:
        return self.labels.astype(np.int64)
