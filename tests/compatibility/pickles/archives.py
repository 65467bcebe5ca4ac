"""How the pickles are stored: in one archive for each release and group, without local paths."""

import io
import json
import os
import pickle
import tarfile
from functools import cache
from pathlib import Path, PurePath

from .. import DATA

FOLDER = DATA / "pickles"
PROTOCOLS = (2, 5)  # that of torch.save, and the highest


class _Pickler(pickle.Pickler):
    """Stores each path, and each message that names one, without the folder of the inputs."""

    def persistent_id(self, value):
        is_text = type(value) is str
        if (is_text or isinstance(value, PurePath)) and str(self.folder) in str(value):
            return is_text, *str(value).split(str(self.folder))
        return None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, stored):
        is_text, *parts = stored
        text = str(self.folder).join(parts).replace("/", os.sep)
        return text if is_text else Path(text)


def dumps(value, protocol, folder):
    pickler = _Pickler(buffer := io.BytesIO(), protocol)
    pickler.folder = folder
    pickler.dump(value)
    return buffer.getvalue()


def loads(data, folder):
    unpickler = _Unpickler(io.BytesIO(data))
    unpickler.folder = folder
    return unpickler.load()


def write(release, group, pickles, digests):
    """`pickles` maps (case, protocol) to bytes, and `digests` maps each case to its digests."""
    FOLDER.mkdir(exist_ok=True)
    with tarfile.open(FOLDER / f"{release}-{group}.tar.xz", "w:xz") as archive:
        for (name, protocol), data in pickles.items():
            member = tarfile.TarInfo(f"{protocol}/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(one)}" for name, one in digests.items())
    (FOLDER / f"{release}-{group}.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


@cache
def read_pickles(release, group):
    """The bytes of each pickle, by "PROTOCOL/CASE"."""
    with tarfile.open(FOLDER / f"{release}-{group}.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


@cache
def read_digests(release, group):
    return json.loads((FOLDER / f"{release}-{group}.json").read_text(encoding="utf-8"))
