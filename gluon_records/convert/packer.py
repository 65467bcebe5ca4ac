"""Writing listed images to .rec files: what pack and im2rec share."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..datasets.labels import look_like_boxes
from ..errors import InputError
from ..images.encoded import MAX_PIXELS
from ..images.formats import ImageError, TooLarge, describe
from ..records.framing import LENGTH_MASK
from ..records.header import pack
from ..records.writer import Writer
from .encoding import Recipe, check, reencode
from .lists.entries import Entry, Listing
from .lists.finder import IMAGE_EXTS, NotFound
from .work import Note, in_order, printable, progress

SKIPPED_SUFFIX = ".skipped.txt"


class Packing(NamedTuple):
    """Without a recipe, the original bytes are stored."""

    recipe: Recipe | None = None
    skip_bad: bool = False
    workers: int | None = None
    max_pixels: int = MAX_PIXELS
    images_only: bool = True  # if not, files with other extensions are stored unchecked


class Output(NamedTuple):
    name: str
    listing: Listing
    entries: Sequence[Entry]


class _Packed(NamedTuple):
    payload: bytes = b""
    problem: str | None = None
    turned: bool = False


def _image(listing: Listing, packing: Packing, name: str) -> bytes:
    path = Path(listing.finder.find(name))
    if path.stat().st_size > LENGTH_MASK - (1 << 20):
        raise ImageError("is too large for a record, which holds 512 MiB")
    data = path.read_bytes()
    if packing.recipe:
        return reencode(data, packing.recipe, packing.max_pixels)
    if packing.images_only or path.suffix.lower() in IMAGE_EXTS:
        check(data, packing.max_pixels)
    return data


def _pack_one(listing: Listing, packing: Packing, entry: Entry) -> _Packed:
    problem = entry.problem
    if problem is None:
        try:
            image = b"" if entry.name is None else _image(listing, packing, entry.name)
            described = describe(image) if image and packing.images_only else None
            payload = pack((0, entry.label, *(entry.ids or (entry.key, 0))), image)
            return _Packed(payload, turned=described is not None and described.orientation != 1)
        except (NotFound, ImageError) as error:
            problem = f"{error}{': see --max-pixels' if isinstance(error, TooLarge) else ''}"
        except OSError as error:
            problem = f"cannot be read: {error.strerror}"
    where = f"{listing.source} line {entry.line:,}" if entry.line else str(listing.source)
    return _Packed(problem=printable(f"{where}: {entry.name!r} {problem}"))


def write_outputs(
    outputs: list[Output], folder: Path, report: Path, packing: Packing, note: Note
) -> dict[str, int]:
    """Write each output into `folder`, and return how many records it got.

    With `skip_bad`, the unreadable images are listed there too, under `report`'s name.
    """
    for listing in {id(output.listing): output.listing for output in outputs}.values():
        names = [entry.name for entry in listing.entries if entry.name is not None]
        if names and not any(map(listing.finder.exists, names)):
            raise InputError(
                f"none of the images of {listing.source} is in {listing.finder.root}; the first is "
                f"{names[0]!r}. The paths must start from the folder that is given as the root."
            )
        labels = [np.ravel(entry.label) for entry in listing.entries[:100]]
        if packing.recipe and packing.recipe.center_crop and look_like_boxes(labels):
            note(f"The labels of {listing.source} look like boxes; --center-crop won't move them.")
    problems: list[str] = []
    counts, turned = {}, 0
    with progress("packing", sum(len(output.entries) for output in outputs)) as bar:
        for name, listing, entries in outputs:
            path, counts[name] = folder / name, 0
            results = in_order(partial(_pack_one, listing, packing), entries, packing.workers)
            with closing(Writer(str(path), str(path.with_suffix(".idx")))) as writer:
                for packed, entry in zip(results, entries):
                    bar.update()
                    if packed.problem:
                        problems.append(packed.problem)
                    elif packing.skip_bad or not problems:  # a lost run only looks for more
                        writer.write(packed.payload, entry.key)
                        counts[name] += 1
                        turned += packed.turned
    listed = "".join(f"\n  {problem}" for problem in problems)
    if problems and not packing.skip_bad:
        raise InputError(
            f"nothing was written, because {len(problems):,} of the images cannot be packed. "
            f"Mend or remove them, or leave them out with --skip-bad.{listed}"
        )
    if empty := [name for name, count in counts.items() if not count]:
        raise InputError(f"nothing was written, because {empty[0]} would have no images.{listed}")
    if problems:
        (folder / report.name).write_text("\n".join(problems) + "\n", encoding="utf-8")
        note(f"Left out {len(problems):,} of the images; they are listed in {report}.")
    if turned:
        note(
            f"{turned:,} of the images have an EXIF rotation: load them with exif=True to apply it."
        )
    return counts
