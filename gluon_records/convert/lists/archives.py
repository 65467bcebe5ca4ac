"""Class folders inside a tar or a zip. Names are only ever keys of a table, and never paths."""

from __future__ import annotations

import os
import posixpath
import shutil
import tempfile
import threading
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple, Union

from ...base.image_folders import is_hidden_or_system
from ...base.messages import Note, some
from ...errors import InputError
from ..work import progress
from . import captions
from .entries import Listing, ReadOptions
from .finder import LARGEST_FILE, Finder, NotFound, check_size
from .folders import list_classes
from .metadata import is_metadata
from .shards.layout import is_shard
from .text import text_of
from .unpacking import DAMAGE, BeyondLimits, check_end, open_member, open_tar, read_member

SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
_UTF8_NAME, _ENCRYPTED = 1 << 11, 1
_LINKS_FOLLOWED = 16


class _Range(NamedTuple):
    file: IO[bytes]
    offset: int
    size: int


# Text is the name that a link points to.
_Member = Union[_Range, zipfile.ZipInfo, str]


def _normal(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/").lstrip("/"))


class _Archive(Finder):
    """`stack` closes its files. What must be decompressed in one go is kept in `scratch`."""

    def __init__(
        self, path: Path, reading: ReadOptions, stack: ExitStack, scratch: Path, note: Note
    ) -> None:
        super().__init__(path, reading.exts)
        self.members: dict[str, _Member] = {}
        self._lock, self.repeated = threading.Lock(), list[str]()
        self._file = stack.enter_context(open(path, "rb"))  # noqa: SIM115
        try:
            if path.suffix.lower() == ".zip":
                self._zip = stack.enter_context(zipfile.ZipFile(self._file))
                self._list_zip(reading.text_encoding, note)
            else:
                self._spool = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
                with progress("reading", path.stat().st_size, "B") as self._bar:
                    self._list_tar(self._file, "", 0)
        except BeyondLimits as error:
            raise InputError(
                f"{path} {error}. If you trust it, unpack it, and pack the folder."
            ) from None
        except (*DAMAGE, OSError, ValueError, OverflowError, NotImplementedError) as error:
            if isinstance(error, OSError) and error.errno:
                raise InputError(
                    f"{path} could not be read into an unnamed file in {scratch}: "
                    f"{error.strerror}. Check the disk, and that it has room for the images twice."
                ) from None
            raise InputError(
                f"{path} is cut short, damaged or another kind of file "
                f"({str(error).partition(':')[0]}). Download or copy it again."
            ) from None

    def _add(self, name: str, member: _Member) -> None:
        if name in self.members:
            self.repeated.append(name)
        self.members[name] = member

    def _list_zip(self, encoding: str | None, note: Note) -> None:
        files = [info for info in self._zip.infolist() if not info.filename.endswith(("/", "\\"))]
        if any(info.flag_bits & _ENCRYPTED for info in files):
            raise InputError(f"{self.root} needs a password. Unpack it, and pack the folder.")
        # The format says code page 437, but programs write these in their system's encoding.
        unmarked = [
            info.orig_filename
            for info in files
            if not (info.flag_bits & _UTF8_NAME or info.filename.isascii())
            and info.filename == info.orig_filename.replace(os.sep, "/")  # as zipfile does
            and info.filename.isprintable()
        ]
        text = text_of("\n".join(unmarked).encode("cp437"), self.root, encoding, note, weak=True)
        names = dict(zip(unmarked, text.content.split("\n")))
        for info in files:
            self._add(_normal(names.get(info.orig_filename, info.filename)), info)

    def _list_tar(self, file: IO[bytes], folder: str, start: int | None) -> None:
        """`start` is where `file` lies in the archive, unless that is compressed."""
        with open_tar(file, may_be_compressed=not folder) as tar:
            start = start if tar.fileobj is file else None
            while info := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]
                self._bar.update(self._file.tell() - self._bar.n)
                name = folder + _normal(info.name)
                at = None if start is None or info.issparse() else start + info.offset_data
                if info.issym():
                    self._add(name, posixpath.join(posixpath.dirname(name), info.linkname))
                elif info.islnk():
                    self._add(name, folder + _normal(info.linkname))
                elif info.isfile() and (content := tar.extractfile(info)):
                    if name.endswith(".tar") and not folder and not _is_clutter(name):
                        self._list_tar(content, name.removesuffix(".tar") + "/", at)
                    elif at is not None:
                        self._add(name, _Range(self._file, at, info.size))
                    elif info.size <= LARGEST_FILE and self._may_be_read(name):
                        self._add(name, _Range(self._spool, self._spool.tell(), info.size))
                        shutil.copyfileobj(content, self._spool)
                    else:
                        self._add(name, _Range(self._spool, -1, info.size))
            check_end(tar)

    def _may_be_read(self, name: str) -> bool:
        return self.is_wanted(name) or is_metadata(name) or name.lower().endswith(captions.SUFFIX)

    def find(self, name: str) -> str:
        if self.inside + name not in self.members:
            raise NotFound(f"is not in {self.root}")
        return name

    def relative(self, path: str) -> str:
        return path

    def origin(self, name: str) -> str:
        name = self.inside + name
        for _ in range(_LINKS_FOLLOWED):
            if isinstance(link := self.members.get(name), str):
                name = posixpath.normpath(link)
        return name

    def read(self, path: str) -> bytes:
        member = self.members.get(self.origin(path))
        if isinstance(member, zipfile.ZipInfo):
            check_size(member.file_size)
            try:
                with self._lock:
                    stream = open_member(self._zip, member)
                try:
                    return read_member(stream, member)
                finally:
                    with self._lock:
                        stream.close()
            except (*DAMAGE, OSError, UnicodeError, NotImplementedError) as error:
                raise NotFound(f"cannot be taken out of the archive: {error}") from None
        check_size(member.size if isinstance(member, _Range) else 0)
        if not isinstance(member, _Range) or member.offset < 0:
            raise NotFound("is a link to no image in the archive")
        with self._lock:
            member.file.seek(member.offset)
            data = member.file.read(member.size)
        if len(data) < member.size:
            raise NotFound("ends early, as when the archive is changed or its disk fails")
        return data


def _is_clutter(name: str) -> bool:
    return any(is_hidden_or_system(part) and part != ".." for part in name.split("/"))


def _tree(names: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each folder and its files, in the order that `folders.walk` would give them on a disk."""
    folders: dict[str, list[str]] = defaultdict(list, {"": []})
    for name in names:
        folder, _, file = name.rpartition("/")
        folders[folder].append(file)
    for folder in sorted(folders, key=lambda folder: folder.split("/")):
        yield folder, sorted(folders[folder])


def _wrapper(images: list[str]) -> str:
    """The folders that all images lie in, unless the last of them is their one class."""
    folders = {posixpath.dirname(name) for name in images}
    common = posixpath.commonpath(folders) if folders else ""
    return posixpath.dirname(common) if len(folders) == 1 else common


class IsShard(Exception):
    """The tar is one of WebDataset's. Without labels, its images are of the class `own_name`."""

    def __init__(self, own_name: str) -> None:
        self.own_name = own_name


def _own_name(source: Path, folder: str) -> str:
    """The class of images that lie in `folder` itself."""
    return posixpath.basename(folder) or source.name.partition(".")[0]


def _raise_for_shard(
    source: Path, names: list[str], archive: _Archive, reading: ReadOptions
) -> None:
    is_meant_as_folder = any(
        (reading.root, reading.exts, reading.class_order, reading.text_encoding)
    )
    if source.suffix.lower() != ".zip" and is_shard(
        names, archive, needs_labels=is_meant_as_folder
    ):
        image = next(filter(archive.is_wanted, names))
        raise IsShard(_own_name(source, posixpath.dirname(image)))


def read_archive(
    source: Path, reading: ReadOptions, note: Note, stack: ExitStack, scratch: Path
) -> Listing:
    archive = _Archive(source, reading, stack, scratch, note)
    names = [name for name in archive.members if not _is_clutter(name)]
    _raise_for_shard(source, names, archive, reading)
    if archive.repeated:
        note(f"{source} holds {some(archive.repeated)} more than once. The last copy counts.")
    if escaping := [name for name in names if ".." in name.split("/")]:
        raise InputError(
            f"{source} has names that lead out of it, {some(escaping, 3)}, so their classes are "
            "unknown. Make the archive again, from inside the folder of classes."
        )
    if reading.root:
        root = _normal(reading.root.as_posix())
    elif root := _wrapper(list(filter(archive.is_wanted, names))):
        note(f"The classes of {source} are taken from its folder {root!r}; --root names another.")
    archive.inside = "" if root in ("", ".") else f"{root}/"
    inside = [name[len(archive.inside) :] for name in names if name.startswith(archive.inside)]
    if reading.root and not inside:
        top = sorted({name.partition("/")[0] for name in names})
        raise InputError(f"{source} has no folder {root!r}, but {some(top)}. Correct --root.")
    name = _own_name(source, archive.inside[:-1])
    return list_classes(source, name, _tree(inside), archive, reading, note)
