import os
import pickle

import pytest

from gluon_records import DataLoader, ImageRecordDataset, RecordError, RecordFileDataset, recordio
from gluon_records.cli import main

from ..support import (
    checked_labels,
    numbered_image,
    offsets_of,
    overwrite,
    write_images,
    write_payloads,
)


def face_file(path, first=1, count=12, header_last=False, vector=False):
    """Images with the keys from `first`, three to an identity."""
    end, identities = first + count, count // 3
    labels = [[n // 3, 0.0] if vector else n // 3 for n in range(count)]
    images = [(first + n, labels[n], numbered_image(n // 3)) for n in range(count)]
    header = [(0, [float(end), float(end + identities)], b"")]
    people = [(end + n, [first + 3.0 * n, first + 3.0 * n + 3], b"") for n in range(identities)]
    records = images + (people + header if header_last else header + people)
    payloads = [recordio.pack((0, label, key, 0), image) for key, label, image in records]
    return write_payloads(path, payloads, [key for key, _, _ in records])


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize("vector", [True, False])
@pytest.mark.parametrize("header_last", [True, False])
def test_an_insightface_file_gives_its_images_alone(tmp_path, header_last, vector, indexed):
    path = face_file(tmp_path / "a.rec", header_last=header_last, vector=vector)
    if not indexed:
        os.remove(path.with_suffix(".idx"))
    dataset = pickle.loads(pickle.dumps(ImageRecordDataset(path, label="class")))
    assert dataset.keys.tolist() == list(range(1, 13))
    assert checked_labels(DataLoader(dataset, 5)) == [n // 3 for n in range(12)]
    assert len(ImageRecordDataset(path, layout="insightface")) == 12
    assert len(ImageRecordDataset(path, layout="plain")) == len(RecordFileDataset(path)) == 17


@pytest.mark.parametrize("first", [2**24 + n for n in range(4)] + [2**26 + n for n in range(8)])
def test_rounded_bounds_lose_no_image_and_add_no_identity(tmp_path, first):
    dataset = ImageRecordDataset(face_file(tmp_path / "a.rec", first))
    assert dataset.keys.tolist() == list(range(first, first + 12))


def test_face_files_join_and_their_bookkeeping_is_named_when_kept(tmp_path):
    paths = [face_file(tmp_path / name) for name in ("a.rec", "b.rec")]
    assert ImageRecordDataset(paths).labels.tolist() == [n // 3 for n in range(12)] * 2
    with pytest.raises(RecordError, match=r"record 0 .* holds no image"):
        ImageRecordDataset(paths[0], layout="plain")[12]


@pytest.mark.parametrize(
    "label",
    [0, [2, 3], [4, 5, 32, 32, 1, 0.1, 0.1, 0.9, 0.9]],
    ids=["webface", "multi", "detection"],
)
def test_a_file_whose_key_0_is_an_image_is_plain(tmp_path, label):
    path = write_images(tmp_path / "a.rec", [numbered_image(0)] * 6, [label] * 6)
    assert ImageRecordDataset(path).keys.tolist() == list(range(6))
    with pytest.raises(RecordError, match="no InsightFace header record"):
        ImageRecordDataset(path, layout="insightface")


def test_a_face_file_that_was_indexed_by_position_is_refused(tmp_path):
    path = face_file(tmp_path / "a.rec")
    path.with_suffix(".idx").write_text(
        "".join(f"{n}\t{at}\n" for n, at in enumerate(offsets_of(path)))
    )
    with pytest.raises(RecordError, match=r"InsightFace.*\n.*rec2idx.*\n.*layout='plain'"):
        ImageRecordDataset(path)
    assert len(ImageRecordDataset(path, layout="plain")) == len(RecordFileDataset(path)) == 17


@pytest.mark.parametrize("header_last", [True, False])
def test_a_face_file_that_has_lost_its_header_record_gives_its_images(tmp_path, header_last):
    path = face_file(tmp_path / "a.rec", header_last=header_last)
    overwrite(path, offsets_of(path)[-1 if header_last else 12], b"junk")
    assert main(["reindex", str(path)]) == 0
    assert ImageRecordDataset(path).keys.tolist() == list(range(1, 13))
