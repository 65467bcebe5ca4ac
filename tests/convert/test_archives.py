"""Class folders in a tar or a zip, and folders that are splits."""

import io
import os
import shlex
import shutil
import tarfile
import zipfile

import pytest

from gluon_records import ImageRecordDataset

from ..support import numbered_image, numbers_in
from .conftest import put
from .test_pack import files_in

FORMATS = {
    "zip": ".zip",
    "tar": ".tar",
    "gztar": ".tar.gz",
    "bztar": ".tar.bz2",
    "xztar": ".tar.xz",
}


def tar_of(members, mode="w"):
    """From names to bytes, or to a kind of link and its target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, content in members:
            info = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (info.type, info.linkname), content = content, b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def samples(path="a.rec"):
    dataset = ImageRecordDataset(path)
    return [(numbers_in(x), int(y), name) for (x, y), name in zip(dataset, dataset.files)]


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_an_archive_gives_the_same_files_as_its_folder(cli, pets, tmp_path, kind, wrapped):
    for name in ["__MACOSX/cat/0.jpg", "cat/._0.jpg", "LICENSE.txt"]:
        put(pets / name, b"clutter")
    for name in ["dog/a/1.jpg", "dog/a b/1.jpg", "dog/a/b/1.jpg"]:
        put(pets / name, numbered_image(1))
    shutil.make_archive("set", kind, *((tmp_path, "pets") if wrapped else (pets,)))
    flags = "--shuffle", "--shards", 2, "--val-ratio", 0.2
    cli("pack", pets, "one/a.rec", *flags)
    assert "'.txt'" in cli("pack", "set" + FORMATS[kind], "two/a.rec", *flags).err
    assert files_in(tmp_path / "one") == files_in(tmp_path / "two")


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_links_are_followed_only_inside_the_archive(cli, tmp_path, mode):
    outside = put(tmp_path / "outside.jpg", numbered_image(9))
    members = [
        ("/a/1.jpg", numbered_image(5)),
        ("./a/1.jpg", numbered_image(1)),
        ("b/hard.jpg", (tarfile.LNKTYPE, "a/1.jpg")),
        ("b/soft.jpg", (tarfile.SYMTYPE, "../a/1.jpg")),
        ("b/out.jpg", (tarfile.SYMTYPE, str(outside))),
        ("b/loop.jpg", (tarfile.SYMTYPE, "loop.jpg")),
    ]
    put(tmp_path / "in/set.tar", tar_of(members, mode))
    errors = cli("pack", "in/set.tar", "a.rec", status=1).err
    assert errors.count("is a link to no image") == 2 and "'a/1.jpg' more than once" in errors
    cli("pack", "in/set.tar", "a.rec", "--skip-bad")
    assert samples() == [(1, 0, "a/1.jpg"), (1, 1, "b/hard.jpg"), (1, 1, "b/soft.jpg")]
    made = {path.name for path in tmp_path.rglob("*") if not path.name.startswith("a.")}
    assert made == {"in", "set.tar", "outside.jpg"}


def test_a_name_that_leads_out_is_refused(cli, tmp_path):
    put(tmp_path / "set.tar", tar_of([("a/../../b/1.jpg", numbered_image(1))]))
    assert "lead out of it" in cli("pack", "set.tar", "a.rec", status=1).err
    assert os.listdir() == ["set.tar"]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_tar_in_a_tar_is_a_class_as_in_imagenet(cli, tmp_path, mode):
    inner = [(f"n0{n}.tar", tar_of([("x.JPEG", numbered_image(n))])) for n in (1, 0)]
    put(tmp_path / "set.tar", tar_of(inner, mode))
    cli("pack", "set.tar", "a.rec")
    assert samples() == [(0, 0, "n00/x.JPEG"), (1, 1, "n01/x.JPEG")]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, at: data[:at],
        lambda data, at: data[: at + 100],
        lambda data, at: data[: at + 600],
        lambda data, at: data[:at] + b"?" + data[at + 1 :],
        lambda data, at: data[:at] + bytes(512) + data[at + 512 :],
        lambda data, at: b"<html>",
    ],
)
def test_a_damaged_tar_never_passes_for_a_shorter_one(cli, tmp_path, damage):
    data = tar_of([(f"{name}/1.jpg", numbered_image(1)) for name in "abc"])
    put(tmp_path / "set.tar", damage(data, data.index(b"c/1.jpg")))
    assert "Download or copy it again" in cli("pack", "set.tar", "a.rec", status=1).err


@pytest.mark.parametrize("kind", ["zip", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("how", ["cut", "changed"])
def test_damage_to_a_compressed_archive_is_found(cli, pets, tmp_path, kind, how):
    path = tmp_path / shutil.make_archive("set", kind, pets)
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= how == "changed"
    path.write_bytes(data[:-6] if how == "cut" else data)
    errors = cli("pack", path, "a.rec", status=1).err
    assert "Download or copy it again" in errors or "cannot be taken out of the archive" in errors


@pytest.mark.parametrize(
    ("encoding", "flags"), [("utf-8", []), ("cp866", ["--text-encoding=cp866"])]
)
def test_zip_names_in_the_systems_encoding(cli, tmp_path, encoding, flags):
    raw = "кошка".encode(encoding)
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w") as archive:
        archive.writestr("Q" * len(raw) + "Q1.jpg", numbered_image(1))
        archive.writestr("dog\\1.jpg", numbered_image(0))
    path.write_bytes(path.read_bytes().replace(b"Q" * len(raw) + b"Q", raw + b"\\"))
    cli("pack", path, "a.rec", *flags)
    assert samples() == [(0, 0, "dog/1.jpg"), (1, 1, "кошка/1.jpg")]


def suggested(errors):
    lines = [line for line in errors.splitlines() if line.startswith("  gluon-records ")]
    return [shlex.split(line.replace(os.sep, "/"))[1:] for line in lines]


@pytest.fixture
def splits(tmp_path):
    for name, number in {"Train/cat": 0, "Train/dog": 1, "val/dog": 1, "test": 7}.items():
        put(tmp_path / "my data" / name / "a.jpg", numbered_image(number))
    return tmp_path / "my data"


@pytest.mark.parametrize("source", ["my data", "set.zip"])
def test_splits_are_refused_with_commands_that_work(cli, splits, tmp_path, source):
    shutil.make_archive("set", "zip", tmp_path, splits.name)
    errors = cli("pack", source, "out/a.rec", "--resize", 16, status=1).err
    assert "'Train' (2 folders, 2 images)" in errors and not os.path.exists("out")
    for command in suggested(errors):
        cli(*command)
    assert samples("out/a_Train.rec") == [(0, 0, "cat/a.jpg"), (1, 1, "dog/a.jpg")]
    assert samples("out/a_val.rec") == [(1, 1, "dog/a.jpg")]
    assert samples("out/a_test.rec") == [(7, -1, "a.jpg")]
    assert ImageRecordDataset("out/a_val.rec")[0][0].shape == (16, 16, 3)


def test_splits_are_classes_if_the_user_says_so(cli, splits, tmp_path):
    (tmp_path / "names.txt").write_text("cat\ndog\nTrain\n")
    assert len(suggested(cli("pack", splits, "a.rec", "--classes", "names.txt", status=1).err)) == 3
    (tmp_path / "names.txt").write_text("Train\nval\ntest\n")
    cli("pack", splits, "a.rec", "--classes", "names.txt")
    assert ImageRecordDataset("a.rec").labels.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("names", [("train", "bus"), ("goods_train", "steam_train")])
def test_a_train_can_be_a_class(cli, tmp_path, names):
    for name in names:
        put(tmp_path / "set" / name / "red" / "a.jpg", numbered_image(0))
    cli("pack", "set", "a.rec")
    assert ImageRecordDataset("a.rec").classes == sorted(names)


@pytest.mark.parametrize("source", ["set", "set.zip"])
def test_splits_that_were_each_unpacked_into_a_folder_of_their_name(cli, tmp_path, source):
    for n, (split, inside) in enumerate(
        [("train", "a"), ("train", "b"), ("test", "b"), ("pred", "")]
    ):
        put(tmp_path / f"set/seg_{split}/seg_{split}/{inside}/0.jpg", numbered_image(n))
    shutil.make_archive("set", "zip", "set")
    for command in suggested(cli("pack", source, "a.rec", status=1).err):
        cli(*command)
    assert samples("a_seg_train.rec") == [(0, 0, "a/0.jpg"), (1, 1, "b/0.jpg")]
    assert samples("a_seg_test.rec") == [(2, 1, "b/0.jpg")]
    assert samples("a_seg_pred.rec") == [(3, -1, "0.jpg")]


def test_force_and_val_ratio_go_only_where_they_were_meant(cli, splits):
    errors = cli("pack", splits, "Train.rec", "--force", "--val-ratio", 0.5, status=1).err
    flags = {words[2]: {"--force", "--val-ratio"} & set(words) for words in suggested(errors)}
    assert flags == {"Train.rec": {"--force", "--val-ratio"}, "val.rec": set(), "test.rec": set()}


@pytest.mark.parametrize(
    ("folders", "remark"),
    [
        (["train/cat", "test/cat", "single_image"], "If they are splits"),
        (["cat/train", "cat/test", "dog/train"], "'test', 'train', are mixed"),
    ],
)
def test_splits_among_or_inside_classes_get_a_remark(cli, tmp_path, folders, remark):
    for folder in folders:
        put(tmp_path / "set" / folder / "a.jpg", numbered_image(0))
    assert remark in cli("pack", "set", "a.rec").err
