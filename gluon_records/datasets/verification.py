"""The pairs of faces on which a model's verification accuracy is measured."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Callable

from ..base.types import Array, FilePath
from ..engine.pipeline import Pipeline
from ..images.encoded import MAX_PIXELS
from ..sources.verification import FaceImages, VerificationSource
from ..storage.urls import checked_access, locate
from .assignments import fixed
from .dataset import Dataset
from .record_datasets import image_decoding


class VerificationDataset(Dataset):
    """A face verification set. Item i is (image, same), and items 2i and 2i + 1 are pair i.

    The image is HWC RGB uint8, and `same` is whether its pair shows one person. The file is read
    once, and its images stay encoded, in memory that worker processes share. It is a pickle, but
    nothing that it names is imported or run.

    Args:
        filename: The path or URL of a .bin file, such as InsightFace's lfw.bin.
        flag: 1 for RGB, 0 for grey, or -1 for the stored depth and channels.
            By default it is 1, but 16-bit images that would all be nearly black are refused.
        transform: Called as `transform(image, same)`. What it returns is the item.
        exif: Turn images as their EXIF orientation says.
        max_pixels: A larger image is refused before any memory is taken for it.
        strict: Refuse a JPEG whose damage libjpeg only warns about. With False, such an image
            gives what libjpeg makes of it, which may be partly grey or garbled, and is logged once.
        storage_options: For a URL: what fsspec passes to its file system, such as keys.
        cache_dir: For a URL: a local folder that keeps what was fetched. Processes may share it.
        cache_size: The most bytes that `cache_dir` may hold. By default there is no limit.
    """

    filename = fixed("The path or URL that was given.")

    def __init__(
        self,
        filename: FilePath,
        *,
        flag: int | None = None,
        transform: Callable[..., Any] | None = None,
        exif: bool = False,
        max_pixels: int = MAX_PIXELS,
        strict: bool = True,
        storage_options: Mapping[str, Any] | None = None,
        cache_dir: FilePath | None = None,
        cache_size: int | None = None,
    ) -> None:
        if not isinstance(filename, (str, bytes, os.PathLike)):
            raise TypeError(
                f"give the path of one .bin file, not a {type(filename).__name__}. Each set is "
                "scored by itself, so open a VerificationDataset for each."
            )
        self.filename = filename
        decoding = image_decoding(self._framework, flag, exif, max_pixels, strict)
        location = locate(filename, checked_access(storage_options, cache_dir, cache_size))
        source = VerificationSource(FaceImages(location), decoding)
        self._pipeline = Pipeline.of(source, self._framework)
        if transform is not None:
            self._pipeline = self._pipeline.then(transform, whole=True)

    @property
    def same(self) -> Array:
        """For each of the N pairs, whether its two images show one person."""
        source = self._pipeline.source
        assert isinstance(source, VerificationSource)
        return source.container.same

    @property
    def labels(self) -> Array:
        """For each of the 2N images, whether its pair shows one person."""
        return self._labels()
