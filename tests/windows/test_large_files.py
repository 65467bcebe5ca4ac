"""A `long` has 32 bits on Windows, and so has NumPy 1's default integer."""

import pytest

from gluon_records import DataLoader, ImageRecordDataset, recordio
from gluon_records import transforms as T
from gluon_records.storage import open_file

from ..support import MAGIC, checked_labels, numbered_rec, offsets_of

# NTFS fills the holes of a file with zeros, unless it is told not to.
pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Runs of 4 records: at the start, across 2 GiB, across 4 GiB, and beyond, with holes."""
    folder, lines = tmp_path_factory.mktemp("large"), []
    with open(folder / "large.rec", "wb") as file:
        for run, start in enumerate([0, 2**31 - 1000, 2**32 - 1000, None]):
            part = numbered_rec(folder / "part.rec", 4, 4 * run)
            start = file.tell() if start is None else start
            file.seek(start)
            file.write(part.read_bytes() + MAGIC * (run < 2))
            lines += [f"{4 * run + n}\t{start + at}\n" for n, at in enumerate(offsets_of(part))]
    (folder / "large.idx").write_text("".join(lines))
    yield folder / "large.rec"
    (folder / "large.rec").unlink()


def unchanged(image):
    return image


def test_threads_load_records_beyond_4_gib(large, executor, storage_log):
    dataset = ImageRecordDataset(large).transform(T.ToTensor())
    storage_log.clear()
    with DataLoader(dataset, 4, num_workers=2) as loader:
        assert checked_labels(loader) == [*range(16)]
    in_python = [offset for kind, offset, _ in storage_log if kind == "read" and offset > 2**32]
    assert bool(in_python) == (executor == "opencv")


@pytest.mark.parametrize("start_method", ["spawn"], indirect=True)
def test_spawned_workers_do(large, start_method):
    dataset = ImageRecordDataset(large).transform_first(unchanged)
    with DataLoader(dataset, 4, num_workers=1, thread_pool=False) as loader:
        assert checked_labels(loader) == [*range(16)]


def test_recordio_does(large, executor):
    with recordio.MXIndexedRecordIO(large.with_suffix(".idx"), large, "r") as reader:
        assert [recordio.unpack(reader.read_idx(n))[0].label for n in range(16)] == [*range(16)]
    file = open_file(large)
    assert file.size > 2**32 and len(file.read(file.size - 5, 100)) == 5
