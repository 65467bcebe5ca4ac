"""PyTorch's Subset and ConcatDataset around our datasets."""

import pickle

import numpy as np
import pytest

from gluon_records import RecordError
from gluon_records import transforms as T

from ..support import (
    checked_labels,
    numbered_image,
    numbered_rec,
    same_batches,
    write_images,
)
from .test_adapter import ours, stock, torch


@pytest.fixture(scope="module")
def wrappers(rec, tmp_path_factory):
    other = numbered_rec(tmp_path_factory.mktemp("other") / "b.rec", 20, first=100)
    steps = T.Compose([T.RandomFlipLeftRight(), T.Resize(24), T.ToTensor()])
    a = ours.ImageRecordDataset(rec).transform_first(steps)
    b = ours.ImageRecordDataset(other).transform_first(steps)
    return {
        "Subset": stock.Subset(a, torch.tensor([5, -1, 7, 7, 0])),
        "random_split": stock.random_split(a, [0.3, 0.7])[0],
        "ConcatDataset": a + b,
        "nested": stock.Subset(b + stock.Subset(a + b, range(90, 110)), range(35, 5, -1)),
    }


@pytest.mark.parametrize("name", ["Subset", "random_split", "ConcatDataset", "nested"])
def test_pytorchs_wrappers_take_the_fast_path(wrappers, name, forking):
    dataset = wrappers[name]
    loader = ours.DataLoader(dataset, 16, True, seed=0)
    batches = list(loader)
    expected = [int(dataset[index][1]) for batch in batches for index in batch.indices]
    assert checked_labels(batches) == expected and len(expected) == len(dataset)
    stats = loader.stats()
    assert stats.workers > 0 and loader._threaded and (len(stats.fused), stats.unfused) == (3, ())
    for options in (
        {"num_workers": 0},
        {"thread_pool": False},
        {"collate_fn": stock.default_collate},
    ):
        assert same_batches(list(ours.DataLoader(dataset, 16, True, seed=0, **options)), batches)

    identity = {"name": type(dataset).__name__, "samples": len(dataset), "checksum": 0}
    stored = {"version": 1, "dataset": identity, "shuffle": True, "seed": 0, "epoch": 0}
    loader.load_state_dict({**stored, "position": 0})
    assert same_batches(list(loader), batches)


def test_each_part_of_a_concatenation_keeps_its_steps_and_is_mixed_alike(rec):
    images = ours.ImageRecordDataset(rec, label="class").transform_first(T.ToTensor())
    dark = images.transform_first(lambda image: image * 0)
    loader = ours.DataLoader(images + dark, 200, True, thread_pool=True)
    (batch,) = loader
    assert ((batch[0].flatten(1).amax(1) == 0).numpy() == (batch.indices >= 100)).all()
    assert len(loader.stats().unfused) == 1
    halves = images.take(50) + images.sample(range(50, 100))
    mixed = [
        list(ours.DataLoader(one, 9, True, seed=0, mix=T.Mixup(100))) for one in (images, halves)
    ]
    for whole, parts in zip(*mixed):
        assert torch.allclose(whole[0], parts[0], atol=1e-6) and torch.equal(whole[1], parts[1])


@pytest.mark.parametrize("indices", [torch.tensor([[5], [2]]), {1: 2, 0: 5}], ids=str)
def test_a_subsets_indices_may_be_whatever_pytorch_can_look_up(rec, indices):
    subset = stock.Subset(ours.ImageRecordDataset(rec), indices)
    assert checked_labels(ours.DataLoader(subset, 4)) == [5, 2]


def test_a_subset_that_changes_in_an_epoch_or_before_a_state_is_loaded(rec):
    subset = stock.Subset(ours.ImageRecordDataset(rec), range(12))
    loader, later = (ours.DataLoader(subset, 4, num_workers=0) for _ in range(2))
    first = next(epoch := iter(loader))
    subset.indices = range(50, 70)
    assert len(loader) == 5 and checked_labels([first, *epoch]) == list(range(12))
    list(zip(range(4), loader))
    later.load_state_dict(loader.state_dict())
    assert checked_labels(later) == [66, 67, 68, 69]


def test_a_bad_record_in_a_concatenation_is_named_or_skipped(rec, tmp_path):
    path = write_images(tmp_path / "a.rec", [numbered_image(0), numbered_image(1)[:-30]])
    both = ours.ImageRecordDataset(rec).take(9) + ours.ImageRecordDataset(path)
    with pytest.raises(RecordError, match=r"a\.rec"):
        list(ours.DataLoader(both, 4))
    loader = ours.DataLoader(both, 4, on_error="skip")
    assert len(checked_labels(loader)) == 11 and [error.key for error in loader.skipped] == [1]


def test_a_wrappers_own_code_and_later_changes_are_followed(rec):
    class Backwards(stock.ConcatDataset):
        def __getitem__(self, index):
            return super().__getitem__(len(self) - 1 - index)

    dataset = ours.ImageRecordDataset(rec).take(4)
    assert checked_labels(ours.DataLoader(Backwards([dataset]), 4)) == [3, 2, 1, 0]
    subset = stock.Subset(dataset, [0, 1])
    loader = ours.DataLoader(subset, 2)
    assert checked_labels(loader) == [0, 1]
    subset.indices[0] = 3
    assert checked_labels(loader) == [3, 1]
    subset.indices += [2]
    subset.dataset.transform = T.Resize(8)
    assert len(loader) == len(loader.batch_sampler) == 2
    assert [data.shape[:2] for data, _ in loader] == [(2, 8), (1, 8)]


def test_the_other_datasets_are_pytorchs(tmp_path):
    (tmp_path / "cat").mkdir()
    (tmp_path / "cat" / "0.jpg").write_bytes(numbered_image(0))
    folder = ours.ImageFolderDataset(tmp_path)
    (tmp_path / "a.bin").write_bytes(pickle.dumps(([numbered_image(0)] * 2, [True])))
    for dataset in (folder, ours.VerificationDataset(tmp_path / "a.bin")):
        assert isinstance(dataset.take(1), stock.Dataset)
        images, _ = next(
            iter(stock.DataLoader(dataset.transform_first(T.ToTensor("HWC", "uint8"))))
        )
        assert np.array_equal(dataset[0][0], images[0]) and dataset[0][0].mode == "RGB"
    assert (folder.classes, folder.targets.tolist()) == (["cat"], [0])


def test_stats_find_the_users_step_in_a_nested_concatenation(rec):
    images = ours.ImageRecordDataset(rec).take(4)
    own = images.transform_first(T.Compose([T.CenterCrop(8), lambda image: image, T.ToTensor()]))
    fused = images.transform_first(T.Compose([T.CenterCrop(8), T.ToTensor()]))
    loader = ours.DataLoader(stock.ConcatDataset([own + fused, fused]), 12, num_workers=0)
    list(loader)
    assert loader.stats().fused == ("CenterCrop",) and len(loader.stats().unfused) == 2
