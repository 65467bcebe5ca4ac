"""Our datasets as Gluon's."""

from ..base.docstrings import adapted
from ..datasets import dataset as _dataset
from ..datasets import folders, record_datasets, tar_dataset, verification
from .framework import _FRAMEWORK
from .importing import mx


# MXNet's plain Dataset is the base: MXNet 2 bypasses the __getitem__ of its record datasets.
class _Dataset(_dataset.Dataset, mx.gluon.data.Dataset):  # type: ignore[misc]
    _framework = _FRAMEWORK


class _View(_dataset.View, _Dataset):
    pass


_Dataset._view_type = _View


class RecordFileDataset(record_datasets.RecordFileDataset, _Dataset):
    __doc__ = adapted(record_datasets.RecordFileDataset, "It is a Gluon dataset.")


class ImageRecordDataset(record_datasets.ImageRecordDataset, RecordFileDataset):
    __doc__ = adapted(record_datasets.ImageRecordDataset, "Images are NDArrays.")


class PairedRecordDataset(record_datasets.PairedRecordDataset, _Dataset):
    __doc__ = adapted(
        record_datasets.PairedRecordDataset,
        "Both are NDArrays. MXNet has no uint16, so that becomes int32.",
    )


class ImageFolderDataset(folders.ImageFolderDataset, _Dataset):
    __doc__ = adapted(folders.ImageFolderDataset, "Images are NDArrays.")


class ImageTarDataset(tar_dataset.ImageTarDataset, _Dataset):
    __doc__ = adapted(tar_dataset.ImageTarDataset, "Images are NDArrays.")


class VerificationDataset(verification.VerificationDataset, _Dataset):
    __doc__ = adapted(verification.VerificationDataset, "Images are NDArrays.")
