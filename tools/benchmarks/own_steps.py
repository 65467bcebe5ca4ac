"""Each recipe in our own steps, which need neither PyTorch nor timm."""

from __future__ import annotations

from typing import Any

from gluon_records import transforms as T

from .recipes import (
    BLUR_SIGMA,
    BLUR_TAPS,
    DEIT_FILL,
    DINO_JITTER,
    DINO_VIEWS,
    MEAN,
    PIPELINES,
    RECIPES,
    SHORT_EDGE,
    STD,
    View,
    gluon_steps,
)

_BICUBIC: dict[str, Any] = {"interpolation": "bicubic", "antialias": True}


def _normalised() -> list[Any]:
    return [T.ToTensor(), T.Normalize(MEAN, STD)]


def deit() -> list[Any]:
    return [
        T.RandomResizedCrop(224, **_BICUBIC),
        T.RandomFlipLeftRight(),
        T.RandAugment(
            2, 9, style="timm", magnitude_std=0.5, interpolation="bicubic", fill=DEIT_FILL
        ),
        *_normalised(),
        T.RandomErasing(0.25, (0.02, 1 / 3), (0.3, 1 / 0.3), "random"),
    ]


def dino(view: View) -> list[Any]:
    blur = T.GaussianBlur(BLUR_TAPS, BLUR_SIGMA)
    return [
        T.RandomResizedCrop(view.size, view.area, **_BICUBIC),
        T.RandomFlipLeftRight(),
        T.RandomApply([T.RandomColorJitter(*DINO_JITTER)], 0.8),
        T.RandomGrayscale(0.2),
        blur if view.blur == 1 else T.RandomApply([blur], view.blur),
        *([T.RandomSolarize(128, view.solarize)] if view.solarize else []),
        *_normalised(),
    ]


def trivial() -> list[Any]:
    crop = T.RandomResizedCrop(224, antialias=True)
    return [
        crop,
        T.RandomFlipLeftRight(),
        T.TrivialAugmentWide(),
        *_normalised(),
        T.RandomErasing(0.1),
    ]


def timm_val() -> list[Any]:
    return [T.Resize(SHORT_EDGE, keep_ratio=True, **_BICUBIC), T.CenterCrop(224), *_normalised()]


def steps_for(work: str) -> Any:
    if work == "dino":
        return T.MultiView([T.Compose(dino(view)) for view in DINO_VIEWS])
    if work in PIPELINES:
        return T.Compose({"deit": deit, "trivial": trivial, "timm-val": timm_val}[work]())
    return gluon_steps(RECIPES[work], T)
