"""The images that a benchmark runs on."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from .harness import BenchmarkError


def generated(count: int) -> list[bytes]:
    """JPEGs with the size and, roughly, the bytes of ImageNet's photographs."""
    luck, images = np.random.default_rng(0), []
    for number in range(count):
        size = (500, 375) if number % 4 else (375, 500)
        layers = [
            cv2.resize(luck.normal(0, strength, (cells, cells, 3)), size)
            for cells, strength in ((4, 50), (24, 25), (150, 12))
        ]
        image = 128 + sum(layers) + luck.normal(0, 3, (*size[::-1], 1))
        options = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111]
        images.append(
            cv2.imencode(".jpg", np.clip(image, 0, 255).astype("u1"), options)[1].tobytes()
        )
    return images


def repeated(source: Path | None, count: int) -> list[bytes]:
    """`count` images: those of the folder, or generated ones, over and over."""
    if source is None:
        images = generated(min(count, 100))
    else:
        paths = sorted(
            p for p in source.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png")
        )
        images = [path.read_bytes() for path in paths[:count]]
    if not images:
        raise BenchmarkError(f"{source} is no folder with .jpg, .jpeg or .png files in it")
    return [images[number % len(images)] for number in range(count)]
