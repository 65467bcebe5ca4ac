import struct
import zlib

import pytest
from PIL import Image

from gluon_records import DataLoader, ImageRecordDataset, RecordError
from gluon_records import transforms as T

from ..support import by_pillow, encode, noise, offsets_of, write_images

GOOD = encode(noise(96, 96))
PROGRESSIVE = by_pillow(noise(96, 96), "JPEG", progressive=True)


def without(data, marker):
    while (at := data.find(marker)) >= 0:
        data = data[:at] + data[at + 2 + struct.unpack_from(">H", data, at + 2)[0] :]
    return data


def with_thumbnail(data):
    thumbnail = b"Exif\0\0" + encode(noise(8, 8))
    return data[:2] + b"\xff\xe1" + struct.pack(">H", len(thumbnail) + 2) + thumbnail + data[2:]


def assert_named(tmp_path, bad, message, **options):
    path = write_images(tmp_path / "a.rec", [GOOD, bad, GOOD], keys=[10, 11, 12])
    whole = ImageRecordDataset(path, **options)
    corner = whole.transform_first(T.CropResize(0, 0, 8, 8))
    for read in (lambda: whole[1], lambda: corner[1], lambda: list(DataLoader(corner, 3))):
        with pytest.raises(RecordError, match=rf"a\.rec: record 11 .*{message}") as caught:
            read()
        error = caught.value
        assert (error.path, error.key, error.offset) == (str(path), 11, offsets_of(path)[1])


DAMAGED = {
    "no quantisation tables": without(GOOD, b"\xff\xdb"),
    "impossible huffman table": GOOD.replace(b"\xff\xc4\0\x1f\0\0\1", b"\xff\xc4\0\x1f\0\xff\xff"),
    "cut in the header": GOOD[:100],
    "cut in the scan": GOOD[: len(GOOD) * 3 // 4],
    "cut at the very end": GOOD[:-12],
    "cut, with a thumbnail": with_thumbnail(GOOD)[:-2000],
    "cut, then zeros": GOOD[:-3000] + bytes(30000),
    "progressive, cut in a scan": PROGRESSIVE[:-500],
    "progressive, cut between scans": PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")],
    "cut png": encode(noise(96, 96), ".png")[:-900],
    "cut webp": encode(noise(96, 96), ".webp")[:-900],
    "cut bmp": encode(noise(96, 96), ".bmp")[:-900],
    "cut tiff": encode(noise(96, 96), ".tiff")[:-900],
    "png chunk of 4 GB": encode(noise(9, 9), ".png")[:33] + b"\xff\xff\xff\0tEXt" + bytes(99),
    "cut png header": b"\x89PNG\r\n",
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_image_is_named_whatever_the_crop(tmp_path, executor, name):
    assert DAMAGED[name] != GOOD
    assert_named(tmp_path, DAMAGED[name], "(damaged|cut short)")


@pytest.mark.parametrize(("bad", "message"), [(b"", "no image"), (b"<html>404", "no known kind")])
def test_what_is_no_image_is_named(tmp_path, executor, bad, message):
    assert_named(tmp_path, bad, message)


def test_damage_inside_the_scan_is_an_error_on_the_native_path(tmp_path):
    scan = GOOD.index(b"\xff\xda") + 30
    assert_named(tmp_path, GOOD[:scan] + b"\xff\xd9" + GOOD[scan:], "premature end")


def test_endless_scans_are_refused(tmp_path):
    # A scan that sends its band afresh, at full precision, may legally be repeated.
    data = by_pillow(Image.new("L", (96, 96)), "JPEG", progressive=True)
    first = data.index(b"\xff\xda")
    scan = bytearray(data[first : data.index(b"\xff\xc4", first)])
    scan[9] = 0
    assert_named(tmp_path, data[:first] + bytes(scan) * 600 + b"\xff\xd9", "more than 500 scans")


def claiming(kind, edge):
    data = bytearray(encode(noise(16, 16), kind))
    if kind == ".jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, edge, edge)
    elif kind == ".png":
        struct.pack_into(">II", data, 16, edge, edge)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    else:
        struct.pack_into("<ii", data, 18, edge, edge)
    return bytes(data)


@pytest.mark.parametrize("kind", [".jpg", ".png", ".bmp"])
def test_a_huge_image_is_refused_from_its_header(tmp_path, executor, kind):
    assert_named(tmp_path, claiming(kind, 30000), "30,000 x 30,000 pixels, above .*\n.*max_pixels")


@pytest.mark.parametrize("kind", [".jpg", ".png", ".webp", ".bmp", ".tiff", ".ppm"])
def test_the_pixel_limit_can_be_moved(tmp_path, executor, kind):
    assert_named(tmp_path, encode(noise(100, 97), kind), "100 x 97 pixels", max_pixels=9699)
    assert ImageRecordDataset(tmp_path / "a.rec", max_pixels=9700)[1][0].shape == (97, 100, 3)


@pytest.mark.parametrize("data", [GOOD, PROGRESSIVE], ids=["baseline", "progressive"])
def test_a_scan_that_ends_long_before_its_data_is_damaged(tmp_path, data):
    rest = data[-900:-700].replace(b"\xff", b"")
    path = write_images(
        tmp_path / "a.rec", [data[:-2] + more + data[-2:] for more in (rest, rest[:20], bytes(900))]
    )
    dataset = ImageRecordDataset(path)
    with pytest.raises(RecordError, match="data left over"):
        dataset[0]
    assert (dataset[1][0] == dataset[2][0]).all()


def test_a_crop_misses_damage_above_and_beside_it_that_the_last_row_shows(tmp_path):
    """As docs/reference/damaged-images.md says. Each row of blocks is a sixth of the scan."""
    scan = GOOD.index(b"\xff\xda") + 14
    places = [scan + int((len(GOOD) - scan) * row / 6) for row in (0.5, 2.05, 5.2)]
    images = [GOOD[:at] + bytes(200) + GOOD[at + 200 :] for at in places]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [GOOD, *images]))
    clean, above, beside, below = (x for x, _ in dataset.transform(T.CropResize(64, 32, 32, 16)))
    assert (above != clean).any() and (beside != clean).any() and (below == clean).all()
    for row in (1, 2, 3):
        with pytest.raises(RecordError, match="damaged JPEG"):
            dataset[row]
