"""Samples as dicts. They go along the route as (image, label), and get their keys last."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from types import MappingProxyType
from typing import Any, NamedTuple

from ..base.frameworks import Framework
from ..fields.value_kinds import ValueKind, kind_of

IMAGE, LABEL = "image", "label"

Stored = dict[str, list[Any]]  # for each key of a stored field, some samples' values


class Naming(NamedTuple):
    """What `as_dict` was given.

    Attributes:
        names: For each key, `IMAGE`, `LABEL` or the name of a stored field.
        kinds: For each key of a stored field, what its values are.
        is_applied: Whether the samples are dicts already when they are read.
    """

    names: Mapping[str, str]
    kinds: Mapping[str, ValueKind]
    is_applied: bool = False

    def _key_of(self, name: str) -> str | None:
        return next((key for key, own in self.names.items() if own == name), None)

    @property
    def image_key(self) -> str:
        return str(self._key_of(IMAGE))

    @property
    def label_key(self) -> str | None:
        return self._key_of(LABEL)

    @property
    def item_keys(self) -> list[str]:
        """Those of the image and, if it has one, of the label."""
        return [key for key in (self.image_key, self.label_key) if key is not None]

    @property
    def stored_fields(self) -> tuple[str, ...]:
        """The field that each of `kinds` stands for."""
        return tuple(self.names[key] for key in self.kinds)

    def by_key(self, columns: Sequence[list[Any]], bad_slots: Mapping[int, Any]) -> Stored:
        """Return the columns of `stored_fields`, in which each field's numbers have one type."""
        stored = dict(zip(self.kinds, columns))
        for key, kind in self.kinds.items():
            if kind.is_numeric:
                stored[key] = self._numbers(key, stored[key], bad_slots)
        return stored

    def _numbers(self, key: str, values: list[Any], bad_slots: Mapping[int, Any]) -> list[Any]:
        kind = self.kinds[key]
        good = [value for slot, value in enumerate(values) if slot not in bad_slots]
        if good and kind.joined(kind_of(good)) is not kind:
            odd = next((one for one in good if kind.joined(kind_of([one])) is not kind), good[0])
            raise ValueError(
                f"The field {self.names[key]!r} is delivered as {kind.value}, like the values that "
                f"as_dict has looked at, but one is {odd!r:.80}. For a dataset on a server, call "
                f"dataset.column({self.names[key]!r}) before as_dict, and after choosing samples."
            )
        if kind is ValueKind.FLOAT:
            return [float(value) if type(value) is int else value for value in values]
        return values

    def items_of(self, sample: Any) -> tuple[Any, ...]:
        """Return a sample's image, and its label if that has a key."""
        count = len(self.item_keys)
        items = sample if type(sample) is list or isinstance(sample, tuple) else (sample,)
        if isinstance(sample, Mapping) or len(items) < count:
            raise TypeError(
                f"as_dict needs samples of (image, label), but your code has made a "
                f"{type(sample).__name__} of another form. Call as_dict first, and have your "
                "function take the dict."
            )
        return tuple(items[:count])

    def named(self, sample: Any, stored: dict[str, Any], framework: Framework) -> DictSample:
        """Return the dict of a sample of (image, label) that has those stored values."""
        values = {**stored, **dict(zip(self.item_keys, self.items_of(sample)))}
        kind = _GluonSample if framework.name == "mxnet" else DictSample
        made = kind({key: values[key] for key in self.names})
        made.naming, made.stored = self, stored
        return made


def common_naming(namings: Sequence[Naming | None]) -> Naming | None:
    """Return that of a concatenation, whose numbers have a type that suits all its datasets."""
    known = [one for one in namings if one]
    if len(known) < len(namings) or len({(one.image_key, one.label_key) for one in known}) > 1:
        return None
    kinds = {
        key: reduce(ValueKind.joined, (one.kinds.get(key, ValueKind.MIXED) for one in known))
        for key in known[0].kinds
    }
    return Naming(known[0].names, kinds, is_applied=True)


class DictSample(dict[str, Any]):
    """A sample of `as_dict`. Whatever collates it learns from it what its keys stand for.

    Attributes:
        stored: The values of the stored fields, as they were before any of the user's code.
    """

    naming: Naming | None = None  # None in one that other code has built from its type
    stored: Mapping[str, Any] = MappingProxyType({})

    def holding(self, values: Mapping[str, Any]) -> DictSample:
        """Return a sample of the same kind with those values."""
        other = type(self)(values)
        vars(other).update(vars(self))
        return other

    def image_and_label(self) -> tuple[Any, ...]:
        """Return what steps are run on. The user's function may have dropped the label."""
        assert self.naming
        if (image_key := self.naming.image_key) not in self:
            raise ValueError(
                f"Steps change the image under the key {image_key!r}, which your function has "
                "dropped from the dict. Keep that key, or put the steps before the function."
            )
        return tuple(self[key] for key in self.naming.item_keys if key in self)

    def with_image_and_label(self, sample: Any) -> DictSample:
        """Return it with what steps have made of `image_and_label`."""
        assert self.naming
        items = sample if type(sample) is list or isinstance(sample, tuple) else (sample,)
        keys = (key for key in self.naming.item_keys if key in self)
        return self.holding({**self, **dict(zip(keys, items))})


class _GluonSample(DictSample):
    def __array__(self, *arguments: Any, **options: Any) -> Any:
        """Gluon's own loader would make an array of the dicts, and then fail without a reason."""
        raise TypeError(
            "Gluon cannot stack the dicts of as_dict. Use gluon_records.gluon.DataLoader without "
            "a batchify_fn, or give the stock loader the arguments of gluon_records.gluon.batched."
        )


def is_dict_sample(sample: Any) -> bool:
    return isinstance(sample, DictSample) and sample.naming is not None
