"""The `.batch_sampler` of a loader with aspect buckets, where any batch may be a short one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch.utils.data import BatchSampler

from ..loading.bucket_order import BucketOrder
from ..loading.order import Order


class BucketBatches(BatchSampler):  # type: ignore[misc]
    """Yields the batches of the order that its sampler shows. Lightning makes these too."""

    def _order(self) -> BucketOrder | None:
        """Return None if a script has put in another sampler."""
        sampler: Any = self.sampler
        view = getattr(getattr(sampler, "dataset", None), "_sampler", sampler)
        order = getattr(view, "order", None)
        if not isinstance(order, BucketOrder):
            return None
        kept = "pad" if order.last_batch == "pad" else "keep"
        order = order._replace(
            batch_size=self.batch_size, last_batch="discard" if self.drop_last else kept
        )
        if view is sampler:
            return order
        # For predictions, Lightning has wrapped it to give each rank a share without repeats.
        seed = order.seed if view.has_common_seed else sampler.seed
        share = {"rank": sampler.rank, "ranks": sampler.num_replicas}
        return order._replace(seed=seed, leaves_out_filler=True, **share)

    def __len__(self) -> int:
        order = self._order()
        return super().__len__() if order is None else order.steps(0)

    def __iter__(self) -> Iterator[list[int]]:
        order = self._order()
        if order is None:
            return super().__iter__()
        is_view = hasattr(self.sampler, "begin_pass")
        epoch = self.sampler.begin_pass() if is_view else self.sampler.epoch
        return (task.indices.tolist() for task in order.tasks(epoch))


def batch_sampler_type(order: Order) -> Any:
    """Return the class that cuts the positions of that order into its batches."""
    return BucketBatches if isinstance(order, BucketOrder) else BatchSampler
