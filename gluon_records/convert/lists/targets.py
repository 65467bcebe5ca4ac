"""Matching a folder of targets to the listed images, by name."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from ...base.image_folders import IMAGE_EXTS, is_hidden_or_system, walk
from ...base.messages import Note, counted, printable, some
from ...base.shell import command_line
from ...errors import InputError
from .entries import Entry, Listing
from .finder import folded


class Pairing(NamedTuple):
    """A suffix is what follows the name that a pair shares, with the extension or without."""

    targets: Path
    image_suffix: str = ""
    target_suffix: str = ""


def _stem(path: str, suffix: str = "") -> str | None:
    """The path without its extension and `suffix`, or None if it does not have the suffix."""
    path, suffix = folded(path), folded(suffix)
    for name in (os.path.splitext(path)[0], path):
        if name.endswith(suffix):
            return name.removesuffix(suffix)
    return None


def _only_images(listing: Listing, pairing: Pairing, shared: bool, note: Note) -> Listing:
    """Keep the files that have the image suffix. A `shared` folder holds the targets too."""
    kept: list[Entry] = []
    others = []
    # The longer suffix decides. One that is only an extension cuts as much as none does.
    ties = bool(pairing.target_suffix)
    for entry in listing.entries:
        as_image = _stem(str(entry.name), pairing.image_suffix)
        as_target = _stem(str(entry.name), pairing.target_suffix) if shared else None
        if as_target is not None and (as_image is None or len(as_target) < len(as_image) + ties):
            continue
        if as_image is None:
            others.append(entry.name)
        else:
            kept.append(entry if entry.problem else entry._replace(key=len(kept)))
    if not kept:
        raise InputError(
            f"no image of {listing.source} is left by these suffixes; its first file is "
            f"{listing.entries[0].name!r}. Correct --image-suffix or --target-suffix."
        )
    if others:
        left_out = counted(len(others), "image that lacks", "images that lack")
        note(f"Left out {left_out} the --image-suffix: {some(others, 3)}.")
    return listing._replace(entries=kept)


def _no_pair(image: str, targets: list[str], folder: Path) -> InputError:
    """Suggests the suffixes, from the targets whose names start most like the image's."""
    own = os.path.splitext(os.path.basename(image))[0]
    stems = sorted({os.path.splitext(os.path.basename(target))[0] for target in targets})
    starts = (own[:length] for length in range(len(own), -1, -1))
    common = next(start for start in starts if any(stem.startswith(start) for stem in stems))
    if common != own and common not in stems:
        common = re.sub(r"[-_. ]+[^-_. ]*$|^[^-_. ]*$", "", common)
    problem = f"no image has a target of its name in {folder}: the first image is {image!r}"
    endings = [stem[len(common) :] for stem in stems if stem.startswith(common)]
    endings = [ending for ending in endings if not ending[:1].isdigit()]
    if not common or not endings:
        return InputError(
            f"{problem}, and the first target {targets[0]!r}. Check --targets. If the names of a "
            "pair differ at their ends, give those as --image-suffix and --target-suffix."
        )
    image_flag = [f"--image-suffix={own[len(common) :]}"] * (own != common)
    choices = (image_flag + [f"--target-suffix={end}"] * bool(end) for end in endings[:8])
    lines = "".join(f"\n  {printable(command_line(flags)) or 'no suffixes'}" for flags in choices)
    which = "these flags" if len(endings) == 1 else "the flags for the kind of target that you want"
    return InputError(f"{problem}. Pair them with {which}:{lines}")


def _has_image(listing: Listing, pairing: Pairing, target: str) -> bool:
    name = f"{_stem(target, pairing.target_suffix)}{pairing.image_suffix}"
    return listing.finder.exists(name)


def with_targets(listing: Listing, pairing: Pairing, note: Note) -> Listing:
    """Pair by the path without its extension and suffix, or else by a bare name that is unique.

    An image without a target, and a target without an image, become entries with a problem.
    """
    folder = pairing.targets
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --targets the one that holds them.")
    shared = listing.source.resolve() == folder.resolve()
    if shared and not (pairing.image_suffix or pairing.target_suffix):
        raise InputError(
            f"{folder} holds both the images and the targets. Say how their names end, with "
            "--image-suffix and --target-suffix."
        )
    if listing.source.resolve() in folder.resolve().parents:
        raise InputError(
            f"{folder} lies in {listing.source}, and would be a class. Give the folder that holds "
            "only the images as the source."
        )
    files = [
        Path(place, name).as_posix()
        for place, names in walk(folder, note, is_hidden_or_system)
        for name in names
        if name.lower().endswith(IMAGE_EXTS + listing.finder.exts)
    ]
    if not files:
        raise InputError(f"{folder} holds no images. Check the path of --targets.")
    is_list = any(entry.line or entry.boxes for entry in listing.entries)
    if not is_list:
        listing = _only_images(listing, pairing, shared, note)
    paths = [listing.finder.identity(entry.name or "") for entry in listing.entries]
    files = sorted(set(files) - set(paths)) if shared else files
    by_path, by_name = defaultdict(list), defaultdict(list)
    for file in files:
        if (stem := _stem(file, pairing.target_suffix)) is not None:
            by_path[stem].append(file)
            by_name[os.path.basename(stem)].append(file)

    stems = {path: _stem(path, pairing.image_suffix) or _stem(path) for path in paths if path}
    namesakes = Counter(os.path.basename(stem or "") for stem in stems.values())
    entries, unused = [], {target for targets in by_path.values() for target in targets}
    candidates = len(unused)
    for entry, path in zip(listing.entries, paths):
        name = os.path.basename(stem := stems.get(path or "") or "")
        found = by_path.get(stem) or (by_name[name] if namesakes[name] == 1 else [])
        unused.difference_update(found)
        if len(found) == 1:
            entry = entry._replace(target=folder / found[0])
        elif not entry.problem and (path or entry.name is None):
            several = f"has several targets: {' and '.join(str(folder / one) for one in found)}"
            entry = entry._replace(problem=several if found else f"has no target in {folder}")
        entries.append(entry)
    if stems and files and len(unused) == candidates:
        raise _no_pair(next(iter(stems)), files, folder)
    if is_list and (unlisted := {one for one in unused if _has_image(listing, pairing, one)}):
        left_out = counted(len(unlisted), "target of an image", "targets of images")
        note(f"Left out {left_out} that {listing.source} does not list.")
        unused -= unlisted
    problem = "is a target without an image of its name"
    entries += [Entry(-1, 0, str(folder / target), problem=problem) for target in sorted(unused)]
    return listing._replace(entries=entries, target_root=folder)
