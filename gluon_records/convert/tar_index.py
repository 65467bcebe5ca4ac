"""Writing the indexes of tar shards, with or without checksums."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np

from ..base.messages import Note
from ..base.shell import quoted
from ..base.types import Array
from ..errors import InputError, RecordError
from ..records.checksums import renew
from ..records.sidecars import first_bytes
from ..storage import open_file
from ..storage.interface import StoredFile
from ..storage.urls import DEFAULT_ACCESS, Url, locate
from ..tars.entries import Advance
from ..tars.index import MAGIC, SUFFIX, encoded_index, read_index, table_crc
from ..tars.opening import index_paths, shared_advance
from ..tars.patterns import expand_shards
from ..tars.scan import scan_shard
from ..tars.shard import Shard
from .staging import staged
from .work import ordered_map, progress

_CHUNK = 1 << 23


class Written(NamedTuple):
    """An index. `is_new` is False if it was right already."""

    path: Path
    samples: int
    is_new: bool


def write_indexes(
    shards: Sequence[str], index: str | None, workers: int | None, note: Note
) -> Iterator[Written]:
    """Scan each shard. An index keeps its checksums if the shard has the same headers."""
    return _write_all(shards, index, workers, partial(_reindexed, note=note))


def write_checksums(
    shards: Sequence[str], index: str | None, workers: int | None, force: bool, note: Note
) -> Iterator[Written]:
    """Without `force`, a member that has changed since earlier checksums is an error."""
    return _write_all(shards, index, workers, partial(_summed, force=force, note=note))


def _write_all(
    shards: Sequence[str],
    index: str | None,
    workers: int | None,
    table_of: Callable[[StoredFile, Path, Advance], Shard],
) -> Iterator[Written]:
    paths = list(dict.fromkeys(map(locate, expand_shards(shards))))
    outputs = _outputs(paths, index)
    tars = list(ordered_map(open_file, paths, workers))

    def write(number: int) -> Written:
        return _write(outputs[number], table_of(tars[number], outputs[number], advance))

    with progress("reading", sum(tar.size for tar in tars), "B") as bar:
        advance = shared_advance(bar)
        yield from ordered_map(write, range(len(paths)), workers)


def _outputs(paths: list[str], index: str | None) -> list[Path]:
    if index is None:
        outputs = [path if isinstance(path, Url) else path + SUFFIX for path in paths]
    else:
        outputs = index_paths(paths, index, DEFAULT_ACCESS)
    for out in outputs:
        if isinstance(out, Url):
            raise InputError(
                "an index is written to a local file, and cannot go beside a URL. Name a folder "
                "for the indexes, as in: --index indexes/"
            )
        start = first_bytes(out, len(MAGIC))
        if os.path.lexists(out) and (start is None or not MAGIC.startswith(start)):
            raise InputError(f"{out} is not an index of ours. Rename it, and run this again.")
    return list(map(Path, outputs))


def _write(out: Path, shard: Shard) -> Written:
    content = encoded_index(shard)
    is_new = first_bytes(out, len(content) + 1) != content
    if is_new:
        with staged(out) as folder:
            (folder / out.name).write_bytes(content)
    return Written(out, len(shard.counts), is_new)


def _scanned(tar: StoredFile, advance: Advance) -> Shard:
    shard = scan_shard(tar, advance)
    shard.check_has_images()
    return shard


def _earlier_sums(shard: Shard, out: Path, note: Note) -> Array | None:
    """Return the checksums in the index that is to be replaced, if they are of these members."""
    if not out.exists():
        return None
    try:
        earlier = read_index(open_file(out), shard.path, with_sums=True, with_keys=False)
    except RecordError:
        note(f"{out} cannot be read, and is replaced. Any checksums in it are gone.")
        return None
    if earlier.sums is not None and table_crc(earlier) != table_crc(shard):
        note(
            f"The checksums in {out} were of other contents, and are gone. They are taken with: "
            f"{renew(shard.path)}"
        )
        return None
    return earlier.sums


def _reindexed(tar: StoredFile, out: Path, advance: Advance, *, note: Note) -> Shard:
    shard = _scanned(tar, advance)
    return shard._replace(sums=_earlier_sums(shard, out, note))


def _summed(tar: StoredFile, out: Path, advance: Advance, *, force: bool, note: Note) -> Shard:
    def advance_half(count: int) -> None:
        advance(count // 2)

    shard = _scanned(tar, advance_half)
    sums = _sums(tar, shard, advance_half)
    earlier = None if force else _earlier_sums(shard, out, note)
    if earlier is not None and (earlier != sums).any():
        offset = shard.offsets[(earlier != sums).argmax()]
        raise InputError(
            f"{tar.path}: the member at byte {offset:,} has changed since {out} was written, so "
            f"that was kept. See all the damage with: gluon-records verify {quoted(tar.path)}\n"
            "If the shard is as it should be, run this again with --force."
        )
    return shard._replace(sums=sums)


def _sums(tar: StoredFile, shard: Shard, advance: Advance) -> Array:
    """Return the CRC-32 of each member. The tar is read in chunks, from its start to its end."""
    sums = np.zeros(len(shard.sizes), np.uint32)
    chunk, chunk_start = memoryview(b""), 0
    for number, (at, size) in enumerate(zip(shard.offsets.tolist(), shard.sizes.tolist())):
        checksum, end = 0, at + size
        while at < end:
            if at >= chunk_start + len(chunk):
                advance(at - chunk_start)
                chunk, chunk_start = memoryview(tar.read(at, _CHUNK)), at
            piece = chunk[at - chunk_start : end - chunk_start]
            checksum, at = zlib.crc32(piece, checksum), at + len(piece)
        sums[number] = checksum
    advance(tar.size - chunk_start)
    tar.check_unchanged()
    return sums
