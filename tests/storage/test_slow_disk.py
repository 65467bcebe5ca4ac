"""A disk whose reads wait gets many at once, and one whose reads do not is read directly."""

import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageFolderDataset, ImageRecordDataset, RecordError, native
from gluon_records.loading.stats import Stats
from gluon_records.storage import open_storage
from gluon_records.storage.local import LocalStorage

from ..support import noise, numbered_image, numbered_rec, overwrite, run_script, same_batches
from .faults import preload
from .support import batches


def test_reads_outnumber_the_threads_only_while_they_are_slow(tmp_path, monkeypatch):
    (folder := tmp_path / "slow").mkdir()
    preload(monkeypatch, folder)
    source = """
        import sys
        from gluon_records import DataLoader, ImageRecordDataset
        from tests.storage.faults import injected, variable
        from tests.support import checked_labels
        dataset = ImageRecordDataset(sys.argv[1])
        storage = dataset._pipeline.source.container.storage
        def most_at_once():
            with DataLoader(dataset, 32, True, num_workers=2) as loader:
                assert sorted(checked_labels(loader)) == list(range(400))
                variable("most_at_once").value = 0
                checked_labels(loader)
            return variable("most_at_once").value
        with injected(slow=1000):
            print(most_at_once() > 8, storage.is_slow)
        loader = DataLoader(dataset, 100, num_workers=0)
        print(any(not storage.is_slow for _ in range(50) for _ in loader))
    """
    out, _ = run_script(tmp_path, source, numbered_rec(folder / "a.rec", 400))
    assert out.split() == ["True"] * 3


def test_stats_say_when_a_slow_disk_is_the_limit(rec, monkeypatch):
    hold = LocalStorage.hold
    monkeypatch.setattr(LocalStorage, "is_slow", True)
    monkeypatch.setattr(LocalStorage, "hold", lambda *given: time.sleep(0.3) or hold(*given))
    list(loader := DataLoader(ImageRecordDataset(rec), 100, num_workers=0))
    assert "Storage is the limit: the disk" in str(loader.stats())


@pytest.mark.parametrize(
    ("slow", "reading", "decoding", "limit"),
    [
        (True, 9, 40, "reading"),
        (True, 9, 150, "decoding"),
        (True, 1, 40, "decoding"),
        (False, 9, 40, "decoding"),
    ],
)
def test_storage_is_the_limit_where_it_leaves_many_workers_idle(slow, reading, decoding, limit):
    seconds = {"reading": reading, "decoding": decoding}  # of 16 workers, in 10 seconds
    assert Stats(1000, 100, 0.9, seconds, (), (), 16, "", slow).limit == limit


def test_held_records_and_files_give_the_same_batches(tmp_path, monkeypatch):
    path = numbered_rec(tmp_path / "a.rec", 40)
    for n in range(40):
        (folder := tmp_path / "photos" / str(n % 3)).mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.jpg").write_bytes(numbered_image(n))
    datasets = [ImageRecordDataset([path, path]), ImageFolderDataset(tmp_path / "photos")]
    expected = list(map(batches, datasets))
    monkeypatch.setattr(LocalStorage, "is_slow", True)
    assert all(map(same_batches, map(batches, datasets), expected))
    assert datasets[0].labels.tolist() == list(range(40)) * 2
    overwrite(path, 1000, b"changed")
    with pytest.raises(RecordError, match="modified while open"):
        datasets[0][20]


SPANS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2900), st.integers(0, 1500)))


@given(SPANS, SPANS)
def test_the_extension_reads_what_is_held_and_nothing_else(tmp_path, held, others):
    data = [noise(100, 30, seed, channels=1).tobytes() for seed in range(2)]
    for number in range(2):
        (tmp_path / str(number)).write_bytes(data[number])
    storage = open_storage([tmp_path / "0", tmp_path / "1"])
    storage = storage.hold(*np.array(held, np.int64).reshape(-1, 3).T.copy())
    for file, offset, size in held + others:
        size = min(size, 3000 - offset)
        block, columns = np.empty(size, np.uint8), np.array([[file], [offset], [size]])
        covering = [o for f, o, s in held if f == file and o <= offset and offset + size <= o + s]
        if native.core.read_ranges(storage.lend(), *columns, block):
            nearest = max((o for f, o, _ in held if f == file and o <= offset), default=None)
            assert nearest not in covering
        else:
            assert block.tobytes() == data[file][offset : offset + size] and (covering or not size)
        assert storage.read(file, offset, size) == data[file][offset : offset + size]
