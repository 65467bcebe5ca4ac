import json

import pytest

from ..support import numbered_image, write_images

GOOD = [1, 0.1, 0.2, 0.6, 0.9]


def detection(path, objects):
    labels = [[4, 5, 32, 32, *one] for one in objects]
    return write_images(path, [numbered_image(0)] * len(labels), labels)


def problems(cli, path, status=1):
    bad = json.loads(cli("verify", path, "--json", status=status).out)["bad"]
    return {one["key"]: one["problem"] for one in bad}


@pytest.mark.parametrize(
    ("box", "fault"),
    [
        ([0, 0.6, 0.2, 0.1, 0.9], "reversed: class 0, from (0.6, 0.2) to (0.1, 0.9)"),
        ([0, 0.1, 0.9, 0.6, 0.2], "reversed"),
        ([0, 0.3, 0.2, 0.3, 0.9], "empty"),
        ([0, 0.1, float("nan"), 0.6, 0.9], "not finite"),
        ([0, 0.1, 0.2, float("inf"), 0.9], "not finite"),
        ([float("nan"), 0.1, 0.2, 0.6, 0.9], "not finite"),
        ([0, 0.1, 0.2, 1.6, 0.9], "far outside"),
        ([0, -0.6, 0.2, 0.6, 0.9], "far outside"),
        ([0, 1.1, 0.2, 1.2, 0.9], "far outside"),
        ([0, 3, 4, 20, 30], "far outside"),
    ],
)
def test_a_bad_box_is_reported_with_its_record(cli, tmp_path, box, fault):
    path = detection(tmp_path / "a.rec", [GOOD] * 70 + [GOOD + box, [], box * 3])
    found = problems(cli, path)
    assert list(found) == [70, 72] and f"has a box that is {fault}" in found[70]
    assert "2 more" in found[72] and "more" not in found[70]


def test_real_boxes_pass(cli, tmp_path):
    objects = [[0, -0.02, 0, 1.3, 1.001], [], GOOD + [-1] * 5, [2, 0, 0, 1, 1]]
    assert problems(cli, detection(tmp_path / "a.rec", objects), status=0) == {}


def test_the_remedy_is_not_reindex_but_an_index_may_leave_the_record_out(cli, tmp_path):
    path = detection(tmp_path / "a.rec", [[0] * 5, GOOD])
    out = cli("verify", path, status=1).out
    assert "Correct the boxes of 1" in out and "records reindex" not in out
    assert "0 lost" in cli("reindex", path).out
    index = path.with_suffix(".idx")
    index.write_text(index.read_text().partition("\n")[2])
    cli("verify", path, "--index", index)


def test_boxes_that_are_all_in_pixels_are_held_to_the_images_size(cli, tmp_path):
    path = detection(tmp_path / "a.rec", [[0, 3, 4, 20, 32]] * 3 + [[0, 3, 4, 50, 30]])
    assert list(problems(cli, path)) == [3]
    assert "seem to be in pixels" in cli("verify", path, status=1).err


def test_most_labels_decide_whether_they_are_boxes(cli, tmp_path):
    like_a_box, images = [2, 5, 0, 9, 9, 1, 1], [numbered_image(0)] * 4
    table = [like_a_box, *([n, 1, 0, 9, 9, 1, 1] for n in range(3))]
    assert problems(cli, write_images(tmp_path / "a.rec", images, table), status=0) == {}
    labels = [[2, 5, *GOOD]] * 3 + [[2, 5, *GOOD[:4]]]
    found = problems(cli, write_images(tmp_path / "b.rec", images, labels))
    assert list(found) == [3] and "without the detection layout" in found[3]


def test_named_classes_do_not_hide_the_layout(cli, tmp_path):
    path = detection(tmp_path / "a.rec", [GOOD, [0] * 5])
    columns = [{"name": "class", "classes": ["cat", "dog"]}]
    (tmp_path / "a.classes.json").write_text(json.dumps({"version": 1, "columns": columns}))
    out = cli("info", path).out
    assert "looks like detection" in out and "2: 'cat', 'dog'" in out
    assert list(problems(cli, path)) == [1]
