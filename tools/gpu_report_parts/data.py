"""The images that the parts run on."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks.images import described, repeated, write_rec
from benchmarks.own_steps import steps_for

from .part import Settings

CLASSES = 1000
_EPOCH = 1_281_167  # as ImageNet's, since many cores would be through the file in an instant


def pack(settings: Settings) -> Iterator[str]:
    source = Path(settings.source) if settings.source else None
    write_rec(settings.rec, repeated(source, settings.records), classes=CLASSES)
    yield f"- Images: {described(source, str(settings.rec))}"


def for_training(dataset: Any) -> Any:
    """The dataset over and over, with the usual steps for ImageNet."""
    return dataset.sample(np.arange(_EPOCH) % len(dataset)).transform_first(steps_for("crop"))
