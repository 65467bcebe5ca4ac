import os

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, recordio
from gluon_records.records.framing import frame

from ..support import checked_labels, numbered_image, numbered_rec, run_script, write_images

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


def test_more_files_than_descriptors(tmp_path):
    for number in range(200):
        numbered_rec(tmp_path / f"{number:03}.rec", 2, first=2 * number)
    source = """
        import glob, resource, sys
        from gluon_records import DataLoader, ImageRecordDataset
        from tests.support import checked_labels
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
        dataset = ImageRecordDataset(sorted(glob.glob(sys.argv[1] + "/*.rec")))
        for threads in (True, False):
            with DataLoader(dataset, 128, True, num_workers=2, thread_pool=threads) as loader:
                print(sorted(checked_labels(loader)) == list(range(400)))
    """
    assert run_script(tmp_path, source, tmp_path)[0].split() == ["True", "True"]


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


def test_the_index_is_two_flat_read_only_arrays(rec):
    catalog = ImageRecordDataset(rec)._pipeline.source.catalog
    for column in (catalog.keys, catalog._offsets.array):
        assert (column.dtype, column.shape, column.flags.writeable) == (np.int64, (100,), False)
