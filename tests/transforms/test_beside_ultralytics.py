"""YOLO's recipe and its letterbox, beside Ultralytics' own.

Importing Ultralytics changes OpenCV, Pillow and PyTorch, so it runs in a process of its own.
"""

import importlib
import importlib.util
import pickle

import cv2
import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from ..support import ROOT, encode, run_script

SIZE, SCENES, SAMPLES = 96, 40, 2000
PEER = """
import pickle, random, sys
from pathlib import Path
import cv2, numpy as np

tools, root, size, count = sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:])
sys.path.insert(0, tools)
from benchmarks.detection import on_ultralytics, rows

files, found = rows.Files(root), {}
ultralytics = on_ultralytics.import_offline(files)
random.seed(0), np.random.seed(0)
for p in (1, 0):
    dataset = on_ultralytics.training_set(files, 16, imgsz=size, mosaic=float(p))
    for number in range(len(dataset)):  # fills the buffer from which the partners come
        dataset[number]
    samples = [dataset[number % len(dataset)] for number in range(count)]
    found[p] = [
        (one["img"].numpy(), ultralytics.utils.ops.xywh2xyxy(one["bboxes"]).numpy() * size)
        for one in samples
    ]
for enlarge in (True, False):
    letterbox = ultralytics.data.augment.LetterBox((size, size + 32), scaleup=enlarge)
    found["letterbox", enlarge] = []
    for number, path in enumerate(dataset.im_files):
        sample = dataset.get_image_and_label(number)
        sample = letterbox({**sample, "img": cv2.imread(path)})
        found["letterbox", enlarge].append((sample["img"][..., ::-1], sample["instances"].bboxes))
(root / "found.pickle").write_bytes(pickle.dumps(found))
"""


def painted_scene(data, rng):
    """One strong colour that darkens to the left, so that a flip shows, with boxes of any size."""
    width, height = rng.integers(50, 200, 2).tolist()
    hsv = np.empty((height, width, 3), np.uint8)
    hsv[..., :2] = rng.choice([20, 70, 110]), rng.integers(130, 150)
    hsv[..., 2] = np.linspace(110, 170, width)
    objects = []
    for _ in range(rng.integers(2, 7)):
        sides = np.exp(rng.uniform(np.log(0.03), np.log(0.7), 2)) * (width, height)
        corner = rng.random(2) * ((width, height) - sides)
        objects.append({"category_id": 1, "bbox": [*corner, *sides], "segmentation": []})
    return data.Scene(encode(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)), width, height, objects)


@pytest.fixture(scope="module")
def benchmark():
    """The benchmark's modules, so that the recipe that is tested is the one that is timed."""
    if not importlib.util.find_spec("ultralytics"):
        pytest.skip("could not import 'ultralytics'")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "tools")
        for name in ("data", "ours", "rows"):
            importlib.import_module(f"benchmarks.detection.{name}")
        yield importlib.import_module("benchmarks.detection")


@pytest.fixture(scope="module")
def files(benchmark, tmp_path_factory):
    rng, files = np.random.default_rng(0), benchmark.rows.Files(tmp_path_factory.mktemp("yolo"))
    scenes = [painted_scene(benchmark.data, rng) for _ in range(SCENES)]
    benchmark.data.write(files, scenes, ["thing"], SCENES)
    benchmark.data.pack_objects(files)
    return files


@pytest.fixture(scope="module")
def theirs(files):
    run_script(files.root, PEER, ROOT / "tools", files.root, SIZE, SAMPLES)
    return pickle.loads((files.root / "found.pickle").read_bytes())


def samples_of(files, steps, count):
    """Each image with its boxes."""
    dataset = ImageRecordDataset(files.objects_rec, label="objects")
    repeated = dataset.sample(np.arange(count) % SCENES)
    loader = DataLoader(repeated.transform(T.Compose(steps)), 50, seed=0)
    return [
        (image.copy(), target["boxes"]) for batch in loader for image, target in zip(*batch[:2])
    ]


def traits_of_image(image):
    hsv = cv2.cvtColor(np.ascontiguousarray(image.transpose(1, 2, 0)), cv2.COLOR_RGB2HSV)
    painted = hsv[..., 1] > 20  # the fill stays grey
    rows, columns = painted.nonzero()
    hue, saturation, value = np.median(hsv[painted], axis=0)
    slopes = np.sign(np.diff(hsv[..., 2].astype(int), axis=1))[painted[:, 1:]]
    return {
        "share of the fill": 1 - painted.mean(),
        "place across": columns.mean(),
        "place down": rows.mean(),
        "hue": hue,
        "saturation": saturation,
        "value": value,
        "flips": slopes.sum() > 0,
    }


def traits_of(samples):
    """For each trait, its value in each sample or in each box."""
    images = [traits_of_image(image) for image, _ in samples]
    boxes = np.concatenate([boxes for _, boxes in samples])
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    return {
        **{trait: np.array([one[trait] for one in images], float) for trait in images[0]},
        "objects": np.array([len(boxes) for _, boxes in samples]),
        "box widths": widths,
        "box heights": heights,
        "short sides": np.minimum(widths, heights),
    }


def distance(one, other):
    """Kolmogorov and Smirnov's."""
    points = np.concatenate([one, other])
    shares = [np.searchsorted(np.sort(side), points, "right") / len(side) for side in (one, other)]
    return np.abs(shares[0] - shares[1]).max()


def differing_traits(ours, theirs):
    """By chance, two sets of 2,000 samples are 0.065 apart once in 2,000 times."""
    ours, theirs = traits_of(ours), traits_of(theirs)
    distances = {trait: distance(ours[trait], theirs[trait]) for trait in ours}
    return {trait: round(found, 3) for trait, found in distances.items() if found > 0.065}


def recipe(benchmark, p):
    steps = benchmark.ours.yolo_steps(SIZE)
    steps[0].p = p
    return steps


@pytest.mark.parametrize("p", [1, 0])
def test_the_recipe_has_the_distributions_of_ultralytics(benchmark, files, theirs, p):
    assert differing_traits(samples_of(files, recipe(benchmark, p), SAMPLES), theirs[p]) == {}


def affine(shift, scale):
    return T.RandomAffine(0, (shift, shift), scale, interpolation="bilinear", fill=114)


@pytest.mark.parametrize(
    ("p", "place", "step", "noticed"),
    [
        (0, 1, affine(0.1, (0.5, 1.5)), "place across"),
        (1, 1, affine(0.05, (0.8, 1.8)), "objects"),
        (1, 3, T.FilterBoxes(min_size=0.01), "short sides"),
        (1, 4, T.RandomHSV(0.04, 0.7, 0.4), "hue"),
        (1, 4, T.RandomHSV(0.015, 0.4, 0.4), "saturation"),
        (1, 4, T.RandomHSV(0.015, 0.7, 0.2), "value"),
        (1, 5, T.RandomFlipTopBottom(), "flips"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_recipe_would_be_noticed(benchmark, files, theirs, p, place, step, noticed):
    steps = recipe(benchmark, p)
    steps[place] = step
    assert noticed in differing_traits(samples_of(files, steps, SAMPLES), theirs[p])


@pytest.mark.parametrize("enlarge", [True, False])
def test_a_letterbox_has_the_pixels_of_ultralytics(files, theirs, enlarge):
    ours = samples_of(files, [T.Letterbox((SIZE + 32, SIZE), enlarge=enlarge)], SCENES)
    for (image, boxes), (wanted_image, wanted_boxes) in zip(ours, theirs["letterbox", enlarge]):
        np.testing.assert_allclose(image, wanted_image.astype(int), atol=1)
        # Ultralytics scales the boxes by the ratio from before it rounds the image's size.
        np.testing.assert_allclose(boxes, wanted_boxes, atol=0.51)
