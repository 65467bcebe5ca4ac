"""What the engine and the datasets ask of a source."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..base.types import Array
from ..fields.field import Field


class Reading(NamedTuple):
    """How the caller is going to use the rows that it asks for.

    Attributes:
        most_held: The bytes that may be kept in memory for them, before `TooMuchToHold` is raised.
        is_ahead: Whether their images will be decoded later, so that the disk can start on them.
    """

    most_held: float = math.inf
    is_ahead: bool = False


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
