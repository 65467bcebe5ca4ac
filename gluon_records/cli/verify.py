"""gluon-records verify."""

from __future__ import annotations

import argparse
import json
from functools import partial
from typing import Any, Callable

from ..base.messages import counted, some
from ..images.encoded import Decoding
from ..inspect import verify
from ..inspect.shard_check import verify_shard
from ..inspect.shards import shards_among
from ..inspect.subject import Subject, open_subjects
from ..records.checksums import CHANGED
from .parsing import (
    add_command,
    add_files,
    add_json,
    add_lenient,
    add_max_pixels,
    add_workers,
    note,
    say,
    with_flags,
)

_Check = Callable[[], verify.VerifyResult]


def _verdict(subject: Subject, result: verify.VerifyResult) -> str:
    records, bad = result.records, result.bad
    unit = "sample" if subject.is_shard else "record"
    things = counted(records, "image" if subject.is_verification_set else unit)
    placed = [finding for finding in bad if finding.is_of_a_record]
    damaged = len(placed) - result.undecoded - result.bad_boxes - result.bad_fields
    if not bad and records == 1:  # the sentences below are in the plural
        state = "loads only with strict=False" if result.tolerated else "is valid"
        return f"its one {unit} {state}{', and matches its checksum' * result.checksums}."
    if not bad and result.tolerated:
        return f"all {things} load, {result.tolerated:,} only with strict=False."
    if not bad:
        return f"all {things} are valid{', and match their checksums' * result.checksums}."
    if not records:
        return "could not be checked."
    if not placed:
        seem = "seems" if records == 1 else "seem"
        return f"its {things} {seem} valid, but a file beside it is not. The remedy is above."
    if result.undecoded == len(placed):
        return f"{result.undecoded:,} of {things} could not be checked."
    if all(finding.key is None for finding in placed):
        return f"damaged, but outside its {counted(records, 'valid record')}."
    verdict = f"{len(placed):,} bad, of {things}."
    if subject.is_verification_set:
        return f"{verdict} Download it again, or make it anew."
    if subject.is_shard:
        return f"{verdict} Copy it again, or let the DataLoader replace them with on_error='skip'."
    if result.bad_boxes:
        verdict += f" Correct the boxes of {result.bad_boxes:,} at their source, and pack again."
    if result.bad_fields:
        verdict += f" The stored fields of {result.bad_fields:,} are unusable: pack it again."
    if damaged:
        verdict += f" Copy it again, or keep the valid ones with: {subject.command('reindex')}"
    return verdict


def _summary(subject: Subject, result: verify.VerifyResult, lenient: bool) -> dict[str, Any]:
    return {
        "file": subject.name,
        "records": result.records,
        "unlisted": result.unlisted,
        "checksums": result.checksums,
        **({"tolerated": result.tolerated} if lenient else {}),
        "bad": [finding._asdict() for finding in result.bad],
    }


def _checks(options: argparse.Namespace) -> list[tuple[Subject, _Check]]:
    """Open all files first, so that a mistyped name is reported before hours of work."""
    decoding = Decoding(max_pixels=options.max_pixels, strict=not options.lenient)
    files, settings = [options.file, *options.more], (options.workers, decoding, note)
    if shards := shards_among(files, options.index, options.image):
        subjects, check = shards.subjects(), partial(verify_shard, shards.image)
        return [(one, partial(check, one, *settings)) for one in subjects]
    subjects = open_subjects(files, options.index)
    return [(one, partial(verify.verify, one, *settings)) for one in subjects]


def run(options: argparse.Namespace) -> int:
    checks = _checks(options)
    summaries, failed, are_several = [], [], len(checks) > 1
    for subject, check in checks:
        result = check()
        failed += [subject.name] if result.bad else []
        if options.json:
            summaries.append(_summary(subject, result, options.lenient))
            continue
        for finding in result.bad:
            is_anonymous = are_several and finding.is_of_a_record
            say(with_flags(f"{subject.name}: {finding}" if is_anonymous else str(finding)))
        say(f"{subject.name}: {_verdict(subject, result)}")
        if any(finding.problem == CHANGED for finding in result.bad):
            say(f"If the changes were meant, accept them: {subject.command('checksum')} --force")
    if options.json:
        print(json.dumps({"files": summaries} if are_several else summaries[0], indent=1))
    elif are_several and failed:
        say(f"{len(failed):,} of {len(checks):,} files failed: {some(failed)}.")
    elif are_several:
        say(f"All {len(checks):,} files passed.")
    return bool(failed)


def add_parser(commands: Any) -> None:
    summary = "check every frame, checksum, image, box and stored field, and the index"
    parser = add_command(commands, "verify", run, summary)
    add_files(parser)
    add_json(parser)
    add_workers(parser)
    add_max_pixels(parser)
    add_lenient(parser)
