import os

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, recordio
from gluon_records.records.framing import frame

from ..support import checked_labels, numbered_image, numbered_rec, offsets_of, write_images

pytestmark = pytest.mark.usefixtures("executor")


def test_several_files_with_the_same_keys_are_shuffled_as_one(tmp_path):
    paths = [numbered_rec(tmp_path / f"{n}.rec", 30, first=30 * n) for n in range(3)]
    os.remove(paths[1].with_suffix(".idx"))
    dataset = ImageRecordDataset(paths)
    assert dataset.keys.tolist() == list(range(30)) * 3
    assert dataset.labels.tolist() == [label for _, label in dataset] == list(range(90))
    labels = checked_labels(DataLoader(dataset, 16, shuffle=True, seed=0))
    assert sorted(labels) == list(range(90))
    assert {label // 30 for label in labels[:16]} == {0, 1, 2}


def test_a_list_of_files_needs_as_many_indexes(rec):
    with pytest.raises(ValueError, match="one for each"):
        ImageRecordDataset([rec, rec], index=rec.with_suffix(".idx"))
    with pytest.raises(ValueError, match="empty"):
        ImageRecordDataset([])


def test_records_beyond_4_gib(tmp_path):
    offsets = [0, 2**31 + 8, 2**32 - 64, 5 * 2**30]
    with open(tmp_path / "a.rec", "wb") as file:
        for number, offset in enumerate(offsets):
            file.seek(offset)
            file.write(frame(recordio.pack((0, number, number, 0), numbered_image(number))))
    (tmp_path / "a.idx").write_text("".join(f"{n}\t{at}\n" for n, at in enumerate(offsets)))
    dataset = ImageRecordDataset(tmp_path / "a.rec")
    assert checked_labels(DataLoader(dataset, 4)) == dataset.labels.tolist() == [0, 1, 2, 3]


def test_records_that_are_cut_in_their_header_are_decoded_in_a_batch(tmp_path):
    keys = [0xCED7230A, 1, 0xCED7230A << 31, 0x0ED7230A_CED7230A]
    path = write_images(tmp_path / "a.rec", list(map(numbered_image, range(4))), keys=keys)
    dataset = ImageRecordDataset(path)
    assert checked_labels(DataLoader(dataset, 4)) == dataset.labels.tolist() == [0, 1, 2, 3]


def test_the_keys_are_a_flat_read_only_array(rec):
    keys = ImageRecordDataset(rec).keys
    assert (keys.dtype, keys.shape, keys.flags.writeable) == (np.int64, (100,), False)


def test_the_gaps_that_an_index_leaves_are_not_read(tmp_path, storage_log, monkeypatch):
    monkeypatch.setattr("gluon_records.storage.local.LocalStorage.is_slow", False)  # as Wine is
    path = numbered_rec(tmp_path / "a.rec", 400)
    offsets, lines = offsets_of(path), path.with_suffix(".idx").read_text().splitlines(True)
    path.with_suffix(".idx").write_text("".join(lines[9::10]))
    dataset = ImageRecordDataset(path, index=path.with_suffix(".idx"))
    storage_log.clear()
    assert sorted(checked_labels(DataLoader(dataset, 8, True))) == list(range(9, 400, 10))
    listed = np.zeros(path.stat().st_size + 16, bool)
    for start, end in zip(offsets[9::10], [*offsets[10::10], path.stat().st_size]):
        listed[start : end + 16] = True
    assert all(listed[offset : offset + size].all() for _, offset, size in storage_log)
    asked = sum(size for kind, _, size in storage_log if kind == "prefetch")
    assert asked > 0.9 * listed.sum()
