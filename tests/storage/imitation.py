"""A web server on 127.0.0.1 whose answers a test writes, for what nginx and MinIO do not do."""

import contextlib
import re
import threading
import zlib
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tools.benchmarks.servers import HOST

_used_ports = set()


class Request(NamedTuple):
    method: str
    target: str
    headers: Message

    @property
    def name(self):
        return self.target.partition("?")[0].rpartition("/")[2]


def range_of(data, request):
    """The status, the headers and the body that a bucket answers with."""
    headers = {"ETag": f'"{zlib.crc32(data)}"'}
    if not (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", ""))):
        return 200, headers, data
    start, end = int(asked[1]), min(int(asked[2]) + 1, len(data))
    return (
        206,
        {**headers, "Content-Range": f"bytes {start}-{end - 1}/{len(data)}"},
        data[start:end],
    )


def file_in(folder, request):
    path = folder / request.name
    return range_of(path.read_bytes(), request) if path.is_file() else (404, {}, b"")


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        self.server.requests.append(request := Request(self.command, self.path, self.headers))
        status, headers, body = self.server.answer(request)
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a client that has ended
            super().handle()


class _Server(ThreadingHTTPServer):
    request_queue_size, block_on_close = 256, False


@contextlib.contextmanager
def serving(answer):
    """`answer(request)` gives a status, headers and a body. It has `root` and `requests`."""
    # A process remembers what it learnt of each server.
    while (server := _Server((HOST, 0), _Handler)).server_port in _used_ports:
        server.server_close()
    _used_ports.add(server.server_port)
    server.answer, server.requests = answer, []
    server.root = f"http://{HOST}:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()
