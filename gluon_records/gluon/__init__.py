"""The datasets and the DataLoader, giving MXNet NDArrays. `data` stands in for `mx.gluon.data`."""

from . import data as data
from .datasets import (
    ImageFolderDataset,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordFileDataset,
    VerificationDataset,
)
from .iterators import ImageRecordIter, ImageRecordUInt8Iter
from .loader import DataLoader, batched

__all__ = [
    "DataLoader",
    "ImageFolderDataset",
    "ImageRecordDataset",
    "ImageRecordIter",
    "ImageRecordUInt8Iter",
    "PairedRecordDataset",
    "RecordFileDataset",
    "VerificationDataset",
    "batched",
]
