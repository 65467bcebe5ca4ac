"""Every public class, function, method and property says what it does and names its arguments."""

import inspect
import re

import pytest

from gluon_records import DataLoader, ImageRecordDataset

from .compatibility.signatures import MODULES


def arguments_of(value):
    """With those that a constructor passes on to its base's."""
    parameters = inspect.signature(value).parameters.values()
    named = [
        one.name for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
    if value.__name__ == "ImageRecordIter":
        from gluon_records.gluon.record_iter import Options

        return Options._fields
    if inspect.isclass(value) and issubclass(value, DataLoader) and value is not DataLoader:
        named += arguments_of(DataLoader)
    return [name for name in named if name != "self" and not name.startswith("_")]


def members_of(kind):
    """The public ones that our code defines, with the docstring that a tooltip shows."""
    owners = [one for one in kind.__mro__ if one.__module__.startswith("gluon_records")]
    for name in sorted({name for owner in owners for name in vars(owner)}):
        member = inspect.getattr_static(kind, name)
        if not name.startswith("_") or name in ("__call__", "__getitems__"):
            if inspect.isfunction(member):
                yield name, inspect.getdoc(getattr(kind, name)), arguments_of(member)
            elif hasattr(member, "__get__"):
                yield name, inspect.getdoc(member), []


def faults_of(name, text, arguments):
    if not text:
        return [f"{name} has no docstring"]
    # In backticks, or at the start of an entry, which several may share.
    named = re.findall(r"`(\w+)[`=(]", text)
    for entry in re.findall(r"^\s*(\w+(?:, \w+)*):\s", text, re.MULTILINE):
        named += entry.split(", ")
    return [f"{name} does not name {one}" for one in arguments if one not in named]


def faults_in(value, constructed=True):
    faults = faults_of(value.__name__, value.__doc__, arguments_of(value) if constructed else [])
    for name, *member in members_of(value) if inspect.isclass(value) else ():
        faults += faults_of(f"{value.__name__}.{name}", *member)
    return faults


@pytest.mark.parametrize("name", [*MODULES, "gluon_records.samplers"])
def test_the_public_names(name):
    module = pytest.importorskip(name, exc_type=ImportError)
    public = list(filter(callable, map(vars(module).get, module.__all__)))
    assert public and [fault for value in public for fault in faults_in(value)] == []


def test_the_classes_that_methods_return(rec):
    view = ImageRecordDataset(rec).take(1)
    loader = DataLoader(view, 1, num_workers=0)
    returned = view, iter(loader), next(iter(loader))
    assert [fault for one in returned for fault in faults_in(type(one), False)] == []
    assert faults_in(type(loader.stats())) == []


def test_a_word_in_a_sentence_does_not_count_as_naming_an_argument():
    def resize(image, size, *, mode=None):
        """Resize an `image` to a size.

        Args:
            mode: The filter.
        """

    assert faults_in(resize) == ["resize does not name size"]
