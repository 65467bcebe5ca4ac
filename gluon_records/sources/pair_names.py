"""Refusing targets whose file names show that they belong to other images."""

from __future__ import annotations

import numpy as np

from ..base.types import Array
from ..errors import RecordError
from ..records.catalog import Catalog
from ..records.stems import stems, stripped, without_suffix


def _packed_alike(images: Catalog, targets: Catalog) -> bool:
    """Whether the digests of their names say so, which saves reading the names."""
    if not np.array_equal(images.keys, targets.keys):
        return False
    digests = images.name_digests()
    return digests is not None and digests == targets.name_digests()


def _first_stray(images: list[str], targets: list[str]) -> tuple[int, int] | None:
    """The first pair whose target has another image's name, and that image."""
    owners = {name: pair for pair, name in enumerate(images) if name}
    for pair, (image, target) in enumerate(zip(images, targets)):
        if target != image and target in owners:
            return pair, owners[target]
    return None


def _stray(images: list[str], targets: list[str]) -> tuple[int, int] | None:
    cores = stripped(images), stripped(targets)
    if cores[0] == cores[1]:
        return None
    # The renamed file itself may lack the prefix or the suffix that all others on its side have.
    return (
        _first_stray(*cores)
        or _first_stray(without_suffix(images), without_suffix(targets))
        or _first_stray(images, targets)
    )


def check_names(images: Catalog, image_rows: Array, targets: Catalog, target_rows: Array) -> None:
    """Pair i has the rows `image_rows[i]` and `target_rows[i]`."""
    if _packed_alike(images, targets):
        return
    image_paths, image_problem = images.claimed_paths(image_rows), images.names_problem()
    if not image_paths and not image_problem:
        return
    target_paths, target_problem = targets.claimed_paths(target_rows), targets.names_problem()
    if (target_paths or target_problem) and (problem := image_problem or target_problem):
        raise RecordError(
            f"{problem}, so nothing shows that the targets belong to these images.\n"
            "Copy both sides again, or say which keys belong together with pairs=. If another tool "
            "has rewritten the records on purpose, delete that file.",
            (images if image_problem else targets).files[0].path,
        )
    if not image_paths or not target_paths:
        return
    if not (stray := _stray(stems(image_paths), stems(target_paths))):
        return
    pair, owner = stray
    sides = (images, image_rows[[pair, owner]]), (targets, target_rows[[pair]])
    if not all(catalog.source_paths(rows) for catalog, rows in sides):
        return  # a closer look shows that a .lst is not its file's
    place = targets.place(target_rows[pair])
    raise RecordError(
        f"{place} would be the target of {image_paths[pair]!r}, but by its name it belongs to "
        f"{image_paths[owner]!r}. The two files were not packed together.\n"
        "Pack both in one run, with --targets, or say which keys belong together with pairs=.",
        *place,
    )
