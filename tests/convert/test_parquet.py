"""Packing the Parquet files of Hugging Face's datasets and of img2dataset."""

import datetime
import decimal
import math
import os
import sys
import uuid

import numpy as np
import pytest
from PIL import Image

from gluon_records import ImageRecordDataset, ImageTarDataset, RecordError
from gluon_records.convert.lists.parquet.files import ParquetFile

from ..support import by_pillow, decode, noise, numbered_image, picture
from .conftest import put
from .stored import column_of, fields_in, images_in, labels_in, records_in

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

NAMES = ["zebra", "ant", "unused", "moth"]


@pytest.fixture(scope="module")
def datasets():
    return pytest.importorskip("datasets")


def write(path, group_size=4, **columns):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=group_size)
    return path


def pairs(*items):
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    return pa.array([item and dict(zip(("bytes", "path"), item)) for item in items], kind)


def jpegs(count, start=0):
    return [numbered_image(start + n) for n in range(count)]


def by_datasets(datasets, images, labels, **more):
    dataset = datasets.Dataset.from_dict({"image": images, "label": labels, **more})
    dataset = dataset.cast_column("image", datasets.Image())
    return dataset.cast_column("label", datasets.ClassLabel(names=NAMES))


@pytest.mark.parametrize("options", ["new", "old"])
def test_what_datasets_wrote(cli, datasets, options):
    images = [{"bytes": data, "path": "same.jpg"} for data in jpegs(6)]
    images.append({"bytes": by_pillow(noise(9, 7), "PNG"), "path": None})
    labels = [3, 0, 1, -1, 0, 3, 1]
    texts = [" NA ", "007", "", None, "a\r\nb", "😀", '"']
    objects = [{"bbox": [[n, 0.5]], "id": [n]} for n in range(7)]
    dataset = by_datasets(datasets, images, labels, text=texts, objects=objects)
    if options == "new":
        dataset.to_parquet("set.parquet", batch_size=3)
    else:  # those of datasets 3: Snappy, and a dictionary of the images
        with datasets.arrow_writer.pq.ParquetWriter("set.parquet", dataset.data.schema) as writer:
            writer.write_table(dataset.data.table, row_group_size=3)
    said = cli("pack", "set.parquet", "a.rec").err
    assert images_in("a.rec") == [image["bytes"] for image in images]
    assert labels_in("a.rec") == labels
    assert "1 row has no 'label'" in said
    assert fields_in("a.rec") == [{"text": a, "objects_": b} for a, b in zip(texts, objects)]
    packed = ImageRecordDataset("a.rec")
    assert (packed.classes, list(packed.files)) == (NAMES, ["same.jpg"] * 6 + [None])


@pytest.mark.parametrize("flags", [[], ["--color", "-1"]])
def test_a_turned_image_is_stored_as_datasets_shows_it(cli, datasets, flags):
    images = []
    for kind, orientation in [
        *(("JPEG", n) for n in range(1, 9)),
        ("PNG", 6),
        ("WEBP", 8),
        ("TIFF", 6),
    ]:
        exif = Image.Exif()
        exif[0x0112] = orientation
        images.append({"bytes": by_pillow(picture(64, 48), kind, exif=exif), "path": None})
    dataset = by_datasets(datasets, images, [0] * len(images))
    dataset.to_parquet("set.parquet")
    assert "re-encoded upright" in cli("pack", "set.parquet", "a.rec", *flags).err
    assert flags or images_in("a.rec")[0] == images[0]["bytes"]
    for exif in (False, True):
        for (ours, _), row in zip(ImageRecordDataset("a.rec", exif=exif), dataset):
            assert np.abs(ours.astype(int) - np.asarray(row["image"])).mean() < 3


def test_class_labels_are_renumbered_by_name_and_may_be_several(cli, tmp_path, datasets):
    images = [{"bytes": data, "path": None} for data in jpegs(3)]
    dataset = by_datasets(datasets, images, [0, 3, -1], size=[1, 0, 1])
    dataset.cast_column("size", datasets.ClassLabel(names=["s", "l"])).to_parquet("set.parquet")
    cli("pack", "set.parquet", "a.rec")
    assert labels_in("a.rec") == [[0, 1], [3, 0], [-1, 1]]
    put(tmp_path / "names.txt", b"moth\nzebra\n")
    cli("pack", "set.parquet", "b.rec", "--label-columns", "label", "--classes", "names.txt")
    assert (labels_in("b.rec"), column_of("b.rec").classes) == ([1, 0, -1], ["moth", "zebra"])
    assert fields_in("b.rec") == [{"size": 1}, {"size": 0}, {"size": 1}]
    dataset.cast_column("label", datasets.ClassLabel(names=list("abcd"))).to_parquet("2.parquet")
    assert "different class names" in cli("pack", "set.parquet", "2.parquet", "c.rec", status=1).err


def test_img2datasets_failed_rows_are_unreadable_images(cli, tmp_path):
    first, second = jpegs(2)
    write(
        "set/00000.parquet",
        key=["000000000", "000000001", "000000002"],
        txt=["a", "b", "c"],
        error_message=[None, "HTTP Error 404", None],
        jpg=[first, None, second],
    )
    put(tmp_path / "set/00000_stats.json", b"{}")
    said = cli("pack", "set", "a.rec", status=1).err
    assert "'00000.parquet row 1' has no image (HTTP Error 404)" in said
    cli("pack", "set", "a.rec", "--skip-bad", "--fields", "key", "txt")
    assert [(header.id, header.label, *rest) for header, *rest in records_in("a.rec")] == [
        (0, -1, first, {"key": "000000000", "txt": "a"}),
        (2, -1, second, {"key": "000000002", "txt": "c"}),
    ]
    assert "row 1" in (tmp_path / "a.skipped.txt").read_text()


def test_values_that_json_lacks_are_converted_with_a_remark(cli):
    columns = {
        "blob": ([{"inner": [b"\xff\0"]}], {"inner": ["/wA="]}),
        "at": (pa.array([1_000_000_001], pa.timestamp("ns")), "1970-01-01 00:00:01.000000001"),
        "day": ([datetime.date(2020, 2, 29)], "2020-02-29"),
        "wait": (pa.array([5], pa.duration("ms")), 5),
        "price": ([decimal.Decimal("0.10")], "0.10"),
        "counts": (pa.array([[(1, "a")]], pa.map_(pa.int8(), pa.string())), [[1, "a"]]),
    }
    code = uuid.UUID(int=1)
    columns["code"] = pa.array([code.bytes], pa.uuid()), str(code)
    plain = {"half": np.array([0.5], np.float16), "large": [2**62 + 1], "far": [math.inf]}
    plain["raw"] = [b"\xff"]
    plain["kind"] = pa.array(["x"]).dictionary_encode()
    write("set.parquet", image=jpegs(1), **plain, **{name: one[0] for name, one in columns.items()})
    said = cli("pack", "set.parquet", "a.rec").err
    expected = {name: one[1] for name, one in columns.items()}
    expected.update(half=0.5, large=2**62 + 1, far=math.inf, kind="x", raw=b"\xff")
    assert fields_in("a.rec") == [expected]
    assert all(f"Column {name!r} is stored with its" in said for name in columns)


def test_a_path_is_followed_only_inside_the_folder(cli, tmp_path):
    inside, secret = jpegs(2)
    put(tmp_path / "set/images/a.jpg", inside)
    outside = put(tmp_path / "secret.jpg", secret)
    paths = ["images/a.jpg", "../secret.jpg", str(outside), outside.as_uri(), "gone.jpg", "a\0"]
    if sys.platform != "win32":
        (tmp_path / "set/link.jpg").symlink_to(outside)
        paths.append("link.jpg")
    write("set/a.parquet", image=pairs(*((None, path) for path in paths), None, (None, None)))
    cli("pack", "set/a.parquet", "a.rec", "--skip-bad")
    assert images_in("a.rec") == [inside]
    skipped = (tmp_path / "a.skipped.txt").read_text()
    assert "row 1' has no bytes, and its path '../secret.jpg' leads out" in skipped
    cli("pack", "set/a.parquet", "b.rec", "--skip-bad", "--root", tmp_path)
    assert images_in("b.rec") == [secret]


@pytest.mark.parametrize(
    "names",
    [
        [
            "data/train-00000-of-00002.parquet",
            "data/train-00001-of-00002.parquet",
            "data/test-00000-of-00001-a1.parquet",
        ],
        ["default/train/0000.parquet", "default/train/0001.parquet", "default/test/0000.parquet"],
        ["pets_train_2.parquet", "pets_train_10.parquet", "pets_test_1.parquet"],
    ],
)
def test_splits_are_never_mixed(cli, names):
    paths = [
        write(f"set/{name}", image=jpegs(1, n), label=[label])
        for n, (name, label) in enumerate(zip(names, "bcb"))
    ]
    for sources in (["set"], paths):
        cli("pack", *sources, "a.rec", "--force")
        assert (images_in("a.rec"), images_in("a_test.rec")) == (jpegs(2), jpegs(1, 2))
        assert column_of("a.rec") == column_of("a_test.rec")
    cli("pack", paths[2], "alone.rec")
    assert images_in("alone.rec") == jpegs(1, 2)


def test_splits_with_unusual_names_stay_apart(cli, tmp_path):
    for name in ("trainset", "id_test-0", "id_test-1", "ood_test-0", "extra"):
        write(f"set/{name}.parquet", image=jpegs(1))
    cli("pack", "set", "a.rec")
    counts = {path.stem: len(images_in(path)) for path in tmp_path.glob("*.rec")}
    assert counts == {"a": 1, "a_id_test": 2, "a_ood_test": 1, "a_extra": 1}


def test_subsets_are_mixed_only_if_their_files_are_named(cli):
    paths = [write(f"set/{one}/train-00000-of-00001.parquet", image=jpegs(1)) for one in "ab"]
    assert "several subsets" in cli("pack", "set", "a.rec", status=1).err
    cli("pack", *paths, "a.rec")
    assert len(images_in("a.rec")) == 2


@pytest.mark.parametrize("flags", [[], ["--shuffle"]])
def test_any_division_reads_each_row_group_once(cli, tmp_path, monkeypatch, flags):
    images, read, batches = jpegs(24), [], ParquetFile.batches
    write("1.parquet", image=images[:14], label=[n % 2 for n in range(14)], n=range(14))
    write("2.parquet", image=images[14:], label=[n % 2 for n in range(10)], more=[True] * 10)

    def noting(file, group, titles):
        read.append((file.path.name, group))
        return batches(file, group, titles)

    monkeypatch.setattr(ParquetFile, "batches", noting)
    cli("pack", "1.parquet", "2.parquet", "a.rec", "--shards", 3, "--val-ratio", 0.25, *flags)
    assert len(read) == len(set(read)) == 7
    files = [list(records_in(path)) for path in sorted(tmp_path.glob("*.rec"))]
    keys = [[header.id for header, _, _ in records] for records in files]
    assert list(map(len, keys)) == [6, 6, 6, 6]
    assert sorted(key for own in keys for key in own) == list(range(24))
    assert all(own == sorted(own) for own in keys) != bool(flags)
    for header, image, fields in (record for records in files for record in records):
        n = header.id
        assert (image, header.label) == (images[n], n % 2)
        assert fields == ({"n": n, "more": None} if n < 14 else {"n": None, "more": True})


def test_a_large_row_group_is_not_held_whole(cli):
    image = by_pillow(noise(600, 600), "BMP")
    table = pa.table({"image": [image] * 64})
    pq.write_table(table, "set.parquet", use_dictionary=False, write_batch_size=1)
    del table
    file, before = ParquetFile("set.parquet"), pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in file.batches(0, ["image"])]
    assert max(held) < 32 * len(image)
    cli("pack", "set.parquet", "a.rec", "--resize", 8)
    assert [decode(data).shape for data in images_in("a.rec")] == [(8, 8, 3)] * 64


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cut.parquet", "cut short"),
        ("urls.parquet", "no column with one image"),
        ("two.parquet", "--file-column"),
        ("two.parquet --file-column c", "no images in 'c'"),
        ("one.parquet --fields nil", "nothing of that name"),
        ("one.parquet --label-columns tags", "neither one number"),
        ("one.parquet --label-columns large", "16,777,216"),
        ("one.parquet --boxes", "--boxes means nothing for Parquet"),
        ("one.parquet --targets .", "--targets means nothing"),
        ("one.parquet one.parquet", "more than once"),
        ("one.parquet list.csv", "neither a tar shard nor"),
    ],
)
def test_errors(cli, tmp_path, words, message):
    write("one.parquet", image=jpegs(1), tags=[[1]], large=[2**24 + 1])
    write("two.parquet", a=jpegs(1), b=jpegs(1), c=[1])
    write("urls.parquet", url=["a"])
    put(tmp_path / "cut.parquet", (tmp_path / "one.parquet").read_bytes()[:-9])
    put(tmp_path / "list.csv", b"")
    sources, dashes, flags = words.partition("--")
    assert (
        message in cli("pack", *sources.split(), "a.rec", *(dashes + flags).split(), status=1).err
    )


def test_without_pyarrow_the_extra_is_named(cli, monkeypatch):
    write("one.parquet", image=jpegs(1))
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "its parquet extra" in cli("pack", "one.parquet", "a.rec", status=1).err


@pytest.mark.parametrize("ids", [[391895, 7], ["a1", None]])
def test_a_column_of_image_ids_is_what_the_dataset_gives(cli, ids):
    write("set.parquet", image=jpegs(2), image_id=ids)
    cli("pack", "set.parquet", "a.rec")
    cli("verify", "a.rec")
    cli("extract", "a.rec", "out")
    cli("pack", "out/list.jsonl", "b.rec")
    for packed in map(ImageRecordDataset, ["a.rec", "b.rec"]):
        assert packed.fields == ["image_id"] and list(packed.column("image_id")) == ids
        assert [one["id"] for one in packed.as_dict(pixels="image", id="image_id")] == ids


def test_json_columns_come_back_as_datasets_gives_them(cli, datasets):
    if not hasattr(datasets, "Json"):
        pytest.skip("this version of datasets has no Json")
    rows = [{"meta": {"a": [1, "b"]}, "notes": [{"n": 1}, [2]]}, {"meta": None, "notes": []}]
    kinds = {"meta": datasets.Json(), "notes": datasets.List(datasets.Json())}
    features = datasets.Features(image=datasets.Image(), **kinds)
    whole = [{"image": image, **row} for image, row in zip(jpegs(2), rows)]
    dataset = datasets.Dataset.from_list(whole, features)
    dataset.to_parquet("set.parquet")
    cli("pack", "set.parquet", "a.rec")
    assert fields_in("a.rec") == list(dataset.remove_columns("image")) == rows


def test_an_image_may_be_a_struct_without_a_path(cli):
    write("set.parquet", image=[{"bytes": data} for data in jpegs(2)])
    cli("pack", "set.parquet", "a.rec")
    assert images_in("a.rec") == jpegs(2)


@pytest.mark.parametrize("title", ["label", "Label", "labels", "cls"])
def test_the_usual_titles_of_labels(cli, title):
    write("set.parquet", jpg=jpegs(3), **{title: [2, 0, 1]})
    cli("pack", "set.parquet", "a.rec")
    assert labels_in("a.rec") == [2, 0, 1]


def test_no_label_is_nan_or_infinite(cli):
    write("set.parquet", image=jpegs(2), label=[0.5, math.nan], far=[1, math.inf])
    assert "1 row has no 'label'" in cli("pack", "set.parquet", "a.rec").err
    assert labels_in("a.rec") == [0.5, -1]
    said = cli("pack", "set.parquet", "b.rec", "--label-columns", "far", status=1).err
    assert "'far' has 'inf'" in said


def test_an_unfinished_download_gets_a_remark(cli):
    for name in ("train-00000-of-00003", "train-00002-of-00003", "test-00000-of-00001"):
        write(f"set/{name}.parquet", image=jpegs(1))
    said = cli("pack", "set", "a.rec").err
    assert "only 2 of the 3 files of 'train'" in said and "files of 'test'" not in said


def test_opening_a_parquet_file_points_to_pack(cli):
    write("set.parquet", image=jpegs(1))
    assert "gluon-records pack NAME.parquet" in cli("info", "set.parquet", status=1).err
    for kind in (ImageRecordDataset, ImageTarDataset):
        with pytest.raises(RecordError, match="gluon-records pack"):
            kind("set.parquet")
