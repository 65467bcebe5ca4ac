"""Batches on a device. `make test-device` runs these with both decoders; a GPU's need one."""

import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import gluon_records
from gluon_records import RecordError
from gluon_records import transforms as T

from ..support import (
    by_pillow,
    checked_labels,
    encode,
    numbered_image,
    numbered_rec,
    picture,
    run_script,
    same_batches,
    write_images,
)

AUGMENT = T.Compose([T.RandomResizedCrop(24), T.RandomFlipLeftRight(), T.ToTensor()])


@pytest.fixture
def ours():
    return pytest.importorskip("gluon_records.torch")


@pytest.fixture(params=["cpu", "cuda"])
def device(request, ours):
    if request.param == "cuda" and not ours.torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture(params=["torchcodec.decoders", "torchvision.io"])
def calls(request, monkeypatch):
    """How many JPEGs each call of that library's real decode_jpeg got."""
    io = pytest.importorskip(request.param, exc_type=(ImportError, RuntimeError))
    if request.param == "torchvision.io":
        monkeypatch.setitem(sys.modules, "torchcodec.decoders", None)
    sizes, decode = [], io.decode_jpeg
    monkeypatch.setattr(io, "decode_jpeg", lambda x, **o: sizes.append(len(x)) or decode(x, **o))
    return sizes


def on_host(loader):
    return [[part.cpu() for part in batch] for batch in loader]


def test_the_numpy_loader_has_no_device(rec):
    dataset = gluon_records.ImageRecordDataset(rec)
    with pytest.raises(ValueError, match=r"gluon_records\.torch"):
        gluon_records.DataLoader(dataset, 8, device="cuda")
    with pytest.raises(ValueError, match=r"gluon_records\.torch"):
        gluon_records.ImageRecordDataset(rec, decode="device")


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@pytest.mark.parametrize("pin", [False, True])
def test_mxnet_copies_from_a_buffer_that_is_not_reused_meanwhile(mx, tmp_path, kind, pin):
    from gluon_records import gluon

    if kind == "gpu" and not mx.context.num_gpus():
        pytest.skip("needs a GPU")
    # The engine copies to cpu(1) as it does to a GPU: later, behind the work that is queued.
    context = mx.gpu(0) if kind == "gpu" else mx.cpu(1)
    dataset = gluon.ImageRecordDataset(numbered_rec(tmp_path / "a.rec", 200, size=64))
    loader, batches = (
        gluon.DataLoader(dataset.transform(T.ToTensor()), 8, device=context, pin_memory=pin),
        [],
    )
    for batch in loader:
        for place in (mx.cpu(), context):
            mx.nd.dot(*[mx.nd.ones((300, 300), place)] * 2)
        batches.append(batch)
    assert {part.context for batch in batches for part in batch} == {context}
    assert checked_labels(batches) == [*range(200)] and batches[1].indices[0] == 8


def test_a_gpu_that_mxnet_lacks(mx, rec):
    from gluon_records import gluon

    for absent in (mx.gpu(99), "gpu:99"):
        with pytest.raises(RuntimeError, match=r"gpu\(99\) is not available: MXNet finds"):
            gluon.DataLoader(gluon.ImageRecordDataset(rec), 8, device=absent)


def test_a_gpu_that_torch_lacks(ours, rec):
    dataset = ours.ImageRecordDataset(rec)
    with pytest.raises(RuntimeError, match=r"cuda:99' is not available: PyTorch .* finds"):
        ours.DataLoader(dataset, 8, device="cuda:99")
    with pytest.raises(ValueError, match="not 'gpu'"):
        ours.DataLoader(dataset, 8, device="gpu")
    with pytest.raises(ValueError, match="needs the DataLoader's device="):
        ours.DataLoader(ours.ImageRecordDataset(rec, decode="device"), 8)


def test_every_tensor_of_a_batch_moves_after_the_workers(ours, rec, forking):
    def collate(samples):
        assert samples[0][0].device.type == "cpu"
        return {"x": [samples[0][0]], "name": "kept"}

    dataset = ours.ImageRecordDataset(rec).transform_first(T.ToTensor())
    loader = ours.DataLoader(dataset, 50, collate_fn=collate, device="meta")
    assert [(batch["x"][0].device.type, batch["name"]) for batch in loader] == [
        ("meta", "kept")
    ] * 2


@pytest.mark.filterwarnings("ignore:pin_memory has no effect")
@pytest.mark.parametrize("pin", [False, True])
def test_torch_batches_arrive_whole(ours, tmp_path, device, pin):
    dataset = ours.ImageRecordDataset(numbered_rec(tmp_path / "a.rec", 200, size=64))
    batches = list(
        ours.DataLoader(dataset.transform(T.ToTensor()), 8, device=device, pin_memory=pin)
    )
    assert {part.device.type for batch in batches for part in batch} == {device}
    assert checked_labels(on_host(batches)) == [*range(200)]


def test_forked_workers_beside_a_parent_that_uses_the_device(device, rec, tmp_path):
    source = """
        import multiprocessing, sys, torch
        from gluon_records.torch import DataLoader, ImageRecordDataset
        multiprocessing.set_start_method("fork")
        torch.zeros(1, device=sys.argv[2])
        dataset = ImageRecordDataset(sys.argv[1]).transform_first(lambda image: image)
        print(sum(len(x) for x, _ in DataLoader(dataset, 8, num_workers=2, device=sys.argv[2])))
    """
    assert run_script(tmp_path, source, rec, device)[0] == "100\n"


@pytest.mark.filterwarnings("ignore:pin_memory has no effect")
@pytest.mark.parametrize("decode", ["exact", "device"])
def test_queued_work_still_reads_its_own_batch(ours, calls, device, tmp_path, decode):
    """The loop drops each batch while the device has yet to read it, and memory is used again."""
    dataset = ours.ImageRecordDataset(numbered_rec(tmp_path / "a.rec", 400, size=64), decode=decode)
    busy, copies = ours.torch.ones((4096 if device == "cuda" else 8,) * 2, device=device), []
    for batch in ours.DataLoader(dataset, 8, device=device, pin_memory=True):
        for _ in range(3):
            busy.matmul(busy)
        copies.append([part.clone() for part in batch])
    assert checked_labels(on_host(copies)) == [*range(400)]


def full_chroma(image, **options):
    """nvJPEG may repeat the colour samples that libjpeg interpolates, which steep colours show."""
    return by_pillow(image, "JPEG", quality=95, subsampling=0, **options)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    images = [picture(50 + n, 70 - n, n) for n in range(7)]
    others = [
        encode(images[4][..., 0]),
        encode(images[5], ".png"),
        by_pillow(Image.fromarray(images[6]).convert("CMYK"), "JPEG"),
    ]
    labels = [[2, 5, n, 0.1, 0.2, 0.9, 0.8] for n in range(7)]
    path = tmp_path_factory.mktemp("mixed") / "mixed.rec"
    return write_images(path, [encode(images[0]), *map(full_chroma, images[1:4]), *others], labels)


GEOMETRY = [
    [T.RandomFlipTopBottom(), T.RandomResizedCrop((30, 20)), T.RandomFlipLeftRight()],
    [T.Resize(28, keep_ratio=True, antialias=True), T.CenterCrop(24)],
    [T.RandomCrop(64, pad=4), T.RandomFlipLeftRight()],
    [T.CropAround(31, dict.fromkeys(range(7), (9, 40)))],
]
COLOURS = [[], [T.RandomColorJitter(0.3, 0.3, 0.3, 0.2), T.RandomLighting(0.1)]]
OUTPUTS = [[], [T.ToTensor(dtype="uint8"), T.Cast("float16")], [T.ToTensor("HWC", "uint8")]]


@settings(max_examples=50)
@given(*map(st.sampled_from, [GEOMETRY, COLOURS, OUTPUTS, [0, 1]]), st.integers(0, 99))
def test_the_device_applies_the_same_plan(
    ours, calls, device, executor, mixed, geometry, colours, output, flag, seed
):
    steps, batches = T.Compose(geometry + colours + output), []
    calls.clear()
    for decode in ("device", "exact"):
        dataset = ours.ImageRecordDataset(mixed, flag, label="boxes", decode=decode)
        loader = ours.DataLoader(dataset.transform(steps), 7, True, seed=seed, device=device)
        batches += on_host(loader)
    (images, boxes), (expected, expected_boxes) = batches
    assert calls == [5] and boxes.equal(expected_boxes)
    assert (images.shape, images.dtype) == (expected.shape, expected.dtype)
    errors = (images.float() - expected.float()).abs()
    # A GPU's decoder upsamples colour otherwise, and jitter multiplies a level's difference.
    assert errors.mean() < 2 if device == "cuda" else errors.max() <= (6 if colours else 1)


@pytest.mark.parametrize("bad", ["cut", "tables"])
def test_damage_is_named_or_skipped_on_the_device(ours, calls, device, tmp_path, bad):
    images = [numbered_image(n) for n in range(8)]
    damaged = {"cut": images[5][:-40], "tables": images[5].replace(b"\xff\xdb", b"\xff\xe5")}
    rec = write_images(tmp_path / "a.rec", [*images[:5], damaged[bad], *images[6:]])
    dataset = ours.ImageRecordDataset(rec, decode="device")
    with pytest.raises(RecordError, match=r"a\.rec: record 5 "):
        list(ours.DataLoader(dataset, 4, device=device))
    labels = checked_labels(on_host(ours.DataLoader(dataset, 4, device=device, on_error="skip")))
    assert len(labels) == 8 and 5 not in labels and calls[0] == 4


def test_what_cannot_run_on_the_device_says_so_and_runs_in_the_pool(ours, calls, rec):
    steps = T.Compose([T.Rotate(30), AUGMENT])
    dataset = ours.ImageRecordDataset(rec, decode="device").transform(steps)
    exact = ours.DataLoader(ours.ImageRecordDataset(rec).transform(steps), 8, seed=0)
    with pytest.warns(UserWarning, match="decodes on the CPU"):
        assert same_batches(ours.DataLoader(dataset, 8, seed=0, device="cpu"), exact) and not calls


def test_worker_processes_leave_decoding_to_the_consumer(ours, calls, rec, start_method):
    dataset = ours.ImageRecordDataset(rec, decode="device")
    loader = ours.DataLoader(dataset, 60, num_workers=2, thread_pool=False, device="cpu")
    assert checked_labels(loader) == [*range(100)] and calls == [60, 40]
    assert np.array_equal(dataset[3][0], ours.ImageRecordDataset(rec)[3][0]) and len(calls) == 2


@pytest.mark.parametrize("exif", [False, True])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_devices_decoder_turns_no_image_by_itself(
    ours, calls, device, tmp_path, orientation, exif
):
    tags = Image.Exif()
    tags[274] = orientation
    rec = write_images(tmp_path / "a.rec", [full_chroma(picture(48, 48), exif=tags)])
    dataset = ours.ImageRecordDataset(rec, exif=exif, decode="device")
    ((images, _),) = on_host(ours.DataLoader(dataset, 1, device=device))
    assert np.abs(images[0].float().numpy() - np.asarray(dataset[0][0])).mean() < 2
    assert calls == [1] * (orientation == 1 or not exif)


def test_decoding_on_a_device_without_a_decoder(ours, rec, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchcodec.decoders", None)
    monkeypatch.setitem(sys.modules, "torchvision.io", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install torchcodec.*install torchvision"):
        ours.DataLoader(ours.ImageRecordDataset(rec, decode="device"), 8, device="cpu")


def test_torchvisions_geometry_cannot_leave_a_mask_behind(ours, rec):
    v2 = pytest.importorskip("torchvision.transforms.v2", exc_type=(ImportError, RuntimeError))

    pairs = ours.PairedRecordDataset(rec, rec)  # whose masks are the images again
    hidden = v2.RandomApply([v2.RandomPerspective(p=1, interpolation=0)], p=1)
    image, mask = pairs.transform(T.Compose([v2.Compose([hidden])]))[0]
    assert (np.asarray(mask) != np.asarray(pairs[0][1])).mean() > 0.2
    assert (np.asarray(image).transpose(2, 0, 1) != np.asarray(mask)).mean() < 0.02
    with pytest.raises(TypeError, match="Mask are not supported"):
        pairs.transform(T.Compose([v2.AutoAugment()]))[0]
    assert pairs.transform(T.Compose([T.ToTensor(), v2.ColorJitter(0.2)]))[0][0].shape == (
        3,
        32,
        32,
    )
