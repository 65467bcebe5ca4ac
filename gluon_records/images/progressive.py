"""Telling progressive JPEGs from others, and whether there are enough of them to matter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

_MARKER = re.compile(rb"\xff[^\x00\xff]")
_WITHOUT_LENGTH = {0x01, *range(0xD0, 0xDA)}
_SCAN = 0xDA
_PROGRESSIVE_FRAMES = (0xC2, 0xCA)  # with Huffman and with arithmetic coding
# Decoding time goes by the bytes, and these cost several times as much. So this share of the bytes
# takes about a tenth of the time.
_WORTH_TRANSCODING = 0.02


def header_segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The marker and all the bytes of each segment before a JPEG's first scan."""
    at = 2
    while (found := _MARKER.search(data, at)) and found[0][1] != _SCAN:
        marker, at = found[0][1], found.end()
        if marker not in _WITHOUT_LENGTH:
            at += max(int.from_bytes(data[at : at + 2], "big"), 2)
            yield marker, data[found.start() : at]


def is_progressive(data: bytes) -> bool:
    """Whether this is a progressive JPEG. Its bytes up to the frame header are enough."""
    markers = (marker for marker, _ in header_segments(data))
    return data.startswith(b"\xff\xd8") and any(one in _PROGRESSIVE_FRAMES for one in markers)


@dataclass
class Census:
    """A count of some images and their bytes, and of the progressive JPEGs among them."""

    images: int = 0
    progressive: int = 0
    all_bytes: int = 0
    progressive_bytes: int = 0

    def add(self, size: int, *, progressive: bool) -> None:
        self.images += 1
        self.all_bytes += size
        if progressive:
            self.progressive += 1
            self.progressive_bytes += size

    @property
    def transcoding_pays(self) -> bool:
        """Whether `pack --baseline` would make decoding noticeably faster."""
        return self.progressive_bytes > _WORTH_TRANSCODING * self.all_bytes


def finding(progressive: int, total: int, images: str) -> str:
    """A sentence that says how many are progressive. `images` is the words for all of them."""
    if progressive == 1:
        predicate = "is a progressive JPEG, which takes"
    else:
        predicate = "are progressive JPEGs, which take"
    return f"{progressive:,} of {total:,} {images} {predicate} several times as long to decode."
