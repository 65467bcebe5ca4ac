"""Archives that hold more than they state, or state more than we allow."""

import bz2
import gzip
import lzma
import struct
import tarfile
import tracemalloc
import zipfile
import zlib

import pytest

from ..support import encode, noise, numbered_image
from .conftest import put
from .test_archives import samples, tar_of

MIB = 1 << 20
HELD = 48 * MIB
ZIP_METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
# Each of these formats may be several streams in a row, which makes a bomb cheap to build.
COMPRESSORS = {
    "tar": bytes,
    "tar.gz": gzip.compress,
    "tar.bz2": bz2.compress,
    "tar.xz": lambda data: lzma.compress(data, preset=0),
}


@pytest.fixture
def frugally(cli):
    """Packs an archive in less than half of the memory that a bomb holds. Returns the errors."""

    def run(path, status=1):
        tracemalloc.start()
        try:
            errors = cli("pack", path, "a.rec", status=status).err
            assert tracemalloc.get_traced_memory()[1] < HELD // 2
        finally:
            tracemalloc.stop()
        return errors

    return run


def zip_of(path, data, method):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("a/1.jpg", data)
    return bytearray(path.read_bytes())


def header(name, size, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo(name)
    info.size, info.type = size, kind
    return info.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize("method", ZIP_METHODS)
def test_a_zips_member_is_read_only_to_its_stated_size(frugally, tmp_path, method):
    data = zip_of(tmp_path / "set.zip", bytes(HELD), method)
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 1000)
    assert "cannot be taken out" in frugally(put(tmp_path / "set.zip", data))


@pytest.mark.parametrize("method", ZIP_METHODS)
def test_every_method_of_zip_gives_the_files_bytes(cli, tmp_path, method):
    image = encode(noise(400, 300), ".png")
    data = zip_of(tmp_path / "set.zip", image, method)
    cli("pack", "set.zip", "a.rec")
    assert image in (tmp_path / "a.rec").read_bytes()
    data[data.rindex(b"PK\x01\x02") + 16] ^= 1  # its checksum
    put(tmp_path / "set.zip", data)
    assert "cannot be taken out" in cli("pack", "set.zip", "b.rec", status=1).err


def test_a_zips_dictionary_is_no_larger_than_its_member(frugally, tmp_path):
    data = zip_of(tmp_path / "set.zip", numbered_image(3), zipfile.ZIP_LZMA)
    struct.pack_into("<I", data, 30 + len("a/1.jpg") + 5, 1 << 30)
    frugally(put(tmp_path / "set.zip", data), status=0)
    assert samples() == [(3, 0, "a/1.jpg")]


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("kind", [tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE, tarfile.XGLTYPE])
def test_a_tars_header_is_bounded(frugally, tmp_path, suffix, kind):
    compress = COMPRESSORS[suffix]
    data = compress(header("x", HELD, kind)) + compress(bytes(MIB)) * (HELD // MIB)
    data += compress(tar_of([("a/1.jpg", numbered_image(0))]))
    assert "header is larger than 1 MiB" in frugally(put(tmp_path / f"set.{suffix}", data))


@pytest.mark.parametrize("suffix", ["tar.gz", "tar.bz2", "tar.xz"])
def test_endless_zeros_after_a_tar_are_not_read(frugally, tmp_path, suffix):
    compress = COMPRESSORS[suffix]
    data = compress(tar_of([("a/1.jpg", numbered_image(0))])) + compress(bytes(MIB)) * 100
    assert "more follows the end" in frugally(put(tmp_path / f"set.{suffix}", data))


def test_a_later_xz_stream_cannot_ask_for_gigabytes(frugally, tmp_path):
    data = tar_of([("a/1.jpg", numbered_image(0))])
    second = bytearray(lzma.compress(data[512:], preset=0))
    second[16] = 37  # a dictionary of 1.5 GiB, in the header of the block
    struct.pack_into("<I", second, 20, zlib.crc32(second[12:20]))
    path = put(tmp_path / "set.tar.xz", lzma.compress(data[:512], preset=0) + second)
    assert "for its xz dictionary" in frugally(path)


def sparse_tar(name, data, size):
    """A member that has `data`, and then a hole up to `size`."""
    info = tarfile.TarInfo(name)
    info.size = len(data)
    info.pax_headers = {"GNU.sparse.map": f"0,{len(data)}", "GNU.sparse.size": str(size)}
    return info.tobuf(tarfile.PAX_FORMAT) + data + bytes(-len(data) % 512 + 1024)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (sparse_tar("a/1.jpg", b"x", 1 << 40), "too large for a record"),
        (sparse_tar("a.tar", tar_of([("1.jpg", b"x")]), 1 << 28), "more follows the end"),
        (header("x", 30720, tarfile.XHDTYPE) + b"7" * 30720 + bytes(1024), "endless number"),
        (header("x", 0, tarfile.XHDTYPE) * 1500 + bytes(1024), "damaged"),
        (tar_of([("a" * 5000, b"")]), "a name of more than"),
    ],
    ids=["sparse", "sparse tar", "digits", "chained headers", "long name"],
)
def test_a_small_tar_cannot_describe_endless_work(frugally, tmp_path, data, message):
    assert message in frugally(put(tmp_path / "set.tar", data))


def test_a_sparse_image_and_padded_xz_streams_are_read(cli, tmp_path):
    image = numbered_image(5)
    data = sparse_tar("a/1.jpg", image, len(image) + 4096)
    streams = lzma.compress(data[:700]) + bytes(8) + lzma.compress(data[700:]) + bytes(4)
    cli("pack", put(tmp_path / "set.tar.xz", streams), "a.rec")
    assert samples() == [(5, 0, "a/1.jpg")]
