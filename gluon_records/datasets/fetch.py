"""Taking some samples through a pipeline."""

from __future__ import annotations

from itertools import islice
from operator import getitem
from typing import Any, Callable

import numpy as np

from ..base.clock import Clock
from ..base.types import Allocator, Array, Together
from ..errors import BadRecordError, annotate
from ..transforms.boxes import moved_boxes
from ..transforms.chain import leading_builtins
from ..transforms.points import aimed
from ..transforms.targets import image_size
from .pairs import PairSource
from .pipeline import Pipeline, Stage
from .rows import ImageRows
from .sources import ImageSource
from .stage_run import StageRun

Stacked = tuple[list[Any], dict[int, BadRecordError]]


class Fetch:
    """The work on some samples. Each is loaded, and then finished; threads may share the slots."""

    def __init__(
        self, pipeline: Pipeline, indices: Array, streams: Array, clock: Clock | None = None
    ) -> None:
        self._clock = clock = clock or Clock()
        self._pipeline, self._indices, self._streams = pipeline, indices, streams
        self._rows, self._stages = pipeline.source_rows(indices), pipeline.stages
        self._images: ImageRows | None = None
        self._targets: ImageRows | None = None
        source, rows = pipeline.source, self._rows
        if isinstance(source, (ImageSource, PairSource)):
            if not self._stages or self._stages[0].whole:
                self._stages = (Stage(), *self._stages)
            steps, target_steps = map(leading_builtins, self._stages[0][:2])
            if isinstance(source, PairSource):
                rows, target_rows = source.sides(rows)
                keys = source.keys[self._rows]  # CropAround goes by the image's
                self._targets = ImageRows(
                    source.targets, target_rows, target_steps, streams, clock, keys
                )
                source = source.images
            self._images = ImageRows(source, rows, steps, streams, clock)
        self.fused = self._images.fused if self._images else 0

    def _labels(self) -> Array | list[Array] | None:
        """The batch's labels, where decoding is all that there is to do and shapes agree."""
        images, pipeline = self._images, self._pipeline
        if not images or self._targets or not images.uniform or self.fused < len(pipeline.steps):
            return None
        if pipeline.target != "boxes":
            return images.labels if images.labels.dtype != object else None
        steps = self._aimed(self._stages[0].target_steps, slice(None), images.sizes)
        return moved_boxes(list(images.labels), images.sizes, steps, 0, self._streams)

    def stack(self, empty: Allocator, together: Together) -> Stacked | None:
        """Decode straight into [images, labels], if that can be done. Boxes are not padded."""
        labels = self._labels()
        if labels is None or self._images is None:
            return None

        def timed(work: Callable[[], None], most: int, cancel: Callable[[], None]) -> None:
            together(lambda: self._clock.timed("decoding", work), most, cancel)

        images, failures = self._images.stack(empty, timed)
        return [images, labels], failures

    def undecoded(self) -> Stacked | None:
        """As `stack`, with the JPEGs left for a device to decode."""
        labels = self._labels()
        if labels is None or self._images is None:
            return None
        images = self._clock.timed("decoding", self._images.undecoded)
        return None if images is None else ([images, labels], {})

    def load(self, slot: int) -> Any:
        """Runs no transform of the user's, so a `BadRecordError` from here is about this sample."""
        try:
            if self._images is None:
                source, row = self._pipeline.source, self._rows.item(slot)
                return self._clock.timed("reading", getitem, source, row)
            if self._targets is None:
                label = self._images.labels[slot]
                return self._clock.timed("decoding", self._images.image, slot), label
            return self._clock.timed("decoding", self._pair, slot, self._images, self._targets)
        except BadRecordError:
            raise
        except Exception as error:
            annotate(error, f"While loading {self._pipeline.name(self._indices[slot])}")
            raise

    def _pair(self, slot: int, images: ImageRows, targets: ImageRows) -> tuple[Array, Array]:
        size, target_size = images.sizes[slot].tolist(), targets.sizes[slot].tolist()
        if size != target_size and slot not in images.failures and slot not in targets.failures:
            source, row = self._pipeline.source, self._rows[slot]
            raise source.target_place(row).error(
                "is {} x {} pixels, but its image, {}, is {} x {}".format(
                    *target_size, source.place(row), *size
                ),
                "Pack the two at one size. If the image has an EXIF rotation, try exif=True.",
            )
        return images.image(slot), targets.image(slot)

    def finish(self, slot: int, item: Any, for_user: bool) -> Any:
        """Apply the transforms. Unless `for_user`, our own result may be left as NumPy."""
        try:
            return self._clock.timed("transforms", self._transform, slot, item, for_user)
        except Exception as error:
            annotate(error, f"While transforming {self._pipeline.name(self._indices[slot])}")
            raise

    def _aimed(self, steps: tuple[Any, ...], slots: slice, sizes: Array) -> tuple[Any, ...]:
        source = self._pipeline.source
        if not self._pipeline.needs_keys or not hasattr(source, "keys"):
            return steps
        return aimed(steps, source.keys[self._rows[slots]], sizes, self._streams[slots])

    def _stages_for(self, slot: int, item: Any) -> tuple[Stage, ...]:
        if not self._pipeline.needs_keys:
            return self._stages
        own, first = slice(slot, slot + 1), item[0] if isinstance(item, tuple) else item
        sizes = self._images.sizes[own] if self._images else np.array([image_size(first)])
        steps = iter(self._aimed(tuple(self._pipeline.steps), own, sizes))
        others = tuple(step for stage in self._stages for step in stage.target_steps)
        target_steps = iter(self._aimed(others, own, sizes))
        return tuple(
            Stage(tuple(islice(steps, len(old))), tuple(islice(target_steps, len(old))), whole)
            for old, _, whole in self._stages
        )

    def _transform(self, slot: int, item: Any, for_user: bool) -> Any:
        stages, number = self._stages_for(slot, item), 0
        for position, stage in enumerate(stages):
            item = tuple(item) if self._pipeline.target and isinstance(item, list) else item
            items = list(item) if isinstance(item, tuple) else [item]
            if stage.whole:
                item = stage.steps[0](*items)
            else:
                fresh = self._images is not None and position == 0
                run = StageRun(self._pipeline, number, self._streams[slot : slot + 1])
                given = for_user or position < len(stages) - 1
                if self._pipeline.target and len(items) > 1:
                    size = self._images.sizes[slot] if self._images and fresh else None
                    targets = self._targets if fresh else None
                    items[1] = run.target(items, stage.target_steps, size, targets, given)
                image = run.image(items[0], stage.steps, self._images if fresh else None)
                items[0] = image.given() if given else image.value
                item = tuple(items) if isinstance(item, tuple) else items[0]
            number += len(stage.steps)
        return item
