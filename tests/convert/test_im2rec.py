"""Against the script that ships with MXNet."""

import gc
import json
import runpy
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from gluon_records import ImageRecordDataset, RecordFileDataset, recordio

from ..images.test_decoding import KINDS, jpeg
from ..support import ROOT, by_pillow, encode, in_fork, noise, outside_files
from .conftest import put


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    for number, kind in enumerate(KINDS):
        size = (41 + 9 * number, 90 - 7 * number)
        put(root / "b" / f"{kind}.jpg", jpeg(noise(*size), kind, number % 2))
    for orientation in (3, 6):
        exif = Image.Exif()
        exif[274] = orientation
        put(root / "a" / f"turned {orientation}.JPEG", by_pillow(noise(50, 31), "JPEG", exif=exif))
    put(root / "a" / "deeper" / "alpha.png", by_pillow(noise(33, 48, channels=4), "PNG"))
    put(root / "a" / "deeper" / "png.jpg", encode(noise(64, 64), ".png"))
    put(root / "a" / "notes.txt", b"no image")
    for number in range(7):
        put(root / f"é{number}.jpg", encode(noise(20, 20, number)))
    (root / "linked").symlink_to(root / "a")
    return root


def mxnet_im2rec(mx, *arguments):
    script = Path(mx.__file__).parent / "tools" / "im2rec.py"

    def run():
        cv2.setNumThreads(0)  # its threads did not come along
        sys.argv[1:] = map(str, arguments)
        runpy.run_path(str(script), None, "__main__")
        gc.collect()  # it leaves its last file open
        return True

    assert in_fork(run)  # a new Python would take seconds to import MXNet


def contents(folder, *suffixes):
    found = {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix in suffixes}
    assert found
    return found


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--recursive",
        "--recursive --no-shuffle --exts .png .txt",
        "--recursive --chunks 3 --train-ratio 0.6 --test-ratio 0.2",
        "--recursive --train-ratio 0.8",
    ],
)
def test_lists_are_the_same(mx, cli, tree, tmp_path, flags):
    (tmp_path / "theirs").mkdir()
    mxnet_im2rec(mx, tmp_path / "theirs" / "set", tree, "--list", *flags.split())
    cli("im2rec", "ours/set", tree, "--list", *flags.split())
    assert contents(tmp_path / "ours", ".lst") == contents(tmp_path / "theirs", ".lst")


def assert_same_records(mx, cli, root, tmp_path, flags):
    for side in ("ours", "theirs"):
        cli("im2rec", f"{side}/set", root, "--list", "--recursive", "--train-ratio", "0.7")
        path = tmp_path / side / "set_val.lst"
        if "--pack-label" in flags:
            path.write_text(path.read_text().replace("\t", " \t 0.25 \t", 3))
    mxnet_im2rec(mx, tmp_path / "theirs" / "set", root, *flags.split())
    for threads in (1, 3):
        cli("im2rec", "ours/set", root, *flags.split(), "--num-thread", threads)
        ours, theirs = (contents(tmp_path / side, ".rec", ".idx") for side in ("ours", "theirs"))
        assert len(ours) == 4 and ours == theirs


@pytest.mark.parametrize(
    "flags",
    [
        "--pass-through --pack-label",
        "",
        "--resize 37 --quality 70 --num-thread 2",
        "--resize 64 --center-crop --color 0",
        "--center-crop --color -1",
        "--encoding .png --quality 3 --color -1 --resize 24",
        "--encoding .png",
    ],
)
def test_records_are_byte_identical(mx, cli, tree, tmp_path, executor, flags):
    assert_same_records(mx, cli, tree, tmp_path, flags)


def test_photographs_are_byte_identical(mx, cli, tmp_path):
    assert_same_records(mx, cli, outside_files("photos")[0], tmp_path, "--resize 256")


def lengths(tmp_path):
    return {path.stem: len(path.read_text().splitlines()) for path in tmp_path.glob("*.lst")}


@pytest.mark.parametrize(
    "flags", ["--train-ratio 0.75 --test-ratio 0.25", "--test-ratio 0.25"], ids=["both", "alone"]
)
def test_ratios_lose_no_image(cli, pets, tmp_path, flags):
    cli("im2rec", "set", pets / "cat", "--list", *flags.split())
    assert lengths(tmp_path) == {"set_test": 2, "set_train": 8}


@pytest.mark.parametrize("threads", [1, 2])
def test_a_missing_image_leaves_no_file(cli, pets, tmp_path, threads):
    cli("im2rec", "set", pets, "--list", "--recursive", "--train-ratio", "0.5", "--no-shuffle")
    (pets / "émeu" / "3.jpg").unlink()
    errors = cli("im2rec", "set", pets, "--num-thread", threads, status=1).err
    assert "set_val.lst line 24: 'émeu/3.jpg' is not in" in errors
    assert not [*tmp_path.glob("*.rec"), *tmp_path.glob("*.idx"), *tmp_path.glob(".*")]
    cli("im2rec", "set", pets, "--skip-bad")
    assert len(ImageRecordDataset("set_val.rec")) == 29
    assert "3.jpg" in (tmp_path / "set.skipped.txt").read_text()


def test_extra_labels_are_kept_without_the_flag(cli, pets, tmp_path):
    (tmp_path / "set.lst").write_text("5\t1\t2.5\tcat/0.jpg\n")
    assert "All are kept" in cli("im2rec", "set", pets).err
    assert ImageRecordDataset("set.rec").labels.tolist() == [[1, 2.5]]


def test_class_numbers_can_be_carried_to_a_second_tree(cli, pets, tmp_path):
    cli("im2rec", "train", pets, "--list", "--recursive")
    names = json.loads((tmp_path / "train.lst.classes.json").read_bytes())["columns"][0]["classes"]
    assert names == ["cat", "dog", "émeu"]
    put(tmp_path / "held" / "dog" / "a.jpg", encode(noise(8, 8)))
    assert "other numbers to 'dog'" in cli("im2rec", "val", "held", "--list", "--recursive").err
    cli("im2rec", "val", "held", "--list", "--recursive", "--classes", "train.lst")
    assert (tmp_path / "val.lst").read_text() == "0\t1.000000\tdog/a.jpg\n"


def test_pass_through_still_packs_files_that_are_no_images(cli, tree):
    cli("im2rec", "set", tree / "a", "--list", "--exts", ".txt")
    cli("im2rec", "set", tree / "a", "--pass-through")
    assert recordio.unpack(RecordFileDataset("set.rec")[0])[1] == b"no image"


def test_mistakes_are_errors(cli, pets, tmp_path):
    assert "no .lst file starts with" in cli("im2rec", "set", pets, status=1).err
    assert "--recursive" in cli("im2rec", "set", pets, "--list", status=1).err
    flags = "--list", "--train-ratio", "0.8", "--test-ratio", "0.3"
    assert "more than 1" in cli("im2rec", "set", pets / "cat", *flags, status=1).err
    put(pets / "cat" / "a\tb.jpg", b"")
    assert "cannot hold" in cli("im2rec", "set", pets / "cat", "--list", status=1).err
    put(tmp_path / "deep.png", encode(noise(8, 8).astype(np.uint16) * 257, ".png"))
    (tmp_path / "set.lst").write_text("0\t0\tdeep.png\n")
    assert (
        "uint16, which .jpg cannot hold" in cli("im2rec", "set", ".", "--color", -1, status=1).err
    )


def test_the_script_is_the_command(pets, tmp_path):
    for flags in (["--list", "--recursive"], ["--resize", "16"]):
        command = [sys.executable, ROOT / "tools" / "im2rec.py", tmp_path / "set", pets, *flags]
        subprocess.run(command, check=True)
    assert {image.shape for image, _ in ImageRecordDataset(tmp_path / "set.rec")} == {(16, 16, 3)}


def test_class_names_follow_the_list_and_never_outstay_it(cli, pets, tmp_path):
    cli("im2rec", "pets", pets, "--list", "--recursive")
    cli("im2rec", "pets", pets)
    assert "émeu" in cli("info", "pets.rec").out
    cli("im2rec", "pets", pets / "cat", "--list")
    cli("im2rec", "pets", pets / "cat")
    assert not list(tmp_path.glob("*.json"))
