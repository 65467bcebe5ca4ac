import contextlib
import os
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset, RecordError, VerificationDataset
from gluon_records import transforms as T
from gluon_records.sources.source import Reading

from ..support import MAGIC, decode, encode, noise, npy, numbered_image, numbered_rec, numbers_in

SAME = [True, False, False, True]
IMAGES = [numbered_image(n) for n in range(7)] + [encode(decode(numbered_image(7)), ".png")]
# Python 2.7's cPickle wrote these at protocols 0 and 2: four numbered PNGs, as strings or arrays.
PYTHON_2 = sorted((Path(__file__).parent / "data").glob("python2_*.bin"))


def write_bin(path, images=IMAGES, same=SAME, protocol=4):
    path.write_bytes(pickle.dumps((images, same), protocol))
    return path


@pytest.fixture
def path(tmp_path):
    return write_bin(tmp_path / "lfw.bin")


def assert_holds(dataset, images=IMAGES, same=SAME):
    assert dataset.same.dtype == bool and dataset.same.tolist() == same
    assert len(dataset) == len(images)
    for number, (image, label) in enumerate(dataset):
        assert np.array_equal(image, decode(images[number])) and label == same[number // 2]


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize(
    ("as_image", "as_same"),
    [
        (bytes, list),
        (bytearray, lambda same: list(map(int, same))),
        (lambda data: np.frombuffer(data, np.uint8), np.array),
        (lambda data: np.array(list(data), np.uint8)[:, None], lambda same: list(np.array(same))),
    ],
)
def test_every_way_of_pickling(tmp_path, protocol, as_image, as_same):
    path = write_bin(tmp_path / "a.bin", list(map(as_image, IMAGES)), as_same(SAME), protocol)
    assert_holds(VerificationDataset(path))


def test_files_of_python_2():
    assert len(PYTHON_2) == 4
    for path in PYTHON_2:
        dataset = VerificationDataset(path)
        assert numbers_in([image for image, _ in dataset]).tolist() == [0, 1, 2, 3]
        assert dataset.same.tolist() == [True, False]


def test_repeated_images_arrays_and_magic_words(tmp_path, executor):
    pixels = noise(16, 16)
    pixels.reshape(-1)[8:12] = list(MAGIC)
    images = [IMAGES[0], IMAGES[0], IMAGES[0], npy(pixels)]
    dataset = VerificationDataset(write_bin(tmp_path / "a.bin", images, [True, False]))
    assert [label for _, label in dataset] == dataset.labels.tolist() == [True, True, False, False]
    assert np.array_equal(dataset[2][0], decode(IMAGES[0]))
    assert np.array_equal(dataset[3][0], pixels)


def test_batches_are_fused_and_in_order(path, executor):
    dataset = VerificationDataset(path).transform_first(T.Compose([T.Resize(16), T.ToTensor()]))
    loader = DataLoader(dataset, 3, num_workers=2)
    data, same = (np.concatenate(column) for column in zip(*loader))
    assert numbers_in(data).tolist() == list(range(8))
    assert same.dtype == bool and same[::2].tolist() == SAME
    assert loader.stats().fused == ("Resize", "ToTensor")
    assert dataset.classes is None and dataset.targets[::2].tolist() == [1, 0, 0, 1]


def test_the_extension_reads_and_probes_the_images(path):
    images, _ = VerificationDataset(path)._pipeline.source.read(np.arange(8), Reading())
    assert images.is_plain.tolist() == [True] * 8


def test_worker_processes_do_not_need_the_file(path, start_method):
    dataset = VerificationDataset(path)
    path.unlink()
    with DataLoader(dataset, 8, num_workers=1, thread_pool=False) as loader:
        assert numbers_in(next(iter(loader))[0]).tolist() == list(range(8))


def test_a_pickled_dataset_notices_another_file(path):
    pickled = pickle.dumps(VerificationDataset(path))
    assert len(pickled) < 2000
    assert_holds(pickle.loads(pickled))
    write_bin(path, same=[False] * 4)
    with pytest.raises(RecordError, match="other images or booleans"):
        pickle.loads(pickled)


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_that_runs_code_is_refused_by_name(tmp_path, protocol):
    trace = tmp_path / "ran"
    path = write_bin(tmp_path / "a.bin", [IMAGES[0], Calls(os.mkdir, str(trace))], [True], protocol)
    with pytest.raises(RecordError, match=r"a\.bin is a pickle that asks for '\w+\.mkdir'"):
        VerificationDataset(path)
    assert not trace.exists()
    pickle.loads(path.read_bytes())
    assert trace.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04...", "zip archive"),
        (b"<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\0\1\2\3 weights", "no verification set"),
        (b"\x80\x04\x8e" + struct.pack("<Q", 2**60), "cut short"),
        (b"\x80\x05\x96" + struct.pack("<Q", 2**40), "cut short"),
        (b"\x80\x02]r\xff\xff\xff\xff.", "a list of 0 items"),
        ({"images": []}, "has a dict"),
        (([], []), "no pairs"),
        ((IMAGES, SAME, SAME), "a tuple of 3 items"),
        ((IMAGES[:7], SAME), "7 images and 4 booleans"),
        ((IMAGES[:2], [2]), "2 for pair 0"),
        ((IMAGES[:2], [-1]), "-1 for pair 0"),
        ((["a.jpg", "b.jpg"], [True]), "the text 'a.jpg' as image 0"),
        (([noise(4, 4)] * 2, [True]), r"shape \(4, 4, 3\) as image 0"),
        (([np.zeros(4, object)] * 2, [True]), "neither uint8 nor bool"),
        (([Calls(bytes, 2**40)] * 2, [True]), "not stored in it"),
    ],
)
def test_a_foreign_file_is_named_for_what_it_is(tmp_path, content, message):
    path = tmp_path / "a.bin"
    path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content))
    with pytest.raises(RecordError, match=rf"(?s)a\.bin .*{message}"):
        VerificationDataset(path)


def test_other_mistakes(path, tmp_path):
    with pytest.raises(RecordError, match="Open it with ImageRecordDataset"):
        VerificationDataset(numbered_rec(tmp_path / "a.rec", 2))
    with pytest.raises(TypeError, match=r"one \.bin file"):
        VerificationDataset([path, path])
    path.write_bytes(path.read_bytes() * 2)
    with pytest.warns(UserWarning, match="bytes after its pickle"):
        VerificationDataset(path)
    with pytest.raises(RecordError, match="open it with VerificationDataset"):
        ImageRecordDataset(path)


def test_a_bad_image_is_named_by_its_pair_and_never_replaced(path, executor):
    images = [*IMAGES[:5], IMAGES[5][:-40], *IMAGES[6:]]
    dataset = VerificationDataset(write_bin(path, images))
    with pytest.raises(RecordError, match=r"lfw\.bin: image 5 \(pair 2\)") as caught:
        dataset[5]
    assert caught.value.key == 5 and "skip" not in str(caught.value)
    for options in (
        {"num_workers": 0},
        {"num_workers": 2},
        {"num_workers": 1, "thread_pool": False},
    ):
        with pytest.raises(RecordError, match="image 5"):
            list(DataLoader(dataset, 4, on_error="skip", **options))


@settings(max_examples=300)
@given(st.data())
def test_a_cut_file_is_an_error_and_a_changed_one_is_nothing_worse(tmp_path, data):
    images = [b"first", np.frombuffer(b"second", np.uint8)]
    whole = pickle.dumps((images, [np.True_]), data.draw(st.integers(0, 5)))
    path, at = tmp_path / "a.bin", data.draw(st.integers(0, len(whole) - 1))
    path.write_bytes(whole[:at])
    with pytest.raises(RecordError, match=r"a\.bin"):
        VerificationDataset(path)
    path.write_bytes(whole[:at] + data.draw(st.binary(min_size=1, max_size=2)) + whole[at + 1 :])
    with contextlib.suppress(RecordError):
        assert len(VerificationDataset(path)) == 2
