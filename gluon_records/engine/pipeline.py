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
from ..fields.boxes import BoxesField
from ..fields.field import Field, Steps
from ..fields.images import ImageField
from ..fields.objects import ObjectsField
from ..sources.cache import ImageCache, identity_of
from ..sources.cached_images import CachePart, keys_a_row
from ..sources.concatenation import Concatenation
from ..sources.images import ImageSource
from ..sources.source import Source
from ..sources.stored import StoredSource
from ..sources.user_dataset import UserDataset
from ..transforms.alignment import movers
from ..transforms.box_steps import refuse_box_steps
from ..transforms.foreign import gluoncv
from ..transforms.foreign.calls import without_preset
from ..transforms.foreign.forms import Form
from ..transforms.foreign.sample_steps import SampleSteps, split
from ..transforms.foreign.translation import Setting, Translation, in_sequence
from ..transforms.program import for_deep_images, frozen, leaves, traits
from ..transforms.snapshots import Snapshot, snapshot_of
from ..transforms.steps import flatten, unseeded
from ..transforms.targets import followable
from .dicts import Naming, common_naming
from .mosaic_rules import check_mosaic
from .relabelling import Relabelling
from .stacking import KeptBatches
from .stages import Stage, appended, is_for_dicts, is_for_images, sample_stage


class Given(NamedTuple):
    """A transform as the user has it, with all that is needed to take it in again."""

    function: Any
    whole: bool
    snapshot: Snapshot
    before: dict[str, Any]  # the attributes of the pipeline that it has changed
    naming: Naming | None = None  # the pipeline's, at that time


def _snapshot_of(function: Any) -> Snapshot:
    return snapshot_of(without_preset(function))


def _needs_keys(steps: list[Any]) -> bool:
    return any(traits(step)._needs_keys for step in leaves(steps))


@dataclass(frozen=True, eq=False)
class Pipeline:
    """All that the engine knows of a dataset. It never changes: its methods return new ones.

    Transforms see one sample at a time, so rows can be chosen before them in any order of calls.
    A sample's *index* is its position in the dataset, and its *row* is that in the source.
    """

    source: Source
    framework: Framework = NUMPY
    rows: SharedArray | None = None  # None for all the source's, in their order
    stages: tuple[Stage, ...] = ()
    form: Form | None = None  # of the image after the stages, as another library would have it
    is_typed: bool = False  # whether that would be a `tv_tensors.Image`
    given: tuple[Given, ...] = ()
    last_given: Any = None  # the transform that made the last stage, as the user has it
    relabelling: Relabelling | None = None
    naming: Naming | None = None  # if its samples become dicts

    @classmethod
    def of(cls, source: Source, framework: Framework = NUMPY) -> Pipeline:
        """Return the pipeline of all a source's samples, without a transform."""
        return cls(source, framework).untransformed()

    @classmethod
    def concatenating(cls, parts: list[Pipeline]) -> Pipeline:
        """Return the pipeline of several. Only a loader has one, so it gets no stages itself."""
        if len(parts) == 1:
            return parts[0]
        naming = common_naming([part.naming for part in parts])
        return cls(Concatenation(parts), parts[0].framework, naming=naming)

    def __len__(self) -> int:
        return len(self.source if self.rows is None else self.rows.array)

    # Its fields

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.source.fields

    @cached_property
    def followers(self) -> dict[int, Field]:
        """The fields that have places in the image, by their numbers."""
        return {number: one for number, one in enumerate(self.fields) if one.follows_image}

    @cached_property
    def image_fields(self) -> dict[int, ImageField]:
        """The fields that have pixels, by their numbers."""
        numbered = enumerate(self.fields)
        return {number: one for number, one in numbered if isinstance(one, ImageField)}

    @cached_property
    def is_slow_to_stack(self) -> bool:
        return any(field.is_slow_to_stack for field in self.fields)

    @property
    def reads_images(self) -> bool:
        """Whether the engine decodes its images, and does not get finished samples."""
        return not self.source.gives_items

    @property
    def decoded_form(self) -> Form | None:
        """What a torchvision dataset would have made of the source's images."""
        return self.image_fields[0].decoded_form(self.framework) if self.reads_images else None

    @property
    def decodes_on_device(self) -> bool:
        return isinstance(self.source, ImageSource) and self.source.decoding.method == "device"

    @property
    def has_stored_samples(self) -> bool:
        """Whether samples still have the source's fields, as no function of all has had them."""
        return self.reads_images and not any(stage.whole for stage in self.stages)

    @cached_property
    def names_last(self) -> bool:
        """Whether its samples become dicts after all the stages."""
        is_pending = self.naming is not None and not self.naming.is_applied
        return is_pending and not any(stage.takes_dict for stage in self.stages)

    @cached_property
    def drops_label(self) -> bool:
        """Whether neither its dicts nor any of the user's code will have the label."""
        if self.naming is None or self.naming.label_key is not None or self.followers:
            return False
        return all(stage.takes_dict or not stage.whole for stage in self.stages)

    # Its steps

    @cached_property
    def steps(self) -> list[Any]:
        """Those of the image, from all the stages."""
        return [step for stage in self.stages for step in stage.steps]

    @cached_property
    def steps_by_field(self) -> list[list[Any]]:
        """For each field, one step for each of the image's."""
        return [
            [step for stage in self.stages for step in stage.steps_of(number)]
            for number in range(len(self.fields))
        ]

    @cached_property
    def stages_from_source(self) -> tuple[Stage, ...]:
        """Our images come as NumPy, so a stage of steps, if an empty one, has to hand them on."""
        starts_with_steps = bool(self.stages) and not self.stages[0].whole
        if starts_with_steps or not self.reads_images:
            return self.stages
        return Stage(), *self.stages

    @cached_property
    def leaving_behind(self) -> list[dict[int, list[Any]]]:
        """For each of `stages_from_source`, by follower, the steps that move the image alone."""
        return [
            {number: stage.leaving_behind(number, one) for number, one in self.followers.items()}
            for stage in self.stages_from_source
        ]

    @cached_property
    def needs_keys(self) -> bool:
        return _needs_keys(self.steps)

    @cached_property
    def boxes_field(self) -> int | None:
        """The number of the field whose boxes the steps look at, if any of them does."""
        if not any(traits(step)._needs_boxes for step in leaves(self.steps)):
            return None
        return next((number for number, one in self.followers.items() if one.has_boxes), None)

    @cached_property
    def parts(self) -> list[Pipeline]:
        """The pipelines that it concatenates. It is empty if there are none."""
        if not isinstance(self.source, Concatenation):
            return []
        return [inner for part in self.source.parts for inner in part.parts or [part]]

    @cached_property
    def builtin(self) -> bool:
        """Whether none of the user's code takes part."""
        if self.parts:
            return all(part.builtin for part in self.parts)
        return self.source.is_builtin and all(stage.builtin for stage in self.stages)

    def described(self) -> Pipeline:
        """Return the part that `stats()` speaks of: the first with the user's code, if any."""
        return min(self.parts or [self], key=lambda part: part.builtin)

    def unseeded(self, count: int) -> Array:
        """Return seeds for samples that are read without our loader."""
        return unseeded(self.steps, self.framework, count)

    # Adding a transform

    def then(self, function: Callable[..., Any], whole: bool) -> Pipeline:
        """Return it with one more transform: of the `whole` sample, or else of its image."""
        if not callable(function):
            raise TypeError(f"a transform must be callable, not {function!r}; see Compose, or mix=")
        before = {"stages": self.stages, "form": self.form, "is_typed": self.is_typed}
        given = Given(function, whole, _snapshot_of(function), before, self.naming)
        pipeline = self._after(function, whole)
        check_mosaic(pipeline)
        return replace(pipeline, given=(*self.given, given), last_given=function)

    def _after(self, function: Any, whole: bool) -> Pipeline:
        """Return it with the stages that stand for a transform."""
        if whole and self.naming and is_for_dicts(function):
            stage = Stage((function,), whole=True, takes_dict=True)
            return replace(self, stages=(*self.stages, stage), form=None)
        if whole and self._is_as_in_gluoncv and (recipe := gluoncv.translated(function)):
            of_samples = (Stage((one,), whole=True) for one in recipe.targets)
            return replace(
                self, stages=(self._followed_stage(recipe.steps), *of_samples), form=None
            )
        setting = self._setting(whole)
        if setting.has_annotations:
            function = without_preset(function)
        translation = Translation(self.form, setting, self.is_typed)
        pipeline = self
        for part in split(translation.of(*frozen([function])), function, setting):
            stage = pipeline._stage_of(part, whole)
            pipeline = replace(pipeline, stages=appended(pipeline.stages, stage))
        ends_in_sample = bool(pipeline.stages) and pipeline.stages[-1].whole
        form = None if ends_in_sample else translation.form
        return replace(pipeline, form=form, is_typed=translation.is_typed)

    @property
    def _is_as_in_gluoncv(self) -> bool:
        """Whether its samples are RGB NDArrays and rows of boxes, which no step has changed."""
        if self.framework.name != "mxnet" or self.stages or not self.reads_images:
            return False
        has_boxes = [type(field) for field in self.fields[1:]] == [BoxesField]
        return has_boxes and self.image_fields[0].decoding.flag == 1

    def _setting(self, whole: bool) -> Setting:
        flag = self.image_fields[0].decoding.flag if self.form else 1
        if not (whole and self.followers):
            return Setting(self.framework.name, flag)
        target = next(iter(self.followers.values()))
        keys = target.keys if isinstance(target, ObjectsField) else frozenset()
        return Setting(self.framework.name, flag, target.name, keys)

    def _stage_of(self, function: Any, whole: bool) -> Stage:
        if isinstance(function, SampleSteps):
            return Stage((function,), whole=True)
        self._check_keys(function)
        if whole and not is_for_images(function, self.has_stored_samples):
            # In torchvision, the constructor's transform is for the image.
            is_in_doubt = self.has_stored_samples and self.framework.follows_torchvision
            return sample_stage(function, may_be_for_images=is_in_doubt)
        if whole and self.followers:
            return self._followed_stage(self._for_its_depth(tuple(in_sequence([function]))))
        steps = self._for_its_depth(flatten(function))
        refuse_box_steps(steps)
        # After the user's function of a sample, only its run can show whether a field is left.
        has_labels = self.has_stored_samples and not self.drops_label
        for field in self.fields[1:] if has_labels else ():
            steps = field.guarded(steps, self.source.has_detection_labels)
        return Stage(steps)

    def _for_its_depth(self, steps: Steps) -> Steps:
        keeps_depth = 0 in self.image_fields and self.image_fields[0].decoding.flag < 0
        return for_deep_images(steps) if keeps_depth else steps

    def _followed_stage(self, steps: Steps) -> Stage:
        """Return the stage in which the followers move with the image."""
        earlier = [stage for stage in self.stages if not stage.whole]
        alone = [
            step
            for stage in earlier
            for number in self.followers
            for step in stage.without_twin(number)
        ]
        if movers(steps) and movers(alone):
            raise ValueError(
                "transform_first has moved the image without its target, so they cannot be "
                "moved together after it. Give all geometric steps to transform."
            )
        if not any(field.has_boxes for field in self.followers.values()):
            refuse_box_steps(steps)
        steps = followable(steps)
        twins = {number: field.steps_beside(steps) for number, field in self.followers.items()}
        return Stage(steps, twins)

    def _check_keys(self, function: Any) -> None:
        if not _needs_keys([function]):
            return
        for stored in self.stored_sources()[:1]:
            has_several_files = len(stored.container.storage.names) > 1
            if has_several_files and len(np.unique(stored.keys)) < len(stored):
                raise ValueError(
                    "CropAround goes by key, and keys repeat between these files. Pack them as one."
                )

    def refreshed(self) -> Pipeline:
        """Return it with every transform as it is now. That is itself if none has changed."""
        for number, given in enumerate(self.given):
            if _snapshot_of(given.function) != given.snapshot:
                pipeline = replace(self, given=self.given[:number], **given.before)
                for later in self.given[number:]:
                    pipeline = replace(pipeline, naming=later.naming)
                    pipeline = pipeline.then(later.function, later.whole)
                return replace(pipeline, naming=self.naming)
        return self

    # Other pipelines that are made from it

    def untransformed(self) -> Pipeline:
        form = self.decoded_form
        return replace(self, stages=(), form=form, is_typed=False, given=(), last_given=None)

    def over(self, dataset: Any) -> Pipeline:
        """Return a bare pipeline on a dataset or a list that gives what this one does."""
        naming = self.naming and self.naming._replace(is_applied=True)
        return Pipeline(UserDataset(dataset, self.fields), self.framework, naming=naming)

    def named(self, naming: Naming) -> Pipeline:
        """Return it with samples that become dicts."""
        pipeline = replace(self, naming=naming)
        check_mosaic(pipeline)
        return pipeline

    def choose(self, indices: Array) -> Pipeline:
        relabelling = self.relabelling and self.relabelling.chosen(indices)
        return replace(self, rows=SharedArray(self.source_rows(indices)), relabelling=relabelling)

    def cached(self, max_bytes: int) -> Pipeline:
        """Return it with a cache of decoded images, which all its stored sources share."""
        sources = [stored for stored in self.stored_sources() if isinstance(stored, ImageSource)]
        if not sources:
            raise TypeError(
                "cache() keeps the images that a dataset decodes, so it needs an image dataset or "
                "a lazy view of one. If yours is a subclass with its own __getitem__ or __len__, "
                "move that code to a transform, or to a dataset that holds the cached one."
            )
        if self.decodes_on_device:
            raise ValueError("cache() keeps what the CPU decodes. Leave out decode='device'.")
        key_counts = [len(source) * keys_a_row(source.decoding) for source in sources]
        first_keys = list(accumulate(key_counts, initial=1))
        rows = "all" if self.rows is None else zlib.crc32(np.sort(self.rows.array).data)
        files = [source.container.identity for source in sources]
        contents = [source.cache_identity for source in sources]
        cache = ImageCache(max_bytes, sum(key_counts), identity_of([rows, *files, *contents]))
        cached = [
            source.with_cache(CachePart(cache, first_key, keys_a_row(source.decoding)))
            for source, first_key in zip(sources, first_keys)
        ]
        return replace(self, source=self.source.with_stored_sources(cached))

    # Its samples

    @property
    def takes_positions(self) -> bool:
        """Whether its indices are whole numbers. The user's dataset may take any kind of key."""
        return self.rows is not None or not isinstance(self.source, UserDataset)

    def checked(self, indices: Any) -> Array:
        """Return indices as int64 from 0, with negative ones counted from the end."""
        array, length = np.asarray(indices), len(self)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError(f"indices must be integers, not {str(list(indices)[:3])[1:-1]}")
        outside = (array < -length) | (array >= length)
        if outside.any():
            raise IndexError(
                f"index {array[outside][0]} is outside a dataset of {length:,} samples"
            )
        return array.astype(np.int64) + length * (array < 0)

    def source_rows(self, indices: Any) -> Any:
        return indices if self.rows is None else self.rows.array[indices]

    def name(self, index: Any) -> str:
        """Return the words for a sample in a message."""
        if isinstance(self.source, UserDataset):
            return f"sample {index}"
        return self.source.name(self.source_rows(index))

    def label_for_user(self, label: Any) -> Any:
        """Return a label as a Python number, if it was assigned as one."""
        as_python = self.relabelling is not None and self.relabelling.targets.as_python
        return label.item() if as_python and isinstance(label, np.generic) else label

    @cached_property
    def columns(self) -> dict[str, Any]:
        """Where its dataset keeps `.targets` and the like."""
        return UnpickledCache()

    @cached_property
    def kept(self) -> KeptBatches:
        return KeptBatches()

    # Its files

    def stored_rows(self, indices: Array) -> list[tuple[StoredSource, Array]]:
        """Return the sources in files that these samples are read from, each with its rows."""
        return self.source.stored_rows(self.source_rows(indices))

    def stored_sources(self) -> list[StoredSource]:
        return self.source.stored_sources()

    def prefetch(self, indices: Array) -> None:
        """Ask the disk for samples that will be wanted soon."""
        for stored, rows in self.stored_rows(indices):
            stored.prefetch(rows)

    def check_unchanged(self) -> None:
        """Raise if one of its files has been changed since it was opened."""
        for stored in self.stored_sources():
            stored.container.check_unchanged()
