"""The class file of the dataset that is being written. Shards share theirs."""

from __future__ import annotations

import os
import time
from pathlib import Path

from ...base.text import decode, read_bytes
from ...errors import InputError
from ...records.class_names import SHARD, Column, parse_columns
from ..classes import names_beside, write_columns
from ..staging import Busy, empty, publish, workspace

_PATIENCE, _PAUSE = 60, 0.01  # seconds, while other shards' writers have their turn


def is_shard(rec: Path) -> bool:
    return SHARD.search(rec.stem) is not None


def stored_columns(rec: Path) -> list[Column]:
    path = names_beside(rec)
    return parse_columns(decode(read_bytes(path)).text, path) if os.path.lexists(path) else []


def check_shared(rec: Path, columns: list[Column]) -> bool:
    """Return whether the shards have their class file. Raises if it has other classes."""
    stored = stored_columns(rec)
    if stored and stored != columns:
        raise InputError(
            f"{rec.name} shares {names_beside(rec)} with the other shards, and that has other "
            "classes. Give every shard the same classes=."
        )
    return bool(stored)


def share(rec: Path, columns: list[Column]) -> None:
    """Write the shards' class file, unless another shard's writer has."""
    path, deadline = names_beside(rec), time.monotonic() + _PATIENCE
    while not check_shared(rec, columns):
        try:
            with workspace(path) as folder:
                empty(folder)
                if not check_shared(rec, columns):
                    write_columns(folder / path.name, columns)
                    publish(folder)
        except Busy:
            if time.monotonic() > deadline:
                raise
            time.sleep(_PAUSE)
        except (InputError, OSError):  # a writer that has finished takes the workspace away
            if not check_shared(rec, columns):
                raise
