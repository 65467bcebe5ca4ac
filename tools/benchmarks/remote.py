"""Buckets, web servers and slow disks, beside a warm local file."""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import machine, remote_runs, servers
from .harness import Contender, Figures, Report, Runs, chosen, with_other_commit
from .images import described, job_for
from .proxy import Proxy
from .recipes import Job
from .remote_runs import Case
from .reports import markdown, median, number, values, with_range

_DELAY, _LOCAL = 0.02, "local"
# Far more than is fetched ahead, so that no record is read from memory a second time.
_RECORDS = 12_000
_SERVERS_CPU = "server's CPU", "proxy's CPU"
_NO_NEIGHBOURS = (
    "No neighbours is a full shuffle of every second record, which takes a request for each, as "
    "that of a very large file does."
)


class _Source(NamedTuple):
    title: str
    server: str | None = None
    order: str = "shuffle"
    is_cached: bool = False
    read_microseconds: int = 0


# The shares that matter most are measured closest to the local file, as a machine's speed drifts.
_SOURCES = {
    _LOCAL: _Source("A warm local file"),
    "S3, second epoch": _Source("S3, from a warm `cache_dir`", "S3", is_cached=True),
    "slow disk": _Source("A disk that takes 5 ms a read", read_microseconds=5_000),
    "HTTP, BlockShuffle": _Source("HTTP, `BlockShuffle`", "HTTP", "blocks"),
    "slower disk": _Source("A disk that takes 25 ms a read", read_microseconds=25_000),
    "HTTP, full shuffle": _Source("HTTP, a full shuffle", "HTTP"),
    "HTTP, no neighbours": _Source("HTTP, a request for each record", "HTTP", "scattered"),
    "S3, BlockShuffle": _Source("S3, `BlockShuffle`", "S3", "blocks"),
    "S3, full shuffle": _Source("S3, a full shuffle", "S3"),
    "S3, DALI": _Source("S3, DALI's reader", "S3", "DALI"),
}


class _Site(NamedTuple):
    """A server that has the job's file, and the proxy that delays it."""

    root: str
    storage_options: dict[str, object] | None
    server: servers.Server
    proxy: Proxy


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextlib.contextmanager
def _bucket(job: Job, folder: Path) -> Iterator[_Site]:
    with servers.minio(folder / "minio") as server:
        for file in (Path(job.path), Path(job.index_path)):
            with open(file, "rb") as body:
                client = servers.s3_client(server.port)
                client.put_object(Bucket=servers.BUCKET, Key=file.name, Body=body)
        with contextlib.closing(Proxy(server.port, _DELAY)) as proxy:
            yield _Site(f"s3://{servers.BUCKET}", servers.s3_options(proxy.port), server, proxy)


@contextlib.contextmanager
def _web_site(job: Job, folder: Path) -> Iterator[_Site]:
    with (
        servers.nginx(Path(job.path).parent, folder / "nginx") as server,
        contextlib.closing(Proxy(server.port, _DELAY)) as proxy,
    ):
        yield _Site(f"http://{servers.HOST}:{proxy.port}", None, server, proxy)


_SITES = {"S3": _bucket, "HTTP": _web_site}


def _case(source: _Source, job: Job, site: _Site | None, folder: Path) -> Case:
    if site is None:
        return Case(job, source.order, {}, {})
    options: dict[str, object] = {"storage_options": site.storage_options}
    if source.is_cached:
        options["cache_dir"] = str(folder / "cache")
    remote = job._replace(path=f"{site.root}/{Path(job.path).name}")
    pids = dict(zip(_SERVERS_CPU, (site.server.pid, os.getpid())))
    return Case(remote, source.order, options, pids)


def _slow_disk(microseconds: int, folder: Path) -> dict[str, str]:
    """The variables under which each read of a process takes that long."""
    if not microseconds:
        return {}
    source, library = Path(__file__).with_name("slow_reads.c"), folder / f"slow-{microseconds}.so"
    if not library.exists():
        command = ["cc", "-shared", "-fPIC", f"-DMICROSECONDS={microseconds}"]
        subprocess.run([*command, source, "-o", library], check=True)
    return {"LD_PRELOAD": str(library)}


def _measure(one: Contender, case: Case, site: _Site | None, seconds: float) -> Figures:
    if site:
        site.proxy.requests.clear()
    figures = one.call(remote_runs.measure, case=case, seconds=seconds)
    if site and _SOURCES[one.role].is_cached:  # the first bytes come with an object's version
        figures["bytes fetched again"] = sum(r.size for r in site.proxy.requests if r.start)
    return figures


def _run_all(
    contenders: list[Contender], job: Job, options: argparse.Namespace, folder: Path
) -> Runs:
    """Only the servers that these contenders need are started."""
    runs: Runs = {one.name: [] for one in contenders}
    present = [one for one in contenders if one.python()]
    sources = {one.role: _SOURCES[one.role] for one in present}
    needed = {source.server for source in sources.values()}
    with contextlib.ExitStack() as stack:
        stack.enter_context(_environment(servers.CLIENT_VARIABLES))
        started = {k: stack.enter_context(_SITES[k](job, folder)) for k in _SITES if k in needed}
        sites = {role: started.get(source.server or "") for role, source in sources.items()}
        cases = {role: _case(sources[role], job, sites[role], folder) for role in sources}
        for one in present:
            if sources[one.role].is_cached:
                one.call(remote_runs.fill_cache, case=cases[one.role])
        os.sync()  # or the first runs would share the cores with the writing
        for one in present * options.runs:
            with _environment(_slow_disk(sources[one.role].read_microseconds, folder)):
                figures = _measure(one, cases[one.role], sites[one.role], options.seconds)
            runs[one.name].append(figures)
    return runs


def _share(runs: Runs, name: str) -> float:
    """Each run is set against the local run of its own round."""
    pairs = zip(values(runs[name], "images/s"), values(runs[_LOCAL], "images/s"))
    return statistics.median(own / local for own, local in pairs)


def _rows(runs: Runs) -> Iterator[list[str]]:
    for name, source in _SOURCES.items():
        if own := runs.get(name):
            theirs = sum(median(own, figure) for figure in _SERVERS_CPU if figure in own[0])
            yield [
                source.title,
                with_range(values(own, "images/s")),
                f"{_share(runs, name):.0%}",
                number(median(own, "CPU us/image")),
                number(theirs) if source.server else "",
            ]


def table(runs: Runs) -> str:
    head = ["Source", "Images/s", "Share", "Loader's CPU µs", "Server's and proxy's CPU µs"]
    return markdown([head, *_rows(runs)])


def compare(options: argparse.Namespace, folder: Path) -> Report:
    contenders = []
    for name, source in _SOURCES.items():
        if source.order == "DALI":
            contenders.append(Contender(name, "dali"))
        else:
            contenders += with_other_commit([Contender(name)], options)
    contenders = chosen(contenders, options)
    job = job_for("crop", options, folder, options.records or _RECORDS)
    runs = _run_all(contenders, job, options, folder)
    work = (
        f"Random crops, with {_DELAY * 1000:.0f} ms for each request. "
        f"{described(options.source, job.path)}; batch {job.batch_size}, {job.workers} workers"
    )
    if not (options.only or options.against):
        block = f"{table(runs)}\n\n{machine.conditions(options)}"
        return Report(work, runs, ranked=False, blocks=(("remote", block),))
    others = [name for name, own in runs.items() if own and name != _LOCAL and runs.get(_LOCAL)]
    shares = [f"{name}: {_share(runs, name):.0%} of local." for name in others]
    return Report(work, runs, (*shares, _NO_NEIGHBOURS), ranked=False)
