"""`dataset.cache()` on URLs."""

import pytest

from gluon_records import ImageRecordDataset, RecordError

from ..support import same_batches
from .support import batches, large_rec


@pytest.mark.parametrize("workers", [{"num_workers": 0}, {}, {"thread_pool": False}], ids=str)
def test_a_hit_fetches_nothing(http, tmp_path, executor, workers):
    path = large_rec(tmp_path / "data.rec", 64)
    dataset, expected = ImageRecordDataset(http.put(path)).cache(1 << 22), ImageRecordDataset(path)
    list(dataset.take(48))
    http.data_requests()
    assert same_batches(batches(dataset.take(48), **workers), batches(expected.take(48)))
    assert not http.data_requests()
    assert same_batches(batches(dataset, **workers), batches(expected))
    assert http.data_requests()


def test_an_object_that_changes_is_noticed_at_the_end_of_the_epoch(http, tmp_path):
    dataset = ImageRecordDataset(http.put(large_rec(tmp_path / "data.rec", 16))).cache(1 << 22)
    list(dataset)
    http.put(large_rec(tmp_path / "data.rec", 16, first=16))
    with pytest.raises(RecordError, match="while open"):
        batches(dataset)
