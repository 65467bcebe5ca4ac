"""ImageDetRecordIter's random crop."""

from __future__ import annotations

import numpy as np

from ...base.rng import CounterRNG
from ...base.types import Array
from ...transforms.box_steps import CropByBoxes
from ...transforms.foreign.gluoncv_crop import Pairs, box_areas, has_centre_inside, shared_areas
from ...transforms.geometry import below
from ...transforms.program import StepContext
from ...transforms.tracks import Tracks
from .options import DetectionOptions

_TRIALS_AT_ONCE = 8


class SampledCrop(CropByBoxes):
    """Tries the samplers in a random order, and takes the first window that one of them accepts."""

    def __init__(self, options: DetectionOptions) -> None:
        self._options = options

    def _windows(self, tracks: Tracks, rng: CounterRNG) -> Array:
        options, count = self._options, int(self._options.num_crop_sampler)
        windows = np.hstack([np.zeros_like(tracks.sizes), tracks.sizes])
        is_open = rng.uniform(1)[:, 0] < options.rand_crop_prob
        orders, seeds = rng.uniform(count).argsort(axis=1), rng.bits(count)
        for turn, sampler in np.ndindex(count, count):
            trials = int(options.of_sampler("max_crop_trials", sampler))
            for done in range(0, trials, _TRIALS_AT_ONCE):
                images = np.flatnonzero(is_open & (orders[:, turn] == sampler))
                if not len(images):
                    break
                own = CounterRNG(seeds[images, sampler], done)
                tried = self._trials(tracks.sizes[images], sampler, own)[:, : trials - done]
                accepted = self._accepted(tried, images, tracks, sampler)
                found = accepted.any(axis=1)
                windows[images[found]] = tried[found, accepted[found].argmax(axis=1)]
                is_open[images[found]] = False
        return windows

    def _trials(self, sizes: Array, sampler: int, rng: CounterRNG) -> Array:
        """Return some random (x, y, width, height) for each image, as (images, trials, 4)."""
        image_width, image_height = sizes.T[..., None]
        least, most = self._options.bounds("scales", sampler)
        scale = least + (most - least) * rng.uniform(_TRIALS_AT_ONCE) + 1e-12
        # A ratio is the window's aspect over the image's. It fits from scale^2 to 1 / scale^2.
        narrowest, widest = self._options.bounds("aspect_ratios", sampler)
        low = np.maximum(narrowest * image_height / image_width, scale**2)
        high = np.minimum(widest * image_height / image_width, scale**-2)
        stretch = np.sqrt(low + (high - low) * rng.uniform(_TRIALS_AT_ONCE))
        width = below(image_width, np.minimum(scale * stretch, 1)).clip(1)
        height = below(image_height, np.minimum(scale / stretch, 1)).clip(1)
        x = below(image_width - width, rng.uniform(_TRIALS_AT_ONCE))
        y = below(image_height - height, rng.uniform(_TRIALS_AT_ONCE))
        return np.stack([x, y, width, height], axis=-1)

    def _accepted(self, tried: Array, images: Array, tracks: Tracks, sampler: int) -> Array:
        """Return for each trial whether a box meets all the limits, and a box stays.

        An image without boxes accepts any.
        """
        is_in_view = ~np.isnan(tracks.boxes[:, 0])
        slots = tracks.slots[is_in_view]
        has_boxes = np.isin(images, slots)
        pairs = Pairs.of(images[has_boxes], slots)
        boxes, windows = tracks.boxes[is_in_view][pairs.rows, None], tried[has_boxes][pairs.groups]
        shared, window_areas = shared_areas(boxes, windows), windows[..., 2] * windows[..., 3]
        measures = {
            "overlaps": shared / (box_areas(boxes) + window_areas - shared),
            "sample_coverages": shared / window_areas,
            "object_coverages": shared / box_areas(boxes),
        }
        meets_limits = np.ones(shared.shape, bool)
        for name, measure in measures.items():
            least, most = self._options.bounds(name, sampler)
            meets_limits &= (measure >= least) & (np.minimum(measure, 1) <= most)
        accepted = np.ones(tried.shape[:2], bool)
        accepted[has_boxes] = pairs.any(meets_limits) & pairs.any(self._keeps(boxes, windows))
        return accepted

    def _keeps(self, boxes: Array, windows: Array) -> Array:
        if self._options.crop_emit_mode == "center":
            return has_centre_inside(boxes, windows)
        return shared_areas(boxes, windows) > self._options.emit_overlap_thresh * box_areas(boxes)

    def _move_boxes(self, tracks: Tracks, context: StepContext) -> Tracks:
        """The boxes of an image that is not cropped all stay as they are."""
        moved = super()._move_boxes(tracks, context)
        is_whole = (moved.sizes == tracks.sizes).all(axis=1)[tracks.slots, None]
        return moved._replace(boxes=np.where(is_whole, tracks.boxes, moved.boxes))
