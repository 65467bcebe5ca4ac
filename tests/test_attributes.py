"""Every public attribute of a dataset, a step or a Mixup takes effect by the next epoch, or raises.

A change to a running loader has to give the batches of one that was made so from the start.
"""

import inspect
import pickle

import pytest

from gluon_records import (
    DataLoader,
    ImageFolderDataset,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordFileDataset,
    VerificationDataset,
)
from gluon_records import transforms as T

from .fields.painted import pack_painted
from .support import encode, noise, numbered_image, same_batches, write_images

COUNT = 12


def invert(image):
    return 255 - image


def halve(image):
    return image // 2


FLIP, CROP = T.RandomFlipLeftRight(), T.CenterCrop(9)
FILTER = {"interpolation": (1, "bicubic"), "antialias": (False, True)}
ZOOM = {"zoom_in": (False, True), "zoom_out": (False, True)}
WARP = {"interpolation": ("nearest", "bilinear"), "fill": (0, 99)}
POINTS = [{key: [(x, x)] for key in range(COUNT)} for x in (9, 20)]
# For each argument, its first value and the one that is assigned.
STEPS = {
    T.Cast: {"dtype": ("float32", "bool")},
    T.CenterCrop: {"size": (50, 9), **FILTER},
    T.Compose: {"transforms": ([FLIP], [CROP])},
    T.CropAround: {"size": (9, 8), "points": POINTS},
    T.CropResize: {
        **{"x": (0, 1), "y": (0, 1), "width": (20, 21), "height": (20, 21), "size": (9, 8)},
        **FILTER,
    },
    T.GaussianBlur: {"kernel_size": (9, 3), "sigma": (2, 1)},
    T.MultiView: {"transforms": ([FLIP, FLIP], [CROP, CROP])},
    T.Normalize: {"mean": (0, [1, 2, 3]), "std": (1, 2)},
    T.Pixelwise: {"fn": (invert, halve)},
    T.RandAugment: {
        **{"num_ops": (4, 1), "magnitude": (9, 2), "style": ("torchvision", "timm")},
        **{"magnitude_std": (0, 5), **WARP},
    },
    T.RandomAffine: {
        **{"degrees": (30, 5), "translate": (None, (0.3, 0.3)), "scale": (None, (2, 3))},
        **{"shear": (None, 20), "center": (None, (0, 0)), **WARP},
    },
    T.RandomApply: {"transforms": (FLIP, T.Rotate(9)), "p": (0.5, 1)},
    T.RandomBrightness: {"brightness": (0.1, 0.9)},
    T.RandomChoice: {"transforms": ([FLIP, T.Rotate(9)], [FLIP, T.Rotate(5)]), "p": (None, [1, 0])},
    T.RandomColorJitter: dict.fromkeys(["brightness", "contrast", "saturation", "hue"], (0, 0.4)),
    T.RandomContrast: {"contrast": (0.1, 0.9)},
    T.RandomCrop: {"size": (50, 9), "pad": (2, 4), "pad_value": (0, 9), "interpolation": (None, 1)},
    T.RandomErasing: {
        **{"p": (1, 0), "scale": ((0.1, 0.2), (0.3, 0.4)), "ratio": ((1, 1), (2, 2))},
        **{"value": (0, 9), "inplace": (False, False)},
    },
    T.RandomGrayscale: {"p": (0, 1)},
    T.RandomHue: {"hue": (0.1, 0.4)},
    T.RandomLighting: {"alpha": (0.1, 0.9)},
    T.RandomResizedCrop: {"size": (9, 8), "scale": (0.1, 0.9), "ratio": ((1, 1), (1, 2)), **FILTER},
    T.RandomRotation: {"angle_limits": ((0, 40), (50, 60)), "rotate_with_proba": (1, 0), **ZOOM},
    T.RandomSaturation: {"saturation": (0.1, 0.9)},
    T.RandomSolarize: {"threshold": (99, 9), "p": (1, 0)},
    T.Resize: {"size": (9, 8), "keep_ratio": (False, True), **FILTER},
    T.ResizeToBucket: {"buckets": ([(20, 20)], [(12, 9), (9, 12)]), **FILTER},
    T.Rotate: {"rotation_degrees": (30, 9), **ZOOM},
    T.ToTensor: {"layout": ("CHW", "HWC"), "dtype": ("float32", "uint8")},
    T.TrivialAugmentWide: {"num_magnitude_bins": (31, 2), **WARP},
    T.Mixup: {
        **{"num_classes": (20, 30), "mixup_alpha": (1, 9), "cutmix_alpha": (1, 0)},
        **{"prob": (1, 0), "switch_prob": (0.5, 1), "label_smoothing": (0, 0.1)},
    },
}
SMOOTH = {"interpolation": ("bilinear", "nearest"), "antialias": (True, False)}
DISTORTIONS = dict.fromkeys(["brightness", "contrast", "saturation"], ((1, 1), (0.2, 0.4)))
# These are tried on a dataset of objects.
DETECTION_STEPS = {
    T.FilterBoxes: {"min_size": (1, 20), "min_visibility": (0, 0.5), "max_aspect": (None, 1.1)},
    T.Letterbox: {"size": (90, 80), "fill": (114, (1, 2, 3)), "enlarge": (True, False)},
    T.Mosaic: {"size": (40, 30), "p": (1, 0), "fill": (114, 0)},
    T.RandomFlipLeftRight: {"keypoint_pairs": ((), [(0, 1)])},
    T.RandomFlipTopBottom: {"keypoint_pairs": ((), [(0, 1)])},
    T.RandomHSV: dict.fromkeys(["hue", "saturation", "value"], (0.1, 0.5)),
    T.RandomIoUCrop: {
        **{"min_scale": (0.3, 0.6), "max_scale": (1, 0.6), "min_aspect_ratio": (0.5, 1.5)},
        **{"max_aspect_ratio": (2, 1), "sampler_options": (None, [0.5]), "trials": (40, 2)},
    },
    T.RandomPhotometricDistort: {**DISTORTIONS, "hue": ((0, 0), (0.2, 0.4)), "p": (1, 0)},
    T.RandomResize: {"min_size": (10, 20), "max_size": (30, 40), **SMOOTH},
    T.RandomShortestSize: {"min_size": (20, [9, 30]), "max_size": (None, 15), **SMOOTH},
    T.RandomZoomOut: {"fill": (0, 9), "side_range": ((1, 2), (2, 3)), "p": (1, 0)},
    T.ScaleJitter: {"target_size": (20, 30), "scale_range": ((0.5, 1), (1, 2)), **SMOOTH},
}
ALL_STEPS = {**STEPS, **DETECTION_STEPS}
LABELS = list(range(50, 50 + COUNT))
# A statement, and what the labels or the images' heights then are; or the error that it raises.
DATASETS = {
    "targets": [
        ("dataset.targets = LABELS", "labels", LABELS),
        ("dataset.targets = dataset.targets + 50", "labels", LABELS),
        ("dataset.targets[:] = LABELS", "labels", LABELS),
        ("dataset.targets += 50", "labels", LABELS),
        ("dataset.targets = LABELS[1:]", ValueError, "has 11 values, but the dataset has 12"),
    ],
    "transform": [
        ("dataset.transform = T.Resize(7)", "heights", [7] * COUNT),
        ("dataset.transform = 'Resize'; dataset[0]", TypeError, "must be callable or None"),
    ],
    "target_transform": [("dataset.target_transform = lambda y: y + 50", "labels", LABELS)],
    "items": [
        ("dataset.items = [(path, y + 50) for path, y in dataset.items]", "labels", LABELS),
        ("del dataset.items[2:]", "labels", [0, 1]),
    ],
    "synsets": [("dataset.synsets = ['a']", "classes", ["a"])],
    "classes": [("dataset.classes = ['a']", "classes", ["a"])],
    "category_ids": [("dataset.category_ids = [7]", "category_ids", [7])],
    "files": [("dataset.files = LABELS", "files", LABELS)],
    "filename": [("dataset.filename = 'other.rec'", AttributeError, "Open another dataset")],
    "flag": [("dataset.flag = 0", AttributeError, "Open another dataset with flag=")],
    "keys": [
        ("dataset.keys = LABELS", AttributeError, "keys|can't set"),
        ("dataset.take(2).keys[0] = 1", ValueError, "read-only"),
    ],
    "labels": [
        ("dataset.labels = LABELS", AttributeError, "labels|can't set"),
        ("dataset.labels[0] = 1", ValueError, "read-only"),
        ("dataset.take(2).labels[0] = 1", ValueError, "read-only"),
    ],
    "fields": [
        ("dataset.fields = ['a']; dataset.as_dict(x='image', a='a')", ValueError, "no field")
    ],
    "sizes": [("dataset.sizes[0] = 1", ValueError, "read-only")],
    "same": [("dataset.same = []", AttributeError, "same|can't set")],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    images = [encode(noise(40, 32, seed), ".png") for seed in range(COUNT)]
    return write_images(tmp_path_factory.mktemp("attributes") / "a.rec", images)


@pytest.fixture(scope="module")
def openers(path):
    for number in range(COUNT):
        (path.parent / f"{number:02}").mkdir()
        (path.parent / f"{number:02}" / "0.jpg").write_bytes(numbered_image(number))
    faces = path.parent / "00" / "faces" / "a.bin"
    faces.parent.mkdir()
    faces.write_bytes(pickle.dumps(([numbered_image(0)] * 2, [True])))
    return {
        "records": lambda: ImageRecordDataset(path),
        "view": lambda: ImageRecordDataset(path).take(COUNT),
        "folder": lambda: ImageFolderDataset(path.parent),
        "faces": lambda: VerificationDataset(faces),
        "pairs": lambda: PairedRecordDataset(path, path),
        "bytes": lambda: RecordFileDataset(path),
    }


def public_attributes(value):
    names = (name for name in dir(value) if not name.startswith("_"))
    return {name for name in names if not inspect.isfunction(inspect.getattr_static(value, name))}


def first_values(kind):
    return {name: values[0] for name, values in ALL_STEPS[kind].items()}


@pytest.mark.filterwarnings("ignore:Ignoring")
def test_the_tables_have_every_public_attribute(openers):
    assert set(ALL_STEPS) == {getattr(T, name) for name in T.__all__}
    for kind, arguments in ALL_STEPS.items():
        assert set(arguments) == set(inspect.signature(kind).parameters), kind
        others = public_attributes(kind(**first_values(kind))) - set(arguments)
        assert others == ({"mix_prob", "mixup_enabled"} if kind is T.Mixup else set()), kind
    found = set().union(*(public_attributes(opener()) for opener in openers.values()))
    assert found == set(DATASETS) - {"transform", "target_transform", "flag"}


def loader_with(path, step, **options):
    mix = step if isinstance(step, T.Mixup) else None
    steps = [T.ToTensor()] if mix else [T.Cast(), step] if type(step) is T.Normalize else [step]
    dataset = ImageRecordDataset(path).transform_first(T.Compose(steps))
    return DataLoader(dataset, 2, seed=0, mix=mix, **{"thread_pool": True, **options})


def second_epoch(loader):
    loader.epoch = 1
    return list(loader)


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in STEPS for name in STEPS[kind] if name != "inplace"]
)
def test_a_steps_argument(path, kind, name):
    step, value = kind(**first_values(kind)), STEPS[kind][name][1]
    loader = loader_with(path, step)
    list(loader)
    setattr(step, name, value)
    expected = second_epoch(loader_with(path, kind(**{**first_values(kind), name: value})))
    assert same_batches(loader, expected)
    assert not same_batches(second_epoch(loader_with(path, kind(**first_values(kind)))), expected)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    path = pack_painted(tmp_path_factory.mktemp("objects"))
    return ImageRecordDataset(path, label="objects", target_keys=["keypoints"])


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind, names in DETECTION_STEPS.items() for name in names]
)
def test_a_detection_steps_argument(objects, kind, name):
    def loader_of(step):
        steps = [T.CropResize(0, 0, 40, 30), step] if kind is T.FilterBoxes else [step]
        return DataLoader(objects.transform(T.Compose(steps)), 2, seed=0, ragged="list")

    def contents(batches):
        samples = (sample for batch in batches for sample in zip(*batch))
        return [(image.tobytes(), target["keypoints"].tolist()) for image, target in samples]

    step, value = kind(**first_values(kind)), DETECTION_STEPS[kind][name][1]
    loader = loader_of(step)
    list(loader)
    setattr(step, name, value)
    expected = contents(second_epoch(loader_of(kind(**{**first_values(kind), name: value}))))
    assert contents(loader) == expected
    assert contents(second_epoch(loader_of(kind(**first_values(kind))))) != expected


@pytest.mark.parametrize(("name", "value"), [("mixup_enabled", False), ("mix_prob", 0)])
def test_timms_ways_to_turn_mixup_off(path, name, value):
    mix = T.Mixup(20, label_smoothing=0.1)
    loader = loader_with(path, mix)
    list(loader)
    setattr(mix, name, value)
    assert same_batches(
        loader, second_epoch(loader_with(path, T.Mixup(20, prob=0, label_smoothing=0.1)))
    )


@pytest.mark.filterwarnings("ignore:Ignoring")
@pytest.mark.parametrize(
    ("name", "statement", "kind", "expected"),
    [(name, *row) for name, rows in DATASETS.items() for row in rows],
)
def test_a_datasets_attribute(openers, name, statement, kind, expected):
    datasets = [openers[one]() for one in (["faces"] if name == "same" else ["records", "folder"])]
    for dataset in [
        d for d in datasets if hasattr(d, name) or name in ("target_transform", "flag")
    ]:
        follower = dataset if "transform" in name or kind == "files" else dataset.cache(2**20)
        loader = DataLoader(follower, 2, thread_pool=True)
        list(loader)
        if not isinstance(kind, str):
            with pytest.raises(kind, match=expected):
                exec(statement, {**globals(), "dataset": dataset})
            continue
        exec(statement, {**globals(), "dataset": dataset})
        for samples in ([sample for batch in loader for sample in zip(*batch)], list(follower)):
            found = {
                "labels": [label for _, label in samples],
                "heights": [len(image) for image, _ in samples],
                "classes": follower.classes,
                "category_ids": follower.category_ids,
                "files": follower.files,
            }
            assert found[kind] == expected
