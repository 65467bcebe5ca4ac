import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset
from gluon_records import transforms as T
from gluon_records.transforms.buckets import checked_buckets, nearest_buckets

from ..support import encode, picture, write_images

BUCKETS = [(24, 16), (20, 20), (16, 24)]
EDGES = st.tuples(st.integers(1, 5000), st.integers(1, 5000))


@given(EDGES, st.lists(EDGES, min_size=1, max_size=9, unique_by=lambda one: one[0] / one[1]))
def test_the_nearest_bucket_crops_least(size, buckets):
    ordered = checked_buckets(buckets)
    factors = [width / height * size[1] / size[0] for width, height in ordered]
    kept = [min(factor, 1 / factor) for factor in factors]
    assert kept[nearest_buckets(np.array([size]), ordered)[0]] == pytest.approx(max(kept))


@pytest.mark.parametrize(
    ("size", "covering", "box"),
    [
        ((90, 40), (36, 16), np.s_[:, 6:30]),
        ((30, 33), (20, 22), np.s_[1:21]),
        ((4, 9), (16, 36), np.s_[6:30]),
        ((24, 16), (24, 16), np.s_[:]),
    ],
)
def test_it_covers_the_bucket_and_keeps_the_centre(tmp_path, executor, size, covering, box):
    image, step = picture(*size), T.ResizeToBucket(BUCKETS)
    expected = cv2.resize(image, covering)[box].astype(int)
    assert np.abs(step(image) - expected).max() <= 1
    write_images(tmp_path / "a.rec", [encode(image, ".png")])
    loader = DataLoader(ImageRecordDataset(tmp_path / "a.rec").transform(step), 1)
    assert (next(iter(loader))[0][0] == step(image)).all()
    assert "ResizeToBucket" in str(loader.stats().fused)


def test_boxes_and_masks_move_with_the_image(tmp_path):
    mask = np.zeros((32, 96, 3), np.uint8)
    mask[8:24, 32:56] = 7
    images, masks = tmp_path / "a.rec", tmp_path / "b.rec"
    write_images(images, [encode(mask, ".png")], [[2, 5, 0, 32 / 96, 0.25, 56 / 96, 0.75]])
    write_images(masks, [cv2.imencode(".png", mask[..., 0])[1].tobytes()])
    step = T.ResizeToBucket(BUCKETS)
    _, boxes = ImageRecordDataset(images, label="boxes").transform(step)[0]
    assert boxes[0, :4] == pytest.approx([4, 4, 16, 12], abs=1e-4)
    expected = np.zeros((16, 24))
    expected[4:12, 4:16] = 7
    assert (PairedRecordDataset(images, masks).transform(step)[0][1] == expected).all()


@pytest.mark.parametrize("buckets", [[], 512, (512, 512), [(1, 2, 3)], [(0, 4)], [(8, 8), (4, 4)]])
def test_bad_buckets_are_refused(buckets):
    with pytest.raises(ValueError, match=r"buckets|at least 1"):
        T.ResizeToBucket(buckets)
