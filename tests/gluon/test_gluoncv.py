"""RecordFileDetection and the translated transforms, against GluonCV's own."""

import pickle
import random
import sys

import numpy as np
import pytest

from gluon_records import RecordError
from gluon_records import transforms as T
from gluon_records.base.rng import CounterRNG
from gluon_records.transforms.foreign.gluoncv_colour import Distortion
from gluon_records.transforms.foreign.gluoncv_crop import constrained_windows
from gluon_records.transforms.foreign.gluoncv_steps import SSDAugmentation
from gluon_records.transforms.tracks import Tracks

from ..support import as_numpy, encode, noise, same_batches, write_images
from .detection import assert_one_distribution, label_of, varied_labels, write_detections
from .iterators import gluon, mx

gluoncv = pytest.importorskip("gluoncv")
presets, batchify = gluoncv.data.transforms.presets, gluoncv.data.batchify
ssd, yolo, rcnn = presets.ssd, presets.yolo, presets.rcnn

LEVEL = 1 / 255 / 0.224  # once normalised
WITH_OBJECTS = [*range(5), *range(6, 12)]
COLOURS = {"mean": (0.2, 0.5, 0.7), "std": (0.25, 0.5, 1)}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_detections(tmp_path_factory.mktemp("boxes") / "boxes.rec", varied_labels(6, (9,)))


def assert_alike(ours, theirs, atol=1e-4):
    assert type(ours) is type(theirs)
    if isinstance(theirs, (tuple, list)):
        assert len(ours) == len(theirs)
        for one, other in zip(ours, theirs):
            assert_alike(one, other, atol)
    else:
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(as_numpy(ours), as_numpy(theirs), atol=atol, rtol=0)


def fused_steps(dataset):
    loader = gluon.DataLoader(dataset.take(1), 1, num_workers=0, batchify_fn=len)
    list(loader)
    return loader.stats().fused


def test_the_dataset_gives_gluoncvs_samples(path):
    ours, theirs = gluon.RecordFileDetection(path), gluoncv.data.RecordFileDetection(path)
    assert len(ours) == len(theirs) == 12
    for index in range(12):
        assert_alike(ours[index], theirs[index], atol=0)
        assert np.array_equal(ours.labels[index], theirs[index][1])
    assert_alike(pickle.loads(pickle.dumps(ours))[5], theirs[5], atol=0)


def test_corners_in_pixels(tmp_path):
    path = write_detections(tmp_path / "a.rec", [label_of([(1, 10, 20, 50, 60)])])
    ours, theirs = (one.RecordFileDetection(path, False) for one in (gluon, gluoncv.data))
    assert_alike(ours[0], theirs[0], atol=0)
    with pytest.raises(RecordError, match=r"(?s)a\.rec.*not in fractions.*coord_normalized=False"):
        gluon.RecordFileDetection(path)[0]


@pytest.mark.parametrize(
    ("transform", "levels"),
    [
        (ssd.SSDDefaultValTransform(60, 50), 1),
        (yolo.YOLO3DefaultValTransform(32, 64, **COLOURS), 1),
        (rcnn.FasterRCNNDefaultValTransform(50, 77), 0),
        (rcnn.FasterRCNNDefaultTrainTransform(45, 70, flip_p=0, **COLOURS), 0),
        (rcnn.FasterRCNNDefaultTrainTransform((70, 70), 100, flip_p=1), 0),
    ],
)
def test_without_chance_a_transform_gives_gluoncvs_samples(path, transform, levels, executor):
    ours = gluon.RecordFileDetection(path).transform(transform)
    assert len(fused_steps(ours)) >= 3
    for mine, stock in zip(ours, gluoncv.data.RecordFileDetection(path).transform(transform)):
        assert_alike(mine[0], stock[0], levels * LEVEL + 1e-4)
        assert_alike(mine[1:], stock[1:])


def test_faster_rcnn_draws_its_size_and_its_flip(path):
    transform = rcnn.FasterRCNNDefaultTrainTransform((20, 23), flip_p=0.25)
    samples = [one.RecordFileDetection(path).transform(transform) for one in (gluon, gluoncv.data)]
    ours, theirs = (
        [(*image.shape, boxes[0, 0]) for image, boxes in (dataset[0] for _ in range(200))]
        for dataset in samples
    )
    assert_one_distribution(ours, theirs)
    assert {one[1] for one in ours} == {20, 21, 22, 23}


class Spy:
    """Notes what GluonCV's training transforms draw, and can make ours draw the same."""

    def __init__(self, monkeypatch):
        self._monkeypatch, self._seen = monkeypatch, {}
        transforms = gluoncv.data.transforms
        self._watch(transforms.experimental.bbox, "random_crop_with_constraints")
        for name in ("random_expand", "imresize", "random_flip"):
            self._watch(transforms.image, name)
        for module in (random, np.random):
            self._watch(module, "uniform")

    def _watch(self, module, name):
        real = getattr(module, name)

        def watched(*arguments, **options):
            result = real(*arguments, **options)
            if name != "uniform":
                self._seen[name] = options.get("interp") if name == "imresize" else result[1]
            elif arguments != (0, 1):
                self._seen[sys._getframe(1).f_code.co_name] = result
            return result

        self._monkeypatch.setattr(module, name, watched)

    def draws(self):
        """Return the window in the image's pixels, the colours, the filter and the flip."""
        seen, self._seen = self._seen, {}
        offset = *seen.get("random_expand", (0, 0))[:2], 0, 0
        window = np.subtract(seen["random_crop_with_constraints"], offset)
        colours = seen.get("brightness", 0), seen.get("contrast", 1), seen.get("saturation", 1)
        hue = np.pi * seen.get("hue", np.nan)
        return window, (*colours, hue), seen["imresize"], seen["random_flip"][0]

    def repeat(self):
        window, colours, *others = (np.array([one]) for one in self.draws())
        self._monkeypatch.setattr(SSDAugmentation, "_windows", lambda *_: window)
        drawn = Distortion(*colours.T), *others
        self._monkeypatch.setattr(SSDAugmentation, "_draws", lambda *_: drawn)


def assert_alike_under_the_same_draws(path, transform, monkeypatch, indices=WITH_OBJECTS):
    ours = gluon.RecordFileDetection(path).transform(transform)
    theirs = gluoncv.data.RecordFileDetection(path).transform(transform)
    assert fused_steps(ours)
    spy = Spy(monkeypatch)
    for index in indices:
        stock = theirs[index]
        spy.repeat()
        assert_alike(ours[index], stock, atol=1e-3)


@pytest.mark.parametrize(
    "transform",
    [ssd.SSDDefaultTrainTransform(64, 48), yolo.YOLO3DefaultTrainTransform(160, 128, **COLOURS)],
)
def test_the_same_draws_give_the_same_pixels_and_boxes(path, transform, monkeypatch, executor):
    assert_alike_under_the_same_draws(path, transform, monkeypatch, [*range(12)] * 3)


def test_nothing_is_clipped_in_sharp_images(tmp_path, monkeypatch):
    images = [encode(noise(50, 40, n) // 128 * 255, ".png") for n in range(12)]
    path = str(write_images(tmp_path / "a.rec", images, varied_labels()))
    assert_alike_under_the_same_draws(path, ssd.SSDDefaultTrainTransform(70, 30), monkeypatch)


def test_the_draws_are_distributed_as_gluoncvs(monkeypatch):
    boxes, count = np.array([[10.0, 5, 70, 50, 0]]), 1500
    image, spy, theirs = mx.nd.zeros((60, 80, 3), dtype="uint8"), Spy(monkeypatch), []
    for _ in range(300):
        ssd.SSDDefaultTrainTransform(8, 8)(image, boxes)
        theirs.append(np.hstack(spy.draws()))
    step, seeds = SSDAugmentation((8, 8), (0, 0, 0)), np.random.randint(2**62, size=count)
    tracks = Tracks(boxes[[0] * count, :4], np.arange(count), np.tile([80, 60], (count, 1)))
    windows = step._windows(tracks, CounterRNG(seeds.astype(np.uint64), 0))
    colours, *others = step._draws(CounterRNG(seeds.astype(np.uint64), 0))
    ours = np.column_stack([windows, *colours, *others])
    assert_one_distribution(np.nan_to_num(ours), np.nan_to_num(theirs))
    # Nothing that is drawn tells of anything else.
    assert np.abs(np.corrcoef(np.nan_to_num(ours[:, 3:]).T) - np.eye(7)).max() < 0.12


@pytest.mark.parametrize(
    "boxes",
    [[], [(20, 10, 85, 65)], [(5, 5, 60, 50), (30, 20, 95, 70)], [(0, 0, 9, 9), (40, 0, 40, 70)]],
    ids=["none", "one", "two large", "small and flat"],
)
def test_the_crop_is_distributed_as_gluoncvs(boxes):
    boxes, count = np.array(boxes, float).reshape(-1, 4), 4000
    crop = gluoncv.data.transforms.experimental.bbox.random_crop_with_constraints
    theirs = [crop(boxes, (100, 75))[1] for _ in range(250)]
    slots, sizes = np.arange(count).repeat(len(boxes)), np.tile([100, 75], (count, 1))
    rng = CounterRNG(np.random.randint(2**62, size=count).astype(np.uint64), 0)
    ours = constrained_windows(np.tile(boxes, (count, 1)), slots, sizes, rng)
    assert_one_distribution(ours, theirs)


def test_a_sample_follows_from_its_seed_alone(path):
    train = gluon.RecordFileDetection(path).transform(ssd.SSDDefaultTrainTransform(40, 40))
    whole = next(iter(gluon.DataLoader(train, 12, seed=3, num_workers=2)))
    images, boxes = map(as_numpy, whole)
    for number, (image, own) in enumerate(gluon.DataLoader(train, 1, seed=3, num_workers=0)):
        assert np.array_equal(as_numpy(image)[0], images[number])
        assert np.array_equal(as_numpy(own)[0], boxes[number, : own.shape[1]])
    cached = pickle.loads(pickle.dumps(train)).cache(2**24)
    assert same_batches(gluon.DataLoader(cached, 12, seed=3), [whole])


def test_images_without_boxes_and_bad_records(path, tmp_path):
    anchors = mx.nd.array([[[10, 10, 8, 8], [20, 20, 30, 30]]])
    train = gluon.ImageRecordDataset(path, label="boxes")
    assert train.transform(ssd.SSDDefaultTrainTransform(40, 40))[5][1].shape == (0, 6)
    for dataset in (train, gluon.RecordFileDetection(path)):  # GluonCV's own offsets are NaN
        _, classes, offsets = dataset.transform(ssd.SSDDefaultTrainTransform(40, 40, anchors))[5]
        assert not classes.asnumpy().any() and np.isfinite(offsets.asnumpy()).all()

    images = [encode(noise(30, 30)), b"no image"] * 2
    bad = gluon.RecordFileDetection(write_images(tmp_path / "a.rec", images, varied_labels()[:4]))
    for transform in (ssd.SSDDefaultTrainTransform(8, 8), rcnn.FasterRCNNDefaultTrainTransform(8)):
        with pytest.raises(RecordError, match=r"a\.rec"):
            list(gluon.DataLoader(bad.transform(transform), 4, num_workers=0))


def test_what_we_cannot_match_runs_as_it_is(path, monkeypatch):
    class Halved(ssd.SSDDefaultValTransform):
        def __call__(self, image, label):
            image, label = super().__call__(image, label)
            return image / 2, label

    ours, theirs = gluon.RecordFileDetection(path), gluoncv.data.RecordFileDetection(path)
    for transform in (Halved(30, 30), rcnn.FasterRCNNDefaultValTransform(40.5)):
        assert not fused_steps(ours.transform(transform))
        assert_alike(ours.transform(transform)[5], theirs.transform(transform)[5], atol=0)

    stock = ssd.SSDDefaultValTransform(30, 30)
    after_ours = ours.transform(T.CenterCrop(20)).transform(stock)
    assert_alike(after_ours[0], stock(*ours.transform(T.CenterCrop(20))[0]), atol=0)
    monkeypatch.setattr(ssd.SSDDefaultValTransform, "__call__", lambda *_: "patched")
    assert ours.transform(stock)[0] == "patched"


def test_a_changed_transform_takes_effect(path):
    transform = yolo.YOLO3DefaultTrainTransform(32, 32)
    train = gluon.RecordFileDetection(path).transform(transform)
    transform._width = 64
    assert train[0][0].shape == (3, 32, 64)


def network(name, **options):
    net = gluoncv.model_zoo.get_model(name, classes=list("abc"), pretrained_base=False, **options)
    net.initialize()
    return net


def test_yolos_targets_are_gluoncvs(path, monkeypatch):
    transform = yolo.YOLO3DefaultTrainTransform(64, 64, network("yolo3_mobilenet0.25_custom"))
    background = gluon.RecordFileDetection(path).sample([5] * 20).transform(transform)
    assert not any(sample[1].asnumpy().any() for sample in background)
    assert_alike_under_the_same_draws(path, transform, monkeypatch, range(4))


@pytest.mark.parametrize("multi_stage", [False, True])
def test_faster_rcnns_targets_and_batches_are_gluoncvs(path, multi_stage):
    name = "faster_rcnn_fpn_resnet50_v1b_coco" if multi_stage else "faster_rcnn_resnet50_v1b_voc"
    net = gluoncv.model_zoo.get_model(name, pretrained_base=False)
    net.rpn.anchor_generator.initialize()
    # With room for every anchor, the generator has no need to draw.
    options = {"flip_p": 1, "multi_stage": multi_stage, "ashape": 64, "num_sample": 10**5}
    transform = rcnn.FasterRCNNDefaultTrainTransform(160, 220, net, **options)
    ours = gluon.RecordFileDetection(path).take(2).transform(transform)
    theirs = gluoncv.data.RecordFileDetection(path).take(2).transform(transform)
    assert fused_steps(ours)
    assert_alike(list(ours), list(theirs))
    assert any((one == 1).sum() for one in theirs[0][2])
    background = gluon.RecordFileDetection(path).transform(transform)[5]
    assert all(np.isfinite(as_numpy(one)).all() for one in background[3])
    assert not any(as_numpy(one).any() for one in background[4])
    collate = batchify.FasterRCNNTrainBatchify(net, 2)
    (batch,) = gluon.DataLoader(ours, 2, batchify_fn=collate, num_workers=0)
    assert_alike(tuple(batch), collate(list(theirs)))


def test_an_ssd_learns_from_its_targets(path, monkeypatch):
    options = {"features": ["relu8_fwd"], "num_filters": [16], "ratios": [[1, 2]] * 2}
    net = gluoncv.model_zoo.SSD(
        "mobilenet0.25", 64, sizes=[16, 32, 60], steps=[8, 16], classes=list("abc"), **options
    )
    net.initialize()
    with mx.autograd.train_mode():
        _, _, anchors = net(mx.nd.zeros((1, 3, 64, 64)))
    transform = ssd.SSDDefaultTrainTransform(64, 64, anchors)
    stack = batchify.Tuple([batchify.Stack()] * 3)
    train = gluon.RecordFileDetection(path).transform(transform)
    loader = gluon.DataLoader(train, 12, batchify_fn=stack, num_workers=1, seed=0)
    trainer = mx.gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01})
    losses = []
    for images, *targets in (batch for _ in range(10) for batch in loader):
        with mx.autograd.record():
            total, _, _ = gluoncv.loss.SSDMultiBoxLoss()(*net(images)[:2], *targets)
        mx.autograd.backward(total)
        trainer.step(1)
        losses.append(total[0].mean().asscalar())
    assert np.mean(losses[-3:]) < 0.8 * losses[0]
    assert_alike_under_the_same_draws(path, transform, monkeypatch, range(4))
