"""The files that the manual's examples take for granted."""

import json
import pickle
import tarfile

from .convert.conftest import put
from .support import encode, exr, floats, picture

CLASSES = "cat", "dog"
VOC_XML = (
    "<annotation><size><width>60</width><height>40</height></size><object><name>{}</name><bndbox>"
    "<xmin>5</xmin><ymin>5</ymin><xmax>35</xmax><ymax>30</ymax></bndbox></object></annotation>"
)


def write_data(folder):
    jpegs = [encode(picture(60, 40, number)) for number in range(20)]
    names = [f"{CLASSES[number % 2]}/{number}.jpg" for number in range(20)]
    for name, jpeg in zip(names, jpegs):
        put(folder / "photos" / name, jpeg)
        put(folder / "held_out" / name, jpeg)
    with tarfile.open(folder / "photos.tar", "w") as archive:
        archive.add(folder / "photos", "photos")
    put(folder / "lfw.bin", pickle.dumps((jpegs, [True] * 10)))
    put(folder / "aerial/fields/0.jpg", encode(picture(2400, 1800)))
    for seed, name in enumerate(["noisy", "clean"]):
        planes = floats(200, 150, seed).transpose(2, 0, 1)
        put(folder / name / "scene.exr", exr(dict(zip("RGB", planes))))
    _write_masks(folder, jpegs)
    _write_coco(folder, names)
    _write_voc(folder / "VOC2007", jpegs)
    _write_whole_coco(folder / "coco", jpegs)
    _write_yolo(folder / "yolo", jpegs)


def _write_masks(folder, jpegs):
    for number, jpeg in enumerate(jpegs):
        mask = encode(picture(60, 40, number)[..., 0] // 64, ".png")
        put(folder / f"masks/{number}.png", mask)
        put(folder / f"leftImg8bit/train/ulm/{number}_leftImg8bit.jpg", jpeg)
        put(folder / f"gtFine/train/ulm/{number}_gtFine_labelIds.png", mask)


def _write_coco(folder, names):
    annotations = {
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES)],
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": [
            {"image_id": number, "category_id": number % 2, "bbox": [5, 5, 30, 25]}
            for number in range(len(names))
        ],
    }
    put(folder / "annotations/instances_val2017.json", json.dumps(annotations).encode())


def _write_whole_coco(folder, jpegs):
    """In COCO's own layout, with outlines and keypoints, and with gaps between the ids."""
    categories = [{"id": 17 + 2 * number, "name": name} for number, name in enumerate(CLASSES)]
    shape = {
        "bbox": [5, 5, 30, 25],
        "segmentation": [[5, 5, 35, 5, 20, 30]],
        "keypoints": [5, 5, 2, 35, 5, 2, 20, 30, 1],
        "area": 375,
        "iscrowd": 0,
    }
    for split, ids in [("train2017", range(1, 9)), ("val2017", range(11, 15))]:
        images = [{"id": n, "file_name": f"{n}.jpg", "width": 60, "height": 40} for n in ids]
        objects = [
            {"id": n, "image_id": n, "category_id": categories[n % 2]["id"], **shape} for n in ids
        ]
        coco = {"info": {}, "categories": categories, "images": images, "annotations": objects}
        put(folder / f"annotations/instances_{split}.json", json.dumps(coco).encode())
        for number in ids:
            put(folder / split / f"{number}.jpg", jpegs[number])


def _write_yolo(folder, jpegs):
    for split, numbers in [("train", range(8)), ("val", range(8, 12))]:
        for number in numbers:
            put(folder / f"images/{split}/{number}.jpg", jpegs[number])
            put(folder / f"labels/{split}/{number}.txt", b"%d 0.4 0.5 0.5 0.6\n" % (number % 2))
    put(folder / "data.yaml", b"train: images/train\nval: images/val\nnames: [cat, dog]\n")


def _write_voc(folder, jpegs):
    for number, jpeg in enumerate(jpegs[:4]):
        put(folder / f"JPEGImages/{number}.jpg", jpeg)
        put(folder / f"Annotations/{number}.xml", VOC_XML.format(CLASSES[number % 2]).encode())
    put(folder / "ImageSets/Main/trainval.txt", b"0\n1\n")
    put(folder / "ImageSets/Main/test.txt", b"2\n3\n")
