import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T
from gluon_records.base.frameworks import NUMPY
from gluon_records.loading.order import sample_seeds
from gluon_records.transforms.arrays import ImageInProgress
from gluon_records.transforms.geometry import Resampling
from gluon_records.transforms.program import Program, leaves
from gluon_records.transforms.rotation import Rotation

from ..support import decode, encode, noise, write_images
from .planning import planned

IMAGES = [
    encode(noise(width, height, width), kind)
    for width, height, kind in [
        (50, 37, ".jpg"),
        (23, 61, ".jpg"),
        (9, 6, ".jpg"),
        (40, 40, ".png"),
    ]
]
edges = st.integers(1, 48)
sizes = st.tuples(edges, edges)
filters = st.sampled_from([1, 1, 1, 0, 2, 3, 9, 10])
geometric = st.one_of(
    st.builds(T.Resize, sizes | st.integers(1, 20), st.booleans(), filters),
    st.builds(T.CenterCrop, sizes, filters),
    st.builds(T.RandomResizedCrop, sizes, interpolation=filters),
    st.builds(T.RandomCrop, sizes, st.integers(0, 30)),
    st.just(T.RandomFlipLeftRight()),
    st.just(T.RandomFlipTopBottom()),
)
colour = st.sampled_from(
    [T.RandomColorJitter(0.4, 0.4, 0.4), T.RandomColorJitter(2, 2, 2, 0.5), T.RandomHue(0.1)]
)
warps = st.sampled_from([T.RandomRotation((-30, 30), rotate_with_proba=0.7), T.RandomAffine(30)])
simple = geometric | colour | warps | st.sampled_from([T.GaussianBlur(), T.RandomErasing(value=9)])
moves = simple | st.builds(T.RandomApply, st.lists(simple, max_size=2))
moves |= st.builds(T.RandomChoice, st.lists(simple, min_size=1, max_size=3))
conversions = st.sampled_from(
    [
        [],
        [T.ToTensor()],
        [T.ToTensor(dtype="uint8")],
        [T.ToTensor(), T.Normalize((0.4, 0.5, 0.6), (0.2, 0.3, 0.4))],
        [T.ToTensor("HWC"), T.Normalize(0.5), T.Cast("float16")],
        [T.Cast("float64"), T.Normalize(127.5, 128)],
    ]
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("fusion") / "a.rec", IMAGES)


def one_at_a_time(steps, slot, flag=1):
    image = ImageInProgress.decoded(decode(IMAGES[slot], flag), NUMPY, False, None)
    program = Program(steps, sample_seeds(0, 0, np.array([slot])))
    for number in range(len(steps)):
        image.run(program, number, number + 1)
    return image.value


@settings(max_examples=300)
@given(
    st.lists(moves | st.sampled_from([T.RandomLighting(0.3), T.RandAugment()]), max_size=4),
    conversions,
    st.lists(moves, max_size=2),
)
def test_fused_steps_equal_the_same_steps_one_at_a_time(path, executor, before, values, after):
    steps = before + values + after
    dataset = ImageRecordDataset(path).transform_first(T.Compose(steps))
    expected = [one_at_a_time(steps, slot) for slot in range(4)]
    alike = len({image.shape for image in expected}) == 1
    collate = None if alike else lambda samples: [[image for image, _ in samples]]
    (batch,) = DataLoader(dataset, 4, seed=0, num_workers=0, batchify_fn=collate)
    # Fused, the extension resizes and rotates floats. One at a time, OpenCV does.
    interpolates = any(isinstance(step, (Resampling, Rotation)) for step in leaves(after))
    is_inexact = executor == "native" and interpolates and expected[0].dtype == np.float32
    for ours, theirs in zip(batch[0], expected):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert np.allclose(ours, theirs, rtol=0, atol=1e-4 * is_inexact)


@pytest.mark.parametrize(
    ("steps", "fused"),
    [
        ([T.RandomResizedCrop(224), T.RandomFlipLeftRight(), T.ToTensor(), T.Normalize()], 4),
        ([T.Resize(256, True), T.CenterCrop(224), T.ToTensor(), T.Cast("float16")], 4),
        ([T.RandomCrop(32, 4), T.ToTensor(), T.RandomFlipLeftRight(), T.CenterCrop(28)], 4),
        (
            [
                T.RandomResizedCrop(224, antialias=True),
                T.RandomFlipLeftRight(),
                T.RandomColorJitter(0.4, 0.4, 0.4),
                T.RandomLighting(0.1),
                T.RandomApply(T.RandomHue(0.1)),
                T.ToTensor(),
                T.Normalize(),
            ],
            7,
        ),
        ([T.Resize(256), T.Resize(224), T.Rotate(5), T.RandomFlipLeftRight(), T.ToTensor()], 5),
        ([T.RandAugment(), T.RandomResizedCrop(9), T.GaussianBlur(), T.RandomErasing()], 4),
        ([T.Resize(256), T.Resize(224, interpolation="area"), T.ToTensor()], 3),
        ([T.ToTensor(), T.Resize(224), T.RandomHue(0.1), T.Rotate(5), T.Normalize()], 5),
    ],
)
def test_the_usual_recipes_are_fused(steps, fused):
    assert planned(steps, [[500, 375], [90, 120]])[0] == fused


class Inverting(T.Resize):
    def __call__(self, image):
        return 255 - super().__call__(image)


def test_nothing_is_reordered_across_the_users_code(path, executor):
    seen = []

    def note(image):
        seen.append((type(image), image.shape, image.dtype))
        return image

    steps = [note, T.Resize((12, 10)), note, Inverting(8), T.ToTensor(), note, T.CenterCrop(6)]
    image, _ = ImageRecordDataset(path).transform_first(T.Compose(steps))[0]
    assert seen == [
        (np.ndarray, (37, 50, 3), np.uint8),
        (np.ndarray, (10, 12, 3), np.uint8),
        (np.ndarray, (3, 8, 8), np.float32),
    ]
    expected = 255 - T.Resize(8)(T.Resize((12, 10))(decode(IMAGES[0])))
    assert np.array_equal(image, T.ToTensor()(expected[1:7, 1:7]))


def test_a_step_that_does_not_suit_one_image_names_that_record(path):
    dataset = ImageRecordDataset(path).transform_first(T.CropResize(0, 0, 20, 20))
    with pytest.raises(ValueError, match=r"image of 9 x 6[\s\S]*record 2"):
        list(DataLoader(dataset, 4))


@pytest.mark.parametrize("flag", [0, 1])
@given(
    st.lists(st.builds(T.RandomCrop, sizes, st.integers(0, 9)), max_size=1), sizes, st.booleans()
)
def test_fused_antialiasing_equals_the_step_alone(path, flag, after, size, flip_first):
    flips = [T.RandomFlipLeftRight(), T.RandomFlipTopBottom()]
    resize = [T.RandomResizedCrop(size, antialias=True)]
    steps = (flips + resize if flip_first else resize + flips) + after
    dataset = ImageRecordDataset(path, flag).transform_first(T.Compose(steps))
    ((batch, _),) = DataLoader(dataset, 4, seed=0, num_workers=0)
    for slot, ours in enumerate(batch):
        assert np.array_equal(ours, one_at_a_time(steps, slot, flag))
