"""Scanning and reading one shard, which may be compressed."""

from __future__ import annotations

import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import IO, Callable

import numpy as np

from ....base.types import Array
from ....errors import InputError, RecordError
from ....storage import open_file
from ....tars.members import MemberError, image_rank
from ....tars.opening import open_shard
from ....tars.scan import scan_shard
from ....tars.shard import Member, Sample, Shard
from ..unpacking import DAMAGE, BeyondLimits, decompressed, is_compressed

Read = Callable[[Member], bytes]

_CHUNK = 1 << 20


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of the tar itself. If it is compressed, only seeking forward is quick."""
    with open(path, "rb") as file:
        try:
            yield decompressed(file)
        except BeyondLimits as error:
            raise InputError(f"{path} {error}. If you trust it, decompress it first.") from None
        except (*DAMAGE, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise InputError(
                f"{path} is cut short or damaged ({error}). Download or copy it again."
            ) from None


@contextmanager
def member_reader(shard: Shard) -> Iterator[Read]:
    """A function that returns a member's bytes, or raises `MemberError` if they have changed."""
    sums = {} if shard.sums is None else dict(zip(shard.offsets.tolist(), shard.sums.tolist()))

    def read(member: Member) -> bytes:
        file.seek(member.offset)
        data = file.read(member.size)
        if len(data) < member.size:
            raise EOFError("it ends inside a member")
        if sums and zlib.crc32(data) != sums[member.offset]:
            raise MemberError(f"has a .{member.field} that does not match its index's checksum")
        return data

    with _opened(Path(shard.path)) as file:
        yield read


def scanned(path: Path, scratch: Path) -> Shard:
    """Return the table of a shard. A compressed one lies in `scratch` while it is scanned."""
    if not is_compressed(path):
        shard = open_shard(open_file(path), None, lambda size: None, with_sums=True, with_keys=True)
        return shard._replace(path=str(path))
    folder = tempfile.mkdtemp(prefix=".shard-", dir=scratch)
    copy = Path(folder, "plain.tar")
    try:
        with _opened(path) as file, open(copy, "wb") as plain:
            shutil.copyfileobj(file, plain, _CHUNK)
        return scan_shard(open_file(copy))._replace(path=str(path))
    except RecordError as error:
        # The error keeps the copy open, and Windows cannot then remove it.
        message = str(error).replace(str(copy), str(path))
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    raise InputError(message)


def _only(shard: Shard, kept: Array) -> Shard:
    """The table of the samples for which `kept` is true."""
    members = kept.repeat(shard.counts)
    keys = compress((shard.keys or b"").split(b"\0"), kept)
    return shard._replace(
        counts=shard.counts[kept],
        field_numbers=shard.field_numbers[members],
        blocks=shard.blocks[members],
        sizes=shard.sizes[members],
        keys=b"".join(key + b"\0" for key in keys),
    )


def samples_of(shard: Shard, image: str | None) -> list[Sample | str]:
    """Return each sample, or only its key if it has no image. `image` is --file-column."""
    if not len(shard.counts):
        return []
    may_be_image = [one == image if image else image_rank(one) is not None for one in shard.fields]
    has_image = np.logical_or.reduceat(np.array(may_be_image)[shard.field_numbers], shard.firsts)
    try:
        samples = iter(list(_only(shard, has_image).samples(image)))
    except RecordError as error:
        problem = str(error).partition("\n")[0]
        raise InputError(
            f"{problem} Name the images' ending with --file-column, such as left.jpg."
        ) from None
    return [next(samples) if has else key for key, has in zip(shard.key_list(), has_image)]
