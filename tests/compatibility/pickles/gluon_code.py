"""A user's subclass. The pickles hold its name, so it cannot be renamed."""

from gluon_records.gluon import ImageRecordDataset

from .user_code import double_label


class DoubleLabel(ImageRecordDataset):
    def __getitem__(self, index):
        return double_label(*super().__getitem__(index))
