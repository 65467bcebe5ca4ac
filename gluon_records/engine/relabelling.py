"""Labels that the user has put in the place of the stored ones, through `dataset.targets`."""

from __future__ import annotations

import numbers
import zlib
from typing import Any, NamedTuple

import numpy as np

from ..base.frameworks import framework_of
from ..base.types import Array, ragged
from ..transforms.snapshots import Snapshot

_NUMBERS = (numbers.Real, np.bool_)


class Targets:
    """The user's own list, array or tensor. It is read as samples are, so edits in place count.

    Args:
        values: One for each sample.
        stored: The files' own classes, if `values` is a copy of them that was only asked for.
        as_python: Whether a sample's label is a Python number, as in torchvision.
    """

    def __init__(self, values: Any, stored: Array | None = None, as_python: bool = False) -> None:
        self.values, self.stored, self.as_python = values, stored, as_python
        self.is_checked = False  # for a subclass, once
        self.reads = 0  # by the user, after each of which it may have been edited

    @property
    def is_as_stored(self) -> bool:
        return self.stored is not None and np.array_equal(self.values, self.stored)

    def at(self, positions: Array) -> Array:
        """An array of numbers, or else of the objects themselves."""
        if hasattr(self.values, "shape"):
            chosen = np.asarray(framework_of(self.values).borrow(self.values))[positions]
            return chosen if chosen.dtype.kind in "biuf" else ragged(chosen.tolist())
        listed = [self.values[position] for position in positions.tolist()]
        are_numbers = all(issubclass(kind, _NUMBERS) for kind in set(map(type, listed)))
        return np.array(listed, None if listed else np.int64) if are_numbers else ragged(listed)

    def snapshot(self) -> Snapshot:
        """Equal for as long as the values stay. This looks at all of them."""
        if not hasattr(self.values, "shape"):
            values = list(self.values)
            inner = [part for one in values if isinstance(one, list) for part in one]
            return Snapshot(values + inner)
        array = self.at(np.arange(len(self.values)))
        if array.dtype.hasobject:
            return Snapshot([], [repr(array.tolist())])
        return Snapshot([], [zlib.crc32(array.tobytes())])


class Relabelling(NamedTuple):
    """`positions` has each sample's place in `targets`, if a view has chosen some."""

    targets: Targets
    positions: Array | None = None

    def chosen(self, indices: Array) -> Relabelling:
        return self._replace(positions=self._positions_of(indices))

    def _positions_of(self, indices: Array) -> Array:
        return indices if self.positions is None else self.positions[indices]

    def at(self, indices: Array) -> Array:
        return self.targets.at(self._positions_of(indices))

    def applied(self, stored: Array, indices: Array) -> Array:
        """The labels of those samples. A class replaces the first value of a stored label."""
        new = self.at(indices)
        are_classes = new.ndim == 1 and not new.dtype.hasobject
        if not are_classes or stored.dtype.kind in "biu":
            return new
        if new.dtype.kind in "iu" and (new.astype(np.float32) != new).any():
            raise ValueError(
                f"dataset.targets holds {np.abs(new).max()}, which a stored label of float32 "
                "cannot. Open the dataset with label='class'."
            )
        if stored.dtype.hasobject:  # vectors of several lengths
            return ragged([_with_first(*pair) for pair in zip(stored, new)])
        labels = stored.copy()
        labels.reshape(len(labels), -1)[:, 0] = new
        return labels


def _with_first(label: Any, value: Any) -> Any:
    if np.ndim(label) == 0:
        return np.float32(value)
    return np.concatenate([[value], label[1:]], dtype=np.float32, casting="unsafe")
