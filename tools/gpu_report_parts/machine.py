"""Building the extension, and saying what the machine has. Each import here may fail."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata, util

from .part import ROOT, Failed, LeftOut, Settings

# From each module to the package that has it.
_REQUIRED = {
    "numpy": "numpy",
    "cv2": "opencv-python-headless",
    "portalocker": "portalocker",
    "threadpoolctl": "threadpoolctl",
    "tqdm": "tqdm",
}
_OF_INTEREST = (*_REQUIRED.values(), "opencv", "torchcodec", "torchvision", "nvidia-dali")


def build(settings: Settings) -> Iterator[str]:
    """In place, as `make extension` does."""
    command = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
    variables = {**os.environ, "GLUON_RECORDS_NATIVE": "1"}
    if prefix := variables.get("GLUON_RECORDS_PREFIX"):
        variables["GLUON_RECORDS_PREFIX"] = os.path.abspath(prefix)
    if subprocess.run(command, cwd=ROOT, env=variables).returncode:
        raise Failed(
            "The extension cannot be built: see the log below. If the headers of libjpeg-turbo are "
            "missing, docs/reference/gpu.md says how to bring them"
        )
    yield "- The extension is up to date."


def packages(settings: Settings) -> Iterator[str]:
    versions = {(one.metadata["Name"] or ""): one.version for one in metadata.distributions()}
    names = (name for name in versions if name.replace("_", "-").startswith(_OF_INTEREST))
    yield f"- System: {platform.platform()}, {sys.executable}"
    yield f"- Load average: {os.getloadavg()[1]:.1f} over five minutes, with any build"
    yield f"- Packages: {', '.join(f'{name} {versions[name]}' for name in sorted(names)) or 'none'}"
    if missing := [name for module, name in _REQUIRED.items() if not util.find_spec(module)]:
        raise Failed(
            f"gluon_records needs {', '.join(missing)}. docs/reference/gpu.md says how to bring "
            "packages to a machine without a network"
        )


def library(settings: Settings) -> Iterator[str]:
    from benchmarks.machine import describe

    from gluon_records import __version__, native

    yield f"- Processor: {describe()}"
    if native.core:
        kernels = native.core.KERNEL_TABLES[-1]  # the quickest, which the import chooses
        yield f"- gluon_records {__version__}, with the {kernels} kernels"
    else:
        yield f"- gluon_records {__version__}, **on OpenCV alone: the speeds below are untypical**"


def device(settings: Settings) -> Iterator[str]:
    import torch

    chosen = torch.device(settings.device)
    yield f"- PyTorch {torch.__version__}, for CUDA {torch.version.cuda or 'of no version'}"
    if chosen.type == "cpu":
        yield "- Device: **the CPU, as a rehearsal. No figure below is a GPU's**"
        return
    if not torch.cuda.is_available():
        raise LeftOut("PyTorch finds no GPU")
    gpu = torch.cuda.get_device_properties(chosen)
    yield (
        f"- GPU: {gpu.name}, {gpu.total_memory / 2**30:.0f} GiB, compute capability "
        f"{gpu.major}.{gpu.minor}, one of {torch.cuda.device_count()}"
    )
    torch.ones(8, device=chosen).sum().item()  # a build may lack this GPU's kernels
