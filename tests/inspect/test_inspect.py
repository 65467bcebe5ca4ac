import json
import os
import struct
import warnings

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset, RecordError, RecordFileDataset, recordio
from gluon_records.datasets.sheets.lettering import label_text

from ..datasets.test_layouts import face_file
from ..support import (
    MAGIC,
    checked_labels,
    encode,
    noise,
    numbered_image,
    numbered_rec,
    offsets_of,
    overwrite,
    write_images,
    write_payloads,
)

KEYS = [100 + 3 * number for number in range(20)]


@pytest.fixture
def path(tmp_path):
    """The keys are not the header ids."""
    payloads = [recordio.pack((0, n, n, 0), numbered_image(n)) for n in range(20)]
    return write_payloads(tmp_path / "a.rec", payloads, KEYS)


def opened(path, kind=ImageRecordDataset):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* stops before the end")
        return kind(path)


def test_info(cli, pets, executor):
    cli("pack", pets, "a.rec")
    summary = json.loads(cli("info", "a.rec", "--json").out)
    assert (summary["records"], summary["layout"], summary["label_shapes"]) == (60, "plain", [[]])
    assert [(one["name"], one["count"]) for one in summary["classes"]] == [
        ("cat", 10),
        ("dog", 20),
        ("émeu", 30),
    ]
    assert summary["sample"]["formats"] == {"JPEG": 60}
    assert summary["sample"]["width"] == {"min": 24, "median": 34, "max": 53}
    assert bool(summary["native_decoder"]) == (executor == "native")
    assert "10 to 30, median 20" in cli("info", "a.rec").out


def test_info_on_other_dialects(cli, tmp_path, path):
    def info(path):
        assert "layout" in cli("info", path).out
        return json.loads(cli("info", path, "--json").out)

    faces = info(face_file(tmp_path / "faces.rec", vector=True))
    assert (faces["layout"], faces["records"], faces["images"]) == ("insightface", 17, 12)
    assert len(faces["classes"]) == 4
    boxes = [[2, 5, 1, 0.1, 0.1, 0.5, 0.5], [2, 5]]
    found = info(write_images(tmp_path / "boxes.rec", [numbered_image(0)] * 2, boxes))
    assert (found["looks_like"], found["label_shapes"], found["classes"]) == (
        "detection",
        [[2], [7]],
        None,
    )
    assert info(write_payloads(tmp_path / "text.rec", [b"some text"]))["layout"] == "not images"
    overwrite(path, offsets_of(path)[5], b"oops")
    assert (info(path)["unreadable"], info(path)["sample"]["formats"]["unreadable"]) == (1, 1)


def bad_records(cli, path, status=1):
    listed = json.loads(cli("verify", path, "--json", status=status).out)["bad"]
    return [(one["key"], one["offset"]) for one in listed]


def test_valid_files_verify(cli, path, tmp_path):
    assert "all 20 records are valid" in cli("verify", path).out
    assert bad_records(cli, face_file(tmp_path / "faces.rec"), status=0) == []
    assert "only its frames" in cli("verify", write_payloads(tmp_path / "t.rec", [MAGIC, b"x"])).err


def test_verify_lists_every_bad_record(cli, path, executor):
    offsets = offsets_of(path)
    overwrite(path, offsets[2], b"oops")
    overwrite(path, offsets[5] + 4, struct.pack("<I", offsets[7] - offsets[5] - 8))
    overwrite(path, offsets[9] + 8, b"\xff\xff\xff\x7f")
    overwrite(path, offsets[12] + 32, bytes(200))
    os.truncate(path, offsets[18] + 50)
    rows = [2, 5, 9, 12, 18, 19]
    assert bad_records(cli, path) == [(KEYS[row], offsets[row]) for row in rows]
    assert f"record 106 at byte {offsets[2]:,} does not" in cli("verify", path, status=1).out


def test_verify_finds_damage_below_any_crop(cli, tmp_path):
    data = encode(noise(200, 200))
    path = write_images(tmp_path / "a.rec", [data, data[:-3000] + b"\xff\xd9"])
    assert bad_records(cli, path) == [(1, offsets_of(path)[1])]


def test_verify_checks_the_index_and_the_kind_of_file(cli, path, tmp_path):
    index = path.with_suffix(".idx")
    index.write_text(index.read_text() + "7\t40\n")
    assert bad_records(cli, path) == [(7, 40)]
    index.write_text(index.read_text() + "7\t0\n")
    assert "duplicate key 7" in cli("verify", path, status=1).out
    path.write_bytes(b"PK\x03\x04")
    assert "zip archive" in cli("verify", path, status=1).out


def cut_out(path, start, size, put=b""):
    data = path.read_bytes()
    path.write_bytes(data[:start] + put + data[start + size :])


@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        (lambda path, at: os.truncate(path, at[17] + 50), [17, 18, 19]),
        (lambda path, at: os.truncate(path, at[17]), [17, 18, 19]),
        (lambda path, at: overwrite(path, 0, b"oops"), [0]),
        (lambda path, at: overwrite(path, at[4], b"\x55" * (at[5] - at[4] + 40)), [4, 5]),
        (lambda path, at: overwrite(path, at[4] + 300, bytes(at[6] - at[4])), [4, 5, 6]),
        (lambda path, at: overwrite(path, at[4] + 4, b"\x10\0\0\0"), [4]),
        (lambda path, at: overwrite(path, at[4] + 4, b"\xff\xff\xff\x0f"), [4]),
        (lambda path, at: cut_out(path, at[12] + 100, 3), [12]),
        (lambda path, at: cut_out(path, at[0] + 100, at[3] + 1), [0, 1, 2, 3]),
        (lambda path, at: cut_out(path, at[18] + 100, 3), [18]),
        (lambda path, at: cut_out(path, at[12], 0, b"seven b"), []),
    ],
)
def test_reindex_keeps_all_that_is_valid_with_its_keys(cli, path, damage, lost):
    old_index = path.with_suffix(".idx").read_bytes()
    damage(path, offsets_of(path))
    damaged = path.read_bytes()
    out = cli("reindex", path).out
    kept, dataset = [number for number in range(20) if number not in lost], opened(path)
    assert checked_labels(DataLoader(dataset, 8)) == kept
    assert len(list(opened(path, RecordFileDataset))) == len(kept)
    assert dataset.keys.tolist() == [KEYS[number] for number in kept]
    assert all(f"lost: record {KEYS[number]} at" in out for number in lost)
    assert path.read_bytes() == damaged and path.with_suffix(".idx.old").read_bytes() == old_index
    assert "right already" in cli("reindex", path).out


@settings(max_examples=60)
@given(st.data())
def test_reindex_after_any_one_injury_gives_only_right_samples(cli, tmp_path, data):
    path = numbered_rec(tmp_path / "a.rec", 8)
    start, size = data.draw(st.integers(0, path.stat().st_size - 1)), data.draw(st.integers(1, 600))
    starts = [*offsets_of(path), path.stat().st_size]
    untouched = [n for n in range(8) if starts[n + 1] <= start or starts[n] >= start + size]
    cut_out(path, start, size, b"\x55" * data.draw(st.sampled_from([0, size])))
    cli("reindex", path)
    dataset = opened(path)
    for number in untouched:
        image, label = dataset[dataset.keys.tolist().index(number)]
        assert label == number and (image[0, 0] // 16).tolist() == [number, 0, 0]
    for position in range(len(dataset)):
        try:
            dataset[position]
        except RecordError as error:  # `reindex` keeps an image that may only be too large
            assert "above the limit" in str(error) and error.key not in untouched


def test_reindex_without_a_usable_index_takes_the_header_ids(cli, tmp_path):
    path = face_file(tmp_path / "a.rec")
    index, original = path.with_suffix(".idx"), path.with_suffix(".idx").read_text()
    index.unlink()
    cli("reindex", path)
    assert index.read_text() == original
    for number, broken in enumerate(["", "0\t0\n1\t44\n2\t88\n", original[:30] + "x\n"]):
        index.write_text(broken)
        cli("reindex", path)
        assert index.read_text() == original
        assert path.with_suffix(f".idx.old{number or ''}").read_text() == broken


def test_reindex_keeps_text_keys_in_their_order_and_parts_duplicates(cli, tmp_path):
    path = write_payloads(tmp_path / "a.rec", [b"a", b"b", b"c"])
    path.with_suffix(".idx").write_text("z\t24\ny\t0\ny\t12\n")
    assert "1 record had no key of its own, and got the key 0" in cli("reindex", path).err
    dataset = RecordFileDataset(path)
    assert list(zip(dataset.keys, dataset)) == [("z", b"c"), ("y", b"a"), ("0", b"b")]


def assert_round_trip(cli, path, list_name):
    cli("extract", path, "out")
    cli("pack", f"out/{list_name}", "again/b.rec")
    for suffix in (".rec", ".idx"):
        assert (path.parent / f"again/b{suffix}").read_bytes() == path.with_suffix(
            suffix
        ).read_bytes()


def test_extract_gives_the_files_back_and_a_list_that_packs_the_same(cli, pets, tmp_path):
    cli("pack", pets, "a.rec", "--shuffle")
    assert_round_trip(cli, tmp_path / "a.rec", "list.lst")
    assert (tmp_path / "out/dog/10.jpg").read_bytes() == (pets / "dog/0.jpg").read_bytes()
    assert (tmp_path / "again/b.classes.json").read_text() == (
        tmp_path / "a.classes.json"
    ).read_text()
    assert "not an empty folder" in cli("extract", "a.rec", "out", status=1).err


def test_every_float32_label_survives_the_list(cli, tmp_path):
    bits = np.random.RandomState(0).randint(2**32, size=4000, dtype=np.uint32).view(np.float32)
    labels = [bits[~np.isnan(bits)], 1.234, -0.0, [float("nan"), float("-inf")], 2.0**30]
    images = [encode(noise(8, 8), kind) for kind in (".jpg", ".png", ".webp", ".bmp", ".ppm")]
    assert_round_trip(cli, write_images(tmp_path / "a.rec", images, labels), "list.lst")


def test_a_face_file_survives_with_its_bookkeeping(cli, tmp_path):
    assert_round_trip(cli, face_file(tmp_path / "a.rec"), "list.jsonl")


def test_keys_and_class_names_never_lead_outside(cli, tmp_path):
    names = [
        "../../up",
        "/abs",
        "..",
        "C:\\x",
        "=SUM(A1)",
        "-rf",
        "list.lst",
        "a/b",
        "a_b",
        "é" * 300,
    ]
    payloads = [recordio.pack((0, n if n else [n], n, 2**63), numbered_image(n)) for n in range(10)]
    (tmp_path / "deep").mkdir()
    path = write_payloads(tmp_path / "a.rec", payloads, names)
    content = {"version": 1, "columns": [{"name": "class", "classes": names}]}
    (tmp_path / "a.classes.json").write_text(json.dumps(content))
    before = set(tmp_path.rglob("*"))
    cli("extract", path, "deep/out")
    made = set(tmp_path.rglob("*")) - before
    assert all(tmp_path / "deep/out" in (one, one.parent, one.parent.parent) for one in made)
    assert len([one for one in made if one.suffix == ".jpg"]) == 10
    assert_round_trip(cli, path, "list.jsonl")


def test_extract_names_what_it_cannot_read(cli, path, tmp_path):
    overwrite(path, offsets_of(path)[5], b"oops")
    assert "not extracted: record 115" in cli("extract", path, "out", status=1).out
    assert len(list(tmp_path.glob("out/*/*.jpg"))) == 19


def test_show_draws_the_images_asked_for_with_captions(cli, path):
    overwrite(path, offsets_of(path)[5], b"oops")
    assert "record 115" in cli("show", path, "-o", "s.png", "--keys", 109, 115).err
    sheet = cv2.imread("s.png")[..., ::-1]
    assert (sheet[10, 10] // 16).tolist() == [3, 0, 0] and sheet[10, 180].tolist() == [200, 0, 0]
    assert sheet[168:180, :160].min() < 100 and sheet[183:195, :160].min() < 100
    assert "--force" in cli("show", path, "-o", "s.png", status=1).err
    assert "no image with the key 'x'" in cli("show", path, "--keys", "x", status=1).err
    assert cli("show", path, "-o", "s.png", "--force").out == "s.png: 20 images\n"
    assert label_text(np.float32([1, 0.25]), ["cat", "dog"]) == "1 dog 0.25"


def test_one_damaged_header_does_not_renumber_the_rest(cli, tmp_path):
    path = face_file(tmp_path / "a.rec")
    overwrite(path, offsets_of(path)[3] + 8, bytes(512))
    path.with_suffix(".idx").unlink()
    cli("reindex", path)
    assert opened(path).keys.tolist() == [1, 2, 3, *range(5, 13)]
    assert "outside its 16 valid records" in cli("verify", path, status=1).out


def test_reindex_is_not_misled_by_an_index_that_starts_alike(cli, tmp_path):
    images = [numbered_image(number, 24 + 8 * number) for number in range(6)]
    other = write_images(tmp_path / "b.rec", images[:2] + images[3:], keys=[10, 11, 12, 13, 14])
    path = write_images(tmp_path / "a.rec", images)
    os.replace(other.with_suffix(".idx"), path.with_suffix(".idx"))
    assert "0 lost" in cli("reindex", path).out
    assert opened(path).keys.tolist() == list(range(6))


def test_verify_takes_only_a_named_index_for_a_subset(cli, path):
    index = path.with_suffix(".idx")
    lines = index.read_text().splitlines(keepends=True)
    index.write_text("".join(lines[::2]))
    assert json.loads(cli("verify", path, "--json", "--index", index).out)["unlisted"] == 10
    assert "has no line for 10 records" in cli("verify", path, status=1).out
    index.write_text("".join(lines[:5]))
    assert "stops 15 records early" in cli("verify", path, status=1).out
    cli("verify", path, "--index", index)


def test_zeros_in_an_index_are_counted_by_verify_and_mended_by_reindex(cli, tmp_path):
    path = numbered_rec(tmp_path / "a.rec", 30)
    index = path.with_suffix(".idx")
    whole = index.read_bytes()
    start, end = whole.index(b"\n12\t") + 2, whole.index(b"\n20\t") + 2
    overwrite(index, start, bytes(end - start))
    out, err = cli("verify", path, status=1)
    assert "line 13" in out and "reindex" in out and "leaves out 9 of the 30 valid" in err
    assert json.loads(cli("verify", path, "--json", status=1).out)["unlisted"] == 9
    cli("reindex", path)
    assert index.read_bytes() == whole
