"""Taking a batch's images through the user's code with as few copies as can be.

A copy of a batch costs a fifth as much as decoding it, and fresh pages for it cost as much again.
"""

from __future__ import annotations

import threading
import weakref
from typing import Any

import numpy as np

from ..base.frameworks import NUMPY, Framework, framework_of
from ..base.types import Allocator, Array, Views
from ..errors import BadRecordError

_WORTH_STACKING = 1 << 15  # bytes of an image
_MOST_KEPT = 2


class KeptBatches:
    """The batches of which the user's code has kept an image, and with it all their memory."""

    def __init__(self) -> None:
        self._aliases: list[weakref.ref[Array]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptBatches, ()

    def note(self, aliases: list[weakref.ref[Array]]) -> bool:
        """Whether one of a batch's arrays is still in use."""
        used = [one for one in aliases if one() is not None][:1]
        self._aliases = [one for one in self._aliases if one() is not None] + used
        return bool(used)

    @property
    def are_many(self) -> bool:
        return sum(one() is not None for one in self._aliases) > _MOST_KEPT


class RenderedImages:
    """Images that were rendered together, and are handed out one by one."""

    def __init__(self, images: Any, errors: dict[int, BadRecordError], first_slot: int) -> None:
        self.images, self._errors, self._first = images, errors, first_slot
        self._aliases: list[weakref.ref[Array]] = []
        self._rows = list(map(self._watched, images if isinstance(images, Views) else [images]))

    def _watched(self, images: Array | list[Array]) -> Any:
        """Return an array or a list of them, of which `release` can tell whether it is in use."""
        if isinstance(images, list):
            return list(map(self._watched, images))
        # Behind a memoryview, an alias is the base of every view that is made of it.
        alias = np.frombuffer(images.data, images.dtype)
        self._aliases.append(weakref.ref(alias))
        return alias.reshape(images.shape)

    def image(self, slot: int) -> Any:
        if (row := slot - self._first) in self._errors:
            raise self._errors.pop(row)
        if isinstance(self.images, Views):
            return Views(view[row] for view in self._rows)
        return self._rows[0][row]

    def release(self) -> list[weakref.ref[Array]]:
        """These live for as long as an image that was handed out does."""
        self._rows = []
        return self._aliases


class ImageStack:
    """Takes the first item of each sample, for as long as they are alike. Threads may share one.

    A new image is copied at once, while the processor's cache has it, and its memory can then
    serve the next. One that is still its row of `rendered` is left there.
    """

    def __init__(self, count: int, empty: Allocator, rendered: Array | None) -> None:
        self._count, self._empty, self._allocating = count, empty, threading.Lock()
        self._rendered, self._address = rendered, 0 if rendered is None else rendered.ctypes.data
        self._copied: dict[int, Framework] = {}
        self._left: dict[int, Framework] = {}
        self._images: Array | None = None

    def take(self, position: int, sample: Any) -> Any:
        """The sample, with 0 in the place of its image if that was taken."""
        if type(sample) is not tuple or not sample:
            return sample
        framework = framework_of(image := sample[0])
        if type(image) is not np.ndarray and (framework is NUMPY or framework.is_attached(image)):
            return sample
        if framework.follows_torchvision and not framework.is_plain(image):
            return sample
        pixels = framework.borrow(image)
        if pixels.nbytes < _WORTH_STACKING:
            return sample
        if self._is_row(position, pixels):
            self._left[position] = framework
        elif not self._copy(position, pixels, framework):
            return sample
        return 0, *sample[1:]

    def _is_row(self, position: int, pixels: Array) -> bool:
        rows = self._rendered
        return (
            rows is not None
            and (pixels.shape, pixels.strides) == (rows.shape[1:], rows.strides[1:])
            and pixels.dtype == rows.dtype
            and pixels.ctypes.data == self._address + position * rows.strides[0]
        )

    def _copy(self, position: int, pixels: Array, framework: Framework) -> bool:
        if pixels.dtype.kind not in "iuf" or not pixels.dtype.isnative:
            return False
        with self._allocating:
            if self._images is None:
                self._images = self._empty((self._count, *pixels.shape), pixels.dtype)
        if (pixels.shape, pixels.dtype) != (self._images.shape[1:], self._images.dtype):
            return False
        self._images[position], self._copied[position] = pixels, framework
        return True

    def finish(self, samples: list[Any], *, rendered_is_kept: bool) -> Array | None:
        """All the images as one array. Or else None, and `samples` have theirs back."""
        if len(self._left) == self._count and not rendered_is_kept:
            return self._rendered
        for position, framework in self._left.items():
            assert self._rendered is not None
            if not self._copy(position, row := self._rendered[position], framework):
                samples[position] = framework.wrap(row), *samples[position][1:]
        if len(self._copied) == self._count:
            return self._images
        for position, framework in self._copied.items():
            assert self._images is not None
            samples[position] = framework.wrap(self._images[position]), *samples[position][1:]
        return None
