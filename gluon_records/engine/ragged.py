"""What a loader does with images of several sizes."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..base.types import Array, one_of, whole_number
from ..images.renderer import padded_size


class Ragged(NamedTuple):
    """The images go into a list, or it `pads` them to a size that is a `multiple` of a number."""

    pads: bool
    multiple: int = 1

    def size_for(self, sizes: Array) -> tuple[int, int]:
        """Return the (width, height) to which images of those sizes are padded."""
        return padded_size(sizes, self.multiple)


LISTED = Ragged(pads=False)


def ragged_of(ragged: Any, pad_multiple: Any, batchify: Any, mix: Any) -> Ragged | None:
    """Return what the DataLoader's arguments of these names ask for, if it can take effect."""
    one_of("ragged", ragged, (None, "list", "pad"))
    multiple = whole_number("pad_multiple", pad_multiple, 1)
    if multiple > 1 and ragged != "pad":
        raise ValueError(
            "pad_multiple has an effect only with ragged='pad'. Give both, or neither."
        )
    if ragged is None:
        return None
    if batchify is not None:
        raise ValueError(
            "ragged= says how to collate the samples, and so does batchify_fn or collate_fn. Leave "
            "one of them out."
        )
    if mix is not None:
        raise ValueError("mix= needs images of one size. Resize them, and leave out ragged=.")
    return Ragged(ragged == "pad", multiple)
