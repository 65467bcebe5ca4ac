"""EXIF orientation, which MXNet's iterator and its datasets each apply to other images."""

import numpy as np
import pytest
from PIL import Image

import gluon_records

from ..support import by_pillow, picture, write_images
from .iterators import gluon, images, mx, ours, theirs

ORIENTATIONS = range(1, 9)
_JFIF_END = 20


def _tagged(kind, orientation):
    """A camera's JPEG begins with its EXIF, and most programs' with a JFIF segment."""
    tags = Image.Exif()
    tags[0x0112] = orientation
    data = by_pillow(picture(40, 30), "JPEG" if kind in ("camera", "JFIF") else kind, exif=tags)
    return data[:2] + data[_JFIF_END:] if kind == "camera" else data


@pytest.fixture
def encoded():
    tagged = [_tagged(kind, n) for kind in ("camera", "JFIF", "PNG") for n in ORIENTATIONS]
    return tagged + [_tagged("TIFF", n) for n in range(1, 5)]  # MXNet gets the others wrong


@pytest.fixture
def turned(tmp_path, encoded):
    return write_images(tmp_path / "a.rec", encoded)


@pytest.mark.parametrize("options", [{}, {"resize": 26}, {"data_shape": (1, 24, 28)}], ids=str)
def test_the_iterator_turns_what_mxnets_does(turned, executor, options):
    mine, reference = (images(of(turned, **options)) for of in (ours, theirs))
    assert len(np.unique(reference[:8], axis=0)) == 8
    assert np.abs(mine - reference).max() <= ("data_shape" in options)


def _arrays(dataset):
    return [np.asarray(getattr(image, "asnumpy", image.copy)()) for image, _ in dataset]


def _are_equal(these, those):
    return len(these) == len(those) and all(map(np.array_equal, these, those))


def test_a_record_dataset_turns_what_gluons_does(turned, executor):
    reference = _arrays(mx.gluon.data.vision.ImageRecordDataset(str(turned)))
    assert {image.shape for image in reference} == {(30, 40, 3), (40, 30, 3)}
    dataset = gluon.ImageRecordDataset(turned)
    assert _are_equal(_arrays(dataset), reference)
    steps = gluon.data.vision.transforms, mx.gluon.data.vision.transforms
    ((batch, _),) = gluon.DataLoader(dataset.transform_first(steps[0].CenterCrop(24)), len(dataset))
    cropped = [steps[1].CenterCrop(24)(mx.nd.array(one, dtype="uint8")) for one in reference]
    assert _are_equal(batch.asnumpy(), [one.asnumpy() for one in cropped])


def test_a_folder_turns_what_gluons_does(tmp_path, encoded):
    (tmp_path / "cats").mkdir()
    for number, data in enumerate(encoded):
        (tmp_path / "cats" / f"{number}.jpg").write_bytes(data)
    folders = (one.data.vision.ImageFolderDataset(str(tmp_path)) for one in (gluon, mx.gluon))
    assert _are_equal(*map(_arrays, folders))


def test_exif_given_by_name_holds_for_every_image(turned):
    stored = _arrays(gluon_records.ImageRecordDataset(turned))
    assert {image.shape for image in stored} == {(30, 40, 3)}
    assert _are_equal(_arrays(gluon.ImageRecordDataset(turned, exif=False)), stored)
    upright = _arrays(gluon.ImageRecordDataset(turned, exif=True))
    assert [image.shape[0] for image in upright[:24]] == ([30] * 4 + [40] * 4) * 3
