"""What several files are when they are opened as one dataset."""

from __future__ import annotations

from typing import Any

from ..base.messages import counted
from ..sources.rec.classes import shard_sets

Summary = dict[str, Any]


class _Set:
    """One file, or the shards of one `pack`."""

    def __init__(self, first: Summary) -> None:
        self.file: str = first["file"]
        self.names: list[str] = first["class_names"] or []
        self.numbers: set[int] = set(range(len(self.names)))

    @property
    def count(self) -> int:
        """The number of classes that `classes="separate"` gives it."""
        return len(self.names) or max(self.numbers, default=-1) + 1


def _class_sets(summaries: list[Summary]) -> list[_Set]:
    labelled = [
        one
        for one in summaries
        if one.get("looks_like") != "multi-label" and (one.get("classes") or one.get("class_names"))
    ]
    sets: dict[int, _Set] = {}
    for number, summary in zip(shard_sets([one["file"] for one in labelled]), labelled):
        numbers = (one["label"] for one in summary["classes"] or () if one["label"] >= 0)
        sets.setdefault(number, _Set(summary)).numbers.update(numbers)
    return list(sets.values())


def _collision(sets: list[_Set]) -> str | None:
    """A remark on the first two sets that share a class number and do not name it alike."""
    remedy = (
        "Open them with classes='separate', which numbers each file's classes after those of the "
        f"files before it, and gives {sum(one.count for one in sets):,}."
    )
    owners: dict[int, _Set] = {}
    for one in sets:
        for number in sorted(one.numbers):
            if (owner := owners.setdefault(number, one)) is one:
                continue
            names = [side.names[number] for side in (owner, one) if number < len(side.names)]
            if len(names) < 2:
                shared = counted(len(owner.numbers & one.numbers), "class number")
                return (
                    f"{owner.file} and {one.file} both use {shared}, and a dataset takes each for "
                    "one class. That is right for the parts of one set. Are they different people "
                    f"or things? {remedy}"
                )
            if names[0] != names[1]:
                return (
                    f"Class {number} is {names[0]!r} in {owner.file} and {names[1]!r} in "
                    f"{one.file}, so a dataset merges their classes by name, and renumbers some. "
                    "For one numbering in the files themselves, pack them with the same --classes."
                )
    return None


def totals(summaries: list[Summary]) -> Summary:
    """Add up the summaries that `info` gave. Verification sets are left out."""
    summaries = [one for one in summaries if "records" in one]
    sets = _class_sets(summaries)
    sums = {
        key: sum(one.get(key, 0) for one in summaries) for key in ("bytes", "records", "images")
    }
    names = {name for one in sets for name in one.names}
    numbers = set().union(*(one.numbers for one in sets))
    are_named = all(one.names for one in sets) and len(sets) > 1
    return {
        "files": len(summaries),
        **sums,
        "classes": len(names if are_named else numbers) or None,
        "remarks": [remark] if (remark := _collision(sets)) else [],
    }
