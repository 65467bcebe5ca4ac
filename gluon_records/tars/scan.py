"""Grouping the files in a tar into samples, as WebDataset does."""

from __future__ import annotations

import re
import warnings

import numpy as np

from ..base.types import Array
from ..errors import RecordError, file_error
from ..storage.interface import StoredFile
from .entries import Advance, Entries, read_entries
from .headers import BLOCK, decoded_name, shown
from .shard import MOST_FIELDS, Shard

LARGEST_SHARD, LARGEST_MEMBER = BLOCK << 32, (1 << 32) - 1

_METADATA = re.compile(rb"__[^/\0]*__[/\0]")  # WebDataset's own, at the top of a tar
_FOLLOW_LINKS = "Make the tar again with --dereference and --hard-dereference."


def scan_shard(file: StoredFile, advance: Advance = lambda count: None) -> Shard:
    """Return the table of a tar, from its headers.

    Raises `RecordError` if it is compressed, cut or damaged, or if a sample repeats a member.
    """
    if file.size > LARGEST_SHARD:
        raise file_error(file.path, "is larger than 2 TiB", "Divide it into several shards.")
    rows, keys, endings = _members(read_entries(file, advance))
    is_link = rows[:, 1] < 0
    if is_link.any():
        _judge_links(file.path, is_link, keys, endings)
        rows, keys, endings = rows[~is_link], keys[~is_link], endings[~is_link]
    offsets, sizes, header_sums = rows.T
    if sizes.max(initial=0) > LARGEST_MEMBER:
        name = _name(keys, endings, sizes.argmax())
        raise file_error(file.path, f"has {name}, of 4 GiB or more", "Write it without that file.")
    fields, field_numbers = _fields(file.path, endings.tolist())
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    repeated = _repeated(is_first, field_numbers)
    if repeated is not None:
        raise RecordError(
            f"{file.path} has {_name(keys, endings, repeated)} twice in one sample, the second "
            f"time at byte {offsets[repeated]:,}.\nWrite the shard again, with a key of its own "
            "for each sample.",
            file.path,
            decoded_name(keys[repeated]),
            int(offsets[repeated]),
        )
    return Shard(
        file.path,
        file.size,
        fields,
        counts=np.diff(np.flatnonzero(is_first), append=len(keys)).astype(np.uint8),
        field_numbers=field_numbers,
        blocks=(offsets // BLOCK).astype(np.uint32),
        sizes=sizes.astype(np.uint32),
        header_sums=header_sums.astype(np.uint32),
        sums=None,
        keys=b"\0".join([*keys[is_first].tolist(), b""]),
    )


def _members(entries: Entries) -> tuple[Array, Array, Array]:
    """Return the rows of the entries that belong to samples, their keys, and their endings.

    A key is a path up to the first dot of the file's name. A name without a dot belongs to no
    sample, and nor does a hidden one.
    """
    text = np.frombuffer(entries.names, np.uint8).copy()
    ends = np.flatnonzero(text == 0)
    lengths = np.diff(ends, prepend=-1)
    starts = ends + 1 - lengths
    slashes = np.append(-1, np.flatnonzero(text == ord("/")))
    base_starts = np.maximum(starts, slashes[slashes.searchsorted(ends) - 1] + 1)
    all_dots = np.append(np.flatnonzero(text == ord(".")), len(text))
    dots = all_dots[all_dots.searchsorted(base_starts)]
    belongs = (base_starts < dots) & (dots < ends)
    for number in np.flatnonzero(text[starts] == ord("_")).tolist():
        belongs[number] &= not _METADATA.match(entries.names, starts[number])
    text[dots[belongs]] = 0
    parts = np.array(text[belongs.repeat(lengths)].tobytes().split(b"\0")[:-1], object)
    return entries.rows[belongs], parts[0::2], parts[1::2]


def _name(keys: Array, endings: Array, member: int) -> str:
    return shown(keys[member] + b"." + endings[member])


def _judge_links(path: str, is_link: Array, keys: Array, endings: Array) -> None:
    """WebDataset passes over links. That must not take a member from a sample unnoticed."""
    sample_keys, links = set(keys[~is_link].tolist()), np.flatnonzero(is_link).tolist()
    for link in links:
        if keys[link] in sample_keys:
            problem = f"has only a link for {_name(keys, endings, link)}"
            raise file_error(path, problem, _FOLLOW_LINKS)
    warnings.warn(
        f"{path} has links, such as {_name(keys, endings, links[0])}, which are no samples. "
        f"{_FOLLOW_LINKS}",
        stacklevel=1,
    )


def _fields(path: str, endings: list[bytes]) -> tuple[list[str], Array]:
    """Return the fields in the order of their first members, and each member's number."""
    fields: dict[str, int] = {}
    numbers = {
        ending: fields.setdefault(decoded_name(ending).lower(), len(fields))
        for ending in dict.fromkeys(endings)
    }
    if len(fields) > MOST_FIELDS:
        raise too_many_fields(path, list(fields)[-1])
    return list(fields), np.fromiter(map(numbers.__getitem__, endings), np.uint8, len(endings))


def too_many_fields(path: str, example: str) -> RecordError:
    return file_error(
        path,
        f"brings the members' endings, such as {'.' + example!r}, to more than {MOST_FIELDS}",
        "A sample's key ends at the first dot of a file's name. Write the shards with no dot in "
        "their keys.",
    )


def _repeated(is_first: Array, field_numbers: Array) -> int | None:
    """Return a member whose field its sample has already, if there is one."""
    pairs = is_first.cumsum(dtype=np.int64) << 8 | field_numbers
    order = np.argsort(pairs, kind="stable")
    again = np.flatnonzero(np.diff(pairs[order]) == 0)
    return int(order[again[0] + 1]) if len(again) else None
