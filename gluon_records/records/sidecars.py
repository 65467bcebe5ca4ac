"""The names of the files that we keep beside a .rec, and telling them from the user's own."""

from __future__ import annotations

import os

from ..base.types import FilePath


def sidecar_suffix(rec_path: str, kind: str) -> str:
    """The suffix that replaces the extension: train.rec has train.sum, a.tmp has a.tmp.sum."""
    extension = os.path.splitext(rec_path)[1]
    return kind if extension.lower() == ".rec" else extension + kind


def sidecar_path(rec_path: FilePath, kind: str) -> str:
    name = os.fsdecode(rec_path)
    return os.path.splitext(name)[0] + sidecar_suffix(name, kind)


def first_bytes(path: FilePath, count: int) -> bytes | None:
    """None if there is no such file."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read(count)
