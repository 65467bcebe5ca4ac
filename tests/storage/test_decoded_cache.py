"""`dataset.cache()` on URLs."""

import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError

from ..records.annotated import annotation, write_annotated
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


def test_stored_fields_come_with_their_records_and_are_cached(http, tmp_path, executor):
    path = write_annotated(tmp_path / "data.rec", [annotation(shift=n % 4) for n in range(16)])
    options = {"label": "objects", "target_keys": ["masks"]}

    def masks(dataset):
        return [one["masks"].tolist() for _, targets in DataLoader(dataset, 8) for one in targets]

    dataset = ImageRecordDataset(http.put(path), **options)
    expected, cached = masks(ImageRecordDataset(path, **options)), dataset.cache(1 << 22)
    assert masks(dataset) == expected
    http.data_requests()
    assert masks(cached) == expected
    assert 0 < len(http.data_requests()) < 16
    assert masks(cached) == expected and not http.data_requests()


def test_an_object_that_changes_is_noticed_at_the_end_of_the_epoch(http, tmp_path):
    dataset = ImageRecordDataset(http.put(large_rec(tmp_path / "data.rec", 16))).cache(1 << 22)
    list(dataset)
    http.put(large_rec(tmp_path / "data.rec", 16, first=16))
    with pytest.raises(RecordError, match="while open"):
        batches(dataset)
