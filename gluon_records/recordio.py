"""A stand-in for `mxnet.recordio` that needs no MXNet and writes the same bytes."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Callable, TypeVar

import numpy as np

from .base.caching import cached_property
from .base.types import Array, FilePath, one_of
from .errors import LEAVE_OUT, Place, RecordError
from .images.codecs import imdecode, imencode
from .images.formats import ImageError
from .records.checks import check_kind
from .records.checksums import changed, matches, required_sums
from .records.fields import size_of_fields, split_fields
from .records.framing import length_is_credible, read_record, wrong_length
from .records.header import IRHeader, pack, unpack
from .records.index import read_index, rebuild
from .records.reader import read_indexed
from .records.stream import PipeReader, is_pipe
from .records.swaps import SwapCheck
from .records.writer import Writer
from .storage import open_file
from .storage.interface import StoredFile
from .storage.urls import Url, checked_access, locate

__all__ = [
    "IRHeader",
    "MXIndexedRecordIO",
    "MXRecordIO",
    "pack",
    "pack_img",
    "unpack",
    "unpack_img",
]

_Self = TypeVar("_Self", bound="MXRecordIO")


class MXRecordIO:
    """Read or write the records of a .rec file in order.

    A forked reader goes on from its parent's position and disturbs nobody. An unpickled one starts
    at the first record. A writer refuses both, and so does the reader of a pipe.

    Args:
        uri: The path of the .rec file or of a named pipe. For reading it may be a URL.
        flag: "r" to read, or "w" to write, which empties the file.
        checksums: With False, the .sum beside the file is not used, so one that is damaged, stale
            or out of reach is no error.
        storage_options: For URLs: what fsspec passes to their file system, such as keys.
        cache_dir: For URLs: a local folder that keeps what was fetched. Processes may share it.
        cache_size: The most bytes that `cache_dir` may hold. By default there is no limit.
    """

    def __init__(
        self,
        uri: FilePath,
        flag: str,
        *,
        checksums: bool = True,
        storage_options: Mapping[str, Any] | None = None,
        cache_dir: FilePath | None = None,
        cache_size: int | None = None,
    ) -> None:
        self._access = checked_access(storage_options, cache_dir, cache_size)
        self.uri, self.flag = locate(uri, self._access), flag
        self._checksums = bool(checksums)
        self.is_open = self.writable = False
        self.open()

    def open(self) -> None:
        """Open the file anew, at its first record. For a writer, that empties the file.

        A `uri`, `idx_path` or `flag` that was assigned takes effect now.
        """
        if self.is_open and self.writable:
            self._handle.check_owner()
        writable = one_of("flag", self.flag, ("r", "w")) == "w"
        self.close()
        self.uri, self.writable = self._located(self.uri), writable
        self._handle: Any = self._open_writer() if self.writable else self._open_reader()
        self._position = 0
        self._locks: dict[int, threading.Lock] = {}
        self.is_open = True

    def _located(self, path: FilePath) -> str:
        return path if isinstance(path, Url) else locate(path, self._access)

    def _open_writer(self) -> Writer:
        return Writer(_local(self.uri))

    def _open_reader(self) -> StoredFile | PipeReader:
        return PipeReader(self.uri) if is_pipe(self.uri) else self._open_file()

    def _open_file(self) -> StoredFile:
        file = open_file(self.uri)
        if file.size:
            check_kind(file, indexed=True)
        self._sums = required_sums(file) if self._checksums else None
        return file

    def close(self) -> None:
        """Close the file. Closing it again does nothing."""
        if self.is_open:
            handle, self._handle, self.is_open = self._handle, None, False
            if not isinstance(handle, StoredFile):
                handle.close()

    def reset(self) -> None:
        """Go back to the first record. For a writer, that empties the file."""
        self.open()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _opened_with(self) -> str:
        return "w" if self.writable else "r"

    def _use(self, flag: str) -> Any:
        if not self.is_open:
            raise ValueError(f"{self.uri} is closed; call open() first")
        if flag != self._opened_with:
            raise ValueError(
                f"{self.uri} was opened with {self._opened_with!r}; this call needs {flag!r}"
            )
        return self._handle

    def write(self, buf: bytes) -> None:
        """Append a record.

        Args:
            buf: Its bytes, of which there must be under 512 MiB.
        """
        self._use("w").write(_as_bytes(buf))

    def read(self) -> bytes | None:
        """Return the next record's bytes, or None after the last."""
        file = self._use("r")
        # One lock for each process: a fork may have copied the parent's while it was held.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if isinstance(file, PipeReader):
                return file.read()
            payload = None
            if self._position != file.size:
                payload, length, end = read_record(file, self._position)
                if not length_is_credible(file, payload, end):
                    raise wrong_length(Place(file.path, None, self._position), length)
                self._check(payload, Place(file.path, None, self._position))
                self._position = end
            file.check_unchanged()
        return payload

    def _check(self, payload: bytes, place: Place) -> None:
        if not matches(self._sums, place.offset, payload):
            raise changed(place)

    def __getstate__(self) -> dict[str, Any]:
        if self.writable or self.flag == "w":
            raise TypeError(
                f"the writer of {self.uri} cannot be pickled or copied: a second one would empty "
                "the file. Send the records to the process that writes, or give each its own file."
            )
        if self.is_open and isinstance(self._handle, PipeReader):
            raise TypeError(
                f"the reader of the pipe {self.uri} cannot be pickled or copied: a second one "
                "would take its bytes. Read it in one process, and hand the records on."
            )
        reloaded = ("_handle", "_locks", "_index", "_sums", "_swaps", "idx", "keys")
        return {name: value for name, value in self.__dict__.items() if name not in reloaded}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, is_open=False)
        if state["is_open"]:
            self.open()


class MXIndexedRecordIO(MXRecordIO):
    """Read or write records by key. Any threads and processes may call `read_idx` at once.

    Args:
        idx_path: The path of the .idx file, which lists each key and its record's offset.
        uri: The path of the .rec file. For reading, either may be a URL.
        flag: "r" to read, or "w" to write, which empties both files.
        key_type: Converts each key, such as `int` or `str`.
        checksums: With False, the .sum beside the file is not used, so one that is damaged, stale
            or out of reach is no error.
        storage_options: For URLs: what fsspec passes to their file system, such as keys.
        cache_dir: For URLs: a local folder that keeps what was fetched. Processes may share it.
        cache_size: The most bytes that `cache_dir` may hold. By default there is no limit.
    """

    def __init__(
        self,
        idx_path: FilePath,
        uri: FilePath,
        flag: str,
        key_type: Callable[[Any], Any] = int,
        *,
        checksums: bool = True,
        storage_options: Mapping[str, Any] | None = None,
        cache_dir: FilePath | None = None,
        cache_size: int | None = None,
    ) -> None:
        access = checked_access(storage_options, cache_dir, cache_size)
        self.idx_path = locate(idx_path, access)
        self.key_type = key_type
        super().__init__(uri, flag, checksums=checksums, **access._asdict())

    def _open_writer(self) -> Writer:
        self.keys, self.idx, self.idx_path = [], {}, self._located(self.idx_path)
        return Writer(_local(self.uri), _local(self.idx_path))

    def _open_reader(self) -> StoredFile:
        file, self.idx_path = self._open_file(), self._located(self.idx_path)
        index = read_index(self.idx_path, self.uri, text_keys=self.key_type is not int)
        self._index = index.without_appended(file)
        if self.key_type is int and self._index.keys.dtype.kind == "U":
            for key in self._index.keys.tolist():
                if not key.lstrip("+-").isdecimal():
                    raise RecordError(
                        f"{self.idx_path} has the key {key!r}, which is no integer.\n"
                        f"Pass key_type=str, or {rebuild(self.uri)}",
                        str(self.idx_path),
                        key,
                    )
        self._swaps = SwapCheck(file, self._index)
        self.__dict__.pop("keys", None)
        self.__dict__.pop("idx", None)
        return file

    # Both are made on first use, because they cost many times what the flat index does.
    @cached_property
    def keys(self) -> list[Any]:
        """The keys in the index's order. The list is the caller's to shuffle."""
        return list(map(self.key_type, self._index.keys.tolist()))

    @cached_property
    def idx(self) -> dict[Any, int]:
        """The byte offset of each key."""
        return dict(
            zip(map(self.key_type, self._index.keys.tolist()), self._index.offsets.tolist())
        )

    def _offset(self, key: Any) -> int:
        if key not in self.idx:
            raise KeyError(f"{self.idx_path} has no key {key!r}; see .keys for those it has")
        if self.idx[key] < 0:
            raise RecordError(
                f"{self.idx_path} puts record {key!r} at byte {self.idx[key]}, which is "
                f"impossible.\nCorrect the line, or {rebuild(self.uri)}",
                str(self.uri),
                key,
                self.idx[key],
            )
        return self.idx[key]

    def seek(self, idx: Any) -> None:
        """Make `read` go on at a record.

        Args:
            idx: The record's key.
        """
        self._use("r")
        self._position = self._offset(idx)

    def tell(self) -> int:
        """Return the byte offset of the next record to be read or written."""
        handle = self._use(self._opened_with)
        return handle.position if self.writable else self._position

    def read_idx(self, idx: Any) -> bytes:
        """Return a record's bytes. `read` then goes on after that record.

        Args:
            idx: The record's key. One that the index lacks raises `KeyError`.
        """
        file, offset = self._use("r"), self._offset(idx)
        payload, _, self._position = read_indexed(file, self._index.offsets, offset, idx)
        self._check(payload, Place(file.path, idx, offset))
        if self._swaps.applies and int.from_bytes(payload[8:16], "little") != idx:  # its header id
            self._swaps.check(int(idx))
        return payload

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Append a record, and list it in the index.

        Args:
            idx: The record's key, which no other record of the file may have.
            buf: Its bytes, of which there must be under 512 MiB.
        """
        key = self.key_type(idx)
        self.idx[key] = self._use("w").write(_as_bytes(buf), key)
        self.keys.append(key)


def _local(path: str) -> str:
    if isinstance(path, Url):
        raise ValueError(f"{path} is a URL, which can only be read. Write a file, and upload it.")
    return path


def _as_bytes(buf: Any) -> bytes:
    if isinstance(buf, str):
        raise TypeError("a record is bytes, not str; pass text.encode()")
    return buf if isinstance(buf, bytes) else memoryview(buf).tobytes()


def _survives_8_bits(image: Array) -> bool:
    """Whether it is the same picture once it is rounded and clipped to 0..255."""
    if image.dtype.kind != "f":
        return bool(image.min() >= 0 and image.max() <= 255)
    is_fractions = np.abs(image).max() <= 1 and (image != np.rint(image)).any()
    # A cubic filter overshoots in a few pixels.
    clipped_off = np.abs(image - image.clip(0, 255)).mean(dtype=np.float64)
    return bool(clipped_off < 1 and not is_fractions)


def pack_img(header: Sequence[Any], img: Array, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """Return a record made of a header and an encoded image.

    As in MXNet, floats from 0 to 255 are rounded if `img_fmt` has only 8 bits. An image that would
    lose more than that is refused.

    Args:
        header: An `IRHeader`, or (flag, label, id, id2).
        img: A grey or BGR image, of (height, width) or (height, width, channels).
        quality: The quality of a JPEG, up to 100, or the compression level of a PNG, up to 9.
        img_fmt: The extension of a format that OpenCV writes, such as ".jpg" or ".png".
    """
    encoded = imencode(img, img_fmt, quality)
    is_deep = isinstance(img, np.ndarray) and img.dtype != np.uint8
    at_risk = is_deep and not _survives_8_bits(img)
    if at_risk and imdecode(np.frombuffer(encoded, np.uint8), -1).dtype == np.uint8:
        raise ValueError(
            f"{img_fmt} holds the levels 0 to 255, and would lose the values of this {img.dtype} "
            f"image, which run from {img.min():g} to {img.max():g}. Scale or clip it to uint8, or "
            "keep them with img_fmt='.png' for uint16, or '.tiff' for int16 and float32."
        )
    has_alpha = isinstance(img, np.ndarray) and img.shape[2:] == (4,) and not is_deep
    is_translucent = has_alpha and img[..., 3].min() < 255
    if is_translucent and imdecode(np.frombuffer(encoded, np.uint8), -1).shape[2:] != (4,):
        raise ValueError(
            f"{img_fmt} would lose this image's fourth channel. Keep it with img_fmt='.png', or "
            "drop it with img[..., :3]."
        )
    flag, label, first_id, second_id = header
    if size_of_fields(int(second_id)):  # the header of another record, whose fields are not here
        second_id = 0
    return pack((flag, label, first_id, second_id), encoded)


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, Array]:
    """Split a record into its `IRHeader` and its decoded image, whose colours are BGR.

    Args:
        s: A record that `pack_img` made.
        iscolor: A flag of `cv2.imdecode`: 1 for colour, 0 for grey, or -1 for what is stored.
    """
    header, data = unpack(s)
    encoded, _ = split_fields(data, header.id2)
    try:
        return header, imdecode(np.frombuffer(encoded, np.uint8), iscolor)
    except ImageError as error:
        raise RecordError(f"The record with id {header.id} {error}.\n{LEAVE_OUT}") from None
