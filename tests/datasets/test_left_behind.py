"""A mask, boxes or a second image are never left behind, and no pixel of a mask is invented."""

import pickle
import random

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset
from gluon_records import transforms as T

from ..support import encode, noise, write_images

BOXES = [2, 5, 1, 0.1, 0.2, 0.5, 0.6]
IMAGE = noise(60, 48)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """It serves as images, as their masks, and as a file of boxes."""
    images = [encode(IMAGE, ".png")] * 20
    return write_images(tmp_path_factory.mktemp("scenes") / "a.rec", images, [BOXES] * 20)


@pytest.fixture(params=["mask", "boxes"])
def dataset(request, path):
    if request.param == "mask":
        return PairedRecordDataset(path, path)
    return ImageRecordDataset(path, label="boxes")


def flip(image):
    return image[:, ::-1]


def invert(image):
    return 255 - image


@pytest.mark.parametrize(
    "step",
    [
        T.CenterCrop(40),
        T.Resize(30),
        T.RandomApply([invert, T.RandomFlipLeftRight()]),
        T.MultiView([T.CenterCrop(9)] * 2),
        T.Pixelwise(T.Rotate(5)),
    ],
)
def test_a_step_for_the_image_alone_may_not_move_it(dataset, step):
    with pytest.raises(ValueError, match=r"leave its (mask|boxes) behind.*dataset\.transform\("):
        dataset.transform_first(step)
    dataset.transform = step
    with pytest.raises(ValueError, match=r"leave its (mask|boxes) behind"):
        dataset[0]


def test_nor_may_it_after_a_function_unless_that_has_replaced_the_target(dataset):
    kept = dataset.transform(lambda image, target: (image, target))
    with pytest.raises(ValueError, match="CenterCrop would move the image and leave its"):
        kept.transform_first(T.CenterCrop(40))[0]
    counted = dataset.transform(lambda image, target: (image, len(target)))
    assert counted.transform_first(T.CenterCrop(40))[0][0].shape == (40, 40, 3)


def test_a_function_for_the_image_alone_has_to_keep_the_size(dataset):
    image, target = dataset.transform_first(T.Compose([invert, T.ToTensor()]))[0]
    assert image.shape == (3, 48, 60) and np.array_equal(target, dataset[0][1])
    for function in (lambda image: image[::2, ::2], lambda image: [image, image[:9]]):
        with pytest.raises(ValueError, match=r"changed the image's size from \(60, 48\)"):
            dataset.transform_first(function)[0]


def test_one_image_of_a_pair_may_be_resized_but_not_cropped(path):
    pairs = PairedRecordDataset(path, path, target="image")
    for shrink in (T.Resize((30, 24)), lambda image: image[::2, ::2]):
        small, large = pairs.transform_first(shrink)[0]
        assert (small.shape, large.shape) == ((24, 30, 3), (48, 60, 3))
    with pytest.raises(ValueError, match="leave its second image behind"):
        pairs.transform_first(T.CenterCrop(9))
    with pytest.raises(ValueError, match="changed the image's size"):
        pairs.transform_first(lambda image: image[:30])[0]


def test_a_custom_step_draws_alike_for_both_images_of_a_pair(path):
    def random_flips(image):
        return image[:: random.choice([1, -1]), :: np.random.choice([1, -1])]

    pairs = PairedRecordDataset(path, path, target="image").transform(T.Compose([random_flips]))
    ((images, targets),) = DataLoader(pairs, 20, num_workers=0, seed=0)
    assert np.array_equal(images, targets) and len({one.tobytes() for one in images}) == 4


class OwnHue(T.RandomHue):
    def __call__(self, image):
        return flip(image)


@pytest.mark.parametrize("step", [flip, T.RandomApply(flip), OwnHue(0.1)])
def test_a_custom_step_beside_a_target_has_to_be_declared(dataset, step):
    with pytest.raises(ValueError, match=r"(flip|OwnHue) sees.*Pixelwise.*image, target"):
        dataset.transform(T.Compose([T.CenterCrop(40), step]))


def test_a_declared_step_and_a_function_of_both_are_taken(dataset):
    crop, declared = T.CenterCrop(40), T.Pixelwise(invert)
    expected = dataset.transform(crop)[0]
    for steps in ([crop, declared], [T.RandomApply(declared, 1), crop]):
        image, target = pickle.loads(pickle.dumps(dataset.transform(T.Compose(steps))))[0]
        assert np.array_equal(image, 255 - expected[0]) and np.array_equal(target, expected[1])
    assert np.array_equal(dataset.transform(declared)[0][0], 255 - IMAGE)
    image, _ = dataset.transform(lambda image, target: (crop(flip(image)), target))[0]
    assert image.shape == (40, 40, 3)


def test_torchvisions_pixelwise_steps_need_no_declaration(dataset):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    steps = [v2.RandomOrder([v2.JPEG(50), v2.RandomPhotometricDistort()]), v2.PILToTensor()]
    image, target = dataset.transform(v2.Compose(steps))[0]
    assert image.shape == (3, 48, 60) and np.array_equal(target, dataset[0][1])
    for custom in (v2.Lambda(flip), v2.RandomOrder([flip]), type("Own", (v2.JPEG,), {})(50)):
        with pytest.raises(ValueError, match="Pixelwise"):
            dataset.transform(v2.Compose([custom, *steps]))


def test_a_step_that_is_called_with_a_target_refuses_it(dataset):
    with pytest.raises(ValueError, match="CenterCrop was called with a mask, boxes"):
        T.CenterCrop(9)(*dataset[0])
    assert T.ToTensor()(*dataset[0])[1].shape == dataset[0][1].shape
    one_hot = np.eye(2)
    assert T.CenterCrop(9)(np.stack([IMAGE] * 2), one_hot)[1] is one_hot


def test_stored_boxes_are_not_cropped_or_flipped_unasked(path, tmp_path):
    for step in (T.CenterCrop(9), T.Compose([T.Resize(9), T.RandomFlipLeftRight()])):
        for method in ("transform", "transform_first"):
            with pytest.raises(
                ValueError, match=r"a\.rec behind.*holds detection.*'boxes'.*'stored'"
            ):
                getattr(ImageRecordDataset(path).take(5), method)(step)
        _, label = ImageRecordDataset(path, label="stored").transform_first(step)[0]
        assert np.allclose(label, BOXES)
    assert np.allclose(ImageRecordDataset(path).transform_first(T.Resize(9))[0][1], BOXES)
    assert ImageRecordDataset(path).transform_first(lambda x: x[::2, ::2])[0][0].shape[0] == 24
    with pytest.raises(ValueError, match=r"changed the image's size.*label='stored'"):
        ImageRecordDataset(path).transform_first(lambda image: image[:9, :9])[0]
    # Other vectors: one that is no detection label, corners in pixels, and no objects at all.
    for labels in ([BOXES, [0, 1, 0]], [[2, 5, 1, 10, 20, 30, 40]] * 2, [[2, 5]] * 2):
        other = write_images(tmp_path / "b.rec", [encode(IMAGE)] * 2, labels)
        _, label = ImageRecordDataset(other).transform_first(T.CenterCrop(9))[1]
        assert np.allclose(label, labels[1])


@pytest.mark.parametrize(
    "steps",
    [
        [T.RandomCrop(40)],
        [T.Rotate(180)],
        [T.Rotate(30, zoom_in=True)],
        [T.Rotate(30), T.CenterCrop(20)],
        [T.RandomAffine(0, scale=(1.1, 2))],
        [T.RandomApply(T.Rotate(30), 0)],
    ],
)
def test_no_mask_fill_is_needed_where_no_pixel_is_invented(path, steps):
    without, filled = (
        next(iter(DataLoader(pairs.transform(T.Compose(steps)), 20, seed=0)))[1]
        for pairs in (PairedRecordDataset(path, path), PairedRecordDataset(path, path, mask_fill=9))
    )
    assert np.array_equal(without, filled)


def test_a_missing_mask_fill_is_not_skipped_as_a_bad_record(path):
    pairs = PairedRecordDataset(path, path).transform(lambda *sample: sample)
    with pytest.raises(ValueError, match="Rotate has brought in pixels"):
        list(DataLoader(pairs.transform(T.Rotate(30)), 4, on_error="skip", num_workers=0))
