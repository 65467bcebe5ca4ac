"""A server that asks for a pause gets it, up to a limit."""

import asyncio
import email.utils
import inspect
import time
from types import SimpleNamespace

import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records.storage import network
from tools.benchmarks import servers

from ..support import checked_labels
from .imitation import file_in, serving
from .support import large_rec

LONG_AGO = 1_000_000_000  # the server's clock need not agree with ours


@pytest.fixture
def clock(monkeypatch):
    """The time of network.py, which passes only by its sleeping, and then at once."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    async def sleep(seconds):
        until = clock.now + seconds
        await asyncio.sleep(0.01)
        clock.now = max(clock.now, until)

    monkeypatch.setattr(network, "time", clock)
    monkeypatch.setattr(network, "asyncio", SimpleNamespace(**{**vars(asyncio), "sleep": sleep}))
    return clock


@pytest.fixture(params=["http", "s3", "signing each"])
def limited(request, tmp_path, clean_client):
    """A server that answers with what its `refusal()` gives, if anything."""
    large_rec(tmp_path / "a.rec", 40)

    def answer(asked):
        if request.param == "signing each" and "X-Amz-Signature" in asked.target:
            return 403, {}, b""
        if "list-type" in asked.target:
            return 200, {}, b"<ListBucketResult></ListBucketResult>"
        return server.refusal() or file_in(tmp_path, asked)

    with serving(answer) as server:
        url = f"{server.root}/a.rec" if request.param == "http" else "s3://data/a.rec"
        options = {} if request.param == "http" else servers.s3_options(server.server_port)
        server.refusal = lambda: None
        server.open = lambda: ImageRecordDataset(url, storage_options=options)
        yield server


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (429, {"Retry-After": "45"}),
        (503, {"Retry-After": "45"}),
        (429, {"RateLimit": '"resolvers";r=0;t=45'}),
        (429, {"Retry-After": "Sun, 09 Sep 2001 01:47:25 GMT"}),
        (503, {"Retry-After": "Sun Sep  9 01:47:25 2001"}),
    ],
)
def test_the_wait_is_kept_at_opening_and_in_reading(limited, clock, caplog, status, headers):
    headers, refused = {**headers, "Date": email.utils.formatdate(LONG_AGO, usegmt=True)}, []

    def refusal():
        if clock.now < until:
            refused.append(clock.now)
            return status, headers, b""

    limited.refusal, until = refusal, 45
    dataset = limited.open()
    dataset[0]  # which also samples the file, with many requests at once
    until = 90
    assert dataset[20][1] == 20
    assert refused == [0, 45] and clock.now == 90
    assert caplog.text.count("asks for a wait of 45 seconds") == 2


def test_a_loader_waits_for_real(limited):
    dataset, until = limited.open(), time.monotonic() + 0.9
    limited.refusal = lambda: time.monotonic() < until and (429, {"Retry-After": "1"}, b"")
    assert checked_labels(DataLoader(dataset, 8)) == list(range(40))


@pytest.mark.parametrize(("seconds", "waited"), [("3600", 0), ("40", 80), ("9" * 400, 0)])
def test_a_wait_beyond_the_limit_is_an_error(limited, clock, seconds, waited):
    dataset = limited.open()
    dataset[0]  # the first read makes many requests, which this clock would take for slow ones
    limited.refusal = lambda: (429, {"Retry-After": seconds}, b"")
    with pytest.raises(RecordError, match=r"Retry-After.* limit is 90"):
        dataset[20]
    assert clock.now == waited


@pytest.mark.parametrize("value", ["0", "-5", "soon", "Sun, 09 Sep 2001 01:47:25 GMT"])
def test_a_useless_retry_after_leaves_the_usual_attempts(limited, clock, value):
    dataset = limited.open()
    limited.refusal = lambda: (503, {"Retry-After": value}, b"")
    with pytest.raises(RecordError, match="attempt 10"):
        dataset[20]


def test_the_limit_fits_within_the_loaders_timeout():
    timeout = inspect.signature(DataLoader).parameters["timeout"].default
    assert timeout >= network._LONGEST_WAIT + network._GIVE_UP_SECONDS
