"""Datasets, steps and readers whose classes are still there, but had other attributes."""

from __future__ import annotations

from ..base.caching import UnpickledCache
from ..datasets.dataset import Dataset
from ..recordio import MXRecordIO
from ..sources.rec.label_kinds import PLAIN_KINDS
from ..sources.rec.source import RecordSource
from ..storage.logins import safe_to_pickle
from ..storage.urls import DEFAULT_ACCESS
from ..transforms.containers import RandomApply
from ..transforms.mixup import Mixup
from ..transforms.steps import Compose
from .hooks import State, migrates

_MIXUP_ARGUMENTS = (
    *("num_classes", "mixup_alpha", "cutmix_alpha"),
    *("prob", "switch_prob", "label_smoothing"),
)


@migrates(Dataset)
def _dataset(dataset: Dataset, state: State) -> None:
    if isinstance(state.get("_assigned"), UnpickledCache):
        del state["_assigned"]
    if "filename" in state:  # it was plain text, whose login the next pickle would keep
        state["filename"] = safe_to_pickle(state["filename"])


@migrates(RecordSource)
def _record_source(source: RecordSource, state: State) -> None:
    if "_label" in state:
        state["_kind"] = PLAIN_KINDS[state.pop("_label")]


@migrates(Compose)
def _compose(step: Compose, state: State) -> None:
    if isinstance(state.get("_transforms"), tuple):
        state["_transforms"] = list(state["_transforms"])


@migrates(RandomApply)
def _random_apply(step: RandomApply, state: State) -> None:
    if "_steps" in state and "_branches" not in state:
        state["_branches"], state["_limits"] = (state.pop("_steps"),), (state.pop("_p"),)


@migrates(Mixup)
def _mixup(mixup: Mixup, state: State) -> None:
    if "_arguments" not in state:
        state["_arguments"] = {name: state[f"_{name}"] for name in _MIXUP_ARGUMENTS}


@migrates(MXRecordIO)
def _reader(reader: MXRecordIO, state: State) -> None:
    state.setdefault("_access", DEFAULT_ACCESS)
    state.setdefault("_checksums", True)
