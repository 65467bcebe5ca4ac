"""Checking every frame, checksum, image, box and stored field of a file, and its index."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

import numpy as np

from ..base.messages import Note, counted, some
from ..base.types import Array
from ..convert.remedies import with_remedy
from ..convert.work import ordered_map, progress
from ..errors import RecordError
from ..images.encoded import Decoding
from ..records.checksums import NO_OFFSETS, open_sums
from ..records.class_names import columns_beside
from ..records.index import Index, read_index, rebuild, salvage_index
from ..records.left_out import remedy
from ..records.reader import find_index
from ..records.salvage import Whole
from ..records.scan import keys_from
from ..records.sum_file import SumTable, UnusableSums
from ..sources.rec.layouts import face_bound, surely_images
from ..sources.verification import FaceImages
from ..storage.interface import StoredFile
from .box_check import BoxCheck
from .field_check import FieldCheck
from .subject import Subject
from .survey import Examined, Finding, Survey, examine_image, survey, with_sources


class VerifyResult(NamedTuple):
    records: int
    bad: list[Finding]
    unlisted: int = 0  # whole records that the index leaves out
    undecoded: int = 0  # those of `bad` that may be valid
    tolerated: int = 0  # damaged JPEGs that a lenient check let pass
    bad_boxes: int = 0  # those of `bad` that have nothing wrong but their boxes
    checksums: bool = False  # whether the records were held to a .sum
    bad_fields: int = 0  # those of `bad` that have nothing wrong but their stored fields


class _ImageFinding(Finding):
    is_of_a_record = True

    def __str__(self) -> str:
        pair = int(self.key or 0) // 2
        return f"image {self.key} (pair {pair}) {self.problem}"


def about_a_file(error: Exception) -> Finding:
    return Finding(getattr(error, "key", None), None, str(error).replace("\n", " "))


def _problems(file: StoredFile, found: Survey, index: Index) -> dict[int, str]:
    """What is wrong with each bad record or gap, by its offset."""
    problems = {gap.offset: gap.problem for gap in found.gaps}
    problems.update({**found.damaged, **found.undecoded})
    rows = np.flatnonzero(found.starts_record(index.offsets))
    bound = face_bound(file, Index(index.keys[rows], index.offsets[rows], None))
    imageless = np.isin(index.offsets, found.imageless)
    if bound is not None:
        imageless &= surely_images(index.keys, bound)
    problems.update(dict.fromkeys(index.offsets[imageless].tolist(), "holds no image"))
    return problems


def _index(subject: Subject, bad: list[Finding], note: Note) -> tuple[Index | None, Index | None]:
    """The index if it is valid, and as much of it as can be read."""
    if not (name := subject.index_name or find_index(subject.file)):
        note(f"{subject.name} has no index. To open it at once: {subject.command('reindex')}")
        return None, None
    try:
        index = read_index(name, subject.file.path).without_appended(subject.file)
        return index, index
    except RecordError as error:
        bad.append(about_a_file(error))
    with contextlib.suppress(RecordError):
        return None, salvage_index(name).without_appended(subject.file)
    return None, None


def _index_findings(
    subject: Subject, index: Index, found: Survey, left_out: Array
) -> list[Finding]:
    """What is wrong with an index that can be read. One that the user named may be partial."""
    problems = []
    # `reindex` may have left these out, with other options than this check has.
    lost = np.setdiff1d(left_out, [*found.tolerated, *found.undecoded])
    if len(index.offsets) == 0:
        problems.append(f"is empty; {rebuild(subject.name)}")
    elif len(lost) and not subject.index_name:
        is_cut = lost[0] > index.offsets.max()
        records = counted(len(lost), "record")
        loss = f"stops {records} early" if is_cut else f"has no line for {records}"
        problems.append(f"{loss}. {remedy(subject.name)}")
    if swapped := found.swapped(index):
        keys = some([str(index.key(row)) for row in swapped])
        problems.append(
            f"has swapped the offsets of the keys {keys}, as the records' header ids show; "
            + rebuild(subject.name)
        )
    return [Finding(None, None, f"{index.path} {problem}") for problem in problems]


def _sums(file: StoredFile, listed: Array, bad: list[Finding]) -> SumTable | None:
    """Damage among the checksums of blocks leaves those of whole records usable."""
    table = None
    try:
        table = open_sums(file, listed)
        if table and table.block_count:
            open_sums(file, listed, thorough=True)
    except UnusableSums as error:
        bad.append(about_a_file(error))
    return table


def _box_problems(subject: Subject, boxes: BoxCheck, note: Note) -> dict[int, str]:
    # A table's columns are named one by one, and may have the layout by chance.
    if not boxes.is_detection or len(columns_beside(subject.file)) > 1:
        return {}
    if boxes.in_pixels:
        note(
            f"The boxes of {subject.name} seem to be in pixels, and were checked as such. "
            "label='boxes' needs fractions of the image, so read these with label='stored'."
        )
    return boxes.problems()


def _verify_records(
    subject: Subject, workers: int | None, decoding: Decoding, note: Note
) -> VerifyResult:
    file, boxes, fields = subject.file, BoxCheck(), FieldCheck()
    bad: list[Finding] = []

    def check_labels(records: list[Whole], sizes: list[tuple[int, int]]) -> None:
        boxes.add(records, sizes)
        for record in records:
            fields.add(record.offset, record.payload)

    if file.is_appended:
        note(subject.remark_on_append)
    index, listed = _index(subject, bad, note)
    sums = _sums(file, listed.offsets if listed else NO_OFFSETS, bad)
    found = survey(file, workers, decoding, sums, check_labels)
    if not found.holds_images and len(found.offsets):
        checked = "frames, checksums and index" if sums else "frames and index"
        note(f"{subject.name} does not seem to hold images, so only its {checked} were checked.")
    if found.raw_pixels:
        note(f"Its first record {found.raw_pixels}.")
    valid = found.offsets[~np.isin(found.offsets, list(found.damaged))]
    left_out = valid[~np.isin(valid, listed.offsets)] if listed else valid[:0]
    if listed and len(left_out):
        records = counted(len(valid), "valid record")
        note(f"{listed.path} leaves out {len(left_out):,} of the {records}.")
    if index is None:
        index = Index(keys_from(found.ids), found.offsets, None)
    else:
        bad += _index_findings(subject, index, found, left_out)

    found.remark_on_tolerated(index, note)
    of_boxes, of_fields = _box_problems(subject, boxes, note), fields.problems()
    for offset in left_out.tolist() if of_boxes or of_fields else ():  # that is a remedy
        of_boxes.pop(offset, None)
        of_fields.pop(offset, None)
    of_fields = {offset: why for offset, why in of_fields.items() if offset not in of_boxes}
    problems = {**of_boxes, **of_fields, **_problems(file, found, index)}
    faulty = np.isin(index.offsets, list(problems)) | ~found.starts_record(index.offsets)
    bad += with_sources(found.findings(index, np.flatnonzero(faulty), problems), file, index)
    return VerifyResult(
        len(index.offsets),
        bad,
        len(left_out),
        sum(finding.offset in found.undecoded for finding in bad),
        len(found.tolerated),
        sum(finding.offset in of_boxes for finding in bad),
        sums is not None,
        sum(finding.offset in of_fields for finding in bad),
    )


def _verify_pairs(
    subject: Subject, workers: int | None, decoding: Decoding, note: Note
) -> VerifyResult:
    images, undecoded, tolerated = FaceImages(subject.file.location), 0, 0
    bad: list[Finding] = []

    def examine_row(row: int) -> Examined:
        return examine_image(images.image(row), decoding)

    with progress("checking", len(images)) as bar:
        for row, result in enumerate(ordered_map(examine_row, range(len(images)), workers)):
            bar.update()
            if result.error is None:
                continue
            finding = _ImageFinding(row, None, with_remedy(result.error))
            if result.size:
                finding = finding._replace(problem=str(result.error))
                note(f"Accepted, for datasets with strict=False: {finding}.")
                tolerated += 1
            else:
                bad.append(finding)
                undecoded += result.may_be_valid
    return VerifyResult(len(images), bad, 0, undecoded, tolerated)


def verify(subject: Subject, workers: int | None, decoding: Decoding, note: Note) -> VerifyResult:
    check = _verify_pairs if subject.is_verification_set else _verify_records
    try:
        return check(subject, workers, decoding, note)
    except RecordError as error:
        return VerifyResult(0, [Finding(None, None, about_a_file(error).problem)])
