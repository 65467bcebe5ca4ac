"""The tar shards that a command was asked about."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from ..base.messages import counted
from ..base.shell import quoted
from ..datasets.tar_dataset import ImageTarDataset
from ..errors import InputError
from ..storage import open_file
from ..storage.urls import checked_access, is_url, locate
from ..tars.opening import index_paths
from ..tars.patterns import expand_shards, names_shards
from .subject import Subject


class ShardSet(NamedTuple):
    """Shards that are opened together.

    Attributes:
        names: For printing: each path as it was typed, or each URL without its secrets.
        locations: What opens each.
        indexes: Each one's index, or None if they lie beside them.
        image: The ending of the member that is a sample's image, if the user has named one.
    """

    names: list[str]
    locations: list[str]
    indexes: list[str] | None
    image: str | None

    @property
    def name(self) -> str:
        first, *others = self.names
        return f"{first} and {counted(len(others), 'other shard')}" if others else first

    def command(self, verb: str) -> str:
        """Return the command for the first shard, with dots for any others."""
        return f"gluon-records {verb} {quoted(self.names[0])}{' ...' * (len(self.names) > 1)}"

    def subjects(self) -> list[Subject]:
        """Open each by itself."""
        each = zip_longest(self.names, map(open_file, self.locations), self.indexes or ())
        return [Subject(*one, is_verification_set=False, is_shard=True) for one in each]

    def dataset(self, **options: Any) -> ImageTarDataset:
        return ImageTarDataset(
            self.locations, None, image=self.image, index=self.indexes, **options
        )


def shards_among(
    files: Sequence[str], indexes: Sequence[str] | None, image: str | None
) -> ShardSet | None:
    """Return the shards that those paths, URLs or patterns name, or None if they are no tars."""
    are_shards = list(map(names_shards, files))
    if not any(are_shards):
        if image is not None:
            raise InputError("--image is for .tar shards, whose samples may have several images.")
        return None
    if not all(are_shards):
        raise InputError("Give .tar shards and other files in two separate commands.")
    access, paths = checked_access(None, None, None), expand_shards(files)
    locations = [locate(path, access) for path in paths]
    names = [str(found) if is_url(path) else path for path, found in zip(paths, locations)]
    found_indexes = index_paths(locations, indexes, access) if indexes else None
    return ShardSet(names, locations, found_indexes, image and image.removeprefix(".").lower())
