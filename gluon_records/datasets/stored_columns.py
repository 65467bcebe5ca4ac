"""Reading a stored field, or the images' sizes, for all of a dataset's samples."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..base.types import Array
from ..engine.pipeline import Pipeline
from ..fields.value_kinds import FIRST_LOOK, REMOTE_LOOK, ValueKind, kind_of_parts
from ..records.annotation import FIELD_NAME as ANNOTATION
from ..records.checks import spread

_AT_ONCE = 1 << 12


def no_such_field(name: Any, names: list[str], advice: str = "") -> ValueError:
    if name == ANNOTATION and name not in names:
        return ValueError(
            f"{name!r} cannot be read as a field. Open the file with label='objects', which makes "
            "them each sample's label."
        )
    if not names:
        return ValueError(
            f"This dataset has no field {name!r}, nor any other. gluon-records pack --fields and "
            f"RecordWriter store values such as captions with the images.{advice}"
        )
    listed = ", ".join(map(repr, names))
    return ValueError(f"This dataset has no field {name!r}. It has {listed}.{advice}")


def _chunks(pipeline: Pipeline) -> Iterator[tuple[Array, Array]]:
    """Yield indices and their rows, in the order of the files, in which a disk reads best."""
    rows = pipeline.source_rows(np.arange(len(pipeline)))
    indices = np.argsort(rows, kind="stable")
    for start in range(0, len(indices), _AT_ONCE):
        chunk = indices[start : start + _AT_ONCE]
        yield chunk, rows[chunk]


def all_sizes(pipeline: Pipeline) -> Array:
    """Return each image's (width, height). A bad one has that of a good one, and fails if read."""
    sizes, is_bad = np.empty((len(pipeline), 2), np.int64), np.zeros(len(pipeline), bool)
    first_error = None
    for indices, rows in _chunks(pipeline):
        sizes[indices], errors = pipeline.source.image_sizes(rows)
        is_bad[indices[list(errors)]] = True
        first_error = first_error or next(iter(errors.values()), None)
    if first_error:
        if is_bad.all():
            raise first_error
        sizes[is_bad] = sizes[is_bad.argmin()]
    return sizes


def all_values(pipeline: Pipeline, name: str) -> list[Any]:
    """Return one field of every sample, or raise the error of a sample that is bad."""
    values: list[Any] = [None] * len(pipeline)
    for indices, rows in _chunks(pipeline):
        (column,), errors = pipeline.source.stored_values(rows, [name])
        if errors:
            raise errors[min(errors)]
        for index, value in zip(indices.tolist(), column):
            values[index] = value
    return values


def kind_of_field(pipeline: Pipeline, name: str) -> ValueKind:
    """Return what a field's values are. A few show that they are not all numbers.

    That they are takes a look at all, which is left out for files on a server.
    """
    looks = filter(len, _looks(pipeline))
    return kind_of_parts(_good_values(pipeline, rows, name) for rows in looks) or ValueKind.MIXED


def _looks(pipeline: Pipeline) -> Iterator[Array]:
    is_remote = any(stored.container.storage.is_remote for stored in pipeline.stored_sources())
    yield pipeline.source_rows(spread(len(pipeline), REMOTE_LOOK if is_remote else FIRST_LOOK))
    if not is_remote:
        yield from (rows for _, rows in _chunks(pipeline))


def _good_values(pipeline: Pipeline, rows: Array, name: str) -> list[Any]:
    (column,), errors = pipeline.source.stored_values(rows, [name])
    return [value for slot, value in enumerate(column) if slot not in errors]
