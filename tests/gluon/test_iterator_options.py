"""Each option of ImageRecordIter, beside MXNet's own."""

import re

import numpy as np
import pytest

from gluon_records import recordio
from gluon_records.errors import InputError

from ..support import by_pillow, encode, noise, picture, write_images, write_payloads
from ..transforms.planning import planned
from .iterators import NORMALISE, epoch, images, labels, mx, ours, theirs

# After `iterators`, which skips this file where there is no MXNet.
from gluon_records.gluon.record_iter import Options, parse_options  # isort: skip
from gluon_records.gluon.record_iter.batches import Batches  # isort: skip

COPIES = 1500


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Ten JPEGs of different widths, with edges and grain."""
    drawn = [picture(40 + n, 47, n) // 4 * 3 + noise(40 + n, 47, n) // 4 for n in range(10)]
    return write_images(tmp_path_factory.mktemp("varied") / "a.rec", list(map(encode, drawn)))


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """Of one image, so that an epoch shows the distribution of the augmentations."""
    path = tmp_path_factory.mktemp("copies") / "a.rec"
    return write_images(path, [encode(picture(32, 32, 3) // 2 + 60, ".png")] * COPIES)


def test_every_documented_option_is_taken_with_its_default(varied):
    entries = re.findall(r"^(\w+) : (.*)", mx.io.ImageRecordIter.__doc__, re.MULTILINE)
    defaults = {
        name: text.rpartition("default=")[2].strip("'") for name, text in entries if "=" in text
    }
    unlisted = {"data_name", "label_name", "rotate_list"}
    unlisted |= {"checksums", "storage_options", "cache_dir", "cache_size"}
    assert {name for name, _ in entries} | unlisted == set(Options._fields)
    del defaults["path_imgrec"], defaults["preprocess_threads"]
    assert len(defaults) > 50
    assert np.array_equal(images(ours(varied, **defaults)), images(ours(varied)))


# The largest difference in levels. OpenCV 3 and 4 round some filters differently.
FIXED = [
    ({"data_shape": (3, 24, 30), "data_name": "pixels", "label_name": "kind"}, 0),
    ({"resize": 28, **NORMALISE}, 0),
    *(({"resize": 28, "inter_method": method}, 1) for method in (0, 2, 3, 4, 9)),
    ({"data_shape": (3, 60, 40), "inter_method": 9}, 1),
    *(({"data_shape": (3, 50, width)}, 0) for width in (20, 48, 70)),
    ({"data_shape": (3, 61, 61)}, 0),
    ({"data_shape": (3, 50, 70), "inter_method": 2}, 1),
    ({"random_resized_crop": True}, 0),
    ({"random_resized_crop": True, "data_shape": (3, 50, 48)}, 0),
    ({"random_resized_crop": True, "min_aspect_ratio": 9, "max_aspect_ratio": 9}, 0),
    ({"random_resized_crop": False, "min_random_area": 0.5}, 0),
    ({"data_shape": (3, 60, 60), "pad": 12}, 0),
    ({"data_shape": (3, 60, 60), "pad": 12, "fill_value": 127}, 0),
    ({"data_shape": (1, 24, 24), "mean_r": 100, "std_r": 2}, 0),
    ({"mirror": True, "rand_mirror": True}, 0),
    ({"scale": 1 / 255, **NORMALISE}, 0),
    ({"min_crop_size": 33, "max_crop_size": 33}, 0),
    ({"rotate": 90}, 1),
    ({"rotate_list": "-30", "rotate": 5}, 1),
    *(({"rotate": 30, "inter_method": method}, 1) for method in (1, 2, 3, 4, 9)),
    ({"rotate": 30, "data_shape": (3, 40, 40), "fill_value": 7}, 1),
    ({"rotate": 30, "data_shape": (1, 40, 40)}, 1),
    ({"min_random_scale": 0.75, "max_random_scale": 0.75}, 1),
    ({"min_random_scale": 1.5, "max_random_scale": 1.5, "max_img_size": 30}, 1),
    ({"min_img_size": 60, "data_shape": (3, 56, 56)}, 1),
    ({"min_aspect_ratio": 1.5, "max_aspect_ratio": 1.5}, 1),
    ({"aug_seq": "aug_default,aug_default", "rotate": 20}, 2),
    ({"dtype": "uint8", "resize": 28}, 0),
    ({"dtype": "int8", "mean_r": 100.5, "mean_g": 3, "mean_b": 250}, 0),
    ({"name": "ImageRecordUInt8Iter", "mirror": True}, 0),
    ({"prefetch_buffer": 2, "ctx": "cpu", "device_id": -1, "shuffle_chunk_seed": 3}, 0),
    ({"shuffle": "False", "resize": "28", "data_shape": "(3, 24, 24)", "mirror": "true"}, 0),
]


@pytest.mark.parametrize(("options", "levels"), FIXED, ids=str)
def test_fixed_options_give_mxnets_batches(varied, executor, options, levels):
    mine, reference = ours(varied, **options), theirs(varied, **options)
    for kind in ("provide_data", "provide_label"):
        assert repr(getattr(mine, kind)) == repr(getattr(reference, kind))
    level = options.get("scale", 1) / options.get("std_g", 1)
    for pad in (0, 0, 2):
        batch, expected = next(mine), next(reference)
        assert batch.pad == expected.pad == pad and batch.data[0].dtype == expected.data[0].dtype
        assert batch.index.tolist() == expected.label[0].asnumpy().tolist()
        assert np.array_equal(batch.label[0].asnumpy(), expected.label[0].asnumpy())
        gaps = np.abs(batch.data[0].asnumpy().astype(float) - expected.data[0].asnumpy()) / level
        # A warp's places are rounded to 32nds of a pixel, so a few fall to the other side.
        assert np.quantile(gaps, 0.99 if levels else 1) <= levels + 0.001
    assert list(mine) == [] == list(mine)


def _distance(these, those):
    """How far apart two samples' distributions are, on average over the pixels."""
    return np.abs(np.sort(these, axis=0) - np.sort(those, axis=0)).mean()


RANDOM = [
    {"rand_crop": True},
    {"rand_mirror": True},
    {"max_rotate_angle": 40},
    {"rotate_list": "0,90,200"},
    {"max_shear_ratio": 0.5},
    {"min_random_scale": 0.8, "max_random_scale": 1.6},
    {"max_aspect_ratio": 0.5},
    {"min_aspect_ratio": 0.9, "max_aspect_ratio": 2},
    {"min_crop_size": 10, "max_crop_size": 30},
    {"min_crop_size": 10, "max_crop_size": 30, "rand_crop": True},
    {"random_h": 36},
    {"random_s": 50},
    {"random_l": 50},
    {"brightness": 0.4},
    {"contrast": 0.6},
    {"pca_noise": 0.5},
    {"max_random_contrast": 0.5, **NORMALISE},
    {"max_random_illumination": 30, "scale": 0.5, **NORMALISE},
    {"random_resized_crop": True, "min_random_area": 0.1, "max_aspect_ratio": 0.25},
]


@pytest.mark.parametrize("options", RANDOM, ids=str)
def test_random_options_have_mxnets_distribution(copies, options):
    values = {name: options[name] for name in ("scale", *NORMALISE) if name in options}
    plain = images(theirs(copies, batch_size=COPIES, **values))
    mine, reference = (images(of(copies, batch_size=500, **options)) for of in (ours, theirs))
    assert _distance(mine, reference) < 0.12 * _distance(plain, reference)


@pytest.mark.parametrize(
    ("areas", "ratios"),
    [((0.25, 0.25), (2, 2)), ((0.1, 0.3), (0.2, 3)), ((0.08, 1), (0.75, 1.33)), ((0.7, 1), (1, 4))],
)
def test_resized_crops_have_the_shapes_of_mxnets(tmp_path, areas, ratios):
    ramps = np.dstack([*np.indices((48, 64)) * 4, np.zeros((48, 64))]).astype(np.uint8)
    path = write_images(tmp_path / "a.rec", [encode(ramps, ".png")] * COPIES)
    options = {"random_resized_crop": True, "batch_size": 500, "data_shape": (3, 12, 12)}
    options.update(zip(("min_random_area", "max_random_area"), areas))
    options.update(zip(("min_aspect_ratio", "max_aspect_ratio"), ratios))

    def boxes(of):
        """The top, left, height and width of each, in pixels."""
        places = images(of(path, **options))[:, :2] / 4
        return np.hstack([places.min(axis=(2, 3)), np.ptp(places, axis=(2, 3))])

    assert _distance(boxes(ours), boxes(theirs)) < 0.8


def test_a_crop_does_not_depend_on_the_other_images_of_its_batch(tmp_path, executor):
    sizes = [(40, 40), (9, 15), (90, 8), (30, 20), (7, 70), (12, 12)] * 2
    path = write_images(tmp_path / "a.rec", [encode(noise(*size)) for size in sizes])
    box = {"random_resized_crop": True, "min_random_area": 0.8, "max_aspect_ratio": 0.3}
    for options in ({"rand_crop": True}, box):
        together = images(ours(path, batch_size=12, **options))
        alone = images(ours(path, batch_size=1, preprocess_threads=0, **options))
        assert np.array_equal(together, alone)
    assert np.array_equal(images(ours(path)), images(theirs(path)))


def test_rand_crop_which_mxnet_refuses_there_moves_the_crop_that_has_no_box(copies):
    both = images(ours(copies, batch_size=500, rand_crop=True, random_resized_crop=True))
    reference = images(theirs(copies, batch_size=500, rand_crop=True))
    assert np.array_equal(np.unique(both, axis=0), np.unique(reference, axis=0))


def test_a_shift_in_hls_gives_the_pixels_of_one_of_mxnets(copies, executor):
    options = {"batch_size": COPIES, "random_h": 3, "random_s": 3, "random_l": 3}
    reference = epoch(theirs(copies, dtype="uint8", **options))[0].astype(np.int16)
    mine = next(ours(copies, dtype="uint8", **{**options, "batch_size": 20})).data[0].asnumpy()
    assert len(np.unique(mine, axis=0)) > 10
    for image in mine:
        assert np.abs(reference - image).mean(axis=(1, 2, 3)).min() < 0.05


def test_a_nearest_warp_which_mxnet_refuses_makes_no_new_colours(varied):
    def colours(**options):
        return set(map(tuple, images(ours(varied, **options))[0].reshape(3, -1).T))

    whole = colours(data_shape=(3, 47, 40))
    assert colours() != colours(rotate=30, inter_method=0) <= whole
    assert not colours(rotate=30) <= whole


def test_inter_method_10_draws_each_filter(copies):
    options = {"batch_size": 100, "resize": 27}
    drawn = next(ours(copies, inter_method=10, **options)).data[0].asnumpy()
    each = [next(ours(copies, inter_method=n, **options)).data[0][0].asnumpy() for n in range(5)]
    assert np.array_equal(np.unique(drawn, axis=0), np.unique(each, axis=0))


def test_four_channels(tmp_path, varied):
    path = write_images(tmp_path / "a.rec", [by_pillow(noise(30, 28, 1, 4), "PNG")] * 4)
    options = {"data_shape": (4, 24, 24), "resize": 26, "mean_a": 9, "std_a": 3, **NORMALISE}
    assert np.allclose(images(ours(path, **options)), images(theirs(path, **options)), atol=1e-5)
    with pytest.raises(ValueError, match="data_shape asks for 4 channels, and this image has 3"):
        next(ours(varied, data_shape=(4, 24, 24)))


@pytest.mark.parametrize("options", [{"pad": 5}, {"rotate": 30}, {"pad": 3, "rotate": 45}], ids=str)
def test_padding_is_transparent(tmp_path, executor, options):
    image = np.dstack([picture(30, 28), np.full((28, 30), 200, np.uint8)])
    path = write_images(tmp_path / "a.rec", [by_pillow(image, "PNG")] * 4)
    options = {**options, "fill_value": 99, "resize": 32}
    options["data_shape"] = 4, *[32 + options.get("pad", 0)] * 2
    mine, reference = (images(of(path, **options)) for of in (ours, theirs))
    assert mine[0, :, 0, 0].tolist() == [99, 99, 99, 0]
    assert np.quantile(np.abs(mine - reference), 0.99) <= 1


def test_prefetch_buffer_is_the_loaders_prefetch(varied):
    options = {"path_imgrec": varied, "data_shape": (3, 8, 8), "batch_size": 1}
    batches = Batches(
        parse_options({**options, "prefetch_buffer": 7, "preprocess_threads": 1}), None
    )
    assert batches._loader._prefetch == 7


@pytest.mark.parametrize("dtype", ["float16", np.float64, "int32"])
def test_types_that_mxnet_lists_but_cannot_make(varied, dtype):
    batches = ours(varied, dtype=dtype, mean_r=100)
    data = epoch(batches)[0]
    assert data.dtype == batches.provide_data[0].dtype == np.dtype(dtype)
    assert np.array_equal(data, images(theirs(varied, mean_r=100)))


@pytest.mark.parametrize(
    "options", [{}, {"mirror": True, "scale": 0.5, "std_g": 2, "mean_r": 9}, {"dtype": "int8"}]
)
def test_either_iterator_reads_the_mean_image_that_either_made(varied, tmp_path, options):
    made = [str(tmp_path / name) for name in ("ours.bin", "theirs.bin")]
    ours(varied, mean_img=made[0], num_parts=2, mirror=True)
    theirs(varied, mean_img=made[1])
    assert np.allclose(*(mx.nd.load(one)["mean_img"].asnumpy() for one in made), atol=1e-3)
    for path in made:
        both = (images(of(varied, mean_img=path, **options)) for of in (ours, theirs))
        assert np.allclose(*both, atol=1e-3)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_random_mirror_follows_the_mean_image(copies, tmp_path):
    path = str(tmp_path / "mean.bin")
    mx.nd.save(path, [mx.nd.array(noise(24, 24).transpose(2, 0, 1))])
    options = {"mean_img": path, "rand_mirror": True, "batch_size": 50}
    drawn = [next(of(copies, **options)).data[0].asnumpy() for of in (ours, theirs)]
    mine, reference = (np.unique(one, axis=0) for one in drawn)
    assert len(mine) == 2 and np.array_equal(mine, reference)


def test_a_mean_image_that_does_not_fit_is_refused_and_kept(varied, tmp_path):
    path = tmp_path / "mean.bin"
    mx.nd.save(str(path), [mx.nd.zeros((3, 8, 8))])
    with pytest.raises(ValueError, match=r"mean.bin holds \[\(3, 8, 8\)\]"):
        ours(varied, mean_img=path)
    path.write_bytes(b"a note")
    with pytest.raises(ValueError, match=r"mean\.bin cannot be read"):
        ours(varied, mean_img=path)
    assert path.read_bytes() == b"a note"
    with pytest.raises(FileNotFoundError, match="is not a folder"):
        ours(varied, mean_img=tmp_path / "missing" / "mean.bin")


def test_label_width(tmp_path, varied):
    vectors = [[n, 0.5] for n in range(6)]
    path = write_images(tmp_path / "a.rec", [encode(picture(24, 24))] * 6, vectors)
    assert labels(ours(path, label_width=2)) == labels(theirs(path, label_width=2)) == vectors
    with pytest.raises(ValueError, match="label_width is 2"):
        next(ours(varied, label_width=2))


@pytest.fixture
def with_ids(tmp_path):
    """Their keys are 0 to 3, and their ids 13 down to 10."""
    image = encode(picture(24, 24))
    return write_payloads(
        tmp_path / "a.rec", [recordio.pack((0, 0, 13 - n, 0), image) for n in range(4)]
    )


LIST = "10\t1\t0.5\ta b.jpg\n12\t3\t-2\tc.jpg\n11\t2\t0\td.jpg\n13\t4\t7\te.jpg\n"
LISTED = [[4, 7], [3, -2], [2, 0], [1, 0.5]]


@pytest.mark.parametrize(
    "saved",
    [
        LIST.encode(),
        LIST.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LIST.replace("\t", "  ").encode("utf-16"),
        LIST.replace("\t", '";"').replace("\n", '"\n;;;\n').encode(),
    ],
)
def test_a_list_replaces_the_labels_by_id(with_ids, tmp_path, saved):
    options = {"path_imglist": str(tmp_path / "a.lst"), "label_width": 2}
    (tmp_path / "a.lst").write_text(LIST)
    assert labels(theirs(with_ids, **options)) == LISTED
    (tmp_path / "a.lst").write_bytes(saved)
    assert labels(ours(with_ids, **options)) == LISTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LIST.replace("\t-2", ""), r"a\.lst, line 2: .* label_width=2"),
        (LIST.replace("12\t", "12\t\t"), r"a\.lst, line 2: "),
        (LIST.replace("12", "10"), "the id 10 on several lines"),
        (LIST.replace("12", "99"), "no line for the record with the id 12"),
    ],
)
def test_a_list_that_does_not_fit_is_refused(with_ids, tmp_path, text, message):
    (tmp_path / "a.lst").write_text(text)
    with pytest.raises(InputError, match=message):
        next(ours(with_ids, path_imglist=tmp_path / "a.lst", label_width=2))


def test_seed_aug_decides_the_augmentations_and_seed_the_order(rec, copies):
    def drawn(**seeds):
        return images(ours(copies, batch_size=COPIES, rand_crop=True, **seeds))

    def order(**seeds):
        return labels(ours(rec, shuffle=True, batch_size=30, **seeds))

    assert np.array_equal(drawn(seed=1, seed_aug=5), drawn(seed=2, seed_aug=5))
    assert not np.array_equal(drawn(seed=1, seed_aug=5), drawn(seed=1, seed_aug=6))
    assert order(seed=1) == order(seed=1, seed_aug=5) != order(seed=-1, seed_aug=5)


# What MXNet's example/image-classification gives for CIFAR-10 and ImageNet, and GluonCV too.
SCRIPT = {
    **{"path_imgidx": "", "label_width": 1, "data_name": "data", "label_name": "softmax_label"},
    **{"min_random_scale": 1, "max_random_scale": 1, "min_crop_size": -1, "max_crop_size": -1},
    **{"min_aspect_ratio": None, "max_aspect_ratio": 0, "fill_value": 127, "rand_mirror": 1},
    **{"preprocess_threads": 2, "shuffle": True, "num_parts": 1, "part_index": 0, **NORMALISE},
}
AUGMENTATIONS = [
    {
        **{"rand_crop": 1, "pad": 4, "random_h": 36, "random_s": 50, "random_l": 50},
        **{"max_rotate_angle": 10, "max_shear_ratio": 0.1, "max_aspect_ratio": 0.25},
    },
    {
        **{"random_resized_crop": 1, "min_aspect_ratio": 3 / 4, "max_aspect_ratio": 4 / 3},
        **{"max_random_area": 1, "min_random_area": 0.08, "pca_noise": 0.1},
        **{"brightness": 0.4, "saturation": 0.4, "contrast": 0.4},
    },
]


@pytest.mark.parametrize("augmentations", AUGMENTATIONS)
def test_training_scripts_are_fused_whole(rec, augmentations):
    options = {**SCRIPT, **augmentations, "batch_size": 8, "data_shape": (3, 24, 24)}
    assert sorted(labels(ours(rec, **options))) == sorted(labels(theirs(rec, **options)))
    steps = Batches(parse_options({"path_imgrec": rec, **options}), None).steps
    assert planned(steps, [[32, 32]] * 8)[0] == len(steps)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rand_miror": 1}, TypeError, r"does not take rand_miror, .* mean rand_mirror\?"),
        ({"shuffle": "perhaps"}, TypeError, "shuffle must be a value, not 'perhaps'"),
        ({"mean_r": [1, 2, 3]}, TypeError, "mean_r must be a number"),
        ({"batch_size": None}, TypeError, "needs batch_size"),
        ({"data_shape": (24, 24, 3)}, ValueError, "data_shape must be"),
        ({"inter_method": 5}, ValueError, "inter_method"),
        ({"fill_value": 256}, ValueError, "fill_value"),
        ({"dtype": "bool"}, ValueError, "dtype"),
        ({"aug_seq": "det_aug_default"}, ValueError, "aug_seq"),
        ({"scale": 0}, ValueError, "not 0"),
        ({"part_index": 1}, ValueError, "part_index"),
        ({"max_crop_size": 20}, ValueError, "Give both min_crop_size and max_crop_size"),
        ({"min_crop_size": 9, "max_crop_size": 45}, ValueError, "does not fit an image of 40 x 47"),
        ({"random_resized_crop": 1, "max_random_scale": 2}, ValueError, "out max_random_scale"),
        ({"max_aspect_ratio": 1.33}, ValueError, "distance from 1"),
        ({"dtype": "uint8", "mean_r": 5, "scale": 2}, ValueError, "cannot take mean_r, scale"),
        ({"dtype": "int8", "mean_r": 5, "std_r": 2}, ValueError, "int8 images cannot take std_r,"),
        ({"min_random_area": 0.5}, ValueError, "cannot take effect without random_resized_crop"),
        ({"random_resized_crop": 1, "min_random_area": -1}, ValueError, "must be above 0"),
        ({"random_resized_crop": 1, "max_aspect_ratio": 1}, ValueError, "ratios above 0"),
        ({"data_shape": (1, 8, 8), "pca_noise": 0.1}, ValueError, "cannot take pca_noise"),
        ({"data_shape": (1, 8, 8), "random_l": 9}, ValueError, "cannot take random_l"),
        ({"min_img_size": 1e6}, ValueError, "would have an edge of 1000000"),
    ],
    ids=str,
)
def test_bad_options_are_refused_by_name(varied, options, error, message):
    with pytest.raises(error, match=message):
        next(ours(varied, **options))
