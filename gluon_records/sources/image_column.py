"""Some images whose sizes are known, and of which nothing has been decoded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable

import numpy as np

from ..base.clock import Clock
from ..base.types import Array
from ..errors import LEAVE_OUT, BadRecordError, Place
from ..images.backends.native import NativeImages
from ..images.encoded import DecodedImage, Decoding, EncodedImage
from ..images.formats import ImageError, JpegWarning, NeedsDepth, TooLarge, Unsupported
from ..images.renderer import Renderer
from ..native.structs import IMAGE_RANGE, ImageKind

_REMEDIES = {
    JpegWarning: f"{LEAVE_OUT} A dataset with strict=False takes what libjpeg makes of it.",
    TooLarge: "If the image is valid, open the dataset with a larger max_pixels.",
    NeedsDepth: "Open the dataset with flag=-1, which keeps the stored depth and channels.",
    Unsupported: "Convert the image to PNG or .npy with another program, and pack it again, or "
    "let the DataLoader replace it with on_error='skip'.",
}


class ImageColumn:
    """The column of an image field. Threads may share one.

    This base holds images that Python has opened. `StoredImages` leaves plain ones in their files.

    Attributes:
        sizes: Each image's (width, height). A bad one has the size of a good one, or 1 x 1.
        kinds: Each image's `ImageKind`.
        errors: The bad samples, by slot.
        held_bytes: The memory that the opened images take.
        stored_bytes: The size of all the images in their files.
        is_fetched: Whether those bytes are in memory too, since their storage is slow.
    """

    held_bytes = stored_bytes = 0
    is_fetched = False

    def __init__(self, count: int, decoding: Decoding, place: Callable[[int], Place]) -> None:
        self.decoding, self.place = decoding, place
        self.sizes = np.ones((count, 2), np.int64)
        self.kinds = np.zeros(count, np.int64)
        self.errors: dict[int, BadRecordError] = {}
        self._opened: dict[int, EncodedImage] = {}

    @staticmethod
    def of(images: Sequence[bytes], decoding: Decoding, keys: Array) -> ImageColumn:
        """Return a column of encoded images that are in memory. Errors name them by `keys`."""
        column = ImageColumn(
            len(images), decoding, lambda slot: Place("memory", keys.item(slot), 0)
        )
        for slot, data in enumerate(images):
            try:
                column._keep_open(slot, EncodedImage(data, decoding))
            except ImageError as error:
                column.errors[slot] = column.named(slot, error)
        column._give_bad_ones_a_size()
        return column

    def _keep_open(self, slot: int, image: EncodedImage) -> None:
        self._opened[slot] = image
        self.sizes[slot] = image.size
        self.kinds[slot] = image.kind
        self.held_bytes += image.decoded_size

    def _give_bad_ones_a_size(self) -> None:
        """So that they do not keep the others from being planned and stacked."""
        if self.errors:
            good = next((slot for slot in range(len(self.sizes)) if slot not in self.errors), None)
            self.sizes[list(self.errors)] = 1 if good is None else self.sizes[good]

    def _channels(self) -> Array:
        """For each image, the channels of 8-bit levels that it gives, or 0 if that is unknown."""
        return np.array([self.decoding.channels_of(kind) for kind in ImageKind])[self.kinds]

    def common_channels(self) -> int:
        """Return the channels of 8-bit levels, 1 or 3, that all good images will give; or 0."""
        channels = np.delete(self._channels(), list(self.errors))
        are_alike = len(channels) and channels.min() == channels.max()
        return int(channels[0]) if are_alike else 0

    def reject(self, slot: int, error: BadRecordError) -> None:
        """Make a sample bad for a reason outside its image, unless it is bad already."""
        self.errors.setdefault(slot, error)

    def prepare(self, renderer: Renderer | None, clock: Clock) -> None:
        """Called once the images have been planned."""

    def for_extension(self, slots: slice) -> NativeImages:
        """Return where the extension finds those of the images that it can read by itself."""
        count = slots.stop - slots.start
        return NativeImages(None, np.zeros(count, IMAGE_RANGE), np.zeros(count, bool), None, None)

    def encoded(self, slot: int) -> EncodedImage:
        """Return one image as it is stored. Raises if the sample is bad."""
        if slot in self.errors:
            raise self.errors[slot]
        return self._opened[slot]

    def all_encoded(self, slots: slice) -> list[EncodedImage]:
        """Return several images as they are stored. Raises if a sample is bad."""
        return list(map(self.encoded, range(slots.start, slots.stop)))

    def decodable(self, slot: int) -> EncodedImage | DecodedImage:
        """Return one image for Python to render. Raises if the sample is bad."""
        return self.encoded(slot)

    def named(self, slot: int, error: ImageError) -> BadRecordError:
        """Return the error that says which image has that fault, and what to do."""
        return self.place(slot).error(str(error), _REMEDIES.get(type(error), LEAVE_OUT))
