"""Appends, the marker, and other programs that meet a writer."""

import json
import os
import shutil
import sys
import threading

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError, RecordWriter, recordio
from gluon_records.errors import InputError

from ...support import (
    in_fork,
    numbered_image,
    numbered_rec,
    numbers_in,
    run_script,
    write_images,
    write_payloads,
)
from .support import contents, files_in, seen, write

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
IMAGE = numbered_image(0)


def unfinished_copy(path, folder):
    """The files as a kill during an append leaves them. The original gets the append."""
    with RecordWriter(path, append=True) as writer:
        writer.add(IMAGE, "new", caption="")
        shutil.copytree(path.parent, folder, ignore=shutil.ignore_patterns(".*"))
    return folder / path.name


def test_appends_give_the_same_files_as_one_writer(tmp_path):
    whole, parts = write(tmp_path / "whole" / "a.rec", range(9)), tmp_path / "parts" / "a.rec"
    inode = write(parts, range(2), append=True).stat().st_ino
    for numbers in (range(2, 3), (), range(3, 9)):
        write(parts, numbers, append=True)
    files = files_in(parts.parent)
    del files[".a.rec.appends"]
    assert files == files_in(whole.parent) and parts.stat().st_ino == inode


def test_an_append_keeps_what_pack_wrote(cli, pets, tmp_path):
    cli("pack", pets, "a.rec")
    before = seen(tmp_path / "a.rec")
    with RecordWriter("a.rec", append=True) as writer:
        writer.add(pets / "dog" / "0.jpg", "dog")
        writer.add(IMAGE, "ant")
    after = seen(tmp_path / "a.rec")
    assert after["classes"] == ["cat", "dog", "émeu", "ant"]
    assert after["records"][:60] == before["records"] and after["keys"][60:] == [60, 61]
    assert after["files"] == [*before["files"], (pets / "dog" / "0.jpg").as_posix(), None]
    assert [label for _, label in after["samples"][60:]] == [1, 3]
    cli("verify", "a.rec")


def test_an_append_continues_the_columns_of_a_csv(cli, pets, tmp_path):
    (pets / "list.csv").write_text("file,kind,age\ncat/0.jpg,cat,2.5\ndog/0.jpg,dog,4\n")
    cli("pack", pets / "list.csv", "a.rec")
    with RecordWriter("a.rec", append=True) as writer:
        with pytest.raises(InputError, match="a value for each"):
            writer.add(IMAGE, "dog")
        writer.add(IMAGE, ["ant", 0.5])
    dataset = ImageRecordDataset("a.rec")
    assert dataset.labels[-1].tolist() == [2, 0.5] and dataset.classes == ["cat", "dog", "ant"]


def test_classes_may_extend_those_of_the_file_but_not_move_them(tmp_path):
    path = write(tmp_path / "a.rec", range(2))
    with pytest.raises(InputError, match="class 0 is 'cat' in the file, but 'dog'"):
        RecordWriter(path, ["dog", "cat"], append=True)
    RecordWriter(path, ["cat", "dog", "ant"], append=True).close()
    assert ImageRecordDataset(path).classes == ["cat", "dog", "ant"]


@pytest.mark.parametrize("keys", [[7, 3], ["b", "9"]])
def test_new_keys_follow_the_highest(tmp_path, keys):
    payloads = [recordio.pack((0, 0, 0, 0), IMAGE)] * 2
    path = write_payloads(tmp_path / "a.rec", payloads, keys)
    index = path.with_suffix(".idx")
    index.write_bytes(index.read_bytes().replace(b"\n", b"\r\n").rstrip())
    with RecordWriter(path, append=True) as writer:
        with pytest.raises(InputError, match="earlier labels are numbers"):
            writer.add(IMAGE, "cat")
        with pytest.raises(InputError, match="earlier records lack 'caption'"):
            writer.add(IMAGE, 1, caption="")
        writer.add(IMAGE, 1)
    assert ImageRecordDataset(path).keys.tolist() == [*keys, 8 if keys[0] == 7 else "10"]


def test_mxnet_reads_a_new_file_and_its_own_after_an_append(tmp_path, mx):
    theirs = str(tmp_path / "theirs.rec")
    writer = mx.recordio.MXIndexedRecordIO(theirs[:-3] + "idx", theirs, "w")
    for number in range(2):
        writer.write_idx(number, mx.recordio.pack((0, number, number, 0), numbered_image(number)))
    writer.close()
    write(theirs, [2, 3], named=False, append=True)
    ours = str(tmp_path / "ours.rec")
    for numbers in ([0, 1], [2, 3]):
        with RecordWriter(ours, append=True) as writer:
            for n in numbers:
                writer.add(numbered_image(n), n, caption="é" * n)
    for path in (theirs, ours):
        samples = list(mx.gluon.data.vision.ImageRecordDataset(path))
        assert [label for _, label in samples] == [0, 1, 2, 3]
        assert numbers_in(np.stack([x.asnumpy() for x, _ in samples])).tolist() == [0, 1, 2, 3]
        batch = next(mx.io.ImageRecordIter(path_imgrec=path, data_shape=(3, 32, 32), batch_size=4))
        assert batch.label[0].asnumpy().tolist() == [0, 1, 2, 3]


def test_files_that_an_append_would_spoil_are_refused(tmp_path):
    torn = numbered_rec(tmp_path / "torn.rec", 3)
    torn.write_bytes(torn.read_bytes() + b"half a record")
    with pytest.warns(UserWarning), pytest.raises(RecordError, match="end with a whole record"):
        RecordWriter(torn, append=True)
    faces = write_images(tmp_path / "faces.rec", [b"", IMAGE, b""], [[2, 3], 0, [1, 2]])
    with pytest.raises(InputError, match="InsightFace"):
        RecordWriter(faces, append=True)
    stale = write(tmp_path / "stale.rec", range(2))
    stale.with_suffix(".sum").write_bytes(stale.with_suffix(".sum").read_bytes()[:-1])
    with pytest.raises(RecordError, match=r"stale\.sum is damaged"):
        RecordWriter(stale, append=True)


def test_a_linked_file_is_refused_and_its_readers_find_the_marker(tmp_path):
    path, link = write(tmp_path / "a.rec", range(2)), tmp_path / "link.rec"
    link.symlink_to(path)
    with pytest.raises(InputError, match="is a link"):
        RecordWriter(link, append=True)
    with RecordWriter(path, append=True) as writer:
        writer.add(IMAGE, "cat", caption="")
        assert len(ImageRecordDataset(link)) == 2
    os.link(path, tmp_path / "snapshot.rec")
    with pytest.raises(InputError, match="hard links"):
        RecordWriter(path, append=True)


def test_an_exception_leaves_every_file_as_it_was(tmp_path):
    path = write(tmp_path / "a.rec", range(2))
    before, dataset = files_in(tmp_path), ImageRecordDataset(path)
    with pytest.raises(KeyError), RecordWriter(path, append=True) as writer:
        writer.add(IMAGE, "ant", caption="")
        assert len(contents(dataset)["samples"]) == 2
        raise KeyError
    assert files_in(tmp_path) == before and len(contents(dataset)["samples"]) == 2
    with pytest.raises(ValueError, match="has failed"):
        writer.close()


def test_an_open_dataset_and_its_loader_keep_their_records(tmp_path):
    path = numbered_rec(tmp_path / "a.rec", 12)
    loader, labels = DataLoader(ImageRecordDataset(path), 2, num_workers=2), []
    for _ in range(2):
        for images, batch_labels in loader:
            assert numbers_in(images).tolist() == batch_labels.tolist()
            labels += batch_labels.tolist()
            write(path, [3], named=False, append=True)
    assert labels == [*range(12)] * 2 and len(ImageRecordDataset(path)) == 24


def test_an_open_dataset_still_notices_any_other_change(tmp_path):
    path = numbered_rec(tmp_path / "a.rec", 3)
    dataset = ImageRecordDataset(path)
    write(path, [3], named=False, append=True)
    assert dataset[0][1] == 0
    with open(path, "ab") as file:
        file.write(bytes(4))
    with pytest.raises(RecordError, match="modified while open"):
        dataset[0]


def test_a_marker_does_not_excuse_a_rewritten_file(tmp_path):
    copy = unfinished_copy(write(tmp_path / "here" / "a.rec", range(2)), tmp_path / "there")
    dataset = ImageRecordDataset(copy, checksums=False)
    copy.write_bytes(write(tmp_path / "other.rec", [0, 2, 1, 4]).read_bytes())
    with pytest.raises(RecordError, match="modified while open"):
        dataset[0]


@pytest.mark.parametrize("replacement", ["finished", "longer", "shorter"])
def test_a_stale_marker_hides_nothing_and_cuts_nothing(tmp_path, replacement):
    path = write(tmp_path / "here" / "a.rec", range(2))
    copy = unfinished_copy(path, tmp_path / "there")
    assert len(ImageRecordDataset(copy)) == 2
    if replacement != "finished":
        path = write(tmp_path / "other" / "a.rec", range(3, 9) if replacement == "longer" else [3])
    shutil.copytree(path.parent, copy.parent, dirs_exist_ok=True)
    assert copy.with_name("a.append.json").exists() and seen(copy) == seen(path)
    RecordWriter(copy, append=True).close()
    assert files_in(copy.parent) == files_in(path.parent)


def test_a_marker_that_cannot_be_read_is_an_error_unless_it_is_not_ours(tmp_path):
    copy = unfinished_copy(write(tmp_path / "here" / "a.rec", range(2)), tmp_path / "there")
    marker = copy.with_name("a.append.json")
    text = marker.read_text()
    marker.write_text(json.dumps({**json.loads(text), "version": 2}))
    for opener in (ImageRecordDataset, lambda path: RecordWriter(path, append=True)):
        with pytest.raises(RecordError, match="has version 2"):
            opener(copy)
    marker.write_text(text[:-20])
    with pytest.raises(RecordError, match="is damaged"):
        ImageRecordDataset(copy)
    (tmp_path / "here" / "a.append.json").write_text("my notes")
    assert len(ImageRecordDataset(tmp_path / "here" / "a.rec")) == 3
    with pytest.raises(InputError, match="is not ours"):
        RecordWriter(tmp_path / "here" / "a.rec", append=True)


def test_packing_anew_removes_the_marker(cli, pets, tmp_path):
    copy = unfinished_copy(write(tmp_path / "here" / "a.rec", range(2)), tmp_path / "there")
    cli("pack", pets, copy, "--force")
    assert not copy.with_name("a.append.json").exists() and len(ImageRecordDataset(copy)) == 60


SECOND_WRITER = """
import sys, gluon_records
gluon_records.RecordWriter(sys.argv[1], append=True)
"""


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_writer_is_refused(cli, pets, tmp_path, exists):
    path, errors = tmp_path / "a.rec", []
    if exists:
        write(path, range(2))

    def second():
        with pytest.raises(InputError, match="another run is writing") as caught:
            RecordWriter(path, append=True)
        errors.append(caught.value)

    with RecordWriter(path, append=True) as writer:
        writer.add(IMAGE, "cat", caption="")
        second()
        (thread := threading.Thread(target=second)).start()
        thread.join()
        assert "another run" in cli("pack", pets, path, "--force", status=1).err
        if exists:
            assert "another run" in cli("checksum", path, status=1).err
            assert "another run" in run_script(tmp_path, SECOND_WRITER, path, status=1)[1]
    assert len(errors) == 2 and len(seen(path)["records"]) == 1 + 2 * exists


def test_pack_does_not_replace_a_shard_that_has_a_writer(cli, pets, tmp_path):
    cli("pack", pets, "a.rec", "--shards", "2")
    with RecordWriter("a-00001-of-00002.rec", append=True) as writer:
        writer.add(IMAGE, "dog")
        with pytest.raises(InputError, match="cannot add a class"):
            writer.add(IMAGE, "ant")
        assert "another run" in cli("pack", pets, "a.rec", "--force", status=1).err
    assert len(ImageRecordDataset(sorted(tmp_path.glob("*.rec")))) == 61


def test_an_append_gives_way_to_a_program_that_ignores_the_lock(tmp_path):
    path = write(tmp_path / "a.rec", range(2))
    writer = RecordWriter(path, append=True)
    writer.add(IMAGE, "cat", caption="")
    numbered_rec(path, 5)
    with pytest.raises(RecordError, match="another program"):
        writer.close()
    assert ImageRecordDataset(path).labels.tolist() == [0, 1, 2, 3, 4]


def test_a_forked_child_cannot_use_or_disturb_the_writer(tmp_path):
    def child():
        with pytest.raises(RuntimeError, match="belongs to process"):
            writer.add(IMAGE, 0)
        with pytest.raises(InputError, match="another run"):
            RecordWriter(tmp_path / "a.rec")
        return True

    with RecordWriter(tmp_path / "a.rec") as writer:
        assert in_fork(child)
        writer.add(IMAGE, 0)
    script = """
    import os, sys, numpy, gluon_records
    writer = gluon_records.RecordWriter(sys.argv[1], append=True)
    writer.add(numpy.zeros((400, 400, 3), "f4"), 1)
    if os.fork():
        os.wait()
        writer.close()
    """
    assert "closed" not in run_script(tmp_path, script, tmp_path / "a.rec")[1]
    assert ImageRecordDataset(tmp_path / "a.rec").labels.tolist() == [0, 1]


def test_windows_rule_against_replacing_an_open_file_is_followed(tmp_path, monkeypatch):
    path, replace = write(tmp_path / "a.rec", range(2)), os.replace

    def refusing(new, old):
        if str(old).endswith(".sum") and os.path.exists(old):
            raise PermissionError(13, "Access is denied")
        replace(new, old)

    monkeypatch.setattr("gluon_records.convert.staging.sys", type(sys)("sys"))
    monkeypatch.setattr("gluon_records.convert.staging.sys.platform", "win32", raising=False)
    monkeypatch.setattr(os, "replace", refusing)
    write(path, [2], append=True)
    assert len(seen(path)["records"]) == 3 and not list(tmp_path.glob(".*.aside"))
    copy = unfinished_copy(path, tmp_path.with_name(tmp_path.name + "copy"))
    copy.with_suffix(".sum").rename(copy.with_name(".a.sum.0.aside"))  # as a kill may leave it
    RecordWriter(copy, append=True).close()
    assert copy.with_suffix(".sum").exists() and len(seen(copy)["records"]) == 3
