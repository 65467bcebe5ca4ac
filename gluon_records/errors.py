"""Errors about data, and the way they name a record."""

from __future__ import annotations

import importlib
import sys
from typing import Any, NamedTuple, Union

Key = Union[int, str]

LEAVE_OUT = "Pack the record again, or let the DataLoader replace it with on_error='skip'."


class RecordError(Exception):
    """A file or a record cannot be used. Each argument but the first becomes an attribute.

    Args:
        message: What is wrong, and on a second line what to do about it.
        path: The file that is at fault, or None if it is not known.
        key: The record's key in the index, or None if it has none or no one record is at fault.
        offset: The byte of the file at which the record or the fault lies, or None.
    """

    def __init__(
        self,
        message: str,
        path: str | None = None,
        key: Key | None = None,
        offset: int | None = None,
    ) -> None:
        super().__init__(message)
        self.path = path
        self.key = key
        self.offset = offset


class BadRecordError(RecordError):
    """One record is unusable and others may be valid: the only error that a loader skips."""


class NotReplaceable(BadRecordError):
    """The sample's place gives it its meaning, as in a pair of faces, so it is never skipped."""


class ReadError(RecordError):
    """The disk or the share failed. That says nothing about the record, which is never skipped."""


class MissingLogin(ReadError):
    """A URL came from a pickle, which holds no login, and cannot be opened without one."""


class InputError(ValueError):
    """A list, a folder or an option cannot be used as it is. The message says what to do."""


class MissingExtra(ModuleNotFoundError):
    """The data may be valid, but an optional package is needed to read it."""


def import_extra(module: str, package: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{purpose} needs {package} ({error}). Run pip install {package}, or install "
            f"gluon_records with its {extra} extra."
        ) from None


class Place(NamedTuple):
    """Where a record lies."""

    path: str
    key: Key | None
    offset: int

    def __str__(self) -> str:
        if self.key is None:
            return f"{self.path}: the record at byte {self.offset:,}"
        return f"{self.path}: record {self.key!r} (byte {self.offset:,})"

    def error(self, problem: str, remedy: str = LEAVE_OUT) -> BadRecordError:
        return BadRecordError(f"{self} {problem}.\n{remedy}", *self)


def record_name(error: RecordError) -> str:
    """What the error's message starts with, if it is about a record of a .rec file."""
    return str(Place(str(error.path), error.key, error.offset or 0))


def file_error(path: str, problem: str, remedy: str) -> RecordError:
    return RecordError(f"{path} {problem}.\n{remedy}", path)


def annotate(error: BaseException, note: str) -> None:
    """Make a traceback show `note`, and leave the error's type as the caller expects it."""
    if sys.version_info >= (3, 11):
        error.add_note(note)
    elif len(error.args) <= 1 and type(error).__str__ is BaseException.__str__:
        error.args = (f"{error}\n{note}",)
    else:
        error.__cause__ = error.__cause__ or RuntimeError(note)
