"""Our PNG decoder, against OpenCV and Pillow, which decode the PNGs without the extension."""

import itertools
import struct
import zlib
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gluon_records import DataLoader, ImageRecordDataset, native
from gluon_records import transforms as T
from gluon_records.cli import main
from gluon_records.errors import BadRecordError
from gluon_records.images import array_formats, codecs
from gluon_records.images.encoded import Decoding, EncodedImage
from gluon_records.images.formats import ImageError, describe
from gluon_records.images.output import OutputLUT
from gluon_records.images.packed_plan import PackedPlan
from gluon_records.images.plan import RenderPlan

from .. import kernels
from ..support import by_pillow, encode, noise, overwrite, picture, write_images
from .png_writer import (
    PALETTE,
    RGB,
    RGBA,
    TYPES,
    chunks_of,
    joined,
    png,
    random_samples,
    transparency,
    with_data,
)

DECODINGS = [Decoding(1), Decoding(0), Decoding(-1), Decoding(-1, mask=True)]
MIXED = [4, 4, 1, 3, 4, 2, 0, 3, 3, 2, 4]
PHOTO = png(picture(41, 23), RGB, filters=MIXED)
MASK = png(random_samples(PALETTE, 8, 41, 23, patch=5), PALETTE)


def outcome(data, decoding):
    """The pixels in a form that can be compared, or the error's words."""
    try:
        pixels = EncodedImage(data, decoding).decode()
    except ImageError as error:
        return str(error).split(" at 0x")[0]
    return pixels.dtype, pixels.shape, pixels.tobytes()


def check_as_libraries(data, **options):
    for decoding in (one._replace(**options) for one in DECODINGS):
        with mock.patch.object(native, "core", None):
            expected = outcome(data, decoding)
        assert outcome(data, decoding) == expected, decoding


@pytest.fixture
def no_libraries(monkeypatch):
    monkeypatch.setattr(codecs, "imdecode", None)
    monkeypatch.setattr(array_formats, "import_extra", None)


def our_box(data, decoding, start, size, planar):
    """A box of the image, as the extension alone decodes it. None if it declines."""
    description = describe(data)
    whole = description.width, description.height
    lut = OutputLUT(decoding.channels_of(description.native_kind), planar)
    plan = RenderPlan.of_one(*whole, planar).crop(np.array([start]), np.array([size]))
    out = np.empty(lut.shape(*size), np.uint8)
    views = ((PackedPlan.of(plan, lut), 0, out),)
    if native.core.render(data, True, *whole, views, False, decoding.mask):
        return None
    return out.transpose(1, 2, 0) if planar else out


@pytest.mark.parametrize(("colours", "depth"), TYPES)
@settings(max_examples=15)
@given(st.data())
def test_any_box_of_any_png_has_the_libraries_pixels(colours, depth, data):
    draw = data.draw
    size = draw(st.tuples(st.integers(1, 150), st.integers(1, 80)))
    samples = random_samples(colours, depth, *size, patch=draw(st.sampled_from([1, 3, 40])))
    filters = draw(st.lists(st.integers(0, 4), min_size=1, max_size=9))
    before = transparency(colours) * draw(st.booleans())
    file = png(samples, colours, depth, filters, interlaced=draw(st.booleans()), before=before)
    start = [draw(st.integers(0, edge - 1)) for edge in size]
    box = [draw(st.integers(1, edge - first)) for edge, first in zip(size, start)]
    check_as_libraries(file)
    for decoding in DECODINGS:
        is_rare = decoding.flag == 0 and depth == 16 and colours in (RGB, RGBA)
        if is_rare or not decoding.channels_of(describe(file).native_kind):
            continue
        expected = EncodedImage(file, decoding).decode()[start[1] :, start[0] :][: box[1], : box[0]]
        for table, planar in itertools.product(native.core.KERNEL_TABLES, [False, True]):
            with kernels.using(table):
                assert np.array_equal(our_box(file, decoding, start, box, planar), expected)


def test_paeths_filter_for_all_close_neighbours(no_libraries):
    """Its ties, and the ends of the levels, where vectors saturate."""
    levels = np.array([0, 1, 2, 3, 4, 6, 85, 86, 127, 128, 129, 170, 171, 252, 253, 254, 255])
    samples = np.random.default_rng(0).choice(levels, (200, 300, 3))
    image = EncodedImage(png(samples, RGB, filters=[4]), Decoding())
    for table in native.core.KERNEL_TABLES:
        with kernels.using(table):
            assert np.array_equal(image.decode(), samples)


def with_chunks(file, before=(), after=()):
    header, *middle, end = chunks_of(file)
    return joined([header, *before, *middle, *after, end])


TEXTS = [(b"tEXt", b"a\0b"), (b"zTXt", b"a\0\0" + zlib.compress(b"b")), (b"prVt", bytes(3000))]
COLOUR_SPACES = [(b"gAMA", struct.pack(">I", 45455)), (b"gAMA", struct.pack(">I", 100000))]
COLOUR_SPACES += [(b"sRGB", b"\0")]
REGULAR = {
    "a byte in each IDAT": lambda file: with_data(file, lambda data: [bytes([b]) for b in data]),
    "empty IDATs": lambda file: with_data(file, lambda data: [b"", data[:9], b"", data[9:], b""]),
    "stored blocks": lambda file: with_data(file, lambda d: [zlib.compress(zlib.decompress(d), 0)]),
    "ancillary chunks": lambda file: with_chunks(file, TEXTS, TEXTS),
    "a colour space": lambda file: with_chunks(file, COLOUR_SPACES[:1]),
    "trailing bytes": lambda file: file + b"\0 and more",
}


@pytest.mark.parametrize("file", [PHOTO, MASK], ids=["photo", "mask"])
@pytest.mark.parametrize("change", REGULAR)
def test_valid_arrangements_of_chunks_are_decoded_by_us(file, change):
    changed = REGULAR[change](file)
    check_as_libraries(changed)
    for decoding in DECODINGS[0], *DECODINGS[2:]:
        expected = EncodedImage(file, decoding).decode()
        assert np.array_equal(our_box(changed, decoding, (0, 0), (41, 23), False), expected)


@pytest.mark.parametrize("chunk", COLOUR_SPACES)
@pytest.mark.parametrize("file", [PHOTO, MASK], ids=["photo", "mask"])
def test_grey_follows_a_colour_space_as_in_libpng(file, chunk):
    check_as_libraries(with_chunks(file, [chunk]))


@pytest.mark.parametrize("mode", ["RGB", "P", "L"])
@pytest.mark.parametrize("hides_first", [False, True])
def test_an_animation_is_left_to_the_libraries(mode, hides_first, tmp_path):
    first, second = (Image.fromarray(noise(9, 7, seed)).convert(mode) for seed in (0, 1))
    first.save(tmp_path / "a.png", save_all=True, append_images=[second], default_image=hides_first)
    file = (tmp_path / "a.png").read_bytes()
    check_as_libraries(file)
    assert our_box(file, Decoding(), (0, 0), (1, 1), False) is None


def with_scanlines(change):
    return lambda file: with_data(file, lambda data: [zlib.compress(change(zlib.decompress(data)))])


def flipped(file, at):
    return file[:at] + bytes([file[at] ^ 1]) + file[at + 1 :]


def last_filter_unknown(scanlines):
    last = len(scanlines) // 23 * 22
    return scanlines[:last] + b"\5" + scanlines[last + 1 :]


def with_split_data(file):
    *leading, (_, data), end = chunks_of(file)
    return joined([*leading, (b"IDAT", data[:20]), TEXTS[0], (b"IDAT", data[20:]), end])


DAMAGED = {
    "cut short": lambda file: file[:-20],
    "no end": lambda file: file[:-12],
    "the header's CRC": lambda file: flipped(file, 30),
    "the data's CRC": lambda file: flipped(file, len(file) - 13),
    "a byte of data": lambda file: flipped(file, len(file) - 22),
    "a row too few": with_scanlines(lambda rows: rows[: len(rows) // 23 * 22]),
    "an unknown filter": with_scanlines(last_filter_unknown),
    "a text within the data": with_split_data,
    "an unknown critical chunk": lambda file: with_chunks(file, [(b"ABCD", b"")]),
    "no data": lambda file: with_data(file, lambda data: []),
}
IRREGULAR = {
    "Adler's sum": lambda file: with_data(file, lambda data: [flipped(data, len(data) - 1)]),
    "no Adler's sum": lambda file: with_data(file, lambda data: [data[:-4]]),
    "bytes after the stream": lambda file: with_data(file, lambda data: [data + b"more"]),
    "a row too many": with_scanlines(lambda rows: rows + rows[: len(rows) // 23]),
    "a text's CRC": lambda file: flipped(with_chunks(file, TEXTS), 45),
    "a short background": lambda file: with_chunks(file, [(b"bKGD", b"\0\0\0")]),
    "an empty gamma": lambda file: with_chunks(file, [(b"gAMA", b"")]),
    "a short resolution": lambda file: with_chunks(file, [(b"pHYs", b"\0")]),
    "an unknown compression": lambda file: with_chunks(file, [(b"zTXt", b"a\0\1b")]),
    "two palettes": lambda file: with_chunks(file, [(b"PLTE", bytes(6))] * 2),
}


@pytest.mark.parametrize("file", [PHOTO, MASK], ids=["photo", "mask"])
@pytest.mark.parametrize("change", [*DAMAGED, *IRREGULAR])
def test_the_libraries_judge_every_irregular_png(file, change):
    changed = {**DAMAGED, **IRREGULAR}[change](file)
    check_as_libraries(changed)
    views = ((PackedPlan.of(RenderPlan.of_one(1, 1), OutputLUT(3)), 0, np.empty(3, np.uint8)),)
    assert native.core.render(changed, True, 41, 23, views)


def test_numbers_past_the_palette_and_late_transparency():
    header, (name, palette), *rest = chunks_of(MASK)
    check_as_libraries(joined([header, (name, palette[:30]), *rest]))
    check_as_libraries(with_chunks(MASK, after=transparency(PALETTE)))
    check_as_libraries(with_chunks(PHOTO, after=transparency(RGB)))


def images_of(dataset, workers=2, **options):
    loader = DataLoader(dataset, 4, num_workers=workers, seed=0, **options)
    return np.concatenate([images for images, _ in loader])


@pytest.mark.parametrize("change", DAMAGED)
def test_a_crop_of_the_first_pixel_finds_damage_anywhere(change, tmp_path):
    write_images(tmp_path / "a.rec", [PHOTO, DAMAGED[change](PHOTO), PHOTO, PHOTO])
    dataset = ImageRecordDataset(tmp_path / "a.rec")
    corner = T.CropAround(1, {key: [(0, 0)] for key in range(4)})
    for source in (dataset, dataset.cache(1 << 20)):
        with pytest.raises(BadRecordError, match="damaged or cut short") as caught:
            images_of(source.transform(corner))
        assert caught.value.key == 1
        replaced = images_of(source.transform(corner), on_error="skip")
        assert (replaced == picture(41, 23)[0, 0]).all()


def test_a_header_cannot_claim_more_than_the_data_can_hold():
    (name, header), *rest = chunks_of(PHOTO)
    file = joined([(name, struct.pack(">II", 10**6, 10**6) + header[8:]), *rest])
    views = ((PackedPlan.of(RenderPlan.of_one(1, 1), OutputLUT(3)), 0, np.empty(3, np.uint8)),)
    # Asking for the three terabytes would be a MemoryError.
    assert "damaged" in native.core.render(file, True, 10**6, 10**6, views)[0]


def test_max_pixels_holds_for_pngs(tmp_path):
    write_images(tmp_path / "a.rec", [PHOTO] * 4)
    assert len(images_of(ImageRecordDataset(tmp_path / "a.rec", max_pixels=41 * 23))) == 4
    with pytest.raises(BadRecordError, match="41 x 23 pixels, above the limit"):
        images_of(ImageRecordDataset(tmp_path / "a.rec", max_pixels=41 * 23 - 1))


STEPS = [
    [T.RandomResizedCrop(9), T.RandomFlipLeftRight(), T.ToTensor()],
    [T.RandomResizedCrop(9, antialias=True)],
    [T.Resize(30), T.RandomCrop(25, pad=3), T.RandomColorJitter(0.4, 0.4, 0.4)],
    [T.RandomCrop(17)],
]


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("flag", [1, 0])
@pytest.mark.parametrize("method", ["exact", "scaled"])
def test_batches_are_those_without_the_extension(steps, flag, method, tmp_path, monkeypatch):
    files = [
        png(random_samples(*kind, 90, 70), *kind, MIXED, interlaced=number % 4 == 0)
        for number, kind in enumerate(TYPES)
    ]
    write_images(tmp_path / "a.rec", [*files, with_chunks(PHOTO, COLOUR_SPACES[:1])])
    dataset = ImageRecordDataset(tmp_path / "a.rec", flag, decode=method)
    with mock.patch.object(native, "core", None):
        expected = images_of(dataset.transform(T.Compose(steps)), workers=0)
    cached = dataset.cache(1 << 22).transform(T.Compose(steps))
    assert np.array_equal(images_of(dataset.transform(T.Compose(steps))), expected)
    assert np.array_equal(images_of(cached), expected)
    monkeypatch.setattr(EncodedImage, "decode", None)  # the rare ones have been kept too
    assert np.array_equal(images_of(cached), expected)


def test_python_never_opens_a_plain_png(tmp_path, monkeypatch):
    image = picture(41, 23)
    files = [PHOTO, encode(image, ".png"), by_pillow(image, "PNG"), PHOTO + b"more"]
    write_images(tmp_path / "a.rec", files)
    dataset = ImageRecordDataset(tmp_path / "a.rec", flag=1, exif=True)
    monkeypatch.setattr(EncodedImage, "__init__", None)
    assert (images_of(dataset) == image).all()


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("flag", [1, -1])
def test_exif_turns_a_png_wherever_its_chunk_is(place, flag, tmp_path, no_libraries):
    tags = b"MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    write_images(tmp_path / "a.rec", [with_chunks(PHOTO, **{place: [(b"eXIf", tags)]})] * 4)
    turned = images_of(ImageRecordDataset(tmp_path / "a.rec", flag, exif=True))
    assert np.array_equal(turned[0], np.rot90(picture(41, 23), -1))
    assert (images_of(ImageRecordDataset(tmp_path / "a.rec", flag)) == picture(41, 23)).all()


def test_a_checksum_finds_a_change_that_the_png_allows(tmp_path):
    write_images(tmp_path / "a.rec", [PHOTO + b"tail"] * 4)
    assert main(["checksum", str(tmp_path / "a.rec")]) == 0
    stored = (tmp_path / "a.rec").read_bytes()
    overwrite(tmp_path / "a.rec", stored.index(b"tail"), b"TAIL")
    with pytest.raises(BadRecordError, match="checksum"):
        images_of(ImageRecordDataset(tmp_path / "a.rec", flag=1))
