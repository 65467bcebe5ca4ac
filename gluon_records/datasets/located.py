"""Many records, planned from their heads alone. The extension's threads read the rest."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import native
from ..base.clock import Clock
from ..base.types import Array
from ..images.plan import Values
from ..records.file import descriptor_budget
from ..records.reader import Payloads
from .labels import Headers
from .pipeline import Pipeline
from .rows import fused_run
from .sources import ImageSource

# The columns of gr_place, in native/src/place.h.
_FILE, _OFFSET, _LENGTH, _IMAGE_START, _SIZE = slice(0, 3), 3, 4, 5, slice(6, 8)


def can_locate(pipeline: Pipeline) -> bool:
    source = pipeline.source
    if not native.core or not isinstance(source, ImageSource) or pipeline.target:
        return False
    plain = source.decoding.flag >= 0 and not source.decoding.exif
    return plain and len(source.catalog.files) <= descriptor_budget()


class Located(NamedTuple):
    """`unusual` are the slots that have to be read and decoded in the general way."""

    places: Array
    files: list[Any]  # these keep the descriptors open
    labels: Array
    unusual: list[int]
    packed: Array
    tones: Array
    values: Values
    shape: tuple[int, ...]  # of one image

    @property
    def size(self) -> int:
        return int(self.places[:, _LENGTH].sum())

    def submit(self, crew: object, slots: slice, out: Array) -> object:
        run = self.values.run(self.packed[slots], self.tones[slots], out)
        return native.core.submit(crew, self.places[slots], run, self.files)


def _read_heads(source: ImageSource, rows: Array) -> tuple[Array, Array, list[Any]]:
    places, files = np.empty((len(rows), 8), np.int64), []
    heads, parts = (
        np.zeros((len(rows), source.head_size), np.uint8),
        [*source.catalog.by_file(rows)],
    )
    for file, index, slots, own_rows in parts:
        handle, places[slots, _FILE] = file.lend()
        places[slots, _OFFSET] = index.offsets[own_rows]
        files.append(handle)
    native.core.locate(places, heads)
    for file, *_ in parts:
        file.check_unchanged()
    return places, heads, files


def _plan(
    pipeline: Pipeline, rows: Array, streams: Array, places: Array, heads: Array, files: list[Any]
) -> Located | None:
    source, sizes = pipeline.source, places[:, _SIZE]
    pixels, decoding = sizes[:, 0] * sizes[:, 1], source.decoding
    usual = (pixels > 0) & (pixels <= decoding.max_pixels)
    if source.label == "stored":
        usual &= places[:, _IMAGE_START] <= heads.shape[1]
    starts = np.arange(0, heads.size, heads.shape[1])
    headers = Headers(Payloads(heads.ravel(), starts, places[:, _LENGTH] * usual, {}))
    labels = headers.labels(source.label)
    if not usual.any() or labels.dtype == object:
        return None
    sizes = np.where(usual[:, None], sizes, sizes[usual.argmax()])
    run = fused_run(pipeline.steps, source.keys[rows], sizes, streams)
    if not run or run.length < len(pipeline.steps) or (run.plan.size != run.plan.size[0]).any():
        return None
    plan, values = run.plan, run.values(decoding.channels)
    unusual = [*headers.problems, *np.flatnonzero(~plan.bilinear).tolist()]
    packed = plan.packed(reduced=decoding.method == "scaled")
    shape = values.shape(plan.size[0], decoding.channels)
    return Located(places, files, labels, unusual, packed, plan.tones, values, shape)


def locate(pipeline: Pipeline, indices: Array, streams: Array, clock: Clock) -> Located | None:
    """None unless all steps fuse, into images and labels of one shape."""
    rows = pipeline.source_rows(indices)
    read = clock.timed("reading", _read_heads, pipeline.source, rows)
    return clock.timed("decoding", _plan, pipeline, rows, streams, *read)
