"""Lets `pickle` find old names, without importing a framework before the program does."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Names = Mapping[str, Mapping[str, str]]  # by old module and old name, today's module

_PACKAGE = __name__.partition(".")[0]


def _imported(module: str) -> ModuleType:
    return importlib.import_module(f"{_PACKAGE}.{module}")


def _lead_on(module: ModuleType, places: Mapping[str, str]) -> None:
    """Make the module look these names up elsewhere. A place is "module" or "module:new name"."""

    def find(name: str) -> Any:
        if name not in places:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        home, _, new_name = places[name].partition(":")
        return getattr(_imported(home), new_name or name)

    vars(module)["__getattr__"] = find


def add_names(names: Names) -> None:
    """Give modules that still exist the names that they once had."""
    for module, places in names.items():
        _lead_on(_imported(module), places)


class _GoneModuleLoader:
    def __init__(self, places: Mapping[str, str]) -> None:
        self._places = places

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _lead_on(module, self._places)


class _FollowedLoader:
    """Loads a module as its own loader does, and then imports its migrations."""

    def __init__(self, loader: Any, migrations: str) -> None:
        self._loader, self._migrations = loader, migrations

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _imported(self._migrations)


class _Finder:
    def __init__(self, gone: Names, after_import: Mapping[str, str]) -> None:
        self._gone = {f"{_PACKAGE}.{name}": one for name, one in gone.items()}
        self._after_import = {f"{_PACKAGE}.{name}": one for name, one in after_import.items()}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self._gone:
            loader: Any = _GoneModuleLoader(self._gone[name])
            return ModuleSpec(name, loader, is_package=True)  # since some had modules inside
        if name not in self._after_import:
            return None
        for finder in sys.meta_path:
            is_usable = not isinstance(finder, _Finder) and hasattr(finder, "find_spec")
            spec: Any = finder.find_spec(name, path, target) if is_usable else None
            if spec is not None:
                spec.loader = _FollowedLoader(spec.loader, self._after_import[name])
                return spec
        return None


def install_finder(gone: Names, after_import: Mapping[str, str]) -> None:
    """Make the `gone` modules importable, and have each of `after_import` bring its migrations."""
    sys.meta_path.insert(0, _Finder(gone, after_import))
