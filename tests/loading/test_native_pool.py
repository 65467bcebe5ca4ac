"""Groups of batches, rendered by the extension's own threads."""

import os
import sys
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset, RecordError, native
from gluon_records import transforms as T
from gluon_records.images.plan import Plan, Values
from gluon_records.loading import group_size, native_pool
from gluon_records.loading.assembly import Assembler
from gluon_records.loading.buffers import BufferPool
from gluon_records.records.catalog import Catalog

from ..support import (
    checked_labels,
    decode,
    encode,
    in_fork,
    noise,
    numbered_image,
    numbered_rec,
    run_script,
    same_batches,
    write_images,
)

AUGMENT = T.Compose([T.RandomResizedCrop(16), T.RandomColorJitter(0.3, 0.3), T.ToTensor()])


@pytest.fixture
def general(monkeypatch):
    """The first dataset position of each batch that is made in the general way."""
    firsts, assemble = [], Assembler.assemble
    monkeypatch.setattr(
        Assembler, "assemble", lambda *a: firsts.append(a[1].indices[0]) or assemble(*a)
    )
    return firsts


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Record 41 is a PNG, 122 is cut, and 163 is damaged where only decoding can tell."""
    images = [numbered_image(n) for n in range(200)]
    images[41] = encode(decode(images[41]), ".png")
    images[122] = images[122][:100]
    images[163] = images[163][:-30] + images[163][-2:]
    return write_images(tmp_path_factory.mktemp("odd") / "odd.rec", images)


def test_only_batches_with_something_unusual_are_made_the_general_way(odd, general):
    loader = DataLoader(ImageRecordDataset(odd), 10, on_error="skip", sampler=range(200))
    assert len(checked_labels(loader)) == 200 and sorted(general) == [40, 120, 160]
    assert [error.key for error in loader.skipped] == [122, 163]


def test_an_error_comes_in_its_own_batch(odd):
    batches, outcomes = iter(DataLoader(ImageRecordDataset(odd), 10)), []
    for _ in range(20):
        try:
            outcomes.append(checked_labels([next(batches)])[0])
        except RecordError as error:
            outcomes.append(error.key)
    assert outcomes == [{120: 122, 160: 163}.get(n, n) for n in range(0, 200, 10)]


@settings(max_examples=25)
@given(
    st.integers(1, 70),
    st.sampled_from(["keep", "discard", "rollover", "pad"]),
    st.sampled_from([None, 0, 1, 9]),
    st.integers(1, 5),
    st.sampled_from([None, (1, 3)]),
)
def test_the_batches_are_those_of_the_calling_thread(odd, size, last, prefetch, workers, shard):
    dataset = ImageRecordDataset([odd, odd]).take(330).transform(AUGMENT)
    options = {"last_batch": last, "seed": 3, "shard": shard, "on_error": "skip"}
    pooled = DataLoader(dataset, size, True, num_workers=workers, prefetch=prefetch, **options)
    alone = DataLoader(dataset, size, True, num_workers=0, **options)
    for _ in range(2):
        these, those = list(pooled), list(alone)
        assert same_batches(these, those) and pooled.state_dict() == alone.state_dict()
        marks = [[(b.pad, b.indices.tolist()) for b in batches] for batches in (these, those)]
        assert marks[0] == marks[1]


@pytest.fixture
def rows_read(monkeypatch):
    counts, read = [], Catalog.read
    monkeypatch.setattr(Catalog, "read", lambda *a, **o: counts.append(len(a[1])) or read(*a, **o))
    return counts


def test_reading_ahead_is_bounded_by_bytes(rec, rows_read, monkeypatch):
    monkeypatch.setattr(group_size, "USUAL_BYTES", 10 * 4096)
    monkeypatch.setattr(group_size, "MOST_BYTES", 20 * 4096)
    loader = DataLoader(ImageRecordDataset(rec).sample(np.arange(5000) % 100), 5, prefetch=2)
    batches = iter(loader)
    for _ in range(30):
        next(batches)
    time.sleep(0.2)
    assert 10 <= max(rows_read) <= 20 and sum(rows_read) <= 32 * 5 + 2 * 20 + 16


def test_a_group_grows_on_evidence_and_shrinks_on_a_slow_disk():
    size, sizes = group_size.GroupSize(), []
    for lengths, record, seconds in [
        ([64], 10_000, 0.001),
        ([64] * 4, 10_000, 0.001),
        ([64] * 16, 10_000, 0.001),
        ([1], 10_000, 0.001),  # an epoch's tail
        ([64] * 19, 10_000, 2),
        ([64] * 4, 1_000_000, 0.1),
    ]:
        size.learn(lengths, record * sum(lengths), seconds)
        sizes.append(size.batches)
    assert sizes == [4, 16, 19, 19, 4, 1]


def test_large_records_after_small_ones_are_not_read_as_a_group(tmp_path, monkeypatch):
    monkeypatch.setattr(native_pool, "MOST_BYTES", 200_000)
    blocks, empty = [], BufferPool.empty
    monkeypatch.setattr(BufferPool, "empty", lambda *a: blocks.append(a[1][0]) or empty(*a))
    rec = write_images(tmp_path / "a.rec", [numbered_image(0), numbered_image(1) + bytes(50_000)])
    order = [0] * 500 + [1] * 300
    assert checked_labels(DataLoader(ImageRecordDataset(rec).sample(order), 2)) == order
    assert max(blocks) <= 400_000


@pytest.mark.parametrize("workers", [0, 2])
def test_ctrl_c_at_any_line_of_the_bookkeeping_loses_nothing(rec, workers):
    """But for the batch that is being handed over."""

    def interrupt(frame, event, argument):
        if frame.f_code.co_name in ("fill", "_book", "_pull", "tasks", "start", "wait", "book"):
            if "gluon_records" in frame.f_code.co_filename and next(lines) == line:
                raise KeyboardInterrupt
            return interrupt

    for line in range(0, 500, 3):
        loader = DataLoader(ImageRecordDataset(rec).take(24), 4, num_workers=workers, timeout=5)
        batches, labels, lines = iter(loader), [], iter(range(10**6))
        sys.settrace(interrupt)
        try:
            labels.extend(label for _, some in batches for label in some)
        except KeyboardInterrupt:
            labels += checked_labels(batches)
        finally:
            sys.settrace(None)
        assert labels == sorted(set(labels)) and len(labels) >= 20, line
        assert checked_labels(loader) == [*range(24)], line


def test_other_formats_are_not_read_twice_for_long(tmp_path, rows_read):
    rec = write_images(tmp_path / "a.rec", [encode(noise(8, 8), ".png")] * 4)
    assert len(list(DataLoader(ImageRecordDataset(rec).sample([0, 1] * 500), 2))) == 500
    assert sum(rows_read) < 1500


def test_a_change_is_noticed_though_the_epoch_was_read_before_it(tmp_path):
    rec = numbered_rec(tmp_path / "a.rec", 20)
    loader = DataLoader(ImageRecordDataset([rec, numbered_rec(tmp_path / "b.rec", 20)]), 10)
    list(loader)
    time.sleep(0.2)
    os.truncate(rec, 100)
    with pytest.raises(RecordError, match="was shortened"):
        list(loader)


def test_closing_and_forking_in_mid_epoch(rec):
    loader = DataLoader(ImageRecordDataset(rec).transform(T.Resize(300)), 4)
    batches = iter(loader)
    labels = checked_labels([next(batches)])
    assert in_fork(lambda: checked_labels(batches) == [*range(4, 100)])
    for batch in batches:
        labels += checked_labels([batch])
        loader.close()
    assert labels == [*range(100)]


def test_exiting_while_the_threads_are_at_work(rec, tmp_path):
    source = """
        import sys
        from gluon_records import DataLoader, ImageRecordDataset, transforms as T
        batches = iter(DataLoader(ImageRecordDataset(sys.argv[1]).transform(T.Resize(1500)), 20))
        print(len(next(batches)[0]))
    """
    assert run_script(tmp_path, source, rec) == ("20\n", "")


def test_a_dropped_job_is_not_written_to_afterwards(rec):
    rows = ImageRecordDataset(rec)._pipeline.source
    images = rows.open(np.arange(100), *rows.read(np.arange(100))).images
    plan = Plan.identity(images.sizes).resize(np.array([400, 400]), 1)
    crew, out = native.core.start_crew(2), np.zeros((100, 400, 400, 3), np.uint8)
    run = images.run(slice(None), plan.packed(), plan.tones, Values(), out)
    jobs = [native.core.submit(crew, run) for _ in range(3)]
    jobs.clear()
    out[...] = 0
    time.sleep(0.1)
    assert not out.any()
    assert native.core.wait(native.core.submit(crew, run), 30)[0] and out[-1].any()
