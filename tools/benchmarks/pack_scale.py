"""pack on each kind of source, at two sizes. Tiny images leave only the work for each name."""

from __future__ import annotations

import argparse
import json
import shutil
import tarfile
import time
from pathlib import Path

import cv2
import numpy as np

from .harness import BenchmarkError, Contender, Figures, Report, chosen, race
from .timing import status

_SOURCES = {
    "folders": "images",
    "pairs": "images --targets masks --target-suffix _mask",
    "zip": "images.zip",
    "tar.gz": "images.tar.gz",
    "face list": "faces.lst --root images",
    "CSV of boxes": "boxes.csv --boxes --root images",
    "COCO": "coco.json --boxes --root images",
    "VOC": "xml --boxes --root images",
}
_SCALES = {"": 1, " x 10": 10}
_BOXES, _PER_CLASS = 7, 100  # COCO has seven boxes in an image


def _make(folder: Path, count: int) -> None:
    jpeg, png = (
        cv2.imencode(e, np.zeros((32, 32), np.uint8))[1].tobytes() for e in (".jpg", ".png")
    )
    names = [f"n{number // _PER_CLASS:05}/{number:08}" for number in range(count)]
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>20</xmax><ymax>30</ymax></bndbox>"
    xml = f"<annotation>{f'<object><name>cat</name>{box}</object>' * _BOXES}</annotation>".encode()
    files = {"images/{}.jpg": jpeg, "masks/{}_mask.png": png, "xml/{}.xml": xml}
    for pattern, content in files.items():
        for name in names:
            (path := folder / pattern.format(name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    shutil.make_archive(str(folder / "images"), "zip", folder / "images")
    with tarfile.open(folder / "images.tar.gz", "w:gz", compresslevel=1) as tar:
        tar.add(folder / "images", ".")
    (folder / "faces.lst").write_text("".join(f"1\t{name}.jpg\t{name[1:6]}\n" for name in names))
    rows = "".join(f"{name}.jpg,32,32,cat,1,2,20,30\n" * _BOXES for name in names)
    (folder / "boxes.csv").write_text(f"file,width,height,class,xmin,ymin,xmax,ymax\n{rows}")
    outline = {"category_id": 1, "bbox": [1.5, 2.5, 19.5, 28.5], "segmentation": [[123.45] * 48]}
    coco = {
        "images": [{"id": key, "file_name": f"{name}.jpg"} for key, name in enumerate(names)],
        "annotations": [{"image_id": key // _BOXES, **outline} for key in range(count * _BOXES)],
        "categories": [{"id": 1, "name": "cat"}],
    }
    (folder / "coco.json").write_text(json.dumps(coco))


def measure(name: str, folder: str, count: int) -> Figures:
    from gluon_records.cli import main

    kind = name.removesuffix(" x 10")
    count *= _SCALES[name[len(kind) :]]
    home, (source, *flags) = Path(folder, str(count)), _SOURCES[kind].split()
    flags = [str(home / flag) if flag in ("images", "masks") else flag for flag in flags]
    before, start = status("VmRSS"), time.process_time()
    failed = main(["pack", str(home / source), str(home / "out.rec"), "--force", *flags])
    seconds, peak = time.process_time() - start, status("VmHWM") - before
    if failed or len((home / "out.idx").read_text().splitlines()) != count:
        raise BenchmarkError(f"{name} did not pack every image")
    return {
        "images/CPU s": count / seconds,
        "CPU us/image": seconds / count * 1e6,
        "peak bytes/image": peak / count,
    }


def compare(options: argparse.Namespace, folder: Path) -> Report:
    count = options.records or 2000
    contenders = [Contender(kind + scale) for kind in _SOURCES for scale in _SCALES]
    for scale in {10 if one.name.endswith("10") else 1 for one in chosen(contenders, options)}:
        _make(folder / str(count * scale), count * scale)
    work = f"pack on {count:,} images of 32 x 32 pixels, and on ten times as many"
    runs = race(measure, contenders, options, folder=str(folder), count=count)
    return Report(work, runs, ranked=False)
