"""The datasets and the DataLoader, giving PyTorch tensors."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"gluon_records.torch needs PyTorch ({error}). Install gluon_records with its torch extra, "
        "or import the NumPy loader from gluon_records itself.",
        name=error.name,
    ) from error

from .datasets import (
    ImageFolderDataset,
    ImageRecordDataset,
    ImageTarDataset,
    PairedRecordDataset,
    RecordFileDataset,
    VerificationDataset,
)
from .image_folder import ImageFolder
from .loader import DataLoader

__all__ = [
    "DataLoader",
    "ImageFolder",
    "ImageFolderDataset",
    "ImageRecordDataset",
    "ImageTarDataset",
    "PairedRecordDataset",
    "RecordFileDataset",
    "VerificationDataset",
]
