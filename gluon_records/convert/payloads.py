"""From one entry of a list to the payloads of its records."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..base.image_folders import IMAGE_EXTS
from ..base.messages import printable
from ..base.types import Array
from ..images.encoded import MAX_PIXELS, OnWarning
from ..images.formats import ImageError
from ..images.progressive import header_segments, is_progressive
from ..records.annotation import FIELD_NAME
from ..records.fields import encode_fields, id2_for
from ..records.header import pack
from .baseline import NoTwin, baseline_twin
from .box_labels import box_label
from .encoding import (
    Recipe,
    check,
    mask_channels,
    only_turn,
    orientation_in,
    reencode,
    reencode_mask,
)
from .frames import Frames
from .lists.entries import Entry, Label, Listing
from .lists.finder import NotFound, check_size, read_file, relative
from .pairs import target_turns
from .remedies import with_remedy
from .stored_objects import completed

_Damage = dict[Path, str]  # what libjpeg warned about, by file
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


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
    drawn_on: str | None = None  # the user's word on the frame of boxes and masks: see `frames`
    color_is_chosen: bool = True  # whether the user asked for the recipe's `color`
    baseline: bool = False  # whether progressive JPEGs are transcoded
    suggests_baseline: bool = False  # whether the command has that flag


class Packed(NamedTuple):
    payloads: Sequence[bytes] = ()  # the image's, and its target's if there is one
    sources: Sequence[str | None] = ()  # the name of the file of each
    problem: str | None = None
    turned: bool = False  # whether the image has an EXIF rotation
    made_upright: bool = False  # whether it was re-encoded only for that
    mask_channels: int = 0
    tolerated: Sequence[str] = ()  # for each damaged file, its path and the damage
    clipped: int = 0  # boxes
    progressive: Sequence[bool] = ()  # for each payload, whether it has a progressive JPEG
    transcoded: int = 0  # images
    without_twin: Sequence[str] = ()  # for each file that --baseline left, its name and why


def _closed(image: bytes) -> bytes:
    """A JPEG gets an end marker if it lacks one, or MXNet would decode the fields as its pixels."""
    if not image.startswith(_JPEG_START) or image.endswith(_JPEG_END):
        return image
    header_size = sum(len(segment) for _, segment in header_segments(image))
    return image if image.find(_JPEG_END, header_size + 2) >= 0 else image + _JPEG_END


def record_payload(
    label: Label | Array, ids: tuple[Any, int], image: bytes, fields: Mapping[str, Any] | None
) -> bytes:
    if fields is None:
        return pack((0, label, *ids), image)
    image, encoded = _closed(image), encode_fields(fields)
    check_size(len(image) + len(encoded))
    return pack((0, label, ids[0], id2_for(encoded)), image + encoded)


class EntryPacker:
    """Packs the entries of one listing. Threads may share one of these."""

    def __init__(self, listing: Listing, packing: PackOptions) -> None:
        self._listing, self._packing = listing, packing
        settings = listing, packing.drawn_on, packing.max_pixels, packing.workers
        self._box_frames = Frames(*settings, of_boxes=True)
        self._target_frames = Frames(*settings, of_boxes=False)

    def pack(self, entry: Entry) -> Packed:
        """Its payloads, or the problem that it has."""
        problem = entry.problem
        if problem is None:
            try:
                return self._packed(entry)
            except (NotFound, ImageError) as error:
                problem = with_remedy(error)
            except OSError as error:
                problem = f"cannot be read: {error.strerror}"
        source = self._listing.source
        where = f"{source} line {entry.line:,}" if entry.line else str(source)
        return Packed(problem=printable(f"{where}: {entry.name!r} {problem}"))

    def _noting(self, damage: _Damage, path: Path) -> OnWarning | None:
        if not self._packing.lenient:
            return None
        return lambda warning: damage.update({path: str(warning)})

    def _stored(
        self, data: bytes, path: Path, damage: _Damage, turns: Sequence[int] | None
    ) -> bytes:
        """An image as it is stored. With `turns`, it gets those in place of its EXIF rotation."""
        packing, on_warning = self._packing, self._noting(damage, path)
        if packing.recipe:
            data = reencode(data, packing.recipe, packing.max_pixels, on_warning, turns)
        elif turns is not None:
            data = only_turn(data, packing.max_pixels, on_warning, turns)
        elif packing.images_only or path.suffix.lower() in IMAGE_EXTS:
            check(data, packing.max_pixels, on_warning)
        check_size(len(data))
        return data

    def _must_be_upright(self, entry: Entry, image: bytes) -> bool:
        """Readers differ on applying an EXIF rotation, so an annotated image must not keep one."""
        if entry.target and not entry.boxes and self._packing.targets_are == "images":
            with contextlib.suppress(OSError, ImageError):  # reported when it is packed
                # Two photographs of one kind that are turned alike stay in line, without loss.
                target = read_file(entry.target)
                return orientation_in(target) != orientation_in(image) or target[:4] != image[:4]
        return bool(entry.boxes or entry.target)

    def _target(self, path: Path, image: bytes, damage: _Damage, *, image_is_turned: bool) -> bytes:
        packing, limit = self._packing, self._packing.max_pixels
        try:
            data = read_file(path)
            turns = target_turns(
                data, image, self._target_frames, limit, image_is_turned=image_is_turned
            )
            if packing.targets_are == "masks":
                recipe, on_warning = packing.recipe or Recipe(), self._noting(damage, path)
                data = reencode_mask(data, recipe, limit, on_warning, turns)
                check_size(len(data))
                return data
            image_keeps_tag = not (packing.recipe or image_is_turned) and orientation_in(image) != 1
            is_right_already = not turns and (orientation_in(data) == 1 or image_keeps_tag)
            return self._stored(data, path, damage, None if is_right_already else turns)
        except ImageError as error:
            raise type(error)(f"has a target, {path}, that {error}") from None
        except OSError as error:
            problem = f"has a target, {path}, that cannot be read: {error.strerror}"
            raise ImageError(problem) from None

    def _transcoded(self, data: bytes, source: str, without_twin: list[str]) -> bytes:
        """An image as --baseline stores it."""
        if is_progressive(data):
            try:
                data = baseline_twin(data, self._packing.max_pixels)
            except NoTwin as reason:
                without_twin.append(f"{source!r} ({reason})")
            check_size(len(data))
        return data

    def _packed(self, entry: Entry) -> Packed:
        listing, packing = self._listing, self._packing
        ids = entry.ids or (entry.key, 0)
        if entry.name is None:
            return Packed([record_payload(entry.label, ids, b"", entry.fields)], [None])
        path = listing.finder.find(entry.name)
        data, file_name = entry.content or (
            listing.finder.read(path),
            listing.finder.relative(path),
        )
        orientation = orientation_in(data) if packing.images_only else 1
        has_rotation = orientation != 1
        made_upright = has_rotation and not packing.recipe and self._must_be_upright(entry, data)
        is_turned = packing.recipe.turns if packing.recipe else made_upright
        if has_rotation and listing.is_shown_upright and not is_turned:
            made_upright = is_turned = True
        damage: _Damage = {}
        images = [self._stored(data, Path(path), damage, [orientation] if made_upright else None)]
        sources, channels = [file_name], 0
        if entry.target:
            sources.append(relative(entry.target, listing.target_root))
            images.append(self._target(entry.target, data, damage, image_is_turned=is_turned))
            if packing.targets_are == "masks":
                on_warning = self._noting(damage, entry.target)
                channels = mask_channels(images[1], packing.max_pixels, on_warning)
        originals = images
        without_twin: list[str] = []
        if packing.baseline:
            names = [source or entry.name for source in sources]
            images = [self._transcoded(*one, without_twin) for one in zip(images, names)]
        label: Label | Array = entry.label
        clipped, fields = 0, entry.fields
        if entry.boxes:
            label, clipped, size, to_image = box_label(
                entry, data, self._box_frames, packing.max_pixels, turns=is_turned
            )
            if fields:
                draft, fractions = fields[FIELD_NAME], entry.boxes.fractions
                annotation = completed(draft, size, to_image, fractions=fractions)
                fields = {**fields, FIELD_NAME: annotation}
        image, *targets = images
        payloads = [record_payload(label, ids, image, fields)]
        payloads += [record_payload(label, ids, target, None) for target in targets]
        return Packed(
            payloads,
            sources,
            turned=has_rotation,
            made_upright=made_upright,
            mask_channels=channels,
            tolerated=[f"{file} {problem}." for file, problem in damage.items()],
            clipped=clipped,
            progressive=[is_progressive(image) for image in images],
            transcoded=sum(new is not old for new, old in zip(images, originals)),
            without_twin=without_twin,
        )
