"""Dividing a list among output files: training and validation, shards, and targets."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ..base.messages import counted
from ..base.rng import digest, hashed
from ..errors import InputError
from ..records.class_names import SHARD
from . import classes
from .lists.entries import Entry, Listing
from .packer import Output

TARGETS = "_targets"


class SplitOptions(NamedTuple):
    val_ratio: float = 0
    shards: int = 1
    shuffle: bool = False
    seed: int = 0


def _shuffled(entries: list[Entry], seed: int, purpose: str) -> list[Entry]:
    order = np.argsort(hashed(digest(purpose, seed), np.arange(len(entries))))
    return [entries[row] for row in order.tolist()]


def _split(listing: Listing, ratio: float, seed: int) -> tuple[list[Entry], list[Entry]]:
    """Hold out entries at even steps in label order, so that each label gives its share."""

    def values(entry: Entry) -> tuple[float, ...]:
        return entry.label if isinstance(entry.label, tuple) else (entry.label,)

    # All the lines that name one file go to one side, and the first stands for them.
    lines: dict[str, list[Entry]] = defaultdict(list)
    for entry in listing.entries:
        if entry.name is not None and not entry.problem:
            lines[listing.finder.origin(entry.name)].append(entry)
    images = {same[0].key: same for same in lines.values()}
    ranked = sorted(_shuffled([same[0] for same in lines.values()], seed, "split"), key=values)

    def classes_of(entry: Entry) -> set[tuple[float, ...]]:
        return {values(line)[:1] for line in images[entry.key]}

    left = Counter(label for entry in ranked for label in classes_of(entry))
    named = bool(classes.class_names(listing.columns))
    held: list[Entry] = []
    for rank, entry in enumerate(ranked):
        due = int((rank + 1) * ratio + 0.5) > int(rank * ratio + 0.5)
        if not due:
            continue
        is_last_of_a_class = named and any(left[label] == 1 for label in classes_of(entry))
        if not is_last_of_a_class:
            left.subtract(classes_of(entry))
            held.append(entry)
    if not 0 < len(held) < len(images):
        raise InputError(
            f"--val-ratio {ratio} of {counted(len(images), 'image')} leaves none for "
            + ("training. Lower it." if held else "validation. Raise it, or leave it out.")
            + (" Each class keeps one image for training." if len(left) == len(images) else "")
        )
    keys = {line.key for entry in held for line in images[entry.key]}
    return (
        [entry for entry in listing.entries if entry.key not in keys],
        [entry for entry in listing.entries if entry.key in keys],
    )


def _sharded(stem: str, listing: Listing, entries: list[Entry], shards: int) -> list[Output]:
    """Dealt out in turn, so that each shard holds every class."""
    if shards == 1:
        return [Output(f"{stem}.rec", listing, entries)]
    if shards > len(entries):
        images = counted(len(entries), "image")
        raise InputError(f"--shards {shards} is more than the {images}. Lower it.")
    return [
        Output(f"{stem}-{shard:05}-of-{shards:05}.rec", listing, entries[shard::shards])
        for shard in range(shards)
    ]


def _targets_name(name: str) -> str:
    stem = SHARD.sub("", name.removesuffix(".rec"))
    return stem + TARGETS + name[len(stem) :]


def divide(
    listing: Listing, stems: list[str], splitting: SplitOptions, paired: bool
) -> list[Output]:
    """`stems` name the training set, and the validation set if there is one."""
    divided = splitting.val_ratio or splitting.shards > 1
    if divided and any(entry.name is None for entry in listing.entries):
        raise InputError(
            f"{listing.source} has a face file's bookkeeping records, which cannot be divided. "
            'Remove the lines with "file": null, or leave out --val-ratio and --shards.'
        )
    if splitting.shuffle:
        listing = listing._replace(entries=_shuffled(listing.entries, splitting.seed, "order"))
    parts = (
        _split(listing, splitting.val_ratio, splitting.seed)
        if splitting.val_ratio
        else [listing.entries]
    )
    outputs = _sharded(stems[0], listing, parts[0], splitting.shards)
    outputs += [Output(f"{stem}.rec", listing, part) for stem, part in zip(stems[1:], parts[1:])]
    if paired:
        outputs = [output._replace(target_name=_targets_name(output.name)) for output in outputs]
    return outputs
