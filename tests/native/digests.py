"""Compares the pixels of two machines, or of two versions, on the same files and seeds.

    python -m tests.native.digests record FOLDER COUNT   # writes the files and their digests
    python -m tests.native.digests check FOLDER          # elsewhere: fails if a digest differs

`make test-arm` records on x86-64 and checks on Arm.
"""

import hashlib
import itertools
import json
import platform
import sys
from pathlib import Path

import cv2

from gluon_records import DataLoader, ImageRecordDataset, native
from gluon_records import transforms as T

from ..images.test_decoding import SAMPLINGS
from ..support import encode, photographs, write_images
from .parity import trials, write_inputs

_TENSOR = [T.RandomFlipLeftRight(), T.ToTensor(), T.Normalize(0.45, (0.229, 0.224, 0.225))]
_USUAL = {
    "crop": [T.RandomResizedCrop(224)],
    "centre": [T.Resize(256, keep_ratio=True), T.CenterCrop(224)],
    "patch": [T.RandomCrop(112)],
    "antialias": [T.RandomResizedCrop(224, antialias=True)],
    "bicubic": [T.RandomResizedCrop(224, interpolation="bicubic", antialias=True)],
    "rotation": [T.RandomResizedCrop(224), T.RandomRotation((-30, 30))],
    "jitter": [T.RandomResizedCrop(96), T.RandomColorJitter(2, 2, 2, 0.3), T.RandomLighting(2)],
}


def _write_photographs(path):
    """Each sampling, as a baseline and as a progressive JPEG."""
    kinds = list(itertools.product(SAMPLINGS.values(), (0, 1)))
    names = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_PROGRESSIVE
    images = [
        encode(cv2.resize(image, (401 + 13 * n, 375 - 7 * n)), ".jpg", *sum(zip(names, kind), ()))
        for n, (image, kind) in enumerate(zip(photographs(len(kinds)), kinds))
    ]
    write_images(path, images)


def _batches(folder, count):
    for name, decode in itertools.product(_USUAL, ("exact", "scaled")):
        dataset = ImageRecordDataset(folder / "photographs.rec", decode=decode)
        with DataLoader(dataset.transform(T.Compose(_USUAL[name] + _TENSOR)), 8, seed=0) as loader:
            yield f"{name}, {decode}", [images.tobytes() for images, _ in loader]
    for trial in trials(count):
        yield f"recipe {trial.number}", trial.batch(folder / "extremes.rec")


def _digests(folder, count):
    assert native.core, "the C extension was not built"
    assert len(native.core.KERNEL_TABLES) > 1, "the vector kernels are not in use"
    batches = _batches(folder, count)
    return {name: hashlib.sha256(b"".join(parts)).hexdigest() for name, parts in batches}


def record(folder, count):
    _write_photographs(folder / "photographs.rec")
    write_inputs(folder / "extremes.rec")
    saved = {"machine": platform.machine(), "count": count, "digests": _digests(folder, count)}
    (folder / "digests.json").write_text(json.dumps(saved))


def check(folder):
    saved = json.loads((folder / "digests.json").read_text())
    found, machines = _digests(folder, saved["count"]), (platform.machine(), saved["machine"])
    if differing := [name for name, digest in saved["digests"].items() if found[name] != digest]:
        sys.exit(f"{' and '.join(machines)} give different pixels for: {'; '.join(differing)}")
    print(f"{len(found)} pipelines gave the same bits on {' as on '.join(machines)}")


if __name__ == "__main__":
    command, folder, *counts = sys.argv[1:]
    {"record": record, "check": check}[command](Path(folder), *map(int, counts))
