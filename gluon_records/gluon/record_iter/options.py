"""The options of MXNet 1.9.1's ImageRecordIter, and their checks."""

from __future__ import annotations

import ast
import difflib
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...base.types import FilePath, one_of, whole_number
from ...storage.logins import safe_to_pickle
from ...storage.urls import Access, checked_access, locate


class Options(NamedTuple):
    """With MXNet's defaults, but that the loader chooses the threads and the prefetching."""

    path_imgrec: Any
    data_shape: Sequence[int]
    batch_size: int
    path_imgidx: Any = None
    path_imglist: FilePath | None = None
    label_width: int = 1
    data_name: str = "data"
    label_name: str = "softmax_label"
    shuffle: bool = False
    preprocess_threads: int | None = None
    num_parts: int = 1
    part_index: int = 0
    seed: int = 0
    seed_aug: int | None = None
    round_batch: bool = True
    aug_seq: str = "aug_default"
    resize: int = -1
    inter_method: int = 1
    max_rotate_angle: int = 0
    rotate: int = -1
    rotate_list: Sequence[float] = ()
    max_shear_ratio: float = 0
    min_random_scale: float = 1
    max_random_scale: float = 1
    min_img_size: float = 0
    max_img_size: float = 1e10
    pad: int = 0
    fill_value: int = 255
    rand_crop: bool = False
    min_crop_size: int = -1
    max_crop_size: int = -1
    random_resized_crop: bool = False
    min_random_area: float = 1
    max_random_area: float = 1
    min_aspect_ratio: float | None = None
    max_aspect_ratio: float = 0
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    pca_noise: float = 0
    mirror: bool = False
    rand_mirror: bool = False
    mean_img: FilePath | None = None
    mean_r: float = 0
    mean_g: float = 0
    mean_b: float = 0
    mean_a: float = 0
    max_random_contrast: float = 0
    max_random_illumination: float = 0
    scale: float = 1
    std_r: float = 1
    std_g: float = 1
    std_b: float = 1
    std_a: float = 1
    dtype: str = "float32"
    verbose: bool = True
    ctx: Any = "gpu"
    device_id: int = 0
    prefetch_buffer: int | None = None
    shuffle_chunk_size: int = 0
    shuffle_chunk_seed: int = 0
    # The datasets' own, which MXNet does not have.
    checksums: bool = True
    storage_options: Mapping[str, Any] | None = None
    cache_dir: FilePath | None = None
    cache_size: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without logins, which only the opening of the files needs."""
        return Options, tuple(map(safe_to_pickle, self._replace(storage_options=None)))

    @property
    def access(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Access._fields}

    def locate(self, path: FilePath) -> str:
        """An absolute path, or a URL that shows no secrets and is read with these options."""
        return locate(path, checked_access(**self.access))

    @property
    def label_shape(self) -> tuple[int, ...]:
        return (self.batch_size, self.label_width)[: 1 + (self.label_width > 1)]

    @property
    def means(self) -> tuple[float, ...]:
        return (self.mean_r, self.mean_g, self.mean_b, self.mean_a)[: self.data_shape[0]]

    @property
    def deviations(self) -> tuple[float, ...]:
        """What the centred levels are divided by, with `scale` taken in."""
        deviations = (self.std_r, self.std_g, self.std_b, self.std_a)[: self.data_shape[0]]
        return tuple(deviation / self.scale for deviation in deviations)

    @property
    def aspect_ratios(self) -> tuple[float, float]:
        if self.min_aspect_ratio is None:
            return 1 - self.max_aspect_ratio, 1 + self.max_aspect_ratio
        return self.min_aspect_ratio, self.max_aspect_ratio

    @property
    def augmenters(self) -> list[str]:
        return [name.strip() for name in self.aug_seq.split(",") if name.strip()]


_DEFAULTS = Options._field_defaults
_AS_GIVEN = {"path_imgrec", "path_imgidx", "path_imglist", "mean_img", "data_name", "label_name"}
_AS_GIVEN |= {"aug_seq", "ctx", *Access._fields}
_DTYPES = ("float32", "float16", "float64", "uint8", "int8", "int32", "int64")
_MEANS = ("mean_img", "mean_r", "mean_g", "mean_b", "mean_a")
_DEVIATIONS = ("std_r", "std_g", "std_b", "std_a")
_GAINS = ("scale", "max_random_contrast", "max_random_illumination", *_DEVIATIONS)
_UNUSED_WITH = {"uint8": _MEANS + _GAINS, "int8": _GAINS}
_AREAS = ("min_random_area", "max_random_area")
_SIZES = ("min_random_scale", "max_random_scale", "min_crop_size", "max_crop_size")


def from_text(name: str, given: Any, iterator: str) -> Any:
    """MXNet reads every option from its text, so scripts may give that. An empty one is None."""
    if not isinstance(given, str):
        return given
    try:
        return ast.literal_eval(given.strip().capitalize()) if given.strip() else None
    except (ValueError, SyntaxError):
        raise TypeError(f"{iterator}'s {name} must be a value, not {given!r}") from None


def as_number(name: str, value: Any, iterator: str) -> Any:
    if not hasattr(value, "__float__") or np.size(value) != 1 or math.isnan(value):
        raise TypeError(f"{iterator}'s {name} must be a number, not {value!r}")
    return value if isinstance(value, numbers.Real) else float(value)


def _value(name: str, given: Any, iterator: str) -> Any:
    if given is None:
        return _DEFAULTS[name]
    if name == "dtype":
        known = "float32" if isinstance(given, str) and given == "None" else given
        return one_of(name, known if isinstance(known, str) else np.dtype(known).name, _DTYPES)
    if name in _AS_GIVEN:
        return given
    value = from_text(name, given, iterator)
    if value is None and name in _DEFAULTS:
        return _DEFAULTS[name]
    if name == "data_shape":
        if np.shape(value) != (3,) or value[0] not in (1, 3, 4):
            raise ValueError(f"data_shape must be (1, 3 or 4, height, width), not {given!r}")
        return tuple(whole_number("each edge in data_shape", edge, 1) for edge in value)
    if name == "rotate_list":
        return tuple(_value("rotate", angle, iterator) for angle in np.ravel(value).tolist())
    return as_number(name, value, iterator)


def _changed(options: Options, names: Sequence[str]) -> list[str]:
    return [name for name in names if getattr(options, name) not in (_DEFAULTS[name], "")]


def _check_geometry(options: Options) -> None:
    one_of("inter_method", options.inter_method, (0, 1, 2, 3, 4, 9, 10))
    if whole_number("fill_value", options.fill_value, 0) > 255:
        raise ValueError(f"fill_value must be a level from 0 to 255, not {options.fill_value}")
    if options.random_resized_crop and (sizes := _changed(options, _SIZES)):
        raise ValueError(f"random_resized_crop chooses the size: leave out {', '.join(sizes)}")
    if _changed(options, _SIZES[2:]) and not 1 <= options.min_crop_size <= options.max_crop_size:
        raise ValueError(
            "Give both min_crop_size and max_crop_size, from 1 and in that order, not "
            f"{options.min_crop_size} and {options.max_crop_size}"
        )
    for name in _SIZES[:2]:
        if not 0 < getattr(options, name) <= 1000:
            raise ValueError(f"{name} must be above 0 and up to 1000, not {getattr(options, name)}")
    if min(options.aspect_ratios) < 0 or max(options.aspect_ratios) == 0:
        raise ValueError(
            "min_aspect_ratio and max_aspect_ratio give ratios from {:g} to {:g}, which must be "
            "above 0. By itself, max_aspect_ratio is the distance from 1.".format(
                *options.aspect_ratios
            )
        )


def _check_box(options: Options) -> None:
    areas = options.min_random_area, options.max_random_area
    if min(areas) < 0 or max(areas) == 0 or math.inf in areas:
        raise ValueError(f"min_random_area and max_random_area must be above 0, not {areas}")
    if min(options.aspect_ratios) == 0 or math.inf in options.aspect_ratios:
        raise ValueError(
            f"random_resized_crop needs aspect ratios above 0, not {options.aspect_ratios}. Set "
            "min_aspect_ratio and max_aspect_ratio."
        )


def _check_effect(options: Options, given: Mapping[str, Any]) -> None:
    """Refuse what asks for other values than the batches would have."""
    if unused := _changed(options, _UNUSED_WITH.get(options.dtype, ())):
        raise ValueError(
            f"{options.dtype} images cannot take {', '.join(unused)}, which MXNet ignores. Leave "
            "that out to get MXNet's batches, or use ImageRecordIter with dtype='float32'."
        )
    if given.get("random_resized_crop") is None and (areas := _changed(options, _AREAS)):
        raise ValueError(
            f"{' and '.join(areas)} cannot take effect without random_resized_crop. Set that to "
            "True, or to False to get MXNet's batches."
        )
    if options.data_shape[0] == 1 and (colours := _changed(options, ("random_l", "pca_noise"))):
        raise ValueError(
            f"Grey images cannot take {' and '.join(colours)}. Use brightness or "
            "max_random_illumination instead, or ask for 3 channels in data_shape."
        )


def check_names(given: Mapping[str, Any], known: Sequence[str], iterator: str) -> None:
    if unknown := sorted(given.keys() - set(known)):
        near = difflib.get_close_matches(unknown[0], known, 1, 0.8)
        raise TypeError(
            f"{iterator} does not take {', '.join(unknown)}, which MXNet ignores. "
            + (f"Did you mean {near[0]}?" if near else "Leave it out.")
        )


def parse_options(given: dict[str, Any], iterator: str = "ImageRecordIter") -> Options:
    """Return the checked options. `iterator` is the class's name, for messages."""
    check_names(given, Options._fields, iterator)
    if missing := [name for name in Options._fields[:3] if given.get(name) is None]:
        raise TypeError(f"{iterator} needs {', '.join(missing)}")
    options = Options(**{name: _value(name, value, iterator) for name, value in given.items()})
    if not 0 <= options.part_index < options.num_parts:
        raise ValueError(f"part_index must be from 0 to num_parts - 1, not {options.part_index}")
    for name in options.augmenters:
        one_of("each name in aug_seq", name, ("aug_default",))
    _check_geometry(options)
    if options.random_resized_crop:
        _check_box(options)
    _check_effect(options, given)
    if options.scale == 0 or not all(0 < abs(one) < math.inf for one in options.deviations):
        raise ValueError("scale, std_r, std_g, std_b and std_a must be finite, and not 0")
    return options
