"""Our inflater, against zlib. Each stream is the data of a grey PNG of one unfiltered row."""

import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluon_records import native
from gluon_records.images.backends.native import decode_png

from .. import kernels
from ..images.png_writer import joined

STRATEGIES = zlib.Z_DEFAULT_STRATEGY, zlib.Z_FILTERED, zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE, zlib.Z_FIXED


def residuals(rng, size):
    """As of a photograph, with some codes that are longer than a look-up."""
    return rng.laplace(0, rng.choice([0.3, 2, 9]), size).round().astype(int)


def with_runs(rng, size):
    """More matches among the literals than a lane has notes for."""
    return residuals(rng, size).repeat(rng.choice([1, 1, 1, 5], size))[:size]


def periodic(rng, size):
    periods = rng.choice([*range(1, 70), 300, 32000], 20)
    return np.concatenate([np.resize(rng.integers(256, size=n), size // 20) for n in periods])


CONTENTS = {
    "residuals": residuals,
    "runs": with_runs,
    "periodic": periodic,
    "noise": lambda rng, size: rng.integers(256, size=size),
    "codes of one length": lambda rng, size: rng.integers(127, size=size),  # lanes stay out of step
    "one value": lambda rng, size: np.zeros(size),
}


def inflated(stream, size):
    """What we make of a stream whose first byte is 0 and which should have `size` more; or None."""
    header = struct.pack(">IIBBBBB", size, 1, 8, 0, 0, 0, 0)
    file = joined([(b"IHDR", header), (b"IDAT", stream), (b"IEND", b"")])
    results = []
    for table in native.core.KERNEL_TABLES:
        with kernels.using(table):
            row = decode_png(file, (size, 1), 1, is_mask=False)
        results.append(None if row is None else b"\0" + row.tobytes())
    assert len(set(results)) == 1
    return results[0]


def random_stream(rng, most):
    """Some data and its stream, in parts of different contents, with zlib's settings at random."""
    level, window, memory = (int(rng.integers(*span)) for span in [(0, 10), (9, 16), (1, 10)])
    deflater = zlib.compressobj(level, zlib.DEFLATED, window, memory, rng.choice(STRATEGIES))
    data, stream = b"\0\0", deflater.compress(b"\0\0")
    for name in rng.choice([*CONTENTS, "residuals"], rng.integers(1, 4)):
        part = CONTENTS[name](rng, rng.integers(most)).astype(np.uint8).tobytes()
        flush = rng.choice([zlib.Z_NO_FLUSH, zlib.Z_SYNC_FLUSH, zlib.Z_PARTIAL_FLUSH])
        data, stream = data + part, stream + deflater.compress(part) + deflater.flush(flush)
    return data, stream + deflater.flush()


def check_as_zlib(stream, size):
    """Whether a damaged stream is valid, once it has the Adler sum of what it now holds."""
    try:
        data = zlib.decompressobj(-15).decompress(stream[2:])
        stream, size = stream[:-4] + struct.pack(">I", zlib.adler32(data)), len(data) - 1
        reader = zlib.decompressobj()
        is_valid = reader.decompress(stream) == data and reader.eof and not reader.unused_data
    except zlib.error:
        data, is_valid = b"", False
    if not 0 < size <= 10**6 or data[:1] not in b"\0":
        return False
    found = inflated(stream, size)
    # Unlike zlib, we hold a stream to the window that its header declares.
    may_exceed_window = stream[0] != 0x78 and found is None
    assert may_exceed_window or found == (data if is_valid else None)
    return is_valid


@settings(max_examples=80)
@given(st.integers(0, 2**32), st.sampled_from([30, 3000, 100_000]))
def test_any_stream_of_zlibs(seed, most):
    data, stream = random_stream(np.random.default_rng(seed), most)
    assert inflated(stream, len(data) - 1) == data


@pytest.mark.parametrize("content", CONTENTS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_long_blocks_of_each_content(content, strategy):
    data = b"\0" + CONTENTS[content](np.random.default_rng(0), 200_000).astype(np.uint8).tobytes()
    deflater = zlib.compressobj(6, zlib.DEFLATED, 15, 9, strategy)
    stream = deflater.compress(data) + deflater.flush()
    assert inflated(stream, len(data) - 1) == data
    assert inflated(stream, len(data) - 2) is None
    assert inflated(stream, len(data)) is None
    assert inflated(stream[: len(stream) // 2], len(data) - 1) is None


def test_a_stream_with_a_changed_bit_is_what_zlib_makes_of_it():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(60):
        data, stream = random_stream(rng, 8000)
        for reach in (12, 60, len(stream)) * 5:
            changed = bytearray(stream)
            changed[rng.integers(min(reach, len(stream)))] ^= 1 << rng.integers(8)
            verdicts.append(check_as_zlib(bytes(changed), len(data) - 1))
    assert 100 < sum(verdicts) < len(verdicts) - 100


def test_a_match_may_not_start_before_the_data_or_the_window():
    data = b"\0" + np.random.default_rng(0).bytes(600) * 2
    stream = zlib.compress(data)
    assert inflated(stream, 1200) == data
    assert inflated(b"\x18\x19" + stream[2:], 1200) is None  # a window of 512 bytes
    deflater = zlib.compressobj(6, zlib.DEFLATED, -15, zdict=data)
    raw = deflater.compress(data) + deflater.flush()
    assert inflated(stream[:2] + raw + stream[-4:], 1200) is None
