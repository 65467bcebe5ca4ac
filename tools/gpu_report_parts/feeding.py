"""Each way to bring batches to the device, timed by itself and while a ResNet-50 trains on them.

A way imports its library only when it runs, so that it can do without the others'.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from .pace import endless, pace_of
from .part import Settings
from .resnet import resnet50

_SIZE = 224


def _chosen(settings: Settings) -> Any:
    """The device, which becomes the current one. A GPU has its index."""
    device = torch.device(settings.device)
    if device.type == "cuda":
        device = torch.device("cuda", device.index or 0)
        torch.cuda.set_device(device)
    return device


def _wait_for(device: Any) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def _trained_on(batches: Iterator[Any], device: Any) -> Iterator[Any]:
    """Pass each batch on, once a step on it has been queued."""
    model = resnet50().to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    for images, labels in batches:
        assert images.device == device and images.shape[1:] == (3, _SIZE, _SIZE)
        # No gradient scaler: it would wait for the GPU at each step, and the loss does not matter.
        with torch.autocast(device.type, enabled=device.type == "cuda"):
            scores = model(images.contiguous(memory_format=torch.channels_last))
            loss = torch.nn.functional.cross_entropy(scores, labels.flatten().long())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield images, labels


def _cells(batches: Iterator[Any], device: Any, seconds: float) -> str:
    rate, busy = pace_of(batches, seconds, partial(_wait_for, device))
    return f"{rate:,.1f} | {busy:.1f}"


def _row(name: str, batches: Iterator[Any], device: Any, seconds: float) -> str:
    alone = _cells(batches, device, seconds)
    return f"| {name} | {alone} | {_cells(_trained_on(batches, device), device, seconds)} |"


def model_alone(settings: Settings) -> Iterator[str]:
    device, count = _chosen(settings), settings.batch_size
    images = torch.randn(count, 3, _SIZE, _SIZE, device=device)
    batches = itertools.repeat((images, torch.randint(1000, (count,), device=device)))
    training = _cells(_trained_on(batches, device), device, settings.seconds)
    yield f"| None: one batch that stays on the device | | | {training} |"


def _by_us(name: str, settings: Settings, *, decode: str, pin: bool) -> Iterator[str]:
    from gluon_records.torch import DataLoader, ImageRecordDataset

    from .data import for_training

    # Or the CPU's speed would pass for the device's.
    warnings.filterwarnings("error", ".*decode[ds] on the CPU")
    device = _chosen(settings)
    dataset = for_training(ImageRecordDataset(settings.rec, decode=decode))
    with DataLoader(dataset, settings.batch_size, True, device=device, pin_memory=pin) as loader:
        yield _row(name, endless(loader), device, settings.seconds)


def from_cpu(settings: Settings) -> Iterator[str]:
    return _by_us("gluon_records", settings, decode="exact", pin=False)


def pinned(settings: Settings) -> Iterator[str]:
    return _by_us("gluon_records, `pin_memory=True`", settings, decode="exact", pin=True)


def decoded_on_device(settings: Settings) -> Iterator[str]:
    return _by_us('gluon_records, `decode="device"`', settings, decode="device", pin=True)


def by_dali(settings: Settings) -> Iterator[str]:
    from .dali import batches_of

    device = _chosen(settings)
    name = "DALI, decoding on the device"
    yield _row(name, batches_of(settings, device, _SIZE), device, settings.seconds)
