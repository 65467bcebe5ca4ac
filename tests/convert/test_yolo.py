"""pack --boxes on YOLO's datasets."""

import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

from gluon_records import ImageRecordDataset

from ..support import by_pillow, encode, picture
from .conftest import put
from .stored import annotations_in, column_of

FOX, OWL = "0 0.25 0.5 0.3 0.5\n", "1 0.5 0.5 1 1\n"
FOX_BOX, OWL_BOX = [10, 20, 40, 60, 0], [0, 0, 100, 80, 1]
NAMES = "names: [fox, owl]\n"


def boxes(path="a.rec"):
    dataset = ImageRecordDataset(path, label="boxes")
    names = [name.rpartition("/")[2] for name in dataset.files]
    return {name: found.round(3).tolist() for name, (_, found) in zip(names, dataset)}


def draw(root, images, labels, **texts):
    """Each keyword is an image of 100 x 80, with the text of its label file or None."""
    for stem, text in texts.items():
        put(root / images / f"{stem}.png", encode(picture(100, 80), ".png"))
        if text is not None:
            put(root / labels / f"{stem}.txt", text.encode())


def draw_splits(root, pattern="{kind}/{split}", val="val"):
    for split, texts in {"train": {"a": FOX + OWL, "b": None}, val: {"c": OWL}}.items():
        images, labels = (pattern.format(kind=kind, split=split) for kind in ("images", "labels"))
        draw(root, images, labels, **texts)


def check_splits(val="a_val.rec"):
    assert boxes() == {"a.png": [FOX_BOX, OWL_BOX], "b.png": []}
    assert boxes(val) == {"c.png": [OWL_BOX]}
    assert column_of("a.rec") == column_of(val)
    assert column_of("a.rec")[:3] == ("class", ["fox", "owl"], [0, 1])


@pytest.fixture
def pack(cli, tmp_path):
    """Packs set/data.yaml, which gets this text."""
    pytest.importorskip("yaml")

    def run(text, *flags, source="set/data.yaml", status=0):
        put(tmp_path / "set/data.yaml", text.encode())
        return cli("pack", source, "a.rec", "--boxes", "--force", *flags, status=status).err

    return run


@pytest.fixture
def pack_lines(pack, tmp_path):
    """Packs one image with this label file."""

    def run(lines, *flags, more="", status=0):
        draw(tmp_path / "set", "images", "labels", a=lines)
        return pack(f"train: images\n{NAMES}{more}", *flags, status=status)

    return run


@pytest.mark.parametrize(
    "text",
    [
        "train: images/train\nval: images/val\ntest:\nnames:\n  1: owl\n  0: fox\n",
        "path: .\ntrain: [images/train]\nval: ['./images/val/']\nnc: 2\n" + NAMES,
        "path: ../datasets/set\ntrain: images/train\nval: images/val\n" + NAMES,
        "path: set\ntrain: images\\train\nval: images\\val\n" + NAMES,
        "path: /content/drive/mine\ntrain: images/train\nval: images/val\n" + NAMES,
        "train: /content/x/images/train\nval: Q:\\x\\images\\val\n" + NAMES,
        "train: train.txt\nval: [lists/val.txt]\n" + NAMES,
        "train: images/train\nval: images/val\nnames: classes.txt\n",
        "train: images/train\nval: images/val\nnc: 2\n",
        NAMES,
    ],
)
@pytest.mark.parametrize("source", ["set/data.yaml", "set"])
def test_each_split_gets_its_file(pack, tmp_path, text, source):
    draw_splits(tmp_path / "set")
    put(tmp_path / "set/train.txt", b"./images/train/a.png\r\n\r\ndata/images/train/b.png\r\n")
    put(tmp_path / "set/lists/val.txt", b"images/val/c.png")
    put(tmp_path / "set/classes.txt", b"fox\nowl\n")
    remarks = pack(text, source=source)
    assert "1 image has no label file" in remarks
    assert ("by their ends" in remarks) == ("train.txt" in text or "Q:" in text)
    check_splits()


def test_roboflows_export(pack, tmp_path):
    draw_splits(tmp_path / "set", "{split}/{kind}", "valid")
    draw(tmp_path, "train/images", "train/labels", another=FOX)
    splits = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    assert "Left out the split 'test'" in pack(f"{splits}{NAMES}roboflow:\n  version: 1\n")
    check_splits()
    pack(splits + NAMES, source="set/valid")
    assert boxes() == {"c.png": [OWL_BOX]} and column_of("a.rec").classes == ["fox", "owl"]


@pytest.mark.parametrize(
    ("pattern", "class_file"),
    [
        ("{kind}/{split}", "Classes.TXT"),
        ("{kind}/{split}2017", "labels/classes.txt"),
        ("{split}/{kind}", "train/labels/classes.txt"),
        ("{split}", "train/_darknet.labels"),
    ],
)
def test_folders_need_no_yaml(cli, tmp_path, monkeypatch, pattern, class_file):
    monkeypatch.setitem(sys.modules, "yaml", None)
    draw_splits(tmp_path / "set", pattern)
    put(tmp_path / "set" / class_file, b"fox\nowl\n")
    assert "Left out" not in cli("pack", "set", "a.rec", "--boxes").err
    check_splits("a_val2017.rec" if "2017" in pattern else "a_val.rec")
    put(tmp_path / "set/data.yaml", NAMES.encode())
    assert "pip install PyYAML" in cli("pack", "set", "b.rec", "--boxes", status=1).err


@pytest.mark.parametrize("pattern", ["{kind}/{split}", "{split}/{kind}"])
@pytest.mark.parametrize("names_in", ["set/a/b/data.yaml", "set/a/classes.txt", "set/classes.txt"])
def test_folders_around_the_dataset_hide_neither_its_splits_nor_its_names(
    cli, tmp_path, pattern, names_in
):
    draw_splits(tmp_path / "set/a/b", pattern)
    text = "fox\nowl\n"
    if names_in.endswith(".yaml"):
        pytest.importorskip("yaml")
        folder = pattern.replace("{kind}", "images").format
        text = f"train: {folder(split='train')}\nval: {folder(split='val')}\n{NAMES}"
    put(tmp_path / names_in, text.encode())
    cli("pack", "set", "a.rec", "--boxes")
    check_splits()


@pytest.mark.parametrize(
    ("images", "labels", "prefix", "line"),
    [
        ("obj", "obj", "", "data/obj/{}.png"),
        ("", "", "", "Q:\\darknet\\data\\{}.png"),
        ("images", "labels", "autosplit_", "./images/{}.png"),
        ("images", "labels", "", "{}"),
    ],
)
def test_lists_divide_one_folder_of_images(cli, tmp_path, images, labels, prefix, line):
    draw(tmp_path / "set", images, labels, a=FOX + OWL, b=None, c=OWL)
    put(tmp_path / "set/obj.names", b"fox\nowl\n")
    for split, stems in {"train": "ab", "val": "c"}.items():
        put(tmp_path / f"set/{prefix}{split}.txt", "\r\n".join(map(line.format, stems)).encode())
    assert "those of the lists" in cli("pack", "set", "a.rec", "--boxes").err
    check_splits(f"a_{prefix}val.rec")


def test_lists_tell_images_of_one_name_apart_by_their_folders(cli, tmp_path):
    for split, folder, text in [("train", "day", FOX), ("val", "night", OWL)]:
        draw(tmp_path / "set", folder, folder, a=text)
        put(tmp_path / f"set/{split}.txt", f"data/{folder}/a.png".encode())
    cli("pack", "set", "a.rec", "--boxes")
    assert [boxes(), boxes("a_val.rec")] == [{"a.png": [FOX_BOX]}, {"a.png": [OWL_BOX]}]


def test_the_label_files_of_images_named_like_splits_are_no_lists(cli, tmp_path):
    draw(tmp_path / "set", "", "", train1=FOX, test=OWL)
    cli("pack", "set", "a.rec", "--boxes")
    assert boxes() == {"train1.png": [FOX_BOX], "test.png": [OWL_BOX]}


@pytest.mark.parametrize("pattern", ["%s/{split}/{kind}", "{kind}/%s/{split}"])
def test_splits_further_down_are_not_mixed(cli, tmp_path, pattern):
    for part in ("day", "night"):
        draw_splits(tmp_path / "set", pattern % part)
    error = cli("pack", "set", "a.rec", "--boxes", status=1).err
    assert "the splits 'train', 'val', which would be mixed" in error


@pytest.mark.parametrize("name", ["train/_annotations.coco.json", "annotations/instances.json"])
def test_a_folder_in_cocos_format_gets_its_file_named(cli, tmp_path, name):
    draw(tmp_path / "set", "train", "", a=None)
    put(tmp_path / "set" / name, b"{}")
    assert name.partition("/")[2] in cli("pack", "set", "a.rec", "--boxes", status=1).err


def test_classes_without_names_keep_their_numbers(cli, tmp_path):
    draw(tmp_path / "set", "images", "labels", a=OWL, b=OWL)
    assert "give --classes" in cli("pack", "set", "a.rec", "--boxes", "--val-ratio", 0.5).err
    assert [*boxes().values(), *boxes("a_val.rec").values()] == [[OWL_BOX]] * 2
    put(tmp_path / "names.txt", b"fox\nowl\n")
    cli("pack", "set", "b.rec", "--boxes", "--classes", "names.txt")
    assert column_of("b.rec").classes == ["fox", "owl"]
    assert "adding --boxes" in cli("pack", "set", "c.rec").err


def test_given_classes_renumber_named_ones(pack_lines, tmp_path):
    put(tmp_path / "names.txt", b"ant\nowl\nfox\n")
    pack_lines(FOX, "--classes", "names.txt")
    assert boxes() == {"a.png": [[*FOX_BOX[:4], 2]]} and column_of("a.rec").ids == [None, 1, 0]


def test_names_stay_as_they_were_typed(pack, tmp_path):
    draw(tmp_path / "set", "images", "labels", a=FOX)
    pack("train: images\nnames: [no, On, 007, 1.50, null, 2020-01-02, 1:30, a, a]")
    expected = ["no", "On", "007", "1.50", "null", "2020-01-02", "1:30", "a (7)", "a (8)"]
    assert column_of("a.rec").classes == expected


def test_nothing_in_the_yaml_is_run(pack_lines, tmp_path):
    pack_lines(FOX, more="download: |\n  open('ran', 'w')\n")
    error = pack_lines(FOX, more="x: !!python/object/apply:os.mkdir [ran]\n", status=1)
    assert "data.yaml line 3 is not plain YAML" in error and not (tmp_path / "ran").exists()


def test_a_polygon_gives_its_box_and_area(pack_lines):
    assert "1 of the objects has only a box" in pack_lines("1 0.1 0.25 0.5 0.25 0.1 0.75\n" + FOX)
    assert boxes() == {"a.png": [[10, 20, 50, 60, 1], FOX_BOX]}
    (annotation,) = annotations_in("a.rec")
    assert np.allclose(annotation.points, [[10, 20], [50, 20], [10, 60]])
    assert annotation.objects["polygon_count"].tolist() == [1, 0]
    assert np.allclose(annotation.objects["area"], [800, 1200])


@pytest.mark.parametrize(
    ("values", "numbers", "visibility"),
    [(3, "0.2 0.5 2 0.3 0.25 1 0.9 0.9 0", [2, 1]), (2, "0.2 0.5 0.3 0.25 -1 -1", [2, 2])],
)
def test_keypoints(pack_lines, tmp_path, values, numbers, visibility):
    draw(tmp_path / "set", "images", "labels", b=None)
    more = f"kpt_shape: [3, {values}]\nflip_idx: [0, 2, 1]\nkpt_names:\n  0: [nose, l, r]\n"
    pack_lines(f"{FOX.strip()} {numbers}", more=more)
    first, second = annotations_in("a.rec")
    expected = [[20, 40, visibility[0]], [30, 20, visibility[1]], [0, 0, 0]]
    assert np.allclose(first.keypoints, [expected]) and second.keypoints.shape == (0, 3, 3)
    assert column_of("a.rec")[3:] == (["nose", "l", "r"], [[1, 2]])


@pytest.mark.parametrize(("values", "points"), [(2, "0.4 0.5 0.6 0.45"), (3, "0.4 0.5 1 0 0 0")])
def test_keypoints_are_not_taken_for_polygons(cli, tmp_path, values, points):
    lines = "".join(f"0 0.5 0.5 0.4 0.{n} {points}\n" for n in range(30, 60))
    draw(tmp_path / "set", "images", "labels", a=lines)
    assert f"kpt_shape: [2, {values}]" in cli("pack", "set", "a.rec", "--boxes", status=1).err


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0 0.25 0.5 0.3 0.5\r\n\r\n",
        "0.0\t.25  5e-1 0.3 0.5 # a fox",
        "0 0,25 0,5 0,3 0,5",
        "0, 0.25, 0.5, 0.3, 0.5",
        FOX + FOX,
    ],
)
def test_a_line_as_tools_write_it(pack_lines, text):
    assert ("repeats another" in pack_lines(text)) == (text == FOX + FOX)
    assert boxes() == {"a.png": [FOX_BOX]}


@pytest.mark.parametrize(
    ("line", "more", "message"),
    [
        ("0 0.5 0.5 0.1", "", "3 numbers after its class"),
        ("0 0.5 0.5 0.1 0.1 0.93", "", "a prediction's confidence"),
        ("0 0.5 0.5 0.1 0.1 0.5 0.5 2", "", "their kpt_shape"),
        ("0 0.5 0.5 0.1 0.1 0.5 0.5 2 0.5 0.5 2", "", "their kpt_shape"),
        ("0 50 40 10 10", "", "the coordinate 50"),
        ("0 0.5 nan 0.1 0.1", "", "'nan', which is not a number"),
        ("fox 0.5 0.5 0.1 0.1", "", "'fox', which is not a number"),
        ("2 0.5 0.5 0.1 0.1", "", "the class 2, which is not among"),
        ("0.5 0.5 0.5 0.1 0.1", "", "the class 0.5"),
        ("0 0.5 0.5 -0.1 0.1", "", "negative width"),
        ("0 1.2 0.5 0.1 0.1", "", "outside the image"),
        ("0 0.5 0.5 0.1 0.1 0.5 0.5", "kpt_shape: [1, 3]", "[1, 3] need 7"),
        ("0 0.5 0.5 0.1 0.1 0.5 0.5 7", "kpt_shape: [1, 3]", "visibility is 7"),
    ],
)
def test_a_malformed_line_is_named(pack_lines, line, more, message):
    error = pack_lines(f"\n{line}\n", more=more, status=1)
    assert "a.txt, whose line 2 has" in error and message in error


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("train: images/gone\n", "", "'images/gone' in 'train', which is not in"),
        ("train: images/train\nval: [images/val, gone]\n", "", "'gone' in 'val'"),
        ("train: images/train\nnc: 3\n" + NAMES, "", "2 'names', but 'nc' is 3"),
        ("train: images/train\nnames: {fox: 0}\n", "", "'fox' in 'names'"),
        ("train: images/train\nkpt_shape: [17]\n", "", "not [points, 2]"),
        ("train: images/train\n  names: [\n", "", "line 2 is not plain YAML"),
        ("epochs: 3\n", "", "none of the keys"),
        ("train: bare\n", "", "no label files"),
        ("train: train.txt\n", "", "'images/train/z.png' is on line 2 of"),
        ("train: images/train\nval: images/val\n", "--val-ratio 0.5", "--val-ratio is not needed"),
    ],
)
def test_a_wrong_yaml_is_refused(pack, tmp_path, text, flags, message):
    draw_splits(tmp_path / "set")
    draw(tmp_path / "set", "bare", "", d=None)
    put(tmp_path / "set/train.txt", b"images/train/a.png\nimages/train/z.png\n")
    assert message in pack(text, *flags.split(), status=1)


def test_a_label_file_without_an_image_is_named(pack, tmp_path):
    draw_splits(tmp_path / "set")
    put(tmp_path / "set/labels/train/gone.txt", FOX.encode())
    put(tmp_path / "set/labels/tset/d.txt", FOX.encode())
    assert "in any split: 'labels/train/gone.txt', 'labels/tset/d.txt'" in pack(NAMES)


@pytest.mark.parametrize(("pattern", "status"), [("{split}/{kind}", 0), ("{kind}/{split}", 1)])
def test_an_image_beside_the_splits_is_named(cli, tmp_path, pattern, status):
    draw_splits(tmp_path / "set", pattern)
    draw(tmp_path / "set", "images" if status else "", "", preview=None)
    assert "'preview.png'" in cli("pack", "set", "a.rec", "--boxes", status=status).err


def test_no_split_is_replaced_without_force_and_only_train_is_sharded(cli, tmp_path):
    draw_splits(tmp_path / "set")
    put(tmp_path / "a_val.rec", b"")
    assert "a_val.rec' would be replaced" in cli("pack", "set", "a.rec", "--boxes", status=1).err
    cli("pack", "set", "a.rec", "--boxes", "--force", "--shards", 2)
    written = sorted(path.name for path in tmp_path.glob("*.rec"))
    assert written == ["a-00000-of-00002.rec", "a-00001-of-00002.rec", "a_val.rec"]


@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_coordinates_are_those_of_the_upright_image(cli, tmp_path, orientation):
    def box_of(pixels):
        rows, columns = np.nonzero(np.atleast_3d(pixels)[..., 0] > 127)
        return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])

    stored, exif = np.zeros((48, 80), np.uint8), Image.Exif()
    stored[8:16, 16:48], exif[274] = 255, orientation
    path = put(tmp_path / "set/images/a.jpg", by_pillow(stored, "JPEG", exif=exif))
    seen = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    low, high = box_of(seen).reshape(2, 2) / seen.shape[::-1]
    line = " ".join(map(str, [0, *(low + high) / 2, *high - low]))
    put(tmp_path / "set/labels/a.txt", line.encode())
    cli("pack", "set", "a.rec", "--boxes")
    image, found = ImageRecordDataset("a.rec", label="boxes")[0]
    assert image.shape[:2] == seen.shape and np.allclose(found[0, :4], box_of(image))
