"""A dataset gives the same with a cache as without, whatever it holds and however it is read."""

import logging

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gluon_records import (
    DataLoader,
    ImageFolderDataset,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordError,
    RecordFileDataset,
)
from gluon_records import transforms as T

from ..support import by_pillow, encode, exr, floats, noise, npy, picture, write_images

ROOMY = 1 << 24
CROP = [T.RandomResizedCrop(24), T.RandomFlipLeftRight()]
TENSOR = [T.ToTensor(), T.Normalize(0.4, 0.2)]


def grainy(width, height, seed=0):
    return picture(width, height, seed) // 2 + noise(width, height, seed) // 2


def turned(image, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return by_pillow(image, "JPEG", exif=exif)


def every_kind():
    image = grainy(83, 61)
    return [
        *(encode(grainy(50 + 37 * n, 140 - 19 * n, n)) for n in range(5)),
        by_pillow(image, "JPEG", subsampling=0),
        by_pillow(image, "JPEG", progressive=True),
        by_pillow(Image.fromarray(image).convert("CMYK"), "JPEG"),
        encode(image[..., 0]),
        turned(image, 6),
        encode(image, ".png"),
        encode(image[..., 0], ".png"),
        encode(image.astype(np.uint16) * 255, ".png"),
        encode(image, ".bmp"),
        encode(image, ".tiff"),
        npy(image),
    ]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("mixed") / "mixed.rec", every_kind())


def described(value):
    if isinstance(value, (list, tuple)):
        return list(map(described, value))
    return value.dtype.str, value.shape, value.tobytes()


def check_epochs(plain, cached, batch_size=4, epochs=3, **options):
    """Returns the share of hits in the last epoch."""
    options = {"batch_size": batch_size, "shuffle": True, "seed": 1, "num_workers": 0, **options}
    for epoch in range(epochs):
        with DataLoader(plain, **options) as expected, DataLoader(cached, **options) as loader:
            expected.epoch = loader.epoch = epoch
            assert described(list(loader)) == described(list(expected))
    return loader.stats().cache_hits


RECIPES = {
    "crop": [*CROP, *TENSOR],
    "copy": [T.RandomCrop(24)],
    "padded": [T.RandomCrop(40, pad=30), T.RandomFlipTopBottom()],
    "antialiased": [T.RandomResizedCrop(24, interpolation="bicubic", antialias=True)],
    "by OpenCV": [T.RandomResizedCrop(24, interpolation="lanczos"), *TENSOR],
    "operations": [*CROP, T.RandAugment(), *TENSOR, T.RandomErasing(1)],
    "views": [T.MultiView([T.Compose(CROP), T.Resize(8)])],
}


@pytest.mark.parametrize("options", [{}, {"flag": 0}, {"exif": True}], ids=str)
@pytest.mark.parametrize("recipe", RECIPES)
def test_every_kind_of_image_is_kept_and_rendered_alike(mixed, executor, recipe, options):
    plain = ImageRecordDataset(mixed, **options).transform_first(T.Compose(RECIPES[recipe]))
    assert check_epochs(plain, plain.cache(ROOMY), epochs=2) == 1


@pytest.mark.parametrize("recipe", ["crop", "antialiased", "by OpenCV", "views"])
def test_a_jpeg_is_kept_at_each_size_that_scaled_decoding_asks_for(tmp_path, executor, recipe):
    path = write_images(tmp_path / "no_arrays.rec", every_kind()[:-1])
    steps = T.Compose(RECIPES[recipe])
    plain = ImageRecordDataset(path, decode="scaled").transform_first(steps)
    cached = plain.cache(ROOMY)
    check_epochs(plain, cached, epochs=4)
    assert check_epochs(plain, cached, epochs=4) == 1


def test_a_jpeg_that_the_extension_cannot_read_is_kept_too(mixed, monkeypatch):
    """From a slow disk, only the first bytes are held of the records of a file that has arrays."""
    monkeypatch.setattr("gluon_records.storage.local.LocalStorage.is_slow", True)
    plain = ImageRecordDataset(mixed).transform_first(T.Compose(CROP))
    assert check_epochs(plain, plain.cache(ROOMY), epochs=2) == 1


def test_scaled_decoding_needs_room_only_for_the_small_image(tmp_path):
    path = write_images(tmp_path / "large.rec", [encode(grainy(640, 480, n)) for n in range(4)])
    plain = ImageRecordDataset(path, decode="scaled").transform_first(T.Resize(32))
    assert check_epochs(plain, plain.cache(4 * 80 * 60 * 3 + 2000)) == 1


@settings(max_examples=12)
@given(max_bytes=st.integers(0, 300_000), workers=st.sampled_from([0, 2]))
def test_any_limit_gives_the_same_batches(mixed, max_bytes, workers):
    plain = ImageRecordDataset(mixed).transform_first(T.Compose(CROP))
    check_epochs(plain, plain.cache(max_bytes), epochs=2, num_workers=workers)


@pytest.mark.parametrize("mix", [T.Mixup(16), T.Mixup(16, 0, 1)], ids=["mixup", "cutmix"])
def test_mixed_batches(mixed, mix):
    plain = ImageRecordDataset(mixed).transform_first(T.Compose([*CROP, *TENSOR]))
    assert check_epochs(plain, plain.cache(ROOMY), 5, mix=mix, num_workers=2) == 1


@pytest.mark.parametrize("steps", [[], [T.RandomCrop(20)], [T.Resize(20)]], ids=len)
def test_stored_depths_and_channels(tmp_path, executor, steps):
    images = [
        *every_kind(),
        npy(floats(40, 30, channels=7)),
        npy(np.asfortranarray(floats(40, 30)).astype(">f8")),
        exr(dict(zip("RGB", floats(40, 30).transpose(2, 0, 1)))),
        by_pillow(noise(40, 30, channels=4), "PNG"),
    ]
    plain = ImageRecordDataset(write_images(tmp_path / "deep.rec", images), flag=-1)
    plain = plain.transform_first(T.Compose(steps)) if steps else plain
    assert check_epochs(plain, plain.cache(ROOMY), 1, epochs=2) == 1


@pytest.mark.parametrize("target", ["mask", "image"])
def test_both_sides_of_a_pair_are_kept(tmp_path, executor, target):
    images = write_images(tmp_path / "images.rec", [encode(grainy(60, 40, n)) for n in range(6)])
    masks = [encode(noise(60, 40, n)[..., 0] // 64, ".png") for n in range(6)]
    plain = PairedRecordDataset(
        images,
        write_images(tmp_path / "masks.rec", masks),
        target=target,
        pairs=[(n % 6, n // 2) for n in range(12)],
    ).transform(T.Compose(CROP))
    assert check_epochs(plain, plain.cache(ROOMY)) == 1


@pytest.mark.parametrize("label", ["stored", "boxes"])
def test_labels_of_any_length(tmp_path, executor, label):
    labels = [[2, 5, *[n, 0.1, 0.2, 0.7, 0.9] * (1 + 9 * (n % 3))] for n in range(8)]
    path = write_images(tmp_path / "boxes.rec", every_kind()[4:12], labels)
    plain = ImageRecordDataset(path, label=label).transform(T.Compose(CROP))
    check_epochs(plain, plain.cache(60_000), 4 if label == "boxes" else 1)
    assert check_epochs(plain, plain.cache(ROOMY), 4 if label == "boxes" else 1) == 1


def test_views_of_several_files_keep_their_classes(mixed):
    whole = ImageRecordDataset([mixed, mixed], label="class", classes="separate")
    chosen = [31, 2, 2, 17, 5, 20]
    plain = whole.sample(chosen).transform_first(T.Compose(CROP))
    for cached in (plain.cache(ROOMY), whole.cache(ROOMY).sample(chosen).transform_first(CROP[0])):
        assert cached.targets.tolist() == chosen == [label for _, label in cached]
    assert check_epochs(plain, plain.cache(ROOMY)) == 1
    assert check_epochs(plain, plain.cache(1).cache(ROOMY)) == 1


@pytest.fixture
def folder(tmp_path):
    for number in range(6):
        path = tmp_path / "abc"[number % 3] / f"{number}.{['jpg', 'png'][number % 2]}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode(grainy(50, 40, number), path.suffix))
    return tmp_path


def test_folders(folder, executor):
    plain = ImageFolderDataset(folder).transform_first(T.Compose(CROP))
    assert plain.cache(ROOMY).classes == ["a", "b", "c"]
    assert check_epochs(plain, plain.cache(ROOMY)) == 1


@pytest.mark.parametrize("kind", ["folder", "rec"])
def test_a_file_that_changes_is_noticed_though_its_images_are_kept(folder, executor, kind):
    path = write_images(folder.parent / f"{folder.name}.rec", every_kind())
    plain = ImageRecordDataset(path) if kind == "rec" else ImageFolderDataset(folder)
    cached = plain.transform_first(T.Resize(8)).cache(ROOMY)
    list(cached)
    with open(path if kind == "rec" else folder / "a" / "0.jpg", "ab") as file:
        file.write(b"more")
    for read in (lambda: cached[0], lambda: next(iter(DataLoader(cached, 6)))):
        with pytest.raises(RecordError, match="was modified while open"):
            read()


def damaged_low_down():
    """Only a crop that reaches its last rows meets the damage."""
    data = encode(grainy(96, 160), ".jpg", cv2.IMWRITE_JPEG_QUALITY, 90)
    return data[:-700] + b"\xff\x00" * 40 + data[-620:]


@pytest.mark.parametrize("strict", [True, False])
def test_a_damaged_jpeg_is_not_kept_so_that_its_crops_fare_as_ever(tmp_path, strict, caplog):
    path = write_images(tmp_path / "damaged.rec", [damaged_low_down(), encode(grainy(96, 160))])
    outcomes = []
    for view in (lambda dataset: dataset, lambda dataset: dataset.cache(ROOMY)):
        dataset = view(ImageRecordDataset(path, strict=strict)).transform_first(T.RandomCrop(80))
        loader = DataLoader(dataset, 2, seed=0, num_workers=0, on_error="skip")
        caplog.clear()
        with caplog.at_level(logging.WARNING, "gluon_records"):
            epochs = [(described(list(loader)), len(caplog.records)) for _ in range(40)]
        outcomes.append((epochs, list(map(str, loader.skipped))))
    assert outcomes[0] == outcomes[1]
    assert len(loader.skipped) == strict and len(caplog.records) == 1
    assert 0.4 < loader.stats().cache_hits < 0.6


def test_bad_records_raise_every_time(tmp_path, executor):
    good = encode(grainy(40, 30), ".png")
    path = write_images(tmp_path / "bad.rec", [good[:-200], b"text", good, good], [0, 1, 2.5, 3])
    plain = ImageRecordDataset(path, label="class")
    cached = plain.cache(ROOMY)
    for index in [0, 1, 2] * 2:
        with pytest.raises(RecordError) as expected:
            plain[index]
        with pytest.raises(RecordError) as error:
            cached[index]
        assert str(error.value) == str(expected.value)
    assert check_epochs(plain, cached, on_error="skip")


def scribble(image):
    before = image.copy()
    image[...] = 0
    return before


@pytest.mark.parametrize("flag", [1, -1])
@pytest.mark.parametrize("first", [[], [T.CenterCrop(20)], [T.RandomApply([T.Resize(9)], 0)]])
def test_a_step_that_writes_into_its_input_leaves_the_cache_alone(mixed, executor, flag, first):
    plain = ImageRecordDataset(mixed, flag).transform_first(T.Compose([*first, scribble]))
    assert check_epochs(plain, plain.cache(ROOMY), 1) == 1
    bare = ImageRecordDataset(mixed, flag).cache(ROOMY)
    for _ in range(2):
        assert all(scribble(image).any() for image, _ in bare)


class Subclass(ImageRecordDataset):
    def __getitem__(self, index):
        return super().__getitem__(index)[0]


@pytest.mark.parametrize("max_bytes", [-1, 1.5, "8GB", None, True, float("inf"), float("nan")])
def test_a_bad_limit_is_refused(rec, max_bytes):
    with pytest.raises((TypeError, ValueError), match="max_bytes must be a"):
        ImageRecordDataset(rec).cache(max_bytes)


def test_what_cannot_be_cached_is_refused(rec):
    eager = ImageRecordDataset(rec).take(2).transform_first(T.ToTensor(), lazy=False)
    for dataset in (RecordFileDataset(rec), Subclass(rec), eager):
        with pytest.raises(TypeError, match="needs an image dataset"):
            dataset.cache(ROOMY)
    for max_bytes in (1 << 60, 1 << 80):
        with pytest.raises(MemoryError, match="Lower max_bytes"):
            ImageRecordDataset(rec).cache(max_bytes)


def test_an_empty_view_can_be_cached(rec):
    assert list(ImageRecordDataset(rec).take(0).cache(ROOMY)) == []
