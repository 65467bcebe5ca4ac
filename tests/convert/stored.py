"""Reading back what pack has stored, without a dataset."""

from pathlib import Path

import numpy as np

from gluon_records import RecordFileDataset
from gluon_records.convert.classes import read_columns
from gluon_records.records.fields import decode_fields, size_of_fields
from gluon_records.records.header import unpack


def records_in(path):
    """The header, the image's bytes and the fields of each record."""
    for payload in RecordFileDataset(str(path)):
        header, rest = unpack(payload)
        end = len(rest) - size_of_fields(header.id2)
        yield header, rest[:end], decode_fields(rest[end:]) if rest[end:] else {}


def annotations_in(path):
    return [fields["objects"] for _, _, fields in records_in(path)]


def column_of(path):
    return read_columns(Path(path), print)[0]


def fields_in(path):
    return [fields for _, _, fields in records_in(path)]


def images_in(path):
    return [image for _, image, _ in records_in(path)]


def labels_in(path):
    return [np.asarray(header.label).tolist() for header, _, _ in records_in(path)]
