"""A dataset taken apart: a source, the rows chosen from it, and the transforms to apply."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Callable, NamedTuple

import numpy as np

from ..base.caching import UnpickledCache, cached_property
from ..base.frameworks import NUMPY, Framework
from ..base.shared_memory import SharedArray
from ..base.types import Array
from ..transforms.alignment import (
    SAY_WHICH_LABELS,
    STORED_BOXES,
    left_behind,
    misaligning,
    movers,
    undeclared,
)
from ..transforms.foreign.forms import Form
from ..transforms.foreign.translation import Setting, Translation, in_sequence
from ..transforms.program import STAY, for_deep_images, frozen, has, leaves, step_name
from ..transforms.snapshots import Snapshot, snapshot_of
from ..transforms.steps import flatten, unseeded
from ..transforms.targets import for_both, for_coverage, lacking_fill
from .cache import ImageCache, identity_of
from .cached_batch import CachePart, keys_a_row
from .pairs import PairSource
from .relabelling import Relabelling
from .sources import ImageSource, RecordSource
from .stacking import KeptBatches
from .stage_list import Stage, appended, image_stage, is_for_images, sample_stage


class Given(NamedTuple):
    """A transform as the user has it, with all that is needed to take it in again."""

    function: Any
    whole: bool
    snapshot: Snapshot
    before: dict[str, Any]  # the fields of the pipeline that it has changed


def _needs_keys(steps: list[Any]) -> bool:
    return any(has(step, "_needs_keys") for step in leaves(steps))


@dataclass(frozen=True, eq=False)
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
    is_grey: bool = False
    mask_fill: int | None = None
    form: Form | None = None  # of the image after the stages, as another library would have it
    is_typed: bool = False  # whether that would be a `tv_tensors.Image`
    given: tuple[Given, ...] = ()
    last_given: Any = None  # the transform that made the last stage, as the user has it
    relabelling: Relabelling | None = None
    may_hide_boxes: bool = False  # whether nobody has said how to read the labels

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
    def coverage_steps(self) -> tuple[Any, ...]:
        """Steps that show which pixels of a mask have no value; or none, if all are sure to."""
        return for_coverage(self.target_steps) if lacking_fill(self.target_steps) else ()

    @cached_property
    def leaving_behind(self) -> list[list[Any]]:
        """For each of `stages_from_source`, the steps that move the image and not its target."""
        return [stage.leaving_behind(self.target or "") for stage in self.stages_from_source]

    @property
    def decoded_form(self) -> Form | None:
        """What a torchvision dataset would have made of the source's images."""
        if not self.reads_images:
            return None
        is_tensor = self.keeps_depth and self.framework.follows_torchvision
        return Form.DECODED if is_tensor else Form.PILLOW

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

    @property
    def _has_stored_samples(self) -> bool:
        """Whether samples are still (image, target), as no function of the user's has had them."""
        return self.reads_images and not any(stage.whole for stage in self.stages)

    def then(self, function: Callable[..., Any], whole: bool) -> Pipeline:
        """With one more transform: of the `whole` sample, or else of its first item."""
        if not callable(function):
            raise TypeError(f"a transform must be callable, not {function!r}; see Compose, or mix=")
        before = {"stages": self.stages, "form": self.form, "is_typed": self.is_typed}
        given = Given(function, whole, snapshot_of(function), before)
        flag = self.source.decoding.flag if self.form else 1
        translation = Translation(
            self.form,
            Setting(self.framework.name, flag, whole and bool(self.target)),
            self.is_typed,
        )
        stage = self._stage_of(translation.of(*frozen([function])), whole)
        return replace(
            self,
            stages=appended(self.stages, stage),
            form=None if stage.whole else translation.form,
            is_typed=translation.is_typed,
            given=(*self.given, given),
            last_given=function,
        )

    def refreshed(self) -> Pipeline:
        """With every transform as it is now. It is this very pipeline if none has changed."""
        for number, given in enumerate(self.given):
            if snapshot_of(given.function) != given.snapshot:
                pipeline = replace(self, given=self.given[:number], **given.before)
                for later in self.given[number:]:
                    pipeline = pipeline.then(later.function, later.whole)
                return pipeline
        return self

    def _stage_of(self, function: Any, whole: bool) -> Stage:
        self._check_keys(function)
        if whole and not is_for_images(function, self._has_stored_samples):
            # In torchvision, the constructor's transform is for the image.
            is_in_doubt = self._has_stored_samples and self.framework.follows_torchvision
            return sample_stage(function, may_be_for_images=is_in_doubt)
        moves_target = whole and self.target is not None
        steps = tuple(in_sequence([function])) if moves_target else flatten(function)
        steps = for_deep_images(steps) if self.keeps_depth else steps
        if self.target and moves_target:
            self._check_still_aligned(steps)
            return Stage(*for_both(steps, self.target, self.mask_fill))
        if self._has_hidden_boxes(steps):
            return image_stage(steps, STORED_BOXES)
        # After the user's function of a sample, only its run can show whether a target is left.
        target = self.target if self._has_stored_samples else None
        stage = image_stage(steps, target)
        for step in stage.leaving_behind(target) if target else ():
            raise left_behind(step, str(target))
        return stage

    def _check_keys(self, function: Any) -> None:
        if _needs_keys([function]) and self.reads_records:
            keys = self.source.catalog.keys
            if len(self.source.catalog.files) > 1 and len(np.unique(keys)) < len(keys):
                raise ValueError(
                    "CropAround goes by key, and keys repeat between these files. Pack them as one."
                )

    def _check_still_aligned(self, steps: tuple[Any, ...]) -> None:
        pairs = (pair for one in self.stages if not one.whole for pair in zip(*one[:2]))
        if movers(steps) and movers([step for step, its in pairs if its is STAY]):
            raise ValueError(
                "transform_first has moved the image without its target, so they cannot be "
                "moved together after it. Give all geometric steps to transform."
            )

    def _has_hidden_boxes(self, steps: tuple[Any, ...]) -> bool:
        """Whether the user's own steps must be watched. One that is known to move is refused.

        Stored corners are fractions of the image, so they still hold after a resize.
        """
        if not (self.may_hide_boxes and self._has_stored_samples):
            return False
        moving = misaligning(steps, allows_rescaling=True)
        if not (moving or undeclared(steps)) or not self.source.has_detection_labels:
            return False
        if moving:
            raise ValueError(
                f"{step_name(moving[0])} would leave the boxes of "
                f"{self.source.catalog.files[0].path} behind. {SAY_WHICH_LABELS}"
            )
        return True

    def described(self) -> Pipeline:
        """The one whose steps and storage `stats()` speaks of."""
        return self

    def untransformed(self) -> Pipeline:
        return replace(self._bare(), form=self.decoded_form)

    def over(self, source: Any) -> Pipeline:
        """A bare pipeline on a source that gives what this one does."""
        return replace(self._bare(), source=source, rows=None, relabelling=None)

    def _bare(self) -> Pipeline:
        return replace(self, stages=(), form=None, is_typed=False, given=(), last_given=None)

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
        decodings = [side.decoding._replace(flag_is_default=False) for side in sides]
        traits = [*(side.catalog.identity for side in sides), *decodings]
        cache = ImageCache(max_bytes, firsts[-1] - 1, identity_of([rows, *traits]))
        parts = [CachePart(cache, at, keys_a_row(s.decoding)) for s, at in zip(sides, firsts)]
        return replace(self, source=self.source.with_caches(parts))

    def choose(self, indices: Array) -> Pipeline:
        relabelling = self.relabelling and self.relabelling.chosen(indices)
        return replace(self, rows=SharedArray(self.source_rows(indices)), relabelling=relabelling)

    def label_for_user(self, label: Any) -> Any:
        as_python = self.relabelling is not None and self.relabelling.targets.as_python
        return label.item() if as_python and isinstance(label, np.generic) else label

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
