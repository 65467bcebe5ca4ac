"""The image headers of a batch of payloads, parsed all at once."""

from __future__ import annotations

import numpy as np

from ..base.types import Array
from ..records.header import HEADER, HEADER_DTYPE, NOT_IMAGES, header_problem
from ..records.reader import Payloads

# Enough of a payload for its header and first label.
HEAD_SIZE = HEADER.size + 4


def _gather(block: Array, starts: Array, size: int) -> Array:
    if not len(block):
        return np.zeros((len(starts), size), np.uint8)
    return block.take(starts[:, None] + np.arange(size), mode="clip")


class Headers:
    """`problems` maps a slot to (problem, remedy). Such a slot's label and span mean nothing."""

    def __init__(self, payloads: Payloads) -> None:
        self._payloads = payloads
        heads = _gather(payloads.block, payloads.starts, HEADER.size).view(HEADER_DTYPE)[:, 0]
        self._scalars = heads["label"]
        self.counts = heads["flag"].astype(np.int64)
        self.image_sizes = payloads.lengths - HEADER.size - 4 * self.counts
        self.sound = self.image_sizes >= 0
        self.problems: dict[int, tuple[str, str]] = {}
        for slot in np.flatnonzero(~self.sound).tolist():
            problem = header_problem(int(self.counts[slot]), int(payloads.lengths[slot]))
            self.problems[slot] = str(problem), f"The record is damaged. {NOT_IMAGES}"
            self.counts[slot] = 0

    def image_spans(self) -> Array:
        ends = self._payloads.starts + self._payloads.lengths
        return np.stack([ends - self.image_sizes, ends], axis=1) * self.sound[:, None]

    def vectors(self, count: int, slots: slice = slice(None)) -> Array:
        """The first `count` values after each header, whatever its flag says."""
        starts = self._payloads.starts[slots] + HEADER.size
        return _gather(self._payloads.block, starts, 4 * count).view("<f4")

    def labels(self, kind: str) -> Array:
        """As (n,) or (n, k), or as an array of objects where the labels differ in shape."""
        if kind == "class":
            return self._classes()
        if not self.counts.any():
            return self._scalars.copy()
        widest = int(self.counts.max())
        if (self.counts[self.sound] == widest).all():
            return self.vectors(widest)
        ragged = np.empty(len(self.counts), object)
        for slot, count in enumerate(self.counts.tolist()):
            vector = self.vectors(count, slice(slot, slot + 1))[0]
            ragged[slot] = vector if count else self._scalars[slot]
        return ragged

    def first_labels(self) -> Array:
        return np.where(self.counts, self.vectors(1)[:, 0], self._scalars)

    def _classes(self) -> Array:
        first = self.first_labels()
        with np.errstate(invalid="ignore"):
            classes = first.astype(np.int64)
            for slot in np.flatnonzero((classes != first) & self.sound).tolist():
                self.problems[slot] = (
                    f"has the label {first[slot]!s}, which is no class number",
                    "Open the dataset with label='stored' to get labels as they are.",
                )
        return classes


def join_labels(parts: list[Array]) -> Array:
    if len({(part.shape[1:], part.dtype) for part in parts}) == 1:
        return np.concatenate(parts)
    ragged = np.empty(sum(map(len, parts)), object)
    for slot, label in enumerate(label for part in parts for label in part):
        ragged[slot] = label
    return ragged


def look_like_boxes(labels: list[Array]) -> bool:
    """Whether all are [A, B, A - 2 extras, then B values for each object], with some objects."""

    def fits(label: Array) -> bool:
        if len(label) < 2 or not (2 <= label[0] <= len(label) and 5 <= label[1] < 1000):
            return False
        return label[0] % 1 == label[1] % 1 == (len(label) - label[0]) % label[1] == 0

    return all(map(fits, labels)) and any(len(label) > label[0] for label in labels)
