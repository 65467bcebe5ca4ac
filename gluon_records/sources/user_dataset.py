"""The user's own dataset, or a list of samples, as a source."""

from __future__ import annotations

from typing import Any

from ..base.types import Array
from ..fields.field import Field
from .source import Reading, Source, lacking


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

    def class_numbers(self) -> Any:
        return self._attribute("targets")

    def class_names(self) -> list[str] | None:
        return getattr(self.dataset, "classes", None)

    def category_ids(self) -> list[Any] | None:
        if hasattr(type(self.dataset), "category_ids"):  # whose error says why there are none
            return self.dataset.category_ids
        return getattr(self.dataset, "category_ids", None)
