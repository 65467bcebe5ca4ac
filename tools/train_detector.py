#!/usr/bin/env python3
"""Draw some shapes, pack them, train a small FCOS of torchvision's on them, and print its AP.

The AP is COCOeval's, against the annotation file: the predictions go back to its pixels and ids.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.fcos import FCOS, FCOSHead
from tqdm import tqdm

from gluon_records import cli
from gluon_records import transforms as T
from gluon_records.torch import DataLoader, ImageRecordDataset

SIZE, STRIDE, CHANNELS = 96, 8, 64
# The ids have gaps, as COCO's do. Each shape is a regular polygon with this many corners.
SHAPES = {3: ("triangle", 3), 7: ("diamond", 4), 20: ("disc", 32)}


def draw_scene(rng: np.random.Generator) -> tuple[Any, list[dict[str, Any]]]:
    """An image of some size with one to three shapes, each in a quarter, and their annotations."""
    size = rng.integers(140, 240, 2)
    image = cv2.resize(rng.integers(0, 110, (4, 4, 3), np.uint8), size.tolist())
    objects = []
    for quarter in rng.permutation(4)[: rng.integers(1, 4)]:
        category = int(rng.choice(list(SHAPES)))
        angles = np.linspace(0, 2 * np.pi, SHAPES[category][1], endpoint=False)
        radius = rng.uniform(0.13, 0.24) * size.min()
        centre = np.multiply(divmod(quarter, 2), size / 2) + rng.uniform(radius, size / 2 - radius)
        outline = centre + radius * np.stack([np.sin(angles), -np.cos(angles)], axis=1)
        corners = outline.round().astype(np.int32)
        cv2.fillPoly(image, [corners], rng.integers(130, 256, 3).tolist())
        box, area = cv2.boundingRect(corners), cv2.contourArea(corners)
        objects.append({"category_id": category, "bbox": box, "area": area, "iscrowd": 0})
    return image, objects


def draw_and_pack(folder: Path, count: int, rng: np.random.Generator) -> tuple[Path, Path]:
    """Returns the annotation file, which is in COCO's format, and the .rec file."""
    folder.mkdir()
    images: list[Any] = []
    annotations: list[Any] = []
    for image_id in range(1000, 1000 + count):
        image, objects = draw_scene(rng)
        name, (height, width) = f"{image_id}.jpg", image.shape[:2]
        (folder / name).write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for one in objects:
            annotations.append({**one, "id": len(annotations) + 1, "image_id": image_id})
    categories = [{"id": number, "name": name} for number, (name, _) in SHAPES.items()]
    coco = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    listed, packed = folder.with_suffix(".json"), folder.with_suffix(".rec")
    listed.write_text(json.dumps(coco))
    if cli.main(["pack", str(listed), str(packed), "--boxes", "--root", str(folder)]):
        sys.exit(1)
    return listed, packed


def training_steps() -> T.Compose:
    return T.Compose(
        [
            T.RandomPhotometricDistort(),
            T.RandomZoomOut(side_range=(1, 1.5)),
            T.RandomIoUCrop(min_scale=0.7),
            T.Letterbox(SIZE),
            T.RandomFlipLeftRight(),
            T.FilterBoxes(),
            T.ToTensor(),
        ]
    )


def make_net(classes: int) -> Any:
    layers = []
    for before, after, stride in [(3, 16, 2), (16, 32, 2), (32, 64, 2), (64, CHANNELS, 1)]:
        layers += [nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.ReLU()]
    backbone = nn.Sequential(*layers)
    backbone.out_channels = CHANNELS
    return FCOS(
        backbone,
        classes,
        min_size=SIZE,
        max_size=SIZE,
        anchor_generator=AnchorGenerator(((STRIDE,),), ((1.0,),)),
        head=FCOSHead(CHANNELS, 1, classes, num_convs=1),
        score_thresh=0.05,
        detections_per_img=20,
    )


def coco_results(prediction: Any, target: Any, category_ids: Any) -> list[dict[str, Any]]:
    """One image's predictions, in the pixels and with the ids of the annotation file."""
    matrix = target["matrix"].float()
    corners = (prediction["boxes"].view(-1, 2, 2) - matrix[:, 2]) @ matrix[:, :2].inverse().T
    boxes = torch.cat([corners[:, 0], corners[:, 1] - corners[:, 0]], dim=1)
    found = zip(boxes.tolist(), prediction["labels"].tolist(), prediction["scores"].tolist())
    image_id = int(target["image_id"])
    return [
        {"image_id": image_id, "category_id": category_ids[label], "bbox": box, "score": score}
        for box, label, score in found
        if label > 0  # FCOS can predict the background
    ]


def average_precision(net: Any, loader: DataLoader, category_ids: Any, listed: Path) -> float:
    results = []
    with torch.no_grad():
        for images, targets in loader:
            for prediction, target in zip(net(images), targets):
                results += coco_results(prediction, target, category_ids)
    if not results:  # pycocotools cannot load an empty list
        return 0.0
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(listed)
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])


def run(options: argparse.Namespace, folder: Path) -> None:
    rng = np.random.default_rng(options.seed)
    _, train_file = draw_and_pack(folder / "train", options.images, rng)
    val_annotations, val_file = draw_and_pack(folder / "val", 100, rng)
    train = ImageRecordDataset(train_file, label="objects").transform(training_steps())
    letterbox = T.Compose([T.Letterbox(SIZE), T.ToTensor()])
    val = ImageRecordDataset(val_file, label="objects").transform(letterbox)
    train_loader = DataLoader(train, options.batch_size, shuffle=True, seed=options.seed)
    val_loader = DataLoader(val, options.batch_size)

    torch.manual_seed(options.seed)
    net = make_net(len(SHAPES) + 1)  # class 0 is the background
    optimiser = torch.optim.AdamW(net.parameters())
    steps = options.epochs * len(train_loader)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, options.lr, total_steps=steps)
    for epoch in range(1, options.epochs + 1):
        net.train()
        total, start = 0.0, time.perf_counter()
        for images, targets in tqdm(train_loader, f"epoch {epoch}", leave=False, disable=None):
            loss: Any = sum(net(images, targets).values())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total += loss.item()
        speed = len(train) / (time.perf_counter() - start)
        ap = average_precision(net.eval(), val_loader, val.category_ids, val_annotations)
        print(
            f"epoch {epoch}: loss {total / len(train_loader):.3f}, AP {ap:.1%}, "
            f"{speed:,.0f} images/s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--images", type=int, default=960, help="how many to draw for training (default: 960)")
    add("--epochs", type=int, default=6, help="default: 6")
    add("--batch-size", type=int, default=16, help="default: 16")
    add("--lr", type=float, default=0.005, help="AdamW's highest learning rate (default: 0.005)")
    add("--seed", type=int, default=0, help="default: 0")
    options = parser.parse_args()
    for name in ("images", "epochs", "batch_size", "lr"):
        if not getattr(options, name) > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    with tempfile.TemporaryDirectory() as folder:
        run(options, Path(folder))


if __name__ == "__main__":
    main()
