"""Detection and segmentation, in CPU time a sample, beside each recipe's own loader."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import machine
from ..harness import BenchmarkError, Contender, Report, Runs
from ..recipes import OURS
from ..reports import markdown, median, number, values, with_range
from . import data, timing
from .rows import CACHE, FIRST, ROWS, Files
from .timing import CPU, OBJECTS, OBJECTS_ERROR

_RECORDS = 2000
_LARGEST_BATCH = 16  # Ultralytics' default
_ENVIRONMENTS = {"DALI": "dali", "Ultralytics": "ultralytics"}
# How far the objects of a sample may differ from ours: in standard errors, and as a share.
_ERRORS, _MARGIN = 4.5, 0.1


def _row_of(contender: Contender) -> str:
    return contender.name.partition(": ")[0]


def _chosen(only: list[str] | None) -> list[Contender]:
    """`--only` names rows, contenders, or one in a row, as in "ssd: torchvision"."""
    found, known = [], set()
    for key, row in ROWS.items():
        for name in row.contenders:
            usual = "gluoncv" if row.peer == "GluonCV" else "torchvision"
            environment = _ENVIRONMENTS.get(Contender(name).library, usual)
            spellings = {key, name, f"{key}: {name}"}
            known |= spellings
            if not only or spellings.intersection(only):
                found.append(Contender(f"{key}: {name}", environment))
    if not found:
        names = ", ".join(repr(name) for name in sorted(known) if ": " not in name)
        raise BenchmarkError(f"--only names none of this work's rows or contenders: {names}")
    return found


def _write_files(options: argparse.Namespace, files: Files, present: list[Contender]) -> int:
    """Returns the number of records."""
    count = options.records or _RECORDS
    scenes, names = data.read_coco(options.source, count) if options.source else data.drawn(count)
    data.write(files, scenes, names, count)
    our_rows = {_row_of(one) for one in present if OURS in one.name}
    if our_rows - {"segmentation"}:
        data.pack_objects(files)
    if "segmentation" in our_rows:
        data.pack_scenes(files)
    return count


def _one_round(contenders: list[Contender], settings: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each contender's name, with its kind of batch and its figures."""
    on_torch = [one for one in contenders if one.environment in ("torchvision", "ultralytics")]
    if on_torch:
        # Ultralytics' environment has torchvision too.
        host = max(on_torch, key=lambda one: one.environment == "ultralytics")
        names = [one.name for one in on_torch]
        found = host._replace(name="A loader on PyTorch").call(
            timing.measure_in_forks, names=names, **settings
        )
        yield from zip(names, found)
    for one in contenders:
        if one not in on_torch:
            yield one.name, one.call(timing.measure, **settings)


def check_agreement(kinds: dict[str, str], runs: Runs) -> None:
    """Stops unless the contenders of each row deliver one kind of batch, with as many objects."""
    first_in_row: dict[str, str] = {}
    for name, kind in kinds.items():
        first = first_in_row.setdefault(name.partition(": ")[0], name)
        if kind != kinds[first]:
            raise BenchmarkError(f"{name} delivers {kind}, but {first} delivers {kinds[first]}")
        if values(runs[name], OBJECTS):
            own, wanted = (median(runs[one], OBJECTS) for one in (name, first))
            error = math.hypot(*(median(runs[one], OBJECTS_ERROR) for one in (name, first)))
            if abs(own - wanted) > _ERRORS * error + _MARGIN * wanted:
                raise BenchmarkError(
                    f"{name} delivers {own:.1f} objects a sample, but {first} {wanted:.1f}"
                )


def _lines(runs: Runs) -> Iterator[list[str]]:
    """A line for each setting of each row. A peer without that setting shows its fastest."""

    def cpu(name: str) -> list[float]:
        return values(runs.get(name, []), CPU)

    def cell(name: str) -> str:
        return "missing" if name in runs and not runs[name] else with_range(cpu(name))

    def times(ours: str, theirs: str) -> str:
        if not (cpu(ours) and cpu(theirs)):
            return ""
        return f"{median(runs[theirs], CPU) / median(runs[ours], CPU):.1f}"

    for key, row in ROWS.items():
        peer, dali = f"{key}: {row.peer}", f"{key}: DALI"
        uncached = [name for name in (peer, f"{peer}, {FIRST}") if cpu(name)]
        fastest = min(uncached, key=lambda name: median(runs[name], CPU), default=peer)
        has_cache = f"{row.peer}, {CACHE}" in row.others
        settings = [
            (row.title, "", peer),
            ("with `ToImage` first", f", {FIRST}", f"{peer}, {FIRST}"),
            ("with `cache`", f", {CACHE}", f"{peer}, {CACHE}" if has_cache else fastest),
        ]
        for title, suffix, theirs in settings:
            ours = f"{key}: {OURS}{suffix}"
            own_names = (ours, f"{peer}{suffix}") if suffix else (ours, peer, dali)
            if any(name in runs for name in own_names):
                title = f"{row.title}, {title}" if suffix else title
                against_dali = ["", ""] if suffix else [cell(dali), times(ours, dali)]
                yield [
                    title,
                    cell(ours),
                    row.peer,
                    cell(theirs),
                    times(ours, theirs),
                    *against_dali,
                ]


def _block(runs: Runs, options: argparse.Namespace) -> str:
    heads = ["CPU µs a sample", OURS, "Peer", "The peer's", "Times", "DALI's", "Times"]
    conditions = machine.conditions(options).replace("up to", "at least")
    return f"{markdown([heads, *_lines(runs)])}\n\n{conditions}"


def _objects_remark(runs: Runs) -> str:
    counts = [
        f"{name} {number(median(own, OBJECTS))}"
        for name, own in runs.items()
        if values(own, OBJECTS) and ", " not in name
    ]
    return f"Objects a sample: {'; '.join(counts)}." if counts else ""


def compare(options: argparse.Namespace, folder: Path) -> Report:
    contenders = _chosen(options.only)
    present = [one for one in contenders if one.python()]
    files = Files(folder / "detection")
    batch_size = min(options.batch_size, _LARGEST_BATCH)
    settings = {
        "root": str(files.root),
        "records": _write_files(options, files, present),
        "batch_size": batch_size,
        "workers": options.workers,
        "seconds": options.seconds,
    }
    kinds: dict[str, str] = {}
    runs: Runs = {one.name: [] for one in contenders}
    for run in tqdm(range(options.runs), "rounds", leave=False, disable=None):
        in_order = present[::-1] if run % 2 else present
        for name, (kind, figures) in _one_round(in_order, settings):
            kinds[name] = kind
            runs[name].append(figures)
    if not options.unchecked:
        check_agreement(kinds, runs)
    work = f"Detection and segmentation in batches of {batch_size}, worker processes included"
    blocks = (("detection", _block(runs, options)),)
    return Report(work, runs, (_objects_remark(runs),), ranked=False, blocks=blocks)
