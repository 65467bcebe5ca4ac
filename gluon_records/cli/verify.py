"""gluon-records verify."""

from __future__ import annotations

import argparse
import json
from typing import Any

from ..base.messages import counted, some
from ..images.encoded import Decoding
from ..inspect import verify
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
)


def _verdict(subject: Subject, result: verify.VerifyResult) -> str:
    records, bad = result.records, result.bad
    things = counted(records, "image" if subject.is_verification_set else "record")
    placed = [finding for finding in bad if finding.is_of_a_record]
    damaged = len(placed) - result.undecoded - result.bad_boxes - result.bad_fields
    if not bad and records == 1:  # the sentences below are in the plural
        state = "loads only with strict=False" if result.tolerated else "is valid"
        return f"its one record {state}{', and matches its checksum' * result.checksums}."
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


def run(options: argparse.Namespace) -> int:
    decoding = Decoding(max_pixels=options.max_pixels, strict=not options.lenient)
    subjects = open_subjects([options.file, *options.more], options.index)
    summaries, failed = [], []
    for subject in subjects:
        result = verify.verify(subject, options.workers, decoding, note)
        failed += [subject.name] if result.bad else []
        if options.json:
            summaries.append(_summary(subject, result, options.lenient))
            continue
        for finding in result.bad:
            is_anonymous = options.more and finding.is_of_a_record
            say(f"{subject.name}: {finding}" if is_anonymous else str(finding))
        say(f"{subject.name}: {_verdict(subject, result)}")
        if any(finding.problem == CHANGED for finding in result.bad):
            say(f"If the changes were meant, accept them: {subject.command('checksum')} --force")
    if options.json:
        print(json.dumps({"files": summaries} if options.more else summaries[0], indent=1))
    elif options.more and failed:
        say(f"{len(failed):,} of {len(subjects):,} files failed: {some(failed)}.")
    elif options.more:
        say(f"All {len(subjects):,} files passed.")
    return bool(failed)


def add_parser(commands: Any) -> None:
    summary = "check every frame, checksum, image, box and stored field, and the index"
    parser = add_command(commands, "verify", run, summary)
    add_files(parser)
    add_json(parser)
    add_workers(parser)
    add_max_pixels(parser)
    add_lenient(parser)
