"""What RecordWriter takes, what it refuses, and what comes back."""

import copy
import datetime
import enum
import gc
import io
import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import ImageRecordDataset, RecordWriter, recordio
from gluon_records.errors import InputError
from gluon_records.records.fields import fields_in, split_fields

from ...support import encode, noise, numbered_image, numbers_in, run_script
from .support import files_in, seen, write

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
IMAGE = numbered_image(0)


def written(path, images):
    with RecordWriter(path) as writer:
        for image in images:
            writer.add(image)
    return path


def stored(path):
    """The image and the fields of each record."""
    with recordio.MXRecordIO(path, "r") as reader:
        records = list(map(recordio.unpack, iter(reader.read, None)))
    return [(split_fields(data, head.id2)[0], fields_in(data, head.id2)) for head, data in records]


def test_it_writes_all_that_pack_writes(cli, pets, tmp_path, monkeypatch):
    for image in pets.glob("*/*.jpg"):
        image.with_suffix(".txt").write_text(f"a {image.parent.name}", encoding="utf-8")
    cli("pack", pets, "packed/a.rec")
    packed = ImageRecordDataset("packed/a.rec")
    monkeypatch.chdir(pets)
    with RecordWriter(tmp_path / "written" / "a.rec", packed.classes) as writer:
        for name, caption in zip(packed.files, packed.column("caption")):
            writer.add(name, name.partition("/")[0], caption=caption)
    ours, theirs = files_in(tmp_path / "written"), files_in(tmp_path / "packed")
    assert ours.keys() == theirs.keys() and len(ours) == 5
    assert ours["a.classes.json"] == theirs["a.classes.json"]
    ours, theirs = seen(tmp_path / "written" / "a.rec"), seen(tmp_path / "packed" / "a.rec")
    assert all(ours[part] == theirs[part] for part in ("samples", "files", "fields"))
    cli("verify", tmp_path / "written" / "a.rec")


def test_encoded_bytes_are_stored_unchanged(tmp_path):
    png = encode(noise(9, 7), ".png")
    (file := tmp_path / "é.png").write_bytes(png)
    path = written(tmp_path / "a.rec", [IMAGE, bytearray(png), memoryview(IMAGE), file, str(file)])
    assert [image for image, _ in stored(path)] == [IMAGE, png, IMAGE, png, png]
    assert ImageRecordDataset(path).files == [None] * 3 + [file.as_posix()] * 2


def test_encoded_bytes_in_an_array_or_a_buffer_are_not_taken_for_pixels(tmp_path):
    flat = np.frombuffer(IMAGE, np.uint8)
    path = written(tmp_path / "a.rec", [flat, flat[:, None], io.BytesIO(IMAGE)])
    assert [image for image, _ in stored(path)] == [IMAGE] * 3
    column = np.array([[255], [216], [7]], np.uint8)  # a JPEG starts with the same two bytes
    ((image, _),) = ImageRecordDataset(written(tmp_path / "b.rec", [column]), flag=0)
    assert image[..., 0].tolist() == column.tolist()


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "f4"])
def test_arrays_lose_nothing(tmp_path, dtype):
    pixels = np.random.default_rng(0).uniform(0, 255, (7, 9, 6)) * (1 if dtype == "u1" else 100)
    pixels = pixels.astype(dtype)
    arrays = [pixels[..., :3], pixels[::-1, :, 0], pixels[..., :1], pixels[..., :4], pixels]
    dataset = ImageRecordDataset(written(tmp_path / "a.rec", arrays), flag=-1)
    for array, (image, _) in zip(arrays, dataset):
        assert np.array_equal(image, np.atleast_3d(array))


def test_pillows_images_lose_nothing(tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    rgba = pillow.fromarray(noise(9, 7, channels=4))
    images = [rgba.convert("RGB").convert(mode) for mode in ("RGB", "L", "P", "1", "CMYK")] + [rgba]
    for image, (data, _) in zip(images, stored(written(tmp_path / "a.rec", images))):
        back = pillow.open(io.BytesIO(data))
        assert (back.mode, back.tobytes()) == (image.mode, image.tobytes())
    assert np.array_equal(ImageRecordDataset(tmp_path / "a.rec")[0][0], np.asarray(images[0]))
    deep = [pillow.fromarray(noise(9, 7)[..., 0].astype(kind) * 200) for kind in ("u2", "i4", "f4")]
    dataset = ImageRecordDataset(written(tmp_path / "b.rec", deep), flag=-1)
    for image, (back, _) in zip(deep, dataset):
        assert np.array_equal(back[..., 0], np.asarray(image))


def test_a_pillow_image_keeps_its_rotation(tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    (exif := pillow.Exif())[0x112] = 6
    pillow.fromarray(noise(9, 7)).save(tmp_path / "a.jpg", exif=exif)
    with pillow.open(tmp_path / "a.jpg") as image:
        path = written(tmp_path / "a.rec", [image, tmp_path / "a.jpg"])
    assert [x.shape for x, _ in ImageRecordDataset(path, exif=True)] == [(9, 7, 3)] * 2


def test_torchs_tensors_have_their_channels_first_or_last(tmp_path):
    torch = pytest.importorskip("torch")
    pixels = noise(9, 7)
    tensor = torch.from_numpy(pixels)
    with RecordWriter(tmp_path / "a.rec") as writer:
        writer.add(tensor, torch.tensor(3))
        writer.add(tensor.permute(2, 0, 1), torch.tensor(4.0))
        writer.add(tensor.permute(2, 0, 1).bfloat16().requires_grad_(), np.int64(5))
    dataset = ImageRecordDataset(tmp_path / "a.rec", flag=-1)
    assert all(np.array_equal(image, pixels) for image, _ in dataset)
    assert dataset.labels.tolist() == [3, 4, 5]


def test_mxnets_arrays_are_taken(tmp_path, mx):
    with RecordWriter(tmp_path / "a.rec") as writer:
        writer.add(mx.nd.array(noise(9, 7), dtype="uint8"), mx.nd.array([1, 2]))
    image, label = ImageRecordDataset(tmp_path / "a.rec")[0]
    assert np.array_equal(image, noise(9, 7)) and label.tolist() == [1, 2]


def labelled(path, labels, **options):
    with RecordWriter(path, **options) as writer:
        for label in labels:
            writer.add(IMAGE, label)
    dataset = ImageRecordDataset(path)
    return dataset.labels.tolist(), dataset.classes


def test_labels_are_numbers_vectors_or_names(tmp_path):
    assert labelled(tmp_path / "a.rec", [2, 0.5, None, np.True_]) == ([2, 0.5, -1, 1], None)
    assert labelled(tmp_path / "b.rec", [[1, 2], np.array([3, 4])]) == ([[1, 2], [3, 4]], None)
    names = [None, "z", "é", np.str_("z"), "e\u0301", 1]
    assert labelled(tmp_path / "c.rec", names) == ([-1, 0, 1, 0, 1, 1], ["z", "é"])
    assert labelled(tmp_path / "d.rec", ["b", 0], classes=["a", "b", "c"]) == ([1, 0], list("abc"))


def test_an_enums_member_is_the_name_that_it_equals(tmp_path):
    animal = enum.Enum("Animal", {"CAT": "cat", "DOG": "dog"}, type=str)
    labels = [animal.DOG, "dog", "cat"]
    assert labelled(tmp_path / "a.rec", labels) == ([0, 0, 1], ["dog", "cat"])
    assert labelled(tmp_path / "b.rec", labels, classes=animal) == ([1, 1, 0], ["cat", "dog"])


def test_a_whole_label_is_stored_exactly_or_refused(tmp_path):
    exact = [2**24, -(2**24), 2**24 + 2, np.int64(2**40)]
    assert labelled(tmp_path / "a.rec", exact) == (exact, None)
    for label in (2**24 + 1, np.int64(2**24 + 1), np.array([0, 2**24 + 1])):
        with pytest.raises(InputError, match="16,777,217 would be stored as 16,777,216"):
            labelled(tmp_path / "b.rec", [label])
    assert labelled(tmp_path / "b.rec", [float(2**24 + 1)]) == ([2**24], None)


CIRCLE = []
CIRCLE.append(CIRCLE)
REFUSED = [
    ({"image": b""}, "the image"),
    ({"image": b"no image"}, "the image"),
    ({"image": IMAGE[:400]}, "the image"),
    ({"image": "missing.jpg"}, "missing.jpg"),
    ({"image": None}, "NoneType"),
    ({"image": np.zeros((3, 8, 8), "u1")}, "channels last"),
    ({"image": np.zeros((2, 8, 8, 3), "u1")}, "shape"),
    ({"image": np.zeros((0, 8, 3), "u1")}, "shape"),
    ({"image": np.zeros((8, 8), bool)}, "type bool"),
    ({"label": 1}, "not the number of a class"),
    ({"label": 0.5}, "not the number of a class"),
    ({"label": math.nan}, "no finite"),
    ({"label": [1e39]}, "no finite"),
    ({"label": [2**24 + 1, 0]}, "would be stored as"),
    ({"label": []}, "is empty"),
    ({"label": [[1], [2]]}, "Flatten"),
    ({"label": ["cat", "dog"]}, "list with names"),
    ({"label": b"cat"}, "type bytes"),
    ({"note": (1, 2)}, "Give a list"),
    ({"note": {"a": [np.zeros(2)]}}, r"note\['a'\]\[0\] is of type ndarray"),
    ({"note": {1: 2}}, "has the key 1"),
    ({"note": [b"bytes"]}, "type bytes"),
    ({"note": datetime.date(2020, 1, 1)}, "type date"),
    ({"note": np.datetime64("2020-01-01T00:00:00.000000000")}, "type datetime64"),
    ({"note": "\ud83d" + "\ude00"}, "surrogates"),
    ({"note": CIRCLE}, "holds itself"),
    ({"other": 1}, "earlier records lack 'other'"),
    ({"objects": 1}, "own use"),
    ({"x" * 256: 1}, "no field can be named"),
]


def test_a_refused_record_changes_nothing(tmp_path):
    with RecordWriter(tmp_path / "tried" / "a.rec") as writer:
        with pytest.raises(InputError):
            writer.add(b"", "ant", first=1)
        writer.add(IMAGE, "cat", note=1)
        for arguments, message in REFUSED:
            with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message) as caught:
                writer.add(**{"image": IMAGE, "label": "ant", "note": 1, **arguments})
            assert "a.rec: record 1" in str(caught.value) or message == "missing.jpg"
        with pytest.raises(InputError, match="lacks 'note'"):
            writer.add(IMAGE, "ant")
        writer.add(IMAGE, "dog", note=None)
    with RecordWriter(tmp_path / "plain" / "a.rec") as writer:
        writer.add(IMAGE, "cat", note=1)
        writer.add(IMAGE, "dog", note=None)
    assert files_in(tmp_path / "tried") == files_in(tmp_path / "plain")


def test_names_that_would_get_wrong_numbers_are_refused(tmp_path):
    with pytest.raises(InputError, match="'ant' is none of the classes"):
        labelled(tmp_path / "a.rec", ["ant"], classes=["cat"])
    with pytest.raises(InputError, match="earlier labels are numbers"):
        labelled(tmp_path / "a.rec", [0, "ant"])
    for classes in ("cat", {"cat"}, {"cat": 0}, [1], [], ["é", "e\u0301"]):
        with pytest.raises((TypeError, InputError), match="classes"):
            RecordWriter(tmp_path / "a.rec", classes)
    assert not files_in(tmp_path)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
VALUES = st.recursive(SCALARS, lambda x: st.lists(x) | st.dictionaries(st.text(), x), max_leaves=6)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(values=st.lists(VALUES | st.binary(), min_size=1, max_size=5))
def test_what_json_holds_comes_back_unchanged(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("values") / "a.rec"
    with RecordWriter(path) as writer:
        for value in values:
            writer.add(IMAGE, self=value)
    assert repr([fields["self"] for _, fields in stored(path)]) == repr(values)


def test_numpys_scalars_become_pythons_and_fields_keep_one_order(tmp_path):
    with RecordWriter(tmp_path / "a.rec") as writer:
        writer.add(IMAGE, a=np.float32(0.1), b=[np.uint64(2**63), np.False_, np.str_("é")])
        writer.add(IMAGE, b=None, a=1)
    expected = [{"a": float(np.float32(0.1)), "b": [2**63, False, "é"]}, {"a": 1, "b": None}]
    assert json.dumps([fields for _, fields in stored(tmp_path / "a.rec")]) == json.dumps(expected)


@pytest.mark.parametrize("name", ["a.rec", "a.idx", "a.classes.json", "a-00000-of-00002.rec"])
def test_an_existing_dataset_is_never_replaced(tmp_path, name):
    with pytest.raises(InputError, match="exists"), RecordWriter(tmp_path / "a.rec") as writer:
        writer.add(IMAGE, "cat")
        (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(InputError, match="exists"):
        RecordWriter(tmp_path / "a.rec")
    assert files_in(tmp_path) == {name: b"mine"}


def test_somebody_elses_sum_is_left_alone(tmp_path):
    (tmp_path / "a.sum").write_text("my own sums")
    with pytest.warns(UserWarning, match="not ours"):
        write(tmp_path / "a.rec", range(2))
    write(tmp_path / "a.rec", [2], append=True)
    assert (tmp_path / "a.sum").read_text() == "my own sums"
    assert len(ImageRecordDataset(tmp_path / "a.rec")) == 3


def test_misuse_is_an_error_and_leaves_nothing(tmp_path):
    for path, message in [(tmp_path / "a.tar", r"ends in \.rec"), ("s3://b/a.rec", "is a URL")]:
        with pytest.raises(InputError, match=message):
            RecordWriter(path)
    with pytest.raises(InputError, match="no record was added"):
        RecordWriter(tmp_path / "a.rec").close()
    writer = RecordWriter(tmp_path / "a.rec")
    writer.add(IMAGE)
    with pytest.raises(TypeError, match="cannot be pickled"):
        copy.copy(writer)
    with pytest.warns(UserWarning, match="never closed"):
        del writer
        gc.collect()
    assert not files_in(tmp_path)
    with RecordWriter(tmp_path / "a.rec") as writer:
        writer.add(IMAGE)
        writer.close()
    with pytest.raises(ValueError, match="is closed"):
        writer.add(IMAGE)


def test_threads_share_a_writer(tmp_path):
    with RecordWriter(tmp_path / "a.rec") as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: writer.add(numbered_image(n), str(n % 7), n=n), range(60)))
    dataset = ImageRecordDataset(tmp_path / "a.rec")
    numbers = numbers_in(np.stack([image for image, _ in dataset])).tolist()
    assert numbers == list(dataset.column("n")) and sorted(numbers) == list(range(60))
    assert [dataset.classes[int(y)] for y in dataset.labels] == [str(n % 7) for n in numbers]


def test_numbered_shards_share_one_class_file(tmp_path):
    paths = [tmp_path / f"a-{number:05}-of-00005.rec" for number in range(5)]
    with pytest.raises(InputError, match="the same classes="):
        labelled(paths[0], ["cat"])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda path: labelled(path, ["b"], classes=["a", "b"]), paths[:4]))
    for classes in (["b", "a"], ["a", "b", "c"]):
        with pytest.raises(InputError, match="classes="):
            RecordWriter(paths[4], classes)
    assert labelled(paths[4], ["a"]) == ([0], ["a", "b"])
    assert ImageRecordDataset(paths).labels.tolist() == [1, 1, 1, 1, 0]
    assert [path.name for path in tmp_path.glob("*.json")] == ["a.classes.json"]


def test_importing_the_package_does_not_load_the_writer(tmp_path):
    script = """
    import sys, gluon_records
    assert "gluon_records.convert" not in sys.modules and "RecordWriter" in dir(gluon_records)
    assert gluon_records.RecordWriter and not hasattr(gluon_records, "Writer")
    """
    run_script(tmp_path, script)


def test_an_image_id_is_a_field_like_any_other(tmp_path):
    with RecordWriter(path := tmp_path / "a.rec") as writer:
        writer.add(IMAGE, image_id=70, caption="a")
    with RecordWriter(path, append=True) as writer:
        with pytest.raises(InputError, match="lacks 'image_id'"):
            writer.add(IMAGE, caption="b")
        writer.add(IMAGE, caption="b", image_id=5)
    assert ImageRecordDataset(path).column("image_id").tolist() == [70, 5]
