"""The encodings of lists and class files."""

import json
import os

import pytest

from gluon_records import ImageRecordDataset
from gluon_records.convert.lists.text import read_text
from gluon_records.errors import InputError

from ..support import numbered_image, numbers_in
from .conftest import guesses, put

ANIMALS = ["кот", "собака", "лошадь", "птица"]


def classes_of(tmp_path):
    content = json.loads((tmp_path / "a.classes.json").read_text(encoding="utf-8"))
    return content["columns"][0]["classes"]


@pytest.fixture
def labelled(tmp_path):
    """Writes a CSV that gives one image each of the names as its class."""
    put(tmp_path / "a.jpg", numbered_image(0))
    return lambda names, encoding: put(
        tmp_path / "list.csv", "".join(f"a.jpg,{name}\n" for name in names).encode(encoding)
    )


@pytest.mark.parametrize("name", ["é", "Müller", "猫", "Ã©", "~{ab~}"])
def test_short_utf8_is_never_taken_for_a_code_page(cli, labelled, tmp_path, name):
    assert "is a guess" not in cli("pack", labelled([name], "utf-8"), "a.rec").err
    assert classes_of(tmp_path) == [name]


def test_the_first_accent_may_come_late(cli, labelled, tmp_path):
    cli("pack", labelled(["x" * 5000] * 100 + ANIMALS, "utf-8"), "a.rec")
    assert classes_of(tmp_path)[1:] == sorted(ANIMALS)


@pytest.mark.parametrize("plain_lines", [10, 300, 50_000])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ANIMALS),
        ("cp1252", ["niño"]),
        ("cp1252", ["café", "émeu"]),
        ("cp1254", ["köpek", "kuş"]),
        ("cp932", ["ねこ", "犬", "猫"]),
    ],
)
def test_a_code_page_is_read_rightly_or_the_flag_is_asked_for(
    tmp_path, encoding, names, plain_lines
):
    text = "".join(f"a.jpg,{name}\n" for name in ["cat"] * plain_lines + names)
    path = put(tmp_path / "list.csv", text.encode(encoding))
    try:
        assert read_text(path, None, print).content == text
    except InputError as error:
        assert "--text-encoding" in str(error)
    assert read_text(path, encoding, print).content == text


@guesses
def test_an_unclear_code_page_shows_two_readings(cli, labelled):
    error = cli("pack", labelled(["niño"], "cp1252"), "a.rec", status=1).err
    assert "'niño' in cp1252" in error and "'nińo' in cp1250" in error


@guesses
def test_a_guess_is_remarked_on_and_the_flag_overrides_it(cli, labelled, tmp_path):
    remarks = cli("pack", labelled(ANIMALS, "cp1251"), "a.rec").err
    assert "cp1251, which is a guess: it has 'кот'" in remarks and "--text-encoding" in remarks
    flags = "--force", "--text-encoding", "koi8-r"
    assert "is a guess" not in cli("pack", labelled(ANIMALS, "koi8-r"), "a.rec", *flags).err
    assert classes_of(tmp_path) == sorted(ANIMALS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.csv", "café.jpg,1\n"),
        ("list.csv", "a.jpg,0\ncafé.jpg,1\n"),
        ("list.lst", "0\t1\tcafé.jpg\n"),
        ("list.jsonl", '{"key": 0, "label": 1, "file": "café.jpg"}\n'),
    ],
)
def test_after_a_wrong_guess_the_error_names_the_flag(cli, tmp_path, name, text):
    put(tmp_path / "a.jpg", numbered_image(0))
    put(tmp_path / "café.jpg", numbered_image(1))
    put(tmp_path / name, text.encode("hp_roman8"))
    assert "--text-encoding" in cli("pack", name, "a.rec", status=1).err.partition("error: ")[2]
    cli("pack", name, "a.rec", "--text-encoding", "hp_roman8")
    assert numbers_in(ImageRecordDataset("a.rec")[-1][0]) == 1


@guesses
def test_im2rec_packs_its_own_list_of_names_that_are_not_utf8(cli, tmp_path):
    for number, name in enumerate([b"caf\xe9.jpg", "é.jpg".encode()]):
        put(tmp_path / "images" / os.fsdecode(name), numbered_image(number))
    cli("im2rec", "a", "images", "--list", "--no-shuffle")
    cli("im2rec", "a", "images", "--pass-through")
    assert [numbers_in(image) for image, _ in ImageRecordDataset("a.rec")] == [0, 1]


@pytest.mark.parametrize("saved_as", ["koi8-r", "utf-8"])
@pytest.mark.parametrize(
    "command",
    [
        "pack images a.rec",
        "pack a.csv a.rec",
        "pack a.lst a.rec",
        "im2rec b images --list --recursive",
    ],
)
def test_a_class_file_follows_the_flag_unless_it_is_unicode(cli, tmp_path, command, saved_as):
    put(tmp_path / "images" / "собака" / "a.jpg", numbered_image(1))
    put(tmp_path / "a.csv", "images/собака/a.jpg,собака\n".encode("koi8-r"))
    put(tmp_path / "a.lst", "0\t1\timages/собака/a.jpg\n".encode("koi8-r"))
    put(tmp_path / "names.txt", "\r\n".join(ANIMALS).encode(saved_as))
    cli(*command.split(), "--classes", "names.txt", "--text-encoding", "koi8-r")
    if "im2rec" in command:
        (tmp_path / "b.lst.classes.json").rename(tmp_path / "a.classes.json")
    assert classes_of(tmp_path) == ANIMALS


@guesses
def test_a_guess_about_a_class_file_is_remarked_on(cli, labelled, tmp_path):
    put(tmp_path / "names.txt", "\n".join(ANIMALS).encode("cp1251"))
    remarks = cli("pack", labelled(["1"], "ascii"), "a.rec", "--classes", "names.txt").err
    assert "names.txt is not UTF-8" in remarks and classes_of(tmp_path) == ANIMALS


@pytest.mark.parametrize("name", ["b.classes.JSON", "b.REC"])
def test_a_class_file_is_known_by_its_extension_in_any_case(cli, labelled, tmp_path, name):
    cli("pack", labelled(ANIMALS, "utf-8"), "b.rec")
    (tmp_path / name.lower()).rename(tmp_path / name)
    cli("pack", labelled(ANIMALS[:1], "utf-8"), "a.rec", "--classes", name)
    assert classes_of(tmp_path) == sorted(ANIMALS)
