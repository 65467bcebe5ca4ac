"""GluonCV's batchify objects give our loader the batches that calling them would."""

import pickle

import numpy as np
import pytest

from gluon_records import transforms as T

from ..support import encode, noise, write_images
from .detection import varied_labels, write_detections
from .iterators import gluon, mx
from .test_gluoncv import assert_alike, batchify, rcnn, ssd

Tuple, Stack, Pad, Append = batchify.Tuple, batchify.Stack, batchify.Pad, batchify.Append


@pytest.fixture(scope="module")
def boxes(tmp_path_factory):
    path = tmp_path_factory.mktemp("boxes") / "boxes.rec"
    return gluon.RecordFileDetection(write_detections(path, varied_labels()))


def assert_as_if_called(dataset, collate, *, is_recognised=True, **options):
    loader = gluon.DataLoader(dataset, 6, batchify_fn=collate, seed=1, **options)
    options["num_workers"] = 0
    called = gluon.DataLoader(dataset, 6, batchify_fn=collate.__call__, seed=1, **options)
    assert (loader._route.batchify is None) == is_recognised
    assert_alike(list(loader), list(called), atol=0)
    return loader


@pytest.mark.parametrize(
    "collate",
    [
        Tuple(Stack(), Pad(pad_val=-1)),
        Tuple([Stack(), Pad()]),
        Tuple(Stack(), Pad(pad_val=2.5, ret_length=True)),
        Tuple(Pad(axis=(1, 2), num_shards=2), Pad((0, 1), -1, num_shards=3, ret_length=True)),
        Tuple(Append(), Append(expand=False)),
        Tuple(Append(batch_axis=1), Pad(num_shards=2)),
    ],
)
def test_images_of_one_size(boxes, collate):
    assert_as_if_called(boxes.transform(ssd.SSDDefaultTrainTransform(32, 24)), collate)


def test_images_of_several_sizes(boxes):
    assert_as_if_called(boxes, Tuple(Pad((0, 1), 7, ret_length=True), Pad(pad_val=-1)))
    train = boxes.transform(rcnn.FasterRCNNDefaultTrainTransform(40, 60))
    for images in (Pad(axis=(1, 2)), Pad((1, 2), -3, ret_length=True), Pad((1, 2), 0, 2), Append()):
        assert_as_if_called(train, Tuple(images, Pad(pad_val=-1)))
    validation = boxes.transform(rcnn.FasterRCNNDefaultValTransform(40, 60))
    assert_as_if_called(validation, Tuple(Append(), Append(), Append()), num_workers=1)


def test_targets_for_anchors(boxes):
    anchors = mx.nd.array([[[10, 10, 8, 8], [20, 20, 30, 30]]])
    train = boxes.transform(ssd.SSDDefaultTrainTransform(64, 64, anchors))
    assert_as_if_called(train, Tuple(Stack(), Stack(), Stack()), num_workers=1)


@pytest.mark.parametrize("label", [None, "class"])
def test_levels_stay_levels_and_labels_become_floats(rec, label):
    dataset = gluon.ImageRecordDataset(rec, label=label).take(12)
    assert_as_if_called(dataset, Tuple(Stack(), Stack()))


def test_the_workers_are_threads_and_the_batches_are_marked(boxes, monkeypatch):
    monkeypatch.setattr(batchify, "_stack_arrs", None)
    train, collate = boxes.transform(T.Resize(16)), Tuple(Stack(), Pad(pad_val=-1))
    loader = gluon.DataLoader(train, 5, batchify_fn=collate, last_batch="pad", num_workers=2)
    assert loader.batchify_fn is collate and loader._route.builtin
    assert [batch.pad for batch in pickle.loads(pickle.dumps(loader))] == [0, 0, 3]
    stock = mx.gluon.data.DataLoader(**gluon.batched(train, 12, batchify_fn=collate))
    assert [one.shape for one in next(iter(stock))] == [(12, 16, 16, 3), (12, 3, 5)]


def test_a_bad_record_is_replaced(tmp_path):
    images = [encode(noise(20, 20, n)) for n in range(12)]
    images[3] = images[3][:-40]
    bad = gluon.RecordFileDetection(write_images(tmp_path / "a.rec", images, varied_labels()))
    train, collate = bad.transform(ssd.SSDDefaultTrainTransform(8, 8)), Tuple(Stack(), Pad())
    assert len(assert_as_if_called(train, collate, on_error="skip").skipped) == 1


def test_others_are_called(boxes):
    class Doubled(Stack):
        def __call__(self, data):
            return 2 * super().__call__(data)

    train = boxes.transform(ssd.SSDDefaultValTransform(16, 16))
    own = {"is_recognised": False, "num_workers": 0}
    assert_as_if_called(train, Tuple(Doubled(), Pad()), **own)
    assert_as_if_called(train, Tuple(Stack(), Pad().__call__), **own)
    as_numpy = train.transform(lambda image, label: (image.asnumpy().astype(float), label))
    assert_as_if_called(as_numpy, Tuple(Stack(), Pad()), **own)


def test_a_batch_without_boxes_has_a_row_of_padding(boxes):
    empty = gluon.ImageRecordDataset(boxes.filename, label="boxes").sample([5, 5])
    collate = Tuple(Stack(), Pad(pad_val=-1, ret_length=True))
    ((_, (rows, lengths)),) = gluon.DataLoader(empty, 2, batchify_fn=collate)
    assert np.array_equal(rows.asnumpy(), np.full((2, 1, 5), -1))
    assert lengths.asnumpy().tolist() == [0, 0]


@pytest.mark.parametrize(
    ("collate", "message"),
    [
        (Tuple(Stack(), Pad()), r"Stack\(\) cannot join .*boxes\.rec"),
        (Tuple(Pad(), Pad()), "Name every axis that varies"),
        (Tuple(Append(), Pad(axis=2)), r"Pad\(axis=2\) does not fit"),
        (Tuple(Append(), Pad(), Pad()), "Tuple of 3 functions, but a sample has 2 items"),
    ],
)
def test_what_does_not_fit_is_named(boxes, collate, message):
    with pytest.raises(ValueError, match=message):
        list(gluon.DataLoader(boxes, 4, batchify_fn=collate, num_workers=0))
