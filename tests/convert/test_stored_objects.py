"""What pack --boxes stores after each image, and the way back through a list.jsonl."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageOps

from gluon_records.convert.lists.outlines import outline_of
from gluon_records.records.annotation import NO_ID

from ..support import by_pillow, encode, outside_files, picture
from .conftest import put
from .stored import annotations_in, column_of, records_in

TRIANGLE = [10, 20, 50, 20, 10.1, 60]
RUNS = {"size": [80, 100], "counts": [165, 3, 76, 9, 7747]}
OBJECTS = [
    {"id": 4, "bbox": [2, 4, 2, 9], "iscrowd": 1, "segmentation": RUNS},
    {"id": 5, "bbox": [10, 20, 40, 40], "area": 7.5, "segmentation": [TRIANGLE, [1, 2, 3, 4]]},
    {"id": 6, "bbox": [5, 5, 0, 9], "segmentation": [[5, 5, 5, 14, 5, 6]]},
    {"id": 2**40, "bbox": [90, -2, 12, 9], "category_id": 9, "keypoints": [91, 3, 2, 0, 0, 0]},
]


def coco(objects, image=()):
    return {
        "images": [{"id": 3, "file_name": "a.png", **dict(image)}, {"id": 8, "file_name": "b.png"}],
        "annotations": [{"image_id": 3, "category_id": 2, **one} for one in objects],
        "categories": [
            {"id": 9, "name": "owl", "keypoints": ["left_eye", "right_eye"]},
            {"id": 2, "name": "fox"},
        ],
    }


@pytest.fixture
def pack(cli, tmp_path):
    """Packs COCO's JSON, or the text of a CSV, for two images of 100 x 80."""
    for name in ("a.png", "b.png"):
        put(tmp_path / name, encode(picture(100, 80), ".png"))

    def run(content, *flags, status=0):
        name, text = ("a.csv", content) if isinstance(content, str) else ("a.json", None)
        put(tmp_path / name, (text or json.dumps(content)).encode())
        return cli("pack", name, "a.rec", "--boxes", "--force", *flags, status=status).err

    return run


def labels_in(path):
    return [header.label.tolist() for header, _, _ in records_in(path)]


def test_all_of_an_annotation_is_stored(pack, tmp_path):
    pack(coco(OBJECTS))
    annotation, empty = annotations_in("a.rec")
    assert annotation.objects["id"].tolist() == [5, 2**40, 4]
    assert annotation.objects["class"].tolist() == [0, 1, 0]
    assert annotation.objects["is_crowd"].tolist() == [0, 0, 1]
    assert annotation.objects["area"].tolist() == [7.5, 108, 12]
    assert annotation.objects["box"].tolist() == [[10, 20, 50, 60], [90, -2, 102, 7], [2, 4, 4, 13]]
    assert annotation.polygon_sizes.tolist() == [3, 2]
    assert np.allclose(annotation.points.ravel(), [*TRIANGLE, 1, 2, 3, 4])
    assert annotation.runs.tolist() == RUNS["counts"]
    assert annotation.keypoints.reshape(3, 6).tolist() == [[0] * 6, [91, 3, 2, 0, 0, 0], [0] * 6]
    assert empty.keypoints.shape == (0, 2, 3) and empty.size == annotation.size == (100, 80)
    assert column_of("a.rec")[1:] == (["fox", "owl"], [2, 9], ["left_eye", "right_eye"], [[0, 1]])
    assert next(records_in("a.rec"))[1] == (tmp_path / "a.png").read_bytes()


def test_boxes_only_gives_the_same_labels_without_fields(pack):
    pack(coco(OBJECTS))
    labels = labels_in("a.rec")
    pack(
        coco([OBJECTS[0], {**OBJECTS[1], "segmentation": [[1, 2, 3]]}, OBJECTS[3]]), "--boxes-only"
    )
    assert labels_in("a.rec") == labels
    assert [(header.id2, fields) for header, _, fields in records_in("a.rec")] == [(0, {})] * 2


@pytest.mark.parametrize("kind", ["instances", "person_keypoints"])
def test_cocos_own_files_agree_with_pycocotools(cli, kind):
    (source,) = outside_files(f"coco/annotations/{kind}_train2017.json")
    reference = pytest.importorskip("pycocotools.coco").COCO(source)
    masks = pytest.importorskip("pycocotools.mask")
    cli("pack", source, "a.rec", "--boxes")
    ids = column_of("a.rec").ids
    assert ids == sorted(reference.getCatIds())
    for header, _, fields in records_in("a.rec"):
        annotation = fields["objects"]
        width, height = annotation.size
        assert sorted(annotation.objects["id"]) == sorted(reference.getAnnIds(header.id))
        polygons = iter(np.split(annotation.points, annotation.polygon_sizes.cumsum()))
        runs = np.split(annotation.runs, annotation.objects["run_count"].cumsum())
        for one, counts, keypoints in zip(annotation.objects, runs, annotation.keypoints):
            (wanted,) = reference.loadAnns(int(one["id"]))
            assert (ids[one["class"]], one["area"]) == (wanted["category_id"], wanted["area"])
            assert one["is_crowd"] == wanted["iscrowd"]
            assert keypoints.ravel().tolist() == wanted.get("keypoints", [])
            assert np.allclose(one["box"] - [0, 0, *one["box"][:2]], wanted["bbox"])
            if len(counts):
                stored = {"size": [height, width], "counts": counts.tolist()}
                assert masks.frPyObjects(stored, height, width) == reference.annToRLE(wanted)
            for polygon in wanted["segmentation"] if one["polygon_count"] else ():
                assert np.allclose(next(polygons).ravel(), polygon)
        assert [len(rest) for rest in polygons] == [0]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=60)))
def test_compressed_run_lengths_are_those_that_pycocotools_encoded(mask):
    encoded = pytest.importorskip("pycocotools.mask").encode(np.asfortranarray(mask, np.uint8))
    runs = outline_of({"size": encoded["size"], "counts": encoded["counts"].decode()})
    inside = (np.arange(len(runs.lengths)) % 2).repeat(runs.lengths)
    assert runs.size == mask.shape[::-1] and np.array_equal(inside, mask.ravel("F"))


@pytest.mark.parametrize(
    ("segmentation", "sizes", "area"),
    [
        (TRIANGLE, [3], 800),
        (np.reshape(TRIANGLE, (3, 2)).tolist(), [3], 800),
        ([np.reshape(TRIANGLE, (3, 2)).tolist()], [3], 800),
        ([[], list(map(str, TRIANGLE))], [3], 800),
        ([[-1, -1, 101, -1, 101, 81]], [3], 4182),
        ([[]], [], 1600),
        (None, [], 1600),
        ([RUNS], [], 12),
    ],
)
def test_outlines_as_tools_write_them(pack, segmentation, sizes, area):
    pack(coco([{"bbox": [10, 20, 40, 40], "area": 0, "segmentation": segmentation}]))
    annotation = annotations_in("a.rec")[0]
    assert annotation.polygon_sizes.tolist() == sizes
    assert annotation.objects["area"] == pytest.approx(area)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"segmentation": [[1, 2, 3, 4, 5]]}, "a polygon of 5 numbers"),
        ({"segmentation": [[1, 2, 3, "x", 5, 6]]}, "a polygon with something other than numbers"),
        ({"segmentation": [[1, 2, 3, None, 5, 6]]}, "a polygon with a number that is not finite"),
        ({"segmentation": "mask.png"}, "a segmentation that is neither"),
        ({"segmentation": {**RUNS, "counts": [1, 2]}}, "run lengths that add up to 3,"),
        ({"segmentation": {**RUNS, "counts": [8001, -1]}}, "a run length that is not"),
        ({"segmentation": {**RUNS, "counts": "Zb1 l"}}, "run lengths whose text"),
        ({"segmentation": {"counts": [8000]}}, "run lengths without a size"),
        ({"segmentation": {"size": [80, 100]}}, "run lengths without counts"),
        ({"segmentation": {"size": [2, 3], "counts": [6]}}, "run lengths for 3 x 2 pixels"),
        ({"keypoints": [1, 2, 2, 1]}, "keypoints of 4 numbers"),
        ({"area": "large"}, "the area 'large'"),
    ],
)
def test_a_malformed_outline_is_named(pack, wrong, message):
    content = coco([OBJECTS[1], {"bbox": [1, 1, 5, 5], **wrong}], {"width": 100, "height": 80})
    error = pack(content, status=1)
    assert f"a.json: 'a.png' has, in item 2 of 'annotations', {message}" in error
    assert "--boxes-only" in error
    pack(content, "--skip-bad")
    assert [header.id for header, _, _ in records_in("a.rec")] == [8]


def test_run_lengths_must_fit_the_image_itself(pack):
    turned = {"bbox": [1, 1, 5, 5], "segmentation": {**RUNS, "size": [100, 80]}}
    assert "is 100 x 80 pixels, but has run lengths for 80 x 100" in pack(coco([turned]), status=1)


@pytest.mark.parametrize(
    ("used", "ids"), [([2], [2, 9]), ([0], [0, 9]), ([9], [2, 9]), ([0, 2], None)]
)
def test_categories_of_one_name_get_the_id_that_their_objects_have(pack, used, ids):
    content = coco([{"bbox": [5, 5, 9, 9], "category_id": key} for key in used])
    content["categories"].append({"id": 0, "name": "fox", "supercategory": "none"})
    assert ("give each category its own name" in pack(content)) == (ids is None)
    assert column_of("a.rec")[1:3] == (["fox", "owl"], ids)


def test_ids_that_are_text(pack):
    content = coco([{"id": "c0ffee", "bbox": [1, 1, 5, 5], "image_id": "x"}], {"id": "x"})
    assert "loses those of 1 annotation" in pack(content)
    found = [(header.id, fields["image_id"]) for header, _, fields in records_in("a.rec")]
    assert found == [(0, "x"), (1, 8)] and annotations_in("a.rec")[0].objects["id"] == NO_ID


def test_a_csv_keeps_its_crowds_and_is_stored_in_pixels(pack):
    rows = "a.png,fox,0.5,0.5,1,1,1", "a.png,owl,0.1,0.25,0.5,0.75,0", "b.png,fox,0,0,1,1,1"
    pack("\n".join(["file,class,xmin,ymin,xmax,ymax,iscrowd", *rows]))
    first, second = annotations_in("a.rec")
    assert first.objects["box"].tolist() == [[10, 20, 50, 60], [50, 40, 100, 80]]
    assert first.objects[["class", "is_crowd", "area"]].tolist() == [(1, 0, 1600), (0, 1, 2000)]
    assert second.objects["is_crowd"].tolist() == [1] and labels_in("a.rec")[1][2] == -1
    assert json.loads(Path("a.classes.json").read_text())["columns"] == [
        {"name": "class", "classes": ["fox", "owl"]}
    ]


@pytest.mark.parametrize("flags", [[], ["--resize", 24], ["--color", -1]])
@pytest.mark.parametrize(
    ("orientation", "upright"), [*((n, True) for n in range(1, 9)), (5, False), (8, False)]
)
def test_the_matrix_leads_to_the_stored_pixels(pack, tmp_path, orientation, upright, flags):
    def centre_of(pixels):
        rows, columns = np.nonzero(np.atleast_3d(pixels)[..., 0] > 127)
        return np.array([columns.mean(), rows.mean()]) + 0.5

    stored, exif = np.zeros((48, 80), np.uint8), Image.Exif()
    stored[8:16, 16:32], exif[274] = 255, orientation
    path = put(tmp_path / "a.png", by_pillow(stored, "JPEG", exif=exif))
    seen = np.asarray(ImageOps.exif_transpose(Image.open(path))) if upright else stored
    height, width = seen.shape
    one = {"bbox": [1, 1, 5, 5], "keypoints": [*centre_of(seen), 2]}
    pack(coco([one], {"width": width, "height": height}), *flags)
    _, image, fields = next(records_in("a.rec"))
    pixels, annotation = np.asarray(Image.open(put(tmp_path / "out", image))), fields["objects"]
    fractions = annotation.to_image @ [*annotation.keypoints[0, 0, :2], 1]
    assert annotation.size == (width, height)
    assert np.allclose(fractions * pixels.shape[1::-1], centre_of(pixels))


def test_a_list_packs_back_to_the_same_bytes(pack, cli):
    pack(coco([{**one, "image_id": "x"} for one in OBJECTS], {"id": "x"}))
    cli("extract", "a.rec", "out")
    listed = "out/list.jsonl"
    cli("pack", listed, "b.rec")
    assert column_of("b.rec") == column_of("a.rec")
    assert Path("b.rec").read_bytes() == Path("a.rec").read_bytes()
    cli("pack", listed, "c.rec", "--resize", 40)
    assert annotations_in("c.rec")[0].encoded() == annotations_in("a.rec")[0].encoded()
    assert "leave behind" in cli("pack", listed, "d.rec", "--center-crop", status=1).err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "stored fields of version 2"),
        ('"id2": 0', '"id2": 5', "both an id2 and stored fields"),
        ("7747", "7746", "run lengths that do not add up"),
        ("10.1, 60.0", "10.1", "a polygon of 5 numbers"),
        ('"to_image"', '"matrix"', "stored fields without the key 'to_image'"),
        ('"keypoint_count": 2', '"keypoint_count": 3', "an object without 3 numbers"),
    ],
)
def test_a_wrong_list_is_refused(pack, cli, tmp_path, old, new, message):
    pack(coco(OBJECTS))
    cli("extract", "a.rec", "out")
    listed = tmp_path / "out/list.jsonl"
    listed.write_text(listed.read_text().replace(old, new))
    assert f"line 1 has {message}" in cli("pack", listed, "b.rec", status=1).err


@pytest.mark.parametrize("kind", [".jpg", ".png", ".bmp", ".tif", "unclosed", "cut short"])
def test_mxnet_passes_over_the_fields(mx, pack, tmp_path, kind):
    def pixels():
        first = mx.recordio.unpack(mx.recordio.MXRecordIO("a.rec", "r").read())[1]
        batches = mx.io.ImageDetRecordIter(
            path_imgrec="a.rec", batch_size=2, data_shape=(3, 80, 100)
        )
        return mx.image.imdecode(first).asnumpy(), next(batches).data[0].asnumpy()

    image = encode(picture(100, 80), kind if kind.startswith(".") else ".jpg")
    image = image[: {"unclosed": -2, "cut short": -200}.get(kind)]
    put(tmp_path / "a.png", image)
    pack(coco(OBJECTS), "--lenient")
    with_fields = pixels()
    put(tmp_path / "a.png", image if kind.startswith(".") else image + b"\xff\xd9")
    pack(coco(OBJECTS), "--lenient", "--boxes-only")
    assert all(map(np.array_equal, with_fields, pixels()))
