"""Samples and batches as dicts."""

import json
import pickle

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset, RecordError
from gluon_records import transforms as T
from gluon_records.engine import samples

from ..fields.painted import pack_painted
from ..support import encode, numbered_image, picture, write_images
from .captioned import COUNT, captioned_rec, checked_numbers, damage, fields_of, write_fields

KEYS = {"pixels": "image", "labels": "label", "text": "caption"}
OTHERS = {name: name for name in fields_of(0) if name != "caption"}
STEPS = T.Compose([T.RandomFlipLeftRight(), T.Resize(16), T.ToTensor()])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return captioned_rec(tmp_path_factory.mktemp("captioned") / "a.rec")


@pytest.fixture
def dataset(path):
    return ImageRecordDataset(path, label="class")


def unchanged(sample):
    return sample


def copied(sample):
    return {**sample}


def as_pair(image, label):
    return image, label


def equal(this, that):
    if isinstance(this, dict):
        return list(this) == list(that) and all(equal(this[key], that[key]) for key in this)
    if isinstance(this, list):
        return len(this) == len(that) and all(map(equal, this, that))
    return np.array_equal(this, that)


def test_a_sample(dataset, executor):
    sample = dataset.as_dict(**KEYS, **OTHERS)[3]
    expected = fields_of(3)
    expected = {"pixels": dataset[3][0], "labels": 3, "text": expected.pop("caption"), **expected}
    assert isinstance(sample, dict) and equal(sample, expected)
    assert type(sample["score"]) is float  # as it is for the last sample


ROUTES = {
    "in place": lambda view: view,
    "a function of the image": lambda view: view.transform_first(unchanged),
    "a function of the dict": lambda view: view.transform(copied),
    "steps after that": lambda view: view.transform(copied).transform(T.Resize(8)),
    "kept in memory": lambda view: view.transform(unchanged, lazy=False).transform(T.Resize(8)),
    "cached": lambda view: view.cache(2**20),
    "pickled": lambda view: pickle.loads(pickle.dumps(view)),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("size", [1, 5])
def test_each_fields_type_is_the_same_in_every_batch(dataset, executor, route, size):
    view = ROUTES[route](dataset.as_dict(**KEYS, **OTHERS))
    batches = [*(loader := DataLoader(view, size, shuffle=True, thread_pool=True)), *loader]
    assert sorted(checked_numbers(batches)) == sorted([*range(COUNT)] * 2)
    for batch in batches:
        assert list(batch) == [*KEYS, *OTHERS] and batch.pad == 0
        for name in OTHERS:
            assert list(batch[name]) == [fields_of(index)[name] for index in batch.indices]
        types = [getattr(batch[name], "dtype", type(batch[name])) for name in OTHERS]
        assert types == [list, np.int64, np.float64, list, bool, list]


@pytest.mark.parametrize("steps_first", [True, False])
def test_the_pixels_are_the_tuples_and_are_rendered_in_place(dataset, monkeypatch, steps_first):
    expected = list(DataLoader(dataset.transform(STEPS), 5, shuffle=True, seed=1))
    monkeypatch.setattr(samples, "_one_by_one", None)
    monkeypatch.setattr(samples.Samples, "unstack", None)
    before, after = (
        dataset.transform(STEPS).as_dict(**KEYS),
        dataset.as_dict(**KEYS).transform(STEPS),
    )
    loader = DataLoader(before if steps_first else after, 5, True, seed=1, num_workers=2)
    assert equal([[batch["pixels"], batch["labels"]] for batch in loader], expected)
    assert loader._threaded and loader.stats().unfused == ()


def test_processes_and_resuming(dataset, start_method):
    view = dataset.transform(as_pair).as_dict(**KEYS).transform(copied)
    loader = DataLoader(view, 5, True, last_batch="pad", num_workers=1)
    epoch = iter(loader)
    next(epoch), next(epoch)
    state, rest = json.dumps(loader.state_dict()), list(epoch)
    resumed = DataLoader(view, 5, True, last_batch="pad", num_workers=0)
    resumed.load_state_dict(json.loads(state))
    assert checked_numbers(resumed) == checked_numbers(rest) and rest[-1].pad == 1


def test_what_a_function_makes_of_the_dict(dataset):
    def change(sample):
        sample["count"] /= 4
        sample["text"] = len(sample["text"])
        return {"image": sample.pop("pixels"), "ids": np.arange(3), "pair": [1, 2], **sample}

    view = dataset.as_dict(**KEYS, count="count").transform(change)
    batch = next(iter(DataLoader(view, 2, num_workers=0)))
    assert batch["image"].shape == (2, 32, 32, 3) and batch["ids"].shape == (2, 3)
    assert batch["count"].tolist() == [0, 0.25] and batch["text"].tolist() == [9, 9]
    assert batch["pair"] == [[1, 2], [1, 2]] and batch["labels"].tolist() == [0, 1]
    with pytest.raises(ValueError, match="key 'pixels', which your function has dropped"):
        view.transform(T.Resize(4))[0]
    pairs = dataset.as_dict(**KEYS).transform(lambda one: (one["pixels"], one["text"]))
    images, texts = next(iter(DataLoader(pairs.transform(T.Resize(4)), 2, num_workers=0)))
    assert images.shape == (2, 4, 4, 3) and texts[1] == fields_of(1)["caption"]


def test_a_function_before_it_gets_no_field_and_a_changed_step_keeps_its_place(dataset):
    resize = T.Resize(8)
    view = dataset.transform(resize).transform(lambda *pair: (pair[0], -len(pair)))
    view = view.as_dict(**KEYS).transform(copied)
    resize.size = 5
    assert view[2]["pixels"].shape == (5, 5, 3) and view[2]["labels"] == -2


def test_a_batchify_fn_gets_the_dicts(dataset):
    batch = next(iter(DataLoader(dataset.as_dict(**KEYS), 2, batchify_fn=list, num_workers=0)))
    assert equal(batch, [dataset.as_dict(**KEYS)[index] for index in range(2)])


def test_a_label_without_a_key_need_not_be_stackable(tmp_path):
    boxes = [[2, 5, *[0, 0, 0, 1, 1] * count] for count in (1, 2)]
    images = [numbered_image(0), numbered_image(1)]
    path = write_fields(tmp_path / "a.rec", images, map(fields_of, (0, 1)), boxes)
    view = ImageRecordDataset(path).as_dict(pixels="image", text="caption")
    assert checked_numbers(DataLoader(view.transform(T.CenterCrop(30)), 2)) == [0, 1]
    view = ImageRecordDataset(path).transform(as_pair).as_dict(pixels="image", text="caption")
    assert checked_numbers(DataLoader(view, 2, num_workers=0)) == [0, 1]


def same_as_tuples(dataset, function, **options):
    view = dataset.as_dict(pixels="image", id="image_id", labels="label")
    options = {"batch_size": 3, "seed": 0, "thread_pool": True, **options}
    batches = list(DataLoader(view.transform(function) if function else view, **options))
    expected = list(DataLoader(dataset, **options))
    assert equal([[batch["pixels"], batch["labels"]] for batch in batches], expected)
    for batch, other in zip(batches, expected):
        assert batch["id"].tolist() == dataset.column("image_id")[batch.indices].tolist()
        assert equal(getattr(batch, "sizes", 0), getattr(other, "sizes", 0))


@pytest.mark.parametrize("function", [None, copied])
def test_views_masks_ragged_and_mix(dataset, tmp_path, function):
    same_as_tuples(dataset.transform(T.MultiView([STEPS, T.Resize(5)])), function)
    same_as_tuples(dataset.transform(STEPS), function, mix=T.Mixup(COUNT))
    pixels = [picture(9 + number, 12 - number, number) for number in range(5)]
    images = write_images(tmp_path / "a.rec", list(map(encode, pixels)))
    masks = write_images(tmp_path / "b.rec", [encode(one[..., 0], ".png") for one in pixels])
    pairs = PairedRecordDataset(images, masks, mask_fill=255)
    same_as_tuples(pairs.transform(STEPS), function)
    for ragged in ("list", "pad"):
        same_as_tuples(pairs, function, ragged=ragged)
    assert pairs.as_dict(x="image", y="mask").transform(T.Resize(4))[0]["y"].shape == (4, 4)


def test_objects(tmp_path):
    objects = ImageRecordDataset(pack_painted(tmp_path), label="objects", target_keys=["masks"])
    same_as_tuples(objects.transform(STEPS), None)
    same_as_tuples(objects, None, ragged="pad", pad_multiple=32)
    view = objects.as_dict(pixels="image", labels="label").transform(copied).transform(STEPS)
    expected = DataLoader(objects.transform(as_pair).transform(STEPS), 3, seed=0, num_workers=0)
    batches = DataLoader(view, 3, seed=0, num_workers=0)
    assert equal([list(batch.values()) for batch in batches], list(expected))
    with pytest.raises(ValueError, match="cannot join their values of 'image_id'"):
        objects.transform(T.Mosaic(16)).as_dict(pixels="image", id="image_id")
    mosaics = objects.as_dict(pixels="image", labels="label").transform(T.Mosaic(16))
    assert next(iter(DataLoader(mosaics, 2)))["pixels"].shape == (2, 32, 32, 3)


@pytest.mark.parametrize("route", ["in place", "a function of the dict", "cached"])
def test_a_changed_caption_is_never_delivered(tmp_path, executor, route):
    path = captioned_rec(tmp_path / "a.rec")
    damage(path, b" 005", b" 777")
    damage(path, b'{"id":9}', b'{"id":9]')
    view = ROUTES[route](ImageRecordDataset(path).as_dict(**KEYS, count="count", meta="meta"))
    with pytest.raises(RecordError, match=r"record 5 .*checksum"):
        view[5]
    loader = DataLoader(view, 4, on_error="skip", thread_pool=True)
    batches = [*loader, *loader]
    numbers = checked_numbers(batches)
    assert len(numbers) == 2 * COUNT and not {5, 9} & set(numbers)
    assert numbers == [count for batch in batches for count in batch["count"].tolist()]
    assert sorted(error.key for error in loader.skipped) == [5, 9]


def test_a_cache_that_was_filled_without_dicts_has_the_fields(dataset, monkeypatch):
    cached = dataset.cache(2**20)
    list(DataLoader(cached, 8, num_workers=0))
    view = cached.as_dict(**KEYS)
    monkeypatch.setattr("gluon_records.records.catalog.Catalog.read", None)
    assert checked_numbers(DataLoader(view, 8, num_workers=0)) == list(range(COUNT))


def test_a_view_without_the_odd_sample_has_an_array(dataset):
    view = dataset.take(6).as_dict(pixels="image", rare="rare")
    assert next(iter(DataLoader(view, 2)))["rare"].dtype == np.int64


def test_what_cannot_work_is_an_error(dataset, path):
    class Own(ImageRecordDataset):
        def __getitem__(self, index):
            return super().__getitem__(-index)

    view = dataset.as_dict(**KEYS)
    for make, message in [
        (lambda: dataset.as_dict(pixels="image", text="txt"), "no field 'txt'. It has 'caption'"),
        (lambda: dataset.as_dict(text="caption"), "needs a key for the image"),
        (lambda: dataset.as_dict(a="image", b="image"), "two keys for the image"),
        (lambda: dataset.as_dict(pixels=0), "takes names"),
        (lambda: view.transform(copied).as_dict(**KEYS), "dicts already"),
        (lambda: Own(path).as_dict(**KEYS), "your own __getitem__"),
        (lambda: dataset.transform(lambda x, y: {"x": x}).as_dict(**KEYS)[0], "Call as_dict first"),
        (lambda: DataLoader(view.as_dict(x="image"), 2, mix=T.Mixup(9)), "a key for it"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            make()
    assert Own(path).as_dict(pixels="image", labels="label")[1]["labels"] == COUNT - 1
