"""Writing listed images to .rec files: what pack and im2rec share."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.image_folders import IMAGE_EXTS
from ..base.messages import Note, counted, printable, some
from ..base.types import Array
from ..datasets.boxes import look_like_boxes
from ..errors import InputError
from ..images.encoded import MAX_PIXELS, OnWarning
from ..images.formats import ImageError
from ..records.header import pack
from .box_labels import box_label
from .encoding import Recipe, check, is_turned, mask_channels, reencode, reencode_mask, size_of
from .lists.entries import Entry, Label, Listing
from .lists.finder import NotFound, check_size, read_file, relative
from .record_file import RecordFile
from .remedies import with_remedy
from .work import ordered_map, progress

SKIPPED_SUFFIX = ".skipped.txt"


class PackOptions(NamedTuple):
    """Without a recipe, the original bytes are stored."""

    recipe: Recipe | None = None
    skip_bad: bool = False
    workers: int | None = None
    max_pixels: int = MAX_PIXELS
    images_only: bool = True  # if not, files with other extensions are stored unchecked
    targets_are: str = "masks"
    lenient: bool = False  # whether to pack the JPEGs that libjpeg only warns about
    sidecars: bool = True  # whether checksums and file names are written too


class Output(NamedTuple):
    name: str
    listing: Listing
    entries: Sequence[Entry]
    target_name: str | None = None


class _Packed(NamedTuple):
    payloads: Sequence[bytes] = ()  # the image's, and its target's if there is one
    sources: Sequence[str | None] = ()  # the name of the file of each
    problem: str | None = None
    turned: bool = False
    mask_channels: int = 0
    tolerated: Sequence[str] = ()  # for each damaged file, its path and the damage
    clipped: int = 0  # boxes


def _noting(damage: dict[Path, str], path: Path, packing: PackOptions) -> OnWarning | None:
    return (lambda warning: damage.update({path: str(warning)})) if packing.lenient else None


def _stored(
    data: bytes, path: Path, packing: PackOptions, damage: dict[Path, str], mask: bool = False
) -> bytes:
    on_warning = _noting(damage, path, packing)
    if packing.recipe:
        convert = reencode_mask if mask else reencode
        data = convert(data, packing.recipe, packing.max_pixels, on_warning)
        check_size(len(data))
    elif packing.images_only or path.suffix.lower() in IMAGE_EXTS:
        check(data, packing.max_pixels, on_warning)
    return data


def _target(path: Path, image: bytes, packing: PackOptions, damage: dict[Path, str]) -> bytes:
    recipe, limit = packing.recipe, packing.max_pixels
    try:
        data = read_file(path)
        # Re-encoding applies an EXIF rotation. Otherwise the loader may, or may not.
        turns = [recipe.turns] if recipe else [True, False]
        sizes = [(size_of(data, turn, limit), size_of(image, turn, limit)) for turn in turns]
        if all(own != images for own, images in sizes):
            raise ImageError("is {} x {} pixels, not {} x {}".format(*sizes[-1][0], *sizes[-1][1]))
        return _stored(data, path, packing, damage, packing.targets_are == "masks")
    except ImageError as error:
        raise type(error)(f"has a target, {path}, that {error}") from None
    except OSError as error:
        raise ImageError(f"has a target, {path}, that cannot be read: {error.strerror}") from None


def _upright(packing: PackOptions, data: bytes) -> PackOptions:
    """Readers differ on applying an EXIF rotation, so an image with boxes must not keep one."""
    encoding = ".jpg" if data.startswith(b"\xff\xd8") else ".png"
    return packing._replace(recipe=packing.recipe or Recipe(encoding=encoding))


def _packed(listing: Listing, packing: PackOptions, entry: Entry) -> _Packed:
    ids = entry.ids or (entry.key, 0)
    if entry.name is None:
        return _Packed([pack((0, entry.label, *ids), b"")], [None])
    path = listing.finder.find(entry.name)
    data = listing.finder.read(path)
    turned = packing.images_only and is_turned(data)
    packing = _upright(packing, data) if turned and entry.boxes else packing
    damage: dict[Path, str] = {}
    images, channels = [_stored(data, Path(path), packing, damage)], 0
    sources = [listing.finder.relative(path)]
    if entry.target:
        sources.append(relative(entry.target, listing.target_root))
        images.append(_target(entry.target, data, packing, damage))
        if packing.targets_are == "masks":
            on_warning = _noting(damage, entry.target, packing)
            channels = mask_channels(images[1], packing.max_pixels, on_warning)
    label: Label | Array = entry.label
    clipped = 0
    if entry.boxes:
        turns = packing.recipe is not None and packing.recipe.turns
        label, clipped = box_label(entry.label, entry.boxes, data, turns, packing.max_pixels)
    tolerated = [f"{file} {problem}." for file, problem in damage.items()]
    payloads = [pack((0, label, *ids), image) for image in images]
    return _Packed(payloads, sources, None, turned, channels, tolerated, clipped)


def _pack_one(listing: Listing, packing: PackOptions, entry: Entry) -> _Packed:
    problem = entry.problem
    if problem is None:
        try:
            return _packed(listing, packing, entry)
        except (NotFound, ImageError) as error:
            problem = with_remedy(error)
        except OSError as error:
            problem = f"cannot be read: {error.strerror}"
    where = f"{listing.source} line {entry.line:,}" if entry.line else str(listing.source)
    return _Packed(problem=printable(f"{where}: {entry.name!r} {problem}"))


class _Remarks:
    """What the user should know about the images that were packed."""

    def __init__(self, packing: PackOptions, note: Note) -> None:
        self._recipe, self._note = packing.recipe, note
        self._turned = self._tolerated = 0
        self._has_boxes = False
        self._clipped: list[str | None] = []  # a name for each box
        self._masks: dict[int, list[Path]] = {}  # by their channels

    def add(self, entry: Entry, packed: _Packed) -> None:
        self._turned += packed.turned
        self._tolerated += len(packed.tolerated)
        self._has_boxes |= entry.boxes is not None
        self._clipped += [entry.name] * packed.clipped
        for remark in packed.tolerated:
            self._note(remark)
        if entry.target and packed.mask_channels:
            self._masks.setdefault(packed.mask_channels, []).append(entry.target)

    def _rotation(self) -> str:
        if self._recipe and not self._recipe.turns:
            return "it was dropped, as --color -1 does"
        if self._has_boxes:
            return "they were re-encoded upright, with their boxes; check some with show --boxes"
        if self._recipe:
            return "it was applied, so any masks and boxes must fit the upright images"
        return "load them with exif=True to apply it"

    def make(self) -> None:
        note, masks = self._note, self._masks
        if self._tolerated:
            them, they_are = ("it", "it is") if self._tolerated == 1 else ("them", "they are")
            how = (
                f"libjpeg decodes {them}" if self._recipe else f"{they_are}: load with strict=False"
            )
            jpegs = counted(self._tolerated, "damaged JPEG was", "damaged JPEGs were")
            note(f"{jpegs} packed as {how}.")
        common = max(masks, key=lambda channels: len(masks[channels]), default=0)
        for channels in sorted(masks.keys() - {common}):
            odd = some(map(Path.as_posix, masks[channels]))
            note(
                f"The masks {odd} load with {channels} channels, and "
                f"most others with {common}, so they cannot share a batch. Save them alike, with "
                "no alpha."
            )
        if self._turned:
            turned = counted(self._turned, "of the images has", "of the images have")
            note(f"{turned} an EXIF rotation: {self._rotation()}.")
        if self._clipped:
            cut = "box was cut off at its", "boxes were cut off at their"
            images = some(dict.fromkeys(self._clipped))
            note(f"{counted(len(self._clipped), *cut)} image's edge, in {images}.")


def _check_listing(listing: Listing, packing: PackOptions, note: Note) -> None:
    names = [e.name for e in listing.entries if e.name is not None and not e.problem]
    if names and not any(map(listing.finder.exists, names)):
        raise InputError(
            f"none of the images of {listing.source} is in {listing.finder.root}; the first is "
            f"{names[0]!r}. Give the folder that the paths start from as --root (for im2rec, as "
            f"ROOT).{listing.finder.hint}"
        )
    labels = [np.ravel(entry.label) for entry in listing.entries[:100]]
    if packing.recipe and packing.recipe.center_crop and look_like_boxes(labels):
        note(f"The labels of {listing.source} look like boxes; --center-crop won't move them.")


def write_outputs(
    outputs: list[Output], folder: Path, report: Path, packing: PackOptions, note: Note
) -> dict[str, int]:
    """Write each output into `folder`, and return how many records it got.

    With `skip_bad`, the unreadable images are listed there too, under `report`'s name.
    """
    for listing in {id(output.listing): output.listing for output in outputs}.values():
        _check_listing(listing, packing, note)
    problems: list[str] = []
    counts: dict[str, int] = {}
    remarks = _Remarks(packing, note)
    with progress("packing", sum(len(output.entries) for output in outputs)) as bar:
        for name, listing, entries, target_name in outputs:
            paths = [folder / one for one in (name, target_name) if one]
            results = ordered_map(partial(_pack_one, listing, packing), entries, packing.workers)
            with ExitStack() as stack:
                files = [RecordFile(stack, p, report.parent, packing.sidecars, note) for p in paths]
                for packed, entry in zip(results, entries):
                    bar.update()
                    if packed.problem:
                        problems.append(packed.problem)
                    elif packing.skip_bad or not problems:  # else it only collects the problems
                        for file, payload, source in zip(files, packed.payloads, packed.sources):
                            file.write(payload, entry.key, source)
                        remarks.add(entry, packed)
                counts.update((path.name, file.finish()) for path, file in zip(paths, files))
    listed = "".join(f"\n  {problem}" for problem in problems)
    listed += "".join(dict.fromkeys(output.listing.finder.hint for output in outputs))
    if problems and not packing.skip_bad:
        raise InputError(
            f"nothing was written, because {len(problems):,} of the images cannot be packed. "
            f"Fix or remove them, or leave them out with --skip-bad.{listed}"
        )
    if empty := [name for name, count in counts.items() if not count]:
        raise InputError(
            f"nothing was written, because {empty[0]} would have no images. Fix these, or divide "
            f"the rest among fewer files.{listed}"
        )
    if problems:
        (folder / report.name).write_bytes(("\n".join(problems) + "\n").encode())
        note(f"Left out {len(problems):,} of the images; they are listed in {report}.")
    remarks.make()
    return counts
