"""What each step and common option costs, as a multiple of the plain crop's CPU time."""

from __future__ import annotations

import argparse
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from . import machine
from .harness import (
    BenchmarkError,
    Contender,
    Figures,
    Report,
    Runs,
    race,
    with_other_commit,
)
from .images import job_for
from .recipes import JITTER, LIGHTING, MEAN, OURS, STD, Job
from .reports import markdown, median
from .timing import cpu_seconds

_RECORDS, _LEAST_TURNS = 128, 3
_SHARE_OF_SECONDS = 1 / 5  # for each row, since there are many

_CROP, _FLIP = T.RandomResizedCrop(224), T.RandomFlipLeftRight()
_TENSOR, _NORMALIZE = T.ToTensor(), T.Normalize(MEAN, STD)
_PLAIN = [_CROP, _FLIP, _TENSOR, _NORMALIZE]


class Variant(NamedTuple):
    """The plain crop, with one change."""

    title: str
    steps: list[Any]
    flag: int = 1
    mixes: bool = False


def _identity(image: Any) -> Any:
    return image


def _filtered(**options: Any) -> Variant:
    title = ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in options.items())
    return Variant(f"`{title}`", [T.RandomResizedCrop(224, **options), *_PLAIN[1:]])


def _ending(title: str, *steps: Any) -> Variant:
    return Variant(title, [_CROP, _FLIP, *steps])


def _on_levels(title: str, step: Any) -> Variant:
    return _ending(title, step, _TENSOR, _NORMALIZE)


def _on_floats(title: str, step: Any) -> Variant:
    return _ending(f"{title}, after `ToTensor`", _TENSOR, step, _NORMALIZE)


def _cropping_floats(title: str, **options: Any) -> Variant:
    return Variant(title, [_TENSOR, T.RandomResizedCrop(224, **options), _FLIP, _NORMALIZE])


# The steps that may stand on either side of ToTensor.
_STEPS = {
    "rotation": ("`RandomRotation`", T.RandomRotation((-30, 30))),
    "affine": ("`RandomAffine`", T.RandomAffine(30)),
    "smooth-affine": ("A bilinear `RandomAffine`", T.RandomAffine(30, interpolation="bilinear")),
    "cubic-affine": ("A bicubic `RandomAffine`", T.RandomAffine(30, interpolation="bicubic")),
    "jitter": ("`RandomColorJitter` without hue", T.RandomColorJitter(JITTER, JITTER, JITTER)),
    "hue": ("`RandomColorJitter` with hue", T.RandomColorJitter(JITTER, JITTER, JITTER, 0.1)),
    "grey": ("`RandomGrayscale(1)`", T.RandomGrayscale(1)),
    "blur": ("`GaussianBlur(9)`", T.GaussianBlur(9)),
    "pad": ("`RandomCrop(224, pad=16)`", T.RandomCrop(224, pad=16)),
}

VARIANTS = {
    "flag=-1": Variant("`flag=-1`", _PLAIN, flag=-1),
    "flag=0": Variant("`flag=0`", [_CROP, _FLIP, _TENSOR, T.Normalize(0.45, 0.225)], flag=0),
    **{name: _filtered(interpolation=name) for name in ("nearest", "bicubic", "area", "lanczos")},
    "antialias": _filtered(antialias=True),
    "bicubic-antialias": _filtered(interpolation="bicubic", antialias=True),
    **{name: _on_levels(*step) for name, step in _STEPS.items()},
    "lighting": _on_levels("`RandomLighting`", T.RandomLighting(LIGHTING)),
    "solarize": _on_levels("`RandomSolarize(128, 1)`", T.RandomSolarize(128, 1)),
    "randaugment": _on_levels("`RandAugment`", T.RandAugment()),
    "trivial": _on_levels("`TrivialAugmentWide`", T.TrivialAugmentWide()),
    **{f"float-{name}": _on_floats(*step) for name, step in _STEPS.items()},
    "float-flip": _on_floats("`RandomFlipTopBottom`", T.RandomFlipTopBottom()),
    "float-crop": _cropping_floats("The crop itself after `ToTensor`"),
    "float-antialias": _cropping_floats("The same with `antialias=True`", antialias=True),
    "erasing": Variant("`RandomErasing` with noise", [*_PLAIN, T.RandomErasing(1, value="random")]),
    "float16": Variant('`Cast("float16")` at the end', [*_PLAIN, T.Cast("float16")]),
    "mixed-float16": Variant("The same with `Mixup`", [*_PLAIN, T.Cast("float16")], mixes=True),
    "early-float16": _ending('`ToTensor(dtype="float16")`', T.ToTensor("CHW", "f2"), _NORMALIZE),
    "channels-last": _ending('`ToTensor("HWC")`', T.ToTensor("HWC"), _NORMALIZE),
    "uint8": _ending("Batches of NCHW uint8", T.ToTensor(dtype="uint8")),
    "uint8-hwc": _ending("Batches of NHWC uint8"),
    "lambda": Variant("A custom step at the end, which does nothing", [*_PLAIN, _identity]),
}


def _loader(variant: Variant, job: Job) -> Any:
    dataset = ImageRecordDataset(job.path, variant.flag).transform_first(T.Compose(variant.steps))
    # With a sampler of our own, the loader does not start on the next epoch while another is timed.
    options: dict[str, Any] = {"sampler": range(len(dataset)), "persistent_workers": True}
    options["mix"] = T.Mixup(len(dataset)) if variant.mixes else None
    return DataLoader(dataset, job.batch_size, num_workers=job.workers, seed=0, **options)


def _epoch_seconds(loader: Any) -> float:
    """The CPU time of an epoch, which always has the same draws."""
    loader.set_epoch(0)
    start = cpu_seconds()
    for _ in loader:
        pass
    return cpu_seconds() - start


def _multiple(loader: Any, plain: Any, seconds: float) -> float:
    """The median of several turns, since a machine's speed drifts."""
    _epoch_seconds(loader)  # which starts the workers, and touches the memory
    deadline = time.perf_counter() + seconds
    multiples: list[float] = []
    while len(multiples) < _LEAST_TURNS or time.perf_counter() < deadline:
        multiples.append(_epoch_seconds(loader) / _epoch_seconds(plain))
    return statistics.median(multiples)


def measure(name: str, job: list[Any], variants: list[str], seconds: float) -> Figures:
    """The plain crop's speed, and the multiple of each variant."""
    chosen = Job(*job)
    with _loader(Variant("", _PLAIN), chosen) as plain:
        least = min(_epoch_seconds(plain) for _ in range(_LEAST_TURNS))
        figures = {"plain images/CPU s": chosen.records / least}
        for variant in variants:
            with _loader(VARIANTS[variant], chosen) as loader:
                figures[variant] = _multiple(loader, plain, seconds)
    return figures


def table(runs: Runs) -> str:
    """A row for each variant that ran, and a column for each commit."""
    headings = ["Times the plain CPU time", "On the other commit"][: len(runs)]
    rows = [
        [variant.title, f"`{name}`", *(f"{median(own, name):.2f}" for own in runs.values())]
        for name, variant in VARIANTS.items()
        if name in runs[OURS][0]
    ]
    return markdown([["Change", "Name", *headings], *rows])


def compare(options: argparse.Namespace, folder: Path) -> Report:
    if unknown := set(options.only or ()) - VARIANTS.keys():
        raise BenchmarkError(f"--work cliffs has no {min(unknown)}, but {', '.join(VARIANTS)}")
    job = job_for("crop", options, folder, options.records or _RECORDS)
    # --only names variants, which all run in one process.
    timed = argparse.Namespace(**vars(options))
    timed.only, timed.seconds = None, options.seconds * _SHARE_OF_SECONDS
    contenders = with_other_commit([Contender(OURS)], options)
    variants = list(options.only or VARIANTS)
    runs = race(measure, contenders, timed, job=job, variants=variants, seconds=timed.seconds)
    block = f"{table(runs)}\n\n{machine.conditions(timed)}"
    return Report("Steps and options", runs, ranked=False, blocks=(("cliffs", block),))
