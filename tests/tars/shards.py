"""Writing tar shards for tests."""

import io
import json
import tarfile

from ..support import numbered_image

FORMATS = {"ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}


def tar_bytes(members, kind="pax"):
    """From pairs of a name and bytes. The time has a fraction, so each PAX member has 3 blocks."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=FORMATS[kind]) as tar:
        for name, data in members:
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size, info.mtime = len(data), 1.5 if kind == "pax" else 1
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def write_tar(path, members, kind="pax"):
    path.write_bytes(tar_bytes(members, kind))
    return path


def caption(number):
    return f"number {number}, größer als 猫 🐈\n"


def numbered_members(numbers, image_size=0):
    return [
        member
        for n in numbers
        for member in [
            (f"{n:05}.cls", b"%d" % n),
            (f"{n:05}.jpg", numbered_image(n).ljust(image_size, b"\0")),
            (f"{n:05}.json", json.dumps({"twice": 2 * n, "url": None}).encode()),
            (f"{n:05}.txt", caption(n).encode()),
        ]
    ]


def numbered_shards(folder, counts, image_size=0):
    """Returns their pattern."""
    first = 0
    for number, count in enumerate(counts):
        members = numbered_members(range(first, first + count), image_size)
        write_tar(folder / f"train-{number:03}.tar", members)
        first += count
    return str(folder / f"train-{{000..{len(counts) - 1:03}}}.tar")


def place_of(path, name):
    """Where a member's bytes begin."""
    with tarfile.open(path) as tar:
        return tar.getmember(name).offset_data


def with_header_sum(data):
    """The same bytes, but with the right checksum in the header that they start with."""
    total = sum(data[:148]) + 8 * ord(" ") + sum(data[156:512])
    return data[:148] + b"%06o\0 " % total + data[156:]
