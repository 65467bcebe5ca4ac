"""pack --boxes: a CSV with a row for each box, COCO's JSON and Pascal VOC's XML."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from gluon_records import ImageRecordDataset

from ..support import by_pillow, encode, picture
from .conftest import put

SIZES = {"a.jpg": (160, 120), "b.jpg": (80, 200), "c.jpg": (40, 40)}
BOXES = [("a.jpg", "fox", 8, 10, 70, 90), ("b.jpg", "owl", 0, 0, 80, 200)]
BOXES += [("a.jpg", "owl", 90, 5.5, 150, 60)]
EXPECTED = {
    "a.jpg": [[8, 10, 70, 90, 0], [90, 5.5, 150, 60, 1]],
    "b.jpg": [[0, 0, 80, 200, 1]],
    "c.jpg": [],
}
CSV = """filename,width,height,class,xmin,ymin,xmax,ymax
a.jpg,160,120,fox,8,10,70,90
b.jpg,80,200,owl,0,0,80,200
a.jpg,160,120,owl,90,5.5,150,60
c.jpg,40,40,,,,,
"""


def table(header, row, last="c.jpg"):
    lines = (
        row.format(f=f, c=c, x=x, y=y, X=X, Y=Y, w=X - x, h=Y - y) for f, c, x, y, X, Y in BOXES
    )
    return "\n".join([header, *lines, last])


def coco():
    ids = {"a.jpg": 139, "b.jpg": 7, "c.jpg": 285}
    images = [
        {"id": ids[name], "file_name": name, "width": w, "height": h}
        for name, (w, h) in SIZES.items()
    ]
    annotations = [
        {"image_id": ids[f], "category_id": {"fox": 2, "owl": 10}[c], "bbox": [x, y, X - x, Y - y]}
        for f, c, x, y, X, Y in BOXES
    ]
    annotations[0]["segmentation"] = {"counts": [1, 2, 120 * 160 - 3], "size": [120, 160]}
    annotations.append({"image_id": 285, "category_id": 2, "bbox": [0, 0, 9, 9], "iscrowd": 1})
    categories = [{"id": 10, "name": "owl"}, {"id": 2, "name": "fox"}]
    return {"images": images, "annotations": annotations, "categories": categories}


def voc(name):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format
    objects = "".join(
        f"<object><part><name>head</name>{box(1, 1, 2, 2)}</part><name>{kind}</name>"
        f"<difficult>{int(kind == 'fox')}</difficult>{box(*corners)}</object>"
        for file, kind, *corners in BOXES
        if file == name
    )
    size = "<size><width>{}</width><height>{}</height></size>".format(*SIZES[name])
    return f"<annotation><filename>{name}</filename>{size}{objects}</annotation>"


def images_in(folder):
    for name, size in SIZES.items():
        put(folder / name, encode(picture(*size)))


def packed(path="a.rec", columns=5):
    dataset = ImageRecordDataset(path, label="boxes")
    assert dataset.classes == ["fox", "owl"]
    return {
        name: boxes[:, :columns].round(3).tolist()
        for name, (_, boxes) in zip(dataset.files, dataset)
    }


@pytest.fixture
def pack(cli, tmp_path):
    images_in(tmp_path)

    def run(text, *flags, name="boxes.csv", status=0):
        (tmp_path / name).write_text(text)
        return cli("pack", name, "a.rec", "--boxes", "--force", *flags, status=status).err

    return run


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (CSV, ""),
        (CSV.replace(",", ";").replace("5.5", "5,5"), ""),
        ("Export of Monday\n\n" + CSV.upper().replace("FOX", "fox").replace("OWL", "owl"), ""),
        (CSV.replace("a.jpg", "./a", 1).replace("160,120", "0,0", 1), ""),
        (table(",X Min,X Max,Y Min,Y Max,Label,Image", "1,{x},{X},{y},{Y},{c},{f}", ",,,,,,c"), ""),
        (
            table(
                "file,label_name,bbox_x,bbox_y,bbox_width,bbox_height", "{f},{c},{x},{y},{w},{h}"
            ),
            "",
        ),
        (table("", "{f},{x},{y},{X},{Y},{c}"), "--label-columns 6 2 3 4 5"),
    ],
)
def test_a_csv_gives_one_record_for_each_image(pack, text, flags):
    assert "3 boxes in 3 images, of which 1 has none" in pack(text, *flags.split())
    assert packed() == EXPECTED


def test_boxes_are_suggested(cli, pack, tmp_path):
    pack(CSV.rpartition("c.jpg")[0])
    pack(json.dumps(coco()), name="boxes.json")
    images_in(tmp_path / "voc")
    put(tmp_path / "voc/a.xml", voc("a.jpg").encode())
    for source, status in {"boxes.csv": 0, "boxes.json": 1, "voc": 0, "voc/a.xml": 1}.items():
        assert "--boxes" in cli("pack", source, "b.rec", "--force", status=status).err


def test_coco_as_it_is_downloaded(cli, tmp_path):
    images_in(tmp_path / "val2017")
    source = put(tmp_path / "annotations/instances_val2017.json", json.dumps(coco()).encode())
    assert "1 box around crowds" in cli("pack", source, "a.rec", "--boxes").err
    assert packed() == EXPECTED and ImageRecordDataset("a.rec").keys.tolist() == [139, 7, 285]
    cli("verify", "a.rec")


@pytest.mark.parametrize("source", ["VOC", "VOC/Annotations", "VOC/ImageSets/Main/val.txt"])
def test_voc_as_it_is_downloaded(cli, tmp_path, source):
    images_in(tmp_path / "VOC/JPEGImages")
    for name in SIZES:
        put(tmp_path / f"VOC/Annotations/{name[0]}.xml", voc(name).encode())
    put(tmp_path / "VOC/ImageSets/Main/val.txt", b"b\r\na\r\n")
    cli("pack", source, "a.rec", "--boxes")
    assert packed() == {name: EXPECTED[name] for name in list(SIZES)[: 2 if "." in source else 3]}
    assert [box[5] for box in packed(columns=6)["a.jpg"]] == [1, 0]


def test_an_xml_file_goes_with_the_image_of_its_own_name(cli, tmp_path):
    images_in(tmp_path / "set")
    put(tmp_path / "set/a.xml", voc("a.jpg").replace("a.jpg", "b.jpg").encode())
    put(tmp_path / "set/other.xml", voc("b.jpg").encode("utf-16"))
    put(tmp_path / "set/cut.xml", voc("c.jpg")[:-5].encode())
    put(tmp_path / "set/lost.xml", voc("c.jpg").replace("c.jpg", "d.jpg").encode())
    errors = cli("pack", "set", "a.rec", "--boxes", status=1).err
    assert "'cut.xml' is not valid XML" in errors and "'lost.xml' has no image" in errors
    assert "no XML file: 'c.jpg'" in cli("pack", "set", "a.rec", "--boxes", "--skip-bad").err
    assert packed() == {name: EXPECTED[name] for name in ("a.jpg", "b.jpg")}


def test_mxnets_detection_reader_takes_the_records(mx, pack):
    pack(CSV)
    batch = next(mx.io.ImageDetRecordIter(path_imgrec="a.rec", batch_size=3, data_shape=(3, 8, 8)))
    first, _, last = batch.label[0].asnumpy()[:, 4:]
    assert np.allclose(first[:7], [2, 5, 0, 8 / 160, 10 / 120, 70 / 160, 90 / 120])
    assert last[:7].tolist() == [2, 5, -1, -1, -1, -1, -1]


def test_boxes_follow_a_resize_and_take_given_classes(pack, tmp_path):
    (tmp_path / "names.txt").write_text("ant\nowl\nfox\n")
    pack(CSV, "--resize", 60, "--classes", "names.txt")
    image, boxes = ImageRecordDataset("a.rec", label="boxes")[0]
    assert image.shape == (60, 80, 3) and np.allclose(boxes[0], [4, 5, 35, 45, 2])
    assert "--center-crop" in pack(CSV, "--center-crop", status=1)


@pytest.mark.parametrize("flags", [[], ["--color", -1]])
@pytest.mark.parametrize(
    ("orientation", "upright"), [*((n, True) for n in range(1, 9)), (5, False), (6, False)]
)
def test_a_box_stays_on_its_object_in_a_turned_image(pack, tmp_path, orientation, upright, flags):
    def box_of(pixels):
        rows, columns = np.nonzero(np.atleast_3d(pixels)[..., 0] > 127)
        return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]

    stored, exif = np.zeros((48, 80), np.uint8), Image.Exif()
    stored[8:16, 16:48], exif[274] = 255, orientation
    path = put(tmp_path / "t.jpg", by_pillow(stored, "JPEG", exif=exif))
    seen = np.asarray(ImageOps.exif_transpose(Image.open(path))) if upright else stored
    row = ",".join(map(str, ["t.jpg", *seen.shape[::-1], "fox", *box_of(seen)]))
    pack(f"{CSV.splitlines()[0]}\n{row}", *flags)
    for exif in (False, True):
        image, boxes = ImageRecordDataset("a.rec", label="boxes", exif=exif)[0]
        assert np.allclose(boxes[0, :4], box_of(image))


@pytest.mark.parametrize(
    ("row", "remark", "boxes"),
    [
        ("fox,-4,10,170,90", "1 box was cut off", [[0, 10, 160, 90, 0]]),
        ("fox,0.25,0,0.5,1", "taken for fractions", [[40, 0, 80, 120, 0]]),
        ("fox,9,10,9,90", "1 box that has no area", []),
    ],
)
def test_what_is_adjusted_gets_a_remark(pack, row, remark, boxes):
    assert remark in pack(f"file,class,xmin,ymin,xmax,ymax\na.jpg,{row}\n")
    assert ImageRecordDataset("a.rec", label="boxes")[0][1].round(3).tolist() == boxes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("8,10,70", "70,10,8", "line 2: 'a.jpg' has a box from (70, 10) to (8, 90), which ends"),
        ("8,10,70", "8,10,700", "far beyond its edge"),
        ("8,10,70", "161,10,170", "lies outside it"),
        ("8,10,70", "8,,70", "line 2, column 'ymin': '' is not a number"),
        ("80,200,owl", "160,400,owl", "is 80 x 200 pixels, but was annotated as 160 x 400"),
        ("160,120,owl", "16,12,owl", "another width or height on line 4"),
        (",fox,", ",,", "line 2 has no label"),
        (",fox,", ",Owl,", "'Owl'"),
        ("class", "species", "which column"),
        ("xmin", "x", "--label-columns CLASS XMIN"),
    ],
)
def test_a_wrong_csv_is_refused(pack, old, new, message):
    assert message in pack(CSV.replace(old, new), status=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"image_id": 7', '"image_id": 8', "item 2 of 'annotations' has the image_id 8"),
        ('"id": 10', '"id": 11', "has the category_id 10"),
        ('"id": 7', '"id": 139', "two of its images have the id 139"),
        ("[8, 10, 62, 80]", "[8, 10, 62]", "item 1 of 'annotations' needs"),
        ("[8, 10, 62, 80]", "[8, 10, NaN, 80]", "is not finite"),
        ('"images"', '"frames"', "is not in COCO's format"),
        ("}]}", "", "is not JSON"),
    ],
)
def test_a_wrong_json_is_refused(pack, old, new, message):
    assert message in pack(json.dumps(coco()).replace(old, new), name="a.json", status=1)


def test_named_columns_may_be_a_corner_and_a_size_but_not_a_centre(pack):
    row = "{f},{c},{x},{y},{w},{h}"
    pack(table("file,class,x,y,width,height", row), "--label-columns", *"23456")
    assert packed() == EXPECTED
    centred = table("file,class,x_center,y_center,w,h", row)
    assert "centres" in pack(centred, "--label-columns", *"23456", status=1)


def test_width_and_height_may_be_those_of_the_box(pack):
    header = "file,class,xmin,ymin,xmax,ymax,width,height"
    pack(table(header, "{f},{c},{x},{y},{X},{Y},{w},{h}"))
    assert packed() == EXPECTED
    assert "annotated as 80 x 60" in pack(f"{header}\na.jpg,fox,0,0,80,60,80,60", status=1)


def test_a_copied_xml_file_does_not_take_anothers_image(cli, tmp_path):
    images_in(tmp_path / "set")
    put(tmp_path / "set/a.xml", voc("a.jpg").replace("a.jpg", "IMG_1.jpg").encode())
    put(tmp_path / "set/gone.xml", voc("a.jpg").encode())
    assert "'gone.xml' has no image of" in cli("pack", "set", "a.rec", "--boxes", status=1).err


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("kit --boxes", 1, "give one year's folder"),
        ("kit/VOC/ImageSets/Main/val.txt", 1, "add --boxes"),
        ("kit/VOC/ImageSets/Main/fox_val.txt --boxes", 1, "such as train.txt"),
        ("captions.json --boxes", 1, "instances_val2017.json"),
        ("export --boxes", 0, "'train', 'valid' are mixed"),
    ],
)
def test_a_near_miss_says_what_to_give(cli, tmp_path, words, status, message):
    images_in(tmp_path / "kit/VOC/JPEGImages")
    for folder in ("export/train", "export/valid", "kit/VOC/Annotations"):
        put(tmp_path / folder / "a.xml", voc("a.jpg").encode())
        if "export" in folder:
            images_in(tmp_path / folder)
    put(tmp_path / "kit/VOC/ImageSets/Main/val.txt", b"a\n")
    put(tmp_path / "kit/VOC/ImageSets/Main/fox_val.txt", b"a  1\nb -1\n")
    captions = {**coco(), "annotations": [{"image_id": 7, "caption": "An owl"}]}
    put(tmp_path / "captions.json", json.dumps(captions).encode())
    source, *flags = words.split()
    assert message in cli("pack", source, "a.rec", *flags, status=status).err
