"""What the core needs from an array library, so that only the adapters import one."""

from __future__ import annotations

import copy
import importlib
import sys
import warnings
from collections import OrderedDict, UserList, deque
from collections.abc import Mapping, MutableMapping, MutableSequence, Sequence
from functools import lru_cache
from typing import Any, Callable, Protocol

import numpy as np

from . import rng
from .types import Array, Views


class Destination(Protocol):
    """Where a loader's batches go. Only the consuming thread uses it, never a worker."""

    def pinner(self) -> Callable[[Any], Any] | None:
        """Makes a function for another thread, which pins an array ahead of `move`."""

    def move(self, value: Any) -> Any:
        """Move an array there, after which its source may be dropped. Other values are kept."""

    def decode(self, images: Any) -> Any:
        """Finish `Undecoded` images there, or return None if one of them cannot be decoded."""


class Undelivered:
    """A part of a batch that decides by itself what it becomes for the framework."""

    def delivered(self, framework: Framework) -> Any:
        raise NotImplementedError


class Framework:
    """The behaviour for NumPy. An adapter derives from it, and names its instance `_FRAMEWORK`."""

    name = "numpy"
    follows_torchvision = False  # whether the user's code gets images as torchvision gives them

    def wrap(self, array: Array) -> Any:
        """Make the framework's array. It may share `array`'s memory, which the caller gives up."""
        return array

    def wrap_objects(
        self, target: Mapping[str, Any], size: Sequence[int] | None, box_format: str = "XYXY"
    ) -> Any:
        """Return one image's dict of objects. Given its `size`, their places may get special types.

        They stay NumPy's in Gluon too, since an image may have none, and MXNet has no empty arrays.
        """
        return target

    def unwrap(self, value: Any) -> Array:
        return value

    def borrow(self, value: Any) -> Array:
        """Like `unwrap`, but read-only, to save a copy. Only for arrays that are not attached."""
        return self.unwrap(value)

    def has_gradient(self, value: Any) -> bool:
        """Whether what is computed from its array now would be differentiated."""
        return False

    def is_attached(self, value: Any) -> bool:
        """Whether `unwrap` would lose its array's gradient or device."""
        return False

    def is_plain(self, value: Any) -> bool:
        """Whether its array is one that NumPy can hold, and that has nothing more to it."""
        return False

    def render(self, value: Any, planar: bool, plan: Any) -> Any:
        """Execute a `RenderPlan` with the framework's own operations, or return None."""

    def wrap_beside(self, array: Array, value: Any) -> Any:
        """As `wrap`, on the device of `value`."""
        return self.wrap(array)

    def reclaim(self) -> None:
        """Let go of the wrapped arrays that the framework has finished with."""

    def destination(self, device: Any, pin_device: int | None, decodes: bool) -> Destination | None:
        """What moves and pins a loader's batches, if they need it. A missing device raises."""
        if device not in (None, "cpu") or decodes:
            raise ValueError(
                "NumPy batches are made and stay on the CPU. For device= and decode='device', take "
                "the DataLoader from gluon_records.torch, or for device= from gluon_records.gluon."
            )
        if pin_device is not None:
            warnings.warn("pin_memory has no effect on NumPy batches", stacklevel=4)
        return None

    def stock_collate(self) -> Callable[[Sequence[Any]], Any] | None:
        """PyTorch's own collation, which ours follows there."""
        return None

    def seed(self, seed: int) -> None:
        """Seed the framework's own generator."""

    def draw_seed(self) -> int:
        """A number from the framework's own generator."""
        return 0

    def loader_seed(self) -> int:
        """Draw a new loader's seed from the generator that the stock loader shuffles with."""
        return int(np.random.randint(2**31))

    def sampler_generators(self, sampler: Any) -> dict[str, rng.SavedGenerator]:
        """The framework's generators that a sampler of the user's may draw from, by name."""
        return {}

    def draws_at_once(self, sampler: Any) -> bool:
        """Whether it is a stock sampler, whose first position settles all its epoch."""
        return False

    def global_seeds(self, count: int) -> Array:
        """The seeds of samples that no loader of ours asked for."""
        return rng.global_seeds(count)

    def use_one_thread(self) -> None:
        """Called in a worker process."""

    def worker_setup(self) -> Callable[[], Any] | None:
        """A picklable function that gives a worker the calling thread's settings."""
        return None


NUMPY = Framework()

# An adapter is imported only once an array of its framework turns up.
_ADAPTERS = {"mxnet": "gluon_records.gluon", "torch": "gluon_records.torch"}


@lru_cache(maxsize=256)
def _framework_for(kind: type) -> Framework:
    for base in kind.__mro__ if hasattr(kind, "__array_priority__") else ():
        if adapter := _ADAPTERS.get(base.__module__.partition(".")[0]):
            return importlib.import_module(adapter)._FRAMEWORK
    return NUMPY


def framework_of(value: Any) -> Framework:
    """The framework that `value` is an array of, or NumPy for everything else."""
    kind: type = type(value)
    return _framework_for(kind)


def loaded_frameworks() -> list[Framework]:
    """The frameworks that are imported, whose random generators the user's code may use."""
    adapters = [adapter for name, adapter in _ADAPTERS.items() if sys.modules.get(name)]
    return [importlib.import_module(adapter)._FRAMEWORK for adapter in adapters]


def rebuilt(container: Any, items: Any) -> Any:
    """A mapping or a sequence like `container` that holds `items`, which are a dict or a list.

    A copy keeps any attributes. A type that cannot be filled gives way to `items` themselves.
    """
    try:
        if not isinstance(container, (MutableMapping, MutableSequence)):
            return type(container)(items)
        clone = copy.copy(container)
        for key, item in items.items() if isinstance(items, dict) else enumerate(items):
            clone[key] = item
        return clone
    except TypeError:
        return items


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    """Apply `change` to all that lists, tuples and mappings hold."""
    if type(value) in (list, tuple, Views):
        return type(value)([map_leaves(change, item) for item in value])
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map_leaves(change, item) for item in value)
    if type(value) in (dict, OrderedDict):
        return type(value)((key, map_leaves(change, item)) for key, item in value.items())
    if isinstance(value, Mapping):
        return rebuilt(value, {key: map_leaves(change, item) for key, item in value.items()})
    if isinstance(value, (list, UserList, deque)):
        return rebuilt(value, [map_leaves(change, item) for item in value])
    return change(value)
