"""Bringing batches to a PyTorch device."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, Callable

import torch

from ..base.messages import counted
from ..images.renderer import Undecoded
from .backend import execute, look_up
from .decoders import decode_jpegs, find_decoder


def _present(name: Any) -> Any:
    try:
        device = torch.device("cuda", name) if isinstance(name, int) else torch.device(name)
    except (RuntimeError, TypeError):
        raise ValueError(f"device must be one like 'cuda:0' or 'cpu', not {name!r}") from None
    backend = getattr(torch, device.type, None)
    if device.type != "cpu" and hasattr(backend, "device_count"):
        count = backend.device_count()  # type: ignore[union-attr]
        if (device.index or 0) >= count:
            raise RuntimeError(
                f"The GPU device='{device}' is not available: PyTorch {torch.__version__} finds "
                f"{counted(count, device.type.upper() + ' device')}. Check the driver, and that "
                "this build of PyTorch supports them; or leave out device."
            )
    return device


def _can_be_pinned(value: Any) -> bool:
    """As in PyTorch's loader, a batch of the user's own class may have a method for that."""
    if isinstance(value, torch.Tensor):
        return value.device.type == "cpu"
    return hasattr(value, "pin_memory")


def _pinned(gpu: int, value: Any) -> Any:
    if not _can_be_pinned(value):
        return value
    torch.cuda.set_device(gpu)  # or this thread would make every rank a context on GPU 0
    if torch.get_num_threads() > 1:
        # For this thread, as in PyTorch's loader. Or each copy would take all the decoders' cores.
        torch.set_num_threads(1)
    return value.pin_memory()


class Device:
    pin_for: int | None = None  # the GPU, if it is not the batches' own

    def __init__(self, device: Any, pin: bool, decodes: bool) -> None:
        self._device = None if device is None else _present(device)
        self._pin = pin and torch.cuda.device_count() > 0
        if pin and not self._pin:
            warnings.warn("pin_memory has no effect without a CUDA device", stacklevel=8)
        if decodes:
            if self._device is None or self._device.type not in ("cuda", "cpu"):
                raise ValueError(
                    f"decode='device' needs the DataLoader's device= to be 'cuda' or 'cpu', not "
                    f"{device!r}"
                )
            self._decoder = find_decoder()

    def pinner(self) -> Callable[[Any], Any] | None:
        if not self._pin:
            return None
        torch.get_num_threads()  # fixes this thread's number, before a pinning thread sets one
        gpu = self._device.index if self._device and self._device.type == "cuda" else None
        gpu = gpu if self.pin_for is None else self.pin_for
        return partial(_pinned, torch.cuda.current_device() if gpu is None else gpu)

    def move(self, value: Any) -> Any:
        """Pinning copies into PyTorch's own host memory, which it holds back until the transfer is
        done. A transfer from our memory has read all of it when it returns."""
        if self._pin and _can_be_pinned(value):
            value = value.pin_memory()  # no copy, if the pinning thread has had it
        if self._device is None or not isinstance(value, torch.Tensor):
            return value
        return value.to(self._device, non_blocking=self._pin and self._device.type == "cuda")

    def _levels(self, images: Undecoded) -> Any:
        """The JPEGs, decoded and rendered. None if one has another size than was planned for."""
        slots, jpegs = list(images.jpegs), list(images.jpegs.values())
        decoded = decode_jpegs(self._decoder, jpegs, images.lut.channels, self._device)
        if [[one.shape[2], one.shape[1]] for one in decoded] != images.sizes[slots].tolist():
            return None
        return torch.stack([execute(one, images.plan, slot) for one, slot in zip(decoded, slots)])

    def decode(self, images: Undecoded) -> Any:
        """Return the batch's images on the device, or None if the CPU has to make them."""
        done = {slot: self.move(torch.from_numpy(one)) for slot, one in images.finished.items()}
        if images.jpegs:
            try:
                levels = self._levels(images)
            except torch.cuda.OutOfMemoryError:
                raise
            except RuntimeError as error:  # of nvJPEG, or of a resize by too large a factor
                warnings.warn(
                    f"A batch is decoded on the CPU, as the device failed: {error}", stacklevel=6
                )
                return None
            if levels is None:
                return None
            values = look_up(levels, images.lut)
            if not done:
                return values
            done.update(zip(images.jpegs, values))
        return torch.stack([done[slot] for slot in range(len(done))])
