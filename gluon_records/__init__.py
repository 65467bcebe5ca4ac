"""Feeds training loops from MXNet RecordIO files. These names give NumPy arrays."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import migrations as migrations
from . import recordio, samplers, transforms
from .datasets.folders import ImageFolderDataset
from .datasets.record_datasets import ImageRecordDataset, PairedRecordDataset, RecordFileDataset
from .datasets.tar_dataset import ImageTarDataset
from .datasets.verification import VerificationDataset
from .errors import RecordError
from .loading.loader import DataLoader

if _TYPE_CHECKING:
    from .convert.writing.writer import RecordWriter

__version__ = "0.1.0"

__all__ = [
    "DataLoader",
    "ImageFolderDataset",
    "ImageRecordDataset",
    "ImageTarDataset",
    "PairedRecordDataset",
    "RecordError",
    "RecordFileDataset",
    "RecordWriter",
    "VerificationDataset",
    "recordio",
    "samplers",
    "transforms",
]


def __getattr__(name: str) -> type:
    """`RecordWriter` needs the code of `pack`, which a program that only reads should not load."""
    if name != "RecordWriter":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .convert.writing.writer import RecordWriter

    return RecordWriter


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
