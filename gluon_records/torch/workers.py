"""Making a worker process of ours look like one of PyTorch's to the user's code."""

from __future__ import annotations

import random
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable

import numpy as np
import torch
from torch.utils.data._utils import worker

from ..engine.pipeline import Pipeline
from ..loading.seeding import WorkerSeeding
from ..sources.user_dataset import UserDataset
from .datasets import is_ours, revision, unwrapped


@dataclass
class WorkerStart:
    dataset: Any
    workers: int
    base_seed: int
    worker_init_fn: Callable[[int], Any] | None

    @property
    def runs_users_code(self) -> bool:
        return self.worker_init_fn is not None

    def __call__(self, number: int, seeding: WorkerSeeding) -> Pipeline | None:
        """Prepare that worker. Return its pipeline, if `worker_init_fn` has changed the dataset."""
        seed = self.base_seed + number
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        # PyTorch has no public way to set what get_worker_info returns.
        worker._worker_info = worker.WorkerInfo(
            id=number, num_workers=self.workers, seed=seed, dataset=self.dataset
        )
        if self.worker_init_fn is None:
            return None
        before = self._revision()
        with seeding.yielding(seed, globals_too=not _passes_on_the_seed(self.worker_init_fn)):
            self.worker_init_fn(number)
        if self._revision() == before:
            return None
        return (
            unwrapped(self.dataset)
            if is_ours(self.dataset)
            else Pipeline(UserDataset(self.dataset))
        )

    def _revision(self) -> object:
        return is_ours(self.dataset) and [revision(self.dataset)]


def _passes_on_the_seed(function: Any) -> bool:
    """Whether it seeds from `torch.initial_seed()`, as PyTorch's recipe and Lightning's do.

    It then wants no particular numbers. A seed for each batch serves it, and can be resumed.
    """
    while isinstance(function, partial):
        function = function.func
    code = getattr(function, "__code__", None)
    return code is not None and "initial_seed" in code.co_names
