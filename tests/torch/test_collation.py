"""Collation, beside PyTorch's own."""

import pickle
from collections import OrderedDict, UserDict, UserList, defaultdict, deque, namedtuple
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records import transforms as T

from .test_adapter import ours, stock, torch

Sample = namedtuple("Sample", "image label")


def collated(samples, **options):
    (batch,) = ours.DataLoader(samples, len(samples), **options)
    return batch


def assert_equal(got, expected, outermost=True):
    """The batch itself is of a subclass, which carries its marks."""
    assert isinstance(got, type(expected)) if outermost else type(got) is type(expected)
    if isinstance(expected, torch.Tensor):
        torch.testing.assert_close(got, expected, rtol=0, atol=0)
    elif isinstance(expected, (str, bytes)):
        assert got == expected
    elif isinstance(expected, Mapping):
        assert list(got) == list(expected)
        assert_equal(list(got.values()), list(expected.values()))
    else:
        assert len(got) == len(expected)
        for own, theirs in zip(got, expected):
            assert_equal(own, theirs, outermost=False)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    "sample",
    [
        ([torch.ones(2, 2), torch.zeros(2, 2)], 1),
        ([torch.ones(2, 2), torch.ones(3, 3)], 1),
        ([[torch.ones(2), torch.ones(3)], torch.ones(4)], 1),
        (torch.ones(2, 2, dtype=torch.bfloat16), 1),
        (torch.ones(200, 200, dtype=torch.complex64), np.ones(2, np.complex128)),
        {"views": [torch.ones(2, dtype=torch.bfloat16)] * 2},
        Sample(np.ones((2, 2), np.float32), 1),
        OrderedDict(b=Sample(torch.ones(2), 0.5), a=True),
        ([{"a": 1, "b": "text"}] * 2, ["a", "b"], "text", b"bytes", range(2)),
        (UserDict(a=np.ones(2)), deque([np.ones(2), 1]), defaultdict(list, a=np.int8(1))),
    ],
    ids=lambda sample: str(sample)[:30],
)
def test_what_is_collated_as_pytorch_does(sample, workers, forking):
    assert_equal(collated([sample] * 3, num_workers=workers), stock.default_collate([sample] * 3))


TYPES = st.sampled_from(["bool", "uint8", "int16", "int64", "float16", "float32", "float64"])
SHAPES = st.lists(st.integers(0, 3), max_size=3)
# Each is a function from the number of a sample to a part of it.
LEAVES = st.one_of(
    st.sampled_from([int, float, bool, str, np.float32, np.int64, lambda n: n / 2 if n else 0]),
    st.builds(lambda shape, kind: lambda n: np.full(shape, n, kind), SHAPES, TYPES),
    st.builds(lambda shape, kind: lambda n: torch.tensor(np.full(shape, n, kind)), SHAPES, TYPES),
)
CONTAINERS = [list, tuple, UserList, lambda parts: dict(enumerate(parts))]
STRUCTURES = st.recursive(
    LEAVES,
    lambda inner: st.builds(
        lambda kind, parts: lambda n: kind([part(n) for part in parts]),
        st.sampled_from(CONTAINERS),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=6,
)


@given(STRUCTURES)
def test_any_nesting_is_collated_as_pytorch_does(make):
    samples = [make(number) for number in range(3)]
    assert_equal(collated(samples), stock.default_collate(samples))


@pytest.mark.parametrize("workers", [0, 2])
def test_two_crops_come_as_two_batches(rec, workers, forking):
    steps = T.Compose([T.ToTensor(), lambda image: [image, image.flip(2)]])
    dataset = ours.ImageRecordDataset(rec).take(5).transform_first(steps)
    (expected,) = stock.DataLoader(dataset, 5)
    assert_equal(collated(dataset, num_workers=workers), expected)
    assert expected[0][0].shape == (5, 3, 32, 32)


def test_a_gradient_is_kept():
    weight = torch.ones(100, 100, requires_grad=True)
    collated([(weight * 2, 0)] * 3)[0].sum().backward()
    assert weight.grad.unique().tolist() == [6]


def test_what_pytorch_cannot_collate():
    _, nothing, paths = collated([(1, None, Path("a"))] * 3)
    assert (nothing.tolist(), paths.tolist()) == ([None] * 3, [Path("a")] * 3)
    for kind in (torch.float32, torch.bfloat16):
        with pytest.raises(ValueError, match=r"sample 0 has shape \(2,\), but sample 1"):
            collated([torch.ones(2, dtype=kind), torch.ones(3, dtype=kind)])
    with pytest.raises(ValueError, match="sample 0 has 2 items, but sample 1 has 1"):
        collated([[1, 2], [1]])


def test_what_pytorch_collates_wrongly_is_refused():
    with pytest.raises(ValueError, match="sample 1 has the keys"):  # it would drop "b"
        collated([{"a": 1}, {"a": 1, "b": 2}])
    with pytest.raises(ValueError, match="sample 1 has type float32"):  # it would mix the scales
        collated([(torch.ones(3, 2, 2, dtype=torch.uint8), 0), (torch.ones(3, 2, 2), 0)])


@pytest.mark.parametrize("sample", [Sample(1, 2), OrderedDict(image=1)], ids=str)
def test_batches_that_keep_their_type_keep_their_marks(sample):
    (batch,) = ours.DataLoader([sample] * 2, 3, last_batch="pad", device="cpu")
    for one in (batch, pickle.loads(pickle.dumps(batch))):
        assert isinstance(one, type(sample)) and (one.indices.tolist(), one.pad) == ([0, 1, 0], 1)


def test_a_named_tuples_own_pad_does_not_hide_the_filler():
    (batch,) = ours.DataLoader([namedtuple("Padded", "image pad")(1, 7)] * 2, 3, last_batch="pad")
    assert (batch[1].tolist(), batch.pad) == ([7, 7, 7], 1)


def test_a_step_may_give_bfloat16(rec, forking):
    steps = T.Compose([T.ToTensor(), lambda image: image.bfloat16()])
    data, _ = collated(ours.ImageRecordDataset(rec).take(3).transform_first(steps))
    assert (data.dtype, data.shape) == (torch.bfloat16, (3, 3, 32, 32))
