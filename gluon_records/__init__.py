"""Feeds training loops from MXNet RecordIO files. These names give NumPy arrays."""

from . import migrations as migrations
from . import recordio, samplers, transforms
from .datasets.folders import ImageFolderDataset
from .datasets.record_datasets import ImageRecordDataset, PairedRecordDataset, RecordFileDataset
from .datasets.verification import VerificationDataset
from .errors import RecordError
from .loading.loader import DataLoader

__version__ = "0.1.0"

__all__ = [
    "DataLoader",
    "ImageFolderDataset",
    "ImageRecordDataset",
    "PairedRecordDataset",
    "RecordError",
    "RecordFileDataset",
    "VerificationDataset",
    "recordio",
    "samplers",
    "transforms",
]
