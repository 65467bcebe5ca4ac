"""ImageTarDataset has all that a .rec has."""

import copy
import json
import pickle

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, ImageTarDataset, RecordError
from gluon_records import transforms as T
from gluon_records.storage.local import LocalStorage

from ..support import (
    as_numpy,
    checked_labels,
    decode,
    encode,
    noise,
    npy,
    numbered_image,
    numbers_in,
    picture,
    same_batches,
)
from .shards import caption, numbered_members, numbered_shards, write_tar

CROP = T.Compose([T.RandomResizedCrop(16), T.RandomFlipLeftRight(), T.ToTensor()])


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    """The images of `rec`."""
    return numbered_shards(tmp_path_factory.mktemp("shards"), [40, 0, 1, 59])


def loader_of(dataset, **options):
    return DataLoader(dataset.transform(CROP), 16, shuffle=True, seed=3, **options)


def flipped(image, label):
    return image[:, ::-1], label


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 1, "thread_pool": False}, {"shard": (1, 3)}]
)
def test_batches_are_those_of_a_rec(shards, rec, executor, options):
    with loader_of(ImageTarDataset(shards), **options) as ours:
        theirs = loader_of(ImageRecordDataset(rec), num_workers=0, shard=options.get("shard"))
        assert same_batches(ours, theirs)
        assert same_batches(ours, theirs)


def test_a_spawned_worker_gets_the_table(shards, start_method):
    dataset = ImageTarDataset(shards).cache(1 << 20)
    with DataLoader(dataset, 50, num_workers=1, thread_pool=False) as loader:
        assert checked_labels(loader) == list(range(100))


def test_what_is_known_without_decoding(shards, executor):
    dataset = ImageTarDataset(shards)
    view = dataset.sample([99, 40, 99, 0])
    assert len(dataset) == 100 and len(dataset.shards) == 4
    assert dataset.fields == ["cls", "json", "txt"]
    assert dataset.labels.tolist() == list(dataset.targets) == list(range(100))
    assert view.column("txt") == list(map(caption, [99, 40, 99, 0]))
    assert view.column("json")[1] == {"twice": 80, "url": None}
    assert view.sizes.tolist() == [[32, 32]] * 4
    assert view.keys.tolist() == ["00099", "00040", "00099", "00000"]
    assert view.files[1] == "00040.jpg"
    image, label = dataset[-1]
    assert np.array_equal(image, decode(numbered_image(99))) and label.dtype == np.int64


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("whole", [False, True])
def test_any_decoded_member_can_be_the_label(shards, workers, whole):
    expected = {"txt": caption, "json": lambda n: {"twice": 2 * n, "url": None}, None: lambda n: -1}
    for label, value_of in expected.items():
        dataset = ImageTarDataset(shards, label, transform=flipped if whole else None)
        assert dataset[7][1] == dataset.labels[7] == value_of(7)
        with DataLoader(dataset, 30, shuffle=True, num_workers=workers) as loader:
            for images, labels in loader:
                assert list(labels) == list(map(value_of, numbers_in(images).tolist()))


def test_a_transform_can_take_a_class_from_the_json(shards):
    dataset = ImageTarDataset(shards, "json").transform(lambda image, meta: (image, meta["twice"]))
    ((_, labels),) = DataLoader(dataset.take(3), 3, num_workers=0)
    assert labels.dtype == np.int64 and labels.tolist() == [0, 2, 4]


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    ("odd", "expected"), [(7, "int64"), (0.5, "float64"), (None, "list"), ("seven", "list")]
)
def test_labels_from_json_have_one_type_in_all_batches(tmp_path, odd, expected, whole):
    values = [odd if number == 37 else number for number in range(40)]
    members = []
    for number, value in enumerate(values):
        members += [(f"{number}.jpg", numbered_image(number))]
        members += [(f"{number}.json", json.dumps(value).encode())]
    shard = write_tar(tmp_path / "scores.tar", members)
    dataset = ImageTarDataset(shard, "json", transform=flipped if whole else None)
    batches = [labels for _, labels in DataLoader(dataset, 4, num_workers=0)]
    assert {str(getattr(labels, "dtype", "list")) for labels in batches} == {expected}
    assert [label for labels in batches for label in labels] == values


def test_a_label_that_is_not_there_is_refused_at_once(tmp_path, shards):
    bare = write_tar(tmp_path / "bare.tar", numbered_members([1])[1:])
    with pytest.raises(ValueError, match=r"bare.tar has no \.cls.*label='txt' or label=None"):
        ImageTarDataset([shards, bare])
    with pytest.raises(ValueError, match=r"has no \.jpg for a label"):
        ImageTarDataset(shards, "jpg")
    with pytest.raises(AttributeError, match=r"no \.targets"):
        _ = ImageTarDataset(shards, "txt").targets


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_other_members_stay_bytes_and_a_missing_one_is_none(tmp_path):
    mask, array, bomb = encode(noise(8, 8), ".png"), npy(noise(8, 8)), pickle.dumps(Bomb())
    members = [("a.npy", array), ("a.seg.png", mask), ("a.JPG", numbered_image(1)), ("a.pyd", bomb)]
    members += [("b.webp", encode(picture(9, 7), ".webp")), ("b.en.txt", b"")]
    path = write_tar(tmp_path / "a.tar", members)
    dataset = ImageTarDataset(path, None)
    assert dataset.sizes.tolist() == [[32, 32], [9, 7]]
    assert {name: dataset.column(name) for name in dataset.fields} == {
        "npy": [array, None],
        "seg.png": [mask, None],
        "pyd": [bomb, None],
        "en.txt": [None, ""],
    }
    with pytest.raises(ValueError, match=r"a \.pyd is not decoded"):
        ImageTarDataset(path, "pyd")


def test_several_level_images_need_a_choice(tmp_path):
    members = [("a.left.jpg", numbered_image(1)), ("a.right.jpg", numbered_image(2))]
    path = write_tar(tmp_path / "a.tar", members)
    with pytest.raises(RecordError, match=r"several images among .left.jpg, .right.jpg"):
        ImageTarDataset(path, None)
    dataset = ImageTarDataset(path, None, image="right.jpg")
    assert numbers_in(dataset[0][0]) == 2 and dataset.fields == ["left.jpg"]


@pytest.mark.parametrize(
    "member, data, problem",
    [
        (4, b"cat", r"has a \.cls that is no whole number"),
        (4, b"9" * 30, "does not fit"),
        (4, None, r"has no \.cls"),
        (5, numbered_image(1)[:300], ""),
        (5, b"", ""),
    ],
    ids=["word", "large", "missing", "cut", "empty"],
)
def test_a_bad_sample_is_named_and_can_be_skipped(tmp_path, executor, member, data, problem):
    members = numbered_members(range(4))
    members[member : member + 1] = [] if data is None else [(members[member][0], data)]
    dataset = ImageTarDataset(write_tar(tmp_path / "a.tar", members))
    with pytest.raises(RecordError, match=r"a.tar: sample '00001' \(byte .*" + problem) as caught:
        dataset[1]
    assert caught.value.key == "00001"
    for one in (dataset, dataset.cache(1 << 20)):
        loader = DataLoader(one, 4, on_error="skip", num_workers=0, seed=0)
        assert 1 not in checked_labels(loader) and len(loader.skipped) == 1


def test_a_bad_field_spoils_only_what_asks_for_it(tmp_path, monkeypatch):
    members = [("a.jpg", numbered_image(0)), ("a.txt", b"\xff"), ("a.json", b"[" * 100_000)]
    dataset = ImageTarDataset(write_tar(tmp_path / "a.tar", members), None)
    assert dataset.cache(1 << 20)[0][1] == -1
    with pytest.raises(RecordError, match=r"sample 'a'.* \.txt that is not UTF-8"):
        dataset.column("txt")
    with pytest.raises(RecordError, match=r"\.json that is (nested too deeply|not valid)"):
        dataset.column("json")
    monkeypatch.setattr("gluon_records.sources.tar.files.LARGEST_DECODED", 1000)
    monkeypatch.setattr("gluon_records.tars.members.LARGEST_DECODED", 1000)
    monkeypatch.setattr("gluon_records.sources.tar.files.read_together", None)
    with pytest.raises(RecordError, match=r"\.json of more than"):
        dataset.column("json")


def test_a_run_resumes_exactly_and_only_on_the_same_samples(shards, tmp_path):
    loader = loader_of(ImageTarDataset(shards), num_workers=0)
    batches = iter(loader)
    next(batches)
    state = json.loads(json.dumps(loader.state_dict()))
    resumed = loader_of(ImageTarDataset(numbered_shards(tmp_path, [40, 0, 1, 59])), num_workers=0)
    resumed.load_state_dict(state)
    assert same_batches(resumed, batches)
    write_tar(tmp_path / "train-002.tar", numbered_members([41]))
    other = loader_of(ImageTarDataset(tmp_path / "train-{000..003}.tar"), num_workers=0)
    with pytest.raises(ValueError, match="another loader's"):
        other.load_state_dict(state)


def test_a_hit_of_the_cache_reads_nothing(shards, executor, monkeypatch):
    plain = ImageTarDataset(shards, "txt")
    loader, expected = (loader_of(one, num_workers=0) for one in (plain.cache(1 << 22), plain))
    assert same_batches(loader, expected)
    second = list(expected)
    monkeypatch.setattr("gluon_records.sources.tar.files.read_together", None)
    monkeypatch.setattr(LocalStorage, "read", None)
    assert same_batches(loader, second)


def test_a_pickle_is_small_and_notices_other_samples(tmp_path):
    dataset = ImageTarDataset(numbered_shards(tmp_path, [200, 2]))
    assert len(dataset.keys) == len(dataset.labels) == 202
    pickled = pickle.dumps(dataset)
    assert len(pickled) < 3000
    for one in (pickle.loads(pickled), copy.deepcopy(dataset.cache(1 << 20))):
        assert numbers_in(one[201][0]) == one[201][1] == 201
    write_tar(tmp_path / "train-001.tar", numbered_members([7, 8]))
    with pytest.raises(RecordError, match=r"train-001.tar holds other samples"):
        pickle.loads(pickled)
    with pytest.raises(RecordError, match="while open"):
        dataset[201]


def test_arrays_are_read_in_pieces(tmp_path, executor, storage_log):
    array = noise(600, 500)
    path = write_tar(tmp_path / "a.tar", [("a.npy", npy(array)), ("a.cls", b"3")])
    image, label = ImageTarDataset(path, flag=1).transform(T.CenterCrop(10))[0]
    assert np.array_equal(image, array[245:255, 295:305]) and label == 3
    assert sum(size for kind, _, size in storage_log if kind != "prefetch") < array.nbytes / 4


@pytest.mark.parametrize("label", [None, "cls", "txt"])
@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "thread_pool": False}])
def test_dict_batches_have_each_images_own_fields(shards, label, options):
    dataset = ImageTarDataset(shards, label).transform(T.ToTensor()).cache(1 << 22)
    view = dataset.as_dict(pixels="image", label="label", number="cls", text="txt", meta="json")
    with DataLoader(view, 30, shuffle=True, **options) as loader:
        for batch in [*loader, *loader]:
            numbers = numbers_in(batch["pixels"]).tolist()
            assert batch["number"].tolist() == list(batch.indices) == numbers
            assert batch["text"] == list(map(caption, numbers))
            assert batch["meta"] == [{"twice": 2 * n, "url": None} for n in numbers]
            labels = {None: [-1] * len(numbers), "cls": numbers, "txt": batch["text"]}
            assert list(batch["label"]) == labels[label]


def test_a_batch_has_a_list_of_bytes(tmp_path):
    members = [("a.jpg", numbered_image(1)), ("a.pyd", b"1\0"), ("b.jpg", numbered_image(2))]
    dataset = ImageTarDataset(write_tar(tmp_path / "a.tar", members), None)
    (batch,) = DataLoader(dataset.as_dict(image="image", data="pyd"), 2, num_workers=0)
    assert batch["data"] == [b"1\0", None]


@pytest.mark.parametrize("name", ["torch", "gluon"])
def test_the_frameworks_have_it(shards, rec, name):
    module = pytest.importorskip(f"gluon_records.{name}", exc_type=ImportError)

    def loaded(dataset):
        with module.DataLoader(dataset.transform_first(CROP), 16, shuffle=True, seed=3) as loader:
            return list(loader)

    expected = loaded(module.ImageRecordDataset(rec))
    assert same_batches(loaded(module.ImageTarDataset(shards)), expected)
    numbers = as_numpy(expected[0][1]).astype(int).tolist()
    assert loaded(module.ImageTarDataset(shards, "txt"))[0][1] == list(map(caption, numbers))
    metadata = [{"twice": 2 * n, "url": None} for n in numbers]
    assert loaded(module.ImageTarDataset(shards, "json"))[0][1] == metadata
    assert module.ImageTarDataset(shards, "json")[0][1] == {"twice": 0, "url": None}


def test_mixup_is_that_of_a_rec(shards, rec):
    steps = T.Compose([T.Resize(16), T.ToTensor()])
    loaders = [
        DataLoader(one.transform(steps), 16, shuffle=True, seed=1, mix=T.Mixup(100), num_workers=0)
        for one in (ImageTarDataset(shards), ImageRecordDataset(rec, label="class"))
    ]
    assert same_batches(*loaders)
