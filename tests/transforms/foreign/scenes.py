"""Lossless images with rectangles as their objects, as files and as torchvision's samples."""

import numpy as np
from PIL import Image

from gluon_records.records.annotation import OBJECT, Annotation

from ...records.annotated import annotated_record
from ...support import encode, picture, write_images, write_payloads

SIZES = [(80, 60), (45, 90), (64, 64), (121, 50)]


def _boxes(size, seed):
    generator, count = np.random.RandomState(seed), 1 + seed % 4
    starts = generator.randint(0, np.array(size) * 2 // 3, (count, 2))
    return np.hstack([starts, generator.randint(starts + 4, np.array(size) + 1)]).astype(float)


def _annotation(size, boxes):
    objects = np.zeros(len(boxes), OBJECT)
    objects["box"], objects["class"], objects["polygon_count"] = boxes, range(len(boxes)), 1
    objects["area"] = objects["class"] + 100
    points = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    keypoints = np.dstack([centres, np.full((len(boxes), 1), 2)])
    to_image = np.eye(2, 3) / (*size, 1)
    corners = np.full(len(boxes), 4)
    return Annotation(size, to_image, objects, corners, points, np.empty(0), keypoints)


class Scenes:
    """Each object has a class of its own, and its centre as its one keypoint."""

    def __init__(self, folder):
        self.images = [picture(*size, seed) for seed, size in enumerate(SIZES)]
        self.boxes = [_boxes(size, seed) for seed, size in enumerate(SIZES)]
        records = [
            annotated_record(_annotation(size, boxes), key, encode(image, ".png"))
            for key, (size, boxes, image) in enumerate(zip(SIZES, self.boxes, self.images))
        ]
        self.rec = write_payloads(folder / "scenes.rec", records)
        maps = [encode(self.classes(index), ".png") for index in range(len(SIZES))]
        self.masks_rec = write_images(folder / "masks.rec", maps)

    def masks(self, index):
        masks = np.zeros((len(self.boxes[index]), *SIZES[index][::-1]), np.uint8)
        for mask, (left, top, right, bottom) in zip(masks, self.boxes[index].astype(int)):
            mask[top:bottom, left:right] = 1
        return masks

    def classes(self, index):
        return self.masks(index).sum(axis=0, dtype=np.uint8)

    def dataset(self, target, keys=("masks",)):
        from gluon_records.torch import ImageRecordDataset, PairedRecordDataset

        if target == "mask":
            return PairedRecordDataset(self.rec, self.masks_rec)
        if target == "boxes":
            return ImageRecordDataset(self.rec, label="boxes")
        return ImageRecordDataset(self.rec, label="objects", target_keys=keys)

    def sample(self, index, target):
        """What a dataset of torchvision would give its transforms."""
        import torch
        from torchvision import tv_tensors

        image = Image.fromarray(self.images[index])
        if target == "mask":
            return image, tv_tensors.Mask(self.classes(index))
        corners = self.boxes[index].astype(np.float32)
        return image, {
            "boxes": tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=image.size[::-1]),
            "labels": torch.arange(len(corners)) + 1,
            "masks": tv_tensors.Mask(self.masks(index)),
        }
