"""Ranges come over our own connections, and aiohttp takes whatever is unusual."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records.storage import connection_pool, open_storage, redirects
from gluon_records.storage.connections import Connection
from gluon_records.storage.urls import Access, Url

from ..support import eventually
from .imitation import range_of, serving

pytest.importorskip("aiohttp")

DATA = np.random.default_rng(0).bytes(400_000)
HEAD = b"HTTP/1.1 206 Partial Content\r\nContent-Length: 30\r\n\r\n"


@pytest.fixture
def server(clean_client, monkeypatch):
    """`by_aiohttp` counts the requests that aiohttp has made."""
    get = redirects.Sessions.get

    def counted(*arguments):
        server.by_aiohttp += 1
        return get(*arguments)

    monkeypatch.setattr(redirects.Sessions, "get", counted)
    with serving(lambda request: range_of(DATA, request)) as server:
        server.by_aiohttp = 0
        yield server


def opened(url, options=None):
    return open_storage([Url(url, Access(options, None, None))])


def read_in_turn(storage):
    for offset in range(10_000, 400_000, 100_000):
        read = storage.read_ranges(0, np.array([offset]), np.array([50_000]))
        assert read.tobytes() == DATA[offset : offset + 50_000]


@pytest.mark.parametrize(
    "options",
    [
        None,
        {"headers": {"X-Api": "é"}, "params": {"a": "b c"}},
        {"client_kwargs": {"cookies": {"session": "1"}}},
    ],
)
def test_a_repeated_request_differs_only_in_its_range(server, options):
    read_in_turn(opened(server.root.replace("://", "://me:pw@") + "/a%20b.rec?s=%2f", options))
    assert (server.by_aiohttp, len(server.requests)) == (1, 5)
    texts = [
        (one.target, [line for line in one.headers.items() if line[0] != "Range"])
        for one in server.requests
    ]
    assert texts == texts[:1] * 5


@pytest.mark.parametrize("options", [{"client_kwargs": {"trust_env": True}}, {"ssl": False}])
def test_options_for_reaching_the_server_leave_all_to_aiohttp(server, options):
    read_in_turn(opened(f"{server.root}/a.rec", options))
    assert server.by_aiohttp == len(server.requests) == 5


def test_a_server_that_begins_to_set_cookies_is_left_to_aiohttp(server):
    def answer(request):
        status, headers, body = range_of(DATA, request)
        return status, {**headers, "Set-Cookie": "n=1"}, body

    storage = opened(f"{server.root}/a.rec")
    server.answer = answer
    read_in_turn(storage)
    assert (server.by_aiohttp, len(server.requests)) == (4, 5)


def test_a_redirect_that_begins_later_is_followed_and_met_once(server):
    def answer(request):
        is_moved = request.name == "a.rec"
        return (307, {"Location": "/b.rec"}, b"") if is_moved else range_of(DATA, request)

    storage = opened(f"{server.root}/a.rec")
    server.answer = answer
    read_in_turn(storage)
    assert [one.name for one in server.requests[1:]] == ["a.rec"] * 2 + ["b.rec"] * 4


def test_connections_are_kept_to_their_number_and_closed_when_idle(server, impatient, monkeypatch):
    monkeypatch.setattr(connection_pool, "MOST_IN_FLIGHT", 1)
    monkeypatch.setattr(connection_pool, "_pool", pool := connection_pool.ConnectionPool())
    with serving(server.answer) as other:
        for one in (server, other):
            read_in_turn(opened(f"{one.root}/a.rec"))
        assert len(pool._open) <= 1 and eventually(lambda: not pool._open)


def exchange(pieces, cancel_after=None):
    """Feed a connection that has asked for 30 bytes. Returns its outcome, body and openness."""

    async def run():
        connection, body = Connection(on_closed=lambda _: None), bytearray(30)
        connection.connection_made(SimpleNamespace(write=len, abort=lambda: None))
        request = asyncio.ensure_future(connection.request(b"", memoryview(body)))
        await asyncio.sleep(0)
        for number, piece in enumerate(pieces):
            if number == cancel_after:
                request.cancel()
            while piece and connection.is_open:
                room = connection.get_buffer(-1)
                count = min(len(room), len(piece))
                room[:count], piece = piece[:count], piece[count:]
                connection.buffer_updated(count)
        is_open = connection.is_open
        connection.eof_received()
        (outcome,) = await asyncio.gather(request, return_exceptions=True)
        return outcome, bytes(body), is_open

    return asyncio.run(run())


def cut(data, places):
    places = [0, *sorted(places), len(data)]
    return [data[start:end] for start, end in zip(places, places[1:])]


CUTS = st.lists(st.integers(0, len(HEAD) + 30), max_size=4)


@given(CUTS)
def test_a_reply_may_come_in_any_pieces(places):
    head, body, is_open = exchange(cut(HEAD + DATA[:30], places))
    assert (head.status, body, is_open) == (206, DATA[:30], True)


@given(CUTS, st.integers(0, len(HEAD) + 29))
def test_a_reply_that_is_cut_off_is_an_error(places, length):
    outcome, _, _ = exchange(cut((HEAD + DATA[:30])[:length], places))
    assert isinstance(outcome, ConnectionError)


@given(CUTS)
def test_bytes_after_a_reply_end_the_connection(places):
    assert not exchange(cut(HEAD + DATA[:31], places))[2]


@pytest.mark.parametrize(
    "more",
    [b"Transfer-Encoding: chunked", b"Content-Length: 30", b" folded: 1", b"X: " + b"x" * 20_000],
    ids=["chunked", "two lengths", "folded", "long"],
)
def test_a_body_of_uncertain_length_is_not_read(more):
    head, body, is_open = exchange([HEAD[:-2] + more + b"\r\n\r\n" + DATA[:30]])
    assert (head.content_length, body, is_open) == (None, bytes(30), False)


def test_nothing_is_written_after_a_request_is_cancelled():
    outcome, body, is_open = exchange([HEAD + DATA[:10], DATA[10:30]], cancel_after=1)
    assert isinstance(outcome, asyncio.CancelledError)
    assert (body, is_open) == (DATA[:10] + bytes(20), False)
