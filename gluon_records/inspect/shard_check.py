"""Checking every header, checksum, image and field of a tar shard, and its index."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterator
from functools import partial

from ..base.messages import Note
from ..convert.remedies import with_remedy
from ..convert.work import ordered_map, progress
from ..errors import RecordError
from ..images.encoded import Decoding
from ..images.formats import ImageError
from ..records.checksums import CHANGED
from ..storage import open_file
from ..storage.interface import StoredFile
from ..tars.index import index_beside, read_index, reindex_command, table_crc
from ..tars.members import MemberError, decode_member
from ..tars.opening import stale
from ..tars.scan import scan_shard
from ..tars.shard import Member, Sample, Shard
from .shard_info import CLASS_FIELD
from .subject import Subject
from .survey import Examined, Finding, examine_image
from .verify import VerifyResult, about_a_file

_RUN_SAMPLES, _RUN_BYTES = 64, 1 << 22

Sums = dict[int, int]  # each member's CRC-32, by its offset


class _SampleFinding(Finding):
    def __str__(self) -> str:
        return f"sample {self.key!r} at byte {self.offset:,} {self.problem}"


def _members(sample: Sample) -> list[Member]:
    """Return them all, in the tar's order."""
    return sorted([sample.image, *sample.others], key=lambda member: member.offset)


def _runs(samples: list[Sample]) -> Iterator[list[Sample]]:
    run: list[Sample] = []
    for sample in samples:
        is_far = run and sample.image.offset - run[0].image.offset > _RUN_BYTES
        if is_far or len(run) == _RUN_SAMPLES:
            yield run
            run = []
        run.append(sample)
    if run:
        yield run


def _examine(
    sample: Sample, data: dict[Member, bytes], sums: Sums, has_classes: bool, decoding: Decoding
) -> Examined:
    if sums and any(zlib.crc32(own) != sums[member.offset] for member, own in data.items()):
        return Examined(None, ImageError(CHANGED))
    if has_classes and all(member.field != CLASS_FIELD for member in sample.others):
        return Examined(None, ImageError(f"has no .{CLASS_FIELD}, which other samples have"))
    try:
        for member in sample.others:
            decode_member(member.field, data[member])
    except MemberError as error:
        return Examined(None, ImageError(str(error)))
    return examine_image(data[sample.image], decoding)


def _examine_run(
    file: StoredFile, sums: Sums, has_classes: bool, decoding: Decoding, run: list[Sample]
) -> list[tuple[Sample, Examined]]:
    """One read serves them all, which for a URL is one request."""
    start, last = _members(run[0])[0].offset, _members(run[-1])[-1]
    block, results = file.read(start, last.offset + last.size - start), []
    for sample in run:
        starts = {member: member.offset - start for member in _members(sample)}
        data = {member: block[at : at + member.size] for member, at in starts.items()}
        results.append((sample, _examine(sample, data, sums, has_classes, decoding)))
    return results


def _checked_sums(file: StoredFile, shard: Shard, index: StoredFile) -> Sums:
    """Return any checksums of an index. Raises `RecordError` unless it describes that shard."""
    indexed = read_index(index, file.path, with_sums=True, with_keys=True)
    if (indexed.size, table_crc(indexed)) != (shard.size, table_crc(shard)):
        raise stale(file.path, "its size or its headers have changed")
    return {} if indexed.sums is None else dict(zip(shard.offsets.tolist(), indexed.sums.tolist()))


def _remark_on_gaps(name: str, samples: list[Sample], note: Note) -> None:
    counts = Counter(member.field for sample in samples for member in sample.others)
    for field, count in counts.items():
        if count < len(samples) and field != CLASS_FIELD:
            note(f"{name} has a .{field} in only {count:,} of its {len(samples):,} samples.")


def verify_shard(
    image: str | None, subject: Subject, workers: int | None, decoding: Decoding, note: Note
) -> VerifyResult:
    """The samples are found from the tar itself, so a shard on a server needs no index."""
    name, file, index_path = subject.name, subject.file, subject.index_name
    try:
        with progress("reading headers", file.size, "B") as bar:
            shard = scan_shard(file, bar.update)
        samples = list(shard.samples(image))
    except RecordError as error:
        return VerifyResult(0, [about_a_file(error)._replace(key=None)])
    bad: list[Finding] = []
    sums: Sums = {}
    index = open_file(index_path) if index_path else index_beside(file)
    if index is None:
        note(f"{name} has no index. To open it at once: {reindex_command(name)}")
    else:
        try:
            sums = _checked_sums(file, shard, index)
        except RecordError as error:
            bad.append(about_a_file(error))
    _remark_on_gaps(name, samples, note)

    examine = partial(_examine_run, file, sums, CLASS_FIELD in shard.fields, decoding)
    results = (one for run in ordered_map(examine, _runs(samples), workers) for one in run)
    undecoded = tolerated = 0
    with progress("checking", len(samples)) as bar:
        for sample, result in results:
            bar.update()
            place = sample.key, _members(sample)[0].offset
            if result.error and result.size:
                finding = _SampleFinding(*place, str(result.error))
                note(f"Accepted, for datasets with strict=False: {finding}.")
                tolerated += 1
            elif result.error:
                bad.append(_SampleFinding(*place, with_remedy(result.error)))
                undecoded += result.may_be_valid
    file.check_unchanged()
    return VerifyResult(len(samples), bad, 0, undecoded, tolerated, checksums=bool(sums))
