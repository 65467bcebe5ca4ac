"""Counting what the stored fields of some records hold."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from ..records.annotation import annotation_in
from ..records.fields import FieldsError, fields_in


class FieldTally:
    def __init__(self) -> None:
        self._names: Counter[str] = Counter()
        self._objects: Counter[str] = Counter()
        self._unreadable = 0

    def add(self, data: bytes, id2: int) -> None:
        """`data` is what follows a record's labels."""
        try:
            fields = fields_in(data, id2)
        except FieldsError:
            self._unreadable += 1
            return
        self._names.update(list(fields))
        if annotation := annotation_in(fields):
            objects = annotation.objects
            has_each = {
                "crowds": objects["is_crowd"],
                "outlines": objects["polygon_count"] | objects["run_count"],
                "keypoints": (annotation.keypoints[..., 2] > 0).any(axis=1),
            }
            self._objects["count"] += len(objects)
            self._objects.update({name: int(np.count_nonzero(of)) for name, of in has_each.items()})

    def summary(self) -> dict[str, Any] | None:
        """How many records have each field, and how many objects each part; or None for none."""
        if not (self._names or self._unreadable):
            return None
        objects = dict(self._objects) or None
        return {"names": dict(self._names), "objects": objects, "unreadable": self._unreadable}
