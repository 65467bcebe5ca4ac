"""The options of MXNet 1.9.1's ImageDetRecordIter, and their checks."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...base.types import one_of, whole_number
from ..record_iter.options import Options, as_number, check_names, from_text, parse_options

Numbers = tuple[float, ...]


class DetectionOptions(NamedTuple):
    """Those that ImageRecordIter lacks, or takes in another sense, with MXNet's defaults."""

    label_width: int = -1
    label_pad_width: int = 0
    label_pad_value: float = -1
    aug_seq: str = "det_aug_default"
    max_random_hue: int = 0
    random_hue_prob: float = 0
    max_random_saturation: int = 0
    random_saturation_prob: float = 0
    max_random_illumination: int = 0
    random_illumination_prob: float = 0
    max_random_contrast: float = 0
    random_contrast_prob: float = 0
    rand_mirror_prob: float = 0
    rand_pad_prob: float = 0
    max_pad_scale: float = 1
    rand_crop_prob: float = 0
    num_crop_sampler: int = 1
    # Each of these has one number, or one for each sampler.
    min_crop_scales: Numbers = (0,)
    max_crop_scales: Numbers = (1,)
    min_crop_aspect_ratios: Numbers = (1,)
    max_crop_aspect_ratios: Numbers = (1,)
    min_crop_overlaps: Numbers = (0,)
    max_crop_overlaps: Numbers = (1,)
    min_crop_sample_coverages: Numbers = (0,)
    max_crop_sample_coverages: Numbers = (1,)
    min_crop_object_coverages: Numbers = (0,)
    max_crop_object_coverages: Numbers = (1,)
    max_crop_trials: Numbers = (25,)
    crop_emit_mode: str = "center"
    emit_overlap_thresh: float = 0.3
    resize_mode: str = "force"

    @property
    def rounds(self) -> list[str]:
        return [name.strip() for name in self.aug_seq.split(",") if name.strip()]

    @property
    def crops(self) -> bool:
        return self.rand_crop_prob > 0 and self.num_crop_sampler > 0

    def of_sampler(self, name: str, number: int) -> float:
        values = getattr(self, name)
        return values[number if len(values) > 1 else 0]

    def bounds(self, name: str, number: int) -> tuple[float, float]:
        """Return a sampler's least and most of one of the `RANGES`."""
        least, most = (self.of_sampler(f"{end}_crop_{name}", number) for end in ("min", "max"))
        return least, most


RANGES = ("scales", "aspect_ratios", "overlaps", "sample_coverages", "object_coverages")
_NAME = "ImageDetRecordIter"
_DEFAULTS = DetectionOptions._field_defaults
_OF_SAMPLERS = [name for name, default in _DEFAULTS.items() if isinstance(default, tuple)]
_MEANS = ("mean_r", "mean_g", "mean_b", "mean_a")
_DEVIATIONS = ("std_r", "std_g", "std_b", "std_a")
_SHARED = (
    *("path_imgrec", "data_shape", "batch_size", "path_imgidx", "path_imglist", "data_name"),
    *("label_name", "shuffle", "preprocess_threads", "num_parts", "part_index", "seed"),
    *("round_batch", "resize", "inter_method", "fill_value", "mean_img", *_MEANS, *_DEVIATIONS),
    *("scale", "dtype", "verbose", "ctx", "device_id", "prefetch_buffer", "shuffle_chunk_size"),
    *("shuffle_chunk_seed", "checksums", "storage_options", "cache_dir", "cache_size"),
)
NAMES = (*_SHARED, *_DEFAULTS)
_FILL = 127
_COLOURS = ("hue", "saturation", "illumination", "contrast")
# Each option that does nothing without another.
_NEEDS = {
    **{f"max_random_{name}": f"random_{name}_prob" for name in _COLOURS},
    **{f"random_{name}_prob": f"max_random_{name}" for name in _COLOURS},
    **dict.fromkeys(["num_crop_sampler", "crop_emit_mode", *_OF_SAMPLERS], "rand_crop_prob"),
    "emit_overlap_thresh": "crop_emit_mode",
    "max_pad_scale": "rand_pad_prob",
    "rand_pad_prob": "max_pad_scale",
}


def _value(name: str, given: Any) -> Any:
    default = _DEFAULTS[name]
    value = given if isinstance(default, str) else from_text(name, given, _NAME)
    if value is None or isinstance(default, str):
        return default if value is None else value
    if name in _OF_SAMPLERS:
        return tuple(as_number(name, one, _NAME) for one in np.ravel(value).tolist()) or default
    if name == "label_pad_value" and isinstance(value, float):  # which may be NaN
        return value
    return as_number(name, value, _NAME)


def _check_samplers(options: DetectionOptions) -> None:
    count = whole_number("num_crop_sampler", options.num_crop_sampler, 1)
    for name in _OF_SAMPLERS:
        if len(getattr(options, name)) not in (1, count):
            raise ValueError(
                f"{name} has {len(getattr(options, name))} numbers, but num_crop_sampler is "
                f"{count}. Give one number, or one for each sampler."
            )
    for number in range(count):
        whole_number("max_crop_trials", options.of_sampler("max_crop_trials", number), 0)
        for name in RANGES:
            least, most = options.bounds(name, number)
            limit = math.inf if name == "aspect_ratios" else 1
            if not 0 <= least <= min(most, limit) or (name in RANGES[:2] and not 0 < most <= limit):
                raise ValueError(
                    f"min_crop_{name} and max_crop_{name} must be a range from 0 to {limit}, not "
                    f"{least:g} and {most:g}"
                )
    if not 0 <= options.emit_overlap_thresh < 1:
        raise ValueError(
            f"emit_overlap_thresh must be from 0 to below 1, not {options.emit_overlap_thresh}"
        )


def _check_effect(options: DetectionOptions, shared: Options, given: Mapping[str, Any]) -> None:
    """Refuse what asks for other values than the batches would have."""
    for name, needed in _NEEDS.items():
        is_off = name.endswith(("_prob", "_sampler")) and getattr(options, name) <= 0
        if getattr(options, name) != _DEFAULTS[name] and not is_off and given.get(needed) is None:
            raise ValueError(
                f"{name} cannot take effect without {needed}. Set that too, or leave {name} out."
            )
    if shared.mean_img and any(shared.means):
        raise ValueError("Only one of mean_img and mean_r to mean_a can be subtracted. Choose one.")
    channels = shared.data_shape[0]
    for name in {1: _COLOURS[:3], 3: (), 4: _COLOURS}[channels]:
        if getattr(options, f"max_random_{name}") and getattr(options, f"random_{name}_prob") > 0:
            raise ValueError(
                f"max_random_{name} needs 3 channels, and data_shape has {channels}. Leave it out."
            )


def _check(options: DetectionOptions) -> None:
    one_of("resize_mode", options.resize_mode, ("force", "shrink", "fit"))
    one_of("crop_emit_mode", options.crop_emit_mode, ("center", "overlap"))
    for name in options.rounds or [""]:
        one_of("each name in aug_seq", name, ("det_aug_default",))
    whole_number("label_width", options.label_width, -1)
    whole_number("label_pad_width", options.label_pad_width, -1)
    for name in _DEFAULTS:
        if name.endswith("_prob") and getattr(options, name) > 1:
            raise ValueError(f"{name} is a probability, and cannot be {getattr(options, name)}")
        if name.startswith("max_random_") and not abs(getattr(options, name)) <= 1e6:
            raise ValueError(f"{name} is out of all range: {getattr(options, name)}")
    if options.rand_pad_prob > 0 and not 1 <= options.max_pad_scale <= 100:
        raise ValueError(f"max_pad_scale must be from 1 to 100, not {options.max_pad_scale}")
    if options.crops:
        _check_samplers(options)


def parse_detection_options(given: dict[str, Any]) -> tuple[Options, DetectionOptions]:
    """Return the options that ImageRecordIter has too, and the others."""
    check_names(given, NAMES, _NAME)
    common = {name: given[name] for name in _SHARED if given.get(name) is not None}
    for name in _DEVIATIONS:
        if from_text(name, common.get(name), _NAME) == 0:  # MXNet's default, for no division
            del common[name]
    shared = parse_options({"fill_value": _FILL, **common}, _NAME)
    own = {name: _value(name, value) for name, value in given.items() if name in _DEFAULTS}
    options = DetectionOptions(**own)
    _check(options)
    _check_effect(options, shared, given)
    return shared, options
