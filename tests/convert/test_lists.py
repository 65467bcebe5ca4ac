import json
import sys

import numpy as np
import pytest

from gluon_records import ImageRecordDataset

from ..support import numbered_image, numbers_in
from .conftest import guesses, put

NAMES = ["a.jpg", "sub/b c.jpg", "café.jpg", "кот.jpg", "d.png", "7.jpg"]


@pytest.fixture
def pack(cli, tmp_path):
    """Packs a list of the NAMES. Returns (image number, label) pairs, or else the error."""
    for number, name in enumerate(NAMES):
        put(tmp_path / "images" / name, numbered_image(number))

    def run(text, *flags, name="list.csv", encoding="utf-8", status=0):
        (tmp_path / name).write_bytes(text.encode(encoding))
        printed = cli("pack", name, "a.rec", "--root", "images", "--force", *flags, status=status)
        if status:
            return printed.err
        return [(numbers_in(x), y.tolist()) for x, y in ImageRecordDataset("a.rec")]

    return run


PLAIN = "file,x,y\na.jpg,0.5,1\nsub/b c.jpg,-2,0\ncafé.jpg,1250.25,3\n"
SEMICOLONS = PLAIN.replace(",", ";").replace("0.5", "0,5").replace("1250.25", "1.250,25")
LST = "3\t0.5\t1.000000\ta.jpg\n9\t-2\t0\tsub/b c.jpg\n4\t1250.25\t3\tcafé.jpg\n"
EXPECTED = [(0, [0.5, 1]), (1, [-2, 0]), (2, [1250.25, 3])]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", "\r\n").rstrip(),
        PLAIN.replace("\n", ",,\n\n,,,,\n"),
        '"' + PLAIN.replace(",", '","').replace("\n", '"\n"')[:-1],
        PLAIN.replace("0.5", '"0,5"'),
        "My photographs,,\nExported on,Monday,\n\n" + PLAIN,
        PLAIN.partition("\n")[2],
        PLAIN.replace("/", "\\"),
        PLAIN.removeprefix("file"),
        PLAIN.replace("sub/", "file,x,y\nsub/"),
        PLAIN.replace("0.5", "\uff10\uff0e\uff15"),
        PLAIN.replace(".jpg", ""),
        PLAIN.replace("a.jpg", "A.JPG").replace("é", "e\u0301"),
        "x,y,where\n0.5,TRUE,a.jpg\n\u22122,no,sub/b c\n1.25025e3,3,./café.jpg\n",
    ],
)
def test_a_csv_reads_as_people_save_it(pack, text):
    assert pack(text) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        LST,
        LST.replace("\t", " \t ").replace("\n", "\r\n\r\n"),
        LST.replace("\t", "  "),
        LST.replace("\t", ","),
        LST.replace("\t", ";").replace("0.", "0,").replace("1.0", "1,0"),
        LST.replace("sub/b c.jpg", '"sub\\b c"'),
        "My photographs\nid\tx\ty\tpath\n" + LST,
    ],
)
def test_a_lst_reads_as_people_save_it(pack, text):
    assert pack(text, name="list.lst") == EXPECTED
    assert ImageRecordDataset("a.rec").keys.tolist() == [3, 9, 4]


@pytest.mark.parametrize(("text", "name"), [(PLAIN, "list.csv"), (LST, "list.lst")])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_text_encodings(pack, text, name, encoding):
    if encoding == "cp1252" and sys.version_info < (3, 10):
        pytest.skip("code pages are not guessed on Python 3.9")
    assert pack(text, name=name, encoding=encoding) == EXPECTED


def columns(tmp_path):
    return json.loads((tmp_path / "a.classes.json").read_text(encoding="utf-8"))["columns"]


@guesses
def test_a_cyrillic_code_page_is_recognised(pack, tmp_path):
    assert pack("\n".join(["файл;вид", "кот;кошка", "a;ёж"]), "--header", 1, encoding="cp1251") == [
        (3, 0),
        (0, 1),
    ]
    assert columns(tmp_path) == [{"name": "вид", "classes": ["кошка", "ёж"]}]


def test_multi_label_columns_are_matched_by_name_in_a_second_run(pack, cli, tmp_path):
    assert pack("ID,cat,dog\n7,1,0\nd,1,1\na,0,1\n") == [(5, [1, 0]), (4, [1, 1]), (0, [0, 1])]
    assert "2 of 1 dog" in cli("info", "a.rec").out
    (tmp_path / "a.classes.json").rename(tmp_path / "first.json")
    assert pack("ID,dog,cat\n7,1,0\n", "--classes", "first.json") == [(5, [0, 1])]
    assert "but --classes has" in pack("ID,dog\n7,1\n", "--classes", "first.json", status=1)


def test_names_and_numbers_mix(pack, tmp_path):
    text = 'image,kind,weight\na.jpg,"dog, large",30\nd.png,=cat,4.5\n'
    assert pack(text) == [(0, [1, 30]), (4, [0, 4.5])]
    assert [column["classes"] for column in columns(tmp_path)] == [["=cat", "dog, large"], None]


@pytest.mark.parametrize(
    ("text", "cause", "flags", "labels"),
    [
        ('f,x\na.jpg,"1,234"\n', "could be 1234 or 1.234", "--decimal ,", [np.float32(1.234)]),
        ("f;x\na.jpg;1.234\n", "could be 1.234 or 1234", "--decimal ,", [1234]),
        ("f,x\na.jpg,1\nd.png,A\n", "line 3 has 'A'", "--names x", [0, 1]),
        ("f,x\na.jpg,50%\nd.png,7%\n", "line 2 has '50%'", "--names x", [0, 1]),
        ("f,x\na.jpg,cat\nd.png,Cat\n", "'Cat' beside 'cat'", "--names 2", [1, 0]),
        ("f,x\na.jpg,cat\nd.png,cat.\n", "'cat.' beside 'cat'", "--names 2", [0, 1]),
        ("f,x\na.jpg,16777217\n", "does not fit a float32", "--names x", [0]),
        ("f,x,y\na.jpg,,1\nd.png,1,N/A\n", "line 2 has no label", "--empty-as 0", [[0, 1], [1, 0]]),
        (",f,x\n0,a.jpg,5\n1,d.png,5\n", "may be an id", "--label-columns x", [5, 5]),
        ("f,g,x\na.jpg,d.png,5\n", "columns 1, 2", "--file-column f --label-columns x", [5]),
        ("one,two\nthree,four\na.jpg,5\n", "could be on line 1, 2", "--header 2", [5]),
    ],
)
def test_what_is_ambiguous_names_the_cause_and_the_flag(pack, text, cause, flags, labels):
    error = pack(text, status=1)
    assert cause in error and flags.split()[0] in error
    assert [label for _, label in pack(text, *flags.split())] == labels


def test_a_name_that_fits_two_files_is_not_guessed(pack, tmp_path):
    put(tmp_path / "images" / "a.png", numbered_image(9))
    assert "could be a.jpg or a.png" in pack("f,x\na,1\n", status=1)
    assert pack("f,x\na,1\n", "--exts", "png") == [(9, 1)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("list.csv", "gone.jpg,1\na.jpg,2\n", "line 1: 'gone.jpg' is not in"),
        ("list.csv", "gone,1\na,2\n", "line 1: 'gone' is not in"),
        ("list.csv", "id,kind\ngone,fox\na,cat\n", "line 2: 'gone' is not in"),
        ("list.csv", "gone,fox\na,cat\n", "--header 0 for none"),
        ("list.csv", "id,label\nx_1.jpg,7\n", "--root"),
        ("list.csv", "id,label\ngone,7\nlost,7\n", "--root"),
        ("list.csv", 'f,n,x\na.jpg,"dark,0\nd.png,ok,1\n7.jpg,"small",1\n', "line 2 opens a quote"),
        ("list.csv", "id,tags\na,147 616\nd,776\n", "'147 616', which is no plain number"),
        ("list.lst", "a.jpg 0\n", "line 1 is"),
        ("list.lst", "7\ta.jpg\t0\n", "the path comes last"),
        ("list.csv", "f,x\na.jpg,0,5\n", "line 2 has 3 cells"),
        ("list.csv", 'f,x\na.jpg,"cat\nd.png,dog\n', "line 2 opens a quote"),
        ("list.csv", "f,x\nx.jpg,1\n", "--root"),
        ("list.csv", "f,x\na.jpg,1\nd.png\n", "line 3 has no label"),
        ("list.csv", "file,kind\na.jpg,c\0t\n", "line 2 has a NUL"),
        ("list.csv", "\n\n", "is empty"),
        ("list.csv", "PK\x03\x04", "Save the sheet as CSV"),
        ("list.lst", "0\t1\ta.jpg\n0\t1\td.png\n", "lines 1 and 2 have the same id"),
        ("list.lst", "0\ta.jpg\n1\t0\td.png\n", "line 2 is"),
        ("list.lst", "0\t0\ta.jpg\n1\td.png\n", "line 2 is"),
        ("list.lst", "0\ta.jpg\n0\td.png\n", "ends in .csv"),
        ("list.lst", "1\ta.jpg\t0\n1\td.png\n", "not an aligned flag"),
        ("list.lst", "-1\t0\ta.jpg\n1\t0\td.png\n", "line 1 is"),
        ("list.lst", "0\tcat\ta.jpg\n", "line 1: the label 'cat' is not a number"),
        ("list.lst", "0\t16777217.000000\ta.jpg\n", "does not fit a float32"),
        ("list.lst", "0\t1\tx.jpg\n", "none of the images"),
        ("list.lst", "", "lists no images"),
        ("list.jsonl", '{"key": 1}\n', "line 1 is not a record"),
    ],
)
def test_nothing_is_dropped_or_misread_silently(pack, name, text, message):
    assert message in pack(text, name=name, status=1)


def test_numbers_in_a_csv_can_be_given_names(pack, tmp_path):
    (tmp_path / "names.txt").write_text("zebra\nant\n")
    assert pack("f,x\na.jpg,1\nd.png,0\n", "--classes", "names.txt") == [(0, 1), (4, 0)]
    assert columns(tmp_path)[0]["classes"] == ["zebra", "ant"]


def test_a_long_run_of_missing_images_can_be_skipped(pack):
    missing = "".join(f"{number},1\n" for number in range(1000, 1300))
    assert pack(f"id,label\n{missing}7,5\n", "--skip-bad") == [(5, 5)]


@pytest.mark.parametrize(
    ("first", "second", "remark"),
    [
        ("f,cat,dog\na.jpg,1,0", "f,dog,cat\na.jpg,1,0", "other numbers to 'dog', 'cat'"),
        ("f,c,k\na.jpg,x,bus\nd.png,x,van", "f,c,k\na.jpg,x,van", "other numbers to 'van'"),
        ("f,x\na.jpg,maybe\nd.png,no", "f,x\na.jpg,no", "other numbers to 'x'"),
        ("f,x\na.jpg,1", "f,x\na.jpg,1\na.jpg,2", "more than once"),
        ("f,x\na.jpg,1", "f,tags\na.jpg,haze|rain", "lists of tags"),
    ],
)
def test_likely_slips_get_a_remark(pack, cli, tmp_path, first, second, remark):
    pack(first)
    (tmp_path / "second.csv").write_text(second)
    assert remark in cli("pack", "second.csv", "b.rec", "--root", "images").err


SHUFFLED, SPARSE = [3, 9, 0, 11, 5, 1, 8, 2, 10, 4, 7, 6], [n * 37 % 101 + 5 for n in range(12)]


@pytest.mark.parametrize(
    ("header", "row", "ids"),
    [
        ("", "{id}\t{label}\ta.jpg", SHUFFLED),
        ("", "{id},{label},a.jpg", SPARSE[:3]),
        ("", "{id}.0,{label},a.jpg", SPARSE),
        ("", "{id},{label},a.jpg", SPARSE + SPARSE[:1]),
        ("", "a.jpg,{label},{id}", SPARSE),
        ("sample,kind,file\n", "{id},{label},a.jpg", SPARSE),
        ("file,kind,photoId\n", "a.jpg,{label},{id}", SPARSE),
        ("file,kind,n\n", "a.jpg,{label},{id}", SHUFFLED),
    ],
)
def test_an_id_in_any_order_is_not_taken_for_a_label(pack, header, row, ids):
    text = header + "".join(row.format(id=id, label=id % 3) + "\n" for id in ids)
    assert "may be an id" in pack(text, status=1)
    assert pack(text, "--label-columns", 2) == [(0, id % 3) for id in ids]


def test_coordinates_that_all_differ_are_labels(pack):
    text = "file,x,y\n" + "".join(f"a.jpg,{x},{2 * x}\n" for x in SPARSE)
    assert pack(text) == [(0, [x, 2 * x]) for x in SPARSE]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "a.jpg\nsub/b c.jpg\n7.jpg\n"),
        ("list.csv", "id\na\nsub/b c\n7\n"),
        ("list.csv", "a\nsub/b c\n7\n"),
        ("list.csv", "The test set\n\nimage\na.jpg\nsub/b c.jpg\n7.jpg\n"),
        ("list.csv", "image;label\na.jpg;\nsub/b c.jpg;\n7.jpg;\n"),
        ("list.lst", "4\ta.jpg\n5\tsub/b c.jpg\n6\t7.jpg\n"),
        ("list.lst", "4 a.jpg\n5 sub/b c.jpg\n6 7.jpg\n"),
        ("list.lst", "a.jpg\nsub/b c.jpg\n7.jpg\n"),
    ],
)
def test_a_list_without_labels_gets_minus_one(pack, cli, name, text):
    assert pack(text, name=name) == [(0, -1), (1, -1), (5, -1)]
    assert "the label -1" in cli("pack", name, "b.rec", "--root", "images").err
    assert ImageRecordDataset("b.rec").files == ["a.jpg", "sub/b c.jpg", "7.jpg"]


def test_a_test_set_can_have_ids_and_the_training_sets_classes(pack, cli, tmp_path):
    (tmp_path / "names.txt").write_text("zebra\nant\n")
    text, flags = "id,file\n1,a.jpg\n2,d.png\n", ("--label-columns", 0, "--classes", "names.txt")
    assert pack(text, *flags) == [(0, -1), (4, -1)]
    assert ImageRecordDataset("a.rec").classes == ["zebra", "ant"]
    assert "--label-columns 0" in cli("pack", "list.csv", "b.rec", "--root", "images").err


FACES = "1\ta.jpg\t0\n1\tsub/b c.jpg\t0\n1\tcafé.jpg\t1\n"
BOX, LANDMARKS = "\t3\t4\t20\t25", "\t10.5" * 10


@pytest.mark.parametrize(
    "text",
    [
        FACES,
        FACES.replace("\n", BOX + "\n"),
        FACES.replace("\n", BOX + LANDMARKS + "\r\n", 2),
        FACES.replace("\n", BOX + "\n").replace("\t", " "),
        FACES.replace("1\t", "1\t/raid5/faces/"),
        FACES.replace("1\t", "1\tD:\\faces\\"),
    ],
)
def test_insightfaces_list_is_read(pack, text):
    assert pack(text, name="list.lst") == [(0, 0), (1, 0), (2, 1)]


def test_unaligned_faces_get_a_remark_and_im2rec_keeps_to_mxnets_lists(pack, cli):
    pack(FACES + "0\td.png\t1" + BOX + LANDMARKS, name="list.lst")
    remarks = cli("pack", "list.lst", "b.rec", "--root", "images").err
    assert "first on line 4, is flagged as not aligned" in remarks and "left out" in remarks
    assert "the path comes last" in cli("im2rec", "list", "images", status=1).err


def test_a_sample_submission_gets_a_remark(cli, tmp_path):
    for name in "ab":
        put(tmp_path / f"{name}.jpg", numbered_image(0))
    put(tmp_path / "sample.csv", b"id,label\na,0.5\nb,0.5\n")
    assert "--label-columns 0" in cli("pack", "sample.csv", "a.rec").err
