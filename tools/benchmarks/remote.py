"""Buckets, web servers and a slow disk, beside a warm local file."""

from __future__ import annotations

import argparse
import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import remote_runs, servers
from .harness import Contender, Figures, Report, Runs, chosen, with_other_commit
from .images import described, job_for
from .proxy import Proxy
from .recipes import Job
from .reports import median

_DELAY, _LOCAL, _SLOW = 0.02, "local", "slow disk"
# Far more than is fetched ahead, so that no record is read from memory a second time.
_RECORDS = 12_000
_NO_NEIGHBOURS = (
    "No neighbours is a full shuffle of every second record, which takes a request for each, as "
    "that of a very large file does."
)


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _served(
    job: Job, folder: Path, stack: contextlib.ExitStack
) -> tuple[dict[str, Any], list[Proxy]]:
    """The cases that need a server, and the proxies before those."""
    path, cases, proxies = Path(job.path), dict[str, Any](), []
    bucket = stack.enter_context(servers.minio(folder / "minio"))
    for file in (path, Path(job.index_path)):
        with open(file, "rb") as body:
            servers.s3_client(bucket.port).put_object(
                Bucket=servers.BUCKET, Key=file.name, Body=body
            )
    web = stack.enter_context(servers.nginx(path.parent, folder / "nginx"))
    for kind, server in (("S3", bucket), ("HTTP", web)):
        proxies.append(proxy := stack.enter_context(contextlib.closing(Proxy(server.port, _DELAY))))
        root = f"s3://{servers.BUCKET}" if kind == "S3" else f"http://{servers.HOST}:{proxy.port}"
        remote = job._replace(path=f"{root}/{path.name}")
        options = {"storage_options": servers.s3_options(proxy.port) if kind == "S3" else None}
        cached = {**options, "cache_dir": str(folder / "cache")}
        pids = {"server's CPU": server.pid, "proxy's CPU": os.getpid()}
        cases[f"{kind}, full shuffle"] = remote, "shuffle", options, pids
        cases[f"{kind}, no neighbours"] = remote, "scattered", options, pids
        cases[f"{kind}, BlockShuffle"] = remote, "blocks", options, pids
        if kind == "S3":
            cases["S3, second epoch"] = remote, "shuffle", cached, pids
            cases["S3, DALI"] = remote, "DALI", options, pids
    return cases, proxies


def _measure(one: Contender, cases: dict[str, Any], seconds: float, s3: Proxy) -> Figures:
    cached = "cache_dir" in cases[one.role][2]
    if cached:
        one.call(remote_runs.fill_cache, cases=cases)
    s3.requests.clear()
    figures = one.call(remote_runs.measure, cases=cases, seconds=seconds)
    if cached:  # the first bytes come with an object's version
        figures["bytes fetched again"] = sum(r.size for r in s3.requests if r.start)
    return figures


def _shares(runs: Runs) -> Iterator[str]:
    for name, own in runs.items() if runs.get(_LOCAL) else ():
        if own and name != _LOCAL:
            share = median(own, "images/s") / median(runs[_LOCAL], "images/s")
            yield f"{name}: {share:.0%} of local."


def compare(options: argparse.Namespace, folder: Path) -> Report:
    job = job_for("crop", options, folder, options.records or _RECORDS)
    source, library = Path(__file__).with_name("slow_reads.c"), folder / "slow_reads.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_environment(servers.CLIENT_VARIABLES))
        served, proxies = _served(job, folder, stack)
        local: Any = job, "shuffle", {}, {}
        cases = {_LOCAL: local, **served, _SLOW: local}
        contenders = []
        for name in cases:
            if "DALI" in name:
                contenders.append(Contender(name, "dali"))
            else:
                contenders += with_other_commit([Contender(name)], options)
        runs: Runs = {one.name: [] for one in chosen(contenders, options)}
        present = [one for one in contenders if one.name in runs and one.python()]
        for one in present * options.runs:
            with _environment({"LD_PRELOAD": str(library)} if _SLOW in one.name else {}):
                runs[one.name].append(_measure(one, cases, 2 * options.seconds, proxies[0]))
    work = (
        f"Random crops, with {_DELAY * 1000:.0f} ms for each request or 5 ms for each read. "
        f"{described(options.source, job.path)}; batch {job.batch_size}, {job.workers} workers"
    )
    return Report(work, runs, (*_shares(runs), _NO_NEIGHBOURS), ranked=False)
