"""Getting the tables of many shards: from their indexes, or else by scanning them."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from ..base.cores import usable_cores
from ..base.crc import crc32_blocks
from ..base.messages import counted
from ..errors import InputError, RecordError, file_error
from ..records.checks import spread
from ..storage import open_file
from ..storage.daemons import several_at_once
from ..storage.interface import Storage, StoredFile, StoredFiles
from ..storage.urls import Access, Url, locate
from .entries import Advance
from .headers import BLOCK, check_not_compressed
from .index import SUFFIX, index_beside, read_index, reindex_command
from .patterns import Shards, expand_shards
from .scan import scan_shard
from .shard import Shard

_QUIET_SECONDS = 2.0
_BAR = "{l_bar}{bar}| {elapsed}<{remaining}"  # without bytes, of which only a few are read
_LEAST_AT_ONCE = 16  # even on few cores, since most of the time goes in waiting
_HEADERS_COMPARED, _LEAST_HEADERS_COMPARED = 1 << 12, 4  # in all the shards; in each


def index_paths(tar_paths: Sequence[str], index: Shards, access: Access) -> list[str]:
    """Return each shard's index. `index` names them all, or the folder that has them."""
    given = expand_shards(index)
    paths = [locate(one, access) for one in given]
    names_folder = len(given) == 1 and (given[0].endswith(("/", os.sep)) or os.path.isdir(paths[0]))
    if names_folder:
        return _in_folder(tar_paths, paths[0])
    if len(paths) != len(tar_paths):
        raise InputError(
            f"the index (index=) names {counted(len(paths), 'file')} for "
            f"{counted(len(tar_paths), 'shard')}. Give one for each, in the same order, or their "
            "folder with a / at its end."
        )
    return paths


def _in_folder(tar_paths: Sequence[str], folder: str) -> list[str]:
    owners: dict[str, str] = {}
    names = [os.path.basename(path) + SUFFIX for path in tar_paths]
    for name, path in zip(names, tar_paths):
        if owners.setdefault(name, path) != path:
            raise InputError(
                f"{owners[name]} and {path} have one name, so one folder cannot hold their "
                "indexes. Name an index (index=) for each shard."
            )
    if isinstance(folder, Url):
        return [Url(folder.address + name, folder.access) for name in names]
    return [os.path.join(folder, name) for name in names]


def stale(tar_path: str, problem: str, offset: int | None = None) -> RecordError:
    return RecordError(
        f"{tar_path} does not match its index: {problem}.\nIf the shard was written again, the "
        f"index is stale. Renew it with: {reindex_command(tar_path)}\nIf not, the shard is cut or "
        "damaged. Copy or download it again.",
        tar_path,
        offset=offset,
    )


def stale_header(tar_path: str, offset: int) -> RecordError:
    """`offset` is that of the member's bytes."""
    return stale(tar_path, f"the header at byte {offset - BLOCK:,} has changed", offset - BLOCK)


def check_fits(tar: StoredFile, shard: Shard, headers: int) -> None:
    """Raise unless the tar has the size that an index gives, and that many of its headers.

    Times are not compared, since a copy has another. Any other header is checked when it is read.
    """
    if tar.size != shard.size:
        check_not_compressed(tar)
        raise stale(tar.path, f"it has {tar.size:,} bytes, and had {shard.size:,}")
    members = spread(len(shard.sizes), headers)
    offsets = shard.blocks[members].astype(np.int64) * BLOCK
    if tar.storage.is_remote:  # whose first bytes have come with its size
        found = b"".join(tar.read(offset - BLOCK, BLOCK) for offset in offsets.tolist())
    else:
        sizes = np.full_like(offsets, BLOCK)
        found = tar.storage.read_ranges(tar.number, offsets - BLOCK, sizes).tobytes()
    differing = np.flatnonzero(crc32_blocks(found, BLOCK) != shard.header_sums[members])
    if len(differing):
        tar.check_unchanged()
        raise stale_header(tar.path, int(offsets[differing[0]]))


def open_shard(
    tar: StoredFile, index_path: str | None, advance: Advance, *, with_sums: bool, with_keys: bool
) -> Shard:
    """Return a shard's table. Without an `index_path`, the index beside it is used, if any."""
    index = index_beside(tar) if index_path is None else _named_index(tar, index_path)
    if index is None and tar.storage.is_remote:
        check_not_compressed(tar)
        raise file_error(
            tar.path,
            f"has no {SUFFIX} beside it, and finding its samples would download all of it",
            f"Make the indexes once, with: {reindex_command(tar.path)} --index indexes/\nThat "
            "takes a pattern too. Then upload them beside the shards, or give index='indexes/'.",
        )
    if index is None:
        return scan_shard(tar, advance)
    shard = read_index(index, tar.path, with_sums=with_sums, with_keys=with_keys)
    share = max(_HEADERS_COMPARED // len(tar.storage.sizes), _LEAST_HEADERS_COMPARED)
    check_fits(tar, shard, 1 if tar.storage.is_remote else share)
    advance(tar.size)
    return shard


def _named_index(tar: StoredFile, index_path: str) -> StoredFile:
    try:
        return open_file(index_path)
    except FileNotFoundError:
        remedy = f"Write it with: {reindex_command(tar.path)} --index FOLDER/"
        raise file_error(index_path, "does not exist", remedy) from None


def shared_advance(bar: tqdm[Any]) -> Advance:
    """Return a function by which several threads may advance the bar."""
    lock = threading.Lock()

    def advance(count: int) -> None:
        with lock:
            bar.update(count)

    return advance


def open_shards(
    storage: Storage, indexes: Sequence[str | None], *, with_sums: bool, with_keys: bool = False
) -> Iterator[Shard]:
    """Yield the table of each of the storage's files. Several are opened at once."""
    title = f"opening {counted(len(indexes), 'shard')}"
    total = sum(storage.sizes)
    with tqdm(
        desc=title, total=total, bar_format=_BAR, delay=_QUIET_SECONDS, mininterval=0.5
    ) as bar:
        advance = shared_advance(bar)
        openers = (
            partial(open_shard, tar, index, advance, with_sums=with_sums, with_keys=with_keys)
            for tar, index in zip(StoredFiles(storage), indexes)
        )
        yield from several_at_once(openers, max(usable_cores(), _LEAST_AT_ONCE))
