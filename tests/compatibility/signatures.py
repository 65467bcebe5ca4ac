"""Describing the public names and their arguments, and finding what breaks a description."""

import importlib
import inspect

from . import DATA

RECORDED = DATA / "signatures.json"
MODULES = [
    "gluon_records",
    "gluon_records.gluon",
    "gluon_records.recordio",
    "gluon_records.torch",
    "gluon_records.transforms",
]
# A default may change only if a call without that argument behaves as before, which the pinned
# batches must show. List the new one here, for all modules: {"DataLoader(prefetch)": "0"}.
# Without `exif`, Gluon's dataset turns what MXNet's does, and the others turn nothing, as before.
# Without `label`, labels are as stored, and steps that would leave stored boxes behind are refused.
# Without `flag`, images are RGB, and 16-bit ones that would all be nearly black are refused.
NEW_DEFAULTS = dict.fromkeys(
    [
        *("ImageRecordDataset(exif)", "ImageRecordDataset(label)", "ImageRecordDataset(flag)"),
        "PairedRecordDataset(flag)",
    ],
    "None",
)
# Keyword-only arguments that may now be given by position too. That changes no call.
NEW_POSITIONS = {"DataLoader(collate_fn)": 6, "DataLoader(drop_last)": 8}

_PROTOCOLS = {"__enter__", "__exit__", "__getitem__", "__getitems__", "__iter__", "__len__"}
_DATASETS = ["RecordFileDataset", "ImageRecordDataset", "PairedRecordDataset"]
_BASES = {
    "gluon_records": ["builtins:Exception", "gluon_records:RecordFileDataset"],
    "gluon_records.gluon": [
        *(f"gluon_records:{name}" for name in [*_DATASETS, "DataLoader"]),
        "gluon_records.gluon:RecordFileDataset",
        "mxnet.gluon.data:Dataset",
        "mxnet.gluon.data:DataLoader",
        "mxnet.io:DataIter",
    ],
    "gluon_records.recordio": ["builtins:tuple", "gluon_records.recordio:MXRecordIO"],
    "gluon_records.torch": [
        *(f"gluon_records:{name}" for name in [*_DATASETS, "DataLoader"]),
        "gluon_records.torch:RecordFileDataset",
        "torch.utils.data:Dataset",
    ],
    "gluon_records.transforms": [],
}
# Their *args and **kwargs may become named arguments. Tests pin those by calling them.
_FORWARDING = {"gluon_records.torch.DataLoader", "gluon_records.gluon.ImageRecordIter"}
_ALWAYS_REQUIRED = {"DataLoader": {"dataset"}}


def _resolve(name):
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute)


def arguments(function, variadic=True, skip=0):
    """By name, as "kind" or "kind = default". The kind of a positional one has its position."""
    found = {}
    for position, one in enumerate([*inspect.signature(function).parameters.values()][skip:]):
        stars = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind)
        if stars and variadic:
            found[stars] = "variadic = ()"
        elif not stars:
            kind = one.kind.description + f" {position}" * (one.kind != one.KEYWORD_ONLY)
            found[one.name] = kind + f" = {one.default!r}" * (one.default is not one.empty)
    return found


def _members(kind, inherited):
    """With `inherited`, also those that another library's base class gives."""
    owners = [one for one in kind.__mro__ if inherited or one.__module__.startswith(MODULES[0])]
    for name in sorted({name for owner in owners for name in vars(owner)}):
        member = inspect.getattr_static(kind, name)
        if name in _PROTOCOLS:
            yield name, {}
        elif name.startswith("_") and name != "__call__":
            continue
        elif inspect.isfunction(member):
            yield name, {"arguments": arguments(member, skip=1)}
        else:
            settable = isinstance(member, property) and member.fset
            yield name, {"is": ["an attribute", *["settable"] * bool(settable)]}


def describe(module_name, inherited=False):
    module, found = importlib.import_module(module_name), {}
    for name in module.__all__:
        value = getattr(module, name)
        found[name] = {}
        if callable(value):
            variadic = f"{module_name}.{name}" not in _FORWARDING
            found[name]["arguments"] = arguments(value, variadic)
        if inspect.isclass(value):
            found[name]["is"] = [b for b in _BASES[module_name] if issubclass(value, _resolve(b))]
            found.update((f"{name}.{member}", one) for member, one in _members(value, inherited))
    return found


def breaks(recorded, current, new_defaults=NEW_DEFAULTS):
    """A line for each way in which a call that `recorded` allows could fail or differ."""
    for name, old in recorded.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        for trait in set(old.get("is", ())) - set(current[name].get("is", ())):
            yield f"{name} is no longer {trait}"
        if "arguments" not in old:
            continue
        before, now = old["arguments"], current[name].get("arguments", {})
        for argument, expected in before.items():
            if default := new_defaults.get(f"{name}({argument})"):
                expected = f"{expected.partition(' = ')[0]} = {default}"
            if position := NEW_POSITIONS.get(f"{name}({argument})"):
                expected = expected.replace("keyword-only", f"positional or keyword {position}")
            if now.get(argument) != expected:
                yield f"{name}({argument}) was {expected}, and is {now.get(argument, 'gone')}"
        for argument in now.keys() - before.keys() - _ALWAYS_REQUIRED.get(name, set()):
            takes_a_place = "*" in before and now[argument].startswith("positional")
            if " = " not in now[argument] or takes_a_place:
                yield f"{name}({argument}) is new, and changes existing calls"
