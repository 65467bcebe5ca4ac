"""The datasets that users open."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Callable

from ..base.frameworks import Framework
from ..base.types import Array, FilePath, one_of, whole_number
from ..engine.pipeline import Pipeline
from ..fields.images import ImageField, MaskField, SecondImageField
from ..images.encoded import MAX_PIXELS, Decoding
from ..images.orientation import Turning
from ..records.catalog import Catalog, Paths
from ..sources.join import Join
from ..sources.rec.label_kinds import PLAIN_KINDS, LabelKind
from ..sources.rec.layouts import LAYOUTS, select_images
from ..sources.rec.objects import ObjectsKind
from ..sources.rec.sample_tests import is_good_image, is_good_record
from ..sources.rec.source import RecordBytes, RecordSource
from ..storage.urls import Access, checked_access
from .assignments import fixed
from .dataset import Dataset


def image_decoding(
    framework: Framework,
    flag: int | None,
    exif: bool | None,
    max_pixels: int,
    strict: bool,
    decode: str = "exact",
) -> Decoding:
    """From the datasets' arguments of these names."""
    limit = whole_number("max_pixels", max_pixels, 1)
    is_default, flag = flag is None, 1 if flag is None else int(one_of("flag", flag, (1, 0, -1)))
    methods = ("exact", "scaled", "device") if framework.name == "torch" else ("exact", "scaled")
    if decode == "device" and (decode not in methods or flag < 0):
        raise ValueError(
            "decode='device' is for gluon_records.torch, with flag 1 or 0. Leave it out, and "
            "give the DataLoader a device= to have decoded batches copied there."
        )
    method = one_of("decode", decode, methods)
    as_gluon = exif is None and framework.name == "mxnet" and flag >= 0
    turning = Turning.AS_IMDECODE if as_gluon else bool(exif)
    return Decoding(
        flag, turning, limit, method=method, strict=bool(strict), flag_is_default=is_default
    )


def image_catalog(
    filename: Paths, access: Access, index: Paths | None, *, checksums: bool, layout: str = "auto"
) -> Catalog:
    """Return the records of some files that are images, from the datasets' arguments."""
    select = partial(select_images, one_of("layout", layout, LAYOUTS))
    return Catalog(filename, index, select, access, checksums=checksums, is_sample=is_good_image)


def _label_kind(label: str | None, target_keys: Sequence[str] | None) -> LabelKind | None:
    if label is not None:
        one_of("label", label, (*PLAIN_KINDS, "objects"))
    if label == "objects":
        return ObjectsKind(() if target_keys is None else target_keys)
    if target_keys is not None:
        raise ValueError(
            "target_keys chooses the keys of the dicts that label='objects' gives. Add "
            "label='objects', or leave target_keys out."
        )
    return None if label is None else PLAIN_KINDS[label]


def _check_classes(classes: str | None) -> None:
    if classes is not None:
        one_of("classes", classes, ("shared", "separate"))


def _two_indexes(index: Any) -> tuple[Paths | None, Paths | None]:
    """Those of the images and of the targets."""
    if not isinstance(index, (tuple, list)):
        return index, None
    if len(index) != 2:
        raise ValueError(
            "index= is the images' index, or (the images', the targets'), of which each may be "
            f"None or a list. It cannot have {len(index)} items."
        )
    return index[0], index[1]


def _target_field(target: str, decoding: Decoding, mask_fill: int | None) -> ImageField:
    if one_of("target", target, ("mask", "image")) == "mask":
        fill = None if mask_fill is None else whole_number("mask_fill", mask_fill, -(2**31))
        return MaskField(decoding, fill)
    if mask_fill is not None:
        raise ValueError("mask_fill is for masks. A second image is filled as the first is.")
    return SecondImageField(decoding)


class RecordFileDataset(Dataset):
    """Item i is the bytes of the record on line i of the index.

    Threads and processes may read it at once: every process opens its own handles, and no position
    is shared.

    Args:
        filename: The path or URL of a .rec file, or a list of them that are read as one dataset.
        index: The .idx file, or one for each file. It may list only some records, which the one
            that is found beside the .rec may not. A local file without an index is scanned.
        checksums: With False, the .sum beside the file is not used, so one that is damaged, stale
            or out of reach is no error.
        storage_options: For URLs: what fsspec passes to their file system, such as keys.
        cache_dir: For URLs: a local folder that keeps what was fetched. Processes may share it.
        cache_size: The most bytes that `cache_dir` may hold. By default there is no limit.
    """

    filename = fixed("The path or URL that was given, or the list of them.")

    def __init__(
        self,
        filename: Paths,
        *,
        index: Paths | None = None,
        checksums: bool = True,
        storage_options: Mapping[str, Any] | None = None,
        cache_dir: FilePath | None = None,
        cache_size: int | None = None,
    ) -> None:
        self.filename = filename
        access = checked_access(storage_options, cache_dir, cache_size)
        catalog = Catalog(
            filename, index, None, access, checksums=checksums, is_sample=is_good_record
        )
        self._pipeline = Pipeline.of(RecordBytes(catalog), self._framework)


class ImageRecordDataset(RecordFileDataset):
    """Item i is (image, label): HWC RGB uint8, and a float32 or a vector of them.

    Args:
        filename: The path or URL of a .rec file, or a list of them that are read as one dataset.
        flag: 1 for RGB, 0 for grey, or -1 for the stored depth and channels.
            By default it is 1, but 16-bit images that would all be nearly black are refused.
        transform: Called as `transform(image, label)`. What it returns is the item.
        index: The .idx file, or one for each file. It may list only some records, which the one
            that is found beside the .rec may not. A local file without an index is scanned.
        label: "stored" for the label as it is; "class" for its first value as int64; "boxes" to
            read GluonCV's detection layout as rows of (xmin, ymin, xmax, ymax, class, extras), in
            pixels; or "objects" for the dict that torchvision's detectors take, with `boxes`,
            `labels` that count from 1, `image_id` and `matrix`. By default it is "stored", but
            steps that would leave boxes behind are refused.
        target_keys: What that dict has besides: any of "iscrowd", "area", "masks" and "keypoints".
            Crowds come only with "iscrowd".
        layout: "auto" leaves out the bookkeeping records of an InsightFace file, "plain" keeps
            them, and "insightface" insists on them.
        exif: Turn images as their EXIF orientation says. By default only Gluon's dataset turns
            any: those that `mx.image.imdecode` does.
        decode: "exact"; "scaled" to decode a JPEG at a half, a quarter or an eighth of its size
            where it is to be shrunk that much; or, for PyTorch, "device" to decode it on the
            DataLoader's device.
        max_pixels: A larger image is refused before any memory is taken for it.
        strict: Refuse a JPEG whose damage libjpeg only warns about. With False, such a record
            gives what libjpeg makes of it, which may be partly grey or garbled, and is logged once.
        classes: For several files. By default, classes that have names are merged by name: the
            first file's numbers, then each new name. "shared" keeps the stored numbers. "separate"
            numbers each file's classes after those of the files before it. A file has as many as
            its classes.json names, or else its largest class plus 1, for which its labels are read.
        checksums: With False, the .sum beside the file is not used, so one that is damaged, stale
            or out of reach is no error.
        storage_options: For URLs: what fsspec passes to their file system, such as keys.
        cache_dir: For URLs: a local folder that keeps what was fetched. Processes may share it.
        cache_size: The most bytes that `cache_dir` may hold. By default there is no limit.
    """

    def __init__(
        self,
        filename: Paths,
        flag: int | None = None,
        transform: Callable[..., Any] | None = None,
        *,
        index: Paths | None = None,
        label: str | None = None,
        target_keys: Sequence[str] | None = None,
        layout: str = "auto",
        exif: bool | None = None,
        decode: str = "exact",
        max_pixels: int = MAX_PIXELS,
        strict: bool = True,
        classes: str | None = None,
        checksums: bool = True,
        storage_options: Mapping[str, Any] | None = None,
        cache_dir: FilePath | None = None,
        cache_size: int | None = None,
    ) -> None:
        self.filename = filename
        decoding = image_decoding(self._framework, flag, exif, max_pixels, strict, decode)
        kind = _label_kind(label, target_keys)
        _check_classes(classes)
        access = checked_access(storage_options, cache_dir, cache_size)
        catalog = image_catalog(filename, access, index, checksums=checksums, layout=layout)
        source = RecordSource(catalog, ImageField(decoding), kind, classes)
        self._pipeline = Pipeline.of(source, self._framework)
        if transform is not None:
            self._pipeline = self._pipeline.then(transform, whole=True)

    @property
    def labels(self) -> Array:
        """Every label, read once and without decoding. Vectors of unequal length are objects.

        With label="objects", each is a dict of NumPy arrays, without the masks.
        """
        return self._labels()


class PairedRecordDataset(Dataset):
    """Item i is (image, target), from two files. `transform` moves the two alike.

    Args:
        images: The path or URL of the images' .rec file, or a list of them that are read as one.
        targets: The same for the targets. Each has the size of its image.
        flag: 1 for RGB, 0 for grey, or -1 for the stored depth and channels. Masks ignore it.
            By default it is 1, but 16-bit images that would all be nearly black are refused.
        target: "mask" for the stored numbers, as (H, W) if there is one to a pixel; or "image" for
            a second image, which is decoded like the first.
        pairs: (image key, target key) for each sample. By default, every key joins itself, and
            a target that has another image's file name is an error.
        index: The images' .idx, or a pair of it and the targets'. Each may be None, or a list for
            several files. If only one side has one, it chooses the pairs.
        classes: How the images' classes are numbered in `labels`, as for `ImageRecordDataset`.
        exif: Turn images and targets, each as its own EXIF orientation says.
        max_pixels: A larger image or target is refused before any memory is taken for it.
        strict: Refuse a JPEG whose damage libjpeg only warns about. With False, such a record
            gives what libjpeg makes of it, which may be partly grey or garbled, and is logged once.
        mask_fill: The value of the mask's pixels that padding or a warp invents, such as 255.
            Without it, or a fill in a torchvision step, the first such pixel is an error.
        checksums: With False, the .sum beside the file is not used, so one that is damaged, stale
            or out of reach is no error.
        storage_options: For URLs: what fsspec passes to their file system, such as keys.
        cache_dir: For URLs: a local folder that keeps what was fetched. Processes may share it.
        cache_size: The most bytes that `cache_dir` may hold. By default there is no limit.
    """

    def __init__(
        self,
        images: Paths,
        targets: Paths,
        flag: int | None = None,
        *,
        target: str = "mask",
        pairs: Iterable[Any] | None = None,
        index: FilePath | Sequence[Paths | None] | None = None,
        classes: str | None = None,
        exif: bool = False,
        max_pixels: int = MAX_PIXELS,
        strict: bool = True,
        mask_fill: int | None = None,
        checksums: bool = True,
        storage_options: Mapping[str, Any] | None = None,
        cache_dir: FilePath | None = None,
        cache_size: int | None = None,
    ) -> None:
        decoding = image_decoding(self._framework, flag, exif, max_pixels, strict)
        target_field = _target_field(target, decoding, mask_fill)
        access = checked_access(storage_options, cache_dir, cache_size)
        _check_classes(classes)
        image_index, target_index = _two_indexes(index)
        image_records = image_catalog(images, access, image_index, checksums=checksums)
        target_records = image_catalog(targets, access, target_index, checksums=checksums)
        chooser = None
        if (image_index is None) != (target_index is None):
            chooser = "images" if target_index is None else "targets"
        source = Join(
            RecordSource(image_records, ImageField(decoding), "stored", classes),
            RecordSource(target_records, target_field, "stored"),
            pairs,
            chooser,
        )
        self._pipeline = Pipeline.of(source, self._framework)

    @property
    def labels(self) -> Array:
        """The stored label of each pair's image."""
        return self._labels()
