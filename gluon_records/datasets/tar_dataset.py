"""The dataset of WebDataset's tar shards."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Callable

from ..base.types import Array, FilePath
from ..engine.pipeline import Pipeline
from ..errors import InputError
from ..fields.images import ImageField
from ..images.encoded import MAX_PIXELS
from ..sources.tar.files import Recipe, TarFiles
from ..sources.tar.source import TarSource
from ..storage.urls import Access, checked_access, is_url, locate
from ..tars.opening import index_paths
from ..tars.patterns import Shards, expand_shards
from .assignments import fixed
from .dataset import Dataset
from .record_datasets import image_decoding


def _field(argument: str, name: str | None) -> str | None:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"{argument} is a member's ending, such as 'cls' or 'jpg', not {name!r}")
    return None if name is None else name.removeprefix(".").lower()


def _located(shards: Shards, access: Access) -> list[str]:
    paths = [locate(path, access) for path in expand_shards(shards)]
    if not paths:
        raise InputError("the list of shards is empty. Check the pattern that made it.")
    for path in paths:
        if not is_url(path) and (os.path.isdir(path) or ("*" in path and not os.path.exists(path))):
            raise InputError(
                f"{path} is not a shard. Name the shards in their order, with a pattern such as "
                "'train-{000..099}.tar' or a list such as sorted(glob.glob('train-*.tar'))."
            )
    return paths


class ImageTarDataset(Dataset):
    """Item i is (image, label), from WebDataset's tar shards, which are read in place.

    Images are HWC RGB uint8. A sample's other members are its `fields`, by their endings: `cls` is
    an int, `txt` a str and `json` what it holds. Any other stays bytes, so no pickle is loaded.

    Args:
        shards: The path or URL of a .tar, a pattern such as "train-{0000..1023}.tar", or a list of
            those. "::" joins patterns.
        label: The ending of the member that is the label. With None, every label is -1.
        image: The ending of the member that is the image, such as "left.jpg". It is needed only
            where samples have several images and none ends in a plain "jpg", "png" or the like.
        flag: 1 for RGB, 0 for grey, or -1 for the stored depth and channels.
            By default it is 1, but 16-bit images that would all be nearly black are refused.
        transform: Called as `transform(image, label)`. What it returns is the item.
        index: The folder that has the shards' indexes, or a list or a pattern of one for each. By
            default NAME.tar.index lies beside NAME.tar. A local shard without one is scanned.
        exif: Turn images as their EXIF orientation says. By default only Gluon's dataset turns
            any: those that `mx.image.imdecode` does.
        decode: "exact"; "scaled" to decode a JPEG at a half, a quarter or an eighth of its size
            where it is to be shrunk that much; or, for PyTorch, "device" to decode it on the
            DataLoader's device.
        max_pixels: A larger image is refused before any memory is taken for it.
        strict: Refuse a JPEG whose damage libjpeg only warns about. With False, such a sample
            gives what libjpeg makes of it, which may be partly grey or garbled, and is logged once.
        checksums: With False, any checksums in the indexes are not used.
        storage_options: For URLs: what fsspec passes to their file system, such as keys.
        cache_dir: For URLs: a local folder that keeps what was fetched. Processes may share it.
        cache_size: The most bytes that `cache_dir` may hold. By default there is no limit.
    """

    shards = fixed("The path or URL of each shard.")

    def __init__(
        self,
        shards: Shards,
        label: str | None = "cls",
        *,
        image: str | None = None,
        flag: int | None = None,
        transform: Callable[..., Any] | None = None,
        index: Shards | None = None,
        exif: bool | None = None,
        decode: str = "exact",
        max_pixels: int = MAX_PIXELS,
        strict: bool = True,
        checksums: bool = True,
        storage_options: Mapping[str, Any] | None = None,
        cache_dir: FilePath | None = None,
        cache_size: int | None = None,
    ) -> None:
        decoding = image_decoding(self._framework, flag, exif, max_pixels, strict, decode)
        label, image = _field("label", label), _field("image", image)
        access = checked_access(storage_options, cache_dir, cache_size)
        self.shards = paths = _located(shards, access)
        indexes: Sequence[str | None] = [None] * len(paths)
        if index is not None:
            indexes = index_paths(paths, index, access)
        files = TarFiles(Recipe(tuple(paths), indexes, image, bool(checksums)))
        source = TarSource(files, ImageField(decoding), label)
        self._pipeline = Pipeline.of(source, self._framework)
        if transform is not None:
            self._pipeline = self._pipeline.then(transform, whole=True)

    @property
    def labels(self) -> Array:
        """Every label, read once and without the images. Text and JSON are objects."""
        return self._labels()
