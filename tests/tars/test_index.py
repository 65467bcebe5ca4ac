"""The index of a shard, and the checksums in it."""

import os
import pickle
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from gluon_records import DataLoader, ImageTarDataset, RecordError
from gluon_records import transforms as T
from gluon_records.tars import opening

from ..support import checked_labels, noise, npy, overwrite
from .shards import caption, numbered_members, numbered_shards, place_of, write_tar


@pytest.fixture
def tar(tmp_path):
    return write_tar(tmp_path / "a.tar", numbered_members(range(9)))


def index_of(tar):
    return Path(f"{tar}.index")


def read_all(dataset):
    labels = checked_labels(DataLoader(dataset, 4, num_workers=0))
    return labels, dataset.column("txt"), dataset.keys.tolist()


def test_indexed_shards_are_not_scanned_and_are_the_same_dataset(cli, tmp_path, monkeypatch):
    pattern = numbered_shards(tmp_path, [5, 0, 3])
    scanned = ImageTarDataset(pattern)
    expected, pickled = read_all(scanned), pickle.dumps(scanned)
    assert "train-002.tar.index: 3 samples." in cli("reindex", pattern, "--index", "kept/").out
    assert not list(tmp_path.glob("*.i*"))
    monkeypatch.setattr(opening, "scan_shard", None)
    listed = sorted(tmp_path.glob("kept/*"))
    for index in ("kept", tmp_path / "kept", "kept/train-{000..002}.tar.index", listed):
        assert read_all(ImageTarDataset(pattern, index=index)) == expected
    cli("reindex", *sorted(tmp_path.glob("*.tar")))
    assert read_all(pickle.loads(pickled)) == expected
    assert cli("reindex", pattern).out.count("It was right already.") == 3
    with pytest.raises(ValueError, match="names 2 files for 3 shards"):
        ImageTarDataset(pattern, index=listed[:2])
    with pytest.raises(RecordError, match=r"does not exist.\n.*reindex"):
        ImageTarDataset(pattern, index="elsewhere/")


@pytest.mark.parametrize("command", ["reindex", "checksum"])
def test_a_copy_with_another_time_is_not_stale(cli, tar, tmp_path, command):
    cli(command, tar)
    copy = shutil.copyfile(tar, tmp_path / "b.tar")
    os.utime(copy, (1e9, 1e9))
    assert read_all(ImageTarDataset(copy, index=index_of(tar))) == read_all(ImageTarDataset(tar))


@pytest.mark.parametrize("command", ["reindex", "checksum"])
@pytest.mark.parametrize("member", [16, 17, 19], ids=["cls", "jpg", "txt"])
def test_a_shard_that_was_rewritten_with_its_size_is_stale(
    cli, tar, executor, monkeypatch, command, member
):
    cli(command, tar)
    size, members = tar.stat().st_size, numbered_members(range(9))
    members[member] = members[member][0], members[member][1] + b" "
    assert write_tar(tar, members).stat().st_size == size
    stale = r"(?s)a.tar does not match its index.*gluon-records reindex"
    with pytest.raises(RecordError, match=stale):
        ImageTarDataset(tar)
    monkeypatch.setattr(opening, "_HEADERS_COMPARED", 0)  # as in a large dataset
    dataset = ImageTarDataset(tar)
    if (command, member) != ("checksum", 17):  # whose checksum shows that the image is as it was
        with pytest.raises(RecordError, match=stale):
            list(DataLoader(dataset, 4, num_workers=0, on_error="skip"))
            dataset.column("txt")
    assert ("are gone" in cli("reindex", tar).err) == (command == "checksum")
    assert ImageTarDataset(tar).column("txt")[4] == members[19][1].decode()


def test_moved_members_are_never_skipped_as_damage(cli, tar, monkeypatch):
    cli("checksum", tar)
    members = numbered_members(range(9))
    members[16:18] = members[17], members[16]
    write_tar(tar, members)
    monkeypatch.setattr(opening, "_HEADERS_COMPARED", 0)
    with pytest.raises(RecordError, match="does not match its index"):
        list(DataLoader(ImageTarDataset(tar), 4, num_workers=0, on_error="skip"))


def test_a_cut_shard_is_refused_with_its_index_and_gets_no_new_one(cli, tar):
    cli("reindex", tar)
    before = index_of(tar).read_bytes()
    os.truncate(tar, place_of(tar, "00004.cls") - 1536)
    with pytest.raises(RecordError, match=r"(?s)it has [\d,]+ bytes, and had.*cut or damaged"):
        ImageTarDataset(tar)
    assert "cut short" in cli("reindex", tar, status=1).err
    assert index_of(tar).read_bytes() == before


def test_any_damage_to_an_index_is_noticed(cli, tar):
    cli("checksum", tar)
    index, data = index_of(tar), index_of(tar).read_bytes()
    places = [*range(64), *range(64, len(data), 13)]
    flipped = [data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :] for at in places]
    for changed in [*flipped, data[:-1], data[:30], b"", data + b"\0"]:
        index.write_bytes(changed)
        with pytest.raises(RecordError, match=r"a\.tar\.index "):
            _ = ImageTarDataset(tar).keys
    index.write_bytes(flipped[8])
    with pytest.raises(RecordError, match="version 3"):
        ImageTarDataset(tar)
    assert "is replaced" in cli("reindex", tar).err and len(ImageTarDataset(tar)) == 9


def test_what_the_commands_refuse(cli, tar, tmp_path):
    index_of(tar).write_text("my notes")
    assert "not an index of ours" in cli("reindex", tar, status=1).err
    assert index_of(tar).read_text() == "my notes"
    bare = write_tar(tmp_path / "b.tar", [("a.jpg", b""), ("b.txt", b"")])
    assert "has no image" in cli("reindex", bare, status=1).err
    assert "one .rec file" in cli("reindex", bare, "a.rec", status=1).err
    assert "one name" in cli("reindex", bare, "sub/b.tar", "--index", "kept/", status=1).err


@pytest.mark.parametrize("name", ["00004.cls", "00004.jpg", "00004.txt"])
def test_checksums_cover_images_labels_and_captions(cli, tar, executor, name):
    assert "checksums of 9 samples" in cli("checksum", tar).out
    overwrite(tar, place_of(tar, name) + 12 * name.endswith("jpg"), b"5")
    cli("reindex", tar)  # which keeps them
    label = "txt" if name.endswith("txt") else "cls"
    dataset = ImageTarDataset(tar, label)
    for one in (dataset, dataset.cache(1 << 20)):
        with pytest.raises(RecordError, match=r"sample '00004'.* does not match its checksum"):
            one[4]
        loader = DataLoader(one.transform(T.ToTensor()), 9, on_error="skip", num_workers=0)
        assert len(list(loader)) == len(loader.skipped) == 1
    assert len(list(ImageTarDataset(tar, label, checksums=False))) == 9
    assert "--force" in cli("checksum", tar, status=1).err
    cli("checksum", tar, "--force")
    assert len(list(ImageTarDataset(tar, label))) == 9


def test_only_some_shards_may_have_checksums(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("gluon_records.convert.tar_index._CHUNK", 300)
    pattern = numbered_shards(tmp_path, [3, 3, 3])
    cli("checksum", "train-001.tar")
    assert read_all(ImageTarDataset(pattern))[:2] == ([*range(9)], [*map(caption, range(9))])


def test_an_array_is_checked_too(cli, tmp_path):
    array = noise(60, 50)
    tar = write_tar(tmp_path / "a.tar", [("a.npy", npy(array))])
    cli("checksum", tar)
    assert np.array_equal(ImageTarDataset(tar, None)[0][0], array)
    overwrite(tar, place_of(tar, "a.npy") + 500, b"abc")
    with pytest.raises(RecordError, match="checksum"):
        ImageTarDataset(tar, None)[0]


def test_a_sample_takes_at_most_64_bytes_even_while_opening(cli, tmp_path):
    members = [(f"{n:09}.{end}", b"") for n in range(500) for end in ("cls", "jpg", "txt")]
    tar = write_tar(tmp_path / "a.tar", members, "ustar")
    cli("checksum", tar)
    tracemalloc.start()
    try:
        dataset = ImageTarDataset([tar] * 500)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(dataset) == 250_000 and peak < 64 * len(dataset)


@pytest.mark.parametrize("command", ["info", "verify", "show", "reindex", "checksum"])
def test_a_folder_of_shards_gets_a_remedy(cli, tar, command):
    assert "FOLDER/*.tar" in cli(command, tar.parent, status=1).err
