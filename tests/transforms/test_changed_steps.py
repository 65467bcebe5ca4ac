"""Steps that are changed, or subclassed, after the ways of Gluon and torchvision."""

import copy
import pickle

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset
from gluon_records import transforms as T

from ..support import noise


def heights(loader):
    return {batch[0].shape[1] for batch in loader}


@pytest.mark.parametrize(
    "around",
    [
        lambda inner: inner,
        lambda inner: T.Compose([T.Compose([inner])]),
        lambda inner: T.RandomApply([T.RandomChoice([inner])], 1),
        lambda inner: T.RandomApply([np.copy, inner], 1),
    ],
)
@pytest.mark.parametrize("thread_pool", [True, False])
def test_a_change_reaches_a_step_at_any_depth(rec, around, thread_pool, forking):
    inner = T.Compose([T.Resize(20)])
    outer = around(inner)
    view = ImageRecordDataset(rec).transform_first(outer).take(8)
    with DataLoader(view, 2, thread_pool=thread_pool) as loader:
        for height, change in [
            (20, lambda: None),
            (16, lambda: inner.add(T.CenterCrop(16))),
            (12, lambda: setattr(inner[1], "size", 12)),
            (20, lambda: inner.transforms.pop()),
        ]:
            change()
            assert heights(loader) == {len(view[0][0]), len(outer(noise(9, 9)))} == {height}


def test_an_epoch_under_way_keeps_its_steps_for_image_and_mask(rec):
    crop = T.CenterCrop(20)
    loader = DataLoader(PairedRecordDataset(rec, rec).transform(crop), 5, num_workers=0)
    for images, masks in loader:
        crop.size = 10
        assert images.shape[1] == masks.shape[1] == 20
    assert {(len(images[0]), len(masks[0])) for images, masks in loader} == {(10, 10)}


def test_a_change_to_a_translated_pipeline(rec):
    for module in ("torchvision.transforms", "torchvision.transforms.v2"):
        tv = pytest.importorskip(module)
        crop, normalize = tv.RandomResizedCrop(16), tv.Normalize([0.0] * 3, [1.0] * 3)
        inner = tv.RandomApply([crop], 1)
        steps = tv.Compose([inner, tv.ToTensor(), normalize])
        loader = DataLoader(ImageRecordDataset(rec).take(8).transform_first(steps), 2)
        for width, change in [
            (16, lambda: None),
            (12, lambda: setattr(crop, "size", (12, 12))),  # noqa: B023
            (9, lambda: inner.transforms.append(tv.CenterCrop(9))),  # noqa: B023
            (7, lambda: steps.transforms.insert(1, tv.Resize(7))),  # noqa: B023
        ]:
            change()
            assert {images.shape[3] for images, _ in loader} == {width}
        normalize.mean[0] = 9.0
        assert all(images[:, 0].max() <= -8 for images, _ in loader)
        assert loader.stats().unfused == ()


def test_what_would_have_no_effect_is_refused():
    step = T.Normalize([0, 0, 0], np.ones(3))
    with pytest.raises(AttributeError, match=r"no setting 'means'.*mean, std"):
        step.means = 1
    with pytest.raises(TypeError):
        step.mean[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        step.std[0] = 2
    with pytest.raises(ValueError, match="std not 0"):
        step.std = 0
    assert np.array_equal(step(np.ones((3, 5, 5), np.float32)), np.ones((3, 5, 5)))


def test_a_copy_is_changed_apart(rec):
    dataset = ImageRecordDataset(rec)
    dataset.transform = T.Resize(9, interpolation=10)
    for other in (copy.deepcopy(dataset), pickle.loads(pickle.dumps(dataset))):
        other.transform.size, other.transform.interpolation = 5, 0
        assert (len(other[0][0]), len(dataset[0][0])) == (5, 9)


def test_a_subclass_keeps_its_own_attributes():
    class Doubled(T.Resize):
        def __init__(self, half):
            self.half = half
            super().__init__(2 * half)

    step = Doubled(4)
    step.size, step.note = 6, "own"
    assert (len(step(noise(9, 9))), step.half, step.note) == (6, 4, "own")


def test_a_subclass_in_gluons_style_gives_what_gluons_does(mx, rec):
    from gluon_records import gluon

    def subclasses(transforms):
        class Crop(transforms.CenterCrop):
            def forward(self, image):
                return 255 - super().forward(image)

        class Scale(transforms.ToTensor):
            def hybrid_forward(self, F, image):
                return F.square(super().hybrid_forward(F, image))

        return transforms.Compose([Crop(20), Scale()])

    stock = mx.gluon.data.vision
    expected = stock.ImageRecordDataset(str(rec)).transform_first(subclasses(stock.transforms))
    own = gluon.ImageRecordDataset(rec).transform_first(subclasses(T))
    images, _ = next(iter(gluon.DataLoader(own, 2, num_workers=0)))
    assert np.allclose(images[1].asnumpy(), expected[1][0].asnumpy())


def test_a_subclasss_own_call_is_not_replaced():
    own = type("Mine", (T.CenterCrop,), {"forward": print, "__call__": lambda self, image: 7})
    assert T.Compose([own(4)])(noise(8, 8)) == 7
