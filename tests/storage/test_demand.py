"""What is in flight follows the rate and the delay, within its bounds."""

import asyncio
import heapq
from types import SimpleNamespace

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records.engine.task import Task
from gluon_records.loading.executors.lookahead import Lookahead
from gluon_records.storage import demand, network, open_storage, read_ahead, slots

from ..support import run_script
from .faults import preload
from .support import large_rec

MIB = 1 << 20


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(demand, "monotonic", lambda: clock.now)
    return clock


@pytest.mark.parametrize(("delay", "decoder"), [(0.005, 9000), (0.05, 1000), (0.001, 50_000)])
def test_readers_grow_until_the_decoder_sets_the_pace_and_shrink_again(clock, delay, decoder):
    needed = demand.Demand()
    while clock.now < 15:  # groups of 200 records
        rate = min(decoder, needed.wanted(1, 1000) / delay)
        clock.now += 200 / rate
        needed.note(200 * delay)
    assert rate == decoder and needed.wanted(1, 1000) < 4 * decoder * delay
    assert needed.wanted(1, 20) == 20
    clock.now += 10
    assert needed.wanted(8, 1000) == 8


def slots_after(clock, delay, most_a_second):
    """The size at which a semaphore settles, before a link that carries so many requests."""

    async def simulate():
        semaphore, ends, link_is_free = slots.Slots(), [], 0.0
        while clock.now < 5:
            while len(ends) < semaphore.size:
                await semaphore.__aenter__()
                link_is_free = max(link_is_free, clock.now) + 1 / most_a_second
                heapq.heappush(ends, (link_is_free + delay, clock.now))
            clock.now, sent = heapq.heappop(ends)
            semaphore.note("server", clock.now - sent)
            await semaphore.__aexit__()
        return semaphore.size

    return asyncio.run(asyncio.wait_for(simulate(), 60))


def test_requests_grow_for_a_distant_server(clock):
    assert slots_after(clock, 0.1, 100_000) == min(slots.MOST_IN_FLIGHT, max(slots.capacity(), 96))


def test_requests_do_not_grow_on_a_full_link(clock):
    assert slots_after(clock, 0.02, 100) == slots.LEAST_IN_FLIGHT


def test_a_distant_server_gets_more_requests_at_once_up_to_the_limit(http, tmp_path, monkeypatch):
    monkeypatch.setattr(slots, "LEAST_IN_FLIGHT", 2)
    monkeypatch.setattr(slots, "MOST_IN_FLIGHT", 12)
    monkeypatch.setattr(network, "_network", own := network.Network())
    http.proxy.delay = 0.1
    storage = open_storage([http.put(large_rec(tmp_path / "a.rec", 24))])
    for _ in range(4):
        storage.read_ranges(0, np.arange(24) * 20_000, np.full(24, 10))
    own.close()
    assert 2 < http.proxy.most_at_once <= 12


def test_more_is_fetched_ahead_and_known_when_more_is_used_during_a_fetch(http, tmp_path, clock):
    dataset = ImageRecordDataset(http.put(large_rec(tmp_path / "a.rec", 64)))
    fetcher = dataset._pipeline.source.container.storage.fetcher
    lookahead = Lookahead.of(dataset._pipeline)
    tasks = [Task(indices=np.arange(64), seeds=np.arange(64))]
    before = fetcher.needed_bytes
    list(DataLoader(dataset, 64, num_workers=0))
    lookahead.add(tasks)
    assert before < fetcher.needed_bytes and lookahead.batches == 128
    assert fetcher.ahead_bytes == read_ahead.LEAST_AHEAD_BYTES
    fetcher._demand.note(1000 * MIB)
    lookahead.add(tasks)
    assert fetcher.ahead_bytes == read_ahead.MOST_AHEAD_BYTES and lookahead.batches == 512


def test_a_process_keeps_to_its_number_of_readers(tmp_path, monkeypatch):
    (folder := tmp_path / "slow").mkdir()
    preload(monkeypatch, folder)
    source = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        from gluon_records.storage import open_storage, readers
        from tests.storage.faults import injected, variable
        from tests.support import in_fork
        storage, data = open_storage([sys.argv[1]]), open(sys.argv[1], "rb").read()
        def holds_all(_):
            offsets = np.arange(200)[::-1] * 50
            held = storage.hold(np.zeros(200, np.int64), offsets, np.full(200, 50))
            return b"".join(held.lend().held[1]) == data[:10_000]
        for spare in (0, 5):
            readers._spare_threads[0], variable("most_at_once").value = spare, 0
            with injected(slow=1000), ThreadPoolExecutor(3) as pool:
                assert all(pool.map(holds_all, range(3)))
            print(variable("most_at_once").value <= 3 + spare, readers._spare_threads[0])
        print(in_fork(lambda: readers._spare_threads[0] == 512))
    """
    out, _ = run_script(tmp_path, source, large_rec(folder / "a.rec", 2))
    assert out.split() == ["True", "0", "True", "5", "True"]
