"""Dicts with captions, in Gluon."""

import numpy as np
import pytest

from gluon_records import transforms as T

from ..datasets.captioned import COUNT, captioned_rec, checked_numbers


@pytest.fixture
def ours(mx):
    return pytest.importorskip("gluon_records.gluon")


@pytest.fixture
def view(ours, tmp_path):
    dataset = ours.ImageRecordDataset(captioned_rec(tmp_path / "a.rec")).transform(T.ToTensor())
    return dataset.as_dict(pixels="image", labels="label", text="caption", n="count", even="even")


def test_a_batch_transform_gets_ndarrays(mx, ours, view):
    def double(batch):
        assert isinstance(batch["pixels"], mx.nd.NDArray) and batch["n"].dtype == np.int64
        return {**batch, "n": batch["n"] * 2}

    batches = list(ours.DataLoader(view, 5, num_workers=2, batch_transform=double))
    assert checked_numbers(batches) == list(range(COUNT))
    assert batches[1]["n"].asnumpy().tolist() == (2 * batches[1].indices).tolist()


def test_the_stock_loader_needs_batched(mx, ours, view):
    stock = mx.gluon.data.DataLoader
    assert checked_numbers(stock(**ours.batched(view, 5))) == list(range(COUNT))
    with pytest.raises(TypeError, match=r"gluon_records\.gluon\.batched"):
        next(iter(stock(view, 5)))
