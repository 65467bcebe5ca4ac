import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records import transforms as T

from ..support import (
    checked_labels,
    numbered_image,
    offsets_of,
    overwrite,
    same_batches,
    write_images,
)

BAD = [3, 17, 18, 39]


def damaged(tmp_path, count, bad):
    images = [numbered_image(n)[:-30] if n in bad else numbered_image(n) for n in range(count)]
    return write_images(tmp_path / "a.rec", images)


@pytest.fixture
def dataset(tmp_path):
    path = damaged(tmp_path, 40, BAD[1:])
    overwrite(path, offsets_of(path)[BAD[0]], b"oops")
    return ImageRecordDataset(path).transform(T.Compose([T.RandomCrop(28), T.ToTensor()]))


def test_bad_samples_are_replaced_repeatably_and_reported_once(dataset, executor, caplog):
    runs = []
    for pool in [{"num_workers": 0}, {"num_workers": 3}, {"thread_pool": False}]:
        caplog.clear()
        loader = DataLoader(dataset, 8, shuffle=True, seed=0, on_error="skip", **pool)
        runs.append([*loader, *loader])
        assert sorted(error.key for error in loader.skipped) == BAD
        assert len(caplog.records) == 4 and "record 17" in caplog.text
    labels = checked_labels(runs[0])
    assert len(labels) == 80 and set(labels) == set(range(40)) - set(BAD)
    assert [index for batch in runs[0] for index in batch.indices] == labels
    assert same_batches(runs[0], runs[1]) and same_batches(runs[0], runs[2])


def test_replacements_stay_within_the_users_sampler(dataset):
    loader = DataLoader(
        dataset.transform(lambda *s: s), 1, sampler=[17, 18, 5, 3, 6], on_error="skip"
    )
    labels = checked_labels(loader)
    assert len(labels) == 5 and set(labels) == {5, 6}


def test_the_budget_ends_the_run(dataset, tmp_path):
    assert len(list(DataLoader(dataset, 8, on_error="skip", max_skipped=4))) == 5
    with pytest.raises(RecordError, match="4 records were bad, more than max_skipped=3"):
        list(DataLoader(dataset, 8, on_error="skip", max_skipped=3))
    with pytest.raises(RecordError, match="max_skipped=10"):
        list(DataLoader(ImageRecordDataset(damaged(tmp_path, 40, range(11))), 8, on_error="skip"))


def test_a_dataset_with_nothing_good_is_an_error(tmp_path):
    dataset = ImageRecordDataset(damaged(tmp_path, 3, range(3)))
    with pytest.raises(RecordError, match="too much damage"):
        list(DataLoader(dataset, 2, on_error="skip"))


class Refusing:
    def __len__(self):
        return 4

    def __getitem__(self, index):
        raise RecordError("the user's own")


@pytest.mark.parametrize("workers", [0, 2])
def test_the_users_exceptions_are_never_bad_data(dataset, workers, forking):
    for broken in (dataset.take(2).transform_first(lambda image: dataset[17]), Refusing()):
        loader = DataLoader(broken, 2, on_error="skip", num_workers=workers)
        with pytest.raises(RecordError) as caught:
            list(loader)
        assert loader.skipped == [] and "too much damage" not in str(caught.value)


@pytest.mark.parametrize("pool", [{"num_workers": 0}, {}, {"thread_pool": False}], ids=str)
def test_after_an_error_the_iterator_goes_on_and_the_loader_starts_again(dataset, pool):
    loader = DataLoader(dataset, 8, **pool)
    for _ in range(2):
        batches = iter(loader)
        with pytest.raises(RecordError) as caught:
            next(batches)
        assert caught.value.key == 3
        assert checked_labels([next(batches)]) == list(range(8, 16))
