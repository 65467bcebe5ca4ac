"""Collating samples whose images differ in size, where rendering has not already done that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.frameworks import framework_of
from ..base.types import Array, Views
from ..fields.field import Field
from ..fields.images import ImageField, MaskField
from ..fields.objects import ObjectsField
from ..images.backends.opencv import MOST_CHANNELS
from ..images.depth import fill_value
from ..images.encoded import Decoding
from ..transforms.foreign.forms import is_pillow
from .collate import Collator, check_alike
from .ragged import Ragged


class _UndeclaredMask(MaskField):
    """An item of the user's own samples that has the size of their image."""

    def __init__(self) -> None:
        super().__init__(Decoding(), None)

    def padding(self, *, is_needed: bool) -> float:
        if is_needed:
            raise ValueError(
                "ragged='pad' has no value for the padding of a mask that your own code has made. "
                "Use ragged='list', or a PairedRecordDataset with mask_fill=."
            )
        return 0


@dataclass(frozen=True)
class RaggedCollator:
    """Lists or pads the images of some samples. The `plain` collator joins their other items."""

    plain: Collator
    ragged: Ragged

    def __call__(self, samples: Sequence[Any]) -> Any:
        return self.with_sizes(samples)[0]

    def with_sizes(self, samples: Sequence[Any]) -> tuple[Any, Any]:
        """Return the batch, and each image's (width, height). Views have a list of those."""
        first = samples[0]
        if isinstance(first, Views) or not isinstance(first, (tuple, list, Mapping)):
            (images,), sizes = self._joined([samples])
            return images, sizes
        self.plain.check_structure(samples)
        keys = list(first) if isinstance(first, Mapping) else range(len(first))
        batch, sizes = self._joined([[sample[key] for sample in samples] for key in keys])
        return dict(zip(keys, batch)) if isinstance(first, Mapping) else batch, sizes

    def _joined(self, columns: Sequence[Sequence[Any]]) -> tuple[list[Any], Any]:
        """Return each column as a batch holds it, and the sizes of the first that has images."""
        images = next(filter(_are_images, columns), None)
        if images is None:
            raise ValueError(
                f"ragged= is for images of several sizes, and {self.plain.name(0)} holds no array "
                "of two or three dimensions. Make the samples (image, target), or leave ragged out."
            )
        has_views = isinstance(images[0], Views)
        sizes = list(map(_sizes_of, zip(*images))) if has_views else _sizes_of(images)
        padded_size = self.ragged.size_for(sizes[0] if has_views else sizes)  # type: ignore[arg-type]
        fields = tuple(self._field_of(item, one, images) for item, one in enumerate(columns))
        plain, batch = replace(self.plain, fields=fields), []
        for item, (field, values) in enumerate(zip(fields, columns)):
            if isinstance(field, ImageField) and _are_images(values):
                batch.append(self._images(values, field))
                continue
            if self.ragged.pads:
                values = [field.padded(value, padded_size) for value in values]
            batch.append(plain(values, item))
        return batch, sizes

    def _field_of(self, item: int, values: Sequence[Any], images: Sequence[Any]) -> Field:
        """Return the dataset's field for an item, unless the user's code has made another thing."""
        fields = self.plain.fields
        known = fields[item] if item < len(fields) else Field()
        if values is images:
            return known if isinstance(known, ImageField) else ImageField()
        if known.follows_image:
            return known
        if all(isinstance(value, Mapping) and "boxes" in value for value in values):
            return ObjectsField()
        are_arrays = not isinstance(values[0], Views) and not isinstance(images[0], Views)
        if are_arrays and _are_images(values) and (_sizes_of(values) == _sizes_of(images)).all():
            return _UndeclaredMask()
        return Field() if isinstance(known, ImageField) else known

    def _images(self, values: Sequence[Any], field: ImageField) -> Any:
        if isinstance(values[0], Views):
            return [self._images(view, field) for view in zip(*values)]
        if not self.ragged.pads and not any(map(is_pillow, values)):
            return list(values)
        arrays = [np.asarray(framework_of(value).unwrap(value)) for value in values]
        arrays = field.ready_to_stack(arrays, values)
        return self._padded(arrays, field) if self.ragged.pads else list(map(np.array, arrays))

    def _padded(self, arrays: list[Array], field: ImageField) -> Array:
        sizes, is_planar = _sizes_of(arrays), _are_planar(list(map(_shape_of, arrays)))
        width, height = self.ragged.size_for(sizes)
        shapes = [
            (one.shape[0], height, width) if is_planar else (height, width, *one.shape[2:])
            for one in arrays
        ]
        forms = [f"the padded shape {shape} of {one.dtype}" for shape, one in zip(shapes, arrays)]
        check_alike(forms, self.plain.name, "Give them one type and one number of channels")
        level = field.padding(is_needed=bool((sizes != (width, height)).any()))
        fill = fill_value(level, arrays[0].dtype)
        batch = self.plain.empty((len(arrays), *shapes[0]), arrays[0].dtype)
        for row, image in zip(batch, arrays):
            row[...] = fill
            row[tuple(map(slice, image.shape))] = image
        return batch


def _shape_of(value: Any) -> tuple[int, ...]:
    if is_pillow(value):
        return value.height, value.width, len(value.getbands())
    return tuple(getattr(value, "shape", ()))


def _are_images(values: Sequence[Any]) -> bool:
    return all(isinstance(one, Views) or len(_shape_of(one)) in (2, 3) for one in values)


def _are_planar(shapes: list[tuple[int, ...]]) -> bool:
    """Whether they are CHW. The first sign that only one of the two ends shows settles it."""
    if any(len(shape) < 3 for shape in shapes):
        return False
    firsts, lasts = {shape[0] for shape in shapes}, {shape[2] for shape in shapes}
    for is_first, is_last in zip(_signs_of_channels(firsts), _signs_of_channels(lasts)):
        if is_first != is_last:
            return is_first
    return max(firsts) < max(lasts)


def _signs_of_channels(lengths: set[int]) -> tuple[bool, ...]:
    """Whether an axis with these lengths is short, is grey or RGB, and is the same in all."""
    return max(lengths) <= MOST_CHANNELS, lengths <= {1, 3}, len(lengths) == 1


def _sizes_of(images: Sequence[Any]) -> Array:
    shapes = list(map(_shape_of, images))
    sides = slice(1, 3) if _are_planar(shapes) else slice(0, 2)
    return np.array([shape[sides][::-1] for shape in shapes], np.int64)
