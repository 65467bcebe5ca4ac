"""The fields and the file names that labelling tools add to COCO's JSON, VOC's XML and CSV."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays

from gluon_records import ImageRecordDataset

from ..support import encode, numbered_image, numbers_in, picture
from .conftest import put


def coco_file(path, images, annotations):
    content = {
        "images": [{"id": key, **image} for key, image in enumerate(images)],
        "annotations": [{"image_id": 0, "category_id": 1, **one} for one in annotations],
        "categories": [{"id": 1, "name": "fox"}],
    }
    return put(path, json.dumps(content).encode())


def corners(row=0):
    return ImageRecordDataset("a.rec", label="boxes")[row][1][:, :4].round(2).tolist()


@pytest.fixture
def pack(cli, tmp_path):
    """Packs one image of 100 x 80 with a COCO annotation, or with the text of a CSV."""
    put(tmp_path / "a.png", encode(picture(100, 80), ".png"))

    def run(annotation, *flags, status=0):
        if isinstance(annotation, str):
            source = put(tmp_path / "a.csv", annotation.encode())
        else:
            source = coco_file(tmp_path / "a.json", [{"file_name": "a.png"}], [annotation])
        return cli("pack", source, "a.rec", "--boxes", *flags, status=status).err

    return run


TRIANGLE = [10, 20, 50, 25, 30, 60]


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ({"bbox": [40, 30, 20, 6], "attributes": {"rotation": 90}}, [[47, 23, 53, 43]]),
        ({"bbox": [40, 30, 20, 6], "attributes": {"rotation": 0.0}}, [[40, 30, 60, 36]]),
        ({"bbox": [40, 30, 20, 6], "attributes": {"rotation": "left"}}, [[40, 30, 60, 36]]),
        ({"bbox": [40, 30, 20, 6], "attributes": [3, 4]}, [[40, 30, 60, 36]]),
        (
            {"bbox": [10, 20, 40, 40], "segmentation": [TRIANGLE], "attributes": {"rotation": 30}},
            [[10, 20, 50, 60]],
        ),
        ({"bbox": [10, 10, 40, 30], "bbox_mode": 0}, [[10, 10, 40, 30]]),
        ({"bbox": [10, 10, 40, 30], "bbox_mode": "BoxMode.XYXY_ABS"}, [[10, 10, 40, 30]]),
        ({"bbox": [10, 10, 40, 30], "bbox_mode": 1, "ignore": 0}, [[10, 10, 50, 40]]),
        ({"bbox": [10, 10, 40, 30], "iscrowd": 0, "ignore": 1}, []),
        ({"bbox": [], "segmentation": [TRIANGLE, [70, 5, 75, 5, 72, 9]]}, [[10, 5, 75, 60]]),
        ({"bbox": [0, 0, 0, 0], "segmentation": [TRIANGLE]}, [[10, 20, 50, 60]]),
        ({"segmentation": [TRIANGLE]}, [[10, 20, 50, 60]]),
        ({"segmentation": {"size": [80, 100], "counts": [165, 3, 76, 9, 7747]}}, [[2, 4, 4, 13]]),
    ],
)
def test_a_cocos_box_is_read_as_its_fields_say(pack, annotation, expected):
    pack(annotation)
    assert corners() == expected


def test_a_turned_box_is_surrounded_as_opencv_draws_it(pack):
    pack({"bbox": [40, 30, 20, 6], "segmentation": [], "attributes": {"rotation": 301.5}})
    points = cv2.boxPoints(((50, 33), (20, 6), 301.5))
    assert np.allclose(corners(), [*points.min(axis=0), *points.max(axis=0)], atol=0.01)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(arrays(bool, (7, 5)).filter(np.any))
def test_the_box_of_run_lengths_is_that_of_their_mask(mask):
    from gluon_records.convert.lists.coco_boxes import box_of

    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    counts = np.diff([0, *changes, mask.size]).tolist()
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    box = box_of({"segmentation": {"size": mask.shape, "counts": counts}})
    assert box == (x, y, x + width, y + height)


def test_run_lengths_as_pycocotools_writes_them(pack):
    pack({"bbox": [], "segmentation": {"size": [80, 100], "counts": "Zb1l1d00d0YNS100000Rh5"}})
    assert corners() == [[20, 10, 26, 70]]


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ({"bbox": [0.1, 0.1, 0.4, 0.3], "bbox_mode": 2}, "has the bbox_mode 2"),
        ({"bbox": [50, 33, 20, 6, 90], "bbox_mode": 4}, "has the bbox_mode 4"),
        ({"bbox": [], "segmentation": [[]]}, "or an outline"),
        ({"bbox": [40, 30, -20, 6], "attributes": {"rotation": 90}}, "ends before it starts"),
    ],
)
def test_what_is_not_read_is_refused(pack, annotation, message):
    assert message in pack(annotation, status=1)


def test_cvats_rotation_in_voc(cli, pack, tmp_path):
    box = "<bndbox><xmin>40</xmin><ymin>30</ymin><xmax>60</xmax><ymax>36</ymax></bndbox>"
    turn = (
        "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    )
    xml = f"<annotation><object><name>fox</name>{box}{turn}</object></annotation>"
    put(tmp_path / "a.xml", xml.encode())
    cli("pack", ".", "a.rec", "--boxes")
    assert corners() == [[47, 23, 53, 43]]


@pytest.mark.parametrize(
    ("titles", "cells", "named"),
    [
        ("class,xmin,xmax,ymin,ymax", "fox,10,40,20,30", "class xmin xmax ymin ymax"),
        ("top,left,bottom,right,kind", "20,10,30,40,fox", "2 3 4 5 6"),
        ("box_x0,box_x1,box_y0,box_y1", "10,40,20,30", "2 3 4 5"),
        ("class,y,x,h,w", "fox,20,10,10,30", "class y x h w"),
        ("class,x1,y1,w,h", "fox,10,20,30,10", ""),
        ("class,xmin,ymin,width,height,w,h", "fox,10,20,100,80,30,10", ""),
        ("class,x1,y1,x2,y2,angle", "fox,10,20,40,30,0.0", ""),
        ("class,x1,y1,x2,y2,angle", "fox,10,20,40,30,45", "class x1 y1 x2 y2"),
    ],
)
def test_columns_are_read_by_their_titles(pack, titles, cells, named):
    pack(f"file,{titles}\na.png,{cells}\n", *(["--label-columns", *named.split()] if named else []))
    assert corners() == [[10, 20, 40, 30]]


def test_a_csv_of_turned_boxes_is_refused(pack):
    text = "file,class,x1,y1,x2,y2,rotation\na.png,fox,10,20,40,30,45\n"
    assert "turned boxes are not read" in pack(text, status=1)


def test_a_group_of_open_images_is_a_crowd(pack):
    rows = [
        f"a,/m/0306r,0.1,0.4,0.25,{ymax},{group}" for ymax, group in [(0.5, 0), (0.75, 1), (1, -1)]
    ]
    header = "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf"
    assert "1 box around crowds" in pack("\n".join([header, *rows]))
    assert corners() == [[10, 20, 40, 40], [10, 20, 40, 80]]


def shown():
    return [numbers_in(image) for image, _ in ImageRecordDataset("a.rec", label="boxes")]


@pytest.mark.parametrize(
    "words", ["coco/lvis.json", "coco/annotations/lvis.json", "lvis.json --root coco"]
)
def test_lvis_names_its_images_by_url(cli, tmp_path, words):
    names = ["train2017/1.jpg", "val2017/1.jpg"]
    for number, name in enumerate(names):
        put(tmp_path / "coco" / name, numbered_image(number))
    images = [{"coco_url": f"http://images.invalid/{name}?v=1"} for name in names]
    coco_file(tmp_path / words.split()[0], images, [{"bbox": [1, 1, 5, 5]}])
    cli("pack", "--boxes", *words.split()[:1], "a.rec", *words.split()[1:])
    assert shown() == [0, 1] and list(ImageRecordDataset("a.rec").files) == names


@pytest.fixture(params=["json", "csv"])
def pack_moved(request, cli, tmp_path):
    def run(names, files, status=0):
        for number, file in enumerate(files):
            put(tmp_path / "images" / file, numbered_image(number))
        coco_file(tmp_path / "a.json", [{"file_name": name} for name in names], [])
        rows = [f"{name},fox,1,1,5,5" for name in names]
        put(tmp_path / "a.csv", "\n".join(["file,class,x1,y1,x2,y2", *rows]).encode())
        flags = "--boxes", "--root", "images"
        return cli("pack", f"a.{request.param}", "a.rec", *flags, status=status).err

    return run


def test_paths_of_another_machine_are_found_by_their_endings(pack_moved):
    names = ["/data/upload/3/a.jpg", "/data/upload/4/a.jpg", "Q:\\me\\b.jpg", "../../media/c.jpg"]
    pack_moved(names, ["3/a.jpg", "4/a.jpg", "b.jpg", "more/c.jpg"])
    assert shown() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("names", "files", "message"),
    [
        (["/up/3/a.jpg"], ["x/a.jpg", "y/a.jpg"], "could be any of"),
        (["/up/3/a.jpg", "/up/4/a.jpg"], ["a.jpg"], "cannot be both"),
        (["/up/3/a.jpg", "/up/3/b.jpg"], ["4/a.jpg", "3/b.jpg"], "'/up/3/a.jpg' is not in"),
    ],
)
def test_an_ending_that_may_mean_another_image_is_refused(pack_moved, names, files, message):
    assert message in pack_moved(names, files, status=1)


@pytest.mark.parametrize("command", ["pack a.lst a.rec", "im2rec a ."])
def test_a_centre_crop_would_leave_a_lists_boxes_behind(cli, pack, tmp_path, command):
    put(tmp_path / "a.lst", b"0\t2\t5\t1\t0.1\t0.2\t0.5\t0.6\ta.png\n")
    assert "would leave behind" in cli(*command.split(), "--center-crop", status=1).err
    put(tmp_path / "a.lst", b"0\t2\t5\ta.png\n")
    cli(*command.split(), "--center-crop")


@pytest.mark.parametrize("flag", ["--center-crop", "--resize=40"])
def test_corners_that_are_plain_labels_cannot_follow_the_image(cli, pack, tmp_path, flag):
    put(tmp_path / "a.csv", b"file,xmin,ymin,xmax,ymax\n" + b"a.png,10,20,40,30\n" * 2)
    assert "would leave behind" in cli("pack", "a.csv", "a.rec", flag, status=1).err
    put(tmp_path / "a.csv", b"file,xmin,ymin,xmax,ymax\n" + b"a.png,0.1,0.2,0.4,0.3\n" * 2)
    cli("pack", "a.csv", "a.rec", "--resize=40")


def test_a_key_may_be_written_with_a_point(cli, pack, tmp_path):
    put(tmp_path / "a.jsonl", b'{"key": 7.0, "label": 1, "file": "a.png"}')
    cli("pack", "a.jsonl", "a.rec")
    assert ImageRecordDataset("a.rec").keys.tolist() == [7]
