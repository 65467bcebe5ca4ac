"""Ultralytics' dataset and loader, as its trainer builds them. It is run here, and never copied."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
from typing import Any

from ..harness import BenchmarkError
from .rows import CACHE, SHORT_EPOCH, Batch, Epochs, Files, Job


def import_offline(files: Files) -> Any:
    """Ultralytics without its checks for updates, its installations and its analytics."""
    if importlib.util.find_spec("albumentations"):
        raise BenchmarkError("Ultralytics adds steps if it finds Albumentations; uninstall that")
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(files.root))
    ultralytics = importlib.import_module("ultralytics")
    ultralytics.settings.update({"sync": False})
    importlib.import_module("ultralytics.data")
    return ultralytics


def training_set(files: Files, batch_size: int, **settings: Any) -> Any:
    """`settings` replace Ultralytics' defaults."""
    ultralytics = import_offline(files)
    names = dict(enumerate(json.loads(files.class_names.read_text())))
    described = {"names": names, "nc": len(names), "channels": 3}
    config = ultralytics.cfg.get_cfg(overrides=settings)
    return ultralytics.data.build_yolo_dataset(config, str(files.images), batch_size, described)


def _batch_of(batch: dict[str, Any]) -> Batch:
    counts = batch["batch_idx"].long().bincount(minlength=len(batch["img"]))
    return Batch(batch["img"], counts.tolist())


def epochs(job: Job) -> Epochs:
    settings: dict[str, Any] = {"imgsz": job.size}
    if job.setting == CACHE:
        settings.update(cache="ram", fraction=min(SHORT_EPOCH / job.records, 1.0))
    dataset = training_set(job.files, job.batch_size, **settings)
    loader = import_offline(job.files).data.build_dataloader(dataset, job.batch_size, job.workers)
    return lambda: map(_batch_of, loader)
