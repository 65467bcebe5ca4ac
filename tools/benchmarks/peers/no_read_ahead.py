"""Our NumPy loader, kept from asking the kernel for records ahead of time."""

from __future__ import annotations

from gluon_records.engine.pipeline import Pipeline

from ..recipes import Epochs, Job
from . import ours


def epochs(name: str, job: Job) -> Epochs:
    Pipeline.prefetch = lambda self, indices: None  # type: ignore[method-assign]
    return ours.epochs(name, job)
