"""Stand-ins for what was inside a release's datasets: sources, pipelines and their stages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..datasets.dataset import Dataset
from ..engine.pipeline import Pipeline
from ..engine.stages import Stage
from ..fields.boxes import BoxesField
from ..fields.field import Field, Steps
from ..fields.images import ImageField, MaskField, SecondImageField
from ..images.encoded import Decoding
from ..records import catalog
from ..sources.concatenation import Concatenation, common_fields
from ..sources.folder import FolderSource
from ..sources.join import Join
from ..sources.rec.files import RecordImageFiles
from ..sources.rec.label_kinds import PLAIN_KINDS
from ..sources.rec.source import RecordBytes, RecordSource
from ..sources.seek_index import SeekIndex
from ..sources.source import Source
from ..sources.user_dataset import UserDataset
from ..sources.verification import VerificationSource
from ..transforms.alignment import KeepsSize
from ..transforms.program import STAY
from .hooks import StandIn, State, assembled


def reopen_catalog(
    recipe: tuple[Any, ...],
    fingerprints: list[tuple[int, int, int]],
    options: dict[str, Any] | None = None,
    digests: Sequence[int | None] = (),
) -> catalog.Catalog:
    return catalog.reopen(recipe, fingerprints, options or {}, digests)


def _image_source(kind: type[Any], state: State, files: Any, **others: Any) -> Any:
    decoding = Decoding(*state["decoding"])
    label = BoxesField() if state["label"] == "boxes" else Field()
    return assembled(
        kind,
        files=files,
        container=state["catalog"],
        fields=(ImageField(decoding), label),
        decoding=decoding,
        cached=state.get("cached"),
        _damage=state.get("_damage"),
        _seek_index=state.get("_seek_index") or SeekIndex(0, 0),
        **others,
    )


class PlainRecords(StandIn):
    def successor(self, state: State) -> RecordBytes:
        return RecordBytes(state["catalog"])


class ImageRecords(StandIn):
    def successor(self, state: State) -> RecordSource:
        files, numbering = RecordImageFiles(state["catalog"]), state.get("_separate")
        kind = PLAIN_KINDS[state["label"]]
        return _image_source(RecordSource, state, files, _kind=kind, _numbering=numbering)


class FolderImages(StandIn):
    def successor(self, state: State) -> FolderSource:
        files, names = state["catalog"], state.get("synsets")
        return _image_source(FolderSource, state, files, _classes=files.classes, _class_names=names)


class Faces(StandIn):
    def successor(self, state: State) -> VerificationSource:
        return _image_source(VerificationSource, state, state["catalog"])


class PairSource(StandIn):
    """A mask's fill was the pipeline's, so `OldPipeline` adds it."""

    def successor(self, state: State) -> Join:
        images, targets = state["images"], state["targets"]
        decoding = targets.decoding
        target = MaskField(decoding, None) if decoding.mask else SecondImageField(decoding)
        targets.fields = target, targets.fields[1]
        image_rows, target_rows = state["_rows"]
        return assembled(
            Join,
            images=images,
            targets=targets,
            fields=(images.fields[0], target),
            _image_rows=image_rows,
            _target_rows=target_rows,
            _keys=state["_keys"],
        )


class Parts(StandIn):
    def successor(self, state: State) -> Concatenation[Pipeline]:
        parts = state["pipelines"]
        return assembled(
            Concatenation,
            parts=parts,
            _firsts=state["_firsts"],
            fields=common_fields(parts),
            gives_items=not any(part.reads_images for part in parts),
        )


class InPlace(StandIn):
    def successor(self, state: State) -> KeepsSize:
        step = KeepsSize(len)  # the user's own may not have its attributes yet
        step.original, step.__name__ = state["_step"], state["__name__"]
        return step


class OldStage(NamedTuple):
    steps: Steps = ()
    target_steps: Steps = ()
    whole: bool = False

    def successor(self) -> Stage:
        twins = tuple(STAY if type(one) is type(STAY) else one for one in self.target_steps)
        is_followed = any(twin is not STAY for twin in twins)
        return Stage(self.steps, {1: twins} if is_followed else {}, self.whole)


def _fields_behind(dataset: Any, state: State) -> tuple[Field, ...]:
    """Those of a list or of a subclass of ours, which its pipeline used to describe."""
    if isinstance(dataset, Dataset):
        own = vars(dataset).get("_pipeline", vars(dataset).get("_listed"))
        if isinstance(own, Pipeline):
            return own.fields
    image = ImageField(Decoding(flag=-1 if state["keeps_depth"] else 1))
    if state["target"] is None:
        return (image, Field()) if state["keeps_depth"] else ()
    targets = {
        "mask": MaskField(image.decoding, None),
        "image": SecondImageField(image.decoding),
        "boxes": BoxesField(),
    }
    return image, targets[state["target"]]


class OldPipeline(StandIn):
    def successor(self, state: State) -> Pipeline:
        source = state["source"]
        if not isinstance(source, Source):
            source = UserDataset(source, _fields_behind(source, state))
        for field in source.fields:
            if isinstance(field, MaskField):
                field.fill = state.get("mask_fill", 0)
        pipeline = Pipeline(
            source,
            state["framework"],
            state["rows"],
            tuple(stage.successor() for stage in state["stages"]),
            form=state.get("form"),
            last_given=state.get("last_given"),
        )
        is_bare = not pipeline.stages and not isinstance(source, Concatenation)
        return pipeline.untransformed() if is_bare else pipeline
