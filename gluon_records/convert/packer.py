"""Writing listed images to .rec files: what pack and im2rec share."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.messages import Note, counted, some
from ..errors import InputError
from ..fields.boxes import look_like_boxes
from ..images.progressive import Census, finding
from ..records.annotation import FIELD_NAME
from ..records.checks import spread
from .darkness import refuse_dark
from .lists.annotations import LARGEST_FRACTION
from .lists.box_columns import corner_places
from .lists.containers import Container
from .lists.entries import Entry, Listing
from .lists.finder import NotFound, read_file
from .payloads import EntryPacker, Packed
from .payloads import PackOptions as PackOptions
from .record_file import RecordFile
from .work import ordered_map, progress

SKIPPED_SUFFIX = ".skipped.txt"
_DEPTH_SAMPLE, _LABEL_SAMPLE = 64, 1000
_FILES_NAMED = 5
_OUTPUTS_AT_ONCE = 48  # each has four open files


class Output(NamedTuple):
    name: str
    listing: Listing
    entries: Sequence[Entry]
    target_name: str | None = None


class _Remarks:
    """What the user should know about the images that were packed."""

    def __init__(self, packing: PackOptions, note: Note) -> None:
        self._recipe, self._note = packing.recipe, note
        self._turned = self._made_upright = self._tolerated = 0
        self._has_boxes = self._has_targets = False
        self._clipped: list[str | None] = []  # a name for each box
        self._masks: dict[int, list[Path]] = {}  # by their channels
        self._baseline, self._suggests_baseline = packing.baseline, packing.suggests_baseline
        self._census, self._transcoded = Census(), 0
        self._without_twin: list[str] = []

    def add(self, entry: Entry, packed: Packed) -> None:
        self._turned += packed.turned
        self._made_upright += packed.made_upright
        self._tolerated += len(packed.tolerated)
        self._has_boxes |= entry.boxes is not None
        self._has_targets |= entry.target is not None
        self._clipped += [entry.name] * packed.clipped
        for remark in packed.tolerated:
            self._note(remark)
        if entry.target and packed.mask_channels:
            self._masks.setdefault(packed.mask_channels, []).append(entry.target)
        self._transcoded += packed.transcoded
        self._without_twin += packed.without_twin
        for payload, progressive in zip(packed.payloads, packed.progressive):
            self._census.add(len(payload), progressive=progressive)

    def _rotation(self) -> str:
        if self._made_upright and not (self._has_boxes or self._has_targets):
            return "they were re-encoded upright, as Hugging Face's datasets shows them"
        if self._recipe and not self._recipe.turns:
            return "it was dropped, as --color -1 does"
        if self._has_boxes:
            return "they were re-encoded upright, with their boxes; check some with show --boxes"
        if self._recipe:
            return "it was applied"
        if self._made_upright:
            return "they were re-encoded upright, with their targets; check some with show --masks"
        return "load them with exif=True to apply it"

    def _remark_on_progressive(self) -> None:
        if self._baseline:
            jpegs = counted(self._transcoded, "progressive JPEG was", "progressive JPEGs were")
            self._note(f"{jpegs} transcoded to baseline.")
        elif self._suggests_baseline and self._census.transcoding_pays:
            found = finding(self._census.progressive, self._census.images, "images")
            self._note(f"{found} --baseline transcodes those, and keeps their pixels.")
        if left := self._without_twin:
            jpegs = counted(len(left), "JPEG stays", "JPEGs stay")
            more = "; and others" if len(left) > _FILES_NAMED else ""
            self._note(f"{jpegs} progressive: {'; '.join(left[:_FILES_NAMED])}{more}.")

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
        self._remark_on_progressive()


def _check_listing(listing: Listing, packing: PackOptions) -> None:
    names = [e.name for e in listing.entries if e.name is not None and not e.problem]
    if names and not any(map(listing.finder.exists, names)):
        raise InputError(
            f"none of the images of {listing.source} is in {listing.finder.root}; the first is "
            f"{names[0]!r}. Give the folder that the paths start from as --root (for im2rec, as "
            f"ROOT).{listing.finder.hint}"
        )
    if packing.recipe and (packing.recipe.center_crop or packing.recipe.resize):
        _check_boxes_stay(listing, crops=packing.recipe.center_crop)


def _check_boxes_stay(listing: Listing, *, crops: bool) -> None:
    """Labels are stored as they are written, so no box in them follows a crop or a resize."""
    rows = spread(len(listing.entries), _LABEL_SAMPLE)
    labels = [np.ravel(listing.entries[row].label) for row in rows]
    corners = corner_places([column.name for column in listing.columns])
    has_objects = any(FIELD_NAME in (entry.fields or ()) for entry in listing.entries)
    if crops and (corners or has_objects or look_like_boxes(labels)):
        raise InputError(
            f"the labels of {listing.source} are boxes, which --center-crop would leave behind. "
            "Leave it out, and crop when loading."
        )
    coordinates = (label[place] for label in labels for place in corners if place < len(label))
    if max(coordinates, default=0) > LARGEST_FRACTION:
        raise InputError(
            f"the labels of {listing.source} are boxes in pixels, which --resize would leave "
            "behind. Add --boxes, or leave it out."
        )


def _loaded(listing: Listing, entries: Sequence[Entry]) -> Iterable[Entry]:
    """The entries, with their contents if only their container can read those."""
    return listing.finder.loaded(entries) if isinstance(listing.finder, Container) else entries


def _read_image(listing: Listing, entry: Entry) -> bytes:
    (entry,) = _loaded(listing, [entry])
    if entry.problem:
        raise NotFound(entry.problem)
    finder = listing.finder
    return entry.content.image if entry.content else finder.read(finder.find(str(entry.name)))


def _check_depth(listings: list[Listing], packing: PackOptions) -> None:
    """Where images are converted to 8 bits only by default, they must survive that."""
    if not packing.recipe or packing.recipe.color < 0 or packing.color_is_chosen:
        return
    images, targets = [], []
    for listing in listings:
        for row in spread(len(listing.entries), _DEPTH_SAMPLE):
            entry = listing.entries[row]
            if entry.name is not None and not entry.problem:
                images.append(partial(_read_image, listing, entry))
            if entry.target and packing.targets_are == "images":
                targets.append(partial(read_file, entry.target))
    refuse_dark(images, f"the images of {listings[0].source}", packing.max_pixels)
    refuse_dark(targets, f"the targets in {listings[0].target_root}", packing.max_pixels)


def _passes(outputs: list[Output]) -> Iterator[list[Output]]:
    """The outputs that are written together, so that a container is not read again for each."""
    for _, group in groupby(outputs, lambda output: id(output.listing)):
        own = list(group)
        size = _OUTPUTS_AT_ONCE if isinstance(own[0].listing.finder, Container) else 1
        yield from (own[start : start + size] for start in range(0, len(own), size))


def _merged(outputs: list[Output]) -> tuple[Sequence[int], Sequence[Entry]]:
    """The entries of all, in the source's order if each has that, and the output of each."""
    numbered = (zip(repeat(number), output.entries) for number, output in enumerate(outputs))
    pairs = list(heapq.merge(*numbered, key=lambda pair: pair[1].key))
    return [number for number, _ in pairs], [entry for _, entry in pairs]


def write_outputs(
    outputs: list[Output], folder: Path, report: Path, packing: PackOptions, note: Note
) -> dict[str, int]:
    """Write each output into `folder`, and return how many records it got.

    With `skip_bad`, the unreadable images are listed there too, under `report`'s name.
    """
    listings = {id(output.listing): output.listing for output in outputs}
    for listing in listings.values():
        _check_listing(listing, packing)
    _check_depth(list(listings.values()), packing)
    packers = {key: EntryPacker(listing, packing) for key, listing in listings.items()}
    problems: list[str] = []
    counts: dict[str, int] = {}
    remarks = _Remarks(packing, note)
    with progress("packing", sum(len(output.entries) for output in outputs)) as bar:
        for together in _passes(outputs):
            listing = together[0].listing
            numbers, entries = _merged(together)
            pack = packers[id(listing)].pack
            results = ordered_map(pack, _loaded(listing, entries), packing.workers)
            with ExitStack() as stack:
                names = [list(filter(None, (one.name, one.target_name))) for one in together]
                opened = {
                    name: RecordFile(stack, folder / name, report.parent, packing.sidecars, note)
                    for own_names in names
                    for name in own_names
                }
                for packed, entry, number in zip(results, entries, numbers):
                    files = [opened[name] for name in names[number]]
                    bar.update()
                    if packed.problem:
                        problems.append(packed.problem)
                    elif packing.skip_bad or not problems:  # else it only collects the problems
                        for file, payload, source in zip(files, packed.payloads, packed.sources):
                            file.write(payload, entry.key, source)
                        remarks.add(entry, packed)
                counts.update((name, file.finish()) for name, file in opened.items())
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
