import json
import pickle

import numpy as np
import pytest

from gluon_records import (
    DataLoader,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordError,
    RecordFileDataset,
)
from gluon_records import transforms as T
from gluon_records.errors import BadRecordError

from ..support import numbered_image, offsets_of, overwrite, write_images


def write(path, labels, names=None, stem=None):
    if names:
        content = {"version": 1, "columns": [{"name": "class", "classes": names}]}
        path.with_name(f"{stem or path.stem}.classes.json").write_text(json.dumps(content))
    return write_images(path, [numbered_image(n) for n in range(len(labels))], labels)


@pytest.fixture
def pets(tmp_path):
    return write(tmp_path / "pets.rec", [2, 0, 1, 0], ["cat", "dog", "émeu", "unseen"])


def test_classes_and_targets_follow_every_kind_of_view(pets):
    dataset = ImageRecordDataset(pets)
    for view in [
        dataset.sample([3, 0]),
        dataset.transform_first(T.Resize(8)).sample([0, 3]).sample([1, 0]),
        dataset.transform(lambda x, y: (x, 9), lazy=False).sample([3, 0]),
        PairedRecordDataset(pets, pets, pairs=[(3, 1), (0, 1)]),
    ]:
        assert view.classes == ["cat", "dog", "émeu", "unseen"]
        assert view.targets.tolist() == [0, 2] and view.targets.dtype == np.int64
        assert view.files is None
        assert view.targets is view.targets


def test_reading_them_does_not_enlarge_a_pickle(pets):
    dataset = ImageRecordDataset(pets)
    assert len(dataset.targets) == 4 and "unseen" in dataset.classes
    assert b"unseen" not in pickle.dumps(dataset)


def test_the_users_values_win_and_follow_views(pets):
    class Own(ImageRecordDataset):
        def __init__(self, path):
            self.files = [path]
            super().__init__(path)
            self.classes, self.targets = ["a", "b"], [1, 1, 0, 1]

    dataset = Own(pets)
    assert (dataset.classes, dataset.targets, dataset.files) == (["a", "b"], [1, 1, 0, 1], [pets])
    view = dataset.sample([2, 3]).transform_first(T.Resize(8))
    assert (view.classes, view.targets, view.files) == (["a", "b"], [0, 1], None)


def test_labels_that_are_no_classes_have_no_targets(tmp_path):
    vectors = write(tmp_path / "v.rec", [[3, 0.5], [1, 2]])
    assert ImageRecordDataset(vectors).targets.tolist() == [3, 1]
    path = write(tmp_path / "a.rec", [1, 0.5])
    assert ImageRecordDataset(path).classes is None
    assert not hasattr(RecordFileDataset(path), "targets")
    with pytest.raises(AttributeError, match=r"record 1 .* 0\.5"):
        _ = ImageRecordDataset(path).targets


def test_files_that_disagree_on_names_have_none_if_numbers_are_shared(pets, tmp_path):
    fewer = write(tmp_path / "fewer.rec", [0], ["cat", "dog"])
    assert len(ImageRecordDataset([fewer, pets]).classes) == 4
    dataset = ImageRecordDataset([pets, write(tmp_path / "b.rec", [0], ["dog"])], classes="shared")
    with pytest.warns(UserWarning, match="classes='separate'"):
        assert dataset.classes is None
    assert dataset.targets.tolist() == [2, 0, 1, 0, 0]


def test_a_damaged_class_file_warns(pets):
    pets.with_suffix(".classes.json").write_text("{")
    with pytest.warns(UserWarning, match=r"pets\.classes\.json is not a class file"):
        assert ImageRecordDataset(pets).classes is None


class TestMerged:
    NAMES = ("cat", "dog", "cow", "hen")

    @pytest.fixture
    def paths(self, tmp_path):
        return [
            write(tmp_path / "a.rec", [0, 1], ["cat", "dog"]),
            write(tmp_path / "b.rec", [0, 1, 2, -1], ["cow", "dog", "hen"]),
        ]

    @pytest.mark.parametrize("label", ["stored", "class"])
    @pytest.mark.parametrize("threads", [True, False])
    def test_the_first_files_numbers_and_then_each_new_name(self, paths, label, threads):
        dataset = pickle.loads(pickle.dumps(ImageRecordDataset(paths, label=label)))
        expected = [0, 1, 2, 1, 3, -1]
        assert dataset.classes == list(self.NAMES)
        assert [y for _, y in dataset] == dataset.labels.tolist() == expected
        assert dataset.targets.tolist() == expected
        loader = DataLoader(dataset.cache(1 << 20), 4, num_workers=1, thread_pool=threads)
        for _ in range(2):
            assert np.concatenate([y for _, y in loader]).tolist() == expected

    def test_shards_and_accents(self, pets, tmp_path):
        names = ["ant", "e\u0301meu"]
        shards = [write(tmp_path / f"s-0000{n}-of-00002.rec", [n], names, "s") for n in (0, 1)]
        dataset = ImageRecordDataset([pets, *shards])
        assert dataset.classes == ["cat", "dog", "émeu", "unseen", "ant"]
        assert dataset.targets.tolist() == [2, 0, 1, 0, 4, 2]

    def test_the_images_of_pairs(self, paths):
        write_images(paths[1], [numbered_image(0)] * 2, [0, 2], keys=[5, 6])
        dataset = PairedRecordDataset(paths, paths)
        assert [dataset.classes[y] for y in dataset.targets] == list(self.NAMES)

    @pytest.mark.parametrize("counts", [(2, 2), (1, 2)])
    @pytest.mark.parametrize(("classes", "cow", "hen"), [(None, 2, 3), ("separate", 2, 4)])
    def test_boxes_however_they_are_read(self, paths, counts, classes, cow, hen):
        def label(*numbers):
            return [2, 5, *(value for number in numbers for value in (number, 0, 0, 1, 1))]

        write(paths[0], [label(1, 0)[: 2 + 5 * counts[0]]])
        write(paths[1], [label(2, 0)])
        boxes = ImageRecordDataset(paths, label="boxes", classes=classes)
        assert boxes[1][1][:, 4].tolist() == [hen, cow]
        stored = ImageRecordDataset(paths, classes=classes)
        assert stored[1][1].tolist() == stored.labels[1].tolist() == label(hen, cow)

    def test_a_file_without_names_joins_only_files_that_agree(self, paths, pets, tmp_path):
        unnamed = write(tmp_path / "c.rec", [7])
        assert ImageRecordDataset([paths[0], unnamed, pets]).targets.tolist()[:3] == [0, 1, 7]
        with pytest.raises(RecordError, match=r"c\.rec has no class names.*\n.*classes='shared'"):
            ImageRecordDataset([*paths, unnamed])

    @pytest.mark.parametrize("classes", [None, "separate"])
    def test_a_damaged_class_file_is_an_error(self, paths, classes):
        paths[0].with_suffix(".classes.json").write_text("{")
        with pytest.raises(RecordError, match=r"a\.classes\.json is not(.|\n)*classes='shared'"):
            ImageRecordDataset(paths, classes=classes)
        assert len(ImageRecordDataset(paths, classes="shared")) == 6

    def test_a_class_without_a_name_is_refused(self, paths):
        write(paths[1], [3])
        with pytest.raises(BadRecordError, match="class 3, which its file does not have"):
            ImageRecordDataset(paths)[2]

    def test_vectors_whose_values_mean_other_things_are_refused(self, paths):
        for path, titles in zip(paths, [("cat", "dog"), ("dog", "cat")]):
            columns = [{"name": title, "classes": None} for title in titles]
            content = json.dumps({"version": 1, "columns": columns})
            write(path, [[0, 1]]).with_suffix(".classes.json").write_text(content)
        with pytest.raises(RecordError, match=r"mean different things.*\n.*classes='shared'"):
            ImageRecordDataset(paths)
        assert len(ImageRecordDataset([paths[0], paths[0]])) == 2


class TestSeparate:
    @pytest.mark.parametrize("label", ["stored", "class"])
    @pytest.mark.parametrize("threads", [True, False])
    def test_by_names_or_else_by_the_largest_class(self, pets, tmp_path, label, threads):
        paths = [pets, write(tmp_path / "b.rec", [5, -1, 0]), write(tmp_path / "c.rec", [1, 0])]
        dataset = ImageRecordDataset(paths, label=label, classes="separate")
        expected = [2, 0, 1, 0, 9, -1, 4, 11, 10]
        assert [y for _, y in dataset] == dataset.labels.tolist() == expected
        assert dataset.targets.tolist() == expected and dataset.classes is None
        batches = DataLoader(dataset, 4, num_workers=1, thread_pool=threads)
        assert np.concatenate([y for _, y in batches]).tolist() == expected
        assert pickle.loads(pickle.dumps(dataset))[4][1] == 9
        assert ImageRecordDataset(paths, label=label)[4][1] == 5

    def test_shards_are_one_set_and_names_are_joined(self, pets, tmp_path):
        shards = [write(tmp_path / f"s-0000{n}-of-00002.rec", [n], ["x", "y"], "s") for n in (0, 1)]
        dataset = ImageRecordDataset([*shards, pets], classes="separate")
        assert [dataset.classes[y] for y in dataset.targets] == [
            "x",
            "y",
            "émeu",
            "cat",
            "dog",
            "cat",
        ]

    def test_only_the_first_value_of_a_vector_is_a_class(self, tmp_path):
        paths = [write(tmp_path / "a.rec", [[1, 7], 0]), write(tmp_path / "b.rec", [[0, 7], 1])]
        dataset = ImageRecordDataset(paths, classes="separate")
        assert [y.tolist() for y in dataset.labels] == [[1, 7], 0, [2, 7], 3]
        assert dataset[2][1].tolist() == [2, 7]

    def test_boxes(self, tmp_path):
        path = write(tmp_path / "a.rec", [[2, 5, 2, 0, 0, 1, 1, 0, 0, 0, 1, 1]])
        dataset = ImageRecordDataset([path, path], label="boxes", classes="separate")
        assert next(iter(DataLoader(dataset, 2)))[1][..., 4].tolist() == [[2, 0], [5, 3]]

    def test_a_class_that_would_collide_or_be_rounded_is_refused(self, pets, tmp_path):
        unnamed = write(tmp_path / "b.rec", [0, 1], ["only"])
        with pytest.raises(BadRecordError, match=r"b\.rec: record 1 .* class 1, which its file"):
            list(DataLoader(ImageRecordDataset([unnamed, pets], classes="separate"), 6))
        paths = [write(tmp_path / "many.rec", [2**24]), pets]
        with pytest.raises(BadRecordError, match="float32"):
            ImageRecordDataset(paths, classes="separate")[2]
        assert ImageRecordDataset(paths, label="class", classes="separate")[2][1] == 2**24 + 1

    def test_a_bad_record_is_left_for_the_loader_to_skip(self, pets, tmp_path):
        path = write(tmp_path / "b.rec", range(12))
        overwrite(path, offsets_of(path)[4], b"junk")
        loader = DataLoader(
            ImageRecordDataset([path, pets], classes="separate"), 16, on_error="skip"
        )
        assert next(iter(loader))[1][-4:].tolist() == [14, 12, 13, 12]


def test_a_view_of_all_samples_has_what_a_subclass_keeps_as_files(pets):
    class Own(ImageRecordDataset):
        def __getitem__(self, index):
            return super().__getitem__(index)

    dataset = Own(pets)
    dataset.files = [pets]
    assert dataset.transform_first(T.Resize(8)).files == [pets]
