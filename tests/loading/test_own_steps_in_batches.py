"""The user's steps get rows of a batch that was rendered at once, and must not be able to tell."""

import tracemalloc

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, native
from gluon_records import transforms as T

from ..support import as_numpy, checked_labels, numbers_in, same_batches

LARGE = [T.Resize(128), T.ToTensor()]  # a batch of four is worth pooling and sharing
POOLS = [{"num_workers": 0}, {"num_workers": 2, "thread_pool": True}, {"num_workers": 1}]
KEPT = []


def with_step(rec, step, module=None):
    dataset = (module.ImageRecordDataset if module else ImageRecordDataset)(rec)
    return dataset.take(24).transform_first(T.Compose(LARGE)).transform(step)


def same(image, label):
    return image, label


def in_place(image, label):
    image[:, 5:] = label
    return image, label


def sometimes_new(image, label):
    return image * 2 if label % 3 else image, label


def mirrored(image, label):
    return image[:, :, ::-1], label


def transposed(image, label):
    return image.transpose(0, 2, 1), label


def reinterpreted(image, label):
    return image.view(np.int32), label


def with_more(image, label):
    return image, {"label": label}, image[0].copy()


@pytest.mark.parametrize("pool", POOLS, ids=str)
@pytest.mark.parametrize(
    "step", [same, in_place, sometimes_new, mirrored, transposed, reinterpreted, with_more]
)
def test_a_batch_is_its_samples_stacked(rec, step, pool):
    dataset = with_step(rec, step)
    batches = list(DataLoader(dataset, 4, **pool))
    images, expected = np.concatenate([one[0] for one in batches]), [one[0] for one in dataset]
    assert images.dtype == expected[0].dtype and np.array_equal(images, expected)
    assert all(len(batch) == len(dataset[0]) for batch in batches)


def test_an_unchanged_batch_is_the_decoded_memory_itself(rec, monkeypatch):
    arrays, submit = [], native.core.submit
    monkeypatch.setattr(native.core, "submit", lambda *a: arrays.append(a[1][3][0]) or submit(*a))
    ((data, _),) = DataLoader(with_step(rec, in_place), 24, num_workers=0)
    assert len(arrays) == 1 and data.ctypes.data == arrays[0].ctypes.data


def keeping(image, label):
    """Its label is how many of the images that it has kept are no longer what they were."""
    if label % 4 == 1:
        KEPT.append((image[:, :2], label))
    return image, sum(numbers_in(as_numpy(one)) != number for one, number in KEPT)


@pytest.mark.parametrize("pool", POOLS, ids=str)
@pytest.mark.parametrize("module", ["", ".torch", ".gluon"])
def test_an_image_that_a_step_keeps_never_changes(rec, pool, module):
    module = pytest.importorskip(f"gluon_records{module}", exc_type=ImportError)
    KEPT.clear()
    numbers = []
    for data, changed in module.DataLoader(with_step(rec, keeping, module), 4, **pool):
        numbers += numbers_in(data).tolist()
        assert not as_numpy(changed).any()
        data[:] = 0
    assert numbers == list(range(24))


def test_kept_images_do_not_hold_on_to_many_batches(rec):
    kept, size = [], 3 * 128 * 128 * 4
    dataset = ImageRecordDataset([rec] * 4).transform_first(T.Compose(LARGE))
    dataset = dataset.transform(lambda x, y: (x, y) if y % 10 else kept.append(x) or (x, y))
    tracemalloc.start()
    try:
        assert len(checked_labels(DataLoader(dataset, 10, num_workers=0))) == 400
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(kept) == 40 and peak < 130 * size


@pytest.mark.parametrize("odd", [0, 2])
def test_images_that_differ_are_still_refused_by_name(rec, odd):
    dataset = with_step(rec, lambda image, label: (image[:, int(label == odd) :], label))
    with pytest.raises(ValueError, match=rf"record {odd} .*shape \(3, 127, 128\)"):
        list(DataLoader(dataset, 4, num_workers=0))


@pytest.mark.parametrize("pool", POOLS, ids=str)
def test_views_and_a_batchify_fn(rec, pool):
    views = T.MultiView([T.Compose(LARGE), T.Resize(20)])
    plain = ImageRecordDataset(rec).take(12).transform_first(views)
    expected = [batch[0] for batch in DataLoader(plain, 4)]
    assert same_batches((one[0] for one in DataLoader(plain.transform(same), 4, **pool)), expected)
    as_lists = list(DataLoader(with_step(rec, same), 4, batchify_fn=list, **pool))
    assert checked_labels((np.stack([x]), np.array([y])) for one in as_lists for x, y in one) == [
        *range(24)
    ]
