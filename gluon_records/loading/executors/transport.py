"""Moving a batch or an error from a worker process to its parent.

Large arrays go through a shared file, and the rest as a pickle. The parent copies them out, or
borrows them as loans.py tells.
"""

from __future__ import annotations

import io
import math
import pickle
import traceback
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...base.frameworks import NUMPY, Framework, framework_of
from ...base.shared_memory import AnonymousFile
from ...base.types import Allocator, Array
from ..buffers import ALIGNMENT, WORTH_KEEPING

_FAULT_AROUND = 1 << 16  # the bytes that Linux maps when a page of a file is first read
_BYTE = np.dtype(np.uint8)
Span = tuple[int, int]  # start and size in the shared file


class SerializedBatch(NamedTuple):
    pickled: bytes
    spans: list[Span]
    is_in_use: bool = False  # whether the worker's code still has arrays in the file


class Arena:
    """One side's view of the shared file."""

    def __init__(self, file: AnonymousFile) -> None:
        self.file = file
        self._maps = [np.empty(0, np.uint8)]
        self._used = 0
        self._given: list[tuple[Span, weakref.ref[Array]]] = []
        self._taken: list[Span] = []  # in order

    def span(self, start: int, size: int) -> Array:
        if start + size > len(self._maps[-1]):
            self._maps.append(self.file.map((start + size) * 9 // 8))
        return self._maps[-1][start : start + size]

    @property
    def is_in_use(self) -> bool:
        return any(array() is not None for _, array in self._given)

    def reset(self, lent: Sequence[Span] = ()) -> None:
        """All room is free again, but for `lent` and the arrays that still live."""
        self._used, self._given = 0, [one for one in self._given if one[1]() is not None]
        self._taken = sorted([*lent, *(span for span, _ in self._given)])
        del self._maps[:-1]

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """An array that `pack` will not have to copy. Its room is not reused while it lives."""
        start, size = self._used, math.prod(shape) * dtype.itemsize
        if size < WORTH_KEEPING or dtype.hasobject:
            return np.empty(shape, dtype)
        for first, length in self._taken:
            if first < start + size and start < (end := first + length):
                start = end + -end % ALIGNMENT
        self._used = start + size + -size % ALIGNMENT
        room = self.span(start, size)
        room[::_FAULT_AROUND].max()  # a new worker's writes would map one page at a time
        # Behind a memoryview, this array is what every view has as its base.
        array = np.frombuffer(room.data, dtype)
        self._given.append(((start, size), weakref.ref(array)))
        return array.reshape(shape)

    def _start_of(self, data: Array) -> int | None:
        starts = ((data.ctypes.data - known.ctypes.data, len(known)) for known in self._maps)
        return next((start for start, size in starts if 0 <= start < size), None)

    def pack(self, value: Any) -> SerializedBatch:
        spans = []

        def keep_inline(buffer: pickle.PickleBuffer) -> bool:
            data = np.frombuffer(buffer.raw(), np.uint8)
            if len(data) < WORTH_KEEPING:
                return True
            while (start := self._start_of(data)) is None:
                data, outside = self.empty(data.shape, _BYTE), data
                data[:] = outside
            spans.append((start, len(data)))
            return False

        stream = io.BytesIO()
        _Pickler(stream, 5, buffer_callback=keep_inline).dump(value)
        return SerializedBatch(stream.getvalue(), spans)

    def copy_out(self, serialized: SerializedBatch, empty: Allocator) -> list[Array]:
        """The buffers that `pickle.loads` needs for the serialized."""
        copies = [empty((size,), _BYTE) for _, size in serialized.spans]
        for copy, span in zip(copies, serialized.spans):
            copy[:] = self.span(*span)
        self.reset()
        return copies


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        framework = framework_of(value)
        if framework is NUMPY:
            return NotImplemented
        try:
            array = framework.unwrap(value)
        except TypeError:  # NumPy lacks its type, such as bfloat16
            return NotImplemented
        if any(kind.__name__ == "TVTensor" for kind in type(value).__mro__):
            return _tv_tensor, (framework, array, type(value), vars(value))
        return framework.wrap, (array,)


def _tv_tensor(framework: Framework, array: Array, kind: type, attributes: dict[str, Any]) -> Any:
    """Return one of torchvision's tensors, such as boxes with their format and their canvas."""
    tensor = framework.wrap(array).as_subclass(kind)
    vars(tensor).update(attributes)
    return tensor


class WorkerTraceback(Exception):
    """Shown as the cause of an error that was raised in a worker process."""


class Failure:
    """An exception that is sure to survive pickling."""

    def __init__(self, error: BaseException) -> None:
        self._text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
        self._summary = f"{type(error).__name__}: {error}"
        try:
            self._pickled = pickle.dumps(error)
        except Exception:
            self._pickled = b""

    def error(self) -> BaseException:
        try:
            error = pickle.loads(self._pickled)
        except Exception:
            error = RuntimeError(f"A worker raised {self._summary}")
        error.__cause__ = WorkerTraceback(f"in a worker process\n{self._text.rstrip()}")
        return error
