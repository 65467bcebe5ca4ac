"""Reading label="objects". How the steps move them is tested with the steps."""

import os
import pickle

import numpy as np
import pytest
from PIL import Image

from gluon_records import DataLoader, ImageRecordDataset, RecordError, native, recordio
from gluon_records import transforms as T
from gluon_records.cli import main
from gluon_records.records.fields import encode_fields
from gluon_records.sources import seek_index
from gluon_records.sources.rec.files import RecordImageFiles

from ..records.annotated import (
    BOXES,
    CROWD_BOX,
    SIZE,
    annotated_record,
    annotation,
    filled,
    label_of,
    with_fields,
    write_annotated,
)
from ..support import (
    MAGIC,
    banded,
    by_pillow,
    encode,
    noise,
    npy,
    overwrite,
    picture,
    write_payloads,
)

ALL = ["iscrowd", "area", "masks", "keypoints"]
IMAGE = encode(picture(*SIZE))


def opened(path, keys=ALL, **options):
    return ImageRecordDataset(path, label="objects", target_keys=keys, **options)


def plain(target):
    return {key: np.asarray(value).tolist() for key, value in target.items()}


def epoch(dataset, **options):
    """Each sample's target, and the loader."""
    loader = DataLoader(dataset, 4, seed=0, **options)
    return [plain(target) for _, targets in loader for target in targets], loader


def without_fields(key=0):
    return recordio.pack((0, label_of(annotation()), key, 0), IMAGE)


@pytest.fixture
def path(tmp_path):
    annotations = [annotation(crowd=1), annotation(()), *(annotation(shift=n) for n in range(4))]
    return write_annotated(tmp_path / "a.rec", annotations, ["cat", "dog"], [17, 18])


def test_a_target_has_what_was_annotated(path, executor):
    target = opened(path)[0][1]
    np.testing.assert_allclose(target["boxes"], [*BOXES, CROWD_BOX], atol=1e-4)
    np.testing.assert_allclose(target["matrix"], np.eye(2, 3), atol=1e-6)
    np.testing.assert_allclose(target["area"], [16 * 24, 30 * 12, 16])
    np.testing.assert_allclose(target["keypoints"][1], [[30, 10, 2], [60, 22, 2]])
    assert target["labels"].tolist() == [1, 2, 2] and target["iscrowd"].tolist() == [0, 0, 1]
    assert np.array_equal(target["masks"], list(map(filled, [*BOXES, CROWD_BOX])))
    assert opened(path)[1][1]["masks"].shape == (0, 48, 64)
    usual = opened(path, None)[0][1]
    assert sorted(usual) == ["boxes", "image_id", "labels", "matrix"] and len(usual["boxes"]) == 2


@pytest.mark.parametrize(
    "workers", [{}, {"num_workers": 2}, {"num_workers": 1, "thread_pool": False}]
)
def test_batches_hold_what_single_samples_do(path, workers):
    dataset = opened(path)
    assert epoch(dataset, **workers)[0] == [plain(target) for _, target in dataset]


def test_the_image_id_is_the_field_or_else_the_key(tmp_path):
    payloads = [annotated_record(annotation(), image_id="a7"), annotated_record(annotation())]
    path = write_payloads(tmp_path / "a.rec", [*payloads, without_fields()], [5, 9, 11])
    assert [target["image_id"] for _, target in opened(path, None)] == ["a7", 9, 11]


def test_the_matrix_starts_at_the_annotation_of_a_resized_image(tmp_path):
    record = annotated_record(annotation(), image=encode(picture(32, 12)))
    target = opened(write_payloads(tmp_path / "a.rec", [record]))[0][1]
    np.testing.assert_allclose(target["matrix"], [[0.5, 0, 0], [0, 0.25, 0]], atol=1e-6)
    np.testing.assert_allclose(target["boxes"][0], [2, 1.5, 10, 7.5], atol=1e-5)


@pytest.mark.parametrize("exif", [False, True])
def test_the_annotation_is_in_the_frame_of_the_label(tmp_path, exif):
    tags = Image.Exif()
    tags[0x112] = 6  # a quarter turn
    record = annotated_record(annotation(), image=by_pillow(picture(48, 64), "JPEG", exif=tags))
    image, target = opened(write_payloads(tmp_path / "a.rec", [record]), exif=exif)[0]
    assert image.shape[:2] == target["masks"].shape[1:] == ((48, 64) if exif else (64, 48))
    np.testing.assert_allclose(target["keypoints"][..., :2].reshape(2, 4), target["boxes"], 1e-5)
    rows, columns = target["masks"][0].nonzero()
    found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    np.testing.assert_allclose(found, target["boxes"][0], atol=0.5)


def test_attributes_follow_views_and_pickles(path):
    dataset = opened(path)
    views = dataset.sample([2, 0]), dataset.transform(T.Resize(8)), dataset.cache(1 << 20)
    eager = dataset.transform(lambda *sample: sample, lazy=False)
    for one in (dataset, *views, eager, pickle.loads(pickle.dumps(views[0]))):
        assert one.classes == ["__background__", "cat", "dog"]
        assert one.category_ids == [None, 17, 18]
    assert ImageRecordDataset(path, label="boxes").category_ids == [17, 18]
    expected = [plain(target) for _, target in opened(path, ["iscrowd", "area", "keypoints"])]
    assert list(map(plain, dataset.labels)) == expected
    assert list(map(plain, views[0].labels)) == [expected[2], expected[0]]
    with pytest.raises(AttributeError, match=r"its classes are in \.labels"):
        dataset.targets  # noqa: B018


def test_bad_arguments(path):
    with pytest.raises(ValueError, match="Add label='objects'"):
        ImageRecordDataset(path, label="boxes", target_keys=["masks"])
    with pytest.raises(ValueError, match="target_keys"):
        opened(path, ["mask"])
    with pytest.raises(AttributeError, match="Open another dataset"):
        opened(path).target_keys = ["masks"]


def test_a_file_without_fields_gives_boxes_and_refuses_the_rest(tmp_path, path):
    old = write_payloads(tmp_path / "old.rec", list(map(without_fields, range(3))))
    dataset = opened(old, None)
    np.testing.assert_allclose(dataset[1][1]["boxes"], BOXES, atol=1e-4)
    assert dataset.classes is None and dataset.category_ids is None
    for key in ALL:
        with pytest.raises(RecordError, match=rf"old\.rec has no '{key}'.*\nPack it again"):
            opened([path, old], [key])


def test_images_without_objects_do_not_hide_that_a_key_is_lacking(tmp_path):
    bare = annotation()._replace(keypoints=np.empty((2, 0, 3)))
    path = write_annotated(tmp_path / "a.rec", [annotation(())] * 6 + [bare] * 2)
    with pytest.raises(RecordError, match="from annotations that have keypoints"):
        opened(path)
    assert len(opened(path, ["masks"])[7][1]["masks"]) == 2


def _with(**parts):
    return annotated_record(annotation(crowd=0)._replace(**parts), label=label_of(annotation()))


_ENCODED = encode_fields({"objects": annotation()})
BAD = {
    "has no 'area' for one of its objects": without_fields(),
    "1 objects in its label, and 2": annotated_record(annotation(), label=[2, 5, 0, 0, 0, 1, 1]),
    "damaged stored fields": with_fields(IMAGE, _ENCODED[:-4], label_of(annotation())),
    "no stored fields where": with_fields(IMAGE, _ENCODED[1:], label_of(annotation())),
    "version 2": with_fields(IMAGE, b"GRFD\2\0\0\0", label_of(annotation())),
    "not finite": _with(to_image=np.full((2, 3), np.nan)),
    "without pixels": _with(to_image=np.zeros((2, 3))),
    "polygons that do not fit": _with(polygon_sizes=np.array([4, 400])),
    "do not add up": _with(size=(64, 49)),
    "is a single number": annotated_record(annotation(), label=3),
}


@pytest.mark.parametrize("problem", BAD)
def test_a_lone_bad_record_is_named_or_skipped(tmp_path, problem, executor):
    good = [annotated_record(annotation(shift=key), key) for key in range(4)]
    dataset = opened(write_payloads(tmp_path / "a.rec", [*good[:2], BAD[problem], *good[2:]]))
    with pytest.raises(RecordError, match=f"record 2 .*{problem}"):
        dataset[2]
    dataset = dataset.transform(T.Resize((32, 24)))
    targets, loader = epoch(dataset, on_error="skip", num_workers=2)
    assert len(loader.skipped) == 1 and len(targets) == 5
    assert all(target == plain(dataset[target["image_id"]][1]) for target in targets)


def two_files(tmp_path, names, ids):
    first = write_annotated(tmp_path / "a.rec", [annotation(crowd=0)], ["cat", "dog"], [17, 18])
    return [first, write_annotated(tmp_path / "b.rec", [annotation((1, 0), crowd=0)], names, ids)]


@pytest.mark.parametrize(
    ("classes", "labels", "ids"),
    [(None, [1, 3, 3], [None, 17, 18, 21]), ("separate", [4, 3, 3], [None, 17, 18, 21, 17])],
)
def test_several_files_renumber_crowds_and_ids(tmp_path, classes, labels, ids):
    dataset = opened(two_files(tmp_path, ["cow", "cat"], [21, 17]), classes=classes)
    assert [one["labels"] for one in epoch(dataset)[0]] == [[1, 2, 1], labels]
    assert [dataset.classes[label] for label in labels] == ["cat", "cow", "cow"]
    assert dataset.category_ids == ids


def test_separate_files_without_names_leave_room_for_a_class_of_crowds(tmp_path):
    paths = [write_annotated(tmp_path / f"{n}.rec", [annotation(crowd=4)]) for n in range(2)]
    assert opened(paths, classes="separate")[1][1]["labels"].tolist() == [6, 7, 10]


def test_ids_that_conflict_are_refused_and_missing_ones_are_none(tmp_path):
    for ids, reason in [([21, 1], "'cat' has the id 17 in"), ([18, 17], "id 18 is 'dog' in")]:
        dataset = opened(two_files(tmp_path, ["cow", "cat"], ids))
        with pytest.raises(AttributeError, match=reason):
            dataset.take(1).category_ids  # noqa: B018
    assert opened(two_files(tmp_path, ["cow", "cat"], None)).category_ids == [None, 17, 18, None]


@pytest.mark.parametrize("extension", [".jpg", ".bmp"])
def test_a_cache_keeps_the_fields(tmp_path, executor, monkeypatch, extension):
    image = encode(picture(*SIZE), extension)
    payloads = [annotated_record(annotation(shift=n), n, image, note="x" * n) for n in range(4)]
    dataset = opened(write_payloads(tmp_path / "a.rec", payloads))
    expected, cached = epoch(dataset)[0], dataset.cache(1 << 20)
    assert epoch(cached.sample([1, 2]))[0] == expected[1:3]
    assert epoch(cached)[0] == expected  # hits beside misses
    monkeypatch.setattr(RecordImageFiles, "heads", None)
    assert epoch(cached)[0] == expected
    assert plain(cached[3][1]) == expected[3]


def test_datasets_that_keep_no_fields_do_not_share_a_cache_with_it(path, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "0")
    boxes = ImageRecordDataset(path, label="boxes").cache(1 << 20)
    boxes[0]
    assert plain(opened(path).cache(1 << 20)[0][1]) == plain(opened(path)[0][1])


def test_a_record_whose_fields_hold_the_magic_word_is_in_parts(tmp_path, executor):
    annotated = annotation()
    annotated.objects["id"] = int.from_bytes(MAGIC * 2, "little", signed=True)
    payloads = [annotated_record(annotated, image=IMAGE + bytes(pad)) for pad in range(4)]
    path = write_payloads(tmp_path / "a.rec", payloads)
    assert path.read_bytes().count(MAGIC) > len(payloads)
    for target in epoch(opened(path))[0]:
        assert target["masks"] == [filled(box).tolist() for box in BOXES]


def change_last_keypoint(path):
    """Its visibility, which is the file's last value, in a way that only a checksum shows."""
    before = path.stat()
    overwrite(path, path.read_bytes().rindex(np.float32(2).tobytes()), np.float32(1).tobytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("image", [IMAGE, npy(noise(400, 300))], ids=["jpeg", "npy"])
def test_the_checksum_covers_the_fields(tmp_path, executor, image):
    payloads = [annotated_record(annotation(), key, image) for key in range(3)]
    path = write_payloads(tmp_path / "a.rec", payloads)
    main(["checksum", str(path)])
    dataset = opened(path).transform(T.CenterCrop(8))
    change_last_keypoint(path)
    dataset[1]
    for one in (dataset, dataset.cache(1 << 22)):
        with pytest.raises(RecordError, match=r"record 2 .*checksum"):
            epoch(one)


def test_seek_points_do_not_pass_over_the_fields(tmp_path, monkeypatch):
    assert native.core
    monkeypatch.setattr(seek_index, "LEAST_MEAN_RECORD", 0)
    record = annotated_record(annotation(), image=encode(banded(2100, 500)))
    path = write_payloads(tmp_path / "a.rec", [record])
    main(["checksum", str(path)])
    dataset = opened(path).sample([0] * 4).transform(T.CenterCrop(16))
    epoch(dataset)
    change_last_keypoint(path)
    with pytest.raises(RecordError, match="checksum"):
        epoch(dataset)
