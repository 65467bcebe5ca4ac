"""Writes PNGs of every depth, colour type and filter, and takes their chunks apart again."""

import struct
import zlib

import numpy as np

from gluon_records.images.formats import png_chunks

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
SAMPLES = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
DEPTHS = {GREY: (1, 2, 4, 8, 16), PALETTE: (1, 2, 4, 8)}
TYPES = [(colours, depth) for colours in SAMPLES for depth in DEPTHS.get(colours, (8, 16))]
# For each pass: its first column and row, and the distances between its columns and its rows.
_ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
_ADAM7 += [(0, 1, 1, 2)]


def joined(chunks):
    """The file of some (name, data), each with its right CRC."""
    framed = (
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def chunks_of(png):
    return [(name, png[start + 8 : end - 4]) for name, start, end in png_chunks(png)]


def _packed(samples, depth):
    rows = samples.reshape(len(samples), -1)
    if depth >= 8:
        return np.ascontiguousarray(rows, f">u{depth // 8}").view(np.uint8)
    bits = rows[..., None] >> np.arange(depth)[::-1] & 1
    return np.packbits(bits.reshape(len(rows), -1).astype(np.uint8), axis=1)


def _filtered(rows, unit, filters):
    """As the specification defines them. `filters` is repeated down the rows."""
    padded = np.pad(rows.astype(int), [(1, 0), (unit, 0)])
    left, above, corner = padded[1:, :-unit], padded[:-1, unit:], padded[:-1, :-unit]
    neighbours = np.stack([left, above, corner])
    paeth = np.choose(np.abs(left + above - corner - neighbours).argmin(axis=0), neighbours)
    chosen = np.resize(filters, len(rows))[:, None]
    predicted = np.choose(chosen, [0 * left, left, above, (left + above) // 2, paeth])
    return np.hstack([chosen, rows - predicted]).astype(np.uint8).tobytes()


def scanlines(samples, depth, filters=(0,), interlaced=False):
    """What is deflated. `samples` are HWC."""
    unit = max(1, samples.shape[2] * depth // 8)
    grids = _ADAM7 if interlaced else [(0, 0, 1, 1)]
    passes = [samples[y::down, x::across] for x, y, across, down in grids]
    return b"".join(_filtered(_packed(one, depth), unit, filters) for one in passes if one.size)


def png(samples, colours, depth=8, filters=(0,), *, interlaced=False, before=(), after=(), level=6):
    """`before` and `after` are chunks around the data. A palette has a colour for each number."""
    height, width, _ = samples.shape
    header = struct.pack(">IIBBBBB", width, height, depth, colours, 0, 0, interlaced)
    palette = np.random.default_rng(0).bytes(3 << depth) if colours == PALETTE else None
    data = zlib.compress(scanlines(samples, depth, filters, interlaced), level)
    leading = [(b"IHDR", header), *([(b"PLTE", palette)] if palette else []), *before]
    return joined([*leading, (b"IDAT", data), *after, (b"IEND", b"")])


def random_samples(colours, depth, width, height, seed=0, patch=1):
    """Noise, or squares of one value whose side is `patch`."""
    shape = -(-height // patch), -(-width // patch), SAMPLES[colours]
    values = np.random.default_rng(seed).integers(1 << depth, size=shape)
    return values.repeat(patch, axis=0).repeat(patch, axis=1)[:height, :width]


def transparency(colours):
    """The tRNS chunk of a colour type, in a list, if it can have one."""
    data = {GREY: b"\0\1", RGB: b"\0\1" * 3, PALETTE: b"\x80"}.get(colours)
    return [(b"tRNS", data)] if data else []


def with_data(file, change):
    """The file with the IDAT chunks that `change` makes, as a list, of the data of its one."""
    chunks = []
    for name, data in chunks_of(file):
        chunks += [(name, part) for part in (change(data) if name == b"IDAT" else [data])]
    return joined(chunks)
