"""ImageDetRecordIter's rows of labels: (channels, height, width, length, the label, padding)."""

from __future__ import annotations

import numpy as np

from ...base.types import Array
from ...fields.boxes import Boxes, parse_boxes
from ...fields.field import Field, Movement
from ...transforms.tracks import Tracks

_CHANNELS, _HEIGHT, _WIDTH, _LENGTH, _LABEL = range(5)  # the columns
_AS_STORED = [4, 0, 1, 2, 3]  # the class comes first there


class LabelRows(Field):
    """Its column is an array of those rows. A label has the detection layout, in fractions."""

    name, plural = "detection label", "detection labels"
    follows_image = has_boxes = True

    def __init__(self, channels: int, pad_width: int, pad_value: float) -> None:
        self._channels, self._pad_value = channels, pad_value
        self.width = _LABEL + pad_width

    def column_from(self, labels: list[Array]) -> Array:
        """Return the rows of some stored labels. The sizes are filled in once they have moved."""
        column = np.full((len(labels), self.width), self._pad_value, np.float32)
        column[:, _CHANNELS] = self._channels
        for row, label in zip(column, labels):
            row[_LENGTH] = len(label)
            row[_LABEL : _LABEL + len(label)] = label
        return column

    def _objects(self, column: Array) -> Boxes:
        """As in MXNet, a box without an area is left out. A filler of -1 is one."""
        starts = _LABEL + self.width * np.arange(len(column))
        counts = column[:, _LENGTH].astype(np.int64)
        boxes, _ = parse_boxes(column.ravel(), starts, counts, keeps_filler=True)
        has_area = (boxes.rows[:, :2] < boxes.rows[:, 2:4]).all(axis=1)
        return Boxes(boxes.rows[has_area], boxes.slots[has_area], boxes.widths)

    def tracks(self, column: Array, sizes: Array) -> Tracks:
        objects = self._objects(column)
        corners = objects.rows[:, :4].astype(float) * np.tile(sizes, 2)[objects.slots]
        return Tracks.of_boxes(corners, objects.slots, sizes)

    def moved(self, column: Array, movement: Movement) -> Array:
        objects, tracks = self._objects(column), movement.run(self.tracks(column, movement.sizes))
        objects.rows[:, :4] = tracks.boxes / np.tile(tracks.sizes, 2)[objects.slots]
        objects.rows[:, :5] = objects.rows[:, _AS_STORED]
        stays = ~np.isnan(tracks.boxes[:, 0])
        rows, slots = objects.rows[stays], objects.slots[stays]

        headers = column[:, _LABEL].astype(np.int64)
        lengths = headers + objects.widths * np.bincount(slots, minlength=len(column))
        places = np.arange(self.width) - _LABEL
        moved = np.where(places < headers[:, None], column, np.float32(self._pad_value))
        is_of_objects = (places >= headers[:, None]) & (places < lengths[:, None])
        moved[is_of_objects] = rows[np.arange(rows.shape[1]) < objects.widths[slots, None]]
        moved[:, [_WIDTH, _HEIGHT]], moved[:, _LENGTH] = tracks.sizes, lengths
        return moved
