"""Mutated tars, indexes and members, for tests/fuzz.py. `mutated` is its function."""

import warnings
import zlib
from unittest import mock

import numpy as np

from gluon_records import DataLoader, ImageTarDataset, RecordError, native
from gluon_records.errors import InputError
from gluon_records.fields.value_kinds import is_json
from gluon_records.storage import open_file
from gluon_records.tars.index import encoded_index
from gluon_records.tars.members import MemberError, decode_member
from gluon_records.tars.scan import scan_shard

from ..support import numbers_in
from .shards import FORMATS, caption, numbered_members, tar_bytes, with_header_sum

ROUND = 20
SIZES = [
    b"7" * 12,
    b"\x80" + b"\xff" * 11,
    b"\x80" + bytes(10) + b"\3",
    b" 1 1",
    b"1777",
    b"8",
    b"",
]
RECORDS = [b"9 path=.\n", b"8 path=\n", b"10 size=3\n", b"8 size=\n", b"5 a=\n", b"12 path=\0.a\n"]
VALUES = [
    b"12",
    b" -3\n",
    b"9" * 19,
    b'{"a": [1e999, "\\ud800", null]}',
    "猫é".encode(),
    b"[" * 3000,
]


def _mutated_tar(rng, mutated):
    """Mostly with the right checksum in the header, or nearly every mutation would end at that."""
    folder = rng.choice(["", "a.b/", "é" * 60 + "/"])
    members = [(folder + name, data) for name, data in numbered_members(range(3))]
    data = tar_bytes(members, rng.choice(list(FORMATS)))
    headers = [at for at in range(0, len(data), 512) if data[at + 257 :][:5] == b"ustar"]
    for at in rng.sample(headers, rng.choice([1, 1, 2])):
        way = rng.choice(["header", "size", "type", "name", "record", "record", "block"])
        start, new = {
            "header": (0, mutated(data[at : at + 512], rng)[:512]),
            "size": (124, rng.choice(SIZES).ljust(12, b"\0")),
            "type": (156, bytes([rng.choice(b"\x000123457xXgLKSMD")])),
            "name": (
                rng.choice([0, 3, 6, 345]),
                rng.choice([b".", b"/", b"\0", b"__/", b"a" * 99]),
            ),
            "record": (512, record := rng.choice([*RECORDS, mutated(rng.choice(RECORDS), rng)])),
            "block": (0, rng.choice([bytes(512), data[:512]])),
        }[way]
        block = bytearray(data[at:])
        block[start : start + len(new)] = new
        if way == "record":
            block[124:136] = b"%011o\0" % len(record)
        data = data[:at] + (with_header_sum(bytes(block)) if rng.random() < 0.9 else block)
    return mutated(data, rng) if rng.random() < 0.1 else data


def _scanned(path):
    try:
        return encoded_index(scan_shard(open_file(path)))
    except RecordError as error:
        return str(error)


def _load(path):
    """The number that each image shows, with its label and caption; or None after an error."""
    try:
        dataset = ImageTarDataset(path)
        assert len(dataset.keys) == len(dataset.files) == len(dataset)
        batches = list(DataLoader(dataset, 1, num_workers=0))
        texts = dataset.column("txt") if "txt" in dataset.fields else [None] * len(dataset)
    except (RecordError, InputError):
        return None
    return [(numbers_in(x).item(), y.item(), text) for (x, y), text in zip(batches, texts)]


def _mutated_index(shard, rng, mutated):
    """Mostly with the right CRCs."""
    if rng.random() < 0.2:
        return mutated(encoded_index(shard), rng)
    name = rng.choice(["counts", "field_numbers", "blocks", "sizes", "header_sums", "sums", "keys"])
    if name == "keys":
        return encoded_index(shard._replace(keys=mutated(shard.keys, rng)))
    column = getattr(shard, name)
    if column is None:
        return encoded_index(shard._replace(fields=shard.fields[: rng.randrange(4)]))
    column, at = column.copy(), rng.randrange(len(column))
    value = rng.choice([0, 1, int(column[at]) + rng.choice([-1, 1]), -1, rng.getrandbits(32)])
    column[at] = value & np.iinfo(column.dtype).max
    return encoded_index(shard._replace(**{name: column}))


def tar_round(path, rng, mutated, tally):
    """The extension and Python find the same samples or the same fault, and nothing else raises."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* has links")
        for _ in range(ROUND):
            path.write_bytes(_mutated_tar(rng, mutated))
            found = _scanned(path)
            with mock.patch.object(native, "core", None):
                assert _scanned(path) == found, "the two scanners differ"
            tally["tars refused" if _load(path) is None else "tars read"] += 1


def index_round(path, rng, mutated, tally):
    """With checksums, a mutated index that is accepted gives no sample another's bytes."""
    members, index = numbered_members(range(3)), path.with_name(path.name + ".index")
    path.write_bytes(tar_bytes(members))
    shard = scan_shard(open_file(path))
    sums = np.array([zlib.crc32(data) for _, data in members], np.uint32)
    for _ in range(ROUND):
        is_checked = rng.random() < 0.5
        index.write_bytes(
            _mutated_index(shard._replace(sums=sums if is_checked else None), rng, mutated)
        )
        samples = _load(path)
        if samples and is_checked:
            assert [one[:2] for one in samples] == [(n, n) for n in range(3)]
            assert all(text in (caption(n), None) for n, _, text in samples)
        tally["indexes refused" if samples is None else "indexes read"] += 1
    index.unlink()


def member_round(rng, mutated):
    for _ in range(10 * ROUND):
        field, data = rng.choice(["cls", "txt", "json"]), mutated(rng.choice(VALUES), rng)
        try:
            assert is_json(decode_member(field, data))
        except MemberError as error:
            assert str(error).startswith(f"has a .{field} that ")
