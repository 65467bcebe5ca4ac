"""The datasets and the DataLoader, giving MXNet NDArrays. `data` stands in for `mx.gluon.data`."""

from . import data as data
from .datasets import (
    ImageFolderDataset,
    ImageRecordDataset,
    ImageTarDataset,
    PairedRecordDataset,
    RecordFileDataset,
    VerificationDataset,
)
from .detection import RecordFileDetection
from .detection_iter import ImageDetRecordIter
from .iterators import ImageRecordIter, ImageRecordUInt8Iter
from .loader import DataLoader, batched

__all__ = [
    "DataLoader",
    "ImageDetRecordIter",
    "ImageFolderDataset",
    "ImageRecordDataset",
    "ImageRecordIter",
    "ImageRecordUInt8Iter",
    "ImageTarDataset",
    "PairedRecordDataset",
    "RecordFileDataset",
    "RecordFileDetection",
    "VerificationDataset",
    "batched",
]
