import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records import native
from gluon_records.images.plan import Plan
from gluon_records.records.file import RecordFile

from .fuzz import fuzz
from .support import encode, noise


def test_mutated_records_give_an_error_or_their_own_pixels(executor):
    tally = fuzz(1000)
    assert min(tally["refused"], tally["decoded"]) > 100


def render(plan, out, end=None):
    block = np.frombuffer(encode(noise(8, 8)), np.uint8)
    spans = np.array([0, end or len(block)])
    messages = np.zeros(native.core.MESSAGE_SIZE, np.uint8)
    run = plan.packed(), plan.tones, 3, False, None, None, out
    native.core.render(block, spans, run, messages, np.zeros(1, int))
    return messages.tobytes().rstrip(b"\0")


def test_the_extension_trusts_no_argument():
    plan, out = Plan.identity(np.array([[8, 8]])), np.empty((8, 8, 3), np.uint8)
    assert render(plan, out) == b""
    assert render(plan._replace(source_start=np.array([[1, 0]])), out).startswith(b"the crop lies")
    for arguments in [(plan, out[:7]), (plan, out, 10**6), (plan._replace(margin=plan.size), out)]:
        with pytest.raises(ValueError, match="do not fit"):
            render(*arguments)


@given(st.lists(st.tuples(st.integers(0, 21_000), st.integers(0, 600))), st.booleans())
def test_spans_are_read_as_slices_would_be(tmp_path, executor, spans, ordered):
    data = noise(100, 200, channels=1).tobytes()
    (tmp_path / "data").write_bytes(data)
    spans = sorted(spans) if ordered else spans
    offsets, sizes = np.array(spans, np.int64).reshape(-1, 2).T.copy()
    block, got = RecordFile(tmp_path / "data").read_spans(offsets, sizes)
    for (offset, size), start, count in zip(spans, sizes.cumsum() - sizes, got):
        assert block[start : start + count].tobytes() == data[offset : offset + size]
