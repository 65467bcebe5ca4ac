"""Finding the random generators that the user's code holds, and seeding each kind of them."""

from __future__ import annotations

import gc
import logging
import os
import pickle
import random
import sys
import sysconfig
import threading
import types
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

_ATOMS = frozenset({str, bytes, int, float, bool, complex, type(None), np.int64, np.float64})
_CONTAINERS = frozenset({list, tuple, dict})
# These lead to the whole program, and make no sample.
_OPAQUE = types.ModuleType, types.FrameType, types.CodeType, logging.Logger, threading.Thread
# Their modules and classes keep no generator but the global ones, and are slow to search.
_LIBRARIES = frozenset(
    {"gluon_records", "numpy", "torch", "torchvision", "mxnet", "albumentations", "cv2", "PIL"}
    | {"scipy", "pandas"}
)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_MANY, _CHUNK, _DEEPEST_DATA = 64, 4096, 6


class HeldGenerators(NamedTuple):
    """Both lists are in an order that depends only on how the user's objects are put together."""

    generators: list[Any]
    albumentations: list[Any]  # its steps and pipelines


def global_generators() -> dict[str, Any]:
    """The generators behind each library's own functions, by the library's name."""
    functions: dict[str, Any] = {"random": random.random, "numpy": np.random.rand}
    found = {name: function.__self__ for name, function in functions.items()}
    if torch := sys.modules.get("torch"):
        found["torch"] = torch.default_generator
    return found


def bit_generator_of(state: np.random.RandomState) -> Any:
    return state._bit_generator  # NumPy has no public name for it


def state_of(generator: Any) -> object:
    """A hashable value that is equal for two generators that would draw the same numbers."""
    if isinstance(generator, random.Random):
        return random.Random.getstate(generator)
    if isinstance(generator, np.random.RandomState):
        return pickle.dumps(generator.get_state(legacy=False))
    if isinstance(generator, np.random.BitGenerator):
        return pickle.dumps(generator.state)
    return generator.get_state().numpy().tobytes()


def reseed(generator: Any, seed: int) -> None:
    """Seed it in place, so that all who hold it, or one of its methods, draw the new numbers."""
    if isinstance(generator, random.Random):
        random.Random.seed(generator, seed)
    elif isinstance(generator, np.random.RandomState):
        bits = bit_generator_of(generator)
        reseed(bits, seed)
        generator.set_state({**bits.state, "has_gauss": 0, "gauss": 0.0})
    elif isinstance(generator, np.random.BitGenerator):
        type(generator).__init__(generator, seed)  # assigning a state would not reach `spawn`
    else:
        generator.manual_seed(seed)


def find_generators(*roots: Any) -> HeldGenerators:
    """The generators that `roots` lead to, apart from the global ones.

    The search follows what objects hold, their classes, and the globals that functions name. The
    collector's list of all objects would not do: it lacks PyTorch's generators and whatever is
    frozen, and its order differs between processes.
    """
    torch, albumentations = sys.modules.get("torch"), sys.modules.get("albumentations")
    kinds = random.Random, np.random.RandomState, np.random.BitGenerator
    steps = (albumentations.BaseCompose, albumentations.BasicTransform) if albumentations else ()
    own = global_generators()
    search = _Search(roots, skipped=[*own.values(), bit_generator_of(own["numpy"])])
    held = HeldGenerators([], [])
    for value in search:
        kind = type(value)
        is_torchs = torch is not None and torch.Generator in kind.__mro__
        if is_torchs and value.device.type == "cpu":
            held.generators.append(value)
        elif issubclass(kind, kinds) and not issubclass(kind, random.SystemRandom):
            held.generators.append(value)
            if isinstance(value, np.random.RandomState):
                search.skip(bit_generator_of(value))
        elif issubclass(kind, steps) and hasattr(kind, "set_random_state"):
            held.albumentations.append(value)
    return held


class _Search:
    """Yields each object that the roots lead to once, depth first. It runs none of their code."""

    def __init__(self, roots: tuple[Any, ...], skipped: list[Any]) -> None:
        self._waiting = list(reversed(roots))
        self._seen = {id(value): value for value in skipped}  # held, so that no id is reused
        self._namespaces: dict[int, dict[str, Any]] = {}

    def skip(self, value: Any) -> None:
        self._seen[id(value)] = value

    def __iter__(self) -> Iterator[Any]:
        yield from self._walk()
        # Code may look a global up by a string. These come last, so that they renumber no others.
        for namespace in list(self._namespaces.values()):
            self._waiting += filter(_is_generator, list(namespace.values()))
        yield from self._walk()

    def _walk(self) -> Iterator[Any]:
        while self._waiting:
            value = self._waiting.pop()
            if type(value) not in _ATOMS and id(value) not in self._seen:
                self.skip(value)
                yield value
                self._waiting += _without_plain_data(self._parts(value))

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if issubclass(kind, types.ModuleType):  # that an object holds, as `self.config` may
            self._namespace_of(value)
        if issubclass(kind, _OPAQUE):
            return []
        if issubclass(kind, type):
            is_users = _may_keep_generators(vars(value).get("__module__"))
            return [*value.__bases__, *vars(value).values()] if is_users else []
        if kind is types.FunctionType:
            held = value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)
            return [*self._named_globals(value), *held]
        if kind is np.random.Generator:
            return [value.bit_generator]
        if kind is np.ndarray and value.dtype == object:
            return value.ravel().tolist()
        return gc.get_referents(value)

    def _namespace_of(self, module: types.ModuleType) -> dict[str, Any]:
        """Its globals, or none if it is a library."""
        namespace = object.__getattribute__(module, "__dict__")  # a lazy module stays unloaded
        if not _may_keep_generators(namespace.get("__name__")):
            return {}
        return self._namespaces.setdefault(id(namespace), namespace)

    def _named_globals(self, function: types.FunctionType) -> list[Any]:
        """The globals that it names, in its own module and in those that it uses or imports."""
        own = function.__globals__
        if not _may_keep_generators(own.get("__name__")):
            return []
        self._namespaces.setdefault(id(own), own)
        names = _names(function.__code__)
        package = own.get("__package__")
        imports = [*names, *(f"{package}.{name}" for name in names if package), package]
        found = [own[name] for name in names if name in own]
        found += [sys.modules[name] for name in imports if name in sys.modules]
        modules = set()
        for value in found:  # which grows, as for `project.settings.RNG`
            if issubclass(type(value), types.ModuleType) and id(value) not in modules:
                modules.add(id(value))
                namespace = self._namespace_of(value)
                found.extend(namespace[name] for name in names if name in namespace)
        return found


def _is_generator(value: Any) -> bool:
    kind = type(value)
    is_torchs = kind is getattr(sys.modules.get("torch"), "Generator", None)
    kinds = random.Random, np.random.Generator, np.random.RandomState
    return is_torchs or issubclass(kind, kinds)


@lru_cache(maxsize=4096)
def _names(code: types.CodeType) -> tuple[str, ...]:
    """The globals, attributes and modules that it names, or that a function within it does."""
    inner = [one for one in code.co_consts if isinstance(one, types.CodeType)]
    return (*code.co_names, *(name for one in inner for name in _names(one)))


def _may_keep_generators(module: object) -> bool:
    """Whether the module of that name is neither Python's own nor one of `_LIBRARIES`."""
    if not isinstance(module, str):
        return False
    package = module.partition(".")[0]
    if package in _LIBRARIES or package in sys.builtin_module_names:
        return False
    return package == "__main__" or not _is_standard(package)


@lru_cache(maxsize=1024)
def _is_standard(package: str) -> bool:
    path = str(getattr(sys.modules.get(package), "__file__", ""))
    return path.startswith(_STANDARD_LIBRARY) and "-packages" not in path


def _without_plain_data(values: list[Any]) -> list[Any]:
    """Leave out numbers, strings and containers of those, quickly, if there are many values."""
    if len(values) < _MANY:
        return values
    chunks = (values[start : start + _CHUNK] for start in range(0, len(values), _CHUNK))
    return [value for chunk in chunks for value in _unpacked(chunk)]


def _unpacked(values: list[Any]) -> list[Any]:
    """What is left to search once small lists, tuples and dicts have been opened, all at once."""
    for depth in range(_DEEPEST_DATA):
        kinds = set(map(type, values)) - _ATOMS
        if not kinds:
            return []
        values = list(compress(values, map(kinds.__contains__, map(type, values))))
        if not kinds <= _CONTAINERS or max(map(len, values)) >= _CHUNK:
            break
        if depth:  # all the samples may refer to one list
            values = list(dict(zip(map(id, values), values)).values())
        values = gc.get_referents(*values)
    return values
