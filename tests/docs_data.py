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


def _write_voc(folder, jpegs):
    for number, jpeg in enumerate(jpegs[:4]):
        put(folder / f"JPEGImages/{number}.jpg", jpeg)
        put(folder / f"Annotations/{number}.xml", VOC_XML.format(CLASSES[number % 2]).encode())
    put(folder / "ImageSets/Main/trainval.txt", b"0\n1\n")
    put(folder / "ImageSets/Main/test.txt", b"2\n3\n")
