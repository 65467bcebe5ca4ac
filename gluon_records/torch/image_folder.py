"""torchvision's ImageFolder, on our decoder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Callable

import numpy as np

from ..base.caching import cached_property
from ..base.types import Array, FilePath
from ..datasets.assignments import fixed
from ..datasets.tracked_list import TrackedList
from ..engine.pipeline import Pipeline
from ..engine.relabelling import Targets
from .datasets import _Dataset
from .file_list import FileList, are_equal, read_rgb

_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def _files_below(folder: str) -> Iterator[str]:
    """Folder by folder, in the order of their paths."""
    listings = {parent: names for parent, _, names in os.walk(folder, followlinks=True)}
    for parent in sorted(listings):
        yield from (os.path.join(parent, name) for name in sorted(listings[parent]))


class _yielding(cached_property[Any]):
    """A property that gives way to a subclass's own attribute, as torchvision has no such name."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else self._compute(instance)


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
    _samples: Any = ()
    _imgs: Any = ()
    _listed: Any = ()  # the one of those two that is loaded
    _found: Sequence[Any] = ()  # what the folder held
    _shown_targets: Any = ()
    _read: tuple[FileList, Targets] | None = None  # `_listed` as it last was, and its labels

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
        self._found = list(found)
        self._samples = self._imgs = self._listed = TrackedList(self._found)
        self._shown_targets = [row[1] for row in self._found]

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
    def samples(self) -> Any:
        """Each sample as (path, class)."""
        return self._samples

    @samples.setter
    def samples(self, samples: Any) -> None:
        self._samples = self._listed = samples

    @property
    def imgs(self) -> Any:
        """The list that `samples` first was. Assigning to it counts, unless `samples` was too."""
        return self._imgs

    @imgs.setter
    def imgs(self, imgs: Any) -> None:
        is_new = self._listed is self._imgs and not are_equal(imgs, self._imgs)
        if is_new and FileList(imgs).are_pairs:
            self._listed = imgs
        self._imgs = imgs

    @property
    def targets(self) -> Any:
        """Each sample's class. As in torchvision, this list stays when `samples` is changed.

        New values in it become the labels, until `samples` is changed again.
        """
        self._current_list()[1].reads += 1
        return self._shown_targets

    @targets.setter
    def targets(self, targets: Any) -> None:
        earlier, self._shown_targets = self._shown_targets, targets
        files, current = self._current_list()
        is_new = not (are_equal(targets, earlier) or self._are_the_folders(targets, files))
        if is_new or are_equal(targets, files.labels):
            current = Targets(targets, as_python=True)
        self._read = files, current

    def _are_the_folders(self, targets: Any, files: FileList) -> bool:
        """Whether they are just the classes that these files were found in."""
        if not files.are_pairs:
            return True
        classes = {str(row[0]): row[1] for row in self._found}
        return are_equal(targets, (classes.get(str(path)) for path, _ in files.rows))

    def _current_list(self, positions: Iterable[int] | None = ()) -> tuple[FileList, Targets]:
        if self._read is None or not self._read[0].is_of(self._listed, positions):
            files = FileList(self._listed)
            are_shown = are_equal(files.labels, self._shown_targets)
            labels = self._shown_targets if are_shown else files.labels
            self._read = files, Targets(labels, as_python=True)
        return self._read

    def _look_for_edits(self, positions: Iterable[int] | None) -> None:
        self._current_list(positions)

    def _checked_targets(self, pipeline: Pipeline | None = None) -> Targets:
        files, targets = self._current_list()
        if self._has_own("__getitem__"):  # which may number its samples in its own way
            return files.targets
        if len(targets.values) != len(files.rows):
            raise ValueError(
                f"dataset.targets has {len(targets.values):,} values, but dataset.samples has "
                f"{len(files.rows):,} files. To choose samples, assign to dataset.samples."
            )
        return targets

    def __len__(self) -> int:
        """The number of samples."""
        return len(self._listed)

    def _has_own(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(ImageFolder, method)

    @property
    def _pipeline(self) -> Pipeline:  # type: ignore[override]
        return self._current_list()[0].pipeline(self.loader)

    def _applies_transforms(self) -> bool:
        """As torchvision's `__getitem__` does, also for a subclass's that calls it."""
        return True

    @_yielding
    def labels(self) -> Array:
        """Each sample's class, as an array."""
        return self._checked_targets().at(np.arange(len(self._listed)))

    @_yielding
    def keys(self) -> Array:
        """Each sample's position."""
        return np.arange(len(self._listed))
