"""Packing the tar shards of WebDataset."""

import bz2
import gzip
import lzma
import pickle
import zipfile

import pytest

from gluon_records import DataLoader, ImageRecordDataset, ImageTarDataset
from gluon_records import transforms as T

from ..support import numbered_image
from .conftest import put
from .stored import fields_in, images_in, labels_in
from .test_archives import tar_of


def shard_of(numbers, *, key="{}", image="jpg", **others):
    """Each other member is made by a function of the sample's number, or left out for None."""
    members = []
    for n in numbers:
        own = {image: numbered_image(n), **{name: make(n) for name, make in others.items()}}
        members += [(f"{key.format(n)}.{name}", own[name]) for name in sorted(own) if own[name]]
    return tar_of(members)


def digit(n):
    return b"%d" % n


def jpegs(numbers):
    return list(map(numbered_image, numbers))


@pytest.fixture
def written(tmp_path):
    """The samples that webdataset wrote to three shards, as it reads them again."""
    webdataset = pytest.importorskip("webdataset")
    (tmp_path / "set").mkdir()
    for shard in range(3):
        with (
            open(tmp_path / f"set/{shard:02}.tar", "wb") as file,
            webdataset.TarWriter(file) as tar,
        ):
            for n in range(5 * shard, 5 * shard + 5):
                sample = {"__key__": f"é/{99 - n}", "jpg": numbered_image(n), "cls": n % 4}
                sample.update(txt=f' {n} "😀"\r\n', json={"n": [n, None]})
                tar.write({**sample, "extra.txt": "007"} if n == 7 else sample)
    shards = webdataset.WebDataset("set/{00..02}.tar", shardshuffle=False)
    return shards.decode(only=["cls", "txt", "json", "extra.txt"])


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize("sources", ["set", "set/{00..02}.tar", "set/00.tar set/{01,02}.tar"])
def test_what_webdataset_wrote(cli, written, sources):
    cli("pack", *sources.split(), "a.rec")
    samples = list(written)
    assert images_in("a.rec") == [one["jpg"] for one in samples]
    assert labels_in("a.rec") == [one["cls"] for one in samples]
    names = ("json", "txt", "extra.txt")
    assert fields_in("a.rec") == [{name: one.get(name) for name in names} for one in samples]
    assert list(ImageRecordDataset("a.rec").files) == [one["__key__"] + ".jpg" for one in samples]


@pytest.mark.parametrize("label", ["cls", None])
def test_one_seed_gives_the_batches_of_the_shards(cli, tmp_path, label):
    for shard, numbers in enumerate([[9, 3, 5], [8, 0, 1, 7]]):
        others = {"cls": digit} if label else {}
        put(tmp_path / f"{shard}.tar", shard_of(numbers, txt=digit, json=digit, **others))
    cli("pack", "{0..1}.tar", "a.rec")
    tars, packed = ImageTarDataset("{0..1}.tar", label), ImageRecordDataset("a.rec")
    assert set(tars.fields) - {"cls"} == set(packed.fields) == {"txt", "json"}

    def batches(dataset):
        cropped = dataset.transform_first(T.RandomResizedCrop(8))
        loader = DataLoader(cropped, batch_size=3, shuffle=True, seed=1)
        return [(images.tobytes(), labels.tolist()) for images, labels in loader]

    assert all(list(tars.column(name)) == list(packed.column(name)) for name in packed.fields)
    assert batches(tars) == batches(packed)


def test_the_checksums_of_an_index_are_used(cli, tmp_path):
    data = shard_of([0, 1], cls=digit, txt=lambda n: b"caption %d" % n)
    cli("checksum", put(tmp_path / "0.tar", data))
    put(tmp_path / "0.tar", data.replace(b"caption 1", b"captain 1"))
    assert "'1.jpg' has a .txt that does not match" in cli("pack", "0.tar", "a.rec", status=1).err


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_shards_give_the_same_file(cli, tmp_path, ending, module, count):
    for n in range(count):
        data = shard_of([5 - n, 2 - n], cls=digit, txt=digit)
        put(tmp_path / f"{n}.tar", data)
        put(tmp_path / f"{n}.tar.{ending}", module.compress(data))
    cli("pack", *(f"{n}.tar" for n in range(count)), "a.rec")
    cli("pack", *(f"{n}.tar.{ending}" for n in range(count)), "b.rec")
    assert labels_in("b.rec") == [5, 2, 4, 1][: 2 * count]
    assert (tmp_path / "a.rec").read_bytes() == (tmp_path / "b.rec").read_bytes()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("damage", ["cut", "cut between members", "cut gzip", "cut inside gzip"])
def test_a_damaged_shard_is_named(cli, tmp_path, damage):
    data = shard_of([0, 1], cls=digit)
    damaged = {
        "cut": data[:1700],
        "cut between members": data[:1024],
        "cut gzip": gzip.compress(data)[:-9],
        "cut inside gzip": gzip.compress(data[:1024]),
    }
    put(tmp_path / "0.tar", data)
    put(tmp_path / "1.tar", damaged[damage])
    said = cli("pack", "0.tar", "1.tar", "a.rec", "--skip-bad", status=1).err
    assert "1.tar is cut short" in said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.tar", "1.tar"]


class Trap:
    def __reduce__(self):
        return open, ("loaded", "w")


def test_other_members_keep_their_bytes_and_no_pickle_is_loaded(cli, tmp_path):
    trap = pickle.dumps(Trap())
    put(tmp_path / "0.tar", shard_of([0], cls=digit, pyd=lambda n: trap))
    assert "'pyd' are not decoded" in cli("pack", "0.tar", "a.rec").err
    assert list(ImageRecordDataset("a.rec").column("pyd")) == [trap]
    cli("verify", "a.rec")
    cli("info", "a.rec")
    cli("show", "a.rec")
    cli("extract", "a.rec", "apart")
    cli("pack", "apart/list.jsonl", "b.rec")
    assert (tmp_path / "a.rec").read_bytes() == (tmp_path / "b.rec").read_bytes()
    assert not (tmp_path / "loaded").exists()


def test_bad_samples_are_unreadable_images(cli, tmp_path):
    labels, texts = {1: b"cat", 2: None}, {3: b"\xff"}
    put(
        tmp_path / "0.tar",
        shard_of(
            range(6),
            cls=lambda n: labels.get(n, digit(n)),
            txt=lambda n: texts.get(n, b"text"),
            jpg=lambda n: None if n == 4 else numbered_image(n),
        ),
    )
    said = cli("pack", "0.tar", "a.rec", status=1).err
    for problem in ("'1.jpg' has a .cls that", "'2.jpg' has no .cls", "'3.jpg' has a .txt that"):
        assert problem in said
    assert "'4' has no image" in said
    cli("pack", "0.tar", "a.rec", "--skip-bad")
    assert (labels_in("a.rec"), images_in("a.rec")) == ([0, 5], jpegs([0, 5]))


def test_members_are_chosen_by_their_endings(cli, tmp_path):
    others = {"right.jpg": lambda n: numbered_image(n + 2), "txt": lambda n: [b"dog", b"cat"][n]}
    put(tmp_path / "0.tar", shard_of([0, 1], image="left.jpg", cls=digit, **others))
    assert "--file-column" in cli("pack", "0.tar", "a.rec", status=1).err
    flags = "--file-column right.jpg --label-columns txt --fields cls"
    cli("pack", "0.tar", "a.rec", *flags.split())
    assert (images_in("a.rec"), labels_in("a.rec")) == (jpegs([2, 3]), [1, 0])
    assert fields_in("a.rec") == [{"cls": 0}, {"cls": 1}]
    assert ImageRecordDataset("a.rec").classes == ["cat", "dog"]


def test_splits_stay_apart_and_img2datasets_parquet_is_passed_over(cli, tmp_path):
    put(tmp_path / "set/pets-train-10.tar", shard_of([2], cls=digit))
    put(tmp_path / "set/pets-train-9.tar", shard_of([0, 1], cls=digit))
    put(tmp_path / "set/pets-train-9.parquet", b"only metadata")
    put(tmp_path / "set/pets-test-0.tar", shard_of([3]))
    put(tmp_path / "names.txt", b"a\nb\nc\n")
    cli("pack", "set", "a.rec", "--classes", "names.txt")
    assert (labels_in("a.rec"), labels_in("a_test.rec")) == ([0, 1, 2], [-1])
    assert ImageRecordDataset("a.rec").classes == ["a", "b", "c"]


def test_shuffled_shards_keep_each_sample_together(cli, tmp_path):
    put(tmp_path / "0.tgz", gzip.compress(shard_of(range(12), cls=digit, txt=digit)))
    cli("pack", "0.tgz", "a.rec", "--shuffle")
    numbers = list(map(int, labels_in("a.rec")))
    assert sorted(numbers) == list(range(12)) != numbers
    assert images_in("a.rec") == jpegs(numbers)
    assert fields_in("a.rec") == [{"txt": str(n)} for n in numbers]


@pytest.mark.parametrize(("key", "name"), [("{}", "set"), ("inner/{}", "inner")])
@pytest.mark.parametrize("image", ["jpg", "input.jpg"])
def test_one_shard_without_labels_is_one_class(cli, tmp_path, key, name, image):
    put(tmp_path / "set.tar", shard_of([1, 0], key=key, image=image, json=digit))
    cli("pack", "set.tar", "a.rec")
    assert (labels_in("a.rec"), fields_in("a.rec")) == ([0, 0], [{"json": 1}, {"json": 0}])
    assert ImageRecordDataset("a.rec").classes == [name]


@pytest.mark.parametrize(
    "names",
    [
        "0.jpg 1.jpg 0.txt 1.txt",
        "0.jpg 0.txt 1.jpg 1.txt README.txt",
        "my.0.jpg my.0.txt my.1.jpg my.1.txt",
        "0.jpg 0.png 0.txt 1.jpg 1.txt",
    ],
)
def test_a_tar_of_a_folder_with_captions_is_no_shard(cli, tmp_path, names):
    members = [(one, b"text" if "txt" in one else numbered_image(0)) for one in names.split()]
    cli("pack", put(tmp_path / "set.tar", tar_of(members)), "a.rec")
    assert fields_in("a.rec") == [{"caption": "text"}] * (len(members) - names.count("txt"))


def test_labels_outside_a_shard_are_not_lost(cli, tmp_path):
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr("0.cls", "3")
        archive.writestr("0.jpg", numbered_image(0))
    assert "--sort=name" in cli("pack", "set.zip", "a.rec", status=1).err


def test_a_class_number_needs_a_name_in_the_given_classes(cli, tmp_path):
    put(tmp_path / "0.tar", shard_of([0, 2], cls=digit))
    put(tmp_path / "two.txt", b"ant\nbee\n")
    put(tmp_path / "three.txt", b"ant\nbee\ncat\n")
    said = cli("pack", "0.tar", "a.rec", "--classes", "two.txt", status=1).err
    assert "'cls' has 2, but --classes names only the numbers from 0 to 1" in said
    cli("pack", "0.tar", "a.rec", "--classes", "three.txt")
    assert labels_in("a.rec") == [0, 2]


def test_a_member_that_never_decodes_can_be_left_out(cli, tmp_path):
    put(tmp_path / "0.tar", shard_of([0, 1], cls=digit, txt=digit, id=lambda n: b"c0ffee"))
    assert "--fields chooses" in cli("pack", "0.tar", "a.rec", status=1).err
    cli("pack", "0.tar", "a.rec", "--fields", "txt")
    assert ImageRecordDataset("a.rec").column("txt") == ["0", "1"]


def test_shards_without_a_class_get_no_label(cli, tmp_path):
    for number in range(2):
        put(tmp_path / f"{number}.tar", shard_of([number], txt=digit))
    cli("pack", "{0..1}.tar", "a.rec")
    assert labels_in("a.rec") == [-1, -1]
