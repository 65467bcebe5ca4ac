"""The user's own dataset, or a list of samples, as a source."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..base.types import Array
from ..fields.field import Field
from .source import Reading, Sizes, Source, StoredValues, lacking


class Items:
    """A column of whole samples, each of which is fetched when it is asked for."""

    def __init__(self, dataset: Any, rows: Array) -> None:
        self._dataset, self._rows = dataset, rows

    def __getitem__(self, slot: int) -> Any:
        return self._dataset[self._rows.item(slot)]


class UserDataset(Source):
    """Anything with `__len__` and `__getitem__`.

    It has `fields` if it is a subclass of one of our datasets, or holds the samples of one.
    """

    gives_items = True
    is_builtin = False

    def __init__(self, dataset: Any, fields: tuple[Field, ...] = ()) -> None:
        self.dataset, self.fields = dataset, fields

    def __len__(self) -> int:
        return len(self.dataset)

    def read(self, rows: Array, reading: Reading) -> list[Any]:
        return [Items(self.dataset, rows)]

    def _attribute(self, name: str) -> Any:
        if not hasattr(self.dataset, name):
            raise lacking(name)
        return getattr(self.dataset, name)

    @property
    def keys(self) -> Array:
        return self._attribute("keys")

    @property
    def labels(self) -> Array:
        return self._attribute("labels")

    def _inner(self, attribute: str) -> tuple[Source, Any]:
        """Return the source of the subclass of ours that it stands for, and the rows of that.

        The subclass may have its own use for the attribute, so it is not asked.
        """
        pipeline = getattr(self.dataset, "_pipeline", None)
        if pipeline is None or len(pipeline) != len(self):
            raise lacking(attribute)
        return pipeline.source, pipeline.source_rows

    def stored_field_names(self) -> list[str]:
        source, _ = self._inner("fields")
        return source.stored_field_names()

    def stored_values(self, rows: Array, names: Sequence[str]) -> StoredValues:
        source, source_rows = self._inner("fields")
        return source.stored_values(source_rows(rows), names)

    def image_sizes(self, rows: Array) -> Sizes:
        source, source_rows = self._inner("sizes")
        return source.image_sizes(source_rows(rows))

    def class_numbers(self) -> Any:
        return self._attribute("targets")

    def class_names(self) -> list[str] | None:
        return getattr(self.dataset, "classes", None)

    def category_ids(self) -> list[Any] | None:
        if hasattr(type(self.dataset), "category_ids"):  # whose error says why there are none
            return self.dataset.category_ids
        return getattr(self.dataset, "category_ids", None)
