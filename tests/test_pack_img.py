import cv2
import numpy as np
import pytest

from gluon_records import recordio

from .support import noise

HEADER = (0, 1, 2, 0)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (np.uint16(1000), ".jpg"),
        (np.uint16(1000), ".bmp"),
        (np.int16(-5), ".png"),
        (np.float32(0.4), ".png"),
        (np.float64(300), ".jpg"),
        (np.float32("nan"), ".jpg"),
    ],
)
def test_values_that_8_bits_would_lose_are_refused(value, kind):
    image = np.full((8, 8, 3), value)
    with pytest.raises(ValueError, match=f"{kind} holds the levels .* this {image.dtype} image"):
        recordio.pack_img(HEADER, image, img_fmt=kind)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("kind", [".jpg", ".png"])
def test_levels_as_floats_are_rounded_to_opencvs_bytes(kind):
    image = cv2.resize(noise(8, 8).astype(np.float32), (30, 30), interpolation=cv2.INTER_CUBIC)
    assert image.min() < 0 and image.max() > 255
    packed = recordio.pack_img(HEADER, image, img_fmt=kind)
    options = {".jpg": [cv2.IMWRITE_JPEG_QUALITY, 95], ".png": [cv2.IMWRITE_PNG_COMPRESSION, 9]}
    assert recordio.unpack(packed)[1] == cv2.imencode(kind, image, options[kind])[1].tobytes()


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # of earlier tests' garbage
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (np.uint16(1000), ".png"),
        (np.int16(-5), ".tiff"),
        (np.float32(0.4), ".tiff"),
        (np.int32(200), ".png"),
    ],
)
def test_values_that_are_kept_give_no_warning(value, kind, channels):
    image = np.full((8, 8, *channels), value)
    packed = recordio.pack_img(HEADER, image, img_fmt=kind)
    # OpenCV 4.6 compresses three float channels with some loss.
    assert np.allclose(recordio.unpack_img(packed)[1], image, rtol=0, atol=0.01)


def test_transparency_is_kept_or_refused():
    image = np.full((8, 8, 4), 255, np.uint8)
    assert recordio.unpack_img(recordio.pack_img((0, 0, 0, 0), image))[1].shape == (8, 8, 3)
    image[0, 0, 3] = 0
    with pytest.raises(ValueError, match="would lose this image's fourth channel"):
        recordio.pack_img((0, 0, 0, 0), image)
    kept = recordio.pack_img((0, 0, 0, 0), image, 3, ".png")
    assert np.array_equal(recordio.unpack_img(kept)[1], image)
