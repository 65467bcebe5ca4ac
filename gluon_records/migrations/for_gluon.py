"""The migrations that need MXNet, which are those of `ImageRecordIter`.

An unpickled one keeps its records' order and its steps, so it gives the batches that it gave.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..base.frameworks import NUMPY
from ..base.rng import CounterRNG
from ..datasets.dataset import View
from ..gluon.iterators import ImageRecordIter
from ..gluon.record_iter.augmentations import Border
from ..gluon.record_iter.batches import Batches
from ..gluon.record_iter.files import Records
from ..gluon.record_iter.options import Options
from ..images.plan import RenderPlan
from ..loading.loader import DataLoader
from ..transforms.geometry import Resampling
from .hooks import StandIn, State, assembled, migrates, rename
from .importing import add_names
from .names import MOVED_OUT_OF_GLUON

add_names(MOVED_OUT_OF_GLUON)

_BILINEAR = 1


class AtLeast(Resampling):
    """Enlarges, in proportion, an image that is smaller than the crop that follows."""

    def __init__(self, size: tuple[int, int], interpolation: int) -> None:
        self._size = size
        super().__init__(interpolation, False)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        factor = np.maximum(1, (self._size / plan.size).max(axis=1, keepdims=True))
        size = np.maximum((plan.size * factor).astype(np.int64), self._size)
        return plan.resize(size, self._filter(plan.size, np.array(self._size), rng))


class BilinearAtLeast(StandIn):
    def successor(self, state: State) -> AtLeast:
        return AtLeast(state["_size"], _BILINEAR)


class WhiteBorder(StandIn):
    def successor(self, state: State) -> Border:
        return Border(state["_pad"], 255)


class OldOptions:
    """Its values were today's without `checksums`."""

    def __new__(cls, *values: Any) -> Any:
        names = [name for name in Options._fields if name != "checksums"]
        return Options(**dict(zip(names, values)))


def _records(dataset: Any) -> Records:
    pipeline = dataset._pipeline
    catalog = pipeline.source.container
    return assembled(Records, paths=dataset.filename, catalog=catalog, _pipeline=pipeline)


@migrates(Batches)
def _batches(batches: Batches, state: State) -> None:
    if not isinstance(state["_dataset"], Records):
        state["_dataset"] = _records(state["_dataset"])


def _batches_of(state: State) -> Batches:
    """For an iterator that had a Gluon loader in the place of `Batches`."""
    old, dataset = state.pop("_loader"), state.pop("_dataset")
    order, pipeline = old._order, replace(old._route.pipeline, framework=NUMPY)
    loader = DataLoader(
        View(pipeline),
        order.batch_size,
        order.shuffle,
        last_batch="pad",
        num_workers=old._workers,
        seed=order.seed,
        shard=(order.rank, order.ranks),
    )
    loader.epoch = old._progress.next_epoch
    shape, width = state["provide_data"][0].shape[1:], state.pop("_label_width")
    return assembled(
        Batches,
        name=str(dataset.filename),
        steps=pipeline.steps,
        _options=Options(dataset.filename, shape, order.batch_size, label_width=width),
        _dataset=_records(dataset),
        _loader=loader,
        _epoch=loader.epoch - 1,
        _seed=order.seed,
        _has_table=True,
        _mean=None,
        _listed=None,
        _sampler=None,
    )


@migrates(ImageRecordIter)
def _iterator(iterator: ImageRecordIter, state: State) -> None:
    rename(state, batch_size="_batch_size")
    if "_label_width" in state and "_unclaimed" not in state:
        state.update(_batches=_batches_of(state), _epoch=None, _batch=None, _unclaimed=False)
