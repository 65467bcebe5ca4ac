"""Replacing a file that is open either works or fails clearly. These tests run on every system."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records import transforms as T
from gluon_records.storage import descriptors, open_file

from ..convert.conftest import put
from ..support import checked_labels, noise, numbered_image, numbered_rec, numbers_in, overwrite

WINDOWS = sys.platform == "win32"


def labels_of(dataset):
    with DataLoader(dataset.transform(T.ToTensor()), 4, num_workers=2) as loader:
        return checked_labels(loader)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def packed(cli, tmp_path):
    """out/a.rec has two classes. The folder `three` is there to pack over it."""
    for name, count in (("two", 2), ("three", 3)):
        for label in range(count):
            put(tmp_path / name / str(label) / "a.jpg", numbered_image(label))
    cli("pack", "two", "out/a.rec")
    return tmp_path / "out" / "a.rec"


@pytest.mark.parametrize("kept", [True, False], ids=["kept open", "opened for each read"])
@pytest.mark.parametrize("how", ["replaced", "renamed", "deleted", "overwritten"])
def test_a_loader_never_delivers_the_new_files_records(tmp_path, monkeypatch, executor, how, kept):
    if not kept:
        monkeypatch.setattr(descriptors, "capacity", lambda: 0)
    # Twins of one size and time, whose records lie at the same offsets.
    path, twin = numbered_rec(tmp_path / "a.rec", 40), tmp_path / "twin"
    image, other = numbered_image(39), numbered_image(100)[:-2]
    twin.write_bytes(path.read_bytes().replace(image, other.ljust(len(image), b"\0")[: len(image)]))
    os.utime(path, (1e9, 1e9))
    os.utime(twin, (1e9, 1e9))
    dataset, seen = ImageRecordDataset(path).transform(T.ToTensor()), []
    with DataLoader(dataset, 4, num_workers=0) as loader:
        batches = iter(loader)
        next(batches)
        if how == "replaced" and WINDOWS and kept:
            with pytest.raises(PermissionError):
                os.replace(twin, path)
            assert checked_labels(batches) == [*range(4, 40)]
            return
        if how == "overwritten":
            overwrite(path, 0, twin.read_bytes())
        elif how == "deleted":
            path.unlink()
            if WINDOWS and path.exists():  # before Windows 10, and under Wine, until it is closed
                assert checked_labels(batches) == [*range(4, 40)]
                return
        else:
            if how == "renamed":
                path.rename(tmp_path / "old.rec")
            os.replace(twin, path)
        change = {"overwritten": "modified", "deleted": "moved or deleted"}.get(how, "replaced")
        with pytest.raises(RecordError, match=f"a.rec was {change} while open"):
            for data, _ in batches:
                seen += numbers_in(data).tolist()
    assert seen == [*range(4, 4 + len(seen))]


def test_pack_replaces_a_file_that_a_dataset_has_open(cli, packed, executor):
    old, names = ImageRecordDataset(packed), contents(packed.parent).keys()
    assert sorted(labels_of(old)) == [0, 1] and old.files
    cli("pack", "three", packed, "--force")
    assert sorted(labels_of(ImageRecordDataset(packed))) == [0, 1, 2]
    with pytest.raises(RecordError, match="was replaced while open"):
        labels_of(old)
    del old
    assert {name for name in os.listdir(packed.parent) if not name.endswith(".old")} == names


def test_reindex_and_checksum_replace_files_that_a_dataset_has_open(cli, packed, executor):
    before, index = contents(packed.parent), packed.with_suffix(".idx")
    index.write_bytes(index.read_bytes().splitlines(True)[0])
    dataset, held = ImageRecordDataset(packed, index=index), open_file(index)
    labels, _ = labels_of(dataset), held.read(0, 1)
    cli("reindex", packed)
    cli("checksum", packed)
    assert labels_of(dataset) == labels
    del dataset, held
    assert contents(packed.parent).items() >= before.items()


@pytest.mark.parametrize("name", ["a.rec", "a.idx", "a.sum", "a.classes.json"])
def test_pack_changes_all_or_nothing_when_another_program_has_a_file_open(cli, packed, name):
    before = contents(packed.parent)
    with open(packed.with_name(name), "rb"):  # on Windows, that forbids renaming and deleting
        printed = cli("pack", "three", packed, "--force", status=int(WINDOWS))
    if WINDOWS:
        assert f"{name} cannot be replaced. Close the program" in printed.err
        assert contents(packed.parent) == before
    else:
        assert sorted(labels_of(ImageRecordDataset(packed))) == [0, 1, 2]


def test_python_and_the_extension_read_one_file_at_once_without_a_shared_position(tmp_path):
    data = noise(256, 256).tobytes()  # with every byte that text mode would change or stop at
    file = open_file(put(tmp_path / "a.bin", data))

    def reads_right(seed):
        offsets = np.random.RandomState(seed).randint(0, len(data) - 900, 200).astype(np.int64)
        if seed % 2:
            got = file.storage.read_ranges(0, offsets, np.full_like(offsets, 900)).tobytes()
        else:
            got = b"".join(file.read(at, 900) for at in offsets.tolist())
        return got == b"".join(data[at : at + 900] for at in offsets)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(reads_right, range(12)))
