"""A dataset taken apart: a source, the rows chosen from it, and the transforms to apply."""

from __future__ import annotations

import warnings
import zlib
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.caching import UnpickledCache, cached_property
from ..base.frameworks import NUMPY, Framework
from ..base.shared_memory import SharedArray
from ..base.types import Array
from ..transforms.arrays import check_order
from ..transforms.foreign.forms import Form
from ..transforms.foreign.translation import Setting, Translation, settings
from ..transforms.program import STAY, for_deep_images, has, is_builtin, leaves, step_name
from ..transforms.steps import flatten, joined, unseeded
from ..transforms.targets import for_both, movers
from .cache import ImageCache, identity_of
from .cached_batch import CachePart, keys_a_row
from .pairs import PairSource
from .sources import ImageSource, RecordSource
from .stacking import KeptBatches


class Stage(NamedTuple):
    """Steps for a sample's first item or, with `whole`, one function of all its items.

    `target_steps` are for the second item, one for each of `steps`.
    """

    steps: tuple[Any, ...] = ()
    target_steps: tuple[Any, ...] = ()
    whole: bool = False

    @property
    def builtin(self) -> bool:
        return all(map(is_builtin, self.steps))

    @property
    def ends_in_views(self) -> bool:
        return not self.whole and has(self.steps[-1], "_makes_views")


def _needs_keys(steps: list[Any]) -> bool:
    return any(has(step, "_needs_keys") for step in leaves(steps))


@dataclass(frozen=True)
class Pipeline:
    """`source` is one of ours, or anything else with `__len__` and `__getitem__`.

    Transforms see one sample at a time, so rows can be chosen before them in any order of calls.
    """

    source: Any
    framework: Framework = NUMPY
    rows: SharedArray | None = None
    stages: tuple[Stage, ...] = ()
    target: str | None = None  # "mask", "image" or "boxes", if the second item is one
    keeps_depth: bool = False
    mask_fill: int = 0
    form: Form | None = None  # of the image after the stages, as another library would have it
    translated: tuple[tuple[Any, Any], ...] = ()  # such a library's steps, and how they were set
    last_given: Any = None  # the transform that made the last stage, as the user has it

    def __len__(self) -> int:
        return len(self.source if self.rows is None else self.rows.array)

    @cached_property
    def columns(self) -> dict[str, Any]:
        """Where its dataset keeps `.targets` and the like."""
        return UnpickledCache()

    @cached_property
    def kept(self) -> KeptBatches:
        return KeptBatches()

    @cached_property
    def steps(self) -> list[Any]:
        return [step for stage in self.stages for step in stage.steps]

    @cached_property
    def needs_keys(self) -> bool:
        return _needs_keys(self.steps)

    @cached_property
    def target_steps(self) -> list[Any]:
        return [step for stage in self.stages for step in stage.target_steps]

    @cached_property
    def stages_from_source(self) -> tuple[Stage, ...]:
        """Our images come as NumPy, so a stage of steps, if an empty one, has to hand them on."""
        starts_with_steps = bool(self.stages) and not self.stages[0].whole
        return (
            self.stages if starts_with_steps or not self.reads_images else (Stage(), *self.stages)
        )

    @property
    def reads_records(self) -> bool:
        return isinstance(self.source, RecordSource)

    @property
    def reads_files(self) -> bool:
        """Also through other pipelines."""
        return self.reads_records

    @property
    def takes_positions(self) -> bool:
        """Another's dataset may take any kind of key."""
        return self.rows is not None or self.reads_files

    @property
    def reads_images(self) -> bool:
        return isinstance(self.source, (ImageSource, PairSource))

    @cached_property
    def builtin(self) -> bool:
        """Whether none of the user's code takes part."""
        return self.reads_records and all(stage.builtin for stage in self.stages)

    @property
    def decodes_on_device(self) -> bool:
        return isinstance(self.source, ImageSource) and self.source.decoding.method == "device"

    def then(self, function: Callable[..., Any], whole: bool) -> Pipeline:
        if not callable(function):
            raise TypeError(f"a transform must be callable, not {function!r}; see Compose, or mix=")
        flag = self.source.decoding.flag if self.form else 1
        earlier = tuple(step for step, _ in self.translated)
        translation = Translation(self.form, Setting(self.framework.name, flag, earlier))
        given, function = function, translation.of(function)
        self._check_alignment(function, whole)
        translated = (*self.translated, *((one, settings(one)) for one in translation.originals))
        stages = self._with_stage(function, whole)
        return replace(
            self, stages=stages, form=translation.form, translated=translated, last_given=given
        )

    def _with_stage(self, function: Callable[..., Any], whole: bool) -> tuple[Stage, ...]:
        if not is_builtin(function) and whole:
            return *self.stages, Stage((function,), (STAY,), whole=True)
        stages, steps = self.stages, flatten(function)
        steps = for_deep_images(steps) if self.keeps_depth else steps
        both = for_both(steps, self.target, self.mask_fill) if self.target and whole else None
        stage = Stage(*both) if both else Stage(steps, (STAY,) * len(steps))
        if stages and (stages[-1].builtin or stages[-1].ends_in_views):
            stages, last = stages[:-1], stages[-1]
            steps = joined(last.steps + stage.steps)
            target_steps = last.target_steps + stage.target_steps
            if any(step is not STAY for step in target_steps[len(steps) :]):
                for_both(last.steps, "mask", 0)  # refuses the views that they would have to follow
            stage = Stage(steps, target_steps[: len(steps)])
        check_order(stage.steps)
        return *stages, stage

    def warn_of_changed_steps(self) -> None:
        for step in (step for step, then in self.translated if settings(step) != then):
            warnings.warn(
                f"{step_name(step)} was changed after it was given to the dataset, which has "
                "translated it as it was then. Give the steps to transform_first again.",
                stacklevel=3,
            )

    def _check_alignment(self, function: Any, whole: bool) -> None:
        if _needs_keys([function]) and self.reads_records:
            keys = self.source.catalog.keys
            if len(self.source.catalog.files) > 1 and len(np.unique(keys)) < len(keys):
                raise ValueError(
                    "CropAround goes by key, and keys repeat between these files. Pack them as one."
                )
        moving = movers([function]) if self.target else []
        if moving and whole and is_builtin(function):
            pairs = (pair for one in self.stages if not one.whole for pair in zip(*one[:2]))
            if movers([step for step, its in pairs if its is STAY]):
                raise ValueError(
                    "transform_first has moved the image without its target, so they cannot be "
                    "moved together after it. Give all geometric steps to transform."
                )
        # Shrinking one image of two is how super-resolution is trained.
        elif moving and (
            self.target != "image" or not all(has(m, "_only_rescales") for m in moving)
        ):
            warnings.warn(
                f"{step_name(moving[0])} here moves the image and leaves its {self.target} "
                "behind. To move both, give built-in steps to transform.",
                stacklevel=4,
            )

    def described(self) -> Pipeline:
        """The one whose steps and storage `stats()` speaks of."""
        return self

    def untransformed(self) -> Pipeline:
        form = Form.PILLOW if self.reads_images else None
        return replace(self, stages=(), form=form, translated=(), last_given=None)

    def over(self, source: Any) -> Pipeline:
        """A bare pipeline on a source that gives what this one does."""
        return replace(self, source=source, rows=None, stages=(), form=None, last_given=None)

    def cached(self, max_bytes: int) -> Pipeline:
        if not self.reads_images:
            raise TypeError(
                "cache() keeps the images that a dataset decodes, so it needs an image dataset or "
                "a lazy view of one. If yours is a subclass with its own __getitem__ or __len__, "
                "move that code to a transform, or to a dataset that holds the cached one."
            )
        if self.decodes_on_device:
            raise ValueError("cache() keeps what the CPU decodes. Leave out decode='device'.")
        sides: list[ImageSource] = self.record_sources()
        firsts = list(accumulate((len(s) * keys_a_row(s.decoding) for s in sides), initial=1))
        rows = "all" if self.rows is None else zlib.crc32(np.sort(self.rows.array).data)
        traits = [trait for side in sides for trait in (side.catalog.identity, side.decoding)]
        cache = ImageCache(max_bytes, firsts[-1] - 1, identity_of([rows, *traits]))
        parts = [CachePart(cache, at, keys_a_row(s.decoding)) for s, at in zip(sides, firsts)]
        return replace(self, source=self.source.with_caches(parts))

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

    def unseeded(self, count: int) -> Array:
        return unseeded(self.steps, self.framework, count)

    def record_sides(self, indices: Array) -> list[tuple[Any, Array]]:
        """The sources of records that these samples are read from, each with its rows."""
        if not self.reads_records:
            return []
        rows = self.source_rows(indices)
        return self.source.image_sides(rows) or [(self.source, rows)]

    def record_sources(self) -> list[Any]:
        return [source for source, _ in self.record_sides(np.empty(0, np.int64))]

    def prefetch(self, indices: Array) -> None:
        """These samples will be wanted soon."""
        if self.reads_records:
            self.source.prefetch(self.source_rows(indices))

    def check_unchanged(self) -> None:
        if self.reads_records:
            self.source.check_unchanged()

    def name(self, index: Any) -> str:
        if self.reads_records:
            return str(self.source.place(self.source_rows(index)))
        return f"sample {index}"
