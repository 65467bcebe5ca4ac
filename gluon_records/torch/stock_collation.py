"""Teaching `default_collate` the samples of `as_dict`, whose lists it would transpose."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import collate as stock

from ..engine.dict_collation import taken_apart
from ..engine.dicts import DictSample, is_dict_sample
from ..fields.value_kinds import is_json, kind_of


def _collate_dicts(samples: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    collate = partial(stock.collate, collate_fn_map=collate_fn_map)
    if not is_dict_sample(samples[0]):
        return collate(list(map(dict, samples)))
    items, aside = taken_apart(samples, collate)
    for key, values in aside.others.items():
        if isinstance(values, np.ndarray):
            aside.others[key] = torch.from_numpy(values)
    return aside.joined([one if _stays_a_list(one) else collate(one) for one in _columns(items)])


def _columns(items: Sequence[tuple[Any, ...]]) -> list[list[Any]]:
    return list(map(list, zip(*items)))


def _stays_a_list(labels: list[Any]) -> bool:
    """Whether they are dicts of objects, or a tar's text or JSON."""
    if isinstance(labels[0], Mapping):
        return True
    return all(map(is_json, labels)) and not kind_of(labels).is_numeric


def register() -> None:
    """Add our type to PyTorch's table, as its documentation says to. No other type is affected."""
    stock.default_collate_fn_map.update({DictSample: _collate_dicts})
