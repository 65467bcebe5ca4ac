"""Mosaics under PyTorch's wrappers and samplers, and its batches of several sizes."""

from itertools import chain

import pytest

from gluon_records import transforms as T

from ..engine.mosaics import members, with_boxes, write_samples
from ..loading.test_ragged import both_unchanged, zipped
from ..records.annotated import annotation, write_annotated
from .test_adapter import ours, stock, torch


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return [write_samples(folder / f"{first}.rec", 10, first) for first in (0, 10)]


def datasets(paths, step):
    return [with_boxes(path, step, ours.ImageRecordDataset) for path in paths]


def test_partners_stay_in_their_subset_and_in_their_own_dataset(paths):
    first, second = datasets(paths, T.Mosaic(16))
    split = [1, 4, 9, 12, 17]
    nested = stock.ConcatDataset(
        [stock.Subset(second + first, [2, 7, 11]), stock.Subset(first, [4, 9])]
    )
    for dataset, options, groups in [
        (stock.Subset(first, [1, 4, 9]), {}, [{1, 4, 9}]),
        (stock.Subset(first + second, split), {}, [{1, 4, 9}, {12, 17}]),
        (first + second, {"sampler": stock.SubsetRandomSampler(split)}, [{1, 4, 9}, {12, 17}]),
        (nested, {}, [{12, 17}, {1}, {4, 9}]),
    ]:
        loader = ours.DataLoader(dataset, 3, seed=0, **options)
        mosaics = [one for _ in range(4) for one in members(loader)]
        for group in groups:
            assert set(chain(*(one[1:] for one in mosaics if one[0] in group))) == group


def test_only_one_of_two_datasets_may_have_mosaics(paths):
    first, second = datasets(paths, T.Mosaic(16))[0], datasets(paths, T.Resize(32))[1]
    mosaics = members(ours.DataLoader(first + second, 20, seed=0))
    assert list(map(len, mosaics)) == [4] * 10 + [1] * 10


def test_the_stock_loader_gets_mosaics_too(paths):
    dataset = datasets(paths, T.Mosaic(16))[0]
    images, boxes = next(iter(stock.DataLoader(dataset, 5)))
    assert images.shape == (5, 32, 32, 3) and boxes[:, 0, 4].tolist() == list(range(5))


def test_the_stock_loader_keeps_partners_in_a_subset_and_in_a_samplers_split(paths):
    dataset, split = datasets(paths, T.Mosaic(16))[0], [1, 4, 9]
    for loader in [
        stock.DataLoader(stock.Subset(dataset, split), 3),
        stock.DataLoader(dataset, 3, sampler=stock.SubsetRandomSampler(split)),
    ]:
        mosaics = [one for _ in range(4) for one in members(loader)]
        assert set(chain(*(one[1:] for one in mosaics))) == set(split)


def test_a_stock_loader_can_collate_as_ours_does(paths):
    dataset = datasets(paths, T.ToTensor())[0]
    loader = ours.DataLoader(dataset, 4, ragged="pad", pad_multiple=16)
    rebuilt = stock.DataLoader(dataset, 4, collate_fn=loader.collate_fn)
    assert all(map(torch.equal, next(iter(loader)), next(iter(rebuilt))))


@pytest.mark.parametrize("how", ["built in", "a function", "collate_fn"])
def test_targets_keep_their_types_through_worker_processes(tmp_path, forking, how):
    tv_tensors = pytest.importorskip("torchvision.tv_tensors")
    path = write_annotated(tmp_path / "a.rec", [annotation(), annotation(shift=1)], ["a", "b"])
    dataset = ours.ImageRecordDataset(path, label="objects", target_keys=["masks"])
    dataset = dataset.transform(T.ToTensor())
    dataset = dataset.transform(both_unchanged) if how == "a function" else dataset
    options, shape = {"ragged": "pad", "pad_multiple": 50}, (50, 100)
    if how == "collate_fn":
        options, shape = {"collate_fn": zipped}, (48, 64)
    _, targets = next(iter(ours.DataLoader(dataset, 2, thread_pool=False, **options)))
    boxes, masks = targets[0]["boxes"], targets[0]["masks"]
    assert type(boxes) is tv_tensors.BoundingBoxes and tuple(boxes.canvas_size) == shape
    assert boxes.format.name == "XYXY" and boxes[0].tolist() == [4, 6, 20, 30]
    assert type(masks) is tv_tensors.Mask and masks.shape == (2, *shape)
