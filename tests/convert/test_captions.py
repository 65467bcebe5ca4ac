"""Stored fields from lists, from the files among a folder's images, and from COCO's captions."""

import csv
import io
import json
import sys
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gluon_records import ImageRecordDataset

from ..support import numbered_image, outside_files
from .conftest import put
from .stored import fields_in, labels_in, records_in
from .test_archives import tar_of

HARD = [
    'a "quoted" word, and a comma',
    '"all in quotes"',
    "two\nlines\r\nand\rmore\r\r\n",
    "  padded\t ",
    "NA",
    "007",
    "12",
    "",
    "👩‍🔬 e\u0301 \ufeff \u2028 \x85 \x1a",
    "see\n0.jpg",
    "0.jpg",
    "half \ud83d",
    "long " * 30_000,
]


def images(folder, count):
    return [put(folder / f"{n}.jpg", numbered_image(n)).name for n in range(count)]


def csv_of(rows, **dialect):
    text = io.StringIO(newline="")
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(errors="surrogatepass")


def jsonl_of(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def by_file(path="a.rec"):
    return dict(zip(ImageRecordDataset(path).files, fields_in(path)))


def coco_of(texts):
    listed = [{"id": 10 + n, "file_name": f"{n}.jpg"} for n in range(len(texts))]
    captions = [{"id": n, "image_id": 10 + n, "caption": text} for n, text in enumerate(texts)]
    return {"images": listed, "annotations": captions}


def pack_captions(cli, folder, kind, texts):
    """Packs an image for each text from that kind of source, and returns the stored captions."""
    pairs = list(zip(images(folder, len(texts)), texts))
    source, flags = folder, []
    if kind in ("list.csv", "list.tsv", "metadata.csv"):
        rows = [("file_name", "caption"), *pairs]
        put(folder / kind, csv_of(rows, delimiter="\t" if kind == "list.tsv" else ","))
        if kind != "metadata.csv":
            source, flags = folder / kind, ["--fields", "caption"]
    elif kind == "metadata.jsonl":
        put(folder / kind, jsonl_of({"file_name": name, "caption": text} for name, text in pairs))
    elif kind == "txt":
        for name, text in pairs:
            put((folder / name).with_suffix(".txt"), text.encode(errors="surrogatepass"))
    else:
        source = put(folder / "captions.json", json.dumps(coco_of(texts)).encode())
    cli("pack", source, "a.rec", "--force", *flags)
    stored = [by_file()[name]["caption"] for name, _ in pairs]
    return [only for (only,) in stored] if kind == "coco" else stored


KINDS = ["list.csv", "list.tsv", "metadata.csv", "metadata.jsonl", "txt", "coco"]


@pytest.mark.parametrize("kind", KINDS)
def test_hard_text_comes_back_unchanged(cli, tmp_path, kind):
    texts = HARD if "sv" in kind else [*HARD, "a\0"]
    assert pack_captions(cli, tmp_path / "set", kind, texts) == texts


@pytest.mark.parametrize("kind", KINDS)
def test_captions_that_all_look_like_numbers_stay_text(cli, tmp_path, kind):
    assert pack_captions(cli, tmp_path / "set", kind, ["1", "2.50"]) == ["1", "2.50"]


# Before Python 3.11, the csv module takes no NUL. A text file's first mark is its encoding's.
_LETTERS = st.characters(codec="utf-8", min_codepoint=sys.version_info < (3, 11))
_TEXTS = st.text(_LETTERS | st.sampled_from('",;\t\r\n '), max_size=8).filter(
    lambda text: not text.startswith("\ufeff")
)


@pytest.mark.parametrize("kind", ["list.csv", "metadata.csv", "txt"])
@settings(
    max_examples=15,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(texts=st.lists(_TEXTS, min_size=3, max_size=3))
def test_any_text_comes_back_unchanged(cli, tmp_path, kind, texts):
    assert pack_captions(cli, tmp_path / "set", kind, texts) == texts


def test_the_other_columns_stay_labels(cli, tmp_path):
    images(tmp_path, 2)
    put(tmp_path / "list.csv", b"mask,file,text,kind\n1.jpg,0.jpg,a dog,dog\n0.jpg,1.jpg,x,cat\n")
    cli("pack", "list.csv", "a.rec", "--fields", "text", "mask")
    assert labels_in("a.rec") == [1, 0]
    assert fields_in("a.rec") == [
        {"text": "a dog", "mask": "1.jpg"},
        {"text": "x", "mask": "0.jpg"},
    ]
    assert (
        "no such column"
        in cli("pack", "list.csv", "b.rec", "--fields", "mask", "nil", status=1).err
    )


def test_a_space_after_every_separator_is_padding(cli, tmp_path):
    images(tmp_path, 2)
    put(tmp_path / "list.csv", b'0.jpg, "a, b"\n1.jpg, c\n')
    cli("pack", "list.csv", "a.rec", "--fields", "2")
    assert fields_in("a.rec") == [{"2": "a, b"}, {"2": "c"}]


@pytest.mark.parametrize("cell", ['"Hi" she said', '"open', '"open\n1.jpg,shut"'])
def test_a_stray_quote_is_an_error(cli, tmp_path, cell):
    images(tmp_path, 3)
    put(tmp_path / "list.csv", f"file,caption\n0.jpg,{cell}\n2.jpg,b\n".encode())
    assert "line 2" in cli("pack", "list.csv", "a.rec", "--fields", "caption", status=1).err


@pytest.mark.parametrize(
    ("title", "cells", "flags", "values"),
    [
        ("age", ["1", ""], [], [1, None]),
        ("id", ["9007199254740993", "-2"], [], [9007199254740993, -2]),
        ("score", ["1", "2.5e-3"], [], [1.0, 0.0025]),
        ("score", ["1", "0,5"], [], [1.0, 0.5]),
        ("score", ["inf", "1"], [], [float("inf"), 1.0]),
        ("author", ["Nan", ""], [], None),
        ("safe", ["True", "false"], [], [True, False]),
        ("text_length", ["1", "2"], [], [1, 2]),
        ("comment_number", ["0", "1"], [], [0, 1]),
        ("text_similarity", ["0.25", "1"], [], [0.25, 1.0]),
        ("zip", ["01234", "12345"], [], None),
        ("age", ["1", "NA"], [], None),
        ("hash", ["12e34", "1"], [], None),
        ("alt_text", ["1", "2"], [], None),
        ("age", ["1", "2"], ["--names", "age"], None),
    ],
)
def test_when_a_column_is_numbers(cli, tmp_path, title, cells, flags, values):
    rows = [("file_name", title), *zip(images(tmp_path / "set", 2), cells)]
    listed = put(tmp_path / "set/metadata.csv", csv_of(rows, delimiter=";"))
    for source in (["set"], [listed, "--fields", title]):
        cli("pack", source[0], "a.rec", "--force", *source[1:], *flags)
        assert repr([fields[title] for fields in fields_in("a.rec")]) == repr(values or cells)


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
def test_metadata_gives_what_hugging_faces_imagefolder_gives(cli, tmp_path, name):
    datasets = pytest.importorskip("datasets")
    rows = [
        {"file_name": f"more/{file}", "text": text, "year": 1990 + n, "score": n / 4, "ok": n > 0}
        for n, (file, text) in enumerate(zip(images(tmp_path / "set/more", 4), HARD))
    ]
    if name.endswith("jsonl"):
        put(tmp_path / "set" / name, jsonl_of({**row, "tags": {"a": [1, 2]}} for row in rows))
    else:
        put(tmp_path / "set" / name, csv_of([rows[0], *(row.values() for row in rows)]))
    theirs = datasets.load_dataset("imagefolder", data_dir="set", cache_dir=str(tmp_path / "cache"))
    cli("pack", "set", "a.rec")
    assert fields_in("a.rec") == theirs["train"].remove_columns("image").to_list()


def test_fields_change_no_label_and_gaps_are_named(cli, pets):
    cli("pack", pets, "plain.rec")
    rows = [{"file_name": "0.jpg", "label": 5}, {"file_name": "gone.jpg", "label": 6}]
    put(pets / "dog/metadata.jsonl", jsonl_of(rows))
    put(pets / "metadata.csv", b"file_name,caption\n.\\Cat\\1.jpg,listed\n")
    put(pets / "cat/2.txt", b"\xef\xbb\xbfbeside\n")
    put(pets / "cat/3.txt", "caf\xe9".encode("cp1252"))
    put(pets / "cat/notes.txt", b"no caption")
    said = cli("pack", pets, "a.rec").err
    assert labels_in("a.rec") == labels_in("plain.rec")
    found, blank = by_file(), {"caption": None, "label_": None, "caption_": None}
    assert found.pop("dog/0.jpg") == {**blank, "label_": 5}
    assert found.pop("cat/1.jpg") == {**blank, "caption": "listed"}
    assert found.pop("cat/2.jpg") == {**blank, "caption_": "beside\n"}
    assert all(fields == blank for fields in found.values())
    for remark in ("gone.jpg", "cat/3.txt", "58 images have no row", "1 file that ends in '.txt'"):
        assert remark in said
    assert "cat/3.txt" in cli("pack", pets, "b.rec", "--fields", "caption_", status=1).err
    cli("pack", pets, "b.rec", "--fields", "caption_", "--text-encoding", "cp1252")
    assert by_file("b.rec")["cat/3.jpg"] == {"caption_": "caf\xe9"}
    cli("pack", pets, "c.rec", "--fields", "0")
    assert (pets.parent / "c.rec").read_bytes() == (pets.parent / "plain.rec").read_bytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.csv", b"path,age\n0.jpg,1\n"),
        ("metadata.csv", b"file_name,age\n0.jpg,1,2\n"),
        ("metadata.csv", b"file_name,age,age\n0.jpg,1,2\n"),
        ("metadata.csv", b"PK\x03\x04\xff\xfe\x81"),
        ("metadata.jsonl", b'{"file_name": "0.jpg", "age": \n'),
        ("metadata.jsonl", b"[1]\n"),
    ],
)
def test_unusable_metadata_stops_only_a_run_that_asks_for_it(cli, tmp_path, name, content):
    images(tmp_path / "set", 1)
    put(tmp_path / "set" / name, content)
    assert "are left out" in cli("pack", "set", "a.rec").err
    assert fields_in("a.rec") == [{}]
    assert name in cli("pack", "set", "b.rec", "--fields", "age", status=1).err


def test_several_rows_of_one_image_become_lists(cli, tmp_path):
    images(tmp_path / "set", 2)
    put(tmp_path / "set/metadata.csv", b"file_name,text\n0.jpg,a\n1.jpg,b\n0.jpg,c\n")
    cli("pack", "set", "a.rec")
    assert fields_in("a.rec") == [{"text": ["a", "c"]}, {"text": ["b"]}]


def test_yolos_labels_are_no_captions(cli, tmp_path):
    images(tmp_path / "set", 1)
    put(tmp_path / "set/0.txt", b"0 0.5 0.5 0.2 0.2\n")
    assert "--boxes" in cli("pack", "set", "a.rec").err
    assert fields_in("a.rec") == [{}]
    cli("pack", "set", "b.rec", "--fields", "caption")
    assert fields_in("b.rec") == [{"caption": "0 0.5 0.5 0.2 0.2\n"}]


@pytest.mark.parametrize("name", ["set.zip", "set.tar", "set.tar.gz"])
def test_an_archive_gives_the_fields_of_its_folder(cli, tmp_path, name):
    members = [(f"top/{kind}/1.jpg", numbered_image(0)) for kind in "ab"]
    members += [("top/a/1.txt", b"one"), ("top/metadata.csv", b"file_name,age\nb/1.jpg,3\n")]
    if name.endswith("zip"):
        with zipfile.ZipFile(name, "w") as archive:
            for member in members:
                archive.writestr(*member)
    else:
        put(tmp_path / name, tar_of(members, "w:gz" if name.endswith("gz") else "w"))
    cli("pack", name, "a.rec")
    assert fields_in("a.rec") == [{"age": None, "caption": "one"}, {"age": 3, "caption": None}]


def test_a_metadata_jsonl_as_the_source_has_labels(cli, tmp_path):
    names = images(tmp_path, 3)
    rows = [
        {"file_name": name, "label": label, "text": name}
        for name, label in zip(names, ["dog", "cat", None])
    ]
    cli("pack", put(tmp_path / "metadata.jsonl", jsonl_of(rows)), "a.rec")
    assert labels_in("a.rec") == [1, 0, -1]
    assert ImageRecordDataset("a.rec").classes == ["cat", "dog"]
    assert fields_in("a.rec") == [{"text": name} for name in names]


def test_cocos_captions_are_a_list_for_each_image(cli):
    (path,) = outside_files("coco/annotations/captions_train2017.json")
    content = json.loads(path.read_bytes())
    cli("pack", path, "a.rec")
    for (header, _, fields), image in zip(records_in("a.rec"), content["images"]):
        own = [one["caption"] for one in content["annotations"] if one["image_id"] == image["id"]]
        assert (header.id, header.label, fields) == (image["id"], -1, {"caption": own})


def test_an_image_of_coco_may_lack_captions_but_a_caption_needs_its_image(cli, tmp_path):
    images(tmp_path, 2)
    content = coco_of(["a", "b"])
    content["annotations"][1]["image_id"] = 10
    cli("pack", put(tmp_path / "c.json", json.dumps(content).encode()), "a.rec")
    assert fields_in("a.rec") == [{"caption": ["a", "b"]}, {"caption": []}]
    content["annotations"][1]["image_id"] = 12
    put(tmp_path / "c.json", json.dumps(content).encode())
    assert "item 2 of 'annotations'" in cli("pack", "c.json", "b.rec", status=1).err
