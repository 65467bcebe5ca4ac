"""The public class."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..iterators import RecordIter
from .batches import DetectionBatches
from .options import parse_detection_options


class ImageDetRecordIter(RecordIter):
    """Iterate over images and their boxes in `DataBatch`es, as `mx.io.ImageDetRecordIter` does.

    An image's row of labels is its channels, height and width, the length of its label, that label
    and padding. The label has the stored layout, with corners in fractions of the image. All
    `options` are given by keyword, and one that cannot take effect is refused. Images are resized,
    coloured, mirrored, padded, cropped, fitted to `data_shape` and normalised, in that order.

    Args:
        path_imgrec: The path or URL of a .rec file, several joined by ";", or a local folder.
        data_shape: (channels, height, width) of each image, with 1, 3 or 4 channels.
        batch_size: The number of images in a batch.
        path_imglist: A .lst file, whose labels replace those of the records with its ids.
        label_width: If positive, the number of values that every label has.
        label_pad_width: If positive, the room for the label in a row. By default it is the longest.
        label_pad_value: What fills that room up.
        seed: Decides the order within a part, and the augmentations.
        aug_seq: "det_aug_default", once for each time that the augmentations are to be applied.
        resize: If positive, first resize each image so that its short edge is this long.
        max_random_hue, max_random_saturation, max_random_illumination: Add up to this much, either
            way, to the hue (of 180), the saturation and the lightness (of 255).
        max_random_contrast: Multiply the levels by a random factor within this much of 1.
        random_hue_prob, random_saturation_prob, random_illumination_prob, random_contrast_prob: The
            probability of each of those.
        rand_mirror_prob: The probability of a flip from left to right.
        rand_pad_prob: The probability of putting the image at a random place on a larger canvas.
        max_pad_scale: The most that the canvas's sides may be of the image's.
        fill_value: The level of the canvas, and of what `resize_mode` leaves empty.
        rand_crop_prob: The probability of a random crop.
        num_crop_sampler: The number of samplers, which are tried in a random order. Each of the
            options up to `max_crop_trials` is one number, or a list with one for each sampler.
        min_crop_scales, max_crop_scales: The square root of the crop's share of the image's area.
        min_crop_aspect_ratios, max_crop_aspect_ratios: The crop's width over its height.
        min_crop_overlaps, max_crop_overlaps: The IoU that some box must have with the crop.
        min_crop_sample_coverages, max_crop_sample_coverages: That box's share of the crop.
        min_crop_object_coverages, max_crop_object_coverages: The crop's share of that box.
        max_crop_trials: How many crops a sampler tries. If all samplers fail, nothing is cut off.
        crop_emit_mode: Which boxes stay: "center" for those whose centre is in the crop, or
            "overlap". A crop in which none would stay fails.
        emit_overlap_thresh: With "overlap", a box stays if more than this share is in the crop.
        resize_mode: "force" stretches to `data_shape`. "fit" keeps the proportions, and puts the
            image at the top left. "shrink" does as "fit", but never enlarges.
        mean_r, mean_g, mean_b, mean_a: Subtracted from each channel, whose levels are 0 to 255.
        std_r, std_g, std_b, std_a: What each channel is then divided by. 0 stands for 1.
        scale: Then multiply by this.
        path_imgidx, data_name, label_name, shuffle, num_parts, part_index: As in `ImageRecordIter`.
        preprocess_threads, prefetch_buffer, round_batch, inter_method, mean_img, dtype: Likewise.
        verbose, ctx, device_id, shuffle_chunk_size, shuffle_chunk_seed: Likewise.
        checksums, storage_options, cache_dir, cache_size: Likewise.
    """

    def __init__(self, **options: Any) -> None:
        shared, own = parse_detection_options(options)
        super().__init__(shared, partial(DetectionBatches, own))
