"""Whether a record that an index leaves out would have been a good sample."""

from __future__ import annotations

from ...errors import BadRecordError
from ...images.encoded import Decoding, EncodedImage
from ...images.formats import ImageError, NoImage, UnknownFormat
from ...records.checks import sampled
from ...records.header import header_problem, image_in
from ...records.index import Index
from ...records.reader import read_row
from ...storage.interface import StoredFile


def _image(payload: bytes) -> EncodedImage:
    """As `reindex` opens it, whatever the dataset's own options are."""
    flag = int.from_bytes(payload[:4], "little")
    if problem := header_problem(flag, len(payload)):
        raise UnknownFormat(problem)
    return EncodedImage(image_in(payload), Decoding())


def _holds_images(file: StoredFile, index: Index) -> bool:
    for row in sampled(file, len(index.offsets), 8):
        try:
            _image(read_row(file, index, row).payload)
        except (BadRecordError, NoImage, UnknownFormat):
            continue
        except ImageError:
            return True
        return True
    return False


def is_good_image(file: StoredFile, index: Index, payload: bytes) -> bool:
    try:
        _image(payload).check()
    except ImageError:
        return False
    return True


def is_good_record(file: StoredFile, index: Index, payload: bytes) -> bool:
    """Any whole record is, unless its file holds images and its own is damaged."""
    try:
        _image(payload).check()
    except NoImage:
        return True
    except ImageError:
        return not _holds_images(file, index)
    return True
