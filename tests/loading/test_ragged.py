"""Batches of images that differ in size."""

import pickle

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset
from gluon_records import transforms as T
from gluon_records.engine.ragged_collation import RaggedCollator
from gluon_records.images.renderer import Renderer
from gluon_records.loading.buffers import BufferPool
from gluon_records.loading.marks import with_lasting_marks

from ..records.annotated import annotation, write_annotated
from ..support import as_numpy, encode, picture, write_images

SIZES = [(40, 30), (21, 50), (2, 2), (300, 20), (9, 12), (33, 33), (17, 5)]
RECIPES = {
    "nothing": [],
    "a flip": [T.RandomFlipLeftRight()],
    "a resize": [T.Resize(24, keep_ratio=True), T.ToTensor(), T.Normalize(0.5, 0.2)],
    "a wide filter": [T.Resize(9, True, 2, antialias=True), T.ToTensor(), T.Cast("float16")],
    "HWC floats": [T.RandomBrightness(0.5), T.Cast("float32")],
    "erasing": [T.ToTensor(), T.RandomErasing(1)],
    "a warp of floats": [T.ToTensor(), T.RandomRotation((-30, 30))],
    "a blur of floats": [T.ToTensor(), T.GaussianBlur(3), T.RandomFlipTopBottom()],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    images = [encode(picture(*size, n)) for n, size in enumerate(SIZES)]
    return write_images(tmp_path_factory.mktemp("ragged") / "a.rec", images)


def alone(dataset, item=0):
    """Each sample's image, from batches of one."""
    return [batch[item][0] for batch in DataLoader(dataset, 1, seed=0, num_workers=0)]


def padded(images, multiple=1, planar=False, fill=0):
    axes = (1, 2) if planar else (0, 1)
    shape = np.max([image.shape for image in images], axis=0)
    shape[list(axes)] += -shape[list(axes)] % multiple
    margins = [[(0, more) for more in shape - image.shape] for image in images]
    return np.stack([np.pad(*pair, constant_values=fill) for pair in zip(images, margins)])


def same(these, those):
    pairs = [(as_numpy(this), as_numpy(that)) for this, that in zip(these, those)]
    return len(these) == len(those) and all(
        this.dtype == that.dtype and np.array_equal(this, that) for this, that in pairs
    )


def unchanged(image):
    return image


@pytest.mark.parametrize("has_code", [False, True])
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_images_are_listed_or_padded(path, executor, monkeypatch, recipe, has_code):
    steps = RECIPES[recipe] + [unchanged] * has_code
    dataset = ImageRecordDataset(path).transform_first(T.Compose(steps))
    expected, planar = alone(dataset), any(isinstance(step, T.ToTensor) for step in steps)
    if executor == "native" and not has_code:  # all is rendered in place
        monkeypatch.setattr(RaggedCollator, "with_sizes", None)
        monkeypatch.setattr(Renderer, "_render", None)
    options = {"seed": 0, "num_workers": 2, "thread_pool": True}
    for batch in DataLoader(dataset, 4, ragged="list", **options):
        assert type(batch[0]) is list and same(batch[0], [expected[n] for n in batch.indices])
        assert batch[1].tolist() == batch.indices.tolist() and not hasattr(batch, "sizes")
    for batch in DataLoader(dataset, 4, ragged="pad", pad_multiple=8, **options):
        own = [expected[n] for n in batch.indices]
        assert same(batch[0], padded(own, 8, planar))
        sides = slice(1, 3) if planar else slice(0, 2)
        assert batch.sizes.tolist() == [list(image.shape[sides][::-1]) for image in own]


def test_the_sizes_last_as_the_indices_do(path):
    dataset = ImageRecordDataset(path)
    batch = next(iter(DataLoader(dataset, 3, ragged="pad", num_workers=1, thread_pool=False)))
    lasting = with_lasting_marks(batch)
    for one in (batch, type(lasting)(list(batch)), pickle.loads(pickle.dumps(lasting))):
        assert one.sizes.tolist() == list(map(list, SIZES[:3]))


def test_images_of_one_size_are_listed_and_padded_too(rec):
    loader = DataLoader(ImageRecordDataset(rec), 3, ragged="list")
    assert [image.shape for image in next(iter(loader))[0]] == [(32, 32, 3)] * 3
    loader.ragged, loader.pad_multiple = "pad", 20
    assert next(iter(loader))[0].shape == (3, 40, 40, 3)


def test_each_view_is_listed_or_padded(path):
    views = T.MultiView([[T.Resize(8, keep_ratio=True), T.ToTensor()], []])
    dataset = ImageRecordDataset(path).transform_first(views)
    small, whole = zip(*(dataset[n][0] for n in range(3)))
    (first, second), _ = next(iter(DataLoader(dataset, 3, ragged="list")))
    assert same(first, small) and same(second, whole)
    (first, second), _ = batch = next(iter(DataLoader(dataset, 3, ragged="pad")))
    assert same(first, padded(small, planar=True)) and same(second, padded(whole))
    assert batch.sizes[1].tolist() == list(map(list, SIZES[:3]))


def pairs(folder, sizes=SIZES, **options):
    images = [encode(picture(*size, n)[..., 0] // 2, ".png") for n, size in enumerate(sizes)]
    return PairedRecordDataset(
        *(write_images(folder / f"{n}.rec", images) for n in "ab"), **options
    )


def both_unchanged(image, target):
    return image, target


@pytest.mark.parametrize("has_code", [False, True])
def test_a_mask_is_padded_with_its_fill_and_a_second_image_with_0(tmp_path, executor, has_code):
    def transformed(dataset):
        dataset = dataset.transform(T.Compose([T.RandomFlipLeftRight(), T.ToTensor()]))
        return dataset.transform(both_unchanged) if has_code else dataset

    def first(dataset, ragged):
        return next(iter(DataLoader(dataset, 7, seed=0, ragged=ragged, num_workers=0)))[1]

    masks = transformed(pairs(tmp_path, mask_fill=255))
    assert same(first(masks, "list"), alone(masks, 1))
    assert same(first(masks, "pad"), padded(alone(masks, 1), fill=255))
    seconds = transformed(pairs(tmp_path, target="image"))
    assert same(first(seconds, "pad"), padded(alone(seconds, 1), planar=True))
    with pytest.raises(ValueError, match="mask_fill="):
        first(transformed(pairs(tmp_path)), "pad")
    assert first(transformed(pairs(tmp_path, [(8, 6)] * 7)), "pad").shape == (7, 6, 8)


@pytest.mark.parametrize("has_code", [False, True])
def test_the_masks_of_objects_fit_the_padded_images(tmp_path, has_code):
    path = write_annotated(tmp_path / "a.rec", [annotation(shift=n) for n in range(4)], ["a", "b"])
    dataset = ImageRecordDataset(path, label="objects", target_keys=["masks"])
    dataset = dataset.transform(T.RandomChoice([T.CenterCrop((40, 30)), T.Resize(20)]))
    dataset = dataset.transform(both_unchanged) if has_code else dataset
    options = {"seed": 0, "num_workers": 0}
    images, targets = next(iter(DataLoader(dataset, 4, ragged="pad", pad_multiple=16, **options)))
    assert images.shape == (4, 32, 48, 3)
    for target, own in zip(targets, alone(dataset, 1)):
        height, width = own["masks"].shape[1:]
        margins = (0, 0), (0, 32 - height), (0, 48 - width)
        assert np.array_equal(target["masks"], np.pad(own["masks"], margins))
        assert np.array_equal(target["boxes"], own["boxes"])


def test_a_replaced_sample_decides_the_size_in_the_bad_ones_place(tmp_path, executor):
    images = [encode(picture(90, 90))[:-60], *(encode(picture(*size)) for size in SIZES[:3])]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    batch = next(iter(DataLoader(dataset, 4, ragged="pad", on_error="skip", seed=0)))
    assert same(batch[0], padded([dataset[n][0] for n in batch.indices]))
    assert batch.sizes.tolist() == [list(SIZES[n - 1]) for n in batch.indices]


def test_the_samples_of_any_dataset():
    images = [picture(*size) for size in SIZES[:2]]
    assert same(next(iter(DataLoader(images, 2, ragged="pad"))), padded(images))
    samples = [{"id": n, "image": image} for n, image in enumerate(images)]
    batch = next(iter(DataLoader(samples, 2, ragged="pad")))
    assert batch["id"].tolist() == [0, 1] and same(batch["image"], padded(images))
    assert batch.sizes.tolist() == [[40, 30], [21, 50]]
    samples = [(one, one[..., 0], {"boxes": np.ones((n, 4))}) for n, one in enumerate(images)]
    _, masks, targets = next(iter(DataLoader(samples, 2, ragged="list")))
    assert same(masks, [one[..., 0] for one in images])
    assert [len(target["boxes"]) for target in targets] == [0, 1]
    with pytest.raises(ValueError, match="mask that your own code has made"):
        next(iter(DataLoader(samples, 2, ragged="pad")))
    with pytest.raises(ValueError, match="sample 0 holds no array"):
        next(iter(DataLoader([(1, 2)], 1, ragged="list")))
    for other in (images[1] / 255, images[0][..., :1]):
        with pytest.raises(ValueError, match="one type and one number of channels"):
            next(iter(DataLoader([images[0], other], 2, ragged="pad")))


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ([(2, 2, 3)], (8, 8, 3)),
        ([(3, 2, 2)], (3, 8, 8)),
        ([(6, 9, 20), (7, 5, 20)], (8, 16, 20)),
        ([(20, 6, 9), (20, 7, 5)], (20, 8, 16)),
        ([(3, 9), (3, 5)], (8, 16)),
    ],
)
def test_the_channels_are_never_padded(shapes, expected):
    loader = DataLoader(list(map(np.ones, shapes)), 2, ragged="pad", pad_multiple=8)
    assert next(iter(loader)).shape[1:] == expected


def zipped(samples):
    return tuple(zip(*samples))


def test_one_job_renders_the_images_for_a_collate_function(path, monkeypatch):
    dataset = ImageRecordDataset(path).transform_first(T.ToTensor())
    expected = alone(dataset)
    monkeypatch.setattr("gluon_records.engine.rendering.PlannedImages.image", None)
    images, _ = next(iter(DataLoader(dataset, 7, batchify_fn=zipped, num_workers=0)))
    assert same(images, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "ragged='list' or ragged='pad'"),
        ({"ragged": True}, "ragged must be one of"),
        ({"pad_multiple": 32}, "only with ragged='pad'"),
        ({"ragged": "list", "pad_multiple": 32}, "only with ragged='pad'"),
        ({"ragged": "pad", "pad_multiple": 0}, "pad_multiple must be"),
        ({"ragged": "list", "batchify_fn": zipped}, "Leave one of them out"),
        ({"ragged": "pad", "mix": T.Mixup(7)}, "mix= needs images of one size"),
    ],
)
def test_what_cannot_take_effect_is_an_error(path, options, message):
    with pytest.raises(ValueError, match=message):
        next(iter(DataLoader(ImageRecordDataset(path), 4, **options)))


def test_in_gluon(mx, path):
    from gluon_records import gluon

    expected = alone(ImageRecordDataset(path))
    images, _ = next(iter(gluon.DataLoader(gluon.ImageRecordDataset(path), 7, ragged="list")))
    assert isinstance(images[0], mx.nd.NDArray) and same(images, expected)
    batch = next(iter(gluon.DataLoader(gluon.ImageRecordDataset(path), 7, ragged="pad")))
    assert same(batch[0].asnumpy(), padded(expected)) and len(batch.sizes) == 7


def test_batches_of_varying_size_come_to_share_one_block():
    pool, byte, addresses = BufferPool(most_idle=10), np.dtype(np.uint8), []
    for size in range(1_000_000, 1_200_000, 10_000):
        addresses.append(pool.empty((size,), byte).ctypes.data)
    assert len(set(addresses[1:])) == 1 and len(pool._idle) == 1
