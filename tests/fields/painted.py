"""COCO datasets of painted objects, in which every pixel says where it came from.

Red is 4 x, green is 4 y, and blue is the level of the object, or `BACKGROUND`.
"""

import json

import cv2
import numpy as np

from gluon_records.cli import main

WIDTH, HEIGHT, IMAGES = 60, 48, 8
BACKGROUND = 250
SHAPES = [
    [[(3, 4), (27, 2), (25, 21), (5, 19)]],
    [[(33, 3), (57, 5), (55, 14), (34, 15)], [(35, 18), (56, 17), (57, 26), (36, 27)]],
    [[(4, 26), (30, 25), (30, 45), (4, 45)]],
]
KEYPOINTS = [
    [(9.5, 8.5, 2), (20.5, 9.5, 1), (14.5, 15.5, 2)],
    [(40.5, 9.5, 2), (50.5, 22.5, 2), (0, 0, 0)],
    [(10.5, 33.5, 2), (24.5, 38.5, 2), (16.5, 30.5, 1)],
]
CROWD = np.s_[32:46, 36:57]
PAIRS = [(0, 1)]
OBJECTS = len(SHAPES) + 1  # with the crowd


def level_of(label):
    """Each object of each image has a class of its own."""
    return 7 * label


def image_id(number):
    return 100 + number


def _inside(polygon):
    contour = np.array(polygon, np.float32)
    centres = [[(x + 0.5, y + 0.5) for x in range(WIDTH)] for y in range(HEIGHT)]
    return np.array(
        [[cv2.pointPolygonTest(contour, at, False) > 0 for at in row] for row in centres]
    )


def _masks():
    crowd = np.zeros((HEIGHT, WIDTH), bool)
    crowd[CROWD] = True
    return [*(np.any(list(map(_inside, shape)), axis=0) for shape in SHAPES), crowd]


def _annotation(kind, mask):
    if kind == len(SHAPES):
        changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
        runs = {"size": [HEIGHT, WIDTH], "counts": np.diff([0, *changes, mask.size]).tolist()}
        return {"bbox": [36, 32, 21, 14], "segmentation": runs, "iscrowd": 1, "keypoints": [0] * 9}
    points = np.concatenate(SHAPES[kind])
    return {
        "bbox": [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()],
        "segmentation": [np.ravel(polygon).tolist() for polygon in SHAPES[kind]],
        "iscrowd": 0,
        "keypoints": np.ravel(KEYPOINTS[kind]).tolist(),
    }


def pack_painted(folder, *options):
    """Returns the .rec file. The last image has no objects."""
    masks, images, annotations = _masks(), [], []
    for number in range(IMAGES):
        y, x = np.mgrid[:HEIGHT, :WIDTH]
        rgb = np.dstack([4 * x, 4 * y, 0 * x + BACKGROUND]).astype(np.uint8)
        for kind, mask in enumerate(masks if number < IMAGES - 1 else []):
            label = number * OBJECTS + kind + 1
            rgb[mask, 2] = level_of(label)
            ids = {"id": label, "image_id": image_id(number), "category_id": 3 * label}
            annotations.append({**_annotation(kind, mask), **ids, "area": int(mask.sum())})
        cv2.imwrite(str(folder / f"{number}.png"), rgb[..., ::-1])
        name = f"{number}.png"
        images.append({"id": image_id(number), "file_name": name, "width": WIDTH, "height": HEIGHT})
    categories = [
        {"id": one["category_id"], "name": f"thing {one['id']}", "keypoints": ["l", "r", "nose"]}
        for one in annotations
    ]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "painted.json").write_text(json.dumps(content))
    path = folder / "painted.rec"
    assert main(["pack", str(folder / "painted.json"), str(path), "--boxes", *options]) == 0
    return path
