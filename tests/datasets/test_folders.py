import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from gluon_records import DataLoader, ImageFolderDataset, ImageRecordDataset, RecordError
from gluon_records import transforms as T
from gluon_records.cli import main
from gluon_records.engine.rendering import Rendering

from ..support import (
    MAGIC,
    as_numpy,
    encode,
    noise,
    npy,
    numbered_image,
    numbers_in,
    picture,
    same_batches,
    write_images,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
STEPS = T.Compose([T.RandomResizedCrop(24), T.RandomFlipLeftRight(), T.ToTensor()])


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "images"
    for number in range(12):
        folder = root / ["10", "9", "Zèbre d'eau"][number % 3]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.{['jpg', 'JPEG'][number % 2]}").write_bytes(numbered_image(number))
    (root / "empty").mkdir()
    (root / "9" / "wide.png").write_bytes(encode(picture(50, 40), ".png"))
    # A record would be cut at this word, and a file is not.
    jpeg = encode(picture(40, 60))
    (root / "9" / "magic.jpg").write_bytes(jpeg[:2] + b"\xff\xfe\0\x08..%b" % MAGIC + jpeg[2:])
    return root


def test_it_lists_and_decodes_as_gluon_does(root, mx):
    from gluon_records import gluon

    (root / "notes.txt").touch()
    (root / "9" / "a.xml").touch()
    (root / "9" / "deeper").mkdir()
    with pytest.warns(UserWarning, match="Ignoring"):
        theirs = mx.gluon.data.vision.ImageFolderDataset(str(root))
    with pytest.warns(UserWarning, match="Ignoring") as caught:
        ours = gluon.ImageFolderDataset(root)
    said = " ".join(str(warning.message) for warning in caught)
    assert all(name in said for name in ("notes.txt", "a.xml"))
    assert (ours.synsets, ours.items) == (theirs.synsets, theirs.items)
    for (image, label), (their_image, their_label) in zip(ours, theirs):
        assert isinstance(image, mx.nd.NDArray) and label == their_label
        assert np.array_equal(as_numpy(image), as_numpy(their_image))


@pytest.mark.parametrize("flag", [1, 0])
def test_it_gives_the_batches_of_the_same_images_packed(root, tmp_path, executor, flag):
    folder = ImageFolderDataset(root, flag)
    assert folder.classes == folder.synsets == ["10", "9", "Zèbre d'eau", "empty"]
    assert list(zip(folder.files, folder.targets)) == folder.items
    images = [(root / path).read_bytes() for path in folder.files]
    packed = write_images(tmp_path / "a.rec", images, folder.labels.tolist())
    datasets = folder, ImageRecordDataset(packed, flag, label="class")
    assert same_batches(*(DataLoader(d.transform_first(STEPS), 4, True, seed=1) for d in datasets))


def test_jpegs_and_pngs_stay_on_the_native_threads(root, monkeypatch):
    alone, real = [], Rendering._fetch
    monkeypatch.setattr(Rendering, "_fetch", lambda *given: alone.append(1) or real(*given))
    dataset = ImageFolderDataset(root).transform_first(STEPS)
    assert len(list(DataLoader(dataset, 4, num_workers=0))) == 4
    assert not alone


def test_workers_pickles_and_states(root, start_method):
    dataset = ImageFolderDataset(root).transform_first(STEPS)
    loader = DataLoader(dataset, 4, True, seed=1, num_workers=1, thread_pool=False)
    batches = iter(loader)
    next(batches)
    resumed = DataLoader(pickle.loads(pickle.dumps(dataset)), 4, True)
    resumed.load_state_dict(loader.state_dict())
    assert same_batches(resumed, batches)


def test_changes_to_items_take_effect(root):
    dataset = ImageFolderDataset(root)
    dataset.items = [item for item in dataset.items if item[0].endswith("JPEG")]
    random.Random(0).shuffle(dataset.items)
    dataset.items[0] = dataset.items[0][0], 7
    numbers = [int(Path(path).stem) for path, _ in dataset.items]
    data, labels = next(iter(DataLoader(dataset, 6)))
    assert numbers_in(data).tolist() == numbers != sorted(numbers)
    assert labels.tolist() == [7, *(number % 3 for number in numbers[1:])]
    dataset.items.append((dataset.items[0][0], "cat"))
    with pytest.raises(TypeError, match="'cat', which is no class number"):
        len(dataset)


def test_a_subclass_may_list_the_images_as_it_does_for_gluon(root):
    (root / "patch.npy").write_bytes(npy(noise(9, 9)))

    class Listed(ImageFolderDataset):
        def _list_images(self, root):
            self.synsets, self.items = ["only"], []
            self.items.append((f"{root}/patch.npy", 0))

    image, label = Listed(root).transform_first(T.CropResize(1, 2, 3, 4))[0]
    assert np.array_equal(image, noise(9, 9)[2:6, 1:4]) and label == 0


@pytest.mark.parametrize("content", [b"", b"not an image", numbered_image(0)[:-200]])
def test_a_bad_file_is_named_and_can_be_skipped(root, executor, content):
    bad = root / "10" / "3.JPEG"
    bad.write_bytes(content)
    dataset = ImageFolderDataset(root).transform_first(STEPS)
    with pytest.raises(RecordError, match=r"10.3\.JPEG holds.*\nReplace or remove") as caught:
        list(DataLoader(dataset, 4))
    assert caught.value.path == str(bad)
    loader = DataLoader(dataset, 7, on_error="skip")
    assert [len(data) for data, _ in loader] == [7, 7] and len(loader.skipped) == 1


@pytest.mark.parametrize("good", [0, 9])
def test_too_much_damage_does_not_advise_verify(root, good):
    (root / "10" / "0.jpg").write_bytes(b"not an image")
    dataset = ImageFolderDataset(root).take(1 + good).transform_first(STEPS)
    with pytest.raises(RecordError, match=r"(go on|to skip)\. Replace or remove the bad files"):
        list(DataLoader(dataset, 4, on_error="skip", max_skipped=0))


def test_a_file_that_changes_while_open_is_an_error(root, executor):
    dataset = ImageFolderDataset(root)
    (root / "10" / "0.jpg").write_bytes(numbered_image(200) + b"\0")
    with pytest.raises(RecordError, match=r"0\.jpg was modified while open"):
        dataset[0]


def test_it_finds_the_files_that_pack_does(root, tmp_path):
    (root / "empty").rmdir()
    for name in [
        *(".ipynb_checkpoints/a.jpg", "__MACOSX/9/a.jpg", "9/._a.jpg", "9/.cache/a.jpg"),
        *("9/Thumbs.db", ".DS_Store", "9/album.jpg/a.jpg", "9/deep/er/a.JPG", "10/a.webp"),
    ]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encode(picture(9, 9), ".webp" if "webp" in name else ".jpg"))
    folder = ImageFolderDataset(root)
    assert (len(list(folder)), folder.classes) == (17, ["10", "9", "Zèbre d'eau"])
    (tmp_path / "classes.txt").write_text("\n".join(folder.classes), encoding="utf-8")
    options = ["--classes", str(tmp_path / "classes.txt")]
    assert main(["pack", str(root), str(tmp_path / "a.rec"), *options]) == 0
    packed = ImageRecordDataset(tmp_path / "a.rec")
    found = [(Path(path).relative_to(root).as_posix(), label) for path, label in folder.items]
    assert sorted(zip(packed.files, packed.targets)) == sorted(found)


def test_a_folder_without_class_folders_is_refused(root):
    with pytest.raises(ValueError, match="no images in class folders"):
        ImageFolderDataset(root / "9")
