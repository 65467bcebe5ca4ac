"""What the commands make of stored fields."""

import json

import cv2
import numpy as np
import pytest

from gluon_records import RecordFileDataset
from gluon_records.datasets.sheets.overlays import CROWD_COLOUR, KEYPOINT_COLOUR
from gluon_records.records.fields import encode_fields

from ..records.annotated import (
    SIZE,
    annotated_record,
    annotation,
    label_of,
    with_fields,
    write_annotated,
)
from ..support import encode, write_payloads

BLACK = encode(np.zeros((*SIZE[::-1], 3), np.uint8), ".png")
LABEL = label_of(annotation())
CUT = with_fields(BLACK, encode_fields({"objects": annotation()})[:-4], LABEL, 1)


def good(key=0, **fields):
    return annotated_record(annotation(crowd=1), key, BLACK, **fields)


def changed(**parts):
    return annotated_record(annotation(crowd=1)._replace(**parts), 1, BLACK, LABEL)


BAD = {
    "damaged stored fields": CUT,
    "no stored fields where": with_fields(BLACK, b"gone", LABEL, 1),
    "do not add up": changed(size=(64, 47)),
    "not finite": changed(keypoints=np.full((3, 2, 3), np.inf)),
    "disagree on the box of its object 1": changed(to_image=np.eye(2, 3) / 60),
    "disagree on the class of its object 2": annotated_record(annotation((0, 5)), 1, label=LABEL),
    "2 objects in its label, and 1": annotated_record(annotation((0,)), 1, label=LABEL),
}


@pytest.mark.parametrize("problem", BAD)
def test_verify_names_the_record_with_bad_fields(cli, tmp_path, problem):
    path = write_payloads(tmp_path / "a.rec", [good(), BAD[problem], good(2)])
    first, verdict = cli("verify", path, status=1).out.splitlines()
    assert first.startswith("record 1 ") and problem in first
    assert "1 bad" in verdict and "pack it again" in verdict and "reindex" not in verdict


def test_verify_accepts_turned_clipped_and_empty_annotations(cli, tmp_path):
    turned = annotation()._replace(to_image=np.array([[0, -1 / 48, 1], [1 / 64, 0, 0]]))
    path = write_annotated(tmp_path / "a.rec", [turned, annotation(shift=9), annotation((), 0)])
    assert "all 3 records are valid" in cli("verify", path).out


def test_extract_and_pack_give_the_same_records(cli, tmp_path):
    payloads = [good(image_id="a"), annotated_record(annotation(()), 1), good(2, note=[1, None])]
    cli("extract", write_payloads(tmp_path / "a.rec", payloads), "out")
    assert (tmp_path / "out/images/0.png").read_bytes() == BLACK
    cli("pack", "out/list.jsonl", "b.rec")
    assert sorted(RecordFileDataset(tmp_path / "b.rec")) == sorted(payloads)


def test_extract_says_which_fields_it_has_lost(cli, tmp_path):
    out = cli("extract", write_payloads(tmp_path / "a.rec", [good(), CUT]), "out", status=1).out
    assert "without its stored fields: record 1 " in out
    assert (tmp_path / "out/images/1.png").read_bytes() == BLACK
    cli("pack", "out/list.jsonl", "b.rec")
    cli("verify", "b.rec")


def test_info_says_what_is_stored(cli, tmp_path):
    path = write_payloads(tmp_path / "a.rec", [good(), CUT, good(2, image_id=9)])
    out = cli("info", path).out
    assert "'objects' in 2, 'image_id' in 1" in out and "fields of 1 sampled record" in out
    assert "6 in that sample: 6 with outlines, 4 with keypoints, 2 of crowds" in out
    assert json.loads(cli("info", path, "--json").out)["sample"]["bytes"]["max"] == len(BLACK)


def test_show_draws_outlines_keypoints_and_crowds(cli, tmp_path):
    annotated = annotation(crowd=1)
    annotated.points[2] = 12, 18  # the first outline now has an edge from here to (4, 30)
    path = write_payloads(tmp_path / "a.rec", [annotated_record(annotated, 0, BLACK), CUT])
    assert "damaged stored fields" in cli("show", path, "--boxes").err
    picture = cv2.imread("sheet.png")[46:166, 6:166, ::-1]  # 2.5 times the image

    def at(x, y):
        return picture[int(2.5 * y), int(2.5 * x)].tolist()

    assert at(60, 22) == list(KEYPOINT_COLOUR)
    assert at(12, 38) == [level // 2 for level in CROWD_COLOUR]
    assert at(8, 24)[0] > 50 and at(16, 26) == [0, 0, 0]
