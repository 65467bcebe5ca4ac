"""The image headers of a batch of records, parsed all at once."""

from __future__ import annotations

import numpy as np

from ...base.types import Array, ragged
from ...fields.boxes import Boxes, parse_boxes
from ...records.fields import any_has_fields, sizes_of_fields
from ...records.header import HEADER, NOT_IMAGES, header_problem
from ...records.reader import RecordBatch
from ..image_files import Heads

# Enough of a payload for its header and first label.
HEAD_SIZE = HEADER.size + 4
_ID2_WORD = 4  # its place in the header, in 32-bit words
_NOT_BOXES = (
    "A detection label is [A, B, A - 2 extras, then B values for each object: class, xmin, ymin, "
    "xmax, ymax, extras], in fractions of the image. Mend the label, or use label='stored'."
)


class Headers:
    """`problems` maps a slot to (problem, remedy). Such a slot's label means nothing."""

    def __init__(self, records: RecordBatch | Heads) -> None:
        self._values, words = records.block.view("<f4"), records.starts // 4
        self._scalars, self._firsts = self._values[words + 1], words + HEADER.size // 4
        all_words = records.block.view("<u4")
        self._id2s = all_words[_ID2_WORD:], words
        self.counts = all_words[words].astype(np.int64)
        self.image_sizes = records.lengths - HEADER.size - 4 * self.counts
        self.valid = self.image_sizes >= 0
        self.problems: dict[int, tuple[str, str]] = {}
        for slot in np.flatnonzero(~self.valid).tolist():
            problem = header_problem(int(self.counts[slot]), int(records.lengths[slot]))
            self.problems[slot] = str(problem), f"The record is damaged. {NOT_IMAGES}"
            self.counts[slot] = 0

    @property
    def image_starts(self) -> Array:
        return HEADER.size + 4 * self.counts

    def may_have_fields(self) -> bool:
        return any_has_fields(*self._id2s)

    def promised_field_sizes(self) -> Array:
        """The bytes of stored fields that each header says its record ends with."""
        return sizes_of_fields(*self._id2s)

    def tail_sizes(self) -> Array:
        """The bytes after each image: its stored fields, if the record has room for them."""
        sizes = self.promised_field_sizes()
        return sizes * (sizes <= self.image_sizes)

    def vectors(self, count: int) -> Array:
        """The first `count` values after each header. Beyond its own, they mean nothing."""
        values = self._values
        rows = np.ndarray((len(values) - count + 1, count), values.dtype, values, strides=(4, 4))
        return rows[np.minimum(self._firsts, len(rows) - 1)]

    def first_labels(self) -> Array:
        return np.where(self.counts, self._values[self._firsts], self._scalars)

    def stored(self) -> Array:
        """As (n,) or (n, k), or as an array of objects where the labels differ in shape."""
        widest = int(self.counts.max())
        if not widest:
            return self._scalars
        if (self.counts[self.valid] == widest).all():
            return self.vectors(widest)
        labels = zip(self._firsts.tolist(), self.counts.tolist(), self._scalars)
        return ragged([self._values[at : at + n].copy() if n else one for at, n, one in labels])

    def classes(self) -> Array:
        first = self.first_labels()
        with np.errstate(invalid="ignore"):
            classes = first.astype(np.int64)
            for slot in np.flatnonzero((classes != first) & self.valid).tolist():
                self.problems[slot] = (
                    f"has the label {first[slot]!s}, which is no class number",
                    "Open the dataset with label='stored' to get labels as they are.",
                )
        return classes

    def boxes(self, remedy: str = _NOT_BOXES, **options: bool) -> Boxes:
        """`options` are those of `parse_boxes`."""
        with np.errstate(invalid="ignore"):
            boxes, problems = parse_boxes(self._values, self._firsts, self.counts, **options)
        for slot, problem in problems.items():
            self.problems.setdefault(slot, (f"has a label that {problem}", remedy))
        return boxes

    def are_boxes(self) -> bool:
        """Whether every valid label parses as a detection label, and some hold objects."""
        if (self.counts[self.valid] < 2).any():
            return False
        with np.errstate(invalid="ignore"):
            boxes, problems = parse_boxes(self._values, self._firsts, self.counts)
        return len(boxes.rows) > 0 and not self.valid[list(problems)].any()


def join_labels(parts: list[Array]) -> Array:
    if len({(part.shape[1:], part.dtype) for part in parts}) == 1:
        return np.concatenate(parts)
    return ragged([label for part in parts for label in part])
