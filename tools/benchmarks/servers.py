"""MinIO and nginx on 127.0.0.1, for the benchmark and the tests."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

HOST, BUCKET = "127.0.0.1", "data"
KEY, SECRET, REGION = "test-key", "a-secret-of-the-tests", "us-east-1"
# With these a client asks no metadata service, reads no profile, and goes through no proxy.
CLIENT_VARIABLES = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "no_proxy": HOST,
    "NO_PROXY": HOST,
}
_NGINX = """
{user}
daemon off; master_process off; pid {work}/pid; error_log {work}/log;
events {{ worker_connections 1000; }}
http {{
    access_log off; sendfile on; keepalive_requests 1000000;
    {folders}
    server {{
        listen {host}:{port}; root "{root}";
        location /no-ranges/ {{ alias "{root}/"; max_ranges 0; }}
    }}
}}
"""


class Server(NamedTuple):
    port: int
    pid: int


def _program(name: str) -> str:
    for folder in Path(__file__).resolve().parents:
        if (path := folder / ".venvs" / "servers" / name).exists():
            return str(path)
    raise FileNotFoundError(f"{Path(name).name} is missing. Run: sh tools/test_servers.sh")


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def _running(command: list[str], port: int, work: Path, **variables: str) -> Iterator[Server]:
    with open(work / "output", "wb") as log:
        environment = {"HOME": str(work), "PATH": os.defpath, **variables}
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
    try:
        deadline = time.monotonic() + 60
        while True:
            with contextlib.suppress(OSError), socket.create_connection((HOST, port), 1):
                break
            if process.poll() is not None or time.monotonic() > deadline:
                raise OSError(f"{command[0]} did not start:\n{(work / 'output').read_text()}")
            time.sleep(0.02)
        yield Server(port, process.pid)
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def nginx(root: Path, work: Path) -> Iterator[Server]:
    """It serves `root`, and the same files under /no-ranges/ without regard to Range."""
    port, kinds = _free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    work.mkdir(parents=True, exist_ok=True)
    folders = " ".join(f"{kind}_temp_path {work};" for kind in kinds)
    # As root, nginx would change to its default user, which may not exist.
    user = "user root;" if sys.platform != "win32" and os.geteuid() == 0 else ""
    (work / "conf").write_text(
        _NGINX.format(user=user, work=work, folders=folders, host=HOST, port=port, root=root)
    )
    command = [_program("sbin/nginx"), "-p", str(work), "-e", str(work / "log"), "-c", "conf"]
    with _running(command, port, work) as server:
        yield server


def s3_options(port: int) -> dict[str, Any]:
    endpoint, client = f"http://{HOST}:{port}", {"region_name": REGION}
    return {"key": KEY, "secret": SECRET, "endpoint_url": endpoint, "client_kwargs": client}


def s3_client(port: int) -> Any:
    """For uploading. It has no thread, so a fork is safe."""
    import botocore.config
    import botocore.session

    retries = {"total_max_attempts": 10}  # MinIO listens before it is ready
    config = botocore.config.Config(proxies={}, signature_version="s3v4", retries=retries)
    return botocore.session.Session().create_client(
        "s3",
        REGION,
        endpoint_url=f"http://{HOST}:{port}",
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        config=config,
    )


@contextlib.contextmanager
def minio(work: Path) -> Iterator[Server]:
    """It has one empty bucket."""
    port = _free_port()
    (work / "objects").mkdir(parents=True)
    command = [_program("bin/minio"), "server", "--quiet", "--address", f"{HOST}:{port}"]
    switches = dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    switches["MINIO_API_ODIRECT"] = "off"  # so that its files are as warm as a local one
    login = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_CI_CD": "on"}
    with _running([*command, str(work / "objects")], port, work, **switches, **login) as server:
        s3_client(port).create_bucket(Bucket=BUCKET)
        yield server
