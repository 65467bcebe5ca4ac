"""How many batches are read and planned at once."""

from __future__ import annotations

USUAL_BYTES, MOST_BYTES = 12 << 20, 36 << 20
_LEAST_RECORD = 4096  # bytes, which bounds a group of tiny ones
_GROWTH, _SECONDS = 4, 0.5  # on a slow disk, small groups keep the batches coming


class GroupSize:
    """It grows only on the evidence of a finished group, and beyond the usual only if it must."""

    def __init__(self) -> None:
        self.batches = 1
        self.batch_bytes = 0
        self.late = False  # whether a batch has had to wait for its group
        self._limit, self._batch_size = USUAL_BYTES, 0

    def learn(self, lengths: list[int], size: int, seconds: float) -> None:
        """From a group of batches of these lengths, and of `size` bytes in all."""
        self._batch_size = max(self._batch_size, *lengths)
        self.batch_bytes = max(size // sum(lengths), _LEAST_RECORD) * self._batch_size
        if self.late and len(lengths) >= USUAL_BYTES // self.batch_bytes > 0:
            self._limit = MOST_BYTES
        if seconds * _GROWTH > _SECONDS:
            batches = int(len(lengths) * _SECONDS / seconds)
        else:  # an epoch's last group is short, and no reason to shrink
            batches = max(len(lengths) * _GROWTH, self.batches)
        self.batches, self.late = max(1, min(batches, self._limit // self.batch_bytes)), False
