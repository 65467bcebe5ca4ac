"""Sources that hold their images and fields themselves, and are read one part after another."""

from __future__ import annotations

import tempfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from pathlib import Path

from ...errors import InputError
from ...records.fields import decode_fields, encode_fields
from ..work import progress
from .entries import Entry
from .finder import Finder


class Container(Finder):
    """A part is a row group or a shard. An entry's key counts the rows of all parts from 0.

    An entry's name only says where it lies, and `loaded` gives it its image and its fields.
    """

    def __init__(self, root: Path, part_sizes: Sequence[int], scratch: Path) -> None:
        super().__init__(root)
        self._starts = [0, *accumulate(part_sizes)]
        self._scratch = scratch

    def _load_part(self, part: int, entries: dict[int, Entry]) -> Iterator[Entry]:
        """Yield each entry with its content, or with a problem. They are given by rising row."""
        raise NotImplementedError

    def find(self, name: str) -> str:
        return name

    def origin(self, name: str) -> str:
        return name

    def loaded(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        """Yield these entries, in their order, with their contents."""
        in_order = sorted(entries, key=lambda entry: entry.key)
        if all(one is other for one, other in zip(entries, in_order)):
            return self._in_order(entries)
        return self._through_a_file(entries, in_order)

    def _in_order(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        def part_of(entry: Entry) -> int:
            return bisect_right(self._starts, int(entry.key)) - 1

        for part, own in groupby(entries, part_of):
            yield from self._load_part(part, {int(e.key) - self._starts[part]: e for e in own})

    def _through_a_file(self, entries: Sequence[Entry], in_order: list[Entry]) -> Iterator[Entry]:
        """Any other order would read a whole part for each image, so they are copied first."""
        places: dict[int | str, tuple[Entry, int, int, int]] = {}
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            with progress("copying", len(entries)) as bar:
                for entry in self._in_order(in_order):
                    image = entry.content.image if entry.content else b""
                    fields = encode_fields(entry.fields) if entry.fields else b""
                    content = entry.content and entry.content._replace(image=b"")
                    bare = entry._replace(content=content, fields=None)
                    places[entry.key] = bare, file.tell(), len(image), len(fields)
                    try:
                        file.write(image + fields)
                    except OSError as error:
                        raise self._no_room(error) from None
                    bar.update()
            for wanted in entries:
                entry, offset, image_size, fields_size = places.pop(wanted.key)
                file.seek(offset)
                image, fields = file.read(image_size), file.read(fields_size)
                yield entry._replace(
                    content=entry.content and entry.content._replace(image=image),
                    fields=decode_fields(fields) if fields else None,
                )

    def _no_room(self, error: OSError) -> InputError:
        return InputError(
            f"--shuffle could not copy the images to an unnamed file in {self._scratch}: "
            f"{error.strerror}. Make room for them twice, or leave the shuffling to the loader."
        )
