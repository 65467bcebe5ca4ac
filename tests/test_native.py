import numpy as np
import pytest

from gluon_records import native
from gluon_records.images.plan import Plan

from .fuzz import fuzz
from .support import encode, noise


def test_mutated_records_give_an_error_or_their_own_pixels(executor):
    tally = fuzz(1000)
    assert min(tally["refused"], tally["decoded"]) > 100


def render(plan, out, end=None):
    block = np.frombuffer(encode(noise(8, 8)), np.uint8)
    spans = np.array([0, end or len(block)])
    messages = np.zeros(native.core.MESSAGE_SIZE, np.uint8)
    native.core.render(block, spans, plan.packed(), 3, False, None, out, messages, np.zeros(1, int))
    return messages.tobytes().rstrip(b"\0")


def test_the_extension_trusts_no_argument():
    plan, out = Plan.identity(np.array([[8, 8]])), np.empty((8, 8, 3), np.uint8)
    assert render(plan, out) == b""
    assert render(plan._replace(source_start=np.array([[1, 0]])), out).startswith(b"the crop lies")
    for arguments in [(plan, out[:7]), (plan, out, 10**6), (plan._replace(margin=plan.size), out)]:
        with pytest.raises(ValueError, match="do not fit"):
            render(*arguments)
