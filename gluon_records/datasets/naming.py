"""Checking the arguments of `as_dict`."""

from __future__ import annotations

from collections.abc import Mapping

from ..engine.dicts import IMAGE, LABEL, Naming
from ..engine.pipeline import Pipeline
from ..fields.value_kinds import ValueKind
from .stored_columns import kind_of_field, no_such_field

_EXAMPLE = 'as_dict(pixel_values="image", labels="label", text="caption")'


def naming_for(
    pipeline: Pipeline, given: Mapping[str, str], seen: Mapping[str, ValueKind]
) -> Naming:
    """Return the naming that gives each of those keys the image, the label or a stored field.

    `seen` has the kinds of the fields that have been read for all its samples.
    """
    if pipeline.naming and not pipeline.names_last:
        raise ValueError(
            "These samples are dicts already, which your code has had or which are kept in "
            "memory. Call as_dict once, with all the keys."
        )
    if not pipeline.fields:
        raise TypeError("as_dict needs a dataset of images, such as an ImageRecordDataset.")
    names = {key: _meaning(pipeline, key, name) for key, name in given.items()}
    meanings = list(names.values())
    if IMAGE not in meanings:
        raise ValueError(
            f"as_dict needs a key for the image, as in {_EXAMPLE}. For a field alone, use "
            "dataset.column(name)."
        )
    for name in (IMAGE, LABEL):
        if meanings.count(name) > 1:
            raise ValueError(
                f"as_dict has two keys for the {name}. Keep one, and add the other in the "
                "DataLoader's batch_transform."
            )
    stored = {key: name for key, name in names.items() if name not in (IMAGE, LABEL)}
    kinds = {key: seen.get(name) or kind_of_field(pipeline, name) for key, name in stored.items()}
    return Naming(names, kinds)


def _meaning(pipeline: Pipeline, key: str, name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"as_dict takes names, as in {_EXAMPLE}, not {key}={name!r:.80}")
    if name in (IMAGE, LABEL):
        return name
    if pipeline.reads_images and pipeline.source.has_stored_field(name):
        return name
    if name in ("target", *(field.name for field in pipeline.followers.values())):
        return LABEL
    if not pipeline.reads_images:
        raise ValueError(
            f"as_dict cannot tell which {name!r} belongs to a sample that is kept in memory, or "
            "that your own __getitem__ or __len__ has chosen. Call it before lazy=False, or move "
            "that code to dataset.transform(function) and dataset.sample(positions)."
        )
    advice = f" The image is called {IMAGE!r}, and its label {LABEL!r}."
    raise no_such_field(name, pipeline.source.stored_field_names(), advice)
