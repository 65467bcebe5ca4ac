"""Making the libraries that the user's code calls behave in a worker process."""

from __future__ import annotations

import os

import cv2
from threadpoolctl import threadpool_info, threadpool_limits

from ...base.frameworks import loaded_frameworks


def look_up() -> None:
    """Find and import before a fork what `use_one_thread` needs, or each worker would."""
    threadpool_info()
    loaded_frameworks()


def use_one_thread() -> None:
    """There is a worker for every core already."""
    cv2.setNumThreads(0)  # 1 hangs in a forked child, once the parent has used OpenCV's threads
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"  # for the libraries that are yet to be loaded
    threadpool_limits(1)
    for framework in loaded_frameworks():
        framework.use_one_thread()
