"""The image headers of a batch of payloads, parsed all at once."""

from __future__ import annotations

import numpy as np

from ..base.types import Array
from ..records.header import HEADER, HEADER_DTYPE, NOT_IMAGES, header_problem
from ..records.reader import Payloads, gather

# Enough of a payload for its header and first label.
HEAD_SIZE = HEADER.size + 4
_NOT_BOXES = (
    "label='boxes' reads [A, B, A - 2 extras, then B values for each object: class, xmin, ymin, "
    "xmax, ymax, extras], in fractions of the image. Mend the label, or use label='stored'."
)


class Headers:
    """`problems` maps a slot to (problem, remedy). Such a slot's label and span mean nothing."""

    def __init__(self, payloads: Payloads) -> None:
        self._payloads = payloads
        heads = gather(payloads.block, payloads.starts, HEADER.size).view(HEADER_DTYPE)[:, 0]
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
        return gather(self._payloads.block, starts, 4 * count).view("<f4")

    def labels(self, kind: str) -> Array:
        """As (n,) or (n, k), or as an array of objects where the labels differ in shape."""
        if kind == "class":
            return self._classes()
        if kind == "boxes":
            return self._boxes()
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

    def _boxes(self) -> Array:
        """Still as fractions of the image's size."""
        boxes = np.empty(len(self.counts), object)
        for slot, count in enumerate(self.counts.tolist()):
            label = self.vectors(count, slice(slot, slot + 1))[0]
            problem = _layout_problem(label)
            objects = np.empty((0, 5), np.float32)
            if not problem:
                objects = label[int(label[0]) :].reshape(-1, int(label[1]))
                objects = objects[~(objects[:, 0] < 0)]  # GluonCV's filler
                problem = _objects_problem(objects)
            if problem:
                self.problems.setdefault(slot, (f"has a label that {problem}", _NOT_BOXES))
            boxes[slot] = objects[:, [1, 2, 3, 4, 0, *range(5, objects.shape[1])]]
        return boxes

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


def _layout_problem(label: Array) -> str | None:
    if len(label) < 2:
        return "is a single number"
    header, width = label[:2].tolist()
    if not (2 <= header <= len(label) and 5 <= width < 1000) or header % 1 or width % 1:
        return f"has {len(label):,} values, and starts with A={header:g}, B={width:g}"
    if (len(label) - header) % width:
        return f"has {len(label) - header:g} values after its header, no multiple of B={width:g}"
    return None


def _objects_problem(objects: Array) -> str | None:
    """Real fractions stray a little outside 0 to 1."""
    corners = objects[:, 1:5]
    for sound, problem in [
        (np.isfinite(objects[:, :5]).all(axis=1), "is not finite"),
        (((corners >= -1) & (corners <= 2)).all(axis=1), "is not in fractions of the image"),
        ((corners[:, :2] <= corners[:, 2:]).all(axis=1), "ends before it starts"),
    ]:
        if not sound.all():
            values = ", ".join(f"{value:g}" for value in objects[sound.argmin(), :5])
            return f"holds an object ({values}) whose box {problem}"
    return None


def look_like_boxes(labels: list[Array]) -> bool:
    """Whether all have the detection layout, and some hold objects."""
    return not any(map(_layout_problem, labels)) and any(len(one) > one[0] for one in labels)
