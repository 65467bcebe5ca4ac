"""Turning a finished batch into what the user gets. Only the consuming thread delivers one."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, Callable

import numpy as np

from ..base.frameworks import NUMPY, Destination, Framework, Undelivered, map_leaves
from ..base.types import Allocator
from ..engine.batch import Batch
from ..engine.route import Route
from ..images.renderer import Undecoded
from .marks import marked, marked_result, marks_of


def deliver(route: Route, batch: Batch, destination: Destination | None = None) -> Any:
    """Return the batch with the framework's arrays, at its destination, and with its marks."""
    value, task = batch.value, batch.task
    may_have_objects = bool(route.pipeline.followers or route.ragged)
    if batch.is_transformed:
        value = map_leaves(destination.move, value) if destination else value
    elif destination or route.framework is not NUMPY or may_have_objects:
        value = converted(route, destination.move if destination else None, value)
    return with_marks(route, batch, value, has_filler=task.epoch_has_filler or task.pad > 0)


def with_marks(route: Route, batch: Batch, value: Any, *, has_filler: bool) -> Any:
    """Return the batch's `value` with its marks. With filler, it is an error if it takes none."""
    indices, pad = batch.indices, batch.task.pad
    if batch.is_transformed:
        return marked_result(value, indices, pad, batch.sizes, has_filler=has_filler)
    value = marked(value, indices, pad, has_filler=has_filler, is_ours=route.batchify is None)
    if batch.sizes is not None and marks_of(value):
        value.sizes = batch.sizes
    return value


def pinned(route: Route, pin: Callable[[Any], Any], batch: Batch) -> Batch:
    """Return the batch with its arrays in pinned memory."""
    value = batch.value
    batch.value = map_leaves(pin, value) if batch.is_transformed else converted(route, pin, value)
    return batch


def converted(route: Route, move: Callable[[Any], Any] | None, value: Any) -> Any:
    """Return collated samples with the framework's arrays, each passed through `move`."""
    if not route.batchify:
        value = map_leaves(partial(_wrapped, route.framework), value)
    return map_leaves(move, value) if move else value


def _wrapped(framework: Framework, leaf: Any) -> Any:
    if isinstance(leaf, Undelivered):
        return leaf.delivered(framework)
    is_numeric = isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biuf"
    return framework.wrap(leaf) if is_numeric else leaf


def decoded_at(route: Route, destination: Destination, batch: Batch, empty: Allocator) -> Batch:
    """Return the batch once a device has decoded it. If that fails, our decoder says why."""
    if route.batchify or not batch.is_for_device:
        warnings.warn(
            "decode='device' needs built-in steps that fuse into one pass of a crop, Gluon's "
            "colour changes and ToTensor, and no Mosaic, collate_fn, mix or ragged. This loader "
            "decodes on the CPU, and copies its batches to the device.",
            stacklevel=5,
        )
        return batch
    place = route.pipeline.naming.image_key if route.pipeline.naming else 0
    if not isinstance(batch.value[place], Undecoded):
        return batch
    images = destination.decode(batch.value[place])
    if images is None:
        return route._replace(leaves_jpegs=False).load(batch.task, empty)
    batch.value[place] = images
    return batch
