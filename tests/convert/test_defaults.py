"""What pack asks about, refuses or keeps, where going ahead would give a wrong dataset."""

import os
import shutil
import stat
import sys

import numpy as np
import pytest

from gluon_records import ImageFolderDataset, ImageRecordDataset

from ..support import encode, numbered_image
from .conftest import put
from .test_archives import samples, suggested, tar_of


def numbered_folders(root, names=("1", "2", "10")):
    for name in names:
        put(root / name / "a.jpg", numbered_image(int(name)))


@pytest.mark.parametrize("source", ["my set", "my set.zip"])
def test_the_order_of_numbered_folders_is_asked_for(cli, tmp_path, source):
    numbered_folders(tmp_path / "my set")
    shutil.make_archive("my set", "zip", "my set")
    numeric, text = suggested(cli("pack", source, "a.rec", "--force", status=1).err)
    cli(*numeric)
    assert [sample[:2] for sample in samples()] == [(1, 0), (2, 1), (10, 2)]
    cli(*text)
    assert [sample[:2] for sample in samples()] == [(1, 0), (10, 1), (2, 2)]
    assert ImageRecordDataset("a.rec").classes == ImageFolderDataset("my set").classes


def test_nothing_is_asked_where_the_order_is_clear(cli, tmp_path):
    numbered_folders(tmp_path / "padded", ["01", "02", "10"])
    cli("pack", "padded", "padded.rec")
    numbered_folders(tmp_path / "set")
    cli("pack", "set", "a.rec", "--classes", put(tmp_path / "names.txt", b"2\n10\n1\n"))
    assert ImageRecordDataset("a.rec").classes == ["2", "10", "1"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pets --class-order numeric", "named by whole numbers"),
        ("pets --class-order text --classes a.csv", "means nothing with --classes"),
        ("a.csv --class-order text", "means nothing for a CSV"),
        ("pets --drawn-on stored", "means nothing without --boxes"),
    ],
)
def test_a_flag_that_cannot_take_effect_is_refused(cli, pets, tmp_path, words, message):
    put(tmp_path / "a.csv", b"pets/cat/0.jpg,1\n")
    source, *flags = words.split()
    assert message in cli("pack", source, "a.rec", *flags, status=1).err


def test_the_first_split_gives_its_order_to_the_others(cli, tmp_path):
    for split in ("train", "val"):
        numbered_folders(tmp_path / "set" / split)
    for command in suggested(cli("pack", "set", "a.rec", "--class-order", "text", status=1).err):
        cli(*command)
    assert ImageRecordDataset("a_val.rec").classes == ["1", "10", "2"]


@pytest.fixture
def scans(tmp_path):
    for n in range(3):
        put(tmp_path / f"scans/a/{n}.png", encode(np.full((8, 8), 4095 - n, np.uint16), ".png"))
    return tmp_path / "scans"


def test_12_bit_images_are_not_made_black(cli, scans):
    assert "flag=-1" in cli("pack", scans, "a.rec", "--resize", 4, status=1).err
    cli("pack", scans, "a.rec", "--resize", 4, "--color", -1, "--encoding", ".png")
    assert ImageRecordDataset("a.rec", flag=-1)[0][0].max() == 4095
    cli("im2rec", "b", scans, "--list", "--recursive")
    assert "--color -1" in cli("im2rec", "b", scans, status=1).err
    cli("im2rec", "b", scans, "--pass-through")


@pytest.mark.parametrize("flags", ["", "--encoding .npy", "--color 1", "--resize 4 --color 0"])
def test_12_bit_images_are_packed_as_they_are_or_as_asked(cli, scans, flags):
    assert "3 records" in cli("pack", scans, "a.rec", *flags.split()).out


@pytest.mark.parametrize("other", [np.uint8(9), np.uint16(16384)])
def test_a_dark_image_among_others_is_no_error(cli, scans, other):
    put(scans / "a/1.png", encode(np.full((8, 8), other), ".png"))
    assert "3 records" in cli("pack", scans, "a.rec", "--resize", 4).out


def test_16_bit_targets_are_refused_only_as_images(cli, scans, tmp_path):
    for n in range(3):
        put(tmp_path / f"photos/a/{n}.jpg", numbered_image(n, 8))
    words = "pack", "photos", "a.rec", "--targets", scans, "--resize", 4
    assert "the targets in" in cli(*words, "--targets-are", "images", status=1).err
    cli(*words)


@pytest.mark.parametrize("seed", range(3))
def test_all_lines_of_a_file_go_to_one_side(cli, pets, tmp_path, seed):
    spellings = ["dog/{}.jpg,1", "./dog/{},1", "cat/../dog/{}.jpg,0"]
    lines = [spelling.format(n) for spelling in spellings for n in range(20)]
    source = put(pets / "list.csv", "\n".join(["file,label", *lines]).encode())
    cli("pack", source, "a.rec", "--val-ratio", 0.25, "--seed", seed)
    train, val = (
        [os.path.basename(name) for name in ImageRecordDataset(path).files]
        for path in ("a.rec", "a_val.rec")
    )
    assert (len(train), len(val)) == (45, 15) and not set(train) & set(val)


def test_class_folders_may_hold_captions(cli, tmp_path):
    members = [(f"{name}/1.{kind}", numbered_image(0)) for name in "ab" for kind in ("jpg", "txt")]
    cli("pack", put(tmp_path / "set.tar", tar_of(members)), "a.rec")
    assert ImageRecordDataset("a.rec").classes == ["a", "b"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("pack pets a.rec --val-ratio 0.2", "pack pets a.rec --val-ratio 0.5 --force"),
        ("pack pets a.rec", "pack pets a.rec --shards 2 --force"),
        ("im2rec a pets --list --recursive", "im2rec a pets --list --recursive --no-shuffle"),
        ("im2rec a pets --list --recursive; im2rec a pets", "im2rec a pets --resize 8"),
        ("pack pets a.rec", "checksum a.rec --force"),
        ("pack pets a.rec; show a.rec", "show a.rec --force"),
        ("pack pets a.rec", "reindex a.rec"),
    ],
)
def test_what_is_replaced_keeps_its_mode(cli, pets, tmp_path, first, second):
    def outputs():
        return {path: path.stat() for path in tmp_path.iterdir() if path.is_file()}

    for command in first.split(";"):
        cli(*command.split())
    if second.startswith("reindex"):
        os.truncate("a.idx", (tmp_path / "a.idx").read_bytes().index(b"\n") + 1)
    for path in outputs():
        path.chmod(0o640)
        os.utime(path, (0, 0))
    cli(*second.split())
    assert any(status.st_mtime for status in outputs().values())
    assert {stat.S_IMODE(status.st_mode) for status in outputs().values()} == {0o640}
