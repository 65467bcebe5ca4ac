"""Reading tars and zips so that none takes more memory or time than the sizes that it states.

By themselves, zipfile and tarfile decompress whatever a file holds, however small it says it is.
"""

from __future__ import annotations

import bz2
import copy
import gzip
import io
import lzma
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

DAMAGE = tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError
_CHUNK = 1 << 16
_LARGEST_HEADER = 1 << 20  # of a tar's member, with its long name, attributes and map of holes
_LONGEST_NAME = 4096
_LARGEST_PADDING = 64 << 20
_XZ_MEMORY = 512 << 20  # xz -9 needs 65 MiB
_SMALLEST_DICTIONARY = 4096
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_ENDLESS_NUMBER = b"0" * 300


class BeyondLimits(Exception):
    """The message completes a sentence that starts with the archive's name."""


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """The stream for `read_member`: still compressed, unless zipfile bounds that method."""
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return archive.open(member)
    if member.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        raise NotImplementedError("That compression method is not supported")
    raw = copy.copy(member)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
    del raw.CRC  # which is that of the decompressed bytes
    return archive.open(raw)


def _lzma_decompressor(stream: IO[bytes], size: int) -> lzma.LZMADecompressor:
    """Reads the settings that a zip puts first. No dictionary need exceed the member's `size`."""
    settings = stream.read(9)
    if len(settings) < 9:
        raise EOFError("it is cut short")
    bits, dictionary = struct.unpack("<4xBI", settings)
    options = {"id": lzma.FILTER_LZMA1, "lc": bits % 9, "lp": bits // 9 % 5, "pb": bits // 45}
    options["dict_size"] = max(min(dictionary, size), _SMALLEST_DICTIONARY)
    return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[options])


def read_member(stream: IO[bytes], member: zipfile.ZipInfo) -> bytes:
    """The member's bytes, up to its stated size, and checked against its checksum."""
    size = member.file_size
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return stream.read(size + 1)
    is_bzip2 = member.compress_type == zipfile.ZIP_BZIP2
    decompressor = bz2.BZ2Decompressor() if is_bzip2 else _lzma_decompressor(stream, size)
    data = io.BytesIO()
    while data.tell() < size and not decompressor.eof and (chunk := stream.read(_CHUNK)):
        data.write(decompressor.decompress(chunk, size - data.tell()))
    if data.tell() < size or zlib.crc32(data.getvalue()) != member.CRC:
        raise zipfile.BadZipFile("it does not match its stated size and checksum")
    return data.getvalue()


class _XzReader(io.RawIOBase):
    """As `lzma.LZMAFile`, which takes no limit on memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._start = file, file.tell()
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._position = 0
        self._decompressor = lzma.LZMADecompressor(memlimit=_XZ_MEMORY)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def _next_stream(self) -> bytes:
        """The start of the stream that follows the padding, or nothing at the end of the file."""
        data = self._decompressor.unused_data.lstrip(b"\0")
        while not data and (chunk := self._file.read(_CHUNK)):
            data = chunk.lstrip(b"\0")
        return data

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            compressed = b""
            if self._decompressor.eof:
                if not (compressed := self._next_stream()):
                    return 0
                self._decompressor = lzma.LZMADecompressor(memlimit=_XZ_MEMORY)
            elif self._decompressor.needs_input and not (compressed := self._file.read(_CHUNK)):
                raise EOFError("it ends before its end marker")
            try:
                data = self._decompressor.decompress(compressed, len(buffer))
            except lzma.LZMAError as error:
                if "limit" in str(error):
                    raise BeyondLimits("needs more than 512 MiB for its xz dictionary") from None
                raise
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        offset += self._position if whence == io.SEEK_CUR else 0
        if offset < self._position:
            self._rewind()
        while self._position < offset and self.read(min(_CHUNK, offset - self._position)):
            pass
        return self._position


_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b\x08": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lambda file: io.BufferedReader(_XzReader(file)),
}


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """Return a reader of what `file` holds, which is `file` itself unless that is compressed."""
    start = file.read(10)
    file.seek(0)
    readers = (reader(file) for mark, reader in _DECOMPRESSORS.items() if start.startswith(mark))
    return next(readers, file)


def is_compressed(path: Path) -> bool:
    with open(path, "rb") as file:
        return decompressed(file) is not file


class _HeaderReader:
    """Stands in for a tar's file while the headers of one member are read."""

    def __init__(self, file: Any) -> None:
        self._file, self._left = file, _LARGEST_HEADER
        self.tell = file.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self._left:
            raise BeyondLimits("has a member whose header is larger than 1 MiB")
        self._left -= size
        data: bytes = self._file.read(size)
        # Many versions of tarfile take quadratic time over a run of digits.
        if size > tarfile.BLOCKSIZE and _ENDLESS_NUMBER in data.translate(_DIGITS_AS_ZEROS):
            raise BeyondLimits("has a member whose header holds an endless number")
        return data


class _StrictHeader(tarfile.TarInfo):
    """By itself, tarfile takes a cut or damaged header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, tar: Any) -> Any:
        file = tar.fileobj
        # This is called again for the header that follows a long name or attributes.
        tar.fileobj = file if isinstance(file, _HeaderReader) else _HeaderReader(file)
        try:
            info = super().fromtarfile(tar)
        except (tarfile.HeaderError, ValueError, IndexError, RecursionError) as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError("its list of files breaks off") from None
        finally:
            tar.fileobj = file
        if info.size < 0 or tar.offset < info.offset_data:
            raise tarfile.ReadError("a member has a negative size")
        if max(len(info.name), len(info.linkname)) > _LONGEST_NAME:
            raise BeyondLimits(f"has a name of more than {_LONGEST_NAME:,} characters")
        if sum(len(key) + len(value) for key, value in tar.pax_headers.items()) > _CHUNK:
            raise BeyondLimits("has more than 64 KiB of attributes that apply to all members")
        return info


class _Tar(tarfile.TarFile):
    tarinfo = _StrictHeader

    @classmethod
    def xzopen(cls, name: Any, mode: Any = "r", fileobj: Any = None, **options: Any) -> Any:  # type: ignore[override]
        try:
            return cls.taropen(name, mode, io.BufferedReader(_XzReader(fileobj)), **options)
        except (lzma.LZMAError, EOFError):
            raise tarfile.ReadError("not an xz file") from None


def open_tar(file: IO[bytes], *, may_be_compressed: bool) -> tarfile.TarFile:
    return _Tar.open(fileobj=file, mode="r:*" if may_be_compressed else "r:", encoding="utf-8")


def check_end(tar: tarfile.TarFile) -> None:
    """A block of zeros may be a hole. Reading on also checks the checksum of a compressed file."""
    padding = 0
    while tar.fileobj and (rest := tar.fileobj.read(1 << 20)):
        padding += len(rest)
        if rest.strip(b"\0") or padding > _LARGEST_PADDING:
            raise tarfile.ReadError("more follows the end of its list of files")
