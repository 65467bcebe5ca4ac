"""torchvision's ImageFolder, on our decoder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Callable

import numpy as np

from ..base.types import Array, FilePath
from ..datasets.assignments import fixed
from ..datasets.pipeline import Pipeline
from ..datasets.record_datasets import image_decoding, image_pipeline
from ..datasets.relabelling import Targets
from ..datasets.sources import ImageSource
from ..datasets.tracked_list import TrackedList
from ..images.encoded import MAX_PIXELS
from ..records.image_files import ImageFiles
from .datasets import _Dataset

_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def read_rgb(path: FilePath) -> Any:
    """Return the file at `path` as an RGB Pillow image."""
    from PIL import Image

    with Image.open(path) as image:
        return image.convert("RGB")


class _Loaded:
    """Samples that the user's `loader` reads. Their labels are put in later."""

    def __init__(self, paths: list[Any], loader: Callable[[Any], Any]) -> None:
        self.files, self._loader = paths, loader

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self._loader(self.files[index]), 0


def _files_below(folder: str) -> Iterator[str]:
    """Folder by folder, in the order of their paths."""
    listings = {parent: names for parent, _, names in os.walk(folder, followlinks=True)}
    for parent in sorted(listings):
        yield from (os.path.join(parent, name) for name in sorted(listings[parent]))


def _as_list(values: Any) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _are_equal(these: Any, those: Any) -> bool:
    try:
        return _as_list(these) == _as_list(those)
    except (RuntimeError, ValueError):  # labels that are arrays
        return False


def _tracked(samples: Iterable[Any]) -> TrackedList:
    return samples if isinstance(samples, TrackedList) else TrackedList(map(tuple, samples))


class ImageFolder(_Dataset):
    """torchvision's class of this name. Item i is (image, class), with an RGB Pillow image.

    `samples`, `imgs`, `targets`, `transform`, `target_transform` and `loader` may be assigned or
    edited, and a subclass may override `find_classes` and `make_dataset`.

    Args:
        root: The path of a folder that has one folder of images for each class.
        transform: Steps or a function for each image. Those of torchvision and timm are fused.
        target_transform: A function for each class.
        is_valid_file: Says from a path whether it is a sample. By default, image files are.
        loader: Reads a path, in the place of our decoder, and so without its speed.
        allow_empty: Accept a class that has no file.
    """

    root = fixed("The folder that was given.")
    transform: Any = None
    target_transform: Any = None
    loader: Callable[[Any], Any] = staticmethod(read_rgb)
    _samples = _imgs = _listed = TrackedList()  # `_listed` is the one that is loaded
    _shown_targets: Any = ()
    _opened: dict[str, Any] = {}  # noqa: RUF012  (it is replaced, never filled)

    def __init__(
        self,
        root: FilePath,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        *,
        loader: Callable[[Any], Any] | None = None,
        allow_empty: bool = False,
    ) -> None:
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform, self.target_transform = transform, target_transform
        if loader is not None:
            self.loader = loader
        self.extensions = _EXTENSIONS if is_valid_file is None else None
        self.classes, self.class_to_idx = self.find_classes(self.root)
        found = self.make_dataset(
            self.root,
            class_to_idx=self.class_to_idx,
            extensions=self.extensions,
            is_valid_file=is_valid_file,
            allow_empty=allow_empty,
        )
        self._samples = self._imgs = self._listed = _tracked(found)
        self._shown_targets = [label for _, label in self._samples]

    def find_classes(self, directory: FilePath) -> tuple[list[str], dict[str, int]]:
        """Return the sorted names of the folders in `directory`, and the number of each."""
        with os.scandir(directory) as entries:
            names = sorted(entry.name for entry in entries if entry.is_dir())
        if not names:
            raise FileNotFoundError(
                f"{directory} has no class folders. Give a folder like root in root/cat/1.jpg."
            )
        return names, {name: number for number, name in enumerate(names)}

    @staticmethod
    def make_dataset(
        directory: FilePath,
        class_to_idx: Mapping[str, int],
        extensions: Sequence[str] | str | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> list[tuple[str, int]]:
        """Return (path, class) for each file in or below the class folders.

        Args:
            directory: The folder that holds them.
            class_to_idx: The number of each, by its name.
            extensions: The endings of the files to take, in lower case.
            is_valid_file: Says from a path whether to take it, in the place of `extensions`.
            allow_empty: Accept a class that has no file.
        """
        endings = extensions if isinstance(extensions, str) else tuple(extensions or _EXTENSIONS)

        def is_sample(path: str) -> bool:
            verdict = is_valid_file(path) if is_valid_file else path.lower().endswith(endings)
            if hasattr(verdict, "mode") or getattr(verdict, "ndim", 0) > 1:
                raise TypeError("is_valid_file has returned an image. Give a loader as loader=.")
            return bool(verdict)

        samples, empty = [], []
        for name in sorted(class_to_idx):
            folder = os.path.join(os.path.expanduser(directory), name)
            paths = list(filter(is_sample, _files_below(folder)))
            samples += [(path, class_to_idx[name]) for path in paths]
            if not paths:
                empty.append(name)
        if empty and not allow_empty:
            raise FileNotFoundError(
                f"{directory} has no valid file for the classes {', '.join(empty)}. Remove those "
                "folders, or pass allow_empty=True."
            )
        return samples

    @property
    def samples(self) -> list[Any]:
        """Each sample as (path, class). A list that you assign is copied."""
        return self._samples

    @samples.setter
    def samples(self, samples: Iterable[Any]) -> None:
        self._samples = self._listed = _tracked(samples)

    @property
    def imgs(self) -> list[Any]:
        """The list that `samples` first was. Assigning to it counts, unless `samples` was too."""
        return self._imgs

    @imgs.setter
    def imgs(self, imgs: Iterable[Any]) -> None:
        listed = imgs if isinstance(imgs, list) else list(imgs)
        if not all(isinstance(one, (tuple, list)) and len(one) == 2 for one in listed):
            self._imgs = listed  # type: ignore[assignment]  # a subclass's own use of the name
            return
        was_listed = self._listed is self._imgs and not _are_equal(listed, self._imgs)
        self._imgs = _tracked(listed)
        if was_listed:
            self._listed = self._imgs

    @property
    def targets(self) -> Any:
        """Each sample's class. As in torchvision, this list stays when `samples` is changed.

        Of the two, the one that was changed last decides the labels.
        """
        self._open()["targets"].reads += 1
        return self._shown_targets

    @targets.setter
    def targets(self, targets: Any) -> None:
        earlier, self._shown_targets = self._shown_targets, targets
        if not self._listed:
            return
        current = self._open()["targets"]
        is_new = not _are_equal(targets, earlier)
        if is_new or _are_equal(targets, current.values):
            self._opened = {**self._opened, "targets": Targets(targets, as_python=True)}

    def _open(self) -> dict[str, Any]:
        """The list, as it was last read, and its labels. No file is opened yet."""
        listed = self._listed
        if self._opened.get("listed") is not listed or self._opened["version"] != listed.version:
            labels = [label for _, label in listed]
            are_shown = _are_equal(labels, self._shown_targets)
            targets = Targets(self._shown_targets if are_shown else labels, as_python=True)
            self._opened = {"listed": listed, "version": listed.version, "targets": targets}
        return self._opened

    def _checked_targets(self, pipeline: Pipeline | None = None) -> Targets:
        targets: Targets = self._open()["targets"]
        if len(targets.values) != len(self._listed):
            raise ValueError(
                f"dataset.targets has {len(targets.values):,} values, but dataset.samples has "
                f"{len(self._listed):,} files. To choose samples, assign to dataset.samples."
            )
        return targets

    @property
    def _pipeline(self) -> Pipeline:  # type: ignore[override]
        opened, loader = self._open(), self.loader
        if "pipeline" not in opened or opened["loader"] != loader:
            opened["loader"], opened["pipeline"] = loader, self._new_pipeline(loader)
        return opened["pipeline"]

    def _new_pipeline(self, loader: Callable[[Any], Any]) -> Pipeline:
        paths = [path for path, _ in self._listed]
        if not _is_pillows(loader):
            return Pipeline(_Loaded(paths, loader), self._framework)
        files = ImageFiles(list(map(os.fspath, paths)), np.zeros(len(paths), np.int64))
        decoding = image_decoding(self._framework, None, False, MAX_PIXELS, True)
        return image_pipeline(ImageSource(files, decoding, "class"), self._framework, None)

    def _applies_transforms(self) -> bool:
        """As torchvision's `__getitem__` does, also for a subclass's that calls it."""
        return True

    @property
    def labels(self) -> Array:
        """Each sample's class, as an array."""
        return self._checked_targets().at(np.arange(len(self._listed)))


def _is_pillows(loader: Any) -> bool:
    """Whether our decoder gives what this loader would."""
    name = getattr(loader, "__module__", None), getattr(loader, "__name__", None)
    is_torchvisions = name[0] == "torchvision.datasets.folder"
    return loader is read_rgb or (is_torchvisions and name[1] in ("default_loader", "pil_loader"))
