"""An ImageFolder's list of samples as it was when it was last read, and the pipeline on it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any, Callable

import numpy as np

from ..base.types import FilePath
from ..datasets.tracked_list import TrackedList
from ..engine.pipeline import Pipeline
from ..engine.relabelling import Targets
from ..images.encoded import Decoding
from ..images.orientation import Turning
from ..sources.folder import FolderFiles, FolderSource
from ..sources.user_dataset import UserDataset
from .framework import _FRAMEWORK

_AS_PILLOW = Decoding(exif=Turning.AS_PILLOW, flag_is_default=True)


def read_rgb(path: FilePath) -> Any:
    """Return the file at `path` as an RGB Pillow image."""
    from PIL import Image

    with Image.open(path) as image:
        return image.convert("RGB")


def _is_pillows(loader: Any) -> bool:
    """Whether our decoder gives what this loader would."""
    is_torchvisions = getattr(loader, "__module__", None) == "torchvision.datasets.folder"
    is_default = getattr(loader, "__name__", None) in ("default_loader", "pil_loader")
    return loader is read_rgb or (is_torchvisions and is_default)


def _copied(row: Any) -> Any:
    return tuple(row) if isinstance(row, (list, np.ndarray)) else row


def are_equal(these: Iterable[Any], those: Iterable[Any]) -> bool:
    """Whether two lists, arrays or tensors hold the same values. In doubt, they do not."""
    lists = [one.tolist() if hasattr(one, "tolist") else list(one) for one in (these, those)]
    try:
        return bool(lists[0] == lists[1])
    except (RuntimeError, ValueError):  # they hold arrays
        return False


class _Loaded:
    """Samples that the user's `loader` reads. Their labels are put in later."""

    def __init__(self, rows: list[Any], loader: Callable[[Any], Any]) -> None:
        self._rows, self._loader = rows, loader

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, _ = self._rows[index]
        return self._loader(path), 0


class FileList:
    """A copy of `samples`. A subclass that reads them itself may keep other rows than pairs."""

    def __init__(self, samples: Sequence[Any]) -> None:
        self._samples, self._version = samples, getattr(samples, "version", None)
        self.rows = list(map(_copied, samples))
        self.are_pairs = all(type(row) is tuple and len(row) == 2 for row in self.rows)
        self.labels = [row[1] if self.are_pairs else None for row in self.rows]
        self.targets = Targets(list(self.labels), as_python=True)
        self._is_tracked = isinstance(samples, TrackedList) and set(map(type, samples)) <= {tuple}
        self._pipeline: tuple[Any, Pipeline] | None = None  # with the loader that it is for

    def is_of(self, samples: Sequence[Any], positions: Iterable[int] | None = ()) -> bool:
        """Whether `samples` is still the same, at those `positions`, or everywhere for None."""
        if samples is not self._samples or len(samples) != len(self.rows):
            return False
        if self._is_tracked:
            return self._version == getattr(samples, "version", None)
        if positions is None:
            return are_equal(map(_copied, samples), self.rows)
        inside = [at for at in positions if -len(samples) <= at < len(samples)]
        return are_equal((_copied(samples[at]) for at in inside), (self.rows[at] for at in inside))

    def pipeline(self, loader: Callable[[Any], Any]) -> Pipeline:
        """The files are opened when it is first asked for."""
        if self._pipeline is None or self._pipeline[0] != loader:
            self._pipeline = loader, self._new_pipeline(loader)
        return self._pipeline[1]

    def _new_pipeline(self, loader: Callable[[Any], Any]) -> Pipeline:
        if not (self.are_pairs and _is_pillows(loader)):
            return Pipeline(UserDataset(_Loaded(self.rows, loader)), _FRAMEWORK)
        paths = [os.fspath(path) for path, _ in self.rows]
        files = FolderFiles(paths, np.zeros(len(paths), np.int64))
        return Pipeline.of(FolderSource(files, _AS_PILLOW), _FRAMEWORK)
