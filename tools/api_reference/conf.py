"""Sphinx's settings for the API reference, which `make docs` writes to build/api."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Iterator
from typing import Any

import gluon_records

project = "gluon_records"
release = gluon_records.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
default_role = "code"
smartquotes = False  # the quoted words are Python's strings
add_module_names = False
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"
# The adapters compute their docstrings, so they are imported. PyTorch is too large for that job.
autodoc_mock_imports = ["torch"]
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
autodoc_default_options = {"members": True, "inherited-members": "object, tuple, list"}

PUBLIC_MODULES = ["gluon_records", "gluon_records.gluon", "gluon_records.torch"]


def our_members(kind: type) -> set[str]:
    """The public methods and properties that this package defines, not a framework."""
    owners = [one for one in kind.__mro__ if one.__module__.startswith(project)]
    return {
        name
        for owner in owners
        for name, member in vars(owner).items()
        if not name.startswith("_") and hasattr(member, "__get__")
    }


def public_names(module_name: str) -> Iterator[str]:
    module = importlib.import_module(module_name)
    for name in module.__all__:
        value = getattr(module, name)
        yield f"{module_name}.{name}"
        if inspect.ismodule(value):
            yield from public_names(value.__name__)
        elif inspect.isclass(value):
            yield from (f"{module_name}.{name}.{member}" for member in our_members(value))


def check_completeness(_app: Any, environment: Any) -> None:
    names = {name for module in PUBLIC_MODULES for name in public_names(module)}
    if missing := sorted(names - set(environment.domains["py"].objects)):
        raise LookupError(f"The API reference lacks {', '.join(missing)}")


def own_signature(_app: Any, what: str, name: str, value: Any, *_: Any) -> Any:
    """A class with a mocked base would show the mock's arguments."""
    if what != "class" or not name.startswith("gluon_records.torch."):
        return None
    parameters = list(inspect.signature(value.__init__).parameters.values())[1:]
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters])), None


def setup(app: Any) -> None:
    app.connect("autodoc-process-signature", own_signature)
    app.connect("env-check-consistency", check_completeness)
