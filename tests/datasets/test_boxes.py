import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records import transforms as T

from ..support import encode, picture, write_images

TWO = [4, 6, 200, 100, 7, 0.1, 0.2, 0.3, 0.6, 1, 9, 0.6, 0.5, 1.02, 1, 0]
IN_PIXELS = [[20, 20, 60, 60, 7, 1], [120, 50, 204, 100, 9, 0]]


def boxes_rec(folder, *labels):
    images = [encode(picture(200, 100, n)) for n in range(len(labels))]
    return ImageRecordDataset(write_images(folder / "boxes.rec", images, labels), label="boxes")


def test_boxes_come_in_pixels_with_the_class_after_them(tmp_path, executor):
    dataset = boxes_rec(tmp_path, TWO, [2, 6], [2, 6, -1, -1, -1, -1, -1, -1])
    for labels in (dataset.labels, [label for _, label in dataset]):
        assert np.allclose(labels[0], IN_PIXELS) and labels[0].dtype == np.float32
        assert labels[1].shape == labels[2].shape == (0, 6)


def test_a_crop_clips_boxes_and_drops_those_outside(tmp_path):
    dataset = boxes_rec(tmp_path, TWO)
    assert np.allclose(
        dataset.transform(T.CropResize(40, 0, 80, 50, 160))[0][1], [[0, 64, 40, 160, 7, 1]]
    )
    assert dataset.transform(T.CropResize(60, 0, 60, 100))[0][1].shape == (0, 6)
    assert np.allclose(dataset.transform(T.RandomBrightness(0.3))[0][1], IN_PIXELS)


@pytest.mark.parametrize("own_code", [False, True])
def test_batches_are_padded_with_minus_one(tmp_path, own_code, forking):
    dataset = boxes_rec(tmp_path, TWO, TWO[:10], [2, 5], [2, 5])
    if own_code:
        dataset = dataset.transform(lambda image, boxes: (image, boxes))
    (_, full), (_, empty) = DataLoader(dataset.transform(T.Resize((100, 50))), 3)
    assert full.shape == (3, 2, 6) and full.dtype == np.float32
    assert np.allclose(full[0], [[10, 10, 30, 30, 7, 1], [60, 25, 100, 50, 9, 0]])
    assert (full[1, 1] == -1).all() and (full[2] == -1).all()
    assert empty.tolist() == [[[-1] * 5]]


@pytest.mark.parametrize(
    ("label", "problem"),
    [
        (3.0, "is a single number"),
        ([2, 4, 0, 0, 0, 1], "A=2, B=4"),
        ([9, 5, 0, 0, 0, 1, 1], "A=9, B=5"),
        ([float("nan"), 5], "A=nan"),
        ([2, 5, 0, 0, 0, 1], "4 values after its header"),
        ([2, 5, 0, 0, float("nan"), 1, 1], "is not finite"),
        ([2, 5, 0, 10, 10, 50, 50], "not in fractions"),
        ([2, 5, 0, 0.5, 0, 0.2, 1], "ends before it starts"),
    ],
)
def test_a_malformed_label_is_named(tmp_path, label, problem):
    dataset = boxes_rec(tmp_path, TWO, label)
    for read in (lambda: dataset[1], lambda: dataset.labels, lambda: list(DataLoader(dataset, 2))):
        with pytest.raises(RecordError, match=rf"boxes\.rec: record 1 .*{problem}"):
            read()
    ((_, boxes),) = DataLoader(dataset, 2, on_error="skip")
    assert np.allclose(boxes, [IN_PIXELS] * 2)


def test_a_stored_label_is_left_alone(tmp_path):
    dataset = ImageRecordDataset(boxes_rec(tmp_path, TWO).filename, label="stored")
    dataset = dataset.transform(T.RandomCrop(9))
    assert np.allclose(dataset[0][1], TWO)
