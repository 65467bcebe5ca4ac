"""One pass over a whole file, frames and images: what verify and reindex share."""

from __future__ import annotations

import contextlib
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, islice
from typing import Callable, NamedTuple

import numpy as np

from ..base.messages import Note
from ..base.types import Array
from ..convert.remedies import with_remedy
from ..convert.work import ordered_map, progress
from ..errors import Key, RecordError
from ..images.encoded import Decoding, EncodedImage
from ..images.formats import ImageError, JpegWarning, NoImage, TooLarge, UnknownFormat, Unsupported
from ..images.raw_pixels import RawPixels
from ..records.checks import check_kind
from ..records.checksums import CHANGED
from ..records.filenames import FileNames
from ..records.header import header_id, header_problem, image_in
from ..records.index import Index
from ..records.salvage import Gap, Whole, walk
from ..records.sum_file import SumTable, crc32
from ..records.swaps import swapped_rows
from ..sources.rec.layouts import select_images
from ..storage.interface import StoredFile

_RUN_RECORDS, _RUN_BYTES = 64, 1 << 22


class Finding(NamedTuple):
    key: Key | None
    offset: int | None
    problem: str
    source: str | None = None  # the file that the record was packed from

    @property
    def is_of_a_record(self) -> bool:
        """If not, it is about a whole file, which `problem` names."""
        return self.offset is not None

    def __str__(self) -> str:
        if self.offset is None:
            return self.problem
        name = "the record" if self.key is None else f"record {self.key!r}"
        source = "" if self.source is None else f" (from {self.source!r})"
        return f"{name} at byte {self.offset:,}{source} {self.problem}"


def with_sources(findings: list[Finding], file: StoredFile, index: Index) -> list[Finding]:
    offsets = [finding.offset for finding in findings if finding.offset is not None]
    if offsets:
        with contextlib.suppress(RecordError):  # a face file's .lst has only its images
            index = select_images("insightface", file, index)
    rows = np.flatnonzero(np.isin(index.offsets, offsets))
    names = FileNames(file, index).of(rows) if len(rows) else None
    sources = dict(zip(index.offsets[rows].tolist(), names or ()))
    return [finding._replace(source=sources.get(finding.offset)) for finding in findings]


def among(values: Array, ordered: Array) -> Array:
    """As `np.isin`, without a pass over `ordered`."""
    return np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values, "left")


class Survey(NamedTuple):
    """`offsets` and `ids` are those of the whole records. An id is -1 where there is none."""

    size: int
    offsets: Array
    ids: Array
    gaps: list[Gap]
    holds_images: bool
    raw_pixels: str  # what the first record seems to be instead, if that is known
    damaged: dict[int, str]  # by offset
    undecoded: dict[int, str]  # those that may be valid, but are too large or of a rare kind
    imageless: Array  # offsets of the records that are a header alone
    tolerated: dict[int, str]  # the damage that a lenient survey let pass

    def starts_record(self, offsets: Array) -> Array:
        return among(offsets, self.offsets)

    def swapped(self, index: Index) -> dict[int, int]:
        """The header id of each row whose line has exchanged its offset with another line."""
        if not len(self.offsets):
            return {}
        ids = self.ids[self.offsets[:-1].searchsorted(index.offsets)]
        ids[~self.starts_record(index.offsets)] = -1
        rows = swapped_rows(index, ids)
        return dict(zip(rows.tolist(), ids[rows].tolist()))

    def findings(self, index: Index, rows: Array, problems: dict[int, str]) -> list[Finding]:
        """One for each of the index's `rows` and for each other offset in `problems`, in order."""
        named = list(zip(index.offsets[rows].tolist(), index.keys[rows].tolist()))
        named += [(offset, None) for offset in problems.keys() - dict(named).keys()]
        return [
            Finding(key, offset, problems.get(offset) or self._problem_at(offset))
            for offset, key in sorted(named, key=lambda pair: pair[0])
        ]

    def remark_on_tolerated(self, index: Index, note: Note) -> None:
        rows = np.flatnonzero(np.isin(index.offsets, list(self.tolerated)))
        for finding in self.findings(index, rows, self.tolerated):
            note(f"Accepted, for datasets with strict=False: {finding}.")

    def _problem_at(self, offset: int) -> str:
        """Why no whole record starts here."""
        before = bisect_left(self.gaps, (offset + 1,))
        if before and offset < (gap := self.gaps[before - 1]).end:
            inside = f"lies in the damage from byte {gap.offset:,} to {gap.end:,}"
            return gap.problem if offset == gap.offset else inside
        if offset >= self.size:
            return "is not in the file: that is cut short, or the index is wrong"
        return "is not where the index says"


def _image_of(payload: bytes) -> bytes:
    flag = int.from_bytes(payload[:4], "little")
    if problem := header_problem(flag, len(payload)):
        raise ImageError(problem)
    return image_in(payload)


def _probe(payload: bytes) -> ImageError | None:
    """Why the record holds no image, or None if it holds one, even a damaged one."""
    try:
        image = _image_of(payload)
    except ImageError as error:
        return error
    try:
        EncodedImage(image, Decoding())
    except ImageError as error:
        return error if isinstance(error, (NoImage, UnknownFormat)) else None
    return None


class Examined(NamedTuple):
    size: tuple[int, int] | None  # of an image that can be loaded
    error: ImageError | None  # beside a size, it is damage that was tolerated

    @property
    def may_be_valid(self) -> bool:
        return isinstance(self.error, (TooLarge, Unsupported))


def examine(payload: bytes, decoding: Decoding) -> Examined:
    """Return what decoding a record's image shows."""
    try:
        return examine_image(_image_of(payload), decoding)
    except ImageError as error:
        return Examined(None, error.with_traceback(None))


def examine_image(data: bytes, decoding: Decoding) -> Examined:
    tolerated: list[JpegWarning] = []
    try:
        image = EncodedImage(data, decoding, tolerated.append)
        image.check()
    except ImageError as error:
        return Examined(None, error.with_traceback(None))  # which would hold on to the pixels
    return Examined(image.size, tolerated[0] if tolerated else None)


def _changed(run: list[Whole], sums: SumTable | None) -> list[bool]:
    if sums is None:
        return [False] * len(run)
    expected, known = sums.find(np.array([record.offset for record in run]))
    return (~known | (expected != [crc32(record.payload) for record in run])).tolist()


def _runs(found: Iterator[Whole | Gap], gaps: list[Gap]) -> Iterator[list[Whole]]:
    run: list[Whole] = []
    for item in found:
        if isinstance(item, Gap):
            gaps.append(item)
            continue
        run.append(item)
        if len(run) == _RUN_RECORDS or item.end - run[0].offset > _RUN_BYTES:
            yield run
            run = []
    if run:
        yield run


def survey(
    file: StoredFile,
    workers: int | None,
    decoding: Decoding,
    sums: SumTable | None,
    on_images: Callable[[list[Whole], list[tuple[int, int]]], None] | None = None,
) -> Survey:
    """`on_images` is given the records that can be loaded, and their images' sizes, in order."""
    check_kind(file, indexed=True)
    gaps: list[Gap] = []
    runs = _runs(walk(file), gaps)
    first = list(islice(runs, 4))
    holds_images = any(_probe(record.payload) is None for run in first for record in run)
    instead = _probe(first[0][0].payload) if first and not holds_images else None

    def examine_run(run: list[Whole]) -> list[tuple[Whole, Examined]]:
        results = []
        for record, changed in zip(run, _changed(run, sums)):
            result = Examined(None, ImageError(CHANGED) if changed else None)
            if holds_images and not changed:
                result = examine(record.payload, decoding)
            results.append((record, result))
        return results

    offsets, ids, imageless = array("q"), array("q"), array("q")
    damaged: dict[int, str] = {}
    undecoded: dict[int, str] = {}
    tolerated: dict[int, str] = {}
    with progress("checking", file.size, "B") as bar:
        done = 0
        for results in ordered_map(examine_run, chain(first, runs), workers):
            for record, result in results:
                offsets.append(record.offset)
                ids.append(header_id(record.payload, len(record.payload)))
                if isinstance(result.error, NoImage):
                    imageless.append(record.offset)
                elif result.error and result.size:
                    tolerated[record.offset] = str(result.error)
                elif result.error:
                    problems = undecoded if result.may_be_valid else damaged
                    problems[record.offset] = with_remedy(result.error)
            if on_images:
                sizes = [result.size for _, result in results if result.size]
                on_images([record for record, result in results if result.size], sizes)
            bar.update(record.end - done)
            done = record.end
    columns = [np.frombuffer(column, np.int64) for column in (offsets, ids, imageless)]
    return Survey(
        file.size,
        columns[0],
        columns[1],
        gaps,
        holds_images,
        str(instead) if isinstance(instead, RawPixels) else "",
        damaged,
        undecoded,
        columns[2],
        tolerated,
    )
