"""Collation, beside PyTorch's own."""

import pickle
from collections import OrderedDict, namedtuple

import numpy as np
import pytest

from gluon_records import transforms as T

from .test_adapter import ours, stock, torch

Sample = namedtuple("Sample", "image label")


def collated(samples, **options):
    (batch,) = ours.DataLoader(samples, len(samples), **options)
    return batch


def assert_equal(got, expected):
    assert isinstance(got, type(expected))
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    "sample",
    [
        ([torch.ones(2, 2), torch.ones(3, 3)], 1),
        ([[torch.ones(2), torch.ones(3)], torch.ones(4)], 1),
        (torch.ones(2, 2, dtype=torch.bfloat16), 1),
        {"views": [torch.ones(2, dtype=torch.bfloat16)] * 2},
        Sample(np.ones((2, 2), np.float32), 1),
        OrderedDict(b=Sample(torch.ones(2), 0.5), a=True),
    ],
    ids=lambda sample: str(sample)[:30],
)
def test_what_is_collated_as_pytorch_does(sample, workers, forking):
    assert_equal(collated([sample] * 3, num_workers=workers), stock.default_collate([sample] * 3))


def test_the_listed_differences_from_pytorchs_collation():
    sample = [torch.ones(2), torch.ones(2)], [1, 2], ["a", "b"], "text", None
    views, numbers, words, text, nothing = collated([sample] * 3)
    assert (views.shape, numbers.shape, text) == ((3, 2, 2), (3, 2), ["text"] * 3)
    assert words.tolist() == [["a", "b"]] * 3 and nothing.tolist() == [None] * 3
    batch = collated([sample[:2]] * 3, collate_fn=stock.default_collate)
    assert_equal(batch, stock.default_collate([sample[:2]] * 3))
    with pytest.raises(ValueError, match=r"sample 0 has shape \(2,\), but sample 1"):
        collated([torch.ones(2), torch.ones(3)])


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
