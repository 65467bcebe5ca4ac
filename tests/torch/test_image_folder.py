"""ImageFolder, beside torchvision's. Each script runs on both classes."""

import copy
import pickle

import numpy as np
import pytest
from PIL import Image

from ..support import picture
from .test_adapter import ours, stock, torch

torchvision = pytest.importorskip("torchvision")
tv = torchvision.transforms
FILES = [
    *("10/a.jpg", "10/B.JPEG", "10/deep/c.png", "10/deep.x/d.webp", "10/z.bmp"),
    *("2/e.ppm", "2/f.pgm", "2/g.tif", "cat/h.jpg", "cat/cmyk.jpg", "cat/grey.png", "cat/p.png"),
]
MODES = {"f.pgm": "L", "cmyk.jpg": "CMYK", "grey.png": "LA", "p.png": "P"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("classes")
    for number, name in enumerate(FILES):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(picture(40 + number, 30, number))
        image.convert(MODES.get((root / name).name, "RGB")).save(root / name)
    (root / "cat" / "notes.txt").write_text("no image")
    return str(root)


def steps():
    return tv.Compose([tv.CenterCrop(24), tv.RandomHorizontalFlip(1), tv.ToTensor()])


def assert_same_batches(own, theirs):
    own, theirs = list(own), list(theirs)
    assert len(own) == len(theirs) > 0
    for batch, expected in zip(own, theirs):
        torch.testing.assert_close(batch[0], expected[0], rtol=0, atol=2.01 / 255)  # of CMYK
        torch.testing.assert_close(list(batch[1:]), expected[1:], rtol=0, atol=0)


def test_it_has_torchvisions_attributes_and_samples(root):
    own, theirs = ours.ImageFolder(root), torchvision.datasets.ImageFolder(root)
    for name in ("samples", "imgs", "targets", "classes", "class_to_idx", "root", "transform"):
        assert getattr(own, name) == getattr(theirs, name), name
    assert len(own) == len(FILES) and own.imgs is own.samples
    for (image, label), expected in zip(own, theirs):
        assert (image.mode, label, type(label)) == ("RGB", expected[1], int)
        assert np.abs(np.asarray(image, int) - np.asarray(expected[0])).max() <= 2


def test_only_a_tiff_is_turned_as_in_pillow(tmp_path):
    (tmp_path / "a").mkdir()
    exif = Image.Exif()
    exif[274] = 6
    for name in ("a.tif", "b.jpg", "c.png"):
        Image.fromarray(picture(40, 30)).save(tmp_path / "a" / name, exif=exif)
    for own, theirs in zip(ours.ImageFolder(tmp_path), torchvision.datasets.ImageFolder(tmp_path)):
        assert np.array_equal(own[0], theirs[0])


def test_it_is_fused_on_threads(root):
    loader = ours.DataLoader(ours.ImageFolder(root, steps()), 5)
    assert_same_batches(
        loader, stock.DataLoader(torchvision.datasets.ImageFolder(root, steps()), 5)
    )
    assert loader.stats().unfused == () and loader._threaded


KEEP = [9, 0, 5, 3]
SCRIPTS = [
    "d.samples = [d.samples[i] for i in KEEP]",
    "d.samples = [d.samples[i] for i in KEEP]; d.targets = [d.targets[i] for i in KEEP]",
    "d.targets = [d.targets[i] for i in KEEP]; d.samples = [d.samples[i] for i in KEEP]",
    "d.imgs = [d.imgs[i] for i in KEEP]; d.samples = [d.samples[i] for i in KEEP]",
    "d.samples = [d.samples[i] for i in KEEP]; d.imgs = [d.imgs[i] for i in KEEP]",
    "d.imgs = d.samples = d.samples[::-1]",
    "d.samples = d.samples[::-1]; d.targets = np.array(d.targets)",
    "d.samples = [(path, label / 2) for path, label in d.samples]",
    "d.samples = [(path, [label, 7]) for path, label in d.samples]",
    "d.samples = [(path, np.full(2, label)) for path, label in d.samples]",
    "d.samples = [(p, y - 1) for p, y in d.samples if y]; d.targets = [y for y in d.targets if y]",
    "old, d.samples = d.samples, (kept := []); kept += old[:5]",
    "d.samples = list(map(list, d.samples)); d[0]; d.samples[0][1] = 2",
    "d.imgs[0] = d.imgs[0][0], 2",
    "del d.samples[:4]",
    "d.samples += d.samples[:2]",
    "d.transform = tv.Compose([tv.CenterCrop(9), tv.ToTensor()])",
    "d.transform.transforms[0] = tv.CenterCrop(9)",
    "d.transform.transforms.insert(0, tv.Lambda(lambda image: image.rotate(180)))",
    "d.target_transform = lambda label: {0: 5, 1: 6, 2: 7}[label]",
    "d.loader = lambda path: Image.open(path).convert('L')",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_scripts_changes_take_effect_as_in_torchvision(root, script, forking):
    own, theirs = ours.ImageFolder(root, steps()), torchvision.datasets.ImageFolder(root, steps())
    loader = ours.DataLoader(own, 5)
    list(loader)
    for dataset in (own, theirs):
        exec(script, {**globals(), "d": dataset})
    assert_same_batches(loader, stock.DataLoader(theirs, 5))
    assert_same_batches(stock.DataLoader(own, 5), stock.DataLoader(theirs, 5))
    assert list(own.targets) == list(theirs.targets)


def test_targets_and_imgs_count_where_torchvision_ignores_them(root):
    dataset = ours.ImageFolder(root)
    dataset.targets[1] = 7
    assert [dataset[i][1] for i in range(3)] == [0, 7, 0]
    dataset.targets = torch.arange(len(FILES))
    assert [label for _, label in dataset.take(3)] == [0, 1, 2]
    dataset.targets = [0]
    with pytest.raises(ValueError, match=r"targets has 1 values.*assign to dataset\.samples"):
        dataset[0]
    dataset.imgs = dataset.imgs[-2:]
    assert [label for _, label in dataset] == [2, 2]


def subclasses(base):
    class Chosen(base):
        def find_classes(self, directory):
            names = [name for name in super().find_classes(directory)[0] if name.isdigit()]
            return names, {name: int(name) for name in names}

    class WithIndex(base):
        def __getitem__(self, index):
            return *super().__getitem__(index), index

    class ByHand(base):
        def __getitem__(self, index):
            path, label = self.samples[index]
            return self.transform(self.loader(path)), label

    class Halved(base):
        @staticmethod
        def make_dataset(*arguments, **options):
            return base.make_dataset(*arguments, **options)[::2]

    class Listed(base):
        def __init__(self, root, transform):
            self.samples = [(f"{root}/{name}", 3) for name in FILES[:3]]
            self.transform, self.target_transform = transform, None
            self.loader = torchvision.datasets.folder.default_loader

    class Reversed(base):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.targets, self.labels, self.keys = self.targets[::-1], "own", "own"

        def __getitem__(self, index):
            return super().__getitem__(len(self) - 1 - index)

    class Triples(base):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.samples = [(*row, 0.5) for row in self.samples]

        def __getitem__(self, index):
            path, *labels = self.samples[index]
            return self.transform(self.loader(path)), *labels

    return [Chosen, WithIndex, ByHand, Halved, Listed, Reversed, Triples]


@pytest.mark.parametrize("number", range(7))
def test_subclasses_work_as_torchvisions(root, number, forking):
    kinds = (
        subclasses(base)[number] for base in (ours.ImageFolder, torchvision.datasets.ImageFolder)
    )
    own, theirs = (kind(root, steps()) for kind in kinds)
    assert_same_batches(ours.DataLoader(own, 5), stock.DataLoader(theirs, 5))


def is_png(path):
    return path.endswith(".png")


def test_its_arguments(root, start_method):
    options = {"transform": steps(), "target_transform": float, "is_valid_file": is_png}
    for kind in (ours.ImageFolder, torchvision.datasets.ImageFolder):
        with pytest.raises(FileNotFoundError, match="no valid file for the classes 2"):
            kind(root, **options)
    own = ours.ImageFolder(root, allow_empty=True, **options)
    theirs = stock.DataLoader(
        torchvision.datasets.ImageFolder(root, allow_empty=True, **options), 2
    )
    with ours.DataLoader(own, 2, num_workers=1) as loader:
        assert_same_batches(loader, theirs)
    assert_same_batches(stock.DataLoader(pickle.loads(pickle.dumps(own)), 2), theirs)
    with pytest.raises(TypeError, match="Give a loader as loader="):
        ours.ImageFolder(root, None, None, torchvision.datasets.folder.default_loader)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_is_changed_apart(root, copied):
    dataset = ours.ImageFolder(root, steps())
    dataset[0]
    other = copied(dataset)
    other.transform, other.targets = None, [4] * len(FILES)
    assert (other[0][0].size, other[0][1]) == ((41, 30), 4)
    assert (dataset[0][0].shape, dataset[0][1]) == ((3, 24, 24), 0)


def test_timms_script_gives_the_stock_batches(root, forking):
    timm = pytest.importorskip("timm")
    own, theirs = ours.ImageFolder(root), torchvision.datasets.ImageFolder(root)
    options = {
        "input_size": (3, 24, 24),
        "batch_size": 5,
        "num_workers": 1,
        "device": torch.device("cpu"),
    }
    for prefetcher in (False, True):
        pair = [
            timm.data.create_loader(d, use_prefetcher=prefetcher, **options) for d in (own, theirs)
        ]
        for batch, expected in zip(*pair):
            torch.testing.assert_close(list(batch), list(expected), rtol=0, atol=0.04)
