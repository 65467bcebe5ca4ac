"""Our DataLoader as Gluon's, and whole batches for the stock one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Callable

from ..base.docstrings import adapted
from ..datasets import dataset as _dataset
from ..engine.route import Route
from ..loading import loader, stock
from ..loading.order import choose_order
from .batchify import with_own_collation
from .framework import _FRAMEWORK
from .importing import mx


# Gluon's Estimator accepts only a subclass of the stock loader.
class DataLoader(loader.DataLoader, mx.gluon.data.DataLoader):  # type: ignore[misc]
    __doc__ = adapted(
        loader.DataLoader, "Batches hold NDArrays on cpu(0), which use the decoded memory itself."
    )

    _framework = _FRAMEWORK

    def _adapted(self, route: Route) -> Route:
        return with_own_collation(route)

    def refresh(self) -> None:
        """Start on the next epoch's batches now."""
        self.clean()
        if self._workers:
            self._end_stale_workers()
            self._look_ahead(self._progress.next_epoch, self._prefetch)

    def clean(self) -> None:
        """Drop the batches that were made ahead of their epoch."""
        self._ahead = None

    def __del__(self) -> None:
        """The stock loader's would look for a pool of its own kind."""


def batched(
    dataset: Any,
    batch_size: int | None = None,
    shuffle: bool = False,
    sampler: Iterable[Any] | None = None,
    last_batch: str | None = None,
    batch_sampler: Iterable[Sequence[Any]] | None = None,
    batchify_fn: Callable[[list[Any]], Any] | None = None,
    *,
    seed: int | None = None,
) -> dict[str, Any]:
    """Return the arguments that make the stock loader's workers decode whole batches.

    `mx.gluon.data.DataLoader(**batched(train, 64, shuffle=True), num_workers=2)` gives the batches
    that our loader would for that seed.

    Args:
        dataset: One of ours, or any object with `__len__` and `__getitem__`.
        batch_size: The number of samples in a batch.
        shuffle: Take the samples in a new random order in each epoch.
        sampler: An iterable of dataset positions, which decides the order in place of `shuffle`.
        last_batch: What becomes of a short last batch. "keep", the default, delivers it, "discard"
            drops it, "rollover" moves it to the next epoch, and "pad" fills it up.
        batch_sampler: An iterable of lists of positions, in place of the four arguments above.
        batchify_fn: Makes a batch from a list of samples. By default they are stacked.
        seed: Decides the order and the random steps. By default it is drawn from `numpy.random`.
    """
    route = with_own_collation(Route(_dataset.pipeline_of(dataset), _FRAMEWORK, batchify_fn))
    order = choose_order(
        route.pipeline, batch_size, shuffle, sampler, last_batch, batch_sampler, seed
    )
    return {
        "dataset": stock.Batches(route),
        "batch_sampler": stock.Tokens(order),
        "batchify_fn": stock.only_item,
    }
