"""A summary of some tar shards, as the one dataset that they make."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..base.types import Array
from ..convert.work import progress
from ..sources.tar.files import TarFiles
from ..sources.tar.source import TarSource
from ..storage.interface import StoredFile, StoredFiles
from ..tars.index import index_beside
from .info import extremes, native_decoder, sample_images
from .shards import ShardSet

_CHUNK = 1 << 13
CLASS_FIELD = "cls"


def _chunks(count: int) -> Iterator[Array]:
    return (np.arange(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK))


def _field_counts(files: TarFiles) -> dict[str, int]:
    """Return how many samples have each field."""
    counts = dict.fromkeys(files.field_names, 0)
    for rows in _chunks(len(files)):
        for name in counts:
            counts[name] += int(np.count_nonzero(files.table.members(rows, name) >= 0))
    return counts


def _classes(source: TarSource) -> dict[str, Any]:
    counts: Counter[int] = Counter()
    unreadable = 0
    with progress("reading labels", len(source)) as bar:
        for rows in _chunks(len(source)):
            (labels,), errors = source.stored_values(rows, [CLASS_FIELD])
            counts.update(label for label in labels if label is not None)
            unreadable += len(errors)
            bar.update(len(rows))
    classes = [{"label": label, "name": None, "count": counts[label]} for label in sorted(counts)]
    balance = extremes(list(counts.values())) if counts else None
    return {"classes": classes or None, "balance": balance, "unreadable": unreadable}


def shard_info(shards: ShardSet) -> dict[str, Any]:
    """Plain data, fit for JSON. On a server, each label would be a request, so none is read."""
    source = shards.dataset()._pipeline.source
    assert isinstance(source, TarSource)
    files, storage, remarks = source.files, source.files.storage, list[str]()
    indexes = shards.indexes or map(index_beside, StoredFiles(storage))
    sample = sample_images(
        StoredFile(storage, 0), len(files), files.image, lambda row: files.place(row).key, remarks
    )
    reads_labels = CLASS_FIELD in files.field_names and not storage.is_remote
    return {
        "file": shards.name,
        "bytes": int(sum(storage.sizes)),
        "layout": "tar",
        "shards": len(shards.names),
        "indexed_shards": sum(index is not None for index in indexes),
        "shards_with_checksums": int(files.table.has_sums.sum()),
        "images": len(files),
        "fields": _field_counts(files),
        "sample": sample,
        **(_classes(source) if reads_labels else {"classes": None}),
        "native_decoder": native_decoder(),
        "remarks": remarks,
    }
