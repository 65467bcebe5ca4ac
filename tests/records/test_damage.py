import os
import pickle
import shutil
import struct
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset, RecordError, RecordFileDataset, recordio

from ..support import (
    MAGIC,
    numbered_image,
    numbered_rec,
    offsets_of,
    outside_files,
    overwrite,
    write_payloads,
)

pytestmark = pytest.mark.usefixtures("executor")


@pytest.fixture
def path(tmp_path):
    return numbered_rec(tmp_path / "a.rec", 20)


def both_reads(dataset, index):
    """One record at a time and a batch at a time are different code."""
    return lambda: dataset[index], lambda: list(DataLoader(dataset, 20, num_workers=0))


@pytest.mark.parametrize("beyond", [0, -4, 4], ids=["to the end", "nearly", "past it"])
@pytest.mark.parametrize("kind", [ImageRecordDataset, RecordFileDataset])
@pytest.mark.parametrize("victim", [5, 18])
def test_a_length_that_runs_to_the_files_end_gets_one_verdict(path, kind, victim, beyond):
    offset = offsets_of(path)[victim]
    overwrite(path, offset + 4, struct.pack("<I", path.stat().st_size - offset - 8 + beyond))
    dataset, verdicts = kind(path), set()
    pools = [DataLoader(dataset, 20, num_workers=1, thread_pool=one) for one in (True, False)]
    for read in (*both_reads(dataset, victim), *(partial(list, pool) for pool in pools)):
        with pytest.raises(RecordError, match=f"record {victim} .*(claims|needs)") as caught:
            read()
        verdicts.add((caught.type, str(caught.value), caught.value.offset))
    assert len(verdicts) == 1


@pytest.mark.parametrize("indexed", [True, False])
def test_a_file_cut_inside_its_last_record(path, indexed):
    last = offsets_of(path)[-1]
    os.truncate(path, last + 100)
    if not indexed:
        os.remove(path.with_suffix(".idx"))
    with pytest.raises(
        RecordError, match=r"but the file ends after 100\.\nThe file is cut"
    ) as caught:
        ImageRecordDataset(path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.path, error.key, error.offset) == (str(path), 19 if indexed else None, last)
    assert str(error) == str(caught.value)


@given(st.data())
def test_a_file_cut_anywhere_is_refused(tmp_path, data):
    path = write_payloads(tmp_path / "a.rec", [b"abc", MAGIC + b"de" * 4 + MAGIC, b"", b"fghij"])
    os.truncate(path, data.draw(st.integers(1, path.stat().st_size - 1)))
    with pytest.raises(RecordError, match="cut short"):
        RecordFileDataset(path)


def test_a_file_cut_at_a_record_boundary(path):
    os.truncate(path, offsets_of(path)[12])
    with pytest.raises(RecordError, match=r"line 13 puts record 12 .*\nThe file is cut short"):
        ImageRecordDataset(path)


@pytest.mark.parametrize(("count", "size"), [(20, 48), (8, 24), (60, 48)])
def test_the_index_of_another_file(path, tmp_path, count, size):
    other = numbered_rec(tmp_path / "b.rec", count, size=size)
    with pytest.raises(RecordError, match="index belongs to another file"):
        ImageRecordDataset(path, index=other.with_suffix(".idx"))


def test_an_index_that_stops_early_has_to_be_named(path):
    index = path.with_suffix(".idx")
    index.write_text("".join(index.read_text().splitlines(keepends=True)[:15]))
    with pytest.raises(RecordError, match=r"a\.idx leaves out .*\n.*index=.*reindex"):
        ImageRecordDataset(path)
    assert len(ImageRecordDataset(path, index=index)) == 15


@pytest.mark.parametrize("suffix", [".rec", ".idx"])
def test_an_empty_file(path, suffix):
    os.truncate(path.with_suffix(suffix), 0)
    with pytest.raises(RecordError, match=rf"a\{suffix} is empty"):
        ImageRecordDataset(path)


@pytest.mark.parametrize(
    ("kind", "name"), [("zip", "zip"), ("tar", "tar"), ("gztar", "gzip"), ("xztar", "xz")]
)
def test_an_archive_named_rec(path, tmp_path, kind, name):
    os.replace(shutil.make_archive(str(tmp_path / "packed"), kind, tmp_path, "a.idx"), path)
    with pytest.raises(RecordError, match=f"is an? {name} archive.*\nUnpack it"):
        ImageRecordDataset(path)


@pytest.mark.parametrize("suffix", [".rec", ".idx"])
def test_a_git_lfs_pointer(path, suffix):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 99\n"
    path.with_suffix(suffix).write_text(pointer)
    with pytest.raises(RecordError, match=r"Git LFS pointer.*\n.*git lfs pull"):
        ImageRecordDataset(path)


def test_a_real_git_lfs_pointer():
    with pytest.raises(RecordError, match="git lfs pull"):
        ImageRecordDataset(outside_files("samples/records/lfs_pointer.rec"))


def test_other_things_given_as_the_file(path, tmp_path):
    with pytest.raises(RecordError, match="not a RecordIO file"):
        ImageRecordDataset(path.with_suffix(".idx"))
    with pytest.raises(RecordError, match="not a regular file"):
        ImageRecordDataset(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"missing\.rec"):
        ImageRecordDataset(tmp_path / "missing.rec")


def test_protobuf_records_opened_as_images(tmp_path):
    record = b"\n\x1c\n\x06values\x12\x12\x12\x10\n\x0c" + struct.pack("<3f", 1, 2, 3)
    path = write_payloads(tmp_path / "a.rec", [record] * 3)
    with pytest.raises(
        RecordError, match=r"not hold image records.*\n.*protobuf.*RecordFileDataset"
    ):
        ImageRecordDataset(path)
    assert list(RecordFileDataset(path)) == [record] * 3


@pytest.mark.parametrize("row", [0, 7, 19])
@pytest.mark.parametrize(
    ("at", "data", "message"),
    [
        (0, b"oops", "does not start with a RecordIO frame"),
        (7, b"\x40", "does not start with a RecordIO frame"),
        (8, b"\xff\xff\xff\xff", "promises 4,294,967,295 labels"),
    ],
)
def test_one_damaged_record_is_named_and_harms_no_other(path, row, at, data, message):
    offset = offsets_of(path)[row]
    overwrite(path, offset + at, data)
    dataset = ImageRecordDataset(path)
    for read in both_reads(dataset, row):
        with pytest.raises(RecordError, match=message) as caught:
            read()
        assert (caught.value.path, caught.value.key, caught.value.offset) == (
            str(path),
            row,
            offset,
        )
    assert [dataset[other][1] for other in range(20) if other != row] == [
        other for other in range(20) if other != row
    ]


@pytest.mark.parametrize(
    ("length", "message"), [(2**29 - 1, "needs 536,870,920 bytes"), (400, "claims 400 bytes")]
)
def test_a_wrong_length_is_not_believed(path, length, message):
    overwrite(path, offsets_of(path)[7] + 4, struct.pack("<I", length))
    for dataset in (RecordFileDataset(path), ImageRecordDataset(path)):
        for read in both_reads(dataset, 7):
            with pytest.raises(RecordError, match=f"record 7 .* {message}"):
                read()


def test_a_record_that_lacks_a_part(tmp_path):
    path = write_payloads(tmp_path / "a.rec", [b"abcd" + MAGIC + b"efgh", b"next"])
    overwrite(path, 19, b"\0")
    with pytest.raises(RecordError, match="breaks off at byte 12"):
        RecordFileDataset(path)[0]


def replace(path):
    os.replace(numbered_rec(path.with_name("b.rec"), 20, first=20), path)


def rewrite(path):
    with recordio.MXRecordIO(path, "w") as writer:
        for number in range(40):
            writer.write(recordio.pack((0, 99, number, 0), numbered_image(number)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (replace, "replaced"),
        (rewrite, "modified"),
        (lambda path: os.truncate(path, 2000), "shortened"),
        (os.remove, "moved or deleted"),
    ],
)
def test_a_file_changed_while_open(path, change, message):
    dataset = ImageRecordDataset(path)
    assert dataset[0][1] == 0
    change(path)
    for read in (*both_reads(dataset, 9), lambda: list(DataLoader(dataset, 4, on_error="skip"))):
        with pytest.raises(RecordError, match=f"a.rec was {message}.* while open"):
            read()


def test_a_pickle_notices_another_file_under_its_path(path):
    pickled = pickle.dumps(ImageRecordDataset(path))
    numbered_rec(path, 21)
    with pytest.raises(RecordError, match=r"had 20 records .* and has 21"):
        pickle.loads(pickled)


def test_a_pickle_notices_the_same_records_in_another_order(tmp_path):
    path = write_payloads(tmp_path / "a.rec", [b"aaaa", b"bbbb"])
    pickled = pickle.dumps(RecordFileDataset(path).take(1))
    write_payloads(path, [b"bbbb", b"aaaa"])
    with pytest.raises(RecordError, match="holds other records"):
        pickle.loads(pickled)


@pytest.mark.parametrize("length", [40, 208])
def test_raw_readers_do_not_believe_a_wrong_length_either(tmp_path, length):
    path = write_payloads(tmp_path / "a.rec", [b"x" * 100] * 3)
    overwrite(path, 4, struct.pack("<I", length))
    for read in (lambda: RecordFileDataset(path)[0], recordio.MXRecordIO(path, "r").read):
        with pytest.raises(RecordError, match=f"claims {length} bytes"):
            read()


def test_a_magic_word_that_its_writer_did_not_cut_at_is_data(tmp_path):
    payload = b"abcd" + MAGIC + b"efghijkl"
    (tmp_path / "a.rec").write_bytes(MAGIC + struct.pack("<I", 16) + payload)
    assert list(RecordFileDataset(tmp_path / "a.rec")) == [payload]
