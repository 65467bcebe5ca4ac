"""The floor: what libjpeg-turbo alone takes to decode the crops, from memory, on the same cores."""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from gluon_records import RecordFileDataset, recordio, transforms
from gluon_records.base.rng import digest, hashed
from gluon_records.base.types import Array
from gluon_records.images.encoded import Decoding, EncodedImage
from gluon_records.transforms.fusion import fuse
from gluon_records.transforms.program import Program

from .harness import BenchmarkError, Figures
from .recipes import Job, gluon_steps

_MOST = 2000  # records: the floor learns nothing, so they can be repeated


def _library(folder: Path) -> ctypes.CDLL:
    path, source = folder / "floor.so", Path(__file__).with_suffix(".c")
    if not path.exists():
        lib = f"{sys.base_prefix}/lib"
        places = [f"-I{sys.base_prefix}/include", f"-L{lib}", f"-Wl,-rpath,{lib}"]
        compiler = [os.environ.get("CC", "cc"), "-O2", "-shared", "-fPIC", *places]
        subprocess.run([*compiler, source, "-o", path, "-ljpeg"], check=True)
    return ctypes.CDLL(str(path))


def _crops(job: Job) -> tuple[bytes, Array]:
    """The JPEGs back to back, and a row of floor.c's jobs for each."""
    images = [recordio.unpack(record)[1] for record in RecordFileDataset(job.path).take(_MOST)]
    images = [image for image in images if image.startswith(b"\xff\xd8")]
    if not images:
        raise BenchmarkError("the floor needs JPEGs; leave it out with --only")
    sizes = np.array([EncodedImage(image, Decoding()).size for image in images])
    lengths, steps = np.array(list(map(len, images))), list(gluon_steps(job.recipe, transforms))
    seeds = hashed(digest("floor"), np.arange(len(images)))
    plan = fuse(Program(steps, seeds, sizes=sizes), len(steps)).plans[0].passes[0].geometry
    start = plan.source_start + plan.keep_start * plan.source_size // plan.scaled_size
    size = np.maximum(plan.keep_size * plan.source_size // plan.scaled_size, 1)
    return b"".join(images), np.column_stack([lengths.cumsum() - lengths, lengths, start, size])


def measure(job: Job, seconds: float) -> Figures:
    decode, (block, crops) = _library(Path(job.path).parent).decode_boxes, _crops(job)
    decode.argtypes = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int64
    batches = [crops[at : at + job.batch_size] for at in range(0, len(crops), job.batch_size)]
    with ThreadPoolExecutor(job.workers) as pool:

        def decode_all(some: list[Array]) -> int:
            list(pool.map(lambda batch: decode(block, batch.ctypes.data, len(batch)), some))
            return sum(map(len, some))

        decode_all(batches[:8])
        images, cpu, start = 0, time.process_time(), time.perf_counter()
        while not images or time.perf_counter() - start < seconds:
            images += decode_all(batches)
    elapsed, cpu = time.perf_counter() - start, time.process_time() - cpu
    return {"images/s": images / elapsed, "CPU us/image": cpu / images * 1e6}
