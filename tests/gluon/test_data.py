"""`gluon_records.gluon.data` in the place of `mx.gluon.data`."""

import importlib
import json
import pickle

import numpy as np
import pytest

from gluon_records import transforms as T

from ..support import checked_labels, encode, noise, numbered_image, picture, run_script
from ..test_tools import tool

gluon = pytest.importorskip("gluon_records.gluon", reason="needs MXNet", exc_type=ImportError)
TOPS = "gluon_records", "mxnet"
MODULES = ["", ".dataloader", ".dataset", ".sampler", ".vision", ".vision.datasets"]


@pytest.mark.parametrize("name", [*MODULES, ".vision.transforms"])
def test_each_name_is_ours_if_we_have_one_and_else_mxnets(mx, name):
    ours, theirs = (importlib.import_module(f"{top}.gluon.data{name}") for top in TOPS)
    replaced = {one: getattr(module, one) for module in (gluon, T) for one in module.__all__}
    classes = {key: value for key, value in vars(theirs).items() if isinstance(value, type)}
    assert classes
    for key, value in classes.items():
        assert getattr(ours, key) is replaced.get(key, value), key
    assert set(getattr(theirs, "__all__", classes)) <= set(ours.__all__)


def test_a_script_with_only_its_import_changed(mx, rec):
    def run(data):
        steps = data.vision.transforms
        pipeline = steps.Compose([steps.Resize(40), steps.CenterCrop(24)])
        pipeline.add(steps.ToTensor(), steps.Normalize(0.5, 0.25))
        dataset = data.vision.ImageRecordDataset(str(rec)).transform_first(pipeline)
        sampler = data.BatchSampler(data.SequentialSampler(50), 16, "discard")
        batches = data.DataLoader(dataset, batch_sampler=sampler)
        return [np.concatenate([part.asnumpy() for part in parts]) for parts in zip(*batches)]

    for mine, reference in zip(run(gluon.data), run(mx.gluon.data)):
        assert mine.shape == reference.shape and np.allclose(mine, reference, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Ignoring")
@pytest.mark.parametrize("flag", [0, 1])
def test_a_folder_of_images_is_gluons(mx, tmp_path, flag):
    (tmp_path / "empty").mkdir()
    for seed, name in enumerate(["b/2.jpg", "b/10.JPEG", "B/1.png", "a/x.jpg", "a/y.txt", "z.jpg"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encode(picture(20 + seed, 24, seed), ".jpg"))
    (tmp_path / "B/1.png").write_bytes(encode(picture(20, 24), ".png"))
    ours, theirs = (
        one.data.vision.ImageFolderDataset(str(tmp_path), flag) for one in (gluon, mx.gluon)
    )
    assert (ours.synsets, ours.items) == (theirs.synsets, theirs.items) and len(ours) == 4
    assert isinstance(ours, mx.gluon.data.Dataset)
    for (image, label), (expected, number) in zip(ours, theirs):
        assert (type(image), image.shape, label) == (mx.nd.NDArray, expected.shape, number)
        assert np.abs(image.asnumpy().astype(int) - expected.asnumpy()).max() <= 1 - flag
    resized = ours.transform_first(T.Resize(8))
    for loader in (gluon.DataLoader(resized, 4), mx.gluon.data.DataLoader(resized, 4)):
        ((data, labels),) = loader
        assert data.shape == (4, 8, 8, 1 + 2 * flag) and labels.asnumpy().tolist() == [0, 1, 2, 2]


def test_a_verification_set_gives_ndarrays(mx, tmp_path):
    path, same = tmp_path / "pairs.bin", [True, False, True]
    path.write_bytes(pickle.dumps(([numbered_image(n) for n in range(6)], same)))
    dataset = gluon.VerificationDataset(path)
    assert isinstance(dataset[0][0], mx.nd.NDArray) and dataset.same.tolist() == same
    for loader in (gluon.DataLoader(dataset, 6), mx.gluon.data.DataLoader(dataset, 6)):
        ((data, labels),) = loader
        assert checked_labels([(data, np.arange(6))])
        assert labels.asnumpy().tolist() == np.repeat(same, 2).tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("interpolation", [0, 1, 2, 3, 4])
def test_floats_are_resized_as_mxnet_does(mx, dtype, interpolation):
    image = mx.nd.array(noise(200, 300) * 0.999, dtype=dtype)
    for size in [(200, 200), (150, 225), (200, 100)]:
        mine = T.Resize(size, interpolation=interpolation)(image).asnumpy()
        reference = mx.image.imresize(image, *size, interpolation).asnumpy()
        assert np.abs(mine - reference).max() < {"float32": 1e-2, "float64": 1e-9}[dtype]


@pytest.mark.parametrize("step", [T.CenterCrop(8), T.Resize(5), T.Cast("float64")], ids=repr)
def test_a_step_reads_any_ndarray_once_it_is_ready_and_leaves_it_alone(mx, step):
    levels = mx.nd.array(noise(8, 8), dtype="uint8")
    pending = mx.nd.ones((600, 600))
    for _ in range(5):
        pending = mx.nd.dot(pending, pending) / 600
    kernels = mx.nd.random.uniform(shape=(16, 3, 1, 1))
    planes = levels.astype("float32").transpose((2, 0, 1))[None]
    for image in [
        levels * pending[0, 0].astype("uint8"),
        levels,
        mx.nd.stack(levels * 0, levels)[1],
        levels.as_in_context(mx.Context("cpu_shared")),
        levels.as_np_ndarray(),
        # MKL-DNN keeps a convolution's result in a layout of its own.
        mx.nd.Convolution(planes, kernels, kernel=(1, 1), num_filter=16, no_bias=True),
    ]:
        result = step(image)
        before = image.asnumpy()
        assert np.array_equal(result.asnumpy(), step(before))
        result[:] = 0
        assert before.any() and np.array_equal(image.asnumpy(), before)


@pytest.mark.parametrize("pad", [None, 2])
def test_only_the_stand_in_for_random_crop_enlarges(mx, pad):
    small, large = (mx.nd.array(noise(*size), dtype="uint8") for size in [(12, 10), (30, 30)])
    step = gluon.data.vision.transforms.RandomCrop(20, pad)
    padded = mx.nd.array(np.pad(small.asnumpy(), [(pad or 0,) * 2] * 2 + [(0, 0)]), dtype="uint8")
    mine = {step(small).asnumpy().tobytes() for _ in range(60)}
    crops = [mx.image.random_crop(padded, (20, 20), 1)[0] for _ in range(60)]
    assert len(mine) == 3 and mine == {crop.asnumpy().tobytes() for crop in crops}
    assert T.RandomCrop(20, pad)(small).asnumpy().sum() == small.asnumpy().sum()
    results = []
    for one in (pickle.loads(pickle.dumps(step)), T.RandomCrop(20, pad)):
        np.random.seed(1)
        results.append(one(large).asnumpy())
    assert np.array_equal(*results)


def test_random_rotation_turns_all_of_a_batch_or_none_each_by_its_own_angle(mx):
    batch = mx.nd.array(np.stack([T.ToTensor()(picture(16, 16))] * 5))

    def distinct(steps):
        step = steps.Compose([steps.RandomRotation((-90, 90), rotate_with_proba=0.5)])
        return {len(np.unique(step(batch).asnumpy(), axis=0)) for _ in range(30)}

    assert distinct(T) == distinct(mx.gluon.data.vision.transforms) == {1, 5}
    assert len(np.unique(T.RandomRotation((-90, 90))(batch.asnumpy()), axis=0)) == 1


def test_the_benchmark_of_single_steps(tmp_path):
    tool("benchmark", "--work", "single", "--runs", 1, "--seconds", 0.01, "--out", tmp_path)
    runs = json.loads((tmp_path / "runs.json").read_text())["works"]["single"]["runs"]
    (mine,), (reference,) = runs.values()
    assert mine.keys() == reference.keys() and min(mine.values()) > 0


def test_mxnets_seed_cannot_be_told_from_none_so_numpys_is_the_one(tmp_path, rec):
    source = """
        import sys
        import numpy as np
        from gluon_records.gluon import DataLoader, ImageRecordDataset
        import mxnet as mx

        def state():
            loader = DataLoader(ImageRecordDataset(sys.argv[1]), 100, shuffle=True, num_workers=0)
            order = next(iter(loader)).indices.tolist()
            return order, mx.nd.random.uniform(shape=4).asnumpy().tolist()

        states = [state()]
        for numpys in (None, 1, 1):
            mx.random.seed(0)
            numpys and np.random.seed(numpys)
            states.append(state())
        orders, draws = zip(*states)
        print(orders[0] != orders[1], orders[2] == orders[3], draws.count(draws[0]))
    """
    assert run_script(tmp_path, source, rec)[0].split() == ["True", "True", "4"]
