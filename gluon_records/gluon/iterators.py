"""The stand-ins for `mx.io.ImageRecordIter` and `mx.io.ImageRecordUInt8Iter`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..base.types import Array
from ..storage.urls import Url
from .framework import _FRAMEWORK
from .importing import mx
from .record_iter import Options, parse_options
from .record_iter.batches import Batch, Batches, BatchMaker, mean_image
from .record_iter.files import whole_file


def _save_mean_image(options: Options, path: str, batches_of: BatchMaker) -> None:
    """Another rank that looks for the file finds either all of it or nothing."""
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"mean_img {path} cannot be made, since {folder} is not a folder")
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:
        staged = os.path.join(staging, "mean")
        mean = mx.nd.array(mean_image(options, batches_of), mx.cpu())
        mx.nd.save(staged, {"mean_img": mean})
        os.replace(staged, path)


def _mean_image(options: Options, batches_of: BatchMaker) -> Array | None:
    if not options.mean_img:
        return None
    path, remedy = options.locate(options.mean_img), "Give mean_img a new name to have it computed."
    if not isinstance(path, Url) and not os.path.exists(path):
        _save_mean_image(options, path, batches_of)
    try:
        stored = mx.nd.load_frombuffer(whole_file(path))
    except mx.MXNetError as error:
        raise ValueError(f"mean_img {path} cannot be read as an NDArray. {remedy}") from error
    arrays = list(stored.values() if isinstance(stored, dict) else stored)
    shapes, wanted = [array.shape for array in arrays], np.array(options.data_shape)
    if len(shapes) != 1 or len(shapes[0]) != 3 or (shapes[0] < wanted).any():
        raise ValueError(
            f"mean_img {path} holds {shapes}, and not one array of {options.data_shape}. {remedy}"
        )
    # Of a larger one, MXNet takes the top left corner.
    return arrays[0].asnumpy()[tuple(map(slice, wanted))].astype(np.float32)


class RecordIter(mx.io.DataIter):  # type: ignore[misc]
    """What the iterators share: the methods of a `DataIter`, over `Batches`."""

    def __init__(self, chosen: Options, batches_of: BatchMaker) -> None:
        self._batch_size = chosen.batch_size
        super().__init__(chosen.batch_size)
        self._batches = batches_of(chosen, _mean_image(chosen, batches_of))
        shape, dtype = (chosen.batch_size, *chosen.data_shape), np.dtype(chosen.dtype).type
        self.provide_data = [mx.io.DataDesc(chosen.data_name, shape, dtype)]
        self.provide_label = [mx.io.DataDesc(chosen.label_name, self._batches.label_shape)]
        self._epoch: Iterator[Batch] | None = None
        self._batch: Batch | None = None
        self._unclaimed = False  # the batch was loaded to be looked at, and is still the next

    @property
    def batch_size(self) -> int:
        """The number of images in a batch, which cannot be changed."""
        return self._batch_size

    @batch_size.setter
    def batch_size(self, size: int) -> None:
        if size != self._batch_size:
            raise AttributeError(
                f"{type(self).__name__}'s batch_size stays {self._batch_size}. Make a new iterator "
                f"with batch_size={size}."
            )

    def reset(self) -> None:
        """Start the next epoch."""
        if not self._unclaimed:
            self._epoch = self._batch = None

    def iter_next(self) -> bool:
        """Move to the next batch, and return whether there is one."""
        if self._unclaimed:
            self._unclaimed = False
            return True
        self._epoch = self._epoch or iter(self._batches)
        if batch := next(self._epoch, None):
            data, label = map(_FRAMEWORK.wrap, batch[:2])
            self._batch = batch._replace(data=data, label=label)
        return batch is not None

    def next(self) -> Any:
        """Return the next `DataBatch`, or raise `StopIteration` at the end of the epoch."""
        if not self.iter_next():
            raise StopIteration
        return mx.io.DataBatch([self.getdata()], [self.getlabel()], self.getpad(), self.getindex())

    def _current(self) -> Batch:
        if self._batch is None:
            self._unclaimed = self.iter_next()
        if self._batch is None:
            raise ValueError("The iterator has no batch, since path_imgrec holds no images")
        return self._batch

    def getdata(self) -> Any:
        """Return the current batch's images. At the start of an epoch, that is its first."""
        return self._current().data

    def getlabel(self) -> Any:
        """Return the current batch's labels, in the shape of `provide_label`."""
        return self._current().label

    def getindex(self) -> Array:
        """Return the keys of the current batch's records."""
        return self._current().keys

    def getpad(self) -> int:
        """Return how many images at the end of the current batch are filler."""
        return self._current().pad


class ImageRecordIter(RecordIter):
    """Iterate over a .rec file in `DataBatch`es of NCHW, as `mx.io.ImageRecordIter` does.

    The last batch is filled up, and its `pad` counts the filler. `reset()` starts the next epoch.
    All `options` are given by keyword, and any that MXNet does not know is refused. Images are
    turned as a JPEG's EXIF says, resized, warped, padded, cropped, coloured, normalised and
    mirrored, in that order.

    Args:
        path_imgrec: The path or URL of a .rec file, several joined by ";", or a local folder.
        data_shape: (channels, height, width) of each image, with 1, 3 or 4 channels.
        batch_size: The number of images in a batch.
        path_imgidx: An .idx file for each .rec file. Only the records that it lists are read.
            With or without it, they come in the order of the .rec file.
        path_imglist: A .lst file, whose labels replace those of the records with its ids.
        label_width: The number of values in each record's label.
        data_name, label_name: The names in `provide_data` and `provide_label`.
        shuffle: Take the images in a new random order in each epoch.
        preprocess_threads: The number of threads. By default it is the usable cores.
        num_parts, part_index: The number of ranks that share the records, and this one's, from 0.
        seed: Decides the order within a part, and the augmentations.
        seed_aug: Decides the augmentations in the place of `seed`.
        round_batch: Either way, the filler is real images and is counted in `pad`.
        aug_seq: "aug_default", once for each time that the augmentations are to be applied.
        resize: If positive, first resize each image so that its short edge is this long.
        inter_method: The filter: 0 nearest, 1 bilinear, 2 bicubic, 3 area, 4 Lanczos, 9 bicubic to
            enlarge and area to shrink, or 10 for one at random.
        max_rotate_angle: Turn by a random whole number of degrees, up to this either way.
        rotate: If positive, turn anticlockwise by this many degrees instead.
        rotate_list: Angles such as "0,90,180". Turn by a random one of them instead.
        max_shear_ratio: Shear along x by a random ratio, up to this either way.
        min_random_scale, max_random_scale: Enlarge by a random factor between these.
        min_img_size, max_img_size: Limit the edges of the warped image, by padding or cutting.
        pad: Add a border of this width before cropping.
        fill_value: The level of that border, and of what a warp leaves empty. Its alpha is 0.
        rand_crop: Crop at a random place, and not at the centre.
        min_crop_size, max_crop_size: Crop a square of random size, and resize it to `data_shape`.
        random_resized_crop: Crop a box of random area and shape, and resize it to `data_shape`.
            If neither is given, or ten boxes do not fit, `data_shape` itself is cut out.
        min_random_area, max_random_area: That box's share of the image's area.
        min_aspect_ratio, max_aspect_ratio: That box's width over its height, or half of the time
            its height over its width; without such a box, how far the image is stretched. Without
            the first, within `max_aspect_ratio` of 1.
        brightness, contrast, saturation: Scale each by a random factor within this much of 1.
        random_h, random_s, random_l: Add up to this much, either way, to the hue (of 180), the
            saturation and the lightness (of 255).
        pca_noise: The standard deviation of AlexNet's lighting noise.
        mirror: Flip all images from left to right.
        rand_mirror: Flip half of them.
        mean_r, mean_g, mean_b, mean_a: Subtracted from each channel, whose levels are 0 to 255.
        mean_img: A file of one NDArray that is subtracted instead. If a local one is missing, the
            mean of all images is computed and saved there.
        max_random_contrast: Then multiply by a random factor within this much of 1.
        max_random_illumination: Then add a random number, up to this either way.
        scale: Then multiply by this.
        std_r, std_g, std_b, std_a: What each channel is then divided by.
        dtype: The type of the images, by default "float32". "uint8" keeps the levels, and "int8"
            only subtracts the rounded mean from them. Both refuse other changes of the values.
        prefetch_buffer: How many batches the threads make ahead. By default that adapts.
        verbose, ctx, device_id, shuffle_chunk_size, shuffle_chunk_seed: These tune MXNet's log,
            its pinned buffers and its shuffling in chunks, none of which exist here.
        checksums: With False, a .sum that is damaged, stale or out of reach is no error.
        storage_options: For URLs: what fsspec passes to their file system, such as keys.
        cache_dir: For URLs: a local folder that keeps what was fetched. Processes may share it.
        cache_size: The most bytes that `cache_dir` may hold. By default there is no limit.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(parse_options(options), Batches)


class ImageRecordUInt8Iter(ImageRecordIter):
    """An `ImageRecordIter` with the same `options`, whose images are always uint8 levels."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "dtype": "uint8"})
