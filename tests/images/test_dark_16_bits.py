"""A 12-bit sensor's images in 16-bit files, which would be nearly black as 8-bit ones."""

import numpy as np
import pytest

from gluon_records import (
    DataLoader,
    ImageFolderDataset,
    ImageRecordDataset,
    PairedRecordDataset,
    RecordError,
)
from gluon_records.cli import main

from ..support import encode, noise, npy, write_images

DARK = np.minimum(noise(20, 10), 240).astype(np.uint16) * 16
BRIGHT = np.maximum(DARK, np.uint16(16384))
OPAQUE = np.dstack([DARK, np.full((10, 20), 65535, np.uint16)])
FORMS = {
    "grey PNG": encode(DARK[..., 0], ".png"),
    "PNG": encode(DARK, ".png"),
    "TIFF": encode(DARK, ".tiff"),
    "PGM": encode(DARK[..., 0], ".pgm"),
    "array with alpha": npy(OPAQUE),
}


@pytest.mark.parametrize("count", [1, 100])
@pytest.mark.parametrize("form", FORMS)
def test_they_are_refused_unless_a_flag_is_given(tmp_path, form, count):
    path = write_images(tmp_path / "a.rec", [FORMS[form]] * count)
    with pytest.raises(RecordError, match=r"(?s)a\.rec: .*16 bits.*at most 15.*flag=-1"):
        next(iter(DataLoader(ImageRecordDataset(path), 1, on_error="skip")))
    assert ImageRecordDataset(path, 1)[0][0].max() == 15
    assert ImageRecordDataset(path, -1)[0][0][..., :3].max() == 3840


@pytest.mark.parametrize(
    "other",
    [encode(BRIGHT, ".png"), encode(noise(9, 9) // 99, ".png"), encode(noise(9, 9))],
    ids=["bright", "8 bits", "JPEG"],
)
def test_one_other_image_among_them_settles_it(tmp_path, other):
    path = write_images(tmp_path / "a.rec", [FORMS["PNG"]] * 20 + [other] + [FORMS["PNG"]] * 5)
    assert ImageRecordDataset(path)[0][0].max() == 15


def test_a_damaged_image_does_not_hide_them(tmp_path):
    path = write_images(tmp_path / "a.rec", [FORMS["PNG"][:50], FORMS["PNG"]])
    with pytest.raises(RecordError, match="flag=-1"):
        ImageRecordDataset(path)[1]


def test_folders_and_pairs_refuse_them_but_masks_and_commands_do_not(tmp_path):
    (tmp_path / "scans" / "a").mkdir(parents=True)
    (tmp_path / "scans" / "a" / "0.png").write_bytes(FORMS["grey PNG"])
    dark = tmp_path / "dark.rec"
    assert main(["pack", str(tmp_path / "scans"), str(dark)]) == main(["verify", str(dark)]) == 0
    photo = write_images(tmp_path / "photo.rec", [encode(noise(20, 10))])
    assert np.array_equal(PairedRecordDataset(photo, dark)[0][1], DARK[..., 0])
    for dataset in [
        ImageFolderDataset(tmp_path / "scans"),
        PairedRecordDataset(dark, photo),
        PairedRecordDataset(photo, dark, target="image"),
    ]:
        assert len(dataset.labels) == 1
        with pytest.raises(RecordError, match="flag=-1"):
            dataset[0]
