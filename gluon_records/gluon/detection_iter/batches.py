"""ImageDetRecordIter's records and batches."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ... import transforms as T
from ...base.types import Array
from ...datasets.dataset import Dataset
from ...engine.pipeline import Pipeline
from ...errors import InputError
from ...fields.boxes import parse_boxes
from ...sources.rec.source import RecordSource
from ...sources.source import Reading
from ..record_iter.batches import Batches
from ..record_iter.files import ListedLabels, Records
from ..record_iter.options import Options
from .labels import LabelRows
from .options import DetectionOptions
from .steps import level_steps

_AT_ONCE = 1 << 13  # records
_LAYOUT = (
    "ImageDetRecordIter reads [A, B, A - 2 extras, then B values for each object: class, xmin, "
    "ymin, xmax, ymax, extras], in fractions of the image. Mend the label, or pack with --boxes."
)


class _DetectionSource(RecordSource):
    """The images of another source, with the rows of labels that have been read ahead."""

    def __init__(self, stored: RecordSource, labels: list[Array], field: LabelRows) -> None:
        super().__init__(stored.container, stored.fields[0], "stored")  # type: ignore[arg-type]
        self.fields = self.fields[0], field
        self._given_labels, self._rows_field = labels, field

    def read(self, rows: Array, reading: Reading) -> list[Any]:
        images, _ = super().read(rows, reading)
        labels = [self._given_labels[row] for row in rows.tolist()]
        return [images, self._rows_field.column_from(labels)]


def _check_labels(labels: list[Array], width: int, name: Callable[[int], str]) -> None:
    for first in range(0, len(labels), _AT_ONCE):
        some = labels[first : first + _AT_ONCE]
        counts = np.array([len(label) for label in some])
        with np.errstate(invalid="ignore"):
            _, problems = parse_boxes(np.concatenate(some), counts.cumsum() - counts, counts)
        for slot in sorted(problems):
            raise InputError(f"{name(first + slot)} has a label that {problems[slot]}.\n{_LAYOUT}")
        for slot in np.flatnonzero((counts != width) & (width > 0)).tolist():
            raise ValueError(
                f"{name(first + slot)} has a label of {counts[slot]} values, but label_width is "
                f"{width}. Leave label_width out, to take labels of any length."
            )


class DetectionRecords(Records):
    """As in MXNet, all labels are read at once, since the longest decides the width of a row."""

    def __init__(self, shared: Options, options: DetectionOptions) -> None:
        super().__init__(shared)
        stored: Any = self._pipeline.source
        if shared.path_imglist:
            path = shared.locate(shared.path_imglist)
            labels = self._listed(ListedLabels(path, int(options.label_width) or -1))
            _check_labels(labels, -1, lambda row: f"In {path}, the line for {stored.name(row)}")
        else:
            labels = list(map(np.atleast_1d, stored.labels))
            _check_labels(labels, options.label_width, stored.name)
        longest, asked = max(map(len, labels), default=0), int(options.label_pad_width)
        if 0 < asked < longest:
            row = [len(label) for label in labels].index(longest)
            raise ValueError(
                f"label_pad_width is {asked}, but {stored.name(row)} has a label of {longest} "
                f"values. Set it to at least {longest}, or leave it out."
            )
        self.rows = LabelRows(shared.data_shape[0], max(longest, asked), options.label_pad_value)
        self._pipeline = Pipeline.of(_DetectionSource(stored, labels, self.rows))

    def _listed(self, listed: ListedLabels) -> list[Array]:
        labels: list[Array] = []
        for first in range(0, len(self), _AT_ONCE):
            rows = np.arange(first, min(first + _AT_ONCE, len(self)))
            labels.extend(listed.of(self.header_ids(rows)))
        return labels


class DetectionBatches(Batches):
    _dataset: DetectionRecords

    def __init__(self, options: DetectionOptions, shared: Options, mean: Array | None) -> None:
        self._detection = options
        super().__init__(shared, mean)

    @property
    def label_shape(self) -> tuple[int, ...]:
        return self._options.batch_size, self._dataset.rows.width

    def _records(self) -> DetectionRecords:
        return DetectionRecords(self._options, self._detection)

    def _level_steps(self) -> list[Any]:
        return level_steps(self._options, self._detection)

    def _transformed(self) -> Dataset:
        return self._dataset.transform(T.Compose(self.steps))

    def _labels(self, label: Array, rows: Array) -> Array:
        return label
