import os
import re
import subprocess
import sys

import numpy as np
import pytest

from gluon_records import RecordError, native
from gluon_records import transforms as T

from ..datasets.test_layouts import face_file
from ..support import ROOT, checked_labels, numbered_image, same_batches, write_images

torch = pytest.importorskip("torch")
ours = pytest.importorskip("gluon_records.torch")
stock = torch.utils.data
AUGMENT = T.Compose([T.RandomResizedCrop(64, (0.6, 1)), T.RandomCrop(90), T.ToTensor()])


@pytest.mark.parametrize("pool", [{"num_workers": 0}, {}, {"thread_pool": False}], ids=str)
def test_batches_are_tensors_that_stay_right(rec, pool):
    steps = T.Compose([T.Resize(96), T.ToTensor()])
    dataset = ours.ImageRecordDataset(rec, label="class").transform_first(steps)
    loader = ours.DataLoader(dataset, 8, shuffle=True, drop_last=True, **pool)
    slices = [(data[1:3], label[1:3]) for _ in range(2) for data, label in loader]
    assert len(checked_labels(slices)) == 48
    assert (slices[0][0].dtype, slices[0][1].dtype) == (torch.float32, torch.int64)


@pytest.fixture
def rendered(monkeypatch):
    """The arrays that the extension has been given to fill."""
    arrays, submit = [], native.core.submit
    monkeypatch.setattr(native.core, "submit", lambda *a: arrays.append(a[1][3][0]) or submit(*a))
    return arrays


def test_a_tensor_is_the_decoded_memory_itself(rec, rendered):
    ((data, _),) = ours.DataLoader(ours.ImageRecordDataset(rec), 100, num_workers=0)
    assert data.data_ptr() == rendered[0].ctypes.data


def test_the_stock_loader_decodes_whole_batches(rec, rendered):
    dataset = ours.ImageRecordDataset(rec).transform_first(T.ToTensor())
    assert isinstance(dataset, stock.Dataset)
    assert checked_labels(stock.DataLoader(stock.Subset(dataset, range(90)), 64)) == [*range(90)]
    assert list(map(len, rendered)) == [64, 26]


def test_the_stock_loaders_workers_follow_torchs_seed(rec, start_method):
    dataset = ours.ImageRecordDataset(rec).sample([0] * 16).transform_first(AUGMENT)
    epochs = []
    for seed in (0, 0, 1)[: 3 if start_method == "fork" else 1]:
        torch.manual_seed(seed)
        epochs.append(list(stock.DataLoader(dataset, 4, num_workers=2)))
    assert len({image.numpy().tobytes() for data, _ in epochs[0] for image in data}) == 16
    assert len(epochs) == 1 or (same_batches(*epochs[:2]) and not same_batches(*epochs[1:]))


def test_the_stock_loader_reports_a_bad_record(tmp_path):
    path = write_images(tmp_path / "a.rec", [numbered_image(0), numbered_image(1)[:-30]])
    with pytest.raises(RecordError, match="record 1"):
        list(stock.DataLoader(ours.ImageRecordDataset(path), 2, num_workers=1))


def shaken(image):
    assert isinstance(image, torch.Tensor) and image.shape == (3, 32, 32)
    return image + torch.rand(1) * (torch.ones(300, 300) @ torch.ones(300, 300)).mean()


def test_torch_code_is_a_step_and_follows_our_seed(rec, forking):
    steps = T.Compose([T.ToTensor(), shaken, T.CenterCrop(8)])
    dataset = ours.ImageRecordDataset(rec).sample([0] * 12).transform_first(steps)
    runs = [list(ours.DataLoader(dataset, 3, seed=0, num_workers=n)) for n in (0, 1, 3)]
    assert same_batches(runs[0], runs[1]) and same_batches(runs[0], runs[2])
    assert len({image.numpy().tobytes() for data, _ in runs[2] for image in data}) == 12
    threads = dataset.take(1).transform(lambda *sample: (torch.get_num_threads(),))
    assert next(iter(ours.DataLoader(threads, 1)))[0].tolist() == [1]


def test_torchs_samplers_and_collation(rec):
    dataset = ours.ImageRecordDataset(rec)
    weighted = stock.WeightedRandomSampler(np.float64(dataset.labels >= 90), 40)
    labels = checked_labels(ours.DataLoader(dataset, 16, sampler=weighted))
    assert len(labels) == 40 and min(labels) >= 90
    batches = stock.BatchSampler(stock.SubsetRandomSampler(torch.arange(30)), 8, drop_last=False)
    tensors = dataset.transform_first(T.ToTensor("HWC", "uint8"))
    loader = ours.DataLoader(tensors, batch_sampler=batches, collate_fn=stock.default_collate)
    assert sorted(checked_labels(loader)) == list(range(30))
    with pytest.raises(ValueError, match="give only one"):
        ours.DataLoader(dataset, 4, last_batch="pad", drop_last=True)


def train(*launcher, arguments=()):
    command = [sys.executable, *launcher, ROOT / "tools" / "train_torch.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=LOOPBACK)
    assert done.returncode == 0, done.stderr
    return done.stdout


LOOPBACK = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
TORCHRUN = (
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
)


def test_the_script_trains_on_the_users_face_file(tmp_path):
    assert "22 images at" in train(arguments=[face_file(tmp_path / "a.rec"), "--epochs=2"])


def test_two_processes_learn_under_torchrun():
    out = train(*TORCHRUN, arguments=["--epochs=3", "--batch-size=16"])
    assert float(re.findall(r"accuracy ([\d.]+)%", out)[-1]) > 80
    assert f"{3 * 864 // 2:,} images at" in out
