"""A verification set's images as records in memory, which are read as those of a .rec are."""

from __future__ import annotations

import zlib
from array import array
from typing import Any, BinaryIO

import numpy as np

from ...base.resources import out_of_memory
from ...base.shared_memory import AnonymousFile, SharedArray, starting_a_process
from ...base.types import Array, FilePath
from ...errors import LEAVE_OUT, BadRecordError, NotReplaceable, Place, file_error
from ...storage import open_file
from ...storage.anonymous import AnonymousStorage
from ...storage.deferred import waits_for_a_login
from ..catalog import Catalog
from ..framing import LENGTH_MASK, frame
from ..header import HEADER
from ..index import Index
from .pairs import REMEDY, Pairs, read_pairs
from .unpickler import Refused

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


def _write_records(pairs: Pairs, out: BinaryIO) -> tuple[Array, int]:
    """Where each image lies in `out`, and a checksum of it all.

    An image that the pickle uses many times is written once for each label.
    """
    written: dict[tuple[int, bool], int] = {}
    offsets, size, checksum = array("q"), 0, 0
    for number, (image, same) in enumerate(zip(pairs.images, pairs.same.repeat(2).tolist())):
        offsets.append(written.setdefault((id(image.stored), same), size))
        if offsets[-1] == size:
            payload = HEADER.pack(0, same, 0, 0) + bytes(image)
            if len(payload) > LENGTH_MASK:
                raise Refused(f"has {len(payload):,} bytes as image {number}; the limit is 512 MiB")
            size += out.write(frame(payload))
            checksum = zlib.crc32(payload, checksum)
    return np.frombuffer(offsets, np.int64), zlib.crc32(offsets, checksum)


class PairCatalog(Catalog):
    """Row i is image i, and has the key i. Its label is 1 if its pair shows one person, or else 0.

    The .bin is read once. Any pickle but that for a spawned process reads it again.
    """

    def __init__(self, path: FilePath) -> None:
        file, memory = open_file(path), AnonymousFile.create()
        try:
            pairs = read_pairs(file)
            with open(memory.fd, "wb", 1 << 20, closefd=False) as out:
                offsets, checksum = _write_records(pairs, out)
        except Refused as refusal:
            raise file_error(file.path, str(refusal), REMEDY) from None
        except MemoryError as error:
            remedy = f"Opening it takes twice its {file.size:,} bytes. Free some, or split it."
            raise out_of_memory(error, f"reading {file.path}", remedy) from error
        self._path = file.location
        self.storage = AnonymousStorage(file.path, memory)
        self._firsts = np.array([0, len(offsets)], np.int64)
        self._keys = SharedArray(np.arange(len(offsets), dtype=np.int64))
        self._offsets, self._same = SharedArray(offsets), SharedArray(pairs.same)
        vars(self)["fingerprints"] = [(len(offsets), file.size, checksum)]

    def __reduce_ex__(self, protocol: Any) -> Any:
        if starting_a_process():
            return object.__reduce_ex__(self, protocol)
        return _reopen, (self._path, self.fingerprints)

    @property
    def same(self) -> Array:
        return self._same.array

    @property
    def index(self) -> Index:
        """Of the records in `files[0]`."""
        return self._index(0)

    def place(self, row: int) -> Place:
        return ImagePlace(self.storage.names[0], int(row), 0)

    def source_paths(self, rows: Array) -> None:
        return None

    def prefetch(self, rows: Array) -> None:
        """All is in memory."""

    def prefetch_rest(self, rows: Array, refs: Array) -> None:
        """All is in memory."""


@waits_for_a_login
def _reopen(path: str, fingerprints: list[tuple[int, int, int]]) -> PairCatalog:
    catalog = PairCatalog(path)
    if catalog.fingerprints != fingerprints:
        raise file_error(
            catalog.files[0].path,
            "holds other images or booleans than when the dataset was pickled",
            "Restore the file, or open the dataset afresh.",
        )
    return catalog
