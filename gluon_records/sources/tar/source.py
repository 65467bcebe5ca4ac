"""Samples of tar shards: an image, the member that is its label, and the others as fields."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base.caching import cached_property
from ...base.types import Array
from ...errors import InputError
from ...fields.field import Field
from ...fields.images import ImageField
from ...fields.value_kinds import ValueKind, kind_of
from ...tars.members import MemberError, decode_member, is_decoded, is_integer, is_text
from ..cached_images import CachePart
from ..image_files import Heads
from ..images import ImageSource
from ..source import StoredValues
from ..stored_images import StoredImages
from .files import Errors, TarFiles
from .value_labels import ValueLabel, in_chunks, kind_of_labels, objects

_NO_LABEL = -1  # as `pack` stores it; 0 would pass for a class
_MEND = "Mend the shard, or let the DataLoader replace the sample with on_error='skip'."


class TarSource(ImageSource):
    """Samples of (image, label). `label` is a field, or None for labels that are all -1."""

    kind = "the ImageTarDataset"
    container: TarFiles
    files: TarFiles

    def __init__(self, files: TarFiles, image: ImageField, label: str | None) -> None:
        self._label = label
        self._has_numbers = label is None or is_integer(label)
        if label is not None:
            _check_label(files, label)
        self._label_kind = _label_kind(files, label)
        super().__init__(
            files, image, Field() if self._has_numbers else ValueLabel(self._label_kind)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "labels"}

    def with_cache(self, part: CachePart) -> ImageSource:
        source = super().with_cache(part)
        source.files = source.container = self.files.with_tails()
        return source

    # Fields

    def stored_field_names(self) -> list[str]:
        return list(self.files.field_names)

    def stored_values(self, rows: Array, names: Sequence[str]) -> StoredValues:
        return _values(self.files, rows, names, None)

    def _values_of(
        self, rows: Array, heads: Heads, images: StoredImages, names: Sequence[str]
    ) -> StoredValues:
        return _values(_files_of(images), rows, names, heads.tails)

    # Labels

    def _labels_of(self, rows: Array, heads: Heads, images: StoredImages) -> Array:
        labels, errors = self._read_labels(_files_of(images), rows, heads.tails)
        for slot, error in errors.items():
            images.reject(slot, error)
        return labels

    def _read_labels(
        self, files: TarFiles, rows: Array, tails: list[bytes] | None
    ) -> tuple[Array, Errors]:
        if self._label is None:
            return np.full(len(rows), _NO_LABEL, np.int64), {}
        values, errors = _column(files, rows, self._label, tails)
        if None in values:
            for slot in np.flatnonzero(files.table.members(rows, self._label) < 0).tolist():
                errors[slot] = files.place(rows[slot]).error(f"has no .{self._label}", _MEND)
        if self._label_kind.is_numeric:
            zero = self._label_kind.collated([0]).item()
            for slot in errors:
                values[slot] = zero
        if self._has_numbers:
            return np.array(values, np.int64), errors
        if self._label_kind.is_numeric:
            values = self._in_one_type(rows, values)
        return objects(values), errors

    def _in_one_type(self, rows: Array, values: list[Any]) -> list[Any]:
        """Return labels from JSON as numbers of the type that was found on opening."""
        kind = self._label_kind
        for row, value in zip(rows.tolist(), values):
            if kind.joined(kind_of([value])) is not kind:
                raise ValueError(
                    f"{self.name(row)} has the label {value!r:.80}, but those that were read on "
                    f"opening are {kind.value}. Open the shards with label=None, and call "
                    f"column({self._label!r}) and then as_dict."
                )
        numbers: list[Any] = kind.collated(values).tolist()
        return numbers

    @cached_property
    def labels(self) -> Array:
        labels = np.empty(len(self), np.int64 if self._has_numbers else object)
        for rows in in_chunks(len(self)):
            labels[rows], errors = self._read_labels(self.files, rows, None)
            if errors:
                raise errors[min(errors)]
        labels.flags.writeable = False
        return labels

    def class_numbers(self) -> Array:
        if not self._has_numbers:
            raise AttributeError(
                f"this dataset has no .targets, because a .{self._label} is no class number. "
                "See .labels."
            )
        return self.labels


def _files_of(images: StoredImages) -> TarFiles:
    """Return the view that has read those samples, if their storage is slow."""
    assert isinstance(images.container, TarFiles)
    return images.container


def _values(
    files: TarFiles, rows: Array, names: Sequence[str], tails: list[bytes] | None
) -> StoredValues:
    values = StoredValues([], {})
    for name in names:
        column, errors = _column(files, rows, name, tails)
        values.columns.append(column)
        values.errors.update(errors)
    return values


def _column(
    files: TarFiles, rows: Array, field: str, tails: list[bytes] | None
) -> tuple[list[Any], Errors]:
    """Return one field's values, with None for a sample that lacks it or is bad."""
    members, errors = files.member_bytes(rows, field, tails)
    values: list[Any] = []
    for slot, data in enumerate(members):
        try:
            values.append(None if data is None else decode_member(field, data))
        except MemberError as error:
            values.append(None)
            errors[slot] = files.place(rows[slot]).error(str(error), _MEND)
    return values, errors


def _label_kind(files: TarFiles, label: str | None) -> ValueKind:
    """Return what the labels are. Only JSON has to be read for that."""
    if label is None or is_integer(label):
        return ValueKind.INT
    if is_text(label):
        return ValueKind.OTHER

    def good_labels(rows: Array) -> list[Any]:
        values, errors = _column(files, rows, label, None)
        has_label = (files.table.members(rows, label) >= 0).tolist()
        return [one for slot, one in enumerate(values) if has_label[slot] and slot not in errors]

    return kind_of_labels(good_labels, len(files), is_remote=files.storage.is_remote)


def _check_label(files: TarFiles, label: str) -> None:
    for number, fields in files.table.other_fields.items():
        if label not in fields:
            choices = "".join(f"label={field!r} or " for field in fields if is_decoded(field))
            others = ", ".join(f".{field}" for field in fields) or "nothing"
            raise InputError(
                f"{files.storage.names[number]} has no .{label} for a label. Beside its images it "
                f"has {others}. Open it with {choices}label=None."
            )
    if not is_decoded(label):
        raise InputError(
            f"a .{label} is not decoded, so it cannot be the label, as a .cls, a .txt or a .json "
            f"can. Open the shards with label=None, and get its bytes with as_dict(data={label!r})."
        )
