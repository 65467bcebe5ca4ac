"""Real servers on 127.0.0.1, each behind a proxy. `--servers` chooses which."""

import contextlib
import itertools
import os
import shutil
import socket
from pathlib import Path
from typing import NamedTuple

import pytest

from gluon_records.storage import clients, network
from tools.benchmarks import servers
from tools.benchmarks.proxy import Proxy

from . import pip_servers

_folders, _used_ports = itertools.count(), set()
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


class Site(NamedTuple):
    """A folder of one test's own, on a server."""

    root: str
    proxy: Proxy
    options: dict
    write: object
    remove: object

    def put(self, path, name=None):
        """Uploads a .rec with the files beside it, and returns its URL."""
        stem = name or path.stem
        for one in path.parent.glob(f"{path.stem}.*"):
            self.write(stem + one.name.removeprefix(path.stem), one)
        return f"{self.root}/{stem}{path.suffix}"

    def data_requests(self):
        """Since the last call. Those of one byte only ask whether the object has changed."""
        requests, self.proxy.requests = self.proxy.requests, []
        return [one for one in requests if ".rec" in one.target and one.size > 1]


def new_proxy(server):
    """On a port that no test has had, since a process remembers what it learnt of each server."""
    while (proxy := Proxy(server.port)).port in _used_ports:
        proxy.close()
    _used_ports.add(proxy.port)
    return contextlib.closing(proxy)


@pytest.fixture(scope="session")
def web(pytestconfig, tmp_path_factory):
    start = {"pip": pip_servers.aiohttp, "conda": servers.nginx}[pytestconfig.option.servers]
    root = tmp_path_factory.mktemp("web")
    with start(root, tmp_path_factory.mktemp("web_server")) as server:
        yield server, root


@pytest.fixture(scope="session")
def bucket(pytestconfig, tmp_path_factory):
    start = {"pip": pip_servers.moto, "conda": servers.minio}[pytestconfig.option.servers]
    with start(tmp_path_factory.mktemp("s3_server")) as server:
        yield server, servers.s3_client(server.port)


@pytest.fixture
def clean_client(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in servers.CLIENT_VARIABLES.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(network, "PAUSES", (0.001,) * len(network.PAUSES))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(clients, "STALL_SECONDS", 1.0)


@pytest.fixture
def http(web, clean_client):
    (server, root), stamps = web, itertools.count(1_700_000_000)
    (folder := root / f"folder{next(_folders)}").mkdir()

    def write(name, source):
        shutil.copy(source, folder / "upload")
        os.utime(folder / "upload", (stamp := next(stamps), stamp))  # nginx's ETag has seconds
        os.replace(folder / "upload", folder / name)

    with new_proxy(server) as proxy:
        url = f"http://{servers.HOST}:{proxy.port}/{folder.name}"
        yield Site(url, proxy, {}, write, lambda name: (folder / name).unlink())


@pytest.fixture
def s3(bucket, clean_client, monkeypatch):
    (server, client), folder = bucket, f"folder{next(_folders)}"

    def where(name):
        return {"Bucket": servers.BUCKET, "Key": f"{folder}/{name}"}

    with new_proxy(server) as proxy:
        options = servers.s3_options(proxy.port)
        monkeypatch.setenv("AWS_ENDPOINT_URL", options["endpoint_url"])
        yield Site(
            f"s3://{servers.BUCKET}/{folder}",
            proxy,
            {"storage_options": options},
            lambda name, source: client.put_object(Body=Path(source).read_bytes(), **where(name)),
            lambda name: client.delete_object(**where(name)),
        )


@pytest.fixture
def signing_each(s3, monkeypatch):
    """As under a policy that forbids signed URLs, so that s3fs itself makes each request."""
    relay = s3.proxy._relay

    def refusing(client, server, pipe):
        if b"X-Amz-Signature" in client.recv(4096, socket.MSG_PEEK):
            client.recv(4096)
            client.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return True
        return relay(client, server, pipe)

    monkeypatch.setattr(s3.proxy, "_relay", refusing)
    return s3


@pytest.fixture(params=["http", "s3", "signing_each"])
def site(request):
    return request.getfixturevalue(request.param)
