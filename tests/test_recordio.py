import copy
import errno
import os
import pickle
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records import RecordError, RecordFileDataset, recordio
from gluon_records.records.framing import frame

from .support import MAGIC, in_fork, picture, run_script, write_payloads

pieces = st.sampled_from([MAGIC, MAGIC, b"abcd", MAGIC[:2], MAGIC[2:]]) | st.binary(max_size=9)
payloads = st.lists(pieces, max_size=8).map(b"".join)
ids = st.sampled_from([0xCED7230A, 0xCED7230A << 32, 0xCED7230ACED7230A]) | st.integers(
    0, 2**64 - 1
)
values = st.just(struct.unpack("<f", MAGIC)[0]) | st.floats(width=32, allow_nan=False)
headers = st.tuples(st.integers(0, 9), values | st.lists(values, max_size=5), ids, ids)
records = st.lists(payloads | st.builds(recordio.pack, headers, payloads), min_size=1, max_size=8)


@pytest.mark.parametrize(
    ("payload", "parts"),
    [
        (b"", [(0, b"")]),
        (MAGIC, [(1, b""), (3, b"")]),
        (b"abcd" + MAGIC + b"xy", [(1, b"abcd"), (3, b"xy")]),
        (MAGIC * 2, [(1, b""), (2, b""), (3, b"")]),
        (b"a" + MAGIC, [(0, b"a" + MAGIC)]),
    ],
)
def test_payloads_are_cut_at_aligned_magic_words(payload, parts):
    assert frame(payload) == b"".join(
        MAGIC + struct.pack("<I", flag << 29 | len(data)) + data + bytes(-len(data) % 4)
        for flag, data in parts
    )


@given(records)
def test_files_are_byte_identical_to_mxnets_and_each_reads_the_others(mx, tmp_path, items):
    keys = [7 * number % 11 for number in range(len(items))]
    for name, module in (("ours", recordio), ("theirs", mx.recordio)):
        writer = module.MXIndexedRecordIO(f"{tmp_path}/{name}.idx", f"{tmp_path}/{name}.rec", "w")
        for key, item in zip(keys, items):
            writer.write_idx(key, item)
        assert writer.tell() == sum(len(frame(item)) for item in items)
        writer.close()
    for suffix in (".rec", ".idx"):
        assert (tmp_path / f"ours{suffix}").read_bytes() == (
            tmp_path / f"theirs{suffix}"
        ).read_bytes()
    for name, module in (("theirs", recordio), ("ours", mx.recordio)):
        reader = module.MXIndexedRecordIO(f"{tmp_path}/{name}.idx", f"{tmp_path}/{name}.rec", "r")
        assert reader.keys == keys
        assert [reader.read_idx(key) for key in reversed(keys)] == items[::-1]
        reader = module.MXRecordIO(f"{tmp_path}/{name}.rec", "r")
        assert [reader.read() for _ in items] == items
        assert reader.read() is None
    assert list(RecordFileDataset(tmp_path / "theirs.rec")) == items


@pytest.mark.filterwarnings("ignore:tostring")
@given(headers, payloads)
def test_pack_and_unpack_agree_with_mxnets(mx, header, payload):
    packed = recordio.pack(header, payload)
    assert packed == mx.recordio.pack(header, payload)
    (ours, our_rest), (theirs, their_rest) = recordio.unpack(packed), mx.recordio.unpack(packed)
    assert our_rest == their_rest == payload
    for our_field, their_field in zip(ours, theirs):
        assert type(our_field) is type(their_field)
        assert np.array_equal(our_field, their_field)


@pytest.mark.filterwarnings("ignore:tostring")
@pytest.mark.parametrize("options", [{}, {"quality": 60}, {"quality": 3, "img_fmt": ".png"}])
def test_pack_img_and_unpack_img_agree_with_mxnets(mx, options):
    packed = recordio.pack_img((0, 1, 2, 0), picture(40, 30), **options)
    assert packed == mx.recordio.pack_img((0, 1, 2, 0), picture(40, 30), **options)
    for flag in (-1, 0, 1):
        assert np.array_equal(
            recordio.unpack_img(packed, flag)[1], mx.recordio.unpack_img(packed, flag)[1]
        )


def test_images_come_back_as_they_were_given_and_damage_is_an_error():
    packed = recordio.pack_img(recordio.IRHeader(0, 4, 9, 0), picture(40, 30), img_fmt=".png")
    header, image = recordio.unpack_img(packed)
    assert header == (0, 4.0, 9, 0)
    assert np.array_equal(image, picture(40, 30))
    with pytest.raises(RecordError, match=r"id 9 .* cannot be decoded"):
        recordio.unpack_img(packed[:60])
    with pytest.raises(RecordError, match="too few"):
        recordio.unpack(b"short")


def test_the_habits_of_mxnet_users_work(tmp_path):
    paths = tmp_path / "a.idx", tmp_path / "a.rec"
    writer = recordio.MXIndexedRecordIO(*paths, "w")
    for key in range(20):
        writer.write_idx(key, b"%d" % key)
    del writer
    reader = recordio.MXIndexedRecordIO(*paths, "r")
    random.Random(0).shuffle(reader.keys)
    assert reader.keys != sorted(reader.keys) == list(range(20))
    assert reader.idx[1] == 12
    reader.seek(5)
    assert [reader.read(), reader.read(), reader.read_idx(2), reader.read()] == [
        b"5",
        b"6",
        b"2",
        b"3",
    ]
    reader.reset()
    assert reader.read() == b"0"
    assert pickle.loads(pickle.dumps(reader)).read_idx(19) == b"19"
    with pytest.raises(KeyError, match="no key 20"):
        reader.read_idx(20)
    with pytest.raises(ValueError, match="needs 'w'"):
        reader.write(b"")
    reader.close()
    with pytest.raises(ValueError, match="closed"):
        reader.read()


def test_string_keys_keep_their_spelling(tmp_path):
    path = write_payloads(tmp_path / "a.rec", [b"1", b"2", b"3"], ["007", "7", "é b"])
    reader = recordio.MXIndexedRecordIO(tmp_path / "a.idx", path, "r", key_type=str)
    assert [reader.read_idx(key) for key in ("007", "7", "é b")] == [b"1", b"2", b"3"]
    with pytest.raises(RecordError, match="key_type=str"):
        recordio.MXIndexedRecordIO(tmp_path / "a.idx", path, "r")


def test_threads_and_forks_share_a_reader(tmp_path):
    items = [b"%d" % number * 50 for number in range(500)]
    path = write_payloads(tmp_path / "a.rec", items)
    reader = recordio.MXIndexedRecordIO(tmp_path / "a.idx", path, "r")
    assert reader.read() == items[0]
    assert in_fork(lambda: list(iter(reader.read, None)) == items[1:])
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: reader.read(), range(499))) == sorted(items[1:])
        assert list(pool.map(reader.read_idx, range(500))) == items


def test_a_writer_refuses_what_would_damage_its_file(tmp_path):
    writer = recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w", key_type=str)
    writer.write_idx("a", b"first")
    for duplicate in (pickle.dumps, copy.copy, copy.deepcopy):
        with pytest.raises(TypeError, match="cannot be pickled"):
            duplicate(writer)
    with pytest.raises(RecordError, match="duplicate key 'a'"):
        writer.write_idx("a", b"again")
    with pytest.raises(ValueError, match="would not survive"):
        writer.write_idx("a\tb", b"tab")
    with pytest.raises(TypeError, match="encode"):
        writer.write_idx("b", "text")

    def refused_elsewhere():
        for call in (lambda: writer.write_idx("b", b"child"), writer.reset):
            with pytest.raises(RuntimeError, match="another process"):
                call()
        writer.close()
        return True

    assert in_fork(refused_elsewhere)
    writer.write_idx("b", bytearray(b"second"))
    writer.close()
    assert list(RecordFileDataset(tmp_path / "a.rec")) == [b"first", b"second"]


@pytest.mark.parametrize(
    "label", [2**24 + 1, np.int64(2**24 + 1), [0.5, 2**24 + 1], np.array([1, -(2**24) - 1])]
)
def test_an_integer_label_that_float32_would_round_is_refused(label):
    with pytest.raises(ValueError, match="16,777,217 would be stored as"):
        recordio.pack((0, label, 0, 0), b"")


def test_large_labels_that_are_exact_or_floats_are_kept():
    header, _ = recordio.unpack(recordio.pack((0, [2**24 + 2, 2.0**24 + 1], 0, 0), b""))
    assert header.label.tolist() == [2**24 + 2, 2**24]


def test_a_full_disk_is_an_error_at_the_write(tmp_path):
    os.symlink("/dev/full", tmp_path / "a.idx")
    writer = recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w")
    with pytest.raises(OSError, match="incomplete") as caught:
        writer.write_idx(0, b"whole, but not indexed")
    assert caught.value.errno == errno.ENOSPC
    with pytest.raises(RecordError, match="earlier write failed"):
        writer.write_idx(1, b"")
    os.remove(tmp_path / "a.idx")
    with pytest.raises(RecordError, match="is empty"):
        RecordFileDataset(tmp_path / "a.rec")


@pytest.mark.parametrize("room", [1080, 1082, 1100], ids=["boundary", "frame", "payload"])
def test_a_file_that_ran_out_of_room_never_looks_whole(tmp_path, room):
    source = """
        import resource, sys
        from gluon_records import recordio
        writer = recordio.MXIndexedRecordIO(sys.argv[1] + "/a.idx", sys.argv[1] + "/a.rec", "w")
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
        for key in range(20):
            writer.write_idx(key, bytes(100))
    """
    assert "The file is incomplete" in run_script(tmp_path, source, tmp_path, room, status=1)[1]
    with pytest.raises(RecordError, match="cut short"):
        RecordFileDataset(tmp_path / "a.rec")
    os.remove(tmp_path / "a.idx")
    with pytest.raises(RecordError, match="cut short"):
        RecordFileDataset(tmp_path / "a.rec")


def test_a_writer_that_cannot_open_one_file_leaves_the_other(tmp_path):
    path = write_payloads(tmp_path / "a.rec", [b"kept"])
    for paths in [(tmp_path / "a.idx", tmp_path / "no/a.rec"), (tmp_path / "no/a.idx", path)]:
        with pytest.raises(FileNotFoundError):
            recordio.MXIndexedRecordIO(*paths, "w")
    assert list(RecordFileDataset(path)) == [b"kept"]


def test_assigned_attributes_take_effect_at_the_next_open(tmp_path):
    file = recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w")
    file.write_idx(1, b"one")
    file.uri, file.idx_path = tmp_path / "b.rec", tmp_path / "b.idx"
    file.open()
    file.write_idx(2, b"two")
    file.flag = "r"
    file.write_idx(3, b"three")
    file.reset()
    assert not file.writable and list(map(file.read_idx, file.keys)) == [b"two", b"three"]
    assert list(RecordFileDataset(tmp_path / "a.rec")) == [b"one"]


def test_a_writer_becomes_a_reader_as_mxnets_does(mx, tmp_path):
    for module in (mx.recordio, recordio):
        file = module.MXRecordIO(str(tmp_path / f"{module.__name__}.rec"), "w")
        file.write(b"kept")
        file.close()
        file.flag = "r"
        file.open()
        assert file.read() == b"kept"
