import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluon_records import transforms as T

from ..support import noise
from .planning import planned

edges = st.integers(1, 70)
sizes = edges | st.tuples(edges, edges)
filters = st.sampled_from([0, 1, 1, 2, 3, 4])


def coordinates(width, height):
    """Each pixel holds its own x + 1 and y + 1."""
    return np.dstack(
        [*np.meshgrid(range(1, width + 1), range(1, height + 1)), np.ones((height, width))]
    )


@given(edges, edges, sizes, filters, st.data())
def test_geometry_agrees_with_gluons(mx, width, height, size, interpolation, data):
    x, y = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
    box = x, y, data.draw(st.integers(1, width - x)), data.draw(st.integers(1, height - y))
    cases = [
        ("Resize", size, False, interpolation),
        ("Resize", size, True, interpolation),
        ("CropResize", *box),
        ("CropResize", *box, size, interpolation),
    ]
    if min(width, height) * np.min(size) >= np.max(size):  # or Gluon's crop comes out empty
        cases.append(("CenterCrop", size, interpolation))
    image = noise(width, height)
    for name, *arguments in cases:
        reference = getattr(mx.gluon.data.vision.transforms, name)(*arguments)
        theirs = reference(mx.nd.array(image, dtype="uint8")).asnumpy()
        ours = getattr(T, name)(*arguments)(image)
        assert ours.shape == theirs.shape, name
        assert np.abs(ours.astype(int) - theirs).max() <= 1, name


@pytest.mark.parametrize("shape", [(9, 7, 3), (9, 7, 1), (2, 9, 7, 3)])
def test_tensor_steps_agree_with_gluons_on_ndarrays(mx, shape):
    def steps(module):
        mean, std = ((0.4, 0.5, 0.6), (0.2, 0.3, 0.4)) if shape[-1] == 3 else (0.5, 0.25)
        return [module.ToTensor(), module.Normalize(mean, std), module.Cast("float64")]

    ours = theirs = mx.nd.array(np.random.RandomState(0).randint(0, 256, shape), dtype="uint8")
    for our_step, their_step in zip(steps(T), steps(mx.gluon.data.vision.transforms)):
        ours, theirs = our_step(ours), their_step(theirs)
        assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours.asnumpy(), theirs.asnumpy(), atol=1e-5)


def test_random_resized_crops_are_distributed_as_gluons(mx):
    import random

    random.seed(0)
    image = mx.nd.zeros((60, 100, 1), dtype="uint8")
    arguments = (8, 8), (0.08, 1.0), (3 / 4, 4 / 3)
    theirs = np.array([mx.image.random_size_crop(image, *arguments)[1] for _ in range(4000)])
    plan = planned([T.RandomResizedCrop(8)], [[100, 60]] * 4000)[1].passes[0].geometry
    ours = np.hstack([plan.source_start, plan.source_size])
    quantiles = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
    assert np.abs(np.quantile(ours, quantiles, 0) - np.quantile(theirs, quantiles, 0)).max() <= 3


def test_a_crop_that_never_fits_falls_back_to_the_centre():
    image = noise(90, 10)
    assert np.array_equal(T.RandomResizedCrop(8, (0.9, 1))(image), T.CenterCrop(8)(image))


def test_random_crop_reaches_every_place_of_the_padded_image():
    image = coordinates(6, 5)
    padded = np.pad(image, [(2, 2), (2, 2), (0, 0)])
    places = {padded[y : y + 6, x : x + 8].tobytes() for y in range(4) for x in range(3)}
    assert {T.RandomCrop((8, 6), pad=2)(image).tobytes() for _ in range(200)} == places


def test_random_crop_pads_a_smaller_image_and_loses_none_of_it():
    image = coordinates(6, 20)
    crop = T.RandomCrop((9, 20))(image)
    assert crop.shape == (20, 9, 3)
    assert np.array_equal(crop[:, crop[0, :, 2] > 0], image)


@pytest.mark.parametrize(("step", "axis"), [(T.RandomFlipLeftRight, 1), (T.RandomFlipTopBottom, 0)])
@pytest.mark.parametrize("planar", [False, True])
def test_flips_happen_half_of_the_time_in_either_layout(step, axis, planar):
    image = T.ToTensor()(noise(9, 7)) if planar else noise(9, 7)
    results = [step()(image) for _ in range(300)]
    flipped = sum(np.array_equal(result, np.flip(image, axis + planar)) for result in results)
    assert flipped + sum(np.array_equal(result, image) for result in results) == 300
    assert 120 < flipped < 180


def test_the_choosing_filters():
    image = noise(20, 20)
    for size, code in [(31, 2), (7, 3), ((31, 7), 1)]:
        assert np.array_equal(T.Resize(size, False, 9)(image), T.Resize(size, False, code)(image))
    assert {T.Resize(31, False, 10)(image).tobytes() for _ in range(60)} == {
        T.Resize(31, False, code)(image).tobytes() for code in range(5)
    }


def test_results_are_new_arrays_and_labels_pass_through():
    image = noise(8, 8)
    result, label = T.Compose([T.CenterCrop(8)])(image, "label")
    assert np.array_equal(result, image) and label == "label"
    assert not np.shares_memory(result, image)


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float16", "float32"])
def test_other_types_and_shapes_keep_theirs(dtype):
    for shape, expected in [((9, 7), (4, 6)), ((9, 7, 6), (4, 6, 6))]:
        result = T.Resize((6, 4))(np.full(shape, 1000, dtype))
        assert (result.shape, result.dtype) == (expected, dtype)
        np.testing.assert_allclose(result, 1000, rtol=1e-6)


def test_channels_last_tensors():
    image, mean = noise(9, 7), (0.1, 0.2, 0.3)
    last = T.Normalize(mean)(T.ToTensor(layout="HWC")(image))
    assert np.array_equal(last.transpose(2, 0, 1), T.Normalize(mean)(T.ToTensor()(image)))
    np.testing.assert_allclose(last, image / 255 - mean, atol=1e-6)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: T.Resize(0), "size must be"),
        (lambda: T.Resize((1, 2, 3)), r"\(width, height\)"),
        (lambda: T.Resize(8, interpolation=7), "interpolation must be"),
        (lambda: T.RandomResizedCrop(8, ratio=(0, 1)), "ratio must be"),
        (lambda: T.Normalize(0, (1, 0, 1)), "std not 0"),
        (lambda: T.Normalize()(noise(8, 8)), "ToTensor"),
        (lambda: T.Normalize((0, 0))(np.zeros((3, 8, 8))), "3 channels"),
        (lambda: T.CropResize(4, 4, 8, 8)(noise(9, 9)), "does not fit an image of 9 x 9"),
        (lambda: T.Resize(4)(None), "needs an image"),
        (lambda: T.Compose([T.ToTensor]), "not a transform"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()


@pytest.mark.parametrize(("height", "width", "channels"), [(32, 32, 6), (4, 40, 3), (40, 4, 3)])
def test_the_layout_of_an_odd_tensor_is_recognised(height, width, channels):
    for layout, shape in [("CHW", (channels, 2, 20)), ("HWC", (2, 20, channels))]:
        tensor = T.ToTensor(layout)(noise(width, height, channels=channels))
        assert T.Resize((20, 2))(tensor).shape == shape
