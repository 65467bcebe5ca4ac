"""Servers that pip installs, on 127.0.0.1: moto in the place of MinIO, and aiohttp for nginx."""

import contextlib
import sys
from pathlib import Path

from tools.benchmarks import servers


@contextlib.contextmanager
def moto(work):
    """It has one empty bucket, and accepts any login."""
    port = servers._free_port()
    command = [sys.executable, "-m", "moto.server", "-H", servers.HOST, "-p", str(port)]
    with servers._running(command, port, work, **servers.CLIENT_VARIABLES) as server:
        servers.s3_client(port).create_bucket(Bucket=servers.BUCKET)
        yield server


def aiohttp(root, work):
    """It serves `root`, and the same files under /no-ranges/ without regard to Range."""
    port = servers._free_port()
    program = Path(__file__).with_name("web_server.py")
    command = [sys.executable, "-I", str(program), str(root), servers.HOST, str(port)]
    return servers._running(command, port, work)
