import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from gluon_records import DataLoader, ImageRecordDataset, native
from gluon_records import transforms as T

from .. import kernels
from ..support import by_pillow, decode, encode, noise, outside_files, picture, write_images

SAMPLINGS = {"444": 0x111111, "422": 0x211111, "420": 0x221111, "411": 0x411111, "440": 0x121111}
KINDS = [*SAMPLINGS, "grey", "cmyk", "ycck"]


def jpeg(rgb, kind, progressive=False, restart=0):
    if kind in ("cmyk", "ycck"):
        inks = Image.frombytes(
            "CMYK", rgb.shape[1::-1], np.dstack([rgb, rgb[..., 0] // 3]).tobytes()
        )
        data = bytearray(by_pillow(inks, "JPEG", progressive=progressive))
        data[data.index(b"Adobe") + 11] = 2 if kind == "ycck" else 0
        return bytes(data)
    return encode(
        rgb[..., 0] if kind == "grey" else rgb,
        ".jpg",
        *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, SAMPLINGS.get(kind, 0x111111)),
        *(cv2.IMWRITE_JPEG_PROGRESSIVE, int(progressive), cv2.IMWRITE_JPEG_RST_INTERVAL, restart),
    )


@pytest.mark.parametrize("flag", [1, 0])
@pytest.mark.parametrize("kind", KINDS)
def test_jpegs_are_bit_identical_to_mxnets(mx, tmp_path, executor, kind, flag):
    sizes = [(1, 1), (2, 3), (17, 9), (64, 48), (131, 77)]
    images = [jpeg(noise(*size), kind, progressive) for size in sizes for progressive in (0, 1)]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images), flag)
    for data, (image, _) in zip(images, dataset):
        theirs = mx.image.imdecode(data, flag).asnumpy()
        if kind == "440" and flag:
            # MXNet's older libjpeg-turbo does not interpolate this one's chroma.
            theirs = decode(data)
        assert np.array_equal(image, theirs)


def test_photographs_are_bit_identical_to_mxnets(mx, tmp_path):
    images = [path.read_bytes() for path in outside_files("photos/*")]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    for data, (image, _) in zip(images, dataset):
        assert np.array_equal(image, mx.image.imdecode(data).asnumpy())


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(data=st.data())
def test_a_crop_decode_equals_that_crop_of_the_whole(tmp_path, kind, progressive, data):
    assert native.core
    width, height = data.draw(st.integers(1, 100)), data.draw(st.integers(1, 70))
    encoded = jpeg(noise(width, height), kind, progressive, data.draw(st.sampled_from([0, 2])))
    flag = data.draw(st.sampled_from([1, 0]))
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [encoded]), flag)
    whole = dataset[0][0]
    assert np.array_equal(whole, decode(encoded, flag))
    for _ in range(6):
        x, y = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
        across, down = data.draw(st.integers(1, width - x)), data.draw(st.integers(1, height - y))
        crop = dataset.transform_first(T.CropResize(x, y, across, down))
        expected = whole[y : y + down, x : x + across]
        assert np.array_equal(crop[0][0], expected)
        assert np.array_equal(crop.transform_first(T.Cast("int32"))[0][0], expected)


@pytest.mark.parametrize("kind", SAMPLINGS)
def test_every_single_pixel_can_be_decoded_alone(tmp_path, kind):
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", [jpeg(noise(67, 35), kind)]))
    whole = dataset[0][0]
    for y, x in np.ndindex(35, 67):
        if x % 8 in (0, 1, 2, 7) or y % 8 == 7:
            pixel = dataset.transform_first(T.CropResize(x, y, 1, 1))[0][0]
            assert np.array_equal(pixel[0, 0], whole[y, x]), (x, y)


def test_portable_and_vector_kernels_give_the_same_pixels(tmp_path):
    images = [encode(noise(30 + 7 * n, 90 - 5 * n, n)) for n in range(12)]
    steps = T.Compose(
        [T.RandomResizedCrop((37, 29)), T.RandomColorJitter(1, 1, 1, 1), T.ToTensor()]
    )
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images)).transform_first(steps)
    portable, *others = kernels.on_each_table(
        lambda: next(iter(DataLoader(dataset, 12, seed=0)))[0]
    )
    if not others:
        pytest.skip("this processor has no vector kernels")
    assert all(np.array_equal(other, portable) for other in others)


def many_formats():
    rgb = picture(48, 40)
    image, plain = Image.fromarray(rgb), encode(rgb)
    return {
        "grey": by_pillow(image.convert("L"), "JPEG"),
        "cmyk": by_pillow(image.convert("CMYK"), "JPEG", quality=95),
        "progressive": by_pillow(image, "JPEG", progressive=True),
        "mpo": by_pillow(image, "MPO", save_all=True, append_images=[image.rotate(90)]),
        "trailing bytes": plain + b"\0\xff\xd8 and so on",
        "png": by_pillow(image, "PNG"),
        "palette": by_pillow(image.quantize(32), "PNG"),
        "alpha": by_pillow(np.dstack([rgb, rgb[..., 0]]), "PNG"),
        "grey alpha": by_pillow(image.convert("LA"), "PNG"),
        "16-bit": encode(rgb.astype(np.uint16) * 257, ".png"),
        "lossy webp": by_pillow(image, "WEBP"),
        "lossless webp": by_pillow(image, "WEBP", lossless=True),
        "extended webp": by_pillow(np.dstack([rgb, rgb[..., 0] | 128]), "WEBP"),
        "bmp": by_pillow(image, "BMP"),
        "tiff": by_pillow(image, "TIFF", compression="tiff_lzw"),
        "bigtiff": by_pillow(image, "TIFF", big_tiff=True),
        "ppm": by_pillow(image, "PPM"),
    }


def test_formats_mix_in_one_batch_and_print_nothing(tmp_path, executor, capfd):
    images = many_formats()
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", list(images.values())))
    ((batch, _),) = DataLoader(dataset.transform_first(T.CenterCrop(32)), 32)
    for ours, (name, data) in zip(batch, images.items()):
        theirs = np.array(Image.open(io.BytesIO(data)).convert("RGB"))[4:36, 8:40]
        assert np.abs(ours.astype(int) - theirs).max() <= 2, name
    assert capfd.readouterr() == ("", "")


def test_other_softwares_images_decode_as_in_opencv(tmp_path, executor):
    paths = [path for path in outside_files("samples/images/*") if path.suffix != ".exr"]
    images = [path.read_bytes() for path in paths]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images))
    for path, data, (image, _) in zip(paths, images, dataset):
        assert np.array_equal(image, decode(data)), path.name


def test_harmless_warnings_are_silent(tmp_path, capfd):
    data = encode(picture(48, 40))
    tables, scan = data.index(b"\xff\xdb"), data.index(b"\xff\xda")
    odd = [
        data[:tables] + b"stray" + data[tables:],
        data[:-2] + bytes(40) + data[-2:],
        data.replace(b"JFIF\0\1", b"JFIF\0\7"),
        data[: scan + 12] + b"\0" + data[scan + 13 :],  # scan parameters that baseline ignores
        data[:-2],
    ]
    ((batch, _),) = DataLoader(ImageRecordDataset(write_images(tmp_path / "a.rec", odd)), 8)
    assert capfd.readouterr() == ("", "")
    assert (batch == decode(data)).all()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_exif_rotation_is_applied_only_when_asked(tmp_path, executor, kind):
    images = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        images.append(by_pillow(picture(48, 40), kind, exif=exif, lossless=True))
    path, stored = write_images(tmp_path / "a.rec", images), decode(images[0])
    for flag in (1, -1):
        assert all(np.array_equal(image, stored) for image, _ in ImageRecordDataset(path, flag))
    corners = ImageRecordDataset(path, exif=True).transform_first(T.CropResize(1, 2, 30, 20))
    ((batch, _),) = DataLoader(corners, 8)
    for orientation, ours in enumerate(batch, 1):
        reference = Image.fromarray(np.ascontiguousarray(stored))
        reference.getexif()[274] = orientation
        assert np.array_equal(ours, np.array(ImageOps.exif_transpose(reference))[2:22, 1:31])


def test_flag_minus_one_keeps_depth_and_channels(tmp_path, executor):
    deep, alpha = noise(9, 7).astype(np.uint16) * 200, noise(9, 7, channels=4)
    grey, colour = encode(noise(9, 7)[..., 0]), encode(noise(9, 7))
    images = [encode(deep, ".png"), by_pillow(alpha, "PNG"), grey, colour]
    dataset = ImageRecordDataset(write_images(tmp_path / "a.rec", images), -1)
    cropped = dataset.transform_first(T.CropResize(1, 2, 5, 4))
    for (ours, _), stored in zip(cropped, [deep, alpha, decode(grey, 0), decode(colour)]):
        assert ours.dtype == stored.dtype
        assert np.array_equal(ours, stored[2:6, 1:6])
    with pytest.raises(ValueError, match=r"type uint16.*type uint8"):
        list(DataLoader(dataset.sample([0, 3]), 2))
