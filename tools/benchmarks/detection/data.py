"""Writing one dataset in the layouts of COCO, YOLO and Pascal VOC, and packing it."""

from __future__ import annotations

import importlib
import io
import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..harness import BenchmarkError
from ..images import command, generated
from .rows import SPLIT, Files

_DRAWN_IMAGES, _DRAWN_CLASSES = 50, 8


class Scene(NamedTuple):
    """An image with its objects, which are COCO's annotations with classes that count from 1."""

    jpeg: bytes
    width: int
    height: int
    objects: list[dict[str, Any]]


def read_coco(folder: Path, most: int) -> tuple[list[Scene], list[str]]:
    """Up to `most` scenes and the class names. As in training, crowds and empty images are out."""
    found = sorted(folder.glob("annotations/instances_*.json"))
    present = [one for one in found if (folder / one.stem.removeprefix("instances_")).is_dir()]
    if not present:
        raise BenchmarkError(
            f"--work detection needs a folder in COCO's layout, but {folder} has no "
            "annotations/instances_NAME.json beside a folder NAME of JPEGs"
        )
    images = folder / present[0].stem.removeprefix("instances_")
    coco = json.loads(present[0].read_bytes())
    classes = {one["id"]: number for number, one in enumerate(coco["categories"], 1)}
    objects = defaultdict(list)
    for one in coco["annotations"]:
        if not one.get("iscrowd"):
            objects[one["image_id"]].append({**one, "category_id": classes[one["category_id"]]})
    entries = [one for one in coco["images"] if one["id"] in objects][:most]
    if not entries:
        raise BenchmarkError(f"{present[0]} has no image with an object")
    scenes = []
    for entry in entries:
        jpeg = (images / entry["file_name"]).read_bytes()
        scenes.append(Scene(jpeg, entry["width"], entry["height"], objects[entry["id"]]))
    return scenes, [one["name"] for one in coco["categories"]]


def _drawn_object(rng: np.random.Generator, size: Any) -> dict[str, Any]:
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    reach = np.exp(rng.uniform(np.log(10), np.log(200))) * rng.uniform(0.5, 1, 2)
    outline = np.stack([np.cos(angles), np.sin(angles)], axis=1) * rng.uniform(0.8, 1, (24, 1))
    points = np.clip(outline * reach + rng.uniform(0.1, 0.9, 2) * size, 0, size).round(2)
    corner, sides = points.min(0), np.ptp(points, axis=0)
    return {
        "category_id": int(rng.integers(_DRAWN_CLASSES)) + 1,
        "bbox": [*corner.tolist(), *sides.tolist()],
        "segmentation": [points.ravel().tolist()],
        "area": cv2.contourArea(points.astype(np.float32)),
        "iscrowd": 0,
    }


def drawn(most: int) -> tuple[list[Scene], list[str]]:
    """Scenes with the size of COCO's images, and about as many objects, and the class names."""
    rng, scenes = np.random.default_rng(0), []
    for jpeg in generated(min(most, _DRAWN_IMAGES), (640, 480)):
        pixels: Any = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
        height, width = pixels.shape
        objects = [_drawn_object(rng, (width, height)) for _ in range(rng.integers(1, 14))]
        scenes.append(Scene(jpeg, width, height, objects))
    return scenes, [f"class {number}" for number in range(_DRAWN_CLASSES)]


def _yolo_lines(scene: Scene) -> str:
    lines = []
    for one in scene.objects:
        x, y, width, height = np.divide(one["bbox"], [scene.width, scene.height] * 2)
        box = " ".join(f"{value:.6f}" for value in (x + width / 2, y + height / 2, width, height))
        lines.append(f"{one['category_id'] - 1} {box}\n")
    return "".join(lines)


def _mask_png(scene: Scene) -> bytes:
    """With a palette, as VOC's are. It is a grey ramp, since DALI cannot give the indices."""
    mask = np.zeros((scene.height, scene.width), np.uint8)
    for one in scene.objects:
        for outline in one["segmentation"]:
            points = np.reshape(outline, (-1, 2)).round().astype(np.int32)
            cv2.fillPoly(mask, [points], (one["category_id"],))
    image, file = importlib.import_module("PIL.Image").fromarray(mask), io.BytesIO()
    image.putpalette(np.arange(256, dtype=np.uint8).repeat(3).tobytes())
    image.save(file, "PNG")
    return file.getvalue()


def _coco_of(scenes: dict[str, Scene], names: list[str]) -> dict[str, Any]:
    images: list[Any] = []
    annotations: list[Any] = []
    for number, (stem, scene) in enumerate(scenes.items(), 1):
        # GluonCV finds a file by the end of its `coco_url`.
        place = {"file_name": f"{stem}.jpg", "coco_url": f"images/{stem}.jpg"}
        images.append({"id": number, "width": scene.width, "height": scene.height, **place})
        for one in scene.objects:
            annotations.append({**one, "id": len(annotations) + 1, "image_id": number})
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    return {"images": images, "annotations": annotations, "categories": categories}


def write(files: Files, distinct: list[Scene], names: list[str], count: int) -> None:
    """The peers' files. The scenes are repeated until there are `count`, each in its own file."""
    voc_images, voc_lists = files.voc / "JPEGImages", files.voc / "ImageSets" / "Segmentation"
    folders = files.images, files.coco.parent, files.yolo_labels, files.masks, voc_images, voc_lists
    for folder in folders:
        folder.mkdir(parents=True)
    targets = [(_yolo_lines(scene), _mask_png(scene)) for scene in distinct]
    scenes = {}
    for number in range(count):
        stem, which = f"{number:06}", number % len(distinct)
        scenes[stem] = distinct[which]
        lines, mask = targets[which]
        (files.images / f"{stem}.jpg").write_bytes(scenes[stem].jpeg)
        os.link(files.images / f"{stem}.jpg", voc_images / f"{stem}.jpg")
        (files.yolo_labels / f"{stem}.txt").write_text(lines)
        (files.masks / f"{stem}.png").write_bytes(mask)
    (voc_lists / f"{SPLIT}.txt").write_text("\n".join(scenes))
    files.coco.write_text(json.dumps(_coco_of(scenes, names)))
    files.class_names.write_text(json.dumps(names))


def pack_objects(files: Files) -> None:
    command("pack", files.coco, files.objects_rec, "--boxes", "--root", files.images)


def pack_scenes(files: Files) -> None:
    command("pack", files.images, files.scenes_rec, "--targets", files.masks)
