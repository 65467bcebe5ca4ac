import cv2
import numpy as np
import pytest

from gluon_records import recordio

HEADER = (0, 1, 2, 0)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (np.uint16(1000), ".jpg"),
        (np.uint16(1000), ".bmp"),
        (np.int16(-5), ".png"),
        (np.float32(0.4), ".png"),
        (np.float64(300), ".jpg"),
    ],
)
def test_clipping_to_8_bits_warns_and_keeps_opencvs_bytes(value, kind):
    image = np.full((8, 8, 3), value)
    with pytest.warns(UserWarning, match=f"clips this {image.dtype} image.*{kind}"):
        packed = recordio.pack_img(HEADER, image, img_fmt=kind)
    options = {".jpg": [cv2.IMWRITE_JPEG_QUALITY, 95], ".png": [cv2.IMWRITE_PNG_COMPRESSION, 9]}
    assert (
        recordio.unpack(packed)[1] == cv2.imencode(kind, image, options.get(kind, []))[1].tobytes()
    )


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
