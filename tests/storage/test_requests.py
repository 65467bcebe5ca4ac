"""URLs are read with few requests, many at once, and in bounded memory."""

import numpy as np
import pytest

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    RecordFileDataset,
    recordio,
    samplers,
)
from gluon_records import transforms as T
from gluon_records.cli import main
from gluon_records.loading.executors import lookahead, threads
from gluon_records.records import catalog
from gluon_records.storage import open_storage, read_ahead

from ..support import (
    checked_labels,
    eventually,
    floats,
    npy,
    numbered_image,
    write_images,
)
from .support import large_rec


@pytest.mark.parametrize("count", [10, 2000])
def test_opening_takes_a_few_whatever_the_size(http, tmp_path, count):
    path = write_images(tmp_path / "a.rec", [numbered_image(0).ljust(9000, b"\0")] * count)
    ImageRecordDataset(http.put(path))
    assert len(http.proxy.requests) <= 9
    assert sum(one.size for one in http.data_requests()) < 20_000


def test_a_batch_is_fetched_at_once_and_each_record_once(http, tmp_path):
    dataset = ImageRecordDataset(http.put(large_rec(tmp_path / "a.rec", 128)))
    dataset[0]
    http.data_requests()
    http.proxy.delay, http.proxy.most_at_once = 0.5, 0
    assert (
        len(checked_labels(DataLoader(dataset.sample(range(0, 128, 2)), 64, True, num_workers=0)))
        == 64
    )
    assert len(http.data_requests()) == 64 and http.proxy.most_at_once > 32


@pytest.mark.parametrize("workers", [0, 2])
def test_raw_records_are_fetched_at_once_too(http, tmp_path, workers):
    path, rows = large_rec(tmp_path / "a.rec", 128), range(0, 128, 2)
    dataset = RecordFileDataset(http.put(path))
    dataset[0]
    http.data_requests()
    http.proxy.delay, http.proxy.most_at_once = 0.5, 0
    options = {"batchify_fn": list, "num_workers": workers, "thread_pool": True}
    (batch,) = DataLoader(dataset.sample(rows), 64, **options)
    assert list(batch) == list(RecordFileDataset(path).sample(rows))
    assert len(http.data_requests()) == 64 and http.proxy.most_at_once > 32


def test_blocks_are_read_whole_though_their_records_go_to_many_batches(http, tmp_path):
    path = large_rec(tmp_path / "a.rec", 1024)
    dataset = ImageRecordDataset(http.put(path))
    loader = DataLoader(dataset, 8, sampler=samplers.BlockShuffle(512), seed=0, shard=(0, 2))
    assert len(set(checked_labels(loader))) == 512
    whole = [one for one in http.data_requests() if one.size > 20_000]
    assert sum(one.size for one in whole) / len(whole) > 3 * 20_000


def test_the_parts_of_a_concatenation_are_fetched_ahead(http, tmp_path):
    data = pytest.importorskip("torch.utils.data")
    from gluon_records.torch import DataLoader, ImageRecordDataset

    paths = [large_rec(tmp_path / f"{n}.rec", 100, 100 * n) for n in range(3)]
    parts = [ImageRecordDataset(one) for one in (paths[0], *map(http.put, paths[1:]))]
    assert [part[0][1] for part in parts] == [0, 100, 200]
    http.data_requests()
    loader = DataLoader(data.Subset(data.ConcatDataset(parts), range(20, 300)), 8, True)
    assert sorted(checked_labels(loader)) == list(range(20, 300))
    assert len(http.data_requests()) < 100


def test_no_more_is_fetched_ahead_than_the_limit(http, tmp_path, monkeypatch):
    for name in ("LEAST_AHEAD_BYTES", "MOST_AHEAD_BYTES", "MERGING_BYTES"):
        monkeypatch.setattr(read_ahead, name, 1 << 20)
    monkeypatch.setattr(threads, "_FETCHED_BYTES", 1 << 18)
    dataset = ImageRecordDataset(http.put(large_rec(tmp_path / "a.rec", 600)))

    def fetched():
        return sum(one.size for one in http.proxy.requests)

    for number, _ in enumerate(DataLoader(dataset, 4, True, num_workers=2), 1):
        assert number != 20 or eventually(lambda: fetched() > 2.5e6)
        assert fetched() - number * 4 * 21_000 < 4 << 20


@pytest.mark.parametrize(("large", "size"), [(100, 100_000), (5, 2_000_000)])
def test_large_records_after_small_ones_are_not_fetched_in_their_numbers(
    http, tmp_path, monkeypatch, large, size
):
    sizes = [0] * 700 + [size] * large + [0] * 20
    images = [numbered_image(n).ljust(size, b"\0") for n, size in enumerate(sizes)]
    dataset = ImageRecordDataset(http.put(write_images(tmp_path / "a.rec", images)))
    tickets, real = [], read_ahead.Fetcher._start

    def start(fetcher, ticket, later):
        tickets.append(ticket.size)
        real(fetcher, ticket, later)

    monkeypatch.setattr(read_ahead.Fetcher, "_start", start)
    monkeypatch.setattr(catalog, "MOST_FETCHED", 2 << 20)
    monkeypatch.setattr(lookahead, "_KNOWN_BATCHES", 1)  # so that the groups grow early
    assert checked_labels(DataLoader(dataset, 1, num_workers=2)) == list(range(len(sizes)))
    assert max(tickets) <= 2 << 20


def test_reading_in_order_takes_few(http, tmp_path):
    path = large_rec(tmp_path / "a.rec", 200)
    with recordio.MXRecordIO(http.put(path), "r") as reader:
        assert list(iter(reader.read, None)) == list(RecordFileDataset(path))
    assert len(http.data_requests()) < 15


def test_a_patch_fetches_its_rows_alone(http, tmp_path):
    image = floats(400, 300)
    path = write_images(tmp_path / "a.rec", [npy(image)] * 2)
    assert main(["checksum", str(path)]) == 0
    dataset = ImageRecordDataset(http.put(path), -1).transform(T.CropResize(40, 90, 30, 20))
    http.data_requests()
    ((patches, _),) = DataLoader(dataset, 2, num_workers=0)
    assert np.array_equal(patches[1], image[90:110, 40:70])
    assert sum(one.size for one in http.data_requests()) < image.nbytes / 4


@pytest.mark.parametrize("workers", [0, 2])
def test_stats_say_when_the_server_is_the_limit_and_what_to_change(http, tmp_path, workers):
    path = large_rec(tmp_path / "a.rec", 200)
    dataset = ImageRecordDataset(http.put(path), cache_dir=tmp_path / "cache" if workers else None)
    loader = DataLoader(
        dataset.sample(range(0, 200, 1 if workers else 2)), 100, num_workers=workers
    )
    http.proxy.delay = 0.2
    list(loader)
    advice = str(loader.stats())
    assert loader.stats().limit == "reading" and "Storage is the limit" in advice
    assert ("cache_size" in advice) == (workers > 0)
    for words in ("cache_dir", "BlockShuffle", "thread_pool"):
        assert (words in advice) == (workers == 0), words


def test_neighbours_for_later_batches_do_not_hold_up_the_next_one(http, tmp_path, monkeypatch):
    for name in ("LEAST_AHEAD_BYTES", "MOST_AHEAD_BYTES"):
        monkeypatch.setattr(read_ahead, name, 25_000)
    fetcher = open_storage([http.put(large_rec(tmp_path / "a.rec", 40))]).fetcher
    ranges = [(0, 10_000), (500_000, 10_000), (10_000, 100_000), (700_000, 10_000)]
    tickets = [fetcher.expect(*np.array([[0], [offset], [size]])) for offset, size in ranges]
    fetcher.advance(tickets)
    assert [bool(one.downloads) for one in tickets] == [True, True, True, False]
