"""What the engine and the datasets ask of a source."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..base.types import Array
from ..errors import BadRecordError
from ..fields.field import Field


class Reading(NamedTuple):
    """How the caller is going to use the rows that it asks for.

    Attributes:
        most_held: The bytes that may be kept in memory for them, before `TooMuchToHold` is raised.
        is_ahead: Whether their images will be decoded later, so that the disk can start on them.
        stored_fields: The stored fields that are wanted too, as one more column each.
    """

    most_held: float = math.inf
    is_ahead: bool = False
    stored_fields: tuple[str, ...] = ()


class StoredValues(NamedTuple):
    """Some stored fields of some samples.

    Attributes:
        columns: For each field, a list with a value for each slot. A value is what JSON holds, and
            is None if the sample lacks the field or is bad.
        errors: The samples whose fields could not be read, by slot.
    """

    columns: list[list[Any]]
    errors: dict[int, BadRecordError]


class Sizes(NamedTuple):
    """Each image's (width, height) as the steps see it, and the bad samples by slot.

    The size of a bad one means nothing.
    """

    sizes: Array
    errors: dict[int, BadRecordError]


class Source:
    """Numbered samples, before any step. Threads and processes share one, so it never changes.

    A subclass sets `fields`, and defines `__len__` and `read`. The rest is optional.
    """

    fields: tuple[Field, ...] = ()
    gives_items = False  # whether `read` returns one column of whole samples, of any type
    is_builtin = True  # whether reading it runs none of the user's code

    def __len__(self) -> int:
        raise NotImplementedError

    def read(self, rows: Array, reading: Reading) -> list[Any]:
        """Return a column for each field. That of an image is an `ImageColumn`, not yet decoded."""
        raise NotImplementedError

    def name(self, row: int) -> str:
        """Return the words for a sample in a message."""
        return f"sample {row}"

    # What is known of all samples without decoding one

    @property
    def keys(self) -> Array:
        """Each sample's key in its file."""
        raise lacking("keys")

    @property
    def labels(self) -> Array:
        """Each sample's label."""
        raise lacking("labels")

    def stored_field_names(self) -> list[str]:
        """Return the names of the values that samples have besides `fields`, such as captions."""
        return []

    def has_stored_field(self, name: str) -> bool:
        return name in self.stored_field_names()

    def stored_values(self, rows: Array, names: Sequence[str]) -> StoredValues:
        """Return those fields of those rows, without reading their images."""
        return StoredValues([[None] * len(rows) for _ in names], {})

    def image_sizes(self, rows: Array) -> Sizes:
        """Return the sizes of those rows' images, from their headers."""
        raise lacking("sizes")

    def class_numbers(self) -> Any:
        """Return each sample's class."""
        raise lacking("targets")

    def class_names(self) -> list[str] | None:
        return None

    def category_ids(self) -> list[Any] | None:
        """Return the id that each of `class_names` had in the annotations, if they had ids."""
        return None

    def paths(self, rows: Array) -> list[str | None] | None:
        """Return the file that each row came from, or None if that is not known."""
        return None

    def has_detection_labels(self) -> bool:
        """Whether labels that were not read as boxes look like them."""
        return False

    # The files behind it

    def stored_rows(self, rows: Array) -> list[tuple[Any, Array]]:
        """Return each `StoredSource` that these rows are read from, with its own rows for them."""
        return []

    def stored_sources(self) -> list[Any]:
        """Return every `StoredSource` that it reads from."""
        return []

    @property
    def fingerprints(self) -> list[Any]:
        """What a loader's state has to match, besides the number of samples."""
        return []

    def with_stored_sources(self, sources: list[Any]) -> Source:
        """Return a copy that reads from these, in the place of `stored_sources`."""
        raise NotImplementedError


def lacking(attribute: str) -> AttributeError:
    return AttributeError(f"this view has no .{attribute}; take them from the dataset it came from")
