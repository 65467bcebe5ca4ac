"""The dataset of a folder of class folders."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable

import numpy as np

from ..base.image_folders import IMAGE_EXTS, is_hidden_or_system, walk
from ..base.types import Array, FilePath
from ..engine.pipeline import Pipeline
from ..errors import InputError
from ..images.encoded import MAX_PIXELS
from ..records.header import EXACT_INTEGERS
from ..sources.folder import FolderFiles, FolderSource
from ..storage.urls import Url, is_url
from .dataset import Dataset
from .record_datasets import image_decoding
from .tracked_list import TrackedList

_EXAMPLES = 3


def _warn_of_ignored(paths: list[str], why: str) -> None:
    if paths:
        more = f" and {len(paths) - _EXAMPLES:,} more" if len(paths) > _EXAMPLES else ""
        warnings.warn(f"Ignoring {', '.join(paths[:_EXAMPLES])}{more}: {why}.", stacklevel=4)


def _files_below(root: str, name: str) -> Iterator[str]:
    """The files in one class folder and its subfolders, in the order in which `pack` takes them."""
    for folder, files in walk(Path(root), _warn, is_hidden_or_system, inside=name):
        start = os.path.join(root, folder, "")
        yield from (start + file for file in files)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def _labels(items: list[Any]) -> Array:
    labels = [label for _, label in items]
    for path, label in items if set(map(type, labels)) - {int} else ():
        if not isinstance(label, (int, np.integer)):
            raise TypeError(
                f"items gives {path} the label {label!r:.60}, which is no class number. Look other "
                "labels up in a transform, or pack the images with gluon-records pack."
            )
    array = np.array(labels, np.int64)
    if np.abs(array).max(initial=0) > EXACT_INTEGERS:
        raise ValueError(f"items has a class above {EXACT_INTEGERS:,}. Number the classes from 0.")
    return array


class ImageFolderDataset(Dataset):
    """Item i is (image, class), from a folder that has one folder of images for each class.

    Images are HWC RGB uint8, and classes are int64. As in Gluon, `synsets` lists the class folders
    in sorted order, and `items` lists each image in or below them as (path, class). Hidden and
    system files are left out. You may change or replace `items`, and views and loaders follow.

    Args:
        root: The path of the folder.
        flag: 1 for RGB, 0 for grey, or -1 for the stored depth and channels.
            By default it is 1, but 16-bit images that would all be nearly black are refused.
        transform: Called as `transform(image, label)`. What it returns is the item.
        exif: Turn images as their EXIF orientation says. By default only Gluon's dataset turns
            any: those that `mx.image.imdecode` does.
        decode: "exact"; "scaled" to decode a JPEG at a half, a quarter or an eighth of its size
            where it is to be shrunk that much; or, for PyTorch, "device" to decode it on the
            DataLoader's device.
        max_pixels: A larger image is refused before any memory is taken for it.
        strict: Refuse a JPEG whose damage libjpeg only warns about. With False, such a file
            gives what libjpeg makes of it, which may be partly grey or garbled, and is logged once.
    """

    _listed: Pipeline
    _listed_version: int | None = None  # of the items, when that pipeline was made from them

    def __init__(
        self,
        root: FilePath,
        flag: int | None = None,
        transform: Callable[..., Any] | None = None,
        *,
        exif: bool | None = None,
        decode: str = "exact",
        max_pixels: int = MAX_PIXELS,
        strict: bool = True,
    ) -> None:
        if is_url(root):
            raise InputError(
                f"{Url(os.fsdecode(root))} is a URL, and ImageFolderDataset needs a local folder. "
                "Download it, or pack the images and give ImageRecordDataset the .rec file's URL."
            )
        self._decoding = image_decoding(self._framework, flag, exif, max_pixels, strict, decode)
        # Gluon's own names, which its subclasses use.
        self._root, self._flag = os.path.expanduser(os.fsdecode(root)), self._decoding.flag
        self._exts = list(IMAGE_EXTS)
        self._list_images(self._root)
        if not self.items:
            raise InputError(
                f"{self._root} has no images in class folders. Give a folder like root in "
                f"root/cat/1.jpg, whose images end in {', '.join(self._exts)}."
            )
        self._pipeline = Pipeline.of(self._new_source(), self._framework)
        if transform is not None:
            self._pipeline = self._pipeline.then(transform, whole=True)

    def _list_images(self, root: str) -> None:
        names = sorted(name for name in os.listdir(root) if not is_hidden_or_system(name))
        self.synsets = [name for name in names if os.path.isdir(os.path.join(root, name))]
        items, others = [], []
        for label, name in enumerate(self.synsets):
            for path in _files_below(root, name):
                if os.path.splitext(path)[1].lower() in self._exts:
                    items.append((path, label))
                else:
                    others.append(path)
        self.items = items
        if not items:  # the error says enough
            return
        loose = [os.path.join(root, name) for name in sorted(set(names) - set(self.synsets))]
        _warn_of_ignored(loose, "only the folders in root are classes")
        _warn_of_ignored(others, "only image files are read")

    def _new_source(self) -> FolderSource:
        files = FolderFiles([path for path, _ in self._items], _labels(self._items))
        self._listed_version = self._items.version
        return FolderSource(files, self._decoding, self._class_names())

    def _class_names(self) -> list[str] | None:
        return getattr(self, "synsets", None)

    @property
    def items(self) -> list[Any]:
        """Each sample as (path, class)."""
        return self._items

    @items.setter
    def items(self, items: Iterable[Any]) -> None:
        self._items, self._listed_version = TrackedList(map(tuple, items)), None

    @property
    def _pipeline(self) -> Pipeline:
        if self._items.version != self._listed_version:
            self._listed = replace(self._listed, source=self._new_source())
            self._targets = None  # the items have labels of their own
        return self._listed

    @_pipeline.setter
    def _pipeline(self, pipeline: Pipeline) -> None:
        self._listed = pipeline

    @property
    def labels(self) -> Array:
        """Each sample's class."""
        return self._labels()
