"""Which thread makes which call to CUDA, and in what order. The tensors stay on the CPU."""

import os
import sys
import threading
import types

import pytest

from gluon_records import RecordError
from gluon_records import transforms as T

from ..engine.mosaics import with_boxes, write_samples
from ..loading.test_ragged import alone, padded, same
from ..support import (
    checked_labels,
    decode,
    eventually,
    numbered_image,
    pretend_cores,
    run_script,
    write_images,
)


@pytest.fixture
def ours():
    return pytest.importorskip("gluon_records.torch")


@pytest.fixture
def calls(ours, monkeypatch):
    """Two GPUs, of which each thread starts on the first. Logs (call, GPU, thread)."""
    torch, log, chosen = ours.torch, [], threading.local()
    pretend_cores(monkeypatch, 2)

    def note(call, gpu):
        log.append((call, gpu, threading.current_thread()))

    def pin_memory(tensor):
        if not hasattr(tensor, "pinned"):
            note("pin", getattr(chosen, "gpu", 0))
            tensor = tensor.clone()
            tensor.pinned = True
        return tensor

    def current_stream(device):
        return types.SimpleNamespace(synchronize=lambda: note("wait", device.index))

    def decode_jpeg(jpegs, mode, device):
        note("decode", device.index)
        return [torch.tensor(decode(one.numpy()).copy()).permute(2, 0, 1) for one in jpegs]

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: getattr(chosen, "gpu", 0))
    monkeypatch.setattr(torch.cuda, "set_device", lambda gpu: setattr(chosen, "gpu", gpu))
    monkeypatch.setattr(torch.cuda, "current_stream", current_stream)
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin_memory)
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, *arguments, **options: tensor)
    library = types.SimpleNamespace(decode_jpeg=decode_jpeg)
    monkeypatch.setitem(sys.modules, "torchcodec.decoders", library)
    return log


def test_the_stream_is_drained_before_each_decoding(ours, calls, rec):
    loader = ours.DataLoader(ours.ImageRecordDataset(rec, decode="device"), 50, device="cuda:1")
    assert checked_labels(loader) == [*range(100)]
    assert [call[:2] for call in calls] == [("wait", 1), ("decode", 1)] * 2


@pytest.mark.parametrize("device", [None, "cuda", "cuda:1"])
@pytest.mark.parametrize("pool", ["threads", "processes", "collate_fn"])
def test_memory_is_pinned_off_the_training_thread(ours, calls, rec, forking, pool, device):
    ours.torch.cuda.set_device(int(device != "cuda:1"))
    collate = ours.torch.utils.data.default_collate if pool == "collate_fn" else None
    options = {"thread_pool": pool == "threads", "collate_fn": collate, "device": device}
    dataset = ours.ImageRecordDataset(rec).transform_first(T.ToTensor())
    with ours.DataLoader(dataset, 8, pin_memory=True, **options) as loader:
        batches = [*loader, *loader]
    assert checked_labels(batches) == [*range(100)] * 2 and batches[1].indices[0] == 8
    assert all(part.pinned for batch in batches for part in batch)
    threads = {thread for _, _, thread in calls}  # processes start anew with each epoch
    assert len(threads) == (1 if pool == "threads" else 2)
    assert {call[:2] for call in calls} == {
        ("pin", 1)
    } and threading.current_thread() not in threads
    assert eventually(lambda: not any(thread.is_alive() for thread in threads))


@pytest.mark.parametrize("ragged", ["list", "pad"])
@pytest.mark.parametrize("threads", [True, False])
def test_ragged_batches_are_pinned_too(ours, calls, forking, tmp_path, ragged, threads):
    paths = [write_samples(tmp_path / f"{first}.rec", 10, first) for first in (0, 10)]
    first, second = (with_boxes(path, T.ToTensor(), ours.ImageRecordDataset) for path in paths)
    expected = alone(first) + alone(second)
    options = {"ragged": ragged, "thread_pool": threads, "pin_memory": True, "device": "cuda"}
    for dataset in (first, first + second):
        with ours.DataLoader(dataset, 7, True, seed=0, **options) as loader:
            for batch in loader:
                own = [expected[index] for index in batch.indices]
                if ragged == "list":
                    assert same(batch[0], own) and all(image.pinned for image in batch[0])
                else:
                    assert same(batch[0], padded(own, planar=True)) and batch[0].pinned
                    assert batch.sizes.tolist() == [[one.shape[2], one.shape[1]] for one in own]


def test_many_cores_pin_on_several_threads(ours, calls, rec, monkeypatch):
    pretend_cores(monkeypatch, 24)
    with ours.DataLoader(ours.ImageRecordDataset(rec), 4, pin_memory=True) as loader:
        batches = [*loader, *loader]
    assert checked_labels(batches) == [*range(100)] * 2
    assert all(part.pinned for batch in batches for part in batch)
    threads = {thread for _, _, thread in calls}
    assert len(threads) == 3 and threading.current_thread() not in threads
    assert eventually(lambda: not any(thread.is_alive() for thread in threads))


@pytest.mark.parametrize(("threads", "cores"), [(True, 2), (False, 2), (True, 16)])
def test_an_error_comes_through_the_pinning_thread_in_its_batch(
    ours, calls, tmp_path, monkeypatch, threads, cores
):
    pretend_cores(monkeypatch, cores)
    images = [numbered_image(n)[: 100 if n == 5 else None] for n in range(12)]
    dataset = ours.ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    batches = iter(ours.DataLoader(dataset, 4, pin_memory=True, thread_pool=threads))
    assert checked_labels([next(batches)]) == [0, 1, 2, 3]
    with pytest.raises(RecordError, match="record 5 "):
        next(batches)
    assert checked_labels(batches) == [8, 9, 10, 11]


@pytest.mark.parametrize("cores", [2, 9])
def test_a_dead_worker_is_reported_through_the_pinning_thread(
    ours, calls, rec, forking, monkeypatch, cores
):
    pretend_cores(monkeypatch, cores)
    dataset = ours.ImageRecordDataset(rec).transform_first(lambda image: os._exit(3))
    with pytest.raises(RuntimeError, match="exited with code 3"):
        list(ours.DataLoader(dataset, 4, pin_memory=True))


def test_a_pinning_thread_copies_on_one_core_and_leaves_the_loop_all(ours, rec, tmp_path):
    """In a fresh process, where PyTorch has not yet chosen any thread's number."""
    source = """
        import sys, torch
        from gluon_records.torch import DataLoader, ImageRecordDataset
        torch.cuda.device_count, torch.cuda.current_device = lambda: 1, lambda: 0
        torch.cuda.set_device, counts = lambda gpu: None, []
        torch.Tensor.pin_memory = lambda tensor: counts.append(torch.get_num_threads()) or tensor
        list(DataLoader(ImageRecordDataset(sys.argv[1]), 100, num_workers=1, pin_memory=True))
        print(counts[0], torch.get_num_threads())
    """
    out, _ = run_script(tmp_path, source, rec)
    assert out == f"1 {run_script(tmp_path, 'import torch; print(torch.get_num_threads())')[0]}"


class OwnBatch:
    def __init__(self, samples):
        self.images = sys.modules["torch"].stack([image for image, _ in samples])

    def pin_memory(self):
        self.images = self.images.pin_memory()
        return self


@pytest.mark.parametrize("workers", [0, 1])
def test_a_batch_of_the_users_class_pins_itself(ours, calls, rec, forking, workers):
    dataset = ours.ImageRecordDataset(rec).transform_first(T.ToTensor())
    loader = ours.DataLoader(dataset, 50, num_workers=workers, collate_fn=OwnBatch, pin_memory=True)
    assert [batch.images.pinned for batch in loader] == [True, True]
    assert {thread is threading.current_thread() for *_, thread in calls} == {not workers}


def test_a_resize_that_cuda_refuses_is_done_on_the_cpu(ours, calls, rec, monkeypatch):
    """Its antialiasing kernel has too little shared memory for a factor of about 100."""

    def interpolate(*arguments, **options):
        raise RuntimeError("Too much shared memory required")

    monkeypatch.setattr(ours.torch.nn.functional, "interpolate", interpolate)
    resize = T.Resize(16, antialias=True)
    dataset = ours.ImageRecordDataset(rec, decode="device").transform_first(resize)
    with pytest.warns(UserWarning, match="decoded on the CPU.*shared memory"):
        assert checked_labels(ours.DataLoader(dataset, 50, device="cuda")) == [*range(100)]


def test_pin_memory_device_names_the_gpu(ours, calls, rec):
    dataset = ours.ImageRecordDataset(rec)
    list(ours.DataLoader(dataset, 50, pin_memory=True, pin_memory_device="cuda:1"))
    assert {call[:2] for call in calls} == {("pin", 1)}
