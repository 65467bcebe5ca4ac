"""The extension and Python read the same from the download cache's files."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records import native
from gluon_records.storage import cache
from gluon_records.storage.readers import Readers

from ..support import overwrite

PAGE, SEGMENT = cache.PAGE, 2 << 20
DATA = np.random.default_rng(0).bytes(SEGMENT + 5 * PAGE + 7)
FIRST = SEGMENT - 6 * PAGE  # the part that is written, which lies in two segments
PLACES = st.integers(FIRST - PAGE, len(DATA))


@given(
    st.lists(st.tuples(PLACES, PLACES).filter(lambda ends: ends[0] != ends[1]), max_size=8),
    st.none() | st.integers(FIRST, len(DATA) - 1),
    st.sampled_from([1, 4]),
)
def test_just_the_ranges_that_are_whole_and_undamaged_are_found(tmp_path, spans, damaged, threads):
    shutil.rmtree(tmp_path / "é", ignore_errors=True)
    stored = cache.CachedObject(cache.Cache(str(tmp_path / "é"), None), ("a",), len(DATA))
    stored.write(FIRST, memoryview(DATA)[FIRST:])
    if damaged is not None:
        segment = Path(stored.folder, str(damaged // SEGMENT))
        overwrite(segment, PAGE + damaged % SEGMENT, bytes([DATA[damaged] ^ 1]))
    expected = []
    for start, end in map(sorted, spans):
        is_hit = damaged is not None and start // PAGE <= damaged // PAGE <= (end - 1) // PAGE
        expected.append(None if is_hit or start < FIRST else DATA[start:end])
    ranges = [stored] * len(spans), *np.sort(np.array(spans, np.int64).reshape(-1, 2)).T
    assert cache.read_cached(*ranges, Readers(threads)) == expected
    assert cache._read_in_python(*ranges) == expected


@pytest.mark.parametrize(
    ("folders", "row"),
    [
        (b"a/", [0, 0, 0, 1, 0]),
        (b"a/\0", [3, 0, 0, 1, 0]),
        (b"a/\0", [0, 0, -1, 1, 0]),
        (b"a/\0", [0, 0, 0, 1 << 62, 0]),
        (b"a/\0", [0, 0, 0, 1, 1]),
    ],
)
def test_the_extension_refuses_ranges_that_do_not_fit(folders, row):
    readers = 1, np.zeros(1, np.int64)
    with pytest.raises(ValueError, match="do not fit"):
        native.core.hold_pages(folders, np.array([row], np.int64), bytearray(PAGE), readers)
