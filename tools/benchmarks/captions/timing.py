"""Checking and timing one loader of captioned images, in its own process."""

from __future__ import annotations

import importlib
import math
import os
from pathlib import Path

import numpy as np

from ..harness import Contender, Figures
from ..recipes import OURS
from ..timing import endless, rate, warm_up
from . import check
from .job import DALI, Files, Job

_MODULES = {OURS: "ours", "webdataset": "on_webdataset", DALI: "on_dali"}
_CHECKED_BATCH = 8
_TOUCHED_BYTES = 1 << 30


def _touch_free_memory() -> None:
    """A virtual machine hands idle pages back to its host, and pays to get them again.

    The peers do that while they warm up. Without this, whichever of ours follows them would pay.
    """
    np.ones(_TOUCHED_BYTES, np.uint8)


def measure(name: str, root: str, grey_root: str | None, seconds: float, **sizes: int) -> Figures:
    """The loader is first checked on the files in `grey_root`, if there is one."""
    os.environ.pop("OMP_NUM_THREADS", None)  # each library has its own default
    library = Contender(name).library
    module = importlib.import_module(f"{__package__}.{_MODULES[library]}")
    job = Job(Files(Path(root)), **sizes)
    if grey_root:
        grey = Job(Files(Path(grey_root)), check.RECORDS, _CHECKED_BATCH, job.workers)
        check.check_epoch(name, module.epochs(name, grey)())
    epochs = module.epochs(name, job)
    if library == OURS:  # it plans many batches ahead, so a part of an epoch would flatter it
        _touch_free_memory()
        return rate((batch.images for batch in epochs()), math.inf, stride=1)
    images = (batch.images for batch in endless(epochs))
    turn = math.lcm(job.workers, 2)  # a burst has a batch from each worker, or DALI's two
    return rate(images, seconds, stride=warm_up(images, seconds, turn))
