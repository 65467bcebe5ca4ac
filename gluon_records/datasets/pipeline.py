"""A dataset taken apart: a source, the rows chosen from it, and the transforms to apply."""

from __future__ import annotations

from dataclasses import dataclass, replace
from operator import getitem
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.clock import Clock
from ..base.frameworks import NUMPY, Framework
from ..base.shared_memory import SharedArray
from ..base.types import Allocator, Array, Together
from ..errors import BadRecordError, annotate
from ..transforms.chain import ImageInProgress, check_order, leading_builtins, streams_for
from ..transforms.steps import flatten, is_builtin
from .sources import ImageRows, ImageSource, RecordSource


class Stage(NamedTuple):
    """Steps for a sample's first item or, with `whole`, one function of all its items."""

    steps: tuple[Any, ...]
    whole: bool = False

    @property
    def builtin(self) -> bool:
        return all(map(is_builtin, self.steps))


@dataclass(frozen=True)
class Pipeline:
    """`source` is one of ours, or anything else with `__len__` and `__getitem__`.

    Transforms see one sample at a time, so rows can be chosen before them in any order of calls.
    """

    source: Any
    framework: Framework = NUMPY
    rows: SharedArray | None = None
    stages: tuple[Stage, ...] = ()

    def __len__(self) -> int:
        return len(self.source if self.rows is None else self.rows.array)

    @property
    def steps(self) -> list[Any]:
        return [step for stage in self.stages for step in stage.steps]

    @property
    def reads_records(self) -> bool:
        return isinstance(self.source, RecordSource)

    @property
    def builtin(self) -> bool:
        """Whether none of the user's code takes part."""
        return self.reads_records and all(stage.builtin for stage in self.stages)

    def then(self, function: Callable[..., Any], whole: bool) -> Pipeline:
        if not callable(function):
            raise TypeError(f"a transform must be callable, not {function!r}; see Compose")
        if not is_builtin(function) and whole:
            return replace(self, stages=(*self.stages, Stage((function,), whole=True)))
        stages, steps = self.stages, flatten(function) if is_builtin(function) else (function,)
        if stages and stages[-1].builtin:
            stages, steps = stages[:-1], stages[-1].steps + steps
        check_order(steps)
        return replace(self, stages=(*stages, Stage(steps)))

    def choose(self, indices: Array) -> Pipeline:
        return replace(self, rows=SharedArray(self.source_rows(indices)))

    def source_rows(self, indices: Array) -> Array:
        return indices if self.rows is None else self.rows.array[indices]

    def checked(self, indices: Any) -> Array:
        """As int64 from 0, with negative indices counted from the end."""
        array, length = np.asarray(indices), len(self)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError(f"indices must be integers, not {str(list(indices)[:3])[1:-1]}")
        outside = (array < -length) | (array >= length)
        if outside.any():
            raise IndexError(
                f"index {array[outside][0]} is outside a dataset of {length:,} samples"
            )
        return array.astype(np.int64) + length * (array < 0)

    def loose_streams(self, count: int) -> Array:
        return streams_for(self.steps, self.framework, count)

    def expect(self, indices: Array) -> None:
        """These samples will be wanted soon."""
        if self.reads_records:
            self.source.catalog.expect(self.source_rows(indices))

    def name(self, index: Any) -> str:
        if self.reads_records:
            return str(self.source.catalog.place(self.source_rows(index)))
        return f"sample {index}"


class Fetch:
    """The work on some samples. Each is loaded, and then finished; threads may share the slots."""

    def __init__(
        self, pipeline: Pipeline, indices: Array, streams: Array, clock: Clock | None = None
    ) -> None:
        self._clock = clock or Clock()
        self._pipeline, self._indices, self._streams = pipeline, indices, streams
        self._rows = pipeline.source_rows(indices)
        self._images: ImageRows | None = None
        if isinstance(pipeline.source, ImageSource):
            steps = leading_builtins(pipeline.stages[0].steps) if pipeline.stages else ()
            self._images = ImageRows(pipeline.source, self._rows, steps, streams, self._clock)
        self.fused = self._images.fused if self._images else 0

    def stack(
        self, empty: Allocator, together: Together
    ) -> tuple[list[Array], dict[int, BadRecordError]] | None:
        """Decode straight into [images, labels], where decoding is all that there is to do."""
        if self._images is None or self._images.fused < len(self._pipeline.steps):
            return None

        def timed(work: Callable[[], None], most: int, cancel: Callable[[], None]) -> None:
            together(lambda: self._clock.timed("decoding", work), most, cancel)

        stacked = self._images.stack(empty, timed)
        return stacked and ([stacked[0], self._images.labels], stacked[1])

    def load(self, slot: int) -> Any:
        """Runs no transform of the user's, so a `BadRecordError` from here is about this sample."""
        if self._images is not None:
            return self._clock.timed("decoding", self._images.image, slot), self._images.labels[
                slot
            ]
        try:
            return self._clock.timed(
                "reading", getitem, self._pipeline.source, self._rows.item(slot)
            )
        except BadRecordError:
            raise
        except Exception as error:
            annotate(error, f"While loading {self._pipeline.name(self._indices[slot])}")
            raise

    def finish(self, slot: int, item: Any, for_user: bool) -> Any:
        """Apply the transforms. Unless `for_user`, our own result may be left as NumPy."""
        try:
            stream = self._streams[slot : slot + 1]
            return self._clock.timed("transforms", self._transform, item, stream, for_user)
        except Exception as error:
            annotate(error, f"While transforming {self._pipeline.name(self._indices[slot])}")
            raise

    def _transform(self, item: Any, stream: Array, for_user: bool) -> Any:
        framework, stages = self._pipeline.framework, self._pipeline.stages
        number, planar = 0, None
        if self._images is not None:
            if not stages or stages[0].whole:
                stages = (Stage(()), *stages)
            number, planar = self._images.fused, self._images.planar
            stages = (Stage(stages[0].steps[number:]), *stages[1:])
        for position, stage in enumerate(stages, 1):
            items = item if isinstance(item, tuple) else (item,)
            if stage.whole:
                item = stage.steps[0](*items)
            else:
                image = ImageInProgress(items[0], framework, planar).run(
                    stage.steps, number, stream
                )
                first = image.given() if for_user or position < len(stages) else image.value
                item = (first, *items[1:]) if isinstance(item, tuple) else first
            number, planar = number + len(stage.steps), None
        return item
