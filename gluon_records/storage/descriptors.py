"""The process's pool of open files."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Sequence

from ..base.shared_memory import Descriptor

_MOST_KEPT = 512

if sys.platform == "win32":
    from .windows import OpenFile as OpenFile
else:

    class OpenFile(Descriptor):
        def __init__(self, path: str) -> None:
            super().__init__(os.open(path, os.O_RDONLY))

        def read(self, offset: int, size: int) -> bytes:
            return os.pread(self.fd, size, offset)


_kept: weakref.WeakSet[OpenFile] = weakref.WeakSet()


def capacity() -> int:
    """How many descriptors one purpose may keep: a quarter of the process's, up to a limit."""
    if sys.platform == "win32":
        return _MOST_KEPT
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST_KEPT if limit < 0 else min(_MOST_KEPT, limit // 4)


def keep_open(paths: Sequence[str]) -> list[OpenFile]:
    """Open the first paths, using up to half of the pool's free room, so other datasets get some.

    Nothing is evicted: under a shuffle, that would save no opening.
    """
    files = [OpenFile(path) for path in paths[: max(0, capacity() - len(_kept) + 1) // 2]]
    _kept.update(files)
    return files
