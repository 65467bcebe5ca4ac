import gzip
import json
from pathlib import Path

import cv2
import pytest

from gluon_records import ImageRecordDataset, RecordWriter

from ..datasets.captioned import write_fields
from ..support import numbered_image, overwrite
from ..tars.shards import numbered_members, numbered_shards, place_of, write_tar

NASTY = "größer 猫 \x1b[2J\x9b\r\nkey 9: forged"


@pytest.fixture
def shards(tmp_path):
    return numbered_shards(tmp_path, [5, 3])


def test_the_commands_on_a_file_with_captions(cli):
    values = [{"caption": NASTY, "size": [1, 2.5], "data": b"\0" * n} for n in range(3)]
    with RecordWriter("a.rec") as writer:
        for number, fields in enumerate(values):
            writer.add(numbered_image(number), number, **fields)
    assert "'caption' in 3, 'size' in 3, 'data' in 3" in cli("info", "a.rec").out
    assert "are valid" in cli("verify", "a.rec").out
    assert cli("show", "a.rec", "--keys", 2).out.splitlines()[1:4] == [
        r"  caption: größer 猫 \x1b[2J\x9b\r\nkey 9: forged",
        "  size: [1, 2.5]",
        "  data: 2 bytes",
    ]
    cli("extract", "a.rec", "out")
    cli("pack", "out/list.jsonl", "b.rec")
    again = ImageRecordDataset("b.rec")
    for name in values[0]:
        assert again.column(name) == [fields[name] for fields in values]


def test_verify_finds_records_with_other_names(cli):
    usual = {"caption": "a", "score": None}
    fields = [{"text": "a"}, usual, {"score": 1, "caption": "b", "image_id": 4}, None, usual]
    write_fields(Path("a.rec"), [numbered_image(0)] * 5, fields, checksums=False)
    bad = json.loads(cli("verify", "a.rec", "--json", status=1).out)["bad"]
    most = "where most records have the stored fields 'caption', 'score'"
    assert {one["key"]: one["problem"] for one in bad} == {
        0: f"has the stored field 'text', {most}",
        3: f"has no stored fields, {most}",
    }


def test_info_describes_shards_as_one_dataset(cli, shards):
    cli("checksum", "train-001.tar")
    summary = json.loads(cli("info", shards, "--json").out)
    assert (summary["shards"], summary["indexed_shards"], summary["images"]) == (2, 1, 8)
    assert summary["fields"] == {"cls": 8, "json": 8, "txt": 8}
    assert [one["label"] for one in summary["classes"]] == list(range(8))
    text = cli("info", "train-000.tar", "train-001.tar").out
    assert "'txt' in 8" in text and "8 JPEG" in text and "checksum in 1 of 2 shards" in text


def test_show_draws_shards_and_prints_their_members(cli, shards):
    lines = cli("show", shards, "--keys", "00006").out.splitlines()
    assert lines[:3] == ["key 00006:", "  cls: 6", '  json: {"twice": 12, "url": null}']
    assert lines[3] == r"  txt: number 6, größer als 猫 🐈\n"
    expected = ImageRecordDataset(write_fields(Path("a.rec"), [numbered_image(6)], [None]))[0][0]
    assert (cv2.imread("sheet.png")[6:166:5, 6:166:5, ::-1] == expected).all()
    assert "8 images" in cli("show", "train-000.tar", "train-001.tar", "--force").out


def test_verify_lists_each_bad_sample(cli):
    members = dict(numbered_members(range(6)))
    members.update(
        {"00001.jpg": members["00001.jpg"][:-60], "00002.json": b"{", "00003.txt": b"\xff"}
    )
    del members["00004.cls"], members["00005.txt"]
    write_tar(Path("a.tar"), members.items())
    out, notes = cli("verify", "a.tar", "--json", status=1)
    problems = {one["key"]: one["problem"] for one in json.loads(out)["bad"]}
    assert list(problems) == ["00001", "00002", "00003", "00004"]
    assert "JSON" in problems["00002"] and "no .cls" in problems["00004"]
    assert "a .txt in only 5 of its 6" in notes
    assert "4 bad, of 6 samples" in cli("verify", "a.tar", status=1).out
    assert "'cls' in 5" in cli("info", "a.tar").out
    out, notes = cli("show", "a.tar")
    assert "6 images" in out and "not valid JSON" in notes


def test_verify_compares_checksums_and_the_index(cli, shards):
    Path("sums").mkdir()
    cli("checksum", shards, "--index", "sums/")
    out = cli("verify", shards, "--index", "sums/").out
    assert "all 5 samples are valid, and match" in out and "All 2 files passed" in out
    overwrite(Path("train-000.tar"), place_of("train-000.tar", "00003.txt"), b"N")
    write_tar(Path("train-001.tar"), numbered_members(range(3)))
    out = cli("verify", shards, "--index", "sums/", status=1).out
    assert "sample '00003'" in out and "checksum" in out
    assert "train-001.tar does not match its index" in out and "2 of 2 files failed" in out
    cli("verify", shards)


def test_one_of_several_images_can_be_named(cli):
    write_tar(Path("a.tar"), [(f"a.{side}.jpg", numbered_image(1)) for side in ("left", "right")])
    for command in ("info", "verify", "show"):
        assert "--image left.jpg" in "".join(cli(command, "a.tar", status=1))
        cli(command, "a.tar", "--image", "right.jpg")


def test_what_the_commands_cannot_take_is_explained(cli, shards):
    whole = Path("train-000.tar").read_bytes()
    Path("a.tar.gz").write_bytes(gzip.compress(whole))
    Path("cut.tar").write_bytes(whole[:3000])
    for command in ("info", "verify", "show"):
        assert "gluon-records pack" in "".join(cli(command, "a.tar.gz", status=1))
        assert "cut" in "".join(cli(command, "cut.tar", status=1)).replace("cut.tar", "")
        assert "none.tar" in cli(command, "none.tar", status=1).err
        assert "separate commands" in cli(command, shards, "a.rec", status=1).err
        assert "--image is for" in cli(command, "a.rec", "--image", "jpg", status=1).err
    assert "take shards" in cli("extract", shards, "out", status=1).err
    assert "--boxes is for .rec" in cli("show", shards, "--boxes", status=1).err
