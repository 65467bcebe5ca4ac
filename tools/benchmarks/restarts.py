"""What it costs to start worker processes anew for each epoch, under fork and under spawn."""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import statistics
import time
from pathlib import Path
from typing import Any

from gluon_records import transforms as T

from .harness import Contender, Figures, Report, race, with_other_commit
from .images import job_for
from .own_steps import steps_for
from .recipes import Job

_METHODS = [one for one in ("fork", "spawn") if one in multiprocessing.get_all_start_methods()]
# The modules that each contender takes its dataset and its loader from.
_MODULES = {
    "NumPy": ("gluon_records", "gluon_records"),
    "PyTorch": ("gluon_records.torch", "gluon_records.torch"),
    "stock PyTorch": ("gluon_records.torch", "torch.utils.data"),
}
CONTENDERS = [
    Contender(f"{loader}, {method}", None if loader == "NumPy" else "torch")
    for loader in _MODULES
    for method in _METHODS
]
_BATCHES_A_WORKER, _FEWEST_EPOCHS = 4, 3


def unchanged(image: Any) -> Any:
    """A custom step, which brings worker processes."""
    return image


def _epoch_seconds(loader: Any) -> float:
    start = time.perf_counter()
    for _ in loader:
        pass
    return time.perf_counter() - start


def measure(name: str, job: list[Any], seconds: float) -> Figures:
    """The medians of short epochs, taken in turn from a loader that restarts and one that keeps."""
    kind, method = name.split(", ")
    multiprocessing.set_start_method(method, force=True)
    datasets, loaders = map(importlib.import_module, _MODULES[kind])
    work = Job(*job)
    steps = T.Compose([steps_for(work.work), unchanged])
    dataset = datasets.ImageRecordDataset(work.path).transform_first(steps)
    restarting, keeping = (
        loaders.DataLoader(
            dataset, work.batch_size, num_workers=work.workers, persistent_workers=persistent
        )
        for persistent in (False, True)
    )
    for loader in (keeping, restarting):
        _epoch_seconds(loader)
    pairs: list[tuple[float, float]] = []
    deadline = time.perf_counter() + seconds
    while len(pairs) < _FEWEST_EPOCHS or time.perf_counter() < deadline:
        pairs.append((_epoch_seconds(restarting), _epoch_seconds(keeping)))
    restarted, kept = map(statistics.median, zip(*pairs))
    return {
        "images/s, restarted": len(dataset) / restarted,
        "images/s, kept": len(dataset) / kept,
        "ms a restart": (restarted - kept) * 1e3,
    }


def compare(options: argparse.Namespace, folder: Path) -> Report:
    count = options.records or _BATCHES_A_WORKER * options.workers * options.batch_size
    job = job_for("crop", options, folder, count)
    contenders = with_other_commit(CONTENDERS, options)
    runs = race(measure, contenders, options, job=job, seconds=options.seconds)
    title = f"Restarting {options.workers} worker processes for each epoch of {count:,} images"
    return Report(title, runs, ranked=False)
