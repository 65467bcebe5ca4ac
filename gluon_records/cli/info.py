"""gluon-records info."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable, Iterator
from typing import Any

from ..base.messages import counted, some
from ..images.progressive import finding
from ..inspect import info
from ..inspect.shard_info import shard_info
from ..inspect.shards import ShardSet, shards_among
from ..inspect.subject import Subject, open_subjects
from ..inspect.totals import totals
from .parsing import add_command, add_files, add_json, say

_CLASSES_SHOWN = 12


def _range(extremes: dict[str, int]) -> str:
    if extremes["min"] == extremes["max"]:
        return f"{extremes['min']:,}"
    return "{min:,} to {max:,}, median {median:,}".format(**extremes)


def _balance_rows(summary: dict[str, Any], classes_shown: int) -> Iterator[tuple[str, str]]:
    yield "balance", f"images in a class: {_range(summary['balance'])}"
    for one in summary["classes"][:classes_shown]:
        yield "", f"{one['count']:>9,} of {one['label']} {one['name'] or ''}".rstrip()
    if len(summary["classes"]) > classes_shown > 0:
        yield "", "      ... --json lists them all"


def _formats(sample: dict[str, Any]) -> str:
    formats = ", ".join(f"{count} {name}" for name, count in sample["formats"].items())
    return f"{formats} (a sample of {sample['sampled']})"


def _size_rows(sample: dict[str, Any]) -> Iterator[tuple[str, str]]:
    return ((name, _range(sample[name])) for name in ("width", "height", "bytes") if name in sample)


def _label_rows(summary: dict[str, Any], classes_shown: int) -> Iterator[tuple[str, str]]:
    widths = [shape[0] if shape else 0 for shape in summary["label_shapes"]]
    shape = "one number" if widths == [0] else "unknown"
    if any(widths):
        span = f"{widths[0] or 1} to {widths[-1]}" if len(widths) > 1 else widths[0]
        shape = f"a vector of {span} {'number' if span == 1 else 'numbers'}"
    yield (
        "label",
        shape + (f"; looks like {summary['looks_like']}" if summary["looks_like"] else ""),
    )
    if classes := summary["classes"]:
        by_first = any(widths) and not summary["looks_like"]
        yield "classes", f"{len(classes):,}{', by the first number' if by_first else ''}"
        yield from _balance_rows(summary, classes_shown)
    elif names := summary["class_names"]:
        yield "classes", f"{len(names):,}: {some(names, _CLASSES_SHOWN)}"


def _field_rows(subject: Subject, summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    sampled, fields = summary["sample"]["sampled"], summary["sample"].get("fields")
    if fields and fields["names"]:
        counts = ", ".join(f"{name!r} in {count}" for name, count in fields["names"].items())
        yield "fields", f"{counts} (a sample of {sampled})"
    if fields and fields["objects"]:
        parts = "{outlines:,} with outlines, {keypoints:,} with keypoints, {crowds:,} of crowds"
        yield "objects", ("{count:,} in that sample: " + parts).format(**fields["objects"])
    if names := summary.get("keypoints"):
        yield "points", f"{len(names):,}: {some(names, _CLASSES_SHOWN)}"
    if pairs := summary.get("keypoint_pairs"):
        yield "flips", f"keypoint_pairs={list(map(tuple, pairs))}"
    if fields and fields["unreadable"]:
        records = counted(fields["unreadable"], "sampled record")
        yield "damage", f"the fields of {records} cannot be read: {subject.command('verify')}"


def _baseline_advice(subject: Subject, sample: dict[str, Any]) -> str:
    return (
        f"{finding(sample['progressive'], sample['sampled'], 'sampled images')} To transcode those "
        f"without loss: {subject.command('extract')} DIR, and then pack its list with --baseline."
    )


def _file_rows(
    subject: Subject, summary: dict[str, Any], classes_shown: int
) -> Iterator[tuple[str, str]]:
    yield "file", f"{summary['file']} ({summary['bytes']:,} bytes)"
    if subject.is_verification_set:
        pairs, same = summary["pairs"], summary["same"]
        yield "layout", "a face verification set"
        yield "pairs", f"{pairs:,}: {same:,} of one person, and {pairs - same:,} of two"
    else:
        yield "index", summary["index"] or f"none; to write one: {subject.command('reindex')}"
        missing = f"none; to write checksums: {subject.command('checksum')}"
        yield "checksum", summary["checksums"] or missing
        yield "records", f"{summary['records']:,}"
        yield "layout", summary["layout"]
    if sample := summary.get("sample"):
        yield "images", f"{summary['images']:,}"
        if not subject.is_verification_set:
            yield from _label_rows(summary, classes_shown)
            yield from _field_rows(subject, summary)
        yield "formats", _formats(sample)
        if sample["baseline_would_pay"] and not subject.is_verification_set:
            yield "speed", _baseline_advice(subject, sample)
        yield from _size_rows(sample)
    if count := summary.get("unreadable"):
        labels = counted(count, "label")
        yield "damage", f"{labels} cannot be read; to list them: {subject.command('verify')}"
    yield from (("remark", remark) for remark in summary["remarks"])


def _total_rows(total: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if total["files"] > 1:
        yield "together", f"{total['files']:,} .rec files ({total['bytes']:,} bytes)"
        yield from ((name, f"{total[name]:,}") for name in ("records", "images"))
        if total["classes"]:
            yield "classes", f"{total['classes']:,}"
        yield from (("remark", remark) for remark in total["remarks"])


def _share(count: int, shards: ShardSet, verb: str) -> str:
    if count == len(shards.names):
        return "in every shard"
    return f"in {count:,} of {counted(len(shards.names), 'shard')}; see: {shards.command(verb)}"


def _shard_rows(shards: ShardSet, summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "file", f"{summary['file']} ({summary['bytes']:,} bytes)"
    yield "layout", counted(summary["shards"], "tar shard")
    yield "index", _share(summary["indexed_shards"], shards, "reindex")
    yield "checksum", _share(summary["shards_with_checksums"], shards, "checksum")
    yield "images", f"{summary['images']:,}"
    fields = ", ".join(f"{name!r} in {count:,}" for name, count in summary["fields"].items())
    yield "fields", fields or "none"
    if summary["classes"]:
        yield "classes", f"{len(summary['classes']):,}"
        yield from _balance_rows(summary, _CLASSES_SHOWN)
    if summary["images"]:
        yield "formats", _formats(summary["sample"])
        yield from _size_rows(summary["sample"])
    if count := summary.get("unreadable"):
        labels = counted(count, "label")
        yield "damage", f"{labels} cannot be read; to list them: {shards.command('verify')}"
    yield from (("remark", remark) for remark in summary["remarks"])


def _print(rows: Iterable[tuple[str, str]], native: str | None) -> None:
    decoder = f"native, on {native}" if native else "OpenCV; the native one is not in use"
    for name, text in [*rows, ("decoder", decoder)]:
        say(f"{name:9}{text}".rstrip())


def _run_on_shards(shards: ShardSet, as_json: bool) -> int:
    summary = shard_info(shards)
    if as_json:
        print(json.dumps(summary, indent=1))
    else:
        _print(_shard_rows(shards, summary), summary["native_decoder"])
    return 0


def run(options: argparse.Namespace) -> int:
    if shards := shards_among([options.file, *options.more], options.index, options.image):
        return _run_on_shards(shards, options.json)
    subjects = open_subjects([options.file, *options.more], options.index)
    summaries = list(map(info.info, subjects))
    total = totals(summaries) if options.more else None
    if options.json:
        print(json.dumps({"files": summaries, "total": total} if total else summaries[0], indent=1))
        return 0
    rows: list[tuple[str, str]] = []
    for subject, summary in zip(subjects, summaries):
        rows += _file_rows(subject, summary, 0 if total else _CLASSES_SHOWN)
        rows += [("", "")] if total else []
    rows += _total_rows(total) if total else []
    _print(rows, summaries[0]["native_decoder"])
    return 0


def add_parser(commands: Any) -> None:
    parser = add_command(commands, "info", run, "describe the records, labels and images of files")
    add_files(parser)
    add_json(parser)
