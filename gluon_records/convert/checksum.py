"""Writing the .sum of a .rec file that exists."""

from __future__ import annotations

import io
import os
from pathlib import Path

import numpy as np

from ..base.messages import Note
from ..base.shell import quoted
from ..errors import InputError
from ..records.checks import check_kind
from ..records.checksums import NO_OFFSETS, matches, open_sums, sum_beside
from ..records.salvage import Gap, walk
from ..records.sum_file import (
    SumTable,
    SumWriter,
    UnusableSums,
    crc32,
    is_ours,
    read_table,
    sum_path,
)
from ..storage import open_file
from ..storage.interface import StoredFile
from .staging import staged
from .work import progress


def _earlier(file: StoredFile, note: Note) -> SumTable | None:
    try:
        return open_sums(file, NO_OFFSETS)
    except UnusableSums:
        note(f"{sum_path(file.path)} is damaged or describes other contents, and is replaced.")
        return None


def refitted_checksums(file: StoredFile) -> bytes | None:
    """A .sum for those records of a cut or shifted file that its own .sum still vouches for.

    None unless that .sum is whole, and damage explains all that it does not know.
    """
    try:
        earlier = read_table(stored) if (stored := sum_beside(file)) else None
    except UnusableSums:
        return None
    if earlier is None or earlier.rec_size == file.size or not len(earlier.sums):
        return None
    known, content = np.sort(earlier.sums), io.BytesIO()
    writer, kept, unknown, gaps = SumWriter(content), 0, 0, 0
    with progress("comparing", file.size, "B") as bar:
        for found in walk(file):
            bar.update(found.end - found.offset)
            if isinstance(found, Gap):
                gaps += 1
                continue
            checksum = np.uint32(crc32(found.payload))
            if known[known[:-1].searchsorted(checksum)] == checksum:
                writer.add(found.offset, found.payload)
                kept += 1
            else:
                unknown += 1
    writer.finish(file.size)
    return content.getvalue() if kept and unknown <= gaps else None


def write_checksums(path: Path, force: bool, note: Note) -> tuple[Path, int]:
    """Returns the .sum and its number of records. Without `force`, known damage stops it."""
    file, out = open_file(path), Path(sum_path(path))
    if os.path.lexists(out) and not is_ours(out):
        raise InputError(f"{out} is not a checksum file of ours. Rename it, and run this again.")
    check_kind(file, indexed=True)
    earlier, records = None if force else _earlier(file, note), 0
    refusal = (
        f"so nothing was written. See all the damage with: gluon-records verify "
        f"{quoted(str(path))}\nIf the file is as it should be, run this again with --force."
    )
    bar = progress("reading", file.size, "B")
    with bar, staged(out) as folder, open(folder / out.name, "wb") as stream:
        writer = SumWriter(stream)
        for found in walk(file):
            bar.update(found.end - found.offset)
            if isinstance(found, Gap):
                gap = f"{path} has no whole record from byte {found.offset:,} to {found.end:,}"
                if not force:
                    raise InputError(f"{gap}, {refusal}")
                note(f"{gap}.")
            elif matches(earlier, found.offset, found.payload):
                writer.add(found.offset, found.payload)
                records += 1
            else:
                raise InputError(
                    f"{path}: the record at byte {found.offset:,} has changed since {out} was "
                    f"written, {refusal}"
                )
        writer.finish(file.size)
    return out, records
