"""How far the pixels of decode="device" are from the CPU's, for each kind of JPEG."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from benchmarks.images import decoded, write_rec

from gluon_records import RecordFileDataset, recordio
from gluon_records import transforms as T
from gluon_records.torch import DataLoader, ImageRecordDataset
from gluon_records.torch.decoders import find_decoder

from .part import Failed, Settings

_IMAGES = 16
_WIDTH, _HEIGHT = 333, 251  # no multiples of a block
_WRONG = 4  # levels on average. Another way to upsample colour gives less.
_SAMPLINGS = {"4:4:4": 0x111111, "4:2:2": 0x211111, "4:2:0": 0x221111, "4:4:0": 0x121111}
_ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


def _jpeg(pixels: Any, *options: int) -> bytes:
    return cv2.imencode(".jpg", pixels, options)[1].tobytes()


def _as_rgb(jpeg: bytes) -> bytes:
    """With a segment that calls its channels RGB, in the place of JFIF's."""
    return jpeg[:2] + _ADOBE_RGB + jpeg[4 + int.from_bytes(jpeg[4:6], "big") :]


def _kinds(photographs: list[Any]) -> dict[str, list[bytes]]:
    kinds = {
        name: [_jpeg(one, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factors) for one in photographs]
        for name, factors in _SAMPLINGS.items()
    }
    kinds["Grey"] = [_jpeg(one[..., 1]) for one in photographs]
    kinds["Progressive"] = [_jpeg(one, cv2.IMWRITE_JPEG_PROGRESSIVE, 1) for one in photographs]
    kinds["RGB, not YCbCr"] = list(map(_as_rgb, kinds["4:4:4"]))
    return kinds


def _works(settings: Settings) -> Iterator[tuple[str, Path, list[Any]]]:
    """The name of each comparison, its file and its steps."""
    yield "As stored, random-resized crop", settings.rec, [T.RandomResizedCrop(224)]
    yield "As stored, with antialiasing", settings.rec, [T.RandomResizedCrop(224, antialias=True)]
    records = RecordFileDataset(settings.rec).take(_IMAGES)
    stored = (decoded(recordio.unpack(record)[1]) for record in records)
    kinds = _kinds([cv2.resize(one, (_WIDTH, _HEIGHT)) for one in stored])
    for number, (name, jpegs) in enumerate(kinds.items()):
        yield f"{name}, whole", write_rec(Path(settings.folder, f"kind-{number}.rec"), jpegs), []


def _levels(path: Path, steps: list[Any], decode: str, device: str) -> Any:
    dataset = ImageRecordDataset(path, decode=decode).take(_IMAGES)
    dataset = dataset.transform_first(T.Compose([*steps, T.ToTensor(dtype="uint8")]))
    ((images, _),) = DataLoader(dataset, _IMAGES, seed=0, device=device)
    return images.cpu().numpy().astype(int)


def compare(settings: Settings) -> Iterator[str]:
    library = find_decoder()[0].__module__.partition(".")[0]
    wrong = []
    for name, path, steps in _works(settings):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            on_device = _levels(path, steps, "device", settings.device)
        errors = np.abs(on_device - _levels(path, steps, "exact", "cpu"))
        fallbacks = (str(one.message) for one in caught if "on the CPU" in str(one.message))
        remark = " ".join(next(fallbacks, f"By {library}").split())
        figures = f"{errors.mean():.2f} | {np.percentile(errors, 99):.0f} | {errors.max()}"
        yield f"| {name} | {figures} | {remark} |"
        if errors.mean() > _WRONG:
            wrong.append(name)
    if wrong:
        raise Failed(f"These differ by more than {_WRONG} levels on average: {'; '.join(wrong)}")
