"""The file that a command was asked about, which may be a path or a URL."""

from __future__ import annotations

from itertools import zip_longest
from typing import NamedTuple

from ..base.messages import counted
from ..base.shell import quoted
from ..errors import InputError
from ..records.framing import MAGIC_BYTES
from ..records.verification.pairs import is_pickle
from ..storage import open_file
from ..storage.interface import StoredFile
from ..storage.urls import is_url, locate


class Subject(NamedTuple):
    """`name` is for printing: a path as it was typed, or a URL without its secrets."""

    name: str
    file: StoredFile
    index_name: str | None
    is_verification_set: bool
    is_shard: bool = False

    def command(self, verb: str) -> str:
        return f"gluon-records {verb} {quoted(self.name)}"

    @property
    def remark_on_append(self) -> str:
        return (
            f"An unfinished append to {self.name} is ignored. The next RecordWriter with "
            "append=True removes it."
        )

    def require_records(self, verb: str) -> None:
        if self.is_verification_set:
            raise InputError(
                f"{self.name} seems to be a face verification set, and {verb} needs a .rec file. "
                f"Check it with: {self.command('verify')}"
            )


def _is_verification_set(file: StoredFile) -> bool:
    """Some RecordIO files are named .bin, and a damaged .rec may start like a pickle."""
    name = file.path.lower()
    if file.read(0, len(MAGIC_BYTES)) == MAGIC_BYTES or name.endswith(".rec"):
        return False
    return name.endswith(".bin") or is_pickle(file)


def open_subject(given: str, index: str | None = None) -> Subject:
    file = open_file(given)
    index = locate(index) if index and is_url(index) else index
    subject = Subject(
        file.path if is_url(given) else given, file, index, _is_verification_set(file)
    )
    if index:
        subject.require_records("--index")
    return subject


def open_subjects(files: list[str], indexes: list[str] | None) -> list[Subject]:
    """Open all files first, so that a mistyped name is reported before hours of work."""
    if indexes and len(indexes) != len(files):
        raise InputError(
            f"--index was given {counted(len(indexes), 'time')} for {counted(len(files), 'file')}. "
            "Give it once for each file, in the same order, or not at all."
        )
    return [open_subject(*pair) for pair in zip_longest(files, indexes or ())]
