"""Labels that are assigned to `dataset.targets`."""

import copy
import pickle

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset, RecordFileDataset
from gluon_records import transforms as T

from ..support import numbered_image, numbers_in, write_images

NEW = [number + 100 for number in range(100)]


def labels_by_image(dataset, **options):
    with DataLoader(dataset, 8, shuffle=True, **options) as loader:
        return {n: y for images, ys in loader for n, y in zip(numbers_in(images), ys.tolist())}


def test_they_follow_every_view_and_worker(rec, start_method):
    dataset = ImageRecordDataset(rec)
    earlier = dataset.sample([7, 3, 9]).transform_first(T.ToTensor()).take(2)
    dataset.targets = NEW
    for view in (earlier, dataset.sample([7, 3]), pickle.loads(pickle.dumps(earlier))):
        assert list(view.targets) == view.labels.tolist() == [107, 103]
        assert labels_by_image(view) == {7: 107, 3: 103}
    assert labels_by_image(earlier, thread_pool=False, num_workers=1) == {7: 107, 3: 103}
    dataset.targets = None
    assert labels_by_image(earlier) == {7: 7, 3: 3}


def test_an_edit_in_place_reaches_a_loader_that_has_run_ahead(rec):
    dataset, own = ImageRecordDataset(rec, label="class"), list(NEW)
    view = dataset.take(2)
    loader = DataLoader(view, 1, auto_reload=True)
    for label, edit in [
        (5, lambda: dataset.targets.__setitem__(0, 5)),
        (100, lambda: setattr(dataset, "targets", own)),
        (6, lambda: dataset.targets.__setitem__(0, 6)),
    ]:
        assert view.targets[0] != label and list(loader)
        edit()
        assert next(iter(loader))[1].item() == view.targets[0] == label


def test_a_views_own_leave_its_parent_alone(rec):
    dataset = ImageRecordDataset(rec)
    twice, other = dataset.sample([4, 4]), copy.copy(dataset)
    twice.targets, other.targets = [1, 2], NEW
    assert [label for _, label in twice] == [1, 2] and (dataset[4][1], other[4][1]) == (4, 104)
    kept = dataset.take(2).transform(lambda image, label: (image, label + 9), lazy=False)
    assert (kept.targets.tolist(), kept[1][1]) == ([0, 1], 10)
    kept.targets = [5, 6]
    assert kept[1][1] == 6


def test_a_class_keeps_the_form_of_the_stored_label(tmp_path):
    for stored in ([1, 2], [[1, 0.5], [2, 0.25]], [[1, 0.5], 2]):
        dataset = ImageRecordDataset(
            write_images(tmp_path / "a.rec", [numbered_image(0)] * 2, stored)
        )
        dataset.targets = [7, 8]
        for (_, label), old, new in zip(dataset, stored, [7, 8]):
            assert label.dtype == np.float32
            assert np.ravel(label).tolist() == [new, *np.ravel(old)[1:]]
    dataset.targets = [2**24 + 1, 0]
    with pytest.raises(ValueError, match="label='class'"):
        dataset[0]


def test_other_values_are_the_labels_as_they_are(rec):
    dataset = ImageRecordDataset(rec, label="class").take(3)
    for values in (np.eye(3), [0.5, 1.5, 2.5], ["a", "b", "c"]):
        dataset.targets = values
        assert np.array_equal(next(iter(DataLoader(dataset, 3)))[1], values)


def test_a_subclass_gets_them_from_its_base_unless_it_has_other_samples(rec):
    class WithIndex(ImageRecordDataset):
        def __getitem__(self, index):
            return *super().__getitem__(index), index

    class LastTwo(ImageRecordDataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return super().__getitem__(98 + index)

    indexed, two = WithIndex(rec), LastTwo(rec)
    view = indexed.take(2)
    assert view.targets.tolist() == [0, 1]
    with pytest.raises(ValueError, match="the stored classes in another order"):
        indexed.targets = range(99, -1, -1)
    indexed.targets, two.targets = NEW, [98, 99]
    assert (view[1][1:], list(view.targets), two[1][1]) == ((101, 1), [100, 101], 99)


def test_samples_without_a_class_refuse_them(rec):
    for dataset in (PairedRecordDataset(rec, rec), RecordFileDataset(rec)):
        with pytest.raises(ValueError, match="stands for class labels"):
            dataset.targets = NEW
        assert len(dataset[0])
