"""What the user's own code gets from a PyTorch dataset, beside what torchvision's gives it."""

import numpy as np
import pytest
from PIL import Image

from gluon_records import transforms as T

from ...support import encode, noise, npy, write_images

torch = pytest.importorskip("torch")
ours = pytest.importorskip("gluon_records.torch")
PIXELS = [noise(80, 60, seed) for seed in range(4)]
UPGRADE = T.ToTensor("HWC", "uint8")


@pytest.fixture(scope="module")
def pngs(tmp_path_factory):
    return write_images(
        tmp_path_factory.mktemp("pngs") / "a.rec", [encode(x, ".png") for x in PIXELS]
    )


def first_batch(dataset, **options):
    with ours.DataLoader(dataset, len(PIXELS), **options) as loader:
        return next(iter(loader))


class Wrapper(torch.utils.data.Dataset):
    def __init__(self, dataset, step):
        self.dataset, self.step = dataset, step

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        image, label = self.dataset[index]
        return self.step(image), label


class Subclass(ours.ImageRecordDataset):
    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return self.step(image), label


def routes(path, preset, tv, **options):
    """Every way for the user's code to meet an image, as (dataset, the loader's options)."""

    def collate(samples):
        return [torch.stack([preset(image) for image, _ in samples]), None]

    def function(image):
        return preset(image)

    plain, subclass = ours.ImageRecordDataset(path, **options), Subclass(path, **options)
    assigned = ours.ImageRecordDataset(path, **options)
    subclass.step = assigned.transform = function
    yield from (
        (dataset, {})
        for dataset in [
            plain.transform_first(function),
            plain.transform_first(tv.Lambda(function)),
            plain.transform_first(T.RandomApply(function, 1)),
            plain.transform(lambda image, label: (preset(image), label)),
            plain.transform(lambda *sample: sample, lazy=False).transform_first(function),
            plain.cache(2**20).transform_first(function),
            ours.ImageRecordDataset(path, transform=function, **options),
            ours.ImageRecordDataset(path, transform=tv.Compose([tv.Lambda(function)]), **options),
            ours.ImageRecordDataset(path, transform=tv.Compose([function]), **options),
            Wrapper(plain, preset),
            subclass,
            assigned,
        ]
    )
    yield plain, {"collate_fn": collate}
    yield torch.utils.data.ConcatDataset([plain, plain]), {"collate_fn": collate}


@pytest.mark.parametrize("workers", [0, 1])
def test_a_preset_gets_a_pillow_image_by_every_route(tv, pngs, workers, forking):
    preset = tv.Compose([tv.RandomHorizontalFlip(1), tv.Resize((32, 40)), tv.PILToTensor()])
    expected = torch.stack([preset(Image.fromarray(pixels)) for pixels in PIXELS])
    for dataset, options in routes(pngs, preset, tv):
        assert torch.equal(first_batch(dataset, num_workers=workers, **options)[0], expected)


def test_with_the_stored_depth_it_gets_what_decode_image_gives(v2, tmp_path):
    from torchvision.io import decode_image

    files = [encode(pixels.astype(np.uint16) * 257, ".png") for pixels in PIXELS]
    path = write_images(tmp_path / "a.rec", files)
    preset = v2.Compose([v2.CenterCrop((20, 30)), v2.ToDtype(torch.float32, scale=True)])
    decoded = [decode_image(torch.frombuffer(bytearray(one), dtype=torch.uint8)) for one in files]
    expected = torch.stack(list(map(preset, decoded)))
    plain = ours.ImageRecordDataset(path, flag=-1)
    for dataset, options in [
        *routes(path, preset, v2, flag=-1),
        (plain.transform_first(preset), {}),
    ]:
        assert torch.equal(first_batch(dataset, num_workers=0, **options)[0], expected)
    assert torch.equal(plain[0][0], decoded[0]) and plain[0][0].is_contiguous()


@pytest.mark.parametrize("shape", [(60, 80, 3), (60, 80, 13), (8, 8, 8), (2, 3, 13)])
def test_our_steps_know_the_layout_that_a_function_got(tmp_path, shape):
    pixels = noise(shape[1], shape[0], channels=shape[2])
    plain = ours.ImageRecordDataset(write_images(tmp_path / "a.rec", [npy(pixels)]), flag=-1)
    steps = T.Compose([T.CropResize(0, 0, 2, 1), T.ToTensor()])
    image, _ = plain.transform_first(torch.clone).transform_first(steps)[0]
    assert torch.equal(image, plain.transform_first(steps)[0][0])
    assert plain[0][0].shape == (shape[2], *shape[:2])


def test_after_translated_steps_it_gets_what_they_would_leave(tv, pngs):
    plain, image = ours.ImageRecordDataset(pngs), Image.fromarray(PIXELS[0])
    crop = tv.CenterCrop(20)
    for dataset in [
        plain.transform_first(crop),
        plain.transform_first(crop).transform_first(lambda image: image.convert("RGB")),
        plain.transform_first(crop).transform(lambda image, label: (image.convert("RGB"), label)),
        plain.transform_first(T.Compose([T.CenterCrop(40), crop])),
        plain.transform_first(T.Compose([UPGRADE, crop])),
        plain.transform_first(tv.Compose([tv.PILToTensor(), crop, tv.ToPILImage()])),
    ]:
        assert dataset[0][0] == crop(image) == dataset.__getitems__([0, 1])[0][0]
    views, _ = plain.transform_first(T.MultiView([crop, T.CenterCrop(20)]))[0]
    assert views[0] == crop(image) and np.array_equal(views[1].numpy(), crop(image))


@pytest.mark.parametrize(("flag", "channels"), [(1, 3), (0, 1), (-1, 3)])
def test_our_own_steps_and_batches_stay_hwc(pngs, flag, channels):
    plain = ours.ImageRecordDataset(pngs, flag)
    images, _ = first_batch(plain)
    assert images.shape == (4, 60, 80, channels)
    for step in (UPGRADE, T.CenterCrop((80, 60))):
        assert torch.equal(
            plain.transform_first(step).transform_first(torch.clone)[0][0], images[0]
        )
    assert torch.equal(T.ToTensor()(plain[0][0]), plain.transform_first(T.ToTensor())[0][0])
    if flag >= 0:
        assert plain[0][0].mode == "L" if channels == 1 else "RGB"
        assert torch.equal(first_batch(Wrapper(plain, T.CenterCrop((80, 60))))[0], images)
        unchanged = plain.transform_first(lambda image: image)
        assert torch.equal(first_batch(unchanged, num_workers=0)[0], images)


def test_a_grey_image_can_be_drawn_on(pngs):
    image, _ = ours.ImageRecordDataset(pngs, 0)[0]
    image.load()[0, 0] = 7
    assert image.getpixel((0, 0)) == 7


@pytest.mark.parametrize("flag", [1, -1])
@pytest.mark.parametrize("kind", ["mask", "mask of colours", "image"])
def test_v2_moves_a_target_in_the_users_function(v2, tmp_path, pngs, flag, kind):
    stored = PIXELS[0][..., 0] if kind == "mask" else PIXELS[0]
    targets = write_images(tmp_path / "b.rec", [encode(stored, ".png")] * len(PIXELS))
    pairs = ours.PairedRecordDataset(pngs, targets, flag, target=kind.split()[0])
    both = v2.Compose([v2.RandomHorizontalFlip(1), v2.ToImage()])
    flipped = torch.tensor(PIXELS[0]).permute(2, 0, 1).flip(2)
    for dataset in (pairs, pairs.transform(v2.CenterCrop((60, 80)) if flag > 0 else T.Compose([]))):
        image, target = dataset.transform(lambda *sample: both(*sample))[0]
        assert torch.equal(image, flipped)
        assert torch.equal(target, flipped[0] if kind == "mask" else flipped)
    assert first_batch(pairs)[1].shape == (4, *stored.shape)


def test_v2_moves_a_mask_after_our_steps_too(v2, tmp_path, pngs):
    masks = write_images(tmp_path / "b.rec", [encode(x[..., 0], ".png") for x in PIXELS])
    pairs = ours.PairedRecordDataset(pngs, masks).transform(T.ToTensor(dtype="uint8"))
    image, mask = v2.RandomHorizontalFlip(1)(*pairs[0])
    assert torch.equal(image[0], mask) and np.array_equal(mask, PIXELS[0][:, ::-1, 0])


def test_a_v2_pipeline_of_whole_samples_still_gets_them(v2, pngs):
    steps = v2.Compose([lambda image, label: (image, label + 1), v2.PILToTensor()])
    image, label = ours.ImageRecordDataset(pngs, transform=steps)[2]
    assert (image.shape, label) == ((3, 60, 80), 3)


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "lanczos"])
def test_a_member_of_resampling_is_the_filter_of_its_name(name):
    member = Image.Resampling[name.upper()]
    for make in [
        lambda how: T.Resize(33, interpolation=how),
        lambda how: T.CenterCrop(99, how),
        lambda how: T.CropResize(0, 0, 9, 9, 20, how),
        lambda how: T.RandomResizedCrop(20, (1, 1), (4 / 3, 4 / 3), how),
        lambda how: T.RandomCrop((160, 120), interpolation=how),
    ]:
        assert np.array_equal(make(member)(PIXELS[0]), make(name)(PIXELS[0]))
    with pytest.raises(ValueError, match="not 'hamming'"):
        T.Resize(9, interpolation=Image.Resampling.HAMMING)


@pytest.mark.parametrize("code", [0, 2, 3])
def test_in_a_step_with_torchvisions_arguments_a_number_is_pillows(tv, code):
    theirs = tv.RandomAffine((20, 20), interpolation=code)(Image.fromarray(PIXELS[0]))
    for given in (code, Image.Resampling(code)):
        own = T.RandomAffine((20, 20), interpolation=given)(PIXELS[0])
        assert np.abs(own.astype(int) - np.asarray(theirs)).max() <= 1


def test_a_function_that_takes_the_label_for_an_option_is_refused(pngs):
    def prepare(image, train=True):
        return image.rotate(180) if train else image

    for function in (prepare, np.array):
        with pytest.raises(TypeError, match=r"has returned no label.*transform_first"):
            ours.ImageRecordDataset(pngs, transform=function)[0]
    assert ours.ImageRecordDataset(pngs, transform=lambda x, y=0: (x, y + 1))[1][1] == 2


def test_after_to_image_it_gets_v2s_own_type(v2, pngs):
    steps = v2.Compose([v2.ToImage(), v2.CenterCrop(9), v2.ToDtype(torch.float32)])
    for pipeline in (steps, v2.Compose([steps, v2.ToPureTensor()])):
        dataset = ours.ImageRecordDataset(pngs).transform_first(pipeline)
        expected = type(pipeline(Image.fromarray(PIXELS[0])))
        assert type(dataset[0][0]) is dataset.transform_first(type)[0][0] is expected
