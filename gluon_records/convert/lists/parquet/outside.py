"""The image of a row that has a path in place of its bytes."""

from __future__ import annotations

import os
from pathlib import Path

from ..finder import NotFound, read_file


def read_inside(path: str, folder: Path) -> bytes:
    """Return the file's bytes if it lies in `folder`, since others wrote the path."""
    if "://" in path:
        raise NotFound("has no bytes but a URL, which is not fetched: embed the image in the file")
    outside = NotFound(
        f"has no bytes, and its path {path!r} leads out of {folder}: if you trust the file, give "
        "a folder that holds the image as --root"
    )
    try:
        home = Path(os.path.realpath(folder))
        # Spelling comes first, since even looking at a path on a Windows share uses the network.
        spelled = Path(os.path.abspath(folder / path))
        if not (spelled.is_relative_to(os.path.abspath(folder)) or spelled.is_relative_to(home)):
            raise outside
        real = Path(os.path.realpath(spelled))
    except ValueError:
        raise NotFound(f"has no bytes, and {path!r} is no path") from None
    if not real.is_relative_to(home):
        raise outside
    if not real.is_file():
        raise NotFound(f"has no bytes, and its path {path!r} is not in {folder}: see --root")
    return read_file(real)
