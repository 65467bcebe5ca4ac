"""What the figures were measured on."""

from __future__ import annotations

import argparse
import contextlib
import platform
from pathlib import Path

from gluon_records import native
from gluon_records.base.cores import usable_cores


def describe() -> str:
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name\t: ")[1].splitlines()[0]
    decoder = "no native decoder"
    if native.core:
        kernels = native.core.KERNEL_TABLES[-1]
        decoder = f"{kernels} kernels, libjpeg-turbo {native.core.LIBJPEG_TURBO}"
    return f"{processor}, {usable_cores()} cores, Python {platform.python_version()}, {decoder}"


def conditions(options: argparse.Namespace) -> str:
    images = "real photographs" if options.source else "generated images"
    unit = "second" if options.seconds == 1 else "seconds"
    return (
        f"These are medians of {options.runs} runs of up to {options.seconds:g} {unit}, on "
        f"{images} with {options.workers} workers ({describe()})."
    )
