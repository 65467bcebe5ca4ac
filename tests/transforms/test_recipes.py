"""The steps of today's recipes, through datasets and loaders."""

import pickle

import cv2
import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, PairedRecordDataset
from gluon_records import transforms as T

from ..support import as_numpy, encode, noise, picture, same_batches, write_images

TENSOR = [T.ToTensor(), T.Normalize(0.5, 0.25)]
DEIT = [
    T.RandomResizedCrop(24, interpolation="bicubic", antialias=True),
    T.RandAugment(style="timm", magnitude_std=0.5),
    T.RandomChoice([T.GaussianBlur(), T.RandomGrayscale(1), [T.RandomSolarize(99), T.Rotate(9)]]),
    *TENSOR,
    T.RandomErasing(value="random"),
]
VIEWS = T.MultiView([DEIT, DEIT, [T.RandomResizedCrop(10), *TENSOR]])


def unchanged(image):
    return image


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    kinds = [".jpg"] * 11 + [".png"]
    images = [encode(picture(40 + n, 50, n), kind) for n, kind in enumerate(kinds)]
    return write_images(tmp_path_factory.mktemp("recipes") / "a.rec", images)


def batches(path, steps, module=None, size=4, **options):
    dataset = (module.ImageRecordDataset if module else ImageRecordDataset)(path)
    loader = module.DataLoader if module else DataLoader
    return loader(dataset.transform_first(T.Compose(steps)), size, True, seed=1, **options)


def flat(loader):
    return [[*views, label] for views, label in loader]


@pytest.mark.parametrize(
    "options", [{"num_workers": 2}, {"thread_pool": False}, {"batchify_fn": None, "prefetch": 1}]
)
def test_one_seed_gives_the_same_batches_wherever_they_are_made(path, executor, options):
    assert same_batches(batches(path, DEIT, num_workers=0), batches(path, DEIT, **options))
    views = [flat(batches(path, [VIEWS], **how)) for how in ({"num_workers": 0}, options)]
    assert same_batches(*views)


def test_a_recipe_is_fused_changes_with_the_epoch_and_resumes(path):
    loader = batches(path, [VIEWS])
    first, iterator = flat(loader), iter(loader)
    next(iterator)
    resumed = pickle.loads(pickle.dumps(batches(path, [VIEWS])))
    resumed.load_state_dict(loader.state_dict())
    rest = flat(iterator)
    assert same_batches(rest, flat(resumed)) and not same_batches(rest, first[1:])
    assert (loader.stats().fused, loader.stats().unfused) == (("MultiView",), ())


@pytest.mark.parametrize("name", ["gluon", "torch"])
def test_the_frameworks_get_the_same_views(path, name):
    module = pytest.importorskip(f"gluon_records.{name}", exc_type=ImportError)
    theirs = flat(batches(path, [VIEWS], module))
    assert same_batches(theirs, flat(batches(path, [VIEWS])))
    views, _ = module.ImageRecordDataset(path).transform_first(VIEWS)[0]
    assert {type(view) for view in views} == {type(theirs[0][0])} != {np.ndarray}


def test_pytorchs_own_loader_collates_views(path):
    torch = pytest.importorskip("torch")
    from gluon_records.torch import ImageRecordDataset

    views, _ = next(iter(torch.utils.data.DataLoader(ImageRecordDataset(path).transform(VIEWS), 5)))
    assert [as_numpy(view).shape for view in views] == [(5, 3, 24, 24)] * 2 + [(5, 3, 10, 10)]


def test_views_have_draws_of_their_own_and_share_the_steps_around_them(path, executor):
    crop = T.RandomCrop(20)
    around = [T.RandomResizedCrop(30), T.MultiView([crop, crop, []]), T.ToTensor(dtype="uint8")]
    (((first, second, whole), labels),) = batches(path, around, size=12)
    assert first.shape == second.shape == (12, 3, 20, 20) and labels.shape == (12,)
    assert not np.array_equal(first, second)
    for view, image in zip([*first, *second], [*whole, *whole]):
        windows = np.lib.stride_tricks.sliding_window_view(image, view.shape)
        assert (windows == view).all(axis=(3, 4, 5)).any()


def test_the_users_code_in_a_view_cannot_change_another(path):
    def blacken(image):
        image[...] = 0
        return image

    crop = T.RandomCrop(20)
    fused = flat(batches(path, [T.MultiView([crop, [crop], crop])]))
    mixed = flat(batches(path, [T.MultiView([[blacken, crop], [crop, unchanged], crop])]))
    assert not any(batch[0].any() for batch in mixed)
    assert same_batches([batch[1:] for batch in fused], [batch[1:] for batch in mixed])


def test_a_bad_record_is_replaced_in_every_view(tmp_path):
    images = [encode(np.full((20, 20, 3), 40 * n, np.uint8)) for n in range(6)]
    rec = write_images(tmp_path / "a.rec", [*images[:2], b"junk", *images[3:]])
    steps = [T.MultiView([T.Resize(8), T.Resize(8)])]
    ((views, labels),) = batches(rec, steps, size=6, on_error="skip")
    assert 2 not in labels and all((view[:, 0, 0, 0] == 40 * labels).all() for view in views)


def test_views_are_refused_where_they_have_no_meaning(path):
    with pytest.raises(ValueError, match="MultiView makes several images"):
        PairedRecordDataset(path, path).transform(VIEWS)
    with pytest.raises(ValueError, match="MultiView cannot be inside RandomApply"):
        T.RandomApply(VIEWS)
    with pytest.raises(ValueError, match="MultiView cannot follow another"):
        ImageRecordDataset(path).transform(VIEWS).transform(VIEWS)
    assert [view.shape for view in VIEWS(noise(30, 30))] == [(3, 24, 24)] * 2 + [(3, 10, 10)]


def test_a_choice_follows_its_weights(rec):
    choice = T.RandomChoice([T.Resize(1), T.Resize(2), T.Resize(3), T.Resize(4)], [1, 0, 3, 0])
    loader = DataLoader(ImageRecordDataset(rec).transform(choice), 100, batchify_fn=list, seed=0)
    edges = [len(image) for _ in range(8) for batch in loader for image, _ in batch]
    assert set(edges) == {1, 3} and 0.7 < edges.count(3) / len(edges) < 0.8


@pytest.mark.parametrize(
    "step",
    [
        T.RandomCrop(70),
        T.CropAround(70, {0: (9, 9)}),
        T.Rotate(30),
        T.RandomAffine((30, 30), interpolation="bicubic", fill=7),
        T.RandomApply(T.RandAugment(30, 20), 1),
    ],
)
def test_the_pixels_that_a_step_invents_in_a_mask_are_mask_fill(tmp_path, executor, step):
    images = write_images(tmp_path / "a.rec", [encode(np.full((40, 50, 3), 200, np.uint8))])
    masks = write_images(tmp_path / "b.rec", [encode(np.full((40, 50), 3, np.uint8), ".png")])
    with pytest.raises(
        ValueError, match=r"has no value for them\. Open the dataset with mask_fill="
    ):
        PairedRecordDataset(images, masks).transform(step)[0]
    for fill in (0, 255):
        _, mask = PairedRecordDataset(images, masks, mask_fill=fill).transform(step)[0]
        assert fill in mask and set(np.unique(mask)) <= {3, fill}
    with pytest.raises(ValueError, match="fill -1 does not fit an image or mask of uint8"):
        PairedRecordDataset(images, masks, mask_fill=-1).transform(step)[0]


@pytest.mark.parametrize(
    "policy", [T.TrivialAugmentWide(), T.RandAugment(2, 4, style="timm", magnitude_std=1)]
)
def test_a_policy_moves_a_box_as_it_moves_the_mask(tmp_path, policy):
    mask = np.zeros((90, 120), np.uint8)
    mask[30:50, 50:80] = 1
    label = [2, 5, 0, 50 / 120, 30 / 90, 80 / 120, 50 / 90]
    rec = write_images(tmp_path / "a.rec", [encode(mask, ".png")] * 64, [label] * 64)
    datasets = PairedRecordDataset(rec, rec, mask_fill=0), ImageRecordDataset(rec, label="boxes")
    (_, masks), (_, boxes) = (
        next(iter(DataLoader(d.transform(policy), 64, seed=0))) for d in datasets
    )
    assert len({one.tobytes() for one in masks}) > 10 and masks.max() == 1
    for moved, box in zip(masks, boxes[:, 0]):
        x, y, width, height = cv2.boundingRect(moved)
        assert np.abs(box[:4] - [x, y, x + width, y + height]).max() < 2


def test_erasing_writes_its_value_at_its_place_among_the_steps(executor):
    image, always = np.full((40, 50, 3), 255, np.uint8), {"p": 1, "scale": (0.1, 0.2)}
    for steps, erased in [
        ([T.RandomErasing(**always, value=(0, 51, 102)), *TENSOR], [-2, -1.2, -0.4]),
        ([TENSOR[0], T.RandomErasing(**always, value=0.25), TENSOR[1]], [-1] * 3),
        ([*TENSOR, T.RandomErasing(**always)], [0] * 3),
    ]:
        result = T.Compose(steps)(image)
        box = result[0] != 2
        assert 0.08 < box.mean() < 0.22 and (result[:, ~box] == 2).all()
        np.testing.assert_allclose(result[:, box].T - erased, 0, atol=1e-6)
    with pytest.raises(ValueError, match="noise needs floats"):
        T.RandomErasing(value="random")(image)


def test_the_noise_of_erasing_is_normal_and_independent():
    step = T.RandomErasing(1, (0.8, 0.8), (1, 1), "random")
    result = step(np.full((3, 400, 400), 99, np.float32))
    values = result[:, result[0] != 99]
    assert abs(values.mean()) < 0.01 and abs(values.std() - 1) < 0.01
    assert abs((values**4).mean() - 3) < 0.1
    shifted = [np.roll(values[0], by) for by in (1, 2, 3, 4, 358)]
    assert np.abs(np.corrcoef([*values, *shifted]) - np.eye(8)).max() < 0.02


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize(("size", "sigma"), [(None, 1.7), ((23, 5), 2), (3, 0.6)])
def test_blurring_is_opencvs(executor, dtype, size, sigma):
    image = noise(60, 45).astype(dtype)
    theirs = cv2.GaussianBlur(image.astype(float), tuple(np.resize(size or 31, 2).tolist()), sigma)
    assert np.abs(T.GaussianBlur(size, sigma)(image) - theirs).max() < 0.6


def test_names_of_filters_are_opencvs_codes():
    image = noise(50, 40)
    for code, name in enumerate(["nearest", "bilinear", "bicubic", "area", "Lanczos"]):
        assert np.array_equal(T.Resize(23, False, name)(image), T.Resize(23, False, code)(image))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.Resize(9, interpolation="cubic"), "one of 'nearest', 'bilinear', 'bicubic'"),
        (lambda: T.Resize(9, interpolation="area", antialias=True), "bilinear or bicubic"),
        (lambda: T.RandAugment(magnitude=11, style="timm"), "magnitude must be .* 0 to 10"),
        (lambda: T.RandAugment(interpolation=1), r"Pillow's code for one \(0, 2 or 3"),
        (lambda: T.RandAugment(fill=(1, 2)), "fill must be one number, or one for each"),
        (lambda: T.RandomAffine(-3), "degrees must be"),
        (lambda: T.RandomAffine(3, scale=(0, 1)), "scale must be"),
        (lambda: T.GaussianBlur(4), "must be odd"),
        (lambda: T.GaussianBlur(sigma=1e9), "sigma must be"),
        (lambda: T.RandomErasing(value="noise"), "numbers or 'random'"),
        (lambda: T.RandomSolarize(300), "threshold must be"),
        (lambda: T.RandomChoice([T.ToTensor()], [1, 2]), "a weight .* for each step"),
        (lambda: T.MultiView([]), "at least one"),
        (lambda: T.Compose([T.ToTensor(), T.RandAugment()])(noise(9, 9)), "before ToTensor"),
        (lambda: T.RandomSolarize(9, 1)(noise(9, 9).astype("u2")), "1 or 3 channels of uint8"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
