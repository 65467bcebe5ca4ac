"""Our datasets as PyTorch's, and PyTorch's wrappers around ours as pipelines."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Subset

from ..base.docstrings import adapted
from ..base.types import Array
from ..datasets import dataset as _dataset
from ..datasets import folders, record_datasets, tar_dataset, verification
from ..engine.pipeline import Pipeline
from ..engine.samples import load_samples
from . import stock_collation
from .framework import _FRAMEWORK

stock_collation.register()

_IMAGES = (
    "In PyTorch, an image is a Pillow image, as in torchvision, or a CHW tensor with flag=-1.\n"
    "After a built-in step it is a tensor, which is HWC until `ToTensor`."
)
_MASKS = "A mask is a tensor, and a `tv_tensors.Mask` once torchvision is imported."


class _Dataset(_dataset.Dataset, torch.utils.data.Dataset):  # type: ignore[misc]
    _framework = _FRAMEWORK

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """Load the samples at `indices` together. The stock loader calls this for each batch."""
        self._look_for_edits(indices)
        pipeline = _dataset.pipeline_of(self)
        if not len(indices):
            return []
        # A Subset or a sampler may keep other samples apart. Only these are known to be in use.
        checked = pipeline.checked(indices)
        return load_samples(pipeline, checked, partners_from=checked)


class _View(_dataset.View, _Dataset):
    pass


_Dataset._view_type = _View


class RecordFileDataset(record_datasets.RecordFileDataset, _Dataset):
    __doc__ = adapted(record_datasets.RecordFileDataset, "It is a PyTorch dataset.")


class ImageRecordDataset(record_datasets.ImageRecordDataset, RecordFileDataset):
    __doc__ = adapted(record_datasets.ImageRecordDataset, _IMAGES)


class PairedRecordDataset(record_datasets.PairedRecordDataset, _Dataset):
    __doc__ = adapted(record_datasets.PairedRecordDataset, f"{_IMAGES}\n{_MASKS}")


class ImageFolderDataset(folders.ImageFolderDataset, _Dataset):
    __doc__ = adapted(folders.ImageFolderDataset, _IMAGES)


class ImageTarDataset(tar_dataset.ImageTarDataset, _Dataset):
    __doc__ = adapted(tar_dataset.ImageTarDataset, _IMAGES)


class VerificationDataset(verification.VerificationDataset, _Dataset):
    __doc__ = adapted(verification.VerificationDataset, _IMAGES)


def _wrapped(dataset: Any) -> list[Any]:
    """What a Subset or a ConcatDataset holds, unless a subclass reads it in a way of its own."""
    for kind in (Subset, ConcatDataset):
        if isinstance(dataset, kind) and all(
            getattr(type(dataset), name, None) is getattr(kind, name, None)
            for name in ("__getitem__", "__getitems__", "__len__")
        ):
            return [dataset.dataset] if kind is Subset else list(dataset.datasets)
    return []


def _indices(subset: Any) -> Array:
    """A Subset's indices as a vector. PyTorch also accepts a dict, or `nonzero()`'s column."""
    given = subset.indices
    rows = np.asarray(
        [given[i] for i in range(len(given))] if isinstance(given, Mapping) else given
    )
    return rows[:, 0] if rows.shape[1:] == (1,) else rows


def is_ours(dataset: Any) -> bool:
    """Whether it is one of our datasets, or Subsets and ConcatDatasets of ours alone."""
    inner = _wrapped(dataset)
    return all(map(is_ours, inner)) if inner else isinstance(dataset, _dataset.Dataset)


def unwrapped(dataset: Any) -> Pipeline:
    """The pipeline of a dataset that `is_ours`."""
    parts = list(map(unwrapped, _wrapped(dataset)))
    if not parts:
        return _dataset.pipeline_of(dataset)
    if isinstance(dataset, Subset):
        return parts[0].choose(parts[0].checked(_indices(dataset)))
    return Pipeline.concatenating(parts)


def revision(dataset: Any) -> object:
    """A value that changes when `unwrapped` would, as when a script edits a Subset's indices."""
    inner = _wrapped(dataset)
    if not inner:
        return _dataset.revision_of(dataset)
    rows = _indices(dataset) if isinstance(dataset, Subset) else np.empty(0)
    return zlib.crc32(rows.tobytes()), [(id(one), len(one), revision(one)) for one in inner]
