"""A summary of a file: every label, and a sample of the images."""

from __future__ import annotations

from collections import Counter
from typing import Any, Callable

import numpy as np

from .. import native
from ..base.types import Array
from ..convert.classes import class_names
from ..convert.work import progress
from ..errors import ReadError, RecordError
from ..fields.boxes import look_like_boxes
from ..images.encoded import Decoding, EncodedImage
from ..images.formats import ImageError
from ..images.progressive import Census, is_progressive
from ..images.raw_pixels import RawPixels
from ..records.checks import spread
from ..records.checksums import open_sums
from ..records.class_names import Column, columns_beside
from ..records.fields import split_fields
from ..records.header import HEADER, unpack
from ..records.index import Index
from ..records.index_watch import IndexWatch
from ..records.reader import open_index, read_row, read_rows
from ..records.sum_file import UnusableSums
from ..sources.rec.headers import HEAD_SIZE, Headers
from ..sources.rec.layouts import face_bound, holds_headers, select_images
from ..sources.rec.sample_tests import is_good_record
from ..sources.verification import FaceImages
from ..storage.interface import StoredFile
from .field_tally import FieldTally
from .subject import Subject

_SAMPLE = 200
_CHUNK = 1 << 13


def extremes(values: Any) -> dict[str, int]:
    low, middle, high = np.quantile(values, [0, 0.5, 1]).round().astype(int).tolist()
    return {"min": low, "median": middle, "max": high}


def _sample_records(
    file: StoredFile, index: Index, remarks: list[str]
) -> tuple[dict[str, Any], list[Array]]:
    """What the sampled records' images and stored fields are like, and their labels."""
    labels, tally = [], FieldTally()

    def image_of(row: int) -> bytes:
        header, data = unpack(read_row(file, index, row).payload)
        labels.append(np.array(header.label, np.float32, ndmin=1))
        tally.add(data, header.id2)
        return split_fields(data, header.id2)[0]

    sample = sample_images(file, len(index.offsets), image_of, index.key, remarks)
    if fields := tally.summary():
        sample["fields"] = fields
    return sample, labels


def sample_images(
    file: StoredFile,
    count: int,
    image_of: Callable[[int], bytes],
    key_of: Callable[[int], object],
    remarks: list[str],
) -> dict[str, Any]:
    """What some of a file's `count` images are like."""
    formats: Counter[str] = Counter()
    census = Census()
    sizes = []
    rows = spread(count, _SAMPLE)
    for row in rows:
        try:
            data = image_of(row)
            image = EncodedImage(data, Decoding(max_pixels=2**62))
        except ReadError:
            raise
        except RawPixels as error:
            if not formats["raw pixels"]:
                remarks.append(f"Record {key_of(row)!r} {error}.")
            formats["raw pixels"] += 1
            continue
        except (RecordError, ImageError):
            file.check_unchanged()
            formats["unreadable"] += 1
            continue
        formats[image.description.format if image.description else "other"] += 1
        sizes.append([*image.size, len(data)])
        census.add(len(data), progressive=is_progressive(data))
    summary: dict[str, Any] = {"sampled": len(rows), "formats": dict(formats.most_common())}
    summary.update(progressive=census.progressive, baseline_would_pay=census.transcoding_pays)
    summary.update(zip(("width", "height", "bytes"), map(extremes, zip(*sizes))))
    return summary


def _kind(labels: list[Array], columns: list[Column]) -> str | None:
    """What the labels look like. It is a guess, since the format does not record their kind."""
    if len(columns) <= 1 and look_like_boxes(labels):
        return "detection"
    if not labels or class_names(columns):
        return None
    binary = all(
        len(label) == len(labels[0]) > 1 and np.isin(label, (0, 1)).all() for label in labels
    )
    return "multi-label" if binary else None


def _tally(file: StoredFile, index: Index, flags: int) -> tuple[Counter[int], Counter[float], int]:
    """How often each label width and each first value comes, and how many have no label.

    For multi-label data, `flags` is the label's width, and the ones at each position are counted.
    """
    widths: Counter[int] = Counter()
    values: Counter[float] = Counter()
    unreadable, total = 0, len(index.offsets)
    with progress("reading labels", total) as bar:
        for start in range(0, total, _CHUNK):
            rows = np.arange(start, min(start + _CHUNK, total))
            headers = Headers(read_rows(file, index, rows, max(HEAD_SIZE, HEADER.size + 4 * flags)))
            widths.update(headers.counts[headers.valid].tolist())
            if flags:
                ones = headers.vectors(flags)[headers.counts == flags] == 1
                values.update(dict(enumerate(ones.sum(axis=0).tolist())))
            else:
                values.update(
                    np.nan_to_num(headers.first_labels()[headers.valid], nan=0.5).tolist()
                )
            unreadable += len(rows) - int(headers.valid.sum())
            bar.update(len(rows))
    return widths, values, unreadable


def _named_by_annotations(columns: list[Column]) -> dict[str, Any]:
    if not columns:
        return {}
    first = columns[0]
    known = {
        "category_ids": first.ids,
        "keypoints": first.keypoints,
        "keypoint_pairs": first.keypoint_pairs,
    }
    return {key: value for key, value in known.items() if value is not None}


def _labels(
    file: StoredFile, index: Index, sampled: list[Array], columns: list[Column]
) -> dict[str, Any]:
    kind = _kind(sampled, columns)
    widths, values, unreadable = _tally(
        file, index, len(sampled[0]) if kind == "multi-label" else 0
    )
    names = [column.name for column in columns] if kind == "multi-label" else class_names(columns)
    classes = None
    if kind != "detection" and values and all(float(value).is_integer() for value in values):
        counts = {**dict.fromkeys(range(len(names)), 0), **{int(v): n for v, n in values.items()}}
        classes = [
            {
                "label": label,
                "name": names[label] if 0 <= label < len(names) else None,
                "count": count,
            }
            for label, count in sorted(counts.items())
        ]
    return {
        "label_shapes": [[width] if width else [] for width in sorted(widths)],
        "looks_like": kind,
        "classes": classes,
        "class_names": names or None,
        **_named_by_annotations(columns),
        "balance": extremes([one["count"] for one in classes]) if classes else None,
        "unreadable": unreadable,
    }


def native_decoder() -> str | None:
    if not native.core:
        return None
    name = f"libjpeg-turbo {native.core.LIBJPEG_TURBO}"
    return (
        name if native.core.OWN_HUFFMAN else f"a stand-in for {name}, without our Huffman decoder"
    )


def _check_beside(subject: Subject, index: Index, remarks: list[str]) -> str | None:
    """Remark on a .sum or an index that a dataset would refuse. Returns what to say of the .sum."""
    try:
        table = open_sums(subject.file, index.offsets)
        state = table.file.path if table else None
    except UnusableSums as problem:
        remarks.append(str(problem))
        table, state = None, "unusable"
    try:
        IndexWatch(is_good_record).open(subject.file, index, table, named=bool(subject.index_name))
    except ReadError:
        raise
    except RecordError as error:
        remarks.append(str(error).replace("\n", " "))
    return state


def _of_records(subject: Subject, remarks: list[str]) -> dict[str, Any]:
    file = subject.file
    index = open_index(file, subject.index_name)
    if file.is_appended:
        remarks.append(subject.remark_on_append)
    summary: dict[str, Any] = {
        "index": index.path,
        "checksums": _check_beside(subject, index, remarks),
        "records": len(index.offsets),
        "layout": "not images",
    }
    if holds_headers(file, index):
        layout = "plain" if face_bound(file, index) is None else "insightface"
        index = select_images("auto", file, index)
        sample, labels = _sample_records(file, index, remarks)
        summary.update(layout=layout, images=len(index.offsets), sample=sample)
        summary.update(_labels(file, index, labels, columns_beside(file)))
    return summary


def _of_pairs(subject: Subject, remarks: list[str]) -> dict[str, Any]:
    images = FaceImages(subject.file.location)
    return {
        "layout": "verification",
        "images": len(images),
        "pairs": len(images.same),
        "same": int(images.same.sum()),
        "sample": sample_images(subject.file, len(images), images.image, int, remarks),
    }


def info(subject: Subject) -> dict[str, Any]:
    """Plain data, fit for JSON."""
    remarks: list[str] = []
    return {
        "file": subject.name,
        "bytes": subject.file.size,
        **(_of_pairs if subject.is_verification_set else _of_records)(subject, remarks),
        "native_decoder": native_decoder(),
        "remarks": remarks,
    }
