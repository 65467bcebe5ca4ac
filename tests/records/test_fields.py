"""An image ends before its record's stored fields, whoever reads it."""

import random

import numpy as np
import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError, recordio
from gluon_records import transforms as T
from gluon_records.cli import main
from gluon_records.records.fields import FieldsError, decode_fields, encode_fields
from gluon_records.sources.source import Reading

from ..fuzz import fields_round
from ..support import (
    banded,
    by_pillow,
    encode,
    npy,
    picture,
    same_batches,
    write_images,
    write_payloads,
)
from .annotated import annotation, with_fields

PIXELS = banded(40, 56)
FIELDS = {"objects": annotation(crowd=0), "caption": "a cat"}
IMAGES = [
    *(encode(PIXELS, extension) for extension in (".jpg", ".png", ".bmp", ".tif", ".webp")),
    by_pillow(PIXELS, "JPEG", progressive=True),
    npy(PIXELS),
]


def written(path, images, fields=FIELDS):
    return write_payloads(path, [with_fields(one, fields, n, n) for n, one in enumerate(images)])


@pytest.mark.parametrize("has_checksums", [False, True])
def test_fields_change_no_image(tmp_path, executor, has_checksums):
    path = written(tmp_path / "a.rec", IMAGES)
    if has_checksums:
        main(["checksum", str(path)])
    dataset = ImageRecordDataset(path)
    bare = ImageRecordDataset(write_images(tmp_path / "b.rec", IMAGES))
    cached = dataset.cache(1 << 20)
    for one in (dataset, cached, cached):
        assert same_batches(one, bare)
        crops = [DataLoader(side.transform(T.CenterCrop(9)), 4) for side in (one, bare)]
        assert same_batches(*crops)
    assert main(["verify", str(written(tmp_path / "c.rec", IMAGES, {"caption": ""}))]) == 0


def test_what_a_device_decodes_is_the_image_alone(tmp_path, executor):
    source = ImageRecordDataset(written(tmp_path / "a.rec", IMAGES))._pipeline.source
    images, _ = source.read(np.arange(len(IMAGES)), Reading())
    assert [one.data for one in images.all_encoded(slice(0, len(IMAGES)))] == IMAGES


@pytest.mark.parametrize("extension", [".jpg", ".png"])
def test_fields_do_not_complete_an_image_that_is_cut_short(tmp_path, executor, extension):
    whole = encode(PIXELS, extension)
    cut = whole[:-20]
    # These fields end as the image should have.
    record = with_fields(cut, encode_fields({}) + whole[-20:])
    errors = []
    for payload in (record, recordio.pack((0, 0, 0, 0), cut)):
        with pytest.raises(RecordError) as error:
            ImageRecordDataset(write_payloads(tmp_path / "a.rec", [payload]))[0]
        errors.append(str(error.value))
    assert errors[0] == errors[1]


def test_unpack_keeps_the_fields_and_unpack_img_passes_over_them():
    record = with_fields(IMAGES[1], FIELDS)
    assert recordio.pack(*recordio.unpack(record)) == record
    header, image = recordio.unpack_img(record)
    assert np.array_equal(image[..., ::-1], PIXELS)
    assert recordio.unpack(recordio.pack_img(header, image))[0].id2 == 0


@pytest.mark.parametrize("side", [1, 200])
def test_an_image_under_the_header_of_a_record_with_fields_is_read(tmp_path, executor, side):
    """As MXNet's `pack_img` leaves it, when a script encodes a file's images again."""
    header, _ = recordio.unpack(with_fields(IMAGES[0], FIELDS))
    image = picture(side, side)
    path = write_payloads(tmp_path / "a.rec", [recordio.pack(header, encode(image, ".png"))])
    assert np.array_equal(ImageRecordDataset(path)[0][0], image)


def test_json_that_is_nested_too_deeply_is_damage():
    flat = encode_fields({"a": "x" * 199_998})
    with pytest.raises(FieldsError, match="damaged"):
        decode_fields(flat[:-200_000] + b"[" * 200_000)


def test_mutated_fields(tmp_path):
    rng = random.Random(0)
    for _ in range(10):
        fields_round(tmp_path / "a.rec", rng)


def test_only_the_fields_that_are_asked_for_are_parsed():
    encoded = encode_fields({"mask": b"\xff\0", "caption": "a cat", "other": [1]})
    assert decode_fields(encoded) == {"mask": b"\xff\0", "caption": "a cat", "other": [1]}
    assert decode_fields(encoded[:-1] + b"?", only={"caption"}) == {"caption": "a cat"}
