"""Hints to read ahead are left out only where a sample of the ranges is in the page cache."""

import ctypes
import os
import sys

import numpy as np
import pytest

from gluon_records.storage.local import LocalStorage

from ..support import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's page cache")
PAGE, RANGES = 4096, 1024


def cached_pages(path):
    """Asked of a map, since a read would bring a page in."""
    pages, mapped = np.zeros(RANGES, np.uint8), np.memmap(path, mode="r")
    arguments = map(ctypes.c_void_p, (mapped.ctypes.data, len(mapped), pages.ctypes.data))
    assert ctypes.CDLL(None).mincore(*arguments) == 0
    return int((pages & 1).sum())


@pytest.mark.parametrize("warm", [0, RANGES // 2, RANGES - 32])
def test_a_file_that_is_partly_cold_is_read_ahead(tmp_path, warm):
    path = tmp_path / "a.bin"
    with path.open("wb") as file:
        file.write(bytes(PAGE * warm))
        file.flush()
        for _ in range(RANGES - warm):  # one by one, or large folios would span the boundary
            file.write(bytes(PAGE))
            file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), PAGE * warm, 0, os.POSIX_FADV_DONTNEED)
    if cached_pages(path) > warm:
        pytest.skip("this file system keeps its pages")
    offsets = np.arange(RANGES, dtype=np.int64) * PAGE
    LocalStorage([path]).prefetch(np.zeros_like(offsets), offsets, np.full_like(offsets, PAGE))
    assert eventually(lambda: cached_pages(path) == RANGES)
