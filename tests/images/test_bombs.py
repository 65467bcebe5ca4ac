"""Small files whose decoding would take far more than their stated size, or than `max_pixels`."""

import io
import os
import struct
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from gluon_records import ImageRecordDataset, RecordError

from ..support import by_pillow, encode, exr, noise, run_script, write_images

SCRIPT = """
    import resource, sys
    import OpenEXR, PIL.Image
    from gluon_records import PairedRecordDataset, RecordError

    pairs = PairedRecordDataset(sys.argv[1], sys.argv[2], max_pixels=10**6)
    pairs[0]
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (60 << 20), -1))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    for position in range(1, len(pairs)):
        try:
            print(pairs[position][1].shape)
        except RecordError as error:
            print(str(error).splitlines()[0])
"""


def zeros(megabytes):
    """A zlib stream of them. After a full flush, the same bytes inflate to a megabyte again."""
    packer = zlib.compressobj()
    first = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    again = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    adler = struct.pack(">HH", (megabytes << 20) % 65521, 1)
    return first + again * (megabytes - 1) + b"\x03\0" + adler


def png(*chunks):
    header = b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in [header, *chunks, (b"IEND", b"")]
    )


def tiled_tiff(edge, data):
    tags = {256: 1, 257: 1, 258: 8, 259: 8, 262: 1, 322: edge, 323: edge, 324: 8, 325: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0%b%b%b\0\0\0\0" % (
        struct.pack("<I", 8 + len(data)) + data,
        struct.pack("<H", len(tags)),
        entries,
    )


def two_part_exr(edge):
    import OpenEXR

    corner, buffer = np.zeros(2, np.int32), io.BytesIO()
    header = {"type": OpenEXR.scanlineimage, "displayWindow": (corner, corner)}
    planes = {"small": np.zeros((1, 1), np.float16), "large": np.zeros((edge, edge), np.float16)}
    parts = [OpenEXR.Part(dict(header), {"Y": plane}, name) for name, plane in planes.items()]
    OpenEXR.File(parts).write(buffer)
    return buffer.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/statm")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="it reserves terabytes")
def test_each_kind_under_a_cap_on_memory_and_time(tmp_path):
    pytest.importorskip("OpenEXR")
    pixel, gif = (b"IDAT", zlib.compress(b"\0\0")), by_pillow(Image.new("P", (9000, 9000)), "GIF")
    bombs = {
        png(*[(b"zTXt", b"k\0\0" + zeros(7))] * 1000, pixel): "(1, 1)",
        png((b"IDAT", zeros(4000))): "which is more than those can take",
        tiled_tiff(15360, zeros(225)): "claims tiles of 15,360 x 15,360",
        gif[:6] + struct.pack("<HH", 1, 1) + gif[10:]: "header contradicts its pixels",
        two_part_exr(6000): "6,000 x 6,000 pixels, above the limit",
        b"P4 30000 30000\n": "30,000 x 30,000 pixels, above the limit",
    }
    first = png(pixel)
    images = write_images(tmp_path / "a.rec", [first] * (1 + len(bombs)))
    masks = write_images(tmp_path / "b.rec", [first, *bombs])
    lines = run_script(tmp_path, SCRIPT, images, masks)[0].splitlines()
    assert len(lines) == len(bombs)
    for line, expected in zip(lines, bombs.values()):
        assert expected in line


@pytest.mark.parametrize("extension", [".avif", ".hdr", ".jp2", ".pam", ".pfm", ".ppm", ".ras"])
def test_a_rare_format_is_refused_from_its_header(tmp_path, monkeypatch, extension):
    if not cv2.haveImageWriter("a" + extension):
        pytest.skip(f"this OpenCV lacks {extension}")
    pixels = noise(70, 50).astype(np.float32 if extension in (".hdr", ".pfm") else np.uint8)
    path = write_images(tmp_path / "a.rec", [encode(pixels, extension)])
    assert ImageRecordDataset(path, -1, max_pixels=3500)[0][0].shape == (50, 70, 3)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(RecordError, match="70 x 50 pixels, above the limit of 3,499"):
        ImageRecordDataset(path, -1, max_pixels=3499)[0]


def test_an_exrs_channels_count(tmp_path):
    pytest.importorskip("OpenEXR")
    planes = {f"c{number}": np.zeros((10, 10), np.float32) for number in range(12)}
    path = write_images(tmp_path / "a.rec", [exr(planes)])
    assert ImageRecordDataset(path, -1, max_pixels=300)[0][0].shape == (10, 10, 12)
    with pytest.raises(RecordError, match=r"1,200 values in all its channels"):
        ImageRecordDataset(path, -1, max_pixels=299)[0]


def test_ordinary_files_near_the_limits_are_read(tmp_path):
    uncompressed = encode(noise(300, 300, channels=4), ".png", cv2.IMWRITE_PNG_COMPRESSION, 0)
    path = write_images(tmp_path / "a.rec", [uncompressed, tiled_tiff(1024, zeros(1))])
    assert [image.shape for image, _ in ImageRecordDataset(path)] == [(300, 300, 3), (1, 1, 3)]
