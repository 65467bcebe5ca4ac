"""im2rec with --resize 256: each script as a user runs it, from start to exit."""

from __future__ import annotations

import argparse
import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

from .harness import BenchmarkError, Contender, Figures, Report, race, with_other_commit
from .images import repeated

_OURS, _STOCK = Contender("gluon_records"), Contender("mxnet-im2rec", "mxnet")
_DISTINCT = 1000


def measure(name: str, folder: str, count: int, workers: int) -> Figures:
    import resource  # which Windows lacks

    tools = Path(__file__).parent.parent
    if name != "gluon_records" and (mxnet := importlib.util.find_spec("mxnet")):
        tools = Path(str(mxnet.origin)).parent / "tools"
    command = [sys.executable, str(tools / "im2rec.py"), f"{folder}/out", f"{folder}/images"]
    start = time.perf_counter()
    subprocess.run([*command, "--resize", "256", "--num-thread", str(workers)], check=True)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if len(Path(folder, "out.idx").read_text().splitlines()) != count:
        raise BenchmarkError(f"{name} did not pack every image")
    os.remove(f"{folder}/out.rec")
    return {
        "images/s": count / seconds,
        "seconds": seconds,
        "CPU us/image": (usage.ru_utime + usage.ru_stime) / count * 1e6,
        "largest process MiB": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    }


def compare(options: argparse.Namespace, folder: Path) -> Report:
    count = options.records or 5000
    (folder / "images").mkdir()
    for number, image in enumerate(repeated(options.source, min(count, _DISTINCT))):
        (folder / "images" / f"{number}.jpg").write_bytes(image)
    lines = (f"{key}\t0\t{key % _DISTINCT}.jpg\n" for key in range(count))
    (folder / "out.lst").write_text("".join(lines))
    source = f"images of {options.source}" if options.source else "generated images"
    work = f"im2rec --resize 256 --num-thread {options.workers} on {count:,} {source}"
    settings = {"folder": str(folder), "count": count, "workers": options.workers}
    contenders = [*with_other_commit([_OURS], options), _STOCK]
    return Report(work, race(measure, contenders, options, **settings))
