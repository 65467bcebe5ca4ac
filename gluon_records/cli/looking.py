"""info, verify, reindex, extract and show."""

from __future__ import annotations

import argparse
import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..convert.examine import extract, info, reindex, sheet, verify
from .parsing import add_command, add_max_pixels, add_workers, between, note, say

_CLASSES_SHOWN = 12


def _range(extremes: dict[str, int]) -> str:
    if extremes["min"] == extremes["max"]:
        return f"{extremes['min']:,}"
    return "{min:,} to {max:,}, median {median:,}".format(**extremes)


def _label_rows(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    widths = [shape[0] if shape else 0 for shape in summary["label_shapes"]]
    shape = "one number" if widths == [0] else "unknown"
    if any(widths):
        span = f"{widths[0] or 1} to {widths[-1]}" if len(widths) > 1 else widths[0]
        shape = f"a vector of {span} numbers"
    yield (
        "label",
        shape + (f"; looks like {summary['looks_like']}" if summary["looks_like"] else ""),
    )
    if classes := summary["classes"]:
        by_first = any(widths) and not summary["looks_like"]
        yield "classes", f"{len(classes):,}{', by the first number' if by_first else ''}"
        yield "balance", f"images in a class: {_range(summary['balance'])}"
        for one in classes[:_CLASSES_SHOWN]:
            yield "", f"{one['count']:>9,} of {one['label']} {one['name'] or ''}".rstrip()
        if len(classes) > _CLASSES_SHOWN:
            yield "", "      ... --json lists them all"
    if summary["unreadable"]:
        yield "damage", f"{summary['unreadable']:,} labels cannot be read; run gluon-records verify"


def _info_rows(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "file", f"{summary['file']} ({summary['bytes']:,} bytes)"
    yield "index", summary["index"] or "none; gluon-records reindex writes one"
    yield "records", f"{summary['records']:,}"
    yield "layout", summary["layout"]
    if sample := summary.get("sample"):
        yield "images", f"{summary['images']:,}"
        yield from _label_rows(summary)
        formats = ", ".join(f"{count} {name}" for name, count in sample["formats"].items())
        yield "formats", f"{formats} (a sample of {sample['sampled']})"
        yield from (
            (name, _range(sample[name])) for name in ("width", "height", "bytes") if name in sample
        )
    native = summary["native_decoder"]
    yield "decoder", f"native, on {native}" if native else "OpenCV; the native one is not in use"


def _info(options: argparse.Namespace) -> int:
    summary = info.info(options.file, options.index)
    if options.json:
        print(json.dumps(summary, indent=1))
    else:
        for name, text in _info_rows(summary):
            say(f"{name:9}{text}")
    return 0


def _verify(options: argparse.Namespace) -> int:
    records, bad, unlisted = verify.verify(
        options.file, options.index, options.workers, options.max_pixels, note
    )
    if options.json:
        listed = [finding._asdict() for finding in bad]
        print(
            json.dumps(
                {
                    "file": str(options.file),
                    "records": records,
                    "unlisted": unlisted,
                    "bad": listed,
                },
                indent=1,
            )
        )
        return bool(bad)
    for finding in bad:
        say(str(finding))
    if not bad:
        say(f"{options.file}: all {records:,} records are sound.")
    elif all(finding.key is None and finding.offset is not None for finding in bad) and records:
        say(f"{options.file}: damaged, but outside its {records:,} sound records.")
    elif records:
        say(
            f"{options.file}: {len(bad):,} bad, of {records:,} records. Copy it again, or keep the "
            f"sound ones with: gluon-records reindex {shlex.quote(str(options.file))}"
        )
    return bool(bad)


def _reindex(options: argparse.Namespace) -> int:
    result = reindex.reindex(options.file, options.index, options.workers, note)
    for finding in result.lost:
        say(f"lost: {finding}")
    outcome = f"{result.path}: {result.records:,} records, {len(result.lost):,} lost."
    if result.old_copy:
        outcome += f" The old index is kept as {result.old_copy}."
    say(outcome if result.changed else f"{outcome} It was right already.")
    return 0


def _extract(options: argparse.Namespace) -> int:
    result = extract.extract(options.file, options.folder, options.index, options.workers)
    for finding in result.bad:
        say(f"not extracted: {finding}")
    command = f"gluon-records pack {shlex.quote(str(result.list_path))} OUT.rec"
    say(f"{options.folder}: {result.images:,} images. To pack them again: {command}")
    return bool(result.bad)


def _show(options: argparse.Namespace) -> int:
    count = sheet.show(
        options.file,
        options.output,
        options.index,
        options.count,
        options.keys,
        sheet.Overlay(options.masks, options.boxes, options.exif),
        options.force,
        note,
    )
    say(f"{options.output}: {count:,} images")
    return 0


def add_commands(commands: Any) -> None:
    parsers = {
        name: add_command(commands, name, run, summary)
        for name, run, summary in [
            ("info", _info, "describe a file's records, labels and images"),
            ("verify", _verify, "check every frame, the index and every image"),
            ("reindex", _reindex, "rebuild the index from the sound records"),
            ("extract", _extract, "write out the images, with a list that pack reads"),
            ("show", _show, "draw a contact sheet with keys and labels"),
        ]
    }
    for parser in parsers.values():
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--index", type=Path, metavar="IDX", help="if not the .idx beside FILE")
    for name in ("info", "verify"):
        parsers[name].add_argument("--json", action="store_true", help="print JSON")
    for name in ("verify", "reindex", "extract"):
        add_workers(parsers[name])
    add_max_pixels(parsers["verify"])
    parsers["extract"].add_argument(
        "folder", type=Path, metavar="DIR", help="a new or empty folder"
    )
    add = parsers["show"].add_argument
    add("-o", "--output", type=Path, default=Path("sheet.png"), help="default: sheet.png")
    add("--count", type=between(int, 1, 2000), default=32, metavar="N", help="default: 32")
    add("--keys", nargs="+", metavar="KEY", help="show these records")
    add("--force", action="store_true", help="replace the output")
    add("--exif", action="store_true", help="turn the images as their EXIF orientation says")
    add = parsers["show"].add_mutually_exclusive_group().add_argument
    add("--masks", type=Path, metavar="REC", help="overlay this file's masks of the same keys")
    add("--boxes", action="store_true", help="read the labels as boxes, and draw them")
