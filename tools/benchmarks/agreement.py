"""Checking that the peers do the work that we do."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from . import timing
from . import traits as pipeline_traits
from .harness import BenchmarkError, Contender
from .images import write_rec
from .recipes import OURS, Job

Array = NDArray[Any]
_COUNT = 384
# How far a peer may be from us. A crop that lies half a pixel aside costs a photograph 6 levels.
_TOLERANCES = {"pixels": 8, "area": 0.08, "flips": 0.17, "grain": 0.1, "brightness": 0.07}
# These cannot be set to our filter, so their sharpness is not compared, and their pixels may be
# twice as far from ours.
_CAVEATS = {
    "FFCV": "FFCV cannot be set to the same work: its filter is OpenCV's area, it has no lighting "
    "noise, and its NCHW is a view of NHWC.",
    "TurboLoader": "TurboLoader shrinks a JPEG while it decodes it, before the crop, so its crops "
    "have less detail.",
    "SPDL": "SPDL decodes and resamples with FFmpeg, in YCbCr.",
}
# Where a contender's steps mean something else than the libraries' own, though the work is alike.
_MEANINGS = {
    ("dino", OURS): "has its own colour jitter, which rounds otherwise than Pillow's",
    ("dino", "Pillow"): "blurs with Pillow's box filters, as DINO does",
    ("dino", "torchvision"): "blurs with Pillow's box filters, as DINO does",
    ("dino", "DALI"): "jitters in a fixed order, and turns the hue with a matrix",
    ("deit", "DALI"): "has OpenCV's bicubic warp and equalisation, and cuts a long erased box",
    ("trivial", "DALI"): "has OpenCV's equalisation, and cuts a long erased box",
    ("timm-val", OURS): "has Gluon's centre crop, which can lie a pixel from torchvision's",
    ("timm-val", "DALI"): "crops before it resizes, which shifts its grid by part of a pixel",
    ("timm-val", "SPDL"): "crops before it resizes, and has FFmpeg's decoder and bicubic filter",
}


def probe_image(width: int, height: int, level: int = 128) -> bytes:
    """Red and green tell where a pixel came from, and blue is grain around one level."""
    red, green = np.meshgrid(np.linspace(64, 192, width), np.linspace(64, 192, height))
    blue = np.random.default_rng(0).normal(level, 20, (height, width)).clip(0, 255)
    options = [cv2.IMWRITE_JPEG_QUALITY, 100, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111]
    return cv2.imencode(".jpg", np.dstack([blue, green, red]).astype("u1"), options)[1].tobytes()


def traits(levels: Array) -> dict[str, float]:
    """What random outputs of the probe image have in common, if they come from one recipe."""
    across, down, blue = levels[:, 0].mean(axis=1), levels[:, 1].mean(axis=2), levels[:, 2]
    width, height = ((ramp[:, -1] - ramp[:, 0]) / 128 for ramp in (across, down))
    return {
        "area": float(np.abs(width * height).mean()),
        "flips": float((width < 0).mean()),
        "grain": float(blue.std(axis=(1, 2)).mean() / 20),
        "brightness": float(blue.mean(axis=(1, 2)).std() / 128),
    }


def _pixel_gap(ours: Array, theirs: Array, flips: bool) -> float:
    views = [theirs, theirs[..., ::-1]] if flips else [theirs]
    return float(np.min([np.abs(ours - v).mean(axis=(1, 2, 3)) for v in views], axis=0).mean())


def _levels(contender: Contender, job: Job, folder: Path, most: int = _COUNT) -> Array:
    out = folder / f"output-{contender.name}.npy"
    contender.call(timing.save_output, job=job, count=min(most, job.records), out=str(out))
    levels = pipeline_traits.levels_of(np.load(out))
    out.unlink()
    return levels


def _of_each(function: Callable[[Contender], Any], contenders: list[Contender]) -> list[Any]:
    """Nothing is timed here, so one contender can import its library while another works."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, contenders))


def beyond_tolerance(gaps: dict[str, float], jitter: bool = False) -> list[str]:
    """Jitter scales the ramps at random, and Gluon's saturation changes the brightness too."""
    return [trait for trait, gap in gaps.items() if not gap <= _TOLERANCES[trait] * (1 + jitter)]


def check(contenders: list[Contender], job: Job, folder: Path) -> list[str]:
    """Raises if one of them disagrees with our loader. Returns remarks."""
    size = (500, 375) if job.recipe.crop else (job.recipe.size,) * 2
    path = write_rec(folder / f"probe-{job.work}.rec", [probe_image(*size)] * _COUNT)
    probe, ours = job._replace(path=str(path)), Contender(OURS)
    random = job.recipe.crop in ("random", "patch")
    expected = traits(_levels(ours, probe, folder))
    pixels = None if random else _levels(ours, job, folder)
    caveats, pixel_gaps = {}, []

    def gaps_of(one: Contender) -> dict[str, float]:
        gaps = {t: abs(v - expected[t]) for t, v in traits(_levels(one, probe, folder)).items()}
        if pixels is not None:
            gaps["pixels"] = _pixel_gap(pixels, _levels(one, job, folder), not job.recipe.crop)
        return gaps

    for one, gaps in zip(contenders, _of_each(gaps_of, contenders)):
        if pixels is not None:
            pixel_gaps.append(f"{one.name} {gaps['pixels']:.2f}")
        if one.library in _CAVEATS and job.recipe.crop not in ("patch", None):
            caveats[one.library] = _CAVEATS[one.library]
            gaps.update(grain=0, pixels=gaps.get("pixels", 0) / 2)
        for trait in beyond_tolerance(gaps, job.recipe.jitter):
            raise BenchmarkError(
                f"on {job.work}, {one.name}'s output differs from ours in {trait}, by "
                f"{gaps[trait]:.2f}. To go on without it, use --only."
            )
    agreed = "The outputs agree in crop area, flips, sharpness and spread of brightness."
    remarks = [*caveats.values(), agreed]
    if pixel_gaps:
        remarks.append(f"Levels by which a pixel differs from ours: {'; '.join(pixel_gaps)}.")
    return remarks


def check_pipeline(contenders: list[Contender], job: Job, folder: Path) -> list[str]:
    """Raises if one of them disagrees with the first, on one of today's recipes."""
    (first, *others), random = contenders, job.recipe.crop == "random"
    count = pipeline_traits.COUNTS[job.work]
    images = [probe_image(500, 375, pipeline_traits.BLUE)] * count
    probe = job._replace(path=str(write_rec(folder / f"probe-{job.work}.rec", images)))

    def outputs_of(one: Contender) -> tuple[pipeline_traits.Summary, Array | None]:
        summary = one.call(pipeline_traits.of_loader, job=probe, count=count)
        return summary, None if random else _levels(one, job, folder, count)

    (expected, pixels), *outputs = _of_each(outputs_of, contenders)
    pixel_gaps = []
    for one, (found, own_pixels) in zip(others, outputs):
        if one.name == "SPDL":  # it never rounds RGB to levels, which would be taken for erasing
            found["view 1"]["erasing"] = expected["view 1"]["erasing"]
        differences = list(pipeline_traits.differences(expected, found))
        if pixels is not None:
            gap = _pixel_gap(pixels, own_pixels, flips=False)
            pixel_gaps.append(f"{one.name} {gap:.2f}")
            differences += [f"pixels (by {gap:.2f})"] if beyond_tolerance({"pixels": gap}) else []
        if differences:
            raise BenchmarkError(
                f"on {job.work}, {one.name}'s output differs from {first.name}'s in "
                f"{', '.join(differences)}. To go on without it, use --only."
            )
    remarks = [f"The outputs agree with {first.name}'s in {', '.join(expected['view 1'])}."]
    if pixel_gaps:
        remarks.append(f"Levels by which a pixel differs from those: {'; '.join(pixel_gaps)}.")
    noted = (one.name for one in contenders if (job.work, one.name) in _MEANINGS)
    return remarks + [f"{name} {_MEANINGS[job.work, name]}." for name in noted]
