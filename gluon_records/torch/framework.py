"""PyTorch as the core sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Callable

import numpy as np
import torch
from torch.utils.data import (
    DistributedSampler,
    RandomSampler,
    SequentialSampler,
    WeightedRandomSampler,
)

from ..base.frameworks import Framework
from ..base.rng import SavedGenerator
from ..base.types import Array
from .backend import render
from .device import Device
from .tv_tensors import with_tv_tensors

# PyTorch has had these types since 2.3.
_WIDER = {} if hasattr(torch, "uint16") else {np.dtype("u2"): "i4", np.dtype("u4"): "i8"}


def drawn_seed(generator: Any) -> int:
    """A loader's seed from a `torch.Generator`. Every reader of JSON keeps such a number whole."""
    return int(torch.randint(2**53, (), generator=generator, device=generator.device))


def _saved(generator: Any) -> SavedGenerator:
    def set_state(state: bytes) -> None:
        generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))

    is_global = generator is torch.default_generator
    return SavedGenerator(lambda: generator.get_state().numpy().tobytes(), set_state, is_global)


_NUMPY_TYPES = {
    *(torch.bool, torch.uint8, getattr(torch, "uint16", None)),
    *(torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.float32, torch.float64),
}


def _is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


class _Torch(Framework):
    name = "torch"
    follows_torchvision = True

    def wrap(self, array: Array) -> Any:
        if array.dtype in _WIDER or not array.flags.carray:
            array = np.require(array, _WIDER.get(array.dtype), ["C", "A", "W"])
        return torch.from_numpy(array)

    def wrap_objects(
        self, target: Mapping[str, Any], size: Sequence[int] | None, box_format: str = "XYXY"
    ) -> Any:
        wrapped = {
            key: self.wrap(value) if _is_numeric_array(value) else value
            for key, value in target.items()
        }
        return wrapped if size is None else with_tv_tensors(wrapped, size, box_format)

    def unwrap(self, value: Any) -> Array:
        return value.detach().cpu().numpy()

    def has_gradient(self, value: Any) -> bool:
        return value.requires_grad and torch.is_grad_enabled()

    def is_attached(self, value: Any) -> bool:
        return value.device.type != "cpu" or self.has_gradient(value)

    def is_plain(self, value: Any) -> bool:
        kind = type(value)
        stacks_plainly = kind is torch.Tensor or kind.__module__.startswith("torchvision.")
        is_dense = value.layout == torch.strided and not value.is_nested
        has_numpy_type = value.dtype in _NUMPY_TYPES
        return stacks_plainly and is_dense and has_numpy_type and not self.is_attached(value)

    def render(self, value: Any, planar: bool, plan: Any) -> Any:
        return render(value, planar, plan)

    def wrap_beside(self, array: Array, value: Any) -> Any:
        return self.wrap(array).to(value.device)

    def destination(self, device: Any, pin_device: int | None, decodes: bool) -> Device | None:
        wanted = device is not None or pin_device is not None or decodes
        return Device(device, pin_device is not None, decodes) if wanted else None

    def stock_collate(self) -> Callable[[Sequence[Any]], Any]:
        return torch.utils.data.default_collate

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would reach for the GPUs

    def draw_seed(self) -> int:
        return int(torch.randint(2**62, (), device="cpu"))

    def loader_seed(self) -> int:
        return drawn_seed(torch.default_generator)

    def sampler_generators(self, sampler: Any) -> dict[str, SavedGenerator]:
        found = {"torch": _saved(torch.default_generator)}
        for one in (sampler, getattr(sampler, "sampler", None)):
            generator = getattr(one, "generator", None)
            if isinstance(generator, torch.Generator):
                found["sampler"] = _saved(generator)
        return found

    def draws_at_once(self, sampler: Any) -> bool:
        iterate = getattr(type(sampler), "__iter__", None)  # a subclass may have its own
        if iterate is RandomSampler.__iter__:
            return sampler.generator is None  # it draws from a given one again as it goes on
        stock = DistributedSampler, SequentialSampler, WeightedRandomSampler
        return any(iterate is kind.__iter__ for kind in stock)

    def global_seeds(self, count: int) -> Array:
        # PyTorch seeds its own workers' generators, so torch.manual_seed repeats a run.
        return torch.randint(2**63 - 1, (count,), device="cpu").numpy().view(np.uint64)

    def use_one_thread(self) -> None:
        torch.set_num_threads(1)

    def __reduce__(self) -> str:
        return "_FRAMEWORK"


_FRAMEWORK = _Torch()
