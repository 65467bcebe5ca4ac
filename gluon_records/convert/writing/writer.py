"""RecordWriter, which makes a dataset from Python objects."""

from __future__ import annotations

import contextlib
import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

from ...base.types import FilePath
from ...errors import InputError, RecordError
from ...images.formats import ImageError
from ...storage.urls import Url, locate
from ..classes import names_beside
from ..lists.finder import check_size
from ..payloads import record_payload
from ..staging import workspace
from .appending import Append
from .class_file import check_shared, is_shard, stored_columns
from .creating import Creation
from .images import stored_image
from .labels import Labels, checked_classes, with_classes
from .values import in_order, plain_fields


def _local_rec(path: FilePath) -> Path:
    if isinstance(place := locate(path), Url):
        raise InputError(f"{place} is a URL, which can only be read. Write a file, and upload it.")
    if Path(place).suffix != ".rec":
        raise InputError(f"{place} cannot be written. Give a name that ends in .rec.")
    return Path(place)


def _labels(rec: Path, classes: list[str] | None, *, appends: bool) -> Labels:
    columns = stored_columns(rec) if appends or is_shard(rec) else []
    closed_because = None
    if classes:
        columns = with_classes(columns, classes)
        closed_because = "Correct its spelling, or add it at the end of classes=."
    if is_shard(rec):
        has_class_file = check_shared(rec, columns) if classes else bool(columns)
        if appends and classes and not has_class_file:
            raise InputError(f"an append to one shard cannot name the classes of all: {rec}")
        closed_because = (
            f"Shards that are named so share {names_beside(rec).name}, so one of them cannot add "
            "a class. Give all the same classes=, or name them like train-00003.rec."
        )
    return Labels(columns, closed_because, has_numbers=appends)


class _Session:
    """What an open writer holds: the lock, the open files, and the change that it is making."""

    def __init__(self, rec: Path, classes: list[str] | None, *, append: bool) -> None:
        self.rec, self.pid = rec, os.getpid()
        with ExitStack() as stack:
            folder = stack.enter_context(workspace(rec))
            self._files = stack.enter_context(ExitStack())
            appends = append and os.path.lexists(rec)
            self.change = (Append if appends else Creation)(self._files, rec, folder)
            self.labels = _labels(rec, classes, appends=appends)
            self._stack = stack.pop_all()

    def commit(self) -> None:
        self.change.commit(self.labels.columns)
        self._stack.close()

    def discard(self) -> None:
        """What cannot be removed now stays hidden from readers, for the next writer to remove."""
        with self._stack:
            with contextlib.suppress(OSError):
                self._files.close()
            with contextlib.suppress(OSError, RecordError):
                self.change.undo()

    def abandon(self) -> None:
        if os.getpid() == self.pid:
            self.discard()
            warnings.warn(
                f"The writer of {self.rec} was never closed, so none of its records were kept. "
                "Use it in a with block, or call close().",
                stacklevel=1,
            )


class RecordWriter:
    """Writes a dataset from Python objects: all that `pack` writes, with the same checks.

    The records appear together, when the writer is closed. After an exception, a kill or a full
    disk, the dataset is as it was before. A file has one writer at a time, which threads may share.

    Args:
        path: The .rec file. Its index, checksums, class names and file names go beside it.
        classes: The names of the classes, in the order of their numbers. Without it, names are
            numbered as they first appear, and an append continues the file's numbers.
        append: Whether to add to the file if it exists. Otherwise, one that exists is an error.
    """

    def __init__(
        self, path: FilePath, classes: Iterable[str] | None = None, append: bool = False
    ) -> None:
        self._rec = _local_rec(path)
        names = None if classes is None else checked_classes(classes)
        self._lock = threading.Lock()
        self._has_failed = False
        self._session = _Session(self._rec, names, append=bool(append))
        self._unclosed = weakref.finalize(self, self._session.abandon)

    def _check_owner(self) -> None:
        if os.getpid() != self._session.pid:
            raise RuntimeError(
                f"the writer of {self._rec} belongs to process {self._session.pid}. Send the "
                "records to that one, or give each process its own file."
            )

    def _check_has_not_failed(self) -> None:
        if self._has_failed:
            raise ValueError(
                f"the writer of {self._rec} has failed, and none of its records were kept. Open "
                "another, and add them again."
            )

    def _discard(self) -> None:
        if self._unclosed.detach():
            self._has_failed = True
            self._session.discard()

    @contextlib.contextmanager
    def _changing_files(self) -> Iterator[None]:
        """Any failure in here ends the writer."""
        try:
            yield
        except BaseException as error:
            self._discard()
            if not isinstance(error, OSError) or error.errno is None:
                raise
            message = f"{error.strerror}. None of this writer's records were kept"
            raise OSError(error.errno, message, str(self._rec)) from error

    @contextlib.contextmanager
    def _naming_the_record(self, image: object) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, ImageError) as error:
            source = f" ({os.fsdecode(image)!r})" if isinstance(image, (str, os.PathLike)) else ""
            record = f"record {self._session.change.records.next_key:,}{source}"
            problem = f"the image {error}." if isinstance(error, ImageError) else error
            kind = TypeError if isinstance(error, TypeError) else InputError
            raise kind(f"{self._rec}: {record} was not added: {problem}") from None

    def add(self, /, image: Any, label: Any = None, **fields: Any) -> None:
        """Add a record. One that is refused changes nothing, and the writer stays usable.

        Args:
            image: Encoded bytes or a path, whose bytes are stored unchanged; or a Pillow image, an
                RGB array of (height, width, channels) or a tensor, which is stored without loss.
            label: A number, a vector of numbers or a class name. None is stored as -1.
            **fields: Values that JSON holds, such as a caption, or bytes. Every record of a file
                has the same names, with None for a missing value.
        """
        self._check_owner()
        change, labels = self._session.change, self._session.labels
        with self._naming_the_record(image):
            stored, fields = stored_image(image), plain_fields(fields)
        with self._lock:
            self._check_has_not_failed()
            if not self._unclosed.alive:
                raise ValueError(f"the writer of {self._rec} is closed. Open one with append=True.")
            with self._naming_the_record(image):
                if change.field_names is not None:
                    fields = in_order(fields, change.field_names)
                numbered = labels.numbered(label)
                ids = change.records.next_key, 0
                payload = record_payload(numbered.label, ids, stored.data, fields or None)
                check_size(len(payload))
            with self._changing_files():
                change.write(payload, stored.source)
                change.field_names = list(fields)
                labels.accept(numbered)

    def close(self) -> None:
        """Make the records part of the dataset. Closing the writer again does nothing."""
        self._check_owner()
        with self._lock:
            self._check_has_not_failed()
            if self._unclosed.alive:
                with self._changing_files():
                    self._session.commit()
                self._unclosed.detach()

    def __enter__(self) -> RecordWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
        elif os.getpid() == self._session.pid:
            with self._lock:
                self._discard()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"the writer of {self._rec} cannot be pickled or copied. Let each process open a "
            "writer for a file of its own."
        )
