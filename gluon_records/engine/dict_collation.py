"""Collating dicts. Their images and labels are collated as those of any other samples are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, Callable, NamedTuple

from ..fields.value_kinds import ValueKind, is_json, kind_of
from .dicts import DictSample, Naming, Stored

Collate = Callable[[Sequence[Any]], Any]


class SetAside(NamedTuple):
    """All of a batch of dicts but its images and labels.

    Attributes:
        keys: All the keys, in their order.
        item_keys: Those of the image and of the label, as far as the dicts have them.
        others: The values of the other keys, collated.
    """

    keys: Sequence[str]
    item_keys: Sequence[str]
    others: dict[str, Any]

    def joined(self, items: Sequence[Any]) -> dict[str, Any]:
        """Return the batch, given its collated images and labels."""
        values = {**self.others, **dict(zip(self.item_keys, items))}
        return {key: values[key] for key in self.keys}


def of_stored(naming: Naming, stored: Stored) -> SetAside:
    """Return it for samples that have not been made into dicts."""
    others = {key: naming.kinds[key].collated(values) for key, values in stored.items()}
    return SetAside(list(naming.names), naming.item_keys, others)


def taken_apart(
    samples: Sequence[DictSample], collate_arrays: Collate
) -> tuple[list[tuple[Any, ...]], SetAside]:
    """Return each dict's (image, label), and the rest. The dicts have the same keys."""
    item_keys, others = _item_keys(samples[0]), {}
    for key in samples[0]:
        if key not in item_keys:
            values = [sample[key] for sample in samples]
            if all(map(is_json, values)):
                others[key] = _kind(key, samples).collated(values)
            else:
                others[key] = collate_arrays(values)
    items = [tuple(sample[key] for key in item_keys) for sample in samples]
    return items, SetAside(list(samples[0]), item_keys, others)


def _item_keys(sample: DictSample) -> list[str]:
    """If the user's function has dropped the image's key, the first array takes its place."""
    assert sample.naming
    image_key, label_key = sample.naming.image_key, sample.naming.label_key
    arrays = (key for key, value in sample.items() if key != label_key and not is_json(value))
    first = image_key if image_key in sample else next(arrays, None)
    if first is None:
        return []
    return [first, label_key] if label_key is not None and label_key in sample else [first]


def _kind(key: str, samples: Sequence[Any]) -> ValueKind:
    """Return the stored field's kind, unless the user's code has made other values of it."""
    values = [sample[key] for sample in samples]
    if not all(key in getattr(sample, "stored", ()) for sample in samples):
        return kind_of(values)
    kinds = (sample.naming.kinds.get(key, ValueKind.MIXED) for sample in samples)
    stored_kind = reduce(ValueKind.joined, kinds)
    is_as_stored = all(value is sample.stored[key] for value, sample in zip(values, samples))
    # A mixed field is a list even in a batch that happens to hold only its numbers.
    return stored_kind if is_as_stored or stored_kind is ValueKind.MIXED else kind_of(values)
