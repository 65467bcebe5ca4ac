"""Finding the samples of a tar, and refusing one that is cut or damaged."""

import bz2
import gzip
import lzma
import os
import shutil
import subprocess
import tarfile
import warnings

import numpy as np
import pytest

from gluon_records import ImageTarDataset, RecordError
from gluon_records.storage import open_file
from gluon_records.tars import entries, headers
from gluon_records.tars.patterns import expand_shards
from gluon_records.tars.scan import scan_shard

from ..support import encode, noise, numbered_image
from .shards import FORMATS, caption, numbered_members, tar_bytes, with_header_sum, write_tar

pytestmark = pytest.mark.usefixtures("executor")


def contents(path):
    """Each sample's key, and its members' bytes by field."""
    data = path.read_bytes()
    return [
        (key, {field: data[at : at + size] for field, at, size in [image, *others]})
        for key, image, others in scan_shard(open_file(path)).samples()
    ]


def entry(name, kind, **attributes):
    info = tarfile.TarInfo(name)
    info.type = kind
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info


def with_pax(records):
    """A tar of one image, with these bytes as its PAX header."""
    return tar_bytes([(entry("pax", tarfile.XHDTYPE), records), ("a.jpg", b"abc")], "ustar")


def refused(path, data, problem):
    path.write_bytes(data)
    with pytest.raises(RecordError, match=problem) as caught:
        ImageTarDataset(path, None)
    assert caught.value.path == str(path) and str(caught.value).count("\n") >= 1


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_gives_the_keys_and_the_members(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(entries, "_ENTRIES_AT_ONCE", 3)
    keys = ["a", "./b", "v1.2/c d", "é猫", "f" * 120 + "/" + "g" * 90, "h" * 96]
    keys += ["i" * 300, "j/" * 900 + "k"] * (kind != "ustar")
    samples = [(key, {"jpg": bytes(n * 256), "x.txt": b"%d" % n}) for n, key in enumerate(keys)]
    samples[5][1]["txt"] = samples[5][1].pop("x.txt")
    members = [(f"{key}.{end}", data) for key, its in samples for end, data in its.items()]
    passed = ["README", "./._b.jpg", ".hidden.jpg", "__meta__/a.json", "__a.b__", "v1.2/none"]
    members[1:1] = [(name, b"no") for name in passed]
    members[1:1] = [(entry("d.jpg", kind), b"") for kind in (tarfile.DIRTYPE, tarfile.FIFOTYPE)]
    assert contents(write_tar(tmp_path / "a.tar", members, kind)) == samples


def test_rare_headers(tmp_path):
    path, expected = tmp_path / "a.tar", [("a", {"jpg": b"abc"})]
    plain = tar_bytes([("a.jpg", b"abc")], "gnu")
    in_base_256 = with_header_sum(plain[:124] + b"\x80" + (3).to_bytes(11, "big") + plain[136:])
    with_spaces = with_header_sum(plain[:124] + b"3 ".rjust(12) + plain[136:])
    without_magic = with_header_sum(plain[:257] + bytes(255) + plain[512:])
    sized = with_pax(b"10 size=3\n")
    size_in_pax = sized[:1024] + with_header_sum(sized[1024:1148] + bytes(12) + sized[1160:])
    for_all = tar_bytes([(entry("g.x", tarfile.XGLTYPE), b"7 a=bc\n"), ("a.jpg", b"abc")], "gnu")
    for data in (in_base_256, with_spaces, without_magic, size_in_pax, for_all, plain[:2048]):
        path.write_bytes(data)
        assert contents(path) == expected


@pytest.mark.parametrize("options", ["-Hgnu", "-Hposix", "-Hustar", "-Hv7", "-b2048", "-b126"])
def test_what_gnu_tar_writes(tmp_path, options):
    if not shutil.which("tar") or b"GNU" not in subprocess.check_output(["tar", "--version"]):
        pytest.skip("needs GNU tar")
    folder = tmp_path / ("d" * (20 if options == "-Hv7" else 95))
    folder.mkdir()
    for name, data in numbered_members(range(3)):
        (folder / name).write_bytes(data)
    subprocess.run(["tar", options, "--sort=name", "-cf", "a.tar", folder.name], cwd=tmp_path)
    dataset = ImageTarDataset(tmp_path / "a.tar")
    assert dataset.keys.tolist() == [f"{folder.name}/{n:05}" for n in range(3)]
    assert dataset.column("txt") == list(map(caption, range(3)))


def test_samples_are_those_that_webdataset_reads_of_its_own_shards(tmp_path):
    webdataset = pytest.importorskip("webdataset")
    with webdataset.ShardWriter(str(tmp_path / "s-%03d.tar"), maxcount=4, verbose=0) as writer:
        for n in range(10):
            image = {"jpg": numbered_image(n)} if n % 3 else {"png": encode(noise(9, 5), ".png")}
            fields = {"cls": n - 2, "txt": caption(n), "json": {"a": [n, None, "é"]}, "a.id": n}
            writer.write({"__key__": f"{'ü' * 9 * n}/k{n}", **image, **fields})
    pattern = str(tmp_path / "s-{000..001}.tar") + "::" + str(tmp_path / "s-002.tar")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)  # it leaves its files open
        theirs = list(webdataset.WebDataset(pattern, shardshuffle=False).decode("rgb8"))
    ours = ImageTarDataset(pattern)
    assert ours.keys.tolist() == [one["__key__"] for one in theirs] and len(ours) == 10
    assert sorted(ours.fields) == ["a.id", "cls", "json", "txt"]
    for name in ours.fields:
        assert list(ours.column(name)) == [one[name] for one in theirs]
    for (image, label), one in zip(ours, theirs):
        assert np.array_equal(image, one.get("jpg", one.get("png"))) and label == one["cls"]


@pytest.mark.parametrize("kind", ["gnu", "pax"])
def test_every_cut_is_noticed(tmp_path, kind):
    data = tar_bytes(numbered_members(range(2)), kind)
    end = -(-len(data.rstrip(b"\0")) // 512) * 512
    for size in sorted({*range(0, end + 1024, 512), *range(300, end + 1024, 397), end + 1023}):
        refused(tmp_path / "a.tar", data[:size], f"cut short: it ends at byte {size:,}")


def test_damage_to_a_header_is_noticed(tmp_path):
    path, data = tmp_path / "a.tar", tar_bytes(numbered_members(range(2)))
    for at in (2048, 2048 + 130, 3072 + 1, 3072 + 150, 3072 + 511):
        changed = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        refused(path, changed, f"the header at byte {at - at % 512:,} is not valid")
    for count in (512, 1024, 2048):
        zeroed = data[:2048] + bytes(count) + data[2048 + count :]
        refused(path, zeroed, "zeros that end a tar at byte 2,048")
    refused(path, data + data, "several tars were joined")
    refused(path, data[:2048] + bytes(60 * 10240 - 2048), "zeros that end a tar")
    refused(path, numbered_image(0), "is not a tar")


@pytest.mark.parametrize(
    "names, problem",
    [
        ("a.jpg a.txt a.JPG", r"'a\.JPG' twice"),
        ("a.jpg b.txt c.jpg", r"sample 'b' .* has no image, only \.txt"),
        ("a.jpg b.jpg a.txt", r"sample 'a' .* has no image"),
        ("a.jpg a.png b.png", r"sample 'b' .* has no image, only \.png"),
        ("a.npy b.jpg b.npy", r"sample 'a' .* has no image"),
        (" ".join(f"a.{n}.jpg" for n in range(256)), "no dot in their keys"),
    ],
    ids=range(6),
)
def test_samples_that_make_no_sense(tmp_path, names, problem):
    refused(tmp_path / "a.tar", tar_bytes([(name, b"1") for name in names.split()]), problem)


def test_a_link_is_never_lost_silently(tmp_path):
    path, link = tmp_path / "a.tar", entry("b.txt", tarfile.LNKTYPE, linkname="a.txt" * 30)
    refused(path, tar_bytes([("b.jpg", b"1"), (link, b"")], "gnu"), "only a link for 'b.txt'")
    with pytest.warns(UserWarning, match="--dereference"):
        assert contents(write_tar(path, [("a.jpg", b"1"), (link, b"")])) == [("a", {"jpg": b"1"})]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_tar_names_pack(tmp_path, compress):
    data = compress(tar_bytes(numbered_members([0])))
    refused(tmp_path / "a.tar", data, "(?s)is compressed with .*gluon-records pack")


def test_hostile_headers_are_refused_without_reading_what_they_claim(tmp_path, storage_log):
    path, plain = tmp_path / "a.tar", tar_bytes([("a.jpg", b"abc")], "gnu")
    for records in (b"0 a=b\n", b"99 a=b\n", b"6 abc\n", b"6 a=bc", b"9" * 5000, b"-6 a=b\n"):
        refused(path, with_pax(records), "PAX record that is not valid")
    refused(path, with_pax(b"11 size=-1\n"), "PAX size")
    refused(path, with_pax(b"27 size=" + b"9" * 18 + b"\n"), "cut short")
    refused(path, with_pax(b"5011 path=" + b"a" * 5000 + b"\n"), "name of more than 4,096")
    refused(path, with_pax(b"22 GNU.sparse.major=1\n"), "in pieces")
    refused(path, with_pax(b"6 a=b\n")[:1024] * 10 + plain, "more than 8 extended headers")
    refused(path, with_pax(bytes(headers.LARGEST_EXTENSION + 1)), "extends the next by more than")
    for size, problem in [(b"\x80" + b"\xff" * 11, "cut short"), (b"\xff" * 12, "not valid")]:
        refused(path, with_header_sum(plain[:124] + size + plain[136:]), problem)
    assert max(size for _, _, size in storage_log) < 10_000


def test_patterns_expand_as_webdatasets_do(tmp_path):
    braceexpand = pytest.importorskip("braceexpand").braceexpand
    patterns = ["a{0..10}", "a{08..11}b{x,,y}", "{3..1}", "{0..010..5}", "{a,b{1..2}}", "a{b}c"]
    for pattern in patterns:
        assert expand_shards(pattern) == list(braceexpand(pattern))


def test_lists_and_names_that_are_no_patterns(tmp_path):
    assert expand_shards(["a::b{1..2}", b"c"]) == ["a", "b1", "b2", "c"]
    (tmp_path / "a{1..2}.tar").touch()
    for name in (os.fspath(tmp_path / "a{1..2}.tar"), "zip://a.tar::b.zip", "http://[::1]/a.tar"):
        assert expand_shards(name) == [name]
    with pytest.raises(ValueError, match="Give the URL itself"):
        expand_shards("pipe:cat a.tar")
    with pytest.raises(ValueError, match="empty"):
        ImageTarDataset([])
    for name in (tmp_path, tmp_path / "*.tar"):
        with pytest.raises(ValueError, match="is not a shard"):
            ImageTarDataset(name)


def test_a_slow_opening_shows_its_progress(tmp_path, monkeypatch, capsys):
    path = write_tar(tmp_path / "a.tar", numbered_members([0]))
    monkeypatch.setattr("gluon_records.tars.opening._QUIET_SECONDS", 0)
    ImageTarDataset([path, path])
    assert "opening 2 shards: 100%" in capsys.readouterr().err
